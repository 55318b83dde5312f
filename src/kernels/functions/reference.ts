// The scalar functions on the host's doubles. They share no algorithm with the expansions, so each checks the other.

import type { FunctionName } from "./names.js";

/** erf by its Taylor series, for |x| < 1/2. */
function erfSeries(x: number): number {
  let tail = 0;
  for (let n = 13; n > 0; n--) tail = (1 / (2 * n + 1) + tail) * ((-x * x) / n);
  return (x + x * tail) * 1.1283791670955126;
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

/** V8 is hundreds of ulps out for a base near ±1 and an exponent past 2³¹, so that case multiplies exact halves. */
function pow(x: number, y: number): number {
  const excess = Math.abs(x) - 1;
  if (x === 1 || (excess === 0 && Math.abs(y) === Infinity)) return 1;
  if (!(Math.abs(y) > 2 ** 31 && Math.abs(y * excess) < 750) || excess === 0) return x ** y;
  const [yHigh, high] = [Math.fround(y), Math.fround(excess)];
  const rest = yHigh * (excess - high) + (y - yHigh) * excess + y * excess * excess * (excess / 3 - 0.5);
  const root = Math.exp((yHigh * high) / 2);
  return Math.sign(x) ** y * root * (root + root * Math.expm1(rest));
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
};
