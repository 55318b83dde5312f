// Plans a `row` kernel. A chunk is a few whole rows, so the result does not depend on the number of threads.

import type { RowLoop, RowPass, RowProgram } from "../../../../plugin.js";
import { memoizeWeakly, passesOf, rowLoopOf } from "../../../../plugin.js";
import { cellsOf, dimsOf, widthsOf } from "../../arguments.js";
import type { Planner } from "../../runtime.js";
import { instructionsFor, nanosecondsPerCell } from "../../vector/cost.js";
import { widthOf } from "../../vector/lanes.js";
import { DEPTH, stepsAlong } from "../boxes.js";
import { extentOf } from "../tiling.js";
import { emitRows, rootsOf, scratchOf } from "./emit.js";
import { FAN_IN } from "./folding.js";

/** A value that costs this many instructions is kept for later passes. So is any that is loaded against the grain. */
const KEPT_COST = 10;
/** Rows up to this long fill too few vectors, so each gets one lane. */
const SHORT_ROW = 15;
/** Across longer rows than these, the lanes read, or write, in more places at once than the cache can follow. */
const LONGEST_READ_ACROSS = 256;
const LONGEST_WRITTEN_ACROSS = 8;
/** So few cells stay in the first-level cache in any order, and their launches cost more than they do. */
const FEW_CELLS = 4096;
/** A longer row takes so long that there must be several to share among threads. The longest leaves the cache. */
const LONGEST_ALONE = 2 ** 16;
const LONGEST = 2 ** 20;
const SEVERAL_ROWS = 16;
/** The cells of a strip of rows stay in the first-level cache from one pass to the next. */
const STRIP_CELLS = 4096;
const CHUNK_NANOSECONDS = 1000;

/** Whether the lanes run across neighbouring rows, and not along one. */
function goesAcross({ length, breadth, isAcross }: RowLoop): boolean {
  return breadth >= 4 && (isAcross || length <= SHORT_ROW);
}

/** Whether one kernel beats a reduction and a map for each pass. */
export function fusesRows(loop: RowLoop): boolean {
  const { rows, length, isAcross, storesCells } = loop;
  if (rows * length <= FEW_CELLS) return true;
  if (isAcross || length <= SHORT_ROW) {
    const longest = isAcross && storesCells ? LONGEST_WRITTEN_ACROSS : LONGEST_READ_ACROSS;
    return goesAcross(loop) && length <= longest;
  }
  return length <= (rows < SEVERAL_ROWS ? LONGEST_ALONE : LONGEST);
}

const schedulesOf = memoizeWeakly((_: RowProgram) => new Map<number, RowPass[]>());

/** Plans a `row`. */
export const planRows: Planner<"row"> = (runtime, kernel) => {
  const { program } = kernel;
  const across = goesAcross(rowLoopOf(kernel));
  const dims = dimsOf(kernel, 2);
  const [{ size: length }, { size: breadth }] = dims;
  const widths = widthsOf(kernel);
  const [lineSteps, rowSteps] = [0, 1].map((dim) => stepsAlong(dims[dim], widths));
  const gathers = (across ? rowSteps : lineSteps).filter((step, c) => step === "general" && !program.perRow[c]).length;

  const leastKept = across || gathers > 0 ? 1 : KEPT_COST;
  const passes = schedulesOf(program).get(leastKept) ?? passesOf(program, leastKept);
  schedulesOf(program).set(leastKept, passes);
  const costs = passes.map((pass) => instructionsFor(rootsOf(pass), program.inputs) + 2 * pass.folds.length);
  const lanes = Math.max(...costs) <= 100 ? 16 : 8;
  const lineLanes = across ? 0 : lanes;
  const rowLanes = breadth >= lanes && (across || length * lanes <= STRIP_CELLS) ? lanes : 0;
  const batch = across || 4 * length <= STRIP_CELLS ? 4 : 1;
  const blocks = length / DEPTH / (lineLanes || 1);
  const levels = blocks <= 1 ? 0 : Math.ceil(Math.log2(blocks) / Math.log2(FAN_IN));

  const bytes = widths.reduce((sum, width) => sum + width);
  const perRow =
    (length + 8) *
    nanosecondsPerCell(
      costs.reduce((sum, cost) => sum + cost, 6 * gathers),
      bytes,
    );
  const height = extentOf(breadth, CHUNK_NANOSECONDS / perRow, rowLanes || batch);
  const rows = cellsOf(dims.slice(1));
  const pitch = 4 * Math.ceil(length / 4);
  const keptCells = pitch * (rowLanes || batch);
  const keptBytes = passes.flatMap(({ kept }) => kept.values).reduce((sum, { type }) => sum + widthOf(type), 0);
  const form = { rowLanes, lineLanes, levels, widths, rowSteps, lineSteps };
  const job = runtime.job(kernel, {
    variant: JSON.stringify(form),
    dims,
    values: { height, batch, keptCells, pitch },
    chunks: (rows / breadth) * Math.ceil(breadth / height),
    nanoseconds: rows * perRow,
    scratch: scratchOf(passes).kept + keptCells * keptBytes,
    generate: (args, share) => emitRows(program, passes, form, args, share),
  });
  return (next) => runtime.run(job, next);
};
