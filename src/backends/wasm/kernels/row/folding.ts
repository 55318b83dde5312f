// The folds of one pass along a row. Blocks are folded in registers, and their states merge in a tree of a few
// levels, so that float sums do not drift.

import type { DType, Expr, RowPass } from "../../../../plugin.js";
import type { Int } from "../../assembler/index.js";
import { least, v128, when } from "../../assembler/index.js";
import type { Emitter } from "../../vector/emitter.js";
import type { Vector } from "../../vector/lanes.js";
import { activeMask } from "../../vector/lookup.js";
import type { Position } from "../boxes.js";
import { Walk } from "../boxes.js";
import type { Accumulator } from "../reduce/accumulator.js";
import { accumulatorOf } from "../reduce/accumulator.js";
import type { State } from "../states.js";
import { StateVariable } from "../states.js";
import type { Cells, Sweep } from "./sweeps.js";

/** The most states that merge one after another at a level of the tree. */
export const FAN_IN = 32;

/** How a pass meets a strip of cells. */
export interface Access {
  evaluate(roots: readonly Expr[], strip: Cells): Vector[];
  /** Takes the strip's values of what the pass keeps. */
  keep(values: readonly Vector[], strip: Cells): void;
}

/** Emits `pass` over `length` cells, with `levels` levels above its blocks, and gives the state of each fold. */
export function foldRows(
  emitter: Emitter,
  sweep: Sweep,
  pass: RowPass,
  inputs: readonly DType[],
  access: Access,
  { length, levels }: { readonly length: Int; readonly levels: number },
): State[] {
  const { lanes, active } = sweep.heads;

  const accumulate = (
    at: Position,
    count: Int,
    accumulators: readonly Accumulator[],
    kept: readonly Expr[],
  ): State[] => {
    const roots = [...accumulators.flatMap(({ element }) => element), ...kept];
    const folds = accumulators.map(({ fold }) => fold);
    const states = sweep.fold(at, count, folds, (strip) => {
      const values = access.evaluate(roots, strip);
      const elements = accumulators.map(({ element }) => values.splice(0, element.length));
      access.keep(values, strip);
      return elements;
    });
    return accumulators.map(({ finish }, f) => emitter.evaluate(finish, { lanes, left: states[f] }));
  };

  const foldBlock = (at: Position, count: Int): State[] => {
    const accumulators = pass.folds.map(({ element, fold }) => accumulatorOf({ element, fold, inputs }));
    return accumulate(at, count, accumulators, pass.kept.values).map((state, f) => {
      const { retry } = accumulators[f];
      if (retry === undefined) return state;
      const result = new StateVariable(state);
      const [wrong] = emitter.evaluate(retry.isNeeded, { lanes, left: state });
      const counted = active ? [v128.and(wrong[0], activeMask(4, active)[0])] : wrong;
      when(v128.any_true(counted.reduce((a, b) => v128.or(a, b))), () =>
        result.set(accumulate(at, count, [retry.accumulator], [])[0]),
      );
      return result.value;
    });
  };

  const foldLevel = (start: Position, count: Int, level: number): State[] => {
    if (level === 0) return foldBlock(start, count);
    const span = sweep.block * FAN_IN ** (level - 1);
    const totals = pass.folds.map(({ fold }) => new StateVariable(emitter.evaluate(fold.identity, { lanes })));
    const walk = new Walk(start, sweep.strides, count);
    walk.whileAtLeast(1, () =>
      walk.take(span, (at) => {
        for (const [f, right] of foldLevel(at, least(walk.left, span), level - 1).entries())
          totals[f].set(emitter.evaluate(pass.folds[f].fold.merge, { lanes, left: totals[f].value, right }));
      }),
    );
    return totals.map(({ value }) => value);
  };

  return foldLevel(
    sweep.heads.runs.map(({ at }) => at),
    length,
    levels,
  );
}
