// Reading and writing the places along one dim that a tensor of indices names.

import type { DType, Scalar } from "../core/dtypes.js";
import { DTYPES } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import { Tensor } from "../core/tensor.js";
import { areSmall } from "../graph/replay.js";
import { sameList } from "../views/shape.js";
import { factorOf } from "./framework/elementwise.js";
import type { AnyOperand } from "./framework/formula.js";
import { filled } from "./framework/fresh.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import { scaled, unchanged } from "./framework/rules.js";
import { IndexedLoop, lifted } from "./lowering/indexed.js";
import type { Indices } from "./lowering/indices.js";
import { indices } from "./lowering/indices.js";

/** @inline */
export type Gather = <D extends DType>(x: Tensor<D>, dim: number, index: Indices) => Tensor<D>;

/** @inline */
export type Scatter = <D extends DType>(x: Tensor<D>, dim: number, index: Indices, src: AnyOperand) => Tensor<D>;

const INDEXED = { x: arg.tensor, dim: arg.integer, index: indices };

/**
 * Picks cells of `x` along `dim`, at the positions in `index`. For dim 1, `out[i][j] = x[i][index[i][j]]`. `index` has
 * the rank of `x`, and the result has the shape of `index`.
 *
 * @example
 * ```ts
 * console.log(sw.gather(sw.tensor([[1, 2], [3, 4]]), 1, [[0, 0], [-1, 0]]).toArray()); // [[1, 1], [4, 3]]
 * ```
 * @throws {@link TensorError} if an index is out of range, the ranks differ, or `index` is longer than `x` along
 * another dim.
 * @category Indexing
 */
export const gather: Gather = operation({
  name: "gather",
  repeatable: true,
  positional: INDEXED,
  run: ({ x, dim, index }, call) => new IndexedLoop(call, x, dim, index, false).read(x, index.layout.shape),
  gradient: {
    x:
      ({ dim, index, shapes }) =>
      (grad) =>
        filled("gather", shapes.x, grad.dtype, 0).scatterAdd_(dim, index, grad),
  },
});

/**
 * The slices of `x` along `dim` that the vector `index` lists. For dim 1, `[a, b, c]` and `[n]` give `[a, n, c]`.
 *
 * @example
 * ```ts
 * console.log(sw.indexSelect(sw.tensor([[1, 2], [3, 4]]), 0, [1, 1, 0]).toArray()); // [[3, 4], [3, 4], [1, 2]]
 * ```
 * @throws {@link TensorError} if an index is out of range, or `index` has more than one dim.
 * @category Indexing
 */
export const indexSelect: Gather = operation({
  name: "indexSelect",
  repeatable: true,
  positional: INDEXED,
  run({ x, dim, index }, call) {
    const loop = new IndexedLoop(call, x, dim, index, true);
    if (x.ndim === 0 && index.numel !== 1) call.refuse(`shape [] takes one index, not ${index.numel}; unsqueeze it`);
    return loop.read(x, x.ndim === 0 ? [] : loop.shape);
  },
  gradient: {
    x:
      ({ dim, index, shapes }) =>
      (grad) =>
        filled("indexSelect", shapes.x, grad.dtype, 0).indexAdd_(dim, index, grad),
  },
});

function scattering(name: string, accumulate: boolean): Scatter {
  return operation({
    name,
    positional: { ...INDEXED, src: arg.operand },
    inPlace: true,
    fuse: ({ x, index, src }) => src instanceof Tensor && areSmall([x, index, src]),
    run({ x, dim, index, src }, call) {
      const loop = new IndexedLoop(call, x, dim, index, false);
      if (src instanceof Tensor) loop.checkWithin("src", src);
      return loop.write(x, src, accumulate);
    },
    gradient: {
      x: accumulate
        ? () => unchanged
        : ({ dim, index }) =>
            (grad) =>
              grad.scatter(dim, index, 0),
      src:
        ({ dim, index, shapes: { src: shape } }) =>
        (grad) => {
          if (sameList(index.shape, shape)) return grad.gather(dim, index);
          // Only the corner of `src` that the index covers was used.
          const whole = filled(name, shape, grad.dtype, 0);
          if (index.numel === 0) return whole;
          const corner = whole.asStrided(
            index.shape,
            index.shape.map((_, d) => whole.strides[d] ?? 0),
            0,
          );
          corner.copy_(grad.gather(dim, index));
          return whole;
        },
    },
  });
}

