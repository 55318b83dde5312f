// The rest of the Array API standard's `linalg`, which needs no factorization.

import type { DType } from "../core/dtypes.js";
import type { Tensor } from "../core/tensor.js";
import { operation } from "../ops/framework/operation.js";
import * as arg from "../ops/framework/parsers.js";
import type { Chosen, DTypeOptions, Totalled } from "../ops/framework/types.js";
import { anyMatrices } from "./operands.js";

export { cross, matmul, norm as vectorNorm, outer, tensordot, vecdot } from "../index.js";

const offset = /* @__PURE__ */ arg.optional(arg.integer, 0);

/**
 * The option of taking another diagonal than the main one.
 * @category Options
 */
export interface OffsetOptions {
  /** How far above the main diagonal it lies. A negative one lies below. */
  readonly offset?: number | undefined;
}

/**
 * A view of the diagonal of each matrix of `[…, m, n]`, which for the main one is `[…, min(m, n)]`. The main entry's
 * `diagonal` takes the first two dims instead.
 *
 * @example
 * ```ts
 * import { diagonal } from "stridewise/linalg";
 *
 * console.log(diagonal(sw.arange(8).view([2, 2, 2])).toArray()); // [[0, 3], [4, 7]]
 * ```
 * @throws {@link TensorError} if `a` has fewer than two dims.
 * @category Products
 */
export const diagonal: <D extends DType>(a: Tensor<D>, options?: OffsetOptions) => Tensor<D> =
  /* @__PURE__ */ operation({
    name: "diagonal",
    positional: { a: anyMatrices },
    options: { offset },
    run: ({ a, offset }) => a.diagonal({ offset, dim1: -2, dim2: -1 }),
  });

/**
 * The sum of the diagonal of each matrix of `[…, m, n]`, as `[…]`.
 *
 * @example
 * ```ts
 * import { trace } from "stridewise/linalg";
 *
 * console.log(trace(sw.ones([3, 2, 2])).toArray()); // [2, 2, 2]
 * ```
 * @throws {@link TensorError} if `a` has fewer than two dims.
 * @category Products
 */
export const trace: <A extends Tensor, E extends DType = Totalled<A>>(
  a: A,
  options?: OffsetOptions & DTypeOptions<E>,
) => Tensor<Chosen<E>> = /* @__PURE__ */ operation({
  name: "trace",
  positional: { a: anyMatrices },
  options: { offset, dtype: /* @__PURE__ */ arg.optional(arg.anyDType) },
  run: ({ a, offset, dtype }) => a.diagonal({ offset, dim1: -2, dim2: -1 }).sum(-1, { dtype }),
});

/**
 * A view of each matrix of `[…, m, n]` transposed, as `[…, n, m]`. It is `a.mT`, and does not conjugate.
 *
 * @example
 * ```ts
 * import { matrixTranspose } from "stridewise/linalg";
 *
 * console.log(matrixTranspose(sw.ones([5, 2, 3])).shape); // [5, 3, 2]
 * ```
 * @throws {@link TensorError} if `a` has fewer than two dims.
 * @category Products
 */
export const matrixTranspose: <D extends DType>(a: Tensor<D>) => Tensor<D> = /* @__PURE__ */ operation({
  name: "matrixTranspose",
  positional: { a: anyMatrices },
  run: ({ a }) => a.mT,
});
