// The options and result types that the transforms share.

import type { DType } from "../core/dtypes.js";
import type { Tensor } from "../core/tensor.js";
import type { Dims } from "../ops/framework/types.js";

/**
 * The complex dtype of a transform of the dtypes in the union `D`: `complex128` if one has 64-bit floats, and otherwise
 * `complex64`.
 * @category Fourier transforms
 */
export type ComplexResult<D extends DType> = DType extends D
  ? "complex64" | "complex128"
  : [Extract<D, "float64" | "complex128">] extends [never]
    ? "complex64"
    : "complex128";

/**
 * Like {@link ComplexResult}, for a transform whose result is real.
 * @category Fourier transforms
 */
export type RealResult<D extends DType> = DType extends D
  ? "float32" | "float64"
  : [Extract<D, "float64" | "complex128">] extends [never]
    ? "float32"
    : "float64";

/**
 * {@link ComplexResult} if one of `D` is complex, and otherwise {@link RealResult}.
 * @category Fourier transforms
 */
export type RealOrComplexResult<D extends DType> = DType extends D
  ? DType
  : [Extract<D, "complex64" | "complex128">] extends [never]
    ? RealResult<D>
    : ComplexResult<D>;

/**
 * Which of a transform and its inverse is divided by the number of samples: the inverse for `"backward"`, the transform
 * for `"forward"`, and for `"ortho"` both, by its square root.
 * @category Options
 */
export type Norm = "backward" | "forward" | "ortho";

/**
 * The options of a transform along one dim.
 * @category Options
 */
export interface FftOptions {
  /** The length of the signal. The input is first cut, or padded with zeros, to suit it. */
  readonly n?: number | undefined;
  /** `"backward"` by default. */
  readonly norm?: Norm | undefined;
}

/**
 * The options of a transform along several dims.
 * @category Options
 */
export interface FftnOptions {
  /** The length of the signal along each dim, or −1 for the input's size. The input is first cut or padded to suit. */
  readonly s?: readonly number[] | undefined;
  /** `"backward"` by default. */
  readonly norm?: Norm | undefined;
}

/** @inline */
export type ToComplex = {
  <D extends DType>(x: Tensor<D>, dim?: number, options?: FftOptions): Tensor<ComplexResult<D>>;
  <D extends DType>(x: Tensor<D>, options: FftOptions): Tensor<ComplexResult<D>>;
};
/** @inline */
export type ToReal = {
  <D extends DType>(x: Tensor<D>, dim?: number, options?: FftOptions): Tensor<RealResult<D>>;
  <D extends DType>(x: Tensor<D>, options: FftOptions): Tensor<RealResult<D>>;
};
/** @inline */
export type ToComplexOverDims = {
  <D extends DType>(x: Tensor<D>, dim?: Dims, options?: FftnOptions): Tensor<ComplexResult<D>>;
  <D extends DType>(x: Tensor<D>, options: FftnOptions): Tensor<ComplexResult<D>>;
};
/** @inline */
export type ToRealOverDims = {
  <D extends DType>(x: Tensor<D>, dim?: Dims, options?: FftnOptions): Tensor<RealResult<D>>;
  <D extends DType>(x: Tensor<D>, options: FftnOptions): Tensor<RealResult<D>>;
};
