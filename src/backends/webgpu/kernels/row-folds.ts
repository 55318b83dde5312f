// The folds of one pass of a row kernel, as WGSL statements on a variable for each slot of their states.

import type { Expr, RowPass, ValueType } from "../../../plugin.js";
import { evaluate, typeName } from "../wgsl/expression.js";
import { unroll } from "../wgsl/module.js";
import type { Run, Shader } from "../wgsl/shader.js";

/** The fewest lanes in a team. With that, six slots of two words, the most that a pass has, take 15 KiB. */
export const LEAST_TEAM = 4;

/** Names or expressions, one for each slot. */
type Slots = readonly string[];

const wordsOf = (type: ValueType): number => (type === "int64" ? 2 : 1);

export class Folds {
  /** The number of each slot, and the element that it folds. */
  readonly slots: readonly number[];
  readonly elements: readonly Expr[];
  readonly #shader: Shader;
  readonly #folds: RowPass["folds"];

  constructor(shader: Shader, folds: RowPass["folds"]) {
    this.#shader = shader;
    this.#folds = folds;
    this.slots = folds.flatMap(({ element, slot }) => element.map((_, i) => slot + i));
    this.elements = folds.flatMap(({ element }) => element);
  }

  static slotsOf(folds: RowPass["folds"]): number {
    return folds.reduce((slots, { element }) => slots + element.length, 0);
  }

  /** Into how many teams a row's `lanes` fall, so that both rounds of {@link mergeLanes} are short. */
  static teamsOf(lanes: number): number {
    return Math.max(1, Math.min(lanes / LEAST_TEAM, 2 ** Math.floor(Math.log2(lanes) / 2)));
  }

  /** Declares `state`, as the identity. */
  start(state: Slots): string {
    const { code, values } = this.#shader.evaluate(
      this.#folds.flatMap(({ fold }) => fold.identity),
      { indices: [] },
    );
    return `${code}\n${unroll(state, (name, i) => `var ${name} = ${values[i]};`)}`;
  }

  /** Merges `other` into `state`. */
  merge(state: Slots, other: Slots): string {
    return unroll(this.#folds, ({ fold, slot }) => {
      const first = this.slots.indexOf(slot);
      const read = ({ op, value }: Expr): string => (op === "left" ? state : other)[first + Number(value)];
      const { code, values } = evaluate(fold.merge, { read }, "merged");
      return `{ ${code}\n${unroll(values, (value, i) => `${state[first + i]} = ${value};`)} }`;
    });
  }

  /** Merges the cells of `run`, of which the first exists, with each other and then into `state`. */
  append(state: Slots, { lanes: [first, ...others] }: Run): string {
    const own = this.slots.map((slot) => `cells${slot}`);
    return /* wgsl */ `
      ${unroll(own, (name, i) => `var ${name} = ${first.values[i]};`)}
      ${unroll(others, ({ values, live }) => `if (${live}) { ${this.merge(own, values)} }`)}
      ${this.merge(state, own)}`;
  }

  /**
   * Gives each lane of a row the merged `state` of them all, in two rounds: one lane merges for each team, and then
   * every lane merges the teams. All do so in one order, so they agree. It needs no subgroups, which may not be full.
   */
  mergeLanes(state: Slots): string {
    const { threads } = this.#shader;
    const teams = this.#shader.arg("teams");
    const byLane = this.#board("by_lane", threads);
    const byTeam = this.#board("by_team", threads / LEAST_TEAM);
    const reset = (from: Slots): string => unroll(state, (name, i) => `${name} = ${from[i]};`);
    return /* wgsl */ `
      if (lanes > 1u) {
        ${byLane.write("place * lanes + lane", state)}
        workgroupBarrier();
        if (lane < ${teams}) {
          for (var other = lane + ${teams}; other < lanes; other += ${teams}) {
            ${this.merge(state, byLane.read("place * lanes + other"))}
          }
          ${byTeam.write(`place * ${teams} + lane`, state)}
        }
        workgroupBarrier();
        ${reset(byTeam.read(`place * ${teams}`))}
        for (var team = 1u; team < ${teams}; team++) {
          ${this.merge(state, byTeam.read(`place * ${teams} + team`))}
        }
      }`;
  }

  /** Workgroup memory for `count` states. All passes share it, as each round's barrier ends the other's reads. */
  #board(name: string, count: number): { read(at: string): Slots; write(at: string, state: Slots): string } {
    const types = this.elements.map(({ type }) => type);
    const wordAt = (slot: number, word: number, at: string): string => {
      const plane = `${name}${types.slice(0, slot).reduce((words, type) => words + wordsOf(type), word)}`;
      return `${this.#shader.declare(plane, `var<workgroup> ${plane}: array<u32, ${count}>;`)}[${at}]`;
    };
    return {
      read: (at) =>
        types.map((type, slot) => {
          const word = wordAt(slot, 0, at);
          if (type === "int64") return `vec2u(${word}, ${wordAt(slot, 1, at)})`;
          return type === "bool" ? `bool(${word})` : `bitcast<${typeName(type)}>(${word})`;
        }),
      write: (at, state) =>
        unroll(types, (type, slot) => {
          const value = state[slot];
          if (type === "int64") return `${wordAt(slot, 0, at)} = ${value}.x; ${wordAt(slot, 1, at)} = ${value}.y;`;
          return `${wordAt(slot, 0, at)} = ${type === "bool" ? "u32" : "bitcast<u32>"}(${value});`;
        }),
    };
  }
}
