// Short blocks are scanned alone, and each then takes in the total of those before it, so that sums do not drift.

import { countOf, type Expr, memoizeWeakly, type ScanProgram } from "../../../plugin.js";
import { type Flat, rowMajor } from "../engine.js";
import type { Evaluator } from "../evaluator.js";
import { eachPiece, type Launch, padRows } from "./pieces.js";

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
  const kernel = engine.folds[`${op} ${flat.dtype}`] as string;
  const block = Math.min(width, engine.foldCells(kernel));
  const blocks = Math.ceil(width / block);
  const identity = op === "add" ? 0 : 1;
  const x = { ...padRows(engine, flat, rows, blocks * block, identity), shape: [rows * blocks, block] };
  const running = engine.run(kernel, { x }, { axis: 1, exclusive: false });
  if (blocks === 1) return running;

  const earlier = engine.full(flat.dtype, rows * blocks, identity);
  const lasts = { flat: running, offset: block - 1, strides: [blocks * block, block] };
  engine.copy({ ...rowMajor(earlier, [rows, blocks]), offset: 1 }, lasts, [rows, blocks - 1]);
  const carried = { flat: scanRows(evaluator, op, earlier, rows), offset: 0, strides: [1, 0] };
  const totals = evaluator.apply(op, engine.gather(carried, [rows * blocks, block]), running);
  return engine.gather(rowMajor(totals, [rows, blocks * block]), [rows, width]);
}
