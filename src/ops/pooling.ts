// The greatest value, or the mean, of each window of an image.

import { keepStored } from "../core/context.js";
import type { DType } from "../core/dtypes.js";
import { DTYPES, isFloat, rangeOf } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import type { Tensor } from "../core/tensor.js";
import { memoize } from "../kernels/cache.js";
import { counter, load } from "../kernels/expr.js";
import { argExtremeFold, folded } from "../kernels/folds.js";
import type { ReduceProgram } from "../kernels/program.js";
import { defineProgram } from "../kernels/program.js";
import type { Call } from "./framework/call.js";
import { stepping } from "./framework/call.js";
import { elementwise } from "./framework/elementwise.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import { isTracked } from "./framework/rules.js";
import { typed } from "./framework/widening.js";
import type { Slide, Slides } from "./lowering/sliding.js";
import { eachDim, isPadded, padded, reachOf, slideOf } from "./lowering/sliding.js";
import { arange } from "./ranges.js";

/**
 * The options of both kinds of pooling. A single number applies to both rows and columns.
 * @category Options
 */
export interface PoolOptions {
  /** The step from one window to the next; by default the window's size. */
  readonly stride?: number | readonly number[] | undefined;
  /** The number of cells added on each side, at most half a window; none by default. */
  readonly padding?: number | readonly number[] | undefined;
  /** Whether the number of windows is rounded up, so that the last one may hang over the end. */
  readonly ceilMode?: boolean | undefined;
}

/**
 * The options of {@link maxPool2d}.
 * @category Options
 */
export interface MaxPoolOptions extends PoolOptions {
  /** The step from one cell of a window to the next; 1 by default. */
  readonly dilation?: number | readonly number[] | undefined;
}

/**
 * The options of {@link avgPool2d}.
 * @category Options
 */
export interface AvgPoolOptions extends PoolOptions {
  /** Whether the padding counts as zeros in the mean, as it does by default. */
  readonly countIncludePad?: boolean | undefined;
}

const MANY_CELLS = 2 ** 15;

const positional = { x: arg.tensor, kernelSize: eachDim(2, 1) };
const options = {
  stride: arg.optional(eachDim(2, 1)),
  padding: arg.optional(eachDim(2, 0), [0, 0]),
  ceilMode: arg.optional(arg.flag, false),
};
type Pooling = arg.Parsed<typeof positional & typeof options> & { readonly dilation?: readonly number[] };

function slidesOf(call: Call, pooling: Pooling): Slides {
  const { x, kernelSize, stride = kernelSize, padding, dilation = [1, 1], ceilMode } = pooling;
  if (x.ndim !== 3 && x.ndim !== 4)
    call.refuse(`cannot pool ${show(x.shape)}; give [channels, rows, columns], with or without a batch dim before`);
  if (x.dtype === "bool") call.refuse("it is not defined for bool; convert with astype");
  const along = (d: number): Slide => {
    const [length, taps, before] = [x.size(d - 2), kernelSize[d], padding[d]];
    if (2 * before > taps)
      call.refuse(`padding ${show(padding)} exceeds half the window ${show(kernelSize)}; use less`);
    return slideOf(call, { length, taps, dilation: dilation[d], stride: stride[d], before, after: before }, ceilMode);
  };
  return [along(0), along(1)];
}

/** The windows along `dim`, with their cells as a new last dim. */
function unfolded(x: Tensor, dim: number, slide: Slide): Tensor {
  const windows = x.unfold(dim, reachOf(slide) + 1, slide.stride);
  return slide.dilation === 1 ? windows : windows.slice("...", [0, undefined, slide.dilation]);
}

/** Folds each window of padded images. Folding its rows first reads whole lines, and shares them among neighbours. */
function pooled(x: Tensor, [down, across]: Slides, fold: (windows: Tensor, dims: number[]) => Tensor): Tensor {
  const bands = unfolded(x, -2, down);
  if (across.count === 1) return fold(unfolded(bands, -2, across), [-2, -1]);
  const rows = fold(bands, [-1]);
  keepStored(rows.storage);
  return fold(unfolded(rows, -1, across), [-1]);
}

/** Many windows of two or three cells fold faster as a map over one view for each cell. These are those views. */
function tapsOf(windows: Tensor, dims: readonly number[]): Tensor[] | undefined {
  const taps = windows.size(-1);
  const isShort = dims.length === 1 && (taps === 2 || taps === 3);
  return isShort && windows.numel >= MANY_CELLS && !windows.requiresGrad ? windows.unbind(-1) : undefined;
}

function greatestOf(windows: Tensor, dims: number[]): Tensor {
  return tapsOf(windows, dims)?.reduce((a, b) => a.maximum(b)) ?? windows.amax(dims);
}

const locating = memoize((dtype: DType): ReduceProgram => {
  const fold = argExtremeFold("max", DTYPES[dtype].valueType);
  const [element, finish] = [[load(0, dtype), counter(0)], [folded(1, "int32")]];
  return defineProgram({ kind: "reduce", inputs: [dtype], outputs: ["int32"], element, fold, finish });
});

function startsOf({ count, stride }: Slide): Tensor {
  return arange(0, count * stride, stride, { dtype: "int32" });
}

