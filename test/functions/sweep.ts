// Runs a scalar function on arrays, and measures its distance from the exact value in units in the last place.

import type { FunctionName } from "../../src/plugin.js";
import { defineProgram, Expr, expandFunctions, load, rewrite } from "../../src/plugin.js";
import { type Random, runOnReference, runOnWasm } from "../wasm/kit.js";
import * as exact from "./exact.js";
import { div, mul, ONE, type Real, real, toNumber } from "./exact.js";

export const FORMATS = {
  float32: { array: Float32Array, digits: 24, least: -149, most: 128, round: Math.fround },
  float64: { array: Float64Array, digits: 53, least: -1074, most: 1024, round: (x: number) => x },
};
export type FloatType = keyof typeof FORMATS;

const unfused = (node: Expr) => (node.op === "mulAdd" ? node.args[0].mul(node.args[1]).add(node.args[2]) : node);

/** The ways to compute a function. "portable" is what a GPU is given, with every product rounded. */
export const ENGINES = {
  wasm: { run: runOnWasm, lower: (roots: Expr[]) => roots },
  portable: {
    run: runOnWasm,
    lower: (roots: Expr[]) => rewrite(expandFunctions(roots, { hasFloat64: false }), unfused),
  },
  reference: { run: runOnReference, lower: (roots: Expr[]) => roots },
};
export type Engine = keyof typeof ENGINES;

/** `name` of each row of `columns`. */
export function evaluate(engine: Engine, name: FunctionName, type: FloatType, columns: ArrayLike<number>[]) {
  const { run, lower } = ENGINES[engine];
  const { array } = FORMATS[type];
  const operand = (buffer: Float32Array | Float64Array) => ({ buffer, offset: 0, strides: [1], lookup: [] });
  const args = columns.map((_, i) => load(i, type));
  const values = lower([new Expr(name, type, args)]);
  const { outputs } = run({
    program: defineProgram({ kind: "map", inputs: columns.map(() => type), outputs: [type], values }),
    shape: [columns[0].length],
    inputs: columns.map((column) => operand(new array(column))),
    outputs: [operand(new array(columns[0].length))],
  });
  return outputs[0] as Float32Array | Float64Array;
}

const asinh = (x: Real): Real => exact.log(x + exact.sqrt(mul(x, x) + ONE));
const tanh = (x: Real): Real => ONE - div(2n * ONE, exact.exp(2n * x) + ONE);
const LN10 = exact.log(10n * ONE);

/** Each function on the finite numbers of its domain. */
const EXACT: Record<FunctionName, (x: Real, y: Real) => Real> = {
  exp: exact.exp,
  exp2: (x) => exact.exp(mul(x, exact.LN2)),
  expm1: (x) => exact.exp(x) - ONE,
  log: exact.log,
  log2: (x) => div(exact.log(x), exact.LN2),
  log10: (x) => div(exact.log(x), LN10),
  log1p: (x) => exact.log(x + ONE),
  pow: (x, y) => (x < 0n && (y / ONE) % 2n ? -1n : 1n) * exact.exp(mul(y, exact.log(exact.abs(x)))),
  fmod: (x, y) => x % y,
  hypot(x, y) {
    const [large, small] = exact.abs(x) > exact.abs(y) ? [x, y] : [y, x];
    return mul(exact.abs(large), exact.sqrt(ONE + mul(div(small, large), div(small, large))));
  },
  sin: exact.sin,
  cos: exact.cos,
  tan: (x) => div(exact.sin(x), exact.cos(x)),
  asin: exact.asin,
  acos: (x) => exact.PI / 2n - exact.asin(x),
  atan: (x) => exact.atan2(x, ONE),
  atan2: exact.atan2,
  sinh: (x) => (exact.exp(x) - exact.exp(-x)) / 2n,
  cosh: (x) => (exact.exp(x) + exact.exp(-x)) / 2n,
  tanh,
  asinh: (x) => (x < 0n ? -asinh(-x) : asinh(x)),
  acosh: (x) => exact.log(x + exact.sqrt(mul(x, x) - ONE)),
  atanh: (x) => exact.log(div(ONE + x, ONE - x)) / 2n,
  erf: (x) => ONE - exact.erfc(x),
  sigmoid: (x) => div(ONE, ONE + exact.exp(-x)),
  silu: (x) => div(x, ONE + exact.exp(-x)),
  gelu: (x) => mul(x, exact.erfc(div(-x, exact.SQRT2))) / 2n,
  geluTanh: (x) => div(x, ONE + exact.exp(-mul(exact.GELU_SLOPE, x + mul(mul(x, x), mul(x, exact.GELU_CUBIC))))),
};

export const NAMES = Object.keys(EXACT) as FunctionName[];
export const isBinary = (name: FunctionName) => ["pow", "fmod", "hypot", "atan2"].includes(name);

/** The error of `actual` in ulps, where the truth is `wanted + rest`. */
export function ulps(type: FloatType, actual: number, wanted: number, rest = 0) {
  const { digits, least, round } = FORMATS[type];
  if (Object.is(actual, round(wanted)) && !Number.isFinite(actual)) return 0;
  const ulp = 2 ** Math.max(least, Math.floor(Math.log2(Math.abs(wanted) * (1 - 2 ** -53))) + 1 - digits);
  const error = Math.abs(actual - wanted - rest) / ulp;
  return Number.isNaN(error) ? Infinity : error;
}

/** The exact value at finite arguments, as the nearest double and what that leaves over. */
export function truthOf(name: FunctionName, x: number, y = 0): [number, number] {
  const value = EXACT[name](real(x), real(y));
  const nearest = toNumber(value);
  return [nearest, Number.isFinite(nearest) ? toNumber(value - real(nearest)) : 0];
}

/** Arguments for `name`: from every binade, from everyday ranges, and from where it is hardest. */
export function argumentsOf(name: FunctionName, type: FloatType, count: number, random: Random) {
  const { digits, least, most, round } = FORMATS[type];
  const between = (low: number, high: number) => low + (high - low) * (random() + random() * 2 ** -32);
  const sized = (low: number, high: number) =>
    (random() < 0.5 ? -1 : 1) * between(1, 2) * 2 ** Math.floor(between(low, high));
  const kinds = [
    () => sized(least, most),
    () => sized(-digits, digits),
    () => sized(-8, 4),
    () => between(-1, 1),
    () => between(-6, 6),
    () => between(-40, 40),
    () => between(least, most),
    () => Math.sign(between(-1, 1)) * (1 + sized(-digits, -1)),
    () => (Math.round(sized(0, 24)) * Math.PI) / 2,
  ];
  const any = () => round(kinds[Math.floor(random() * kinds.length)]());
  const partnerOf = (x: number) => {
    if (random() < 0.3) return any();
    if (name !== "pow") return round(x * sized(-30, 4));
    const exponent = between(least, most) / Math.log2(Math.abs(x));
    return round(x < 0 ? Math.round(exponent) : exponent);
  };
  const xs = Array.from({ length: count }, any);
  return isBinary(name) ? [xs, xs.map(partnerOf)] : [xs];
}
