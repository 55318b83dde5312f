import type { Imports } from "./assembler/encoding.js";
import type { Local } from "./assembler/index.js";
import { assemble } from "./assembler/index.js";
import type { LinearMemory } from "./memory/linear.js";

/** A compiled kernel. */
export interface Routine {
  readonly module: WebAssembly.Module;
  /** Does the chunks from `begin` up to `end`, with scratch memory at `scratch`. */
  readonly run: (begin: number, end: number, scratch: number) => void;
}

const rem = (a: number, b: number): number => a % b;

/** Compiles `body`, which takes the parameters of {@link Routine.run}. */
export function compileRoutine({ memory, shared }: LinearMemory, body: (...params: Local[]) => void): Routine {
  const module = new WebAssembly.Module(assemble(shared, 3, body));
  const { exports } = new WebAssembly.Instance(module, { env: { memory, rem } satisfies Imports });
  return { module, run: exports.run as Routine["run"] };
}
