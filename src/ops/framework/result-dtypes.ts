// The dtypes of results, as TypeScript works them out. core/promotion.ts has the same rules for run time.
//
// They must also work for a type parameter, as in `<D extends "float32" | "float64">(x: Tensor<D>) => x.mm(x)`.
// TypeScript leaves a condition on `D` unresolved, but it does reduce `D & FloatDType` to `D`, and `D & "bool"` to
// `never`. So these types select with intersections and lookups, and their conditions ask what is `never`.
// What does not reduce must stay one unresolved type, because unresolved parts multiply along a chain of calls.

import type { Complex, ComplexDType, DType, IfNever, Lacks, RealDType, Scalar } from "../../core/dtypes.js";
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
type Parts = { [D in DType]: D extends "complex64" ? "float32" : D extends "complex128" ? "float64" : D };
type Complexes = { [D in DType]: D extends "float64" | "complex128" ? "complex128" : "complex64" };

/** `unknown` if `D` is all real or all complex, so that an intersection with either kind reduces. */
type IsOfOneKind<D extends DType> = Lacks<D & ComplexDType> | Lacks<D & RealDType>;

/**
 * The dtype of the real and imaginary parts of `D`. For a real dtype, that is `D` itself.
 * @category Data types
 */
export type PartOf<D extends DType> =
  unknown extends IsOfOneKind<D> ? (D & RealDType) | Parts[D & ComplexDType] : Parts[D];

/**
 * The complex dtype whose parts hold the values of `D`. For a complex dtype, that is `D` itself.
 * @category Data types
 */
export type ComplexOf<D extends DType> =
  unknown extends IsOfOneKind<D> ? (D & ComplexDType) | Complexes[D & RealDType] : Complexes[D];

/**
 * `D`, which TypeScript must not infer from where a result is used. `NoInfer<D>` would do that too, but it stays
 * wrapped around a type parameter, which then no longer reduces.
 * @category Data types
 */
export type Chosen<D extends DType> = [D][IfNever<D & "bool", 0, 0>];

/** The dtypes of the tensors among the operands `X`. */
type DTypesOf<X> = X extends Tensor<infer D> ? D : never;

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

/** `unknown` if `D` includes all of `Wanted`, and otherwise `never`. As arrays, type parameters can be compared. */
type Includes<D, Wanted> = Wanted[] extends D[] ? unknown : never;

/** `unknown` if a tensor in `X` may have all of the dtypes `Wanted`. */
type OneHasAll<X, Wanted> = X extends Tensor<infer D> ? Includes<D, Wanted> : never;

/** `float16` with `bfloat16` gives `float32`. Other floats give one of their own dtypes. */
type OfBothHalves<X, Halves = DTypesOf<X> & ("float16" | "bfloat16")> = unknown extends
  | Lacks<Halves>
  | OneHasAll<X, Halves>
  ? never
  : "float32";

/** `unknown` unless real floats meet complex numbers among `X`. `Plain` are the operands `{ re, im }`. */
type Unmixed<X, D extends DType = DTypesOf<X>, Plain = Extract<X, Complex>> =
  Lacks<(D & ComplexDType) | Plain> | Lacks<D & FloatDType> | OneHasAll<X, D | Plain>;

/**
 * The result where some operand is inexact, so that the exact ones have no say. Unless real floats meet complex
 * numbers, it is one of the operands' dtypes. `Plain` are the operands `{ re, im }`.
 */
type InexactResult<X, D extends DType = DTypesOf<X>, Plain = Extract<X, Complex>> =
  unknown extends Unmixed<X>
    ? (D & Inexact) | OfBothHalves<X> | IfNever<Plain, never, IfNever<D & Inexact, "complex64", never>>
    : (D & ComplexDType) | Complexes[D & FloatDType];

/** The dtype of `X`, if they are all tensors of one. Otherwise their ranks and values decide. */
type Same<X> = unknown extends OneHasAll<X, X extends Tensor<infer D> ? D : X> ? DTypesOf<X> : DType;

/** The dtype of each tensor in `X`, with the inexact ones taken as one. */
type ExactOr<X> = X extends Tensor<infer D> ? IfNever<D & Exact, "inexact", D> : "plain";

/** `unknown` unless `X` are inexact tensors, or tensors of one dtype. That holds for `Tensor<D>`, whatever `D` is. */
type Differ<X, All = ExactOr<X>> = X extends Tensor<infer _> ? Lacks<Includes<ExactOr<X>, All>> : unknown;

/** `never` if the result simply has the dtype of one of the operands. */
type NeedsRules<X> = Differ<X> | Lacks<Unmixed<X>> | IfNever<OfBothHalves<X>, never, unknown>;

/**
 * The result for the operands `X`. `OfExact` is what exact ones alone give, if that is not their own dtype.
 * If `X` has every kind of plain value, an operand is `any` or `AnyOperand`, and so need not be complex.
 */
type Result<X, OfExact extends DType = never> = Scalar | Complex extends X
  ? DType
  : "unknown" extends KindsOf<X>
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
export type Promoted<X> = unknown extends NeedsRules<X> ? Result<X> : DTypesOf<X>;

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
