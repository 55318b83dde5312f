// Changing the resolution of signals, images and volumes.

import type { DType } from "../core/dtypes.js";
import { isFloat } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import type { Tensor } from "../core/tensor.js";
import type { Call } from "../ops/framework/call.js";
import { operation } from "../ops/framework/operation.js";
import * as arg from "../ops/framework/parsers.js";
import { eachDim } from "../ops/lowering/sliding.js";
import { checkLimits } from "../views/shape.js";
import { positive } from "./parsers.js";
import { resample } from "./resampling/resample.js";
import type { Axis, Filter } from "./resampling/taps.js";

/**
 * The options of {@link interpolate}. A single number applies to every dim after the channels.
 * @category Options
 */
export interface InterpolateOptions {
  /** The new sizes. Give this or `scaleFactor`. */
  readonly size?: number | readonly number[] | undefined;
  /** What the sizes are multiplied by, and then rounded down. */
  readonly scaleFactor?: number | readonly number[] | undefined;
  /**
   * `"nearest"` by default, which shifts the image by half a cell as PyTorch's does; `"nearest-exact"` does not, and
   * matches Pillow. `"linear"` is for signals, `"bilinear"` and `"bicubic"` are for images, and `"trilinear"` is for
   * volumes. `"area"` takes means.
   */
  readonly mode?: "nearest" | "nearest-exact" | "area" | "linear" | "bilinear" | "bicubic" | "trilinear" | undefined;
  /** For the last four modes: whether the centres of the corner cells stay in place, rather than their outer edges. */
  readonly alignCorners?: boolean | undefined;
  /** For `"bilinear"` and `"bicubic"`: whether every cell counts when an image shrinks, as in Pillow. */
  readonly antialias?: boolean | undefined;
}

/** The number of dims that each interpolating mode is for. */
const RANKS = { linear: 1, bilinear: 2, bicubic: 2, trilinear: 3 };

const factors: arg.Parser<readonly number[]> = (op, name, value) =>
  [value].flat().map((factor) => positive(op, name, factor));

const OPTIONS = {
  size: arg.optional(arg.dims),
  scaleFactor: arg.optional(factors),
  mode: arg.optional(
    arg.oneOf("nearest", "nearest-exact", "area", "linear", "bilinear", "bicubic", "trilinear"),
    "nearest",
  ),
  alignCorners: arg.optional(arg.flag, false),
  antialias: arg.optional(arg.flag, false),
};
type Options = arg.Parsed<typeof OPTIONS>;

function filterOf(call: Call, x: Tensor, { mode, alignCorners, antialias }: Options): Filter {
  if (antialias && mode !== "bilinear" && mode !== "bicubic")
    call.refuse(`mode "${mode}" does not support antialias; use "bilinear" or "bicubic"`);
  if (!mode.startsWith("nearest") && !isFloat(x.dtype) && x.dtype !== "uint8")
    call.refuse(`mode "${mode}" takes floats or uint8, but x is ${x.dtype}; convert it with astype`);
  if (mode === "nearest" || mode === "nearest-exact" || mode === "area") {
    if (alignCorners) call.refuse(`mode "${mode}" does not support alignCorners; leave it out`);
    return mode;
  }
  if (x.ndim !== RANKS[mode] + 2)
    call.refuse(`x is ${show(x.shape)}; for mode "${mode}" give [batch, channels] and ${RANKS[mode]} more dims`);
  return `${antialias ? "antialiased " : ""}${mode === "bicubic" ? "cubic" : "linear"}`;
}

function axesOf(call: Call, x: Tensor, filter: Filter, { size, scaleFactor, alignCorners }: Options): Axis[] {
  const lengths = x.shape.slice(2);
  if ((size === undefined) === (scaleFactor === undefined))
    call.refuse("it needs one of size and scaleFactor; give one");
  if (scaleFactor && scaleFactor.length !== 1 && scaleFactor.length !== lengths.length)
    call.refuse(`scaleFactor is ${show(scaleFactor)}; give one number, or an array of ${lengths.length}`);
  const sizes = size === undefined ? undefined : eachDim(lengths.length, 1)(call.op, "size", size);
  return lengths.map((from, d) => {
    const factor = scaleFactor?.[d] ?? scaleFactor?.[0];
    const to = sizes?.[d] ?? Math.floor(from * (factor as number));
    if (from === 0 || to === 0) call.refuse(`cannot resize ${from} cells to ${to}; give both at least one`);
    // As in PyTorch, a factor that changes no size moves nothing, unless the filter is wider than two cells.
    const isKept = from === to && (filter === "linear" || filter.startsWith("nearest"));
    const step = alignCorners ? (to > 1 ? (from - 1) / (to - 1) : 0) : factor && !isKept ? 1 / factor : from / to;
    return { from, to, step, alignCorners };
  });
}

/**
 * Resizes signals, images or volumes. `x` is `[batch, channels, ...sizes]` with one, two or three sizes, and the result
 * is `[batch, channels, ...newSizes]`. Images may be `uint8`, and the result is then rounded.
 *
 * @example
 * ```ts
 * import { interpolate } from "stridewise/nn";
 *
 * console.log(interpolate(sw.tensor([[[0, 4]]]), { scaleFactor: 2, mode: "linear" }).toArray()); // [[[0, 1, 3, 4]]]
 * ```
 * @throws {@link TensorError} if the rank or an option does not suit the mode, or not exactly one of `size` and
 * `scaleFactor` is given.
 * @category Layers
 */
export const interpolate: <D extends DType>(x: Tensor<D>, options: InterpolateOptions) => Tensor<D> = operation({
  name: "interpolate",
  positional: { x: arg.tensor },
  options: OPTIONS,
  run({ x, ...options }, call) {
    if (x.ndim < 3 || x.ndim > 5) call.refuse(`x is ${show(x.shape)}; give [batch, channels] and 1 to 3 more dims`);
    const filter = filterOf(call, x, options);
    const axes = axesOf(call, x, filter, options);
    checkLimits(call.op, [...x.shape.slice(0, 2), ...axes.map(({ to }) => to)]);
    return resample(x, filter, axes);
  },
});

/**
 * Moves channels into space: `[..., channels·factor², rows, columns]` becomes
 * `[..., channels, rows·factor, columns·factor]`.
 *
 * @example
 * ```ts
 * import { pixelShuffle } from "stridewise/nn";
 *
 * console.log(pixelShuffle(sw.arange(4).view([4, 1, 1]), 2).toArray()); // [[[0, 1], [2, 3]]]
 * ```
 * @throws {@link TensorError} if `factor²` does not divide the channels.
 * @category Layers
 */
export const pixelShuffle: <D extends DType>(x: Tensor<D>, factor: number) => Tensor<D> = operation({
  name: "pixelShuffle",
  positional: { x: arg.tensor, factor: arg.atLeast(1) },
  repeatable: true,
  run({ x, factor }, call) {
    if (x.ndim < 3 || x.size(-3) % factor ** 2 !== 0)
      call.refuse(
        `x is ${show(x.shape)}; give [..., channels, rows, columns] with a multiple of ${factor ** 2} channels`,
      );
    const [channels, rows, columns] = x.shape.slice(-3).with(0, x.size(-3) / factor ** 2);
    const result = call.empty([...x.shape.slice(0, -3), channels, rows * factor, columns * factor], x.dtype);
    const cells = x.unflatten(-3, [channels, factor, factor]).movedim([-4, -3], [-3, -1]);
    result.view(cells.shape).copy_(cells);
    return result;
  },
});
