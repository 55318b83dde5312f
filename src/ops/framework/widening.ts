// Operations made of several steps compute the 16-bit floats in float32, and round once.

import type { DType } from "../../core/dtypes.js";
import { isFloat } from "../../core/dtypes.js";
import { TensorError } from "../../core/errors.js";
import { promote, widenedFor } from "../../core/promotion.js";
import { Tensor } from "../../core/tensor.js";
import { isHalf } from "../../kernels/conversions.js";
import type { Parser } from "./parsers.js";
import { tensor } from "./parsers.js";

/** A tensor of floats. */
export const floats: Parser<Tensor> = (op, name, value) => {
  const x = tensor(op, name, value);
  if (isFloat(x.dtype)) return x;
  throw new TensorError(op, `${name} must hold floats, but is ${x.dtype}; convert it with astype`);
};

/** `x` as `dtype`: itself if it has that already. */
export function typed(x: Tensor, dtype: DType): Tensor {
  return x.dtype === dtype ? x : x.astype(dtype);
}

/** An operand in the precision that arithmetic has on its way to `target`. A real one stays real. */
export function asWideAs(x: unknown, target: Tensor): unknown {
  if (!(x instanceof Tensor)) return x;
  // Complex arithmetic would make only `float32` of an integer, however wide.
  const part = target.dtype === "complex128" ? "float64" : widenedFor(x.storage.dtype, target.storage.dtype);
  return typed(x, promote(x.dtype, part));
}

/** `x`, as `float32` if it is a 16-bit float. */
export function widened(x: Tensor): Tensor {
  return isHalf(x.dtype) ? x.astype("float32") : x;
}
