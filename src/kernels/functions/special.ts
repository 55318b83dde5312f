// The special functions. A program holds them as formulas over the named functions, so every backend can run them.

import { upTo } from "../../views/shape.js";
import { type Expr, rarely, select } from "../expr.js";
import { expNearZero, reduce, scale } from "./exponential.js";
import { polynomial, rational, split } from "./floats.js";

const { PI } = Math;

/** B₂, B₄ and so on, for the asymptotic series of the gamma family. */
const BERNOULLI = [1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510];

/** The Bernoulli numbers that the type of `x` needs. Their series have converged from `length + 2` on. */
const bernoulliFor = (x: Expr): number[] => BERNOULLI.slice(0, x.type === "float32" ? 4 : 8);

const inverse = (x: Expr): Expr => x.like(1).div(x);

/** `sin(π·x)` and `cos(π·x)`. Whole half turns come off exactly, before π rounds anything. */
function halfTurns(x: Expr): [sin: Expr, cos: Expr] {
  const whole = x.round();
  const rest = x.sub(whole);
  const sign = select(whole.mul(0.5).floor().mul(2).eq(whole), x.like(1), -1);
  const sin = (turns: Expr): Expr => turns.mul(PI).apply("sin").mul(sign);
  return [sin(rest), sin(x.like(0.5).sub(rest.abs()))];
}

/** The exponential's argument is never rounded, so the tail keeps every digit. */
export function erfc(x: Expr): Expr {
  const { whole, high, low } = split(x.abs().min(x.type === "float32" ? 10.25 : 27.3));
  const size = whole.mul(Math.SQRT2);
  const [twos, rest] = reduce(
    high.neg().mul(high),
    rational(size, "gelu")
      .sub(low.mul(whole.add(high)))
      .sub(0.125),
  );
  const tail = scale(expNearZero(rest).div(size.add(0.75)), twos);
  return select(x.le(0), select(x.eq(0), 1, x.like(2).sub(tail)), tail);
}

/** Winitzki's estimate has three digits, and each step along the inverse's cubic Taylor series gives four times as many. */
export function erfinv(x: Expr): Expr {
  const size = x.abs();
  const outside = x.like(1).sub(size);
  const log = size.mul(size).neg().apply("log1p");
  const [b, c] = [log.mulAdd(0.5, 4.3307), log.div(-0.147)];
  let root = c.div(b.mulAdd(b, c).sqrt().add(b)).sqrt();
  for (let steps = x.type === "float32" ? 1 : 2; steps > 0; steps--) {
    const square = root.mul(root);
    const residual = select(size.lt(0.5), size.sub(root.apply("erf")), erfc(root).sub(outside));
    const step = residual.mul(square.apply("exp")).mul(Math.sqrt(PI) / 2);
    root = root.add(step.mul(step.mulAdd(square.mulAdd(4 / 3, 1 / 3), root).mulAdd(step, 1)));
  }
  return select(size.eq(1), Infinity, root).mul(select(x.lt(0), x.like(-1), 1));
}

/** A fit with the zeros at 1 and 2 as factors, Stirling's series beyond it, and reflection below 0. */
export function lgamma(x: Expr): Expr {
  // Just below 0 it is −log|x|, as it is just above, and π·x could be subnormal.
  const reflects = x.lt(-(2 ** -60));
  const y = select(reflects, x.like(1).sub(x), x.abs());
  const [log, t, isSmall] = [y.apply("log"), inverse(y), y.lt(1)];
  // Below 1 it is lgamma(y + 1) − log(y).
  const zeros = y.sub(1).mul(select(isSmall, y, y.sub(2)));
  const near = zeros.mul(rational(select(isSmall, y, y.sub(1)), "lgamma")).sub(select(isSmall, log, 0));
  const terms = bernoulliFor(x).map((b, j) => b / (2 * j + 1) / (2 * j + 2));
  const series = polynomial(t.mul(t), terms).mulAdd(t, (Math.log(2 * PI) - 1) / 2);
  const positive = select(y.lt(terms.length + 2), near, y.sub(0.5).mulAdd(log.sub(1), series));
  const reflected = x.like(Math.log(PI)).sub(halfTurns(x)[0].abs().apply("log")).sub(positive);
  return rarely(reflects, select(x.eq(x.round()), Infinity, reflected), positive);
}

