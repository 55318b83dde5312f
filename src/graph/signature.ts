// Matches calls. A signature is all that a trace depends on in its arguments. Offsets are no part of it.

import { context } from "../core/context.js";
import type { Device } from "../core/device.js";
import { TensorError } from "../core/errors.js";
import { Owner } from "../core/lifetime.js";
import { mix } from "../core/plans.js";
import { settings } from "../core/settings.js";
import { isLeaf } from "../core/tape.js";
import { Tensor } from "../core/tensor.js";
import { childOf, isBranch, isInstance, keysOf } from "../core/tree.js";
import type { Layout } from "../views/layout.js";
import { isAlike } from "../views/layout.js";

const DEEPEST = 200;

/** Puts `tensor` at `place` in `found`, and gives the place of the first there that has its storage. */
function firstAlias(tensor: Tensor, found: Tensor[], place: number): number {
  const { storage } = tensor;
  if (storage.mark >= place || found[storage.mark].storage !== storage) storage.mark = place;
  found[place] = tensor;
  return storage.mark;
}

function historyOf({ edge }: Tensor): "none" | "leaf" | "result" {
  return edge === undefined ? "none" : isLeaf(edge.node) ? "leaf" : "result";
}

class TensorPattern {
  readonly #device: Device;
  readonly #dtypeIndex: number;
  readonly #layout: Layout;
  readonly #history: string;
  readonly #place: number;
  readonly #alias: number;

  constructor(tensor: Tensor, found: Tensor[]) {
    this.#device = tensor.storage.device;
    this.#dtypeIndex = tensor.storage.dtypeIndex;
    this.#layout = tensor.layout;
    this.#history = historyOf(tensor);
    this.#place = found.length;
    this.#alias = firstAlias(tensor, found, found.length);
  }

  matches(x: unknown, found: Tensor[]): boolean {
    if (!(x instanceof Tensor) || x.released || x.owner === Owner.collector) return false;
    const { device, dtypeIndex, buffer, capture } = x.storage;
    if (device !== this.#device || dtypeIndex !== this.#dtypeIndex || (buffer ?? capture) === undefined) return false;
    return (
      isAlike(x.layout, this.#layout) &&
      historyOf(x) === this.#history &&
      firstAlias(x, found, this.#place) === this.#alias
    );
  }
}

/** Matches the branch that the walk met as its number `index`, and no other. */
class RepeatPattern {
  readonly index: number;

  constructor(index: number) {
    this.index = index;
  }
}

class BranchPattern {
  readonly prototype: unknown;
  /** None for an array or a typed array. */
  readonly keys: readonly unknown[] | undefined;
  readonly children: unknown[] = [];

  constructor(branch: object) {
    this.prototype = Object.getPrototypeOf(branch);
    this.keys = Array.isArray(branch) || ArrayBuffer.isView(branch) ? undefined : keysOf(branch);
  }
}

function matchAll(patterns: readonly unknown[], values: ArrayLike<unknown>, found: Tensor[], met?: object[]): boolean {
  if (patterns.length !== values.length) return false;
  for (let i = 0; i < patterns.length; i++) {
    const pattern = patterns[i];
    // Engines do not inline a function that calls itself, so the commonest pattern is tried here.
    if (!(pattern instanceof TensorPattern ? pattern.matches(values[i], found) : match(pattern, values[i], found, met)))
      return false;
  }
  return true;
}

function match(pattern: unknown, value: unknown, found: Tensor[], met: object[] | undefined): boolean {
  if (typeof pattern !== "object") return Object.is(pattern, value);
  if (pattern instanceof TensorPattern) return pattern.matches(value, found);
  if (pattern instanceof RepeatPattern) return met?.[pattern.index] === value;
  if (!(pattern instanceof BranchPattern)) return pattern === value;
  if (typeof value !== "object" || value === null || Object.getPrototypeOf(value) !== pattern.prototype) return false;
  met?.push(value);
  const { keys, children } = pattern;
  if (keys === undefined) return matchAll(children, value as unknown[], found, met);
  const given = keysOf(value);
  if (given.length !== keys.length) return false;
  for (let i = 0; i < keys.length; i++)
    if (given[i] !== keys[i] || !match(children[i], childOf(value, keys[i]), found, met)) return false;
  return true;
}

/** The form of a list of arguments. */
export class Signature {
  readonly #patterns: readonly unknown[];
  readonly #gradEnabled = context.gradEnabled;
  readonly #epoch = settings.epoch;
  /** How many tensors a match finds, with those before it. */
  readonly tensorCount: number;
  #hasRepeats = false;

  /** Adds the tensors of `args` to `found`, in the order of a `Tree`. Those already there count as earlier arguments. */
  constructor(op: string, args: readonly unknown[], found: Tensor[]) {
    const met = new Map<object, number>();
    let branches = 0;
    const patternOf = (value: unknown, above: readonly object[], isShared: boolean): unknown => {
      if (value instanceof Tensor) return new TensorPattern(value.checkAny(op), found);
      if (!isBranch(value) && !(ArrayBuffer.isView(value) && "length" in value)) return value;
      if (above.length > DEEPEST) throw new TensorError(op, `arguments are nested over ${DEEPEST} deep; flatten them`);
      const shared = isShared || isInstance(value);
      if (met.has(value) && (shared || above.includes(value))) {
        this.#hasRepeats = true;
        return new RepeatPattern(met.get(value) as number);
      }
      met.set(value, branches++);
      const pattern = new BranchPattern(value);
      const inside = [...above, value];
      for (const child of pattern.keys?.map((key) => childOf(value, key)) ?? (value as unknown[]))
        pattern.children.push(patternOf(child, inside, shared));
      return pattern;
    };
    this.#patterns = Array.from(args, (arg) => patternOf(arg, [], false));
    this.tensorCount = found.length;
  }

  /** Whether a trace for this signature serves `args` too. If so, their tensors have been added to `found`. */
  matches(args: readonly unknown[], found: Tensor[]): boolean {
    if (this.#gradEnabled !== context.gradEnabled || this.#epoch !== settings.epoch) return false;
    return matchAll(this.#patterns, args, found, this.#hasRepeats ? [] : undefined);
  }
}

const float = new Float32Array(1);
const floatBits = new Int32Array(float.buffer);

/** A hash of an operation's arguments, which is equal where their signatures are. */
export function hashOfCall(seed: number, args: readonly unknown[], depth = 0): number {
  let hash = seed;
  for (let i = 0; i < args.length; i++) {
    const value = args[i];
    if (typeof value === "number") {
      float[0] = value;
      hash = mix(hash, floatBits[0]);
    } else if (value instanceof Tensor) {
      const { numel, strides } = value.layout;
      hash = mix(hash, (numel << 4) ^ value.storage.dtypeIndex ^ (strides.length > 0 ? strides[0] << 16 : 0));
    } else if (depth < 2 && isBranch(value)) {
      hash = hashOfCall(hash, Array.isArray(value) ? value : Object.values(value), depth + 1);
    }
  }
  return hash;
}
