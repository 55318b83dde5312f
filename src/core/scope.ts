import { isPromise } from "../kernels/promises.js";
import { show, TensorError } from "./errors.js";
import { closeScope, Owner, openScope } from "./lifetime.js";
import { Tensor } from "./tensor.js";
import { tensorsIn } from "./tree.js";

/** Closes the innermost scope, sparing the tensors in `result`. */
export function closeScopeAround(outer: number, result: unknown): void {
  if (result instanceof Tensor) {
    result.escaping = true;
    closeScope(outer);
    result.escaping = false;
  } else if (typeof result !== "object") {
    closeScope(outer);
  } else {
    const spared = tensorsIn(result);
    for (const tensor of spared) tensor.escaping = true;
    closeScope(outer);
    for (const tensor of spared) tensor.escaping = false;
  }
}

/** Refuses anything but a function. */
export function checkFunction(op: string, fn: unknown): void {
  if (typeof fn !== "function") throw new TensorError(op, `expected a function, but got ${show(fn)}`);
}

/** Returns what a user's function gave, unless that is a promise: its later steps would run outside of `op`. */
export function checkSynchronous<R>(op: string, result: R): R {
  if (!isPromise(result)) return result;
  // Its later steps are apt to fail too, and that must not end the process.
  result.catch(() => {});
  throw new TensorError(op, "the function returned a promise; make it synchronous, and await outside of it");
}

/**
 * Calls `fn`, and then releases every tensor that it made, except those that it returns (also inside arrays and
 * plain objects) or passes to {@link keep}. Returned tensors pass to the scope around this one.
 *
 * @example
 * ```ts
 * const x = sw.ones([1000]);
 * const y = sw.scope(() => x.mul(2).add(1).sqrt()); // the two steps between are freed
 * console.log(y.shape); // [1000]
 * ```
 * @throws {@link TensorError} if `fn` returns a promise.
 * @category Memory
 */
export function scope<R>(fn: () => R): R {
  checkFunction("scope", fn);
  const outer = openScope();
  let result: R | undefined;
  try {
    result = checkSynchronous("scope", fn());
    return result;
  } finally {
    closeScopeAround(outer, result);
  }
}

/**
 * Takes a tensor, or all those in nested arrays and plain objects, out of every scope. Returns its argument.
 *
 * @example
 * ```ts
 * const cache: sw.Tensor[] = [];
 * sw.scope(() => void cache.push(sw.keep(sw.ones([2]))));
 * console.log(cache[0].toArray()); // [1, 1]
 * ```
 * @throws {@link TensorError} if a tensor has been released.
 * @category Memory
 */
export function keep<T>(tensors: T): T {
  const all = tensorsIn(tensors);
  for (const tensor of all) tensor.check("keep");
  for (const tensor of all) if (tensor.owner !== Owner.library) tensor.owner = Owner.user;
  return tensors;
}
