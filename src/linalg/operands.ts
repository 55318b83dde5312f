// What the functions of this entry ask of their arguments, and the dtype in which they compute.

import type { DType } from "../core/dtypes.js";
import { isFloat } from "../core/dtypes.js";
import { show, TensorError } from "../core/errors.js";
import { asFloat, promote } from "../core/promotion.js";
import { Tensor } from "../core/tensor.js";
import { mapValues } from "../extend/fields.js";
import type { Parser } from "../ops/framework/parsers.js";
import { tensor } from "../ops/framework/parsers.js";
import { typed, widened } from "../ops/framework/widening.js";

/** A tensor `[…, m, n]`. */
export const matrices: Parser<Tensor> = (op, name, value) => {
  const x = tensor(op, name, value);
  if (x.ndim >= 2) return x;
  throw new TensorError(op, `${name} has shape ${show(x.shape)}; give a matrix, or a batch of them`);
};

/** A tensor `[…, n, n]`. */
export const squares: Parser<Tensor> = (op, name, value) => {
  const x = matrices(op, name, value);
  if (x.size(-1) === x.size(-2)) return x;
  throw new TensorError(op, `${name} has shape ${show(x.shape)}; give a square matrix, or a batch of them`);
};

/** The gap between 1 and the next number of a dtype that this entry computes in. */
export function epsilonOf(dtype: DType): number {
  return dtype === "float64" ? 2 ** -52 : 2 ** -23;
}

/**
 * Calls `compute` with `inputs` as `float32` or `float64`, and gives its float results the dtype that the inputs promote
 * to. Integers count as the default float.
 */
export function inFloats<R extends Tensor | Readonly<Record<string, Tensor>>>(
  inputs: readonly Tensor[],
  compute: (...inputs: Tensor[]) => R,
): R {
  const dtype = asFloat(inputs.map((x) => x.dtype).reduce(promote));
  const results = compute(...inputs.map((x) => widened(typed(x, dtype))));
  const rounded = (x: Tensor): Tensor => (isFloat(x.dtype) ? typed(x, dtype) : x);
  return (results instanceof Tensor ? rounded(results) : mapValues(results, rounded)) as R;
}
