import { show, TensorError } from "../core/errors.js";
import { scope } from "../core/scope.js";
import type { Tensor } from "../core/tensor.js";
import * as arg from "../ops/framework/parsers.js";
import { dequantize } from "../ops/lowering/quantized.js";
import { Module } from "./module.js";

export const BITS: arg.Parser<4 | 8> = arg.parser("4 or 8", (value) => value === 4 || value === 8);

/**
 * The options of the constructor of {@link QuantizedWeight}.
 * @category Options
 */
export interface QuantizedWeightOptions {
  /** The columns of the weight, where its rows were padded to whole groups; by default all that the words hold. */
  readonly columns?: number | undefined;
}

const OPTIONS = { columns: arg.optional(arg.atLeast(1)) };

/**
 * A matrix of small integers with a scale for each group along its rows, from {@link quantize}. {@link linear} and
 * {@link embedding} take it as their weight. Its two tensors are buffers, so it saves, loads and moves as any module does.
 *
 * @example
 * ```ts
 * import { readSafetensors, writeSafetensors } from "stridewise/io";
 * import { QuantizedWeight, quantize } from "stridewise/nn";
 *
 * const { words, scales } = await readSafetensors(await writeSafetensors(quantize(sw.ones([3, 64]), { bits: 4 })));
 * console.log(new QuantizedWeight(words, scales, 4).shape); // [3, 64]
 * ```
 * @category Quantization
 */
export class QuantizedWeight extends Module {
  /** The signed integers, packed into `int32`. */
  declare readonly words: Tensor;
  /** `[rows, groups]`: what each group's integers are multiplied by. */
  declare readonly scales: Tensor;
  readonly bits: 4 | 8;
  /** That of the matrix which it stands for. */
  readonly shape: readonly [rows: number, columns: number];

  constructor(words: Tensor, scales: Tensor, bits: 4 | 8, options?: QuantizedWeightOptions) {
    super();
    const op = "QuantizedWeight";
    this.bits = BITS(op, "bits", bits);
    this.registerBuffer("words", arg.tensor(op, "words", words));
    this.registerBuffer("scales", arg.tensor(op, "scales", scales));
    const held = (words.shape[1] * 32) / bits;
    const { columns = held } = arg.parseOptions(op, OPTIONS, options);
    if (words.dtype !== "int32" || words.ndim !== 2 || scales.shape[0] !== words.shape[0] || columns > held) {
      const given = `words ${words.dtype}${show(words.shape)} and scales ${show(scales.shape)}`;
      throw new TensorError(
        op,
        `${given} do not hold ${columns} columns of ${bits} bits; give those that quantize made`,
      );
    }
    this.shape = [words.size(0), columns];
  }

  /**
   * The matrix that it stands for.
   * @example
   * ```ts
   * import { quantize } from "stridewise/nn";
   *
   * console.log(quantize(sw.tensor([[7, -3.2]]), { bits: 4 }).dequantize().toArray()); // [[7, -3]]
   * ```
   */
  dequantize(): Tensor<"float32"> {
    return scope(() => dequantize(this.words, this.scales, this.bits).narrow(1, 0, this.shape[1]).contiguous());
  }
}
