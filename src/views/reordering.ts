// Views that keep every cell and change the order of the dims, or the direction of one.

import { show, TensorError } from "../core/errors.js";
import { Layout } from "./layout.js";
import type { Shape } from "./shape.js";
import { picked, replaced, resolveDim, resolveDims, upTo } from "./shape.js";

/** `layout` with its dims in `order`, which must be a permutation. */
export function reordered({ shape, strides, offset }: Layout, order: readonly number[]): Layout {
  return new Layout(picked(shape, order), picked(strides, order), offset);
}

/** `layout` with two dims swapped. */
export function transposed(op: string, layout: Layout, dim0: unknown, dim1: unknown): Layout {
  const { shape, strides, offset } = layout;
  const a = resolveDim(op, dim0, shape);
  const b = resolveDim(op, dim1, shape);
  if (a === b) return layout;
  const newShape = replaced(shape, a, shape[b]);
  const newStrides = replaced(strides, a, strides[b]);
  newShape[b] = shape[a];
  newStrides[b] = strides[a];
  return new Layout(newShape, newStrides, offset);
}

/** `dims` as a permutation of `shape`'s dims. */
export function permutationOf(op: string, shape: Shape, dims: unknown): number[] {
  if (!Array.isArray(dims) || dims.length !== shape.length) {
    throw new TensorError(op, `dims must be an array that lists each dim of ${show(shape)}, but is ${show(dims)}`);
  }
  return resolveDims(op, dims, shape);
}

/** The permutation that undoes `order`. */
export function inverseOf(order: readonly number[]): number[] {
  return upTo(order.length).map((dim) => order.indexOf(dim));
}

/** The permutation that takes the dims `source` to `destination`, and keeps the order of the rest. */
export function moveOf(op: string, shape: Shape, source: unknown, destination: unknown): number[] {
  const [from, to] = [resolveDims(op, source, shape), resolveDims(op, destination, shape)];
  if (from.length !== to.length) {
    throw new TensorError(op, `cannot move dims ${show(source)} to ${show(destination)}; give as many of each`);
  }
  const rest = upTo(shape.length).filter((dim) => !from.includes(dim));
  return upTo(shape.length).map((place) => from[to.indexOf(place)] ?? rest.shift());
}

/** `layout` running backwards along `dims`. */
export function flipped(op: string, layout: Layout, dims: unknown): Layout {
  const { shape } = layout;
  const strides = layout.strides.slice();
  let { offset } = layout;
  for (const d of resolveDims(op, dims, shape)) {
    if (!(shape[d] > 1)) continue;
    offset += (shape[d] - 1) * strides[d];
    strides[d] = 0 - strides[d];
  }
  return new Layout(shape, strides, offset);
}
