// What all readers share: their options, and the step from an array in a file to a tensor on a backend.

import type { Device } from "../core/device.js";
import type { DType } from "../core/dtypes.js";
import { complexTypeOf, DTYPES, isComplexType, isFloat, partTypeOf } from "../core/dtypes.js";
import { show, TensorError } from "../core/errors.js";
import { parseValues } from "../core/host.js";
import { defaultDevice, entryNamed, start } from "../core/registry.js";
import type { Tensor } from "../core/tensor.js";
import type { HostData } from "../core/transfer.js";
import { uninitialized, uploaded } from "../ops/framework/fresh.js";
import { anyDType, optional, parser, text } from "../ops/framework/parsers.js";
import { denseLayout } from "../views/layout.js";
import type { Shape } from "../views/shape.js";
import { checkLimits, countOf, LIMITS, upTo } from "../views/shape.js";
import type { FileArray } from "./elements.js";
import { byteLengthOf, decode, dtypeOf } from "./elements.js";
import { firstChanged, holdsAll, isInteger, mayRound } from "./integers.js";
import type { Source } from "./source.js";

/**
 * Where and as what a reader makes its tensors.
 * @category Files
 */
export interface ReadOptions {
  /** The backend, which is started if need be. By default, the one that new tensors go to. */
  readonly backend?: string | undefined;
  /**
   * Converts the tensors, but never changes an integer: one that `dtype` cannot hold is an error. In a file of several
   * tensors, a float `dtype` leaves alone the integer types that it could round, such as `int64`, and complex
   * tensors stay complex, with parts of that float's width. By default each tensor keeps the file's dtype.
   */
  readonly dtype?: DType | undefined;
}

/**
 * The options for a file of several tensors.
 * @category Files
 */
export interface ReadNamedOptions extends ReadOptions {
  /** Reads only these tensors, each of which must exist. By default, all. */
  readonly names?: readonly string[] | undefined;
}

/**
 * Tensors by name. Where a file has an entry that no tensor can hold, such as strings, reading that property throws.
 * @category Files
 */
export type NamedTensors = Record<string, Tensor>;

/**
 * One entry of a file, as its header describes it.
 * @category Files
 */
export interface TensorInfo {
  /** Empty for a `.npy` file, which has no names. */
  readonly name: string;
  readonly shape: Shape;
  /** The dtype that it is read as, or `undefined` if no tensor can hold it. */
  readonly dtype: DType | undefined;
  /** The file's own name for its type, such as `"F8_E4M3"` or `"<U3"`. */
  readonly storedAs: string;
}

const isNames = (value: unknown): boolean => Array.isArray(value) && value.every((name) => typeof name === "string");

export const READ_OPTIONS = { backend: optional(text), dtype: optional(anyDType) };
export const READ_NAMED_OPTIONS = {
  ...READ_OPTIONS,
  names: optional(parser<readonly string[]>("an array of strings", isNames)),
};

/** Refuses an array that no tensor can hold, before anything is allocated for it. */
export function checkSize(op: string, { label, type, shape }: FileArray): void {
  checkLimits(op, shape);
  if (countOf(shape) * DTYPES[dtypeOf(type)].bytes <= LIMITS.bytes) return;
  const cause = `${label} is ${type} ${show(shape)}, past the limit of ${LIMITS.bytes} bytes for a tensor`;
  throw new TensorError(op, `${cause}; save it in pieces`);
}

/** Refuses `wanted` names that the file lacks. */
export function checkNames(op: string, label: string, wanted: Iterable<string>, present: readonly string[]): void {
  const known = new Set(present);
  for (const name of wanted) {
    if (known.has(name)) continue;
    throw new TensorError(op, `${label} has no tensor ${show(name)}; use names among ${show(present)}`);
  }
}

/** One call of a reader. */
export interface Reading {
  readonly op: string;
  readonly device: Device;
  readonly dtype: DType | undefined;
  readonly names: ReadonlySet<string> | undefined;
}

/** Starts the backend that `options` name. */
export async function beginReading(op: string, { backend, dtype, names }: ReadNamedOptions): Promise<Reading> {
  const wanted = names && new Set(names);
  const device = await (backend === undefined ? defaultDevice(op) : start(op, entryNamed(op, backend)));
  return { op, device, dtype, names: wanted };
}

