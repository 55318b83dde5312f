// Which cells of its buffers a kernel touches.

import { Layout, sameSteps } from "../views/layout.js";
import { mayOverlap } from "../views/overlap.js";
import { replaced } from "../views/shape.js";
import type { Kernel, Operand } from "./kernel.js";

/** The cells that `operand` can reach: the loop's dims, of size 1 where it stands still, and then its lookup axes. */
export function footprintOf<B>(kernel: Kernel<B>, operand: Operand<B>): Layout {
  const { program, shape, outputs, scalars } = kernel;
  const shortened = program.kind === "sort" && outputs.includes(operand);
  const sizes = shortened ? replaced(shape, shape.length - 1, Number(scalars[0])) : shape;
  return new Layout(
    [...sizes.map((size, d) => (operand.strides[d] === 0 ? 1 : size)), ...operand.lookup.map((axis) => axis.size)],
    [...operand.strides, ...operand.lookup.map((axis) => axis.stride)],
    operand.offset,
  );
}

/** Whether two operands of a loop over `shape` are at the same place at every cell. */
export function inStep<B>(shape: readonly number[], a: Operand<B>, b: Operand<B>): boolean {
  return (
    a.buffer === b.buffer &&
    a.offset === b.offset &&
    a.lookup.length === 0 &&
    b.lookup.length === 0 &&
    sameSteps(shape, a.strides, b.strides)
  );
}

/** Whether `kernel` may read each cell of its input number `input` just before it writes that cell. */
export function worksInPlace({ program }: Kernel<unknown>, input: number): boolean {
  if (program.kind === "row") return !program.perRow[input];
  return program.kind === "map" || program.kind === "scan" || (program.kind === "gemm" && input === 2);
}

/** Whether `kernel` could overwrite part of its input number `input` before it has read it. */
export function clobbers<B>(kernel: Kernel<B>, input: number): boolean {
  const source = kernel.inputs[input];
  for (const target of kernel.outputs) {
    if (target.buffer !== source.buffer) continue;
    if (worksInPlace(kernel, input) && inStep(kernel.shape, source, target)) continue;
    if (mayOverlap(footprintOf(kernel, source), footprintOf(kernel, target))) return true;
  }
  return false;
}

/** Whether `kernel` sets all `length` elements of its output `target`'s buffer. */
export function fills<B>(kernel: Kernel<B>, target: Operand<B>, length: number): boolean {
  return kernel.program.kind !== "scatter" && footprintOf(kernel, target).numel === length;
}
