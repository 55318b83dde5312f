// The same bytes, read as another dtype.

import { operandOf } from "../core/dispatch.js";
import type { DType } from "../core/dtypes.js";
import { DTYPES } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import type { Tensor } from "../core/tensor.js";
import { memoize } from "../kernels/cache.js";
import { decodeHalf, encodeHalf, isHalf } from "../kernels/conversions.js";
import type { Expr } from "../kernels/expr.js";
import { load } from "../kernels/expr.js";
import type { MapProgram } from "../kernels/program.js";
import { defineProgram } from "../kernels/program.js";
import { upTo } from "../views/shape.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";

/** An integer whose low bits are those that `dtype` stores for `value`. */
function encode(value: Expr, dtype: DType): Expr {
  return isHalf(dtype) ? encodeHalf(value, dtype) : value.isFloat ? value.bitcast() : value;
}

/** The value that `dtype` stores as the low bits of an integer. */
function decode(bits: Expr, dtype: DType): Expr {
  const { bytes, category } = DTYPES[dtype];
  const word = bits.cast(bytes === 8 ? "int64" : "int32");
  return isHalf(dtype) ? decodeHalf(word.and(0xffff), dtype) : category === "float" ? word.bitcast() : word;
}

/** Joins `inputs` elements into one of the wider dtype, or splits one into `outputs`. The lowest byte comes first. */
const recoding = memoize((from: DType, to: DType, inputs: number, outputs: number): MapProgram => {
  const [fromBits, toBits] = [from, to].map((dtype) => 8 * DTYPES[dtype].bytes);
  const parts = upTo(inputs).map((i) => encode(load(i, from), from).cast(fromBits * inputs > 32 ? "int64" : "int32"));
  const bits = parts.reduceRight((high, low) => high.shiftLeft(fromBits).or(low.and(2 ** fromBits - 1)));
  const values = upTo(outputs).map((i) => decode(i === 0 ? bits : bits.shiftRight(i * toBits), to));
  return defineProgram({ kind: "map", inputs: parts.map(() => from), outputs: values.map(() => to), values });
});

/**
 * Reinterprets the bytes of `x` as another dtype, like NumPy's `x.view(dtype)`. The result is a copy, and has no
 * gradient. If the two dtypes differ in size, the last dim grows or shrinks, with the lowest byte first: `float32`
 * `[..., n]` becomes `uint8` `[..., 4·n]`. The bits of a NaN may change.
 *
 * @example
 * ```ts
 * console.log(sw.bitcast(sw.tensor([1]), "int32").toArray()); // [1065353216]
 * console.log(sw.tensor([1]).bitcast("uint8").toArray()); // [0, 0, 128, 63]
 * ```
 * @throws {@link TensorError} if the dtype is `bool`, or the last dim does not divide into whole elements of the new
 * dtype.
 * @category Copying and writing
 */
export const bitcast: <E extends DType>(x: Tensor, dtype: E) => Tensor<E> = operation({
  name: "bitcast",
  positional: { x: arg.tensor, dtype: arg.dtype },
  repeatable: true,
  run({ x, dtype }, call) {
    if (dtype === "bool") call.refuse("a bool must be 0 or 1; use ne(0)");
    const ratio = DTYPES[x.dtype].bytes / DTYPES[dtype].bytes;
    const { shape } = x.layout;
    const length = shape[shape.length - 1] * ratio;
    if (ratio !== 1 && !Number.isInteger(length)) {
      call.refuse(`the last dim of shape ${show(shape)} does not divide into ${dtype} values; reshape it`);
    }
    const result = call.empty(ratio === 1 ? shape : shape.with(-1, length), dtype);
    // Element i of each group is an operand of its own.
    const partsOf = (whole: Tensor, count: number): Tensor[] =>
      count > 1 ? upTo(count).map((i) => whole.slice("...", [i, null, count])) : [whole];
    const [inputs, outputs] = [partsOf(x, 1 / ratio), partsOf(result, ratio)];
    call.launch({
      program: recoding(x.dtype, dtype, inputs.length, outputs.length),
      shape: inputs[0].layout.shape,
      inputs: inputs.map((part) => operandOf(part)),
      outputs: outputs.map((part) => operandOf(part)),
    });
    return result;
  },
  gradient: {},
});
