// The circular functions, on angles reduced exactly by quarter turns, and their inverses.

import { type Expr, rarely, select } from "../expr.js";
import { HALF_PI, TWO_OVER_PI } from "./coefficients.js";
import {
  fitted,
  flipSign,
  formatOf,
  hasSignBit,
  lowBits,
  odd,
  oddPolynomial,
  polynomial,
  product,
  split,
  splitConstant,
} from "./floats.js";

/** An angle as `quarters·π/2 + rest`. Only the last two bits of the whole number `quarters` matter. */
type Angle = [quarters: Expr, rest: Expr];

/** Cody and Waite's reduction: π/2 in pieces so short that their multiples are exact. */
function reduceModerate(x: Expr): Angle {
  const quarters = x.mul(2 / Math.PI).round();
  return [quarters, fitted("halfPi", x).reduce((rest, piece) => quarters.mulAdd(-piece, rest), x)];
}

/** 2/π as signed digits of `width` bits, from the second place before its units. */
function digitsOfTwoOverPi(width: number): number[] {
  const digits: number[] = [];
  const bits = BigInt(width);
  for (let rest = TWO_OVER_PI >> (1200n % bits); rest > 0n; rest = (rest - BigInt(digits[0])) >> bits) {
    digits.unshift(Number(BigInt.asIntN(width, rest)));
  }
  return [0, 0, ...digits];
}

/** How many places of x·2/π, from the units down, outlast the worst cancellation in either type. */
const PLACES = 7;

/** Payne and Hanek's reduction: a long multiplication by only those digits of 2/π that matter at the size of `x`. */
function reduceHuge(x: Expr): Angle {
  const { fractionBits, bias } = formatOf(x);
  const width = (fractionBits + 1) >> 1;
  const base = 2 ** width;

  // Expressions have no tables, so a binary search slides the digits along while it scales x down.
  let digits = digitsOfTwoOverPi(width).map((digit) => x.like(digit));
  let scaled = x;
  for (let step = 2 ** Math.floor(Math.log2(bias / width)); step >= 1; step /= 2) {
    const slides = scaled.ge(2 ** (fractionBits + width * (step - 2)));
    scaled = select(slides, scaled.mul(base ** -step), scaled);
    digits = digits.slice(0, PLACES + 1 + step).map((digit, i) => select(slides, digits[i + step] ?? 0, digit));
  }
  const first = scaled.round();
  const below = scaled.sub(first).mul(base);
  const second = below.round();
  const third = below.sub(second).mul(base);

  let [quarters, high, low] = [x.like(0), x.like(0), x.like(0)];
  for (let place = 0; place < PLACES; place++) {
    const column = first.mulAdd(digits[place + 2], second.mulAdd(digits[place + 1], third.mul(digits[place])));
    const term = column.mul(base ** -place);
    const sum = high.add(term);
    low = low.add(term.sub(sum.sub(high)));
    high = sum.sub(sum.round());
    quarters = quarters.add(sum.round());
  }
  const [rest, restLow] = product(split(high, low), splitConstant(HALF_PI, x));
  return [quarters.mul(0.25).round().mulAdd(-4, quarters), rest.add(restLow)];
}

/** A `float32` angle reduced in `float64`, where half of π/2's digits multiply exactly up to {@link WIDE_LIMIT}. */
function reduceWide(x: Expr): Angle {
  const wide = x.cast("float64");
  const quarters = wide.mul(2 / Math.PI).round();
  const { high, low } = splitConstant(HALF_PI, wide);
  const rest = quarters.mulAdd(-Number(low.value), quarters.mulAdd(-Number(high.value), wide));
  return [lowBits(quarters).cast("int32").and(3).cast(x.type), rest.cast(x.type)];
}

const WIDE_LIMIT = 2 ** 27;

const sineNearZero = (rest: Expr): Expr => oddPolynomial(rest, "sin");
const cosineNearZero = (rest: Expr): Expr => polynomial(rest.mul(rest), [1, ...fitted("cos", rest)]);

