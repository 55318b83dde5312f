// The backend's buffers. Elements lie in them exactly as in a typed array, whatever their width.

import type { DType } from "../../../plugin.js";
import { DTYPES, Pressure, TensorError } from "../../../plugin.js";
import type { Health, Provenance } from "./health.js";
import { type Block, blockOf, Pool, TENSOR_USAGE } from "./pool.js";
import type { Stream } from "./stream.js";

/** The backend's handle for one storage. */
export interface DeviceBuffer extends Provenance {
  readonly dtype: DType;
  readonly bytes: number;
  readonly block: Block;
  /** A `"lent"` block is the backend's but known to other code; a `"borrowed"` one belongs to that code. */
  sharing: "private" | "lent" | "borrowed";
}

/** Hands out buffers. */
export class Memory {
  readonly pool: Pool;
  readonly pressure: Pressure;
  readonly #limits: GPUSupportedLimits;
  readonly #health: Health;

  constructor(device: GPUDevice, health: Health, stream: Stream, burstBytes: number) {
    this.pool = new Pool(device, health, TENSOR_USAGE, (action) => stream.afterSubmit(action));
    this.pressure = new Pressure(burstBytes);
    this.#limits = device.limits;
    this.#health = health;
  }

  allocate(dtype: DType, length: number): DeviceBuffer {
    const bytes = this.#checkedBytes(dtype, length);
    this.pressure.grow(bytes);
    return this.#handle(dtype, bytes, this.pool.take(bytes), "private");
  }

  /** A buffer for each of `sizes`, in bytes, or none if one is refused. */
  allocateAll(sizes: readonly number[]): DeviceBuffer[] {
    const buffers: DeviceBuffer[] = [];
    try {
      for (const bytes of sizes) buffers.push(this.allocate("uint8", bytes));
      return buffers;
    } catch (refusal) {
      this.freeAll(buffers);
      throw refusal;
    }
  }

  freeAll(buffers: readonly DeviceBuffer[]): void {
    for (const buffer of buffers) this.free(buffer);
  }

  /** A handle for the first `length` elements of someone else's `buffer`. */
  borrow(buffer: GPUBuffer, dtype: DType, length: number): DeviceBuffer {
    const bytes = this.#checkedBytes(dtype, length);
    const size = Math.min(this.pool.limit, buffer.size - (buffer.size % 4));
    return this.#handle(dtype, bytes, blockOf(buffer, size, false), "borrowed");
  }

  free({ block, bytes, sharing }: DeviceBuffer): void {
    if (sharing === "borrowed") return;
    // Whoever still uses a lent buffer should get WebGPU's error, and not another tensor's data.
    if (sharing === "lent") block.reusable = false;
    this.pressure.shrink(bytes);
    this.pool.give(block);
  }

  #handle(dtype: DType, bytes: number, block: Block, sharing: DeviceBuffer["sharing"]): DeviceBuffer {
    return { dtype, bytes, block, sharing, written: this.#health.clock, failure: undefined };
  }

  #checkedBytes(dtype: DType, length: number): number {
    if (dtype === "float64") refuseFloat64();
    if (this.#health.loss) throw this.#health.loss;
    const bytes = length * DTYPES[dtype].bytes;
    if (bytes <= this.pool.limit) return bytes;
    const name = bytes > this.#limits.maxBufferSize ? "maxBufferSize" : "maxStorageBufferBindingSize";
    const reason = `a buffer of ${bytes} bytes exceeds this GPU's ${name} of ${this.#limits[name]}; work in pieces`;
    throw new TensorError("webgpu", reason);
  }
}

/** WGSL has no doubles, and narrowing them silently would give wrong answers. */
export function refuseFloat64(): never {
  throw new TensorError("webgpu", 'WebGPU has no float64; convert with astype("float32"), or use the "wasm" backend');
}
