// Capturing a launch costs a little more than running a tiny one, and planning some twenty times that. So neither pays
// for a function whose tensors are tiny, or whose shapes never come again.

import { executed } from "../core/dispatch.js";

/** Launches that have not come before are planned at once, unless about this many came just before them. */
const PATIENCE = 3;
/** From this many on, calls go uncaptured: one, then two, and so on up to 2⁵ in a row. */
const SKIPS_FROM = 5;
const MOST_MISSES = SKIPS_FROM + 5;
const REMEMBERED_HASHES = 64;
/** Below this many cells a launch, fusing saves less than capturing costs. */
const TINY_CELLS = 512;
/** That matters only in a loop, so capturing ends after this many such calls in a row. */
const TINY_CALLS = 32;

/** Decides for one function which calls are captured, and which captures are planned. */
export class Pacer {
  /** Whether the last capture needed a plan and got one, so that the next one may too. */
  expectsPlan = true;
  /** Rises with each capture that finds no plan, and sinks with each that does. */
  #misses = 0;
  #skips = 0;
  #tinyCalls = 0;
  /** Whether the last call launched just one kernel, which leaves nothing to fuse. */
  #isLone = false;
  #kernelsBefore = 0;
  #cellsBefore = 0;
  /** The hashes of recent captures that ran without a plan. */
  #unplanned: number[] = [];

  /** Whether the call that begins is to run eagerly. If so, {@link skipped} must follow it. */
  skips(): boolean {
    this.#kernelsBefore = executed.kernels;
    this.#cellsBefore = executed.cells;
    return this.#isLone || this.#tinyCalls >= TINY_CALLS || (this.#skips > 0 && this.#skips-- > 0);
  }

  skipped(): void {
    const kernels = executed.kernels - this.#kernelsBefore;
    if (kernels !== 1) this.#isLone = false;
    if (executed.cells - this.#cellsBefore >= TINY_CELLS * kernels) this.#tinyCalls = 0;
  }

  /** Takes note of the launches of a whole call, and the cells of their loops. An asynchronous launch is never cheap. */
  captured(launches: number, cells: number, synchronous: boolean): void {
    this.#isLone = launches === 1;
    this.#tinyCalls = synchronous && cells < TINY_CELLS * launches ? this.#tinyCalls + 1 : 0;
  }

  hit(): void {
    this.expectsPlan = false;
    if (this.#misses > 0) this.#misses -= 0.5;
  }

  /** Takes note of a capture that found no plan, and says whether to make one. */
  missed(hash: number): boolean {
    this.expectsPlan = false;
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
