// Finds the plan for a list of launches that has come before. Storages, the offsets of inputs and scalars may differ.

import type { Launch } from "../core/context.js";
import type { Remembered } from "../core/plans.js";
import { mix } from "../core/plans.js";
import type { Storage } from "../core/storage.js";
import type { Value } from "../kernels/expr.js";
import type { Cursor, Operand } from "../kernels/kernel.js";
import { sameList } from "../views/shape.js";
import { inlined } from "./calls.js";
import { fused } from "./fuse.js";
import type { Frame, Graph, Launches, Slot, Step } from "./graph.js";
import { cellsOf, slotLike, stepsOf } from "./graph.js";
import { Plan } from "./plan.js";

/** A storage that has no buffer yet is an output if anything still holds it. */
function roleOf({ buffer, references }: Storage): Slot["role"] {
  return buffer !== undefined ? "input" : references > 0 ? "output" : "temporary";
}

function hashOperands(hash: number, operands: readonly Operand<Storage>[], storages: Storage[]): number {
  for (let i = 0; i < operands.length; i++) {
    const { buffer: storage, offset } = operands[i];
    if (storages[storage.mark] !== storage) storage.mark = storages.push(storage) - 1;
    hash = mix(hash, storage.buffer === undefined ? storage.mark + (offset << 8) : storage.mark);
  }
  return hash;
}

/** A hash of `launches`. It lists their storages in `storages` by first use, and marks each with its place there. */
export function hashOf(launches: readonly Launch[], storages: Storage[]): number {
  let hash = 0;
  for (let i = 0; i < launches.length; i++) {
    const { program, shape, inputs, outputs } = launches[i];
    hash = mix(hash, program.key.length);
    for (let d = 0; d < shape.length; d++) hash = mix(hash, shape[d]);
    hash = hashOperands(hashOperands(hash, inputs, storages), outputs, storages);
  }
  return hash;
}

function areAlike(a: readonly number[], b: readonly number[]): boolean {
  return a === b || sameList(a, b);
}

function sameCursor(a: Cursor, b: Cursor): boolean {
  return a.offset === b.offset && areAlike(a.strides, b.strides);
}

/** Whether `launch` does what `step` does, operands aside. */
function isLike(step: Step, op: string, launch: Launch): boolean {
  const { program, counters, scalars, faults } = launch;
  if (step.op !== op || (step.program !== program && step.program.key !== program.key)) return false;
  if (step.inner !== launch.inner || !areAlike(step.shape, launch.shape)) return false;
  if (step.counters.length !== counters.length || step.scalars.length !== scalars.length) return false;
  if (counters.length > 0 && !counters.every((counter, i) => sameCursor(counter, step.counters[i]))) return false;
  // A sort's scalar says how many cells it writes.
  if (step.recomputes !== launch.recomputes || (program.kind === "sort" && step.scalars[0] !== scalars[0]))
    return false;
  return step.faults === faults || !!faults?.every(({ reason }, i) => reason === step.faults?.[i]?.reason);
}

/** What a run of a cached plan needs in order to do one capture's launches. */
export class Match implements Frame {
  readonly storages: Storage[];
  readonly shifts: number[] = [];
  readonly scalars: Value[] = [];
  /** Whether two operands on one slot have moved by different distances. */
  hasDrifted = false;

  constructor(storages: Storage[]) {
    this.storages = storages;
  }

  /** Whether `operands` are `known`, but for the offsets of inputs. */
  take(known: readonly Operand<Slot>[], operands: readonly Operand<Storage>[]): boolean {
    for (let i = 0; i < known.length; i++) {
      const { buffer: slot, offset, strides, lookup } = known[i];
      const operand = operands[i];
      if (operand.buffer.mark !== slot.home || !areAlike(strides, operand.strides)) return false;
      if (lookup !== operand.lookup && !sameAxes(lookup, operand.lookup)) return false;
      const shift = operand.offset - offset;
      if (slot.role !== "input") {
        if (shift !== 0) return false;
      } else if (this.shifts[slot.index] === undefined) this.shifts[slot.index] = shift;
      else if (this.shifts[slot.index] !== shift) this.hasDrifted = true;
    }
    return true;
  }
}

function sameAxes(a: Operand<unknown>["lookup"], b: Operand<unknown>["lookup"]): boolean {
  return a.length === b.length && a.every(({ size, stride }, i) => size === b[i].size && stride === b[i].stride);
}

