import type { DType, StoredArray } from "../../../plugin.js";
import { DTYPES } from "../../../plugin.js";
import { HEAP, MARGIN } from "./regions.js";

const PAGE = 65536;
/** One page short of 4 GiB, so that the address past a buffer's end never wraps to 0. */
const MAX_PAGES = 65535;
const INITIAL_PAGES = HEAP / PAGE + 56;

/** The most bytes that memory can hold. */
export const MAX_BYTES = MAX_PAGES * PAGE;

function createMemory(shared: boolean): WebAssembly.Memory {
  if (shared) {
    try {
      return new WebAssembly.Memory({ initial: INITIAL_PAGES, maximum: MAX_PAGES, shared: true });
    } catch {
      // Shared memory reserves its maximum at once, which a small device may refuse.
    }
  }
  return new WebAssembly.Memory({ initial: INITIAL_PAGES });
}

/** A WebAssembly memory, with views that follow it as it grows. Keep no view across an allocation. */
export class LinearMemory {
  readonly memory: WebAssembly.Memory;
  readonly shared: boolean;
  int32: Int32Array;
  float64: Float64Array;
  bytes: number = INITIAL_PAGES * PAGE;
  #views: Partial<Record<DType, StoredArray>> = {};

  /** A page has `SharedArrayBuffer` only if it is cross-origin isolated. */
  constructor(share = typeof SharedArrayBuffer === "function") {
    this.memory = createMemory(share);
    this.shared = `${this.memory.buffer}` === "[object SharedArrayBuffer]";
    this.int32 = new Int32Array(this.memory.buffer);
    this.float64 = new Float64Array(this.memory.buffer);
  }

  /** All of memory, as elements of `dtype`. */
  view(dtype: DType): StoredArray {
    this.#views[dtype] ??= new DTYPES[dtype].array(this.memory.buffer);
    return this.#views[dtype];
  }

  /** Grows to hold the addresses below `end` and a margin, or returns false. */
  reach(end: number): boolean {
    if (end + MARGIN <= this.bytes) return true;
    const needed = Math.ceil((end + MARGIN) / PAGE);
    if (needed > MAX_PAGES) return false;
    // Growing may set off a full garbage collection, while pages that are never touched cost nothing.
    return this.#growTo(Math.min(MAX_PAGES, 2 * needed)) || this.#growTo(needed);
  }

  #growTo(pages: number): boolean {
    try {
      this.memory.grow(pages - this.bytes / PAGE);
    } catch {
      return false;
    }
    this.bytes = pages * PAGE;
    this.int32 = new Int32Array(this.memory.buffer);
    this.float64 = new Float64Array(this.memory.buffer);
    this.#views = {};
    return true;
  }
}
