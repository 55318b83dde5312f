import type { Evaluator } from "../evaluator.js";
import { eachPiece, type Launch } from "./pieces.js";

export function map(evaluator: Evaluator, kernel: Launch<"map">): void {
  eachPiece(evaluator.engine, kernel, (piece) => {
    const values = evaluator.evaluate(piece.program.values, piece);
    for (const [i, output] of piece.outputs.entries()) output.buffer.store(output, piece.shape, values[i]);
  });
}
