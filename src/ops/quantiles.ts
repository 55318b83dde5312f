// The values at given ranks.

import type { DType } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import { asFloat } from "../core/promotion.js";
import { Tensor } from "../core/tensor.js";
import type { Shape } from "../views/shape.js";
import { where } from "./comparison.js";
import type { Call } from "./framework/call.js";
import type { Operand } from "./framework/formula.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import { isTracked } from "./framework/rules.js";
import type { Dims, Floated, KeepdimOptions } from "./framework/types.js";
import { typed } from "./framework/widening.js";
import { cat } from "./joining.js";
import { blend } from "./lowering/interpolation.js";
import { assured, asTensor, floated, type Values, values } from "./lowering/operands.js";
import { Reduction } from "./lowering/reduction.js";
import { atRanks } from "./lowering/selection.js";
import type { Picked, Ranked } from "./ordering.js";

const keepdim = arg.optional(arg.flag, false);

/** `x` with the cells that fold together as its last dim. */
function rowsOf(x: Tensor, over: Reduction): Tensor {
  return x.permute(over.nonEmpty().order).reshape([...over.resultShape(false), over.count]);
}

/** The rank of the greatest number in each row, as NaN sorts last; −1 if there is none. */
function lastRanks(rows: Tensor): Tensor {
  return rows.eq(rows).sum(-1, { keepdim: true, dtype: "int32" }).sub(1);
}

function pick(rows: Tensor, ranks: Tensor | number[], shape: Shape): Picked {
  const { values, indices } = atRanks(rows, ranks, false);
  return { values: values.view(shape), indices: indices.view(shape) };
}

/**
 * The `k`-th least value along `dim`, by default the last, and its index. `k` counts from 1, and NaN is greatest.
 *
 * @example
 * ```ts
 * const { values, indices } = sw.kthvalue(sw.tensor([30, 10, 20]), 2);
 * console.log(values.item(), indices.item()); // 20 2
 * ```
 * @throws {@link TensorError} if there is no such dim, or it has fewer than `k` cells.
 * @category Statistics
 */
export const kthvalue: {
  <D extends DType>(x: Tensor<D>, k: number, dim?: number, options?: KeepdimOptions): Picked<D>;
  <D extends DType>(x: Tensor<D>, k: number, options: KeepdimOptions): Picked<D>;
} = operation({
  name: "kthvalue",
  positional: { x: arg.tensor, k: arg.atLeast(1), dim: arg.optional(arg.integer, -1) },
  options: { keepdim },
  fuse: true,
  run({ x, k, dim, keepdim }, call) {
    const over = new Reduction(call.op, x.layout.shape, dim);
    if (k > over.count) call.refuse(`dim ${dim} of shape ${show(x.shape)} has fewer than ${k} cells; use a smaller k`);
    return pick(rowsOf(x, over), [k - 1], over.resultShape(keepdim));
  },
});

/**
 * {@link median} of the values that are not NaN. It is NaN only where all values are.
 *
 * @example
 * ```ts
 * console.log(sw.nanmedian(sw.tensor([3, NaN, 1, 2])).item()); // 2
 * ```
 * @throws {@link TensorError} if the dim is out of range or empty.
 * @category Statistics
 */
export const nanmedian: Ranked = operation({
  name: "nanmedian",
  positional: { x: arg.tensor, dim: arg.optional(arg.integer) },
  options: { keepdim },
  fuse: true,
  run({ x, dim, keepdim }, call): Tensor | Picked {
    if (dim === undefined && x.numel === 0) return x.median({ keepdim });
    const over = new Reduction(call.op, x.layout.shape, dim);
    const rows = rowsOf(x, over);
    const middle = pick(rows, lastRanks(rows).div(2, { roundingMode: "trunc" }), over.resultShape(keepdim));
    if (dim !== undefined) return middle;
    // Without a dim, the cells that equal the median share its gradient, as those of `amax` do.
    const median = middle.values;
    return isTracked(x)
      ? where(x.le(median), x, median.detach().clamp(undefined, -Infinity)).amax({ keepdim })
      : median;
  },
});

/**
 * The options of {@link quantile} and {@link nanquantile}.
 * @category Options
 */
export interface QuantileOptions extends KeepdimOptions {
  /** What to give where a quantile lies between two values; `"linear"` by default. */
  readonly interpolation?: "linear" | "lower" | "higher" | "midpoint" | "nearest" | undefined;
}

