// Products of vectors and matrices.

import type { Complex, DType, Scalar } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import { promote, widenedFor } from "../core/promotion.js";
import type { Tensor } from "../core/tensor.js";
import { isHalf } from "../kernels/conversions.js";
import type { Shape } from "../views/shape.js";
import { broadcastsTo, countOf, picked, upTo } from "../views/shape.js";
import { addcmul, mul } from "./arithmetic.js";
import { broadcastTensors } from "./broadcasting.js";
import type { Call } from "./framework/call.js";
import { factorOf } from "./framework/elementwise.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import type { GradientRules } from "./framework/rules.js";
import { roundsOnce, scaled } from "./framework/rules.js";
import type { Chosen, OutOptions, Promoted } from "./framework/types.js";
import { typed, widened } from "./framework/widening.js";
import { product } from "./lowering/product.js";

/**
 * The options of the operations that add a product to a tensor.
 * @category Options
 */
export interface ProductOptions<E extends DType = DType> extends OutOptions<E> {
  /** Multiplies `x`; 1 by default. If it is 0, NaN in `x` is ignored. */
  readonly beta?: Scalar | Complex | undefined;
  /** Multiplies the product; 1 by default. */
  readonly alpha?: Scalar | Complex | undefined;
}

/** @inline */
export type Product = <X extends Tensor, Y extends Tensor, E extends DType = Promoted<X | Y>>(
  x: X,
  other: Y,
  options?: OutOptions<E>,
) => Tensor<Chosen<E>>;
/** @inline */
export type AddedProduct = <
  X extends Tensor,
  Y extends Tensor,
  Z extends Tensor,
  E extends DType = Promoted<X | Y | Z>,
>(
  x: X,
  a: Y,
  b: Z,
  options?: ProductOptions<E>,
) => Tensor<Chosen<E>>;

type Ranks = readonly [number, number];

function checkRanks(call: Call, a: Tensor, b: Tensor, ranks: Ranks): void {
  const cannot = (): string => `cannot multiply ${show(a.shape)} by ${show(b.shape)}`;
  if (a.ndim !== ranks[0] || b.ndim !== ranks[1])
    call.refuse(`${cannot()}; give a ${ranks[0]}-D and a ${ranks[1]}-D tensor, or use matmul`);
  if (ranks[0] === 3 && a.size(0) !== b.size(0)) call.refuse(`${cannot()}; give equally many matrices, or use matmul`);
}

/** The gradient of a product, with the dim of size 1 that each vector among its factors stood for. */
function asMatrices(grad: Tensor, leftRank: number, rightRank: number): Tensor {
  const columns = rightRank === 1 ? grad.unsqueeze(-1) : grad;
  return leftRank === 1 ? columns.unsqueeze(-2) : columns;
}

/**
 * `a @ b`, for the gradient of a factor with batch dims `batch`. Where that factor was broadcast, the batch becomes a
 * longer inner dim, so that no matrix is made for each item. That may take copies of `a` and `b`, so where those would
 * be the larger, the sum is left to the engine, unless it would be a sum of values rounded to 16 bits.
 */
function summedProduct(a: Tensor, b: Tensor, batch: Shape): Tensor {
  const rank = Math.max(a.ndim, b.ndim) - 2;
  if (rank === 0) return a.matmul(b);
  const sizeOf = (shape: Shape, d: number): number => shape[d + shape.length - rank] ?? 1;
  const [left, right] = [a, b].map(({ shape }) => upTo(rank).map((d) => sizeOf(shape.slice(0, -2), d)));
  const shared = upTo(rank).filter((d) => sizeOf(batch, d) === 1 && left[d] !== 1 && right[d] !== 1);
  if (shared.length === 0) return a.matmul(b);
  const [rows, inner, columns] = [a.size(-2), a.size(-1), b.size(-1)];
  const needsNoCopy = batch.length === 0 && b.isContiguous() && a.transpose(-1, -2).isContiguous();
  if (!needsNoCopy && !isHalf(a.dtype) && rows * columns <= (rows + columns) * inner) return a.matmul(b);

  const kept = upTo(rank).filter((d) => !shared.includes(d));
  const length = countOf(picked(left, shared)) * inner;
  const stacked = (factor: Tensor, sizes: Shape, width: number): Tensor =>
    factor
      .reshape([...sizes, inner, width])
      .permute([...kept, ...shared, rank, rank + 1])
      .reshape([...sizes.map((size, d) => (shared.includes(d) ? 1 : size)), length, width]);
  return stacked(a.transpose(-1, -2), left, rows)
    .transpose(-1, -2)
    .matmul(stacked(b, right, columns));
}

