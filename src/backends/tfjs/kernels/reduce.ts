// Rows are folded in a cascade of short blocks, because TensorFlow.js's own long sums drift.

import type { Fold } from "../../../plugin.js";
import { countOf, Expr, extremeFold, folded, memoize, NONE, select } from "../../../plugin.js";
import type { Flat, SharedDType } from "../engine.js";
import type { Evaluator } from "../evaluator.js";
import { eachPiece, halves, type Launch, padRows } from "./pieces.js";

/** Each slot for all cells, row after row. */
type State = readonly Flat[];

export function reduce(evaluator: Evaluator, kernel: Launch<"reduce">): void {
  eachPiece(evaluator.engine, kernel, (piece) => {
    const outer = piece.shape.slice(0, piece.shape.length - piece.inner);
    const left = foldPiece(evaluator, piece, countOf(outer));
    const values = evaluator.evaluate(piece.program.finish, { ...piece, left });
    for (const [i, output] of piece.outputs.entries()) output.buffer.store(output, outer, values[i]);
  });
}

/** `roots`, which read nothing but two states. */
function combine(evaluator: Evaluator, roots: readonly Expr[], left: State, right: State): State {
  return evaluator.evaluate(roots, { shape: NONE, inputs: NONE, counters: NONE, scalars: NONE, left, right });
}

function foldPiece(evaluator: Evaluator, kernel: Launch<"reduce">, rows: number): State {
  const { engine } = evaluator;
  const { shape, program } = kernel;
  const { fold } = program;
  const cells = countOf(shape);
  return engine.scope(() => {
    if (cells === 0) return evaluator.evaluate(fold.identity, kernel);
    if (cells > engine.pieceCells) {
      const dim = shape.findIndex((size) => size > 1);
      const [left, right] = halves(kernel, dim).map((half) => foldPiece(evaluator, half, rows));
      return combine(evaluator, fold.merge, left, right);
    }
    const elements = evaluator.evaluate(program.element, kernel).map((slot) => engine.spread(slot, cells));
    const locates = fold.name === "argmax" || fold.name === "argmin";
    return (locates ? locateExtreme : foldRows)(evaluator, fold, elements, rows);
  });
}

function foldRows(evaluator: Evaluator, fold: Fold, elements: State, rows: number): State {
  const { engine } = evaluator;
  const kernels = elements.map(({ dtype }) => engine.folds[`${fold.name} ${dtype}`]);
  if (kernels.every((name) => name !== undefined)) {
    return elements.map((slot, i) => foldBlocks(evaluator, kernels[i], slot, rows, Number(fold.identity[i].value)));
  }
  let state = elements;
  while (state[0].shape[0] > rows) state = engine.scope(() => mergeHalves(evaluator, fold, state, rows));
  return state;
}

/** Folds with TensorFlow.js's reduction `name`. */
function foldBlocks(evaluator: Evaluator, name: string, flat: Flat, rows: number, identity: number): Flat {
  const { engine } = evaluator;
  const width = flat.shape[0] / rows;
  if (width === 1) return flat;
  const block = Math.min(width, engine.foldCells(name));
  const blocks = Math.ceil(width / block);
  const x = { ...padRows(engine, flat, rows, blocks * block, identity), shape: [rows * blocks, block] };
  return foldBlocks(evaluator, name, engine.run(name, { x }, { axis: [1], reductionIndices: [1] }), rows, identity);
}

/** For a fold that TensorFlow.js lacks: merges the first half of each row with the second. */
function mergeHalves(evaluator: Evaluator, { identity, merge }: Fold, state: State, rows: number): State {
  const { engine } = evaluator;
  const half = Math.ceil(state[0].shape[0] / rows / 2);
  const padded = state.map((slot, i) => padRows(engine, slot, rows, 2 * half, Number(identity[i].value)));
  const [left, right] = [0, half].map((offset) =>
    padded.map((flat) => engine.gather({ flat, offset, strides: [2 * half, 1] }, [rows, half])),
  );
  return combine(evaluator, merge, left, right);
}

const extreme = memoize(extremeFold);

/** An element's position if its value is its row's best, and otherwise one that loses to all. */
const positionIfBest = memoize((type: SharedDType): Expr[] => {
  const [value, best] = [folded(0, type), new Expr("right", type)];
  return [select(value.eq(best).or(value.isNaN()), folded(1, "int32"), 2 ** 31 - 1)];
});

/** The best value, and then its least position. */
function locateExtreme(evaluator: Evaluator, fold: Fold, elements: State, rows: number): State {
  const { engine } = evaluator;
  const [values, positions] = elements;
  const which = fold.name === "argmax" ? "max" : "min";
  const [best] = foldRows(evaluator, extreme(which, values.dtype), [values], rows);
  const places = engine.locate?.(which, values, best);
  const position = places ? engine.take(positions, places) : leastPositionOf(evaluator, best, elements);
  // The identity can win a tie, and so is part of the meaning.
  return combine(evaluator, fold.merge, combine(evaluator, fold.identity, NONE, NONE), [best, position]);
}

/** Without TensorFlow.js's `ArgMax`, which passes over NaN, and on a GPU may take any of a tie. */
function leastPositionOf(evaluator: Evaluator, best: Flat, elements: State): Flat {
  const [rows] = best.shape;
  const beside = evaluator.engine.gather({ flat: best, offset: 0, strides: [1, 0] }, [
    rows,
    elements[0].shape[0] / rows,
  ]);
  const candidates = combine(evaluator, positionIfBest(best.dtype), elements, [beside]);
  return foldRows(evaluator, extreme("min", "int32"), candidates, rows)[0];
}
