// Matrix products: picks the kernel that suits the shape, and cuts a long k into parts.

import type { DType, KernelOf, Operand, Value } from "../../../../plugin.js";
import { DTYPES, defineProgram, isFloat, isHalf, memoize, NONE, toValue } from "../../../../plugin.js";
import { cellsOf, dimsOf } from "../../arguments.js";
import type { WasmBuffer } from "../../memory/heap.js";
import type { Planner, Runtime } from "../../runtime.js";
import { denseTemporary, launchWithin } from "../composing.js";
import { dotJob } from "./dots.js";
import { RUN_TERMS } from "./sums.js";
import { tileJob } from "./tuning.js";
import { planWindows } from "./windows.js";

type Gemm = KernelOf<"gemm", WasmBuffer>;

/** The longest k that one launch adds up. */
const MOST_TERMS = 32 * RUN_TERMS;
/** Up to so many rows, packing a matrix that lies along k costs more than dot products do, if those are long. */
const MOST_DOT_ROWS = 4;
const LEAST_DOT_DEPTH = 16;

/** Within a launch, the factors, C and the output may differ in dtype, so long as they compute in one type. */
const programOf = memoize((out: DType, ...inputs: DType[]) => defineProgram({ kind: "gemm", inputs, outputs: [out] }));

/** Whether the vectors are better laid along k than along a side of the output. */
function suitsDots(kernel: Gemm): boolean {
  const [k, n, m] = dimsOf(kernel);
  const [a, b] = kernel.inputs.map(({ buffer }, c) => Math.abs(k.strides[c]) <= buffer.width);
  const few = Math.min(m.size, n.size);
  if (k.size < 8) return false;
  if (few === 1) return m.size === n.size || (m.size > 1 ? a : b);
  return a && b && few <= MOST_DOT_ROWS && k.size >= LEAST_DOT_DEPTH * few;
}

/** The length of the parts in which to add up k: all of it, unless the sum would drift or leave threads idle. */
function partLength(kernel: Gemm, dots: boolean): number {
  const [k, n, m, ...batch] = dimsOf(kernel);
  const dtype = kernel.program.outputs[0];
  const cells = cellsOf([n, m, ...batch]);
  // Tiles keep their running sums in the output, for which 16 bits are too few.
  const most = dots ? 4 * MOST_TERMS : isHalf(dtype) ? RUN_TERMS : isFloat(dtype) ? MOST_TERMS : Infinity;
  const isLean = cells <= (dots ? 8 : 4096) && k.size >= 4 * RUN_TERMS && cells * k.size >= 2 ** 20;
  if (k.size <= most && !isLean) return Infinity;
  return 16 * Math.ceil(k.size / Math.max(isLean ? 4 : 1, Math.ceil(k.size / MOST_TERMS)) / 16);
}

/** Multiplies each part of k as one more product of the batch, and adds the results up by a product with ones. */
function multiplyInParts(runtime: Runtime, kernel: Gemm, length: number): void {
  const { program, shape, inputs } = kernel;
  const type = DTYPES[program.outputs[0]].valueType;
  const one = toValue(1, type);
  const [cells, k] = [shape.slice(0, -1), shape[shape.length - 1]];
  const [whole, parts] = [Math.floor(k / length), Math.ceil(k / length)];
  const partial = denseTemporary(runtime, type, [parts, ...cells]);
  const [size, ...dense] = partial.strides;
  const multiply = (first: number, count: number, terms: number): void =>
    launchWithin(runtime, {
      ...kernel,
      program: programOf(type, ...program.inputs.slice(0, 2)),
      shape: [count, ...cells, terms],
      inputs: inputs.slice(0, 2).map((input) => {
        const step = length * input.strides[cells.length];
        return { ...input, offset: input.offset + first * step, strides: [step, ...input.strides] };
      }),
      outputs: [{ ...partial, offset: first * size, strides: [...partial.strides, 0] }],
      scalars: [one],
    });
  if (whole > 0) multiply(0, whole, length);
  if (parts > whole) multiply(whole, 1, k % length);

  // Each row of the output is a product of its own, because the partial results differ along m.
  const ones = runtime.temporary(type, 1);
  (runtime.heap.linear.view(type) as Record<number, Value>)[ones.address / ones.width] = one;
  const factors = [
    { buffer: ones, offset: 0, strides: shape.map(() => 0), lookup: NONE },
    { ...partial, strides: [...dense, size] },
  ];
  const asRows = (operand: Operand<WasmBuffer>): Operand<WasmBuffer> => ({
    ...operand,
    strides: [...operand.strides.slice(0, -2), 0, ...operand.strides.slice(-2)],
  });
  launchWithin(runtime, {
    ...kernel,
    program: programOf(program.outputs[0], type, type, ...program.inputs.slice(2)),
    shape: [...cells.slice(0, -1), 1, cells[cells.length - 1], parts],
    inputs: [...factors, ...inputs.slice(2)].map(asRows),
    outputs: kernel.outputs.map(asRows),
  });
}

/** Plans a `gemm`. */
export const planGemm: Planner<"gemm"> = (runtime, kernel) => {
  const { windows, quantized } = kernel.program;
  if (windows) return planWindows(runtime, kernel);
  const dots = quantized !== undefined || suitsDots(kernel);
  const length = quantized ? Infinity : partLength(kernel, dots);
  if (length < Infinity) return (next) => multiplyInParts(runtime, next, length);
  const job = dots ? runtime.job(kernel, dotJob(kernel)) : runtime.job(kernel, tileJob(kernel));
  return (next) => runtime.run(job, next);
};