function leftGradient(grad: Tensor, left: Shape, right: Tensor): Tensor {
  const rows = right.ndim === 1 ? right.unsqueeze(0) : right.transpose(-1, -2);
  const matrices = summedProduct(asMatrices(grad, left.length, right.ndim), rows, left.slice(0, -2));
  return left.length === 1 ? matrices.squeeze(-2) : matrices;
}

function rightGradient(grad: Tensor, left: Tensor, right: Shape): Tensor {
  const columns = left.ndim === 1 ? left.unsqueeze(1) : left.transpose(-1, -2);
  const matrices = summedProduct(columns, asMatrices(grad, left.ndim, right.length), right.slice(0, -2));
  return right.length === 1 ? matrices.squeeze(-1) : matrices;
}

const PLAIN_RULES = roundsOnce<GradientRules<{ x: Tensor; other: Tensor }>>({
  x:
    ({ other, shapes }) =>
    (grad) =>
      leftGradient(grad, shapes.x, other),
  other:
    ({ x, shapes }) =>
    (grad) =>
      rightGradient(grad, x, shapes.other),
});

function plainProduct(name: string, ranks?: Ranks): Product {
  return operation({
    name,
    positional: { x: arg.tensor, other: arg.tensor },
    out: true,
    repeatable: true,
    run({ x, other }, call) {
      if (ranks) checkRanks(call, x, other, ranks);
      return product(call, x, other, {});
    },
    gradient: PLAIN_RULES,
  });
}

const ADDED = {
  positional: { x: arg.tensor, a: arg.tensor, b: arg.tensor },
  options: { beta: arg.optional(arg.scalar, 1), alpha: arg.optional(arg.scalar, 1) },
  inPlace: true,
  out: true,
  repeatable: true,
};

function addedProduct(name: string, ranks: Ranks): AddedProduct {
  return operation({
    name,
    ...ADDED,
    run(args, call) {
      checkRanks(call, args.a, args.b, ranks);
      return product(call, args.a, args.b, args);
    },
    gradient: {
      x:
        ({ beta }) =>
        (grad) =>
          scaled(grad, beta),
      a:
        ({ b, alpha, shapes }) =>
        (grad) =>
          scaled(leftGradient(grad, shapes.a, b), alpha),
      b:
        ({ a, alpha, shapes }) =>
        (grad) =>
          scaled(rightGradient(grad, a, shapes.b), alpha),
    },
  });
}

/**
 * The matrix product, NumPy's `x @ other`. `[..., m, k]` and `[..., k, n]` give `[..., m, n]`, and the leading dims
 * broadcast. A vector `[k]` counts as one row on the left or one column on the right, and the result lacks that dim.
 *
 * @example
 * ```ts
 * console.log(sw.matmul(sw.ones([5, 2, 3]), sw.ones([3, 4])).shape); // [5, 2, 4]
 * ```
 * @throws {@link TensorError} if the inner sizes differ, the batches do not broadcast, a rank is 0, or the tensors are
 * boolean.
 * @category Products
 */
export const matmul: Product = plainProduct("matmul");

/**
 * The product of two matrices. `[m, k]` and `[k, n]` give `[m, n]`.
 *
 * @example
 * ```ts
 * console.log(sw.mm(sw.tensor([[1, 2]]), sw.tensor([[3], [4]])).toArray()); // [[11]]
 * ```
 * @throws {@link TensorError} if the ranks or the inner sizes are wrong, or the tensors are boolean.
 * @category Products
 */
