// Normalization layers. `layerNorm` is in the main entry.

import { noGrad } from "../autograd/backward.js";
import type { DType } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import { promote } from "../core/promotion.js";
import type { Tensor } from "../core/tensor.js";
import { broadcastTensors } from "../ops/broadcasting.js";
import { finfo } from "../ops/dtypes.js";
import type { Call } from "../ops/framework/call.js";
import type { Operand } from "../ops/framework/formula.js";
import { operation } from "../ops/framework/operation.js";
import * as arg from "../ops/framework/parsers.js";
import type { Dims } from "../ops/framework/types.js";
import { floats, typed, widened } from "../ops/framework/widening.js";
import type { LayerNormOptions } from "../ops/normalizing.js";
import type { Shape } from "../views/shape.js";
import { countOf, sameList, upTo } from "../views/shape.js";
import { nonNegative } from "./parsers.js";

const KEEP = { keepdim: true };
const AFFINE = { weight: arg.optional(floats), bias: arg.optional(floats), eps: arg.optional(arg.number, 1e-5) };

/** Refuses an `x` with no channels along dim 1, and any of `named` that does not have one value for each. */
function checkChannels(call: Call, x: Tensor, named: Record<string, Tensor | undefined>): void {
  if (x.ndim < 2) call.refuse(`x is ${show(x.shape)}; give [batch, channels, ...]`);
  for (const [name, values] of Object.entries(named)) {
    if (values?.isSize([x.size(1)]) !== false) continue;
    call.refuse(
      `${name} is ${show(values.shape)}, but x is ${show(x.shape)}; give one value for each channel of dim 1`,
    );
  }
}

/** `values` as a view that broadcasts along dim 1 of `x`. */
function perChannel(values: Tensor, x: Tensor): Tensor {
  return values.view([values.numel, ...x.shape.slice(2).fill(1)]);
}

/**
 * The options of {@link batchNorm}. Each tensor has one value for each channel.
 * @category Options
 */
export interface BatchNormOptions {
  readonly runningMean?: Tensor | undefined;
  readonly runningVar?: Tensor | undefined;
  /** Multiplies the result. */
  readonly weight?: Tensor | undefined;
  /** Added to the result after `weight`. */
  readonly bias?: Tensor | undefined;
  /** Whether to use the batch's own statistics, and to move the running ones towards them in place. */
  readonly training?: boolean | undefined;
  /** How far the running statistics move; 0.1 by default. */
  readonly momentum?: Operand | undefined;
  /** Added to the variance; 1e-5 by default. */
  readonly eps?: number | undefined;
}

const standardize: (x: Tensor, mean: Tensor, variance: Tensor, options: LayerNormOptions) => Tensor = operation({
  name: "batchNorm",
  positional: { x: floats, mean: floats, variance: floats },
  options: AFFINE,
  fuse: true,
  run({ x, mean, variance, weight, bias, eps }) {
    const unit = widened(variance).add(eps).rsqrt();
    const scale = perChannel(weight ? unit.mul(weight) : unit, x);
    const deviations = widened(x).sub(perChannel(mean, x));
    return typed(bias ? perChannel(bias, x).addcmul(deviations, scale) : deviations.mul(scale), x.dtype);
  },
});

/**
 * Normalizes each channel of `x`, `[batch, channels, ...]`, to mean 0 and variance 1. It uses the running statistics,
 * or in training those of the batch.
 *
 * @example
 * ```ts
 * import { batchNorm } from "stridewise/nn";
 *
 * const [runningMean, runningVar] = [sw.zeros([1]), sw.ones([1])];
 * const y = batchNorm(sw.tensor([[1], [3]]), { runningMean, runningVar, training: true, momentum: 0.5, eps: 0 });
 * console.log(y.toArray(), runningMean.toArray()); // [[-1], [1]] [1]
 * ```
 * @throws {@link TensorError} if a tensor does not have one value for each channel, the running statistics are missing
 * outside of training, or training has only one value for each channel.
 * @category Layers
 */
