// Plain JavaScript values, nested arrays and typed arrays, to and from elements.

import type { Shape } from "../views/shape.js";
import { checkLimits, countOf, LIMITS } from "../views/shape.js";
import type { Complex, DType, Scalar, StoredArray } from "./dtypes.js";
import { complexTypeOf, DTYPES, isComplexType, isFloat, isInexact, partTypeOf, rangeOf } from "./dtypes.js";
import { show, TensorError } from "./errors.js";
import { promote } from "./promotion.js";
import { settings } from "./settings.js";
import { checkBytes } from "./storage.js";
import type { HostData } from "./transfer.js";
import { hostType } from "./transfer.js";

/**
 * A value, or arrays of such nested to any depth.
 * @category Tensors
 */
export type Nested<T> = T | Nested<T>[];

/** Whether `value` is a number, a bigint or a boolean. */
export function isScalar(value: unknown): value is Scalar {
  return typeof value === "number" || typeof value === "bigint" || typeof value === "boolean";
}

/** Whether `value` is a plain complex number. */
export function isComplexValue(value: unknown): value is Complex {
  return typeof (value as Complex | undefined)?.re === "number" && typeof (value as Complex).im === "number";
}

/** The dtype that a plain value makes when none is given. */
export function defaultTypeOf(value: unknown): DType {
  if (isComplexValue(value)) return complexTypeOf(settings.defaultFloat);
  return typeof value === "boolean" ? "bool" : typeof value === "bigint" ? "int64" : settings.defaultFloat;
}

/** `value` as an element of `dtype`. Fractions are cut off; as in PyTorch, `uint8` takes −1 for 255. */
export function elementOf(op: string, value: unknown, dtype: DType): number | bigint {
  if (!isScalar(value)) {
    const got = isComplexValue(value) ? "a complex number; give a complex dtype" : show(value);
    throw new TensorError(op, `expected a number, bigint or boolean, but got ${got}`);
  }
  if (dtype === "bool") return Number(value) === 0 ? 0 : 1;
  if (isInexact(dtype)) return Number(value);
  const whole = typeof value === "bigint" ? value : Math.trunc(Number(value));
  const [least, greatest] = rangeOf(dtype);
  if (whole >= (least || -greatest) && whole <= greatest) return dtype === "int64" ? BigInt(whole) : Number(whole);
  throw new TensorError(op, `${show(value)} does not fit ${dtype}; use ${least} to ${greatest}, or a wider dtype`);
}

const TYPED_ARRAYS: Readonly<Record<string, DType>> = {
  Uint8Array: "uint8",
  Uint8ClampedArray: "uint8",
  Int8Array: "int8",
  Int16Array: "int16",
  Uint16Array: "int32",
  Int32Array: "int32",
  Uint32Array: "int64",
  BigInt64Array: "int64",
  BigUint64Array: "int64",
  Float16Array: "float16",
  Float32Array: "float32",
  Float64Array: "float64",
};

type List = ArrayLike<unknown> & { readonly [Symbol.toStringTag]?: string };

/** The dtype that holds the values of a typed array; nothing for any other value. */
function typedArrayType(value: unknown): DType | undefined {
  return ArrayBuffer.isView(value) ? TYPED_ARRAYS[(value as unknown as List)[Symbol.toStringTag] as string] : undefined;
}

export function isList(value: unknown): value is List {
  return Array.isArray(value) || typedArrayType(value) !== undefined;
}

/** Values that a user gave, ready to upload and cast to `dtype`. */
export interface Parsed {
  readonly data: HostData;
  readonly shape: Shape;
  readonly dtype: DType;
}

/** Reads a scalar, a typed array, or nested arrays. */
export function parseValues(op: string, values: unknown, wanted: DType | undefined): Parsed {
  const own = typedArrayType(values);
  if (own !== undefined) return parseTypedArray(op, values as StoredArray, own, wanted ?? own);
  const shape: number[] = [];
  let first = values;
  for (; isList(first) && shape.length <= LIMITS.rank; first = first[0]) shape.push(first.length);
  checkLimits(op, shape);
  const dtype = wanted ?? commonTypeOf(values, shape.length) ?? settings.defaultFloat;
  const data = flatten(op, values, shape, hostType(dtype), wanted === undefined);
  return { data, shape, dtype: isComplexType(data.dtype) ? data.dtype : dtype };
}

/** What the dtypes of all typed arrays and plain values within `depth` levels of `values` promote to, if it has any. */
function commonTypeOf(values: unknown, depth: number): DType | undefined {
  if (depth === 0 || !Array.isArray(values)) return typedArrayType(values) ?? defaultTypeOf(values);
  // Only a complex value outranks a number, and `flatten` finds those, so the row need not be read twice.
  if (typeof values[0] === "number") return settings.defaultFloat;
  let common: DType | undefined;
  for (const item of values) {
    const dtype = commonTypeOf(item, depth - 1);
    common = common && dtype ? promote(common, dtype) : (common ?? dtype);
  }
  return common;
}

