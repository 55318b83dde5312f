// The running total of a scan, as expressions. Its first slot gathers the elements, and nothing else changes
// within a block.

import type { Expr, ScanProgram } from "../../../../plugin.js";
import { folded, memoizeWeakly, prodFold, select, sumFold } from "../../../../plugin.js";

/** How a scan's state starts, grows and is read. */
export interface Running {
  /** A cell's value, in the type of the state. */
  readonly element: readonly Expr[];
  readonly identity: readonly Expr[];
  /** The first slot, once it has taken in `right`. */
  readonly combine: readonly Expr[];
  /** The total so far. */
  readonly total: readonly Expr[];
  /** The same total in a state that is ready for another block. */
  readonly renew: readonly Expr[];
}

/**
 * A float sum is a large base and a small partial sum. After each block the base takes all that it can hold,
 * and the exact remainder stays behind (Knuth's two-sum). So it does not drift, and sums of non-negative
 * values never decrease.
 */
function compensated(element: Expr): Running {
  const { type } = element;
  const [partial, base] = [folded(0, type), folded(1, type)];
  const sum = base.add(partial);
  const taken = sum.sub(base);
  const remainder = base.sub(sum.sub(taken)).add(partial.sub(taken));
  const { identity, merge } = sumFold(type, type);
  const renew = [select(remainder.eq(remainder), remainder, 0), sum];
  return { element: [element], identity, combine: [merge[0]], total: [sum], renew };
}

/** Integers are exact, and a product of floats runs in `float64`, as PyTorch's does. */
function plain({ element, op }: ScanProgram): Running {
  const type = element.isFloat ? "float64" : element.type;
  const { identity, merge } = op === "add" ? sumFold(type) : prodFold(type);
  const state = folded(0, type);
  return { element: [element.cast(type)], identity, combine: merge, total: [state.cast(element.type)], renew: [state] };
}

export const runningOf: (program: ScanProgram) => Running = memoizeWeakly((program) =>
  program.op === "add" && program.element.isFloat ? compensated(program.element) : plain(program),
);
