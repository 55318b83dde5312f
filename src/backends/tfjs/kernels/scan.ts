// Short blocks are scanned alone, and each then takes in the total of those before it, so that sums do not drift.

import { countOf, type Expr, memoizeWeakly, type ScanProgram } from "../../../plugin.js";
import { type Flat, rowMajor } from "../engine.js";
import type { Evaluator } from "../evaluator.js";
import { eachPiece, type Launch, padRows } from "./pieces.js";

const BLOCK = 64;

const rootsOf = memoizeWeakly((element: Expr) => [element]);

export function scan(evaluator: Evaluator, kernel: Launch<"scan">): void {
  const { engine } = evaluator;
  eachPiece(engine, kernel, (piece) => {
    const { shape, program, outputs } = piece;
    const elements = engine.spread(evaluator.evaluate(rootsOf(program.element), piece)[0], countOf(shape));
    outputs[0].buffer.store(outputs[0], shape, scanRows(evaluator, program.op, elements, countOf(shape.slice(0, -1))));
  });
}

function scanRows(evaluator: Evaluator, op: ScanProgram["op"], flat: Flat, rows: number): Flat {
  const { engine } = evaluator;
  const width = flat.shape[0] / rows;
  const blocks = Math.ceil(width / BLOCK);
  const block = Math.min(width, BLOCK);
  const identity = op === "add" ? 0 : 1;
  const x = { ...padRows(engine, flat, rows, blocks * block, identity), shape: [rows * blocks, block] };
  const running = engine.run(engine.folds[`${op} ${flat.dtype}`] as string, { x }, { axis: 1, exclusive: false });
  if (blocks === 1) return running;

  const earlier = engine.full(flat.dtype, rows * blocks, identity);
  const lasts = { flat: running, offset: BLOCK - 1, strides: [blocks * BLOCK, BLOCK] };
  engine.copy({ ...rowMajor(earlier, [rows, blocks]), offset: 1 }, lasts, [rows, blocks - 1]);
  const carried = { flat: scanRows(evaluator, op, earlier, rows), offset: 0, strides: [1, 0] };
  const totals = evaluator.apply(op, engine.gather(carried, [rows * blocks, BLOCK]), running);
  return engine.gather(rowMajor(totals, [rows, blocks * BLOCK]), [rows, width]);
}
