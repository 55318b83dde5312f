// Other ways to name the cells that a gather reads or a scatter writes.

import type { DType } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import { Tensor } from "../core/tensor.js";
import { areSmall } from "../graph/replay.js";
import { broadcastShapes, replaced, resolveDim } from "../views/shape.js";
import { where } from "./comparison.js";
import type { Call } from "./framework/call.js";
import type { AnyOperand, Operand } from "./framework/formula.js";
import { filled } from "./framework/fresh.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import { IndexedLoop } from "./lowering/indexed.js";
import { type Indices, indices } from "./lowering/indices.js";
import { assured, lyingAlong } from "./lowering/operands.js";

/**
 * The cells of the flattened `x` at the positions in `index`. The result has the shape of `index`.
 *
 * @example
 * ```ts
 * console.log(sw.take(sw.tensor([[1, 2], [3, 4]]), [3, 0]).toArray()); // [4, 1]
 * ```
 * @throws {@link TensorError} if an index is out of range.
 * @category Indexing
 */
export const take: <D extends DType>(x: Tensor<D>, index: Indices) => Tensor<D> = operation({
  name: "take",
  positional: { x: arg.tensor, index: indices },
  fuse: true,
  run: ({ x, index }) => x.flatten().gather(0, index.flatten()).view(index.layout.shape),
});

/**
 * Like {@link gather}, but `x` and `index` broadcast along the other dims, as in NumPy's `take_along_axis`. Without
 * `dim`, both are flattened.
 *
 * @example
 * ```ts
 * const x = sw.tensor([[3, 1, 2], [5, 6, 4]]);
 * console.log(sw.takeAlongDim(x, x.argsort(), 1).toArray()); // [[1, 2, 3], [4, 5, 6]]
 * ```
 * @throws {@link TensorError} if an index is out of range, the ranks differ, or the other dims do not broadcast.
 * @category Indexing
 */
export const takeAlongDim: <D extends DType>(x: Tensor<D>, index: Indices, dim?: number) => Tensor<D> = operation({
  name: "takeAlongDim",
  positional: { x: arg.tensor, index: indices, dim: arg.optional(arg.integer) },
  fuse: true,
  run({ x, index, dim: given }, call) {
    if (given === undefined) return x.take(index.flatten());
    const dim = resolveDim(call.op, given, x.layout.shape);
    if (x.ndim === 0 || x.ndim !== index.ndim) return x.gather(dim, index);
    const others = broadcastShapes(call.op, replaced(x.shape, dim, 1), replaced(index.shape, dim, 1));
    const [source, places] = [x, index].map((each) => each.expand(replaced(others, dim, -1)));
    return source.gather(dim, places);
  },
});

const SLICES = { x: arg.tensor, dim: arg.integer, index: indices };

/** `x` with `source` stored in the slices that `index` lists. */
function stored(call: Call, x: Tensor, dim: number, index: Tensor, source: Operand): Tensor {
  const loop = new IndexedLoop(call, x, dim, index, true);
  if (source instanceof Tensor && !source.isSize(source.ndim ? loop.shape : loop.shape.filter((size) => size !== 1))) {
    call.refuse(`source has shape ${show(source.shape)}; for this index and x it needs ${show(loop.shape)}`);
  }
  return x[call.target ? "scatter_" : "scatter"](dim, lyingAlong(index, loop.shape, loop.dim), source);
}

/**
 * A copy of `x` with slice `index[i]` along `dim` replaced by slice `i` of `source`. For dim 0, `x` is `[m, ...]`,
 * `index` is `[n]`, and `source` is `[n, ...]`. If a slice is written more than once, the last write wins; on a GPU,
 * any of them may.
 *
 * @example
 * ```ts
 * console.log(sw.indexCopy(sw.zeros([2, 2]), 0, [1], sw.tensor([[5, 7]])).toArray()); // [[0, 0], [5, 7]]
 * ```
 * @throws {@link TensorError} if an index is out of range, or `source` does not have one slice of `x`'s shape and dtype
 * for each index.
 * @category Indexing
 */
export const indexCopy: <D extends DType>(x: Tensor<D>, dim: number, index: Indices, source: Tensor) => Tensor<D> =
  operation({
    name: "indexCopy",
    positional: { ...SLICES, source: arg.tensor },
    inPlace: true,
    fuse: ({ x, source }) => areSmall([x, source]),
    run: ({ x, dim, index, source }, call) => stored(call, x, dim, index, source),
  });

/**
 * A copy of `x` with `value` in the slices along `dim` that `index` lists. `value` is a plain value or a tensor of rank
 * 0.
 *
 * @example
 * ```ts
 * console.log(sw.indexFill(sw.zeros([2, 2]), 1, [0], 9).toArray()); // [[9, 0], [9, 0]]
 * ```
 * @throws {@link TensorError} if an index is out of range, or `value` does not fit the dtype.
 * @category Indexing
 */
export const indexFill: <D extends DType>(x: Tensor<D>, dim: number, index: Indices, value: AnyOperand) => Tensor<D> =
  operation({
    name: "indexFill",
    positional: { ...SLICES, value: arg.operand },
    inPlace: true,
    fuse: ({ x }) => areSmall([x]),
    run({ x, dim, index, value }, call) {
      if (!(value instanceof Tensor)) return stored(call, x, dim, index, value);
      // Through a mask, a slice that is listed twice adds to the value's gradient once.
      return x.maskedFill(filled(call.op, x.layout.shape, "bool", false).indexFill_(dim, index, true), value);
    },
  });

/**
 * A copy of `x` in which the cells where `mask` is true take the values of `source`, one after another in row-major
 * order. `x` and `mask` broadcast together.
 *
 * @example
 * ```ts
 * const mask = sw.tensor([true, false, true]);
 * console.log(sw.maskedScatter(sw.zeros([3]), mask, sw.tensor([5, 7, 9])).toArray()); // [5, 0, 7]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast, `mask` is not `bool`, or `source` has another dtype or
 * too few cells.
 * @category Indexing
 */
export const maskedScatter: <D extends DType>(x: Tensor<D>, mask: Tensor<"bool">, source: Tensor) => Tensor<D> =
  operation({
    name: "maskedScatter",
    positional: { x: arg.tensor, mask: arg.tensor, source: arg.tensor },
    inPlace: true,
    fuse: true,
    run({ x, mask, source }, call) {
      if (source.dtype !== x.dtype) call.refuse(`cannot write ${source.dtype} to ${x.dtype}; use astype`);
      const shape = broadcastShapes(call.op, x.layout.shape, mask.layout.shape);
      const counts = mask.expand(shape).flatten().cumsum(0, { dtype: "int32" });
      const reason = `the mask selects more cells than the ${source.numel} of source; give one for each`;
      const places = assured(call, counts, counts.slice("-1:").le(source.numel), reason).sub(1).view(shape);
      return where(mask, (source.numel > 0 ? source : source.flatten().pad([0, 1])).take(places), x);
    },
  });
