// Compiled code, and a pass of it over some chunks.

import type { Imports } from "./assembler/encoding.js";

/** An engine swaps in optimised code only between calls, so no call should last much longer than this. */
const LONGEST_CALL_NANOSECONDS = 30_000;
/** Within that, a thread's share is cut this finely, so that threads end together. */
const CALLS_PER_THREAD = 24;
const SHORTEST_CALL_NANOSECONDS = 1000;

const rem = (a: number, b: number): number => a % b;

/** A compiled kernel. */
export class Executable {
  readonly bytes: Uint8Array<ArrayBuffer>;
  /** Does the chunks from `begin` up to `end`, with scratch memory at `scratch`. */
  run!: (begin: number, end: number, scratch: number) => void;
  readonly #module: WebAssembly.Module;
  #memory: WebAssembly.Memory | undefined;

  constructor(bytes: Uint8Array<ArrayBuffer>) {
    this.bytes = bytes;
    this.#module = new WebAssembly.Module(bytes);
  }

  /** Has {@link run} work on `memory`. */
  bind(memory: WebAssembly.Memory): void {
    if (memory === this.#memory) return;
    const { exports } = new WebAssembly.Instance(this.#module, { env: { memory, rem } satisfies Imports });
    this.run = exports.run as Executable["run"];
    this.#memory = memory;
  }
}

/** A `JobSpec`, compiled. */
export interface Job {
  readonly executable: Executable;
  readonly geometry: readonly number[];
  readonly chunks: number;
  readonly nanoseconds: number;
  readonly scratch: number;
}

/** How many chunks make a slice, which is what one call does. */
export function grainOf({ chunks, nanoseconds }: Job, threads: number): number {
  const even = Math.max(nanoseconds / threads / CALLS_PER_THREAD, SHORTEST_CALL_NANOSECONDS);
  return Math.max(1, Math.floor(chunks * Math.min(1, Math.min(even, LONGEST_CALL_NANOSECONDS) / nanoseconds)));
}

/** Does one slice of `grain` chunks, if there is such a slice. */
export function runSlice({ executable, chunks }: Job, slice: number, grain: number, scratch: number): void {
  const begin = slice * grain;
  if (begin < chunks) executable.run(begin, Math.min(begin + grain, chunks), scratch);
}
