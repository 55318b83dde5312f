// The scalar functions on the host's doubles. They share no algorithm with the expansions, so each checks the other.

import { GELU_CUBIC, GELU_SLOPE } from "./coefficients.js";
import type { FunctionName } from "./names.js";

/** erf by its Taylor series, for |x| < 1/2. */
function erfSeries(x: number): number {
  let tail = 0;
  for (let n = 13; n > 0; n--) tail = (1 / (2 * n + 1) + tail) * ((-x * x) / n);
  return x && (x + x * tail) * 1.1283791670955126;
}

/** erfc(x)·exp(x²) for x ≥ 1/2: its integral by the trapezoidal rule with step 1/2, less the term for the pole. */
function scaledErfc(x: number): number {
  const square = x * x;
  let sum = 0;
  for (let n = 13; n > 0; n--) sum += Math.exp((-n * n) / 4) / ((n * n) / 4 + square);
  const pole = x < 2 * Math.PI ? (2 * Math.exp(square)) / Math.expm1(4 * Math.PI * x) : 0;
  return (0.5 / x + x * sum) / Math.PI - pole;
}

function erf(x: number): number {
  const size = Math.min(Math.abs(x), 6);
  return size < 0.5 ? erfSeries(x) : Math.sign(x) * (1 - scaledErfc(size) * Math.exp(-size * size));
}

function sigmoid(x: number): number {
  const small = Math.exp(-Math.abs(x));
  return (x < 0 ? small : 1) / (1 + small);
}

/** A number as a double and what that leaves over. */
type Pair = readonly [number, number];

/** The leading 26 bits of `x`. */
const highHalf = (x: number): number => x * 134217729 - (x * 134217729 - x);

/** Dekker's product, which keeps the digits that exp would magnify. */
function times([a, aRest]: Pair, [b, bRest]: Pair): Pair {
  const aHigh = highHalf(a);
  const bHigh = highHalf(b);
  const error = aHigh * bHigh - a * b + aHigh * (b - bHigh) + (a - aHigh) * bHigh + (a - aHigh) * (b - bHigh);
  return [a * b, error + a * bRest + aRest * b];
}

/** `factor·exp(x + rest)` for a tiny `rest`, without overflow or underflow on the way. */
function timesExp(factor: number, [x, rest]: Pair): number {
  const edge = Math.abs(x) > 700 ? Math.sign(x) * 64 : 0;
  return (factor + factor * rest) * Math.exp(x - edge) * Math.exp(edge);
}

/** `x·sigmoid(logit)`. */
function gate(x: number, [logit, rest]: Pair): number {
  const small = Math.exp(-Math.abs(logit));
  if (logit > -1) return x / (1 + timesExp(1, [-logit, -rest]));
  return logit < -800 ? x * 0 : timesExp(x / (1 + small), [logit, rest]);
}

function geluTanh(x: number): number {
  const clamped: Pair = [Math.max(-64, Math.min(x, 64)), 0];
  const [cubic, rest] = times(times(clamped, clamped), GELU_CUBIC);
  const [large, small] = [Math.max(cubic, GELU_SLOPE[0]), Math.min(cubic, GELU_SLOPE[0])];
  return gate(x, times(clamped, [large + small, small - (large + small - large) + rest + GELU_SLOPE[1]]));
}

function gelu(x: number): number {
  const scaled = x * Math.SQRT1_2;
  if (!(scaled < -0.5)) return x * (0.5 + 0.5 * erf(scaled));
  return x < -40 ? x * 0 : timesExp(0.5 * x * scaledErfc(-scaled), times([x, 0], [-x / 2, 0]));
}

/** `x ** n` by squaring pairs. The powers of two are set aside, so that nothing overflows on the way. */
function wholePower(x: number, n: number): number {
  const twos = Math.round(Math.log2(Math.abs(x)));
  const base: Pair = [x / 2 ** twos, 0];
  let power = base;
  for (let bit = 30 - Math.clz32(n); bit >= 0; bit--) {
    power = times(power, power);
    if ((n >> bit) & 1) power = times(power, base);
  }
  const half = (twos * n) >> 1;
  return (power[0] + power[1]) * 2 ** half * 2 ** (twos * n - half);
}

/**
 * `**` is hundreds of ulps out in two cases. JavaScriptCore squares plain doubles for a whole exponent of up to 1,000.
 * V8 errs for a base near ±1 and an exponent past 2³¹, so that case goes through a precise logarithm.
 */
function pow(x: number, y: number): number {
  if (y > 3 && y <= 1000 && Number.isInteger(y) && Math.abs(y * Math.log2(Math.abs(x))) < 1100) return wholePower(x, y);
  const excess = Math.abs(x) - 1;
  if (x === 1 || (excess === 0 && Math.abs(y) === Infinity)) return 1;
  if (!(Math.abs(y) > 2 ** 31 && Math.abs(y * excess) < 750) || excess === 0) return x ** y;
  const curvature = excess * excess * (excess / 3 - 0.5);
  const log = excess + curvature;
  return timesExp(Math.sign(x) ** y, times([y, 0], [log, curvature - (log - excess)]));
}

/** Each function by name. Where JavaScript and C disagree on a special case, C decides, as in PyTorch. */
export const REFERENCES: Readonly<Record<FunctionName, (x: number, y: number) => number>> = {
  exp: Math.exp,
  exp2: (x) => 2 ** x,
  expm1: Math.expm1,
  log: Math.log,
  log2: Math.log2,
  log10: Math.log10,
  log1p: Math.log1p,
  pow,
  fmod: (x, y) => x % y,
  hypot: Math.hypot,
  sin: Math.sin,
  cos: Math.cos,
  tan: Math.tan,
  asin: Math.asin,
  acos: Math.acos,
  atan: Math.atan,
  atan2: Math.atan2,
  sinh: Math.sinh,
  cosh: Math.cosh,
  tanh: Math.tanh,
  asinh: Math.asinh,
  acosh: Math.acosh,
  atanh: Math.atanh,
  erf,
  sigmoid,
  silu: (x) => gate(x, [x, 0]),
  gelu,
  geluTanh,
};
