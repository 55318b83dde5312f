// Whether a value is cheaper to compute again at each read, or to store. Costs are in simple instructions a cell.

import { countOf } from "../../views/shape.js";
import type { Expr } from "../expr.js";
import { isFunction } from "../functions/index.js";
import { plan } from "../planner.js";
import type { Program } from "../program.js";
import { expressionsOf } from "../program.js";
import type { Draft } from "./draft.js";

const LOAD = 3;
/** A load at computed coordinates, which must check them. */
const LOOKUP = 5;
const STORE = 6;
const FUNCTION = 15;
const DIVISION = 4;
const LAUNCH = 2000;
/** Rows of up to this many cells, such as a pixel's colours, fill no strip of vectors, and cost about twice as much. */
const SHORT_ROW = 4;

/** Every node of `program`'s expressions, once. */
export function nodesOf(program: Program): Set<Expr> {
  const nodes = new Set(expressionsOf(program));
  for (const node of nodes) for (const arg of node.args) nodes.add(arg);
  return nodes;
}

/** About how many nodes `program` has once a backend has written out its scalar functions, casts and divisions. */
export function expandedSize(program: Program): number {
  let size = 0;
  for (const { op } of nodesOf(program)) size += isFunction(op) ? 32 : ["cast", "div", "rem"].includes(op) ? 4 : 1;
  return size;
}

/** Index arithmetic, as in `pad`, is little beside the memory that it saves. A random generator's is not. */
function costOf({ op, args, type }: Expr): number {
  if (op === "load") return args.length === 0 ? LOAD : LOOKUP;
  if (isFunction(op)) return FUNCTION;
  if (op === "div" || op === "sqrt" || op === "mulHigh") return DIVISION;
  return args.length === 0 || type === "bool" || (type === "int32" && op !== "xor") ? 0 : 1;
}

/** Whether `draft` is a map whose loop has short rows. */
export function hasShortRows<B>(draft: Draft<B>): boolean {
  if (draft.program.kind !== "map" || draft.shape.length < 2) return false;
  const { shape } = plan(draft, (same) => same);
  return shape.length > 1 && shape[shape.length - 1] <= SHORT_ROW;
}

/** Whether to compute `producer`'s expression `reads` times in all in `reader`, rather than once for each of its cells. */
export function paysToInline<B>(producer: Draft<B>, reader: Draft<B>, reads: number): boolean {
  let cost = 0;
  for (const node of nodesOf(producer.program)) cost += costOf(node);
  const slowdown = hasShortRows(reader) && !hasShortRows(producer) ? 2 : 1;
  return reads * cost * slowdown <= countOf(producer.shape) * (cost + STORE) + reads * LOAD + LAUNCH;
}
