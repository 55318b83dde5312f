// Decides where a reduction's lanes run, and how large its tiles and blocks are.

import type { KernelOf, ReduceProgram } from "../../../../plugin.js";
import type { Dim } from "../../arguments.js";
import { cellsOf, dimsOf, widthsOf } from "../../arguments.js";
import type { WasmBuffer } from "../../memory/heap.js";
import { instructionsFor, nanosecondsPerCell } from "../../vector/cost.js";
import { widthOf } from "../../vector/lanes.js";
import type { Cut } from "../boxes.js";
import { boxCells, cheapestFirst, costAlong, cut, DEPTH, depthAlong, stepsAlong } from "../boxes.js";
import type { Accumulator } from "./accumulator.js";
import { methodsOf } from "./accumulator.js";
import type { Form } from "./emit.js";

export type Reduction = KernelOf<"reduce", WasmBuffer>;

/** A tile has at most this many outputs, and this many cells in one block of them all. */
const TILE_OUTPUTS = 2048;
const TILE_CELLS = 16 * 1024;
/** What it costs, in instructions, to start a line, and to merge the lanes of an output. */
const LINE_COST = 8;
const OUTPUT_COST = 16;
/** A scout evaluates most cells twice, which pays for cheap cells in long lines. */
const SCOUTED_CELLS = 192;
const SCOUTED_INSTRUCTIONS = 24;

/** How a reduction's loop is cut up. */
export interface Layout {
  readonly form: Form;
  readonly tile: readonly Cut[];
  readonly block: readonly Cut[];
  readonly nanoseconds: number;
}

/** The bytes of one lane's state. */
export function stateBytesOf({ element }: Pick<ReduceProgram, "element">): number {
  return element.reduce((bytes, { type }) => bytes + widthOf(type), 0);
}

function instructionsOf({ element, fold }: Accumulator, { inputs }: ReduceProgram): number {
  return instructionsFor(element, inputs) + instructionsFor(fold.append ?? fold.merge, inputs);
}

/** The most lanes whose state stays in registers, and how many strips are worth emitting in a row. */
function unrollingOf(accumulator: Accumulator, program: ReduceProgram): { widest: number; unroll: number } {
  const [bytes, instructions] = [stateBytesOf(accumulator), instructionsOf(accumulator, program)];
  return {
    widest: bytes > 8 || instructions > 200 ? 4 : bytes > 4 || instructions > 24 ? 8 : 16,
    unroll: accumulator.packed ? 8 : instructions <= 12 ? 2 : 1,
  };
}

export function layOut(kernel: Reduction): Layout {
  const { program } = kernel;
  const { accumulator, scout } = methodsOf(program);
  const widths = widthsOf(kernel);
  const dims = dimsOf(kernel);
  const lone = (size: number): Dim[] => [{ size, strides: widths.map(() => 0) }];
  const cells = cellsOf(dims.slice(0, kernel.inner));
  const inner = cells <= 1 ? lone(cells) : dims.slice(0, kernel.inner);
  const kept = kernel.inner === dims.length ? lone(1) : dims.slice(kernel.inner);
  const [line] = inner;

  const read = widths.slice(0, kernel.inputs.length);
  const instructions = instructionsOf(accumulator, program);
  const cost = (dim: Dim): number => costAlong(dim, read, instructions);
  const across = cheapestFirst(kept, cost);
  const costAcross = cost(across[0]);
  const costOfLines = cells <= 1 ? Infinity : cost(line) + LINE_COST / line.size + OUTPUT_COST / cells;
  const isAlong = costOfLines < costAcross;
  const outer = isAlong ? kept : across;

  const isScouted =
    isAlong && scout !== undefined && line.size >= SCOUTED_CELLS && instructions <= SCOUTED_INSTRUCTIONS;
  const { widest, unroll } = unrollingOf(isScouted ? scout.accumulator : accumulator, program);
  const lanes = isAlong && line.size < 2 * widest ? 4 : widest;
  const step = lanes * unroll;
  const block = isAlong ? cut(inner, DEPTH * Math.min(step, line.size), step) : cut(inner, depthAlong(line), unroll);
  const tile = cut(outer, Math.max(4, Math.min(TILE_OUTPUTS, TILE_CELLS / boxCells(block))), isAlong ? 4 : 16);

  const [steps, lineSteps] = [stepsAlong(outer[0], widths), isAlong ? stepsAlong(line, widths) : undefined];
  const [outerRank, innerRank] = [outer.length, inner.length];
  const bytes = read.reduce((a, b) => a + b, 0);
  return {
    form: { outerRank, innerRank, widths, steps, lineSteps, isScouted, lanes, unroll },
    tile,
    block,
    nanoseconds: cellsOf(outer) * (cells + 1) * nanosecondsPerCell(4 * Math.min(costOfLines, costAcross), bytes),
  };
}
