// Logic on truth values and on bits, cell by cell.

import { DTYPES, type DType } from "../core/dtypes.js";
import { type Expr, select } from "../kernels/expr.js";
import { elementwise } from "./framework/elementwise.js";
import type { Binary, Comparison, Predicate, Unary } from "./framework/types.js";

function logical(name: string, op: "and" | "or" | "xor"): Comparison {
  return elementwise({
    name,
    operands: ["x", "other"],
    inPlace: true,
    compares: true,
    formula: ({ x, other }) => x.ne(0)[op](other.ne(0)),
  });
}

/**
 * Whether `x` is zero or false.
 *
 * @example
 * ```ts
 * console.log(sw.logicalNot(sw.tensor([false, true])).toArray()); // [true, false]
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const logicalNot: Predicate = elementwise({
  name: "logicalNot",
  operands: ["x"],
  inPlace: true,
  compares: true,
  formula: ({ x }) => x.eq(0),
});

/**
 * Whether both operands are nonzero.
 *
 * @example
 * ```ts
 * const x = sw.tensor([false, false, true, true]);
 * console.log(sw.logicalAnd(x, sw.tensor([0, 3, 0, 3])).toArray()); // [false, false, false, true]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast.
 * @category Elementwise
 */
export const logicalAnd: Comparison = logical("logicalAnd", "and");

/**
 * Whether at least one operand is not zero.
 *
 * @example
 * ```ts
 * const x = sw.tensor([false, false, true, true]);
 * console.log(sw.logicalOr(x, sw.tensor([0, 3, 0, 3])).toArray()); // [false, true, true, true]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast.
 * @category Elementwise
 */
export const logicalOr: Comparison = logical("logicalOr", "or");

/**
 * Whether exactly one operand is not zero.
 *
 * @example
 * ```ts
 * const x = sw.tensor([false, false, true, true]);
 * console.log(sw.logicalXor(x, sw.tensor([0, 3, 0, 3])).toArray()); // [false, true, true, false]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast.
 * @category Elementwise
 */
export const logicalXor: Comparison = logical("logicalXor", "xor");

/**
 * `x` with every bit inverted. For booleans, this is "not".
 *
 * @example
 * ```ts
 * console.log(sw.bitwiseNot(sw.tensor([0, 5], { dtype: "uint8" })).toArray()); // [255, 250]
 * ```
 * @throws {@link TensorError} for floats.
 * @category Elementwise
 */
export const bitwiseNot: Unary = elementwise({
  name: "bitwiseNot",
  operands: ["x"],
  inPlace: true,
  refuses: ["float"],
  formula: ({ x }, dtype) => (dtype === "bool" ? x.eq(0) : x.not()),
});

function bitwise(name: string, formula: (x: Expr, other: Expr, dtype: DType) => Expr): Binary {
  return elementwise({
    name,
    operands: ["x", "other"],
    inPlace: true,
    refuses: ["float"],
    formula: ({ x, other }, dtype) => formula(x, other, dtype),
  });
}

/**
 * The "and" of each pair of bits.
 *
 * @example
 * ```ts
 * console.log(sw.bitwiseAnd(sw.tensor([12, 5], { dtype: "int32" }), 6).toArray()); // [4, 4]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast, or an operand holds floats.
 * @category Elementwise
 */
export const bitwiseAnd: Binary = bitwise("bitwiseAnd", (x, other) => x.and(other));

/**
 * The "or" of each pair of bits.
 *
 * @example
 * ```ts
 * console.log(sw.bitwiseOr(sw.tensor([12, 5], { dtype: "int32" }), 6).toArray()); // [14, 7]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast, or an operand holds floats.
 * @category Elementwise
 */
export const bitwiseOr: Binary = bitwise("bitwiseOr", (x, other) => x.or(other));

/**
 * The "exclusive or" of each pair of bits.
 *
 * @example
 * ```ts
 * console.log(sw.bitwiseXor(sw.tensor([12, 5], { dtype: "int32" }), 6).toArray()); // [10, 3]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast, or an operand holds floats.
 * @category Elementwise
 */
export const bitwiseXor: Binary = bitwise("bitwiseXor", (x, other) => x.xor(other));

/** Whether a shift by `count` leaves some bits of a `dtype`. Kernels would wrap any other count. */
const leavesBits = (count: Expr, dtype: DType): Expr => count.ge(0).and(count.lt(8 * DTYPES[dtype].bytes));

/**
 * `x` shifted left by `other` bits. A count that is negative, or not below the dtype's width, gives 0.
 *
 * @example
 * ```ts
 * console.log(sw.bitwiseLeftShift(sw.tensor([1, 3], { dtype: "int32" }), 4).toArray()); // [16, 48]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast, or an operand holds floats.
 * @category Elementwise
 */
export const bitwiseLeftShift: Binary = bitwise("bitwiseLeftShift", (x, count, dtype) =>
  select(leavesBits(count, dtype), x.shiftLeft(count), 0),
);

/**
 * `x` shifted right by `other` bits, keeping its sign. A count that is negative, or not below the dtype's width, gives
 * 0 or −1.
 *
 * @example
 * ```ts
 * console.log(sw.bitwiseRightShift(sw.tensor([48, -5], { dtype: "int32" }), 1).toArray()); // [24, -3]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast, or an operand holds floats.
 * @category Elementwise
 */
export const bitwiseRightShift: Binary = bitwise("bitwiseRightShift", (x, count, dtype) =>
  x.shiftRight(select(leavesBits(count, dtype), count, -1)),
);
