// Folds one block of cells for each output of a strip, in registers. The lanes either run across the outputs,
// or along each output's own cells.

import type { Arguments } from "../../arguments.js";
import { block, choose, forRange, i32, i32x4, least, local, v128, when } from "../../assembler/index.js";
import type { Run } from "../../vector/access.js";
import { loadRun } from "../../vector/access.js";
import type { Emitter, Strip } from "../../vector/emitter.js";
import type { Vector } from "../../vector/lanes.js";
import type { Box, Side } from "../boxes.js";
import { forCells, movedTo, Walk, walkAlong } from "../boxes.js";
import type { State } from "../states.js";
import { StateVariable } from "../states.js";
import type { Accumulator, Scout } from "./accumulator.js";
import { checked, masked, mergeHalves, mergeNeighbours } from "./lanewise.js";

/** A strip of outputs. */
export type Outputs = Strip & { readonly runs: readonly Run[] };

/** How the lanes run along an output's own cells. */
export interface Lines {
  readonly runs: readonly Run[];
  readonly lanes: number;
  readonly scout?: Scout;
}

/** Joins `count` leaves in pairs, in order. `count` is a power of two. */
function tree<T>(count: number, leaf: () => T, join: (left: T, right: T) => T): T {
  return count === 1 ? leaf() : join(tree(count / 2, leaf, join), tree(count / 2, leaf, join));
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
  across(outputs: Outputs, box: readonly Side[]): State {
    const { runs, lanes, active } = outputs;
    const [line, ...sides] = box;
    const state = new StateVariable(this.#identity(lanes));
    const strides = this.#args.strides(line.dim).map((stride) => local(stride));
    forCells(this.#args, { at: runs.map(({ at }) => at), sides }, (start) =>
      this.#foldWalk(state, new Walk(start, strides, line.size), 1, { lanes, active, runs }),
    );
    return this.#checked(this.#finish(state.value, lanes), outputs, (exact) => exact.across(outputs, box));
  }

  /** Up to four outputs fold their blocks in turn, along `lines`, and then merge their lanes. */
  along(outputs: Outputs, sides: readonly Side[], lines: Lines): State {
    const queue = new StateVariable(this.#identity(16));
    const walk = walkAlong(outputs.runs, 4);
    forRange(0, 4, 1, (output) => {
      const quad = new StateVariable(this.#identity(4));
      when(i32.lt_u(output, outputs.active ?? 4), () =>
        walk.take(1, (at) => {
          if (lines.scout) this.#foldScouted(quad, { at, sides }, lines, lines.scout);
          else this.#foldLines(quad, { at, sides }, lines);
        }),
      );
      queue.set(quad.value.map((vector, slot) => [...queue.value[slot].slice(vector.length), ...vector]));
    });
    const state = this.#finish(this.#mergeNeighbours(this.#mergeNeighbours(queue.value, 16), 8), 4);
    return this.#checked(state, outputs, (exact) => exact.along(outputs, sides, { ...lines, lanes: 4 }));
  }

  /** Folds a box into the four lanes of `quad`. `trim` may shorten each line. */
  #foldLines(quad: StateVariable, box: Box, { runs, lanes }: Lines, trim?: (walk: Walk, strip: Strip) => void): void {
    const [{ size }, ...sides] = box.sides;
    const wide = lanes > 4 ? new StateVariable(this.#identity(lanes)) : quad;
    forCells(this.#args, { at: box.at, sides }, (start) => {
      const strip = { lanes: 4, runs, row: this.#emitter.row(movedTo(runs, start)) };
      const walk = walkAlong(movedTo(runs, start), size);
      trim?.(walk, strip);
      this.#foldWalk(wide, walk, lanes, { ...strip, lanes });
      if (wide !== quad) this.#foldWalk(quad, walk, 4, strip, 1);
      when(walk.left, () => {
        const last = this.#element({ ...strip, active: walk.left, runs: movedTo(runs, walk.at) });
        quad.set(this.#append(quad.value, masked(this.#emitter, this.#accumulator.fold, last, walk.left), 4));
      });
    });
    if (wide !== quad)
      quad.set(this.#merge(quad.value, mergeHalves(this.#emitter, this.#accumulator.fold, wide.value, lanes), 4));
  }

  /** Finds the box's extreme first, and then folds only the first stretch of each line that reaches it. */
  #foldScouted(quad: StateVariable, box: Box, lines: Lines, { accumulator, loses, isNaN: isUnordered }: Scout): void {
    const emitter = this.#emitter;
    const scout = new BlockFolder(emitter, this.#args, accumulator, this.#unroll);
    const extremes = new StateVariable(scout.#identity(4));
    scout.#foldLines(extremes, box, lines);
    const twice = (state: State): State => state.map((vector) => [...vector, ...vector]);
    const once = scout.#mergeNeighbours(twice(extremes.value), 8);
    const best = scout.#finish(scout.#mergeNeighbours(twice(once), 8), 4);
    const hasNaN = local(v128.any_true(emitter.evaluate(isUnordered, { lanes: 4, left: best })[0][0]));

    const exact = new BlockFolder(emitter, this.#args, this.#accumulator, 1);
    exact.#foldLines(quad, box, { runs: lines.runs, lanes: 4 }, (walk, { row }) => {
      block((found) =>
        walk.whileAtLeast(16, () => {
          const strip = { lanes: 16, row, runs: movedTo(lines.runs, walk.at), left: twice(twice(best)) };
          const [losers] = emitter.evaluate(loses, strip);
          found(i32.eqz(i32x4.all_true(losers.reduce((a, b) => v128.and(a, b)))));
          walk.advance(16);
        }),
      );
      walk.left.set(choose(hasNaN, walk.left, least(walk.left, 16)));
    });
  }

  /** Appends to `state` a strip like `model` for every whole `step` of cells on `walk`. */
  #foldWalk(state: StateVariable, walk: Walk, step: number, model: Outputs, unroll = this.#unroll): void {
    const { packed } = this.#accumulator;
    const next = <R>(use: (strip: Outputs) => R): R =>
      walk.take(step, (at) => use({ ...model, runs: movedTo(model.runs, at) }));
    const append = (left: State, right: State): State => this.#append(left, right, model.lanes);
    const foldStrips = (count: number): State => {
      if (!packed) return tree(count, () => next((strip) => this.#element(strip)), append);
      const loaded: Vector[] = [];
      loaded[packed.input] = tree(
        count,
        () => next((strip) => loadRun(strip.runs[packed.input], packed.width, strip)),
        (left, right) => left.map((register, r) => local(packed.merge(register, right[r]))),
      );
      return this.#element({ ...model, loaded });
    };
    for (const count of new Set([unroll, 1])) {
      walk.whileAtLeast(count * step, () => state.set(append(state.value, foldStrips(count))));
    }
  }

  /** `state`, or what `refold` gives if the accumulator has gone wrong for one of the outputs. */
  #checked(state: State, outputs: Outputs, refold: (exact: BlockFolder) => State): State {
    return checked(this.#emitter, this.#accumulator, state, outputs, (exact) =>
      refold(new BlockFolder(this.#emitter, this.#args, exact, 1)),
    );
  }

  #mergeNeighbours(state: State, lanes: number): State {
    return mergeNeighbours(this.#emitter, this.#accumulator.fold, state, lanes);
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
