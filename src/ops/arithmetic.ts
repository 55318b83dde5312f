// Sums, differences and products, cell by cell.

import type { Complex, DType, Scalar } from "../core/dtypes.js";
import { asFloat } from "../core/promotion.js";
import type { Tensor } from "../core/tensor.js";
import type { Expr } from "../kernels/expr.js";
import { zerosLike } from "./creation.js";
import { chain, divisorGradient } from "./framework/chain.js";
import { elementwise } from "./framework/elementwise.js";
import type { AnyOperand } from "./framework/formula.js";
import { scaled, unchanged } from "./framework/rules.js";
import type { Binary, Chosen, Floated, OutOptions, PartOf, Promoted, Unary } from "./framework/types.js";

function times(term: Expr, factor: Expr | undefined): Expr {
  return factor === undefined ? term : term.mul(factor);
}

/**
 * The options of {@link add} and {@link sub}.
 * @category Options
 */
export interface AddOptions<E extends DType = DType> extends OutOptions<E> {
  /** Multiplies `other`. It does not affect the result's dtype. */
  readonly alpha?: Scalar | Complex | undefined;
}

/**
 * `x + alpha·other`. For booleans, this is "or".
 *
 * @example
 * ```ts
 * console.log(sw.add(sw.tensor([1, 2]), sw.tensor([3, 4]), { alpha: 10 }).toArray()); // [31, 42]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast, or `alpha` is a fraction and the operands are not floats.
 * @category Elementwise
 */
export const add: <X extends AnyOperand, Y extends AnyOperand, E extends DType = Promoted<X | Y>>(
  x: X,
  other: Y,
  options?: AddOptions<E>,
) => Tensor<Chosen<E>> = elementwise({
  name: "add",
  operands: ["x", "other"],
  factors: ["alpha"],
  inPlace: true,
  formula: ({ x, other, alpha }) => x.add(times(other, alpha)),
  gradient: {
    x: () => unchanged,
    other:
      ({ alpha }) =>
      (grad) =>
        scaled(grad, alpha),
  },
});

/**
 * `x − alpha·other`.
 *
 * @example
 * ```ts
 * console.log(sw.sub(sw.tensor([1, 2]), 1).toArray()); // [0, 1]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast, both operands are boolean, or `alpha` is a fraction and
 * the operands are not floats.
 * @category Elementwise
 */
export const sub: <X extends AnyOperand, Y extends AnyOperand, E extends DType = Promoted<X | Y>>(
  x: X,
  other: Y,
  options?: AddOptions<E>,
) => Tensor<Chosen<E>> = elementwise({
  name: "sub",
  operands: ["x", "other"],
  factors: ["alpha"],
  inPlace: true,
  refuses: ["bool"],
  formula: ({ x, other, alpha }) => x.sub(times(other, alpha)),
  gradient: {
    x: () => unchanged,
    other:
      ({ alpha }) =>
      (grad) =>
        scaled(grad, alpha).neg(),
  },
});

/**
 * `x·other`. For booleans, this is "and".
 *
 * @example
 * ```ts
 * console.log(sw.mul(sw.tensor([1, 2]), 3).toArray()); // [3, 6]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast.
 * @category Elementwise
 */
export const mul: Binary = elementwise({
  name: "mul",
  operands: ["x", "other"],
  inPlace: true,
  formula: ({ x, other }) => x.mul(other),
  gradient: {
    x:
      ({ other }) =>
      (grad) =>
        chain(grad, other),
    other:
      ({ x }) =>
      (grad) =>
        chain(grad, x),
  },
});

/**
 * `−x`.
 *
 * @example
 * ```ts
 * console.log(sw.neg(sw.tensor([1, -2])).toArray()); // [-1, 2]
 * ```
 * @throws {@link TensorError} for booleans.
 * @category Elementwise
 */
export const neg: Unary = elementwise({
  name: "neg",
  operands: ["x"],
  inPlace: true,
  refuses: ["bool"],
  formula: ({ x }) => x.neg(),
  gradient: { x: () => (grad) => grad.neg() },
});

