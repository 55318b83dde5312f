// Folds one block of cells for each output of a strip, in registers. The lanes either run across the outputs,
// or along each output's own cells.

import type { Arguments } from "../../arguments.js";
import type { Code } from "../../assembler/index.js";
import { blend, forRange, i32, local, shuffle, times, when } from "../../assembler/index.js";
import type { Run } from "../../vector/access.js";
import type { Emitter, Strip } from "../../vector/emitter.js";
import type { Vector } from "../../vector/lanes.js";
import { resizeMask } from "../../vector/lanes.js";
import { activeMask } from "../../vector/lookup.js";
import type { Box, Position, Side } from "../boxes.js";
import { forCells, movedTo, Walk, walkAlong } from "../boxes.js";
import type { State } from "../states.js";
import { StateVariable } from "../states.js";
import type { Accumulator } from "./accumulator.js";

/** A strip of outputs. */
export type Outputs = Strip & { readonly runs: readonly Run[] };

/** Every other lane of `vector`, from lane `first` on. */
function alternate(vector: Vector, lanes: number, first: number): Vector {
  const picks = times(lanes / vector.length, (i) => 2 * i + first);
  return times(vector.length / 2, (r) => local(shuffle(vector[2 * r], vector[2 * r + 1], picks)));
}

export class BlockFolder {
  readonly #emitter: Emitter;
  readonly #args: Arguments;
  readonly #accumulator: Accumulator;
  /** How many strips are folded with each other, as a tree, before they join the running state. */
  readonly #unroll: number;

  constructor(emitter: Emitter, args: Arguments, accumulator: Accumulator, unroll: number) {
    this.#emitter = emitter;
    this.#args = args;
    this.#accumulator = accumulator;
    this.#unroll = unroll;
  }

  /** Each lane folds the block of its own output. */
  across({ runs, lanes, active }: Outputs, [line, ...sides]: readonly Side[]): State {
    const state = new StateVariable(this.#identity(lanes));
    const strides = this.#args.strides(line.dim).map((stride) => local(stride));
    forCells(this.#args, { at: runs.map(({ at }) => at), sides }, (start) => {
      const walk = new Walk(start, strides, line.size);
      this.#foldWalk(state, lanes, walk, 1, (at) => this.#element({ lanes, active, runs: movedTo(runs, at) }));
    });
    return this.#finish(state.value, lanes);
  }

  /** Up to four outputs fold their blocks in turn, in strips of `lanes` along `line`, and then merge their lanes. */
  along(outputs: Outputs, sides: readonly Side[], line: readonly Run[], lanes: number): State {
    const queue = new StateVariable(this.#identity(16));
    const walk = walkAlong(outputs.runs, 4);
    forRange(0, 4, 1, (output) => {
      const quad = new StateVariable(this.#identity(4));
      when(i32.lt_u(output, outputs.active ?? 4), () =>
        walk.take(1, (at) => this.#foldLines(quad, { at, sides }, line, lanes)),
      );
      queue.set(quad.value.map((vector, slot) => [...queue.value[slot].slice(vector.length), ...vector]));
    });
    return this.#finish(this.#mergeNeighbours(this.#mergeNeighbours(queue.value, 16), 8), 4);
  }

  /** Folds a box into the four lanes of `quad`. */
  #foldLines(quad: StateVariable, { at, sides: [{ size }, ...sides] }: Box, line: readonly Run[], lanes: number): void {
    const wide = lanes > 4 ? new StateVariable(this.#identity(lanes)) : quad;
    forCells(this.#args, { at, sides }, (start) => {
      const runs = movedTo(line, start);
      const row = this.#emitter.row(runs);
      const walk = walkAlong(runs, size);
      const element = (at: Position, lanes: number, active?: Code<"i32">): State =>
        this.#element({ lanes, active, row, runs: movedTo(runs, at) });
      this.#foldWalk(wide, lanes, walk, lanes, (at) => element(at, lanes));
      if (wide !== quad) this.#foldWalk(quad, 4, walk, 4, (at) => element(at, 4), 1);
      when(walk.left, () => {
        const last = walk.take(4, (at) => this.#masked(element(at, 4, walk.left), walk.left));
        quad.set(this.#append(quad.value, last, 4));
      });
    });
    if (wide !== quad) quad.set(this.#merge(quad.value, this.#mergeHalves(wide.value, lanes), 4));
  }

  /** Appends to `state` the `element` of every whole `step` of cells on `walk`. */
  #foldWalk(
    state: StateVariable,
    lanes: number,
    walk: Walk,
    step: number,
    element: (at: Position) => State,
    unroll = this.#unroll,
  ): void {
    const tree = (count: number): State =>
      count === 1 ? walk.take(step, element) : this.#append(tree(count / 2), tree(count / 2), lanes);
    for (const count of new Set([unroll, 1])) {
      walk.whileAtLeast(count * step, () => state.set(this.#append(state.value, tree(count), lanes)));
    }
  }

  /** Four lanes of `state`, of which those past `active` become the identity. */
  #masked(state: State, active: Code<"i32">): State {
    const [mask, identity] = [activeMask(4, active), this.#identity(4)];
    return state.map((vector, slot) =>
      resizeMask(mask, 4, 4, 4 * vector.length).map((m, r) => local(blend(m, vector[r], identity[slot][r]))),
    );
  }

  /** Brings `lanes` down to four. */
  #mergeHalves(state: State, lanes: number): State {
    if (lanes === 4) return state;
    const low = state.map((vector) => vector.slice(0, vector.length / 2));
    const high = state.map((vector) => vector.slice(vector.length / 2));
    return this.#mergeHalves(this.#merge(low, high, lanes / 2), lanes / 2);
  }

  /** Merges each even lane with the next. */
  #mergeNeighbours(state: State, lanes: number): State {
    const [even, odd] = times(2, (first) => state.map((vector) => alternate(vector, lanes, first)));
    return this.#merge(even, odd, lanes / 2);
  }

  #identity(lanes: number): State {
    return this.#emitter.evaluate(this.#accumulator.fold.identity, { lanes });
  }

  #element(strip: Strip): State {
    return this.#emitter.evaluate(this.#accumulator.element, strip);
  }

  #merge(left: State, right: State, lanes: number): State {
    return this.#emitter.evaluate(this.#accumulator.fold.merge, { lanes, left, right });
  }

  #append(left: State, right: State, lanes: number): State {
    const { append, merge } = this.#accumulator.fold;
    return this.#emitter.evaluate(append ?? merge, { lanes, left, right });
  }

  #finish(left: State, lanes: number): State {
    return this.#emitter.evaluate(this.#accumulator.finish, { lanes, left });
  }
}
