// One step of gradient descent on a small convolutional network: two 3×3 convolutions, each with ReLU and 2×2 max
// pooling, then a dense layer and cross-entropy. The loss and the new weights are compared.

import type { Array as JaxArray } from "@jax-js/jax";
import type * as Tfjs from "@tensorflow/tfjs-core";
import type { Size } from "./random.js";
import {
  CHANNELS_LAST,
  eagerOrCompiled,
  FILTER_LAST,
  type InputSpec,
  inGroup,
  type JaxRecipe,
  type Task,
  type TfjsRecipe,
  type Workload,
} from "./workload.js";

const CLASSES = 10;
/** Large, so that a wrong gradient shows in the new weights. */
const RATE = 1;

type Convolve = (tf: typeof Tfjs, x: Tfjs.Tensor4D, filter: Tfjs.Tensor4D) => Tfjs.Tensor4D;

/** The wasm backend has no kernel for a filter's gradient, so it is written here as one more convolution. */
const convolveOnWasm: Convolve = (tf, input, weight) =>
  tf.customGrad((...args) => {
    const save = args[2] as Tfjs.GradSaveFunc;
    save([input, weight]);
    return {
      value: tf.conv2d(input, weight, 1, "same"),
      gradFunc(dy: Tfjs.Tensor4D, saved: Tfjs.Tensor[]) {
        const [x, filter] = saved as Tfjs.Tensor4D[];
        const byBatch = tf.conv2d(tf.transpose(x, [3, 1, 2, 0]), tf.transpose(dy, [1, 2, 0, 3]), 1, 1);
        // The gradient of the images, which have one channel, is never used.
        const dx = x.shape[3] === 1 ? tf.zerosLike(x) : tf.conv2dTranspose(dy, filter, x.shape, 1, "same");
        return [dx, tf.transpose(byBatch, [1, 2, 0, 3])];
      },
    };
  })(input, weight);

const tfjsStep: TfjsRecipe = (tf, images, labels, ...weights) =>
  tf.tidy(() => {
    const convolve: Convolve = tf.getBackend() === "wasm" ? convolveOnWasm : (_, x, f) => tf.conv2d(x, f, 1, "same");
    const layer = (x: Tfjs.Tensor, filter: Tfjs.Tensor) =>
      tf.maxPool(tf.relu(convolve(tf, x as Tfjs.Tensor4D, filter as Tfjs.Tensor4D)), 2, 2, "valid");
    const targets = tf.oneHot(labels, CLASSES);
    const { value, grads } = tf.valueAndGrads((first, second, dense) => {
      const features = tf.reshape(layer(layer(images, first), second), [images.shape[0], -1]);
      return tf.losses.softmaxCrossEntropy(targets, tf.matMul(features, tf.reshape(dense, [-1, CLASSES])));
    })(weights);
    return [value, ...weights.map((weight, i) => tf.sub(weight, tf.mul(grads[i], RATE)))];
  });

type JaxPool = (np: Parameters<JaxRecipe>[0], x: JaxArray) => JaxArray;

const poolByWindows: JaxPool = (np, x) => np.lax.reduceWindow(x, (cells) => np.max(cells), [2, 2], [2, 2]);
const poolByReshaping: JaxPool = (np, x) => {
  const [batch, channels, height, width] = x.shape;
  return np.max(x.reshape([batch, channels, height / 2, 2, width / 2, 2]), [3, 5]);
};

const jaxStep =
  (pool: JaxPool): JaxRecipe =>
  (np, images, labels, ...weights) => {
    const [batch] = images.shape;
    const layer = (x: JaxArray, filter: JaxArray) => pool(np, np.nn.relu(np.lax.conv(x, filter, [1, 1], "SAME")));
    const [loss, gradients] = np.valueAndGrad(([first, second, dense]: JaxArray[]) => {
      const features = layer(layer(images, first), second).reshape([batch, -1]);
      const scores = np.nn.logSoftmax(np.matmul(features, dense.reshape([CLASSES, -1]).transpose()));
      return np.sum(scores.mul(np.nn.oneHot(labels, CLASSES))).div(-batch);
    })(weights.map((weight) => weight.ref));
    return [loss, ...weights.map((weight, i) => weight.sub(gradients[i].mul(RATE)))];
  };

function step(name: string, batch: number, side: number, narrow: number, wide: number): Task {
  const weight = (...shape: number[]): InputSpec => {
    const bound = 1 / Math.sqrt(shape[1] * shape[2] * shape[3]);
    return { shape, range: [-bound, bound] };
  };
  const filters = [FILTER_LAST, FILTER_LAST, FILTER_LAST];
  return {
    name,
    inputs: [
      [batch, 1, side, side],
      { shape: [batch], dtype: "int32", range: [0, CLASSES] },
      weight(narrow, 1, 3, 3),
      weight(wide, narrow, 3, 3),
      weight(CLASSES, wide, side / 4, side / 4),
    ],
    tfjsLayouts: { inputs: [CHANNELS_LAST, undefined, ...filters], results: [undefined, ...filters] },
    stridewise: eagerOrCompiled((sw, images, labels, ...weights) => {
      const layer = (x: typeof images, filter: typeof images) => x.conv2d(filter, { padding: 1 }).relu().maxPool2d(2);
      const [loss, gradients] = sw.valueAndGrad(([first, second, dense]: typeof weights) => {
        const features = layer(layer(images, first), second).flatten(1);
        return sw.crossEntropy(features.matmul(dense.flatten(1).transpose(0, 1)), labels);
      })(weights);
      return [loss, ...weights.map((weight, i) => weight.sub(gradients[i], { alpha: RATE }))];
    }),
    tfjs: tfjsStep,
    jax: [jaxStep(poolByWindows), jaxStep(poolByReshaping)],
  };
}

export const training = (size: Size): Workload[] =>
  inGroup("training", [
    step("step, 8 and 16 channels", size(32), 28, 8, 16),
    step("step, 16 and 32 channels", size(48), 28, 16, 32),
  ]);
