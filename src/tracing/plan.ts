// Kernels that are planned once and then replayed, with next to no work for each.

import type { Device, FaultReport, Runner } from "../core/device.js";
import { execute } from "../core/dispatch.js";
import { Pending } from "../core/pending.js";
import { checkBytes, Storage } from "../core/storage.js";
import type { Value } from "../kernels/expr.js";
import type { Draft } from "../kernels/fusion/index.js";
import { readsOf } from "../kernels/fusion/index.js";
import type { Kernel, Operand } from "../kernels/kernel.js";
import { plan, planWithEpilogue } from "../kernels/planner.js";

/** A side effect of a run. One that draws scalars returns them. */
export type Effect = () => unknown;

/** One launch, whose buffers are numbers of slots. */
interface Stage {
  readonly op: string;
  readonly device: Device;
  readonly kernel: Kernel<number>;
  readonly epilogue: Kernel<number> | undefined;
  readonly draft: Draft<Storage>;
  readonly drawn: boolean;
  /** The slots that get a buffer before it, and those that lose theirs after it. */
  readonly allocates: number[];
  readonly frees: number[];
  runner?: Runner;
}

/** What one run knows of each slot. */
interface Frame {
  readonly buffers: unknown[];
  /** How far the slot's operands lie from where they lay when traced. */
  readonly shifts: readonly number[];
  readonly drawn: ReadonlyMap<unknown, unknown>;
}

const NOTHING_DRAWN = new Map();

function bind(operands: readonly Operand<number>[], { buffers, shifts }: Frame): Operand<unknown>[] {
  const bound = new Array<Operand<unknown>>(operands.length);
  for (let i = 0; i < operands.length; i++) {
    const { buffer: slot, offset, strides, lookup } = operands[i];
    bound[i] = {
      buffer: buffers[slot],
      offset: slot < shifts.length ? offset + shifts[slot] : offset,
      strides,
      lookup,
    };
  }
  return bound;
}

function launchOf(kernel: Kernel<number>, { origins }: Draft<Storage>, frame: Frame, drawn: boolean): Kernel<unknown> {
  const { program, shape, inner, counters } = kernel;
  const scalars = drawn
    ? origins.map(({ draw, index }, i) => (draw ? (frame.drawn.get(draw) as Value[])[index] : kernel.scalars[i]))
    : kernel.scalars;
  return {
    program,
    shape,
    inner,
    inputs: bind(kernel.inputs, frame),
    outputs: bind(kernel.outputs, frame),
    counters,
    scalars,
  };
}

/** A list of kernels from some storages to others. It keeps no buffer between runs. */
export class Plan {
  readonly drafts: readonly Draft<Storage>[];
  /** The storages that it was made for: those that a run is given, those that it makes, and then temporaries. */
  readonly slots: readonly Storage[];
  /** How many of those a run is given, and how many it makes. */
  readonly given: number;
  readonly made: number;
  readonly devices: readonly Device[];
  /** The most bytes that its temporaries take at once. */
  readonly temporaryBytes: number;
  /** The given slots that it writes to. */
  readonly writes: readonly number[];
  readonly effects: readonly Effect[];
  readonly #op: string;
  readonly #stages: readonly Stage[];
  readonly #synchronous: boolean;

