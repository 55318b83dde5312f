// The two ways to go through a strip of rows: with a lane for each row, or with all lanes along one row at a time.
// Either way, what each row has one of is computed for the whole strip at once.

import type { Fold } from "../../../../plugin.js";
import type { Code, Int } from "../../assembler/index.js";
import { forRange, least, local, stepped, times, v128, when } from "../../assembler/index.js";
import type { Run, Span } from "../../vector/access.js";
import { loadRun } from "../../vector/access.js";
import type { Emitter, Strip } from "../../vector/emitter.js";
import type { Vector } from "../../vector/lanes.js";
import type { Position } from "../boxes.js";
import { DEPTH, movedTo, Walk, walkAlong } from "../boxes.js";
import { masked, mergeHalves, mergeNeighbours } from "../reduce/lanewise.js";
import type { State } from "../states.js";
import { StateVariable } from "../states.js";

/** A strip with its cursors: the kernel's own, and then one for each value that is kept. */
export type Cells = Strip & { readonly runs: readonly Run[] };

/** Some cells of each row of a strip. */
export interface Stretch {
  readonly at: Position;
  readonly count: Int;
  /** The slots of each row that its cells read. */
  readonly slots: ReadonlyMap<number, Vector>;
}

/** The way through a strip of rows. */
export interface Sweep {
  /** The strip, with the cursors at the first cell of each row. */
  readonly heads: Cells;
  /** What each cursor gains from one cell of a row to the next. */
  readonly strides: readonly Int[];
  /** The most cells of a row that {@link fold} may be given, which bounds its rounding error. */
  readonly block: number;
  /** Runs `body` on strips that cover `stretch`. */
  visit(stretch: Stretch, body: (strip: Cells) => void): void;
  /** Folds what `elements` gives for those strips, into the lanes of {@link heads}. */
  fold(stretch: Stretch, folds: readonly Fold[], elements: (strip: Cells) => State[], areCheap: boolean): State[];
}

/** `slots`, each put through `change`, as a strip's `left`. */
export function leftOf(
  slots: ReadonlyMap<number, Vector>,
  change = (vector: Vector, _: number): Vector => vector,
): Vector[] {
  const left: Vector[] = [];
  for (const [i, [slot, vector]] of [...slots].entries()) left[slot] = change(vector, i);
  return left;
}

function identities(emitter: Emitter, folds: readonly Fold[], lanes: number): StateVariable[] {
  return folds.map(({ identity }) => new StateVariable(emitter.evaluate(identity, { lanes })));
}

/** Each lane has a row of its own, and steps along it by `strides`. */
export function sweepAcross(emitter: Emitter, heads: Cells, strides: readonly Int[]): Sweep {
  const { lanes, runs } = heads;
  const visit: Sweep["visit"] = ({ at: start, count, slots }, body) => {
    const walk = new Walk(start, strides, count);
    walk.whileAtLeast(1, () => walk.take(1, (at) => body({ ...heads, runs: movedTo(runs, at), left: leftOf(slots) })));
  };
  const fold: Sweep["fold"] = (stretch, folds, elements) => {
    const states = identities(emitter, folds, lanes);
    visit(stretch, (strip) => {
      for (const [f, right] of elements(strip).entries())
        states[f].set(emitter.evaluate(folds[f].merge, { lanes, left: states[f].value, right }));
    });
    return states.map(({ value }) => value);
  };
  return { heads, strides, block: DEPTH, visit, fold };
}

/** The bytes that one slot takes for a strip of 16 rows, and for the four lanes of each. */
export const SLOT_BYTES = 16 * 8;
export const QUADS_BYTES = 4 * SLOT_BYTES;

/** How the lanes run along a row, and the scratch memory through which they meet the lanes of the strip of rows. */
export interface Lines {
  readonly lanes: number;
  readonly runs: readonly Run[];
  readonly slotsAt: Code<"i32">;
  readonly quadsAt: Code<"i32">;
}

