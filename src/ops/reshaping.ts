// Views that regroup, add, drop or repeat dims.

import type { DType } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import type { Tensor } from "../core/tensor.js";
import type { Layout } from "../views/layout.js";
import {
  expanded,
  flattenedShape,
  inferShape,
  regrouped,
  squeezed,
  unflattenedShape,
  unsqueezed,
  viewed,
} from "../views/reshaping.js";
import type { Shape } from "../views/shape.js";
import { resolveDim, resolveRealDim } from "../views/shape.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import { unchanged } from "./framework/rules.js";
import type { Dims } from "./framework/types.js";
import { view as declareView } from "./framework/view.js";

function reshapingBack({ shape }: Layout): (grad: Tensor) => Tensor {
  return (grad) => grad.reshape(shape);
}

/**
 * A view of `x` with another shape, whose cells keep their row-major order. One size may be −1, and is then inferred.
 *
 * @example
 * ```ts
 * console.log(sw.view(sw.arange(6), [-1, 2]).shape); // [3, 2]
 * ```
 * @throws {@link TensorError} if the number of cells differs, or the layout of `x` allows no such view. {@link reshape}
 * copies in that case.
 * @category Views
 */
export const view: <D extends DType>(x: Tensor<D>, shape: Shape) => Tensor<D> = declareView({
  name: "view",
  parameters: ["shape"],
  layout: (op, layout, shape) => viewed(op, layout, inferShape(op, layout.shape, shape)),
  gradient: reshapingBack,
});

/**
 * `x` with another shape, whose cells keep their row-major order. One size may be −1, and is then inferred. The result
 * is a view if the layout of `x` allows one, and otherwise a copy.
 *
 * @example
 * ```ts
 * console.log(sw.reshape(sw.reshape(sw.arange(4), [2, 2]).T, [-1]).toArray()); // [0, 2, 1, 3]
 * ```
 * @throws {@link TensorError} if the number of cells differs.
 * @category Views
 */
export const reshape: <D extends DType>(x: Tensor<D>, shape: Shape) => Tensor<D> = declareView({
  name: "reshape",
  parameters: ["shape"],
  layout: (op, layout, shape) => regrouped(layout, inferShape(op, layout.shape, shape)),
  gradient: reshapingBack,
});

/**
 * Merges the dims from `startDim` to `endDim`, by default all. The result is a view if the layout allows one, and
 * otherwise a copy.
 *
 * @example
 * ```ts
 * console.log(sw.flatten(sw.zeros([2, 3, 4]), 1).shape); // [2, 12]
 * ```
 * @throws {@link TensorError} if a dim is out of range, or `startDim` comes after `endDim`.
 * @category Views
 */
export const flatten: <D extends DType>(x: Tensor<D>, startDim?: number, endDim?: number) => Tensor<D> = declareView({
  name: "flatten",
  parameters: ["startDim", "endDim"],
  layout: (op, layout, startDim = 0, endDim = -1) =>
    regrouped(layout, flattenedShape(op, layout.shape, startDim, endDim)),
  gradient: reshapingBack,
});

/**
 * A view with `dim` split into several of `sizes`, one of which may be −1.
 *
 * @example
 * ```ts
 * console.log(sw.unflatten(sw.zeros([2, 12]), 1, [3, -1]).shape); // [2, 3, 4]
 * ```
 * @throws {@link TensorError} if there is no such dim, or the sizes do not multiply to its size.
 * @category Views
 */
export const unflatten: <D extends DType>(x: Tensor<D>, dim: number, sizes: Shape) => Tensor<D> = declareView({
  name: "unflatten",
  parameters: ["dim", "sizes"],
  layout: (op, layout, dim, sizes) =>
    viewed(op, layout, unflattenedShape(op, layout.shape, resolveRealDim(op, dim, layout.shape), sizes)),
  gradient: reshapingBack,
});

/**
 * A view without the dims of size 1: all of them, or those among `dim`.
 *
 * @example
 * ```ts
 * console.log(sw.squeeze(sw.zeros([1, 3, 1]), 0).shape); // [3, 1]
 * ```
 * @throws {@link TensorError} if a dim is out of range.
 * @category Views
 */
export const squeeze: <D extends DType>(x: Tensor<D>, dim?: Dims) => Tensor<D> = declareView({
  name: "squeeze",
  parameters: ["dim"],
  layout: squeezed,
  gradient: reshapingBack,
});

