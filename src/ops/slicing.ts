// Views that pick some of a tensor's cells.

import { dependOnOffsets } from "../core/context.js";
import type { DType } from "../core/dtypes.js";
import { show, TensorError } from "../core/errors.js";
import { fromPlanes, planesOf } from "../core/planes.js";
import { scope } from "../core/scope.js";
import type { Tensor } from "../core/tensor.js";
import { checkAnyTensor } from "../core/tensor.js";
import type { Layout } from "../views/layout.js";
import { withImaginary, withPartsAt } from "../views/layout.js";
import type { Shape } from "../views/shape.js";
import { checkInteger, checkIntegers, resolveRealDim, upTo } from "../views/shape.js";
import { diagonalOf, narrowed, selected, strided, unfolded } from "../views/slicing.js";
import type { SliceSpec } from "../views/specs.js";
import { sliced, subscriptOf } from "../views/specs.js";
import { published } from "./framework/methods.js";
import * as arg from "./framework/parsers.js";
import { edgeTo, isTracked, unaryNode } from "./framework/rules.js";
import { shareOf, spread } from "./framework/spreading.js";
import { pieces, view, viewOf } from "./framework/view.js";

/**
 * A view of `length` cells along `dim`, from `start` on.
 *
 * @example
 * ```ts
 * console.log(sw.narrow(sw.arange(5), 0, 1, 3).toArray()); // [1, 2, 3]
 * ```
 * @throws {@link TensorError} if the range leaves the dim.
 * @category Views
 */
export const narrow: <D extends DType>(x: Tensor<D>, dim: number, start: number, length: number) => Tensor<D> = view({
  name: "narrow",
  parameters: ["dim", "start", "length"],
  layout: narrowed,
});

/**
 * A view of the cells at `index` along `dim`, without that dim.
 *
 * @example
 * ```ts
 * console.log(sw.select(sw.arange(6).reshape([2, 3]), 1, -1).toArray()); // [2, 5]
 * ```
 * @throws {@link TensorError} if `dim` or `index` is out of range.
 * @category Views
 */
export const select: <D extends DType>(x: Tensor<D>, dim: number, index: number) => Tensor<D> = view({
  name: "select",
  parameters: ["dim", "index"],
  layout: selected,
});

const sliceOf = view({
  name: "slice",
  parameters: ["specs"],
  layout: (op, layout, specs) => sliced(op, layout, subscriptOf(op, layout.shape, specs as [])),
});

/**
 * A view by NumPy's basic slicing, with one spec for each leading dim. Writing to it is slice assignment.
 *
 * @example
 * ```ts
 * const x = sw.zeros([3, 4]);
 * sw.slice(x, "1:-1", "::2").add_(1);
 * console.log(sw.slice(x, 1, "::-1").toArray()); // [0, 1, 0, 1]
 * ```
 * @throws {@link TensorError} if a spec is malformed, an index is out of range, a step is 0, or there are more specs
 * than dims.
 * @category Views
 */
export const slice: <D extends DType>(x: Tensor<D>, ...specs: SliceSpec[]) => Tensor<D> = published(
  { name: "slice", parameters: ["x", "specs"], variadic: true, differentiable: true },
  (x: unknown, ...specs: unknown[]) => sliceOf(x, specs),
);

/**
 * A view of sliding windows of `size` cells, `step` apart along `dim`. That dim counts the windows, and a new last dim
 * runs along each: `[n]` gives `[⌊(n − size) / step⌋ + 1, size]`.
 *
 * @example
 * ```ts
 * console.log(sw.unfold(sw.arange(5), 0, 3, 2).toArray()); // [[0, 1, 2], [2, 3, 4]]
 * ```
 * @throws {@link TensorError} if a window is longer than the dim, or `step` is below 1.
 * @category Views
 */
export const unfold: <D extends DType>(x: Tensor<D>, dim: number, size: number, step: number) => Tensor<D> = view({
  name: "unfold",
  parameters: ["dim", "size", "step"],
  layout: unfolded,
});

/**
 * The options of {@link diagonal}.
 * @category Options
 */
export interface DiagonalOptions {
  /** How far above the main diagonal; 0 by default. */
  readonly offset?: number | undefined;
  /** The dim of the rows; 0 by default. */
  readonly dim1?: number | undefined;
  /** The dim of the columns; 1 by default. */
  readonly dim2?: number | undefined;
}

const DIAGONAL_OPTIONS = {
  offset: arg.optional(arg.integer, 0),
  dim1: arg.optional(arg.integer, 0),
  dim2: arg.optional(arg.integer, 1),
};

/**
 * A view of the diagonal of two dims, by default the first two. Those dims are removed, and the diagonal becomes the
 * last dim: `[m, n, ...]` gives `[..., min(m, n)]`.
 *
 * @example
 * ```ts
 * console.log(sw.diagonal(sw.arange(9).reshape([3, 3]), { offset: 1 }).toArray()); // [1, 5]
 * ```
 * @throws {@link TensorError} if the dims are out of range, or the same.
 * @category Views
 */
export const diagonal: <D extends DType>(x: Tensor<D>, options?: DiagonalOptions) => Tensor<D> = view({
  name: "diagonal",
  parameters: ["options"],
  layout(op, layout, options) {
    const { offset, dim1, dim2 } = arg.parseOptions(op, DIAGONAL_OPTIONS, options);
    return diagonalOf(op, layout, offset, dim1, dim2);
  },
});

/** The gradient of `input` from that of `output`, on a storage of `length`. */
function restriding(input: Layout, output: Layout, length: number): (grad: Tensor) => Tensor {
  return (grad) => shareOf(spread(grad, output, length), input);
}

