// The signatures and options that many operations share.

import type { DType } from "../../core/dtypes.js";
import type { Tensor } from "../../core/tensor.js";
import type { AnyOperand } from "./formula.js";
import type { Chosen, Floated, Promoted } from "./result-dtypes.js";

export type * from "./result-dtypes.js";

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

// `E` is the result's dtype. It follows from the operands, unless `out` or `dtype` names another.
// Those that are real only take `AnyOperand` too: a call such as `x[name](y)` needs equal type parameters.

/** @inline */
export type Unary = <X extends AnyOperand, E extends DType = Promoted<X>>(
  x: X,
  options?: OutOptions<E>,
) => Tensor<Chosen<E>>;
/** @inline */
export type FloatUnary = <X extends AnyOperand, E extends DType = Floated<X>>(
  x: X,
  options?: OutOptions<E>,
) => Tensor<Chosen<E>>;
/** @inline */
export type Binary = <X extends AnyOperand, Y extends AnyOperand, E extends DType = Promoted<X | Y>>(
  x: X,
  other: Y,
  options?: OutOptions<E>,
) => Tensor<Chosen<E>>;
/** @inline */
export type FloatBinary = <X extends AnyOperand, Y extends AnyOperand, E extends DType = Floated<X | Y>>(
  x: X,
  other: Y,
  options?: OutOptions<E>,
) => Tensor<Chosen<E>>;
/** @inline */
export type Predicate = <E extends DType = "bool">(x: AnyOperand, options?: OutOptions<E>) => Tensor<Chosen<E>>;
/** @inline */
export type Comparison = <E extends DType = "bool">(
  x: AnyOperand,
  other: AnyOperand,
  options?: OutOptions<E>,
) => Tensor<Chosen<E>>;