/** The elements in `raw`, ready to be uploaded and converted to `dtype`. */
function elementsOf(op: string, raw: Uint8Array, array: FileArray, dtype: DType): HostData {
  const { label, type } = array;
  const data = decode(raw, array);
  // A GPU has no float64, so doubles are narrowed on the host.
  if (type === "float64") return parseValues(op, data.elements, dtype).data;
  const part = partTypeOf(dtype);
  if (type === "complex128") return { ...parseValues(op, data.elements, part).data, dtype };
  if (!isInteger(type) || holdsAll(type, part)) return data;
  const { buffer, byteOffset, length } = data.elements;
  const integers = type === "uint64" ? new BigUint64Array(buffer, byteOffset, length) : data.elements;
  const changed = firstChanged(integers, part);
  if (changed === undefined) return type === "uint64" ? parseValues(op, integers, dtype).data : data;
  const remedy =
    dtype === data.dtype
      ? 'save it with .view("int64")'
      : "read it without { dtype }, and then call astype if you mean that";
  throw new TensorError(op, `${label} holds the integer ${changed}, which does not fit ${dtype}; ${remedy}`);
}

/** The tensor for an array that has passed {@link checkSize} and lies within `source`. */
export async function readArray(reading: Reading, source: Source, array: FileArray): Promise<Tensor> {
  const { type, shape, bigEndian, columnMajor } = array;
  const { op, device, dtype = dtypeOf(type) } = reading;
  if (isComplexType(type) && !isComplexType(dtype))
    throw new TensorError(op, `${array.label} holds complex numbers, which ${dtype} cannot; ask for a complex dtype`);
  const raw = await source.read(array.start, byteLengthOf(array));
  if (device.closed) throw new TensorError(op, `backend ${show(device.name)} was closed; await the read first`);
  const layout = denseLayout(shape, columnMajor ? upTo(shape.length).reverse() : undefined);
  const verbatim = dtype === type && type !== "bool" && !isComplexType(type) && !bigEndian;
  if (!verbatim || !device.backend.expose)
    return uploaded(op, elementsOf(op, raw, array, dtype), layout, dtype, device);
  // Copied as bytes, unaligned data, as in most archives, needs no copy on the way.
  const tensor = uninitialized(op, layout, dtype, device);
  const [{ buffer, byteOffset }] = device.backend.expose([tensor.storage.buffer]);
  new Uint8Array(buffer, byteOffset, raw.length).set(raw);
  return tensor;
}

/** Like {@link readArray}, for one of several arrays, among which a float `dtype` is not meant for ids and counters. */
export function readMember(reading: Reading, source: Source, array: FileArray): Promise<Tensor> {
  let { dtype } = reading;
  if (dtype !== undefined && isFloat(dtype) && isComplexType(array.type)) dtype = complexTypeOf(dtype);
  else if (dtype !== undefined && mayRound(array.type, partTypeOf(dtype))) dtype = undefined;
  return readArray({ ...reading, dtype }, source, array);
}

/** The refusal of an array that is sound, but whose elements no tensor can hold. */
export class UnsupportedArray extends TensorError {
  static override readonly name = TensorError.name;
}

/** Reads one tensor into the result, under `name`. */
export type Add = (name: string, read: () => Promise<Tensor>) => Promise<void>;

/**
 * The tensors that `fill` adds, one after the other. If it fails, they are released. An unsupported array that was not
 * asked for by name becomes a property that throws when it is read.
 */
export async function collect({ names }: Reading, fill: (add: Add) => Promise<void>): Promise<NamedTensors> {
  const named: NamedTensors = {};
  const tensors: Tensor[] = [];
  // Unlike an assignment, this makes `__proto__` a property like any other.
  const define = (name: string, descriptor: PropertyDescriptor): void =>
    void Object.defineProperty(named, name, { ...descriptor, enumerable: true, configurable: true });
  const add: Add = async (name, read) => {
    const store = (value: Tensor): void => define(name, { value, writable: true });
    try {
      const tensor = await read();
      tensors.push(tensor);
      store(tensor);
      // A file is read faster than a remote backend takes it in.
      await tensor.storage.pending?.failure;
    } catch (error) {
      if (!(error instanceof UnsupportedArray) || names !== undefined) throw error;
      const refuse = (): never => {
        throw new TensorError(error.operation, error.reason);
      };
      define(name, { get: refuse, set: store });
    }
  };
  try {
    await fill(add);
    return named;
  } catch (error) {
    for (const tensor of tensors) tensor.dispose();
    throw error;
  }
}
