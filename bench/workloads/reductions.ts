// Reductions, scans and sorting.

import type { Rank } from "@tensorflow/tfjs-core";
import type { Size } from "./random.js";
import { inGroup, type Task, type Workload } from "./workload.js";

export const sumOver = (name: string, shape: number[], dim: number): Task => ({
  name,
  inputs: [shape],
  stridewise: (sw, x) => sw.sum(x, dim),
  tfjs: (tf, x) => tf.sum(x, dim),
  jax: (np, x) => np.sum(x, dim),
  numpy: (np, x) => np.sum(x, dim),
  onnx: (g, x) => g.node("ReduceSum", [x, g.integers([dim])]),
});

export const cumsumOver = (shape: number[], dim: number): Task => ({
  name: `cumsum over dim ${dim}`,
  inputs: [shape],
  stridewise: (sw, x) => sw.cumsum(x, dim),
  tfjs: (tf, x) => tf.cumsum(x, dim),
  jax: (np, x) => np.cumsum(x, dim),
  numpy: (np, x) => np.cumsum(x, dim),
  onnx: (g, x) => g.node("CumSum", [x, g.integers([dim])]),
});

export const sortRows = (rows: number, length: number): Task => ({
  name: "sort rows",
  inputs: [[rows, length]],
  compare: "equal",
  // Ours always finds the indices too. A peer that can leave them out does.
  stridewise: { "in a scope": (sw, x) => sw.sort(x, 1).values },
  tfjs: (tf, x) => tf.tidy(() => tf.neg(tf.topk(tf.neg(x), length).values)),
  jax: (np, x) => np.sort(x, 1),
  numpy: (np, x) => np.sort(x, 1),
  onnx: (g, x) => g.node("TopK", [x, g.integers([length])], { largest: 0 }, 2),
});

export function reductions(size: Size): Workload[] {
  const shape = [size(1024), size(1024)];
  const values = size(512) * size(512);
  const window = size(32);
  return inGroup("reduce", [
    {
      name: "sum",
      inputs: [{ shape, range: [0, 1] }],
      stridewise: (sw, x) => sw.sum(x),
      tfjs: (tf, x) => tf.sum(x),
      jax: (np, x) => np.sum(x),
      numpy: (np, x) => np.sum(x),
      onnx: (g, x) => g.node("ReduceSum", [x]),
    },
    sumOver("sum over dim 0", shape, 0),
    sumOver("sum over dim 1", shape, 1),
    {
      name: "amax over dim 0",
      inputs: [shape],
      compare: "equal",
      stridewise: (sw, x) => sw.amax(x, 0),
      tfjs: (tf, x) => tf.max(x, 0),
      jax: (np, x) => np.max(x, 0),
      numpy: (np, x) => np.max(x, 0),
      onnx: (g, x) => g.node("ReduceMax", [x, g.integers([0])]),
    },
    {
      name: "argmax over dim 1",
      inputs: [shape],
      compare: "equal",
      stridewise: (sw, x) => sw.argmax(x, 1),
      tfjs: (tf, x) => tf.argMax(x, 1),
      jax: (np, x) => np.argmax(x, 1),
      numpy: (np, x) => np.argmax(x, 1),
      onnx: (g, x) => g.node("ArgMax", [x], { axis: 1 }),
    },
    cumsumOver(shape, 0),
    cumsumOver(shape, 1),
    {
      name: "mean of unfold windows",
      // The second input holds the weights of a moving average, for the peers that get there by convolution.
      inputs: [[values], { shape: [window], range: [1 / window, 1 / window] }],
      stridewise: { "in a scope": (_, x) => x.unfold(0, window, 1).mean(1) },
      tfjs: [
        (tf, x) => tf.tidy(() => tf.avgPool(tf.reshape<Rank.R3>(x, [1, values, 1]), [1, window], 1, "valid")),
        (tf, x, weights) =>
          tf.tidy(() =>
            tf.conv1d(tf.reshape<Rank.R2>(x, [values, 1]), tf.reshape<Rank.R3>(weights, [window, 1, 1]), 1, "valid"),
          ),
      ],
      jax: [
        (np, x) => np.lax.reduceWindow(x, (cells) => np.mean(cells), [window]),
        (np, x, weights) => np.convolve(x, weights, "valid"),
      ],
      numpy: (np, x, weights) => np.convolve(x, weights, "valid"),
      onnx: [
        (g, x) => g.node("AveragePool", [g.reshape(x, [1, 1, -1])], { kernel_shape: [window] }),
        (g, x, weights) => g.node("Conv", [g.reshape(x, [1, 1, -1]), g.reshape(weights, [1, 1, -1])]),
      ],
    },
    sortRows(size(256), size(1024)),
  ]);
}
