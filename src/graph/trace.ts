// The capture behind `vmap`, `checkpoint` and replays. It runs a function once, on stand-ins that have no data, and
// leaves everything outside as it was.

import type { Capture, Launch } from "../core/context.js";
import { within } from "../core/context.js";
import { TensorError } from "../core/errors.js";
import type { Owner } from "../core/lifetime.js";
import { callInScope } from "../core/scope.js";
import { Storage } from "../core/storage.js";
import type { Leaf } from "../core/tape.js";
import { GradNode, isLeaf, leafFor } from "../core/tape.js";
import type { Watcher } from "../core/tensor.js";
import { Tensor, watching } from "../core/tensor.js";
import { append } from "../kernels/fusion/index.js";
import type { Layout } from "../views/layout.js";
import type { Launches } from "./graph.js";

/** A tensor from outside, and what stands for it in the trace. */
export interface Port {
  readonly real: Tensor;
  readonly standIn: Tensor;
  /** Where the stand-in's history starts, if it has one. */
  readonly node: GradNode | undefined;
}

/** The record of one function's launches. */
export class Trace implements Capture, Watcher, Launches {
  readonly isTrace = true;
  readonly op: string;
  readonly ops: string[] = [];
  readonly launches: Launch[] = [];
  readonly ports: Port[] = [];
  /** The storages that the function made. */
  readonly locals = new Set<Storage>();
  /** The tensors that it used but neither made nor was given. */
  readonly captured = new Set<Tensor>();
  /** Why it cannot stand for its function, if it cannot. The function may have caught the error that said so. */
  obstacle: string | undefined;
  readonly #firstNode = GradNode.count;
  readonly #outer = watching.trace;
  /** For each stand-in's storage, the real one. */
  readonly #homes = new Map<Storage, Storage>();
  /** For each real storage, those of its stand-ins. */
  readonly #names = new Map<Storage, Storage[]>();
  readonly #portNodes = new Set<GradNode>();
  /** The storages from outside that it touches, which must outlast it, and their versions before it. */
  readonly #held = new Map<Storage, number>();

  constructor(op: string) {
    this.op = op;
  }

  /** Calls `fn` in a scope of its own, with its launches taken down. The tensors in `spared` outlast that scope. */
  run(fn: () => void, spared: unknown[] = []): void {
    watching.trace = this;
    try {
      callInScope(this.op, () => void within({ capture: this }, fn), undefined, spared);
    } finally {
      watching.trace = this.#outer;
    }
    if (this.obstacle !== undefined) this.refuse(this.obstacle);
  }

  /** A tensor without data that stands for `real`, or for a part of it that has `layout` in `length` elements. */
  standInFor(real: Tensor, owner?: Owner, layout: Layout = real.layout, length = real.storage.length): Tensor {
    const { storage, edge } = real;
    const standIn = new Tensor(new Storage(this.op, storage.device, storage.dtype, length, true), layout, owner);
    this.admit(standIn.storage, storage);
    if (edge !== undefined) {
      const node = isLeaf(edge.node) ? leafFor(standIn) : new GradNode(this.op, [], () => this.#refuseEscape());
      node.isParameter = (real.family?.edge ?? edge).node.isParameter;
      this.#portNodes.add(node);
      standIn.setEdge({ node, slot: 0, shape: layout.shape, dtype: real.dtype });
    }
    this.ports.push({ real, standIn, node: standIn.history?.node });
    return standIn;
  }

  /** Takes `name`, which has no data, to stand for `real`. */
  admit(name: Storage, real: Storage): void {
    name.capture = this;
    this.#homes.set(name, real);
    append(this.#names, real, name);
    this.hold(real);
  }

  /** Whether `node` lies outside the function, or stands for one that does. */
  isOutside(node: GradNode): boolean {
    return node.serial < this.#firstNode || this.#portNodes.has(node);
  }

  /** The storage that `storage` stands for; itself if it is no stand-in's. */
  homeOf(storage: Storage): Storage {
    return this.#homes.get(storage) ?? storage;
  }

  /** Keeps `storage`, if it is from outside, until the trace is closed. */
  hold(storage: Storage): void {
    if (storage.capture !== this && !this.#held.has(storage)) this.#held.set(storage.retain(), storage.version);
  }

  /** Ends the trace, because the function does what a graph cannot repeat. */
  refuse(obstacle: string, remedy = "do that outside of it"): never {
    this.obstacle ??= obstacle;
    throw new TensorError(this.op, `the function ${obstacle}; ${remedy}`);
  }

  #refuseEscape(): never {
    throw new TensorError(this.op, "a tensor that the function did not return has no gradient; return it");
  }

  own(storage: Storage): Storage {
    storage.capture = this;
    this.locals.add(storage);
    return storage;
  }

  record(op: string, launch: Launch): void {
    for (const { buffer } of launch.inputs) this.hold(buffer);
    for (const { buffer } of launch.outputs) {
      if (this.locals.has(buffer)) continue;
      // A write through one name also outdates what a node saved under another.
      const home = this.homeOf(buffer);
      this.hold(home);
      for (const other of [home, ...(this.#names.get(home) ?? [])]) other.version++;
    }
    this.ops.push(op);
    this.launches.push(launch);
  }

  aliases(a: Storage, b: Storage): boolean {
    return a !== b && this.homeOf(a) === this.homeOf(b);
  }

  flush(op: string): never {
    const remedy = `return the tensor and read it outside of ${this.op}`;
    throw new TensorError(op, `tensors have no values while a function is traced; ${remedy}`);
  }

  used(tensor: Tensor): void {
    if (tensor.storage.capture === this) return;
    this.captured.add(tensor);
    this.#outer?.used(tensor);
  }

  touched(leaf: Leaf, changes: boolean): void {
    if (!this.isOutside(leaf)) return;
    if (changes || this.#portNodes.has(leaf))
      this.refuse(
        "calls backward or uses .grad for a tensor that it did not make",
        "use grad, or do that outside of it",
      );
    this.#outer?.touched(leaf, changes);
  }

  walked(node: GradNode): void {
    if (this.isOutside(node)) this.#outer?.walked(node);
  }

  observed(node: GradNode, isRetained: boolean): void {
    if (this.#portNodes.has(node) || (isRetained && !this.isOutside(node)))
      this.refuse("calls retainGrad, or registerHook on an argument");
  }

  rewrote({ storage }: Tensor): Layout | undefined {
    if (!this.locals.has(storage)) this.refuse("records gradients through a write to a tensor from outside");
    return undefined;
  }

  /** Whether the function has made `storage`'s memory known by more than one name. */
  hasAliases(storage: Storage): boolean {
    return (this.#names.get(this.homeOf(storage))?.length ?? 0) > 1;
  }

  /** Gives what `fn` makes of the trace. Then it puts back the versions outside, and its storages count as dataless. */
  closing<R>(fn: () => R): R {
    try {
      return fn();
    } finally {
      for (const storage of [...this.locals, ...this.#homes.keys()]) storage.capture = undefined;
      for (const [name, home] of this.#homes) home.offsetsSeen ||= name.offsetsSeen;
      for (const [storage, version] of this.#held) storage.version = version;
    }
  }

  /** Lets go of the storages from outside. */
  release(): void {
    for (const storage of this.#held.keys()) storage.release();
    this.#held.clear();
  }
}
