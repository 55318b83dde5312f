// Derives the constants and the near-minimax coefficients of the scalar functions, and prints each fit's error.
// Run: npx tsx scripts/fit-coefficients.ts && npx biome format --write src/kernels/functions

import { writeFileSync } from "node:fs";
import * as exact from "../test/functions/exact.js";
import { div, mul, ONE, type Real, real, toNumber } from "../test/functions/exact.js";

interface Problem {
  /** What the coefficients stand for. It becomes their doc comment. */
  readonly about: string;
  /** The interval in float32, and in float64 where that differs. */
  readonly interval: readonly [number, number];
  readonly wideInterval?: readonly [number, number];
  /** How many coefficients in float32 and in float64. */
  readonly terms: readonly [number, number];
  /** Whether there is also a denominator of the same degree, whose constant term is 1. */
  readonly isRational?: boolean;
  /** The wanted value, and the relative error that a unit of error in it causes in the function. */
  sample(x: Real): readonly [value: Real, weight: Real];
}

/** For an odd function f(r) = r + r·z·P(z), where z = r². */
const odd = (f: (r: Real) => Real) => (z: Real) => {
  const r = exact.sqrt(z);
  return [div(f(r) - r, mul(r, z)), div(mul(r, z), f(r))] as const;
};

/** For an even function f(r) = f(0) + z·P(z). */
const even = (f: (r: Real) => Real, atZero: Real) => (z: Real) => {
  const value = f(exact.sqrt(z));
  return [div(value - atZero, z), div(z, value)] as const;
};

/** For exp(r) = 1 + r + r²·P(r), with the error taken relative to exp(r) − `less`. */
const exponential = (less: Real) => (r: Real) =>
  [div(exact.exp(r) - ONE - r, mul(r, r)), div(mul(r, r), exact.exp(r) - less)] as const;

const atanh = (s: Real): Real => exact.log(div(ONE + s, ONE - s)) / 2n;
const HALF_LN2 = 0.3467;
const LOG_RANGE = [0, 0.02944] as const;
const QUADRANT = [0, 0.64] as const;

const PROBLEMS: Record<string, Problem> = {
  exp: {
    about: "exp(r) = 1 + r + r²·P(r), for |r| ≤ ln(2)/2.",
    interval: [-HALF_LN2, HALF_LN2],
    terms: [4, 10],
    sample: exponential(0n),
  },
  expm1: {
    about: "The same, with an error that is small beside exp(r) − 1.",
    interval: [-HALF_LN2, HALF_LN2],
    terms: [5, 11],
    sample: exponential(ONE),
  },
  coth: {
    about: "r·coth(r/2) = 2 + r²·P(r²), for |r| ≤ ln(2)/2.",
    interval: [0, HALF_LN2 ** 2],
    terms: [2, 5],
    sample: even((r) => div(mul(r, exact.exp(r) + ONE), exact.exp(r) - ONE), 2n * ONE),
  },
  log: {
    about: "atanh(s) = s + s³·P(s²), for |s| ≤ 3 − 2√2.",
    interval: LOG_RANGE,
    terms: [3, 7],
    sample: odd(atanh),
  },
  pow: {
    about: "3·atanh(s) = 3s + s³ + s⁵·P(s²) there, to a dozen more bits.",
    interval: LOG_RANGE,
    terms: [3, 7],
    sample(z) {
      const [value, weight] = odd(atanh)(z);
      return [div(3n * value - ONE, z), mul(weight, z) / 3n];
    },
  },
  sin: { about: "sin(r) = r + r³·P(r²), for |r| ≤ 0.8.", interval: QUADRANT, terms: [3, 6], sample: odd(exact.sin) },
  cos: { about: "cos(r) = 1 + r²·P(r²) there.", interval: QUADRANT, terms: [4, 7], sample: even(exact.cos, ONE) },
  asin: {
    about: "asin(r) = r + r³·P(r²), for |r| ≤ 1/2.",
    interval: [0, 0.25],
    terms: [5, 12],
    sample: odd(exact.asin),
  },
  atan: {
    about: "atan(r) = r + r³·P(r²), for |r| ≤ 1.",
    interval: [0, 1],
    terms: [8, 20],
    sample: odd((r) => exact.atan2(r, ONE)),
  },
  erf: {
    about: "−log erfc(a) = a + a·P(a), as closely as erf needs.",
    interval: [0, 4],
    wideInterval: [0, 6],
    terms: [8, 23],
    sample(a) {
      const tail = exact.erfc(a);
      return [div(-exact.log(tail), a) - ONE, div(mul(a, tail), ONE - tail)];
    },
  },
  gelu: {
    about: "erfc(a/√2) = exp(P(a)/Q(a) − 1/8 − a²/2) / (a + 3/4). P comes first, then Q after its leading 1.",
    interval: [0, 14.5],
    wideInterval: [0, 38.7],
    terms: [6, 13],
    isRational: true,
    sample(a) {
      const shifted = mul(exact.erfc(div(a, exact.SQRT2)), a + real(0.75));
      return [exact.log(shifted) + mul(a, a) / 2n + ONE / 8n, ONE];
    },
  },
  lgamma: {
    about: "log Γ(1 + a) = a·(a − 1)·P(a)/Q(a), up to where Stirling's series takes over.",
    interval: [0, 5],
    wideInterval: [0, 9],
    terms: [5, 10],
    isRational: true,
    sample(a) {
      const value = div(exact.lgamma(ONE + a), mul(a, a - ONE));
      return [value, div(ONE, value)];
    },
  },
};

