// Plans a reduction: where the lanes run, how large the blocks and tiles are, and whether it takes two passes.

import type { KernelOf, Operand, ReduceProgram } from "../../../../plugin.js";
import { defineProgram, folded, load, NONE } from "../../../../plugin.js";
import type { Dim } from "../../arguments.js";
import { cellsOf, dimsOf, widthsOf } from "../../arguments.js";
import { WasmBuffer } from "../../memory/heap.js";
import type { Job, Planner, Runtime } from "../../runtime.js";
import { instructionsFor, nanosecondsPerCell } from "../../vector/cost.js";
import { widthOf } from "../../vector/lanes.js";
import type { Cut } from "../boxes.js";
import {
  boxCells,
  cheapestFirst,
  costAlong,
  countBoxes,
  cut,
  DEPTH,
  depthAlong,
  extentsOf,
  stepsAlong,
} from "../boxes.js";
import type { Accumulator } from "./accumulator.js";
import { accumulatorOf, scoutOf } from "./accumulator.js";
import type { Form } from "./emit.js";
import { emitReduce } from "./emit.js";

type Reduction = KernelOf<"reduce", WasmBuffer>;

const TILE_OUTPUTS = 2048;
const TILE_CELLS = 16 * 1024;
/** Lines of at least this many cells repay a scout. */
const SCOUTED_CELLS = 192;
/** What it costs, in instructions, to start a line, and to merge the lanes of an output. */
const LINE_COST = 8;
const OUTPUT_COST = 16;
/** Long folds are cut into parts of at least this long, until there are about this many chunks. */
const PART_NANOSECONDS = 10_000;
const CHUNKS = 128;

/** How a reduction's loop is cut up. */
interface Layout {
  readonly form: Form;
  readonly tile: readonly Cut[];
  readonly block: readonly Cut[];
  readonly nanoseconds: number;
}

const stateBytesOf = ({ element }: Pick<ReduceProgram, "element">): number =>
  element.reduce((bytes, { type }) => bytes + widthOf(type), 0);

const instructionsOf = ({ element, fold }: Accumulator, { inputs }: ReduceProgram): number =>
  instructionsFor(element, inputs) + instructionsFor(fold.append ?? fold.merge, inputs);

/** The most lanes whose state stays in registers, and how many strips are worth emitting in a row. */
function unrollingOf(accumulator: Accumulator, program: ReduceProgram): { widest: number; unroll: number } {
  const [bytes, instructions] = [stateBytesOf(accumulator), instructionsOf(accumulator, program)];
  return {
    widest: bytes > 8 || instructions > 200 ? 4 : bytes > 4 || instructions > 24 ? 8 : 16,
    unroll: accumulator.packed ? 8 : instructions <= 12 ? 4 : 1,
  };
}

function layOut(kernel: Reduction): Layout {
  const { program } = kernel;
  const accumulator = accumulatorOf(program);
  const widths = widthsOf(kernel);
  const read = widths.slice(0, kernel.inputs.length);
  const instructions = instructionsOf(accumulator, program);
  const cost = (dim: Dim): number => costAlong(dim, read, instructions);

  const dims = dimsOf(kernel);
  const lone = (size: number): Dim[] => [{ size, strides: widths.map(() => 0) }];
  const cells = cellsOf(dims.slice(0, kernel.inner));
  const inner = cells <= 1 ? lone(cells) : dims.slice(0, kernel.inner);
  const kept = kernel.inner === dims.length ? lone(1) : dims.slice(kernel.inner);
  const [line] = inner;
  const across = cheapestFirst(kept, cost);
  const costOfLines = cells <= 1 ? Infinity : cost(line) + LINE_COST / line.size + OUTPUT_COST / cells;
  const isAlong = costOfLines < cost(across[0]);
  const outer = isAlong ? kept : across;

  const scout = isAlong && line.size >= SCOUTED_CELLS && instructions <= 24 ? scoutOf(program) : undefined;
  const { widest, unroll } = unrollingOf(scout?.accumulator ?? accumulator, program);
  const lanes = isAlong && line.size < 2 * widest ? 4 : widest;
  const step = lanes * unroll;
  const block = isAlong ? cut(inner, DEPTH * Math.min(step, line.size), step) : cut(inner, depthAlong(line), unroll);
  const tile = cut(outer, Math.max(4, Math.min(TILE_OUTPUTS, TILE_CELLS / boxCells(block))), isAlong ? 4 : 16);

  const [steps, lineSteps] = [stepsAlong(outer[0], widths), isAlong ? stepsAlong(line, widths) : undefined];
  const bytes = read.reduce((a, b) => a + b, 0);
  const perCell = nanosecondsPerCell(4 * Math.min(costOfLines, cost(across[0])), bytes);
  return {
    form: {
      outerRank: outer.length,
      innerRank: inner.length,
      widths,
      steps,
      lineSteps,
      isScouted: scout !== undefined,
      lanes,
      unroll,
    },
    tile,
    block,
    nanoseconds: cellsOf(outer) * (cells + 1) * perCell,
  };
}

