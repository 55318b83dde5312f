// Rough costs of expressions, for choosing how far to unroll a loop and whether to share it among threads.

import type { DType, Expr } from "../../../plugin.js";
import { widthOf } from "./lanes.js";
import { lower } from "./lower.js";

const SLOW: Partial<Record<Expr["op"], number>> = { constant: 0, scalar: 0, bitcast: 0, div: 6, sqrt: 8, rem: 60 };
const LOOKUP = 12;

const counts = new WeakMap<readonly Expr[], number>();

/** About how many simple instructions evaluate `roots` for four cells, rare branches aside. */
export function instructionsFor(roots: readonly Expr[], inputs: readonly DType[]): number {
  let count = counts.get(roots);
  if (count === undefined) {
    count = 0;
    const nodes = new Set(lower(roots, inputs));
    for (const { op, type, args } of nodes) {
      count += op === "load" && args.length > 0 ? LOOKUP : ((SLOW[op] ?? 1) * widthOf(type)) / 4;
      for (const arg of op === "rarely" ? [args[0], args[2]] : args) nodes.add(arg);
    }
    counts.set(roots, count);
  }
  return count;
}

/** About how long one cell takes, given its share of `instructions` and the `bytes` that it reads and writes. */
export function nanosecondsPerCell(instructions: number, bytes: number): number {
  return 0.03 * instructions + 0.008 * bytes;
}
