// Compiled code, and a pass of it over some chunks.

import type { Imports } from "./assembler/encoding.js";

/** An engine swaps in optimised code only between calls, so no call should last much longer than this. */
export const CALL_NANOSECONDS = 30_000;

const rem = (a: number, b: number): number => a % b;

/** A compiled kernel. */
export class Routine {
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
    this.run = exports.run as Routine["run"];
    this.#memory = memory;
  }
}

/** A `JobSpec`, compiled. */
export interface Job {
  readonly routine: Routine;
  readonly geometry: readonly number[];
  readonly chunks: number;
  readonly nanoseconds: number;
  readonly scratch: number;
}
