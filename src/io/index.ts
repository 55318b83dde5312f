/**
 * `.npy`, `.npz` and `.safetensors` files, on bytes.
 * @module stridewise/io
 */

// The tensors that readers give need their methods and backends, which the main entry installs.
import "../index.js";

export { readInfo } from "./info.js";
export { unflatten } from "./nesting.js";
export { readNpy, writeNpy } from "./npy.js";
export { type NpzOptions, readNpz, writeNpz } from "./npz.js";
export type { NamedTensors, ReadNamedOptions, ReadOptions, TensorInfo } from "./reading.js";
export {
  type Metadata,
  readSafetensors,
  readSafetensorsMetadata,
  type SafetensorsOptions,
  writeSafetensors,
} from "./safetensors.js";
export { type ReadShard, readSafetensorsShards } from "./shards.js";
export { type Bytes, FILE_LIMITS } from "./source.js";
