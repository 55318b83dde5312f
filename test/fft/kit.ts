// Definitions in plain JavaScript, for the tests of the public functions.

import { expect, it } from "vitest";
import type { Tensor } from "../../src/index.js";
import * as sw from "../../src/index.js";
import { operationTests } from "../../src/testing/index.js";

export const noise = (shape: number[], seed = 1): Tensor => sw.randn(shape, { seed, dtype: "float64" });
export const complexNoise = (shape: number[], seed = 1): Tensor =>
  sw.complex(noise(shape, seed), noise(shape, seed + 99));

/** The `[rows, columns]` matrix whose cells `cell` gives. */
export function matrixOf(rows: number, columns: number, cell: (k: number, j: number) => number): Tensor {
  const cells = Float64Array.from({ length: rows * columns }, (_, i) => cell(Math.floor(i / columns), i % columns));
  return sw.tensor(cells, { shape: [rows, columns] });
}

/** `matrix` times each vector of `x` along `dim`. */
export function applied(matrix: Tensor, x: Tensor, dim: number): Tensor {
  return x.movedim(dim, -1).unsqueeze(-2).mul(matrix).sum(-1).movedim(-1, dim);
}

/** The DFT of length `n` by its definition, in which samples past the end of `x` are 0. `sign` is the exponent's. */
export function dft(x: Tensor, dim: number, sign: 1 | -1, n = x.size(dim)): Tensor {
  const part = (wave: (angle: number) => number) =>
    matrixOf(n, x.size(dim), (k, j) => (j < n ? wave((sign * 2 * Math.PI * j * k) / n) : 0));
  return applied(sw.complex(part(Math.cos), part(Math.sin)), x, dim);
}

export function expectNear(got: Tensor, wanted: Tensor, what = "", tolerance = 1e-11) {
  expect([got.shape, got.isComplex()], what).toEqual([wanted.shape, wanted.isComplex()]);
  if (got.numel > 0) expect(got.sub(wanted).abs().amax().item(), what).toBeLessThan(tolerance);
}

/** Tests `fn` on views, under every transform, and against finite differences. A complex result counts as its parts. */
export function itIsAnOperation(fn: (...inputs: Tensor[]) => Tensor, ...shapes: number[][]) {
  const onReals = (...inputs: Tensor[]) => {
    const result = fn(...inputs);
    return result.isComplex() ? sw.viewAsReal(result) : result;
  };
  const samples = () => [shapes.map((shape, seed) => sw.randn(shape, { seed }))];
  // The routine's own tests take the other layouts, and derivatives of order 2.
  const tests = operationTests(onReals, { samples, backends: ["wasm"], derivatives: 1 });
  for (const { name, run } of tests) if (/derivatives|gapped|vmap|compile/.test(name)) it(name, run);
}
