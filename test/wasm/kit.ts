// Builds kernels by hand on typed arrays, and holds the wasm backend to the reference kernels.

import fc from "fast-check";
import { expect } from "vitest";
import { wasmPlugin } from "../../src/backends/wasm/index.js";
import { isIdle, plan } from "../../src/kernels/planner.js";
import { asFunction } from "../../src/kernels/reference/interpreter.js";
import type { Axis, Backend, DType, Kernel, Operand, Program, StoredArray } from "../../src/plugin.js";
import { DTYPES, decodeHalf, encodeHalf, isHalf, referenceKernels, scalar } from "../../src/plugin.js";
import { type Random, seeded } from "../support/random.js";

export const ALL_DTYPES = Object.keys(DTYPES) as DType[];

/** Sizes on both sides of the vector and unrolling edges. */
export const EDGE_SIZES = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 129];

export const startWasm = () => wasmPlugin.start() as Backend;

/** The backend that `runOnWasm` uses by default. */
const wasm = startWasm();

export { type Random, seeded };

export const below = (random: Random, count: number) => Math.floor(random() * count);
export const pick = <T>(random: Random, items: readonly T[]) => items[below(random, items.length)];

/** Runs `check` on `runs` streams of random numbers, the same ones each time. */
export function forSeeds(runs: number, check: (random: Random) => void) {
  const property = fc.property(fc.noBias(fc.noShrink(fc.integer())), (seed) => check(seeded(seed)));
  fc.assert(property, { seed: Number(process.env.SEED ?? 1), numRuns: runs * Number(process.env.RUNS ?? 1) });
}

/** Makes one element. A bigint is wrapped, and a number rounded, to fit the dtype. */
export type Fill = (random: Random, dtype: DType) => number | bigint;

/** Whole numbers from −4 to 4, whose sums and products are exact. */
export const smallIntegers: Fill = (random, dtype) => (dtype === "bool" ? below(random, 2) : below(random, 9) - 4);

const FLOAT_EDGES = [0, -0, 1, -1, 0.5, -2.5, NaN, Infinity, -Infinity, 1e-40, 3e38, 2 ** 31, -(2 ** 63), 65520];

/** Values from a dtype's whole range, with its edges often. */
export const anyValues: Fill = (random, dtype) => {
  const { category, bytes } = DTYPES[dtype];
  if (category === "bool" || random() < 0.3) return smallIntegers(random, dtype);
  if (category === "float") {
    return random() < 0.2 ? pick(random, FLOAT_EDGES) : (random() - 0.5) * 2 ** (below(random, 30) - 10);
  }
  if (random() < 0.2) return 2n ** BigInt(8 * bytes - 1) - BigInt(below(random, 2));
  return (BigInt(below(random, 2 ** 32)) << 32n) | BigInt(below(random, 2 ** 32));
};

export function arrayOf(dtype: DType, length: number, random: Random, fill: Fill = anyValues): StoredArray {
  const array = new DTYPES[dtype].array(length);
  const encode = isHalf(dtype) ? asFunction(encodeHalf(scalar(0, "float32"), dtype)) : (value: number) => value;
  for (let i = 0; i < length; i++) {
    const value = fill(random, dtype);
    if (dtype === "int64") array[i] = BigInt(value);
    else array[i] = encode(typeof value === "bigint" ? Number(BigInt.asIntN(32, value)) : value);
  }
  return array;
}

export interface OperandOptions {
  fill?: Fill;
  /** `"dense"` is row-major. `"any"` also permutes, pads, steps and flips; `"broadcast"` may stand still too. */
  layout?: "dense" | "any" | "broadcast";
  /** The dims along which it stands still, as a reduction's output does along the inner dims. */
  still?: readonly number[];
  /** The sizes of its lookup axes. */
  lookup?: readonly number[];
}

