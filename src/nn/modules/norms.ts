// The norms, and PReLU: modules with a parameter for each channel or feature.

import { noGrad } from "../../autograd/backward.js";
import { show, TensorError } from "../../core/errors.js";
import { scope } from "../../core/scope.js";
import type { Tensor } from "../../core/tensor.js";
import { ones, zeros } from "../../ops/creation.js";
import * as arg from "../../ops/framework/parsers.js";
import { layerNorm } from "../../ops/normalizing.js";
import type { Shape } from "../../views/shape.js";
import { prelu } from "../activations.js";
import { Module } from "../module.js";
import { batchNorm, groupNorm, rmsNorm } from "../norms.js";
import { nonNegative, probability } from "../parsers.js";
import type { ParameterOptions } from "./parameters.js";
import { BIAS, constantParameter, PARAMETERS, size } from "./parameters.js";

/**
 * The options of {@link GroupNorm}.
 * @category Options
 */
export interface ChannelNormOptions extends ParameterOptions {
  /** Added to the variance; 1e-5 by default. */
  readonly eps?: number | undefined;
  /** Whether it has a `weight`, which starts as ones, and a `bias`, which starts as zeros. It does by default. */
  readonly affine?: boolean | undefined;
}

/**
 * The options of the {@link BatchNorm} modules.
 * @category Options
 */
export interface BatchNormModuleOptions extends ChannelNormOptions {
  /** How far the running statistics move towards each batch's; 0.1 by default. `null` makes them plain averages. */
  readonly momentum?: number | null | undefined;
  /** If false, it keeps no running statistics, and always uses the batch's. */
  readonly trackRunningStats?: boolean | undefined;
}

/**
 * The options of {@link LayerNorm} and, without `bias`, of {@link RMSNorm}.
 * @category Options
 */
export interface FeatureNormOptions extends ParameterOptions {
  /** As for the module's function. */
  readonly eps?: number | undefined;
  /** Whether it has a `weight`, which starts as ones. It does by default. */
  readonly elementwiseAffine?: boolean | undefined;
  /** Whether it then has a `bias` too, which starts as zeros. It does by default. */
  readonly bias?: boolean | undefined;
}

const eps = arg.optional(nonNegative);
const CHANNELS = { eps, affine: arg.optional(arg.flag, true), ...PARAMETERS };
const FEATURES = { eps, elementwiseAffine: arg.optional(arg.flag, true), ...PARAMETERS };

const momentum: arg.Parser<number | null> = (op, name, value = 0.1) =>
  value === null ? null : probability(op, name, value);

/**
 * What the batch norms share: {@link batchNorm} with parameters and running statistics of its own.
 * @hideconstructor
 * @category Modules
 */
export class BatchNorm extends Module {
  weight: Tensor | undefined;
  bias: Tensor | undefined;
  declare running_mean: Tensor | undefined;
  declare running_var: Tensor | undefined;
  declare num_batches_tracked: Tensor | undefined;
  momentum: number | null;
  readonly eps: number | undefined;
  private readonly ranks: readonly number[];

  constructor(ranks: readonly number[], numFeatures: number, options: BatchNormModuleOptions | undefined) {
    super();
    const op = "BatchNorm";
    const known = { ...CHANNELS, momentum, trackRunningStats: arg.optional(arg.flag, true) };
    const { affine, trackRunningStats, dtype, backend, ...settings } = arg.parseOptions(op, known, options);
    const shape = [size(op, "numFeatures", numFeatures)];
    [this.weight, this.bias] = affine ? [1, 0].map((value) => constantParameter(shape, value, { dtype, backend })) : [];
    this.momentum = settings.momentum;
    this.eps = settings.eps;
    this.ranks = ranks;
    if (!trackRunningStats) return;
    this.registerBuffer("running_mean", zeros(shape, { dtype, backend }));
    this.registerBuffer("running_var", ones(shape, { dtype, backend }));
    this.registerBuffer("num_batches_tracked", zeros([], { dtype: "int64", backend }));
  }

  override forward(x: Tensor): Tensor {
    const { weight, bias, eps, running_mean: runningMean, running_var: runningVar, ranks } = this;
    if (!ranks.includes(arg.tensor("BatchNorm", "x", x).ndim))
      throw new TensorError("BatchNorm", `x is ${show(x.shape)}; give rank ${ranks.join(" or ")}, with a batch dim`);
    const count = this.training ? this.num_batches_tracked : undefined;
    const training = this.training || runningMean === undefined;
    return scope(() => {
      const momentum =
        this.momentum ??
        count
          ?.add(1)
          .astype(x.dtype === "float64" ? x.dtype : "float32")
          .reciprocal();
      const y = batchNorm(x, { runningMean, runningVar, weight, bias, training, momentum, eps });
      noGrad(() => count?.add_(1));
      return y;
    });
  }
}

