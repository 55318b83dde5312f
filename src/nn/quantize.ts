import { show } from "../core/errors.js";
import { keep, scope } from "../core/scope.js";
import { Tensor } from "../core/tensor.js";
import { ratio } from "../ops/framework/chain.js";
import { operation } from "../ops/framework/operation.js";
import * as arg from "../ops/framework/parsers.js";
import { floats } from "../ops/framework/widening.js";
import { pack } from "../ops/lowering/quantized.js";
import { Module } from "./module.js";
import { Embedding, Linear } from "./modules/linear.js";
import { numberWhere } from "./parsers.js";
import { BITS, QuantizedWeight } from "./quantized.js";

const OP = "quantize";

/**
 * The options of {@link quantize}.
 * @category Options
 */
export interface QuantizeOptions {
  /** The size of each integer; 8 by default. */
  readonly bits?: 4 | 8 | undefined;
  /** How many neighbours in a row share a scale: a multiple of 32, and 32 by default. */
  readonly groupSize?: number | undefined;
}

const groupSize = numberWhere("a multiple of 32", (size) => size > 0 && size % 32 === 0);
const OPTIONS = { bits: arg.optional(BITS, 8), groupSize: arg.optional(groupSize, 32) };
type Format = arg.Parsed<typeof OPTIONS>;

/** Rounds to the nearest multiple of a scale, which makes the largest cell of each group the largest integer. */
const rounded: (weight: Tensor, format: Format) => { words: Tensor; scales: Tensor } = operation({
  name: OP,
  positional: { weight: floats },
  options: OPTIONS,
  fuse: true,
  run({ weight, bits, groupSize }, call) {
    if (weight.ndim !== 2 || weight.size(1) === 0) call.refuse(`the weight is ${show(weight.shape)}; give a matrix`);
    const most = 2 ** (bits - 1) - 1;
    const count = Math.ceil(weight.size(1) / groupSize);
    const padding = count * groupSize - weight.size(1);
    const groups = (padding > 0 ? weight.pad([0, padding]) : weight).astype("float32").unflatten(1, [count, groupSize]);
    const scales = groups.abs().amax(2).div(most);
    const integers = ratio(groups, scales.unsqueeze(2)).round().clamp(-most, most).astype("int8");
    return { words: pack(integers.flatten(1), bits), scales };
  },
});

function quantized(weight: Tensor, format: Format): QuantizedWeight {
  const { words, scales } = scope(() => rounded(arg.tensor(OP, "weight", weight).detach(), format));
  return new QuantizedWeight(words, scales, format.bits, { columns: weight.size(1) });
}

function quantizeLayers(model: Module, format: Format): void {
  const layers = model.modules().filter((module) => module instanceof Linear || module instanceof Embedding);
  for (const weight of new Set(layers.map((layer) => layer.weight))) {
    if (!(weight instanceof Tensor)) continue;
    // The model may be older than the open scope.
    const narrow = keep(quantized(weight, format));
    for (const layer of layers) if (layer.weight === weight) layer.weight = narrow;
    if (!model.parameters().includes(weight)) weight.dispose();
  }
}

/**
 * Rounds a matrix to integers of 8 or 4 bits, with a `float32` scale for each group along its rows. With 8 bits, a
 * value changes by at most 1/254 of the largest magnitude in its group; with 4 bits, by 1/14.
 *
 * Given a module, it does that in place to the weight of each {@link Linear} and {@link Embedding}, and releases the
 * old ones. Tied weights stay tied.
 *
 * @example
 * ```ts
 * import { linear, quantize } from "stridewise/nn";
 *
 * const weight = quantize(sw.ones([2, 64]), { bits: 4 });
 * console.log(linear(sw.ones([64]), weight).round().toArray()); // [64, 64]
 * ```
 * @throws {@link TensorError} if the weight is not a matrix of floats.
 * @category Quantization
 */
export function quantize(weight: Tensor, options?: QuantizeOptions): QuantizedWeight;
export function quantize<M extends Module>(model: M, options?: QuantizeOptions): M;
export function quantize(given: Tensor | Module, options?: QuantizeOptions): Module {
  const format = arg.parseOptions(OP, OPTIONS, options);
  if (!(given instanceof Module)) return quantized(given, format);
  quantizeLayers(given, format);
  return given;
}
