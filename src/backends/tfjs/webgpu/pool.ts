// TensorFlow.js keeps every freed buffer for another of just that size, so varying shapes would fill the GPU.

import type { WebGPUBackend } from "@tensorflow/tfjs-backend-webgpu";

/** The fields of its `BufferManager`, which has no method for this. */
interface Pool {
  readonly freeBuffers: Map<string, GPUBuffer[]>;
  readonly usedBuffers: Map<string, GPUBuffer[]>;
  readonly numBytesUsed: number;
  numBytesAllocated: number;
  numFreeBuffers: number;
}

/** What may lie idle, over and above as many bytes as are in use. */
const IDLE_BYTES = 2 ** 28;
const IDLE_BUFFERS = 4096;

/** If too much lies idle, destroys it and forgets the sizes that are not in use. All work must have been submitted. */
export function trimPool(backend: WebGPUBackend): void {
  const pool = backend.bufferManager as unknown as Pool;
  if (pool.numBytesAllocated <= 2 * pool.numBytesUsed + IDLE_BYTES && pool.numFreeBuffers <= IDLE_BUFFERS) return;
  for (const [size, buffers] of pool.freeBuffers) {
    for (const buffer of buffers.splice(0)) buffer.destroy();
    if (pool.usedBuffers.get(size)?.length) continue;
    pool.freeBuffers.delete(size);
    pool.usedBuffers.delete(size);
  }
  pool.numBytesAllocated = pool.numBytesUsed;
  pool.numFreeBuffers = 0;
}
