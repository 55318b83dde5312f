// Poisson and gamma numbers as scalar expressions. Those have no loops, so each search is unrolled, and `rarely` skips
// its later steps.

import type { Expr } from "./expr.js";
import { rarely, select } from "./expr.js";
import { polynomial } from "./functions/floats.js";
import { normals, uniform } from "./philox.js";

/** From this rate on, {@link QUANTILE_SERIES} puts every cumulative chance within about 1e-6. */
const LARGE_RATE = 16;
/** Below that rate, greater counts have a chance under 1e-10. */
const MOST_COUNTED = 48;

/**
 * The Poisson quantile at the normal quantile w is `rate + √rate·Σ Pᵢ(w) / √rateⁱ`, rounded down. These are the Pᵢ of
 * that asymptotic series; the last is fitted.
 */
const QUANTILE_SERIES = [
  [0, 1],
  [1 / 3, 0, 1 / 6],
  [0, -1 / 36, 0, -1 / 72],
  [-8 / 405, 0, 7 / 810, 0, 1 / 270],
  [0, 671 / 38880, 0, -137 / 38880, 0, -23 / 17280],
  [-6.25e-4, 0, -1.272e-2, 0, 1.658e-3, 0, 5.58e-4],
];

/** How many cumulative chances from that of `first` on lie below `u`. `chance` and `total` are those of `first`. */
function countBelow(u: Expr, rate: Expr, first: number, chance: Expr, total: Expr): Expr {
  const end = first + 12;
  let [count, passed] = [u.like(0), u];
  for (let k = first + 1; k <= end; k++) {
    // A rounded total may stop short of 1, so the search also ends where the chances vanish.
    passed = total.lt(u).and(chance.gt(2 ** -27));
    count = count.add(passed.cast(u.type));
    chance = chance.mul(rate.mul(1 / k));
    total = total.add(chance);
  }
  return end < MOST_COUNTED ? rarely(passed, count.add(countBelow(u, rate, end, chance, total)), count) : count;
}

/** The Poisson number at the same quantile as the standard normal number `w`. */
export function poissonAt(w: Expr, rate: Expr): Expr {
  const root = rate.sqrt();
  const step = w.like(1).div(root);
  const series = QUANTILE_SERIES.map((terms) => polynomial(w, terms)).reduceRight((sum, p) => sum.mulAdd(step, p));
  // The whole part is added last, or a large one would round the rest before it is floored.
  const whole = rate.floor();
  const large = series.mulAdd(root, rate.sub(whole)).floor().add(whole).max(0);
  const u = w.mul(Math.SQRT1_2).apply("erf").mulAdd(0.5, 0.5);
  const none = rate.neg().apply("exp");
  return rarely(rate.lt(LARGE_RATE), countBelow(u, rate, 0, none, none), large);
}

/** A proposal is accepted at least 95 times in 100, so all of these fail about once in 10⁸. The last then stands. */
const GAMMA_PROPOSALS = 6;

/** A gamma number of rate 1, by the rejection method of Marsaglia and Tsang. `block` gives independent random words. */
export function standardGamma(shape: Expr, block: (index: number) => Expr[]): Expr {
  const { type } = shape;
  const isSmall = shape.lt(1);
  const d = select(isSmall, shape.add(1), shape).sub(1 / 3);
  const c = d.like(1).div(d.mul(9).sqrt());
  const logUniform = (words: Expr[]): Expr => d.like(1).sub(uniform(words, type)).apply("log");
  const propose = (attempt: number): Expr => {
    const words = block(attempt);
    const [x] = normals(words, type);
    // The bound is d·(3·log(1 + t) − 3t + 1.5t² − t³). Near 0 those terms cancel, and its series takes over.
    const t = x.mul(c);
    const near = polynomial(t, [-3 / 4, 3 / 5, -1 / 2, 3 / 7]).mul(t.mul(t).mul(t.mul(t)));
    const far = t.apply("log1p").mulAdd(3, polynomial(t, [0, -3, 1.5, -1]));
    const rest = type === "float32" ? words.slice(2) : block(-1 - attempt);
    const isAccepted = logUniform(rest).le(select(t.abs().lt(1 / 32), near, far).mul(d));
    const root = t.add(1).abs();
    const value = root.mul(root).mul(root).mul(d);
    return attempt < GAMMA_PROPOSALS ? rarely(isAccepted.not(), propose(attempt + 1), value) : value;
  };
  // Below 1, a number of the shape above times a root of a uniform one.
  const value = propose(1);
  return rarely(isSmall, logUniform(block(0)).div(shape).apply("exp").mul(value), value);
}
