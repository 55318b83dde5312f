// Views that keep every cell, and change the order of the dims or the direction of some.

import type { DType } from "../core/dtypes.js";
import type { Tensor } from "../core/tensor.js";
import { flipped, inverseOf, moveOf, permutationOf, reordered, transposed } from "../views/reordering.js";
import { resolveDims } from "../views/shape.js";
import type { Dims } from "./framework/types.js";
import { view } from "./framework/view.js";

function permutingBack(order: readonly number[]): (grad: Tensor) => Tensor {
  return (grad) => grad.permute(inverseOf(order));
}

/**
 * A view with two dims swapped.
 *
 * @example
 * ```ts
 * console.log(sw.transpose(sw.zeros([2, 3, 4]), 0, -1).shape); // [4, 3, 2]
 * ```
 * @throws {@link TensorError} if a dim is out of range.
 * @category Views
 */
export const transpose: <D extends DType>(x: Tensor<D>, dim0: number, dim1: number) => Tensor<D> = view({
  name: "transpose",
  parameters: ["dim0", "dim1"],
  layout: transposed,
  gradient: (_, dim0, dim1) => (grad) => grad.transpose(dim0 as number, dim1 as number),
});

/**
 * A view whose dims are those of `x` in the order `dims`.
 *
 * @example
 * ```ts
 * console.log(sw.permute(sw.zeros([2, 3, 4]), [2, 0, 1]).shape); // [4, 2, 3]
 * ```
 * @throws {@link TensorError} unless `dims` names each dim once.
 * @category Views
 */
export const permute: <D extends DType>(x: Tensor<D>, dims: readonly number[]) => Tensor<D> = view({
  name: "permute",
  parameters: ["dims"],
  layout: (op, layout, dims) => reordered(layout, permutationOf(op, layout.shape, dims)),
  gradient: ({ shape }, dims) => permutingBack(permutationOf("permute", shape, dims)),
});

/**
 * A view with the dims `source` moved to the places `destination`. The others keep their order.
 *
 * @example
 * ```ts
 * console.log(sw.movedim(sw.zeros([2, 3, 4]), 0, -1).shape); // [3, 4, 2]
 * ```
 * @throws {@link TensorError} if a dim is out of range or repeated, or the lists differ in length.
 * @category Views
 */
export const movedim: <D extends DType>(x: Tensor<D>, source: Dims, destination: Dims) => Tensor<D> = view({
  name: "movedim",
  parameters: ["source", "destination"],
  layout: (op, layout, source, destination) => reordered(layout, moveOf(op, layout.shape, source, destination)),
  gradient: ({ shape }, source, destination) => permutingBack(moveOf("movedim", shape, source, destination)),
});

/**
 * A view that runs backwards along `dims`. PyTorch's makes a copy.
 *
 * @example
 * ```ts
 * console.log(sw.flip(sw.arange(3), [0]).toArray()); // [2, 1, 0]
 * ```
 * @throws {@link TensorError} if a dim is out of range or repeated.
 * @category Views
 */
export const flip: <D extends DType>(x: Tensor<D>, dims: Dims) => Tensor<D> = view({
  name: "flip",
  parameters: ["dims"],
  layout: flipped,
  gradient({ shape }, dims) {
    const resolved = resolveDims("flip", dims, shape);
    return (grad) => grad.flip(resolved);
  },
});