/**
 * A view of the storage of `x` with any shape and strides. Strides count elements, and may be zero or negative.
 * `offset` counts from the start of the storage, and by default is that of `x`.
 *
 * @example
 * ```ts
 * console.log(sw.asStrided(sw.arange(6), [2, 2], [-3, 1], 4).toArray()); // [[4, 5], [1, 2]]
 * ```
 * @throws {@link TensorError} if a cell would lie outside the storage.
 * @category Views
 */
export const asStrided: <D extends DType>(
  x: Tensor<D>,
  shape: Shape,
  strides: readonly number[],
  offset?: number,
) => Tensor<D> = published(
  { name: "asStrided", parameters: ["x", "shape", "strides", "offset"], differentiable: true },
  (x: Tensor, shape: unknown, strides: unknown, offset?: unknown, extra?: unknown): Tensor => {
    const op = "asStrided";
    arg.checkNoMore(op, extra);
    const { storage, layout } = checkAnyTensor(op, "x", x);
    dependOnOffsets(storage);
    const cells = strided(op, storage.length, shape, strides, offset ?? layout.offset);
    if (x.isComplex()) {
      const planes = withPartsAt(withImaginary(cells, layout.imaginary), 0);
      return scope(() => fromPlanes(asStrided(planesOf(x), planes.shape, planes.strides, planes.offset)));
    }
    const result = viewOf(x, cells);
    if (isTracked(x))
      result.setEdge(edgeTo(unaryNode(op, x.edge, restriding(layout, result.layout, storage.length)), result));
    return result;
  },
);

/**
 * Splits `x` into views of its slices along `dim`, by default 0. `[k, ...]` gives `k` tensors `[...]`.
 *
 * @example
 * ```ts
 * const [first, second] = sw.unbind(sw.arange(4).reshape([2, 2]), 1);
 * console.log(first.toArray(), second.toArray()); // [0, 2] [1, 3]
 * ```
 * @throws {@link TensorError} if there is no such dim.
 * @category Views
 */
export const unbind: <D extends DType>(x: Tensor<D>, dim?: number) => Tensor<D>[] = pieces({
  name: "unbind",
  parameters: ["dim"],
  layouts: (op, layout, dim = 0) =>
    upTo(layout.shape[resolveRealDim(op, dim, layout.shape)]).map((index) => selected(op, layout, dim, index)),
});

/** `count` pieces of `size` cells along `dim`, of which the last may be shorter. */
function evenPieces(op: string, layout: Layout, dim: number, size: number, count: number): Layout[] {
  return upTo(count).map((i) => narrowed(op, layout, dim, i * size, Math.min(size, layout.shape[dim] - i * size)));
}

/**
 * An array of `T` whose first `N` items TypeScript takes to be there, so that `const [q, k, v] = x.chunk(3)` compiles
 * under `noUncheckedIndexedAccess`. That goes for a literal `N` of up to 16.
 * @category Tensors
 */
export type Chunks<T, N extends number, Known extends T[] = []> = number extends N
  ? T[]
  : Known["length"] extends N | 16
    ? [...Known, ...T[]]
    : Chunks<T, N, [...Known, T]>;

/**
 * Splits `x` into consecutive views along `dim`, by default 0. A number is the size of each piece, though the last may
 * be smaller. An array lists the sizes of all pieces.
 *
 * @example
 * ```ts
 * console.log(sw.split(sw.arange(5), 2).map((piece) => piece.toArray())); // [[0, 1], [2, 3], [4]]
 * ```
 * @throws {@link TensorError} if there is no such dim, or the sizes do not add up to it.
 * @category Views
 */
export const split: <X extends Tensor, const S extends number | readonly number[]>(
  x: X,
  size: S,
  dim?: number,
) => Chunks<X, S extends readonly number[] ? S["length"] : number> = pieces({
  name: "split",
  parameters: ["size", "dim"],
  layouts(op, layout, size, dim = 0) {
    const d = resolveRealDim(op, dim, layout.shape);
    const length = layout.shape[d];
    if (!Array.isArray(size)) {
      const each = checkInteger(op, "size", size, Math.min(length, 1));
      return evenPieces(op, layout, d, each, Math.ceil(length / each) || 1);
    }
    const sizes = checkIntegers(op, "size", size, 0);
    if (sizes.reduce((sum, each) => sum + each, 0) !== length) {
      throw new TensorError(
        op,
        `sizes ${show(sizes)} do not fill dim ${d} of ${show(layout.shape)}; make them add up to ${length}`,
      );
    }
    let end = 0;
    return sizes.map((each) => {
      end += each;
      return narrowed(op, layout, d, end - each, each);
    });
  },
});

/**
 * Splits `x` into `chunks` consecutive views along `dim`, by default 0. Each has the size `⌈n / chunks⌉`, though the
 * last may be smaller. As in PyTorch, that can leave fewer pieces than were asked for: 4 cells in 3 chunks give 2
 * pieces.
 *
 * @example
 * ```ts
 * console.log(sw.chunk(sw.arange(5), 2).map((piece) => piece.toArray())); // [[0, 1, 2], [3, 4]]
 * ```
 * @throws {@link TensorError} if there is no such dim, or `chunks` is below 1.
 * @category Views
 */
export const chunk: <X extends Tensor, N extends number>(x: X, chunks: N, dim?: number) => Chunks<X, N> = pieces({
  name: "chunk",
  parameters: ["chunks", "dim"],
  layouts(op, layout, chunks, dim = 0) {
    const d = resolveRealDim(op, dim, layout.shape);
    const most = checkInteger(op, "chunks", chunks, 1);
    const size = Math.ceil(layout.shape[d] / most);
    return evenPieces(op, layout, d, size, size === 0 ? most : Math.ceil(layout.shape[d] / size));
  },
});
