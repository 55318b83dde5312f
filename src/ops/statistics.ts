// Summaries of a tensor that are made of sums, extremes and arithmetic.

import type { DType } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import { asFloat, promote } from "../core/promotion.js";
import type { Tensor } from "../core/tensor.js";
import { resolveRealDim } from "../views/shape.js";
import { where } from "./comparison.js";
import { chain, ratio } from "./framework/chain.js";
import { filled } from "./framework/fresh.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import type { Dims, Floated, KeepdimOptions, PartOf, Promoted, Totalled } from "./framework/types.js";
import { floats, typed, widened } from "./framework/widening.js";
import { stack } from "./joining.js";
import { centerOf, dispersion, euclideanNorm, powerSlope } from "./lowering/moments.js";
import { Reduction } from "./lowering/reduction.js";

const dim = arg.optional(arg.dims);
const keepdim = arg.optional(arg.flag, false);
const KEEP = { keepdim: true };

/** @inline */
export type Quantifier = {
  (x: Tensor, dim?: Dims, options?: KeepdimOptions): Tensor<"bool">;
  (x: Tensor, options: KeepdimOptions): Tensor<"bool">;
};

function quantifier(name: string, fold: "sum" | "prod"): Quantifier {
  return operation({
    name,
    positional: { x: arg.tensor, dim },
    options: { keepdim },
    run: ({ x, dim, keepdim }) => x[fold](dim, { keepdim, dtype: "bool" }),
    gradient: {},
  });
}

/**
 * Whether every cell is nonzero over `dim`, by default over all dims.
 *
 * @example
 * ```ts
 * console.log(sw.all(sw.tensor([[1, 2], [3, 0]]), 1).toArray()); // [true, false]
 * ```
 * @throws {@link TensorError} if a dim is out of range or repeated.
 * @category Reductions
 */
export const all: Quantifier = quantifier("all", "prod");

/**
 * Whether any cell is nonzero over `dim`, by default over all dims.
 *
 * @example
 * ```ts
 * console.log(sw.any(sw.tensor([[0, 0], [3, 0]]), 1).toArray()); // [false, true]
 * ```
 * @throws {@link TensorError} if a dim is out of range or repeated.
 * @category Reductions
 */
export const any: Quantifier = quantifier("any", "sum");

/** From `x` alone: the result has rounded away the differences between large cells. A line of −∞ gets zeros. */
const logsumexpPullback = operation({
  name: "logsumexp",
  positional: { grad: arg.tensor, x: arg.tensor, dim },
  fuse: true,
  run({ grad, x, dim }, call) {
    const over = new Reduction(call.op, x.layout.shape, dim);
    if (over.count === 0) return over.spread(grad).clone();
    const peak = x.detach().amax(dim, KEEP).nanToNum();
    const weights = where(x.eq(Infinity), 0, x.sub(peak)).exp();
    return chain(over.kept(grad), weights.mul(ratio(1, weights.sum(dim, KEEP))));
  },
});

/**
 * `log(sum(exp(x)))` over `dim`, by default over all dims. Its intermediate values do not overflow.
 *
 * @example
 * ```ts
 * console.log(sw.logsumexp(sw.tensor([1000, -Infinity])).item()); // 1000
 * ```
 * @throws {@link TensorError} if a dim is out of range or repeated.
 * @category Reductions
 */
export const logsumexp: {
  <X extends Tensor>(x: X, dim?: Dims, options?: KeepdimOptions): Tensor<Floated<X>>;
  <X extends Tensor>(x: X, options: KeepdimOptions): Tensor<Floated<X>>;
} = operation({
  name: "logsumexp",
  positional: { x: arg.tensor, dim },
  options: { keepdim },
  fuse: true,
  run({ x, dim, keepdim }, call) {
    const over = new Reduction(call.op, x.layout.shape, dim);
    const dtype = asFloat(x.dtype);
    if (over.count === 0) return filled(call.op, over.resultShape(keepdim), dtype, -Infinity);
    const wide = widened(typed(x, dtype));
    const peak = wide.amax(dim, KEEP);
    const shift = where(peak.abs().eq(Infinity), 0, peak);
    return typed(wide.sub(shift).exp().sum(dim, KEEP).log().add(shift), dtype).view(over.resultShape(keepdim));
  },
  gradient: {
    x:
      ({ x, dim }) =>
      (grad) =>
        logsumexpPullback(grad, x, dim),
  },
});

