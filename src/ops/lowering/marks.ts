// From a mask to the positions of its marks. How many there are decides a shape, so that number must be read back.

import { endCapture } from "../../core/context.js";
import { operandOf } from "../../core/dispatch.js";
import type { StoredArray } from "../../core/dtypes.js";
import { keep, scope } from "../../core/scope.js";
import type { Tensor } from "../../core/tensor.js";
import { download } from "../../core/transfer.js";
import { tensorsIn } from "../../core/tree.js";
import { memoize } from "../../kernels/cache.js";
import { counter, load, select } from "../../kernels/expr.js";
import type { ScatterProgram } from "../../kernels/program.js";
import { defineProgram } from "../../kernels/program.js";
import { denseLayout, Layout } from "../../views/layout.js";
import type { Shape } from "../../views/shape.js";
import { Call, counterAlong, stepping } from "../framework/call.js";
import { uninitialized } from "../framework/fresh.js";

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

function listed(op: string, marks: Tensor, ranks: Tensor, [count = 0]: StoredArray): Tensor {
  const { shape } = marks.check(op).layout;
  const positions = uninitialized(op, denseLayout([Number(count)]), "int32", marks.storage.device);
  if (positions.numel === 0) return positions;
  new Call(op).launch({
    program: listing(),
    shape,
    inputs: [operandOf(marks), operandOf(ranks)],
    outputs: [stepping(positions, [0], [0])],
    counters: [counterAlong(shape, 0)],
  });
  return positions;
}

/** The row-major positions of a mask's marks, on a synchronous backend. */
export function positionsOf(op: string, mask: Tensor): Tensor {
  const marks = mask.flatten();
  const ranks = ranksOf(marks);
  return listed(op, marks, ranks, readCount(op, ranks) as StoredArray);
}

/**
 * What `finish` makes of the {@link positionsOf} some masks, on any backend. `capture` gives the masks and whatever
 * else `finish` needs, and their values are taken at the call. The result belongs to no scope.
 */
export async function whenMarked<R>(
  op: string,
  capture: () => [masks: Tensor[], others: Tensor[]],
  finish: (positions: Tensor[], others: Tensor[]) => R,
): Promise<R> {
  endCapture(op);
  const held = scope(() => {
    const [masks, others] = capture();
    const waits = masks.some(({ storage }) => !storage.device.synchronous);
    const present = (x: Tensor): Tensor => (waits ? x.clone() : x.view(x.layout.shape));
    const marks = masks.map((mask) => present(mask).flatten());
    return { waits, ...keep({ marks, ranks: marks.map(ranksOf), others: others.map(present) }) };
  });
  try {
    const { waits, marks, ranks, others } = held;
    const reads = ranks.map((each) => readCount(op, each));
    const counts = waits ? await Promise.all(reads) : (reads as StoredArray[]);
    const positions = (): Tensor[] => marks.map((each, i) => listed(op, each, ranks[i], counts[i]));
    return scope(() => keep(finish(positions(), others)));
  } finally {
    for (const tensor of tensorsIn(held)) tensor.dispose();
  }
}

/** Row-major positions in `shape`, as a tensor of indices for each dim. */
export function unravel(positions: Tensor, shape: Shape): Tensor[] {
  if (shape.length < 2) return shape.map(() => positions);
  const size = shape.at(-1) || 1;
  const outer = positions.div(size, { roundingMode: "trunc" });
  return [...unravel(outer, shape.slice(0, -1)), positions.sub(outer, { alpha: size })];
}
