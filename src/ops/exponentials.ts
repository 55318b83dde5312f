// The relatives of `pow`, `exp` and `log`, cell by cell.

import type { DType } from "../core/dtypes.js";
import { asFloat } from "../core/promotion.js";
import type { Tensor } from "../core/tensor.js";
import { select } from "../kernels/expr.js";
import { chain } from "./framework/chain.js";
import { elementwise } from "./framework/elementwise.js";
import type { AnyOperand } from "./framework/formula.js";
import { floatFunction } from "./framework/functions.js";
import { unchanged } from "./framework/rules.js";
import type { Chosen, FloatBinary, FloatUnary, OutOptions, Promoted } from "./framework/types.js";

/**
 * `x²`. Booleans give `int64`.
 *
 * @example
 * ```ts
 * console.log(sw.square(sw.tensor([2, -3])).toArray()); // [4, 9]
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const square: <X extends AnyOperand, E extends DType = Promoted<X | number>>(
  x: X,
  options?: OutOptions<E>,
) => Tensor<Chosen<E>> = elementwise({
  name: "square",
  operands: ["x"],
  inPlace: true,
  dtype: (promoted) => (promoted === "bool" ? "int64" : promoted),
  formula: ({ x }) => x.mul(x),
  gradient: {
    x:
      ({ x }) =>
      (grad) =>
        chain(grad, x).mul(2),
  },
});

/**
 * `1 / x`. Integers give floats.
 *
 * @example
 * ```ts
 * console.log(sw.reciprocal(sw.tensor([2, 0])).toArray()); // [0.5, Infinity]
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const reciprocal: FloatUnary = floatFunction(
  "reciprocal",
  ({ result }) =>
    (grad) =>
      grad.mul(result).mul(result).neg(),
  (x) => x.like(1).div(x),
);

/**
 * `1 / √x`. Integers give floats.
 *
 * @example
 * ```ts
 * console.log(sw.rsqrt(sw.tensor([4, 16])).toArray()); // [0.5, 0.25]
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const rsqrt: FloatUnary = floatFunction(
  "rsqrt",
  ({ result }) =>
    (grad) =>
      grad.mul(result.mul(-0.5)).mul(result.square()),
  (x) => x.like(1).div(x.sqrt()),
);

/**
 * `2ˣ`. Integers give floats.
 *
 * @example
 * ```ts
 * console.log(sw.exp2(sw.tensor([3, -1])).toArray()); // [8, 0.5]
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const exp2: FloatUnary = floatFunction(
  "exp2",
  ({ result }) =>
    (grad) =>
      chain(grad.mul(Math.LN2), result),
);

/**
 * `eˣ − 1`. It stays accurate near 0. Integers give floats.
 *
 * @example
 * ```ts
 * console.log(sw.expm1(sw.tensor([0, -Infinity])).toArray()); // [0, -1]
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const expm1: FloatUnary = floatFunction(
  "expm1",
  ({ copies: { x } }) =>
    (grad) =>
      chain(grad, x.exp()),
);

/**
 * The logarithm to base 2. Integers give floats.
 *
 * @example
 * ```ts
 * console.log(sw.log2(sw.tensor([8, 0.5])).toArray()); // [3, -1]
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const log2: FloatUnary = floatFunction(
  "log2",
  ({ x }) =>
    (grad) =>
      grad.mul(Math.LOG2E).div(x),
);

/**
 * The logarithm to base 10. Integers give floats.
 *
 * @example
 * ```ts
 * console.log(sw.log10(sw.tensor([1, 1000])).toArray()); // [0, 3]
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const log10: FloatUnary = floatFunction(
  "log10",
  ({ x }) =>
    (grad) =>
      grad.mul(Math.LOG10E).div(x),
);

/**
 * `log(1 + x)`. It stays accurate near 0. Integers give floats.
 *
 * @example
 * ```ts
 * console.log(sw.log1p(sw.tensor([0, -1])).toArray()); // [0, -Infinity]
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const log1p: FloatUnary = floatFunction(
  "log1p",
  ({ x }) =>
    (grad) =>
      grad.div(x.add(1)),
);

/**
 * `x − other`, whose sigmoid is the fraction of `x` in their sum. Of equal infinities, +∞ gets half, and −∞ nothing.
 */
const lead: FloatBinary = elementwise({
  name: "logaddexp",
  operands: ["x", "other"],
  formula: ({ x, other }) => select(x.eq(other), select(x.eq(-Infinity), x, 0), x.sub(other)),
  gradient: { x: () => unchanged, other: () => (grad) => grad.neg() },
});

/**
 * `log(exp(x) + exp(other))`. Its intermediate values do not overflow. Integers give floats.
 *
 * @example
 * ```ts
 * console.log(sw.logaddexp(sw.tensor([1000, -Infinity]), 2).toArray()); // [1000, 2]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast.
 * @category Elementwise
 */
export const logaddexp: FloatBinary = elementwise({
  name: "logaddexp",
  operands: ["x", "other"],
  dtype: asFloat,
  formula({ x, other }) {
    // Equal infinities have no difference.
    const gap = select(x.eq(other), 0, x.sub(other).abs());
    return x.max(other).add(gap.neg().apply("exp").apply("log1p"));
  },
  gradient: {
    x:
      ({ x, other }) =>
      (grad) =>
        chain(grad, lead(x, other).sigmoid()),
    other:
      ({ x, other }) =>
      (grad) =>
        chain(grad, lead(other, x).sigmoid()),
  },
});

/**
 * The error function. Integers give floats.
 *
 * @example
 * ```ts
 * console.log(sw.erf(sw.tensor([0, Infinity])).toArray()); // [0, 1]
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const erf: FloatUnary = floatFunction(
  "erf",
  ({ x }) =>
    (grad) =>
      grad.mul(x.square().neg().exp()).mul(2 / Math.sqrt(Math.PI)),
);
