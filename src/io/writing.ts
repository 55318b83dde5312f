// What all writers share. A file is made as a list of parts, so that saving never needs it in one piece.

import { messageOf, TensorError } from "../core/errors.js";
import type { Tensor } from "../core/tensor.js";
import { download } from "../core/transfer.js";

/** The pieces of a file, in order. */
export type Parts = readonly Uint8Array[];

/** The values that `tensor` has at the call, row-major and little-endian. */
export async function bytesOf(op: string, tensor: Tensor): Promise<Uint8Array> {
  const { buffer, byteOffset, byteLength } = await download(op, tensor, tensor.dtype);
  return new Uint8Array(buffer, byteOffset, byteLength);
}

/** Room for a whole file. */
export function allocateFile(op: string, size: number): Uint8Array<ArrayBuffer> {
  try {
    return new Uint8Array(size);
  } catch (cause) {
    const remedy = "use several files, or in Node, load and save with .safetensors";
    throw new TensorError(op, `no Uint8Array can hold ${size} bytes (${messageOf(cause)}); ${remedy}`, { cause });
  }
}

export function joined(op: string, parts: Parts): Uint8Array<ArrayBuffer> {
  const file = allocateFile(
    op,
    parts.reduce((size, part) => size + part.length, 0),
  );
  let at = 0;
  for (const part of parts) {
    file.set(part, at);
    at += part.length;
  }
  return file;
}
