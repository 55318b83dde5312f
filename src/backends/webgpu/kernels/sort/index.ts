// A stable sort of each row, by the method that suits the rows' length and how much of each is wanted. Only positions
// come out of those methods: a map fetches the values that they point at.

import type { DType, MapProgram, Operand } from "../../../../plugin.js";
import { countOf, defineProgram, denseStrides, load, memoize, NONE } from "../../../../plugin.js";
import type { Plan } from "../../runtime/plan.js";
import type { Slot } from "../../wgsl/module.js";
import { withUsualRank } from "../geometry.js";
import { map } from "../map.js";
import { BLOCK, sortByComparing } from "./comparing.js";
import { type Sort, sizesOf } from "./keys.js";
import { RECORD_BYTES, sortByRadix } from "./radix.js";
import { selectFirst } from "./selection.js";

/** Up to this length, the few merges that a row needs are quicker than the passes of a radix sort. */
const LONGEST_MERGED_ROW = 8 * BLOCK;
/** Selection pays if it leaves at most this share of a row to be sorted. */
const MOST_SELECTED_SHARE = 1 / 4;

/** Looks up input 0 at the positions in input 1. With a second output, it stores those too. */
const fetcherOf = memoize((dtype: DType, outputs: number): MapProgram => {
  const position = load(1, "int32");
  return defineProgram({
    kind: "map",
    inputs: [dtype, "int32"],
    outputs: ([dtype, "int32"] as const).slice(0, outputs),
    values: [load(0, dtype, [position]), position].slice(0, outputs),
  });
});

const dense = (buffer: Slot, shape: readonly number[]): Operand<Slot> => ({
  buffer,
  offset: 0,
  strides: denseStrides(shape),
  lookup: NONE,
});

/** Stores in `outputs`, which have `shape`, the cells of `kernel`'s rows at `positions`. */
function fetch(plan: Plan, kernel: Sort, positions: Operand<Slot>, shape: number[], outputs: Sort["outputs"]): void {
  const last = shape.length - 1;
  const [input] = kernel.inputs;
  const lookup = [{ size: kernel.shape[last], stride: input.strides[last] }];
  const inputs = [{ ...input, strides: input.strides.with(last, 0), lookup }, positions];
  map(plan, {
    ...kernel,
    program: fetcherOf(kernel.program.inputs[0], outputs.length),
    shape,
    inner: 0,
    inputs,
    outputs,
  });
}

function sortWhole(plan: Plan, kernel: Sort): Operand<Slot> {
  const recordsFit = RECORD_BYTES * countOf(kernel.shape) <= plan.machine.memory.pool.limit;
  const method = sizesOf(kernel).length > LONGEST_MERGED_ROW && recordsFit ? sortByRadix : sortByComparing;
  return dense(method(plan, kernel), kernel.shape);
}

/** `positions`, which have `shape`, in the order of the values that they point at. */
function sortSelected(plan: Plan, kernel: Sort, positions: Operand<Slot>, shape: number[]): Operand<Slot> {
  const { program } = kernel;
  const [values, sorted] = [program.inputs[0], "int32" as const].map((dtype) =>
    dense(plan.scratch(dtype, countOf(shape)), shape),
  );
  fetch(plan, kernel, positions, shape, [values]);
  const order = sortWhole(plan, { ...kernel, shape, inputs: [values] });
  const ofPositions: Sort = { ...kernel, program: { ...program, inputs: ["int32"] }, shape, inputs: [positions] };
  fetch(plan, ofPositions, order, shape, [sorted]);
  return sorted;
}

export function sort(plan: Plan, given: Sort): void {
  const kernel = withUsualRank(given);
  const { length } = sizesOf(kernel);
  const [wanted, onlyLast] = kernel.scalars.map(Number);
  const kept = kernel.shape.with(-1, wanted);
  let positions: Operand<Slot>;
  if (length > BLOCK && (onlyLast || wanted <= MOST_SELECTED_SHARE * length)) {
    positions = dense(selectFirst(plan, kernel, wanted), kept);
    if (!onlyLast && wanted > 1) positions = sortSelected(plan, kernel, positions, kept);
  } else positions = sortWhole(plan, kernel);
  fetch(plan, kernel, positions, kept, kernel.outputs);
}
