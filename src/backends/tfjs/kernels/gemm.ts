import type { Operand } from "../../../plugin.js";
import { countOf } from "../../../plugin.js";
import type { TensorBuffer } from "../buffer.js";
import type { Flat } from "../engine.js";
import type { Evaluator } from "../evaluator.js";
import { type Cut, eachPiece, halves, type Launch } from "./pieces.js";

/** The longest k that TensorFlow.js sums by itself. Longer ones are summed pairwise, so that they do not drift. */
const DEPTH = 1024;

/** TensorFlow.js gives the batch, the rows and the columns a dim each of one dispatch, which WebGPU limits. */
const [MAX_BATCH, MAX_SIDE] = [2 ** 15, 2 ** 17];

/** Cuts the batch first, and then the longer side, so that as little as possible is copied twice. */
const cut: Cut = ({ shape }, cells) => {
  const [batch, [m, n, k]] = [shape.slice(0, -3), shape.slice(-3)];
  const [count, side] = [countOf(batch), Math.max(m, n)];
  const largest = count * Math.max(m * n, Math.min(k, DEPTH) * side);
  if (largest <= cells && count <= MAX_BATCH && side <= MAX_SIDE) return -1;
  return count > 1 ? batch.findIndex((size) => size > 1) : side > 1 ? shape.indexOf(side, batch.length) : -1;
};

/** `operand` without the dim that lies `fromEnd` from the end, along which it does not move. */
function matricesOf(operand: Operand<TensorBuffer>, shape: readonly number[], fromEnd: number, swapped = false): Flat {
  const [sizes, strides] = [shape, operand.strides].map((list) => {
    const pair = list.slice(-3).toSpliced(-fromEnd, 1);
    return [...list.slice(0, -3), ...(swapped ? pair.reverse() : pair)];
  });
  return operand.buffer.load({ offset: operand.offset, strides }, sizes);
}

export function gemm(evaluator: Evaluator, kernel: Launch<"gemm">): void {
  const { engine } = evaluator;
  const [alpha, beta] = kernel.scalars.map(Number);
  const scaled = (flat: Flat, factor: number): Flat =>
    factor === 1 ? flat : evaluator.apply("mul", flat, engine.full("float32", 1, factor));
  const visit = (piece: Launch<"gemm">): void => {
    const { shape, inputs, outputs } = piece;
    let result = scaled(product(evaluator, piece), alpha);
    if (inputs[2]) result = evaluator.apply("add", result, scaled(matricesOf(inputs[2], shape, 1), beta));
    outputs[0].buffer.store(outputs[0], shape.slice(0, -1), result);
  };
  eachPiece(engine, kernel, visit, cut);
}

function product(evaluator: Evaluator, kernel: Launch<"gemm">): Flat {
  const { engine } = evaluator;
  const { shape, inputs } = kernel;
  const [m, n, k] = shape.slice(-3);
  return engine.scope(() => {
    if (k === 0) return engine.full("float32", 1, 0);
    if (k > DEPTH) {
      return evaluator.apply("add", ...halves(kernel, shape.length - 1).map((half) => product(evaluator, half)));
    }
    const [a, b] = [matricesOf(inputs[0], shape, 2), matricesOf(inputs[1], shape, 3, true)];
    return engine.multiply(a, b, [countOf(shape.slice(0, -3)), m, n, k]);
  });
}