/** The zero of digamma, as the nearest double and what that leaves over. */
const ROOT = [1.4616321449683622, 9.549995429965697e-17];

/** ψ(x) − ψ(root) for positive `x`, with `x − root` taken out of every term, so that nothing cancels near the root. */
function digamma(x: Expr): Expr {
  const series = [0, -0.5, ...bernoulliFor(x).flatMap((b, j) => [-b / (2 * j + 2), 0])];
  const shift = series.length / 2 + 1;
  const rounded = Number(x.like(ROOT[0]).value);
  const distance = (from: Expr): Expr => from.sub(rounded).sub(ROOT[0] - rounded + ROOT[1]);
  // Synthetic division by t − t₀, where t = 1 / (x + shift).
  const t0 = 1 / (ROOT[0] + shift);
  for (let k = series.length - 2; k > 0; k--) series[k] += t0 * series[k + 1];
  const bounded = x.min(2 ** 60);
  const t = inverse(bounded.add(shift));
  let slope = polynomial(t, series.slice(1)).mul(t).mul(-t0);
  for (let k = shift - 1; k >= 0; k--) slope = slope.add(x.like(1 / (ROOT[0] + k)).div(k ? bounded.add(k) : bounded));
  return distance(bounded).mulAdd(slope, distance(x).mul(t0).apply("log1p"));
}

/** `(−1)ⁿ⁺¹·n!·ζ(n + 1, x)` for positive `x`, by Euler and Maclaurin's sum. */
function hurwitz(x: Expr, n: number): Expr {
  const rising = (from: number, count: number): number => upTo(count).reduce((all, k) => all * (from + k), 1);
  const power = (base: Expr, count: number): Expr => (count > 1 ? power(base, count - 1).mul(base) : base);
  const terms = bernoulliFor(x).flatMap((b, j) => [(b * rising(n, 2 * j + 2)) / rising(1, 2 * j + 2) / n, 0]);
  const shift = terms.length / 2 + 3 + n;
  const t = inverse(x.add(shift));
  let sum = polynomial(t, [1 / n, 0.5, ...terms]).mul(power(t, n));
  for (let k = shift - 1; k >= 0; k--) sum = sum.add(power(inverse(x.add(k)), n + 1));
  return sum.mul(-rising(-n, n));
}

/** The derivative of this `order` of digamma. Reflection needs that of π·cot(π·x), which is a polynomial in cot. */
export function polygamma(x: Expr, order: number): Expr {
  const y = select(x.lt(0), x.like(1).sub(x), x);
  const positive = order === 0 ? digamma(y) : hurwitz(y, order);
  let terms = [0, PI];
  for (let n = 0; n < order; n++) {
    terms = [...terms, 0].map((_, k, old) => -PI * ((k + 1) * (old[k + 1] ?? 0) + (k - 1) * (old[k - 1] ?? 0)));
  }
  const [sin, cos] = halfTurns(x);
  const reflected = positive.mul((-1) ** order).sub(polynomial(cos.div(sin), terms));
  return rarely(x.lt(0), select(sin.eq(0), order % 2 ? Infinity : NaN, reflected), positive);
}

/** The derivative of this `order` of `sin(π·x) / (π·x)`. Near 0 its recurrence cancels, and a series stands in. */
export function sinc(x: Expr, order: number): Expr {
  const [waves, angle] = [halfTurns(x), x.mul(PI)];
  let far = waves[0].div(angle);
  if (order === 0) return select(x.eq(0), 1, far);
  for (let n = 1; n <= order; n++)
    far = waves[n % 2]
      .mul(n & 2 ? -1 : 1)
      .sub(far.mul(n))
      .div(angle);
  let factorial = 1;
  const terms = upTo(24).map((k) => {
    factorial *= k || 1;
    return [1, 0, -1, 0][(k + order) % 4] / factorial / (k + order + 1);
  });
  return select(x.abs().lt(0.5), polynomial(angle, terms), far).mul(PI ** order);
}