/** The rows take turns. They are independent, so the processor overlaps the end of one with the start of the next. */
export function sweepAlong(emitter: Emitter, heads: Cells, { lanes, runs, slotsAt, quadsAt }: Lines): Sweep {
  /** Runs `body` for each row, with a walk along it and what makes the strip where that stands. */
  const eachRow = (
    { at: start, count, slots }: Stretch,
    body: (walk: Walk, stripOf: (span: Span) => Cells, row: Int) => void,
  ): void => {
    for (const [i, vector] of [...slots.values()].entries())
      for (const [r, register] of vector.entries()) v128.store(slotsAt, register, i * SLOT_BYTES + 16 * r);
    const walk = walkAlong(movedTo(heads.runs, start), 0);
    forRange(0, heads.active ?? heads.lanes, 1, (row) =>
      walk.take(1, (at) => {
        const own = leftOf(slots, (vector, i) => {
          const width = (16 * vector.length) / heads.lanes;
          const place = stepped(stepped(slotsAt, i, SLOT_BYTES), row, width);
          return loadRun({ at: place, step: "broadcast", stride: 0 }, width, { lanes });
        });
        const line = walkAlong(movedTo(runs, at), count);
        const hoisted = emitter.row(movedTo(runs, at));
        const stripOf = (span: Span): Cells => ({
          ...span,
          runs: movedTo(runs, line.at),
          row: hoisted,
          left: own.map((vector) => vector.slice(0, (vector.length * span.lanes) / lanes)),
        });
        body(line, stripOf, row);
      }),
    );
  };

  const fold: Sweep["fold"] = (stretch, folds, elements, areCheap) => {
    const merge = (f: number, left: State, right: State, lanes: number): State =>
      emitter.evaluate(folds[f].merge, { lanes, left, right });
    const empty = folds.map(({ identity }) => emitter.evaluate(identity, { lanes: 4 }));
    const planeOf = (f: number, slot: number): number => QUADS_BYTES * (empty.slice(0, f).flat().length + slot);
    eachRow(stretch, (line, stripOf, row) => {
      const [wide, tail] = [lanes, 4].map((lanes) => identities(emitter, folds, lanes));
      const next = (): State[] => line.take(lanes, () => elements(stripOf({ lanes })));
      const append = (states: StateVariable[], more: State[], lanes: number): void => {
        for (const [f, state] of states.entries()) state.set(merge(f, state.value, more[f], lanes));
      };
      // Cheap elements come faster than one chain of merges takes them.
      if (areCheap) {
        line.whileAtLeast(2 * lanes, () => {
          const [first, second] = [next(), next()];
          append(
            wide,
            first.map((state, f) => merge(f, state, second[f], lanes)),
            lanes,
          );
        });
      }
      line.whileAtLeast(lanes, () => append(wide, next(), lanes));
      line.whileAtLeast(4, () =>
        append(
          tail,
          line.take(4, () => elements(stripOf({ lanes: 4 }))),
          4,
        ),
      );
      when(line.left, () => {
        const active = line.left;
        const last = elements(stripOf({ lanes: 4, active }));
        append(
          tail,
          last.map((state, f) => masked(emitter, folds[f], state, active)),
          4,
        );
      });
      for (const [f, each] of folds.entries()) {
        for (const [slot, quad] of merge(
          f,
          mergeHalves(emitter, each, wide[f].value, lanes),
          tail[f].value,
          4,
        ).entries()) {
          const place = local(stepped(quadsAt, row, 16 * quad.length));
          for (const [r, register] of quad.entries()) v128.store(place, register, planeOf(f, slot) + 16 * r);
        }
      }
    });
    return folds.map((each, f) => {
      const quads = empty[f].map((quad, slot) =>
        times(heads.lanes * quad.length, (r) => local(v128.load(quadsAt, planeOf(f, slot) + 16 * r))),
      );
      return mergeNeighbours(emitter, each, mergeNeighbours(emitter, each, quads, 4 * heads.lanes), 2 * heads.lanes);
    });
  };

  return {
    heads,
    strides: runs.map(({ stride }) => stride),
    block: DEPTH * lanes,
    visit: (stretch, body) =>
      eachRow(stretch, (line, stripOf) => {
        line.whileAtLeast(lanes, () => line.take(lanes, () => body(stripOf({ lanes }))));
        line.whileAtLeast(1, () => line.take(4, () => body(stripOf({ lanes: 4, active: local(least(line.left, 4)) }))));
      }),
    fold,
  };
}
