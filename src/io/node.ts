/**
 * `.npy`, `.npz` and `.safetensors` files: on bytes anywhere, and by path in Node.
 * @module stridewise/io
 */

import { extname } from "node:path";
import { fileURLToPath } from "node:url";
import { show, TensorError } from "../core/errors.js";
import type { Tensor } from "../core/tensor.js";
import type { Parsers } from "../ops/framework/parsers.js";
import { parseOptions } from "../ops/framework/parsers.js";
import { withFile } from "./disk.js";
import { resolveModel, shardsBeside } from "./folder.js";
import { infoFrom } from "./info.js";
import { npyFrom, npyParts } from "./npy.js";
import type { NpzOptions } from "./npz.js";
import { npzBytes, npzFrom } from "./npz.js";
import type { NamedTensors, Reading, ReadNamedOptions, ReadOptions, TensorInfo } from "./reading.js";
import { beginReading, READ_NAMED_OPTIONS, READ_OPTIONS } from "./reading.js";
import { replaceFile } from "./replace.js";
import type { Metadata, SafetensorsOptions } from "./safetensors.js";
import { safetensorsFrom, safetensorsHeader, safetensorsParts } from "./safetensors.js";
import { shardsFrom, shardsInfo } from "./shards.js";
import type { Source } from "./source.js";
import type { Parts } from "./writing.js";

export * from "./index.js";

interface Format {
  readonly readOptions: Parsers;
  read(reading: Reading, source: Source): Promise<Tensor | NamedTensors>;
  write(op: string, contents: unknown, options: unknown): Promise<Parts>;
}

const FORMATS = new Map<string, Format>([
  [".npy", { readOptions: READ_OPTIONS, read: npyFrom, write: npyParts }],
  [".npz", { readOptions: READ_NAMED_OPTIONS, read: npzFrom, write: async (...call) => [await npzBytes(...call)] }],
  [".safetensors", { readOptions: READ_NAMED_OPTIONS, read: safetensorsFrom, write: safetensorsParts }],
]);

function pathOf(op: string, path: unknown): string {
  if (typeof path === "string") return path;
  if (path instanceof URL && path.protocol === "file:") return fileURLToPath(path);
  throw new TensorError(
    op,
    `the first argument is ${show(path)}; give a path or a file: URL, or use a reader for bytes`,
  );
}

function formatOf(op: string, path: string): Format {
  const format = FORMATS.get(extname(path).toLowerCase());
  if (format !== undefined) return format;
  const remedy = /\.(pth?|ckpt|bin)$/i.test(path)
    ? "PyTorch's own files are pickles, so use .safetensors, which it writes with safetensors.torch.save_file"
    : `use one of ${show([...FORMATS.keys()])}`;
  throw new TensorError(op, `${JSON.stringify(path)} has no known extension; ${remedy}`);
}

const isIndex = (path: string): boolean => extname(path).toLowerCase() === ".json";

function shardedFormat(op: string, index: string): Omit<Format, "write"> {
  const read: Format["read"] = (reading, source) => shardsFrom(reading, source, shardsBeside(op, index));
  return { readOptions: READ_NAMED_OPTIONS, read };
}

/**
 * What {@link load} gives for a path of the type `P`. It may be either kind where the path's end is not known.
 * @category Files
 */
export type Loaded<P extends string | URL> = P extends string
  ? `${P}.npy` extends P
    ? Tensor | NamedTensors
    : Lowercase<P> extends `${string}.npy`
      ? Tensor
      : NamedTensors
  : Tensor | NamedTensors;

/**
 * Reads the file at `path`, in the format that its extension names: a tensor from `.npy`, and tensors by name from
 * `.npz` and `.safetensors`. The file may be over 2 GiB. `path` may also be the folder of a Hugging Face model, or its
 * `model.safetensors.index.json`. Only in Node.
 *
 * @example
 * ```ts
 * import { tmpdir } from "node:os";
 * import { load, save } from "stridewise/io";
 *
 * await save(`${tmpdir()}/eye.npy`, sw.eye(2));
 * console.log((await load(`${tmpdir()}/eye.npy`)).toArray()); // [[1, 0], [0, 1]]
 * ```
 * @throws {@link TensorError} if the extension is unknown, the file cannot be read, or its format's reader refuses it.
 * @category Files
 */
