// Where TensorFlow.js's shaders differ from the contract: at NaN, at the ends of a range, and near zero.

import { type Expr, select } from "../../../plugin.js";
import type { Formula } from "../engine.js";
import { log1pNearZero, NEAR_ZERO, seriesNearZero } from "../formulas.js";

const keepNaN = (x: Expr, value: Expr): Expr => select(x.isNaN(), x, value);
const hasSignBit = (x: Expr): Expr => x.bitcast().lt(0);
const withSignOf = (x: Expr, size: Expr): Expr => select(hasSignBit(x), size.neg(), size);
const oddNearZero = (x: Expr, terms: readonly number[], far: Expr): Expr => seriesNearZero(x, terms, far, x.mul(x));

function log(x: Expr): Expr {
  const edge = select(x.eq(0), -Infinity, select(x.lt(0), NaN, x));
  return select(x.gt(0).and(x.lt(Infinity)), log1pNearZero(x.sub(1), x.apply("log")), edge);
}

/** `(e^|x| + sign·e^−|x|) / 2`, by halves so that it overflows no sooner than its value. */
function hyperbolic(x: Expr, sign: number): Expr {
  const root = x.abs().mul(0.5).apply("exp");
  const grown = root.mul(0.5).mul(root);
  return keepNaN(x, grown.add(x.like(sign / 4).div(grown)));
}

/** `inverse` is `asinh` or `acosh`, which square their argument. */
const logOfTwice = (x: Expr, inverse: Expr): Expr => select(x.lt(2 ** 12), inverse, log(x).add(Math.LN2));

function pow(x: Expr, y: Expr): Expr {
  const size = x.abs();
  const isEdge = size.eq(0).or(size.eq(Infinity));
  const limit = select(size.lt(1).eq(y.lt(0)), x.like(Infinity), 0);
  // A driver's logarithm is good only in absolute terms, which near 1 a large exponent shows.
  const power = select(size.sub(1).abs().lt(NEAR_ZERO), log(size).mul(y).apply("exp"), size.apply("pow", y));
  const unsigned = select(size.eq(1), 1, select(isEdge.or(y.abs().eq(Infinity)), limit, power));
  const [isWhole, half] = [y.floor().eq(y), y.mul(0.5)];
  const signed = select(isWhole.and(half.floor().ne(half)), withSignOf(x, unsigned), unsigned);
  const isReal = isWhole.or(isEdge).or(x.gt(0));
  return select(x.eq(1).or(y.eq(0)), 1, select(isReal, keepNaN(x, keepNaN(y, signed)), NaN));
}

function atan2(y: Expr, x: Expr): Expr {
  const [rise, run] = [y.abs(), x.abs()];
  const angle = select(rise.eq(run), rise.min(1).ceil(), rise.div(run)).apply("atan");
  return withSignOf(y, select(hasSignBit(x), angle.neg().add(Math.PI), angle));
}

const ERF_TERMS = [1, -1 / 3, 1 / 10].map((term) => (2 * term) / Math.sqrt(Math.PI));

export const WEBGPU_FORMULAS: Readonly<Record<string, Formula>> = {
  "exp float32": (x, _, node) => keepNaN(x, node),
  "exp2 float32": (x) => x.like(2).apply("pow", x),
  "expm1 float32": (x, _, node) => seriesNearZero(x, [1, 1 / 2, 1 / 6, 1 / 24], keepNaN(x, node)),
  "sigmoid float32": (x, _, node) => keepNaN(x, node),
  "log float32": log,
  "log1p float32": (x) => log1pNearZero(x, log(x.add(1))),
  "pow float32": pow,
  "atan2 float32": atan2,
  "sinh float32": (x) => oddNearZero(x, [1, 1 / 6], withSignOf(x, hyperbolic(x, -1))),
  "cosh float32": (x) => hyperbolic(x, 1),
  "tanh float32": (x, _, node) => oddNearZero(x, [1, -1 / 3, 2 / 15], node),
  "asinh float32": (x) =>
    oddNearZero(x, [1, -1 / 6, 3 / 40], withSignOf(x, logOfTwice(x.abs(), x.abs().apply("asinh")))),
  "acosh float32": (x, _, node) => logOfTwice(x, node),
  "atanh float32": (x, _, node) => oddNearZero(x, [1, 1 / 3, 1 / 5], keepNaN(x, node)),
  "erf float32": (x, _, node) => oddNearZero(x, ERF_TERMS, node),
};
