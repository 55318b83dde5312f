// Trees of tensors: arguments, results and parameters. A branch is an array, a plain object, a `Map` or the own
// fields of an instance, and branches may lead round in a circle.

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

/** Says whether it could: a frozen object takes no change. */
function setChild(branch: object, key: unknown, child: unknown): boolean {
  return branch instanceof Map ? !!branch.set(key, child) : Reflect.set(branch, key as string, child);
}

function shallowCopy(branch: object): object {
  if (Array.isArray(branch)) return branch.slice();
  if (branch instanceof Map) return new Map(branch);
  return isPlainObject(branch) ? { ...branch } : Object.setPrototypeOf({ ...branch }, Object.getPrototypeOf(branch));
}

/** One place in a tree that holds an object or a function. */
interface Place {
  readonly value: unknown;
  readonly parent: Place | undefined;
  readonly key: unknown;
  /** Its number in the order of the walk. */
  index: number;
  /** Whether it is an instance or lies in one. Its identity then matters, while plain arrays and objects are values. */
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
  readonly functions: object[] = [];
  readonly #places: Place[] = [];

  /** `convert` may give a tensor for an item of a plain array or object, which then counts as that tensor. */
  constructor(root: T, convert?: (value: unknown) => unknown) {
    let seen: Map<unknown, Place> | undefined;
    // No recursion, because a linked list may be deeper than the stack.
    const waiting = [placeOf(root)];
    for (let place = waiting.pop(); place !== undefined; place = waiting.pop()) {
      const { value } = place;
      place.index = this.#places.push(place) - 1;
      if (typeof value === "function") this.functions.push(value);
      if (value instanceof Tensor) this.tensors.push(value);
      else if (!isBranch(value)) continue;
      else {
        const earlier = place.parent && (value === root ? this.#places[0] : seen?.get(value));
        place.isShared ||= !Array.isArray(value) && !isPlainObject(value);
        if (earlier && (place.isShared || liesIn(place, earlier))) place.first = earlier;
        else {
          // Most trees are one flat branch, and need no map.
          if (place.parent) seen = (seen ?? new Map()).set(value, place);
          const keys = Array.isArray(value) ? undefined : keysOf(value);
          for (let i = (keys ?? (value as unknown[])).length - 1; i >= 0; i--) {
            const child = keys ? childOf(value, keys[i]) : (value as unknown[])[i];
            const isObject = typeof child === "function" || (typeof child === "object" && child !== null);
            if (isObject)
              waiting.push(placeOf(convert && !place.isShared ? convert(child) : child, place, keys ? keys[i] : i));
          }
        }
        if (!place.first?.holdsTensor) continue;
      }
      for (let above = place as Place | undefined; above && !above.holdsTensor; above = above.parent)
        above.holdsTensor = true;
    }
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
    return this.#rebuild(leaves, (place) => !place.isShared || place.holdsTensor, setChild);
  }

  /**
   * Calls `fn` on the tree with `leaves` in the places of its tensors. Instances are changed for that time rather than
   * copied, since private fields and arrow functions stay with the original. A field that `fn` assigns keeps its new
   * value, unless that is to be `undone` too.
   */
  lend<R>(op: string, leaves: readonly unknown[], fn: (root: T) => R, undone = false): R {
    const undo: (() => void)[] = [];
    const lendChild = (branch: object, key: unknown, child: unknown, { value, parent }: Place): void => {
      if (!setChild(branch, key, child))
        throw new TensorError(op, `the field ${String(key)} is read-only; pass its tensors in a plain object`);
      if (parent?.isShared) undo.push(() => (undone || childOf(branch, key) === child) && setChild(branch, key, value));
    };
    try {
      return fn(this.#rebuild(leaves, (place) => !place.isShared, lendChild));
    } finally {
      for (const step of undo) step();
    }
  }

  #rebuild(
    leaves: readonly unknown[],
    isCopied: (place: Place) => boolean,
    put: (branch: object, key: unknown, child: unknown, place: Place) => void,
  ): T {
    const places = this.#places;
    const rebuilt = new Array<unknown>(places.length);
    for (let i = 0, next = 0; i < places.length; i++) {
      const place = places[i];
      const { value, parent, first } = place;
      if (value instanceof Tensor) rebuilt[i] = leaves[next++];
      else if (first !== undefined) rebuilt[i] = rebuilt[first.index];
      else rebuilt[i] = isBranch(value) && isCopied(place) ? shallowCopy(value) : value;
      if (parent !== undefined && (!parent.isShared || (parent.holdsTensor && rebuilt[i] !== value)))
        put(rebuilt[parent.index] as object, place.key, rebuilt[i], place);
    }
    return rebuilt[0] as T;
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