const CONSTANTS: Record<string, Real> = {
  LN2: exact.LN2,
  LOG10_2: div(exact.LN2, exact.log(10n * ONE)),
  TWO_THIRDS_LOG2E: div(2n * ONE, 3n * exact.LN2),
  HALF_PI: exact.PI / 2n,
  GELU_SLOPE: exact.GELU_SLOPE,
  GELU_CUBIC: mul(exact.GELU_SLOPE, exact.GELU_CUBIC),
};

const dot = (a: Real[], b: Real[]): Real => a.reduce((sum, x, i) => sum + x * b[i], 0n) >> exact.FRACTION_BITS;

/** The weights of `columns` that come closest to `target`, by elimination on the normal equations. */
function leastSquares(columns: Real[][], target: Real[]): Real[] {
  let rows = columns.map((column) => [...columns, target].map((other) => dot(column, other)));
  for (const i of columns.keys()) {
    const pivot = rows[i].map((x) => div(x, rows[i][i]));
    rows = rows.map((row, k) => (k === i ? pivot : row.map((x, j) => x - mul(row[i], pivot[j]))));
  }
  return rows.map((row) => row[columns.length]);
}

/** Lawson's algorithm: least squares, again and again, with more emphasis wherever the error was large. */
function approximate(problem: Problem, [low, high]: readonly [number, number], terms: number) {
  const count = 6 * terms + 40;
  const points = Array.from({ length: count }, (_, i) =>
    real(low + (high - low) * Math.sin(((i + 0.5) * Math.PI) / (2 * count)) ** 2),
  );
  const samples = points.map(problem.sample);
  const powers = [points.map(() => ONE)];
  while (powers.length < terms) powers.push(powers[powers.length - 1].map((x, i) => mul(x, points[i])));
  const evaluate = (coefficients: Real[]) =>
    points.map((x) => coefficients.reduceRight((sum, coefficient) => mul(sum, x) + coefficient, 0n));

  let [emphasis, below] = [points.map(() => 1), powers[0]];
  let best = { coefficients: [] as Real[], error: Infinity };
  for (let round = 0; round < 16; round++) {
    const weights = samples.map(([, weight], i) => div(mul(weight, real(Math.sqrt(emphasis[i]))), below[i]));
    const target = samples.map(([value], i) => mul(value, weights[i]));
    const columns = powers.map((power) => power.map((x, i) => mul(x, weights[i])));
    if (problem.isRational) columns.push(...powers.slice(1).map((power) => power.map((x, i) => -mul(x, target[i]))));
    const coefficients = leastSquares(columns, target);
    below = evaluate([ONE, ...coefficients.slice(terms)]);
    const errors = evaluate(coefficients.slice(0, terms)).map((above, i) =>
      Math.abs(toNumber(mul(div(above, below[i]) - samples[i][0], samples[i][1]))),
    );
    const error = Math.max(...errors);
    if (error < best.error) best = { coefficients, error };
    if (round > 3 || !problem.isRational) emphasis = emphasis.map((old, i) => (old * errors[i]) / error);
  }
  return best;
}

/** The shortest decimal that rounds to the same float32. */
function shortest(x: number): number {
  let digits = 1;
  while (Math.fround(Number(Math.fround(x).toPrecision(digits))) !== Math.fround(x)) digits++;
  return Number(Math.fround(x).toPrecision(digits));
}

const tables = Object.entries(PROBLEMS).map(([name, problem]) => {
  const narrow = approximate(problem, problem.interval, problem.terms[0]);
  const wide = approximate(problem, problem.wideInterval ?? problem.interval, problem.terms[1]);
  console.log(
    `${name}: ${(narrow.error * 2 ** 24).toPrecision(2)}·2⁻²⁴, ${(wide.error * 2 ** 53).toPrecision(2)}·2⁻⁵³`,
  );
  const [float32, float64] = [narrow.coefficients.map(toNumber).map(shortest), wide.coefficients.map(toNumber)];
  return `/** ${problem.about} */\n${name}: {\nfloat32: [${float32}],\nfloat64: [${float64}],\n},`;
});

/** π/2 as a sum of numbers with these counts of significant bits. */
function piecesOfHalfPi(...widths: number[]): number[] {
  let rest = exact.PI / 2n;
  return widths.map((width) => {
    const unit = 2 ** (exact.exponentOf(rest) + 1 - width);
    const piece = Math.round(toNumber(rest) / unit) * unit;
    rest -= real(piece);
    return piece;
  });
}

tables.push(`/** No polynomial, but π/2 in pieces of which all but the last leave 12 or 20 bits free. */
halfPi: {\nfloat32: [${piecesOfHalfPi(12, 12, 12, 24).map(shortest)}],\nfloat64: [${piecesOfHalfPi(33, 33, 33, 53)}],\n},`);

const constants = Object.entries(CONSTANTS).map(
  ([name, value]) =>
    `export const ${name}: Precise = [${toNumber(value)}, ${toNumber(value - real(toNumber(value)))}];`,
);

const TWO_OVER_PI_BITS = 1200n;
writeFileSync(
  new URL("../src/kernels/functions/coefficients.ts", import.meta.url),
  `// Written by scripts/fit-coefficients.ts.
// biome-ignore-all lint/suspicious/noApproximativeNumericConstant: each is half of a more precise constant

/** A constant as the nearest double, and what that leaves over. */
export type Precise = readonly [number, number];

${constants.join("\n")}

/** The first ${TWO_OVER_PI_BITS} bits of 2/π. */
export const TWO_OVER_PI = 0x${(div(2n * ONE, exact.PI) >> (exact.FRACTION_BITS - TWO_OVER_PI_BITS)).toString(16)}n;

/** Polynomials, from the constant term up. */
export const COEFFICIENTS = {
${tables.join("\n")}
};
`,
);
