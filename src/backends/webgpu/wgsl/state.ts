// A fold's state as a WGSL struct, and its identity and merge as WGSL functions.

import type { Expr, Fold } from "../../../plugin.js";
import { evaluate, typeName } from "./expression.js";
import type { Module } from "./module.js";

/** The one fold of a shader. Its methods give WGSL expressions. */
export class State {
  readonly type = "State";
  readonly identity = "identity()";
  readonly #module: Module;
  readonly #types: readonly string[];

  constructor(module: Module, { identity, merge }: Fold) {
    this.#module = module;
    this.#types = identity.map(({ type }) => typeName(type));
    const define = (name: string, parameters: string, slots: readonly Expr[]): void => {
      const { code, values } = evaluate(slots, { read: ({ op, value }) => `${op}.slot${value}` });
      module.declare(name, `fn ${name}(${parameters}) -> State {\n${code}\nreturn State(${values}); }`);
    };
    module.declare("State", `struct State { ${this.#types.map((type, slot) => `slot${slot}: ${type}`)} }`);
    define("identity", "", identity);
    define("merge", "left: State, right: State", merge);
  }

  slots(state: string): string[] {
    return this.#types.map((_, slot) => `${state}.slot${slot}`);
  }

  /** The state of `values` where `live` holds, and otherwise the identity. */
  of(values: readonly string[], live: string): string {
    return `State(${this.slots(this.identity).map((idle, slot) => `select(${idle}, ${values[slot]}, ${live})`)})`;
  }

  merge(left: string, right: string): string {
    return `merge(${left}, ${right})`;
  }

  /** `state` as it is in the thread of this subgroup whose number differs from this one's by the bits of `mask`. */
  shuffled(state: string, mask: string): string {
    const slots = this.slots("state").map((slot, i) =>
      this.#types[i] === "bool" ? `bool(subgroupShuffleXor(u32(${slot}), mask))` : `subgroupShuffleXor(${slot}, mask)`,
    );
    this.#module.declare("shuffled", `fn shuffled(state: State, mask: u32) -> State { return State(${slots}); }`);
    return `shuffled(${state}, ${mask})`;
  }
}
