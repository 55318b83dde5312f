// A fused graph whose loops are planned and whose kernels are prepared, so that a run has next to nothing to work out.

import { DTYPES } from "../core/dtypes.js";
import { Pending } from "../core/pending.js";
import { checkBytes } from "../core/storage.js";
import type { Value } from "../kernels/expr.js";
import { readsOf } from "../kernels/fusion/index.js";
import type { FusedGraph } from "./fuse.js";
import type { Frame, Slot } from "./graph.js";
import { PreparedLaunch } from "./prepared.js";

interface Stage {
  readonly launch: PreparedLaunch;
  /** The slots that get a buffer before it, and those that lose theirs after it. */
  readonly allocates: Slot[];
  readonly frees: Slot[];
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
  /** The inputs that it writes to. */
  readonly #writes: readonly number[];
  readonly #synchronous: boolean;

  constructor(op: string, graph: FusedGraph) {
    const { slots, kernels } = graph;
    const lastUse = new Map<Slot, Stage>();
    const written = new Set<number>();
    this.#stages = kernels.map((draft) => {
      const stage: Stage = { launch: new PreparedLaunch(draft, graph), allocates: [], frees: [] };
      for (const { buffer: slot } of [...readsOf(draft), ...draft.outputs]) {
        if (slot.role !== "input" && !lastUse.has(slot)) stage.allocates.push(slot);
        lastUse.set(slot, stage);
      }
      for (const { buffer: slot } of draft.outputs) if (slot.role === "input") written.add(slot.index);
      return stage;
    });
    this.#op = op;
    this.#slotCount = slots.length;
    this.#inputs = slots.flatMap(({ role, index }) => (role === "input" ? index : []));
    this.#outputs = slots.filter(({ role }) => role === "output");
    this.#writes = [...written];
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
    let pending: Pending | undefined;
    for (let i = 0; i < inputs.length; i++) {
      buffers[inputs[i]] = storages[inputs[i]].buffer;
      if (!this.#synchronous) pending = Pending.join(pending, storages[inputs[i]].pending);
    }
    try {
      for (let i = 0; i < stages.length; i++) {
        const own = this.#runStage(stages[i], buffers, shifts, scalars);
        if (own !== undefined) pending = Pending.join(pending, own);
      }
      for (let i = 0; i < outputs.length; i++) buffers[outputs[i].index] ??= this.#allocate(outputs[i]);
    } catch (error) {
      for (const { index, device } of new Set([...stages.flatMap(({ allocates }) => allocates), ...outputs]))
        if (buffers[index] !== undefined) device.free(buffers[index]);
      throw error;
    }
    for (let i = 0; i < outputs.length; i++)
      storages[outputs[i].index].adopt(buffers[outputs[i].index]).pending = pending;
    if (pending !== undefined) for (const slot of this.#writes) storages[slot].pending = pending;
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
