// The S-shaped functions, and the activations that gate their argument with one. Their tails keep every digit.

import { type Expr, rarely, select } from "../expr.js";
import { GELU_CUBIC, GELU_SLOPE } from "./coefficients.js";
import { expCurvature, expNearZero, moderateExpm1, reduce, scale } from "./exponential.js";
import {
  fitted,
  formatOf,
  odd,
  polynomial,
  powerOfTwo,
  product,
  rational,
  split,
  splitConstant,
  sumOfThree,
} from "./floats.js";

/** log erfc is nearly a parabola, so one polynomial serves the whole range. */
export const erf = odd((x) => {
  const size = x.min(x.type === "float32" ? 4 : 6);
  return moderateExpm1(polynomial(size, fitted("erf", x)).mulAdd(size, size).neg()).abs();
});

export function sigmoid(x: Expr): Expr {
  const [twos, rest] = reduce(x.abs().neg());
  const small = scale(expNearZero(rest), twos);
  return select(x.lt(0), small, 1).div(small.add(1));
}

/** The sigmoid and its derivative. That comes from the nearer tail, as `1 − sigmoid(x)` cancels for a large `x`. */
export function logistic(x: Expr): { value: Expr; slope: Expr } {
  const tail = x.abs().neg().apply("sigmoid");
  const rest = tail.like(1).sub(tail);
  return { value: select(x.lt(0), tail, rest), slope: tail.mul(rest) };
}

/** `x·sigmoid(t)`, where t has the sign of `x` and −|t| has been reduced to `twos` and `rest`. */
function gate(x: Expr, [twos, rest]: [Expr, Expr]): Expr {
  const [growth, power] = [expCurvature(rest, rest), powerOfTwo(twos)];
  const grown = x.mulAdd(growth, x);
  const usual = select(x.lt(0), grown.mul(power), x).div(growth.mulAdd(power, power).add(1));
  // As in PyTorch, −∞ times its closed gate is NaN.
  const closed = select(x.eq(-Infinity), NaN, scale(grown.neg(), twos).neg());
  return rarely(twos.le(-formatOf(x).bias), select(x.lt(0), closed, x), usual);
}

export const silu = (x: Expr): Expr => gate(x, reduce(x.abs().neg()));

/** The logit is a cubic whose rounding exp would magnify, so it is carried with extra digits. */
export function geluTanh(x: Expr): Expr {
  const size = split(x.abs().min(64));
  const [cubic, cubicLow] = product(split(...product(size, size)), splitConstant(GELU_CUBIC, x));
  const { high, low } = splitConstant(GELU_SLOPE, x);
  const [logit, logitLow] = product(sumOfThree(high, cubic, cubicLow.add(low)), size);
  return gate(x, reduce(logit.neg(), logitLow.neg()));
}

/** The part of |x| that the gate holds back, |x|·Φ(−|x|), comes from one exponential whose argument is never rounded. */
export function gelu(x: Expr): Expr {
  const { whole: size, high, low } = split(x.abs().min(x.type === "float32" ? 14.5 : 38.7));
  const extra = low.mul(-0.5).mulAdd(size.add(high), rational(size, "gelu")).sub(0.125);
  const [twos, rest] = reduce(high.mul(-0.5).mul(high), extra);
  const ratio = size.div(size.add(0.75));
  const held = scale(ratio.mulAdd(expCurvature(rest, rest), ratio), twos.sub(1));
  // The product is 0, or NaN for −∞, as in PyTorch.
  return select(x.gt(0), x.sub(held), x.mul(0).sub(held));
}
