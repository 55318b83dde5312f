// The signatures and options that many operations share.

import type { DType } from "../../core/dtypes.js";
import type { Tensor } from "../../core/tensor.js";
import type { Operand } from "./formula.js";

/**
 * One dim or several. Negative ones count from the end.
 * @category Tensors
 */
export type Dims = number | readonly number[];

/**
 * The option of writing to an existing tensor.
 * @category Options
 */
export interface OutOptions<E extends DType = DType> {
  /**
   * The tensor to write the result to, which is also returned. It may be any view that already has the result's shape.
   */
  readonly out?: Tensor<E> | undefined;
}

/**
 * The option of keeping reduced dims.
 * @category Options
 */
export interface KeepdimOptions {
  /** Whether each reduced dim stays, with size 1. */
  readonly keepdim?: boolean | undefined;
}

/**
 * The option of computing in another dtype.
 * @category Options
 */
export interface DTypeOptions<E extends DType = DType> {
  /** The dtype that each value is cast to first, and that the result has. */
  readonly dtype?: E | undefined;
}

/**
 * The dtype and backend of a new tensor, and whether it requires a gradient.
 * @category Options
 */
export interface CreationOptions<D extends DType = DType> {
  readonly dtype?: D | undefined;
  /** The name of a backend that has started; by default the one that `setBackend` chose. */
  readonly backend?: string | undefined;
  /** Whether it is a leaf that collects gradients. */
  readonly requiresGrad?: boolean | undefined;
}

/** @inline */
type Float = "float16" | "bfloat16" | "float32" | "float64";
/**
 * `D` if it is one dtype, and otherwise any.
 * @inline
 */
type Sole<D, All = D> = D extends DType ? ([All] extends [D] ? D : DType) : never;
/** @inline */
type Hints<X> = X extends Tensor<infer D> ? Sole<D> : never;

/**
 * The dtype that operands of the types in the union `X` promote to. It is `DType` where their ranks or values decide.
 * @category Tensors
 */
export type Promoted<X> =
  DType extends Hints<X>
    ? DType
    : [Hints<X> & Float] extends [never]
      ? [X] extends [Tensor]
        ? Sole<Hints<X>>
        : DType
      : Sole<Hints<X> & Float>;

/**
 * Like {@link Promoted}, for an operation that makes integers `float32`.
 * @category Tensors
 */
export type Floated<X> = DType extends Hints<X> ? DType : [Hints<X> & Float] extends [never] ? "float32" : Promoted<X>;

/**
 * Like {@link Promoted}, for an operation that adds up or multiplies integers as `int64`.
 * @category Tensors
 */
export type Totalled<X> = DType extends Hints<X> ? DType : [Hints<X> & Float] extends [never] ? "int64" : Promoted<X>;

// `E` is the result's dtype. It follows from the operands, unless `out` or `dtype` names another.

/** @inline */
export type Unary = <X extends Operand, E extends DType = Promoted<X>>(
  x: X,
  options?: OutOptions<E>,
) => Tensor<NoInfer<E>>;
/** @inline */
export type FloatUnary = <X extends Operand, E extends DType = Floated<X>>(
  x: X,
  options?: OutOptions<E>,
) => Tensor<NoInfer<E>>;
/** @inline */
export type Binary = <X extends Operand, Y extends Operand, E extends DType = Promoted<X | Y>>(
  x: X,
  other: Y,
  options?: OutOptions<E>,
) => Tensor<NoInfer<E>>;
/** @inline */
export type FloatBinary = <X extends Operand, Y extends Operand, E extends DType = Floated<X | Y>>(
  x: X,
  other: Y,
  options?: OutOptions<E>,
) => Tensor<NoInfer<E>>;
/** @inline */
export type Predicate = <E extends DType = "bool">(x: Operand, options?: OutOptions<E>) => Tensor<NoInfer<E>>;
/** @inline */
export type Comparison = <E extends DType = "bool">(
  x: Operand,
  other: Operand,
  options?: OutOptions<E>,
) => Tensor<NoInfer<E>>;
