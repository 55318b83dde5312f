// .safetensors: a header's length in eight bytes, the header as JSON, and every tensor's bytes with no gaps.

import * as z from "zod/mini";
import { DTYPES } from "../core/dtypes.js";
import { show, TensorError } from "../core/errors.js";
import type { Tensor } from "../core/tensor.js";
import { isOptions, optional, parseOptions, parser } from "../ops/framework/parsers.js";
import type { FileArray, FileType } from "./elements.js";
import { byteLengthOf, dtypeOf } from "./elements.js";
import { checkHeader, parseHeader, size } from "./headers.js";
import { flatten } from "./nesting.js";
import type { Add, NamedTensors, Reading, ReadNamedOptions, TensorInfo } from "./reading.js";
import {
  beginReading,
  checkNames,
  checkSize,
  collect,
  READ_NAMED_OPTIONS,
  readMember,
  UnsupportedArray,
} from "./reading.js";
import type { Bytes, Source } from "./source.js";
import {
  checkHeaderLength,
  checkReaches,
  damaged,
  FILE_LIMITS,
  inMemory,
  misidentified,
  peek,
  textOf,
  viewOf,
} from "./source.js";
import type { Parts } from "./writing.js";
import { bytesOf, joined } from "./writing.js";

const METADATA = "__metadata__";
const LENGTH_BYTES = 8;
/** The format has no signature, but a header is shorter than 4 GiB and begins as an object. */
export const SAFETENSORS_START = /^.{4}\0{4}\s*(\{|$)/s;

const CODES: Readonly<Record<FileType, string>> = {
  bool: "BOOL",
  uint8: "U8",
  uint16: "U16",
  uint32: "U32",
  uint64: "U64",
  int8: "I8",
  int16: "I16",
  int32: "I32",
  int64: "I64",
  float16: "F16",
  bfloat16: "BF16",
  float32: "F32",
  float64: "F64",
  complex64: "C64",
  complex128: "C128",
  float8_e4m3fn: "F8_E4M3",
  float8_e5m2: "F8_E5M2",
  float8_e4m3fnuz: "F8_E4M3FNUZ",
  float8_e5m2fnuz: "F8_E5M2FNUZ",
  float8_e8m0fnu: "F8_E8M0",
};
const TYPES = new Map(Object.entries(CODES).map(([type, code]) => [code, type as FileType]));

/**
 * The text that a `.safetensors` file carries beside its tensors.
 * @category Files
 */
export type Metadata = Record<string, string>;

const isMetadata = (value: unknown): boolean =>
  isOptions(value) && Object.values(value).every((item) => typeof item === "string");

// Entries are checked one by one, because zod's records pass over the key `__proto__`.
const HEADER = z.looseObject({ [METADATA]: z.nullish(z.custom<Metadata>(isMetadata, "an object of strings")) });
const ENTRY = z.object(
  {
    dtype: z.string("a dtype's code"),
    shape: z.array(size, "an array"),
    data_offsets: z.tuple([size, size], "a start and an end"),
    view_as: z.optional(z.unknown()),
  },
  "an object",
);

type Entry = readonly [name: string, description: z.infer<typeof ENTRY>];

/**
 * The format has no code for `complex128`, and other readers refuse a whole file for one that they do not know. So such
 * a tensor is stored as `F64` with a last dim of 2, and marked by a field that they pass over.
 */
function entryFor({ dtype, shape }: Tensor): Omit<Entry[1], "data_offsets"> {
  if (dtype !== "complex128") return { dtype: CODES[dtype], shape: [...shape] };
  return { dtype: CODES.float64, shape: [...shape, 2], view_as: dtype };
}

/** The type and shape of the tensor that an entry stands for. */
function meaningOf({ dtype, shape, view_as }: Entry[1]): { type: FileType | undefined; shape: number[] } {
  const isPairs = view_as === "complex128" && dtype === CODES.float64 && shape.at(-1) === 2;
  return isPairs ? { type: view_as, shape: shape.slice(0, -1) } : { type: TYPES.get(dtype), shape };
}

/** @internal */
export interface Header {
  readonly metadata: Metadata;
  readonly entries: readonly Entry[];
  /** Where the entries' offsets count from. */
  readonly base: number;
}

/** @internal The header, for which `source` need not go on to the data. */
export async function safetensorsHeader(op: string, source: Source): Promise<Header> {
  const head = await peek(source);
  if (!SAFETENSORS_START.test(head)) throw misidentified(op, source, ".safetensors", head);
  const length = viewOf(await source.read(0, LENGTH_BYTES)).getUint32(0, true);
  checkHeaderLength(op, source.label, length, FILE_LIMITS.safetensorsHeader);
  checkReaches(op, source, "header", LENGTH_BYTES + length);
  const json = await source.read(LENGTH_BYTES, length);
  const parsed = parseHeader(op, source, () => textOf(json));
  const header = checkHeader(op, source, "its header", HEADER, parsed);
  const entries = Object.entries(header)
    .filter(([name]) => name !== METADATA)
    .map(([name, entry]): Entry => [name, checkHeader(op, source, `tensor ${show(name)}`, ENTRY, entry)]);
  return { metadata: header[METADATA] ?? {}, entries, base: LENGTH_BYTES + length };
}

/** The format asks that the ranges cover the data exactly, so a file can neither hide bytes nor multiply them. */
function checkRanges(op: string, source: Source, { entries, base }: Header): void {
  const ranges = entries.map(([name, { data_offsets: range }]) => ({ name, start: range[0], end: range[1] }));
  let covered = 0;
  for (const { name, start, end } of ranges.sort((a, b) => a.start - b.start || a.end - b.end)) {
    if (start !== covered || end < start) {
      throw damaged(
        op,
        source,
        `tensor ${show(name)} has the range ${show([start, end])}, which should start at ${covered}`,
      );
    }
    covered = end;
  }
  checkReaches(op, source, "data", base + covered);
  if (base + covered < source.size) throw damaged(op, source, `${source.size - base - covered} bytes follow its data`);
}

/** The array that an entry describes, or nothing if no tensor can hold its elements. */
function arrayOf(op: string, source: Source, base: number, [name, entry]: Entry): FileArray | undefined {
  const { type, shape } = meaningOf(entry);
  if (type === undefined) return undefined;
  const [start, end] = entry.data_offsets;
  const array = { label: `tensor ${show(name)}`, type, shape, start: base + start };
  if (byteLengthOf(array) !== end - start) {
    const needs = `${type} ${show(shape)} needs ${byteLengthOf(array)}`;
    throw damaged(op, source, `${array.label} has a range of ${end - start} bytes, but its shape ${needs}`);
  }
  checkSize(op, array);
  return array;
}

async function refuseEntry(op: string, { label }: Source, [name, { dtype }]: Entry): Promise<never> {
  const cause = `tensor ${show(name)} in ${label} is ${show(dtype)}, which is not supported`;
  throw new UnsupportedArray(op, `${cause}; convert it before saving, or leave it out with { names }`);
}

/** @internal Reads the entries of `header` that `isWanted`, once all of them are known to be sound. */
export async function addEntries(
  reading: Reading,
  source: Source,
  header: Header,
  isWanted: (name: string) => boolean,
  add: Add,
): Promise<void> {
  const { op } = reading;
  const entries = header.entries.filter(([name]) => isWanted(name));
  const arrays = entries.map((entry) => arrayOf(op, source, header.base, entry));
  checkRanges(op, source, header);
  for (const [i, entry] of entries.entries()) {
    const array = arrays[i];
    await add(entry[0], () => (array ? readMember(reading, source, array) : refuseEntry(op, source, entry)));
  }
}

/** The tensors in a .safetensors file. */
export async function safetensorsFrom(reading: Reading, source: Source): Promise<NamedTensors> {
  const { op, names } = reading;
  const header = await safetensorsHeader(op, source);
  const present = header.entries.map(([name]) => name);
  checkNames(op, source.label, names ?? [], present);
  return collect(reading, (add) => addEntries(reading, source, header, (name) => names?.has(name) ?? true, add));
}

/** @internal */
export function entryInfo([name, entry]: Entry): TensorInfo {
  const { type, shape } = meaningOf(entry);
  return { name, shape, dtype: type && dtypeOf(type), storedAs: entry.dtype };
}

/** What a .safetensors file holds, for which `source` need not go on to the data. */
export async function safetensorsInfo(op: string, source: Source): Promise<TensorInfo[]> {
  return (await safetensorsHeader(op, source)).entries.map(entryInfo);
}

/**
 * How a `.safetensors` file is written.
 * @category Files
 */
export interface SafetensorsOptions {
  /** Text to carry beside the tensors, such as the `{ format: "pt" }` that marks PyTorch's layouts. */
  readonly metadata?: Readonly<Metadata> | undefined;
}

const WRITE_OPTIONS = { metadata: optional(parser<Metadata>("an object of strings", isMetadata)) };

/** A .safetensors file of `tensors`. */
export async function safetensorsParts(op: string, tensors: unknown, options: unknown): Promise<Parts> {
  const { metadata } = parseOptions(op, WRITE_OPTIONS, options);
  const entries = [...flatten(op, tensors)];
  if (entries.some(([name]) => name === METADATA)) {
    throw new TensorError(op, `the format reserves the name ${show(METADATA)}; give the tensor another`);
  }
  const described = entries.map(([name, tensor]) => ({ name, tensor, width: DTYPES[tensor.dtype].bytes, range: [0] }));
  // With the widest elements first, every tensor is aligned.
  const laidOut = described.toSorted((a, b) => b.width - a.width);
  let end = 0;
  for (const entry of laidOut) {
    entry.range = [end, end + entry.tensor.numel * entry.width];
    end = entry.range[1];
  }
  const fields = described.map(({ name, tensor, range }) => [name, { ...entryFor(tensor), data_offsets: range }]);
  const json = new TextEncoder().encode(JSON.stringify({ [METADATA]: metadata, ...Object.fromEntries(fields) }));
  const length = 8 * Math.ceil(json.length / 8);
  checkHeaderLength(op, "the file", length, FILE_LIMITS.safetensorsHeader);
  const header = new Uint8Array(LENGTH_BYTES + length).fill(" ".charCodeAt(0));
  viewOf(header).setBigUint64(0, BigInt(length), true);
  header.set(json, LENGTH_BYTES);
  return [header, ...(await Promise.all(laidOut.map(({ tensor }) => bytesOf(op, tensor))))];
}

/**
 * Reads a `.safetensors` file. `U16` widens to `int32`, `U32` and `U64` to `int64`, and 8-bit floats to `float32`.
 * An entry that no tensor can hold throws only when its property is read.
 *
 * @example
 * ```ts
 * import { readSafetensors, writeSafetensors } from "stridewise/io";
 *
 * const file = await writeSafetensors({ weight: sw.ones([4, 2], { dtype: "bfloat16" }) });
 * const { weight } = await readSafetensors(file, { dtype: "float32" });
 * console.log(weight.dtype, weight.shape); // float32 [4, 2]
 * ```
 * @throws {@link TensorError} if the file is truncated, damaged or past a limit, one of `names` is missing or
 * cannot be a tensor, or `dtype` would change an integer.
 * @category Files
 */
export async function readSafetensors(bytes: Bytes, options?: ReadNamedOptions): Promise<NamedTensors> {
  const op = "readSafetensors";
  const source = inMemory(op, bytes);
  return safetensorsFrom(await beginReading(op, parseOptions(op, READ_NAMED_OPTIONS, options)), source);
}

/**
 * The metadata of a `.safetensors` file, or `{}`. `bytes` need only reach to the end of the header.
 *
 * @example
 * ```ts
 * import { readSafetensorsMetadata, writeSafetensors } from "stridewise/io";
 *
 * const file = await writeSafetensors({ bias: sw.zeros([2]) }, { metadata: { epoch: "3" } });
 * console.log(await readSafetensorsMetadata(file)); // { epoch: "3" }
 * ```
 * @throws {@link TensorError} if the header is truncated, damaged or past {@link FILE_LIMITS}.
 * @category Files
 */
export async function readSafetensorsMetadata(bytes: Bytes): Promise<Metadata> {
  const op = "readSafetensorsMetadata";
  return (await safetensorsHeader(op, inMemory(op, bytes))).metadata;
}

/**
 * A `.safetensors` file of the values that `tensors` have at the call. They may be nested in objects, arrays, Maps and
 * instances, and are named by their paths, as in `layers.0.weight`. Tensors that share a storage are each written in full.
 *
 * @example
 * ```ts
 * import { writeSafetensors } from "stridewise/io";
 *
 * const weight = sw.ones([4, 2]);
 * const file = await writeSafetensors({ weight, tied: weight.T }, { metadata: { format: "pt" } });
 * console.log(file.length % 8); // 0
 * ```
 * @throws {@link TensorError} if `tensors` holds other data, a tensor is named `__metadata__`, or a value of `metadata` is not a string.
 * @category Files
 */
export async function writeSafetensors(
  tensors: object,
  options?: SafetensorsOptions,
): Promise<Uint8Array<ArrayBuffer>> {
  return joined("writeSafetensors", await safetensorsParts("writeSafetensors", tensors, options));
}
