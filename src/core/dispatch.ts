// The one road from a kernel's description to a backend: overlap, planning, write counts and faults.

import { memoize } from "../kernels/cache.js";
import { castForStore } from "../kernels/conversions.js";
import type { Value } from "../kernels/expr.js";
import { constant, load, scalar, toValue } from "../kernels/expr.js";
import { clobbers, fills, footprintOf } from "../kernels/footprint.js";
import type { Kernel, Operand } from "../kernels/kernel.js";
import { NONE } from "../kernels/kernel.js";
import { isIdle, plan } from "../kernels/planner.js";
import type { MapProgram } from "../kernels/program.js";
import { defineProgram } from "../kernels/program.js";
import { broadcastStrides, denseLayout, extentOf, Layout, sortByStride } from "../views/layout.js";
import type { Shape } from "../views/shape.js";
import { upTo } from "../views/shape.js";
import { context, profiling } from "./context.js";
import type { Device, FaultReport } from "./device.js";
import type { DType, Scalar } from "./dtypes.js";
import { DTYPES } from "./dtypes.js";
import { TensorError } from "./errors.js";
import { Pending } from "./pending.js";
import { Storage } from "./storage.js";

/** A kernel on storages, before planning. */
export interface Launch extends Kernel<Storage> {
  /** What each fault of the program means, in order from fault 1. */
  readonly faults?: readonly FaultReport[];
  /** Gives the scalars afresh at each run, as a random generator does. */
  readonly draw?: () => readonly Value[];
}

/** Cells of a storage. A tensor is one. */
export interface Region {
  readonly storage: Storage;
  readonly layout: Layout;
}

/** A storage with any contents, which nothing holds yet. */
export function allocate(op: string, device: Device, dtype: DType, length: number): Storage {
  const storage = new Storage(op, device, dtype, length, context.tracer !== undefined);
  if (context.tracer === undefined) return storage.allocate(op);
  context.tracer.allocated(storage);
  return storage;
}

/** `region` as an operand of a loop over `shape`, to which it must broadcast. */
export function operandOf({ storage, layout }: Region, shape: Shape = layout.shape): Operand<Storage> {
  return { buffer: storage, offset: layout.offset, strides: broadcastStrides(layout, shape), lookup: NONE };
}

/** The backend's handle on a storage. */
export function bufferOf(storage: Storage): unknown {
  return storage.buffer;
}

/** Runs `kernel`, as if it read all its inputs before it wrote anything. */
export function launch(op: string, kernel: Launch): void {
  if (isIdle(kernel)) {
    if (kernel.draw !== undefined) context.tracer ? context.tracer.deferred(kernel.draw) : kernel.draw();
    return;
  }
  const { inputs, outputs } = kernel;
  for (let i = 0; i < inputs.length; i++) {
    const hollow = inputs[i].lookup.length > 0 && inputs[i].lookup.some((axis) => axis.size === 0);
    if (hollow || clobbers(kernel, i) || context.tracer?.aliases(inputs[i].buffer, outputs[0].buffer)) {
      const input = hollow ? zeroFor(op, inputs[i]) : snapshot(op, kernel, inputs[i]);
      try {
        launch(op, { ...kernel, inputs: inputs.with(i, input) });
      } finally {
        input.buffer.release();
      }
      return;
    }
  }
  context.tracer?.launched(op, kernel);
  for (let i = 0; i < outputs.length; i++) outputs[i].buffer.version++;
  if (context.tracer !== undefined) return;
  const { device } = outputs[0].buffer;
  const planned = plan(kernel.draw ? { ...kernel, scalars: kernel.draw() } : kernel, bufferOf);
  const pending = execute(op, device, planned, kernel.faults);
  if (!device.synchronous) passOn(kernel, pending);
}

/** Hands a planned kernel to its device, or to a runner that the device has prepared. */
export function execute(
  op: string,
  device: Device,
  kernel: Kernel<unknown>,
  faults: readonly FaultReport[] | undefined,
  runner?: (kernel: Kernel<unknown>) => ReturnType<Device["run"]>,
): Pending | undefined {
  let outcome: ReturnType<Device["run"]>;
  if (profiling.profiler !== undefined) profiling.profiler.op = op;
  try {
    outcome = runner === undefined ? device.run(kernel) : runner(kernel);
  } catch (thrown) {
    throw device.blame(op, thrown);
  }
  return outcome ? device.watch(op, outcome, faults) : undefined;
}

