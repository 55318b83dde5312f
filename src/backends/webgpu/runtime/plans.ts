// Choosing shaders and grids costs far more than a dispatch, so it is done once for each geometry. Launches share a
// plan if they differ only in their buffers, their scalars, and their offsets by whole vectors.

import type { Kernel, Operand } from "../../../plugin.js";
import { operandAt, type Slot } from "../wgsl/module.js";
import { ListCache } from "./list-cache.js";
import type { DeviceBuffer } from "./memory.js";
import { idOf, type Machine, Plan, type Planner } from "./plan.js";
import { roundUp } from "./pool.js";

const CACHED_PLANS = 4096;

/** The first operand of `kernel` that has the same GPUBuffer as operand `index`. */
function firstSharer(kernel: Kernel<DeviceBuffer>, index: number): number {
  const { buffer } = operandAt(kernel, index).buffer.block;
  let first = 0;
  while (operandAt(kernel, first).buffer.block.buffer !== buffer) first++;
  return first;
}

function isPadded({ block, bytes }: DeviceBuffer): boolean {
  return block.size >= roundUp(bytes, 16);
}

/** All that a plan depends on of operand `index`'s buffer and offset. */
function placementOf(kernel: Kernel<DeviceBuffer>, index: number): number {
  const { buffer, offset } = operandAt(kernel, index);
  return 8 * firstSharer(kernel, index) + 4 * Number(isPadded(buffer)) + (offset & 3);
}

/** The last plan of a prepared kernel, whose launches all have the same sizes and strides. */
export class RecentPlan {
  #plan: Plan | undefined;
  #placements: readonly number[] = [];

  /** That plan, if it suits `kernel`. */
  planFor(kernel: Kernel<DeviceBuffer>): Plan | undefined {
    const placements = this.#placements;
    for (let i = 0; i < placements.length; i++) if (placements[i] !== placementOf(kernel, i)) return undefined;
    return this.#plan;
  }

  remember(kernel: Kernel<DeviceBuffer>, plan: Plan): void {
    this.#plan = plan;
    this.#placements = [...kernel.inputs, ...kernel.outputs].map((_, i) => placementOf(kernel, i));
  }
}

function withSlots(kernel: Kernel<DeviceBuffer>): Kernel<Slot> {
  const operands = [...kernel.inputs, ...kernel.outputs].map(
    (operand, index): Operand<Slot> => ({
      ...operand,
      buffer: { index, first: firstSharer(kernel, index), isScratch: false, isPadded: isPadded(operand.buffer) },
    }),
  );
  return { ...kernel, inputs: operands.splice(0, kernel.inputs.length), outputs: operands };
}

/** The recently used plans of one device. */
export class Plans {
  readonly #cache = new ListCache<Plan>(CACHED_PLANS);
  readonly #machine: Machine;

  constructor(machine: Machine) {
    this.#machine = machine;
  }

  /** The plan for `kernel`, which `planner` fills if it is new. */
  obtain(kernel: Kernel<DeviceBuffer>, planner: Planner<never>): Plan {
    const { program, shape, inner, inputs, outputs, counters, scalars } = kernel;
    const cache = this.#cache.begin().add(idOf(program)).add(inner).add(shape.length).addAll(shape);
    for (let i = 0; i < inputs.length + outputs.length; i++) {
      const { strides, lookup } = operandAt(kernel, i);
      cache.add(placementOf(kernel, i)).addAll(strides);
      for (const { size, stride } of lookup) cache.add(size).add(stride);
    }
    for (const { strides } of counters) cache.addAll(strides);
    // A sort's scalars say how much of it is wanted.
    if (program.kind === "sort") cache.addAll(scalars as readonly number[]);
    const known = cache.get();
    if (known) return known;
    const plan = new Plan(this.#machine, inputs.length + outputs.length);
    planner(plan, withSlots(kernel) as never);
    return cache.set(plan);
  }
}
