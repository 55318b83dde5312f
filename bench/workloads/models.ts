// The kernels that real models spend their time in, at their usual shapes.

import type { Tensor4D } from "@tensorflow/tfjs-core";
import { attention } from "./attention.js";
import type { Size } from "./random.js";
import { CHANNELS_LAST, FILTER_LAST, inGroup, type Task, type Workload } from "./workload.js";

const PADS = [1, 1, 1, 1];

const convolution = (images: number, channels: number, side: number): Task => ({
  name: "3×3 convolution",
  inputs: [
    [images, channels, side, side],
    [channels, channels, 3, 3],
  ],
  tfjsLayouts: { inputs: [CHANNELS_LAST, FILTER_LAST], results: [CHANNELS_LAST] },
  stridewise: (sw, x, weight) => sw.conv2d(x, weight, { padding: 1 }),
  tfjs: (tf, x, weight) => tf.conv2d(x as Tensor4D, weight as Tensor4D, 1, "same"),
  jax: (np, x, weight) => np.lax.conv(x, weight, [1, 1], "SAME"),
  onnx: (g, x, weight) => g.node("Conv", [x, weight], { pads: PADS }),
});

const depthwise = (images: number, groups: number, side: number): Task => ({
  name: "depthwise 3×3, small maps",
  inputs: [
    [images, groups, side, side],
    [groups, 1, 3, 3],
  ],
  tfjsLayouts: { inputs: [CHANNELS_LAST, [2, 3, 0, 1]], results: [CHANNELS_LAST] },
  stridewise: (sw, x, weight) => sw.conv2d(x, weight, { padding: 1, groups }),
  tfjs: (tf, x, weight) => tf.depthwiseConv2d(x as Tensor4D, weight as Tensor4D, 1, "same"),
  jax: (np, x, weight) => np.lax.convGeneralDilated(x, weight, [1, 1], "SAME", { featureGroupCount: groups }),
  onnx: (g, x, weight) => g.node("Conv", [x, weight], { pads: PADS, group: groups }),
});

const causalAttention = (tokens: number): Task => attention("causal attention", 6, tokens, tokens, true);

const fewRows = (rows: number, outputs: number, inputs: number): Task => ({
  name: `${rows} rows by a transposed weight`,
  inputs: [
    [rows, inputs],
    [outputs, inputs],
  ],
  stridewise: { "in a scope": (_, x, weight) => x.matmul(weight.T) },
  tfjs: (tf, x, weight) => tf.matMul(x, weight, false, true),
  jax: (np, x, weight) => np.matmul(x, weight.transpose()),
  numpy: (np, x, weight) => np.matmul(x, weight.T),
  onnx: (g, x, weight) => g.node("Gemm", [x, weight], { transB: 1 }),
});

const resize = (rows: number, columns: number): Task => {
  const size: [number, number] = [Math.floor(1.5 * rows), Math.floor(1.5 * columns)];
  return {
    name: "bilinear resize by 1.5",
    inputs: [{ shape: [1, 3, rows, columns], range: [0, 1] }],
    tfjsLayouts: { inputs: [CHANNELS_LAST], results: [CHANNELS_LAST] },
    stridewise: ({ nn }, x) => nn.interpolate(x, { size, mode: "bilinear" }),
    tfjs: (tf, x) => tf.image.resizeBilinear(x as Tensor4D, size, false, true),
    onnx: (g, x) => g.node("Resize", [x, "", "", g.integers([1, 3, ...size])], { mode: "linear" }),
  };
};

export const models = (size: Size): Workload[] =>
  inGroup("models", [
    convolution(2, size(70), size(54)),
    depthwise(4, size(500), 14),
    fewRows(4, size(4000), size(1500)),
    resize(size(400), size(600)),
    causalAttention(size(1100)),
    attention("attention of one query", 12, 1, size(2000)),
  ]);
