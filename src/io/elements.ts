// The element types of files, and the step from their bytes to elements that a backend can take.

import type { DType } from "../core/dtypes.js";
import { DTYPES, isComplexType, isDType, partTypeOf } from "../core/dtypes.js";
import type { HostData } from "../core/transfer.js";
import type { Shape } from "../views/shape.js";
import { countOf } from "../views/shape.js";
import type { Float8 } from "./float8.js";
import { isFloat8, widenFloat8 } from "./float8.js";
import { viewOf } from "./source.js";

/** Our dtypes, and the types that are widened to one of them. */
export type FileType = DType | keyof typeof UNSIGNED | Float8;

const UNSIGNED = {
  uint16: { bytes: 2, dtype: "int32" },
  uint32: { bytes: 4, dtype: "int64" },
  uint64: { bytes: 8, dtype: "int64" },
} as const;

/** The bytes of one element in the file. */
export function widthOf(type: FileType): number {
  return isFloat8(type) ? 1 : (isDType(type) ? DTYPES[type] : UNSIGNED[type]).bytes;
}

/** The dtype that `type` is read as, unless another is asked for. */
export function dtypeOf(type: FileType): DType {
  return isDType(type) ? type : isFloat8(type) ? "float32" : UNSIGNED[type].dtype;
}

/** One array, as a header describes it. */
export interface FileArray {
  /** The array as messages name it. */
  readonly label: string;
  readonly type: FileType;
  readonly shape: Shape;
  /** Where its bytes begin in the file. */
  readonly start: number;
  readonly bigEndian?: boolean;
  readonly columnMajor?: boolean;
}

export function byteLengthOf({ type, shape }: FileArray): number {
  return countOf(shape) * widthOf(type);
}

/** A copy of `bytes` with each element of `width` bytes reversed, a word at a time. */
function swapped(bytes: Uint8Array, width: number): Uint8Array {
  const words = new Int32Array(Math.ceil(bytes.length / 4));
  const copy = new Uint8Array(words.buffer, 0, bytes.length);
  const view = viewOf(bytes);
  const count = bytes.length >>> 2;
  // The words of an 8-byte element change places, and so do the two elements in a word of 2-byte ones.
  const [partner, turn] = [Number(width === 8), width === 2 ? 16 : 0];
  for (let i = 0; i < count; i++) {
    const word = view.getInt32(4 * i);
    words[i ^ partner] = (word << turn) | (word >>> (32 - turn));
  }
  copy.set(bytes.subarray(4 * count).toReversed(), 4 * count);
  return copy;
}

/** Zero-extends by words, which is many times quicker than by way of bigints. */
function widened(values: Uint32Array): BigInt64Array {
  const words = new Uint32Array(2 * values.length);
  for (let i = 0; i < values.length; i++) words[2 * i] = values[i];
  return new BigInt64Array(words.buffer);
}

/** `bytes` as they are if each is 0 or 1, which kernels count on. Files may hold any other byte for true. */
function asFlags(bytes: Uint8Array): Uint8Array {
  const view = viewOf(bytes);
  let seen = 0;
  let at = 0;
  for (; at + 4 <= bytes.length; at += 4) seen |= view.getInt32(at, true);
  for (; at < bytes.length; at++) seen |= bytes[at];
  return (seen & ~0x01010101) === 0 ? bytes : bytes.map(Math.sign);
}

/**
 * The elements in `raw`, as {@link dtypeOf} their type. Aligned little-endian data is not copied. A `uint64` past the
 * range of `int64` comes out negative.
 */
export function decode(raw: Uint8Array, { type, bigEndian }: FileArray): HostData {
  // Each part of a complex number has a byte order of its own.
  const [width, dtype] = [widthOf(isComplexType(type) ? partTypeOf(type) : type), dtypeOf(type)];
  const bytes = bigEndian && width > 1 ? swapped(raw, width) : raw.byteOffset % width === 0 ? raw : raw.slice();
  const window = [bytes.buffer, bytes.byteOffset, bytes.length / width] as const;
  if (isFloat8(type)) return { elements: widenFloat8(type, bytes), dtype, borrowed: false };
  switch (type) {
    case "bool":
      return { elements: asFlags(bytes), dtype, borrowed: true };
    case "uint16":
      return { elements: new Int32Array(new Uint16Array(...window)), dtype, borrowed: false };
    case "uint32":
      return { elements: widened(new Uint32Array(...window)), dtype, borrowed: false };
    default:
      return { elements: new DTYPES[dtype].array(...window), dtype, borrowed: bytes === raw };
  }
}
