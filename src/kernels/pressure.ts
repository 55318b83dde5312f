// A tensor that nobody released is freed by its finalizer. But the garbage collector sees only a few small objects
// where a device holds megabytes, and finalizers wait for the event loop. This file makes up for both.

import { TensorError } from "../core/errors.js";
import { collectedSoFar, OVERHEAD_BYTES } from "./collected.js";

/** Engines start a full collection once array buffers have grown by about this much. */
const BALLAST_BYTES = 2 ** 26;

/**
 * Follows the growth of the memory in use, for a backend that is not `garbageCollected`.
 * @category Helpers
 */
export class Pressure {
  readonly #burstBytes: number;
  readonly #capacity: number;
  #used = 0;
  /** The least in use since the collector was last prompted. */
  #usedAtPrompt = 0;
  /** What was in use at the last prompt, less what has been collected since. The rest was, or is, freed by hand. */
  #needed = 0;
  #collectedSeen = collectedSoFar();
  /** The least in use since the event loop last turned, if anything has been allocated since. */
  #usedAtTurn: number | undefined;
  /** Never touched, so it takes addresses but no memory. */
  readonly #ballast: ArrayBuffer[] = [];

  /** Memory may grow by `burstBytes` before the event loop turns. Near `capacity`, the collector is prompted more. */
  constructor(burstBytes: number, capacity = Infinity) {
    this.#burstBytes = burstBytes;
    this.#capacity = capacity;
  }

  /**
   * Counts a new buffer, or refuses it.
   * @example
   * ```ts
   * import { Pressure } from "stridewise/plugin";
   *
   * const pressure = new Pressure(2 ** 30);
   * pressure.grow(4096); // in `allocate`
   * ```
   * @throws {@link TensorError} if memory would grow by more than `burstBytes` before the event loop turns.
   */
  grow(bytes: number): void {
    if (this.#usedAtTurn === undefined) {
      this.#usedAtTurn = this.#used;
      setTimeout(() => this.turned());
    }
    if (this.#used + bytes - this.#usedAtTurn > this.#burstBytes) {
      throw new TensorError(
        "allocate",
        `over ${this.#burstBytes} bytes of device memory were allocated before unused tensors could be ` +
          "collected; wrap each step in scope, or await synchronize() between steps",
      );
    }
    this.#used += bytes + OVERHEAD_BYTES;
    this.#needed -= collectedSoFar() - this.#collectedSeen;
    this.#collectedSeen = collectedSoFar();
    if (this.#used > this.#promptLevel()) this.#promptCollector();
  }

  /**
   * Counts a buffer that was freed.
   * @example
   * ```ts
   * import { Pressure } from "stridewise/plugin";
   *
   * const pressure = new Pressure(2 ** 30);
   * pressure.grow(4096);
   * pressure.shrink(4096); // in `free`
   * ```
   */
  shrink(bytes: number): void {
    this.#used -= bytes + OVERHEAD_BYTES;
    this.#usedAtPrompt = Math.min(this.#usedAtPrompt, this.#used);
    if (this.#usedAtTurn !== undefined) this.#usedAtTurn = Math.min(this.#usedAtTurn, this.#used);
  }

  /**
   * Notes that the event loop has turned.
   * @example
   * ```ts
   * import { Pressure } from "stridewise/plugin";
   *
   * const pressure = new Pressure(2 ** 30);
   * pressure.grow(2 ** 29);
   * pressure.turned(); // in `synchronize`, after its wait
   * pressure.grow(2 ** 30);
   * ```
   */
  turned(): void {
    this.#usedAtTurn = undefined;
  }

  /** The memory in use above which some of it may well be garbage. */
  #promptLevel(): number {
    const usual = Math.max(BALLAST_BYTES, this.#usedAtPrompt / 4);
    // The overhead can carry the count past the capacity, and prompts must still thin out as it grows.
    const room = Math.max(this.#capacity - this.#usedAtPrompt, Math.max(this.#capacity, this.#usedAtPrompt) / 4);
    // A loop that frees its results climbs to the same height again and again, and a prompt would find nothing.
    const familiar = Math.min(this.#needed + Math.min(BALLAST_BYTES, this.#capacity / 16), this.#capacity / 2);
    return Math.max(familiar, this.#usedAtPrompt + Math.min(usual, room / 4));
  }

  #promptCollector(): void {
    this.#usedAtPrompt = this.#used;
    this.#needed = this.#used;
    this.#ballast.push(new ArrayBuffer(BALLAST_BYTES));
    if (this.#ballast.length > 2) this.#ballast.shift();
  }
}
