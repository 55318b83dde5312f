// The sign bit of a float, its neighbours, and extremes that pass over NaN, cell by cell.

import { asFloat } from "../core/promotion.js";
import type { Tensor } from "../core/tensor.js";
import { decodeHalf, encodeHalf, isHalf } from "../kernels/conversions.js";
import { select } from "../kernels/expr.js";
import { flipSign, hasSignBit } from "../kernels/functions/floats.js";
import { eq, where } from "./comparison.js";
import { zerosLike } from "./creation.js";
import { elementwise } from "./framework/elementwise.js";
import { unchanged } from "./framework/rules.js";
import type { Binary, FloatBinary, Predicate } from "./framework/types.js";

/**
 * Whether the sign bit is set, as it is in negative numbers and in −0.
 *
 * @example
 * ```ts
 * console.log(sw.signbit(sw.tensor([-2, -0, 0])).toArray()); // [true, true, false]
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const signbit: Predicate = elementwise({
  name: "signbit",
  operands: ["x"],
  compares: true,
  formula: ({ x }) => (x.isFloat ? hasSignBit(x) : x.lt(0)),
});

/**
 * The magnitude of `x` with the sign bit of `other`. Integers give floats.
 *
 * @example
 * ```ts
 * console.log(sw.copysign(sw.tensor([1, -2]), sw.tensor([-0, 5])).toArray()); // [-1, 2]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast.
 * @category Elementwise
 */
export const copysign: FloatBinary = elementwise({
  name: "copysign",
  operands: ["x", "other"],
  inPlace: true,
  dtype: asFloat,
  formula: ({ x, other }) => flipSign(x.abs(), other),
  gradient: {
    x:
      ({ x, result }) =>
      (grad) =>
        grad.mul((x as Tensor).sign()).mul(result.sign()),
    other: () => (grad) => zerosLike(grad),
  },
});

/**
 * The next float after `x` in the direction of `other`, in the result's dtype.
 *
 * @example
 * ```ts
 * console.log(sw.nextafter(sw.tensor(2 ** 24), Infinity).item()); // 16777218
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast.
 * @category Elementwise
 */
export const nextafter: FloatBinary = elementwise({
  name: "nextafter",
  operands: ["x", "other"],
  inPlace: true,
  dtype: asFloat,
  formula({ x, other }, dtype) {
    // Floats of one sign are ordered as their bits are. From a zero, the step leads away on the side of `other`.
    const start = select(x.eq(0), flipSign(x.like(0), other), x);
    const bits = isHalf(dtype) ? encodeHalf(start, dtype) : start.bitcast();
    const next = select(x.lt(other).eq(hasSignBit(start)), bits.sub(1), bits.add(1));
    const moved = isHalf(dtype) ? decodeHalf(next, dtype) : next.bitcast();
    return select(x.lt(other).or(x.gt(other)), moved, select(x.isNaN(), x, other));
  },
  gradient: { x: () => unchanged, other: () => (grad) => zerosLike(grad) },
});

function skippingNaN(which: "max" | "min"): Binary {
  return elementwise({
    name: `f${which}`,
    operands: ["x", "other"],
    formula: ({ x, other }) => select(x[which === "max" ? "lt" : "gt"](other).or(x.isNaN()), other, x),
    gradient: {
      x:
        ({ x, result }) =>
        (grad) =>
          where(eq(result, x), grad, 0),
      other:
        ({ x, result }) =>
        (grad) =>
          where(eq(result, x), 0, grad),
    },
  });
}

/**
 * The greater of `x` and `other`. If only one is NaN, it gives the other. Where they are equal, `x` gets the gradient.
 *
 * @example
 * ```ts
 * console.log(sw.fmax(sw.tensor([1, NaN, 5]), 2).toArray()); // [2, 2, 5]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast.
 * @category Elementwise
 */
export const fmax: Binary = skippingNaN("max");

/**
 * The lesser of `x` and `other`. If only one is NaN, it gives the other. Where they are equal, `x` gets the gradient.
 *
 * @example
 * ```ts
 * console.log(sw.fmin(sw.tensor([1, NaN, 5]), 2).toArray()); // [1, 2, 2]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast.
 * @category Elementwise
 */
export const fmin: Binary = skippingNaN("min");