/**
 * The absolute value. For a complex number that is its magnitude, which is real.
 *
 * @example
 * ```ts
 * console.log(sw.abs(sw.tensor([1, -2])).toArray()); // [1, 2]
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const abs: <X extends AnyOperand, E extends DType = PartOf<Promoted<X>>>(
  x: X,
  options?: OutOptions<E>,
) => Tensor<Chosen<E>> = elementwise({
  name: "abs",
  operands: ["x"],
  inPlace: true,
  formula: ({ x }) => x.abs(),
  gradient: {
    x:
      ({ x }) =>
      (grad) =>
        grad.mul(sign(x)),
  },
});

/**
 * 1 above zero, −1 below it, and 0 for zero and NaN.
 *
 * @example
 * ```ts
 * console.log(sw.sign(sw.tensor([5, 0, -2])).toArray()); // [1, 0, -1]
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const sign: Unary = elementwise({
  name: "sign",
  operands: ["x"],
  inPlace: true,
  formula: ({ x }) => x.gt(0).cast(x.type).sub(x.lt(0).cast(x.type)),
  gradient: { x: () => (grad) => zerosLike(grad) },
});

/**
 * The options of {@link addcmul} and {@link addcdiv}.
 * @category Options
 */
export interface AddcOptions<E extends DType = DType> extends OutOptions<E> {
  /** Multiplies the product or quotient. It does not affect the result's dtype. */
  readonly value?: Scalar | Complex | undefined;
}

/**
 * `x + value·tensor1·tensor2`.
 *
 * @example
 * ```ts
 * console.log(sw.addcmul(sw.ones([2]), sw.tensor([1, 2]), sw.tensor([3, 4]), { value: 2 }).toArray()); // [7, 17]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast, or `value` is a fraction and the operands are not floats.
 * @category Elementwise
 */
export const addcmul: <
  X extends AnyOperand,
  Y extends AnyOperand,
  Z extends AnyOperand,
  E extends DType = Promoted<X | Y | Z>,
>(
  x: X,
  tensor1: Y,
  tensor2: Z,
  options?: AddcOptions<E>,
) => Tensor<Chosen<E>> = elementwise({
  name: "addcmul",
  operands: ["x", "tensor1", "tensor2"],
  factors: ["value"],
  inPlace: true,
  formula: ({ x, tensor1, tensor2, value }) => x.add(times(tensor1, value).mul(tensor2)),
  gradient: {
    x: () => unchanged,
    tensor1:
      ({ tensor2, value }) =>
      (grad) =>
        chain(scaled(grad, value), tensor2),
    tensor2:
      ({ tensor1, value }) =>
      (grad) =>
        chain(scaled(grad, value), tensor1),
  },
});

/**
 * `x + value·tensor1 / tensor2`. Integers give floats.
 *
 * @example
 * ```ts
 * console.log(sw.addcdiv(sw.ones([2]), sw.tensor([1, 2]), 4).toArray()); // [1.25, 1.5]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast.
 * @category Elementwise
 */
export const addcdiv: <
  X extends AnyOperand,
  Y extends AnyOperand,
  Z extends AnyOperand,
  E extends DType = Floated<X | Y | Z>,
>(
  x: X,
  tensor1: Y,
  tensor2: Z,
  options?: AddcOptions<E>,
) => Tensor<Chosen<E>> = elementwise({
  name: "addcdiv",
  operands: ["x", "tensor1", "tensor2"],
  factors: ["value"],
  inPlace: true,
  dtype: asFloat,
  formula: ({ x, tensor1, tensor2, value }) => x.add(times(tensor1, value).div(tensor2)),
  gradient: {
    x: () => unchanged,
    tensor1:
      ({ tensor2, value }) =>
      (grad) =>
        scaled(grad, value).div(tensor2),
    tensor2:
      ({ tensor1, tensor2, value }) =>
      (grad) =>
        divisorGradient(scaled(grad, value), tensor1, tensor2),
  },
});
