/**
 * The type of a tensor's elements.
 * @category Data types
 */
export type DType = RealDType | ComplexDType;

/**
 * The dtypes that storages hold, and so the only ones that a backend meets.
 * @category Data types
 */
export type RealDType =
  "bool" | "uint8" | "int8" | "int16" | "int32" | "int64" | "float16" | "bfloat16" | "float32" | "float64";

/**
 * The dtypes whose cells are two `float32` or two `float64`: a real part and an imaginary one.
 * @category Data types
 */
export type ComplexDType = "complex64" | "complex128";

/** `Then` if `T` is `never`. Written in place, such a test stays unresolved where `T` came from a type parameter. */
export type IfNever<T, Then, Else> = [T] extends [never] ? Then : Else;

/** `unknown` if `T` is `never`, and otherwise `never`. A union with `unknown` is settled, whatever else it holds. */
export type Lacks<T> = IfNever<T, unknown, never>;

/**
 * A complex number as a plain value.
 * @category Data types
 */
export interface Complex {
  readonly re: number;
  readonly im: number;
}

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
 * The typed array that `data()` gives for each dtype. A complex cell takes two elements, the real part first.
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
  complex64: Float32Array;
  complex128: Float64Array;
}

/**
 * What the library knows of one dtype.
 * @category Data types
 */
export interface DTypeInfo<Category = "bool" | "integer" | "float"> {
  readonly category: Category;
  /** Bytes an element. */
  readonly bytes: number;
  readonly signed: boolean;
  /** The type that its arithmetic is done in. */
  readonly valueType: ValueType;
  readonly array: StoredArrayConstructor;
}

/**
 * Every dtype that a storage may hold. A `bool` is one byte that holds 0 or 1.
 * @category Data types
 */
export const REAL_DTYPES: Readonly<Record<RealDType, DTypeInfo>> = {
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

/** Every dtype. */
export const DTYPES: Readonly<Record<DType, DTypeInfo<DTypeInfo["category"] | "complex">>> = {
  ...REAL_DTYPES,
  complex64: { ...REAL_DTYPES.float32, category: "complex", bytes: 8 },
  complex128: { ...REAL_DTYPES.float64, category: "complex", bytes: 16 },
};

/** The names of the real dtypes, narrowest first. */
export const DTYPE_NAMES = Object.keys(REAL_DTYPES) as readonly RealDType[];

/** Whether `value` names a real dtype. */
export function isRealDType(value: unknown): value is RealDType {
  return DTYPE_NAMES.includes(value as RealDType);
}

/** Whether `value` names a complex dtype. */
export function isComplexType(value: unknown): value is ComplexDType {
  return value === "complex64" || value === "complex128";
}

/** The dtype of the parts of a complex dtype. A real one is its own. */
export function partTypeOf(dtype: DType): RealDType {
  return dtype === "complex64" ? "float32" : dtype === "complex128" ? "float64" : dtype;
}

/** The narrowest complex dtype whose parts hold the floats of `dtype`. */
export function complexTypeOf(dtype: DType): ComplexDType {
  return partTypeOf(dtype) === "float64" ? "complex128" : "complex64";
}

/** Whether tensors of `dtype` can have gradients. */
export function isInexact(dtype: DType): boolean {
  return isFloat(partTypeOf(dtype));
}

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
  if (isInexact(dtype)) return [-Infinity, Infinity];
  if (category === "bool") return [0, 1];
  if (dtype === "int64") return [-(2n ** 63n), 2n ** 63n - 1n];
  const count = 2 ** (8 * bytes);
  return signed ? [-count / 2, count / 2 - 1] : [0, count - 1];
}
