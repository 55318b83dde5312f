// The caller's side of sharing a job among threads. `board.ts` describes the protocol.

import type { LinearMemory } from "../memory/linear.js";
import type { Job, Routine } from "../routine.js";
import { CALL_NANOSECONDS } from "../routine.js";
import * as at from "./board.js";
import type { Thread } from "./platform.js";
import { coreCount, sleep, startThread } from "./platform.js";

/** The least work that is worth a thread of its own. */
export const SHARE_NANOSECONDS = 10_000;
/** Workers start once this much work could have been shared, so a short program never pays for them. */
const START_NANOSECONDS = 2_000_000;
/** Most kernels are bound by memory well before this many threads. */
const DEFAULT_MOST_THREADS = 8;
/** A range has at least this many slices if it can, so that threads end together. */
const LEAST_SLICES = 6;
const CODE_BYTES = 2 ** 21;

/** How long a claimed slice may take: this, and so many times what it should. */
const DEADLINE_MILLISECONDS = 10_000;
const DEADLINE_FACTOR = 1000;
const SPIN_MILLISECONDS = 0.2;
const NAP_MILLISECONDS = 5;
/** A longer gap between two looks at the clock means that the whole process stood still, as in a debugger. */
const LONGEST_GAP_MILLISECONDS = 100;

/** Workers on one shared memory. They start when there is work for them, and a pool that has stopped stays so. */
export class Pool {
  readonly #linear: LinearMemory;
  readonly #board = new Int32Array(new SharedArrayBuffer(4 * at.BOARD_WORDS));
  readonly #code = new Uint8Array(new SharedArrayBuffer(CODE_BYTES));
  #codeStarts = new WeakMap<Routine, number>();
  #codeEnd = 0;
  readonly #workers: Thread[] = [];
  #mostThreads: number | undefined;
  #nanosecondsSeen = 0;
  #maySleep = true;

  /** `threads` counts the caller. */
  constructor(linear: LinearMemory, threads: number | undefined) {
    this.#linear = linear;
    this.#mostThreads = threads;
  }

  /** How many threads should share `job`. It starts those that are missing. */
  threadsFor({ routine, chunks, nanoseconds }: Job): number {
    this.#nanosecondsSeen += nanoseconds;
    if (this.#nanosecondsSeen < START_NANOSECONDS || routine.bytes.length > CODE_BYTES) return 1;
    if (this.isStopped) return 1;
    this.#mostThreads ??= Math.min(coreCount(), DEFAULT_MOST_THREADS);
    const threads = Math.min(this.#mostThreads, at.MAX_THREADS, chunks, Math.floor(nanoseconds / SHARE_NANOSECONDS));
    try {
      while (this.#workers.length + 1 < threads) {
        const shared = { memory: this.#linear.memory, board: this.#board, code: this.#code };
        this.#workers.push(startThread({ ...shared, thread: this.#workers.length + 1 }, () => this.stop()));
      }
    } catch {
      this.stop();
    }
    return Math.min(threads, this.#workers.length + 1);
  }

  /** How many threads there are. A worker that is late for one job may join the next, so each needs scratch. */
  get size(): number {
    return this.#workers.length + 1;
  }

  get isStopped(): boolean {
    return Atomics.load(this.#board, at.STOPPED) !== 0;
  }

  /** Does `job` on `threads` threads. If this throws, a worker may still be writing to memory. */
  run(job: Job, threads: number, scratch: number): void {
    const { routine, chunks, nanoseconds } = job;
    const board = this.#board;
    const wanted = Math.max(LEAST_SLICES * threads, nanoseconds / CALL_NANOSECONDS);
    const grain = Math.max(1, Math.floor(chunks / wanted));
    const total = Math.ceil(chunks / grain);
    const slices = Math.ceil(total / threads);
    this.#postCode(routine);
    board[at.RANGES] = threads;
    board[at.SLICES] = slices;
    board[at.GRAIN] = grain;
    board[at.CHUNKS] = chunks;
    board[at.SCRATCH] = scratch;
    board[at.SCRATCH_BYTES] = job.scratch;
    board[at.MEMORY_SIZE] = this.#linear.bytes;
    board[at.FINISHED] = 0;
    for (let range = 0; range < threads; range++) Atomics.store(board, at.LEFT + range * at.LINE, slices);
    for (let thread = 1; thread < threads; thread++) this.#ring(thread);

    let others = threads * slices;
    for (let range = 0; range < threads; range++) {
      const word = at.LEFT + range * at.LINE;
      for (let left = Atomics.sub(board, word, 1); left > 0; left = Atomics.sub(board, word, 1)) {
        const begin = ((range + 1) * slices - left) * grain;
        if (begin < chunks) routine.run(begin, Math.min(begin + grain, chunks), scratch);
        others--;
      }
    }
    this.#awaitSlices(others, DEADLINE_MILLISECONDS + (DEADLINE_FACTOR * nanoseconds) / total / 1e6);
  }

  /** Ends the workers. Later jobs run on the caller alone. */
  stop(): void {
    Atomics.store(this.#board, at.STOPPED, 1);
    for (const [i, worker] of this.#workers.splice(0).entries()) {
      this.#ring(i + 1);
      worker.terminate();
    }
  }

  #ring(thread: number): void {
    Atomics.add(this.#board, at.BELL + thread * at.LINE, 1);
    Atomics.notify(this.#board, at.BELL + thread * at.LINE);
  }

  /** A worker that is kept busy never gets to read a message, so it compiles the bytes that it finds here. */
  #postCode(routine: Routine): void {
    const { bytes } = routine;
    let start = this.#codeStarts.get(routine);
    if (start === undefined) {
      if (this.#codeEnd + bytes.length > CODE_BYTES) {
        this.#codeStarts = new WeakMap();
        this.#codeEnd = 0;
        this.#board[at.EDITION]++;
      }
      start = this.#codeEnd;
      this.#code.set(bytes, start);
      this.#codeEnd += bytes.length;
      this.#codeStarts.set(routine, start);
    }
    this.#board[at.CODE_START] = start;
    this.#board[at.CODE_END] = start + bytes.length;
  }

  #awaitSlices(count: number, deadline: number): void {
    const board = this.#board;
    for (let waited = 0, before = -1; waited < deadline && !this.isStopped; ) {
      let finished = 0;
      for (let i = 0; i < 200; i++) {
        finished = Atomics.load(board, at.FINISHED);
        if (finished === count) return;
      }
      if (waited > SPIN_MILLISECONDS) this.#maySleep &&= sleep(board, at.FINISHED, finished, NAP_MILLISECONDS);
      const now = performance.now();
      if (before >= 0) waited += Math.min(now - before, LONGEST_GAP_MILLISECONDS);
      before = now;
    }
    if (Atomics.load(board, at.FINISHED) !== count) throw new Error("a worker thread failed or missed its deadline");
  }
}
