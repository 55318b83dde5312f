// The one road from a kernel's description to a backend: overlap, capture, planning, version counters and faults.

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
import {
  broadcastStrides,
  denseLayout,
  extentOf,
  Layout,
  shifted,
  sortByStride,
  withImaginary,
  withPartsAt,
} from "../views/layout.js";
import type { Shape } from "../views/shape.js";
import { countOf, sameList, upTo } from "../views/shape.js";
import type { Launch } from "./context.js";
import { context } from "./context.js";
import type { Device, FaultReport, Runner } from "./device.js";
import { profiling } from "./device.js";
import type { Complex, DType, Scalar } from "./dtypes.js";
import { DTYPES } from "./dtypes.js";
import { Pending } from "./pending.js";
import { Storage } from "./storage.js";

export type { Launch };

/** Cells of a storage. A tensor is one. */
export interface Region {
  readonly storage: Storage;
  readonly layout: Layout;
}

/** A storage with any contents, which nothing holds yet. */
export function allocate(op: string, device: Device, dtype: DType, length: number): Storage {
  const { capture } = context;
  const storage = new Storage(op, device, dtype, length, capture !== undefined);
  return capture === undefined ? storage.allocate(op) : capture.own(storage);
}

/** `region` as an operand of a loop over `shape`, to which it must broadcast. */
export function operandOf({ storage, layout }: Region, shape: Shape = layout.shape): Operand<Storage> {
  return { buffer: storage, offset: layout.offset, strides: broadcastStrides(layout, shape), lookup: NONE };
}

function bufferOf(storage: Storage): unknown {
  return storage.buffer;
}

function isOverwrittenEarly(kernel: Launch, input: number): boolean {
  const { capture } = context;
  const { inputs, outputs } = kernel;
  if ((outputs.length > 1 || outputs[0].buffer === inputs[input].buffer) && clobbers(kernel, input)) return true;
  if (capture === undefined || !capture.isTrace) return false;
  return outputs.some(({ buffer }) => capture.aliases(inputs[input].buffer, buffer));
}

/** Runs `kernel`, or hands it to the open capture. It behaves as if it read all its inputs before it wrote anything. */
export function launch(op: string, kernel: Launch): void {
  if (isIdle(kernel)) {
    if (kernel.draw !== undefined) whenRun(kernel.draw);
    return;
  }
  const { inputs, outputs } = kernel;
  for (let i = 0; i < inputs.length; i++) {
    const isEmpty = inputs[i].lookup.length > 0 && inputs[i].lookup.some((axis) => axis.size === 0);
    if (isEmpty || isOverwrittenEarly(kernel, i)) {
      const input = isEmpty ? zeroFor(op, inputs[i]) : snapshot(op, kernel, inputs[i]);
      try {
        launch(op, { ...kernel, inputs: inputs.with(i, input) });
      } finally {
        input.buffer.release();
      }
      return;
    }
  }
  context.capture?.record(op, kernel);
  for (let i = 0; i < outputs.length; i++) outputs[i].buffer.version++;
  if (context.capture === undefined) run(op, kernel.draw ? { ...kernel, scalars: kernel.draw() } : kernel);
}

/** Plans and runs a launch that {@link launch} has checked and counted. */
export function run(op: string, kernel: Launch): void {
  const { device } = kernel.outputs[0].buffer;
  const pending = execute(op, device, plan(kernel, bufferOf), kernel.faults);
  if (!device.synchronous) passOn(kernel, pending);
}

/** Does `effect` now or, in a trace, at each run of it: as the draw of a launch that has no cells. */
export function whenRun(effect: () => unknown): void {
  if (context.capture?.isTrace) {
    const [program, draw] = [fillProgram("bool", true), effect as Launch["draw"]];
    const nothing = { inputs: NONE, outputs: NONE, counters: NONE, scalars: NONE };
    context.capture.record("", { program, shape: [0], inner: 0, ...nothing, draw });
  } else effect();
}

/** The operands of an elementwise operation. Only the regions among them are inputs of its kernel. */
type Terms = readonly (Region | Scalar | undefined)[];

