// What all readers share: their options, and the step from an array in a file to a tensor on a backend.

import type { Device } from "../core/device.js";
import type { DType } from "../core/dtypes.js";
import { DTYPES, isDType } from "../core/dtypes.js";
import { show, TensorError } from "../core/errors.js";
import { parseValues } from "../core/host.js";
import { defaultDevice, entryNamed, start } from "../core/registry.js";
import type { Tensor } from "../core/tensor.js";
import type { HostData } from "../core/transfer.js";
import { uninitialized, uploaded } from "../ops/framework/fresh.js";
import { dtype, optional, parser, text } from "../ops/framework/parsers.js";
import { denseLayout } from "../views/layout.js";
import type { Shape } from "../views/shape.js";
import { checkLimits, countOf, LIMITS, upTo } from "../views/shape.js";
import type { Source } from "./source.js";
import { viewOf } from "./source.js";

/**
 * Where and as what a reader makes its tensors.
 * @category Files
 */
export interface ReadOptions {
  /** The backend, which is started if need be. By default, the one that new tensors go to. */
  readonly backend?: string;
  /** Converts every tensor that is read, as `astype` does. By default each keeps the file's dtype. */
  readonly dtype?: DType;
}

/**
 * The options for a file of several tensors.
 * @category Files
 */
export interface ReadNamedOptions extends ReadOptions {
  /** Reads only these tensors, each of which must exist. By default, all. */
  readonly names?: readonly string[];
}

/**
 * Tensors by name.
 * @category Files
 */
export type NamedTensors = Record<string, Tensor>;

const isNames = (value: unknown): boolean => Array.isArray(value) && value.every((name) => typeof name === "string");

export const READ_OPTIONS = { backend: optional(text), dtype: optional(dtype) };
export const READ_NAMED_OPTIONS = {
  ...READ_OPTIONS,
  names: optional(parser<readonly string[]>("an array of strings", isNames)),
};

/** The element types of files: our dtypes, and the unsigned integers that are read as signed ones. */
export type FileType = DType | "uint16" | "uint32" | "uint64";

const UNSIGNED_WIDTHS: Partial<Record<FileType, number>> = { uint16: 2, uint32: 4, uint64: 8 };

function widthOf(type: FileType): number {
  return UNSIGNED_WIDTHS[type] ?? DTYPES[type as DType].bytes;
}

/** One array, as a header describes it. */
export interface FileArray {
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

/** Refuses an array that no tensor can hold, before anything is allocated for it. */
export function checkSize(op: string, label: string, array: FileArray): void {
  checkLimits(op, array.shape);
  if (byteLengthOf(array) <= LIMITS.bytes) return;
  const cause = `${label} is ${array.type} ${show(array.shape)}, past the limit of ${LIMITS.bytes} bytes a tensor`;
  throw new TensorError(op, `${cause}; save it in pieces`);
}

/** Refuses `wanted` names that the file lacks. */
export function checkNames(op: string, source: Source, wanted: Iterable<string>, present: readonly string[]): void {
  const known = new Set(present);
  for (const name of wanted) {
    if (known.has(name)) continue;
    throw new TensorError(op, `${source.label} has no tensor ${show(name)}; use names among ${show(present)}`);
  }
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

/** The elements in `raw`, on their way to `wanted`. Aligned little-endian data is not copied. */
function decode(op: string, raw: Uint8Array, { type, bigEndian }: FileArray, wanted: DType | undefined): HostData {
  const width = widthOf(type);
  const bytes = bigEndian && width > 1 ? swapped(raw, width) : raw.byteOffset % width === 0 ? raw : raw.slice();
  const window = [bytes.buffer, bytes.byteOffset, bytes.length / width] as const;
  switch (type) {
    case "bool":
      return { elements: asFlags(bytes), dtype: type, borrowed: true };
    case "uint16":
      return parseValues(op, new Uint16Array(...window), wanted).data;
    case "uint32":
      return { elements: widened(new Uint32Array(...window)), dtype: "int64", borrowed: false };
    case "uint64":
      return parseValues(op, new BigUint64Array(...window), wanted).data;
    case "float64":
      return parseValues(op, new Float64Array(...window), wanted).data;
    default:
      return { elements: new DTYPES[type].array(...window), dtype: type, borrowed: bytes === raw };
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

/** The tensor for an array that has passed {@link checkSize} and lies within `source`. */
export async function readArray({ op, device, dtype }: Reading, source: Source, array: FileArray): Promise<Tensor> {
  const { type, shape, bigEndian, columnMajor } = array;
  const raw = await source.read(array.start, byteLengthOf(array));
  if (device.closed) throw new TensorError(op, `backend ${show(device.name)} was closed; await the read first`);
  const layout = denseLayout(shape, columnMajor ? upTo(shape.length).reverse() : undefined);
  const verbatim = isDType(type) && type !== "bool" && !bigEndian && (dtype ?? type) === type;
  if (!verbatim || !device.backend.expose) return uploaded(op, decode(op, raw, array, dtype), layout, dtype, device);
  // Copied as bytes, unaligned data, as in most archives, needs no copy on the way.
  const tensor = uninitialized(op, layout, type, device);
  const [{ buffer, byteOffset }] = device.backend.expose([tensor.storage.buffer]);
  new Uint8Array(buffer, byteOffset, raw.length).set(raw);
  return tensor;
}

/** Reads a tensor for each entry in turn. If one fails, those before it are released. */
export async function readEach<T>(
  entries: Iterable<readonly [string, T]>,
  read: (entry: T, name: string) => Promise<Tensor>,
): Promise<NamedTensors> {
  const tensors: [string, Tensor][] = [];
  try {
    for (const [name, entry] of entries) {
      const tensor = await read(entry, name);
      tensors.push([name, tensor]);
      // A file is read faster than a remote backend takes it in.
      await tensor.storage.pending?.failure;
    }
  } catch (error) {
    for (const [, tensor] of tensors) tensor.dispose();
    throw error;
  }
  // Unlike an assignment, this makes `__proto__` a property like any other.
  return Object.fromEntries(tensors);
}
