// WebAssembly memory as a cache. No finalizer runs inside a synchronous loop, so nothing can say that a buffer
// is dead. Instead, past a budget, those longest unused move out to typed arrays that only their owners
// reach, which the garbage collector frees with them. A buffer that turns out to be alive moves back when used.

import type { DType, StoredArray } from "../../../plugin.js";
import { DTYPES, TensorError } from "../../../plugin.js";
import { Arena, blockSize, LINE, NO_ROOM } from "./arena.js";
import { LinearMemory } from "./linear.js";
import { HEAP } from "./regions.js";

/** What a resident buffer costs beyond its bytes. This is what bounds the number of tiny ones. */
const BUFFER_CHARGE = 8 * 1024;
const LEAST_BUDGET = 128 * 2 ** 20;
/** Beyond the budget there is room for so many buffers like the largest, if that counts as large. */
const SPARE_BUFFERS = 3;
const LARGE_BYTES = 16 * 2 ** 20;
/** Tiny buffers move out to a shared slab, because a typed array each would cost more than computing them. */
const SLAB_WORDS = 1024;
const TINY_WORDS = 64;
/** Small buffers that are freed wait whole, handle and all, for the next request of as many cache lines. */
const RECYCLED_LINES = 16;
const RECYCLED_PER_SIZE = 64;

/** The `wasm` backend's handle for a buffer. */
export class WasmBuffer {
  dtype: DType;
  /** The bytes of one element. */
  width: number;
  bytes: number;
  /** The size of its block, while it has one. */
  size = 0;
  /** Its address while it is in WebAssembly memory. Good only while it is pinned. */
  address = 0;
  /** Its data while it is not, from word `spilledAt` on. */
  spilled: Int32Array | undefined = undefined;
  spilledAt = 0;
  /** The queue of resident buffers, and the heap's clock when this one joined it and was last used. */
  older: WasmBuffer = this;
  newer: WasmBuffer = this;
  queuedAt = 0;
  usedAt = 0;

  constructor(dtype: DType, length: number) {
    this.dtype = dtype;
    this.width = DTYPES[dtype].bytes;
    this.bytes = length * this.width;
  }
}

/** Whole pairs of words, so that what follows in a slab is aligned for any dtype. */
const wordsOf = (buffer: WasmBuffer): number => 2 * Math.ceil(buffer.bytes / 8);

function outOfMemory({ maxBytes }: LinearMemory, bytes: number, cause?: unknown): TensorError {
  const limit = `${Math.ceil(maxBytes / 2 ** 28) / 4} GiB`;
  return new TensorError(
    "allocate",
    `the wasm backend has no room for ${bytes} more bytes, and one operation's tensors must fit in ${limit} together; ` +
      "free tensors with scope() or dispose(), or work on smaller pieces",
    { cause },
  );
}

/** Allocates buffers, and keeps those in use in WebAssembly memory. */
export class Heap {
  linear: LinearMemory = new LinearMemory();
  #arena = new Arena(HEAP, this.linear);
  /** Closes the ring of resident buffers: its `newer` is the oldest, and its `older` the newest. */
  readonly #queue = new WasmBuffer("uint8", 0);
  #residents = 0;
  #charged = 0;
  #budget = LEAST_BUDGET;
  readonly #large = new Set<WasmBuffer>();
  #largest = 0;
  /** Buffers used at the present time are pinned. */
  #clock = 0;
  #slab = new Int32Array(0);
  #slabUsed = 0;
  readonly #recycled: WasmBuffer[][] = Array.from({ length: RECYCLED_LINES + 1 }, () => []);

  /** Unpins every buffer. */
  tick(): void {
    this.#clock++;
  }

  /** A new buffer, pinned until the next tick. */
  allocate(dtype: DType, length: number): WasmBuffer {
    const width = DTYPES[dtype].bytes;
    const bytes = length * width;
    const recycled = bytes <= RECYCLED_LINES * LINE ? this.#recycled[(bytes + LINE - 1) >> 6].pop() : undefined;
    if (recycled === undefined || recycled.address === 0) return this.#admit(new WasmBuffer(dtype, length));
    recycled.dtype = dtype;
    recycled.width = width;
    recycled.bytes = bytes;
    recycled.usedAt = this.#clock;
    return recycled;
  }

  /** The handle must not be used again, since it may come to stand for another buffer. */
  free(buffer: WasmBuffer): void {
    if (buffer.spilled !== undefined) {
      this.#dropSpilled(buffer);
      return;
    }
    const alike = buffer.size <= RECYCLED_LINES * LINE ? this.#recycled[buffer.size >> 6] : undefined;
    if (alike !== undefined && alike.length < RECYCLED_PER_SIZE) alike.push(buffer);
    else this.#release(buffer);
  }

  /** Brings `buffer` into WebAssembly memory, and keeps it at one address until the next tick. */
  pin(buffer: WasmBuffer): void {
    buffer.usedAt = this.#clock;
    if (buffer.spilled !== undefined) this.#restore(buffer, buffer.spilled);
  }

