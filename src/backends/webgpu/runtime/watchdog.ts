// A system resets a GPU that spends a few seconds on one submit. So work has an estimated cost, a submit holds only so
// much, and a kernel that costs more runs in pieces. Workgroups are independent, so any kernel can be cut between them.

import type { Program } from "../../../plugin.js";
import { expressionsOf, isFunction, memoizeWeakly, schedule } from "../../../plugin.js";

/** The most instructions in a submit: about a second on a slow integrated GPU, and a 4096-cube product. */
export const SUBMIT_COST = 2 ** 36;

/** The `overhead` of a shader that finds and loads every cell by itself, where a tiled one shares that work. */
export const UNTILED = 32;

const FUNCTION_COST = 64;

const nodesPerCell = memoizeWeakly(
  (program: Program) => schedule(program.kind === "reduce" ? program.element : expressionsOf(program)).nodes,
);

/** Roughly the instructions that `program`'s expressions take for each cell of the loop. */
export function costPerCell(program: Program): number {
  const operations = nodesPerCell(program).filter(({ args }) => args.length > 0);
  return operations.reduce((cost, { op }) => cost + (isFunction(op) ? FUNCTION_COST : 1), 0);
}

/** The workgroups from `firstGroup` up to `endGroup`. */
export interface Piece {
  readonly firstGroup: number;
  readonly endGroup: number;
  readonly cost: number;
}

/** `groups` workgroups that `cost` so much together, in as few equal pieces as each cost `most` at most. */
export function piecesOf(groups: number, cost: number, most: number): Piece[] {
  const count = Math.min(groups, Math.ceil(cost / most) || 1);
  const start = (piece: number): number => Math.floor((piece * groups) / count);
  return Array.from({ length: count }, (_, i) => ({
    firstGroup: start(i),
    endGroup: start(i + 1),
    cost: cost / count,
  }));
}
