import type { DType, StoredArray } from "../../../plugin.js";
import { DTYPES } from "../../../plugin.js";
import { HEAP, MARGIN } from "./regions.js";

const PAGE = 65536;
/** One page short of 4 GiB, so that the address past a buffer's end never wraps to 0. */
const MAX_PAGES = 65535;
const INITIAL_PAGES = HEAP / PAGE + 56;

/** Shared memory reserves its maximum at once, which a phone may refuse. These are tried in turn, down to 256 MiB. */
const SHARED_PAGES = [MAX_PAGES, 32768, 16384, 8192, 4096];
/** So many bytes of new buffers set off a collection in every engine. */
const PRESSURE_BYTES = 2 ** 28;

/** A new memory, and the most pages that it can grow to. */
function createMemory(shared: boolean): [WebAssembly.Memory, number] {
  for (const maximum of shared ? SHARED_PAGES : []) {
    try {
      return [new WebAssembly.Memory({ initial: INITIAL_PAGES, maximum, shared }), maximum];
    } catch {
      // The next is smaller.
    }
  }
  return [new WebAssembly.Memory({ initial: INITIAL_PAGES }), MAX_PAGES];
}

/** A WebAssembly memory, with views that follow it as it grows. Keep no view across an allocation. */
export class LinearMemory {
  memory: WebAssembly.Memory;
  readonly shared: boolean;
  /** The most bytes that it can grow to. */
  readonly maxBytes: number;
  int32: Int32Array;
  float64: Float64Array;
  bytes: number = INITIAL_PAGES * PAGE;
  #views: Partial<Record<DType, StoredArray>> = {};

  /** A page has `SharedArrayBuffer` only if it is cross-origin isolated. */
  constructor(share = typeof SharedArrayBuffer === "function") {
    const [memory, maxPages] = createMemory(share);
    this.memory = memory;
    this.maxBytes = maxPages * PAGE;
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
    const maxPages = this.maxBytes / PAGE;
    if (needed > maxPages) return false;
    // Growing may set off a full garbage collection, while pages that are never touched cost nothing.
    return this.#growTo(Math.min(maxPages, 2 * needed)) || this.#growTo(needed);
  }

  /** Lets go of the memory, even if a stale tensor still leads here. Nothing may use it afterwards. */
  release(): void {
    Object.assign(this, { memory: undefined, int32: undefined, float64: undefined });
    this.#views = {};
    try {
      // Collectors do not count shared memory, so they would see no reason to run. They do count this buffer, which
      // costs nothing, as its pages are never touched.
      new ArrayBuffer(Math.min(this.bytes, PRESSURE_BYTES));
    } catch {
      // An engine that is out of memory has just collected.
    }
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
