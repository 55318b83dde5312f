// Counting values in bins.

import { type DType, isFloat } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import { asFloat, promote } from "../core/promotion.js";
import type { Tensor } from "../core/tensor.js";
import { select } from "../kernels/expr.js";
import type { Call } from "./framework/call.js";
import { elementwise } from "./framework/elementwise.js";
import type { Operand } from "./framework/formula.js";
import { filled } from "./framework/fresh.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import type { Floated } from "./framework/types.js";
import { typed, widened } from "./framework/widening.js";
import { bisect, type SearchKind } from "./lowering/bisection.js";
import { assured, asTensor, difference, floated, values } from "./lowering/operands.js";
import { arange } from "./ranges.js";

/** With fewer equal bins than this, a division finds a value's bin to within one. */
const MOST_GUESSED_BINS = 2 ** 20;

/** The sum of `weights` in each bin. */
function tally(call: Call, kind: SearchKind, cells: Tensor, edges: Tensor, weights?: Tensor): Tensor {
  const totals = filled(call.op, edges.layout.shape, weights?.dtype ?? "int32", 0);
  return totals.scatterAdd_(0, bisect(call, kind, edges, cells), weights ?? 1).slice("1:");
}

/** Edge number `step` of equal bins. An empty range grows by `margin` on each side. */
const edgeAt: (step: Tensor, least: Operand, most: Operand, options: { bins: number; margin: number }) => Tensor =
  elementwise({
    name: "histogram",
    operands: ["step", "least", "most"],
    factors: ["bins", "margin"],
    faults: ["the range is not finite and ascending; give one that is"],
    formula({ step, least, most, bins = step, margin = step }) {
      const extra = select(least.eq(most), margin, 0);
      const [low, high] = [least.sub(extra), most.add(extra)];
      const scale = select(high.sub(low).mul(bins).lt(Infinity), step.like(1), 2 ** -32);
      // Multiplying before dividing keeps an edge exact wherever the type can hold it.
      const edge = high.mul(scale).sub(low.mul(scale)).mul(step).div(bins).add(low.mul(scale)).div(scale);
      const isSound = low.le(high).and(high.max(low.neg()).lt(Infinity));
      return select(step.eq(bins), high, select(step.eq(0), low, edge)).guard(isSound);
    },
  });

/**
 * The totals of equal bins over `range`, or over the values' own, and their edges less an origin, which comes last.
 * Large integers that lie close together stay apart as floats only if they count from an origin near them.
 */
function tallyEvenly(
  call: Call,
  x: Tensor,
  bins: number,
  range: readonly number[] | undefined,
  margin: number,
  weights?: Tensor,
): [Tensor, Tensor, Operand] {
  let ends: readonly Operand[] = range ?? (x.numel === 0 ? [0, 1] : [x.amin(), x.amax()]);
  let cells = floated(x);
  let origin: Operand = 0;
  if (!isFloat(x.dtype)) {
    const [low, high] = ends.map((end) => asTensor(call.op, end, x));
    const nearestZero = low.clamp(0).minimum(high);
    [cells, ...ends] = [x, low, high].map((each) => difference(each, nearestZero, cells.dtype));
    origin = nearestZero;
  }
  const [least, most] = ends;
  const edges = edgeAt(arange(bins + 1, { dtype: cells.dtype }), least, most, { bins, margin });
  return [tally(call, bins < MOST_GUESSED_BINS ? "evenBin" : "bin", cells, edges, weights), edges, origin];
}

/**
 * The options of {@link histc}.
 * @category Options
 */
export interface HistcOptions {
  /** How many bins; 100 by default. */
  readonly bins?: number | undefined;
  /** The lower end. If it equals `max`, as it does by default, the range is that of the values. */
  readonly min?: number | undefined;
  /** The upper end, which the last bin includes. */
  readonly max?: number | undefined;
}

const end = arg.optional(arg.number, 0);

/**
 * Counts the cells of `x` in bins of equal width, as floats of shape `[bins]`. NaN and values outside the range are
 * left out.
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
    tallyEvenly(call, x.detach().flatten(), bins, min === max ? undefined : [min, max], 1)[0].astype(asFloat(x.dtype)),
});

/**
 * The options of {@link histogram}.
 * @category Options
 */
export interface HistogramOptions {
  /** How many equal bins, 100 by default; or the edges of the bins, in ascending order. */
  readonly bins?: number | readonly number[] | Tensor | undefined;
  /** The ends of equal bins; by default the least and the greatest value. */
  readonly range?: readonly [number, number] | undefined;
  /** What each cell adds to its bin, instead of 1. It has the shape of `x`. */
  readonly weight?: Tensor | undefined;
  /** Whether to scale the result so that its integral is 1. */
  readonly density?: boolean | undefined;
}

/**
 * What {@link histogram} gives.
 * @category Tensors
 */
export interface Histogram<D extends DType = DType> {
  /** The total of each bin. */
  readonly hist: Tensor<D>;
  /** The edges of the bins, of which there is one more than there are bins. */
  readonly binEdges: Tensor<D>;
}

/**
 * Counts the cells of `x` in bins, and gives the counts, `[bins]`, and the edges, `[bins + 1]`, as floats. A bin
 * includes its lower edge, and the last bin its upper edge too. NaN and values outside the range are left out.
 *
 * @example
 * ```ts
 * const { hist, binEdges } = sw.histogram(sw.tensor([0, 1, 1, 4]), { bins: 2 });
 * console.log(hist.toArray(), binEdges.toArray()); // [3, 1] [0, 2, 4]
 * ```
 * @throws {@link TensorError} if the range or the edges are not in order, or `weight` does not have the shape of `x`.
 * @category Statistics
 */
export const histogram: <X extends Tensor>(x: X, options?: HistogramOptions) => Histogram<Floated<X>> = operation({
  name: "histogram",
  positional: { x: arg.tensor },
  options: {
    bins: arg.optional(values, 100),
    range: arg.optional(
      arg.parser<number[]>(
        "two numbers",
        (value) => Array.isArray(value) && `${value.map((end) => typeof end)}` === "number,number",
      ),
    ),
    weight: arg.optional(arg.tensor),
    density: arg.optional(arg.flag, false),
  },
  fuse: true,
  run({ x, bins, range, weight, density }, call): Histogram {
    if (weight?.isSameSizeAs(x) === false) call.refuse(`weight has shape ${show(weight.shape)}; give that of x`);
    const [cells, weights] = [widened(x.detach()).flatten(), weight && floated(weight).flatten()];
    let totals: Tensor;
    let edges: Tensor;
    let origin: Operand = 0;
    if (typeof bins === "object") {
      const given = widened(asTensor(call.op, bins, cells).detach());
      const remedy = "bins must be a vector of at least two ascending edges, given without a range";
      if (given.ndim !== 1 || given.numel < 2 || range) call.refuse(remedy);
      edges = assured(call, given, given.slice(":-1").le(given.slice("1:")).all(), remedy);
      totals = tally(call, "bin", cells, edges, weights);
    } else
      [totals, edges, origin] = tallyEvenly(call, cells, arg.atLeast(1)(call.op, "bins", bins), range, 0.5, weights);
    const dtype = asFloat(x.dtype);
    const hist = typed(totals, promote(dtype, "float32"));
    return {
      hist: (density
        ? hist.div(hist.sum()).div(difference(edges.slice("1:"), edges.slice(":-1"), hist.dtype))
        : hist
      ).astype(dtype),
      binEdges: typed(edges.add(origin), dtype),
    };
  },
});
