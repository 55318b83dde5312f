import { expect } from "vitest";
import * as sw from "../../src/index.js";

export const c = (re: number, im: number) => ({ re, im });

/** Seeded complex normals. */
export const draw = (shape: number[], seed: number, dtype: sw.ComplexDType = "complex128") =>
  sw.randn(shape, { dtype: "complex128", seed, backend: "cpu" }).astype(dtype);

/** The same values on the present backend. */
export const here = (z: sw.Tensor) => sw.tensor(z.toArray(), { dtype: z.dtype, shape: z.shape });

/** Each part is within `tolerance` of what is wanted, as a share of the greatest part. */
export function expectNear(got: ArrayLike<unknown>, wanted: ArrayLike<unknown>, tolerance: number, label = "") {
  const [a, b] = [got, wanted].map((values) => Array.from(values, Number));
  expect(a.length, label).toBe(b.length);
  const slack = tolerance * Math.max(0, ...b.filter(Number.isFinite).map(Math.abs));
  const cell = a.findIndex((value, i) => !Object.is(value, b[i]) && !(Math.abs(value - b[i]) <= slack));
  if (cell >= 0) expect(a[cell], `${label}, element ${cell}`).toBe(b[cell]);
}
