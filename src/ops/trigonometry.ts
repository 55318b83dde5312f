// The circular and hyperbolic functions and their inverses, cell by cell.

import { asFloat } from "../core/promotion.js";
import type { Tensor } from "../core/tensor.js";
import { chain, ratio } from "./framework/chain.js";
import { elementwise } from "./framework/elementwise.js";
import type { Operand } from "./framework/formula.js";
import { floatFunction } from "./framework/functions.js";
import type { FloatBinary, FloatUnary } from "./framework/types.js";

/** `1 − x²`, without cancellation near ±1. */
const oneLessSquare = (x: Tensor): Tensor => x.neg().add(1).mul(x.add(1));

/**
 * The sine of an angle in radians. Integers give floats.
 *
 * @example
 * ```ts
 * console.log(sw.sin(sw.tensor([0, Math.PI / 2])).toArray()); // [0, 1]
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const sin: FloatUnary = floatFunction(
  "sin",
  ({ x }) =>
    (grad) =>
      grad.mul(x.cos()),
);

/**
 * The cosine of an angle in radians. Integers give floats.
 *
 * @example
 * ```ts
 * console.log(sw.cos(sw.tensor([0, Math.PI])).toArray()); // [1, -1]
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const cos: FloatUnary = floatFunction(
  "cos",
  ({ x }) =>
    (grad) =>
      grad.mul(x.sin()).neg(),
);

/**
 * The tangent of an angle in radians. Integers give floats.
 *
 * @example
 * ```ts
 * console.log(sw.tan(sw.tensor([0, Infinity])).toArray()); // [0, NaN]
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const tan: FloatUnary = floatFunction(
  "tan",
  ({ result }) =>
    (grad) =>
      grad.addcmul(grad, result.square()),
);

/**
 * The angle in [−π/2, π/2] whose sine is `x`; NaN outside [−1, 1].
 *
 * @example
 * ```ts
 * console.log(sw.asin(sw.tensor([0, 2])).toArray()); // [0, NaN]
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const asin: FloatUnary = floatFunction(
  "asin",
  ({ x }) =>
    (grad) =>
      grad.div(oneLessSquare(x).sqrt()),
);

/**
 * The angle in [0, π] whose cosine is `x`; NaN outside [−1, 1].
 *
 * @example
 * ```ts
 * console.log(sw.acos(sw.tensor([1, 2])).toArray()); // [0, NaN]
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const acos: FloatUnary = floatFunction(
  "acos",
  ({ x }) =>
    (grad) =>
      grad.div(oneLessSquare(x).sqrt()).neg(),
);

/**
 * The angle in [−π/2, π/2] whose tangent is `x`.
 *
 * @example
 * ```ts
 * console.log(sw.atan(sw.tensor([0, 1])).div(Math.PI).toArray()); // [0, 0.25]
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const atan: FloatUnary = floatFunction(
  "atan",
  ({ x }) =>
    (grad) =>
      grad.div(x.square().add(1)),
);

/** `grad·side / (x² + other²)`, and 0 at the origin. */
function turning(grad: Tensor, side: Operand, x: Operand, other: Operand): Tensor {
  const radius = hypot(x, other);
  return ratio(grad.mul(ratio(side, radius)), radius);
}

/**
 * The angle in [−π, π] of the point whose vertical coordinate is `x` and whose horizontal one is `other`, like
 * `Math.atan2(x, other)`.
 *
 * @example
 * ```ts
 * console.log(sw.atan2(sw.tensor([0, 1]), -1).div(Math.PI).toArray()); // [1, 0.75]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast.
 * @category Elementwise
 */
export const atan2: FloatBinary = elementwise({
  name: "atan2",
  operands: ["x", "other"],
  inPlace: true,
  dtype: asFloat,
  formula: ({ x, other }) => x.apply("atan2", other),
  gradient: {
    x:
      ({ x, other }) =>
      (grad) =>
        turning(grad, other, x, other),
    other:
      ({ x, other }) =>
      (grad) =>
        turning(grad, x, x, other).neg(),
  },
});

/**
 * `√(x² + other²)`. Its intermediate values neither overflow nor underflow. Integers give floats.
 *
 * @example
 * ```ts
 * console.log(sw.hypot(sw.tensor([5, 9]), 12).toArray()); // [13, 15]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast.
 * @category Elementwise
 */
export const hypot: FloatBinary = elementwise({
  name: "hypot",
  operands: ["x", "other"],
  inPlace: true,
  dtype: asFloat,
  formula: ({ x, other }) => x.apply("hypot", other),
  gradient: {
    x:
      ({ x, result }) =>
      (grad) =>
        chain(grad, ratio(x, result)),
    other:
      ({ other, result }) =>
      (grad) =>
        chain(grad, ratio(other, result)),
  },
});

/**
 * The hyperbolic sine. Integers give floats.
 *
 * @example
 * ```ts
 * console.log(sw.sinh(sw.tensor([0, -Infinity])).toArray()); // [0, -Infinity]
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const sinh: FloatUnary = floatFunction(
  "sinh",
  ({ x }) =>
    (grad) =>
      chain(grad, x.cosh()),
);

/**
 * The hyperbolic cosine. Integers give floats.
 *
 * @example
 * ```ts
 * console.log(sw.cosh(sw.tensor([0, -Infinity])).toArray()); // [1, Infinity]
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const cosh: FloatUnary = floatFunction(
  "cosh",
  ({ x }) =>
    (grad) =>
      chain(grad, x.sinh()),
);

/**
 * The inverse of {@link sinh}. Integers give floats.
 *
 * @example
 * ```ts
 * console.log(sw.asinh(sw.tensor([0, Infinity])).toArray()); // [0, Infinity]
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const asinh: FloatUnary = floatFunction(
  "asinh",
  ({ x }) =>
    (grad) =>
      grad.div(x.hypot(1)),
);

/**
 * The inverse of {@link cosh}. It is NaN below 1. Integers give floats.
 *
 * @example
 * ```ts
 * console.log(sw.acosh(sw.tensor([1, 0])).toArray()); // [0, NaN]
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const acosh: FloatUnary = floatFunction(
  "acosh",
  ({ x }) =>
    (grad) =>
      grad.div(x.sub(1).sqrt().mul(x.add(1).sqrt())),
);

/**
 * The inverse of {@link tanh}. It is NaN outside [−1, 1]. Integers give floats.
 *
 * @example
 * ```ts
 * console.log(sw.atanh(sw.tensor([0, 1])).toArray()); // [0, Infinity]
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const atanh: FloatUnary = floatFunction(
  "atanh",
  ({ x }) =>
    (grad) =>
      grad.div(oneLessSquare(x)),
);