export const mm: Product = plainProduct("mm", [2, 2]);

/**
 * The products of two batches of matrices. `[batch, m, k]` and `[batch, k, n]` give `[batch, m, n]`.
 *
 * @example
 * ```ts
 * console.log(sw.bmm(sw.ones([5, 2, 3]), sw.ones([5, 3, 4])).shape); // [5, 2, 4]
 * ```
 * @throws {@link TensorError} if the ranks or the inner sizes are wrong, or the tensors are boolean.
 * @category Products
 */
export const bmm: Product = plainProduct("bmm", [3, 3]);

/**
 * The product of a matrix and a vector. `[m, k]` and `[k]` give `[m]`.
 *
 * @example
 * ```ts
 * console.log(sw.mv(sw.tensor([[1, 2], [3, 4]]), sw.ones([2])).toArray()); // [3, 7]
 * ```
 * @throws {@link TensorError} if the ranks or the inner sizes are wrong, or the tensors are boolean.
 * @category Products
 */
export const mv: Product = plainProduct("mv", [2, 1]);

/**
 * The inner product of two vectors. `[k]` and `[k]` give `[]`.
 *
 * @example
 * ```ts
 * console.log(sw.dot(sw.tensor([1, 2]), sw.tensor([3, 4])).item()); // 11
 * ```
 * @throws {@link TensorError} if the ranks or the inner sizes are wrong, or the tensors are boolean.
 * @category Products
 */
export const dot: Product = plainProduct("dot", [1, 1]);

/**
 * The inner products of the vectors along `dim`, by default the last. `[..., k]` and `[..., k]` broadcast, and give
 * `[...]`.
 *
 * @example
 * ```ts
 * console.log(sw.vecdot(sw.tensor([[1, 2], [3, 4]]), sw.tensor([10, 1])).toArray()); // [12, 34]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast, there is no such dim, or the tensors are boolean.
 * @category Products
 */
export const vecdot: <X extends Tensor, Y extends Tensor>(x: X, other: Y, dim?: number) => Tensor<Promoted<X | Y>> =
  operation({
    name: "vecdot",
    positional: { x: arg.tensor, other: arg.tensor, dim: arg.optional(arg.integer, -1) },
    fuse: true,
    run({ x, other, dim }) {
      const [rows, columns] = broadcastTensors([widened(x), widened(other)]).map((each) => each.movedim(dim, -1));
      return typed(rows.unsqueeze(-2).matmul(columns.unsqueeze(-1)).squeeze([-2, -1]), promote(x.dtype, other.dtype));
    },
  });

/**
 * `beta·x + alpha·(a @ b)`, for matrices. `a` is `[m, k]`, `b` is `[k, n]`, and `x` broadcasts to the result, which is
 * `[m, n]`.
 *
 * @example
 * ```ts
 * console.log(sw.addmm(sw.ones([1, 2]), sw.tensor([[1, 2]]), sw.eye(2), { alpha: 10 }).toArray()); // [[11, 21]]
 * ```
 * @throws {@link TensorError} if the ranks or the inner sizes are wrong, `x` does not broadcast to the product, or the
 * tensors are boolean.
 * @category Products
 */
export const addmm: AddedProduct = addedProduct("addmm", [2, 2]);

/**
 * `beta·x + alpha·(a @ b)`, for a matrix and a vector. `a` is `[m, k]`, `b` is `[k]`, and `x` broadcasts to the result,
 * which is `[m]`.
 *
 * @example
 * ```ts
 * console.log(sw.addmv(sw.ones([2]), sw.eye(2), sw.tensor([1, 2])).toArray()); // [2, 3]
 * ```
 * @throws {@link TensorError} if the ranks or the inner sizes are wrong, `x` does not broadcast to the product, or the
 * tensors are boolean.
 * @category Products
 */
export const addmv: AddedProduct = addedProduct("addmv", [2, 1]);

