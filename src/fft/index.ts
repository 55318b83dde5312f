/**
 * Fourier and cosine transforms, spectrograms, windows and convolution, for any length and with gradients.
 * @module stridewise/fft
 */

// Everything here calls the methods and backends that the main entry installs.
import "../index.js";

export * from "./convolution.js";
export * from "./cosine.js";
export * from "./fourier.js";
export * from "./frequencies.js";
export * from "./short-time.js";
export type { ComplexResult, FftnOptions, FftOptions, Norm, RealOrComplexResult, RealResult } from "./types.js";
export * from "./windows.js";
