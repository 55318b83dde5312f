// Conversions to and from the dtypes that are narrower than the type they compute in, written once as
// expressions for every backend.

import type { DType } from "../core/dtypes.js";
import { DTYPES, rangeOf } from "../core/dtypes.js";
import type { Expr } from "./expr.js";
import { select } from "./expr.js";

/**
 * The dtypes that are stored in 16 bits and computed in `float32`.
 * @category Data types
 */
export type HalfDType = "float16" | "bfloat16";

/**
 * Whether `dtype` is one of the 16-bit floats.
 * @example
 * ```ts
 * import { isHalf } from "stridewise/plugin";
 *
 * console.log(isHalf("bfloat16"), isHalf("int16")); // true false
 * ```
 * @category Data types
 */
export function isHalf(dtype: DType): dtype is HalfDType {
  return dtype === "float16" || dtype === "bfloat16";
}

const FLOAT32_INFINITY = 0x7f800000;
/** The difference between the two formats' exponent biases, in float32's exponent field. */
const FLOAT16_REBIAS = (127 - 15) << 23;

/**
 * The `float32` value of 16 stored bits, given as an `int32` from 0 to 65535.
 * @example
 * ```ts
 * import { constant, decodeHalf } from "stridewise/plugin";
 *
 * console.log(decodeHalf(constant(0x3c00, "int32"), "float16").type); // "float32"
 * ```
 * @category Data types
 */
export function decodeHalf(bits: Expr, dtype: HalfDType): Expr {
  if (dtype === "bfloat16") return bits.shiftLeft(16).bitcast();
  const magnitude = bits.and(0x7fff);
  const shifted = magnitude.shiftLeft(13);
  const subnormal = magnitude.cast("float32").mul(2 ** -24);
  const normal = select(magnitude.lt(0x7c00), shifted.add(FLOAT16_REBIAS), shifted.or(FLOAT32_INFINITY));
  const sign = bits.and(0x8000).shiftLeft(16);
  return select(magnitude.lt(0x0400), subnormal.bitcast(), normal).or(sign).bitcast();
}

/** Drops the low `count` bits, rounding half to even. */
function roundOff(bits: Expr, count: number): Expr {
  const odd = bits.shiftRightUnsigned(count).and(1);
  return bits.add(odd.add(2 ** (count - 1) - 1)).shiftRightUnsigned(count);
}

/**
 * The 16 bits nearest to a `float32`, as an `int32` from 0 to 65535.
 * @example
 * ```ts
 * import { encodeHalf, load } from "stridewise/plugin";
 *
 * console.log(encodeHalf(load(0, "float32"), "float16").type); // "int32"
 * ```
 * @category Data types
 */
export function encodeHalf(value: Expr, dtype: HalfDType): Expr {
  const bits = value.bitcast();
  const magnitude = bits.and(0x7fffffff);
  const isNotANumber = magnitude.gt(FLOAT32_INFINITY);
  if (dtype === "bfloat16") return select(isNotANumber, 0x7fc0, roundOff(bits, 16));
  const units = magnitude.bitcast().mul(2 ** 24);
  const normal = roundOff(magnitude.sub(FLOAT16_REBIAS), 13).min(0x7c00);
  const finite = select(magnitude.lt(FLOAT16_REBIAS + (1 << 23)), units.round().cast("int32"), normal);
  return select(isNotANumber, 0x7e00, finite).or(bits.shiftRightUnsigned(16).and(0x8000));
}

/**
 * What `value`, of `dtype`'s value type, becomes when it is stored as `dtype` and loaded again.
 * @example
 * ```ts
 * import { load, roundTo } from "stridewise/plugin";
 *
 * console.log(roundTo(load(0, "uint8").add(1), "uint8").op); // "and"
 * ```
 * @category Data types
 */
export function roundTo(value: Expr, dtype: DType): Expr {
  if (isHalf(dtype)) return decodeHalf(encodeHalf(value, dtype), dtype);
  const { category, bytes, signed } = DTYPES[dtype];
  if (category !== "integer" || bytes >= 4) return value;
  const spare = 32 - 8 * bytes;
  return signed ? value.shiftLeft(spare).shiftRight(spare) : value.and(2 ** (8 * bytes) - 1);
}

/** `value` ready to be stored as `dtype`, with `astype`'s meaning: a float saturates at an integer's range. */
export function castForStore(value: Expr, dtype: DType): Expr {
  const { category, bytes, valueType } = DTYPES[dtype];
  const cast = value.cast(valueType);
  if (!value.isFloat || category !== "integer" || bytes >= 4) return cast;
  const [least, greatest] = rangeOf(dtype);
  return cast.max(least).min(greatest);
}

/** `value`, which was loaded from dtype `from`, as a tensor of dtype `to` would hold it. */
export function convert(value: Expr, from: DType, to: DType): Expr {
  return from === to ? value : roundTo(castForStore(value, to), to);
}
