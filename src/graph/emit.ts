// Runs a graph inside a capture, which then fuses its launches with those around them.

import type { Capture } from "../core/context.js";
import { launch } from "../core/dispatch.js";
import { Storage } from "../core/storage.js";
import type { Operand } from "../kernels/kernel.js";
import type { Frame, Graph, Slot } from "./graph.js";

/** Launches `graph`'s steps on `frame`, and adds to that the storages of the temporaries. */
export function emit(capture: Capture, { slots, steps }: Graph, { storages, shifts }: Frame): void {
  for (let i = 0; i < slots.length; i++) {
    const { role, device, dtype, length, mustBeStored } = slots[i];
    if (role === "input") continue;
    storages[i] = capture.own(storages[i] ?? new Storage("", device, dtype, length, true));
    storages[i].mustBeStored = mustBeStored;
  }
  const bound = ({ buffer: { index }, offset, strides, lookup }: Operand<Slot>): Operand<Storage> => ({
    buffer: storages[index],
    offset: offset + (shifts[index] ?? 0),
    strides,
    lookup,
  });
  for (const step of steps) {
    const { program, shape, inner, counters, scalars, faults, draw, recomputes } = step;
    const [inputs, outputs] = [step.inputs.map(bound), step.outputs.map(bound)];
    launch(step.op, { program, shape, inner, inputs, outputs, counters, scalars, faults, draw, recomputes });
  }
}
