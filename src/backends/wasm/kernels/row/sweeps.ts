// The two ways to lay lanes over rows: along one row at a time, or across several that lie side by side.

import type { Fold, ValueType } from "../../../../plugin.js";
import type { Code, Int } from "../../assembler/index.js";
import { blend, i32, local, shuffle } from "../../assembler/index.js";
import type { Run, Span } from "../../vector/access.js";
import type { Emitter, Strip } from "../../vector/emitter.js";
import type { Vector } from "../../vector/lanes.js";
import { resizeMask, widthOf } from "../../vector/lanes.js";
import { activeMask } from "../../vector/lookup.js";
import type { Position } from "../boxes.js";
import { DEPTH, movedTo, Walk } from "../boxes.js";
import type { State } from "../states.js";
import { StateVariable } from "../states.js";

/** Cells with their cursors. */
export type Cells = Strip & { readonly runs: readonly Run[] };

/** The way through some rows. Cursors are the kernel's own, and then one for each value that is kept. */
export interface Sweep {
  /** The lanes of a value that each row has one of, and the cursors at the rows' first cells. */
  readonly heads: Cells;
  /** What each cursor gains from one cell of a row to the next. */
  readonly strides: readonly Int[];
  /** The most cells that {@link fold} may be given, which bounds its rounding error. */
  readonly block: number;
  /** Runs `body` on the strips of `count` cells from `at` on. */
  visit(at: Position, count: Int, body: (strip: Cells) => void): void;
  /** Folds what `elements` gives for those strips, into the lanes of {@link heads}. */
  fold(at: Position, count: Int, folds: readonly Fold[], elements: (strip: Cells) => State[]): State[];
}

/** The runs of kept values in strips of `lanes`, which are always whole and consecutive. */
function keptRuns(at: Position, types: readonly ValueType[]): Run[] {
  return types.map((type, k) => ({ at: at[k], step: "unit", stride: widthOf(type) }));
}

/** Each lane has a row of its own. `runs` lead from row to row, and `strides` along one. */
export function sweepAcross(
  emitter: Emitter,
  { lanes, active }: Span,
  runs: readonly Run[],
  strides: readonly Int[],
  kept: { readonly at: Position; readonly types: readonly ValueType[] },
): Sweep {
  const heads = { lanes, active, runs: [...runs, ...keptRuns(kept.at, kept.types)] };
  const all = [...strides, ...kept.types.map((type) => lanes * widthOf(type))];
  const visit: Sweep["visit"] = (start, count, body) => {
    const walk = new Walk(start, all, count);
    walk.whileAtLeast(1, () => walk.take(1, (at) => body({ lanes, active, runs: movedTo(heads.runs, at) })));
  };
  return {
    heads,
    strides: all,
    block: DEPTH,
    visit,
    fold(at, count, folds, elements) {
      const states = folds.map(({ identity }) => new StateVariable(emitter.evaluate(identity, { lanes })));
      visit(at, count, (strip) => {
        for (const [f, right] of elements(strip).entries())
          states[f].set(emitter.evaluate(folds[f].merge, { lanes, left: states[f].value, right }));
      });
      return states.map(({ value }) => value);
    },
  };
}

/** Four lanes, with those whose numbers differ by `gap` changing places. */
function swapped(vector: Vector, gap: 1 | 2): Vector {
  if (vector.length === 2 && gap === 2) return vector.toReversed();
  const order = vector.length === 2 ? [1, 0] : [0, 1, 2, 3].map((lane) => lane ^ gap);
  return vector.map((register) => local(shuffle(register, register, order)));
}

/** The lanes run along one row, by `own`. What the row has one of is repeated in four lanes. */
export function sweepAlong(
  emitter: Emitter,
  lanes: number,
  own: readonly Run[],
  kept: { readonly at: Position; readonly types: readonly ValueType[] },
): Sweep {
  const runs = [...own, ...keptRuns(kept.at, kept.types)];
  const visit: Sweep["visit"] = (at, count, body) =>
    emitter.sweep(movedTo(runs, at), count, lanes, (strip) => body(strip as Cells));
  const merge = ({ merge }: Fold, left: State, right: State, lanes = 4): State =>
    emitter.evaluate(merge, { lanes, left, right });

  /** `state`, with the identity in the lanes past `active`. */
  const masked = (fold: Fold, state: State, active: Code<"i32">): State => {
    const [mask, identity] = [activeMask(4, active), emitter.evaluate(fold.identity, { lanes: 4 })];
    return state.map((vector, slot) =>
      resizeMask(mask, 4, 4, 4 * vector.length).map((m, r) => local(blend(m, vector[r], identity[slot][r]))),
    );
  };
  const halved = (fold: Fold, state: State, lanes: number): State => {
    if (lanes === 4) return state;
    const [low, high] = [0, 1].map((half) =>
      state.map((v) => v.slice((half * v.length) / 2, ((half + 1) * v.length) / 2)),
    );
    return halved(fold, merge(fold, low, high, lanes / 2), lanes / 2);
  };

  return {
    heads: { lanes: 4, active: i32.const(1), runs: runs.map(({ at }) => ({ at, step: "broadcast", stride: 0 })) },
    strides: runs.map(({ stride }) => stride),
    block: DEPTH * lanes,
    visit,
    fold(at, count, folds, elements) {
      const [wide, tail] = [lanes, 4].map((lanes) =>
        folds.map(({ identity }) => new StateVariable(emitter.evaluate(identity, { lanes }))),
      );
      visit(at, count, (strip) => {
        const { active } = strip;
        for (const [f, element] of elements(strip).entries()) {
          const state = (active ? tail : wide)[f];
          state.set(merge(folds[f], state.value, active ? masked(folds[f], element, active) : element, strip.lanes));
        }
      });
      return folds.map((fold, f) =>
        ([2, 1] as const).reduce(
          (state, gap) =>
            merge(
              fold,
              state,
              state.map((vector) => swapped(vector, gap)),
            ),
          merge(fold, halved(fold, wide[f].value, lanes), tail[f].value),
        ),
      );
    },
  };
}
