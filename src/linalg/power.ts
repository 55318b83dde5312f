// Whole powers of a matrix.

import { isInexact } from "../core/dtypes.js";
import type { Tensor } from "../core/tensor.js";
import { operation } from "../ops/framework/operation.js";
import * as arg from "../ops/framework/parsers.js";
import type { Promoted } from "../ops/framework/types.js";
import { invertingFor } from "./inversion.js";
import { anySquares, identity, inFloats } from "./operands.js";

const invert = /* @__PURE__ */ invertingFor("matrixPower");

/** `aⁿ` for a positive `n`, by squaring. */
function raised(a: Tensor, n: number): Tensor {
  if (n === 1) return a;
  const even = raised(a.matmul(a), Math.floor(n / 2));
  return n % 2 === 0 ? even : even.matmul(a);
}

/**
 * Each real or complex matrix of `[…, m, m]` to the whole power `n`, in the same shape. Integers stay integers, and
 * wrap as they do in `matmul`. A negative `n` gives a power of the inverse, which integers do not have.
 *
 * @example
 * ```ts
 * import { matrixPower } from "stridewise/linalg";
 *
 * console.log(matrixPower(sw.tensor([[1, 1], [1, 0]]), 10).toArray()); // [[89, 55], [55, 34]]
 * ```
 * @throws {@link TensorError} if `a` is not square, or if `n` is negative and `a` is singular or holds integers.
 * @category Matrix functions
 */
export const matrixPower: <A extends Tensor>(a: A, n: number) => Tensor<Promoted<A>> = /* @__PURE__ */ operation({
  name: "matrixPower",
  positional: { a: anySquares, n: arg.integer },
  repeatable: true,
  run({ a, n }, call) {
    if (n === 1) return a.clone();
    // Writing over a copy gives the identity a history, whose gradient is zero.
    if (n === 0) return a.clone().copy_(identity(a.size(-1), a));
    if (isInexact(a.dtype)) return inFloats([a], (a) => raised(n > 0 ? a : invert(a), Math.abs(n)));
    return n > 0
      ? raised(a, n)
      : call.refuse(`the inverse of ${a.dtype} is not whole; convert a to floats with astype`);
  },
});
