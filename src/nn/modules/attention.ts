import { isFloat } from "../../core/dtypes.js";
import { show, TensorError } from "../../core/errors.js";
import { scope } from "../../core/scope.js";
import type { Tensor } from "../../core/tensor.js";
import { where } from "../../ops/comparison.js";
import { ones } from "../../ops/creation.js";
import * as arg from "../../ops/framework/parsers.js";
import { typed, widened } from "../../ops/framework/widening.js";
import { sameList } from "../../views/shape.js";
import { scaledDotProductAttention } from "../attention/index.js";
import { sumTypeOf } from "../attention/operands.js";
import { linear } from "../linear.js";
import { Module } from "../module.js";
import { probability } from "../parsers.js";
import { dropout } from "../random.js";
import type { BiasOptions } from "./linear.js";
import { Linear } from "./linear.js";
import { BIAS, constantParameter, PARAMETERS, uniformParameter } from "./parameters.js";

const OP = "MultiheadAttention";

/**
 * The options of {@link MultiheadAttention}.
 * @category Options
 */
export interface MultiheadAttentionOptions extends BiasOptions {
  /** The probability that an attention weight is dropped, in training; 0 by default. */
  readonly dropout?: number | undefined;
  /** The features of the keys; `embedDim` by default. */
  readonly kdim?: number | undefined;
  /** The features of the values; `embedDim` by default. */
  readonly vdim?: number | undefined;
  /** Whether inputs and outputs are `[batch, tokens, features]`, rather than `[tokens, batch, features]`. */
  readonly batchFirst?: boolean | undefined;
}

/**
 * The options of {@link MultiheadAttention.forward}. As in PyTorch, a boolean mask is true where a key is hidden, which is
 * the opposite of that of {@link scaledDotProductAttention}. A float mask is added to the scores.
 * @category Options
 */
export interface MultiheadForwardOptions {
  /** `[batch, keys]`. */
  readonly keyPaddingMask?: Tensor | undefined;
  /** `[queries, keys]`, or `[batch·heads, queries, keys]`. */
  readonly attnMask?: Tensor | undefined;
  /** Whether query `i` sees only the keys up to `i`. It needs no `attnMask`. */
  readonly isCausal?: boolean | undefined;
  /** Whether to give the weights too, which takes memory for each pair of tokens. By default it does not. */
  readonly needWeights?: boolean | undefined;
  /** Whether those are the mean over the heads, as by default. */
  readonly averageAttnWeights?: boolean | undefined;
}

const OPTIONS = {
  dropout: arg.optional(probability, 0),
  kdim: arg.optional(arg.atLeast(1)),
  vdim: arg.optional(arg.atLeast(1)),
  batchFirst: arg.optional(arg.flag, false),
  ...BIAS,
  ...PARAMETERS,
};

const FORWARD = {
  keyPaddingMask: arg.optional(arg.tensor),
  attnMask: arg.optional(arg.tensor),
  isCausal: arg.optional(arg.flag, false),
  needWeights: arg.optional(arg.flag, false),
  averageAttnWeights: arg.optional(arg.flag, true),
};

/** Both masks as one that is added to scores of `[...batch, heads, queries, keys]`. */
function maskFor(q: Tensor, keys: number, { attnMask, keyPaddingMask }: MultiheadForwardOptions): Tensor | undefined {
  const [batch, [heads, queries]] = [q.shape.slice(0, -3), q.shape.slice(-3)];
  const added = (name: string, mask: Tensor | undefined, given: number[], wanted: number[]): Tensor | undefined => {
    if (mask === undefined) return undefined;
    if (mask.isSize(given) && (mask.dtype === "bool" || isFloat(mask.dtype)))
      return typed(mask.dtype === "bool" ? where(mask, -Infinity, 0) : mask, sumTypeOf(q.dtype)).reshape(wanted);
    throw new TensorError(OP, `${name} is ${mask.summary}; give booleans or floats of ${show(given)}`);
  };
  const pairs = [queries, keys];
  const perPair =
    attnMask?.ndim === 3
      ? added("attnMask", attnMask, [(batch[0] ?? 1) * heads, ...pairs], [...batch, heads, ...pairs])
      : added("attnMask", attnMask, pairs, pairs);
  const perKey = added("keyPaddingMask", keyPaddingMask, [...batch, keys], [...batch, 1, 1, keys]);
  return perPair && perKey ? perPair.add(perKey) : (perPair ?? perKey);
}

/** The weights that the fused routine never stores. As there, a query that sees no key has only zeros. */
function weightsOf(q: Tensor, k: Tensor, mask: Tensor | undefined, isCausal: boolean): Tensor {
  let scores = widened(q)
    .div(Math.sqrt(q.size(-1)))
    .matmul(widened(k).mT);
  if (mask) scores = scores.add(mask);
  if (isCausal) {
    const isLater = ones(scores.shape.slice(-2), { dtype: "bool", backend: q.backend }).triu({ diagonal: 1 });
    scores = scores.maskedFill(isLater, -Infinity);
  }
  const isBlind = scores.eq(-Infinity).all(-1, { keepdim: true });
  return typed(scores.maskedFill(isBlind, 0).softmax(-1).maskedFill(isBlind, 0), q.dtype);
}

