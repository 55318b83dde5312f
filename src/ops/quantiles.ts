// The values at given ranks.

import type { DType } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import { asFloat } from "../core/promotion.js";
import { Tensor } from "../core/tensor.js";
import { where } from "./comparison.js";
import type { Call } from "./framework/call.js";
import { filled } from "./framework/fresh.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import type { Dims, Floated, KeepdimOptions } from "./framework/types.js";
import { typed } from "./framework/widening.js";
import { cat } from "./joining.js";
import { blend } from "./lowering/blend.js";
import { assured, asTensor, floated, type Values, values } from "./lowering/operands.js";
import { Reduction } from "./lowering/reduction.js";
import { placesOfRanks } from "./lowering/selection.js";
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

function pick(rows: Tensor, ranks: Tensor, over: Reduction, keep: boolean): Picked {
  const [places, shape] = [placesOfRanks(rows.detach(), ranks), over.resultShape(keep)];
  return { values: rows.gather(-1, places).view(shape), indices: places.view(shape) };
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
    if (k > over.count) call.refuse(`dim ${dim} of shape ${show(x.shape)} has no ${k} cells; ask for fewer`);
    return pick(rowsOf(x, over), filled(call.op, [1], "int32", k - 1), over, keepdim);
  },
});

/**
 * {@link median} of the values that are not NaN. It is NaN only where all are.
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
    const middle = pick(rows, lastRanks(rows).div(2, { roundingMode: "trunc" }), over, keepdim);
    if (dim !== undefined) return middle;
    // Without a dim, the cells that equal the median share its gradient, as those of `amax` do.
    const median = middle.values;
    return call.tracked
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
  readonly interpolation?: "linear" | "lower" | "higher" | "midpoint" | "nearest";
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

const SHARES = "q must be a number or a vector of numbers, from 0 to 1";

/** `q·last`, as an even whole number and a float to add to it, so that a long row's rank keeps its fraction. */
function ranksOf(call: Call, q: Values, last: Tensor | number, rows: Tensor): [Tensor | number, Tensor] {
  if (typeof q === "number" && typeof last === "number" && q >= 0 && q <= 1) {
    const rest = (q * last) % 2;
    return [q * last - rest, filled(call.op, [1], rows.dtype, rest)];
  }
  const shares = typed(asTensor(call.op, q, rows), rows.dtype);
  if (shares.ndim > 1) call.refuse(SHARES);
  return [
    0,
    assured(call, shares, shares.ge(0).mul(shares.le(1)), SHARES)
      .flatten()
      .mul(last),
  ];
}

function quantiles(name: string, skipsNaN: boolean): Quantile {
  return operation({
    name,
    positional: { x: arg.tensor, q: values, dim: arg.optional(arg.dims) },
    options: {
      keepdim,
      interpolation: arg.optional(arg.oneOf("linear", "lower", "higher", "midpoint", "nearest"), "linear"),
    },
    fuse: true,
    run({ x, q, dim, keepdim, interpolation: way }, call) {
      const over = new Reduction(call.op, x.layout.shape, dim);
      const rows = rowsOf(floated(x), over);
      const [last, lastOfAll] = [lastRanks(rows), over.count - 1];
      const [base, rest] = ranksOf(call, q, skipsNaN ? last.clamp(0) : lastOfAll, rows);
      const below = way === "higher" ? rest.ceil() : way === "nearest" ? rest.round() : rest.floor();
      const blends = way === "linear" || way === "midpoint";
      const ranks = (blends ? cat([below, rest.ceil()], -1) : below).astype("int32").add(base).minimum(last.clamp(0));
      const found = rows.gather(-1, placesOfRanks(rows.detach(), ranks));
      const count = rest.size(-1);
      const [low, high] = [0, found.size(-1) - count].map((start) => found.narrow(-1, start, count));
      const result = blends ? blend(low, high, way === "linear" ? rest.sub(below) : 0.5) : found;
      const marked = typed(skipsNaN ? result : where(last.lt(lastOfAll), NaN, result), asFloat(x.dtype));
      const isList = q instanceof Tensor ? q.ndim > 0 : Array.isArray(q);
      return marked.movedim(-1, 0).reshape([...(isList ? [count] : []), ...over.resultShape(keepdim)]);
    },
  });
}

/**
 * The value below which the share `q` of the cells lie, over `dim`, by default over all dims; NaN if there is one. A
 * vector of shares gives the result a first dim for them.
 *
 * @example
 * ```ts
 * console.log(sw.quantile(sw.tensor([4, 1, 3, 2]), [0, 0.5]).toArray()); // [1, 2.5]
 * ```
 * @throws {@link TensorError} if a dim is out of range or empty, or a share is not from 0 to 1.
 * @category Statistics
 */
export const quantile: Quantile = quantiles("quantile", false);

/**
 * {@link quantile} of the values that are not NaN. It is NaN only where all are.
 *
 * @example
 * ```ts
 * console.log(sw.nanquantile(sw.tensor([1, NaN, 2]), 0.5).item()); // 1.5
 * ```
 * @throws {@link TensorError} if a dim is out of range or empty, or a share is not from 0 to 1.
 * @category Statistics
 */
export const nanquantile: Quantile = quantiles("nanquantile", true);
