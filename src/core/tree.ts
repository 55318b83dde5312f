// Trees of tensors: arguments, results and parameters. A branch is an array, a plain object, a `Map` or the own
// fields of an instance, and branches may lead round in a circle.

import { memoizeWeakly } from "../kernels/cache.js";
import { TensorError } from "./errors.js";
import { Storage } from "./storage.js";
import { Tensor } from "./tensor.js";

/** Whether `value` is an object literal, and not an array or an instance of a class. */
export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** Whether a walk looks inside `value`. */
export function isBranch(value: unknown): value is object {
  if (typeof value !== "object" || value === null) return false;
  return !(value instanceof Tensor || value instanceof Storage || ArrayBuffer.isView(value));
}

/** The keys of a branch that is no array. */
export function keysOf(branch: object): unknown[] {
  return branch instanceof Map ? [...branch.keys()] : Object.keys(branch);
}

export function childOf(branch: object, key: unknown): unknown {
  return branch instanceof Map ? branch.get(key) : branch[key as never];
}

function setChild(branch: object, key: unknown, child: unknown): void {
  if (branch instanceof Map) branch.set(key, child);
  else Reflect.set(branch, key as string, child);
}

function shallowCopy(branch: object): object {
  if (Array.isArray(branch)) return branch.slice();
  if (branch instanceof Map) return new Map(branch);
  return isPlainObject(branch) ? { ...branch } : Object.setPrototypeOf({ ...branch }, Object.getPrototypeOf(branch));
}

/** Whether `branch` is an instance of a class of the user's. Its identity may matter, where a container is a value. */
export function isInstance(branch: object): boolean {
  return !Array.isArray(branch) && !isPlainObject(branch) && !(branch instanceof Map);
}