/** The graph of a capture, and its plan. */
export class CachedPlan implements Remembered {
  readonly owner = CachedPlan;
  /** How many launches it stands for. */
  readonly weight: number;
  readonly plan: Plan;
  /** The cells of its steps' loops. */
  readonly cells: number;
  readonly #graph: Graph;
  readonly #storageCount: number;
  readonly #scalars: readonly Value[];
  /** The places of the scalars that have been seen to change where that matters. */
  readonly #varying: ReadonlySet<number>;
  /** The places of the scalars that must keep their values: kernels were merged because those were equal. */
  readonly #assumed: readonly number[];

  /** Plans `captured`, whose storages `hashOf` has just listed. It allows for what `earlier` was too narrow for. */
  constructor(op: string, captured: Launches, storages: readonly Storage[], earlier?: CachedPlan) {
    const slots = storages.map((storage, i) => slotLike(storage, i, roleOf(storage)));
    const steps = stepsOf(captured, earlier ? earlier.#splitting(slots) : ({ buffer }) => slots[buffer.mark]);
    const scalars = steps.flatMap((step) => step.scalars);
    const changed = earlier ? [...scalars.keys()].filter((i) => !Object.is(scalars[i], earlier.#scalars[i])) : [];
    this.#varying = new Set([...(earlier ? earlier.#varying : []), ...changed]);
    this.#graph = { slots, steps };
    this.#storageCount = storages.length;
    this.#scalars = scalars;
    const whole = inlined(this.#graph);
    this.weight = whole.steps.length;
    this.cells = cellsOf(whole.steps);
    this.plan = new Plan(op, fused(whole, this.#varying));

    const read = this.plan.scalarsRead;
    const drawn = whole.steps.flatMap(({ scalars, draw }) => scalars.map(() => draw !== undefined));
    const fixed = [...scalars.keys()].filter((i) => !drawn[i] && !this.#varying.has(i));
    const dropped = new Set(fixed.flatMap((i) => (read.has(i) ? [] : [scalars[i]])));
    this.#assumed = fixed.filter((i) => dropped.has(scalars[i]));
  }

  /** Gives each group of an input's operands that have moved together a slot of its own, which it adds to `slots`. */
  #splitting(slots: Slot[]): (operand: Operand<Storage>) => Slot {
    const before = this.#graph.steps.flatMap(({ inputs, outputs }) => [...inputs, ...outputs]).values();
    const groups = new Map<string, Slot>();
    const taken = new Set<Slot>();
    return ({ buffer: storage, offset }) => {
      const earlier = before.next().value as Operand<Slot>;
      const key = `${earlier.buffer.index} ${offset - earlier.offset}`;
      let slot = groups.get(key) ?? slots[storage.mark];
      if (!groups.has(key) && taken.has(slot)) {
        slot = slotLike(storage, slots.length, "input", storage.mark);
        slots.push(slot);
      }
      groups.set(key, slot);
      taken.add(slot);
      return slot;
    };
  }

  /** How to run `captured`, whose storages `hashOf` has just listed, if it has the form of this graph. */
  match({ ops, launches }: Launches, storages: Storage[]): Match | undefined {
    const { slots, steps } = this.#graph;
    if (steps.length !== launches.length || this.#storageCount !== storages.length) return undefined;
    for (let i = 0; i < storages.length; i++) {
      const slot = slots[i];
      const storage = storages[i];
      if (slot.role !== roleOf(storage) || slot.device !== storage.device) return undefined;
      if (slot.role !== "input" && (slot.length !== storage.length || slot.mustBeStored !== storage.mustBeStored))
        return undefined;
    }
    const match = new Match(slots.length === storages.length ? storages : slots.map(({ home }) => storages[home]));
    for (let i = 0; i < steps.length; i++) {
      const step = steps[i];
      const launch = launches[i];
      if (!isLike(step, ops[i], launch)) return undefined;
      if (!match.take(step.inputs, launch.inputs) || !match.take(step.outputs, launch.outputs)) return undefined;
      for (let s = 0; s < launch.scalars.length; s++) match.scalars.push(launch.scalars[s]);
    }
    return match;
  }

  /** Whether the plan is right for a match, or was made on assumptions that no longer hold. */
  serves({ hasDrifted, scalars }: Match): boolean {
    const assumed = this.#assumed;
    for (let i = 0; i < assumed.length; i++)
      if (!Object.is(scalars[assumed[i]], this.#scalars[assumed[i]])) return false;
    return !hasDrifted;
  }
}