/** @inline */
export type Quantile = {
  <X extends Tensor>(
    x: X,
    q: number | readonly number[] | Tensor,
    dim?: Dims,
    options?: QuantileOptions,
  ): Tensor<Floated<X>>;
  <X extends Tensor>(x: X, q: number | readonly number[] | Tensor, options: QuantileOptions): Tensor<Floated<X>>;
};

/** How each interpolation rounds a rank, to find the one or two cells that it needs. */
const ROUNDINGS = {
  linear: ["floor", "ceil"],
  midpoint: ["floor", "ceil"],
  lower: ["floor"],
  higher: ["ceil"],
  nearest: ["round"],
} as const;

type Rounding = "floor" | "ceil" | "round";

/** Whole ranks for each rounding in turn, and the fractions that rounding down drops. */
type Ranks = [whole: Tensor | number[], fractions: Values];

const SHARES = "q must be a number or a vector of numbers, from 0 to 1";

/** In doubles, so that the rank in a long row keeps its fraction. */
function plainRanks(call: Call, shares: readonly unknown[], last: number, roundings: readonly Rounding[]): Ranks {
  const ranks = shares.map((share) =>
    typeof share === "number" && share >= 0 && share <= 1 ? share * last : call.refuse(SHARES),
  );
  // A half goes to the even rank.
  const whole = roundings.flatMap((way) =>
    ranks.map((rank) => Math[way === "round" && rank % 2 === 0.5 ? "floor" : way](rank)),
  );
  return [whole, ranks.length === 1 ? ranks[0] % 1 : ranks.map((rank) => rank % 1)];
}

function computedRanks(call: Call, shares: Tensor, last: Tensor | number, roundings: readonly Rounding[]): Ranks {
  if (shares.ndim > 1) call.refuse(SHARES);
  const ranks = assured(call, shares, shares.ge(0).mul(shares.le(1)), SHARES)
    .flatten()
    .mul(last);
  const whole = cat(
    roundings.map((way) => ranks[way]()),
    -1,
  );
  return [whole.astype("int32").minimum(last), ranks.frac()];
}

function quantiles(name: string, skipsNaN: boolean): Quantile {
  return operation({
    name,
    positional: { x: arg.tensor, q: values, dim: arg.optional(arg.dims) },
    options: {
      keepdim,
      interpolation: arg.optional(arg.oneOf(...(Object.keys(ROUNDINGS) as (keyof typeof ROUNDINGS)[])), "linear"),
    },
    fuse: true,
    run({ x, q, dim, keepdim, interpolation }, call) {
      const over = new Reduction(call.op, x.layout.shape, dim);
      const [rows, roundings] = [rowsOf(floated(x), over), ROUNDINGS[interpolation]];
      const last = skipsNaN ? lastRanks(rows).clamp(0) : over.count - 1;
      const [ranks, fractions] =
        q instanceof Tensor || typeof last !== "number"
          ? computedRanks(call, typed(asTensor(call.op, q, rows), rows.dtype), last, roundings)
          : plainRanks(call, [q].flat(), last, roundings);
      const [low, high] = atRanks(rows, ranks, !skipsNaN).values.unflatten(-1, [roundings.length, -1]).unbind(-2);
      const weight =
        interpolation === "midpoint" ? 0.5 : Array.isArray(fractions) ? asTensor(call.op, fractions, rows) : fractions;
      const result = typed(high ? blend(low, high, weight as Operand) : low, asFloat(x.dtype)).movedim(-1, 0);
      const isList = q instanceof Tensor ? q.ndim > 0 : Array.isArray(q);
      return result.reshape([...(isList ? [result.size(0)] : []), ...over.resultShape(keepdim)]);
    },
  });
}

/**
 * The value below which the fraction `q` of the cells lie, over `dim`, by default over all dims. If `q` is a vector
 * `[k]`, the result has a new first dim of size `k`. Any NaN makes the result NaN.
 *
 * @example
 * ```ts
 * console.log(sw.quantile(sw.tensor([4, 1, 3, 2]), [0, 0.5]).toArray()); // [1, 2.5]
 * ```
 * @throws {@link TensorError} if a dim is out of range or empty, or a value of `q` is not from 0 to 1.
 * @category Statistics
 */
export const quantile: Quantile = quantiles("quantile", false);

/**
 * {@link quantile} of the values that are not NaN. It is NaN only where all values are.
 *
 * @example
 * ```ts
 * console.log(sw.nanquantile(sw.tensor([1, NaN, 2]), 0.5).item()); // 1.5
 * ```
 * @throws {@link TensorError} if a dim is out of range or empty, or a value of `q` is not from 0 to 1.
 * @category Statistics
 */
export const nanquantile: Quantile = quantiles("nanquantile", true);
