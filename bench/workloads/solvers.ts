// Linear systems and factorizations.

import type { Size } from "./random.js";
import { type InputSpec, inGroup, type Task, type Workload } from "./workload.js";

type Float = InputSpec["dtype"];

/** `kept`, after the `others` have been freed. */
function keeping<T>(kept: T, ...others: { dispose(): void }[]): T {
  for (const other of others) other.dispose();
  return kept;
}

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

/**
 * The inputs are the parts of the matrix, and a real `b`. jax-js has no complex dtype, so it solves for both parts at
 * once.
 */
const complexSolve = (dtype: Float, n: number): Task => ({
  name: "solve, complex",
  inputs: [
    { shape: [n, n], dtype, matrix: "regular" },
    { shape: [n, n], dtype },
    { shape: [n, 1], dtype },
  ],
  stridewise: { "in a scope": ({ linalg, complex }, re, im, b) => linalg.solve(complex(re, im), b).real() },
  jax(np, re, im, b) {
    const a = np.concatenate([np.concatenate([re.ref, im.ref.neg()], 1), np.concatenate([im, re], 1)]);
    return np.linalg.solve(a, np.concatenate([b.ref, np.zerosLike(b)])).slice([0, n]);
  },
  jaxEager: true,
  numpy(np, re, im, b) {
    const complex = dtype === "float32" ? "complex64" : "complex128";
    const [a, right] = [re, b].map((part) => part.astype(complex));
    for (let i = 0, [cells, parts] = [a.data, im.data]; i < parts.length; i++) cells[2 * i + 1] = parts[i];
    const x = np.linalg.solve(a, right);
    return keeping(np.real(x), a, right, x);
  },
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

// Signs and the vectors of close values differ between libraries, so these compute all factors and return only values.

const qr = (dtype: Float, shape: number[]): Task => ({
  name: "qr",
  inputs: [{ shape, dtype }],
  stridewise: { "in a scope": ({ linalg }, a) => linalg.qr(a).R.diagonal().abs() },
  numpy(np, a) {
    const { q, r } = np.linalg.qr(a) as Record<"q" | "r", typeof a>;
    const diagonal = np.diagonal(r);
    return keeping(np.abs(diagonal), diagonal, q, r);
  },
});

const eigh = (dtype: Float, n: number): Task => ({
  name: "eigh",
  inputs: [{ shape: [n, n], dtype, matrix: "symmetric" }],
  stridewise: { "in a scope": ({ linalg }, a) => linalg.eigh(a).eigenvalues },
  jax: (np, a) => keeping(...np.linalg.eigh(a)),
  jaxEager: true,
  numpy(np, a) {
    const { w, v } = np.linalg.eigh(a);
    return keeping(w, v);
  },
});

/**
 * numpy-ts finds no complex eigenvalues, so the matrix is symmetric. We take no advantage of that. jax-js has no `eig`.
 */
const eig = (dtype: Float, n: number): Task => ({
  name: "eig",
  inputs: [{ shape: [n, n], dtype, matrix: "symmetric" }],
  stridewise: { "in a scope": ({ linalg }, a) => linalg.eig(a).eigenvalues.real().sort(0).values },
  numpy(np, a) {
    const { w, v } = np.linalg.eig(a);
    return keeping(np.sort(w), w, v);
  },
});

const svd = (dtype: Float, shape: number[]): Task => ({
  name: "svd",
  inputs: [{ shape, dtype }],
  stridewise: { "in a scope": ({ linalg }, a) => linalg.svd(a, { fullMatrices: false }).S },
  jax(np, a) {
    const [u, s, vh] = np.linalg.svd(a, { fullMatrices: false });
    return keeping(s, u, vh);
  },
  jaxEager: true,
  numpy(np, a) {
    const { u, s, vt } = np.linalg.svd(a, false) as Record<"u" | "s" | "vt", typeof a>;
    return keeping(s, u, vt);
  },
});

export const solvers = (size: Size): Workload[] =>
  (["float32", "float64"] as const).flatMap((dtype) =>
    inGroup(dtype, [
      solve(dtype, "solve", [], size(500)),
      solve(dtype, "solve, many 4×4", [size(4000)], 4),
      complexSolve(dtype, size(260)),
      cholesky(dtype, size(700)),
      inv(dtype, size(330)),
      qr(dtype, [size(600), size(300)]),
      eigh(dtype, size(200)),
      eig(dtype, size(100)),
      svd(dtype, [size(300), size(170)]),
    ]),
  );