/** The job in which each part of `blocksPerPart` blocks has its own outputs, `partCells` on from the last part's. */
function jobOf(runtime: Runtime, kernel: Reduction, blocksPerPart: number, partCells = 0): Job {
  const { program, inputs, outputs } = kernel;
  const { form, tile, block, nanoseconds } = layOut(kernel);
  const blocks = countBoxes(block);
  const size = Math.ceil(blocks / blocksPerPart);
  const parts = { size, strides: form.widths.map((width, c) => (outputs[c - inputs.length] ? partCells * width : 0)) };
  const levelBytes = 4 * Math.ceil(tile[0].extent / 4) * boxCells(tile.slice(1)) * stateBytesOf(program);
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

/** Folds each part into a temporary state, and then those states into the outputs. */
function planInParts(
  runtime: Runtime,
  kernel: Reduction,
  parts: number,
  blocksPerPart: number,
): (next: Reduction) => void {
  const { program, shape, inner } = kernel;
  const types = program.element.map(({ type }) => type);
  const outerShape = shape.slice(0, shape.length - inner);
  const spanFrom = (dim: number): number => outerShape.slice(dim).reduce((a, b) => a * b, 1);
  const partCells = spanFrom(0);
  const dense = outerShape.map((_, d) => spanFrom(d + 1));
  const operandsOf = (buffers: WasmBuffer[], strides: number[]): Operand<WasmBuffer>[] =>
    buffers.map((buffer) => ({ buffer, offset: 0, strides, lookup: NONE }));

  const partial = defineProgram<"reduce">({
    ...program,
    outputs: types,
    finish: types.map((type, slot) => folded(slot, type)),
  });
  const total = defineProgram<"reduce">({
    ...program,
    inputs: types,
    element: types.map((type, slot) => load(slot, type)),
  });
  const placeholders = types.map((type) => new WasmBuffer(type, 0));
  const first = { ...kernel, program: partial, outputs: operandsOf(placeholders, dense) };
  const job = jobOf(runtime, first, blocksPerPart, partCells);

  return (next) => {
    const states = types.map((type) => runtime.temporary(type, parts * partCells));
    runtime.run(job, { ...next, outputs: operandsOf(states, dense) });
    const second: Reduction = {
      program: total,
      shape: [...outerShape, parts],
      inner: 1,
      inputs: operandsOf(states, [...dense, partCells]),
      outputs: next.outputs.map((output) => ({ ...output, strides: output.strides.slice(0, dense.length + 1) })),
      counters: NONE,
      scalars: next.scalars,
    };
    runtime.plan(second)(second);
  };
}

/** Plans a `reduce`. */
export const planReduce: Planner<"reduce"> = (runtime, kernel) => {
  const { tile, block, nanoseconds } = layOut(kernel);
  const [tiles, blocks] = [countBoxes(tile), countBoxes(block)];
  const wanted = Math.floor(Math.min(CHUNKS, nanoseconds / PART_NANOSECONDS) / tiles);
  const blocksPerPart = Math.ceil(blocks / Math.max(1, wanted));
  if (blocksPerPart < blocks) return planInParts(runtime, kernel, Math.ceil(blocks / blocksPerPart), blocksPerPart);
  const job = jobOf(runtime, kernel, blocks);
  return (next) => runtime.run(job, next);
};
