/**
 * The type of a tensor's elements.
 * @category Data types
 */
export type DType =
  "bool" | "uint8" | "int8" | "int16" | "int32" | "int64" | "float16" | "bfloat16" | "float32" | "float64";

/**
 * The types that kernels compute in. Narrower dtypes widen when loaded and narrow when stored.
 * @category Data types
 */
export type ValueType = "bool" | "int32" | "int64" | "float32" | "float64";

/**
 * A plain JavaScript value that may stand for a tensor of rank 0.
 * @category Data types
 */
export type Scalar = number | bigint | boolean;

/**
 * Elements as they lie in memory. The 16-bit floats are their bits, in a `Uint16Array`.
 * @category Data types
 */
export type StoredArray =
  Uint8Array | Int8Array | Int16Array | Uint16Array | Int32Array | BigInt64Array | Float32Array | Float64Array;

/**
 * The constructor of a {@link StoredArray}.
 * @category Data types
 */
export interface StoredArrayConstructor {
  new (length: number): StoredArray;
  new (buffer: ArrayBufferLike, byteOffset?: number, length?: number): StoredArray;
}

/**
 * The typed array that `data()` gives for each dtype.
 * @category Data types
 */
export interface DataArrays {
  bool: Uint8Array;
  uint8: Uint8Array;
  int8: Int8Array;
  int16: Int16Array;
  int32: Int32Array;
  int64: BigInt64Array;
  float16: Float32Array;
  bfloat16: Float32Array;
  float32: Float32Array;
  float64: Float64Array;
}

/**
 * What the library knows of one dtype.
 * @category Data types
 */
export interface DTypeInfo {
  readonly category: "bool" | "integer" | "float";
  /** Bytes an element. */
  readonly bytes: number;
  readonly signed: boolean;
  /** The type that its arithmetic is done in. */
  readonly valueType: ValueType;
  readonly array: StoredArrayConstructor;
}

/**
 * Every dtype. A `bool` is one byte that holds 0 or 1.
 * @category Data types
 */
export const DTYPES: Readonly<Record<DType, DTypeInfo>> = {
  bool: { category: "bool", bytes: 1, signed: false, valueType: "bool", array: Uint8Array },
  uint8: { category: "integer", bytes: 1, signed: false, valueType: "int32", array: Uint8Array },
  int8: { category: "integer", bytes: 1, signed: true, valueType: "int32", array: Int8Array },
  int16: { category: "integer", bytes: 2, signed: true, valueType: "int32", array: Int16Array },
  int32: { category: "integer", bytes: 4, signed: true, valueType: "int32", array: Int32Array },
  int64: { category: "integer", bytes: 8, signed: true, valueType: "int64", array: BigInt64Array },
  float16: { category: "float", bytes: 2, signed: true, valueType: "float32", array: Uint16Array },
  bfloat16: { category: "float", bytes: 2, signed: true, valueType: "float32", array: Uint16Array },
  float32: { category: "float", bytes: 4, signed: true, valueType: "float32", array: Float32Array },
  float64: { category: "float", bytes: 8, signed: true, valueType: "float64", array: Float64Array },
};

/** The names of all dtypes, narrowest first. */
export const DTYPE_NAMES = Object.keys(DTYPES) as readonly DType[];

/** Whether `value` names a dtype. */
export function isDType(value: unknown): value is DType {
  return typeof value === "string" && Object.hasOwn(DTYPES, value);
}

/**
 * Whether `dtype` is one of the floating-point types.
 * @example
 * ```ts
 * import { isFloat } from "stridewise/plugin";
 *
 * console.log(isFloat("bfloat16"), isFloat("int8")); // true false
 * ```
 * @category Data types
 */
export function isFloat(dtype: DType): boolean {
  return DTYPES[dtype].category === "float";
}

/**
 * The least and greatest values of `dtype`: the infinities for floats.
 * @example
 * ```ts
 * import { rangeOf } from "stridewise/plugin";
 *
 * console.log(rangeOf("int8")); // [-128, 127]
 * ```
 * @category Data types
 */
export function rangeOf(dtype: DType): readonly [number, number] | readonly [bigint, bigint] {
  const { category, bytes, signed } = DTYPES[dtype];
  if (category === "float") return [-Infinity, Infinity];
  if (category === "bool") return [0, 1];
  if (dtype === "int64") return [-(2n ** 63n), 2n ** 63n - 1n];
  const count = 2 ** (8 * bytes);
  return signed ? [-count / 2, count / 2 - 1] : [0, count - 1];
}
