// Linear systems and factorizations.

import type { Size } from "./random.js";
import { type InputSpec, inGroup, type Task, type Workload } from "./workload.js";

type Float = InputSpec["dtype"];

const solve = (dtype: Float, name: string, batch: number[], n: number): Task => ({
  name,
  inputs: [
    { shape: [...batch, n, n], dtype, matrix: "regular" },
    { shape: [...batch, n, 1], dtype },
  ],
  stridewise: ({ linalg }, a, b) => linalg.solve(a, b),
  jax: (np, a, b) => np.linalg.solve(a, b),
  jaxEager: true,
  // It takes no batch.
  numpy: batch.length > 0 ? undefined : (np, a, b) => np.linalg.solve(a, b),
});

const cholesky = (dtype: Float, n: number): Task => ({
  name: "cholesky",
  inputs: [{ shape: [n, n], dtype, matrix: "positive definite" }],
  stridewise: ({ linalg }, a) => linalg.cholesky(a),
  jax: (np, a) => np.linalg.cholesky(a),
  numpy: (np, a) => np.linalg.cholesky(a),
});

const inv = (dtype: Float, n: number): Task => ({
  name: "inv",
  inputs: [{ shape: [n, n], dtype, matrix: "regular" }],
  stridewise: ({ linalg }, a) => linalg.inv(a),
  jax: (np, a) => np.linalg.inv(a),
  jaxEager: true,
  numpy: (np, a) => np.linalg.inv(a),
});

export const solvers = (size: Size): Workload[] =>
  (["float32", "float64"] as const).flatMap((dtype) =>
    inGroup(dtype, [
      solve(dtype, "solve", [], size(500)),
      solve(dtype, "solve, many 4×4", [size(4000)], 4),
      cholesky(dtype, size(700)),
      inv(dtype, size(330)),
    ]),
  );
