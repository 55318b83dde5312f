// How a launch's arguments reach a kernel: JavaScript writes them at fixed addresses, and the kernel loads them.

import type { Cursor, Kernel, Operand, ValueType } from "../../plugin.js";
import { TensorError } from "../../plugin.js";
import type { Code, Int, Local } from "./assembler/index.js";
import { code, f32, f64, i32, i64, local, times, whileLoop } from "./assembler/index.js";
import type { WasmBuffer } from "./memory/heap.js";
import type { LinearMemory } from "./memory/linear.js";
import { GEOMETRY, HEAP, SCALARS, STARTS } from "./memory/regions.js";

/** A kernel on this backend's buffers. */
export type WasmKernel = Kernel<WasmBuffer>;

/**
 * One dim of a loop. A kernel's *cursors* are its inputs, then its outputs, then its counters, and a dim has a
 * stride for each: in bytes for an operand, and as it is for a counter.
 */
export interface Dim {
  readonly size: number;
  readonly strides: readonly number[];
}

/** The bytes of one element of each cursor, and 1 for a counter. */
export function widthsOf({ inputs, outputs, counters }: WasmKernel): number[] {
  return [...inputs, ...outputs].map(({ buffer }) => buffer.width).concat(counters.map(() => 1));
}

/** The kernel's dims, **innermost first**, and then dims of size 1 until there are `least` of them. */
export function dimsOf(kernel: WasmKernel, least = 0): Dim[] {
  const { shape, inputs, outputs, counters } = kernel;
  const cursors: Cursor[] = [...inputs, ...outputs, ...counters];
  const widths = widthsOf(kernel);
  return times(Math.max(shape.length, least), (i) => {
    const dim = shape.length - 1 - i;
    return { size: shape[dim] ?? 1, strides: cursors.map(({ strides }, c) => (strides[dim] ?? 0) * widths[c]) };
  });
}

/** How many cells `dims` have. */
export function cellsOf(dims: readonly Dim[]): number {
  return dims.reduce((cells, { size }) => cells * size, 1);
}

/** The words that {@link Arguments} reads: `values`, then the lookup axes, then `dims`. */
export function packGeometry(kernel: WasmKernel, values: readonly number[], dims: readonly Dim[]): number[] {
  const words = values.map((value) => value | 0);
  for (const { buffer, lookup } of [...kernel.inputs, ...kernel.outputs]) {
    for (const { size, stride } of lookup) words.push(size | 0, (stride * buffer.width) | 0);
  }
  for (const { size, strides } of dims) {
    words.push(size | 0);
    for (const stride of strides) words.push(stride | 0);
  }
  const cursors = kernel.inputs.length + kernel.outputs.length + kernel.counters.length;
  const scalars = kernel.scalars.length;
  if (STARTS + 4 * cursors >= SCALARS || SCALARS + 8 * scalars > GEOMETRY || GEOMETRY + 4 * words.length > HEAP) {
    const reason = `${cursors} operands and ${scalars} scalars are too many for one kernel; split it with materialize()`;
    throw new TensorError(kernel.program.kind, reason);
  }
  return words;
}

function writeStarts(int32: Int32Array, first: number, operands: readonly Operand<WasmBuffer>[]): number {
  for (let i = 0; i < operands.length; i++) {
    const { buffer, offset } = operands[i];
    int32[first + i] = buffer.address + offset * buffer.width;
  }
  return first + operands.length;
}

/** Writes what differs between launches of one plan. The operands must be pinned. */
export function writeLaunch(linear: LinearMemory, kernel: WasmKernel, workspace: number): void {
  const { int32 } = linear;
  const { counters, scalars } = kernel;
  int32[STARTS / 4] = workspace;
  const next = writeStarts(int32, writeStarts(int32, STARTS / 4 + 1, kernel.inputs), kernel.outputs);
  for (let i = 0; i < counters.length; i++) int32[next + i] = counters[i].offset;
  for (let i = 0; i < scalars.length; i++) {
    const scalar = scalars[i];
    if (typeof scalar === "number") linear.float64[SCALARS / 8 + i] = scalar;
    else linear.view("int64")[SCALARS / 8 + i] = scalar;
  }
}

