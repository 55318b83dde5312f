// What a file holds, from its headers alone.

import { NPY_SIGNATURE, npyInfo } from "./npy.js";
import { npzInfo } from "./npz.js";
import type { TensorInfo } from "./reading.js";
import { SAFETENSORS_START, safetensorsInfo } from "./safetensors.js";
import type { Bytes, Source } from "./source.js";
import { inMemory, misidentified, peek } from "./source.js";

/** The entries of a file, whose format is told by its first bytes. */
export async function infoFrom(op: string, source: Source): Promise<TensorInfo[]> {
  const head = await peek(source);
  if (head.startsWith(NPY_SIGNATURE)) return [await npyInfo(op, source)];
  if (SAFETENSORS_START.test(head)) return safetensorsInfo(op, source);
  if (head.startsWith("PK")) return npzInfo(op, source);
  throw misidentified(op, source, ".npy, .npz or .safetensors", head);
}

/**
 * The name, shape and dtype of each tensor in a `.npy`, `.npz` or `.safetensors` file, without making any. Except for
 * a `.npz`, `bytes` need only reach to the end of the header.
 *
 * @example
 * ```ts
 * import { readInfo, writeNpz } from "stridewise/io";
 *
 * const [{ name, shape, dtype }] = await readInfo(await writeNpz({ images: sw.zeros([8, 4]) }));
 * console.log(name, shape, dtype); // images [8, 4] float32
 * ```
 * @throws {@link TensorError} if the file is of another format, or a header is truncated or damaged.
 * @category Files
 */
export async function readInfo(bytes: Bytes): Promise<TensorInfo[]> {
  return infoFrom("readInfo", inMemory("readInfo", bytes));
}
