// A fused graph whose loops are planned and whose kernels are prepared, so that a run has next to nothing to work out.

import { DTYPES } from "../core/dtypes.js";
import { Pending } from "../core/pending.js";
import type { Storage } from "../core/storage.js";
import { checkBytes } from "../core/storage.js";
import type { Value } from "../kernels/expr.js";
import { fills } from "../kernels/footprint.js";
import type { Draft } from "../kernels/fusion/index.js";
import { readsOf } from "../kernels/fusion/index.js";
import type { Operand } from "../kernels/kernel.js";
import type { FusedGraph } from "./fuse.js";
import type { Frame, Slot } from "./graph.js";
import { PreparedLaunch } from "./prepared.js";

interface Stage {
  readonly launch: PreparedLaunch;
  readonly reads: readonly Slot[];
  readonly writes: readonly Slot[];
  /** Those of them that it sets whole. */
  readonly replaces: readonly Slot[];
  /** The slots that get a buffer before it, and those that lose theirs after it. */
  readonly allocates: Slot[];
  readonly frees: Slot[];
}

function stageOf(draft: Draft<Slot>, graph: FusedGraph): Stage {
  const slotsOf = (operands: readonly Operand<Slot>[]): Slot[] => operands.map(({ buffer }) => buffer);
  return {
    launch: new PreparedLaunch(draft, graph),
    reads: slotsOf(readsOf(draft)),
    writes: slotsOf(draft.outputs),
    replaces: slotsOf(draft.outputs.filter((output) => fills(draft, output, output.buffer.length))),
    allocates: [],
    frees: [],
  };
}

/** Marks what `stage` has written with all that could spoil it, as a launch outside of a plan does. */
function passOn(
  { reads, writes, replaces }: Stage,
  own: Pending | undefined,
  storages: Storage[],
  pendings: (Pending | undefined)[],
): void {
  const pendingOf = ({ role, index }: Slot): Pending | undefined =>
    role === "input" ? storages[index].pending : pendings[index];
  const joined = reads.reduce((all, slot) => Pending.join(all, pendingOf(slot)), own);
  for (const slot of writes) {
    const isWhole = replaces.includes(slot) && (slot.role !== "input" || storages[slot.index].length === slot.length);
    pendings[slot.index] = isWhole ? joined : Pending.join(pendingOf(slot), joined);
    if (slot.role === "input") storages[slot.index].pending = pendings[slot.index];
  }
}

/** Runs a graph as often as asked. It keeps no buffer between runs. */
export class Plan {
  /** The most bytes that its temporaries take at once. */
  readonly temporaryBytes: number = 0;
  readonly #op: string;
  readonly #stages: readonly Stage[];
  readonly #slotCount: number;
  readonly #inputs: readonly number[];
  readonly #outputs: readonly Slot[];
  readonly #synchronous: boolean;

  constructor(op: string, graph: FusedGraph) {
    const { slots, kernels } = graph;
    const lastUse = new Map<Slot, Stage>();
    this.#stages = kernels.map((draft) => {
      const stage = stageOf(draft, graph);
      for (const slot of [...stage.reads, ...stage.writes]) {
        if (slot.role !== "input" && !lastUse.has(slot)) stage.allocates.push(slot);
        lastUse.set(slot, stage);
      }
      return stage;
    });
    this.#op = op;
    this.#slotCount = slots.length;
    this.#inputs = slots.flatMap(({ role, index }) => (role === "input" ? index : []));
    this.#outputs = slots.filter(({ role }) => role === "output");
    this.#synchronous = slots.every(({ device }) => device.synchronous);

    for (const [slot, stage] of lastUse) if (slot.role === "temporary") stage.frees.push(slot);
    const bytesOf = ({ role, dtype, length }: Slot): number =>
      role === "temporary" ? DTYPES[dtype].bytes * length : 0;
    for (const { dtype, length } of [...lastUse.keys(), ...this.#outputs]) checkBytes(op, dtype, length);
    let live = 0;
    for (const { allocates, frees } of this.#stages) {
      for (const slot of allocates) live += bytesOf(slot);
      this.temporaryBytes = Math.max(this.temporaryBytes, live);
      for (const slot of frees) live -= bytesOf(slot);
    }
  }

  /** The places of the graph's scalars that some kernel reads. */
  get scalarsRead(): Set<number> {
    return new Set(
      this.#stages.flatMap(({ launch: { kernel, epilogue } }) => [...kernel.sources, ...(epilogue?.sources ?? [])]),
    );
  }

  /** Gives `frame`'s outputs their buffers and values. `scalars` replace those of the graph's steps. */
  run({ storages, shifts }: Frame, scalars?: readonly Value[]): void {
    const stages = this.#stages;
    const inputs = this.#inputs;
    const outputs = this.#outputs;
    const buffers = new Array<unknown>(this.#slotCount);
    const pendings = this.#synchronous ? undefined : new Array<Pending | undefined>(this.#slotCount);
    for (let i = 0; i < inputs.length; i++) buffers[inputs[i]] = storages[inputs[i]].buffer;
    let done = 0;
    try {
      for (; done < stages.length; done++) {
        const own = this.#runStage(stages[done], buffers, shifts, scalars);
        if (pendings !== undefined) passOn(stages[done], own, storages, pendings);
      }
      for (let i = 0; i < outputs.length; i++) buffers[outputs[i].index] ??= this.#allocate(outputs[i]);
    } catch (error) {
      this.#salvage(done, { storages, shifts }, buffers, scalars);
      throw error;
    }
    for (let i = 0; i < outputs.length; i++) {
      const { index } = outputs[i];
      storages[index].adopt(buffers[index]).pending = pendings?.[index];
    }
  }

  /** After stage number `failed` has thrown: makes the outputs that do not depend on it, and writes to no more inputs. */
  #salvage(failed: number, { storages, shifts }: Frame, buffers: unknown[], scalars?: readonly Value[]): void {
    const spoiled = new Set(this.#stages[failed]?.writes.map(({ home }) => home));
    for (const stage of this.#stages.slice(failed + 1)) {
      const { reads, writes } = stage;
      const isSound = this.#synchronous && ![...reads, ...writes].some(({ home }) => spoiled.has(home));
      try {
        if (isSound && writes.every(({ role }) => role !== "input")) {
          this.#runStage(stage, buffers, shifts, scalars);
          continue;
        }
      } catch {
        // The first failure is the one that is thrown.
      }
      for (const { home } of writes) spoiled.add(home);
    }
    for (const { index, role, device } of new Set([
      ...this.#stages.flatMap(({ allocates }) => allocates),
      ...this.#outputs,
    ])) {
      if (buffers[index] === undefined) continue;
      const isWanted = role === "output" && this.#synchronous && !spoiled.has(index) && storages[index].references > 0;
      if (isWanted) storages[index].adopt(buffers[index]);
      else device.free(buffers[index]);
    }
  }

  #allocate({ device, dtype, length }: Slot): unknown {
    return device.allocate(this.#op, dtype, length);
  }

  #runStage(stage: Stage, buffers: unknown[], shifts: number[], scalars?: readonly Value[]): Pending | undefined {
    const { launch, allocates, frees } = stage;
    for (let i = 0; i < allocates.length; i++) buffers[allocates[i].index] = this.#allocate(allocates[i]);
    const pending = launch.run(buffers, shifts, scalars);
    for (let i = 0; i < frees.length; i++) {
      launch.device.free(buffers[frees[i].index]);
      buffers[frees[i].index] = undefined;
    }
    return pending;
  }
}