/** A lookup axis, with its stride in bytes. */
export interface AxisCode {
  readonly size: Code<"i32">;
  readonly stride: Code<"i32">;
}

/**
 * A launch's arguments, as a kernel reads them. Each is a load, which engines do not move out of a loop:
 * put it in a `local` first. `Name` names the job's own values.
 */
export class Arguments<Name extends string = never> {
  /** How many cursors there are. */
  readonly cursors: number;
  /** The job's own integers. */
  readonly values: Readonly<Record<Name, Code<"i32">>>;
  /** The lookup axes of each operand. */
  readonly axes: readonly (readonly AxisCode[])[];
  /** The address of the buffer that was given to `Job.run`. */
  readonly workspace: Code<"i32"> = i32.load(STARTS);
  readonly #firstDim: number;
  readonly #dimBytes: number;

  constructor(kernel: WasmKernel, names: readonly Name[]) {
    let words = 0;
    const next = (): Code<"i32"> => i32.load(GEOMETRY + 4 * words++);
    this.values = Object.fromEntries(names.map((name) => [name, next()])) as Record<Name, Code<"i32">>;
    const operands = [...kernel.inputs, ...kernel.outputs];
    this.axes = operands.map(({ lookup }) => lookup.map(() => ({ size: next(), stride: next() })));
    this.cursors = operands.length + kernel.counters.length;
    this.#firstDim = GEOMETRY + 4 * words;
    this.#dimBytes = 4 * (1 + this.cursors);
  }

  /** A new variable for each cursor, at the first cell: an operand's address, or a counter's value. */
  starts(): Local[] {
    return times(this.cursors, (cursor) => local(i32.load(STARTS + 4 + 4 * cursor)));
  }

  /** The size of the job's dim number `dim`. */
  size(dim: Int): Code<"i32"> {
    return this.#dimWord(dim, 0);
  }

  /** Each cursor's stride along the job's dim number `dim`. */
  strides(dim: Int): Code<"i32">[] {
    return times(this.cursors, (cursor) => this.#dimWord(dim, 1 + cursor));
  }

  /** Scalar number `index`. A `bool` is an `i32` that holds 0 or 1. */
  scalar(index: number, type: ValueType): Code {
    const address = SCALARS + 8 * index;
    if (type === "int64") return i64.load(address);
    if (type === "float64") return f64.load(address);
    return (type === "float32" ? f32.demote_f64 : i32.trunc_sat_f64_s)(f64.load(address));
  }

  /** Moves `cursors` by `count` steps along `dim`. */
  advance(cursors: readonly Local[], dim: Int, count: Int = 1): void {
    const strides = this.strides(dim);
    for (const [c, cursor] of cursors.entries()) cursor.add(count === 1 ? strides[c] : i32.mul(count, strides[c]));
  }

  /** Moves `cursors` to cell number `index` of the dims from `firstDim` on, of which the first moves fastest. */
  locate(cursors: readonly Local[], index: Int, firstDim: Int): void {
    const [rest, dim] = [local(index), local(firstDim)];
    whileLoop(rest, () => {
      const size = local(this.size(dim));
      const quotient = local(i32.div_u(rest, size));
      this.advance(cursors, dim, local(i32.sub(rest, i32.mul(quotient, size))));
      rest.set(quotient);
      dim.add(1);
    });
  }

  #dimWord(dim: Int, word: number): Code<"i32"> {
    const row = typeof dim === "number" ? code(dim * this.#dimBytes) : i32.mul(dim, this.#dimBytes);
    return i32.load(row, this.#firstDim + 4 * word);
  }
}
