// Quotients and remainders, cell by cell.

import type { DType } from "../core/dtypes.js";
import { asFloat } from "../core/promotion.js";
import type { Tensor } from "../core/tensor.js";
import type { Expr } from "../kernels/expr.js";
import { select } from "../kernels/expr.js";
import { zerosLike } from "./creation.js";
import { divisorGradient } from "./framework/chain.js";
import { elementwise } from "./framework/elementwise.js";
import type { AnyOperand } from "./framework/formula.js";
import * as arg from "./framework/parsers.js";
import { unchanged } from "./framework/rules.js";
import type { Binary, Chosen, OutOptions, Promoted } from "./framework/types.js";

const BY_ZERO = ["an integer was divided by zero; leave zeros out of the divisor, or convert with astype"];

/** `divisor`, which for integers must not be 0. */
function checked(divisor: Expr): Expr {
  return divisor.isFloat ? divisor : divisor.guard(divisor.ne(0));
}

/** What is left when the quotient is rounded towards zero. */
function leftOver(x: Expr, divisor: Expr): Expr {
  return x.isFloat ? x.apply("fmod", divisor) : x.rem(checked(divisor));
}

/** Whether the floor of a quotient that left `rest` lies one below its truncation. */
function roundsDown(rest: Expr, divisor: Expr): Expr {
  return rest.ne(0).and(rest.lt(0).xor(divisor.lt(0)));
}

/** Python's `//`. The floor of a rounded float quotient would be one too high where that rounds up to a whole. */
function floorQuotient(x: Expr, divisor: Expr): Expr {
  const rest = leftOver(x, divisor);
  const borrow = roundsDown(rest, divisor).cast(x.type);
  const plain = x.div(divisor);
  if (!x.isFloat) return plain.sub(borrow);
  const nearlyWhole = x.sub(rest).div(divisor).sub(borrow);
  const floor = nearlyWhole.floor();
  const whole = floor.add(nearlyWhole.sub(floor).gt(0.5).cast(x.type));
  return select(divisor.eq(0), plain, select(nearlyWhole.eq(0), plain.mul(0), whole));
}

/**
 * The options of {@link div}.
 * @category Options
 */
export interface DivOptions<E extends DType = DType> extends OutOptions<E> {
  /** Rounds the quotient towards zero or down, and keeps integers integers. */
  readonly roundingMode?: "trunc" | "floor" | undefined;
}

/**
 * `x / other`: as floats, or rounded to a whole number by `roundingMode`.
 *
 * @example
 * ```ts
 * console.log(sw.div(sw.tensor([7, -7]), 2).toArray()); // [3.5, -3.5]
 * console.log(sw.div(sw.tensor([7, -7]), 2, { roundingMode: "floor" }).toArray()); // [3, -4]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast, or a rounded division of integers is by zero.
 * @category Elementwise
 */
export const div: <X extends AnyOperand, Y extends AnyOperand, E extends DType = Promoted<X | Y | number>>(
  x: X,
  other: Y,
  options?: DivOptions<E>,
) => Tensor<Chosen<E>> = elementwise({
  name: "div",
  operands: ["x", "other"],
  settings: { roundingMode: arg.optional(arg.oneOf("trunc", "floor")) },
  inPlace: true,
  dtype: (promoted, { roundingMode }) => (roundingMode ? promoted : asFloat(promoted)),
  faults: BY_ZERO,
  formula({ x, other, roundingMode }) {
    if (roundingMode === "floor") return floorQuotient(x, other);
    return roundingMode && x.isFloat ? x.div(other).trunc() : x.div(checked(other));
  },
  gradient: {
    x:
      ({ other, roundingMode }) =>
      (grad) =>
        roundingMode ? zerosLike(grad) : grad.div(other),
    other:
      ({ x, other, roundingMode }) =>
      (grad) =>
        roundingMode ? zerosLike(grad) : divisorGradient(grad, x, other),
  },
});

/**
 * The remainder with the sign of `x`, like JavaScript's `%`.
 *
 * @example
 * ```ts
 * console.log(sw.fmod(sw.tensor([7, -7]), 3).toArray()); // [1, -1]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast, or integers are divided by zero.
 * @category Elementwise
 */
export const fmod: Binary = elementwise({
  name: "fmod",
  operands: ["x", "other"],
  inPlace: true,
  faults: BY_ZERO,
  formula: ({ x, other }) => leftOver(x, other),
  gradient: {
    x: () => unchanged,
    other:
      ({ x, other }) =>
      (grad) =>
        grad.mul(div(x, other, { roundingMode: "trunc" })).neg(),
  },
});

/**
 * The remainder with the sign of `other`, like Python's `%`.
 *
 * @example
 * ```ts
 * console.log(sw.remainder(sw.tensor([7, -7]), 3).toArray()); // [1, 2]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast, or integers are divided by zero.
 * @category Elementwise
 */
export const remainder: Binary = elementwise({
  name: "remainder",
  operands: ["x", "other"],
  inPlace: true,
  faults: BY_ZERO,
  formula({ x, other }) {
    const rest = leftOver(x, other);
    return select(roundsDown(rest, other), rest.add(other), rest);
  },
  gradient: {
    x: () => unchanged,
    other:
      ({ x, other }) =>
      (grad) =>
        grad.mul(div(x, other, { roundingMode: "floor" })).neg(),
  },
});
