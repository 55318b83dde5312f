// Fourier transforms.

import type { Size } from "./random.js";
import { type InputSpec, inGroup, type Task, type Workload } from "./workload.js";

/** What is left of `n` without the factors that PFFFT has. */
const roughPartOf = (n: number): number => {
  const factor = [2, 3, 5].find((prime) => n % prime === 0);
  return factor ? roughPartOf(n / factor) : n;
};

const suitsPffft = (length: number): boolean => length % 32 === 0 && roughPartOf(length) === 1;

function isPrime(n: number): boolean {
  for (let divisor = 2; divisor * divisor <= n; divisor++) if (n % divisor === 0) return false;
  return true;
}

function firstFrom(least: number, suits: (length: number) => boolean): number {
  let length = least;
  while (!suits(length)) length++;
  return length;
}

const partsOf = <T>({ real, imag }: { real: T; imag: T }): T[] => [real, imag];

function rfft(name: string, shape: number[], dim = -1, dtype: InputSpec["dtype"] = "float32"): Task {
  const isPlain = dim === -1 && dtype === "float32";
  // Two peers take n² steps for a prime length, which here would be minutes.
  const isQuadratic = isPrime(shape[shape.length - 1]) && dim === -1;
  return {
    name,
    inputs: [{ shape, dtype }],
    complexResult: true,
    stridewise: ({ fft }, x) => fft.rfft(x, dim),
    pffft: isPlain && suitsPffft(shape[shape.length - 1]) ? "rfft" : undefined,
    numpy: (np, x) => np.fft.rfft(x, undefined, dim),
    jax: isQuadratic ? undefined : (np, x) => partsOf(np.fft.rfft(x, dim)),
    tfjs: isPlain && !isQuadratic ? (tf, x) => tf.tidy(() => tf.spectral.rfft(x)) : undefined,
    tfjsNeedsGpu: true,
  };
}

const rfft2 = (shape: number[]): Task => ({
  name: "rfft2",
  inputs: [shape],
  complexResult: true,
  stridewise: ({ fft }, x) => fft.rfft2(x),
  numpy: (np, x) => np.fft.rfft2(x),
  jax: (np, x) => partsOf(np.fft.rfft2(x)),
});

const irfft = (name: string, rows: number[], length: number): Task => ({
  name,
  inputs: [{ shape: [...rows, length / 2 + 1], complex: true }],
  stridewise: ({ fft }, z) => fft.irfft(z),
  pffft: "irfft",
  numpy: (np, z) => np.fft.irfft(z),
  jax: (np, real, imag) => np.fft.irfft({ real, imag }),
});

const complexFft = (name: string, shape: number[]): Task => ({
  name,
  inputs: [{ shape, complex: true }],
  complexResult: true,
  stridewise: ({ fft }, z) => fft.fft(z),
  pffft: "fft",
  numpy: (np, z) => np.fft.fft(z),
  jax: (np, real, imag) => partsOf(np.fft.fft({ real, imag })),
});

/** A long row has a length that PFFFT takes, since otherwise the best peer would not run. */
export const signals = (size: Size): Workload[] =>
  inGroup("signals", [
    rfft("rfft, one long row", [firstFrom(size(2 ** 18), suitsPffft)]),
    rfft("rfft, rows of 1024", [size(500), 1024]),
    rfft("rfft, rows of 480", [size(1000), 480]),
    rfft("rfft, rows of a prime length", [size(12), firstFrom(size(10_000), isPrime)]),
    rfft2([size(512), size(384)]),
  ]);

export const spectra = (size: Size): Workload[] =>
  inGroup("spectra", [
    rfft("rfft, one short row", [1024]),
    rfft("rfft, one row of a middling length", [firstFrom(size(2 ** 14), suitsPffft)]),
    // For a prime of some 200,000, numpy-ts gives wrong bins, and so nobody would confirm ours.
    rfft("rfft, one row of a prime length", [firstFrom(size(50_000), isPrime)]),
    rfft("rfft, tiny rows", [size(50_000), 8]),
    rfft("rfft, rows of an odd length", [size(1000), 441]),
    rfft("rfft along dim 0", [1024, size(500)], 0),
    rfft("rfft, float64", [size(500), 1024], -1, "float64"),
    irfft("irfft, one long row", [], firstFrom(size(2 ** 18), suitsPffft)),
    irfft("irfft, rows of 1024", [size(500)], 1024),
    complexFft("fft, one long row", [firstFrom(size(2 ** 17), suitsPffft)]),
    complexFft("fft, rows of 512", [size(500), 512]),
  ]);
