// Comparing, and choosing by comparison, cell by cell.

import type { DType } from "../core/dtypes.js";
import { TensorError } from "../core/errors.js";
import type { Tensor } from "../core/tensor.js";
import type { Expr } from "../kernels/expr.js";
import { select } from "../kernels/expr.js";
import { elementwise } from "./framework/elementwise.js";
import type { AnyOperand, Operand } from "./framework/formula.js";
import type { Binary, Chosen, Comparison, OutOptions, Promoted } from "./framework/types.js";

function comparison(name: "eq" | "ne" | "lt" | "le" | "gt" | "ge"): Comparison {
  return elementwise({ name, operands: ["x", "other"], compares: true, formula: ({ x, other }) => x[name](other) });
}

/**
 * Whether `x` equals `other`.
 *
 * @example
 * ```ts
 * console.log(sw.eq(sw.tensor([1, 2, 3]), 2).toArray()); // [false, true, false]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast.
 * @category Elementwise
 */
export const eq: Comparison = comparison("eq");

/**
 * Whether `x` differs from `other`.
 *
 * @example
 * ```ts
 * console.log(sw.ne(sw.tensor([1, 2, 3]), 2).toArray()); // [true, false, true]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast.
 * @category Elementwise
 */
export const ne: Comparison = comparison("ne");

/**
 * Whether `x` is less than `other`.
 *
 * @example
 * ```ts
 * console.log(sw.lt(sw.tensor([1, 2, 3]), 2).toArray()); // [true, false, false]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast.
 * @category Elementwise
 */
export const lt: Comparison = comparison("lt");

/**
 * Whether `x` is at most `other`.
 *
 * @example
 * ```ts
 * console.log(sw.le(sw.tensor([1, 2, 3]), 2).toArray()); // [true, true, false]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast.
 * @category Elementwise
 */
export const le: Comparison = comparison("le");

/**
 * Whether `x` is greater than `other`.
 *
 * @example
 * ```ts
 * console.log(sw.gt(sw.tensor([1, 2, 3]), 2).toArray()); // [false, false, true]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast.
 * @category Elementwise
 */
export const gt: Comparison = comparison("gt");

/**
 * Whether `x` is at least `other`.
 *
 * @example
 * ```ts
 * console.log(sw.ge(sw.tensor([1, 2, 3]), 2).toArray()); // [false, true, true]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast.
 * @category Elementwise
 */
export const ge: Comparison = comparison("ge");

/**
 * `x` where `condition` holds, and `other` elsewhere. As a method it is `x.where(condition, other)`.
 *
 * @example
 * ```ts
 * const x = sw.tensor([-1, 2]);
 * console.log(sw.where(x.gt(0), x, 0).toArray()); // [0, 2]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast, or `condition` is not boolean.
 * @category Elementwise
 */
export const where: <X extends AnyOperand, Y extends AnyOperand, E extends DType = Promoted<X | Y>>(
  condition: Tensor<"bool"> | boolean,
  x: X,
  other: Y,
  options?: OutOptions<E>,
) => Tensor<Chosen<E>> = elementwise({
  name: "where",
  operands: ["condition", "x", "other"],
  condition: "condition",
  formula: ({ condition, x, other }) => select(condition, x, other),
  gradient: {
    x:
      ({ condition }) =>
      (grad) =>
        where(condition as Tensor, grad, 0),
    other:
      ({ condition }) =>
      (grad) =>
        where(condition as Tensor, 0, grad),
  },
});

/** `grad` where `winner` was chosen over `loser`, and half of it where they tie. */
function share(grad: Tensor, winner: Operand, loser: Operand): Tensor {
  return where(lt(winner, loser), 0, where(eq(winner, loser), grad.mul(0.5), grad));
}

/**
 * The greater of `x` and `other`; NaN if either is.
 *
 * @example
 * ```ts
 * console.log(sw.maximum(sw.tensor([1, 5]), 3).toArray()); // [3, 5]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast.
 * @category Elementwise
 */
export const maximum: Binary = elementwise({
  name: "maximum",
  operands: ["x", "other"],
  formula: ({ x, other }) => x.max(other),
  gradient: {
    x:
      ({ x, other }) =>
      (grad) =>
        share(grad, x, other),
    other:
      ({ x, other }) =>
      (grad) =>
        share(grad, other, x),
  },
});

/**
 * The lesser of `x` and `other`; NaN if either is.
 *
 * @example
 * ```ts
 * console.log(sw.minimum(sw.tensor([1, 5]), 3).toArray()); // [1, 3]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast.
 * @category Elementwise
 */
export const minimum: Binary = elementwise({
  name: "minimum",
  operands: ["x", "other"],
  formula: ({ x, other }) => x.min(other),
  gradient: {
    x:
      ({ x, other }) =>
      (grad) =>
        share(grad, other, x),
    other:
      ({ x, other }) =>
      (grad) =>
        share(grad, x, other),
  },
});

/**
 * `x` kept between `min` and `max`, either of which may be left out. Where `min` is above `max`, the result is `max`.
 *
 * @example
 * ```ts
 * console.log(sw.clamp(sw.tensor([-5, 1, 5]), 0, 2).toArray()); // [0, 1, 2]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast, or both bounds are left out.
 * @category Elementwise
 */
export const clamp: <
  X extends AnyOperand,
  Y extends AnyOperand | undefined = never,
  Z extends AnyOperand | undefined = never,
  E extends DType = Promoted<X | NonNullable<Y | Z>>,
>(
  x: X,
  min?: Y,
  max?: Z,
  options?: OutOptions<E>,
) => Tensor<Chosen<E>> = elementwise({
  name: "clamp",
  operands: ["x", "min", "max"],
  optional: ["min", "max"],
  inPlace: true,
  formula({ x, min, max }): Expr {
    if (!min && !max) throw new TensorError("clamp", "both bounds are left out; give min, max or both");
    const raised = min ? x.max(min) : x;
    return max ? raised.min(max) : raised;
  },
  gradient: {
    x:
      ({ x, min = -Infinity, max = Infinity }) =>
      (grad) =>
        where(ge(x, min).mul(le(x, max)), grad, 0),
    min:
      ({ x, min = -Infinity, max = Infinity }) =>
      (grad) =>
        where(lt(x, min).mul(lt(min, max)), grad, 0),
    max:
      ({ x, min = -Infinity, max = Infinity }) =>
      (grad) =>
        where(gt(x, max).add(lt(max, min)), grad, 0),
  },
});