export const batchNorm: <D extends DType>(x: Tensor<D>, options: BatchNormOptions) => Tensor<D> = operation({
  name: "batchNorm",
  positional: { x: floats },
  options: {
    runningMean: arg.optional(floats),
    runningVar: arg.optional(floats),
    training: arg.optional(arg.flag, false),
    momentum: arg.optional(arg.operand, 0.1),
    ...AFFINE,
  },
  run({ x, runningMean, runningVar, weight, bias, training, momentum, eps }, call) {
    checkChannels(call, x, { runningMean, runningVar, weight, bias });
    const affine = { weight, bias, eps };
    if (runningMean && runningVar && !training)
      return standardize(x, runningMean.detach(), runningVar.detach(), affine);
    if (!training || !runningMean !== !runningVar)
      call.refuse(
        "a running statistic is missing; give runningMean and runningVar, or neither with { training: true }",
      );

    const dims = upTo(x.ndim).toSpliced(1, 1);
    const count = countOf(x.shape.toSpliced(1, 1));
    if (count === 1)
      call.refuse(`${show(x.shape)} has only one value for each channel; train on a larger batch, or use eval()`);
    const wide = widened(x);
    const [mean, variance] = [wide.mean(dims), wide.var(dims, { correction: 0 })];
    if (count > 0) {
      noGrad(() => {
        runningMean?.lerp_(mean, momentum);
        runningVar?.lerp_(variance.mul(count / (count - 1)), momentum);
      });
    }
    return standardize(x, mean, variance, affine);
  },
});

/** Scores over all dims but the first two. PyTorch takes a negative `eps` here, which `layerNorm` refuses. */
function standardizeGroups(groups: Tensor, eps: number): Tensor {
  if (eps >= 0) return groups.layerNorm(groups.shape.slice(2), { eps });
  const dims = upTo(groups.ndim).slice(2);
  return groups.sub(groups.mean(dims, KEEP)).div(
    groups
      .var(dims, { correction: 0, ...KEEP })
      .add(eps)
      .sqrt(),
  );
}

/**
 * The options of {@link groupNorm}.
 * @category Options
 */
export type GroupNormOptions = Pick<BatchNormOptions, "weight" | "bias" | "eps">;

/**
 * Cuts the channels of `x`, which is `[batch, channels, ...]`, into groups, and gives each group of each example mean 0
 * and variance 1. With a group for each channel, that is instance normalization.
 *
 * @example
 * ```ts
 * import { groupNorm } from "stridewise/nn";
 *
 * console.log(groupNorm(sw.tensor([[1, 3, 0, 8]]), 2, { eps: 0 }).toArray()); // [[-1, 1, -1, 1]]
 * ```
 * @throws {@link TensorError} if the groups do not divide the channels, or `weight` or `bias` does not have one value
 * for each channel.
 * @category Layers
 */
export const groupNorm: <D extends DType>(x: Tensor<D>, numGroups: number, options?: GroupNormOptions) => Tensor<D> =
  operation({
    name: "groupNorm",
    positional: { x: floats, numGroups: arg.atLeast(1) },
    options: AFFINE,
    fuse: true,
    run({ x, numGroups, weight, bias, eps }, call) {
      checkChannels(call, x, { weight, bias });
      const channels = x.size(1) / numGroups;
      if (!Number.isInteger(channels))
        call.refuse(`${x.size(1)} channels do not divide into ${numGroups} groups; give a number that divides them`);
      const groups = widened(x).unflatten(1, [numGroups, channels]);
      const scores = standardizeGroups(groups, eps).flatten(1, 2);
      const weighted = weight ? scores.mul(perChannel(weight, x)) : scores;
      return typed(bias ? weighted.add(perChannel(bias, x)) : weighted, x.dtype);
    },
  });

/**
 * The options of {@link rmsNorm}.
 * @category Options
 */
export interface RmsNormOptions {
  /** Multiplies the result. Its shape is `normalizedShape`. */
  readonly weight?: Tensor | undefined;
  /**
   * Added to the mean square; by default the machine epsilon of `float32`, or that of `float64` if `x` has that dtype.
   */
  readonly eps?: number | undefined;
}

/**
 * Divides `x`, `[..., ...normalizedShape]`, by its root mean square over those last dims, and multiplies by `weight`.
 *
 * @example
 * ```ts
 * import { rmsNorm } from "stridewise/nn";
 *
 * console.log(rmsNorm(sw.tensor([0, 0, 0, 8]), [4], { eps: 0 }).toArray()); // [0, 0, 0, 2]
 * ```
 * @throws {@link TensorError} if `x` does not end in `normalizedShape`, or `weight` has another shape.
 * @category Layers
 */
