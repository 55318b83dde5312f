// The pools that the main entry leaves out: those of signals, and those that take the size of their result.

import type { DType } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import type { Tensor } from "../core/tensor.js";
import type { Call } from "../ops/framework/call.js";
import { operation } from "../ops/framework/operation.js";
import * as arg from "../ops/framework/parsers.js";
import { floats } from "../ops/framework/widening.js";
import { eachDim } from "../ops/lowering/sliding.js";
import type { AvgPoolOptions, MaxPoolOptions } from "../ops/pooling.js";
import { checkLimits } from "../views/shape.js";
import { resample } from "./resampling/resample.js";

const positional = { x: arg.tensor, kernelSize: eachDim(1, 1) };
const options = {
  stride: arg.optional(eachDim(1, 1)),
  padding: arg.optional(eachDim(1, 0), [0]),
  ceilMode: arg.optional(arg.flag),
};

function checkRank(call: Call, x: Tensor, rank: number): void {
  if (x.ndim === rank + 1 || x.ndim === rank + 2) return;
  const dims = rank === 1 ? "length" : "rows, columns";
  call.refuse(`cannot pool ${show(x.shape)}; give [channels, ${dims}], with or without a batch dim before`);
}

/** The arguments that pool a signal as an image of one row. */
function asRow(
  call: Call,
  { x, kernelSize, stride = kernelSize, padding, ceilMode }: arg.Parsed<typeof positional & typeof options>,
) {
  checkRank(call, x, 1);
  const sliding = { stride: [1, ...stride], padding: [0, ...padding], ceilMode };
  return { row: x.unsqueeze(-2), window: [1, ...kernelSize], sliding };
}

/**
 * The greatest value in each window of signals. `[batch, channels, length]` gives `[batch, channels, length′]`, with a
 * size as in {@link conv1d}. The batch dim may be left out.
 *
 * @example
 * ```ts
 * import { maxPool1d } from "stridewise/nn";
 *
 * console.log(maxPool1d(sw.tensor([[1, 5, 2, 3]]), 2).toArray()); // [[5, 3]]
 * ```
 * @throws {@link TensorError} if the rank is not 2 or 3, no window fits, or the padding is more than half a window.
 * @category Layers
 */
export const maxPool1d: <D extends DType>(
  x: Tensor<D>,
  kernelSize: number | readonly number[],
  options?: MaxPoolOptions,
) => Tensor<D> = operation({
  name: "maxPool1d",
  positional,
  options: { ...options, dilation: arg.optional(eachDim(1, 1), [1]) },
  run(args, call) {
    const { row, window, sliding } = asRow(call, args);
    return row.maxPool2d(window, { ...sliding, dilation: [1, ...args.dilation] }).squeeze(-2);
  },
});

/**
 * The mean of each window of signals. `[batch, channels, length]` gives `[batch, channels, length′]`, with a size as in
 * {@link conv1d}. The batch dim may be left out.
 *
 * @example
 * ```ts
 * import { avgPool1d } from "stridewise/nn";
 *
 * console.log(avgPool1d(sw.tensor([[1, 5, 2, 3]]), 2).toArray()); // [[3, 2.5]]
 * ```
 * @throws {@link TensorError} if the rank is not 2 or 3, no window fits, or the padding is more than half a window.
 * @category Layers
 */
export const avgPool1d: <D extends DType>(
  x: Tensor<D>,
  kernelSize: number | readonly number[],
  options?: AvgPoolOptions,
) => Tensor<D> = operation({
  name: "avgPool1d",
  positional,
  options: { ...options, countIncludePad: arg.optional(arg.flag) },
  run(args, call) {
    const { row, window, sliding } = asRow(call, args);
    return row.avgPool2d(window, { ...sliding, countIncludePad: args.countIncludePad }).squeeze(-2);
  },
});

/** @inline */
export type AdaptivePool = <D extends DType>(x: Tensor<D>, size: number | readonly number[]) => Tensor<D>;

function adaptiveAvgPool(rank: number): AdaptivePool {
  return operation({
    name: `adaptiveAvgPool${rank}d`,
    positional: { x: floats, size: eachDim(rank, 1) },
    run({ x, size }, call) {
      checkRank(call, x, rank);
      const [leading, lengths] = [x.shape.slice(0, -rank), x.shape.slice(-rank)];
      if (lengths.includes(0)) call.refuse(`${show(x.shape)} has nothing to pool; give it at least one cell`);
      checkLimits(call.op, [...leading, ...size]);
      const axes = lengths.map((from, d) => ({ from, to: size[d], step: from / size[d], alignCorners: false }));
      if (!axes.every(({ step }) => Number.isInteger(step))) return resample(x, "area", axes);
      const blocks = x.view([...leading, ...axes.flatMap(({ to, step }) => [to, step])]);
      return blocks.mean(axes.map((_, d) => -1 - 2 * d));
    },
  });
}

/**
 * The means of `size` windows that together cover each signal. `[batch, channels, length]` gives
 * `[batch, channels, size]`. The batch dim may be left out.
 *
 * @example
 * ```ts
 * import { adaptiveAvgPool1d } from "stridewise/nn";
 *
 * console.log(adaptiveAvgPool1d(sw.tensor([[0, 2, 6]]), 2).toArray()); // [[1, 4]]
 * ```
 * @throws {@link TensorError} if the rank is not 2 or 3.
 * @category Layers
 */
export const adaptiveAvgPool1d: AdaptivePool = adaptiveAvgPool(1);

/**
 * Like {@link adaptiveAvgPool1d}, for images. `[batch, channels, rows, columns]` gives `[batch, channels, ...size]`.
 *
 * @example
 * ```ts
 * import { adaptiveAvgPool2d } from "stridewise/nn";
 *
 * console.log(adaptiveAvgPool2d(sw.ones([8, 64, 7, 7]), 1).shape); // [8, 64, 1, 1]
 * ```
 * @throws {@link TensorError} if the rank is not 3 or 4.
 * @category Layers
 */
export const adaptiveAvgPool2d: AdaptivePool = adaptiveAvgPool(2);