/**
 * A copy of `x` with the cells of `src` written along `dim`, at the positions in `index`. For dim 1,
 * `out[i][index[i][j]] = src[i][j]`. All three have the same rank. If a cell is written more than once, the last write
 * wins; on a GPU, any of them may.
 *
 * @example
 * ```ts
 * console.log(sw.scatter(sw.zeros([3]), 0, [2, 0], sw.tensor([5, 7])).toArray()); // [7, 0, 5]
 * ```
 * @throws {@link TensorError} if an index is out of range, the ranks or dtypes differ, or `index` is longer than `src`,
 * or than `x` along another dim.
 * @category Indexing
 */
export const scatter: Scatter = scattering("scatter", false);

/**
 * A copy of `x` with the cells of `src` added along `dim`, at the positions in `index`. For dim 1,
 * `out[i][index[i][j]] += src[i][j]`. All three have the same rank.
 *
 * @example
 * ```ts
 * console.log(sw.scatterAdd(sw.zeros([3]), 0, [2, 2], sw.tensor([5, 7])).toArray()); // [0, 0, 12]
 * ```
 * @throws {@link TensorError} if an index is out of range, the ranks or dtypes differ, or `index` is longer than `src`,
 * or than `x` along another dim.
 * @category Indexing
 */
export const scatterAdd: Scatter = scattering("scatterAdd", true);

/**
 * The options of {@link indexAdd}.
 * @category Options
 */
export interface IndexAddOptions {
  /** Multiplies `source`. */
  readonly alpha?: Scalar | undefined;
}

/**
 * A copy of `x` with slice `i` of `source` along `dim`, times `alpha`, added to slice `index[i]`. For dim 0, `x` is
 * `[m, ...]`, `index` is `[n]`, and `source` is `[n, ...]`.
 *
 * @example
 * ```ts
 * console.log(sw.indexAdd(sw.zeros([2, 2]), 0, [1, 1], sw.ones([2, 2])).toArray()); // [[0, 0], [2, 2]]
 * ```
 * @throws {@link TensorError} if an index is out of range, or `source` does not have one slice of `x`'s shape and dtype
 * for each index.
 * @category Indexing
 */
export const indexAdd: <D extends DType>(
  x: Tensor<D>,
  dim: number,
  index: Indices,
  source: Tensor,
  options?: IndexAddOptions,
) => Tensor<D> = operation({
  name: "indexAdd",
  positional: { ...INDEXED, source: arg.tensor },
  options: { alpha: arg.optional(arg.scalar) },
  inPlace: true,
  fuse: ({ x, source }) => areSmall([x, source]),
  run({ x, dim, index, source, alpha }, call) {
    const loop = new IndexedLoop(call, x, dim, index, true);
    if (source.ndim !== x.ndim || !sameList(lifted(source).layout.shape, loop.shape)) {
      call.refuse(`source has shape ${show(source.shape)}; for this index and x it needs ${show(loop.shape)}`);
    }
    if (alpha !== undefined) factorOf(call.op, "alpha", alpha, x.dtype, DTYPES[x.dtype].valueType);
    return loop.write(x, source, true, x.dtype === "bool" && alpha !== undefined ? !!alpha : alpha);
  },
  gradient: {
    x: () => unchanged,
    source:
      ({ dim, index, alpha }) =>
      (grad) =>
        scaled(grad.indexSelect(dim, index), alpha),
  },
});
