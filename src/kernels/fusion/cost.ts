// Whether a value is cheaper to compute again at each read, or to store. Costs are in simple instructions a cell.

import { countOf } from "../../views/shape.js";
import type { Expr } from "../expr.js";
import { isFunction } from "../functions/index.js";
import type { Program } from "../program.js";
import { expressionsOf } from "../program.js";
import type { Draft } from "./draft.js";

const LOAD = 3;
const STORE = 6;
const FUNCTION = 15;
const DIVISION = 4;
const LAUNCH = 2000;

/** Every node of `program`'s expressions, once. */
export function nodesOf(program: Program): Set<Expr> {
  const nodes = new Set(expressionsOf(program));
  for (const node of nodes) for (const arg of node.args) nodes.add(arg);
  return nodes;
}

/** Index arithmetic, as in `pad`, is little beside the memory that it saves. A random generator's is not. */
function costOf({ op, args, type }: Expr): number {
  if (op === "load") return LOAD;
  if (isFunction(op)) return FUNCTION;
  if (op === "div" || op === "sqrt" || op === "mulHigh") return DIVISION;
  return args.length === 0 || type === "bool" || (type === "int32" && op !== "xor") ? 0 : 1;
}

/** Whether to compute `producer`'s expression `reads` times in all, rather than once for each of its cells. */
export function paysToInline<B>(producer: Draft<B>, reads: number): boolean {
  let cost = 0;
  for (const node of nodesOf(producer.program)) cost += costOf(node);
  return reads * cost <= countOf(producer.shape) * (cost + STORE) + reads * LOAD + LAUNCH;
}
