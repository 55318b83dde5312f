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
import { denseLayout, Layout } from "../../views/layout.js";
import type { Shape } from "../../views/shape.js";
import { Call, counterAlong, stepping } from "../framework/call.js";
import { uninitialized } from "../framework/fresh.js";
import { operation } from "../framework/operation.js";
import * as arg from "../framework/parsers.js";

/** For each cell of a mask in row-major order, the number of marks up to and with it. */
export const ranksOf: (mask: Tensor) => Tensor = operation({
  name: "nonzero",
  positional: { mask: arg.tensor },
  repeatable: true,
  run: ({ mask }) => mask.flatten().cumsum(0, { dtype: "int32" }),
});

/** The last rank, which is the number of marks; nothing if there are no cells. */
function readLast(op: string, { storage, numel }: Tensor): StoredArray | Promise<StoredArray> {
  return download(op, { storage, layout: new Layout([Math.min(numel, 1)], [1], numel - 1) }, "int32");
}

/** The number of marks, on a synchronous backend. */
export function countMarks(op: string, ranks: Tensor): number {
  return Number((readLast(op, ranks) as StoredArray)[0] ?? 0);
}

/** A cell is marked if its rank is above the one before it, which input 1 looks up. Its position goes to that one. */
const listing = memoize((): ScatterProgram => {
  const before = load(1, "int32", [counter(0).sub(1)]);
  return defineProgram({
    kind: "scatter",
    inputs: ["int32", "int32"],
    outputs: ["int32"],
    value: counter(0),
    coordinates: [select(load(0, "int32").gt(before), before, -1)],
    accumulate: false,
  });
});

/** The row-major positions of a mask's `count` marks. */
export function positionsOf(op: string, ranks: Tensor, count: number): Tensor {
  const { shape } = ranks.check(op).layout;
  const positions = uninitialized(op, denseLayout([count]), "int32", ranks.storage.device);
  if (count === 0) return positions;
  new Call(op).launch({
    program: listing(),
    shape,
    inputs: [operandOf(ranks), stepping(ranks, [0], [0])],
    outputs: [stepping(positions, [0], [0])],
    counters: [counterAlong(shape, 0)],
  });
  return positions;
}

type Finish<R> = (ranks: Tensor[], counts: number[], others: Tensor[]) => R;

/** Waits for the numbers of marks, with copies of what the caller could change or release meanwhile. */
async function finishLater<R>(op: string, ranks: Tensor[], others: Tensor[], finish: Finish<R>): Promise<R> {
  const held = keep([ranks, others.map((x) => x.clone())]);
  try {
    const lasts = await Promise.all(ranks.map((each) => readLast(op, each)));
    const counts = lasts.map(([last = 0]) => Number(last));
    return scope(() => finish(ranks, counts, held[1]));
  } finally {
    for (const tensor of held.flat()) tensor.dispose();
  }
}

/**
 * What `finish` makes once the marks of some masks are counted, on any backend. `capture` gives the {@link ranksOf} the
 * masks and whatever else `finish` needs, whose values are taken at the call. The result belongs to no scope.
 */
export async function whenCounted<R>(
  op: string,
  capture: () => [ranks: Tensor[], others: Tensor[]],
  finish: Finish<R>,
): Promise<R> {
  endCapture(op);
  let result: R | Promise<R> | undefined;
  scope(() => {
    const [ranks, others] = capture();
    const counts = (): number[] => ranks.map((each) => countMarks(op, each));
    const isReadable = ranks.every(({ storage }) => storage.device.synchronous);
    result = isReadable ? keep(finish(ranks, counts(), others)) : finishLater(op, ranks, others, finish);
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
