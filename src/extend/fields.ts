// Checks of what declarations hold, and of what their functions return.

import { show, TensorError } from "../core/errors.js";
import type { Gradients } from "../core/tape.js";
import type { Tensor } from "../core/tensor.js";
import { checkTensor } from "../core/tensor.js";
import type { Parser } from "../ops/framework/parsers.js";
import { isOptions, parser } from "../ops/framework/parsers.js";
import type { Shape } from "../views/shape.js";
import { broadcastsTo } from "../views/shape.js";
import type { Args } from "./declaration.js";

/** `record` with each value put through `change`. */
export function mapValues<T, U>(record: Args<T>, change: (value: T, name: string) => U): Args<U> {
  const changed: Record<string, U> = {};
  for (const name in record) changed[name] = change(record[name], name);
  return changed;
}

export const callable: Parser<(...args: never[]) => unknown> = parser(
  "a function",
  (value) => typeof value === "function",
);

export const strings: Parser<readonly string[]> = parser(
  "an array of strings",
  (value) => Array.isArray(value) && value.every((item) => typeof item === "string"),
);

/** A plain object whose every value `parse` takes. */
export function recordOf<T>(parse: Parser<T>): Parser<Record<string, T>> {
  return (op, name, value) => {
    const entries = Object.entries(parser<object>("a plain object", isOptions)(op, name, value));
    return Object.fromEntries(entries.map(([key, item]) => [key, parse(op, `${name}.${key}`, item)]));
  };
}

/** `parse`, or `null`. */
export function nullable<T>(parse: Parser<T>): Parser<T | null> {
  return (op, name, value) => (value === null ? null : parse(op, name, value));
}

/** Refuses a name that `names` has twice. */
export function checkDistinct(op: string, names: readonly string[]): void {
  const twice = names.find((name, i) => names.indexOf(name) !== i);
  if (twice !== undefined) throw new TensorError(op, `the name ${show(twice)} is declared twice; rename one`);
}

/** Refuses those of `names` that are not among `known`. */
export function checkAmong(op: string, field: string, names: readonly string[], known: readonly string[]): void {
  const unknown = names.find((name) => !known.includes(name));
  if (unknown !== undefined) throw new TensorError(op, `${field} names ${show(unknown)}; use some of ${show(known)}`);
}

/** The refusal of a call that would silently lose the gradient of its input `name`. */
export function missingRule(op: string, name: string): TensorError {
  const remedy = "declare one, or null if none is to flow, or detach the tensor";
  return new TensorError(op, `${name} requires a gradient, but there is no rule for that; ${remedy}`);
}

/** Returns `grad` if it can be the gradient of the input `name`, which has `shape` and lies on `backend`. */
export function checkGradient(op: string, name: string, grad: unknown, shape: Shape, backend: string): Tensor {
  const tensor = checkTensor(op, `the gradient of ${name}`, grad);
  if (broadcastsTo(shape, tensor.shape) && tensor.backend === backend) return tensor;
  const reason = `the gradient of ${name} (${tensor.summary}) has the wrong shape or backend; give shape ${show(shape)} on ${backend}`;
  throw new TensorError(op, reason);
}

/** Calls `pullback`, and refuses it if it writes to one of `grads`, which may be other tensors' gradients too. */
export function leavingAlone<R>(op: string, grads: Gradients, pullback: () => R): R {
  const versions = grads.map((grad) => grad?.storage.version);
  const given = pullback();
  if (grads.every((grad, i) => grad?.storage.version === versions[i])) return given;
  const remedy = "write to a clone, or use the form that is not in place";
  throw new TensorError(op, `the rule of ${op} wrote to a gradient that it was given; ${remedy}`);
}

/**
 * Calls a gradient rule's outer function, which saves what it takes from its argument. What it has not taken by the
 * time that it returns may be released or overwritten, and so is refused.
 */
export function takeFrom<F>(op: string, find: (name: string) => unknown, rule: (forward: never) => F): F {
  const taken = new Map<string, unknown>();
  let isOpen = true;
  const get = (_: object, name: string): unknown => {
    if (isOpen && !taken.has(name)) taken.set(name, find(name));
    if (taken.has(name)) return taken.get(name);
    throw new TensorError(op, `the gradient rule reads ${show(name)} too late; take it in the outer function`);
  };
  const pullback = rule(new Proxy({}, { get }) as never);
  isOpen = false;
  callable(op, "what the gradient rule returns", pullback);
  return pullback;
}
