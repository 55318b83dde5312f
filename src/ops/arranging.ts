// Tensors whose cells are those of another, set on a diagonal, turned or tiled.

import type { DType } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import type { Tensor } from "../core/tensor.js";
import type { Shape } from "../views/shape.js";
import { resolveDims } from "../views/shape.js";
import { filled } from "./framework/fresh.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import { lengthened } from "./lowering/operands.js";
import type { DiagonalOptions } from "./slicing.js";

const offset = arg.optional(arg.integer, 0);

/**
 * Puts each vector of `x`, `[..., n]`, on the diagonal of a matrix of zeros, which gives `[..., n, n]`. It is the
 * reverse of {@link diagonal}. An `offset` makes the matrices larger by its magnitude. `dim1` and `dim2` say which dims
 * of the result are their rows and columns, by default the last two.
 *
 * @example
 * ```ts
 * console.log(sw.diagEmbed(sw.tensor([[1, 2]])).toArray()); // [[[1, 0], [0, 2]]]
 * ```
 * @throws {@link TensorError} if `x` has rank 0, or the two dims are out of range or the same.
 * @category Indexing
 */
export const diagEmbed: <D extends DType>(x: Tensor<D>, options?: DiagonalOptions) => Tensor<D> = operation({
  name: "diagEmbed",
  positional: { x: arg.tensor },
  options: { offset, dim1: arg.optional(arg.integer, -2), dim2: arg.optional(arg.integer, -1) },
  fuse: true,
  run({ x, offset, dim1, dim2 }, call) {
    const side = x.size(-1) + Math.abs(offset);
    const shape = x.shape.slice(0, -1);
    for (const dim of resolveDims(call.op, [dim1, dim2], [...shape, side, side]).sort((a, b) => a - b))
      shape.splice(dim, 0, side);
    const result = filled(call.op, shape, x.dtype, 0);
    result.diagonal({ offset, dim1, dim2 }).copy_(x);
    return result;
  },
});

/**
 * Makes a diagonal matrix `[n, n]` from a vector `[n]`, or copies the diagonal of a matrix into a vector. The option
 * `diagonal` chooses another diagonal than the main one.
 *
 * @example
 * ```ts
 * console.log(sw.diag(sw.tensor([1, 2])).toArray()); // [[1, 0], [0, 2]]
 * ```
 * @throws {@link TensorError} if `x` is neither a vector nor a matrix.
 * @category Indexing
 */
export const diag: <D extends DType>(x: Tensor<D>, options?: DiagOptions) => Tensor<D> = operation({
  name: "diag",
  positional: { x: arg.tensor },
  options: { diagonal: offset },
  fuse: true,
  run({ x, diagonal: offset }, call) {
    if (x.ndim === 2) return x.diagonal({ offset }).clone();
    if (x.ndim !== 1) call.refuse(`x has shape ${show(x.shape)}; for a batch, use diagEmbed or diagonal`);
    return x.diagEmbed({ offset });
  },
});

/**
 * The options of {@link diag}.
 * @category Options
 */
export interface DiagOptions {
  /** Which diagonal: 0, the default, is the main one, and those above it are positive. */
  readonly diagonal?: number | undefined;
}

/**
 * A copy of `x` rotated by 90° `k` times, by default once. It turns from the first of `dims` towards the second, which
 * is anticlockwise for a matrix and the default `[0, 1]`. An odd `k` swaps the sizes of the two dims.
 *
 * @example
 * ```ts
 * console.log(sw.rot90(sw.tensor([[1, 2], [3, 4]])).toArray()); // [[2, 4], [1, 3]]
 * ```
 * @throws {@link TensorError} unless `dims` are two different dims of `x`.
 * @category Indexing
 */
export const rot90: <D extends DType>(x: Tensor<D>, k?: number, dims?: readonly [number, number]) => Tensor<D> =
  operation({
    name: "rot90",
    positional: { x: arg.tensor, k: arg.optional(arg.integer, 1), dims: arg.optional(arg.integers, [0, 1]) },
    fuse: true,
    run({ x, k, dims }, call) {
      if (resolveDims(call.op, dims, x.layout.shape).length !== 2) call.refuse(`dims is ${show(dims)}; give two`);
      let turned = x;
      for (let turns = k & 3; turns > 0; turns--) turned = turned.flip(dims[1]).transpose(dims[0], dims[1]);
      return turned.clone();
    },
  });

/**
 * Repeats `x` `dims[d]` times along each dim, as NumPy's `tile` does. If there are fewer counts than dims, they apply
 * to the last dims: `[a, b]` tiled by `[2]` is `[a, 2·b]`.
 *
 * @example
 * ```ts
 * console.log(sw.tile(sw.tensor([[1], [2]]), [2]).toArray()); // [[1, 1], [2, 2]]
 * ```
 * @throws {@link TensorError} if a count is negative.
 * @category Indexing
 */
export const tile: <D extends DType>(x: Tensor<D>, dims: Shape) => Tensor<D> = operation({
  name: "tile",
  positional: { x: arg.tensor, dims: arg.shape },
  fuse: true,
  run: ({ x, dims }) => x.repeat(lengthened(dims, x.ndim)),
});
