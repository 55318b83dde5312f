// What the functions of this entry ask of their arguments, and the dtype in which they compute.

import type { DType } from "../core/dtypes.js";
import { complexTypeOf, isFloat, partTypeOf } from "../core/dtypes.js";
import { show, TensorError } from "../core/errors.js";
import { asFloat, promote } from "../core/promotion.js";
import { Tensor } from "../core/tensor.js";
import { mapValues } from "../extend/fields.js";
import { eye } from "../index.js";
import type { Call } from "../ops/framework/call.js";
import type { Parser } from "../ops/framework/parsers.js";
import { anyTensor, flag, optional, tensor } from "../ops/framework/parsers.js";
import { typed, widened } from "../ops/framework/widening.js";

function matricesAmong(parse: Parser<Tensor>, areSquare: boolean): Parser<Tensor> {
  return (op, name, value) => {
    const x = parse(op, name, value);
    if (x.ndim >= 2 && (!areSquare || x.size(-1) === x.size(-2))) return x;
    const wanted = x.ndim < 2 ? "a matrix" : "a square matrix";
    throw new TensorError(op, `${name} has shape ${show(x.shape)}; give ${wanted}, or a batch of them`);
  };
}

/** A real tensor `[…, m, n]`, and one of `[…, n, n]`. */
export const matrices: Parser<Tensor> = /* @__PURE__ */ matricesAmong(tensor, false);
export const squares: Parser<Tensor> = /* @__PURE__ */ matricesAmong(tensor, true);

/** The same, for tensors that may be complex. */
export const anyMatrices: Parser<Tensor> = /* @__PURE__ */ matricesAmong(anyTensor, false);
export const anySquares: Parser<Tensor> = /* @__PURE__ */ matricesAmong(anyTensor, true);

/** Options that are true or false. */
export const offByDefault: Parser<boolean> = /* @__PURE__ */ optional(flag, false);
export const onByDefault: Parser<boolean> = /* @__PURE__ */ optional(flag, true);

/** Refuses a `b` that does not fit `a·x = b`, or if not `left`, `x·a = b`. */
export function checkSystem(call: Call, a: Tensor, b: Tensor, left = true): void {
  if (b.shape.at(left ? -2 : -1) === a.size(-1)) return;
  const remedy = `give b ${a.size(-1)} cells along its ${left ? "last dim but one" : "last dim"}`;
  call.refuse(`a matrix of ${show(a.shape)} does not fit a b of ${show(b.shape)}; ${remedy}`);
}

/** The `[m, n]` identity, with the dtype and backend of the second argument. */
export function identity(m: number, { dtype, backend }: Tensor, n = m): Tensor {
  return eye(m, n, { dtype, backend });
}

/** The diagonal of each matrix, as a view. */
export function diagonalOf(a: Tensor): Tensor {
  return a.diagonal({ dim1: -2, dim2: -1 });
}

/** The gap between 1 and the next number of a dtype that this entry computes in. */
export function epsilonOf(dtype: DType): number {
  return dtype === "float64" ? 2 ** -52 : 2 ** -23;
}

/**
 * Calls `compute` with `inputs` as `float32` or `float64`, and gives its float results the precision that the inputs
 * promote to. Integers count as the default float. Complex inputs stay complex, and real ones stay real.
 */
export function inFloats<R extends Tensor | Readonly<Record<string, Tensor>>>(
  inputs: readonly Tensor[],
  compute: (...inputs: Tensor[]) => R,
): R {
  const dtype = asFloat(partTypeOf(inputs.map((x) => x.dtype).reduce(promote)));
  const results = compute(
    ...inputs.map((x) => (x.isComplex() ? typed(x, complexTypeOf(dtype)) : widened(typed(x, dtype)))),
  );
  const rounded = (x: Tensor): Tensor => (isFloat(x.dtype) ? typed(x, dtype) : x);
  return (results instanceof Tensor ? rounded(results) : mapValues(results, rounded)) as R;
}
