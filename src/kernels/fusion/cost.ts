// What a kernel costs to run and to compile. Running costs are in simple instructions a cell.

import { countOf } from "../../views/shape.js";
import { memoizeWeakly } from "../cache.js";
import type { Expr } from "../expr.js";
import { isFunction } from "../functions/index.js";
import type { Kernel } from "../kernel.js";
import { plan } from "../planner.js";
import type { Program } from "../program.js";
import { expressionsOf } from "../program.js";

/** Past these, a kernel takes long to compile, and runs out of registers or of the locals that WebAssembly allows. */
export const MOST_INPUTS = 24;
export const MOST_NODES = 600;

const LOAD = 3;
/** A load at computed coordinates, which must check them. */
const LOOKUP = 5;
const STORE = 6;
const FUNCTION = 15;
const DIVISION = 4;
const LAUNCH = 2000;
/** Rows of up to this many cells, such as a pixel's colours, fill no strip of vectors, and cost about twice as much. */
export const SHORT_ROW = 4;

/** Index arithmetic, as in `pad`, is little beside the memory that it saves. A random generator's is not. */
export function costOf({ op, args, type }: Expr): number {
  if (op === "load") return args.length === 0 ? LOAD : LOOKUP;
  if (isFunction(op)) return FUNCTION;
  if (op === "div" || op === "sqrt" || op === "mulHigh") return DIVISION;
  return args.length === 0 || type === "bool" || (type === "int32" && op !== "xor") ? 0 : 1;
}

/** What fusion asks about a program's expressions. */
export interface Summary {
  readonly cost: number;
  /** About how many nodes they have once a backend has written out scalar functions, casts and divisions. */
  readonly size: number;
  /** Whether a part of them may go unevaluated. */
  readonly skips: boolean;
  /** How many loads each input has. */
  readonly loads: readonly number[];
}

export const summaryOf: (program: Program) => Summary = memoizeWeakly((program) => {
  const summary = { cost: 0, size: 0, skips: false, loads: program.inputs.map(() => 0) };
  const nodes = new Set(expressionsOf(program));
  for (const node of nodes) {
    const { op, args, value } = node;
    for (const arg of args) nodes.add(arg);
    summary.cost += costOf(node);
    summary.size += isFunction(op) ? 32 : op === "cast" || op === "div" || op === "rem" ? 4 : 1;
    summary.skips ||= op === "rarely";
    if (op === "load") summary.loads[Number(value)]++;
  }
  return summary;
});

/** Whether `kernel` is a map whose loop has short rows. */
export function hasShortRows<B>(kernel: Kernel<B>): boolean {
  if (kernel.program.kind !== "map" || kernel.shape.length < 2) return false;
  const { shape } = plan(kernel, (same) => same);
  return shape.length > 1 && shape[shape.length - 1] <= SHORT_ROW;
}

/** Whether to compute `producer`'s expression `reads` times in all in `reader`, rather than once for each of its cells. */
export function paysToInline<B>(producer: Kernel<B>, reader: Kernel<B>, reads: number): boolean {
  const { cost } = summaryOf(producer.program);
  const stored = countOf(producer.shape) * (cost + STORE) + reads * LOAD + LAUNCH;
  if (reads * cost > stored) return false;
  return 2 * reads * cost <= stored || !hasShortRows(reader) || hasShortRows(producer);
}