  constructor(
    op: string,
    drafts: readonly Draft<Storage>[],
    given: readonly Storage[],
    made: readonly Storage[],
    effects: readonly Effect[],
  ) {
    const slots = new Map([...given, ...made].map((storage, slot) => [storage, slot]));
    const slotOf = (storage: Storage): number => slots.get(storage) ?? slots.set(storage, slots.size).size - 1;
    const lastUse = new Map<number, Stage>();
    this.#stages = drafts.map((draft) => {
      const { epilogue, outputs, origins } = draft;
      const [kernel, tail] = epilogue ? planWithEpilogue(draft, epilogue, slotOf) : [plan(draft, slotOf)];
      const drawn = [...origins, ...(epilogue?.origins ?? [])].some(({ draw }) => draw);
      const stage: Stage = {
        op: draft.operations.at(-1) ?? op,
        device: outputs[0].buffer.device,
        kernel,
        epilogue: tail,
        draft,
        drawn,
        allocates: [],
        frees: [],
      };
      for (const operand of [...readsOf(draft), ...outputs]) {
        const slot = slotOf(operand.buffer);
        if (slot >= given.length && !lastUse.has(slot)) stage.allocates.push(slot);
        lastUse.set(slot, stage);
      }
      return stage;
    });
    const written = new Set(drafts.flatMap(({ outputs }) => outputs.map(({ buffer }) => slotOf(buffer))));
    this.writes = [...written].filter((slot) => slot < given.length);
    this.drafts = drafts;
    this.slots = [...slots.keys()];
    for (const { dtype, length } of this.slots) checkBytes(op, dtype, length);
    this.effects = effects;
    this.#op = op;
    this.given = given.length;
    this.made = made.length;
    this.devices = [...new Set(this.slots.map(({ device }) => device))];
    this.#synchronous = this.devices.every(({ synchronous }) => synchronous);

    const isTemporary = (slot: number): boolean => slot >= given.length + made.length;
    for (const [slot, stage] of lastUse) if (isTemporary(slot)) stage.frees.push(slot);
    const bytesOf = (list: number[]): number =>
      list.filter(isTemporary).reduce((sum, slot) => sum + this.slots[slot].bytes, 0);
    let [live, peak] = [0, 0];
    for (const { allocates, frees } of this.#stages) {
      live += bytesOf(allocates);
      peak = Math.max(peak, live);
      live -= bytesOf(frees);
    }
    this.temporaryBytes = peak;
  }

  /** Runs on `storages`, the first few of which lie `shifts` further on than when traced. Appends what it makes. */
  run(storages: Storage[], shifts: readonly number[]): void {
    const { slots, writes, effects } = this;
    const buffers = new Array<unknown>(slots.length);
    let pending: Pending | undefined;
    for (let slot = 0; slot < this.given; slot++) {
      buffers[slot] = storages[slot].buffer;
      if (!this.#synchronous) pending = Pending.join(pending, storages[slot].pending);
    }
    for (let i = 0; i < writes.length; i++) storages[writes[i]].version++;
    const frame = {
      buffers,
      shifts,
      drawn: effects.length === 0 ? NOTHING_DRAWN : new Map(effects.map((effect) => [effect, effect()])),
    };
    try {
      for (let i = 0; i < this.#stages.length; i++) {
        const own = this.#runStage(this.#stages[i], frame);
        if (own !== undefined) pending = Pending.join(pending, own);
      }
      for (let slot = this.given; slot < this.given + this.made; slot++) buffers[slot] ??= this.#allocate(slot);
    } catch (error) {
      for (let slot = this.given; slot < slots.length; slot++)
        if (buffers[slot] !== undefined) slots[slot].device.free(buffers[slot]);
      throw error;
    }
    for (let slot = this.given; slot < this.given + this.made; slot++) {
      const { device, dtype, length } = slots[slot];
      const storage = new Storage(this.#op, device, dtype, length).adopt(buffers[slot]);
      storage.pending = pending;
      storages.push(storage);
    }
    if (pending !== undefined) for (const slot of writes) storages[slot].pending = pending;
  }

  #allocate(slot: number): unknown {
    const { device, dtype, length } = this.slots[slot];
    return device.allocate(this.#op, dtype, length);
  }

  #runStage(stage: Stage, frame: Frame): Pending | undefined {
    const { op, device, draft, allocates, frees, drawn } = stage;
    const { buffers } = frame;
    for (let i = 0; i < allocates.length; i++) buffers[allocates[i]] = this.#allocate(allocates[i]);
    const kernel = launchOf(stage.kernel, draft, frame, drawn);
    const faults = draft.faults as readonly FaultReport[];
    let pending: Pending | undefined;
    if (stage.epilogue === undefined) {
      stage.runner ??= device.prepare(kernel);
      pending = execute(op, device, kernel, faults, stage.runner);
    } else {
      const epilogue = launchOf(stage.epilogue, draft.epilogue as Draft<Storage>, frame, drawn);
      pending = execute(op, device, kernel, faults, () => device.runWithEpilogue(kernel, epilogue));
    }
    for (let i = 0; i < frees.length; i++) {
      device.free(buffers[frees[i]]);
      buffers[frees[i]] = undefined;
    }
    return pending;
  }
}
