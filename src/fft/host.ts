// The reference: Fourier transforms in plain JavaScript and float64, in n log n for any length.

import type { HostArray } from "../extend/declaration.js";
import { countOf } from "../views/shape.js";
import type { Kind, Transform } from "./kinds.js";
import { binsOf, passesOf } from "./kinds.js";
import { chirpOf, primeFactors, rootOfUnity } from "./roots.js";

/** Sets `to` to the forward transform of `from`, which it may overwrite. Both have their parts interleaved. */
type Dft = (to: Float64Array, from: Float64Array) => void;

/** A butterfly takes time quadratic in its radix, so a greater prime factor calls for Bluestein's algorithm. */
const GREATEST_RADIX = 61;

/** Recursive decimation in time, by one prime factor at a time. */
function cooleyTukey(n: number, radices: readonly number[]): Dft {
  const roots = new Float64Array(2 * n);
  for (let k = 0; k < n; k++) [roots[2 * k], roots[2 * k + 1]] = rootOfUnity(k, n);
  const legs = new Float64Array(2 * GREATEST_RADIX);

  /** Joins the `radix` transforms that lie side by side from `at` on, of the samples that are `step` apart. */
  function join(to: Float64Array, at: number, radix: number, step: number): void {
    const part = n / step / radix;
    for (let k = 0; k < part; k++) {
      for (let j = 0; j < radix; j++) {
        legs[2 * j] = to[2 * (at + j * part + k)];
        legs[2 * j + 1] = to[2 * (at + j * part + k) + 1];
      }
      for (let bin = k; bin < radix * part; bin += part) {
        let re = legs[0];
        let im = legs[1];
        for (let j = 1, turn = 0; j < radix; j++) {
          turn = (turn + bin * step) % n;
          re += legs[2 * j] * roots[2 * turn] - legs[2 * j + 1] * roots[2 * turn + 1];
          im += legs[2 * j] * roots[2 * turn + 1] + legs[2 * j + 1] * roots[2 * turn];
        }
        to[2 * (at + bin)] = re;
        to[2 * (at + bin) + 1] = im;
      }
    }
  }

  function recurse(to: Float64Array, at: number, from: Float64Array, first: number, step: number, depth: number): void {
    if (step === n) {
      to[2 * at] = from[2 * first];
      to[2 * at + 1] = from[2 * first + 1];
      return;
    }
    const radix = radices[depth];
    for (let j = 0; j < radix; j++) {
      recurse(to, at + (j * n) / step / radix, from, first + j * step, step * radix, depth + 1);
    }
    join(to, at, radix, step);
  }
  return (to, from) => recurse(to, 0, from, 0, 1, 0);
}

/** Sets the first `count` of `to` to the conjugates of `a·b`, or to those products themselves if `sign` is 1. */
function multiply(to: Float64Array, a: Float64Array, b: Float64Array, count: number, sign: 1 | -1): void {
  for (let i = 0; i < 2 * count; i += 2) {
    const re = a[i] * b[i] - a[i + 1] * b[i + 1];
    to[i + 1] = sign * (a[i] * b[i + 1] + a[i + 1] * b[i]);
    to[i] = re;
  }
}

/** The transform of size `size` of the filter with which Bluestein's algorithm convolves, divided by `size`. */
export function chirpSpectrum(chirp: Float64Array, size: number, dft: Dft = dftOf(size)): Float64Array {
  const [filter, spectrum] = [new Float64Array(2 * size), new Float64Array(2 * size)];
  for (let k = 0; 2 * k < chirp.length; k++) {
    const mirror = (size - k) % size;
    filter[2 * k] = filter[2 * mirror] = chirp[2 * k] / size;
    filter[2 * k + 1] = filter[2 * mirror + 1] = -chirp[2 * k + 1] / size;
  }
  dft(spectrum, filter);
  return spectrum;
}

/** Since `jk = (j² + k² − (k − j)²) / 2`, a transform is a convolution with a chirp, which may have any longer size. */
function bluestein(n: number): Dft {
  const size = 2 ** Math.ceil(Math.log2(2 * n - 1));
  const [dft, chirp] = [dftOf(size), chirpOf(n)];
  const spectrum = chirpSpectrum(chirp, size, dft);
  const [a, b] = [new Float64Array(2 * size), new Float64Array(2 * size)];
  return (to, from) => {
    multiply(a.fill(0), from, chirp, n, 1);
    dft(b, a);
    // The inverse transform is the conjugate of the conjugate's forward transform.
    multiply(a, b, spectrum, size, -1);
    dft(b, a);
    for (let k = 0; k < n; k++) b[2 * k + 1] *= -1;
    multiply(to, b, chirp, n, 1);
  };
}

function dftOf(n: number): Dft {
  const radices = primeFactors(n);
  return radices.every((radix) => radix <= GREATEST_RADIX) ? cooleyTukey(n, radices) : bluestein(n);
}

/** Transforms row-major planes, or real samples, of `[outer, size, inner]` along the middle dim. */
function alongMiddle(
  from: Float64Array,
  kind: Kind,
  outer: number,
  n: number,
  inner: number,
  sign: number,
): Float64Array {
  const [given, wanted] = [kind === "fromHalf" ? binsOf(n) : n, kind === "toHalf" ? binsOf(n) : n];
  const [fromPlane, toPlane] = [outer * given * inner, outer * wanted * inner];
  const to = new Float64Array(kind === "fromHalf" ? toPlane : 2 * toPlane);
  const [dft, signal, spectrum] = [dftOf(n), new Float64Array(2 * n), new Float64Array(2 * n)];
  for (let row = 0; row < outer * inner; row++) {
    const [block, column] = [Math.floor(row / inner), row % inner];
    for (let j = 0, at = block * given * inner + column; j < given; j++, at += inner) {
      const isReal = kind === "toHalf" || (kind === "fromHalf" && (2 * j) % n === 0);
      signal[2 * j] = from[at];
      signal[2 * j + 1] = isReal ? 0 : sign * from[fromPlane + at];
    }
    for (let j = given; j < n; j++) {
      signal[2 * j] = signal[2 * (n - j)];
      signal[2 * j + 1] = -signal[2 * (n - j) + 1];
    }
    dft(spectrum, signal);
    for (let k = 0, at = block * wanted * inner + column; k < wanted; k++, at += inner) {
      to[at] = spectrum[2 * k];
      const isReal = kind === "toHalf" && (2 * k) % n === 0;
      // Adding 0 turns −0 into 0.
      if (kind !== "fromHalf") to[toPlane + at] = isReal ? 0 : sign * spectrum[2 * k + 1] + 0;
    }
  }
  return to;
}

/** The routine's host function. */
export function transformOnHost(args: Transform & { x: HostArray; result: HostArray; scale: number }): undefined {
  const { x, result, length, scale } = args;
  // Every dim but the one that is being transformed has the size that it has in the spectrum.
  const shape = (args.kind === "toHalf" ? result : x).shape.slice(1);
  let cells: Float64Array = Float64Array.from(x.data);
  for (const { kind, dim } of passesOf(args)) {
    const [outer, inner] = [countOf(shape.slice(0, dim)), countOf(shape.slice(dim + 1))];
    cells = alongMiddle(cells, kind, outer, kind === "complex" ? shape[dim] : length, inner, args.inverse ? -1 : 1);
  }
  for (let i = 0; i < cells.length; i++) result.data[i] = scale * cells[i];
}
