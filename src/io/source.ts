// The bytes that a reader works on, in memory or in a file, and what to say when they are not what was expected.

import { show, TensorError } from "../core/errors.js";

/**
 * A file's contents. They must stay as they are until the reader's promise settles.
 * @category Files
 */
export type Bytes = Uint8Array | ArrayBuffer | SharedArrayBuffer;

/**
 * The most that is read, in bytes: the header of a `.npy` and of a `.safetensors`, and all that one call unpacks
 * from or packs into a `.npz`, unless the archive itself is larger. Each tensor must also be within `LIMITS`.
 *
 * @example
 * ```ts
 * import { FILE_LIMITS } from "stridewise/io";
 *
 * console.log(FILE_LIMITS.npyHeader); // 65536
 * ```
 * @category Files
 */
export const FILE_LIMITS: Readonly<{ npyHeader: number; safetensorsHeader: number; npz: number }> = Object.freeze({
  npyHeader: 2 ** 16,
  safetensorsHeader: 100_000_000,
  npz: 2 ** 32 - 1,
});

/** Random access to a file. */
export interface Source {
  /** The file as messages name it. */
  readonly label: string;
  readonly size: number;
  /** Whether it is one of an archive's files, and so can be left out. */
  readonly inArchive?: boolean;
  /** Gives a range that lies within `size`, which the caller must not change. */
  read(start: number, length: number): Uint8Array | Promise<Uint8Array>;
}

/** `bytes` as a source. */
export function inMemory(op: string, bytes: unknown, label = "the file"): Source {
  const tag = (bytes as Bytes | undefined)?.[Symbol.toStringTag];
  if (tag !== "Uint8Array" && tag !== "ArrayBuffer" && tag !== "SharedArrayBuffer") {
    const remedy =
      typeof bytes === "string" ? "for a path, use load" : "pass the bytes, as await file.arrayBuffer() gives them";
    throw new TensorError(op, `expected a Uint8Array or an ArrayBuffer, but got ${show(bytes)}; ${remedy}`);
  }
  const given = bytes as Bytes;
  // Always a plain Uint8Array, since the `slice` of Node's Buffer makes no copy.
  const all = ArrayBuffer.isView(given)
    ? new Uint8Array(given.buffer, given.byteOffset, given.length)
    : new Uint8Array(given);
  return { label, size: all.length, read: (start, length) => all.subarray(start, start + length) };
}

/** Refuses a file that ends before `end`, which is where its `part` should end. */
export function checkReaches(op: string, { label, size }: Source, part: string, end: number): void {
  if (end <= size) return;
  throw new TensorError(op, `${label} is truncated: it has ${size} bytes, and its ${part} needs ${end}; copy it again`);
}

/** The error for a file that contradicts its format or itself. */
export function damaged(op: string, { label }: Source, cause: string): TensorError {
  return new TensorError(op, `${label} is damaged: ${cause}; copy or save it again`);
}

/** Refuses a header that is longer than `limit`. */
export function checkHeaderLength(op: string, label: string, length: number, limit: number): void {
  if (length <= limit) return;
  const cause = `${label} has a header of ${length} bytes, past the limit of ${limit}`;
  throw new TensorError(op, `${cause}; unless it is damaged, save less in one file`);
}

/** Up to `length` bytes from `start` on, one character a byte, for signatures to be matched against. */
export async function peek(source: Source, start = 0, length = 32): Promise<string> {
  return String.fromCharCode(...(await source.read(start, Math.min(length, source.size - start))));
}

/** UTF-8 as text. The decoder gets a copy, because browsers refuse to decode shared memory. */
export function textOf(bytes: Uint8Array): string {
  return new TextDecoder("utf-8", { fatal: true }).decode(bytes.slice());
}

export function viewOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}

const LOOKALIKES: readonly (readonly [RegExp, string])[] = [
  [/^$/, "it is empty; copy or save it again"],
  [/^version https:\/\/git-lfs/, "it is a Git LFS pointer; fetch the real file with git lfs pull"],
  [/^\s*<(!doctype|html|\?xml)/i, "it is a web page; download the raw file"],
  [
    /^(\xef\xbb\xbf)?\s*\{\s*"/,
    "it is JSON; if it is the index of a model's shards, use load or readSafetensorsShards",
  ],
  [/^\x93NUMPY/, "it is a .npy file; read it as one"],
  [/^PK\cC\cD/, "it is a zip archive; read it as .npz, or if torch.save wrote it, save it as .safetensors"],
  [/^\x80[\cB-\cE]/, "it is a pickle, which is never run; save the data with numpy.save or safetensors"],
  [/^.\x8b\cH/, "it is compressed with gzip; unpack it first"],
  [/^.{4}\0{4}\{/s, "it is a .safetensors file; read it as one"],
];

/** The error for a file that begins with `head`, and so is not of `format`. */
export function misidentified(op: string, { label }: Source, format: string, head: string): TensorError {
  const known = LOOKALIKES.find(([signature]) => signature.test(head));
  const cause = known?.[1] ?? `it begins with ${show(head)}; check where it came from`;
  return new TensorError(op, `${label} is not a ${format} file: ${cause}`);
}
