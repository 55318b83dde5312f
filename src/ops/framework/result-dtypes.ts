// The dtypes of results, as TypeScript works them out. core/promotion.ts has the same rules for run time.
//
// They must also work for a type parameter, as in `<D extends "float32" | "float64">(x: Tensor<D>) => x.mm(x)`.
// TypeScript leaves a condition on `D` unresolved, but it does reduce `D & FloatDType` to `D`, and `D & "bool"` to
// `never`. So these types select with intersections and lookups, and their conditions ask what is `never`.
// Only `Result` may stay unresolved, as one type: unresolved parts would multiply along a chain of calls.

import type { Complex, ComplexDType, DType, IfNever, RealDType } from "../../core/dtypes.js";
import type { Tensor } from "../../core/tensor.js";

/**
 * The real floating-point dtypes.
 * @category Data types
 */
export type FloatDType = "float16" | "bfloat16" | "float32" | "float64";

/**
 * The integer dtypes, without `bool`.
 * @category Data types
 */
export type IntegerDType = "uint8" | "int8" | "int16" | "int32" | "int64";

type Exact = "bool" | IntegerDType;
type Inexact = FloatDType | ComplexDType;

/**
 * The dtype of the real and imaginary parts of `D`. For a real dtype, that is `D` itself.
 * @category Data types
 */
export type PartOf<D extends DType> =
  (D & RealDType) | { complex64: "float32"; complex128: "float64" }[D & ComplexDType];

/**
 * The complex dtype whose parts hold the values of `D`. For a complex dtype, that is `D` itself.
 * @category Data types
 */
export type ComplexOf<D extends DType> =
  (D & ComplexDType) | { [R in RealDType]: R extends "float64" ? "complex128" : "complex64" }[D & RealDType];

/**
 * `D`, which TypeScript must not infer from where a result is used. `NoInfer<D>` would do that too, but it stays
 * wrapped around a type parameter, which then no longer reduces.
 * @category Data types
 */
export type Chosen<D extends DType> = [D][IfNever<D & "bool", 0, 0>];

/** The dtypes of the tensors among the operands `X`. */
type DTypesOf<X> = X extends Tensor<infer D> ? D : never;

/** `unknown` if `T` is `never`, and otherwise `never`. A union with `unknown` is settled, whatever else it holds. */
type Lacks<T> = IfNever<T, unknown, never>;

/** What the types say of each operand: that it is inexact, that it may be, or nothing if it is not. */
type KindsOf<X> =
  X extends Tensor<infer D>
    ? IfNever<D & Exact, "inexact", IfNever<D & Inexact, never, "unknown">>
    : X extends Complex
      ? "inexact"
      : never;

/** `true` if some operand is sure to be complex. */
type HasComplex<X> =
  X extends Tensor<infer D>
    ? IfNever<D & ComplexDType, never, IfNever<D & RealDType, true, never>>
    : X extends Complex
      ? true
      : never;

/** `unknown` if the dtype of one of the tensors in `X` includes all of `Wanted`, and otherwise `never`. */
type OneHasAll<X, Wanted> = X extends Tensor<infer D> ? (Wanted[] extends D[] ? unknown : never) : never;

/** `float16` with `bfloat16` gives `float32`. Other floats give one of their own dtypes. */
type OfBothHalves<X, Halves = DTypesOf<X> & ("float16" | "bfloat16")> = unknown extends
  | Lacks<Halves>
  | OneHasAll<X, Halves>
  ? never
  : "float32";

/**
 * The result where some operand is inexact, so that the exact ones have no say. Unless real floats meet complex
 * numbers, it is one of the operands' dtypes. `Plain` are the operands `{ re, im }`.
 */
type InexactResult<X, D extends DType = DTypesOf<X>, Plain = Extract<X, Complex>> = unknown extends
  | Lacks<(D & ComplexDType) | Plain>
  | Lacks<D & FloatDType>
  | OneHasAll<X, D | Plain>
  ? (D & Inexact) | OfBothHalves<X> | IfNever<Plain, never, IfNever<D & Inexact, "complex64", never>>
  : ComplexOf<D & Inexact>;

/** The dtype of `X`, if they are all tensors of one. Otherwise their ranks and values decide. */
type Same<X> = unknown extends OneHasAll<X, X extends Tensor<infer D> ? D : X> ? DTypesOf<X> : DType;

/** The result for the operands `X`. `OfExact` is what exact ones alone give, if that is not their own dtype. */
type Result<X, OfExact extends DType = never> =
  "unknown" extends KindsOf<X>
    ? true extends HasComplex<X>
      ? ComplexDType & Same<X>
      : IfNever<OfExact, Same<X>, DType>
    : "inexact" extends KindsOf<X>
      ? InexactResult<X>
      : IfNever<OfExact, Same<X>, OfExact>;

/**
 * The dtype that operands of the types in the union `X` promote to. Where their ranks or values decide, it is a union
 * of the dtypes that may result, or `DType`.
 * @category Data types
 */
export type Promoted<X> = Result<X>;

/**
 * Like {@link Promoted}, for an operation that makes `float32` of integers.
 * @category Data types
 */
export type Floated<X> = Result<X, "float32">;

/**
 * Like {@link Promoted}, for an operation that adds up or multiplies integers as `int64`.
 * @category Data types
 */
export type Totalled<X> = Result<X, "int64">;
