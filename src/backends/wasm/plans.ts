// Remembers the plans of a program's recent launches, so that a launch with the same sizes and strides as an
// earlier one costs a comparison.

import type { Operand } from "../../plugin.js";
import type { WasmKernel } from "./arguments.js";

/** Runs a kernel that differs from the one planned only in buffers, offsets and scalars. */
export type Plan = (kernel: WasmKernel) => void;

const SLOTS = 64;

/** The numbers that a plan depends on, for the kernel in hand. */
const signature: number[] = [];
let length = 0;

function note(values: readonly number[]): void {
  for (let i = 0; i < values.length; i++) signature[length++] = values[i];
}

function noteOperands(operands: readonly Operand<unknown>[]): void {
  for (let i = 0; i < operands.length; i++) {
    const { strides, lookup } = operands[i];
    note(strides);
    for (let axis = 0; axis < lookup.length; axis++) {
      signature[length++] = lookup[axis].size;
      signature[length++] = lookup[axis].stride;
    }
  }
}

function sign({ shape, inner, inputs, outputs, counters }: WasmKernel): void {
  signature[0] = shape.length;
  signature[1] = inner;
  length = 2;
  note(shape);
  noteOperands(inputs);
  noteOperands(outputs);
  for (let i = 0; i < counters.length; i++) note(counters[i].strides);
}

interface Entry {
  readonly signature: readonly number[];
  readonly plan: Plan;
}

function matches(entry: Entry | undefined): entry is Entry {
  if (entry === undefined || entry.signature.length !== length) return false;
  for (let i = 0; i < length; i++) if (entry.signature[i] !== signature[i]) return false;
  return true;
}

/** The plans of one program, in a hash table in which a newcomer replaces whatever has its slot. */
export class PlanCache {
  readonly #slots: (Entry | undefined)[] = Array(SLOTS).fill(undefined);
  #last: Entry | undefined;

  /** The plan for `kernel`, which `makePlan` makes if there is none. */
  obtain(kernel: WasmKernel, makePlan: (kernel: WasmKernel) => Plan): Plan {
    sign(kernel);
    if (matches(this.#last)) return this.#last.plan;
    let hash = 0;
    for (let i = 0; i < length; i++) hash = Math.imul(hash ^ signature[i], 0x9e3779b1) + (hash >>> 15);
    const slot = (hash >>> 24) % SLOTS;
    let entry = this.#slots[slot];
    if (!matches(entry)) {
      entry = { signature: signature.slice(0, length), plan: makePlan(kernel) };
      this.#slots[slot] = entry;
    }
    this.#last = entry;
    return entry.plan;
  }
}
