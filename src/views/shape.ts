// Shapes and dims: their limits, their checks and broadcasting.

import { show, TensorError } from "../core/errors.js";

/**
 * The size of each dim.
 * @category Tensors
 */
export type Shape = readonly number[];

/**
 * The largest tensor: a call that would pass one of these is refused before it allocates.
 *
 * @example
 * ```ts
 * console.log(sw.LIMITS.rank); // 32
 * ```
 * @category Tensors
 */
export const LIMITS: Readonly<{ rank: number; elements: number; bytes: number }> = Object.freeze({
  rank: 32,
  elements: 2 ** 31 - 1,
  bytes: 2 ** 31,
});

/**
 * The product of `shape`'s sizes.
 * @example
 * ```ts
 * import { countOf } from "stridewise/plugin";
 *
 * console.log(countOf([2, 3])); // 6
 * ```
 * @category Helpers
 */
export function countOf(shape: Shape): number {
  let count = 1;
  for (let d = 0; d < shape.length; d++) count *= shape[d];
  // Large sizes can multiply to Infinity, and that times 0 is NaN.
  return count || 0;
}

/** Whether two lists of numbers are equal. */
export function sameList(a: readonly number[], b: readonly number[]): boolean {
  if (a === b) return true;
  if (a.length !== b.length) return false;
  for (let d = 0; d < a.length; d++) if (a[d] !== b[d]) return false;
  return true;
}

/** Returns `value` if it is a whole number of at least `least`. */
export function checkInteger(op: string, name: string, value: unknown, least = -Infinity): number {
  if (Number.isSafeInteger(value) && (value as number) >= least) return compact(value as number);
  const bound = least === -Infinity ? "" : ` of at least ${least}`;
  throw new TensorError(op, `${name} must be a whole number${bound}, but is ${show(value)}`);
}

/** A whole number without a sign on zero, and as the engine's small integer where it fits. */
function compact(value: number): number {
  return (value | 0) === value ? value | 0 : value;
}

/** A copy of `value`, if it is an array of whole numbers of at least `least`. */
export function checkIntegers(op: string, name: string, value: unknown, least = -Infinity): number[] {
  if (!Array.isArray(value)) {
    throw new TensorError(op, `${name} must be an array of whole numbers, such as [2, 3], but is ${show(value)}`);
  }
  const copy: number[] = [];
  for (let i = 0; i < value.length; i++) {
    const item = value[i];
    const valid = Number.isSafeInteger(item) && item >= least;
    copy.push(valid ? compact(item) : checkInteger(op, `each number in ${name} ${show(value)}`, item, least));
  }
  return copy;
}

/** Returns `shape` if it is within {@link LIMITS}. */
export function checkLimits(op: string, shape: Shape): Shape {
  if (shape.length > LIMITS.rank) {
    throw new TensorError(op, `${shape.length} dims exceed the limit of ${LIMITS.rank}; merge some with reshape`);
  }
  const count = countOf(shape);
  if (count > LIMITS.elements || (count === 0 && Math.max(...shape) > LIMITS.elements)) {
    throw new TensorError(op, `shape ${show(shape)} exceeds the limit of ${LIMITS.elements} elements; work in pieces`);
  }
  return shape;
}

/** `dim` counted from the start, among `rank` places. As in PyTorch, rank 0 accepts 0 and −1. */
export function resolveDim(op: string, dim: unknown, shape: Shape, rank = shape.length): number {
  const places = rank || 1;
  const given = checkInteger(op, "dim", dim);
  if (given >= -places && given < places) return given < 0 ? given + places : given;
  throw new TensorError(op, `dim ${given} is out of range for shape ${show(shape)}; use ${-places} to ${places - 1}`);
}

/** Like {@link resolveDim}, for an operation that has no meaning at rank 0. */
export function resolveRealDim(op: string, dim: unknown, shape: Shape): number {
  if (shape.length === 0) throw new TensorError(op, "a tensor of shape [] has no dims; unsqueeze it first");
  return resolveDim(op, dim, shape);
}

/** One dim or several, each counted from the start. None may repeat. */
export function resolveDims(op: string, dims: unknown, shape: Shape): number[] {
  if (!Array.isArray(dims)) return [resolveDim(op, dims, shape)];
  const resolved: number[] = [];
  for (let i = 0; i < dims.length; i++) {
    const dim = resolveDim(op, dims[i], shape);
    if (resolved.includes(dim)) {
      throw new TensorError(op, `dims ${show(dims)} name dim ${dim} of shape ${show(shape)} twice; list each once`);
    }
    resolved.push(dim);
  }
  return resolved;
}

/** `index` counted from the start of dim `dim`. */
export function resolveIndex(op: string, index: unknown, shape: Shape, dim: number): number {
  const size = shape[dim];
  const given = checkInteger(op, "index", index);
  if (given >= -size && given < size) return given < 0 ? given + size : given;
  const remedy = size === 0 ? "that dim is empty" : `use ${-size} to ${size - 1}`;
  throw new TensorError(op, `index ${given} is out of range for dim ${dim} of shape ${show(shape)}; ${remedy}`);
}

/** The shape that `a` and `b` both broadcast to. */
export function broadcastShapes(op: string, a: Shape, b: Shape): Shape {
  if (sameList(a, b)) return a;
  const long = a.length >= b.length ? a : b;
  const short = long === a ? b : a;
  const shape = long.slice();
  for (let d = long.length - short.length, s = 0; s < short.length; d++, s++) {
    if (shape[d] === 1) shape[d] = short[s];
    else if (short[s] !== 1 && short[s] !== shape[d]) {
      throw new TensorError(
        op,
        `cannot broadcast ${show(a)} with ${show(b)}; from the last dim back, sizes must be equal or 1`,
      );
    }
  }
  return shape;
}

/** Whether `from` broadcasts to exactly `to`. */
export function broadcastsTo(from: Shape, to: Shape): boolean {
  const added = to.length - from.length;
  return added >= 0 && from.every((size, d) => size === 1 || size === to[d + added]);
}

/** `[0, 1, …, count − 1]`. */
export function upTo(count: number): number[] {
  const numbers: number[] = [];
  for (let i = 0; i < count; i++) numbers.push(i);
  return numbers;
}

/** `list` with item `at` replaced. */
export function replaced(list: readonly number[], at: number, item: number): number[] {
  const copy = list.slice();
  copy[at] = item;
  return copy;
}

/** `list` with `item` put in before place `at`. */
export function inserted(list: readonly number[], at: number, item: number): number[] {
  const copy = new Array<number>(list.length + 1);
  for (let i = 0; i < copy.length; i++) copy[i] = i < at ? list[i] : i === at ? item : list[i - 1];
  return copy;
}

/** `list` without item `at`. */
export function removed(list: readonly number[], at: number): number[] {
  const copy = new Array<number>(list.length - 1);
  for (let i = 0; i < copy.length; i++) copy[i] = list[i < at ? i : i + 1];
  return copy;
}

/** The items of `list` at `places`. */
export function picked(list: readonly number[], places: readonly number[]): number[] {
  const items = new Array<number>(places.length);
  for (let i = 0; i < places.length; i++) items[i] = list[places[i]];
  return items;
}