/** The cosine and sine of an angle of at most half a turn either way. Given in turns, it is reduced by one subtraction. */
export function pointOnCircle(turns: Expr): [cosine: Expr, sine: Expr] {
  const quarters = turns.mul(4).round();
  const rest = quarters.mulAdd(-0.25, turns).mul(2 * Math.PI);
  const [cosine, sine] = [cosineNearZero(rest), sineNearZero(rest)];
  // The point of the whole quarters, whose coordinates are 0 or ±1, turns that of the rest.
  const x = quarters.like(1).sub(quarters.abs());
  const y = quarters.mulAdd(x, quarters);
  return [x.mul(cosine).sub(y.mul(sine)), x.mulAdd(sine, y.mul(cosine))];
}

/** `combine` of the quarter turns in the positive `x`, and of the sine and cosine of what is left. */
function circular(x: Expr, hasFloat64: boolean, combine: (quarters: Expr, sine: Expr, cosine: Expr) => Expr): Expr {
  const from = ([quarters, rest]: Angle): Expr => combine(quarters, sineNearZero(rest), cosineNearZero(rest));
  const huge = from(reduceHuge(x));
  // The phase of a sound passes the moderate range within seconds.
  const large = x.type === "float32" && hasFloat64 ? rarely(x.gt(WIDE_LIMIT), huge, from(reduceWide(x))) : huge;
  return rarely(x.gt(x.type === "float32" ? 6400 : 1.6e6), large, from(reduceModerate(x)));
}

/** The sine of `x` and `ahead` quarter turns more. */
function shiftedSine(x: Expr, ahead: number, hasFloat64: boolean): Expr {
  return circular(x, hasFloat64, (quarters, sine, cosine) => {
    const bits = lowBits(quarters, ahead);
    // Shift counts wrap at the width, so this moves bit 1 to the sign.
    return flipSign(select(bits.and(1).eq(0), sine, cosine), bits.shiftLeft(62).bitcast());
  });
}

export const sin = (x: Expr, hasFloat64: boolean): Expr => flipSign(shiftedSine(x.abs(), 0, hasFloat64), x);

export const cos = (x: Expr, hasFloat64: boolean): Expr => shiftedSine(x.abs(), 1, hasFloat64);

export function tan(x: Expr, hasFloat64: boolean): Expr {
  const size = circular(x.abs(), hasFloat64, (quarters, sine, cosine) => {
    const isEven = lowBits(quarters).and(1).eq(0);
    return select(isEven, sine, cosine.neg()).div(select(isEven, cosine, sine));
  });
  return flipSign(size, x);
}

/** For a positive `x` up to ½ the angle is asin(x). Above, where that is steep, it is acos(x)/2. */
function arc(x: Expr): [isSteep: Expr, angle: Expr] {
  const isSteep = x.gt(0.5);
  const square = select(isSteep, x.mulAdd(-0.5, 0.5), x.mul(x));
  return [isSteep, oddPolynomial(select(isSteep, square.sqrt(), x), "asin", square)];
}

export const asin = odd((x) => {
  const [isSteep, angle] = arc(x);
  return select(isSteep, angle.mulAdd(-2, Math.PI / 2), angle);
});

export function acos(x: Expr): Expr {
  const [isSteep, angle] = arc(x.abs());
  const signed = flipSign(angle, x);
  return select(isSteep, signed.mulAdd(2, select(x.lt(0), x.like(Math.PI), 0)), x.like(Math.PI / 2).sub(signed));
}

/** The angle of the point (x, y), where neither is negative. */
function firstQuadrant(y: Expr, x: Expr): Expr {
  const isSteep = y.gt(x);
  const angle = oddPolynomial(select(isSteep, x, y).div(select(isSteep, y, x)), "atan");
  return select(isSteep, x.like(Math.PI / 2).sub(angle), angle);
}

export const atan = odd((x) => firstQuadrant(x, x.like(1)));

export function atan2(y: Expr, x: Expr): Expr {
  const [up, across] = [y.abs(), x.abs()];
  // Two zeros or two infinities have no quotient.
  const angle = select(up.eq(across), select(up.eq(0), up, Math.PI / 4), firstQuadrant(up, across));
  return flipSign(select(hasSignBit(x), x.like(Math.PI).sub(angle), angle), y);
}
