// Convolution, pooling and einsum. Each library gets its images in the layout that it prefers.

import type { Tensor4D } from "@tensorflow/tfjs-core";
import { CHANNELS_LAST, FILTER_LAST, type Task } from "../workload.js";

export function convolutions(image: number[]): Task[] {
  const channels = image[1];
  return [
    {
      name: "conv2d, 3×3",
      inputs: [image, [channels, channels, 3, 3]],
      tfjsLayouts: { inputs: [CHANNELS_LAST, FILTER_LAST], results: [CHANNELS_LAST] },
      stridewise: (sw, x, weight) => sw.conv2d(x, weight, { padding: 1 }),
      tfjs: (tf, x, weight) => tf.conv2d(x as Tensor4D, weight as Tensor4D, 1, "same"),
      jax: (np, x, weight) => np.lax.conv(x, weight, [1, 1], "SAME"),
      onnx: (g, x, weight) => g.node("Conv", [x, weight], { pads: [1, 1, 1, 1] }),
    },
    {
      name: "conv2d, 3×3 depthwise",
      inputs: [image, [channels, 1, 3, 3]],
      tfjsLayouts: { inputs: [CHANNELS_LAST, [2, 3, 0, 1]], results: [CHANNELS_LAST] },
      stridewise: (sw, x, weight) => sw.conv2d(x, weight, { padding: 1, groups: channels }),
      tfjs: (tf, x, weight) => tf.depthwiseConv2d(x as Tensor4D, weight as Tensor4D, 1, "same"),
      jax: (np, x, weight) => np.lax.convGeneralDilated(x, weight, [1, 1], "SAME", { featureGroupCount: channels }),
      onnx: (g, x, weight) => g.node("Conv", [x, weight], { pads: [1, 1, 1, 1], group: channels }),
    },
  ];
}

export function windows(rows: number, columns: number): Task[] {
  // About as many values as the other families have.
  const channels = rows * columns > 4096 ? 16 : 2;
  const image = [1, channels, Math.ceil(rows / Math.sqrt(channels)), Math.ceil(columns / Math.sqrt(channels))];
  const pooling = { inputs: [image], tfjsLayouts: { inputs: [CHANNELS_LAST], results: [CHANNELS_LAST] } };
  const window = { kernel_shape: [2, 2], strides: [2, 2] };
  const even = [[], [], [0, image[2] & ~1], [0, image[3] & ~1]] satisfies ([] | [number, number])[];
  const blocks = [1, channels, image[2] >> 1, 2, image[3] >> 1, 2];
  return [
    ...convolutions(image),
    {
      ...pooling,
      name: "maxPool2d, 2×2",
      compare: "equal",
      stridewise: (sw, x) => sw.maxPool2d(x, 2),
      tfjs: (tf, x) => tf.maxPool(x as Tensor4D, 2, 2, "valid"),
      jax: [
        (np, x) => np.lax.reduceWindow(x, (cells) => np.max(cells), [2, 2], [2, 2]),
        (np, x) => np.max(x.slice(...even).reshape(blocks), [3, 5]),
      ],
      onnx: (g, x) => g.node("MaxPool", [x], window),
    },
    {
      ...pooling,
      name: "avgPool2d, 2×2",
      stridewise: (sw, x) => sw.avgPool2d(x, 2),
      tfjs: (tf, x) => tf.avgPool(x as Tensor4D, 2, 2, "valid"),
      jax: [
        (np, x) => np.lax.reduceWindow(x, (cells) => np.mean(cells), [2, 2], [2, 2]),
        (np, x) => np.mean(x.slice(...even).reshape(blocks), [3, 5]),
      ],
      onnx: (g, x) => g.node("AveragePool", [x], window),
    },
    {
      name: "einsum ij,jk,kl->il",
      inputs: [
        [rows, columns],
        [columns, 16],
        [16, 16],
      ],
      stridewise: (sw, a, b, c) => sw.einsum("ij,jk,kl->il", a, b, c),
      // TensorFlow.js has no einsum on wasm and numpy-ts a slow one, so they get the two products spelled out.
      tfjs: (tf, a, b, c) => tf.tidy(() => tf.matMul(tf.matMul(a, b), c)),
      jax: (np, a, b, c) => np.einsum("ij,jk,kl->il", a, b, c),
      numpy: (np, a, b, c) => {
        using ab = np.matmul(a, b);
        return np.matmul(ab, c);
      },
      onnx: (g, a, b, c) => g.node("Einsum", [a, b, c], { equation: "ij,jk,kl->il" }),
    },
  ];
}
