// Integers in files are ids, counts and positions, which are useless once rounded. So no read may change one.

import type { DType, StoredArray } from "../core/dtypes.js";
import { DTYPES, isFloat, rangeOf } from "../core/dtypes.js";
import type { FileType } from "./elements.js";
import { dtypeOf, widthOf } from "./elements.js";

/** The bits of each float's significand. */
const PRECISION: Partial<Record<DType, number>> = { bfloat16: 8, float16: 11, float32: 24, float64: 53 };
const GREATEST_FLOAT16 = 65504;

export function isInteger(type: FileType): boolean {
  return DTYPES[dtypeOf(type)].category === "integer";
}

/** Whether `dtype` is a float that has too few digits for some integers of `type`. */
export function mayRound(type: FileType, dtype: DType): boolean {
  return isInteger(type) && 8 * widthOf(type) > (PRECISION[dtype] ?? Infinity);
}

/** Whether `dtype` holds every integer of `type`, so that none need be looked at. */
export function holdsAll(type: FileType, dtype: DType): boolean {
  if (isFloat(dtype)) return !mayRound(type, dtype);
  return dtype === type || (DTYPES[dtype].signed && DTYPES[dtype].bytes > widthOf(type));
}

/** The range in which `dtype` holds every integer. */
function exactRange(dtype: DType): readonly [number | bigint, number | bigint] {
  const bits = PRECISION[dtype];
  return bits === undefined ? rangeOf(dtype) : [-(2 ** bits), 2 ** bits];
}

/** Whether the float `dtype` holds an integer beyond that range: only if enough of its low bits are zeros. */
function holdsLarge(dtype: DType, value: bigint): boolean {
  const magnitude = value < 0n ? -value : value;
  const significand = magnitude / (magnitude & -magnitude);
  return significand < exactRange(dtype)[1] && (dtype !== "float16" || magnitude <= GREATEST_FLOAT16);
}

/** The first of `integers` that converting to `dtype` would change, if any. */
export function firstChanged(integers: StoredArray | BigUint64Array, dtype: DType): number | bigint | undefined {
  const range = exactRange(dtype);
  // Comparing a bigint with a number is several times slower than with its own kind.
  const [least, greatest] = integers.BYTES_PER_ELEMENT === 8 ? range.map(BigInt) : range.map(Number);
  for (let i = 0; i < integers.length; i++) {
    const value = integers[i];
    if ((value < least || value > greatest) && !(isFloat(dtype) && holdsLarge(dtype, BigInt(value)))) return value;
  }
  return undefined;
}
