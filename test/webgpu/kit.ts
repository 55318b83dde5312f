// Holds the webgpu backend to the reference kernels, on launches that are built by hand.

import fc from "fast-check";
import { expect } from "vitest";
import type { WebgpuBackend } from "../../src/backends/webgpu/backend.js";
import type { Launch, Random, Result } from "../wasm/kit.js";
import { ALL_DTYPES, expectClose, planned, runOnReference, seeded } from "../wasm/kit.js";

export const GPU_DTYPES = ALL_DTYPES.filter((dtype) => dtype !== "float64");

/** `cases`, but none on SwiftShader, which takes seconds to compile each shader with much workgroup memory. */
export const unlessSwiftShader = <T>(cases: readonly T[]) =>
  /swiftshader/.test(process.env.VK_ICD_FILENAMES ?? "") ? [] : cases;

/** Runs `check` on `runs` streams of random numbers, the same ones each time. */
export function forSeeds(runs: number, check: (random: Random) => Promise<void>) {
  const property = fc.asyncProperty(fc.noBias(fc.noShrink(fc.integer())), (seed) => check(seeded(seed)));
  return fc.assert(property, { seed: Number(process.env.SEED ?? 1), numRuns: runs * Number(process.env.RUNS ?? 1) });
}

export async function runOn(backend: WebgpuBackend, launch: Launch): Promise<Result> {
  const { kernel, buffers, idle } = planned(launch, (array, dtype) => {
    const buffer = backend.allocate(dtype, array.length);
    backend.write(buffer, 0, array);
    return buffer;
  });
  const fault = idle ? 0 : backend.kernels[kernel.program.kind](kernel as never);
  const reads = kernel.outputs.map(({ buffer }, i) => backend.read(buffer, 0, launch.outputs[i].buffer.length));
  for (const buffer of buffers.values()) backend.free(buffer);
  const [raised, ...outputs] = await Promise.all([fault, ...reads]);
  return { outputs, fault: raised || 0 };
}

/** Compares the outputs' whole buffers, so a stray store shows too. By default only a zero's sign may differ. */
export async function expectLikeReference(backend: WebgpuBackend, launch: Launch, tolerance = Number.MIN_VALUE) {
  const [actual, expected] = [await runOn(backend, launch), runOnReference(launch)];
  expect(actual.fault, "the fault").toBe(expected.fault);
  if (expected.fault !== 0) return;
  for (const [i, output] of expected.outputs.entries()) {
    expectClose(launch.program, i, actual.outputs[i], output, tolerance);
  }
}
