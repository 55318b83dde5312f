// Every short length and some long ones, against the definition of the transform in float64.

import { describe, expect, it } from "vitest";
import { complexToComplex, halfToReal, realToHalf } from "../../src/fft/transforms.js";
import type { Tensor } from "../../src/index.js";
import * as sw from "../../src/index.js";

const EPSILON = { float32: 2 ** -23, float64: 2 ** -52 };
type Float = keyof typeof EPSILON;

/** Seeded planes of `[2, n]`, which both floats hold exactly. */
const signalOf = (n: number) => sw.scope(() => Float64Array.from(sw.randn([2, n], { seed: n }).dataSync()));

/** The planes of the forward transform at `bins`, by its definition, with compensated sums. */
function definition(signal: Float64Array, bins: number[]) {
  const n = signal.length / 2;
  const angle = (j: number) => (2 * Math.PI * (2 * j > n ? j - n : j)) / n;
  const [cos, sin] = [Math.cos, Math.sin].map((f) => Float64Array.from({ length: n }, (_, j) => f(angle(j))));
  const planes = new Float64Array(2 * bins.length);
  bins.forEach((k, i) => {
    for (let j = 0, turn = 0, re = 0, im = 0, reLost = 0, imLost = 0; j < n; j++) {
      const reTerm = signal[j] * cos[turn] + signal[n + j] * sin[turn] - reLost;
      const imTerm = signal[n + j] * cos[turn] - signal[j] * sin[turn] - imLost;
      reLost = re + reTerm - re - reTerm;
      imLost = im + imTerm - im - imTerm;
      planes[i] = re += reTerm;
      planes[bins.length + i] = im += imTerm;
      turn += turn + k < n ? k : k - n;
    }
  });
  return planes;
}

/** The half spectrum of the real part of a signal, from the signal's `spectrum`. */
function halfOf(spectrum: Float64Array) {
  const n = spectrum.length / 2;
  const bins = (n >> 1) + 1;
  const half = new Float64Array(2 * bins);
  for (let k = 0; k < bins; k++) {
    half[k] = (spectrum[k] + spectrum[(n - k) % n]) / 2;
    half[bins + k] = (spectrum[n + k] - spectrum[n + ((n - k) % n)]) / 2;
  }
  return half;
}

const conjugateOf = (planes: Float64Array) => planes.map((value, i) => (2 * i < planes.length ? value : -value));

/** The root mean square of the error over that of `expected`. */
function errorOf(actual: ArrayLike<number>, expected: Float64Array) {
  let [wrong, total] = [0, 0];
  for (let i = 0; i < expected.length; i++) {
    wrong += (actual[i] - expected[i]) * (actual[i] - expected[i]);
    total += expected[i] * expected[i];
  }
  return actual.length === expected.length ? Math.sqrt(wrong / total) : Infinity;
}

/** Rounding errors add up like a random walk over the log n stages. */
const boundOf = (dtype: Float, n: number) => EPSILON[dtype] * (1 + Math.sqrt(Math.log2(n)));

interface Trial {
  backend: string;
  dtype: Float;
  rows: number;
  /** Whether the rows are neighbours in memory, and are transformed along dim 0. */
  across?: boolean;
  inverse?: boolean;
}

/** Holds all three kinds to `spectrum`. Each row is the signal times a factor of its own. */
function check(signal: Float64Array, spectrum: Float64Array, trial: Trial) {
  const { backend, dtype, rows, across = false, inverse = false } = trial;
  const n = signal.length / 2;
  const dims = [across ? 0 : 1];
  const rowsOf = (cells: Float64Array, planes: number) => {
    const [size, data] = [cells.length / planes, new Float64Array(rows * cells.length)];
    const [rowStride, cellStride] = across ? [1, rows] : [size, 1];
    for (let plane = 0; plane < planes; plane++) {
      for (let row = 0; row < rows; row++) {
        const [first, factor] = [plane * rows * size + row * rowStride, (-2) ** (row % 3) * (row & 4 ? -1 : 1)];
        for (let i = 0; i < size; i++) data[first + i * cellStride] = factor * cells[plane * size + i];
      }
    }
    return { data, shape: [...(planes > 1 ? [2] : []), ...(across ? [size, rows] : [rows, size])] };
  };
  const holds = (kind: string, run: (x: Tensor) => Tensor, input: ReturnType<typeof rowsOf>, output: typeof input) => {
    const actual = sw.scope(() => run(sw.tensor(input.data, { shape: input.shape, dtype, backend })).dataSync());
    const error = errorOf(actual as Float64Array, output.data) / boundOf(dtype, n);
    if (!(error < 1)) expect(error, `${kind} of ${n}, ${JSON.stringify(trial)}`).toBeLessThan(1);
  };
  const directed = (planes: Float64Array) => rowsOf(inverse ? conjugateOf(planes) : planes, 2);
  const [real, half] = [rowsOf(signal.subarray(0, n), 1), directed(halfOf(spectrum))];
  holds("complex", (x) => complexToComplex(x, dims, { inverse, scale: 1 }), directed(signal), directed(spectrum));
  holds("to half", (x) => realToHalf(x, dims, { inverse, scale: 1 }), real, half);
  holds("from half", (x) => halfToReal(x, dims, n, { inverse: !inverse, scale: 1 / n }), half, real);
}

it("transforms every length from 1 to 600", () => {
  for (let n = 1; n <= 600; n++) {
    const signal = signalOf(n);
    const spectrum = definition(signal, [...Array(n).keys()]);
    const inverse = n % 3 === 0;
    check(signal, spectrum, { backend: "cpu", dtype: "float64", rows: 1, inverse });
    check(signal, spectrum, { backend: "wasm", dtype: "float32", rows: 1 + (n % 9), across: n % 5 < 2, inverse });
    check(signal, spectrum, { backend: "wasm", dtype: "float64", rows: 1 + (n % 4), inverse: !inverse });
  }
});

describe("a long row", () => {
  const lengths = {
    "a power of two": 2 ** 17,
    "twice an odd number": 2 * 3 ** 5 * 5 * 7,
    "an odd number": 3 ** 4 * 5 ** 2 * 11,
    "a prime": 10_007,
    "a prime too long for the cache": 65_537,
    "twice such a prime": 2 * 20_011,
    "two primes": 211 * 223,
  };

  it.each(Object.entries(lengths))("of %s", (_, n) => {
    // The definition is too slow for every bin. It holds some of `cpu`'s, and those hold all of `wasm`'s.
    const signal = signalOf(n);
    const planes = sw.tensor(signal, { shape: [2, n], backend: "cpu" });
    const spectrum = complexToComplex(planes, [0], { inverse: false, scale: 1 }).dataSync() as Float64Array;
    const bins = Array.from({ length: 32 }, (_, i) => (i * i * 7919) % n);
    const sampled = [0, n].flatMap((plane) => bins.map((k) => spectrum[plane + k]));
    expect(errorOf(sampled, definition(signal, bins))).toBeLessThan(boundOf("float64", n));

    check(signal, spectrum, { backend: "wasm", dtype: "float32", rows: 1 });
    check(signal, spectrum, { backend: "wasm", dtype: "float64", rows: 2, across: true, inverse: true });
    if (n < 30_000) check(signal, spectrum, { backend: "wasm", dtype: "float32", rows: 9 });
  });
});