export const rmsNorm: <D extends DType>(x: Tensor<D>, normalizedShape: Shape, options?: RmsNormOptions) => Tensor<D> =
  operation({
    name: "rmsNorm",
    positional: { x: floats, normalizedShape: arg.shape },
    options: { weight: arg.optional(floats), eps: arg.optional(arg.number) },
    fuse: true,
    run({ x, normalizedShape: shape, weight, eps: given }, call) {
      if (shape.length === 0 || !sameList(x.shape.slice(-shape.length), shape))
        call.refuse(`shape ${show(x.shape)} does not end in ${show(shape)}; give the sizes of one or more last dims`);
      if (weight?.isSize(shape) === false) call.refuse(`the weight is ${show(weight.shape)}; it needs ${show(shape)}`);
      const wide = widened(x);
      const eps = given ?? finfo(wide.dtype).eps;
      const dims = shape.map((_, d) => d - shape.length);
      // A norm and a hypot stay in range where squares would overflow.
      const rms = wide.norm(dims, KEEP).div(Math.sqrt(countOf(shape)));
      const scores = wide.div(eps >= 0 ? rms.hypot(Math.sqrt(eps)) : rms.square().add(eps).sqrt());
      return typed(weight ? scores.mul(weight) : scores, x.dtype);
    },
  });

/**
 * The options of {@link normalize}.
 * @category Options
 */
export interface NormalizeOptions {
  /** The order of the norm; 2 by default. */
  readonly p?: number | undefined;
  /** The least norm to divide by; 1e-12 by default. */
  readonly eps?: number | undefined;
}

/**
 * `x` divided by its norm along `dim`, by default 1.
 *
 * @example
 * ```ts
 * import { normalize } from "stridewise/nn";
 *
 * console.log(normalize(sw.tensor([[1, 3]]), 1, { p: 1 }).toArray()); // [[0.25, 0.75]]
 * ```
 * @throws {@link TensorError} if there is no such dim.
 * @category Layers
 */
export const normalize: {
  <D extends DType>(x: Tensor<D>, dim?: Dims, options?: NormalizeOptions): Tensor<D>;
  <D extends DType>(x: Tensor<D>, options: NormalizeOptions): Tensor<D>;
} = operation({
  name: "normalize",
  positional: { x: floats, dim: arg.optional(arg.dims, 1) },
  options: { p: arg.optional(arg.number, 2), eps: arg.optional(nonNegative, 1e-12) },
  fuse: true,
  run({ x, dim, p, eps }) {
    const wide = widened(x);
    return typed(wide.div(wide.norm(dim, { ord: p, keepdim: true }).clamp(eps)), x.dtype);
  },
});

/**
 * The options of {@link cosineSimilarity}.
 * @category Options
 */
export interface CosineSimilarityOptions {
  /** The least norm to divide by; 1e-8 by default. */
  readonly eps?: number | undefined;
}

/**
 * The cosine of the angle between the vectors along `dim`, by default 1. `[batch, k]` and `[batch, k]` broadcast, and
 * give `[batch]`.
 *
 * @example
 * ```ts
 * import { cosineSimilarity } from "stridewise/nn";
 *
 * console.log(cosineSimilarity(sw.tensor([[2, 0]]), sw.tensor([[-5, 0], [0, 1]])).toArray()); // [-1, 0]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast, or there is no such dim.
 * @category Layers
 */
export const cosineSimilarity: {
  (x: Tensor, other: Tensor, dim?: number, options?: CosineSimilarityOptions): Tensor;
  (x: Tensor, other: Tensor, options: CosineSimilarityOptions): Tensor;
} = operation({
  name: "cosineSimilarity",
  positional: { x: floats, other: floats, dim: arg.optional(arg.integer, 1) },
  options: { eps: arg.optional(nonNegative, 1e-8) },
  fuse: true,
  run({ x, other, dim, eps }) {
    const [a, b] = broadcastTensors([widened(x), widened(other)]).map((each) => normalize(each, dim, { eps }));
    return typed(a.mul(b).sum(dim), promote(x.dtype, other.dtype));
  },
});
