// The shared array through which a caller hands jobs to workers, as indices of 32-bit words.
//
// A job's chunks are grouped into slices, and the slices into one range for each thread. A thread claims a slice
// by counting its range down, first its own range and then the others'. So it mostly meets the data that it had
// last time, and nobody waits for a thread that has claimed nothing. The caller changes no word of a job until
// every claimed slice is done, so a worker reads the job *after* claiming, and being late does no harm.

/** The words of two cache lines, which processors fetch together. */
export const LINE = 32;

/** The most threads that a pool can have. */
export const MAX_THREADS = 256;

/** How long a thread waits awake before it sleeps. Waking it takes longer than a small job does. */
export const SPIN_MILLISECONDS = 0.3;

/** The job: how many ranges it has, the slices of each range, and the chunks of each slice and in all. */
export const [RANGES, SLICES, GRAIN, CHUNKS] = [0, 1, 2, 3];
/** The address of the first thread's scratch memory, and the bytes that each thread has. */
export const [SCRATCH, SCRATCH_BYTES] = [4, 5];
/** Where the job's module lies among the bytes of code, and how often those have been overwritten. */
export const [CODE_START, CODE_END, EDITION] = [6, 7, 8];
/** Changes when memory grows. */
export const MEMORY_SIZE = 9;
/** Not 0 once the workers should end. A worker that fails sets it too. */
export const STOPPED = 10;
/** Whether each range is taken from its end. */
export const BACKWARDS = 11;
/** How many slices workers have finished. */
export const FINISHED = LINE;
/** Each thread's line: the slices left in its range, a word that changes when it is wanted, and whether it sleeps. */
export const [LEFT, BELL, ASLEEP] = [2 * LINE, 2 * LINE + 1, 2 * LINE + 2];

export const BOARD_WORDS = (2 + MAX_THREADS) * LINE;

/** What a worker is given when it starts. */
export interface WorkerData {
  /** Its number, from 1. The caller is thread 0. */
  readonly thread: number;
  readonly memory: WebAssembly.Memory;
  readonly board: Int32Array;
  readonly code: Uint8Array;
}
