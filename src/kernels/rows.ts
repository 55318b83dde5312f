// How a `row` program is run: as a few passes along each row, each of which needs only what earlier ones have folded.

import { countOf } from "../views/shape.js";
import { Expr } from "./expr.js";
import { folded } from "./folds.js";
import { costOf } from "./fusion/cost.js";
import type { Cursor } from "./kernel.js";
import type { RowFold, RowProgram } from "./program.js";
import { schedule } from "./traverse.js";

/**
 * The geometry of a `row` kernel, as far as it decides how a backend runs that.
 * @category Kernels
 */
export interface RowLoop {
  readonly rows: number;
  readonly length: number;
  /** How many rows lie side by side along the last outer dim. */
  readonly breadth: number;
  /** Whether the largest operand's cells lie at least as close together across the rows as along them. */
  readonly isAcross: boolean;
  /** Whether an output has a cell for each of a row's, and not just one for the row. */
  readonly storesCells: boolean;
}

/**
 * The geometry of a loop whose last dim is the row.
 * @example
 * ```ts
 * import { rowLoopOf } from "stridewise/plugin";
 *
 * const columns = { offset: 0, strides: [1, 8] };
 * console.log(rowLoopOf({ shape: [8, 100], inputs: [columns], outputs: [columns] }).isAcross); // true
 * ```
 * @category Kernels
 */
export function rowLoopOf({
  shape,
  inputs,
  outputs,
}: {
  readonly shape: readonly number[];
  readonly inputs: readonly Cursor[];
  readonly outputs: readonly Cursor[];
}): RowLoop {
  const last = shape.length - 1;
  const cellsOf = ({ strides }: Cursor): number => countOf(shape.filter((_, d) => strides[d] !== 0));
  const { strides } = [...inputs, ...outputs].reduce((largest, each) =>
    cellsOf(each) > cellsOf(largest) ? each : largest,
  );
  const isAcross = strides.some((stride, d) => d < last && stride !== 0 && Math.abs(stride) <= Math.abs(strides[last]));
  const storesCells = outputs.some((output) => output.strides[last] !== 0);
  return {
    rows: countOf(shape.slice(0, last)),
    length: shape[last],
    breadth: shape[last - 1] ?? 1,
    isAcross,
    storesCells,
  };
}

/**
 * Values that later expressions read as `left`, each from its slot.
 * @category Programs
 */
export interface SlotValues {
  readonly slots: number[];
  readonly values: Expr[];
}

/**
 * One pass along a row.
 * @category Programs
 */
export interface RowPass {
  /** What is the same at every cell, to compute before the pass. */
  readonly shared: SlotValues;
  /** The folds, each with the first slot of its state. The last pass has none. */
  readonly folds: (RowFold & { readonly slot: number })[];
  /** What to compute at each cell and keep for later passes. */
  readonly kept: SlotValues;
  /** The values that earlier passes have kept and this one reads, as `left` nodes. */
  readonly recalled: Expr[];
  /** The value of each output. Only the last pass has them, so a row is read whole before it is written. */
  readonly values: Expr[];
}

/** The most slots that one pass folds, which bounds the registers or workgroup memory that it needs. */
export const MOST_ROW_SLOTS = 6;

/** A function of a node and of its results for that node's arguments, computed once for each node. */
function attribute<T>(derive: (node: Expr, args: T[]) => T): (node: Expr) => T {
  const known = new Map<Expr, T>();
  const of = (node: Expr): T => known.get(node) ?? (known.set(node, derive(node, node.args.map(of))).get(node) as T);
  return of;
}

