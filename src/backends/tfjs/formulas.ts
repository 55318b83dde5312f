// What neither of TensorFlow.js's backends has, in terms of what both have.

import { type Expr, select } from "../../plugin.js";
import type { Formula } from "./engine.js";

const choose: Formula = (condition, whenTrue, node) => select(condition, whenTrue, node.args[2]);

const trunc = (x: Expr): Expr => select(x.lt(0), x.ceil(), x.floor());

function hypot(x: Expr, y: Expr): Expr {
  const [a, b] = [x.abs(), y.abs()];
  const [large, small] = [a.max(b), a.min(b)];
  const ratio = small.div(large);
  const finite = select(large.eq(0), 0, ratio.mul(ratio).add(1).sqrt().mul(large));
  return select(a.eq(Infinity).or(b.eq(Infinity)), Infinity, finite);
}

/** Below this size, the functions that pass through 0 lose digits in TensorFlow.js, and a short series does not. */
export const NEAR_ZERO = 1 / 32;

function polynomial(x: Expr, terms: readonly number[]): Expr {
  return terms.map((term) => x.like(term)).reduceRight((sum, term) => sum.mul(x).add(term));
}

/** `x·(terms[0] + terms[1]·power + …)` near zero, and `far` elsewhere. */
export function seriesNearZero(x: Expr, terms: readonly number[], far: Expr, power = x): Expr {
  return select(x.abs().lt(NEAR_ZERO), polynomial(power, terms).mul(x), far);
}

export const log1pNearZero = (x: Expr, far: Expr): Expr => seriesNearZero(x, [1, -1 / 2, 1 / 3, -1 / 4], far);

const GELU_SLOPE = Math.sqrt(8 / Math.PI);

const gate = (x: Expr, logit: Expr): Expr => x.mul(logit.apply("sigmoid"));

/** Far below 0, `1 + erf` cancels. There Laplace's continued fraction gives the normal tail instead. */
function gelu(x: Expr): Expr {
  const depth = x.neg().min(20);
  const fraction = [7, 6, 5, 4, 3, 2, 1].reduce((rest, k) => depth.add(x.like(k).div(rest)), depth.add(1));
  const tail = depth
    .mul(depth)
    .mul(-0.5)
    .apply("exp")
    .div(fraction.mul(Math.sqrt(2 * Math.PI)));
  return x.mul(select(x.lt(-2.5), tail, x.mul(Math.SQRT1_2).apply("erf").add(1).mul(0.5)));
}

export const COMMON_FORMULAS: Readonly<Record<string, Formula>> = {
  "rarely float32": choose,
  "rarely int32": choose,
  "rarely bool": choose,
  "mulAdd float32": (x, y, node) => x.mul(y).add(node.args[2]),
  "trunc float32": trunc,
  "log2 float32": (x) => x.apply("log").div(Math.LN2),
  "log10 float32": (x) => x.apply("log").div(Math.LN10),
  "hypot float32": hypot,
  "silu float32": (x) => gate(x, x),
  "gelu float32": gelu,
  "geluTanh float32": (x) => gate(x, x.mul(x).mul(0.044715).add(1).mul(x).mul(GELU_SLOPE)),
};

/** TensorFlow.js's kernel for each operation on `float32`. */
export const FLOAT_KERNELS: Readonly<Record<string, string>> = {
  ...{ add: "Add", sub: "Sub", mul: "Multiply", div: "RealDiv", min: "Minimum", max: "Maximum" },
  ...{ neg: "Neg", abs: "Abs", sqrt: "Sqrt", floor: "Floor", ceil: "Ceil", round: "Round" },
  ...{ eq: "Equal", ne: "NotEqual", lt: "Less", le: "LessEqual" },
  ...{ exp: "Exp", expm1: "Expm1", log: "Log", log1p: "Log1p", pow: "Pow", erf: "Erf", sigmoid: "Sigmoid" },
  ...{ tanh: "Tanh", asinh: "Asinh", acosh: "Acosh", atanh: "Atanh" },
};

/** `table`, whose keys are operations on `type`, by signature and with each entry made over by `make`. */
export function onType<T, R>(
  type: string,
  table: Readonly<Record<string, T>>,
  make: (entry: T) => R,
): Record<string, R> {
  return Object.fromEntries(Object.entries(table).map(([op, entry]) => [`${op} ${type}`, make(entry)]));
}
