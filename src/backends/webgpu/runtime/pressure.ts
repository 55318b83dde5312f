// A tensor that nobody released is freed by its finalizer. But the garbage collector sees only a few small objects
// where the GPU holds megabytes, and finalizers wait for the event loop. This file makes up for both.

import { TensorError } from "../../../plugin.js";

/** What a driver spends on a buffer however small it is. */
const OVERHEAD_BYTES = 4096;
/** Engines start a full collection once array buffers have grown by about this much. */
const BALLAST_BYTES = 2 ** 26;

/** Follows the growth of the memory in use. */
export class Pressure {
  readonly #burstBytes: number;
  #used = 0;
  /** The least in use since the collector was last prompted. */
  #usedAtPrompt = 0;
  /** The least in use since the event loop last turned, if anything has been allocated since. */
  #usedAtTurn: number | undefined;
  /** Never touched, so it takes addresses but no memory. */
  readonly #ballast: ArrayBuffer[] = [];

  constructor(burstBytes: number) {
    this.#burstBytes = burstBytes;
  }

  /** Counts a new buffer, or refuses it. */
  grow(bytes: number): void {
    if (this.#usedAtTurn === undefined) {
      this.#usedAtTurn = this.#used;
      setTimeout(() => this.turned());
    }
    if (this.#used + bytes - this.#usedAtTurn > this.#burstBytes) {
      throw new TensorError(
        "webgpu",
        `over ${this.#burstBytes} bytes of GPU memory were taken with no pause in which unused tensors could be ` +
          "collected; wrap each step in scope, await synchronize() between steps, or raise burstBytes",
      );
    }
    this.#used += bytes + OVERHEAD_BYTES;
    if (this.#used - this.#usedAtPrompt > Math.max(BALLAST_BYTES, this.#usedAtPrompt / 4)) this.#promptCollector();
  }

  shrink(bytes: number): void {
    this.#used -= bytes + OVERHEAD_BYTES;
    this.#usedAtPrompt = Math.min(this.#usedAtPrompt, this.#used);
    if (this.#usedAtTurn !== undefined) this.#usedAtTurn = Math.min(this.#usedAtTurn, this.#used);
  }

  /** Notes that the event loop has turned. */
  turned(): void {
    this.#usedAtTurn = undefined;
  }

  #promptCollector(): void {
    this.#usedAtPrompt = this.#used;
    this.#ballast.push(new ArrayBuffer(BALLAST_BYTES));
    if (this.#ballast.length > 2) this.#ballast.shift();
  }
}
