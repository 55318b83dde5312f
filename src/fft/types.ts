// The options and result types that the transforms share.

import type { ComplexDType, DType, Lacks, RealDType } from "../core/dtypes.js";
import type { Tensor } from "../core/tensor.js";
import type { ComplexOf, Dims } from "../ops/framework/types.js";

/** The floats that a transform of each dtype computes in. */
type Precisions = { [D in DType]: D extends "float64" | "complex128" ? "float64" : "float32" };

/** Of two dtypes of one kind, `Wide` if either is that. The intersections keep a type parameter as it is. */
type Wider<D, E, Wide> = (D & E) | ((D | E) & Wide);

/**
 * The dtype of a real result from inputs of the dtypes `D` and `E`: `float64` if one has 64-bit floats, and otherwise
 * `float32`.
 * @category Fourier transforms
 */
export type RealResult<D extends DType, E extends DType = D> =
  unknown extends Lacks<(D | E) & Exclude<DType, "float32" | "float64">>
    ? Wider<D, E, "float64">
    : Wider<Precisions[D], Precisions[E], "float64">;

/**
 * Like {@link RealResult}, for a transform whose result is complex.
 * @category Fourier transforms
 */
export type ComplexResult<D extends DType, E extends DType = D> =
  unknown extends Lacks<(D | E) & RealDType> ? Wider<D, E, "complex128"> : ComplexOf<RealResult<D, E>>;

/**
 * {@link ComplexResult} if `D` or `E` is complex, and otherwise {@link RealResult}.
 * @category Fourier transforms
 */
export type RealOrComplexResult<D extends DType, E extends DType = D> =
  unknown extends Lacks<(D | E) & ComplexDType>
    ? RealResult<D, E>
    : unknown extends Lacks<D & RealDType> | Lacks<E & RealDType>
      ? ComplexResult<D, E>
      : DType;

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
  /** The length of the signal along each dim, or −1 for the default. The input is first cut or padded to suit. */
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
