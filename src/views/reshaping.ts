// Views that regroup, add, drop or repeat dims.

import { show, TensorError } from "../core/errors.js";
import { broadcastStrides, denseStrides, Layout } from "./layout.js";
import type { Shape } from "./shape.js";
import {
  broadcastsTo,
  checkIntegers,
  checkLimits,
  countOf,
  inserted,
  picked,
  replaced,
  resolveDim,
  resolveDims,
  sameList,
  upTo,
} from "./shape.js";

/** `layout` without those of `dims` that have size 1; by default, without any such dim. */
export function squeezed(op: string, layout: Layout, dims: unknown): Layout {
  const { shape, strides, offset } = layout;
  const candidates = dims === undefined ? undefined : resolveDims(op, dims, shape);
  const kept = upTo(shape.length).filter((d) => shape[d] !== 1 || candidates?.includes(d) === false);
  return new Layout(picked(shape, kept), picked(strides, kept), offset);
}

/** `layout` with a new dim of `size` cells, which are all the same one. */
export function unsqueezed(op: string, layout: Layout, dim: unknown, size: number): Layout {
  const { shape, strides, offset } = layout;
  const d = resolveDim(op, dim, shape, shape.length + 1);
  const stride = size !== 1 ? 0 : d < shape.length ? (shape[d] || 1) * strides[d] : 1;
  return new Layout(checkLimits(op, inserted(shape, d, size)), inserted(strides, d, stride), offset);
}

/** `layout` broadcast to `sizes`, in which −1 keeps a dim's size. */
export function expanded(op: string, layout: Layout, sizes: unknown): Layout {
  const wanted = checkIntegers(op, "shape", sizes, -1);
  const added = wanted.length - layout.shape.length;
  const shape = wanted.map((size, d) => (size === -1 && d >= added ? layout.shape[d - added] : size));
  if (shape.includes(-1) || !broadcastsTo(layout.shape, shape)) {
    throw new TensorError(
      op,
      `cannot expand ${show(layout.shape)} to ${show(wanted)}; only dims of size 1 and new leading dims can grow`,
    );
  }
  return new Layout(checkLimits(op, shape), broadcastStrides(layout, shape), layout.offset);
}

/** `sizes` as a shape with as many cells as `from`, its one −1 being whatever is left. */
export function inferShape(op: string, from: Shape, sizes: unknown): Shape {
  const wanted = checkIntegers(op, "shape", sizes, -1);
  const count = countOf(from);
  const open = wanted.indexOf(-1);
  const shape = open < 0 ? wanted : replaced(wanted, open, count / countOf(replaced(wanted, open, 1)));
  if (open !== wanted.lastIndexOf(-1) || countOf(shape) !== count || (open >= 0 && !Number.isInteger(shape[open]))) {
    throw new TensorError(
      op,
      `cannot arrange the ${count} elements of ${show(from)} as ${show(wanted)}; ` +
        "the sizes must multiply to that, with at most one −1, which cannot be combined with a 0",
    );
  }
  return checkLimits(op, shape);
}

/** `layout`'s cells in the same row-major order under `shape`, if strides can say that. */
export function regrouped(layout: Layout, shape: Shape): Layout | undefined {
  if (sameList(layout.shape, shape)) return layout;
  if (layout.contiguous) return new Layout(shape, denseStrides(shape), layout.offset);
  const strides = shape.slice();
  let d = layout.shape.length - 1;
  // A run is as many old dims as step evenly from one into the next. New dims must divide it exactly.
  let leftInRun = 1;
  let stride = 1;
  for (let place = shape.length - 1; place >= 0; place--) {
    if (leftInRun === 1 && shape[place] > 1) {
      while (layout.shape[d] === 1) d--;
      stride = layout.strides[d];
      while (d >= 0 && (layout.shape[d] === 1 || layout.strides[d] === stride * leftInRun)) {
        leftInRun *= layout.shape[d--];
      }
    }
    if (leftInRun % shape[place] !== 0) return undefined;
    strides[place] = stride;
    stride *= shape[place];
    leftInRun /= shape[place];
  }
  return new Layout(shape, strides, layout.offset);
}

/** Like {@link regrouped}, but refuses where that would take a copy. */
export function viewed(op: string, layout: Layout, shape: Shape): Layout {
  const result = regrouped(layout, shape);
  if (result !== undefined) return result;
  throw new TensorError(
    op,
    `shape ${show(layout.shape)} with strides ${show(layout.strides)} cannot be viewed as ${show(shape)} ` +
      "without a copy; use reshape",
  );
}

/** `shape` with the dims from `startDim` to `endDim` merged. */
export function flattenedShape(op: string, shape: Shape, startDim: unknown, endDim: unknown): Shape {
  const [start, end] = [resolveDim(op, startDim, shape), resolveDim(op, endDim, shape)];
  if (start > end) {
    throw new TensorError(op, `startDim ${startDim} comes after endDim ${endDim} in shape ${show(shape)}; swap them`);
  }
  return [...shape.slice(0, start), countOf(shape.slice(start, end + 1)), ...shape.slice(end + 1)];
}

/** `shape` with dim `dim`, counted from the start, split into `sizes`. */
export function unflattenedShape(op: string, shape: Shape, dim: number, sizes: unknown): Shape {
  const parts = inferShape(op, [shape[dim]], sizes);
  if (parts.length === 0) throw new TensorError(op, "sizes is empty; give at least one size");
  return checkLimits(op, [...shape.slice(0, dim), ...parts, ...shape.slice(dim + 1)]);
}
