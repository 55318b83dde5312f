// Planning costs some twenty runs of a small function. It pays only if the same launches come again.

import { executed } from "../core/dispatch.js";

/** Launches that have not come before are planned at once, unless about this many came just before them. */
const PATIENCE = 3;
/** Past this many, calls begin to go uncaptured: one, then two, and so on up to 2⁵ in a row. */
const SKIPS_FROM = 5;
const MOST_MISSES = SKIPS_FROM + 5;
const REMEMBERED_HASHES = 64;
/** With so few kernels and nothing to fuse, capturing costs more than it saves. */
const FEW_KERNELS = 2;

/** Decides for one function which calls are captured, and which captures are planned. */
export class Pacer {
  /** Rises with each capture that finds no plan, and sinks with each that does. */
  #misses = 0;
  #skips = 0;
  /** How many kernels each call launches, while that is too few to capture. */
  #fewKernels: number | undefined;
  #executedBefore = 0;
  /** The hashes of recent captures that ran without a plan. */
  #unplanned: number[] = [];

  /** Whether the call that begins is to run eagerly. If so, {@link skipped} must follow it. */
  skips(): boolean {
    this.#executedBefore = executed.count;
    return this.#fewKernels !== undefined || (this.#skips > 0 && this.#skips-- > 0);
  }

  skipped(): void {
    if (executed.count - this.#executedBefore !== this.#fewKernels) this.#fewKernels = undefined;
  }

  /** Takes note that a whole call's `launches` were run by a plan of `kernels`. */
  ran(launches: number, kernels: number): void {
    if (launches === kernels && kernels <= FEW_KERNELS) this.#fewKernels = kernels;
  }

  hit(): void {
    if (this.#misses > 0) this.#misses -= 0.5;
  }

  /** Takes note of a capture that found no plan, and says whether to make one. */
  missed(hash: number): boolean {
    if (this.#unplanned.includes(hash)) {
      this.#misses = Math.max(0, this.#misses - 2);
      return true;
    }
    this.#misses = Math.min(this.#misses + 1, MOST_MISSES);
    if (this.#misses <= PATIENCE) return true;
    if (this.#misses >= SKIPS_FROM) this.#skips = 2 ** Math.floor(this.#misses - SKIPS_FROM);
    this.#unplanned = [...this.#unplanned.slice(1 - REMEMBERED_HASHES), hash];
    return false;
  }
}