function parseTypedArray(op: string, values: StoredArray, own: DType, dtype: DType): Parsed {
  const shape = checkLimits(op, [values.length]);
  const tag = values[Symbol.toStringTag] as string;
  if (tag === "BigUint64Array") return { data: flatten(op, values, shape, hostType(dtype)), shape, dtype };
  // A GPU has no float64, so doubles that are to be narrowed never go to the backend.
  const carrier = hostType(own === "float64" ? partTypeOf(dtype) : own);
  const { array, category } = DTYPES[carrier];
  if (tag === array.name || tag === "Uint8ClampedArray") {
    const elements = values instanceof array ? values : new array(values.buffer, values.byteOffset, values.length);
    return { data: { elements, dtype: carrier, borrowed: true }, shape, dtype };
  }
  const elements = new array(checkBytes(op, carrier, values.length));
  if (category === "float" || tag === "Uint16Array") (elements as Float64Array).set(values as Float64Array);
  else {
    const [least, greatest] = rangeOf(carrier);
    for (let i = 0; i < values.length; i++) {
      const value = values[i] as number;
      const held = category === "bool" ? value : value < least ? least : value > greatest ? greatest : value || 0;
      (elements as unknown as Scalar[])[i] = elementOf(op, held, carrier);
    }
  }
  return { data: { elements, dtype: carrier, borrowed: false }, shape, dtype };
}

function holdsOnlyNumbers(list: List): list is ArrayLike<number> {
  for (let i = 0; i < list.length; i++) if (typeof list[i] !== "number") return false;
  return true;
}

/** `values` in row-major order. If `dtype` is only a guess, a complex value among them makes it complex. */
function flatten(op: string, values: unknown, shape: Shape, dtype: DType, isGuess = false): HostData {
  const parts = isComplexType(dtype) ? 2 : 1;
  const elements = new DTYPES[dtype].array(parts * checkBytes(op, dtype, countOf(shape)));
  const cells = elements as unknown as Scalar[];
  const [least, greatest] = dtype === "int64" || dtype === "bool" ? [1, 0] : (rangeOf(dtype) as [number, number]);
  let count = 0;
  let wasWrongGuess = false;
  const put = (value: unknown, at: number): void => {
    if (parts === 2 && isComplexValue(value)) [cells[at], cells[at + 1]] = [value.re, value.im];
    else if (isGuess && isComplexValue(value)) wasWrongGuess = true;
    else cells[at] = elementOf(op, value, dtype);
  };
  const visit = (list: unknown, dim: number): void => {
    if (!isList(list) || list.length !== shape[dim]) {
      const found = `${show(list)} where an array of length ${shape[dim]} was expected`;
      throw new TensorError(
        op,
        `the first rows give shape ${show(shape)}, but there is ${found}; make rows equally long`,
      );
    }
    if (dim < shape.length - 1) {
      for (let i = 0; i < list.length; i++) visit(list[i], dim + 1);
      return;
    }
    if (isFloat(dtype) && holdsOnlyNumbers(list)) (elements as Float64Array).set(list, count);
    else {
      for (let i = 0, at = count; i < list.length; i++, at += parts) {
        const value = list[i];
        if (typeof value === "number" && value >= least && value <= greatest) cells[at] = value;
        else put(value, at);
      }
    }
    count += parts * list.length;
  };
  if (shape.length === 0) put(values, 0);
  else visit(values, 0);
  return wasWrongGuess ? flatten(op, values, shape, complexTypeOf(dtype)) : { elements, dtype, borrowed: false };
}

type PlainValue = number | boolean | Complex;

/** Cell number `cell` of `elements` as users get it. */
export function plainValue(op: string, elements: StoredArray, dtype: DType, cell = 0): PlainValue {
  if (isComplexType(dtype)) return { re: elements[2 * cell], im: elements[2 * cell + 1] } as Complex;
  const element = elements[cell];
  if (typeof element === "number") return dtype === "bool" ? element !== 0 : element;
  if (BigInt(Number(element)) === element) return Number(element);
  throw new TensorError(op, `a number cannot hold the int64 ${element} exactly; read it with data()`);
}

/** Row-major `elements` as nested arrays of `shape`. */
export function nest(op: string, elements: StoredArray, shape: Shape, dtype: DType): Nested<PlainValue> {
  let count = 0;
  const build = (dim: number): Nested<PlainValue> => {
    const items = new Array<Nested<PlainValue>>(shape[dim]);
    if (dim < shape.length - 1) for (let i = 0; i < items.length; i++) items[i] = build(dim + 1);
    else for (let i = 0; i < items.length; i++) items[i] = plainValue(op, elements, dtype, count++);
    return items;
  };
  return shape.length === 0 ? plainValue(op, elements, dtype) : build(0);
}
