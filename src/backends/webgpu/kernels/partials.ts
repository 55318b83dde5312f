// A fold that is too long for one workgroup is cut into chunks. This file describes the two kernels that
// it becomes: one that stores each chunk's state, and an ordinary reduction of those states.

import type { DType, Expr, KernelOf, Operand, ReduceProgram } from "../../../plugin.js";
import { countOf, DTYPES, defineProgram, denseStrides, folded, load, memoizeWeakly, NONE } from "../../../plugin.js";
import type { Plan } from "../runtime/plan.js";
import { roundUp } from "../runtime/pool.js";
import { range, type Slot } from "../wgsl/module.js";
import { outerShape, UNIT_DIM, withDims } from "./geometry.js";

/** A reduction. Here its finish may also load inputs that stand still along the inner dims. */
export type Reduction = KernelOf<"reduce", Slot>;

/** Booleans are stored as whole words, which need no atomics. */
const storedAs = ({ type }: Expr): DType => (type === "bool" ? "int32" : type);

const halvesOf = memoizeWeakly(({ inputs, outputs, element, fold, finish }: ReduceProgram) => {
  const states = element.map(storedAs);
  const stored = element.map(({ type }, slot) => folded(slot, type).cast(DTYPES[states[slot]].valueType));
  const loaded = element.map(({ type }, slot) => load(inputs.length + slot, states[slot]).cast(type));
  return {
    first: defineProgram({ kind: "reduce", inputs, outputs: states, element, fold, finish: stored }),
    second: defineProgram({ kind: "reduce", inputs: [...inputs, ...states], outputs, element: loaded, fold, finish }),
  };
});

/** A reduction in two halves. */
export interface Split {
  /** Must store the state of chunk `c` in its outputs moved by `c` times the number of rows. */
  readonly first: Reduction;
  readonly second: Reduction;
  /** Each slot of the chunks' states, over the second half's shape. */
  readonly states: readonly Operand<Slot>[];
}

/** `kernel`, with the states of `chunks` chunks a row passing through scratch memory. */
export function split(plan: Plan, kernel: Reduction, chunks: number): Split {
  const { first, second } = halvesOf(kernel.program);
  const outer = outerShape(kernel);
  const rows = countOf(outer);
  const plane = roundUp(rows * chunks, 4);
  const widths = first.outputs.map((dtype) => DTYPES[dtype].bytes / 4);
  const wordsBefore = (slot: number): number => widths.slice(0, slot).reduce((sum, width) => sum + width * plane, 0);
  const buffer = plan.scratch("int32", wordsBefore(widths.length));
  const statesWith = (innerStrides: number[]): Operand<Slot>[] => {
    const strides = [...denseStrides(outer), ...innerStrides];
    return widths.map((width, slot) => ({ buffer, offset: wordsBefore(slot) / width, strides, lookup: NONE }));
  };
  const rest = withDims(kernel, [...range(outer.length), UNIT_DIM], 1);
  const states = statesWith([rows]);
  return {
    first: { ...kernel, program: first, outputs: statesWith(range(kernel.inner).fill(0)) },
    second: { ...rest, program: second, shape: [...outer, chunks], inputs: [...rest.inputs, ...states] },
    states,
  };
}