/**
 * {@link scaledDotProductAttention} with `numHeads` heads, between projections of its own.
 * @category Modules
 */
export class MultiheadAttention extends Module {
  /** The projections of queries, keys and values, stacked. Where `kdim` or `vdim` differs, each has its own field. */
  in_proj_weight: Tensor | undefined;
  q_proj_weight: Tensor | undefined;
  k_proj_weight: Tensor | undefined;
  v_proj_weight: Tensor | undefined;
  in_proj_bias: Tensor | undefined;
  out_proj: Linear;
  readonly numHeads: number;
  readonly batchFirst: boolean;
  dropout: number;

  constructor(embedDim: number, numHeads: number, options?: MultiheadAttentionOptions) {
    super();
    const parsed = arg.parseOptions(OP, OPTIONS, options);
    const { dropout, kdim = embedDim, vdim = embedDim, batchFirst, bias, ...placing } = parsed;
    if (arg.atLeast(1)(OP, "embedDim", embedDim) % arg.atLeast(1)(OP, "numHeads", numHeads) !== 0)
      throw new TensorError(OP, `${embedDim} features do not divide into ${numHeads} heads; give a divisor`);
    const xavier = (rows: number, columns: number): Tensor =>
      uniformParameter([rows, columns], (rows + columns) / 6, placing);
    if (kdim === embedDim && vdim === embedDim) this.in_proj_weight = xavier(3 * embedDim, embedDim);
    else {
      const weights = [embedDim, kdim, vdim].map((columns) => xavier(embedDim, columns));
      [this.q_proj_weight, this.k_proj_weight, this.v_proj_weight] = weights;
    }
    this.out_proj = new Linear(embedDim, embedDim, { bias: false, ...placing });
    if (bias)
      [this.in_proj_bias, this.out_proj.bias] = [3, 1].map((n) => constantParameter([n * embedDim], 0, placing));
    this.numHeads = numHeads;
    this.batchFirst = batchFirst;
    this.dropout = dropout;
  }

  /** The queries, keys and values, each `[...batch, heads, tokens, size]`. */
  private project(inputs: Tensor[], time: number): Tensor[] {
    const { in_proj_weight: stacked, in_proj_bias: bias } = this;
    const separately = (): Tensor[] => {
      const weights = stacked?.chunk(3, 0) ?? [this.q_proj_weight, this.k_proj_weight, this.v_proj_weight];
      const biases = bias?.chunk(3, 0);
      return inputs.map((x, i) => linear(x, weights[i] as Tensor, { bias: biases?.[i] }));
    };
    const isSelf = stacked && inputs.every((x) => x === inputs[0]);
    const projected = isSelf ? linear(inputs[0], stacked, { bias }).chunk(3, -1) : separately();
    return projected.map((x) => x.unflatten(-1, [this.numHeads, x.size(-1) / this.numHeads]).movedim(time, -2));
  }

  /**
   * Each input is `[tokens, batch, features]`, with or without the batch dim. `attnOutput` has the shape of `query`, and
   * `attnOutputWeights` is `[batch, queries, keys]`, or `[batch, heads, queries, keys]`.
   * @example
   * ```ts
   * import { MultiheadAttention } from "stridewise/nn";
   *
   * const [attention, x] = [new MultiheadAttention(32, 4, { batchFirst: true }), sw.randn([2, 10, 32])];
   * console.log(attention.forward(x, x, x, { isCausal: true }).attnOutput.shape); // [2, 10, 32]
   * ```
   * @throws {@link TensorError} if the shapes of the inputs and masks do not agree.
   */
  override forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    options?: MultiheadForwardOptions,
  ): { attnOutput: Tensor; attnOutputWeights: Tensor | undefined } {
    const { isCausal, needWeights, averageAttnWeights, ...masks } = arg.parseOptions(OP, FORWARD, options);
    const inputs = Object.entries({ query, key, value }).map(([name, x]) => arg.tensor(OP, name, x));
    const time = query.ndim === 3 && this.batchFirst ? 1 : 0;
    const batchOf = (x: Tensor): number[] => x.shape.slice(0, -1).toSpliced(time, 1);
    if (query.ndim > 3 || inputs.some((x) => x.ndim < 2 || !sameList(batchOf(x), batchOf(query)))) {
      const shapes = inputs.map(({ shape }) => show(shape)).join(", ");
      throw new TensorError(OP, `the inputs are ${shapes}; give all of them 2 dims, or 3 with the same batch size`);
    }
    if (key.size(time) !== value.size(time))
      throw new TensorError(OP, `key is ${show(key.shape)} and value ${show(value.shape)}; give equally many tokens`);
    return scope(() => {
      const [q, k, v] = this.project(inputs, time);
      const attnMask = maskFor(q, k.size(-2), masks);
      const p = this.training ? this.dropout : 0;
      const weights = needWeights ? dropout(weightsOf(q, k, attnMask, isCausal), { p }) : undefined;
      const heads = weights?.matmul(v) ?? scaledDotProductAttention(q, k, v, { attnMask, isCausal, dropoutP: p });
      return {
        attnOutput: this.out_proj.forward(heads.movedim(-2, time).flatten(-2)),
        attnOutputWeights: averageAttnWeights ? weights?.mean(-3) : weights,
      };
    });
  }
}