/** An operand of a loop over `shape`, on a new array of random values. */
export function operandOf(
  dtype: DType,
  shape: readonly number[],
  random: Random,
  { fill, layout = "any", still = [], lookup = [] }: OperandOptions = {},
): Operand<StoredArray> {
  const sizes = [...shape, ...lookup];
  const often = (chance: number) => layout !== "dense" && random() < chance;
  const order = sizes.map((_, d) => d).reverse();
  if (often(0.4)) for (let i = 1; i < order.length; i++) order.splice(below(random, i + 1), 0, ...order.splice(i, 1));
  const strides = sizes.map(() => 0);
  let offset = often(0.5) ? below(random, 5) : 0;
  let [step, length] = [1, offset + 1];
  for (const d of order) {
    if (still.includes(d) || (layout === "broadcast" && d < shape.length && often(0.2))) continue;
    if (often(0.15)) step = step * (1 + below(random, 2)) + below(random, 3);
    const reach = Math.max(0, sizes[d] - 1) * step;
    strides[d] = often(0.15) ? -step : step;
    if (strides[d] < 0) offset += reach;
    length += reach;
    step *= sizes[d] || 1;
  }
  const axes: Axis[] = lookup.map((size, i) => ({ size, stride: strides[shape.length + i] }));
  const buffer = arrayOf(dtype, length + (often(0.5) ? 20 : 0), random, fill);
  return { buffer, offset, strides: strides.slice(0, shape.length), lookup: axes };
}

/** A kernel before planning. Operands that share an array share a buffer. */
export type Launch = Pick<Kernel<StoredArray>, "program" | "shape" | "outputs"> & Partial<Kernel<StoredArray>>;

/** The whole buffer of each output after a launch, and its fault. */
export interface Result {
  outputs: StoredArray[];
  fault: number;
}

export function planned<B>(launch: Launch, upload: (array: StoredArray, dtype: DType) => B) {
  const kernel = { inner: 0, inputs: [], counters: [], scalars: [], ...launch };
  const dtypes = [...kernel.program.inputs, ...kernel.program.outputs];
  const buffers = new Map<StoredArray, B>();
  for (const [i, { buffer }] of [...kernel.inputs, ...kernel.outputs].entries()) {
    if (!buffers.has(buffer)) buffers.set(buffer, upload(buffer, dtypes[i]));
  }
  return { kernel: plan(kernel, (array) => buffers.get(array) as B), buffers, idle: isIdle(kernel) };
}

export function runOnReference(launch: Launch): Result {
  const { kernel, idle } = planned(launch, (array) => array.slice());
  const fault = idle ? 0 : referenceKernels[kernel.program.kind](kernel as never);
  return { outputs: kernel.outputs.map(({ buffer }) => buffer), fault };
}

export function runOnWasm(launch: Launch, backend = wasm): Result {
  const { kernel, buffers, idle } = planned(launch, (array, dtype) => {
    const buffer = backend.allocate(dtype, array.length);
    backend.write(buffer, 0, array);
    return buffer;
  });
  const run = backend.kernels?.[kernel.program.kind] as (kernel: Kernel<unknown>) => number;
  const fault = idle ? 0 : run(kernel);
  const outputs = launch.outputs.map(({ buffer }) => backend.read(buffers.get(buffer), 0, buffer.length));
  for (const buffer of buffers.values()) backend.free(buffer);
  return { outputs: outputs as StoredArray[], fault };
}

export function expectClose(
  program: Program,
  index: number,
  actual: StoredArray,
  expected: StoredArray,
  tolerance: number,
) {
  const dtype = program.outputs[index];
  const decode = isHalf(dtype) ? asFunction(decodeHalf(scalar(0, "int32"), dtype)) : (value: number | bigint) => value;
  for (let i = 0; i < expected.length; i++) {
    if (Object.is(actual[i], expected[i])) continue;
    const [got, wanted] = [decode(actual[i]), decode(expected[i])];
    const error = Math.abs(Number(got) - Number(wanted)) / Math.max(1, Math.abs(Number(wanted)));
    if (Object.is(got, wanted) || (DTYPES[dtype].category === "float" && error < tolerance)) continue;
    expect(got, `element ${i} of output ${index} of ${program.key.slice(0, 400)}`).toBe(wanted);
  }
}

/**
 * Runs `launch` on both, and compares the outputs' whole buffers, so a stray store shows too. With a `tolerance`,
 * floats may differ by that share of the greater of 1 and the expected value, and in the sign of a zero.
 */
export function expectLikeReference(launch: Launch, tolerance = 0, backend = wasm) {
  const [actual, expected] = [runOnWasm(launch, backend), runOnReference(launch)];
  expect(actual.fault !== 0, "whether it faults").toBe(expected.fault !== 0);
  if (expected.fault !== 0) return;
  for (const [i, output] of expected.outputs.entries()) {
    expectClose(launch.program, i, actual.outputs[i], output, tolerance);
  }
}
