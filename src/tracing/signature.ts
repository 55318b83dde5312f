// All that a trace depends on in its arguments. Offsets are not part of it: they are launch arguments.

import { context } from "../core/context.js";
import { TensorError } from "../core/errors.js";
import { chosen } from "../core/registry.js";
import type { Storage } from "../core/storage.js";
import { Leaf } from "../core/tape.js";
import { Tensor } from "../core/tensor.js";
import { checkDepth, isPlainObject } from "../core/tree.js";
import { isAlike, Layout } from "../views/layout.js";

const [ARRAY, OBJECT, END] = [Symbol(), Symbol(), Symbol()];
/** Among this many tensors, a search is quicker than a map. */
const FEW = 32;

/** The arguments of one call, flattened. */
export class Signature {
  /** In the order of `mapTensors`. */
  readonly tensors: Tensor[] = [];
  /** Whether gradients are being recorded for one of them. */
  tracked = false;
  /** The most cells that one of them has. */
  largest = 0;
  readonly tokens: unknown[];
  /** Where each storage first came, of those past the first few. */
  #places: Map<Storage, number> | undefined;

  constructor(op: string, args: readonly unknown[]) {
    this.tokens = [context.gradEnabled, context.device ?? chosen.device];
    for (let i = 0; i < args.length; i++) this.#add(op, args[i], 0);
  }

  #add(op: string, value: unknown, depth: number): void {
    const { tokens } = this;
    if (typeof value !== "object" || value === null) tokens.push(value);
    else if (value instanceof Tensor) this.#addTensor(value.check(op));
    else if (Array.isArray(value) || (ArrayBuffer.isView(value) && "length" in value)) {
      checkDepth(op, depth);
      const items = value as unknown[];
      tokens.push(Array.isArray(value) ? ARRAY : value.constructor);
      for (let i = 0; i < items.length; i++) this.#add(op, items[i], depth + 1);
      tokens.push(END);
    } else if (isPlainObject(value)) {
      checkDepth(op, depth);
      tokens.push(OBJECT);
      for (const key in value) {
        tokens.push(key);
        this.#add(op, value[key], depth + 1);
      }
      tokens.push(END);
    } else {
      // A change to its fields would go unseen, and an old trace would give wrong results.
      const remedy = "pass its tensors and numbers in arrays and plain objects, or let the function capture it";
      throw new TensorError(op, `an argument holds a class's instance, which a trace cannot follow; ${remedy}`);
    }
  }

  #addTensor(tensor: Tensor): void {
    const { storage, layout, edge } = tensor;
    const { tensors } = this;
    let firstAlias = 0;
    while (firstAlias < tensors.length && firstAlias < FEW && tensors[firstAlias].storage !== storage) firstAlias++;
    if (firstAlias === FEW) {
      this.#places ??= new Map();
      firstAlias = this.#places.get(storage) ?? tensors.length;
      this.#places.set(storage, firstAlias);
    }
    const history = edge === undefined ? 0 : edge.node instanceof Leaf ? 1 : 2;
    this.tokens.push(layout, storage.device, (firstAlias * 4 + history) * 16 + storage.dtypeIndex);
    tensors.push(tensor);
    if (edge !== undefined) this.tracked = context.gradEnabled;
    if (layout.numel > this.largest) this.largest = layout.numel;
  }

  /** Whether a trace for `tokens` serves this call too. */
  matches(tokens: readonly unknown[]): boolean {
    const own = this.tokens;
    if (own.length !== tokens.length) return false;
    for (let i = 0; i < own.length; i++) {
      const a = own[i];
      const b = tokens[i];
      if (Object.is(a, b)) continue;
      if (!(a instanceof Layout && b instanceof Layout && isAlike(a, b))) return false;
    }
    return true;
  }
}

/** What was made for each of the latest few signatures. */
export class SignatureCache<T> {
  readonly #entries: { readonly tokens: readonly unknown[]; readonly value: T }[] = [];
  readonly #capacity: number;
  readonly #onEvict: ((value: T) => void) | undefined;

  constructor(capacity: number, onEvict?: (value: T) => void) {
    this.#capacity = capacity;
    this.#onEvict = onEvict;
  }

  /** The latest value for `signature` that `serves` it. */
  find(signature: Signature, serves?: (value: T, signature: Signature) => boolean): T | undefined {
    const entries = this.#entries;
    for (let i = entries.length - 1; i >= 0; i--) {
      const entry = entries[i];
      if (!signature.matches(entry.tokens) || serves?.(entry.value, signature) === false) continue;
      for (let later = i + 1; later < entries.length; later++) entries[later - 1] = entries[later];
      entries[entries.length - 1] = entry;
      return entry.value;
    }
    return undefined;
  }

  /** Adds `value`, in the place of `outdated` if that is given. */
  add(signature: Signature, value: T, outdated?: T): T {
    const entries = this.#entries;
    const place = entries.findIndex((entry) => entry.value === outdated);
    if (place >= 0 || entries.length === this.#capacity) {
      const [evicted] = entries.splice(Math.max(place, 0), 1);
      this.#onEvict?.(evicted.value);
    }
    entries.push({ tokens: signature.tokens, value });
    return value;
  }

  clear(): void {
    for (const { value } of this.#entries.splice(0)) this.#onEvict?.(value);
  }
}
