// What the expansions share: the two float formats, their bits, polynomials, and products of extra precision.

import { type Expr, select, type Term } from "../expr.js";
import { COEFFICIENTS, type Precise } from "./coefficients.js";

const FORMATS = {
  float32: { fractionBits: 23, bias: 127 },
  float64: { fractionBits: 52, bias: 1023 },
};

type FloatType = keyof typeof FORMATS;

/** The IEEE 754 format of `x`. */
export const formatOf = (x: Expr): (typeof FORMATS)[FloatType] => FORMATS[x.type as FloatType];

/** The fitted numbers called `name`, for the type of `x`. */
export const fitted = (name: keyof typeof COEFFICIENTS, x: Expr): number[] => COEFFICIENTS[name][x.type as FloatType];

/** `coefficients[0] + coefficients[1]·x + …` */
export function polynomial(x: Expr, coefficients: readonly number[]): Expr {
  return coefficients.map((term) => x.like(term)).reduceRight((sum, term) => sum.mulAdd(x, term));
}

/** The quotient of the two polynomials of one degree that are called `name`. The lower one starts with 1. */
export function rational(x: Expr, name: keyof typeof COEFFICIENTS): Expr {
  const terms = fitted(name, x);
  const count = (terms.length + 1) / 2;
  return polynomial(x, terms.slice(0, count)).div(polynomial(x, [1, ...terms.slice(count)]));
}

/** `x + x³·P(x²)`, the form that keeps an odd function exact near 0. */
export function oddPolynomial(x: Expr, name: keyof typeof COEFFICIENTS, square = x.mul(x)): Expr {
  return polynomial(square, fitted(name, x)).mul(square).mulAdd(x, x);
}

/** `x`, negated wherever the sign bit of `sign` is set. */
export function flipSign(x: Expr, sign: Expr): Expr {
  return sign.bitcast().and(x.like(-0).bitcast()).xor(x.bitcast()).bitcast();
}

/** The odd function that is `f` on the positive numbers. */
export function odd(f: (size: Expr) => Expr): (x: Expr) => Expr {
  return (x) => flipSign(f(x.abs()), x);
}

/** Whether the sign bit of `x` is set, as it is in −0. */
export const hasSignBit = (x: Expr): Expr => x.bitcast().lt(0);

/** An integer whose low bits are those of `whole + offset`. One addition is far cheaper than a saturating cast. */
export function lowBits(whole: Expr, offset = 0): Expr {
  return whole.add(1.5 * 2 ** formatOf(whole).fractionBits + offset).bitcast();
}

/** `2 ** whole`, where that is a normal number. */
export function powerOfTwo(whole: Expr): Expr {
  const { fractionBits, bias } = formatOf(whole);
  return lowBits(whole, bias).shiftLeft(fractionBits).bitcast();
}

/** The value of the first case whose condition holds, or `otherwise`. */
export function firstOf(cases: readonly (readonly [Expr, Term])[], otherwise: Expr): Expr {
  return cases.reduceRight((rest, [condition, value]) => select(condition, value, rest), otherwise);
}

/** A number as an unevaluated sum. */
export type Pair = readonly [high: Expr, low: Expr];

/** A number rounded, and also as a sum whose `high` has half the digits, so that two such multiply exactly. */
export interface Split {
  readonly whole: Expr;
  readonly high: Expr;
  readonly low: Expr;
}

const lowerDigits = (x: Expr): number => (formatOf(x).fractionBits + 2) >> 1;

/** Splits `x + rest`. It masks bits, as a shader compiler would cancel Dekker's arithmetic and FMA may be absent. */
export function split(x: Expr, rest?: Expr): Split {
  const whole = rest ? x.add(rest) : x;
  const bits = whole.bitcast();
  const high = bits.and(-(2 ** lowerDigits(x))).bitcast();
  return { whole, high, low: rest ? x.sub(high).add(rest) : x.sub(high) };
}

/** Splits the sum of three terms, of which `a` has half the digits at most and `c` is small. */
export function sumOfThree(a: Expr, b: Expr, c: Expr): Split {
  const { whole, high } = split(b.add(c).add(a));
  return { whole, high, low: a.sub(high).add(b).add(c) };
}

/** A constant, split in the type of `like`. */
export function splitConstant([value, rest]: Precise, like: Expr): Split {
  const unit = 2 ** (Math.floor(Math.log2(value)) - formatOf(like).fractionBits + lowerDigits(like));
  const high = Math.round(value / unit) * unit;
  return { whole: like.like(value), high: like.like(high), low: like.like(value - high + rest) };
}

/** `a·b`, to half as many digits again as the type has. */
export function product(a: Split, b: Split): Pair {
  return [a.high.mul(b.high), a.low.mulAdd(b.high, a.whole.mul(b.low))];
}
