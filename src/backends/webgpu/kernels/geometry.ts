// Questions about a kernel's loop that every kind asks before it picks a shader.

import type { Cursor, Kernel, Operand, Program } from "../../../plugin.js";
import { countOf } from "../../../plugin.js";
import { roundUp } from "../runtime/pool.js";
import { type GpuKernel, range, type Slot } from "../wgsl/module.js";
import type { Access } from "../wgsl/port.js";

/** Below this many cells a launch is all overhead, so one general shader serves and nothing more is compiled. */
const SMALL_CELLS = 2 ** 13;
const SMALL_RANK = 4;

/** Stands, in a list of dims, for a new one of size 1. */
export const UNIT_DIM = -1;

/** The sizes of the outer dims. */
export function outerShape({ shape, inner }: GpuKernel): number[] {
  return shape.slice(0, shape.length - inner);
}

/** The least power of two that is at least `count`. */
export function powerOfTwo(count: number): number {
  return count <= 1 ? 1 : 2 ** (32 - Math.clz32(Math.ceil(count) - 1));
}

/** How many blocks cover `sizes`, if each is `width` cells along the last dim. */
export function runsIn(sizes: readonly number[], width: number): number {
  return countOf(sizes.slice(0, -1)) * Math.ceil(sizes[sizes.length - 1] / width);
}

export function isSmall({ shape }: GpuKernel): boolean {
  return countOf(shape) < SMALL_CELLS;
}

/** `kernel` looping over `dims` in that order, of which the last `inner` are inner. */
export function withDims<B, P extends Program>(
  kernel: Kernel<B, P>,
  dims: readonly number[],
  inner = kernel.inner,
): Kernel<B, P> {
  const pick = (values: readonly number[], unit: number): number[] =>
    dims.map((dim) => (dim === UNIT_DIM ? unit : values[dim]));
  const reorder = <C extends Cursor>(cursor: C): C => ({ ...cursor, strides: pick(cursor.strides, 0) });
  return {
    ...kernel,
    shape: pick(kernel.shape, 1),
    inner,
    inputs: kernel.inputs.map(reorder),
    outputs: kernel.outputs.map(reorder),
    counters: kernel.counters.map(reorder),
  };
}

/** `kernel` with an outer dim at least, and a reduction with an inner one. Small kernels of most ranks get the same. */
export function withUsualRank<P extends Program>(kernel: Kernel<Slot, P>): Kernel<Slot, P> {
  const step = isSmall(kernel) ? SMALL_RANK : 1;
  const padded = (dims: number[]): number[] => {
    const missing = roundUp(dims.length || 1, step) - dims.length;
    return [...range(missing).fill(UNIT_DIM), ...dims];
  };
  const outer = range(kernel.shape.length);
  const inner = outer.splice(outer.length - kernel.inner);
  const folded = kernel.program.kind === "reduce" ? padded(inner) : inner;
  const dims = [...padded(outer), ...folded];
  return dims.length === kernel.shape.length ? kernel : withDims(kernel, dims, folded.length);
}

/** How each operand's neighbours along its dim are best reached. `dimOf` is given the operand's number. */
export function accessAlong(kernel: GpuKernel, dimOf: (operand: number) => number): Access[] {
  const dtypes = [...kernel.program.inputs, ...kernel.program.outputs];
  return [...kernel.inputs, ...kernel.outputs].map(({ buffer, offset, strides, lookup }, index) => {
    const dim = dimOf(index);
    if (lookup.length > 0) return "cells";
    if (strides[dim] === 0) return "shared";
    const isAligned = offset % 4 === 0 && strides.every((stride, d) => (d === dim ? stride === 1 : stride % 4 === 0));
    return isAligned && buffer.isPadded && dtypes[index] !== "int64" ? "quad" : "cells";
  });
}

/**
 * Whether neighbouring threads should take neighbouring rows, and not neighbouring cells of one row, because
 * the input with the most cells lies at least as close together that way. Sliding windows lie as close both ways.
 */
export function liesAcrossRows({ shape, inner, inputs }: GpuKernel): boolean {
  const cellsOf = ({ strides }: Operand<Slot>): number => countOf(shape.filter((_, d) => strides[d] !== 0));
  if (inputs.length === 0) return false;
  const { strides } = inputs.reduce((largest, input) => (cellsOf(input) > cellsOf(largest) ? input : largest));
  const across = Math.abs(strides[shape.length - inner - 1]);
  return across !== 0 && across <= Math.abs(strides[shape.length - 1]);
}
