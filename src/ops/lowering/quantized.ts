// Weights of 8 or 4 bits with a scale for each group along k, and products that read them where they lie.
//
// A weight `[n, k]` stands for `integer · scale`, in `float32`. It is two tensors:
// - `words`, `int32[n, k · bits / 32]`, holds the signed integers in blocks of four words. Field `j` of word `i`,
//   counted from the low bits, is the block's integer `4j + i`, so one shift of a vector gives four neighbours.
// - `scales`, `[n, k / group]` of any float dtype; `float32` is quickest. A group is a multiple of 32 that divides k.
//
// `pack` makes the words from integers, and choosing those and the scales is the caller's part. `dequantize` gives
// the floats, also of some rows that have been selected from both tensors. `quantizedProduct` is `x @ weight.T + bias`.
// On `wasm` it rounds x to 16 bits, which moves a cell by at most 2⁻¹⁴ of the greatest in its run of 32, and an
// infinity in x gives NaN.

import type { DType } from "../../core/dtypes.js";
import { DTYPES, isFloat } from "../../core/dtypes.js";
import { show } from "../../core/errors.js";
import type { Tensor } from "../../core/tensor.js";
import { memoize } from "../../kernels/cache.js";
import { counter, load } from "../../kernels/expr.js";
import type { MapProgram, Quantization } from "../../kernels/program.js";
import { defineProgram } from "../../kernels/program.js";
import { countOf } from "../../views/shape.js";
import type { Call } from "../framework/call.js";
import { counterAlong, stepping } from "../framework/call.js";
import { operation } from "../framework/operation.js";
import * as arg from "../framework/parsers.js";
import { MOST_EXTENDED_DEPTH } from "./product.js";

type Bits = Quantization["bits"];

const BLOCK_WORDS = 4;
const GROUP_UNIT = 32;

const bits = arg.parser<Bits>("4 or 8", (value) => value === 4 || value === 8);

/** The size of a group, if `words` and `scales` belong together. */
function groupOf(call: Call, words: Tensor, scales: Tensor, bits: Bits): number {
  const group = words.ndim > 0 && scales.ndim > 0 ? (words.size(-1) * 32) / bits / scales.size(-1) : 0;
  const fits = group > 0 && group % GROUP_UNIT === 0 && words.isSize(scales.shape.with(-1, words.size(-1)));
  if (!fits || words.dtype !== "int32" || !isFloat(scales.dtype)) {
    const given = `words ${words.dtype}${show(words.shape)} and scales ${scales.dtype}${show(scales.shape)}`;
    call.refuse(
      `${given} are not a weight of ${bits} bits; give int32 words, and a float for each group of a multiple of 32`,
    );
  }
  return group;
}

const packing = memoize((dtype: DType, bits: Bits): MapProgram => {
  const inputs = Array<DType>(32 / bits).fill(dtype);
  const fields = inputs.map((_, j) =>
    load(j, dtype)
      .cast("int32")
      .and(2 ** bits - 1)
      .shiftLeft(bits * j),
  );
  return defineProgram({ kind: "map", inputs, outputs: ["int32"], values: [fields.reduce((a, b) => a.or(b))] });
});

/** The words of `integers`, which are `[..., k]` of any dtype, and must lie in the signed range of `bits` bits. */
export const pack: (integers: Tensor, bits: Bits) => Tensor<"int32"> = operation({
  name: "quantize",
  positional: { integers: arg.tensor, bits },
  run({ integers, bits }, call) {
    if (integers.ndim === 0 || integers.size(-1) % GROUP_UNIT !== 0)
      call.refuse(`cannot pack ${show(integers.shape)}; make the last size a multiple of ${GROUP_UNIT}`);
    const fields = 32 / bits;
    const words = call.empty(integers.shape.with(-1, integers.size(-1) / fields), "int32");
    const shape = [words.numel / BLOCK_WORDS, BLOCK_WORDS];
    const blocks = integers.reshape([shape[0], fields, BLOCK_WORDS]);
    call.launch({
      program: packing(integers.dtype, bits),
      shape,
      inputs: blocks.unbind(1).map((field) => stepping(field, field.layout.strides)),
      outputs: [stepping(words, [BLOCK_WORDS, 1])],
    });
    return words;
  },
  gradient: {},
});

