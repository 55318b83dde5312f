// The two ways to use a weight matrix: multiply by it, or look up its rows. Either takes a quantized one.

import type { DType } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import type { Tensor } from "../core/tensor.js";
import { checked, classes } from "../ops/classes.js";
import type { Call } from "../ops/framework/call.js";
import { operation } from "../ops/framework/operation.js";
import * as arg from "../ops/framework/parsers.js";
import { isTracked } from "../ops/framework/rules.js";
import type { Indices } from "../ops/lowering/indices.js";
import { dequantize, quantizedProduct } from "../ops/lowering/quantized.js";
import type { Shape } from "../views/shape.js";
import { countOf } from "../views/shape.js";
import { BITS, QuantizedWeight } from "./quantized.js";

/**
 * The options of {@link linear}.
 * @category Options
 */
export interface LinearOptions {
  /** One value for each output, which is added to it. */
  readonly bias?: Tensor | undefined;
}

const QUANTIZED = { words: arg.tensor, scales: arg.tensor, bits: BITS, columns: arg.integer };

function checkFeatures(call: Call, x: Tensor, weight: Shape, bias: Tensor | undefined): void {
  if (weight.length !== 2 || x.layout.shape.at(-1) !== weight[1])
    call.refuse(`cannot apply a weight of ${show(weight)} to ${show(x.shape)}; give [out, in] and [..., in]`);
  if (bias?.isSize([weight[0]]) === false) call.refuse(`the bias is ${show(bias.shape)}; give one of [${weight[0]}]`);
}

const denseLinear: (x: Tensor, weight: Tensor, options?: LinearOptions) => Tensor = operation({
  name: "linear",
  positional: { x: arg.anyTensor, weight: arg.anyTensor },
  options: { bias: arg.optional(arg.anyTensor) },
  repeatable: true,
  run({ x, weight, bias }, call) {
    checkFeatures(call, x, weight.shape, bias);
    const leading = x.shape.slice(0, -1);
    const rows = x.reshape([countOf(leading), x.size(-1)]);
    return (bias ? bias.addmm(rows, weight.T) : rows.mm(weight.T)).view([...leading, weight.size(0)]);
  },
});

const quantizedLinear: (...args: unknown[]) => Tensor = operation({
  name: "linear",
  positional: { x: arg.tensor, ...QUANTIZED },
  options: { bias: arg.optional(arg.tensor) },
  repeatable: true,
  run({ x, words, scales, bits, columns, bias }, call) {
    checkFeatures(call, x, [words.size(0), columns], bias);
    const padding = (words.size(1) * 32) / bits - columns;
    return quantizedProduct(padding > 0 ? x.pad([0, padding]) : x, words, scales, bits, bias);
  },
});

/**
 * `x @ weight.T + bias`. `x` is `[..., in]`, `weight` is `[out, in]`, `bias` is `[out]`, and the result is
 * `[..., out]`. A 16-bit weight, or one from {@link quantize}, is read directly, with no wider copy.
 *
 * @example
 * ```ts
 * import { linear } from "stridewise/nn";
 *
 * console.log(linear(sw.ones([3]), sw.ones([2, 3]), { bias: sw.tensor([0, 1]) }).toArray()); // [3, 4]
 * ```
 * @throws {@link TensorError} if the shapes do not match.
 * @category Layers
 */
export function linear(x: Tensor, weight: Tensor | QuantizedWeight, options?: LinearOptions): Tensor {
  if (!(weight instanceof QuantizedWeight)) return denseLinear(x, weight, options);
  return quantizedLinear(x, weight.words, weight.scales, weight.bits, weight.shape[1], options);
}

/**
 * The options of {@link embedding}.
 * @category Options
 */
export interface EmbeddingOptions {
  /** A row that gets no gradient. A negative number counts from the end. */
  readonly paddingIdx?: number | undefined;
}

const PADDING = { paddingIdx: arg.optional(arg.integer) };

/** `indices` as one line. Unlike those of `indexSelect`, they may not be negative: −100 is a label, and no token. */
function tokensOf(call: Call, indices: Tensor, count: number, paddingIdx: number | undefined): Tensor {
  if (paddingIdx !== undefined && (paddingIdx < -count || paddingIdx >= count))
    call.refuse(`paddingIdx is ${paddingIdx}; give one of the ${count} rows`);
  const tokens = checked(call, indices, count, `an index is not one of the ${count} rows; use 0 to ${count - 1}`);
  // Otherwise the lookup would raise a fault of its own, whose remedy allows negative indices.
  return tokens.clamp(0, count - 1).flatten();
}

// The weight comes first, so that a plain array of indices goes to its backend.
const denseEmbedding: (weight: Tensor, indices: Indices, options?: EmbeddingOptions) => Tensor = operation({
  name: "embedding",
  positional: { weight: arg.tensor, indices: classes },
  options: PADDING,
  fuse: true,
  run({ weight, indices, paddingIdx }, call) {
    if (weight.ndim !== 2) call.refuse(`the weight is ${show(weight.shape)}; give [rows, features]`);
    const [count, features] = weight.shape;
    const tokens = tokensOf(call, indices, count, paddingIdx);
    let rows = weight.indexSelect(0, tokens);
    if (paddingIdx !== undefined && isTracked(rows))
      rows = rows.where(tokens.ne((paddingIdx + count) % count).unsqueeze(1), rows.detach());
    return rows.view([...indices.shape, features]);
  },
});

const quantizedEmbedding: (...args: unknown[]) => Tensor = operation({
  name: "embedding",
  positional: { ...QUANTIZED, indices: classes },
  options: PADDING,
  fuse: true,
  run({ words, scales, bits, columns, indices, paddingIdx }, call) {
    const tokens = tokensOf(call, indices, words.size(0), paddingIdx);
    const rows = dequantize(words.indexSelect(0, tokens), scales.indexSelect(0, tokens), bits).narrow(1, 0, columns);
    return rows.contiguous().view([...indices.shape, columns]);
  },
});

/**
 * Looks up a row of `weight` for each index. `indices` is `[...]`, `weight` is `[rows, features]`, and the result is
 * `[..., features]`. A weight from {@link quantize} gives `float32`.
 *
 * @example
 * ```ts
 * import { embedding } from "stridewise/nn";
 *
 * console.log(embedding([1, 1, 0], sw.eye(2)).toArray()); // [[0, 1], [0, 1], [1, 0]]
 * ```
 * @throws {@link TensorError} if an index is negative or has no row.
 * @category Layers
 */
export function embedding<D extends DType = "float32">(
  indices: Indices,
  weight: Tensor<D> | QuantizedWeight,
  options?: EmbeddingOptions,
): Tensor<D> {
  if (!(weight instanceof QuantizedWeight)) return denseEmbedding(weight, indices, options);
  return quantizedEmbedding(weight.words, weight.scales, weight.bits, weight.shape[1], indices, options);
}
