// Views that pick some of a layout's cells. Each checks its arguments, and names `op` when it refuses.

import { show, TensorError } from "../core/errors.js";
import { extentOf, Layout } from "./layout.js";
import {
  checkInteger,
  checkIntegers,
  checkLimits,
  LIMITS,
  removed,
  replaced,
  resolveDim,
  resolveIndex,
  resolveRealDim,
} from "./shape.js";

/** `length` cells of `dim`, from `start` on. */
export function narrowed(op: string, layout: Layout, dim: unknown, start: unknown, length: unknown): Layout {
  const { shape, strides, offset } = layout;
  const d = resolveRealDim(op, dim, shape);
  const given = checkInteger(op, "start", start);
  const count = checkInteger(op, "length", length, 0);
  const first = given < 0 ? given + shape[d] : given;
  if (first < 0 || first + count > shape[d]) {
    throw new TensorError(
      op,
      `start ${given} and length ${count} run outside dim ${d} of shape ${show(shape)}; stay within its size`,
    );
  }
  return new Layout(replaced(shape, d, count), strides, offset + first * strides[d]);
}

/** The cells at `index` of `dim`, without that dim. */
export function selected(op: string, layout: Layout, dim: unknown, index: unknown): Layout {
  const { shape, strides, offset } = layout;
  const d = resolveRealDim(op, dim, shape);
  return new Layout(removed(shape, d), removed(strides, d), offset + resolveIndex(op, index, shape, d) * strides[d]);
}

/** The one cell at `index`, which has a number for each dim. */
export function cellAt(op: string, { shape, strides, offset, imaginary }: Layout, index: readonly unknown[]): Layout {
  if (index.length !== shape.length) {
    throw new TensorError(op, `index ${show(index)} does not match shape ${show(shape)}; give one number for each dim`);
  }
  let place = offset;
  for (let d = 0; d < shape.length; d++) place += resolveIndex(op, index[d], shape, d) * strides[d];
  return new Layout([], [], place, imaginary);
}

/** Windows of `size` cells, `step` apart along `dim`, each lying along a new last dim. */
export function unfolded(op: string, layout: Layout, dim: unknown, size: unknown, step: unknown): Layout {
  const { shape, strides, offset } = layout;
  const d = resolveDim(op, dim, shape);
  const width = checkInteger(op, "size", size, 0);
  const gap = checkInteger(op, "step", step, 1);
  const length = shape[d] ?? 1;
  if (width > length) {
    throw new TensorError(op, `a window of ${width} does not fit dim ${d} of ${show(shape)}; use at most ${length}`);
  }
  if (shape.length === 0) return new Layout([width], [1], offset);
  const windows = Math.floor((length - width) / gap) + 1;
  // The stride of a lone window is never used, so one that no kernel could hold gives way to the dim's own.
  const apart = Math.abs(strides[d] * gap) <= LIMITS.elements || windows > 1 ? strides[d] * gap : strides[d];
  return new Layout(
    checkLimits(op, [...replaced(shape, d, windows), width]),
    [...replaced(strides, d, apart), strides[d]],
    offset,
  );
}

/** The diagonal of two dims, `shift` above the main one, as a new last dim. */
export function diagonalOf(op: string, layout: Layout, shift: number, dim1: unknown, dim2: unknown): Layout {
  const { shape, strides, offset } = layout;
  const [rows, columns] = [resolveDim(op, dim1, shape), resolveDim(op, dim2, shape)];
  if (rows === columns) {
    throw new TensorError(op, `dim1 and dim2 are both dim ${rows} of shape ${show(shape)}; name two different dims`);
  }
  const [row, column] = [Math.max(0 - shift, 0), Math.max(shift, 0)];
  const length = Math.max(0, Math.min(shape[rows] - row, shape[columns] - column));
  const isOther = (_: number, d: number): boolean => d !== rows && d !== columns;
  return new Layout(
    [...shape.filter(isOther), length],
    [...strides.filter(isOther), strides[rows] + strides[columns]],
    length === 0 ? offset : offset + row * strides[rows] + column * strides[columns],
  );
}

/** Any layout that stays inside a storage of `length` elements. */
export function strided(op: string, length: number, shape: unknown, strides: unknown, offset: unknown): Layout {
  const sizes = checkLimits(op, checkIntegers(op, "shape", shape, 0));
  const steps = checkIntegers(op, "strides", strides);
  if (steps.length !== sizes.length || steps.some((step) => Math.abs(step) > LIMITS.elements)) {
    throw new TensorError(
      op,
      `strides ${show(steps)} do not match shape ${show(sizes)}; give one below 2³¹ for each dim`,
    );
  }
  const layout = new Layout(sizes, steps, checkInteger(op, "offset", offset, 0));
  const { first, last } = extentOf(layout);
  if (layout.numel > 0 && (first < 0 || last >= length)) {
    throw new TensorError(
      op,
      `shape ${show(sizes)} with strides ${show(steps)} at offset ${offset} reaches elements ${first} to ${last}; ` +
        `stay within the storage's ${length}`,
    );
  }
  return layout;
}
