// The running state of a reduction or a scan: a vector for each slot of a tuple.

import type { Code, Local } from "../assembler/index.js";
import { local, v128 } from "../assembler/index.js";
import type { Vector } from "../vector/lanes.js";

export type State = readonly Vector[];

/** A state that a loop changes. */
export class StateVariable {
  readonly value: readonly (readonly Local<"v128">[])[];

  constructor(initial: State) {
    this.value = initial.map((vector) => vector.map((register) => local(register)));
  }

  set(state: State): void {
    const registers = state.flat().map((register) => local(register));
    for (const [r, variable] of this.value.flat().entries()) variable.set(registers[r]);
  }

  /** The bytes that it takes in memory. */
  get bytes(): number {
    return 16 * this.value.flat().length;
  }

  save(address: Code<"i32">): void {
    for (const [r, register] of this.value.flat().entries()) v128.store(address, register, 16 * r);
  }

  /** What {@link save} left at `address`. */
  saved(address: Code<"i32">): State {
    let r = 0;
    return this.value.map((vector) => vector.map(() => local(v128.load(address, 16 * r++))));
  }
}