const unpacking = memoize((scale: DType, bits: Bits): MapProgram => {
  const above = counter(0)
    .mul(-bits)
    .add(32 - bits);
  const integer = load(0, "int32")
    .shiftLeft(above)
    .shiftRight(32 - bits);
  const values = [integer.cast("float32").mul(load(1, scale).cast("float32"))];
  return defineProgram({ kind: "map", inputs: ["int32", scale], outputs: ["float32"], values });
});

/** The weight `[..., k]` that `words` and `scales` stand for. Neither gets a gradient. */
export const dequantize: (words: Tensor, scales: Tensor, bits: Bits) => Tensor<"float32"> = operation({
  name: "dequantize",
  positional: { words: arg.tensor, scales: arg.tensor, bits },
  run({ words, scales, bits }, call) {
    const group = groupOf(call, words, scales, bits);
    const fields = 32 / bits;
    const result = call.empty(words.shape.with(-1, words.size(-1) * fields), "float32");
    const shape = [scales.numel, group / fields / BLOCK_WORDS, fields, BLOCK_WORDS];
    call.launch({
      program: unpacking(scales.dtype, bits),
      shape,
      inputs: [
        stepping(words.contiguous(), [group / fields, BLOCK_WORDS, 0, 1]),
        stepping(scales.contiguous(), [1, 0, 0, 0]),
      ],
      outputs: [stepping(result, [group, fields * BLOCK_WORDS, BLOCK_WORDS, 1])],
      counters: [counterAlong(shape, 2)],
    });
    return result;
  },
  gradient: {},
});

/**
 * `x @ weight.T + bias`, for floats `x` of `[..., k]`, a weight of `[n, k]` and a bias of `[n]`. It gives `[..., n]` in
 * the dtype of `x`. Only `x` and `bias` get gradients, and that of `x` holds the weight as floats for a moment.
 */
export const quantizedProduct: (x: Tensor, words: Tensor, scales: Tensor, bits: Bits, bias?: Tensor) => Tensor =
  operation({
    name: "linear",
    positional: { x: arg.tensor, words: arg.tensor, scales: arg.tensor, bits, bias: arg.optional(arg.tensor) },
    repeatable: true,
    run({ x, words, scales, bits, bias }, call) {
      const group = groupOf(call, words, scales, bits);
      const [n, k] = [words.size(0), scales.size(-1) * group];
      const { dtype } = x;
      if (words.ndim !== 2 || x.ndim === 0 || x.size(-1) !== k || !isFloat(dtype)) {
        const weight = show(words.shape.with(-1, k));
        call.refuse(
          `cannot multiply ${dtype}${show(x.shape)} by a weight of ${weight}; give floats [..., k] and a weight [n, k]`,
        );
      }
      if (bias !== undefined && !bias.isSize([n])) call.refuse(`the bias is ${show(bias.shape)}; give one of [${n}]`);
      const addend = bias?.dtype === dtype ? bias : bias?.astype(dtype);
      const isSingle = [x, scales].every((floats) => DTYPES[floats.dtype].valueType === "float32");
      if (!x.storage.device.hasExtendedGemm || !isSingle || k > MOST_EXTENDED_DEPTH) {
        const sums = x.matmul(dequantize(words, scales, bits).T);
        return (addend ? sums.add(addend) : sums).astype(dtype);
      }

      const m = countOf(x.shape.slice(0, -1));
      const [rows, packed] = [x.reshape([m, k]), words.layout.strides[1] === 1 ? words : words.contiguous()];
      const inputs = [
        stepping(rows, [rows.layout.strides[0], 0, rows.layout.strides[1]]),
        stepping(packed, [0, packed.layout.strides[0], 0], [1]),
        ...(addend ? [stepping(addend, [0, addend.layout.strides[0], 0])] : []),
        stepping(scales, [0, scales.layout.strides[0], 0], [1]),
      ];
      const dtypes = inputs.map(({ buffer }) => buffer.dtype);
      const result = call.empty(x.shape.with(-1, n), dtype);
      call.launch({
        program: defineProgram({ kind: "gemm", inputs: dtypes, outputs: [dtype], quantized: { bits, group } }),
        shape: [m, n, k],
        inner: 3,
        inputs,
        outputs: [stepping(result, [n, 1, 0])],
        scalars: [1, 1],
      });
      return result;
    },
    gradient: {
      x:
        ({ words, scales, bits }) =>
        (grad) =>
          grad.matmul(dequantize(words, scales, bits)),
      bias: () => (grad) => grad,
    },
  });
