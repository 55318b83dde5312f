// pow, hypot and fmod: functions of two floats, whose intermediate values need more digits or range than the type has.

import { type Expr, rarely, select } from "../expr.js";
import { LN2, TWO_THIRDS_LOG2E } from "./coefficients.js";
import { expCurvature, scale } from "./exponential.js";
import type { Split } from "./floats.js";
import {
  firstOf,
  fitted,
  flipSign,
  formatOf,
  polynomial,
  product,
  split,
  splitConstant,
  sumOfThree,
} from "./floats.js";
import { isUnusual, partsOf } from "./logarithm.js";

/** log₂(x) with digits to spare, as the exponent multiplies its error by up to the type's range. */
function preciseLog2(x: Expr): Split {
  const [exponent, f] = partsOf(x);
  const inverse = f.like(1).div(f.add(2));
  const { whole, high } = split(f.mul(inverse));
  const { high: fHigh, low: fLow } = split(f);
  const residual = high.mulAdd(-2, f).sub(high.mul(fHigh)).sub(high.mul(fLow));
  const s = { whole, high, low: residual.mul(inverse) };

  // log(1 + f) = ⅔·s·(3 + s² + s⁴·P(s²)) for s = f/(2 + f).
  const [square, highSquare] = [whole.mul(whole), high.mul(high)];
  const small = polynomial(square, fitted("pow", x)).mulAdd(square.mul(square), s.low.mul(whole.add(high)));
  const series = sumOfThree(x.like(3), highSquare, small);
  return sumOfThree(exponent, ...product(split(...product(s, series)), splitConstant(TWO_THIRDS_LOG2E, x)));
}

/** `x ** y` for a positive finite `x`. All before the last rounding errs by under half an ulp, so 3 ** 2 is 9. */
function positivePower(x: Expr, y: Expr): Expr {
  // Beyond this, even the neighbours of 1 overflow or vanish.
  const limit = 2 ** (formatOf(x).fractionBits + 12);
  const [high, low] = product(preciseLog2(x), split(y.min(limit).max(-limit)));
  const twos = high.add(low).round();
  const [rest, restLow] = product(split(high.sub(twos), low), splitConstant(LN2, x));
  return scale(expCurvature(rest.add(restLow), restLow).add(rest).add(1), twos);
}

export function pow(x: Expr, y: Expr): Expr {
  const size = x.abs();
  const usual = positivePower(size, y);
  const isEdge = size.eq(0).or(size.eq(Infinity));
  const unsigned = select(isEdge, select(size.eq(0).eq(y.lt(0)), x.like(Infinity), 0), usual);
  const [isWhole, half] = [y.trunc().eq(y), y.mul(0.5)];
  const special = firstOf(
    [
      [x.eq(1).or(y.eq(0)), 1],
      [x.isNaN().or(y.isNaN()), NaN],
      [isWhole.and(half.trunc().ne(half)), flipSign(unsigned, x)],
      [isWhole.or(isEdge).or(x.gt(0)), unsigned],
    ],
    x.like(NaN),
  );
  return rarely(isUnusual(x).or(y.isNaN()), special, usual);
}

/** The greatest constant exponent that {@link wholePower} takes. */
export const MOST_SQUARED = 32;

/** `x` to a whole power of at least 1, by squaring. */
export function bySquaring<T>(x: T, power: number, times: (a: T, b: T) => T): T {
  if (power === 1) return x;
  const root = bySquaring(x, power >> 1, times);
  return power % 2 === 0 ? times(root, root) : times(times(root, root), x);
}

/** `x` to a small whole power other than 0. Rounding errors grow with the power, so long chains keep extra digits. */
export function wholePower(x: Expr, power: number, hasFloat64: boolean): Expr {
  const count = Math.abs(power);
  const signed = (value: Expr): Expr => (power < 0 ? value.like(1).div(value) : value);
  const plainly = (base: Expr): Expr => signed(bySquaring(base, count, (a, b) => a.mul(b)));
  if (power > 0 && power <= 5) return plainly(x);
  if (hasFloat64 && x.type === "float32") return plainly(x.cast("float64")).cast(x.type);
  const precisely = (base: Expr, n: number): Expr =>
    bySquaring(split(base), n, (a, b) => split(...product(a, b))).whole;
  const { bias, fractionBits } = formatOf(x);
  if (power > 0) {
    // The last steps need no extra digits. A base beyond the bound overflows in them, and not to NaN before.
    const half = power >> 1;
    const root = precisely(x.abs().min(2 ** Math.floor(bias / half)), half);
    return power % 2 === 0 ? root.mul(root) : root.mul(root).mul(x);
  }
  const size = precisely(x.abs(), count);
  // Near the ends of the range, the extra digits underflow or turn to NaN.
  const limit = 2 ** (bias - fractionBits - 2);
  const isInRange = size.lt(limit).and(size.gt(1 / limit).or(x.eq(0)));
  return rarely(isInRange.not(), pow(x, x.like(power)), signed(count % 2 === 0 ? size : flipSign(size, x)));
}

export function hypot(x: Expr, y: Expr): Expr {
  const sumOfSquares = (a: Expr, b: Expr): Expr => a.mulAdd(a, b.mul(b));
  const sum = sumOfSquares(x, y);
  const { bias } = formatOf(x);
  const step = 2 ** Math.round(0.75 * bias);
  const factor = select(sum.lt(1), x.like(step), 1 / step);
  const rescaled = sumOfSquares(x.mul(factor), y.mul(factor)).sqrt().div(factor);
  const isInfinite = x.abs().eq(Infinity).or(y.abs().eq(Infinity));
  // Two zeros are exact as they are, and common: the slopes of a flat part of an image.
  const isZero = x.abs().add(y.abs()).eq(0);
  const isInRange = sum
    .gt(1 / step)
    .or(isZero)
    .and(sum.lt(Infinity));
  return rarely(isInRange.not(), select(isInfinite, Infinity, rescaled), sum.sqrt());
}

/** The primitive `rem` is slow, so it is kept for quotients too long to multiply back exactly. */
export function fmod(x: Expr, y: Expr): Expr {
  const [a, b] = [x, y].map((operand) => operand.abs().cast("float64"));
  const quotient = a.div(b).trunc();
  const { high, low } = split(b);
  const rest = a.sub(quotient.mul(high)).sub(quotient.mul(low));
  const isExact = quotient.lt(2 ** 26).and(rest.ge(0));
  return rarely(isExact.not(), x.rem(y), flipSign(rest.cast(x.type), x));
}