/**
 * The options of {@link var} and {@link std}.
 * @category Options
 */
export interface SpreadOptions extends KeepdimOptions {
  /** The divisor is the number of cells minus this: 1 by default, and 0 for a whole population. */
  readonly correction?: number | undefined;
}

/** @inline */
export type Spread = {
  <D extends DType>(x: Tensor<D>, dim?: Dims, options?: SpreadOptions): Tensor<PartOf<D>>;
  <D extends DType>(x: Tensor<D>, options: SpreadOptions): Tensor<PartOf<D>>;
};

function spread(name: "var" | "std"): Spread {
  return operation({
    name,
    positional: { x: floats, dim },
    options: { correction: arg.optional(arg.number, 1), keepdim },
    fuse: true,
    run({ x, dim, correction, keepdim }, call) {
      const over = new Reduction(call.op, x.layout.shape, dim);
      const options = { divisor: Math.max(over.count - correction, 0), isRoot: name === "std", keepdim };
      return typed(dispersion(x, centerOf(call, x, over), over.dims, options), x.dtype);
    },
  });
}

/**
 * The variance over `dim`, by default over all dims. It stays accurate for values that are large and close together.
 *
 * @example
 * ```ts
 * console.log(sw.var(sw.tensor([1, 3, 5])).item()); // 4
 * ```
 * @throws {@link TensorError} if a dim is out of range or repeated, or `x` does not hold floats.
 * @category Statistics
 */
const variance: Spread = spread("var");

export { variance as var };

/**
 * The standard deviation over `dim`, by default over all dims.
 *
 * @example
 * ```ts
 * console.log(sw.std(sw.tensor([1, 3]), { correction: 0 }).item()); // 1
 * ```
 * @throws {@link TensorError} if a dim is out of range or repeated, or `x` does not hold floats.
 * @category Statistics
 */
export const std: Spread = spread("std");

/**
 * The options of {@link norm}.
 * @category Options
 */
export interface NormOptions extends KeepdimOptions {
  /** The power; 2 by default. ±Infinity gives the greatest or least magnitude, and 0 counts the cells that are not 0. */
  readonly ord?: number | undefined;
}

/** The norm for any `ord` but 2. */
function generalNorm(x: Tensor, ord: number, over: Reduction): Tensor {
  const { dims } = over;
  if (ord === 0) return x.ne(0).sum(dims, { ...KEEP, dtype: x.dtype });
  const sizes = x.abs();
  const normOf = (terms: Tensor): Tensor =>
    terms
      .pow(ord)
      .sum(dims, KEEP)
      .pow(1 / ord);
  const extreme = (): Tensor => (ord > 0 ? sizes.amax(dims, KEEP) : sizes.amin(dims, KEEP));
  if (Math.abs(ord) === Infinity) return extreme();
  if (ord === 1) return sizes.sum(dims, KEEP);
  if (Math.abs(ord) <= 1 || over.count === 0) return normOf(sizes);
  // In units of the cell that counts most, no power overflows, and none that matters vanishes.
  const peak = extreme();
  const unit = where(peak.gt(0).mul(peak.lt(Infinity)), peak, 1);
  return normOf(sizes.div(unit)).mul(unit);
}

/** The derivative of a norm `length` by the size of each cell. */
function normSlope(sizes: Tensor, length: Tensor, ord: number, over: Reduction): Tensor {
  if (Math.abs(ord) === Infinity) {
    const winners = sizes.eq(length);
    return winners.astype(sizes.dtype).div(winners.sum(over.dims, { ...KEEP, dtype: "int32" }));
  }
  return powerSlope(sizes, length, ord);
}

