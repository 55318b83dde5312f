// Zip's CRC-32. fflate's own takes a byte at a time, which would be most of the time that reading a .npz takes.

import { viewOf } from "./source.js";

/** Entry `256·n + byte` is the remainder of that byte with n zero bytes after it. */
const TABLE = new Int32Array(16 * 256);
for (let i = 0; i < TABLE.length; i++) {
  let remainder = i < 256 ? i : TABLE[i - 256];
  for (let bit = 0; bit < 8; bit++) remainder = (remainder >>> 1) ^ (remainder & 1 ? 0xedb88320 : 0);
  TABLE[i] = remainder;
}

/** The remainder of `word` with `after` zero bytes after it. */
const remainderOf = (table: Int32Array, word: number, after: number): number =>
  table[256 * (after + 3) + (word & 255)] ^
  table[256 * (after + 2) + ((word >>> 8) & 255)] ^
  table[256 * (after + 1) + ((word >>> 16) & 255)] ^
  table[256 * after + (word >>> 24)];

export function checksumOf(bytes: Uint8Array): number {
  // Bundling makes TABLE a variable, which the loop would fetch and check at every use.
  const table = TABLE;
  const view = viewOf(bytes);
  let crc = -1;
  let at = 0;
  for (const last = bytes.length - 16; at <= last; at += 16) {
    crc =
      remainderOf(table, view.getInt32(at + 12, true), 0) ^
      remainderOf(table, view.getInt32(at + 8, true), 4) ^
      remainderOf(table, view.getInt32(at + 4, true), 8) ^
      remainderOf(table, view.getInt32(at, true) ^ crc, 12);
  }
  for (; at < bytes.length; at++) crc = TABLE[(crc ^ bytes[at]) & 255] ^ (crc >>> 8);
  return ~crc >>> 0;
}
