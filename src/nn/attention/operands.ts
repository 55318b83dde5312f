// What every implementation of attention works on. One item of the batch is one head of keys and values, with the group
// of query heads that share it. Kernels number its queries as rows, by position and then by head.

import type { DType } from "../../core/dtypes.js";
import type { View } from "../../extend/view.js";

/** The operands of one item, as tensors, views or arrays. */
export interface Inputs<T> {
  /** `[heads, queries, size]` */
  readonly q: T;
  /** `[keys, size]` */
  readonly k: T;
  /** `[keys, valueSize]` */
  readonly v: T;
  /** `[heads, queries, keys]`, where any size may be 1. It is boolean, or of the dtype of the sums. */
  readonly mask?: T;
  /** `[]`: how many keys are valid, from 0 to `keys`. */
  readonly length?: T;
  /** `[heads, queries]`: random words, if there is dropout. */
  readonly seeds?: T;
  readonly isCausal: boolean;
  readonly scale: number;
  readonly dropoutP: number;
}

/** With the results of the forward pass, which have the dtype of the sums. */
export interface Forward<T> extends Inputs<T> {
  /** `[heads, queries, valueSize]` */
  readonly out: T;
  /**
   * `[heads, queries, 2]`: each row's greatest score, and its sum of `exp(score − greatest)`. As one logarithm they
   * would lose the sum beside a mask of −1e9.
   */
  readonly stats: T;
}

/** With the gradient of `out`, and the results of the backward pass. */
export interface Backward<T> extends Forward<T> {
  readonly grad: T;
  readonly dq: T;
  readonly dk: T;
  readonly dv: T;
}

/** The dtypes in which attention is computed. */
export type SumType = "float32" | "float64";

/** The dtype of the sums, for inputs of `dtype`. */
export const sumTypeOf = (dtype: DType): SumType => (dtype === "float64" ? dtype : "float32");

/** The greatest score starts from the lowest finite number, so that a row of −Infinity gives zeros and not NaN. */
export const LOWEST: Readonly<Record<SumType, number>> = {
  float32: -3.4028234663852886e38,
  float64: -Number.MAX_VALUE,
};

/** Those of the optional inputs that were given. The mask stays put along its dims of size 1. */
export function optionalViews({ mask, length, seeds }: Inputs<View>): Record<string, View> {
  const strides = mask?.strides.map((stride, dim) => (mask.shape[dim] === 1 ? 0 : stride));
  return { ...(mask && { mask: mask.with({ strides }) }), ...(length && { length }), ...(seeds && { seeds }) };
}
