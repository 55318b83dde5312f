import { isPromise } from "../kernels/promises.js";
import { show, TensorError } from "./errors.js";
import type { Scoped } from "./lifetime.js";
import { callScope, closeScope, holdsAny, Owner, openScope, reclaim } from "./lifetime.js";
import { Tensor } from "./tensor.js";
import { isBranch, Tree } from "./tree.js";

const closedOver = new WeakMap<object, readonly Tensor[]>();

/** Returns `fn`, which from now on takes `tensors` along when a scope returns it or it is kept. */
export function closingOver<F extends object>(tensors: readonly Tensor[], fn: F): F {
  closedOver.set(fn, tensors);
  return fn;
}

/** What a scope looks into in the place of `value`: more than a transform does, since it rebuilds nothing. */
function contentsOf(value: object): unknown {
  return closedOver.get(value) ?? (value instanceof Set ? [...value] : value);
}

function tensorsHeldBy(value: unknown, convert = contentsOf): Tensor[] {
  return new Tree([value], convert).tensors;
}

/** From this many entries on, a branch is too long to search at every call. */
const LONG_BRANCH = 256;
/** Long branches, such as data sets and vocabularies, into which a call put no tensor. */
const unchanging = new WeakSet<object>();

/** Like {@link contentsOf}, for the arguments of the call whose scope is at `depth`. */
function changingContentsOf(value: object, depth: number): unknown {
  if (unchanging.has(value)) return undefined;
  const length = Array.isArray(value)
    ? value.length
    : value instanceof Map
      ? value.size
      : isBranch(value)
        ? Object.keys(value).length
        : 0;
  if (length < LONG_BRANCH || holdsAny(depth, tensorsHeldBy(value))) return contentsOf(value);
  unchanging.add(value);
  return undefined;
}

function closeScopeSparing(depth: number, spared: readonly Scoped[]): void {
  for (const tensor of spared) {
    tensor.escaping = true;
    if (tensor.owner === Owner.collector) reclaim(tensor);
  }
  closeScope(depth);
  for (const tensor of spared) tensor.escaping = false;
}

/** Closes the innermost scope, at `depth`, sparing the tensors in `result`. */
export function closeScopeAround(depth: number, result: unknown): void {
  if (result instanceof Tensor) {
    result.escaping = true;
    if (result.owner === Owner.collector) reclaim(result);
    closeScope(depth);
    result.escaping = false;
  } else if (typeof result === "object" || typeof result === "function") {
    closeScopeSparing(depth, tensorsHeldBy(result));
  } else {
    closeScope(depth);
  }
}

/** Refuses anything but a function. */
export function checkFunction(op: string, fn: unknown): void {
  if (typeof fn !== "function") throw new TensorError(op, `expected a function, but got ${show(fn)}`);
}

/** Returns what a user's function gave, unless that is a promise: its later steps would run outside of `op`. */
export function checkSynchronous<R>(op: string, result: R): R {
  if (result instanceof Tensor || !isPromise(result)) return result;
  // Its later steps are apt to fail too, and that must not end the process.
  result.then(undefined, () => {});
  throw new TensorError(op, "the function returned a promise; make it synchronous, and await outside of it");
}

/** A function of any arguments, and of any `this`. */
export type Callable = (this: unknown, ...args: unknown[]) => unknown;

/**
 * Calls `fn` in a scope that the user did not ask for. So it also spares the tensors that are now in `self` or `args`,
 * and gradients from before the call.
 */
export function callInScope(op: string, fn: Callable, self: unknown, args: unknown[]): unknown {
  const { depth: outerDepth, inherited: outerInherited } = callScope;
  const depth = openScope();
  callScope.depth = depth;
  callScope.inherited = undefined;
  callScope.serial++;
  let result: unknown;
  try {
    result = checkSynchronous(op, fn.apply(self, args));
    return result;
  } finally {
    const { inherited } = callScope;
    callScope.depth = outerDepth;
    callScope.inherited = outerInherited;
    if (inherited === undefined && !isBranch(self) && !args.some(isBranch)) closeScopeAround(depth, result);
    else {
      const stored = tensorsHeldBy([self, ...args], (value) => changingContentsOf(value, depth));
      closeScopeSparing(depth, [...tensorsHeldBy(result), ...stored, ...(inherited ?? [])]);
    }
  }
}

/**
 * Calls `fn`, and then releases every tensor that it made, except those that it returns or passes to {@link keep}.
 * Returned tensors may lie in arrays, objects, `Map`s and the fields of instances. They pass to the scope around this one.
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
  const depth = openScope();
  let result: R | undefined;
  try {
    result = checkSynchronous("scope", fn());
    return result;
  } finally {
    closeScopeAround(depth, result);
  }
}

/**
 * Takes a tensor out of every scope, or all those in arrays, objects, `Map`s and the fields of instances. Returns its
 * argument.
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
  const all = tensorsHeldBy(tensors);
  for (const tensor of all) tensor.checkAny("keep");
  for (const tensor of all) if (tensor.owner !== Owner.library) tensor.owner = Owner.user;
  return tensors;
}
