// Elementwise workloads, and the views that feed them.

import type { Size } from "./random.js";
import { inGroup, type OurRecipe, type Task, type Workload } from "./workload.js";

export const add = (name: string, left: number[], right = left): Task => ({
  name,
  inputs: [left, right],
  stridewise: (sw, a, b) => sw.add(a, b),
  tfjs: (tf, a, b) => tf.add(a, b),
  jax: (np, a, b) => np.add(a, b),
  numpy: (np, a, b) => np.add(a, b),
  onnx: (g, a, b) => g.node("Add", [a, b]),
});

export function viewChain(size: Size): Task {
  const shape = [size(8), size(8), size(8)];
  const chain: OurRecipe = (_, x) => x.narrow(0, 1, 4).transpose(0, 2).select(1, 3).unsqueeze(0);
  return {
    name: "narrow, transpose, select, unsqueeze",
    inputs: [shape],
    view: true,
    // Views of a live input hold no memory of their own, so we and numpy-ts may both leave them to the collector.
    stridewise: { "in a scope": chain, "nothing freed": chain },
    tfjs: (tf, x) =>
      tf.tidy(() => tf.reshape(tf.transpose(tf.slice(x, [1, 3, 0], [4, 1, -1]), [2, 1, 0]), [1, shape[2], 4])),
    jax: (np, x) => np.expandDims(np.swapaxes(x.slice([1, 5]), 0, 2).slice([], 3), 0),
    numpy: (_, x) => x.slice("1:5").swapaxes(0, 2).slice(":", "3").expand_dims(0),
  };
}

export function maps(size: Size): Workload[] {
  const [m, n] = [size(1024), size(1024)];
  const values = size(1024) * size(1024);
  return inGroup("map", [
    add("add", [m, n]),
    add("add, a row broadcast", [m, n], [n]),
    {
      name: "add, one side transposed",
      inputs: [
        [m, n],
        [n, m],
      ],
      stridewise: { "in a scope": (sw, a, b) => sw.add(a, b.transpose(0, 1)) },
      tfjs: (tf, a, b) => tf.tidy(() => tf.add(a, tf.transpose(b))),
      jax: (np, a, b) => np.add(a, b.transpose()),
      numpy: [
        (np, a, b) => np.add(a, b.T),
        (np, a, b) => {
          using turned = np.ascontiguousarray(b.T);
          return np.add(a, turned);
        },
      ],
      onnx: (g, a, b) => g.node("Add", [a, g.node("Transpose", [b])]),
    },
    {
      name: "mul of two narrowed views",
      inputs: [
        [m, n],
        [m, n],
      ],
      stridewise: { "in a scope": (sw, a, b) => sw.mul(a.narrow(1, 0, n - 3), b.narrow(1, 3, n - 3)) },
      tfjs: (tf, a, b) => tf.tidy(() => tf.mul(tf.slice(a, [0, 0], [m, n - 3]), tf.slice(b, [0, 3], [m, n - 3]))),
      jax: (np, a, b) => np.multiply(a.slice([], [0, n - 3]), b.slice([], [3, n])),
      numpy: [
        (np, a, b) => np.multiply(a.slice(":", ":-3"), b.slice(":", "3:")),
        (np, a, b) => {
          using left = np.ascontiguousarray(a.slice(":", ":-3"));
          using right = np.ascontiguousarray(b.slice(":", "3:"));
          return np.multiply(left, right);
        },
      ],
      onnx: (g, a, b) => g.node("Mul", [g.slice(a, [0, 0], [m, n - 3]), g.slice(b, [0, 3], [m, n])]),
    },
    {
      name: "exp",
      inputs: [{ shape: [values], range: [-4, 4] }],
      stridewise: (sw, x) => sw.exp(x),
      tfjs: (tf, x) => tf.exp(x),
      jax: (np, x) => np.exp(x),
      numpy: (np, x) => np.exp(x),
      onnx: (g, x) => g.node("Exp", [x]),
    },
    {
      name: "tanh",
      inputs: [{ shape: [values], range: [-4, 4] }],
      stridewise: (sw, x) => sw.tanh(x),
      tfjs: (tf, x) => tf.tanh(x),
      jax: (np, x) => np.tanh(x),
      numpy: (np, x) => np.tanh(x),
      onnx: (g, x) => g.node("Tanh", [x]),
    },
    {
      name: "copy permuted to channels-last",
      inputs: [[size(8), size(32), size(64), size(64)]],
      stridewise: { "in a scope": (_, x) => x.permute([0, 2, 3, 1]).contiguous() },
      tfjs: (tf, x) => tf.transpose(x, [0, 2, 3, 1]),
      jax: (np, x) => np.transpose(x, [0, 2, 3, 1]),
      numpy: (np, x) => np.ascontiguousarray(x.transpose([0, 2, 3, 1])),
      onnx: (g, x) => g.node("Transpose", [x], { perm: [0, 2, 3, 1] }),
    },
  ]);
}
