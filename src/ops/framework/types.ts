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
export interface OutOptions {
  /** Takes the result, and is returned. It may be any view that already has the result's shape. */
  readonly out?: Tensor;
}

/**
 * The option of keeping reduced dims.
 * @category Options
 */
export interface KeepdimOptions {
  /** Whether each reduced dim stays, with size 1. */
  readonly keepdim?: boolean;
}

/**
 * The option of computing in another dtype.
 * @category Options
 */
export interface DTypeOptions {
  /** The dtype that each value is cast to first, and that the result has. */
  readonly dtype?: DType;
}

/**
 * Where a new tensor goes, and as what.
 * @category Options
 */
export interface CreationOptions<D extends DType = DType> {
  readonly dtype?: D;
  /** The name of a backend that has started; by default the one that `setBackend` chose. */
  readonly backend?: string;
  /** Whether it is a leaf that collects gradients. */
  readonly requiresGrad?: boolean;
}

/** @inline */
export type Unary = (x: Operand, options?: OutOptions) => Tensor;
/** @inline */
export type Binary = (x: Operand, other: Operand, options?: OutOptions) => Tensor;
/** @inline */
export type Predicate = (x: Operand, options?: OutOptions) => Tensor<"bool">;
/** @inline */
export type Comparison = (x: Operand, other: Operand, options?: OutOptions) => Tensor<"bool">;