  /** Moves every buffer out, pinned or not, which leaves memory in one piece. */
  spillAll(): void {
    while (this.#residents > 0) this.#spill(this.#queue.newer);
  }

  /** Starts afresh in a new memory, to which the buffers come as they are used. */
  relocate(): void {
    this.spillAll();
    this.linear = new LinearMemory(this.linear.shared);
    this.#arena = new Arena(HEAP, this.linear);
  }

  write(buffer: WasmBuffer, start: number, data: StoredArray): void {
    this.#viewOf(buffer).set(data as never, buffer.address / buffer.width + start);
  }

  read(buffer: WasmBuffer, start: number, length: number): StoredArray {
    const first = buffer.address / buffer.width + start;
    return this.#viewOf(buffer).slice(first, first + length);
  }

  /** The elements of each buffer where they lie, in WebAssembly memory or out of it, until the next allocation or pin. */
  expose(buffers: readonly WasmBuffer[]): StoredArray[] {
    return buffers.map((buffer) => {
      buffer.usedAt = this.#clock;
      const first = buffer.address / buffer.width;
      return this.#viewOf(buffer).subarray(first, first + buffer.bytes / buffer.width);
    });
  }

  /** The elements from address 0 on, which is where a buffer that has moved out begins. */
  #viewOf({ dtype, spilled, spilledAt }: WasmBuffer): StoredArray {
    return spilled === undefined ? this.linear.view(dtype) : new DTYPES[dtype].array(spilled.buffer, 4 * spilledAt);
  }

  #admit(buffer: WasmBuffer): WasmBuffer {
    const { bytes } = buffer;
    if (bytes > this.linear.maxBytes * (15 / 16)) throw outOfMemory(this.linear, bytes);
    while (this.#charged > this.#budget + SPARE_BUFFERS * Math.max(this.#largest, bytes) && this.#spillOldest());
    const size = blockSize(bytes);
    let address = this.#arena.take(size);
    while (address === NO_ROOM) {
      // Each retry merges holes, so enough goes at once to make it worth while.
      const goal = this.#charged - Math.max(size, LEAST_BUDGET);
      if (!this.#spillOldest()) throw outOfMemory(this.linear, bytes);
      while (this.#charged > goal && this.#spillOldest());
      address = this.#arena.take(size);
    }
    buffer.address = address;
    buffer.size = size;
    buffer.usedAt = this.#clock;
    this.#enqueue(buffer);
    this.#residents++;
    this.#charged += size + BUFFER_CHARGE;
    if (bytes >= LARGE_BYTES) {
      this.#large.add(buffer);
      this.#largest = Math.max(this.#largest, bytes);
    }
    return buffer;
  }

  #release(buffer: WasmBuffer): void {
    this.#arena.give(buffer.address, buffer.size);
    this.#dequeue(buffer);
    this.#residents--;
    this.#charged -= buffer.size + BUFFER_CHARGE;
    buffer.address = 0;
    if (buffer.bytes < LARGE_BYTES) return;
    this.#large.delete(buffer);
    this.#largest = Math.max(0, ...Array.from(this.#large, ({ bytes }) => bytes));
  }

  #enqueue(buffer: WasmBuffer): void {
    const queue = this.#queue;
    buffer.queuedAt = this.#clock;
    buffer.older = queue.older;
    buffer.newer = queue;
    queue.older.newer = buffer;
    queue.older = buffer;
  }

  #dequeue(buffer: WasmBuffer): void {
    buffer.older.newer = buffer.newer;
    buffer.newer.older = buffer.older;
    buffer.older = buffer.newer = buffer;
  }

  /**
   * Moves one buffer out, unless all are pinned. Using a buffer only stamps it, which is cheaper than moving
   * it in the queue; here it goes round again if it was used in the later half of its wait.
   */
  #spillOldest(): boolean {
    for (let turns = 2 * this.#residents; turns > 0; turns--) {
      const oldest = this.#queue.newer;
      if (2 * oldest.usedAt < oldest.queuedAt + this.#clock) {
        this.#spill(oldest);
        // The budget sinks again unless about one in eight of those that leave proves to be alive.
        this.#budget = Math.max(LEAST_BUDGET, this.#budget - Math.floor((oldest.bytes + BUFFER_CHARGE) / 4));
        return true;
      }
      this.#dequeue(oldest);
      this.#enqueue(oldest);
    }
    return false;
  }

  #spill(buffer: WasmBuffer): void {
    const { int32 } = this.linear;
    const first = buffer.address / 4;
    const words = wordsOf(buffer);
    if (words > TINY_WORDS) {
      try {
        buffer.spilled = int32.slice(first, first + words);
      } catch (cause) {
        throw outOfMemory(this.linear, buffer.bytes, cause);
      }
      buffer.spilledAt = 0;
    } else {
      if (this.#slabUsed + words > this.#slab.length) {
        this.#slab = new Int32Array(SLAB_WORDS);
        this.#slabUsed = 0;
      }
      const slab = this.#slab;
      const at = this.#slabUsed;
      for (let i = 0; i < words; i++) slab[at + i] = int32[first + i];
      buffer.spilled = slab;
      buffer.spilledAt = at;
      this.#slabUsed += words;
    }
    this.#release(buffer);
  }

  #restore(buffer: WasmBuffer, spilled: Int32Array): void {
    this.#raiseBudget(buffer);
    this.#admit(buffer);
    this.linear.int32.set(spilled.subarray(buffer.spilledAt, buffer.spilledAt + wordsOf(buffer)), buffer.address / 4);
    buffer.spilled = undefined;
  }

  #dropSpilled(buffer: WasmBuffer): void {
    this.#raiseBudget(buffer);
    buffer.spilled = undefined;
  }

  /** `buffer` was moved out while it was alive, so the program needs more room than it had. */
  #raiseBudget(buffer: WasmBuffer): void {
    this.#budget += 2 * (buffer.bytes + BUFFER_CHARGE);
  }
}
