import { noGrad } from "../../autograd/backward.js";
import { TensorError } from "../../core/errors.js";
import { scope } from "../../core/scope.js";
import type { Tensor } from "../../core/tensor.js";
import * as arg from "../../ops/framework/parsers.js";
import type { Indices } from "../../ops/lowering/indices.js";
import { randn } from "../../ops/random.js";
import type { EmbeddingOptions } from "../linear.js";
import { embedding, linear } from "../linear.js";
import { Module } from "../module.js";
import type { QuantizedWeight } from "../quantized.js";
import type { ParameterOptions } from "./parameters.js";
import { BIAS, PARAMETERS, size, uniformParameter } from "./parameters.js";

/**
 * The options of a module that may do without a bias.
 * @category Options
 */
export interface BiasOptions extends ParameterOptions {
  /** Whether it has a bias, as it does by default. */
  readonly bias?: boolean | undefined;
}

/**
 * {@link linear} with a `weight` of `[outFeatures, inFeatures]` and a `bias`, both uniform within `±1 / √inFeatures`.
 * @category Modules
 */
export class Linear extends Module {
  weight: Tensor | QuantizedWeight;
  bias: Tensor | undefined;

  constructor(inFeatures: number, outFeatures: number, options?: BiasOptions) {
    super();
    const op = "Linear";
    const { bias, ...placing } = arg.parseOptions(op, { ...BIAS, ...PARAMETERS }, options);
    const shape = [size(op, "outFeatures", outFeatures), size(op, "inFeatures", inFeatures)];
    this.weight = uniformParameter(shape, inFeatures, placing);
    this.bias = bias ? uniformParameter([outFeatures], inFeatures, placing) : undefined;
  }

  override forward(x: Tensor): Tensor {
    return linear(x, this.weight, { bias: this.bias });
  }
}

/**
 * {@link embedding} with a standard normal `weight` of `[numEmbeddings, embeddingDim]`, whose row `paddingIdx` is zero.
 * @category Modules
 */
export class Embedding extends Module {
  weight: Tensor | QuantizedWeight;
  readonly paddingIdx: number | undefined;

  constructor(numEmbeddings: number, embeddingDim: number, options?: EmbeddingOptions & ParameterOptions) {
    super();
    const op = "Embedding";
    const known = { paddingIdx: arg.optional(arg.integer), ...PARAMETERS };
    const { paddingIdx, ...placing } = arg.parseOptions(op, known, options);
    const shape = [size(op, "numEmbeddings", numEmbeddings), size(op, "embeddingDim", embeddingDim)];
    if (paddingIdx !== undefined && (paddingIdx < -numEmbeddings || paddingIdx >= numEmbeddings))
      throw new TensorError(op, `paddingIdx is ${paddingIdx}; give one of the ${numEmbeddings} rows`);
    const weight = randn(shape, { ...placing, requiresGrad: true });
    if (paddingIdx !== undefined) noGrad(() => scope(() => void weight.select(0, paddingIdx).zero_()));
    this.weight = weight;
    this.paddingIdx = paddingIdx;
  }

  override forward(indices: Indices): Tensor {
    return embedding(indices, this.weight, { paddingIdx: this.paddingIdx });
  }
}
