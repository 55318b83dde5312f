// exp and its relatives. Each writes its argument as twos·ln 2 + rest, and builds 2 ** twos from bits.

import { type Expr, rarely, select } from "../expr.js";
import { LN2 } from "./coefficients.js";
import { firstOf, fitted, formatOf, odd, polynomial, powerOfTwo, splitConstant } from "./floats.js";

/** `x + extra` as `twos·ln 2 + rest`, without rounding that sum. */
export function reduce(x: Expr, extra?: Expr): [twos: Expr, rest: Expr] {
  const twos = (extra ? x.add(extra) : x).mul(Math.LOG2E).round();
  const { high, low } = splitConstant(LN2, x);
  const [minusHigh, minusLow] = [-Number(high.value), -Number(low.value)];
  const exact = twos.mulAdd(minusHigh, x);
  return [twos, extra ? exact.add(twos.mulAdd(minusLow, extra)) : twos.mulAdd(minusLow, exact)];
}

/** `x·2 ** twos`, rounded once. Far beyond the type's range it is 0 or infinity, whatever `x` is. */
export function scale(x: Expr, twos: Expr): Expr {
  const { bias } = formatOf(x);
  const half = twos.mul(0.5).round();
  const extreme = firstOf(
    [
      [twos.lt(-1.5 * bias), 0],
      [twos.gt(1.5 * bias), Infinity],
    ],
    x.mul(powerOfTwo(half)).mul(powerOfTwo(twos.sub(half))),
  );
  return rarely(twos.abs().ge(bias), extreme, x.mul(powerOfTwo(twos)));
}

/** `exp(rest)`. The `expm1` fit has a term more, for callers that go on to lose an ulp or two of their own. */
export function expNearZero(rest: Expr, fit: "exp" | "expm1" = "expm1"): Expr {
  return polynomial(rest, [1, 1, ...fitted(fit, rest)]);
}

/** `exp(rest) − 1 − rest`, plus `addend`. */
export function expCurvature(rest: Expr, addend: Expr): Expr {
  return polynomial(rest, fitted("expm1", rest)).mulAdd(rest.mul(rest), addend);
}

/** Past this, `exp(−x)` is lost beside 1 in either type. */
const SATURATED = 40;

export function exp(x: Expr): Expr {
  const [twos, rest] = reduce(x);
  return scale(expNearZero(rest, "exp"), twos);
}

export function exp2(x: Expr): Expr {
  const twos = x.round();
  return scale(expNearZero(x.sub(twos).mul(Math.LN2)), twos);
}

/** `exp(x) − 1`, for an `x` that is not saturated. */
export function moderateExpm1(x: Expr): Expr {
  const [twos, rest] = reduce(x);
  const power = powerOfTwo(twos);
  return expCurvature(rest, rest).mulAdd(power, power.sub(1));
}

export function expm1(x: Expr): Expr {
  return rarely(x.abs().gt(SATURATED), exp(x).sub(1), select(x.eq(0), x, moderateExpm1(x)));
}

/** `exp(x) / 2`, which is finite a little further than `exp(x)`. */
function halfExp(x: Expr): Expr {
  const [twos, rest] = reduce(x);
  return scale(expNearZero(rest), twos.sub(1));
}

export const sinh = odd((x) => {
  const growth = moderateExpm1(x);
  return rarely(x.gt(SATURATED), halfExp(x), growth.div(growth.add(1)).add(growth).mul(0.5));
});

export function cosh(x: Expr): Expr {
  const half = halfExp(x.abs());
  return half.like(0.25).div(half).add(half);
}

/** With c = rest·coth(rest/2), exp(rest) is (c + rest)/(c − rest), so one division serves both it and tanh. */
export const tanh = odd((x) => {
  const [twos, rest] = reduce(x.add(x).min(SATURATED));
  const c = polynomial(rest.mul(rest), [2, ...fitted("coth", x)]);
  const power = powerOfTwo(twos);
  const above = power.sub(1).mulAdd(c, power.mulAdd(rest, rest));
  return above.div(c.sub(rest).mulAdd(2, above));
});