/**
 * The passes of `program`. A value that a later pass needs again is kept if it costs at least `leastKept` simple
 * instructions, of which a load counts as 3. Otherwise it is computed again.
 * @example
 * ```ts
 * import { defineProgram, folded, load, passesOf, sumFold } from "stridewise/plugin";
 *
 * const weight = load(0, "float32").apply("exp");
 * const program = defineProgram({
 *   kind: "row",
 *   inputs: ["float32"],
 *   outputs: ["float32"],
 *   perRow: [false, false],
 *   folds: [{ element: [weight], fold: sumFold("float32") }],
 *   values: [weight.div(folded(0, "float32"))],
 * });
 * console.log(passesOf(program, 8).map(({ kept }) => kept.values.length)); // [1, 0]
 * ```
 * @category Programs
 */
export function passesOf(program: RowProgram, leastKept: number): RowPass[] {
  const { inputs, outputs, perRow } = program;
  const roots = [...schedule([...program.folds.flatMap(({ element }) => element), ...program.values]).roots];
  const passes: RowPass[] = [];
  const passAt = (index: number): RowPass =>
    (passes[index] ??= {
      shared: { slots: [], values: [] },
      folds: [],
      kept: { slots: [], values: [] },
      recalled: [],
      values: [],
    });

  /** For each slot of the folds' states, the first pass that can read it. */
  const readyAt: number[] = [];
  const firstPass = attribute<number>(({ op, value }, args) =>
    op === "left" ? readyAt[Number(value)] : Math.max(0, ...args),
  );
  for (const { element, fold } of program.folds) {
    const own = roots.splice(0, element.length);
    let index = Math.max(...own.map(firstPass));
    while (passAt(index).folds.reduce((slots, each) => slots + each.element.length, own.length) > MOST_ROW_SLOTS)
      index++;
    passAt(index).folds.push({ element: own, fold, slot: readyAt.length });
    readyAt.push(...own.map(() => index + 1));
  }
  passAt(passes.length).values.push(...roots);

  const varies = attribute<boolean>(({ op, value }, args) => {
    const cursor = Number(value) + (op === "counter" ? inputs.length + outputs.length : 0);
    return ((op === "load" || op === "counter") && !perRow[cursor]) || args.includes(true);
  });
  const isShared = (node: Expr): boolean => node.op === "load" && !varies(node);
  const totalCost = attribute<number>((node, args) =>
    isShared(node) ? 0 : args.reduce((sum, cost) => sum + cost, costOf(node)),
  );
  const slots = new Map<Expr, Expr>();
  const slotFor = (node: Expr, value: Expr, list: SlotValues): Expr => {
    const slot = readyAt.length + slots.size;
    list.slots.push(slot);
    list.values.push(value);
    return slots.set(node, folded(slot, node.type)).get(node) as Expr;
  };
  /** Where each node that varies was last computed, and as what. */
  const computed = new Map<Expr, { pass: RowPass; value: Expr }>();

  for (const pass of passes) {
    const earlier = new Map(slots);
    const fromEarlier = attribute<Expr>(
      (node, args) => earlier.get(node) ?? new Expr(node.op, node.type, args, node.value),
    );
    const visited = new Map<Expr, Expr>();
    const restate = (node: Expr): Expr => {
      // What does not depend on a fold is left for the backend to hoist, as it would in a map.
      if (!varies(node)) {
        const isPlain = node.op === "left" || firstPass(node) === 0;
        return isPlain ? node : (slots.get(node) ?? slotFor(node, fromEarlier(node), pass.shared));
      }
      const last = computed.get(node);
      if (last !== undefined && totalCost(last.value) >= leastKept) {
        pass.recalled.push(slots.get(node) ?? slotFor(node, last.value, last.pass.kept));
        return pass.recalled.at(-1) as Expr;
      }
      const value = new Expr(node.op, node.type, node.args.map(visit), node.value);
      computed.set(node, { pass, value });
      return value;
    };
    const visit = (node: Expr): Expr => visited.get(node) ?? (visited.set(node, restate(node)).get(node) as Expr);
    for (const [i, each] of pass.folds.entries()) pass.folds[i] = { ...each, element: each.element.map(visit) };
    for (const [i, value] of pass.values.entries()) pass.values[i] = visit(value);
  }
  return passes;
}