/** The norm in float32 at least, so that its gradient reads a result that was not rounded to 16 bits. */
const wideNorm = operation({
  name: "norm",
  positional: { x: arg.tensor, dim, ord: arg.number, keepdim },
  run({ x, dim, ord, keepdim }, call) {
    const over = new Reduction(call.op, x.layout.shape, dim);
    if (ord === 2) return euclideanNorm(call, x, over, keepdim);
    return generalNorm(widened(x), ord, over).view(over.resultShape(keepdim));
  },
  gradient: {
    x:
      ({ x, dim, ord, result }) =>
      (given) => {
        const over = new Reduction("norm", x.shape, dim);
        const [grad, length] = [over.kept(given), over.kept(result)];
        if (ord === 2) return chain(grad, ratio(x, length));
        if (ord === 0 || ord === 1) return x.sign().mul(grad.mul(ord));
        return chain(grad, x.sign().mul(normSlope(x.abs(), length, ord, over)));
      },
  },
});

/**
 * The vector norm `sum(|x|^ord)^(1/ord)` over `dim`, by default over all dims.
 *
 * @example
 * ```ts
 * console.log(sw.norm(sw.tensor([3, -4])).item(), sw.norm(sw.tensor([3, -4]), { ord: 1 }).item()); // 5 7
 * ```
 * @throws {@link TensorError} if a dim is out of range or repeated, `x` does not hold floats, or `ord` is infinite and
 * there is no cell.
 * @category Statistics
 */
export const norm: {
  <D extends DType>(x: Tensor<D>, dim?: Dims, options?: NormOptions): Tensor<PartOf<D>>;
  <D extends DType>(x: Tensor<D>, options: NormOptions): Tensor<PartOf<D>>;
} = operation({
  name: "norm",
  positional: { x: floats, dim },
  options: { ord: arg.optional(arg.number, 2), keepdim },
  fuse: true,
  run: ({ x, dim, ord, keepdim }) => typed(wideNorm(x, dim, ord, keepdim), x.dtype),
});

/**
 * The sum of a matrix's diagonal. `[m, n]` gives `[]`.
 *
 * @example
 * ```ts
 * console.log(sw.trace(sw.eye(3)).item()); // 3
 * ```
 * @throws {@link TensorError} if `x` does not have two dims.
 * @category Statistics
 */
export const trace: <X extends Tensor>(x: X) => Tensor<Totalled<X>> = operation({
  name: "trace",
  positional: { x: arg.tensor },
  run({ x }, call) {
    if (x.ndim !== 2) call.refuse(`shape ${show(x.shape)} is not a matrix; for a batch, sum its diagonal()`);
    return x.diagonal().sum();
  },
});

/**
 * The cross products of the vectors along `dim`, by default the last. `[..., 3]` and `[..., 3]` broadcast, and give
 * `[..., 3]`.
 *
 * @example
 * ```ts
 * console.log(sw.cross(sw.tensor([1, 0, 0]), sw.tensor([0, 1, 0])).toArray()); // [0, 0, 1]
 * ```
 * @throws {@link TensorError} if the ranks differ, `dim` does not have size 3 in both, or the shapes do not broadcast.
 * @category Products
 */
export const cross: <X extends Tensor, Y extends Tensor>(x: X, other: Y, dim?: number) => Tensor<Promoted<X | Y>> =
  operation({
    name: "cross",
    positional: { x: arg.tensor, other: arg.tensor, dim: arg.optional(arg.integer, -1) },
    fuse: true,
    run({ x, other, dim: given }, call) {
      const dim = resolveRealDim(call.op, given, x.layout.shape);
      if (x.ndim !== other.ndim || x.size(dim) !== 3 || other.size(dim) !== 3) {
        call.refuse(
          `cannot cross ${show(x.shape)} with ${show(other.shape)}; give equal ranks, and size 3 in dim ${dim}`,
        );
      }
      const dtype = promote(x.dtype, other.dtype);
      const [a, b] = [x, other].map((each) => widened(typed(each, dtype)).unbind(dim));
      const component = (i: number, j: number): Tensor => a[i].mul(b[j]).sub(a[j].mul(b[i]));
      return typed(stack([component(1, 2), component(2, 0), component(0, 1)], dim), dtype);
    },
  });
