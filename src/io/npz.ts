// NumPy's .npz: a zip archive with a .npy file for each name.

import { zipSync } from "fflate";
import { DTYPES } from "../core/dtypes.js";
import { messageOf, show, TensorError } from "../core/errors.js";
import { flag, optional, parseOptions } from "../ops/framework/parsers.js";
import { LIMITS } from "../views/shape.js";
import type { Entry } from "./archive.js";
import { listArchive, unpack, unpackStart } from "./archive.js";
import { flatten } from "./nesting.js";
import { npyFrom, npyHeader, npyInfo } from "./npy.js";
import type { NamedTensors, Reading, ReadNamedOptions, TensorInfo } from "./reading.js";
import { beginReading, checkNames, collect, READ_NAMED_OPTIONS } from "./reading.js";
import type { Bytes, Source } from "./source.js";
import { FILE_LIMITS, inMemory, misidentified, peek } from "./source.js";
import { bytesOf, joined } from "./writing.js";

const SUFFIX = ".npy";

/** An archive that was packed again by hand may also hold folders, notes, and macOS's shadow of each file. */
const isArray = ({ name }: Entry): boolean => name.endsWith(SUFFIX) && !name.startsWith("__MACOSX/");

function checkTotal(op: string, sizes: readonly number[], limit: number, remedy: string): void {
  const total = sizes.reduce((sum, size) => sum + size, 0);
  if (total <= limit) return;
  throw new TensorError(op, `${total} bytes of arrays exceed the limit of ${limit} for a .npz; ${remedy}`);
}

/** The archive's entries, by the names of their arrays. */
async function arraysIn(op: string, source: Source): Promise<Map<string, Entry>> {
  const head = await peek(source);
  if (!head.startsWith("PK")) throw misidentified(op, source, ".npz", head);
  const entries = await listArchive(op, source);
  // Of equal names the last counts, as in NumPy.
  const arrays = new Map(entries.filter(isArray).map((entry) => [entry.name.slice(0, -SUFFIX.length), entry]));
  if (arrays.size === 0 && entries.length > 0) {
    const cause = `${source.label} holds no .npy file, only ${show(entries.map(({ name }) => name))}`;
    throw new TensorError(op, `${cause}; if torch.save wrote it, save it as .safetensors`);
  }
  return arrays;
}

/** The entries to unpack, once they are known to be within the limits. */
function choose({ op, names }: Reading, source: Source, arrays: ReadonlyMap<string, Entry>): [string, Entry][] {
  checkNames(op, source.label, names ?? [], [...arrays.keys()]);
  const chosen = [...arrays].filter(([name]) => names?.has(name) ?? true);
  const sizes = chosen.map(([, { name, size }]) => {
    if (size <= LIMITS.bytes + FILE_LIMITS.npyHeader) return size;
    const cause = `${show(name)} unpacks to ${size} bytes, past the limit of ${LIMITS.bytes} for a tensor`;
    throw new TensorError(op, `${cause}; save it in pieces`);
  });
  checkTotal(op, sizes, Math.max(FILE_LIMITS.npz, source.size), "read a few at a time, with { names }");
  return chosen;
}

const labelOf = ({ label }: Source, { name }: Entry): string => `${show(name)} in ${label}`;

/** The tensors in a .npz file. */
export async function npzFrom(reading: Reading, source: Source): Promise<NamedTensors> {
  const { op } = reading;
  const chosen = choose(reading, source, await arraysIn(op, source));
  return collect(reading, async (add) => {
    for (const [name, entry] of chosen) {
      const file = inMemory(op, await unpack(op, source, entry));
      await add(name, () => npyFrom(reading, { ...file, label: labelOf(source, entry), inArchive: true }));
    }
  });
}

/** What a .npz file holds. Only the headers of its arrays are unpacked. */
export async function npzInfo(op: string, source: Source): Promise<TensorInfo[]> {
  const infos: TensorInfo[] = [];
  for (const [name, entry] of await arraysIn(op, source)) {
    const read: Source["read"] = async (start, length) =>
      (await unpackStart(op, source, entry, start + length)).subarray(start);
    infos.push(await npyInfo(op, { label: labelOf(source, entry), size: entry.size, read }, name));
  }
  return infos;
}

/**
 * How a `.npz` file is written.
 * @category Files
 */
export interface NpzOptions {
  /** Deflates each array, as `numpy.savez_compressed` does. By default, false. */
  readonly compress?: boolean | undefined;
}

/** A .npz file of `tensors`. */
export async function npzBytes(op: string, tensors: unknown, options: unknown): Promise<Uint8Array<ArrayBuffer>> {
  const { compress } = parseOptions(op, { compress: optional(flag, false) }, options);
  const arrays = [...flatten(op, tensors)].map(([name, tensor]) => ({ name, tensor, header: npyHeader(op, tensor) }));
  const sizes = arrays.map(({ tensor, header }) => header.length + tensor.numel * DTYPES[tensor.dtype].bytes);
  checkTotal(op, sizes, FILE_LIMITS.npz, "use .safetensors");
  const files = await Promise.all(
    arrays.map(async ({ name, tensor, header }) => [name + SUFFIX, joined(op, [header, await bytesOf(op, tensor)])]),
  );
  try {
    // The earliest date that zip has, as NumPy writes it, so that equal tensors make equal files.
    const archive = zipSync(Object.fromEntries(files), { level: compress ? 6 : 0, mtime: new Date(1980, 0, 1) });
    // fflate writes no zip64, and zip's own records can push the places of the last files past 32 bits.
    if (archive.length > FILE_LIMITS.npz) throw new Error(`it has ${archive.length} bytes`);
    return archive as Uint8Array<ArrayBuffer>;
  } catch (cause) {
    throw new TensorError(op, `the archive cannot be packed (${messageOf(cause)}); use .safetensors`, { cause });
  }
}

/**
 * Reads a NumPy `.npz` archive, compressed or not. Each array is read as by {@link readNpy}. An entry that
 * no tensor can hold, such as strings, throws only when its property is read.
 *
 * @example
 * ```ts
 * import { readNpz, writeNpz } from "stridewise/io";
 *
 * const file = await writeNpz({ images: sw.zeros([8, 4]), labels: sw.arange(8) });
 * const { labels } = await readNpz(file, { names: ["labels"] });
 * console.log(labels.shape); // [8]
 * ```
 * @throws {@link TensorError} if the archive is truncated, damaged or past a limit, one of `names` is missing or
 * cannot be a tensor, or `dtype` would change an integer.
 * @category Files
 */
export async function readNpz(bytes: Bytes, options?: ReadNamedOptions): Promise<NamedTensors> {
  const op = "readNpz";
  const source = inMemory(op, bytes);
  return npzFrom(await beginReading(op, parseOptions(op, READ_NAMED_OPTIONS, options)), source);
}

/**
 * A NumPy `.npz` archive of the values that `tensors` have at the call. They may be nested, as for
 * {@link writeSafetensors}.
 *
 * @example
 * ```ts
 * import { writeNpz } from "stridewise/io";
 *
 * const file = await writeNpz({ mask: sw.zeros([1000]) }, { compress: true });
 * console.log(file.length < 4000); // true
 * ```
 * @throws {@link TensorError} for `bfloat16`, which NumPy lacks, or past {@link FILE_LIMITS}.
 * @category Files
 */
export function writeNpz(tensors: object, options?: NpzOptions): Promise<Uint8Array<ArrayBuffer>> {
  return npzBytes("writeNpz", tensors, options);
}
