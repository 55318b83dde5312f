// A scan with any associative way to combine, out of maps and in linear work: the totals of short blocks are scanned
// first, and each block then runs on from the total before it.

import type { DType } from "../../core/dtypes.js";
import type { Storage } from "../../core/storage.js";
import type { Tensor } from "../../core/tensor.js";
import { memoize } from "../../kernels/cache.js";
import { type Expr, load } from "../../kernels/expr.js";
import { NONE, type Operand } from "../../kernels/kernel.js";
import { defineProgram, type MapProgram } from "../../kernels/program.js";
import { replaced, upTo } from "../../views/shape.js";
import type { Call } from "../framework/call.js";

/** The state that two neighbouring states make. Each is a pair of values. */
export type Combine = (earlier: readonly Expr[], later: readonly Expr[]) => Expr[];

const BLOCK = 8;

/** Combines the states of its inputs from first to last, and stores the last `stored` of the running states. */
const chaining = memoize((combine: Combine, first: DType, second: DType, count: number, stored: number): MapProgram => {
  const states = upTo(count).map((i) => [load(2 * i, first), load(2 * i + 1, second)]);
  for (let i = 1; i < count; i++) states[i] = combine(states[i - 1], states[i]);
  const inputs = states.flatMap(() => [first, second]);
  return defineProgram({
    kind: "map",
    inputs,
    outputs: inputs.slice(-2 * stored),
    values: states.slice(-stored).flat(),
  });
});

/** The running states along `dim`. The `state` of each cell comes as two tensors of one shape. */
export function prefixes(call: Call, combine: Combine, state: readonly Tensor[], dim: number): Tensor[] {
  const { shape } = state[0].layout;
  const length = shape[dim];
  const blocks = Math.floor(length / BLOCK);
  const blank = (size: number): Tensor[] => state.map(({ dtype }) => call.empty(replaced(shape, dim, size), dtype));
  /** Operands for `count` cells from `start` on, which move by `step` from one block to the next. */
  const cells = (pair: readonly Tensor[], start: number, count: number, step = BLOCK): Operand<Storage>[] =>
    upTo(count).flatMap((i) =>
      pair.map(({ storage, layout: { offset, strides } }) => ({
        buffer: storage,
        offset: offset + (start + i) * strides[dim],
        strides: replaced(strides, dim, step * strides[dim]),
        lookup: NONE,
      })),
    );
  const launch = (count: number, inputs: Operand<Storage>[], outputs: Operand<Storage>[]): void => {
    if (count === 0 || outputs.length === 0) return;
    const program = chaining(combine, state[0].dtype, state[1].dtype, inputs.length / 2, outputs.length / 2);
    call.launch({ program, shape: replaced(shape, dim, count), inputs, outputs });
  };

  const result = blank(length);
  const head = Math.min(length, BLOCK);
  launch(1, cells(state, 0, head), cells(result, 0, head));
  if (length === head) return result;
  const totals = blank(blocks);
  launch(blocks, cells(state, 0, BLOCK), cells(totals, 0, 1, 1));
  const carries = prefixes(call, combine, totals, dim);
  const runOn = (block: number, count: number, size: number): void =>
    launch(
      count,
      [...cells(carries, block - 1, 1, 1), ...cells(state, block * BLOCK, size)],
      cells(result, block * BLOCK, size),
    );
  runOn(1, blocks - 1, BLOCK);
  runOn(blocks, 1, length % BLOCK);
  return result;
}