export function load(path: `${string}.npy`, options?: ReadOptions): Promise<Tensor>;
export function load<P extends string | URL>(path: P, options?: ReadNamedOptions): Promise<Loaded<P>>;
export async function load(path: string | URL, options?: ReadNamedOptions): Promise<Tensor | NamedTensors> {
  const op = "load";
  const file = resolveModel(op, pathOf(op, path));
  const { readOptions, read } = isIndex(file) ? shardedFormat(op, file) : formatOf(op, file);
  const reading = await beginReading(op, parseOptions(op, readOptions, options));
  return withFile(op, file, (source) => read(reading, source));
}

/**
 * The name, shape and dtype of each tensor at `path`, which may be anything that {@link load} takes. It reads only
 * headers. Only in Node.
 *
 * @example
 * ```ts
 * import { tmpdir } from "node:os";
 * import { loadInfo, save } from "stridewise/io";
 *
 * await save(`${tmpdir()}/layer.safetensors`, { weight: sw.zeros([4, 2]) });
 * const [{ name, shape, dtype }] = await loadInfo(`${tmpdir()}/layer.safetensors`);
 * console.log(name, shape, dtype); // weight [4, 2] float32
 * ```
 * @throws {@link TensorError} if the file cannot be read, is of another format, or has a damaged header.
 * @category Files
 */
export async function loadInfo(path: string | URL): Promise<TensorInfo[]> {
  const op = "loadInfo";
  const file = resolveModel(op, pathOf(op, path));
  return withFile(op, file, (source) =>
    isIndex(file) ? shardsInfo(op, source, shardsBeside(op, file)) : infoFrom(op, source),
  );
}

/**
 * The metadata of the `.safetensors` file at `path`, or `{}`. It reads no tensor. Only in Node.
 *
 * @example
 * ```ts
 * import { tmpdir } from "node:os";
 * import { loadMetadata, save } from "stridewise/io";
 *
 * await save(`${tmpdir()}/step.safetensors`, { bias: sw.zeros([2]) }, { metadata: { epoch: "3" } });
 * console.log(await loadMetadata(`${tmpdir()}/step.safetensors`)); // { epoch: "3" }
 * ```
 * @throws {@link TensorError} if the file cannot be read or is of another format, or `path` is a folder of several shards.
 * @category Files
 */
export async function loadMetadata(path: string | URL): Promise<Metadata> {
  const op = "loadMetadata";
  const file = resolveModel(op, pathOf(op, path));
  if (isIndex(file))
    throw new TensorError(op, `${show(file)} lists shards, which each have their own metadata; name one of them`);
  return (await withFile(op, file, (source) => safetensorsHeader(op, source))).metadata;
}

/**
 * Writes the values that `contents` has at the call to `path`, in the format that its extension names. It is one
 * tensor for `.npy`, and otherwise any nesting of tensors, as for {@link writeSafetensors}. If the save fails, a file
 * that was there stays whole. Saves to one path take effect in the order of their calls. Only in Node.
 *
 * @example
 * ```ts
 * import { tmpdir } from "node:os";
 * import { save } from "stridewise/io";
 *
 * await save(`${tmpdir()}/batch.npz`, { x: sw.ones([4, 2]), y: sw.arange(4) }, { compress: true });
 * ```
 * @throws {@link TensorError} if the extension is unknown, its format's writer refuses `contents` or `options`, or the
 * file cannot be written.
 * @category Files
 */
export async function save(
  path: string | URL,
  contents: Tensor | object,
  options?: NpzOptions | SafetensorsOptions,
): Promise<void> {
  const op = "save";
  const file = pathOf(op, path);
  await replaceFile(op, file, formatOf(op, file).write(op, contents, options));
}
