// log and its relatives. Each writes its argument as 2 ** exponent · (1 + fraction), with 1 + fraction in [√½, √2).

import { type Expr, rarely, select } from "../expr.js";
import { LOG10_2 } from "./coefficients.js";
import { firstOf, fitted, formatOf, odd, polynomial, powerOfTwo, splitConstant } from "./floats.js";

type Parts = [exponent: Expr, fraction: Expr];

/** The parts of a positive normal number. */
function partsOfNormal(x: Expr): Parts {
  const { fractionBits, bias } = formatOf(x);
  const unit = 2 ** fractionBits;
  // This much carries into the exponent exactly when the significand is at least √2.
  const carry = Math.round((2 - Math.SQRT2) * unit);
  const bits = x.bitcast().add(carry);
  const biased = bits.shiftRightUnsigned(fractionBits).or(x.like(unit).bitcast());
  const significand = bits.and(unit - 1).add(BigInt(bias * unit) - BigInt(carry));
  return [biased.bitcast().sub(unit + bias), significand.bitcast().sub(1)];
}

/** The parts of a positive finite number. */
export function partsOf(x: Expr): Parts {
  const { fractionBits, bias } = formatOf(x);
  const isSubnormal = x.lt(2 ** (1 - bias));
  const [exponent, fraction] = partsOfNormal(x.mul(select(isSubnormal, x.like(2 ** fractionBits), 1)));
  return [exponent.sub(select(isSubnormal, x.like(fractionBits), 0)), fraction];
}

/** Whether `x` is anything but a positive normal number. The top exponent wraps round, so one comparison tells. */
export function isUnusual(x: Expr): Expr {
  const unit = 2 ** formatOf(x).fractionBits;
  const bits = x.bitcast().add(unit);
  return bits.lt(2 * unit);
}

/** log(1 + f) is 2·atanh(s) for s = f/(2 + f). As 2s = f − s·f, the exact f can lead the sum. */
function logNearOne(f: Expr): Expr {
  const minusS = f.div(f.like(-2).sub(f));
  const square = minusS.mul(minusS);
  const coefficients = fitted("log", f).map((term) => -2 * term);
  return polynomial(square, coefficients).mulAdd(square, f).mulAdd(minusS, f);
}

/** What a logarithm gives at `x`, if it gives `finite` for the positive finite numbers. */
function atEdges(x: Expr, finite: Expr): Expr {
  return firstOf(
    [
      [x.eq(0), -Infinity],
      [x.lt(0), NaN],
      [x.lt(Infinity), finite],
    ],
    x,
  );
}

/** The logarithm that `combine` makes from the exponent and the natural logarithm of the rest. */
function logarithm(combine: (exponent: Expr, rest: Expr) => Expr): (x: Expr) => Expr {
  const from = ([exponent, fraction]: Parts): Expr => combine(exponent, logNearOne(fraction));
  return (x) => rarely(isUnusual(x), atEdges(x, from(partsOf(x))), from(partsOfNormal(x)));
}

export const log = logarithm((exponent, rest) => exponent.mulAdd(Math.LN2, rest));

export const log2 = logarithm((exponent, rest) => rest.mulAdd(Math.LOG2E, exponent));

export const log10 = logarithm((exponent, rest) => {
  const { high, low } = splitConstant(LOG10_2, rest);
  return exponent.mulAdd(high, rest.mulAdd(Math.LOG10E, exponent.mul(low)));
});

/** Past this, 1 is lost beside a number of either type, and its square is still finite. */
const HUGE = 2 ** 60;

/** `log1p`, but for the sign of a zero. The fraction comes from `x` itself, as 1 + x has lost its low digits. */
function logOfOnePlus(x: Expr): Expr {
  const sum = x.add(1);
  const [exponent, rounded] = partsOfNormal(sum);
  const shrink = powerOfTwo(exponent.neg());
  const fraction = select(x.lt(HUGE), x.mulAdd(shrink, shrink.sub(1)), rounded);
  const finite = exponent.mulAdd(Math.LN2, logNearOne(fraction));
  return rarely(isUnusual(sum), atEdges(sum, finite), finite);
}

export const log1p = (x: Expr): Expr => select(x.eq(0), x, logOfOnePlus(x));

/** `log(1 + excess)`, where `excess` tends to 2x and so may have overflowed. */
function area(x: Expr, excess: Expr): Expr {
  return rarely(x.gt(HUGE), log(x).add(Math.LN2), logOfOnePlus(excess));
}

export const asinh = odd((x) => area(x, x.div(x.mulAdd(x, 1).sqrt().add(1)).mulAdd(x, x)));

export function acosh(x: Expr): Expr {
  const above = x.sub(1);
  return select(x.lt(1), NaN, area(x, above.mulAdd(above, above.add(above)).sqrt().add(above)));
}

export const atanh = odd((x) => {
  const twice = x.add(x);
  return select(x.gt(1), NaN, logOfOnePlus(twice.div(x.like(1).sub(x))).mul(0.5));
});
