// NumPy's .npz: a zip archive with a .npy file for each name.

import type { UnzipFileInfo, Unzipped } from "fflate";
import { unzipSync, zipSync } from "fflate";
import { DTYPES } from "../core/dtypes.js";
import { messageOf, show, TensorError } from "../core/errors.js";
import { flag, optional, parseOptions } from "../ops/framework/parsers.js";
import { LIMITS } from "../views/shape.js";
import { checksumOf, statedChecksums } from "./checksums.js";
import { npyFrom, npyHeader } from "./npy.js";
import type { NamedTensors, Reading, ReadNamedOptions } from "./reading.js";
import { beginReading, checkNames, READ_NAMED_OPTIONS, readEach } from "./reading.js";
import type { Bytes, Source } from "./source.js";
import { damaged, FILE_LIMITS, inMemory, misidentified, peek } from "./source.js";
import { bytesOf, entriesOf, joined } from "./writing.js";

const SUFFIX = ".npy";
const STORED = 0;

const nameOf = (entry: UnzipFileInfo): string => entry.name.slice(0, -SUFFIX.length);

/** An archive that was packed again by hand may also hold folders, notes, and macOS's shadow of each file. */
const isArray = ({ name }: UnzipFileInfo): boolean => name.endsWith(SUFFIX) && !name.startsWith("__MACOSX/");

function checkTotal(op: string, total: number, remedy: string): void {
  if (total <= FILE_LIMITS.npz) return;
  throw new TensorError(op, `${total} bytes of arrays pass the limit of ${FILE_LIMITS.npz} for a .npz; ${remedy}`);
}

/** The entries to unpack, once they are known to be within the limits. */
function choose({ op, names }: Reading, source: Source, entries: readonly UnzipFileInfo[]): UnzipFileInfo[] {
  const arrays = entries.filter(isArray);
  if (arrays.length === 0 && entries.length > 0) {
    const cause = `${source.label} holds no .npy file, only ${show(entries.map(({ name }) => name))}`;
    throw new TensorError(op, `${cause}; if torch.save wrote it, save it as .safetensors`);
  }
  checkNames(op, source, names ?? [], arrays.map(nameOf));
  const chosen = arrays.filter((entry) => names?.has(nameOf(entry)) ?? true);
  let total = 0;
  for (const entry of chosen) {
    const size = entry.compression === STORED ? entry.size : entry.originalSize;
    if (size > LIMITS.bytes + FILE_LIMITS.npyHeader) {
      const cause = `${show(entry.name)} unpacks to ${size} bytes, past the limit of ${LIMITS.bytes} a tensor`;
      throw new TensorError(op, `${cause}; save it in pieces`);
    }
    total += size;
  }
  checkTotal(op, total, "read a few at a time, with { names }");
  return chosen;
}

/** The .npy files that `reading` asks for, by their names in the archive. */
function unpack(reading: Reading, source: Source, archive: Uint8Array): Unzipped {
  const entries: UnzipFileInfo[] = [];
  const list = (entry: UnzipFileInfo): false => {
    entries.push(entry);
    return false;
  };
  unzipSync(archive, { filter: list });
  const chosen = new Set(choose(reading, source, entries).map(({ name }) => name));
  const files = unzipSync(archive, { filter: ({ name }) => chosen.has(name) });
  if (chosen.size === 0) return files;
  // One wrong bit in a compressed entry can spoil all that follows it. Of equal names the last counts, as in NumPy.
  const checksums = statedChecksums(archive, entries.length);
  for (const [name, i] of new Map(entries.map((entry, place) => [entry.name, place]))) {
    if (!chosen.has(name) || entries[i].compression === STORED || checksumOf(files[name]) === checksums[i]) continue;
    throw damaged(reading.op, source, `${show(name)} does not match its checksum`);
  }
  return files;
}

/** The tensors in a .npz file. */
export async function npzFrom(reading: Reading, source: Source): Promise<NamedTensors> {
  const { op } = reading;
  const head = await peek(source);
  if (!head.startsWith("PK")) throw misidentified(op, source, ".npz", head);
  let files: Unzipped;
  try {
    files = unpack(reading, source, await source.read(0, source.size));
  } catch (cause) {
    if (cause instanceof TensorError) throw cause;
    const remedy = "copy it again, or save it with numpy.savez or numpy.savez_compressed";
    const reason = `${source.label} is truncated or damaged, and cannot be unpacked (${messageOf(cause)}); ${remedy}`;
    throw new TensorError(op, reason, { cause });
  }
  const paths = Object.keys(files).map((path) => [path.slice(0, -SUFFIX.length), path] as const);
  return readEach(paths, (path) => {
    const entry = inMemory(op, files[path], `${show(path)} in ${source.label}`);
    delete files[path];
    return npyFrom(reading, entry);
  });
}

/**
 * How a `.npz` file is written.
 * @category Files
 */
export interface NpzOptions {
  /** Deflates each array, as `numpy.savez_compressed` does. By default, false. */
  readonly compress?: boolean;
}

/** A .npz file of `tensors`. */
export async function npzBytes(op: string, tensors: unknown, options: unknown): Promise<Uint8Array<ArrayBuffer>> {
  const { compress } = parseOptions(op, { compress: optional(flag, false) }, options);
  const arrays = entriesOf(op, tensors).map(([name, tensor]) => ({ name, tensor, header: npyHeader(op, tensor) }));
  const sizes = arrays.map(({ tensor, header }) => header.length + tensor.numel * DTYPES[tensor.dtype].bytes);
  checkTotal(
    op,
    sizes.reduce((total, size) => total + size, 0),
    "use .safetensors",
  );
  const files = await Promise.all(
    arrays.map(async ({ name, tensor, header }) => [name + SUFFIX, joined(op, [header, await bytesOf(op, tensor)])]),
  );
  try {
    // The earliest date that zip has, as NumPy writes it, so that equal tensors make equal files.
    const archive = zipSync(Object.fromEntries(files), { level: compress ? 6 : 0, mtime: new Date(1980, 0, 1) });
    return archive as Uint8Array<ArrayBuffer>;
  } catch (cause) {
    throw new TensorError(op, `the archive cannot be packed (${messageOf(cause)}); use .safetensors`, { cause });
  }
}

/**
 * Reads a NumPy `.npz` archive, compressed or not. Each array is read as by {@link readNpy}.
 *
 * @example
 * ```ts
 * import { readNpz, writeNpz } from "stridewise/io";
 *
 * const file = await writeNpz({ images: sw.zeros([8, 4]), labels: sw.arange(8) });
 * const { labels } = await readNpz(file, { names: ["labels"] });
 * console.log(labels.shape); // [8]
 * ```
 * @throws {@link TensorError} if the archive is truncated, damaged or past a limit, it lacks one of `names`, or
 * {@link readNpy} would refuse an array that is asked for.
 * @category Files
 */
export async function readNpz(bytes: Bytes, options?: ReadNamedOptions): Promise<NamedTensors> {
  const op = "readNpz";
  const source = inMemory(op, bytes);
  return npzFrom(await beginReading(op, parseOptions(op, READ_NAMED_OPTIONS, options)), source);
}

/**
 * A NumPy `.npz` archive of the values that `tensors` have at the call.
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
export function writeNpz(tensors: Readonly<NamedTensors>, options?: NpzOptions): Promise<Uint8Array<ArrayBuffer>> {
  return npzBytes("writeNpz", tensors, options);
}