/** Marks `kernel`'s outputs with all that could spoil them: its own work, its inputs, and the cells that it leaves. */
function passOn(kernel: Kernel<Storage>, own: Pending | undefined): void {
  let pending = own;
  for (const { buffer } of kernel.inputs) pending = Pending.join(buffer.pending, pending);
  for (const output of kernel.outputs) {
    const storage = output.buffer;
    const cleared = storage.pending === undefined || fills(kernel, output, storage.length);
    storage.pending = cleared ? pending : Pending.join(storage.pending, pending);
  }
}

/** What stands for an input with an empty lookup axis, from which every load gives 0. */
function zeroFor(op: string, { buffer, strides, lookup }: Operand<Storage>): Operand<Storage> {
  const storage = allocate(op, buffer.device, buffer.dtype, 1).retain();
  fill(op, { storage, layout: denseLayout([]) }, 0);
  return {
    buffer: storage,
    offset: 0,
    strides: strides.map(() => 0),
    lookup: lookup.map(() => ({ size: 1, stride: 0 })),
  };
}

/** `input` on a copy of the cells that it reads, or of their whole span where windows make that shorter. */
function snapshot(op: string, kernel: Launch, input: Operand<Storage>): Operand<Storage> {
  const footprint = footprintOf(kernel, input);
  const { first, last } = extentOf(footprint);
  if (last - first < footprint.numel) {
    const span = copyOf(op, { storage: input.buffer, layout: new Layout([last - first + 1], [1], first) });
    return { ...input, buffer: span.storage, offset: input.offset - first };
  }
  const { storage, layout } = copyOf(op, { storage: input.buffer, layout: footprint }, orderOf(footprint));
  const rank = kernel.shape.length;
  return {
    buffer: storage,
    offset: 0,
    strides: input.strides.map((stride, d) => (stride === 0 ? 0 : layout.strides[d])),
    lookup: input.lookup.map(({ size }, axis) => ({ size, stride: layout.strides[rank + axis] })),
  };
}

/** `layout`'s dims from the outermost in memory to the innermost. */
export function orderOf({ shape, strides }: Layout): number[] {
  return sortByStride(upTo(shape.length), shape, [strides]);
}

/** A dense copy of `source`, with one reference that the caller must release. */
export function copyOf(op: string, source: Region, order?: readonly number[], dtype = source.storage.dtype): Region {
  const layout = denseLayout(source.layout.shape, order);
  const storage = allocate(op, source.storage.device, dtype, layout.numel).retain();
  try {
    copy(op, { storage, layout }, source);
  } catch (error) {
    storage.release();
    throw error;
  }
  return { storage, layout };
}

/** The program that does nothing but copy and cast. */
export const copyProgram = memoize(
  (from: DType, to: DType): MapProgram =>
    defineProgram({ kind: "map", inputs: [from], outputs: [to], values: [castForStore(load(0, from), to)] }),
);

/** Copies `source` to `target`, broadcasting and casting it. */
export function copy(op: string, target: Region, source: Region): void {
  const { shape } = target.layout;
  launch(op, {
    program: copyProgram(source.storage.dtype, target.storage.dtype),
    shape,
    inner: 0,
    inputs: [operandOf(source, shape)],
    outputs: [operandOf(target)],
    counters: NONE,
    scalars: NONE,
  });
}

const fillProgram = memoize((dtype: DType, zero: boolean): MapProgram => {
  const { valueType } = DTYPES[dtype];
  const value = zero ? constant(0, valueType) : scalar(0, valueType);
  return defineProgram({ kind: "map", inputs: [], outputs: [dtype], values: [value] });
});

/** Sets every cell of `target`, whose cells may overlap, to `value`, which must suit its dtype. */
export function fill(op: string, { storage, layout }: Region, value: Scalar): void {
  const zero = Object.is(value, 0);
  launch(op, {
    program: fillProgram(storage.dtype, zero),
    shape: layout.contiguous ? layout.shape : layout.shape.map((size, d) => (layout.strides[d] === 0 ? 1 : size)),
    inner: 0,
    inputs: NONE,
    outputs: [operandOf({ storage, layout })],
    counters: NONE,
    scalars: zero ? NONE : [toValue(value, DTYPES[storage.dtype].valueType)],
  });
}

/** Refuses what needs real data while a function is being traced. */
export function checkNotTracing(op: string): void {
  if (context.tracer === undefined) return;
  throw new TensorError(op, "tensors have no values while a function is traced; do this outside of compile or infer");
}
