// Counting values in bins.

import type { DType } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import { asFloat } from "../core/promotion.js";
import type { Tensor } from "../core/tensor.js";
import { where } from "./comparison.js";
import type { Call } from "./framework/call.js";
import { filled } from "./framework/fresh.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import type { Floated } from "./framework/types.js";
import { typed } from "./framework/widening.js";
import { bisect } from "./lowering/bisection.js";
import { assured, asTensor, floated, headroom, values } from "./lowering/operands.js";
import { arange } from "./ranges.js";

/** With fewer equal bins than this, a division finds a value's bin to within one. */
const MOST_GUESSED_BINS = 2 ** 20;

/** The sum of `weights` in each bin. The last bin includes its upper edge. `guess` is for {@link bisect}. */
function tally(call: Call, cells: Tensor, edges: Tensor, weights?: Tensor, guess?: Tensor): Tensor {
  // Place 0 collects what lies outside.
  const places = where(cells.le(edges.slice("-1:")), bisect(call, edges.slice(":-1"), cells, true, guess), 0);
  const totals = filled(call.op, edges.layout.shape, weights?.dtype ?? "int32", 0);
  return totals.scatterAdd(0, places, weights ?? 1).slice("1:");
}

/** The totals and the edges of equal bins over `range`, or over the values' own. An empty range grows by `margin`. */
function tallyEvenly(
  call: Call,
  cells: Tensor,
  bins: number,
  range: readonly number[] | undefined,
  margin: number,
  weights?: Tensor,
): [Tensor, Tensor] {
  const data = cells.detach();
  const given = range ?? (cells.numel === 0 ? [0, 1] : undefined);
  const [least, most] = given?.map((end) => asTensor(call.op, end, data)) ?? [data.amin(), data.amax()];
  const isSound = least.le(most).mul(least.isfinite()).mul(most.isfinite());
  const extra = assured(call, least.eq(most), isSound, "the range is not finite and ascending; give one that is");
  const [low, high] = [-margin, margin].map((alpha, i) => (i ? most : least).add(extra, { alpha }));
  const room = headroom(call.op, low.abs().maximum(high.abs()));
  const [start, steps] = [low.mul(room), arange(bins + 1, { dtype: data.dtype })];
  const width = high.mul(room).sub(start);
  // Multiplying before dividing keeps an edge exact wherever the type can hold it.
  const edges = where(steps.eq(bins), high, steps.mul(width).div(bins).add(start).div(room));
  const guess = data.mul(room).sub(start).div(width).mul(bins).clamp(0, bins).astype("int32");
  return [tally(call, data, edges, weights, bins < MOST_GUESSED_BINS ? guess : undefined), edges];
}

/**
 * The options of {@link histc}.
 * @category Options
 */
export interface HistcOptions {
  /** How many bins; 100 by default. */
  readonly bins?: number;
  /** The lower end. If both ends are equal, as they are by default, those of the values are taken. */
  readonly min?: number;
  /** The upper end, which the last bin includes. */
  readonly max?: number;
}

const end = arg.optional(arg.number, 0);

/**
 * How many cells of `x` fall in each of some equal bins, as floats. NaN and values beyond the ends are left out.
 *
 * @example
 * ```ts
 * console.log(sw.histc(sw.tensor([1, 2, 1, 9]), { bins: 3, min: 0, max: 3 }).toArray()); // [0, 2, 1]
 * ```
 * @throws {@link TensorError} if the ends are not finite and in order.
 * @category Statistics
 */
export const histc: <X extends Tensor>(x: X, options?: HistcOptions) => Tensor<Floated<X>> = operation({
  name: "histc",
  positional: { x: arg.tensor },
  options: { bins: arg.optional(arg.atLeast(1), 100), min: end, max: end },
  fuse: true,
  run: ({ x, bins, min, max }, call) =>
    tallyEvenly(call, floated(x).flatten(), bins, min === max ? undefined : [min, max], 1)[0].astype(asFloat(x.dtype)),
});

/**
 * The options of {@link histogram}.
 * @category Options
 */
export interface HistogramOptions {
  /** How many equal bins, 100 by default; or the edges of the bins, in ascending order. */
  readonly bins?: number | readonly number[] | Tensor;
  /** The ends of equal bins; by default the least and the greatest value. */
  readonly range?: readonly [number, number];
  /** What each cell adds to its bin, instead of 1. It has the shape of `x`. */
  readonly weight?: Tensor;
  /** Whether to scale the result so that its integral is 1. */
  readonly density?: boolean;
}

/**
 * What {@link histogram} gives.
 * @category Tensors
 */
export interface Histogram<D extends DType = DType> {
  /** The total of each bin. */
  readonly hist: Tensor<D>;
  /** One more than there are bins. */
  readonly binEdges: Tensor<D>;
}

/**
 * How many cells of `x` fall in each bin, as floats, and the bins' edges. A bin includes its lower edge, and the last
 * its upper edge too. NaN and values beyond the ends are left out.
 *
 * @example
 * ```ts
 * const { hist, binEdges } = sw.histogram(sw.tensor([0, 1, 1, 4]), { bins: 2 });
 * console.log(hist.toArray(), binEdges.toArray()); // [3, 1] [0, 2, 4]
 * ```
 * @throws {@link TensorError} if the range or the edges are not in order, or `weight` has not the shape of `x`.
 * @category Statistics
 */
export const histogram: <X extends Tensor>(x: X, options?: HistogramOptions) => Histogram<Floated<X>> = operation({
  name: "histogram",
  positional: { x: arg.tensor },
  options: {
    bins: arg.optional(values, 100),
    range: arg.optional(arg.parser<number[]>("two numbers", (value) => Array.isArray(value) && value.length === 2)),
    weight: arg.optional(arg.tensor),
    density: arg.optional(arg.flag, false),
  },
  fuse: true,
  run({ x, bins, range, weight, density }, call): Histogram {
    if (weight?.isSameSizeAs(x) === false) call.refuse(`weight has shape ${show(weight.shape)}; give that of x`);
    const [cells, weights] = [floated(x).flatten(), weight && floated(weight).flatten()];
    let totals: Tensor;
    let edges: Tensor;
    if (typeof bins === "object") {
      const given = floated(asTensor(call.op, bins, cells));
      const remedy = "bins must be a vector of at least two ascending edges, given without a range";
      if (given.ndim !== 1 || given.numel < 2 || range) call.refuse(remedy);
      edges = assured(call, given, given.slice(":-1").le(given.slice("1:")).all(), remedy);
      totals = tally(call, cells, edges, weights);
    } else [totals, edges] = tallyEvenly(call, cells, arg.atLeast(1)(call.op, "bins", bins), range, 0.5, weights);
    const hist = typed(totals, cells.dtype);
    const dtype = asFloat(x.dtype);
    return {
      hist: (density ? hist.div(hist.sum()).div(edges.diff()) : hist).astype(dtype),
      binEdges: typed(edges, dtype),
    };
  },
});
