// Nested arrays and plain objects with tensors at their leaves: arguments, results and parameters.

import { TensorError } from "./errors.js";
import { Tensor } from "./tensor.js";

const DEEPEST = 100;

/** Whether `value` is an object literal, and not an array or an instance of a class. */
export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

function isBranch(value: unknown): value is Record<string, unknown> {
  return Array.isArray(value) || isPlainObject(value);
}

/** Whether two trees have the same form, and the very same leaves. */
export function isSameTree(a: unknown, b: unknown): boolean {
  if (!isBranch(a) || !isBranch(b)) return Object.is(a, b);
  const keys = Object.keys(a);
  return keys.length === Object.keys(b).length && keys.every((key) => isSameTree(a[key], b[key]));
}

/** Where each item of `list` first comes. */
export function placesOf<T>(list: readonly T[]): Map<T, number> {
  const places = new Map<T, number>();
  for (let i = list.length - 1; i >= 0; i--) places.set(list[i], i);
  return places;
}

/** The tensors in `tree`, in order. A branch that comes twice is visited once. */
export function tensorsIn(tree: unknown): Tensor[] {
  const tensors: Tensor[] = [];
  let seen: Set<unknown> | undefined;
  const waiting = [tree];
  while (waiting.length > 0) {
    const value = waiting.pop();
    if (value instanceof Tensor) tensors.push(value);
    else if (isBranch(value) && !seen?.has(value)) {
      // Most trees are one flat branch, and need no set.
      if (value !== tree) seen = (seen ?? new Set()).add(value);
      const children = Object.values(value);
      for (let i = children.length - 1; i >= 0; i--)
        if (typeof children[i] === "object" && children[i] !== tree) waiting.push(children[i]);
    }
  }
  return tensors;
}

/** A copy of `tree` in which `replace` has chosen what stands for each tensor. Other leaves must pass `check`. */
export function mapTensors<T>(
  op: string,
  tree: T,
  replace: (tensor: Tensor) => unknown,
  check?: (leaf: unknown) => void,
  depth = 0,
): T {
  if (tree instanceof Tensor) return replace(tree) as T;
  checkDepth(op, depth);
  if (Array.isArray(tree)) return tree.map((item) => mapTensors(op, item, replace, check, depth + 1)) as T;
  if (!isPlainObject(tree)) {
    check?.(tree);
    return tree;
  }
  const copy: Record<string, unknown> = { ...tree };
  for (const key in copy) copy[key] = mapTensors(op, copy[key], replace, check, depth + 1);
  return copy as T;
}

/** Refuses a tree that is so deep that it probably holds itself. */
export function checkDepth(op: string, depth: number): void {
  if (depth > DEEPEST)
    throw new TensorError(op, `values are nested over ${DEEPEST} deep, or in a circle; flatten them`);
}
