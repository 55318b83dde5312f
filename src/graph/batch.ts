// The transform behind `vmap`: it gives the launches of one example one more outer dim. No operation needs a rule of
// its own for that, because every kernel is a loop whose outer dims are independent.

import { TensorError } from "../core/errors.js";
import { append } from "../kernels/fusion/index.js";
import type { Cursor, Operand } from "../kernels/kernel.js";
import type { Graph, Slot, Step } from "./graph.js";

/** A graph over a batch. */
export interface Batch extends Graph {
  readonly size: number;
  /** By slot, how far apart its examples lie. A slot that all examples share has none. */
  readonly strides: readonly (number | undefined)[];
  /** The slots that hold the sum over all examples. */
  readonly totals: ReadonlySet<number>;
}

type Strides = (number | undefined)[];

/** The steps that differ between examples. Whatever they write differs too, and so do all steps that touch that. */
function batchedSteps(op: string, { slots, steps }: Graph, touching: Map<Slot, Step[]>, strides: Strides): Set<Step> {
  const found = new Set([
    ...steps.filter(({ draw, outputs }) => draw !== undefined && outputs.length > 0),
    ...slots.flatMap((slot) => (strides[slot.index] === undefined ? [] : (touching.get(slot) ?? []))),
  ]);
  for (const step of found) {
    for (const { buffer: slot } of step.outputs) {
      if (strides[slot.index] !== undefined) continue;
      if (slot.role === "input") {
        const remedy = "map over that tensor too, or return the values and combine them afterwards";
        throw new TensorError(op, `${step.op} would write every example's values to one shared tensor; ${remedy}`);
      }
      strides[slot.index] = slot.length;
      for (const other of touching.get(slot) as Step[]) found.add(other);
    }
  }
  return found;
}

/** One more than the greatest value that `counter` takes in a loop over `shape`. */
function rangeOf({ offset, strides }: Cursor, shape: readonly number[]): number {
  return strides.reduce((reach, stride, d) => reach + stride * (shape[d] - 1), offset) + 1;
}

/** A product that also sums over `size` examples, as more of its k; if they lie so that it can. */
function summedOverBatch(step: Step, size: number, strides: Strides): Step | undefined {
  const { program, shape, inputs } = step;
  const k = shape[shape.length - 1];
  if (program.kind !== "gemm" || program.windows || inputs.length !== 2) return undefined;
  const longer = inputs.map((operand) => {
    const [apart, along] = [strides[operand.buffer.index] ?? 0, operand.strides[shape.length - 1]];
    const continues = operand.lookup.length === 0 && (k === 1 || apart === along * k);
    return continues ? { ...operand, strides: operand.strides.with(-1, k === 1 ? apart : along) } : undefined;
  });
  return longer.every((operand) => operand !== undefined)
    ? { ...step, shape: shape.with(-1, k * size), inputs: longer }
    : undefined;
}

/**
 * `graph` for `size` examples, whose inputs lie `inputStrides` apart. What depends on no example is computed once. Of
 * the slots `summed` only the sum over the examples is wanted, and they get just that where one product can give it.
 */
export function batched(
  op: string,
  graph: Graph,
  size: number,
  inputStrides: Strides,
  summed: readonly number[],
): Batch {
  const strides = graph.slots.map(({ index }) => inputStrides[index]);
  const touching = new Map<Slot, Step[]>();
  for (const step of graph.steps)
    for (const { buffer } of [...step.inputs, ...step.outputs]) append(touching, buffer, step);
  const differing = batchedSteps(op, graph, touching, strides);
  const totals = new Map<number, Step>();
  for (const index of summed) {
    const [step, another] = touching.get(graph.slots[index]) ?? [];
    const isSole = differing.has(step) && another === undefined && step.outputs[0].buffer.index === index;
    const total = isSole ? summedOverBatch(step, size, strides) : undefined;
    if (total !== undefined) totals.set(index, total);
  }
  for (const index of totals.keys()) strides[index] = undefined;
  const slots = graph.slots.map((slot) =>
    slot.role === "input" || strides[slot.index] === undefined ? slot : { ...slot, length: slot.length * size },
  );
  const steps = graph.steps.map((step): Step => {
    if (!differing.has(step)) return step;
    if (totals.has(step.outputs[0].buffer.index)) return totals.get(step.outputs[0].buffer.index) as Step;
    const stepping = (operand: Operand<Slot>): Operand<Slot> => {
      const { index } = operand.buffer;
      return { ...operand, buffer: slots[index], strides: [strides[index] ?? 0, ...operand.strides] };
    };
    // Counter 0 of a random launch numbers its cells, so it counts on through the batch.
    const counters = step.counters.map((counter, i) => ({
      offset: counter.offset,
      strides: [i === 0 && step.draw ? rangeOf(counter, step.shape) : 0, ...counter.strides],
    }));
    const [inputs, outputs] = [step.inputs.map(stepping), step.outputs.map(stepping)];
    return { ...step, shape: [size, ...step.shape], inputs, outputs, counters };
  });
  return { slots, steps, size, strides, totals: new Set(totals.keys()) };
}
