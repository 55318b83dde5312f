// Summaries of a tensor that are made of sums, extremes and arithmetic.

import type { DType } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import { asFloat, promote } from "../core/promotion.js";
import type { Tensor } from "../core/tensor.js";
import { resolveRealDim } from "../views/shape.js";
import { where } from "./comparison.js";
import { filled } from "./framework/fresh.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import type { Dims, Floated, KeepdimOptions, Promoted, Totalled } from "./framework/types.js";
import { floats, typed, widened } from "./framework/widening.js";
import { stack } from "./joining.js";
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
 * Whether no cell is zero over `dim`, by default over all dims.
 *
 * @example
 * ```ts
 * console.log(sw.tensor([[1, 2], [3, 0]]).all(1).toArray()); // [true, false]
 * ```
 * @throws {@link TensorError} if a dim is out of range or repeated.
 * @category Reductions
 */
export const all: Quantifier = quantifier("all", "prod");

/**
 * Whether some cell is not zero over `dim`, by default over all dims.
 *
 * @example
 * ```ts
 * console.log(sw.tensor([[0, 0], [3, 0]]).any(1).toArray()); // [false, true]
 * ```
 * @throws {@link TensorError} if a dim is out of range or repeated.
 * @category Reductions
 */
export const any: Quantifier = quantifier("any", "sum");

/**
 * `log(sum(exp(x)))` over `dim`, by default over all dims, with no overflow on the way.
 *
 * @example
 * ```ts
 * console.log(sw.tensor([1000, -Infinity]).logsumexp().item()); // 1000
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
      ({ x, dim, result }) =>
      (grad) => {
        const over = new Reduction("logsumexp", x.shape, dim);
        const wide = widened(x);
        const total = wide === x ? result : wide.logsumexp(dim);
        return wide.sub(over.kept(total)).exp().mul(over.kept(grad));
      },
  },
});

/**
 * The options of {@link var} and {@link std}.
 * @category Options
 */
export interface SpreadOptions extends KeepdimOptions {
  /** Is taken from the number of cells before dividing by it: 1 by default, and 0 for a whole population. */
  readonly correction?: number;
}

/** @inline */
export type Spread = {
  <D extends DType>(x: Tensor<D>, dim?: Dims, options?: SpreadOptions): Tensor<D>;
  <D extends DType>(x: Tensor<D>, options: SpreadOptions): Tensor<D>;
};

/** `x` less its mean. The mean of large and close values would round, so it is taken of their distances from the first. */
function deviations(x: Tensor, over: Reduction): Tensor {
  const wide = widened(x);
  const first = over.dims.reduce((part, d) => part.narrow(d, 0, Math.min(over.count, 1)), wide);
  const shifted = over.count === 0 ? wide : wide.sub(first);
  return shifted.sub(shifted.mean(over.dims, KEEP));
}

function spread(name: "var" | "std"): Spread {
  return operation({
    name,
    positional: { x: floats, dim },
    options: { correction: arg.optional(arg.number, 1), keepdim },
    fuse: true,
    run({ x, dim, correction, keepdim }, call) {
      const over = new Reduction(call.op, x.layout.shape, dim);
      const deviation = deviations(x, over);
      const squares = deviation.mul(deviation).sum(dim, { keepdim });
      const variance = squares.div(Math.max(over.count - correction, 0));
      return typed(name === "std" ? variance.sqrt() : variance, x.dtype);
    },
    gradient: {
      x: (forward) => {
        const { x, dim, correction } = forward;
        const root = name === "std" ? forward.result : undefined;
        return (grad) => {
          const over = new Reduction(name, x.shape, dim);
          const slope = root ? ratio(widened(grad), root) : widened(grad).mul(2);
          return deviations(x, over).mul(over.kept(slope.div(Math.max(over.count - correction, 0))));
        };
      },
    },
  });
}

/** `grad / length`, and 0 where a length is 0 and so has no slope. */
function ratio(grad: Tensor, length: Tensor): Tensor {
  const flat = length.eq(0);
  return where(flat, 0, grad.div(where(flat, 1, length)));
}

/**
 * The variance over `dim`, by default over all dims. It stays accurate for values that are large and close.
 *
 * @example
 * ```ts
 * console.log(sw.tensor([1, 3, 5]).var().item()); // 4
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
 * console.log(sw.tensor([1, 3]).std({ correction: 0 }).item()); // 1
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
  readonly ord?: number;
}

function lengthOf(x: Tensor, ord: number, dim: Dims | undefined, options: KeepdimOptions): Tensor {
  if (ord === 2) return x.mul(x).sum(dim, options).sqrt();
  if (ord === 0) return x.ne(0).sum(dim, { ...options, dtype: x.dtype });
  const sizes = x.abs();
  if (ord === 1) return sizes.sum(dim, options);
  if (Math.abs(ord) === Infinity) return ord > 0 ? sizes.amax(dim, options) : sizes.amin(dim, options);
  const total = sizes.pow(ord).sum(dim, options);
  return total.pow(1 / ord);
}

/**
 * The vector norm `sum(|x|^ord)^(1/ord)` over `dim`, by default over all dims.
 *
 * @example
 * ```ts
 * console.log(sw.tensor([3, -4]).norm().item(), sw.tensor([3, -4]).norm({ ord: 1 }).item()); // 5 7
 * ```
 * @throws {@link TensorError} if a dim is out of range or repeated, `x` does not hold floats, or `ord` is infinite and
 * there is no cell.
 * @category Statistics
 */
export const norm: {
  <D extends DType>(x: Tensor<D>, dim?: Dims, options?: NormOptions): Tensor<D>;
  <D extends DType>(x: Tensor<D>, options: NormOptions): Tensor<D>;
} = operation({
  name: "norm",
  positional: { x: floats, dim },
  options: { ord: arg.optional(arg.number, 2), keepdim },
  fuse: true,
  run: ({ x, dim, ord, keepdim }) => typed(lengthOf(widened(x), ord, dim, { keepdim }), x.dtype),
  gradient: {
    x:
      ({ x, dim, ord, result }) =>
      (given) => {
        const over = new Reduction("norm", x.shape, dim);
        const [grad, length] = [given, result].map((each) => over.kept(widened(each)));
        if (ord === 2) return ratio(grad, length).mul(x);
        if (ord === 0 || ord === 1) return x.sign().mul(grad.mul(ord));
        if (Math.abs(ord) === Infinity) {
          const winners = x.abs().eq(length);
          return x
            .sign()
            .mul(winners)
            .mul(grad.div(winners.sum(dim, { keepdim: true, dtype: "int32" })));
        }
        const shares = ratio(widened(x).abs(), length);
        return x
          .sign()
          .mul(where(shares.eq(0), 1, shares).pow(ord - 1))
          .mul(where(length.eq(0), 0, grad));
      },
  },
});

/**
 * The sum of a matrix's diagonal.
 *
 * @example
 * ```ts
 * console.log(sw.eye(3).trace().item()); // 3
 * ```
 * @throws {@link TensorError} if `x` has not two dims.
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
 * The cross products of the vectors of three cells along `dim`, by default the last. The other dims broadcast.
 *
 * @example
 * ```ts
 * console.log(sw.tensor([1, 0, 0]).cross(sw.tensor([0, 1, 0])).toArray()); // [0, 0, 1]
 * ```
 * @throws {@link TensorError} if the ranks differ, `dim` has not size 3 in both, or the shapes do not broadcast.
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