/** A class that names private members, or that the engine provides. */
const secrecyOf = memoizeWeakly((prototype: object): { isSecretive: boolean } => {
  const parent = Object.getPrototypeOf(prototype);
  if (parent === null) return { isSecretive: false };
  return {
    isSecretive: /[.\s;{]#[\p{L}_$]|\[native code\]/u.test(`${prototype.constructor}`) || secrecyOf(parent).isSecretive,
  };
});

/** Whether `value` may have state that no walk sees, and that a copy would lack. */
export function hasHiddenState(value: unknown): boolean {
  return (
    (isBranch(value) || value instanceof DataView) &&
    isInstance(value) &&
    secrecyOf(Object.getPrototypeOf(value)).isSecretive
  );
}

/** Whether no copy can stand for `branch`: a function in one of its fields may be bound to it, as an arrow function is. */
function isIrreplaceable(branch: object): boolean {
  return (
    isInstance(branch) && (hasHiddenState(branch) || Object.values(branch).some((field) => typeof field === "function"))
  );
}

/** One place in a tree that holds an object or a function. */
interface Place {
  readonly value: unknown;
  readonly parent: Place | undefined;
  readonly key: unknown;
  /** Its number in the order of the walk. */
  index: number;
  /** Whether it is an instance or lies in one, and so is walked once however often it comes. */
  isShared: boolean;
  /** Where the walk met the same branch before, and looked inside it. */
  first: Place | undefined;
  holdsTensor: boolean;
}

function placeOf(value: unknown, parent?: Place, key?: unknown): Place {
  return { value, parent, key, index: 0, isShared: parent?.isShared ?? false, first: undefined, holdsTensor: false };
}

function liesIn(place: Place, branch: Place): boolean {
  let above = place.parent;
  while (above !== undefined && above !== branch) above = above.parent;
  return above !== undefined;
}

/** A tree as one walk found it. */
export class Tree<T = unknown> {
  /** In the order of the walk: depth first, and each branch in its own order. */
  readonly tensors: Tensor[] = [];
  readonly #places: Place[] = [];

  /** `convert` may give something else for an object or a function in a branch, which the walk then takes instead. */
  constructor(root: T, convert?: (value: object, isShared: boolean) => unknown) {
    let seen: Map<unknown, Place> | undefined;
    // No recursion, because a linked list may be deeper than the stack.
    const waiting = [placeOf(root)];
    for (let place = waiting.pop(); place !== undefined; place = waiting.pop()) {
      const { value } = place;
      place.index = this.#places.push(place) - 1;
      if (value instanceof Tensor) this.tensors.push(value);
      else if (!isBranch(value)) continue;
      else {
        const earlier = place.parent && (value === root ? this.#places[0] : seen?.get(value));
        place.isShared ||= isInstance(value);
        if (earlier && (place.isShared || liesIn(place, earlier))) place.first = earlier;
        else {
          // Most trees are one flat branch, and need no map.
          if (place.parent) seen = (seen ?? new Map()).set(value, place);
          const keys = Array.isArray(value) ? undefined : keysOf(value);
          for (let i = (keys ?? (value as unknown[])).length - 1; i >= 0; i--) {
            const child = keys ? childOf(value, keys[i]) : (value as unknown[])[i];
            const isObject = typeof child === "function" || (typeof child === "object" && child !== null);
            if (isObject)
              waiting.push(placeOf(convert ? convert(child, place.isShared) : child, place, keys ? keys[i] : i));
          }
        }
        if (!place.first?.holdsTensor) continue;
      }
      for (let above = place as Place | undefined; above && !above.holdsTensor; above = above.parent)
        above.holdsTensor = true;
    }
  }

  /** Every object and function in it. */
  get values(): unknown[] {
    return this.#places.map(({ value }) => value);
  }

  /** For each tensor, the key under which the root holds it. */
  get rootKeys(): unknown[] {
    const keys: unknown[] = [];
    for (const { parent, key } of this.#places) keys.push(parent?.parent ? keys[parent.index] : key);
    return keys.filter((_, i) => this.#places[i].value instanceof Tensor);
  }

  /** For each tensor, the keys that lead to it, joined by dots. */
  get paths(): string[] {
    const paths: string[] = [];
    for (const { parent, key } of this.#places)
      paths.push(parent === undefined ? "" : parent.parent ? `${paths[parent.index]}.${String(key)}` : String(key));
    return paths.filter((_, i) => this.#places[i].value instanceof Tensor);
  }

  /** A copy with `leaves` in the places of its tensors. An instance that holds none is not copied. */
  with(leaves: readonly unknown[]): T {
    if (this.#places[0].value instanceof Tensor) return leaves[0] as T;
    return this.#rebuild(leaves, () => true)[0] as T;
  }

  /**
   * Calls `fn` on a copy that has `leaves` in the places of its tensors. An instance that no copy can stand for is lent
   * them for that time instead. If `fn` `mayAssign`, what it assigns within instances reaches the originals.
   */
  lend<R>(op: string, leaves: readonly unknown[], fn: (root: T) => R, mayAssign = false): R {
    const holders = this.#places.filter(
      ({ isShared, holdsTensor, first, value }) => isShared && holdsTensor && !first && isBranch(value),
    );
    const originals = holders.map(({ value }) => shallowCopy(value as object));
    const lent = new Set(holders.map(({ value }) => value as object).filter(isIrreplaceable));
    if ([...lent].some(Object.isFrozen))
      throw new TensorError(op, "an instance is frozen; pass its tensors in a plain object");
    const rebuilt = this.#rebuild(leaves, (branch) => !lent.has(branch));
    const given = holders.map(({ index }) => shallowCopy(rebuilt[index] as object));
    try {
      const result = fn(rebuilt[0] as T);
      // A lent instance is about to get its own tensors back, so a result that holds one must be a copy.
      const returned = lent.size > 0 ? new Tree(result) : undefined;
      return returned?.values.some((value) => lent.has(value as object)) ? returned.with(returned.tensors) : result;
    } finally {
      for (const [i, { value, index }] of holders.entries()) {
        const [branch, used] = [value as object, shallowCopy(rebuilt[index] as object)];
        for (const key of keysOf(used)) {
          const isAssigned = mayAssign && !Object.is(childOf(used, key), childOf(given[i], key));
          if (isAssigned || lent.has(branch)) setChild(branch, key, childOf(isAssigned ? used : originals[i], key));
        }
        if (mayAssign && Array.isArray(used) && used.length < (given[i] as unknown[]).length)
          (branch as unknown[]).length = used.length;
      }
    }
  }

  /** By place, what stands there with `leaves` for the tensors. A branch that is not copied is changed in place. */
  #rebuild(leaves: readonly unknown[], isCopied: (branch: object) => boolean): unknown[] {
    const places = this.#places;
    const rebuilt = new Array<unknown>(places.length);
    const isOpen = ({ isShared, holdsTensor }: Place): boolean => holdsTensor || !isShared;
    for (let i = 0, next = 0; i < places.length; i++) {
      const place = places[i];
      const { value, parent, first } = place;
      if (value instanceof Tensor) rebuilt[i] = leaves[next++];
      else if (first !== undefined) rebuilt[i] = rebuilt[first.index];
      else rebuilt[i] = isBranch(value) && isOpen(place) && isCopied(value) ? shallowCopy(value) : value;
      if (parent !== undefined && isOpen(parent)) setChild(rebuilt[parent.index] as object, place.key, rebuilt[i]);
    }
    return rebuilt;
  }
}

/** The tensors in `tree`, in order. */
export function tensorsIn(tree: unknown): Tensor[] {
  return new Tree(tree).tensors;
}

/** The tensors in `tree`, each with the keys that lead to it, as in `layers.0.weight`. */
export function namedTensors(tree: unknown): [path: string, tensor: Tensor][] {
  const { paths, tensors } = new Tree(tree);
  return tensors.map((tensor, i) => [paths[i], tensor]);
}

/** A copy of `tree` in which `replace` has chosen what stands for each tensor. */
export function mapTensors<T>(tree: T, replace: (tensor: Tensor, index: number) => unknown): T {
  const walked = new Tree(tree);
  return walked.with(walked.tensors.map(replace));
}