/** Where the first greatest cell of each window lies in its padded image, counted in row-major order. */
function winnersOf(call: Call, x: Tensor, slides: Slides): Tensor {
  const [down, across] = slides;
  const windows = unfolded(unfolded(x.detach(), -2, down), -2, across);
  const { shape, strides } = windows.layout;
  const width = x.size(-1);
  const within = call.empty(shape.slice(0, -2), "int32");
  call.launch({
    program: locating(x.dtype),
    shape,
    inner: 2,
    inputs: [stepping(windows, strides)],
    outputs: [stepping(within, [...within.layout.strides, 0, 0])],
    counters: [{ offset: 0, strides: [...within.layout.shape.map(() => 0), down.dilation * width, across.dilation] }],
  });
  const placesOf = (along: (slide: Slide) => Tensor): Tensor =>
    along(across).add(along(down).unsqueeze(1), { alpha: width });
  within.add_(placesOf(startsOf));
  if (!isPadded(slides)) return within;
  // The padding ties with −∞, and comes first; the first cell inside must win instead.
  const firstInside = (slide: Slide): Tensor =>
    startsOf(slide).sub(slide.before).remainder(slide.dilation).add(slide.before).maximum(startsOf(slide));
  return within.maximum(placesOf(firstInside));
}

/**
 * The greatest value in each window of images. `[batch, channels, rows, columns]` gives
 * `[batch, channels, rows′, columns′]`, with sizes as in {@link conv1d}. The batch dim may be left out. A window with a
 * NaN gives NaN. The gradient goes to the first greatest cell of each window.
 *
 * @example
 * ```ts
 * console.log(sw.maxPool2d(sw.arange(16).reshape([1, 4, 4]), 2).toArray()); // [[[5, 7], [13, 15]]]
 * ```
 * @throws {@link TensorError} if the rank is not 3 or 4, no window fits, the padding is more than half a window, or `x`
 * is boolean.
 * @category Windows
 */
export const maxPool2d: <D extends DType>(
  x: Tensor<D>,
  kernelSize: number | readonly number[],
  options?: MaxPoolOptions,
) => Tensor<D> = operation({
  name: "maxPool2d",
  positional,
  options: { ...options, dilation: arg.optional(eachDim(2, 1)) },
  fuse: true,
  run(args, call) {
    const slides = slidesOf(call, args);
    const x = padded(args.x, slides, rangeOf(args.x.dtype)[0]);
    if (!isTracked(x)) return pooled(x, slides, greatestOf);
    const winners = winnersOf(call, x, slides);
    return x.flatten(-2).gather(-1, winners.flatten(-2)).view(winners.shape);
  },
});

/** The mean of two or three taps, in float32 at least. Their halves or quarters add up without overflow. */
const meanOfTaps: (first: Tensor, second: Tensor, third?: Tensor) => Tensor = elementwise({
  name: "avgPool2d",
  operands: ["first", "second", "third"],
  optional: ["third"],
  dtype: (promoted) => DTYPES[promoted].valueType,
  formula: ({ first, second, third }) =>
    third ? third.mulAdd(0.25, second.mulAdd(0.25, first.mul(0.25))).mul(4 / 3) : second.mulAdd(0.5, first.mul(0.5)),
});

/** How many cells of each window lie inside, or in a `margin` around. */
function countsOf(slide: Slide, margin: number): Tensor {
  const starts = startsOf(slide).sub(slide.before);
  const ends = starts.add(slide.taps).minimum(slide.length + margin);
  return ends.sub(starts.maximum(-margin));
}

/**
 * The mean of each window of images. `[batch, channels, rows, columns]` gives `[batch, channels, rows′, columns′]`,
 * with sizes as in {@link conv1d}. The batch dim may be left out.
 *
 * @example
 * ```ts
 * console.log(sw.avgPool2d(sw.arange(16).reshape([1, 4, 4]), 2).toArray()); // [[[2.5, 4.5], [10.5, 12.5]]]
 * ```
 * @throws {@link TensorError} if the rank is not 3 or 4, no window fits, the padding is more than half a window, or `x`
 * is not a float.
 * @category Windows
 */
export const avgPool2d: <D extends DType>(
  x: Tensor<D>,
  kernelSize: number | readonly number[],
  options?: AvgPoolOptions,
) => Tensor<D> = operation({
  name: "avgPool2d",
  positional,
  options: { ...options, countIncludePad: arg.optional(arg.flag, true) },
  fuse: true,
  run(args, call) {
    const { x, countIncludePad } = args;
    const slides = slidesOf(call, args);
    if (!isFloat(x.dtype)) call.refuse(`the mean of ${x.dtype} is not defined; convert with astype`);
    const dtype = DTYPES[x.dtype].valueType;
    const marginOf = (slide: Slide): number => (countIncludePad ? slide.before : 0);
    const isWhole = slides.every((slide) => Math.max(slide.before, slide.after) <= marginOf(slide));
    const [rows, columns] = isWhole ? [] : slides.map((slide) => countsOf(slide, marginOf(slide)));
    const means = pooled(padded(x, slides), slides, (windows, dims) => {
      const taps = tapsOf(windows, dims);
      return taps ? meanOfTaps(taps[0], taps[1], taps[2]) : windows.mean(dims, { dtype });
    });
    if (isWhole) return typed(means, x.dtype);
    const counts = rows.outer(columns).astype(dtype);
    return typed(means.div(counts.div(slides[0].taps * slides[1].taps)), x.dtype);
  },
});
