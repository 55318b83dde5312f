// Plans a scan: where the lanes run, and how large the tiles and blocks are.

import type { Dim } from "../../arguments.js";
import { cellsOf, dimsOf, widthsOf } from "../../arguments.js";
import type { Planner } from "../../runtime.js";
import { instructionsFor, nanosecondsPerCell } from "../../vector/cost.js";
import { widthOf } from "../../vector/lanes.js";
import { boxLanes, cheapestFirst, costAlong, countBoxes, cut, depthAlong, extentsOf, stepsAlong } from "../boxes.js";
import type { Form } from "./emit.js";
import { emitScan } from "./emit.js";
import { runningOf } from "./running.js";

const TILE_CELLS = 8 * 1024;
/** How many cells of one row are summed before the state is renewed. */
const BLOCK_CELLS = 256;
/** What it costs, in instructions, to find the prefix sums of four cells, and to start a row. */
const PREFIX_COST = 6;
const ROW_COST = 20;

/** Wide tiles read longer runs of memory, but two or four equal ones share out among threads. */
function widthOfTiles(columns: number): number {
  return Math.min(2048, Math.ceil(columns / (columns < 512 ? 1 : columns < 2048 ? 2 : 4)));
}

/** Plans a `scan`. */
export const planScan: Planner<"scan"> = (runtime, kernel) => {
  const { program } = kernel;
  const { element, identity, combine, total } = runningOf(program);
  const widths = widthsOf(kernel);
  const moved = widths.slice(0, kernel.inputs.length + 1);
  const instructions = [element, combine, total].reduce(
    (sum, roots) => sum + instructionsFor(roots, program.inputs),
    0,
  );
  const cost = (dim: Dim): number => costAlong(dim, moved, instructions);

  const [line, ...kept] = dimsOf(kernel, 2);
  const across = cheapestFirst(kept, cost);
  // Regrouping a product could overflow where the running one does not.
  const costOfRows = program.op === "mul" ? Infinity : cost(line) + PREFIX_COST / 4 + ROW_COST / line.size;
  const isAlong = costOfRows < cost(across[0]);
  const rows = TILE_CELLS / line.size;
  const tile = isAlong ? cut(kept, rows) : cut(across, Math.max(rows, widthOfTiles(cellsOf(kept))), 16);
  const block = { ...line, extent: isAlong ? BLOCK_CELLS : depthAlong(line) };

  const width = widthOf(element[0].type);
  const lanes = instructions > 200 ? 4 : width === 8 || instructions > 24 ? 8 : 16;
  const steps = stepsAlong(isAlong ? line : tile[0], widths);
  const form: Form = { outerRank: tile.length, widths, isAlong, steps, lanes };
  const bytes = moved.reduce((a, b) => a + b);
  const job = runtime.job(kernel, {
    variant: JSON.stringify(form),
    dims: [...tile, block],
    values: extentsOf([...tile, block]),
    chunks: countBoxes(tile),
    nanoseconds: cellsOf([line, ...kept]) * nanosecondsPerCell(4 * Math.min(costOfRows, cost(across[0])), bytes),
    scratch: isAlong || line.size <= block.extent ? 0 : boxLanes(tile) * identity.length * width,
    generate: (args, share) => emitScan(program, form, args, share),
  });
  return (next) => runtime.run(job, next);
};
