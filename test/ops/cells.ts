// Small random tensors, and results worked out cell by cell to compare them with.

import fc from "fast-check";
import { expect } from "vitest";
import * as sw from "../../src/index.js";

export const SEEDED = { seed: 3, numRuns: 60 };
export const BACKENDS = ["cpu", "wasm"];

/** Every index of `shape`, in row-major order. */
export function indicesOf(shape: readonly number[]): number[][] {
  return shape.reduce<number[][]>(
    (all, size) => all.flatMap((index) => Array.from({ length: size }, (_, i) => [...index, i])),
    [[]],
  );
}

/** Distinct values from 1 on, in a reversed and column-major view. */
export function numbered(shape: readonly number[], dtype: sw.DType = "float32"): sw.Tensor {
  const count = shape.reduce((a, b) => a * b, 1);
  return sw
    .arange(1, count + 1, { dtype })
    .view(shape.toReversed())
    .T.flip(0);
}

export const shapes = fc.array(fc.integer({ min: 1, max: 5 }), { minLength: 1, maxLength: 3 });

export function expectCells(actual: sw.Tensor, shape: readonly number[], cell: (index: number[]) => number): void {
  expect(actual.shape).toEqual(shape);
  expect(Array.from(actual.astype("float64").dataSync())).toEqual(indicesOf(shape).map(cell));
}

export function expectClose(actual: sw.Tensor, expected: readonly number[], digits = 5): void {
  expect(Array.from(actual.astype("float64").dataSync())).toEqual(
    expected.map((value) => expect.closeTo(value, digits)),
  );
}

/** Checks the first and second derivatives of `fn` against differences. */
export async function expectGradients(fn: (...inputs: sw.Tensor[]) => sw.Tensor, ...sizes: number[][]): Promise<void> {
  const inputs = sizes.map((shape, seed) => sw.randn(shape, { dtype: "float64", seed, requiresGrad: true }));
  const loss = (all: sw.Tensor[]) =>
    fn(...all)
      .mul(0.25)
      .exp()
      .sum();
  const slopes = (...all: sw.Tensor[]) =>
    sw.cat(
      sw
        .grad(loss)(all)
        .map((slope) => slope.flatten()),
    );
  for (const each of [fn, slopes]) expect(await sw.gradcheck(each, inputs)).toBe(true);
}
