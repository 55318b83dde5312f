// One entry of a zip archive at a time. fflate's unzip needs the whole archive in memory and compares no checksum,
// and zip.js is several times slower on stored arrays. So the directory is read here, and fflate inflates.

import { Inflate, inflateSync } from "fflate";
import { messageOf, show, TensorError } from "../core/errors.js";
import { checksumOf } from "./crc.js";
import type { Source } from "./source.js";
import { viewOf } from "./source.js";
import { allocateFile, joined } from "./writing.js";

const END = { signature: 0x06054b50, length: 22, longestComment: 0xffff };
const ZIP64_LOCATOR = { signature: 0x07064b50, length: 20 };
const ZIP64_END = { signature: 0x06064b50, length: 56 };
const LISTING = { signature: 0x02014b50, length: 46 };
const LOCAL_HEADER = { signature: 0x04034b50, length: 30 };
const [STORED, DEFLATED] = [0, 8];
/** How much is inflated at a time in search of a header. It may grow a thousandfold. */
const PIECE_BYTES = 512;

/** What an archive's directory says of one file. */
export interface Entry {
  readonly name: string;
  /** Its bytes once unpacked. */
  readonly size: number;
  readonly packedSize: number;
  /** Where its local header lies. */
  readonly start: number;
  readonly method: number;
  readonly encrypted: boolean;
  readonly checksum: number;
}

/** Little-endian fields, by their place in a record. */
type Fields = Record<"short" | "word" | "long", (at: number) => number>;

function fieldsOf(bytes: Uint8Array): Fields {
  const view = viewOf(bytes);
  return {
    short: (at) => view.getUint16(at, true),
    word: (at) => view.getUint32(at, true),
    long: (at) => Number(view.getBigUint64(at, true)),
  };
}

function recordOf(bytes: Uint8Array, { signature }: typeof LISTING): Fields {
  const fields = fieldsOf(bytes);
  if (fields.word(0) !== signature) throw new Error("a record is not where its directory says");
  return fields;
}

async function range(source: Source, start: number, length: number): Promise<Uint8Array> {
  if (start + length > source.size) throw new Error("a record runs past its end");
  return source.read(start, length);
}

async function directoryOf(source: Source): Promise<Uint8Array> {
  const length = Math.min(source.size, ZIP64_LOCATOR.length + END.length + END.longestComment);
  const { word, long } = fieldsOf(await source.read(source.size - length, length));
  let end = length - END.length;
  while (end >= 0 && word(end) !== END.signature) end--;
  if (end < 0) throw new Error("it has no directory");
  const locator = end - ZIP64_LOCATOR.length;
  if (locator < 0 || word(locator) !== ZIP64_LOCATOR.signature) return range(source, word(end + 16), word(end + 12));
  const wide = recordOf(await range(source, long(locator + 8), ZIP64_END.length), ZIP64_END);
  return range(source, wide.long(48), wide.long(40));
}

/** `values`, with each that is all ones replaced by the next of zip64's field among `extras`. */
function widened(values: readonly number[], extras: Uint8Array): number[] {
  if (!values.includes(0xffffffff)) return [...values];
  const { short, long } = fieldsOf(extras);
  let at = 0;
  while (short(at) !== 1) at += 4 + short(at + 2);
  let taken = 0;
  return values.map((value) => (value === 0xffffffff ? long(at + 4 + 8 * taken++) : value));
}

function* entriesIn(directory: Uint8Array): Generator<Entry> {
  for (let rest = directory; rest.length > 0; ) {
    const { short, word } = recordOf(rest, LISTING);
    const extras = LISTING.length + short(28);
    const comment = extras + short(30);
    if (comment + short(32) > rest.length) throw new Error("its directory is cut short");
    const [size, packedSize, start] = widened([word(24), word(20), word(42)], rest.subarray(extras, comment));
    const name = new TextDecoder("utf-8", { ignoreBOM: true }).decode(rest.slice(LISTING.length, extras));
    yield { name, size, packedSize, start, method: short(10), encrypted: (short(8) & 1) === 1, checksum: word(16) };
    rest = rest.subarray(comment + short(32));
  }
}

/** Where the packed bytes of `entry` begin. */
async function locate(op: string, source: Source, entry: Entry): Promise<number> {
  const { name, start, method } = entry;
  if (entry.encrypted || (method !== STORED && method !== DEFLATED)) {
    const cause = entry.encrypted ? "is encrypted" : `is packed by zip's method ${method}`;
    throw new TensorError(op, `${show(name)} in ${source.label} ${cause}; pack it again, stored or deflated`);
  }
  const { short } = recordOf(await range(source, start, LOCAL_HEADER.length), LOCAL_HEADER);
  return start + LOCAL_HEADER.length + short(26) + short(28);
}

async function contentsOf(op: string, source: Source, entry: Entry): Promise<Uint8Array> {
  const { name, size, method } = entry;
  const packed = await range(source, await locate(op, source, entry), entry.packedSize);
  const bytes = method === STORED ? packed : inflateSync(packed, { out: allocateFile(op, size) });
  if (bytes.length === size && checksumOf(bytes) === entry.checksum) return bytes;
  throw new Error(`${show(name)} does not match its checksum`);
}

async function beginningOf(op: string, source: Source, entry: Entry, length: number): Promise<Uint8Array> {
  const start = await locate(op, source, entry);
  if (entry.method === STORED) return range(source, start, length);
  const pieces: Uint8Array[] = [];
  let unpacked = 0;
  const inflater = new Inflate((piece) => {
    pieces.push(piece);
    unpacked += piece.length;
  });
  for (let at = 0; unpacked < length; at += PIECE_BYTES) {
    if (at >= entry.packedSize) throw new Error(`${show(entry.name)} is shorter than its directory says`);
    const left = entry.packedSize - at;
    inflater.push(await range(source, start + at, Math.min(PIECE_BYTES, left)), left <= PIECE_BYTES);
  }
  return joined(op, pieces).subarray(0, length);
}

function refuse(op: string, { label }: Source, cause: unknown): never {
  if (cause instanceof TensorError) throw cause;
  const remedy = "copy it again, or save it with numpy.savez or numpy.savez_compressed";
  throw new TensorError(op, `${label} is truncated or damaged (${messageOf(cause)}); ${remedy}`, { cause });
}

/** The files in an archive. */
export function listArchive(op: string, source: Source): Promise<Entry[]> {
  return directoryOf(source)
    .then((directory) => [...entriesIn(directory)])
    .catch((cause) => refuse(op, source, cause));
}

/** The bytes of `entry`, which the caller must not change. */
export function unpack(op: string, source: Source, entry: Entry): Promise<Uint8Array> {
  return contentsOf(op, source, entry).catch((cause) => refuse(op, source, cause));
}

/** The first `length` bytes of `entry`, without unpacking the rest, and so without its checksum. */
export function unpackStart(op: string, source: Source, entry: Entry, length: number): Promise<Uint8Array> {
  return beginningOf(op, source, entry, length).catch((cause) => refuse(op, source, cause));
}
