// TensorFlow.js keeps every freed buffer for another of just that size, so varying shapes would fill the GPU.

import type { WebGPUBackend } from "@tensorflow/tfjs-backend-webgpu";

/** The fields of its `BufferManager`, which has no method for this. */
interface Pool {
  readonly freeBuffers: Map<string, GPUBuffer[]>;
  readonly numBytesUsed: number;
  numBytesAllocated: number;
  numFreeBuffers: number;
}

/** What may lie idle, over and above as many bytes as are in use. */
const IDLE_BYTES = 2 ** 28;
const IDLE_BUFFERS = 4096;

/** Destroys the idle buffers if they are too many. All work must have been submitted. */
export function trimPool(backend: WebGPUBackend): void {
  const pool = backend.bufferManager as unknown as Pool;
  if (pool.numBytesAllocated <= 2 * pool.numBytesUsed + IDLE_BYTES && pool.numFreeBuffers <= IDLE_BUFFERS) return;
  for (const buffers of pool.freeBuffers.values()) for (const buffer of buffers.splice(0)) buffer.destroy();
  pool.numBytesAllocated = pool.numBytesUsed;
  pool.numFreeBuffers = 0;
}
