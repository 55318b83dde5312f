import { expect } from "vitest";
import * as sw from "../../src/index.js";

export const randn = (shape: number[], seed: number, dtype = "float32") => sw.randn(shape, { seed, dtype });

/** Expects equal shapes, and values within `tolerance`. `expected` may be a tensor or nested arrays. */
export function expectClose(actual, expected, tolerance = 1e-5) {
  const wanted = expected instanceof sw.Tensor ? expected : sw.tensor(expected, { dtype: "float64" });
  expect(actual.shape).toEqual(wanted.shape);
  const [a, b] = [actual.dataSync(), wanted.dataSync()];
  expect(Array.from(a).reduce((worst, value, i) => Math.max(worst, Math.abs(value - b[i])), 0)).toBeLessThanOrEqual(
    tolerance,
  );
}
