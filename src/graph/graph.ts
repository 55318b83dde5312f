// The launch graph: a plain value that says which kernels run on which slots. It holds no data and no tensor.
// Capture makes one, transforms turn it into another, and it is then planned and run, or emitted into a capture.

import type { Launch } from "../core/context.js";
import type { Device } from "../core/device.js";
import type { RealDType } from "../core/dtypes.js";
import type { Storage } from "../core/storage.js";
import type { Value } from "../kernels/expr.js";
import type { Operand } from "../kernels/kernel.js";
import { countOf } from "../views/shape.js";

/** Stands for one storage. */
export interface Slot {
  /** Its place among the graph's slots, and in a {@link Frame}. */
  readonly index: number;
  /** A run is given its inputs, leaves its outputs behind, and frees its temporaries. */
  readonly role: "input" | "output" | "temporary";
  readonly device: Device;
  readonly dtype: RealDType;
  readonly length: number;
  /** Equal for two inputs that share memory. */
  readonly home: number;
  readonly mustBeStored: boolean;
}

/** One launch, on slots. */
export interface Step extends Omit<Launch, "inputs" | "outputs"> {
  readonly op: string;
  readonly inputs: readonly Operand<Slot>[];
  readonly outputs: readonly Operand<Slot>[];
}

export interface Graph {
  readonly slots: readonly Slot[];
  /** In an order in which they can run. */
  readonly steps: readonly Step[];
}

/** What one run of a graph works on, by slot. */
export interface Frame {
  /** The storages of the inputs, and those of the outputs, which have no buffers yet. */
  readonly storages: Storage[];
  /** How far an input's operands lie from where the graph has them; 0 by default. */
  readonly shifts: number[];
}

/** Launches as a capture takes them down, and the operation behind each. */
export interface Launches {
  readonly ops: readonly string[];
  readonly launches: readonly Launch[];
}

/** A slot for storages like `storage`. */
export function slotLike(storage: Storage, index: number, role: Slot["role"], home = index): Slot {
  const { device, dtype, length, mustBeStored } = storage;
  return { index, role, device, dtype, length, home, mustBeStored: mustBeStored && role !== "input" };
}

/** The steps of captured launches. `slotOf` is asked about the operands in order: of each launch, inputs first. */
export function stepsOf({ ops, launches }: Launches, slotOf: (operand: Operand<Storage>) => Slot): Step[] {
  const onSlot = (operand: Operand<Storage>): Operand<Slot> => {
    const { offset, strides, lookup } = operand;
    return { buffer: slotOf(operand), offset, strides, lookup };
  };
  return launches.map(({ program, shape, inner, inputs, outputs, counters, scalars, faults, draw, recomputes }, i) => ({
    op: ops[i],
    program,
    shape,
    inner,
    inputs: inputs.map(onSlot),
    outputs: outputs.map(onSlot),
    counters,
    scalars,
    faults,
    draw,
    recomputes,
  }));
}

/** A product does about this many steps of its loop in the time of a map's one. */
const PRODUCT_SPEED = 16;

/** How much work `steps` are, in cells of a map. */
export function cellsOf(steps: readonly Pick<Step, "program" | "shape">[]): number {
  return steps.reduce(
    (sum, { program, shape }) => sum + countOf(shape) / (program.kind === "gemm" ? PRODUCT_SPEED : 1),
    0,
  );
}

/** The scalars of all steps in one list, with those that are drawn at each run drawn now. */
export function drawScalars({ steps }: Graph): Value[] {
  const all: Value[] = [];
  for (const { scalars, draw } of steps) {
    const values = draw === undefined ? scalars : draw();
    for (let i = 0; i < scalars.length; i++) all.push(values[i]);
  }
  return all;
}
