// Rows are folded in a cascade of short blocks, because TensorFlow.js's own long sums drift.

import { countOf, type Flat } from "../engine.js";
import type { Evaluator } from "../evaluator.js";
import { eachPiece, halves, type Launch, padRows } from "./pieces.js";

type State = readonly Flat[];

export function reduce(evaluator: Evaluator, kernel: Launch<"reduce">): void {
  eachPiece(evaluator.engine, kernel, (piece) => {
    const outer = piece.shape.slice(0, piece.shape.length - piece.inner);
    const left = fold(evaluator, piece, countOf(outer));
    const values = evaluator.evaluate(piece.program.finish, { ...piece, left });
    for (const [i, output] of piece.outputs.entries()) output.buffer.store(output, outer, values[i]);
  });
}

/** The state of each row. */
function fold(evaluator: Evaluator, kernel: Launch<"reduce">, rows: number): State {
  const { engine } = evaluator;
  const { shape, program } = kernel;
  const cells = countOf(shape);
  return engine.scope(() => {
    if (cells === 0) return evaluator.evaluate(program.fold.identity, kernel);
    if (cells > engine.pieceCells) {
      const dim = shape.findIndex((size) => size > 1);
      const [left, right] = halves(kernel, dim).map((half) => fold(evaluator, half, rows));
      return evaluator.evaluate(program.fold.merge, { ...kernel, left, right });
    }
    let state: State = evaluator.evaluate(program.element, kernel).map((slot) => engine.spread(slot, cells));
    const native = state.map(({ dtype }) => engine.folds[`${program.fold.name} ${dtype}`]);
    if (native.every((name) => name !== undefined)) {
      return state.map((slot, i) => foldBlocks(evaluator, native[i], slot, rows, program.fold.identity[i].value));
    }
    while (state[0].shape[0] > rows) state = engine.scope(() => mergeHalves(evaluator, kernel, state, rows));
    // The identity can win a tie, and so is part of the meaning.
    const left = evaluator.evaluate(program.fold.identity, kernel);
    return evaluator.evaluate(program.fold.merge, { ...kernel, left, right: state });
  });
}

/** Folds with TensorFlow.js's reduction `name`. */
function foldBlocks(evaluator: Evaluator, name: string, flat: Flat, rows: number, identity: number | bigint): Flat {
  const { engine } = evaluator;
  const width = flat.shape[0] / rows;
  if (width === 1) return flat;
  const blocks = Math.ceil(width / engine.foldCells);
  const block = blocks === 1 ? width : engine.foldCells;
  const x = { ...padRows(engine, flat, rows, blocks * block, Number(identity)), shape: [rows * blocks, block] };
  return foldBlocks(evaluator, name, engine.run(name, { x }, { axis: [1], reductionIndices: [1] }), rows, identity);
}

/** For a fold that TensorFlow.js lacks: merges the first half of each row with the second. */
function mergeHalves(evaluator: Evaluator, kernel: Launch<"reduce">, state: State, rows: number): State {
  const { engine } = evaluator;
  const { identity, merge } = kernel.program.fold;
  const half = Math.ceil(state[0].shape[0] / rows / 2);
  const padded = state.map((slot, i) => padRows(engine, slot, rows, 2 * half, Number(identity[i].value)));
  const [left, right] = [0, half].map((offset) =>
    padded.map((flat) => engine.gather({ flat, offset, strides: [2 * half, 1] }, [rows, half])),
  );
  return evaluator.evaluate(merge, { ...kernel, left, right });
}
