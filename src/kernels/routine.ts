// A routine's launch is a kernel like any other: its loop is the batch, and each operand's core dims are its lookup
// axes. So capturing, batching and planning need nothing of their own. But its program is opaque: it brings the code
// that runs it, and no backend's `kernels`, `accepts` or `prepare` ever sees it.

import type { StoredArray } from "../core/dtypes.js";
import type { Backend, Fault, Outcome } from "./backend.js";
import type { Kernel } from "./kernel.js";
import type { ProgramBase } from "./program.js";

/** The program of a routine, which has either `launch` or `run`. It stays out of `Program`, which plugins switch on. */
export interface RoutineProgram extends ProgramBase {
  readonly kind: "routine";
  /** Computes on the backend's own handles. */
  readonly launch?: (kernel: Kernel<unknown>, backend: Backend) => Outcome;
  /** Computes on typed arrays. */
  readonly run?: (kernel: Kernel<StoredArray>) => Fault;
}

/** `program`, if it is a routine's. */
export function asRoutine(program: ProgramBase & { readonly kind: string }): RoutineProgram | undefined {
  return program.kind === "routine" ? (program as RoutineProgram) : undefined;
}
