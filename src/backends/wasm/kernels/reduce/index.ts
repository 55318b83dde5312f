// Plans a reduction. With too few outputs to share among threads, it takes two passes: each part of a fold
// leaves its state in a temporary, and a second reduction merges those in order.

import type { Operand, ReduceProgram } from "../../../../plugin.js";
import {
  constant,
  countOf,
  defineProgram,
  denseStrides,
  folded,
  load,
  memoizeWeakly,
  NONE,
  rewrite,
  sumFold,
  unscaledSum,
} from "../../../../plugin.js";
import { WasmBuffer } from "../../memory/heap.js";
import { FAULT } from "../../memory/regions.js";
import type { Job, Planner, Runtime } from "../../runtime.js";
import { boxLanes, countBoxes, extentsOf } from "../boxes.js";
import { emitReduce } from "./emit.js";
import type { Reduction } from "./layout.js";
import { layOut, stateBytesOf } from "./layout.js";

/** Long folds are cut into parts of at least this long, until there are about this many chunks. */
const PART_NANOSECONDS = 10_000;
const CHUNKS = 128;

/** The job in which each part of `blocksPerPart` blocks has its own outputs, `partCells` on from the last part's. */
function jobOf(runtime: Runtime, kernel: Reduction, blocksPerPart: number, partCells = 0): Job {
  const { program, inputs, outputs } = kernel;
  const { form, tile, block, nanoseconds } = layOut(kernel);
  const blocks = countBoxes(block);
  const strides = form.widths.map((width, c) => (outputs[c - inputs.length] ? partCells * width : 0));
  const parts = { size: Math.ceil(blocks / blocksPerPart), strides };
  const levelBytes = boxLanes(tile) * stateBytesOf(program);
  return runtime.job(kernel, {
    variant: JSON.stringify(form),
    dims: [...tile, ...block, parts],
    values: { ...extentsOf([...tile, ...block]), blocks, blocksPerPart, levelBytes },
    chunks: countBoxes(tile) * parts.size,
    nanoseconds,
    scratch: Math.ceil(Math.log2(blocksPerPart)) * levelBytes,
    generate: (args, share) => emitReduce(program, form, args, share),
  });
}

/** The two passes of a program: from its inputs to states, and from states to its outputs. */
const passesOf = memoizeWeakly((program: ReduceProgram): [ReduceProgram, ReduceProgram] => {
  const types = program.element.map(({ type }) => type);
  return [
    defineProgram<"reduce">({ ...program, outputs: types, finish: types.map((type, slot) => folded(slot, type)) }),
    defineProgram<"reduce">({ ...program, inputs: types, element: types.map((type, slot) => load(slot, type)) }),
  ];
});

function operandsOf(buffers: readonly WasmBuffer[], strides: readonly number[]): Operand<WasmBuffer>[] {
  return buffers.map((buffer) => ({ buffer, offset: 0, strides, lookup: NONE }));
}

const planPasses: Planner<"reduce"> = (runtime, kernel) => {
  const { tile, block, nanoseconds } = layOut(kernel);
  const blocks = countBoxes(block);
  const wanted = Math.floor(Math.min(CHUNKS, nanoseconds / PART_NANOSECONDS) / countBoxes(tile));
  const blocksPerPart = Math.ceil(blocks / Math.max(1, wanted));
  const parts = Math.ceil(blocks / blocksPerPart);
  if (parts === 1) {
    const job = jobOf(runtime, kernel, blocks);
    return (next) => runtime.run(job, next);
  }

  const [partial, total] = passesOf(kernel.program);
  const kept = kernel.shape.slice(0, -kernel.inner);
  const partCells = countOf(kept);
  const dense = denseStrides(kept);
  const placeholders = partial.outputs.map((dtype) => new WasmBuffer(dtype, 0));
  const first = { ...kernel, program: partial, outputs: operandsOf(placeholders, dense) };
  const job = jobOf(runtime, first, blocksPerPart, partCells);
  return (next) => {
    const states = partial.outputs.map((dtype) => runtime.temporary(dtype, parts * partCells));
    runtime.run(job, { ...next, outputs: operandsOf(states, dense) });
    const second: Reduction = {
      program: total,
      shape: [...kept, parts],
      inner: 1,
      inputs: operandsOf(states, [...dense, partCells]),
      outputs: next.outputs.map((output) => ({ ...output, strides: output.strides.slice(0, kept.length + 1) })),
      counters: NONE,
      scalars: next.scalars,
    };
    runtime.plan(second)(second);
  };
};

/**
 * A mean as a plain sum, which faults if a total is out of range. A sum of squares is not tried so, as one row of zeros
 * would have all rows done again: its accumulator retries block by block.
 */
const plainMeanOf = memoizeWeakly((program: ReduceProgram): { plain?: ReduceProgram } => {
  const { element, fold, canFault } = program;
  const sum = fold.name === "sum" && element.length === 2 && !canFault ? unscaledSum(element) : undefined;
  if (sum === undefined) return {};
  const zero = constant(0, sum.term.type);
  const finish = rewrite(program.finish, (node) => {
    if (node.op === "left") return node.value === 0 ? node.guard(sum.isSafe) : zero;
    const [left, right] = node.op === "rarely" ? node.args[0].args : [];
    return left === zero && node.args[0].op === "ne" && right.op === "constant" && right.value === 0
      ? node.args[2]
      : node;
  });
  return { plain: defineProgram<"reduce">({ ...program, element: [sum.term], fold: sumFold(zero.type), finish }) };
});

/** Plans a `reduce`. */
export const planReduce: Planner<"reduce"> = (runtime, kernel) => {
  const { plain } = plainMeanOf(kernel.program);
  if (plain === undefined) return planPasses(runtime, kernel);
  const attempt = planPasses(runtime, { ...kernel, program: plain });
  let exact: typeof attempt | undefined;
  return (next) => {
    const earlier = runtime.heap.linear.int32[FAULT / 4];
    attempt(next);
    const { int32 } = runtime.heap.linear;
    if (int32[FAULT / 4] === 0) return;
    int32[FAULT / 4] = earlier;
    exact ??= planPasses(runtime, next);
    exact(next);
  };
};
