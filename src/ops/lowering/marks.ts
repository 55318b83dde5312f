// From a mask to the positions of its marks. How many there are decides a shape, so that number must be read back.

import { endCapture } from "../../core/context.js";
import { operandOf } from "../../core/dispatch.js";
import type { StoredArray } from "../../core/dtypes.js";
import { keep, scope } from "../../core/scope.js";
import type { Tensor } from "../../core/tensor.js";
import { download } from "../../core/transfer.js";
import { memoize } from "../../kernels/cache.js";
import { counter, load, select } from "../../kernels/expr.js";
import type { ScatterProgram } from "../../kernels/program.js";
import { defineProgram } from "../../kernels/program.js";
import { Layout } from "../../views/layout.js";
import type { Shape } from "../../views/shape.js";
import { counterAlong, stepping } from "../framework/call.js";
import { operation } from "../framework/operation.js";
import * as arg from "../framework/parsers.js";

/** Stores each marked cell's position at its rank among the marked, which input 1 counts from 1. */
const listing = memoize(
  (): ScatterProgram =>
    defineProgram({
      kind: "scatter",
      inputs: ["bool", "int32"],
      outputs: ["int32"],
      value: counter(0),
      coordinates: [select(load(0, "bool"), load(1, "int32").sub(1), -1)],
      accumulate: false,
    }),
);

/** For each cell of a flat mask, the number of marks up to and with it. */
export function ranksOf(marks: Tensor): Tensor {
  return marks.cumsum(0, { dtype: "int32" });
}

/** The last rank, which is the number of marks; nothing if there are no cells. */
function readCount(op: string, { storage, numel }: Tensor): StoredArray | Promise<StoredArray> {
  return download(op, { storage, layout: new Layout([Math.min(numel, 1)], [1], numel - 1) }, "int32");
}

const listed: (marks: Tensor, ranks: Tensor, count: unknown) => Tensor = operation({
  name: "nonzero",
  positional: { marks: arg.tensor, ranks: arg.tensor, count: arg.optional(arg.integer, 0) },
  repeatable: true,
  run({ marks, ranks, count }, call) {
    const { shape } = marks.layout;
    const positions = call.empty([count], "int32");
    if (count === 0) return positions;
    call.launch({
      program: listing(),
      shape,
      inputs: [operandOf(marks), operandOf(ranks)],
      outputs: [stepping(positions, [0], [0])],
      counters: [counterAlong(shape, 0)],
    });
    return positions;
  },
});

/** The row-major positions of a mask's marks, on a synchronous backend. */
export function positionsOf(op: string, mask: Tensor): Tensor {
  const marks = mask.flatten();
  const ranks = ranksOf(marks);
  return listed(marks, ranks, (readCount(op, ranks) as StoredArray)[0]);
}

type Finish<R> = (positions: Tensor[], others: Tensor[]) => R;

/** Waits for the numbers of marks, with copies of all that the caller could change or release meanwhile. */
async function finishLater<R>(op: string, masks: Tensor[], others: Tensor[], finish: Finish<R>): Promise<R> {
  const marks = masks.map((mask) => mask.clone().flatten());
  const held = keep([marks, marks.map(ranksOf), others.map((x) => x.clone())]);
  try {
    const [, ranks, copies] = held;
    const counts = await Promise.all(ranks.map((each) => readCount(op, each)));
    const positions = (): Tensor[] => marks.map((each, i) => listed(each, ranks[i], counts[i][0]));
    return scope(() => finish(positions(), copies));
  } finally {
    for (const tensor of held.flat()) tensor.dispose();
  }
}

/**
 * What `finish` makes of the {@link positionsOf} some masks, on any backend. `capture` gives the masks and whatever
 * else `finish` needs, and their values are taken at the call. The result belongs to no scope.
 */
export async function whenMarked<R>(
  op: string,
  capture: () => [masks: Tensor[], others: Tensor[]],
  finish: Finish<R>,
): Promise<R> {
  endCapture(op);
  let result: R | Promise<R> | undefined;
  scope(() => {
    const [masks, others] = capture();
    const positions = (): Tensor[] => masks.map((mask) => positionsOf(op, mask));
    const isReadable = masks.every(({ storage }) => storage.device.synchronous);
    result = isReadable ? keep(finish(positions(), others)) : finishLater(op, masks, others, finish);
  });
  return result as R;
}

/** Row-major positions in `shape`, as a tensor of indices for each dim. */
export function unravel(positions: Tensor, shape: Shape): Tensor[] {
  if (shape.length < 2) return shape.map(() => positions);
  const size = shape.at(-1) || 1;
  const outer = positions.div(size, { roundingMode: "trunc" });
  return [...unravel(outer, shape.slice(0, -1)), positions.sub(outer, { alpha: size })];
}