const UNSQUEEZE_OPTIONS = { size: arg.optional(arg.atLeast(0), 1) };

/**
 * A view with a new dim of size 1 at `dim`. With the option `size`, the new dim has that size and repeats `x`.
 *
 * @example
 * ```ts
 * console.log(sw.unsqueeze(sw.arange(2), 1, { size: 3 }).toArray()); // [[0, 0, 0], [1, 1, 1]]
 * ```
 * @throws {@link TensorError} if `dim` is out of range.
 * @category Views
 */
export const unsqueeze: <D extends DType>(
  x: Tensor<D>,
  dim: number,
  options?: { readonly size?: number | undefined },
) => Tensor<D> = declareView({
  name: "unsqueeze",
  parameters: ["dim", "options"],
  layout: (op, layout, dim, options) =>
    unsqueezed(op, layout, dim, options === undefined ? 1 : arg.parseOptions(op, UNSQUEEZE_OPTIONS, options).size),
  gradient: (_, dim) => (grad) =>
    grad.size(dim as number) === 1 ? grad.squeeze(dim as number) : grad.sum(dim as number),
});

/**
 * A view of `x` broadcast to `shape`, like NumPy's `broadcast_to`. A size of −1 keeps that dim as it is.
 *
 * @example
 * ```ts
 * console.log(sw.expand(sw.arange(2), [2, -1]).toArray()); // [[0, 1], [0, 1]]
 * ```
 * @throws {@link TensorError} if `x` does not broadcast to `shape`.
 * @category Views
 */
export const expand: <D extends DType>(x: Tensor<D>, shape: Shape) => Tensor<D> = declareView({
  name: "expand",
  parameters: ["shape"],
  layout: expanded,
  gradient: () => unchanged,
});

/**
 * `x` in row-major order with no gaps. The result is a view if `x` is laid out so already, and otherwise a copy. Either
 * way it is a new tensor object.
 *
 * @example
 * ```ts
 * console.log(sw.contiguous(sw.zeros([2, 3]).T).strides); // [2, 1]
 * ```
 * @throws {@link TensorError} if `x` was released.
 * @category Views
 */
export const contiguous: <D extends DType>(x: Tensor<D>) => Tensor<D> = declareView({
  name: "contiguous",
  parameters: [],
  layout: (_, layout) => (layout.contiguous ? layout : undefined),
  gradient: () => unchanged,
});

/**
 * A view that cuts `dim` into `parts` equal pieces, and lines them up along a new first dim. For dim 1, `[a, b]` gives
 * `[parts, a, b / parts]`.
 *
 * @example
 * ```ts
 * console.log(sw.splitDim(sw.zeros([2, 6]), 1, 3).shape); // [3, 2, 2]
 * ```
 * @throws {@link TensorError} if there is no such dim, or `parts` does not divide its size.
 * @category Views
 */
export const splitDim: <D extends DType>(x: Tensor<D>, dim: number, parts: number) => Tensor<D> = operation({
  name: "splitDim",
  positional: { x: arg.anyTensor, dim: arg.integer, parts: arg.atLeast(1) },
  run({ x, dim, parts }, call) {
    const d = resolveRealDim(call.op, dim, x.shape);
    if (x.size(d) % parts !== 0)
      call.refuse(`dim ${d} of ${show(x.shape)} does not divide into ${parts} parts; use a divisor of ${x.size(d)}`);
    return x.unflatten(d, [parts, x.size(d) / parts]).movedim(d, 0);
  },
});

/**
 * Undoes {@link splitDim}: joins the pieces along the first dim into `dim` of the result. The result is a view if the
 * layout allows one, and otherwise a copy.
 *
 * @example
 * ```ts
 * console.log(sw.mergeDim(sw.zeros([3, 2, 2]), 1).shape); // [2, 6]
 * ```
 * @throws {@link TensorError} if the rank is below 2, or the result has no such dim.
 * @category Views
 */
export const mergeDim: <D extends DType>(x: Tensor<D>, dim: number) => Tensor<D> = operation({
  name: "mergeDim",
  positional: { x: arg.anyTensor, dim: arg.integer },
  run({ x, dim }, call) {
    if (x.ndim < 2) call.refuse(`shape ${show(x.shape)} has no pieces to merge; give at least 2 dims`);
    const d = resolveDim(call.op, dim, x.shape.slice(1));
    return x.movedim(0, d).flatten(d, d + 1);
  },
});
