// Questions about dtypes. None of them touches a tensor's data.

import type { DType } from "../core/dtypes.js";
import { DTYPES, partTypeOf, rangeOf } from "../core/dtypes.js";
import { TensorError } from "../core/errors.js";
import { isScalar } from "../core/host.js";
import { canHold, resultType as promoted } from "../core/promotion.js";
import { settings } from "../core/settings.js";
import { precisionOf } from "../kernels/philox.js";
import type { AnyOperand } from "./framework/formula.js";
import { typeOf } from "./framework/formula.js";
import * as arg from "./framework/parsers.js";

/** The bits of `dtype`, which must be of `category`. */
export function bitsOf(op: string, dtype: DType, category: "float" | "integer"): number {
  const info = DTYPES[arg.anyDType(op, "dtype", dtype)];
  if (info.category === category) return 8 * info.bytes;
  throw new TensorError(op, `it takes only ${category} dtypes, not ${dtype}`);
}

/**
 * The limits of a float dtype.
 * @category Data types
 */
export interface FloatInfo {
  readonly bits: number;
  /** The gap between 1 and the next number. */
  readonly eps: number;
  /** The greatest finite number. */
  readonly max: number;
  /** `-max`. */
  readonly min: number;
  /** The least positive normal number. */
  readonly tiny: number;
}

/**
 * The limits of a float dtype; by default of {@link getDefaultDtype}'s.
 *
 * @example
 * ```ts
 * console.log(sw.finfo("float16").max, sw.finfo("float64").eps === Number.EPSILON); // 65504 true
 * ```
 * @throws {@link TensorError} if the dtype is not a float.
 * @category Data types
 */
export function finfo(dtype: DType = settings.defaultFloat): FloatInfo {
  const bits = bitsOf("finfo", partTypeOf(dtype), "float");
  const digits = precisionOf(partTypeOf(dtype));
  const bias = 2 ** (bits - digits - 1) - 1;
  const eps = 2 ** (1 - digits);
  const max = (2 - eps) * 2 ** bias;
  return { bits, eps, max, min: -max, tiny: 2 ** (1 - bias) };
}

/**
 * The limits of an integer dtype. Those of `int64` are bigints.
 * @category Data types
 */
export interface IntegerInfo<N extends number | bigint = number | bigint> {
  readonly bits: number;
  readonly max: N;
  readonly min: N;
}

/**
 * The limits of an integer dtype.
 *
 * @example
 * ```ts
 * console.log(sw.iinfo("int8").min, sw.iinfo("int64").max); // -128 9223372036854775807n
 * ```
 * @throws {@link TensorError} if the dtype is not an integer.
 * @category Data types
 */
export function iinfo<D extends DType>(dtype: D): IntegerInfo<D extends "int64" ? bigint : number>;
export function iinfo(dtype: DType): IntegerInfo {
  const bits = bitsOf("iinfo", dtype, "integer");
  const [min, max] = rangeOf(dtype);
  return { bits, max, min };
}

/**
 * Whether `dtype` is of a kind. Booleans are not integers.
 *
 * @example
 * ```ts
 * console.log(sw.isdtype("bfloat16", "float"), sw.isdtype("bool", "integer")); // true false
 * ```
 * @throws {@link TensorError} if there is no such dtype or kind.
 * @category Data types
 */
export function isdtype(dtype: DType, kind: "bool" | "integer" | "float" | "complex"): boolean {
  const { category } = DTYPES[arg.anyDType("isdtype", "dtype", dtype)];
  return category === arg.oneOf("bool", "integer", "float", "complex")("isdtype", "kind", kind);
}

/**
 * The dtype that arithmetic on these operands gives. A dtype stands for a tensor that has dims.
 *
 * @example
 * ```ts
 * console.log(sw.resultType("uint8", "int8"), sw.resultType("float16", 0.5)); // "int16" "float16"
 * ```
 * @throws {@link TensorError} if an operand is not a dtype, tensor or plain value.
 * @category Data types
 */
export function resultType(...operands: (DType | AnyOperand)[]): DType {
  const op = "resultType";
  if (operands.every(isScalar) && operands.some((each) => typeof each === "number")) return settings.defaultFloat;
  return promoted(
    operands.map((each) =>
      typeof each === "string"
        ? { dtype: arg.anyDType(op, "a dtype", each), weight: "tensor" }
        : typeOf(arg.anyOperand(op, "an operand", each)),
    ),
  );
}

/**
 * Whether a result of dtype `from` may be written to a tensor of dtype `to`, in place or through `out`. As in PyTorch,
 * it may lose precision, but a float cannot be written to an integer tensor, nor any number to a `bool` one.
 *
 * @example
 * ```ts
 * console.log(sw.canCast("float64", "float16"), sw.canCast("float16", "int64")); // true false
 * ```
 * @throws {@link TensorError} if there is no such dtype.
 * @category Data types
 */
export function canCast(from: DType, to: DType): boolean {
  return canHold(arg.anyDType("canCast", "to", to), arg.anyDType("canCast", "from", from));
}
