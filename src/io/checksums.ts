// fflate computes a zip entry's CRC-32 when it packs one, but does not compare it when it unpacks one.

import { ZipPassThrough } from "fflate";
import { viewOf } from "./source.js";

const END_OF_DIRECTORY = 0x06054b50;
const ZIP64_LOCATOR = 0x07064b50;

/** The checksums that an archive states, in the order of its entries. fflate must have accepted the archive. */
export function statedChecksums(archive: Uint8Array, count: number): number[] {
  const view = viewOf(archive);
  const short = (at: number): number => view.getUint16(at, true);
  const word = (at: number): number => view.getUint32(at, true);
  const long = (at: number): number => Number(view.getBigUint64(at, true));
  let end = archive.length - 22;
  while (word(end) !== END_OF_DIRECTORY) end--;
  let at = word(end - 20) === ZIP64_LOCATOR ? long(long(end - 12) + 48) : word(end + 16);
  return Array.from({ length: count }, () => {
    const checksum = word(at + 16);
    at += 46 + short(at + 28) + short(at + 30) + short(at + 32);
    return checksum;
  });
}

export function checksumOf(bytes: Uint8Array): number {
  const entry = new ZipPassThrough("");
  entry.ondata = () => {};
  entry.push(bytes, true);
  return entry.crc >>> 0;
}
