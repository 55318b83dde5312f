// The caller's side of sharing a job among threads. `board.ts` describes the protocol.

import type { Executable, Job } from "../executable.js";
import { grainOf, runSlice } from "../executable.js";
import type { LinearMemory } from "../memory/linear.js";
import * as at from "./board.js";
import { coreCount } from "./cores.js";
import type { Thread } from "./platform.js";
import { sleep, startThread } from "./platform.js";
import { WORKER } from "./worker.js";

/** The least work that is worth a second thread. */
export const SHARE_NANOSECONDS = 6000;
/** Waking a worker costs the caller a system call, which a lone job repays only if it is this long. */
const WAKE_NANOSECONDS = 60_000;
/** Workers start once this much work could have been shared, so a short program never pays for them. */
const START_NANOSECONDS = 2_000_000;
/** Most kernels are bound by memory well before this many threads. */
const DEFAULT_MOST_THREADS = 8;
const CODE_BYTES = 2 ** 21;

/** How long a claimed slice may take: this, and so many times what it should. */
const DEADLINE_MILLISECONDS = 10_000;
const DEADLINE_FACTOR = 1000;
const NAP_MILLISECONDS = 5;
/** A longer gap between two looks at the clock means that the whole process stood still, as in a debugger. */
const LONGEST_GAP_MILLISECONDS = 100;

/** Workers on one shared memory. They start when there is work for them, and a pool that has stopped stays so. */
export class Pool {
  readonly #linear: LinearMemory;
  readonly #board = new Int32Array(new SharedArrayBuffer(4 * at.BOARD_WORDS));
  readonly #code = new Uint8Array(new SharedArrayBuffer(CODE_BYTES));
  #codeStarts = new WeakMap<Executable, number>();
  #codeEnd = 0;
  readonly #workers: Thread[] = [];
  #mostThreads: number | undefined;
  #nanosecondsSeen = 0;
  #maySleep = true;
  /** When a worker was last left asleep. */
  #sparedAt = -Infinity;

  /** `threads` counts the caller. */
  constructor(linear: LinearMemory, threads: number | undefined) {
    this.#linear = linear;
    this.#mostThreads = threads;
  }

  /** How many threads should share `job`. It starts those that are missing. */
  threadsFor({ executable, chunks, nanoseconds }: Job): number {
    this.#nanosecondsSeen += nanoseconds;
    if (this.#nanosecondsSeen < START_NANOSECONDS || executable.bytes.length > CODE_BYTES) return 1;
    if (this.isStopped) return 1;
    this.#mostThreads ??= Math.min(coreCount(), DEFAULT_MOST_THREADS);
    // Each further thread costs the caller a little, and gains it less than the last.
    const worthwhile = Math.floor(1 + Math.sqrt(nanoseconds / SHARE_NANOSECONDS));
    const threads = Math.min(this.#mostThreads, at.MAX_THREADS, chunks, worthwhile);
    try {
      while (this.#workers.length + 1 < threads) {
        const thread = this.#workers.length + 1;
        const data: at.WorkerData = { memory: this.#linear.memory, board: this.#board, code: this.#code, thread };
        this.#workers.push(startThread(WORKER, data, () => this.stop()));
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
  run(job: Job, threads: number, scratch: number, backwards: boolean): void {
    const { executable, chunks, nanoseconds } = job;
    const board = this.#board;
    const grain = grainOf(job, threads);
    const total = Math.ceil(chunks / grain);
    const slices = Math.ceil(total / threads);
    this.#postCode(executable);
    board[at.RANGES] = threads;
    board[at.SLICES] = slices;
    board[at.GRAIN] = grain;
    board[at.CHUNKS] = chunks;
    board[at.BACKWARDS] = +backwards;
    board[at.SCRATCH] = scratch;
    board[at.SCRATCH_BYTES] = job.scratch;
    board[at.MEMORY_SIZE] = this.#linear.bytes;
    board[at.FINISHED] = 0;
    for (let range = 0; range < threads; range++) Atomics.store(board, at.LEFT + range * at.LINE, slices);
    for (let thread = 1; thread < threads; thread++) this.#ring(thread, nanoseconds);

    let others = threads * slices;
    for (let range = 0; range < threads; range++) {
      const word = at.LEFT + range * at.LINE;
      for (let left = Atomics.sub(board, word, 1); left > 0; left = Atomics.sub(board, word, 1)) {
        runSlice(job, range * slices + (backwards ? left - 1 : slices - left), grain, scratch);
        others--;
      }
    }
    this.#awaitSlices(others, DEADLINE_MILLISECONDS + (DEADLINE_FACTOR * nanoseconds) / total / 1e6);
  }

  /** Ends the workers, and where the platform tells, settles once they have. Later jobs run on the caller alone. */
  stop(): Promise<unknown> {
    Atomics.store(this.#board, at.STOPPED, 1);
    const endings = this.#workers.splice(0).map((worker, i) => {
      this.#ring(i + 1, Infinity);
      return worker.terminate();
    });
    return Promise.allSettled(endings);
  }

  /** Calls a worker to a job of `nanoseconds`. If it sleeps, only a long job or a quick run of short ones wakes it. */
  #ring(thread: number, nanoseconds: number): void {
    const line = thread * at.LINE;
    Atomics.add(this.#board, at.BELL + line, 1);
    if (Atomics.load(this.#board, at.ASLEEP + line) === 0) return;
    if (nanoseconds < WAKE_NANOSECONDS) {
      const before = this.#sparedAt;
      this.#sparedAt = performance.now();
      if (this.#sparedAt - before > at.SPIN_MILLISECONDS) return;
    }
    Atomics.store(this.#board, at.ASLEEP + line, 0);
    Atomics.notify(this.#board, at.BELL + line);
  }

  /** A worker that is kept busy never gets to read a message, so it compiles the bytes that it finds here. */
  #postCode(executable: Executable): void {
    const { bytes } = executable;
    let start = this.#codeStarts.get(executable);
    if (start === undefined) {
      if (this.#codeEnd + bytes.length > CODE_BYTES) {
        this.#codeStarts = new WeakMap();
        this.#codeEnd = 0;
        this.#board[at.EDITION]++;
      }
      start = this.#codeEnd;
      this.#code.set(bytes, start);
      this.#codeEnd += bytes.length;
      this.#codeStarts.set(executable, start);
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
      if (waited > at.SPIN_MILLISECONDS) this.#maySleep &&= sleep(board, at.FINISHED, finished, NAP_MILLISECONDS);
      const now = performance.now();
      if (before >= 0) waited += Math.min(now - before, LONGEST_GAP_MILLISECONDS);
      before = now;
    }
    if (Atomics.load(board, at.FINISHED) !== count) throw new Error("a worker thread failed or missed its deadline");
  }
}