/**
 * A {@link BatchNorm} for `[batch, channels]` or `[batch, channels, length]`.
 * @category Modules
 */
export class BatchNorm1d extends BatchNorm {
  constructor(numFeatures: number, options?: BatchNormModuleOptions) {
    super([2, 3], numFeatures, options);
  }
}

/**
 * A {@link BatchNorm} for `[batch, channels, rows, columns]`.
 * @category Modules
 */
export class BatchNorm2d extends BatchNorm {
  constructor(numFeatures: number, options?: BatchNormModuleOptions) {
    super([4], numFeatures, options);
  }
}

/**
 * A {@link BatchNorm} for `[batch, channels, slices, rows, columns]`.
 * @category Modules
 */
export class BatchNorm3d extends BatchNorm {
  constructor(numFeatures: number, options?: BatchNormModuleOptions) {
    super([5], numFeatures, options);
  }
}

/**
 * {@link groupNorm} with parameters of its own.
 * @category Modules
 */
export class GroupNorm extends Module {
  weight: Tensor | undefined;
  bias: Tensor | undefined;
  readonly numGroups: number;
  readonly eps: number | undefined;

  constructor(numGroups: number, numChannels: number, options?: ChannelNormOptions) {
    super();
    const op = "GroupNorm";
    const { affine, eps, ...placing } = arg.parseOptions(op, CHANNELS, options);
    this.numGroups = arg.atLeast(1)(op, "numGroups", numGroups);
    this.eps = eps;
    if (size(op, "numChannels", numChannels) % numGroups !== 0)
      throw new TensorError(op, `${numChannels} channels do not divide into ${numGroups} groups; give a divisor`);
    [this.weight, this.bias] = affine ? [1, 0].map((value) => constantParameter([numChannels], value, placing)) : [];
  }

  override forward(x: Tensor): Tensor {
    const { weight, bias, eps } = this;
    return groupNorm(x, this.numGroups, { weight, bias, eps });
  }
}

/**
 * {@link layerNorm} with parameters of its own.
 * @category Modules
 */
export class LayerNorm extends Module {
  weight: Tensor | undefined;
  bias: Tensor | undefined;
  readonly normalizedShape: Shape;
  readonly eps: number | undefined;

  constructor(normalizedShape: number | Shape, options?: FeatureNormOptions) {
    super();
    const op = "LayerNorm";
    const { elementwiseAffine, bias, eps, ...placing } = arg.parseOptions(op, { ...FEATURES, ...BIAS }, options);
    this.normalizedShape = arg.shape(op, "normalizedShape", [normalizedShape].flat());
    this.eps = eps;
    this.weight = elementwiseAffine ? constantParameter(this.normalizedShape, 1, placing) : undefined;
    this.bias = elementwiseAffine && bias ? constantParameter(this.normalizedShape, 0, placing) : undefined;
  }

  override forward(x: Tensor): Tensor {
    const { weight, bias, eps } = this;
    return layerNorm(x, this.normalizedShape, { weight, bias, eps });
  }
}

/**
 * {@link rmsNorm} with a weight of its own.
 * @category Modules
 */
export class RMSNorm extends Module {
  weight: Tensor | undefined;
  readonly normalizedShape: Shape;
  readonly eps: number | undefined;

  constructor(normalizedShape: number | Shape, options?: Omit<FeatureNormOptions, "bias">) {
    super();
    const op = "RMSNorm";
    const { elementwiseAffine, eps, ...placing } = arg.parseOptions(op, FEATURES, options);
    this.normalizedShape = arg.shape(op, "normalizedShape", [normalizedShape].flat());
    this.eps = eps;
    this.weight = elementwiseAffine ? constantParameter(this.normalizedShape, 1, placing) : undefined;
  }

  override forward(x: Tensor): Tensor {
    return rmsNorm(x, this.normalizedShape, { weight: this.weight, eps: this.eps });
  }
}

/**
 * The options of {@link PReLU}.
 * @category Options
 */
export interface PReLUOptions extends ParameterOptions {
  /** The slope that it starts with; 0.25 by default. */
  readonly init?: number | undefined;
}

/**
 * {@link prelu} with one slope of its own, or one for each channel.
 * @category Modules
 */
export class PReLU extends Module {
  weight: Tensor;

  constructor(numParameters = 1, options?: PReLUOptions) {
    super();
    const op = "PReLU";
    const { init, ...placing } = arg.parseOptions(op, { init: arg.optional(arg.number, 0.25), ...PARAMETERS }, options);
    this.weight = constantParameter([size(op, "numParameters", numParameters)], init, placing);
  }

  override forward(x: Tensor): Tensor {
    return prelu(x, this.weight);
  }
}
