// Runs a function on stand-ins for its tensors, and takes down the kernels that it would launch.

import type { Tracer } from "../core/context.js";
import type { Launch } from "../core/dispatch.js";
import type { Owner } from "../core/lifetime.js";
import { Storage } from "../core/storage.js";
import { GradNode, Leaf } from "../core/tape.js";
import { leakError, Tensor } from "../core/tensor.js";
import type { Buffers, Draft } from "../kernels/fusion/index.js";
import { append, fuse, readsOf } from "../kernels/fusion/index.js";
import { expressionsOf } from "../kernels/program.js";
import { schedule } from "../kernels/traverse.js";
import type { Effect } from "./plan.js";
import { Plan } from "./plan.js";

/** Ends a trace whose function does what a plan cannot repeat, and which must therefore run eagerly. */
export class Untraceable extends Error {}

/** A tensor from outside, and what stands for it in the trace. */
export interface Port {
  readonly real: Tensor;
  readonly standIn: Tensor;
  /** Where the stand-in's history starts, if it has one. */
  readonly node: GradNode | undefined;
}

/** The record of one function's launches. */
export class Trace implements Tracer {
  /** The arguments, and then the gradients that leaves already had. */
  readonly ports: Port[] = [];
  /** Tensors with data that the function found for itself. */
  readonly captured = new Set<Tensor>();
  /** Stand-in storages whose offsets and lengths it saw. */
  readonly pinned = new Set<Storage>();
  /** The leaves from outside whose `.grad` it touched, each with the gradient that it had. */
  readonly leaves = new Map<Leaf, Tensor | null>();
  /** Why it must run eagerly, if it must. A function may catch the error that says so. */
  obstacle: string | undefined;
  readonly #op: string;
  readonly #firstNode = GradNode.count;
  readonly #internal = new Set<Storage>();
  readonly #materialized = new Set<Storage>();
  /** For each stand-in's storage, the real one. */
  readonly #homes = new Map<Storage, Storage>();
  /** For each real storage, those of its stand-ins. */
  readonly #names = new Map<Storage, Storage[]>();
  /** The real leaves behind {@link leaves}. */
  readonly #realLeaves = new Set<GradNode>();
  /** For each stand-in's node, the real one. */
  readonly #realSteps = new Map<GradNode, GradNode>();
  /** Storages with data that kernels read, which must outlast the tensors that the function made of them, and their versions. */
  readonly #held = new Map<Storage, number>();
  #drafts: Draft<Storage>[] = [];
  #effects: Effect[] = [];

  constructor(op: string) {
    this.#op = op;
  }

