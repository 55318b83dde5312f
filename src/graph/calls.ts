// A lazy capture takes a replay down as one launch that calls a whole graph, so that matching it costs one comparison.
// Before planning, each such call is replaced by the steps of its graph.

import type { Launch } from "../core/context.js";
import type { Storage } from "../core/storage.js";
import { memoizeWeakly } from "../kernels/cache.js";
import type { Value } from "../kernels/expr.js";
import type { Operand } from "../kernels/kernel.js";
import { NONE } from "../kernels/kernel.js";
import type { MapProgram } from "../kernels/program.js";
import type { Frame, Graph, Slot, Step } from "./graph.js";
import { cellsOf } from "./graph.js";

/** What a call runs. */
export interface Callee {
  readonly graph: Graph;
  /** Runs the graph at once. */
  runNow(frame: Frame, scalars: readonly Value[]): void;
}

/** Stands in the place of a kernel's program. Its key is the form of the graph, so equal graphs match. */
interface CallProgram extends MapProgram {
  readonly callee: Callee;
  /** The slots that the call's inputs stand for: all but the temporaries. An input's offset is that slot's shift. */
  readonly slots: readonly Slot[];
  /** The cells of all the graph's loops. */
  readonly shape: readonly number[];
}

const programOf = memoizeWeakly((callee: Callee): CallProgram => {
  const { slots, steps } = callee.graph;
  const form = JSON.stringify([slots, steps], function (this: Step, name, value) {
    if (name === "scalars") return this.program.kind === "sort" ? value : value.length;
    return name === "program" ? value.key : name === "buffer" ? value.index : name === "device" ? value.name : value;
  });
  const shape = [cellsOf(steps)];
  const facts = { callee, slots: slots.filter(({ role }) => role !== "temporary"), shape };
  return { kind: "map", key: form, canFault: false, inputs: NONE, outputs: NONE, values: NONE, ...facts };
});

function asCall({ program }: Pick<Launch, "program">): CallProgram | undefined {
  return "callee" in program ? (program as CallProgram) : undefined;
}

/** The launch that calls `callee` on `frame`, with the scalars of all its steps. */
export function callOf(callee: Callee, { storages, shifts }: Frame, scalars: readonly Value[]): Launch {
  const program = programOf(callee);
  const { slots, shape } = program;
  const inputs = new Array<Operand<Storage>>(slots.length);
  for (let i = 0; i < slots.length; i++) {
    const { index } = slots[i];
    inputs[i] = { buffer: storages[index], offset: shifts[index] ?? 0, strides: NONE, lookup: NONE };
  }
  return { program, shape, inner: 0, inputs, outputs: NONE, counters: NONE, scalars };
}

/** Runs `launch` at once if it is a call, and says whether it is. */
export function runCall(launch: Launch): boolean {
  const call = asCall(launch);
  if (call === undefined) return false;
  const frame: Frame = { storages: [], shifts: [] };
  for (const [i, { index, role }] of call.slots.entries()) {
    const { buffer: storage, offset } = launch.inputs[i];
    // No launch has written an empty tensor.
    if (role === "input" && storage.buffer === undefined) storage.allocate("compile");
    frame.storages[index] = storage;
    frame.shifts[index] = offset;
  }
  call.callee.runNow(frame, launch.scalars);
  return true;
}

/** `graph`, with the steps of each call in its place. The scalars keep their order. */
export function inlined(graph: Graph): Graph {
  const slots = [...graph.slots];
  const steps = graph.steps.flatMap((step) => {
    const call = asCall(step);
    if (call === undefined) return step;
    const bindings = new Map<Slot, Pick<Operand<Slot>, "buffer" | "offset">>(
      call.slots.map((slot, i) => [slot, step.inputs[i]]),
    );
    for (const slot of call.callee.graph.slots) {
      if (bindings.has(slot)) continue;
      slots.push({ ...slot, index: slots.length, home: slots.length });
      bindings.set(slot, { buffer: slots[slots.length - 1], offset: 0 });
    }
    const bound = (operand: Operand<Slot>): Operand<Slot> => {
      const { buffer, offset } = bindings.get(operand.buffer) as Operand<Slot>;
      return { ...operand, buffer, offset: operand.offset + offset };
    };
    let next = 0;
    return call.callee.graph.steps.map((inner) => ({
      ...inner,
      inputs: inner.inputs.map(bound),
      outputs: inner.outputs.map(bound),
      scalars: inner.scalars.map(() => step.scalars[next++]),
    }));
  });
  return { slots, steps };
}
