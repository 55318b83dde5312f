// What reductions and row kernels both do with the lanes of a fold's state.

import type { Fold } from "../../../../plugin.js";
import type { Code } from "../../assembler/index.js";
import { blend, local, shuffle, times, v128, when } from "../../assembler/index.js";
import type { Span } from "../../vector/access.js";
import type { Emitter } from "../../vector/emitter.js";
import type { Vector } from "../../vector/lanes.js";
import { resizeMask } from "../../vector/lanes.js";
import { activeMask } from "../../vector/lookup.js";
import type { State } from "../states.js";
import { StateVariable } from "../states.js";
import type { Accumulator } from "./accumulator.js";

/** Every other lane of `vector`, from lane `first` on. */
function alternate(vector: Vector, lanes: number, first: number): Vector {
  const picks = times(lanes / vector.length, (i) => 2 * i + first);
  return times(vector.length / 2, (r) => local(shuffle(vector[2 * r], vector[2 * r + 1], picks)));
}

/** Four lanes of `state`, of which those past `active` become the identity. */
export function masked(emitter: Emitter, fold: Fold, state: State, active: Code<"i32">): State {
  const [mask, identity] = [activeMask(4, active), emitter.evaluate(fold.identity, { lanes: 4 })];
  return state.map((vector, slot) =>
    resizeMask(mask, 4, 4, 4 * vector.length).map((m, r) => local(blend(m, vector[r], identity[slot][r]))),
  );
}

/** Brings `lanes` down to four. */
export function mergeHalves(emitter: Emitter, fold: Fold, state: State, lanes: number): State {
  if (lanes === 4) return state;
  const left = state.map((vector) => vector.slice(0, vector.length / 2));
  const right = state.map((vector) => vector.slice(vector.length / 2));
  return mergeHalves(emitter, fold, emitter.evaluate(fold.merge, { lanes: lanes / 2, left, right }), lanes / 2);
}

/** Merges each even lane with the next. */
export function mergeNeighbours(emitter: Emitter, fold: Fold, state: State, lanes: number): State {
  const [left, right] = times(2, (first) => state.map((vector) => alternate(vector, lanes, first)));
  return emitter.evaluate(fold.merge, { lanes: lanes / 2, left, right });
}

/** `state`, or what `refold` gives if `accumulator` has gone wrong in one of the lanes. */
export function checked(
  emitter: Emitter,
  { retry }: Accumulator,
  state: State,
  { lanes, active }: Span,
  refold: (exact: Accumulator) => State,
): State {
  if (retry === undefined) return state;
  const result = new StateVariable(state);
  const [wrong] = emitter.evaluate(retry.isNeeded, { lanes, left: state });
  const counted = active ? [v128.and(wrong[0], activeMask(4, active)[0])] : wrong;
  when(v128.any_true(counted.reduce((a, b) => v128.or(a, b))), () => result.set(refold(retry.accumulator)));
  return result.value;
}