  /** A tensor like `real`, without its data. */
  standInFor(real: Tensor, owner?: Owner): Tensor {
    const { storage, layout, edge } = real;
    const standIn = new Tensor(new Storage(this.#op, storage.device, storage.dtype, storage.length), layout, owner);
    this.#homes.set(standIn.storage, storage);
    append(this.#names, storage, standIn.storage);
    if (edge !== undefined) {
      const node = edge.node instanceof Leaf ? new Leaf(standIn) : new GradNode("an argument", [], () => []);
      this.#realSteps.set(node, edge.node);
      standIn.setEdge({ ...edge, node, slot: 0 });
    }
    this.ports.push({ real, standIn, node: standIn.history?.node });
    return standIn;
  }

  /** Takes `storage`, which has no data, for one that a plan will be given. */
  admit(storage: Storage): Storage {
    this.#homes.set(storage, storage);
    return storage;
  }

  /** Whether `storage` was made by the function. */
  isInternal(storage: Storage): boolean {
    return this.#internal.has(storage);
  }

  /** Whether `node` lies outside the function, or stands for one that does. */
  isOutside(node: GradNode): boolean {
    return node.serial < this.#firstNode || this.#realSteps.has(node);
  }

  giveUp(reason: string): never {
    this.obstacle ??= reason;
    throw new Untraceable(reason);
  }

  allocated(storage: Storage): void {
    this.#internal.add(storage);
  }

  used(tensor: Tensor): void {
    const { storage } = tensor;
    if (storage.buffer !== undefined) this.captured.add(tensor);
    else if (!this.#internal.has(storage) && !this.#homes.has(storage)) throw leakError(this.#op, tensor);
  }

  usedStep(node: GradNode): void {
    if (!this.isOutside(node)) return;
    if (!(node instanceof Leaf)) this.giveUp("it runs a backward pass through a graph that was made outside of it");
    if (this.leaves.has(node)) return;
    const real = (this.#realSteps.get(node) ?? node) as Leaf;
    if (this.#realLeaves.has(real) || real.grad?.requiresGrad)
      this.giveUp("it touches a gradient that has a history, or one by two names");
    this.#realLeaves.add(real);
    this.leaves.set(node, real.grad);
    // No scope that happens to be open may take it, as none takes the gradient that it stands for.
    node.exchange(real.grad && this.standInFor(real.grad, real.grad.owner));
  }

  located(storage: Storage): void {
    this.pinned.add(storage);
  }

  materialized(storage: Storage): void {
    this.#materialized.add(storage);
  }

  aliases(a: Storage, b: Storage): boolean {
    return a !== b && this.#homeOf(a) === this.#homeOf(b);
  }

  rewrote({ storage }: Tensor): void {
    if (!this.#internal.has(storage)) this.giveUp("it records gradients through a write to a tensor from outside");
  }

  launched(op: string, launch: Launch): void {
    const { program, shape, inner, inputs, outputs, counters, faults = [], draw } = launch;
    for (const { buffer } of [...inputs, ...outputs]) this.hold(buffer);
    for (const { buffer } of outputs) {
      // A write through one name also outdates what a graph saved under another.
      if (this.#internal.has(buffer)) continue;
      const home = this.#homeOf(buffer);
      this.hold(home);
      for (const other of [home, ...(this.#names.get(home) ?? [])]) other.version++;
    }
    if (draw !== undefined) this.#effects.push(draw);
    const scalars = draw === undefined ? launch.scalars : scalarsReadBy(program);
    const origins = scalars.map((_, index) => ({ draw, index }));
    this.#drafts.push({ program, shape, inner, inputs, outputs, counters, scalars, origins, faults, operations: [op] });
  }

  deferred(effect: Effect): void {
    this.#effects.push(effect);
  }

  /** Keeps `storage`'s data, if it has any, until {@link close}. */
  hold(storage: Storage): void {
    if (storage.buffer !== undefined && !this.#held.has(storage)) this.#held.set(storage.retain(), storage.version);
  }

  #homeOf(storage: Storage): Storage {
    return this.#homes.get(storage) ?? storage;
  }

  /** What it has taken down since the last cut. */
  cut(): Recording {
    const recording = { drafts: this.#drafts, effects: this.#effects };
    this.#drafts = [];
    this.#effects = [];
    return recording;
  }

  /** The plan that does `recording`, on the storages `given`, and keeps the storages `made`. */
  plan({ drafts, effects }: Recording, given: readonly Storage[], made: readonly Storage[], fused: boolean): Plan {
    const [outer, kept] = [new Set(given), new Set(made)];
    const buffers: Buffers<Storage> = {
      isInternal: (storage) => !outer.has(storage) && !this.#materialized.has(storage),
      isTemporary: (storage) => !outer.has(storage) && !kept.has(storage),
      homeOf: (storage) => this.#homeOf(storage),
      lengthOf: (storage) => storage.length,
      backendOf: ({ device }) => device.backend,
      create: ({ device, dtype }, length) => new Storage(this.#op, device, dtype, length, true),
    };
    return new Plan(this.#op, fused ? fuse(drafts, buffers) : drafts, given, made, effects);
  }

  /** Puts back the gradients of the leaves outside and the versions of all data, and lets go of that. */
  close(): void {
    for (const [leaf, grad] of this.leaves) leaf.exchange(this.#realSteps.has(leaf) ? null : grad)?.dispose();
    for (const [storage, version] of this.#held) {
      storage.version = version;
      storage.release();
    }
    for (const record of [
      this.captured,
      this.leaves,
      this.#homes,
      this.#names,
      this.#realLeaves,
      this.#realSteps,
      this.#held,
    ])
      record.clear();
    this.ports.length = 0;
  }
}

/** Launches and effects, in order. */
export interface Recording {
  readonly drafts: readonly Draft<Storage>[];
  readonly effects: readonly Effect[];
}

/** Every storage that `recording` touches. */
export function storagesOf({ drafts }: Recording): Set<Storage> {
  return new Set(drafts.flatMap((draft) => [...readsOf(draft), ...draft.outputs].map(({ buffer }) => buffer)));
}

/** A stand-in for each scalar that `program` reads. */
function scalarsReadBy(program: Launch["program"]): number[] {
  const indices = schedule(expressionsOf(program)).nodes.flatMap(({ op, value }) =>
    op === "scalar" ? [Number(value)] : [],
  );
  return Array(Math.max(-1, ...indices) + 1).fill(0);
}
