// Matrix products.

import type { Size } from "./random.js";
import { inGroup, type NumpyRecipe, type Task, type Workload } from "./workload.js";

const numpyProduct: NumpyRecipe = (np, c, a, b) => {
  const product = np.matmul(a, b);
  const sum = np.add(c, product);
  product.dispose();
  return sum;
};

export const addmm = (name: string, m: number, k: number, n: number): Task => ({
  name,
  inputs: [
    [m, n],
    [m, k],
    [k, n],
  ],
  flops: 2 * m * k * n,
  stridewise: (sw, c, a, b) => sw.addmm(c, a, b),
  tfjs: (tf, c, a, b) => tf.tidy(() => tf.add(c, tf.matMul(a, b))),
  jax: (np, c, a, b) => np.add(c, np.matmul(a, b)),
  numpy: numpyProduct,
  onnx: (g, c, a, b) => g.node("Gemm", [a, b, c]),
});

export function addmmTransposed(name: string, side: "left" | "right", m: number, k: number, n: number) {
  const left = side === "left";
  return {
    name,
    inputs: [[m, n], left ? [k, m] : [m, k], left ? [k, n] : [n, k]],
    flops: 2 * m * k * n,
    stridewise: {
      "in a scope": (sw, c, a, b) => (left ? sw.addmm(c, a.transpose(0, 1), b) : sw.addmm(c, a, b.transpose(0, 1))),
    },
    tfjs: [
      (tf, c, a, b) => tf.tidy(() => tf.add(c, left ? tf.matMul(tf.transpose(a), b) : tf.matMul(a, tf.transpose(b)))),
      (tf, c, a, b) => tf.tidy(() => tf.add(c, tf.matMul(a, b, left, !left))),
    ],
    jax: (np, c, a, b) => np.add(c, left ? np.matmul(a.transpose(), b) : np.matmul(a, b.transpose())),
    numpy: (np, c, a, b) => (left ? numpyProduct(np, c, a.T, b) : numpyProduct(np, c, a, b.T)),
    onnx: (g, c, a, b) => g.node("Gemm", [a, b, c], { transA: +left, transB: +!left }),
  } satisfies Task;
}

export const addmv = (m: number, n: number): Task => ({
  name: "addmv",
  inputs: [[m], [m, n], [n]],
  stridewise: (sw, y, a, x) => sw.addmv(y, a, x),
  tfjs: [
    (tf, y, a, x) => tf.tidy(() => tf.add(y, tf.dot(a, x))),
    (tf, y, a, x) => tf.tidy(() => tf.add(y, tf.sum(tf.mul(a, x), 1))),
  ],
  jax: [(np, y, a, x) => np.add(y, np.matvec(a, x)), (np, y, a, x) => np.add(y, np.sum(np.multiply(a, x), 1))],
  numpy: [
    numpyProduct,
    (np, y, a, x) => {
      using product = np.matvec(a, x);
      return np.add(y, product);
    },
  ],
  onnx: (g, y, a, x) => g.node("Add", [y, g.node("MatMul", [a, x])]),
});

const baddbmm = (name: string, batches: number, m: number, k: number, n: number): Task => ({
  ...addmm(name, m, k, n),
  inputs: [
    [batches, m, n],
    [batches, m, k],
    [batches, k, n],
  ],
  flops: 2 * batches * m * k * n,
  stridewise: (sw, c, a, b) => sw.baddbmm(c, a, b),
  onnx: (g, c, a, b) => g.node("Add", [c, g.node("MatMul", [a, b])]),
});

export const products = (size: Size): Workload[] =>
  inGroup("matmul", [
    addmm("addmm, medium", size(128), size(128), size(128)),
    addmm("addmm, large", size(1024), size(1024), size(1024)),
    addmmTransposed("addmm, left side transposed", "left", size(512), size(512), size(512)),
    addmv(size(2048), size(2048)),
    baddbmm("baddbmm, medium batches", size(64), size(64), size(64), size(64)),
    baddbmm("baddbmm, many tiny batches", size(4096), size(4), size(4), size(4)),
  ]);

/** The shapes that are set against the SIMD peak. */
export function peakProducts(size: Size): Workload[] {
  const side = size(1024);
  const odd = (): number => size(1000) | 1;
  return inGroup("gemm", [
    addmm("square", side, side, side),
    addmm("odd sides", odd(), odd() + 2, odd() - 2),
    addmmTransposed("left side transposed", "left", side, side, side),
    addmmTransposed("right side transposed", "right", side, side, side),
    addmm("few rows", size(16), size(2048), size(2048)),
    addmm("few columns", size(2048), size(2048), size(16)),
    addmm("shallow", size(2048), size(16), size(2048)),
  ]);
}
