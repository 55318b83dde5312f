// One planned kernel, prepared for its device, which is launched again and again with other buffers and scalars.

import type { Device, FaultReport, Runner } from "../core/device.js";
import { execute } from "../core/dispatch.js";
import type { Pending } from "../core/pending.js";
import type { Value } from "../kernels/expr.js";
import type { Draft } from "../kernels/fusion/index.js";
import type { Kernel, Operand } from "../kernels/kernel.js";
import { plan, planWithEpilogue } from "../kernels/planner.js";
import type { FusedGraph } from "./fuse.js";
import type { Slot } from "./graph.js";

/** A planned kernel whose buffers are numbers of slots. */
export interface Template extends Kernel<number> {
  /** For each scalar, its place among those of a run; −1 for one that fusion has added. */
  readonly sources: readonly number[];
}

function templateOf(planned: Kernel<number>, { origins }: Draft<Slot>, graph: FusedGraph): Template {
  const { program, shape, inner, inputs, outputs, counters, scalars } = planned;
  const sources = origins.map((origin) => graph.sources.get(origin) ?? -1);
  return { program, shape, inner, inputs, outputs, counters, scalars, sources };
}

function bound(operands: readonly Operand<number>[], buffers: unknown[], shifts: number[]): Operand<unknown>[] {
  const result = new Array<Operand<unknown>>(operands.length);
  for (let i = 0; i < operands.length; i++) {
    const { buffer: slot, offset, strides, lookup } = operands[i];
    result[i] = { buffer: buffers[slot], offset: offset + (shifts[slot] ?? 0), strides, lookup };
  }
  return result;
}

function kernelOf(template: Template, buffers: unknown[], shifts: number[], all?: readonly Value[]): Kernel<unknown> {
  const { program, shape, inner, counters, sources } = template;
  let { scalars } = template;
  if (all !== undefined && sources.length > 0) {
    const fresh = scalars.slice();
    for (let i = 0; i < sources.length; i++) if (sources[i] >= 0) fresh[i] = all[sources[i]];
    scalars = fresh;
  }
  const inputs = bound(template.inputs, buffers, shifts);
  const outputs = bound(template.outputs, buffers, shifts);
  return { program, shape, inner, inputs, outputs, counters, scalars };
}

export class PreparedLaunch {
  readonly device: Device;
  readonly kernel: Template;
  /** Of a product: the map that follows it. */
  readonly epilogue: Template | undefined;
  readonly #op: string;
  readonly #faults: readonly FaultReport[];
  #runner: Runner | undefined;

  constructor(draft: Draft<Slot>, graph: FusedGraph) {
    const { epilogue, outputs, operations } = draft;
    const indexOf = ({ index }: Slot): number => index;
    const [kernel, tail] = epilogue ? planWithEpilogue(draft, epilogue, indexOf) : [plan(draft, indexOf)];
    this.device = outputs[0].buffer.device;
    this.kernel = templateOf(kernel, draft, graph);
    this.epilogue = tail && templateOf(tail, epilogue as Draft<Slot>, graph);
    this.#op = operations[operations.length - 1];
    this.#faults = draft.faults as readonly FaultReport[];
  }

  /** Launches it on `buffers` and `shifts`, which go by slot. `scalars` replace those of the graph's steps. */
  run(buffers: unknown[], shifts: number[], scalars?: readonly Value[]): Pending | undefined {
    const kernel = kernelOf(this.kernel, buffers, shifts, scalars);
    if (this.epilogue === undefined) return this.execute(kernel);
    const { device } = this;
    const epilogue = kernelOf(this.epilogue, buffers, shifts, scalars);
    return execute(this.#op, device, kernel, this.#faults, () => device.runWithEpilogue(kernel, epilogue));
  }

  /** Launches `kernel`, which is its own with buffers in the places of slots. */
  execute(kernel: Kernel<unknown>): Pending | undefined {
    this.#runner ??= this.device.prepare(kernel);
    return execute(this.#op, this.device, kernel, this.#faults, this.#runner);
  }
}
