// The readable backend: typed arrays that the garbage collector owns, and the reference kernels.

import type { BackendPlugin, StoredArray } from "../../plugin.js";
import { CONTRACT_VERSION, DTYPES, referenceKernels } from "../../plugin.js";

/** Plain JavaScript, which runs anywhere. */
export const cpuPlugin: BackendPlugin<StoredArray> = {
  contract: CONTRACT_VERSION,
  name: "cpu",
  priority: 10,
  start: () => ({
    timing: "synchronous",
    garbageCollected: true,
    allocate: (dtype, length) => new DTYPES[dtype].array(length),
    free: () => {},
    write: (buffer, start, data) => (buffer as Uint8Array).set(data as Uint8Array, start),
    read: (buffer, start, length) => buffer.slice(start, start + length),
    expose: (buffers) => [...buffers],
    kernels: referenceKernels,
  }),
};