/**
 * `beta·x + alpha·(a @ b)`, for batches of matrices. `a` is `[batch, m, k]`, `b` is `[batch, k, n]`, and `x` broadcasts
 * to the result, which is `[batch, m, n]`.
 *
 * @example
 * ```ts
 * console.log(sw.baddbmm(sw.zeros([5, 2, 4]), sw.ones([5, 2, 3]), sw.ones([5, 3, 4])).get(0, 0, 0)); // 3
 * ```
 * @throws {@link TensorError} if the ranks or the inner sizes are wrong, `x` does not broadcast to the product, or the
 * tensors are boolean.
 * @category Products
 */
export const baddbmm: AddedProduct = addedProduct("baddbmm", [3, 3]);

/**
 * `beta·x + alpha·Σ (a[i] @ b[i])`, which adds up the products of a batch. `a` is `[batch, m, k]`, `b` is
 * `[batch, k, n]`, and `x` broadcasts to the result, which is `[m, n]`.
 *
 * @example
 * ```ts
 * console.log(sw.addbmm(sw.zeros([2, 4]), sw.ones([5, 2, 3]), sw.ones([5, 3, 4])).get(0, 0)); // 15
 * ```
 * @throws {@link TensorError} if the ranks or the inner sizes are wrong, `x` does not broadcast to the product, or the
 * tensors are boolean.
 * @category Products
 */
export const addbmm: AddedProduct = operation({
  name: "addbmm",
  ...ADDED,
  run({ x, a, b, beta, alpha }, call) {
    checkRanks(call, a, b, [3, 3]);
    if (a.size(2) !== b.size(1))
      call.refuse(`cannot multiply ${show(a.shape)} by ${show(b.shape)}; the inner sizes must match`);
    // Side by side, the batch is one product with a longer inner dim.
    return addmm(x, a.transpose(0, 1).flatten(1), b.flatten(0, 1), { beta, alpha, out: call.target });
  },
});

/**
 * The matrix of all products `x[i]·other[j]` of two vectors. `[m]` and `[n]` give `[m, n]`.
 *
 * @example
 * ```ts
 * console.log(sw.outer(sw.tensor([1, 2]), sw.tensor([3, 4])).toArray()); // [[3, 4], [6, 8]]
 * ```
 * @throws {@link TensorError} unless both are vectors.
 * @category Products
 */
export const outer: Product = operation({
  name: "outer",
  positional: { x: arg.tensor, other: arg.tensor },
  out: true,
  run({ x, other }, call) {
    checkRanks(call, x, other, [1, 1]);
    return mul(x.unsqueeze(1), other, { out: call.target });
  },
});

/**
 * `beta·x + alpha·outer(a, b)`. `a` is `[m]`, `b` is `[n]`, and `x` broadcasts to the result, which is `[m, n]`.
 *
 * @example
 * ```ts
 * console.log(sw.addr(sw.eye(2), sw.tensor([1, 2]), sw.tensor([3, 4])).toArray()); // [[4, 4], [6, 9]]
 * ```
 * @throws {@link TensorError} unless `a` and `b` are vectors, and `x` broadcasts to their product.
 * @category Products
 */
export const addr: AddedProduct = operation({
  name: "addr",
  ...ADDED,
  run({ x, a, b, beta, alpha }, call) {
    checkRanks(call, a, b, [1, 1]);
    const shape = [a.numel, b.numel];
    if (!broadcastsTo(x.shape, shape))
      call.refuse(`cannot add ${show(x.shape)} to a product of shape ${show(shape)}; it must broadcast to that`);
    const dtype = promote(x.dtype, promote(a.dtype, b.dtype));
    const weight = factorOf(call.op, "beta", beta, dtype, "float64");
    const whole = widened(x.astype(widenedFor(dtype, call.target?.dtype)));
    const kept = weight === 1 ? whole : weight === 0 ? whole.where(false, false) : whole.mul(weight);
    const result = addcmul(kept, a.unsqueeze(1), b, { value: alpha, out: call.target });
    return call.target ?? typed(result, dtype);
  },
});
