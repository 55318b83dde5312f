// Convolutions, as neural networks mean them: the weights are not flipped.

import { show } from "../core/errors.js";
import { promote } from "../core/promotion.js";
import type { Tensor } from "../core/tensor.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import type { Promoted } from "./framework/types.js";
import { correlate } from "./lowering/convolution.js";
import { eachDim, slideOf } from "./lowering/sliding.js";

/**
 * The options of {@link conv1d} and {@link conv2d}. A single number applies to every dim that the window slides along.
 * @category Options
 */
export interface ConvolutionOptions<B extends Tensor = Tensor> {
  /** One value for each filter, which is added to its outputs. */
  readonly bias?: B | undefined;
  /** The step from one window to the next; 1 by default. */
  readonly stride?: number | readonly number[] | undefined;
  /** The zeros on each side; none by default, as with `"valid"`. `"same"` keeps the size, and needs a stride of 1. */
  readonly padding?: number | readonly number[] | "same" | "valid" | undefined;
  /** The step from one cell of a window to the next; 1 by default. */
  readonly dilation?: number | readonly number[] | undefined;
  /** The number of independent groups that the channels and the filters are split into; 1 by default. */
  readonly groups?: number | undefined;
}

/** @inline */
export type Convolution = <X extends Tensor, W extends Tensor, B extends Tensor = never>(
  x: X,
  weight: W,
  options?: ConvolutionOptions<B>,
) => Tensor<Promoted<X | W | B>>;

/** The convolution whose window slides along `rank` dims. */
export function convolution(rank: number): Convolution {
  const steps = arg.optional(eachDim(rank, 1), Array<number>(rank).fill(1));
  const [named, amounts] = [arg.oneOf("same", "valid"), arg.optional(eachDim(rank, 0), Array<number>(rank).fill(0))];
  const padding: arg.Parser<"same" | "valid" | readonly number[]> = (op, name, value) =>
    (typeof value === "string" ? named : amounts)(op, name, value);
  const groups = arg.optional(arg.atLeast(1), 1);
  return operation({
    name: `conv${rank}d`,
    positional: { x: arg.tensor, weight: arg.tensor },
    options: { bias: arg.optional(arg.tensor), stride: steps, padding, dilation: steps, groups },
    fuse: true,
    run({ x, weight, bias, stride, padding, dilation, groups }, call) {
      const refuse = (remedy: string): never =>
        call.refuse(`cannot convolve ${show(x.shape)} with weights ${show(weight.shape)}; ${remedy}`);
      const isBatch = x.ndim === rank + 2;
      if (weight.ndim !== rank + 2 || (!isBatch && x.ndim !== rank + 1))
        refuse(`give x rank ${rank + 1} or ${rank + 2}, and the weights rank ${rank + 2}`);
      const [filters, channels, ...window] = weight.layout.shape;
      const given = x.size(-rank - 1);
      if (given !== channels * groups || filters % groups !== 0)
        refuse(`with groups: ${groups}, give ${channels * groups} channels, and equally many filters for each group`);
      if (window.includes(0)) refuse("give the window at least one cell");
      if (bias !== undefined && !bias.isSize([filters])) refuse(`give a bias of [${filters}], not ${show(bias.shape)}`);
      if (padding === "same" && stride.some((step) => step !== 1)) refuse('padding "same" needs a stride of 1');
      const dtype = promote(promote(x.dtype, weight.dtype), bias?.dtype ?? x.dtype);
      if (dtype === "bool") call.refuse("it is not defined for bool; convert with astype");

      const slides = window.map((taps, d) => {
        const both = padding === "same" ? (taps - 1) * dilation[d] : padding === "valid" ? 0 : 2 * padding[d];
        const [length, before, after] = [x.size(d - rank), Math.floor(both / 2), Math.ceil(both / 2)];
        return slideOf(call, { length, taps, dilation: dilation[d], stride: stride[d], before, after });
      });
      const geometry = { batch: isBatch ? x.size(0) : 1, groups, channels, filters: filters / groups, slides };
      const cast = (tensor: Tensor): Tensor => (tensor.dtype === dtype ? tensor : tensor.astype(dtype));
      const result = correlate(geometry, cast(isBatch ? x : x.unsqueeze(0)), cast(weight), bias && cast(bias));
      return isBatch ? result : result.squeeze(0);
    },
  });
}

/**
 * Slides filters over signals, without flipping them, as in PyTorch. `x` is `[batch, channels, length]`, `weight` is
 * `[filters, channels / groups, width]`, and the result is `[batch, filters, length′]`. The batch dim may be left out.
 * `length′` is `⌊(length + 2·padding − dilation·(width − 1) − 1) / stride⌋ + 1`.
 *
 * @example
 * ```ts
 * const signal = sw.tensor([[1, 2, 4, 8]]);
 * console.log(sw.conv1d(signal, sw.tensor([[[-1, 1]]])).toArray()); // [[1, 2, 4]]
 * ```
 * @throws {@link TensorError} if the ranks, channels or bias do not match, no window fits, or the tensors are boolean.
 * @category Windows
 */
export const conv1d: Convolution = convolution(1);

/**
 * Slides filters over images, without flipping them, as in PyTorch. `x` is `[batch, channels, rows, columns]`, `weight`
 * is `[filters, channels / groups, height, width]`, and the result is `[batch, filters, rows′, columns′]`, with sizes
 * as in {@link conv1d}. The batch dim may be left out. Scratch memory does not grow with the number of windows.
 *
 * @example
 * ```ts
 * const images = sw.ones([8, 3, 32, 32]);
 * console.log(sw.conv2d(images, sw.ones([16, 3, 3, 3]), { stride: 2, padding: 1 }).shape); // [8, 16, 16, 16]
 * ```
 * @throws {@link TensorError} if the ranks, channels or bias do not match, no window fits, or the tensors are boolean.
 * @category Windows
 */
export const conv2d: Convolution = convolution(2);
