// The convolutions that the main entry leaves out: in three dims, and transposed.

import { show } from "../core/errors.js";
import { promote } from "../core/promotion.js";
import type { Tensor } from "../core/tensor.js";
import type { Convolution, ConvolutionOptions } from "../ops/convolution.js";
import { convolution } from "../ops/convolution.js";
import { operation } from "../ops/framework/operation.js";
import * as arg from "../ops/framework/parsers.js";
import { floats, typed, widened } from "../ops/framework/widening.js";
import { towardImages } from "../ops/lowering/convolution.js";
import type { Slide } from "../ops/lowering/sliding.js";
import { eachDim, reachOf } from "../ops/lowering/sliding.js";

/**
 * Slides filters through volumes. `x` is `[batch, channels, slices, rows, columns]`, `weight` is
 * `[filters, channels / groups, depth, height, width]`, and the result is `[batch, filters, slices′, rows′, columns′]`,
 * with sizes as in {@link conv1d}. The batch dim may be left out.
 *
 * @example
 * ```ts
 * import { conv3d } from "stridewise/nn";
 *
 * console.log(conv3d(sw.ones([2, 8, 8, 8]), sw.ones([4, 2, 3, 3, 3]), { padding: "same" }).shape); // [4, 8, 8, 8]
 * ```
 * @throws {@link TensorError} if the ranks, channels or bias do not match, or no window fits.
 * @category Layers
 */
export const conv3d: Convolution = convolution(3);

/**
 * The options of the transposed convolutions. `stride`, `padding` and `dilation` are those of the convolution whose
 * shapes it undoes.
 * @category Options
 */
export interface ConvTransposeOptions extends Omit<ConvolutionOptions, "padding"> {
  /** The cells cut from each side of the result; none by default. */
  readonly padding?: number | readonly number[] | undefined;
  /** The cells added at the end of the result, fewer than the stride or the dilation; none by default. */
  readonly outputPadding?: number | readonly number[] | undefined;
}

/** @inline */
export type ConvTranspose = (x: Tensor, weight: Tensor, options?: ConvTransposeOptions) => Tensor;

function transposedConvolution(rank: number): ConvTranspose {
  const [amounts, steps] = [0, 1].map((least) => arg.optional(eachDim(rank, least), Array<number>(rank).fill(least)));
  return operation({
    name: `convTranspose${rank}d`,
    positional: { x: floats, weight: floats },
    options: {
      bias: arg.optional(floats),
      stride: steps,
      padding: amounts,
      outputPadding: amounts,
      dilation: steps,
      groups: arg.optional(arg.atLeast(1), 1),
    },
    fuse: true,
    run({ x, weight, bias, groups, ...along }, call) {
      const refuse = (remedy: string): never =>
        call.refuse(`cannot convolve ${show(x.shape)} with weights ${show(weight.shape)}; ${remedy}`);
      const images = x.ndim === rank + 1 ? x.unsqueeze(0) : x;
      if (weight.ndim !== rank + 2 || images.ndim !== rank + 2)
        refuse(`give x rank ${rank + 1} or ${rank + 2}, and the weights rank ${rank + 2}`);
      const [inputs, channels, ...window] = weight.shape;
      if (images.size(1) !== inputs || inputs % groups !== 0)
        refuse(`give ${inputs} channels, and a number of groups that divides them`);
      if (bias?.isSize([channels * groups]) === false)
        refuse(`give a bias of [${channels * groups}], not ${show(bias.shape)}`);

      // The windows of the convolution that takes the result's shape to that of x.
      const slides = window.map((taps, d): Slide => {
        const [stride, dilation, before, extra] = [
          along.stride,
          along.dilation,
          along.padding,
          along.outputPadding,
        ].map((list) => list[d]);
        if (extra >= Math.max(stride, dilation)) refuse("keep outputPadding below the stride or the dilation");
        const count = images.size(2 + d);
        const length = (count - 1) * stride + reachOf({ taps, dilation }) + 1 - 2 * before + extra;
        if (Math.min(taps, count, length) < 1) refuse("give the window, the input and the result at least one cell");
        return { length, taps, dilation, stride, before, after: Math.max(0, before - extra), count };
      });
      const geometry = { batch: images.size(0), groups, channels, filters: inputs / groups, slides };
      const dtype = promote(promote(x.dtype, weight.dtype), bias?.dtype ?? x.dtype);
      const spread = towardImages(geometry, widened(typed(images, dtype)), widened(typed(weight, dtype)));
      const result = typed(bias ? spread.add(bias.view([bias.numel, ...window.map(() => 1)])) : spread, dtype);
      return images === x ? result : result.squeeze(0);
    },
  });
}

/**
 * The transpose of {@link conv1d}, which upsamples: each cell of `x` adds a multiple of a filter to the result. `x` is
 * `[batch, channels, length]`, `weight` is `[channels, outputs / groups, width]`, and the result is
 * `[batch, outputs, length′]`. The batch dim may be left out. `length′` is
 * `(length − 1)·stride − 2·padding + dilation·(width − 1) + outputPadding + 1`.
 *
 * @example
 * ```ts
 * import { convTranspose1d } from "stridewise/nn";
 *
 * console.log(convTranspose1d(sw.tensor([[1, 10]]), sw.ones([1, 1, 3]), { stride: 2 }).toArray()); // [[1, 1, 11, 10, 10]]
 * ```
 * @throws {@link TensorError} if the ranks, channels or bias do not match, or the result would be empty.
 * @category Layers
 */
export const convTranspose1d: ConvTranspose = transposedConvolution(1);

/**
 * Like {@link convTranspose1d}, for images. `x` is `[batch, channels, rows, columns]`, `weight` is
 * `[channels, outputs / groups, height, width]`, and the result is `[batch, outputs, rows′, columns′]`.
 *
 * @example
 * ```ts
 * import { convTranspose2d } from "stridewise/nn";
 *
 * console.log(convTranspose2d(sw.ones([8, 5, 5]), sw.ones([8, 3, 4, 4]), { stride: 2, padding: 1 }).shape); // [3, 10, 10]
 * ```
 * @throws {@link TensorError} if the ranks, channels or bias do not match, or the result would be empty.
 * @category Layers
 */
export const convTranspose2d: ConvTranspose = transposedConvolution(2);

/**
 * Like {@link convTranspose1d}, for volumes. `x` is `[batch, channels, slices, rows, columns]`, `weight` is
 * `[channels, outputs / groups, depth, height, width]`, and the result is `[batch, outputs, slices′, rows′, columns′]`.
 *
 * @example
 * ```ts
 * import { convTranspose3d } from "stridewise/nn";
 *
 * console.log(convTranspose3d(sw.ones([2, 3, 3, 3]), sw.ones([2, 1, 2, 2, 2]), { stride: 2 }).shape); // [1, 6, 6, 6]
 * ```
 * @throws {@link TensorError} if the ranks, channels or bias do not match, or the result would be empty.
 * @category Layers
 */
export const convTranspose3d: ConvTranspose = transposedConvolution(3);
