// Statistics along rows, and the layers and losses that are built from them.

import { softmax } from "../fused.js";
import { sortRows } from "../reductions.js";
import type { Task } from "../workload.js";

export function statistics(rows: number, columns: number): Task[] {
  const shape = [rows, columns];
  // An odd length, because the libraries differ on the median of an even one.
  const odd = [rows, columns | 1];
  return [
    {
      name: "var",
      inputs: [shape],
      stridewise: (sw, x) => sw.var(x, 1, { correction: 0 }),
      tfjs: (tf, x) => tf.tidy(() => tf.moments(x, 1).variance),
      jax: (np, x) => np.var_(x, 1),
      numpy: (np, x) => np.variance(x, 1),
    },
    {
      name: "norm",
      inputs: [shape],
      stridewise: (sw, x) => sw.norm(x, 1),
      tfjs: (tf, x) => tf.tidy(() => tf.sqrt(tf.sum(tf.square(x), 1))),
      jax: (np, x) => np.sqrt(np.sum(np.square(x), 1)),
      numpy: (np, x) => np.linalg.norm(x, 2, 1),
      onnx: (g, x) => g.node("ReduceL2", [x, g.integers([1])]),
    },
    {
      name: "logsumexp",
      inputs: [shape],
      stridewise: (sw, x) => sw.logsumexp(x, 1),
      tfjs: (tf, x) => tf.logSumExp(x, 1),
      jax: (np, x) => np.nn.logsumexp(x, 1),
      onnx: (g, x) => g.node("ReduceLogSumExp", [x, g.integers([1])]),
    },
    softmax(shape),
    {
      name: "logSoftmax",
      inputs: [shape],
      stridewise: (sw, x) => sw.logSoftmax(x, 1),
      tfjs: (tf, x) => tf.logSoftmax(x),
      jax: (np, x) => np.nn.logSoftmax(x, 1),
      onnx: (g, x) => g.node("LogSoftmax", [x]),
    },
    {
      name: "layerNorm",
      inputs: [shape, [columns], [columns]],
      stridewise: (sw, x, weight, bias) => sw.layerNorm(x, [columns], { weight, bias }),
      tfjs: (tf, x, weight, bias) =>
        tf.tidy(() => {
          const centred = tf.sub(x, tf.mean(x, 1, true));
          const scale = tf.rsqrt(tf.add(tf.mean(tf.square(centred), 1, true), 1e-5));
          return tf.add(tf.mul(tf.mul(centred, scale), weight), bias);
        }),
      jax: (np, x, weight, bias) => np.nn.standardize(x, 1, { epsilon: 1e-5 }).mul(weight).add(bias),
      onnx: (g, x, weight, bias) => g.node("LayerNormalization", [x, weight, bias]),
    },
    {
      name: "crossEntropy",
      inputs: [shape, { shape: [rows], dtype: "int32", range: [0, columns] }],
      stridewise: (sw, x, labels) => sw.crossEntropy(x, labels),
      tfjs: (tf, x, labels) => tf.tidy(() => tf.losses.softmaxCrossEntropy(tf.oneHot(labels, columns), x)),
      jax: (np, x, labels) =>
        np.mean(np.nn.logsumexp(x.ref, 1).sub(np.takeAlongAxis(x, labels.reshape([rows, 1]), 1).reshape([rows]))),
      onnx: (g, x, labels) => g.node("SoftmaxCrossEntropyLoss", [x, labels]),
    },
    sortRows(rows, columns),
    {
      name: "topk of 5",
      inputs: [shape],
      compare: "equal",
      stridewise: { "in a scope": (sw, x) => sw.topk(x, 5, 1).values },
      tfjs: (tf, x) => tf.tidy(() => tf.topk(x, 5).values),
      jax: (np, x) => {
        const [values, indices] = np.lax.topK(x, 5);
        indices.dispose();
        return values;
      },
      onnx: (g, x) => g.node("TopK", [x, g.integers([5])], {}, 2),
    },
    {
      name: "median",
      inputs: [odd],
      compare: "equal",
      stridewise: { "in a scope": (sw, x) => sw.median(x, 1).values },
      jax: (np, x) => np.sort(x, 1).slice([], odd[1] >> 1),
      numpy: (np, x) => np.median(x, 1),
    },
    {
      name: "match against 16 rows",
      inputs: [shape, [16, columns]],
      stridewise: (sw, a, b) => sw.match(a, b),
      // From differences, as ours promises: the expansion into a product loses rows that are large and close.
      tfjs: (tf, a, b) => tf.tidy(() => tf.sum(tf.squaredDifference(tf.expandDims(a, 1), b), 2)),
      jax: (np, a, b) => np.sum(np.square(np.expandDims(a, 1).sub(b)), 2),
    },
  ];
}
