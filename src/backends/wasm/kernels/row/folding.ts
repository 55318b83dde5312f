// The folds of one pass along a row. Blocks are folded in registers, and their states merge in a tree of a few
// levels, so that float sums do not drift.

import type { DType, Expr, RowPass } from "../../../../plugin.js";
import { least, local } from "../../assembler/index.js";
import { instructionsFor } from "../../vector/cost.js";
import type { Emitter } from "../../vector/emitter.js";
import type { Vector } from "../../vector/lanes.js";
import { Walk } from "../boxes.js";
import type { Accumulator } from "../reduce/accumulator.js";
import { accumulatorOf } from "../reduce/accumulator.js";
import { checked } from "../reduce/lanewise.js";
import type { State } from "../states.js";
import { StateVariable } from "../states.js";
import type { Cells, Stretch, Sweep } from "./sweeps.js";

/** The most states that merge one after another at a level of the tree. */
export const FAN_IN = 32;
const CHEAP_INSTRUCTIONS = 8;

/** A pass over a strip of rows. */
export interface Folding {
  readonly emitter: Emitter;
  readonly sweep: Sweep;
  readonly pass: RowPass;
  readonly inputs: readonly DType[];
  /** `strip`, with what earlier passes have kept for it. */
  recalling(strip: Cells): Cells;
  /** Takes the strip's values of what this pass keeps. */
  keep(values: readonly Vector[], strip: Cells): void;
}

function accumulate(
  { emitter, sweep, inputs, recalling, keep }: Folding,
  block: Stretch,
  accumulators: readonly Accumulator[],
  kept: readonly Expr[],
): State[] {
  const roots = [...accumulators.flatMap(({ element }) => element), ...kept];
  const folds = accumulators.map(({ fold }) => fold);
  const elementsOf = (strip: Cells): State[] => {
    const values = emitter.evaluate(roots, recalling(strip));
    const elements = accumulators.map(({ element }) => values.splice(0, element.length));
    keep(values, strip);
    return elements;
  };
  const states = sweep.fold(block, folds, elementsOf, instructionsFor(roots, inputs) <= CHEAP_INSTRUCTIONS);
  return accumulators.map(({ finish }, f) => emitter.evaluate(finish, { lanes: sweep.heads.lanes, left: states[f] }));
}

function foldBlock(folding: Folding, block: Stretch): State[] {
  const { emitter, sweep, pass, inputs } = folding;
  const accumulators = pass.folds.map(({ element, fold }) => accumulatorOf({ element, fold, inputs }));
  return accumulate(folding, block, accumulators, pass.kept.values).map((state, f) =>
    checked(emitter, accumulators[f], state, sweep.heads, (exact) => accumulate(folding, block, [exact], [])[0]),
  );
}

/** Folds `stretch` in a tree with `levels` levels above its blocks, and gives the state of each fold. */
export function foldRows(folding: Folding, stretch: Stretch, levels: number): State[] {
  if (levels === 0) return foldBlock(folding, stretch);
  const { emitter, sweep, pass } = folding;
  const { lanes } = sweep.heads;
  const span = sweep.block * FAN_IN ** (levels - 1);
  const totals = pass.folds.map(({ fold }) => new StateVariable(emitter.evaluate(fold.identity, { lanes })));
  const walk = new Walk(stretch.at, sweep.strides, stretch.count);
  walk.whileAtLeast(1, () =>
    walk.take(span, (at) => {
      const states = foldRows(folding, { ...stretch, at, count: local(least(walk.left, span)) }, levels - 1);
      for (const [f, right] of states.entries())
        totals[f].set(emitter.evaluate(pass.folds[f].fold.merge, { lanes, left: totals[f].value, right }));
    }),
  );
  return totals.map(({ value }) => value);
}