/** Whether a map from `terms` to `target` is one flat run of cells, in which no write comes too early. */
function isFlat(terms: Terms, { storage, layout }: Region): boolean {
  if (!layout.contiguous || layout.numel < 2 || !storage.device.synchronous) return false;
  for (let i = 0; i < terms.length; i++) {
    const x = terms[i];
    if (typeof x !== "object") continue;
    if (x.layout !== layout && !(x.layout.contiguous && sameList(x.layout.shape, layout.shape))) return false;
    if (x.storage === storage && x.layout.offset !== layout.offset) return false;
  }
  return true;
}

const UNIT_STRIDE = [1];

function flatOperand({ storage, layout }: Region): Operand<unknown> {
  return { buffer: storage.buffer, offset: layout.offset, strides: UNIT_STRIDE, lookup: NONE };
}

/** Launches a map whose inputs broadcast to `target`. A flat one needs no planner, which would treble a tiny call. */
export function launchMap(
  op: string,
  { program, faults }: { readonly program: MapProgram; readonly faults?: readonly FaultReport[] },
  terms: Terms,
  scalars: readonly Value[],
  target: Region,
): void {
  const { shape, numel } = target.layout;
  const flat = context.capture === undefined && isFlat(terms, target);
  const inputs = new Array<Operand<unknown>>(program.inputs.length);
  for (let i = 0, count = 0; i < terms.length; i++) {
    const x = terms[i];
    if (typeof x === "object") inputs[count++] = flat ? flatOperand(x) : operandOf(x, shape);
  }
  if (flat) {
    const outputs = [flatOperand(target)];
    const kernel = { program, shape: [numel], inner: 0, inputs, outputs, counters: NONE, scalars };
    target.storage.version++;
    execute(op, target.storage.device, kernel, faults);
  } else {
    const outputs = [operandOf(target)];
    launch(op, {
      program,
      shape,
      inner: 0,
      inputs: inputs as Launch["inputs"],
      outputs,
      counters: NONE,
      scalars,
      faults,
    });
  }
}

/** How many kernels have been handed to devices, and the cells of their loops. Only differences mean anything. */
export const executed = { kernels: 0, cells: 0 };

/** Hands a planned kernel to its device, or to a runner that the device has prepared. Every kernel passes here. */
export function execute(
  op: string,
  device: Device,
  kernel: Kernel<unknown>,
  faults: readonly FaultReport[] | undefined,
  runner?: Runner,
): Pending | undefined {
  executed.kernels++;
  executed.cells += countOf(kernel.shape);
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
export function copyOf(
  op: string,
  source: Region,
  order?: readonly number[],
  dtype: DType = source.storage.dtype,
): Region {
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

/** The real and the imaginary parts of a complex region, or a real region alone. */
export function partsOf(region: Region): Region[] {
  const { storage, layout } = region;
  if (layout.imaginary === undefined) return [region];
  return [0, layout.imaginary].map((distance) => ({ storage, layout: shifted(withImaginary(layout), distance) }));
}

/** A complex region as a real one whose last dim has the two parts. */
export function paired({ storage, layout }: Region): Region {
  return { storage, layout: withPartsAt(layout) };
}

function copyToComplex(op: string, target: Region, source: Region): void {
  const [re, im] = partsOf(target);
  if (source.layout.imaginary !== undefined) copy(op, paired(target), paired(source));
  else {
    copy(op, re, source);
    fill(op, im, 0);
  }
}

/** Copies `source` to `target`, broadcasting and casting it. A complex source needs a complex target. */
export function copy(op: string, target: Region, source: Region): void {
  const { shape, imaginary } = target.layout;
  if (imaginary !== undefined) {
    copyToComplex(op, target, source);
    return;
  }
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
export function fill(op: string, { storage, layout }: Region, value: Scalar | Complex): void {
  if (layout.imaginary !== undefined) {
    const parts = typeof value === "object" ? [value.re, value.im] : [value, 0];
    for (const [i, part] of partsOf({ storage, layout }).entries()) fill(op, part, parts[i]);
    return;
  }
  const zero = Object.is(value, 0);
  launch(op, {
    program: fillProgram(storage.dtype, zero),
    shape: layout.contiguous ? layout.shape : layout.shape.map((size, d) => (layout.strides[d] === 0 ? 1 : size)),
    inner: 0,
    inputs: NONE,
    outputs: [operandOf({ storage, layout })],
    counters: NONE,
    scalars: zero ? NONE : [toValue(value as Scalar, DTYPES[storage.dtype].valueType)],
  });
}
