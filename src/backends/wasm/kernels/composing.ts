// For plans that are made of other kernels.

import type { DType, Operand } from "../../../plugin.js";
import { countOf, defineProgram, denseStrides, load, NONE } from "../../../plugin.js";
import type { WasmKernel } from "../arguments.js";
import type { WasmBuffer } from "../memory/heap.js";
import type { Runtime } from "../runtime.js";

/** A row-major operand with any contents, which lives until the present launch ends. */
export function denseTemporary(runtime: Runtime, dtype: DType, shape: readonly number[]): Operand<WasmBuffer> {
  return { buffer: runtime.temporary(dtype, countOf(shape)), offset: 0, strides: denseStrides(shape), lookup: NONE };
}

/** Copies the cells of `shape`, in the order in which the target has them. */
export function copyWithin(
  runtime: Runtime,
  shape: readonly number[],
  from: Operand<WasmBuffer>,
  to: Operand<WasmBuffer>,
): void {
  const { dtype } = from.buffer;
  const dims = [...shape.keys()]
    .filter((dim) => shape[dim] > 1)
    .sort((i, j) => Math.abs(to.strides[j]) - Math.abs(to.strides[i]));
  const [input, output] = [from, to].map((operand) => ({
    ...operand,
    strides: dims.map((dim) => operand.strides[dim]),
  }));
  launchWithin(runtime, {
    program: defineProgram({ kind: "map", inputs: [dtype], outputs: [dtype], values: [load(0, dtype)] }),
    shape: dims.map((dim) => shape[dim]),
    inner: 0,
    inputs: [input],
    outputs: [output],
    counters: NONE,
    scalars: NONE,
  });
}

/** Runs `kernel` as a step of the present launch, on its operands and temporaries. */
export function launchWithin(runtime: Runtime, kernel: WasmKernel): void {
  runtime.plan(kernel)(kernel);
}
