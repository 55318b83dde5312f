// The elementwise kernel. A chunk is a tile of the three innermost dims: planes of rows of columns.

import type { MapProgram } from "../../../plugin.js";
import type { Arguments, Dim, WasmKernel } from "../arguments.js";
import { cellsOf, dimsOf, widthsOf } from "../arguments.js";
import { forRange, i32, least, local, repeat, stepped } from "../assembler/index.js";
import type { Planner, Share } from "../runtime.js";
import type { Step } from "../vector/access.js";
import { stepOf } from "../vector/access.js";
import { instructionsFor, nanosecondsPerCell } from "../vector/cost.js";
import { Emitter, runsOf } from "../vector/emitter.js";
import { stepsAlong } from "./boxes.js";
import type { RowSweep } from "./interior.js";
import { interiorOf, LEAST_ROW_WITH_INTERIOR, withInterior } from "./interior.js";
import { stageTile } from "./staging.js";
import { extentOf, locateTile } from "./tiling.js";

/** How long a tile should take: long enough to repay finding it, and short enough to share out evenly. */
const TILE_NANOSECONDS = 1000;
/** A staged tile stays in the first-level cache, and its columns are two cache lines unless they are few. */
const STAGED_BYTES = 16 * 1024;
const STAGED_COLUMN_BYTES = 128;
const USUAL_STAGED_ROWS = 64;
/** With fewer cells, staging and code for one length of row are not worth compiling. */
const LEAST_SPECIAL_CELLS = 256;

/** What the code depends on, beyond the program. */
interface Form {
  /** Whether there is one dim at most. */
  readonly flat: boolean;
  readonly lanes: number;
  /** The length of a row if one vector holds it, as with a pixel or a point; otherwise 0. */
  readonly short: number;
  /** Whether an input has lookup axes, and the rows are long enough to have an interior. */
  readonly isLong: boolean;
  readonly widths: readonly number[];
  /** How each cursor moves along a row. */
  readonly steps: readonly (Step | "staged")[];
}

type Value = "columns" | "rows" | "planes" | "stagedRow" | "stagedTile";

function emitMap(program: MapProgram, form: Form, args: Arguments<Value>, { begin, end, scratch }: Share): void {
  const { flat, lanes, short, widths } = form;
  const { values } = args;
  const emitter = new Emitter(program, args);
  const steps = form.steps.map((step) => (step === "staged" ? "unit" : step));
  const staged = form.steps.flatMap((step, cursor) => (step === "staged" ? [cursor] : []));

  const sweepAll: RowSweep = (runs, count) =>
    emitter.sweep(runs, count, lanes, (strip) => emitter.store(program.values, strip));
  const interior = form.isLong ? interiorOf(program, steps) : undefined;
  const sweep = interior ? withInterior(interior, { emitter, args, widths, lanes }, sweepAll) : sweepAll;

  if (flat) {
    const at = args.starts();
    const first = local(i32.mul(begin, values.columns));
    args.advance(at, 0, first);
    const count = least(i32.mul(i32.sub(end, begin), values.columns), i32.sub(args.size(0), first));
    sweep(runsOf(at, steps, args.strides(0), widths), local(count));
    return;
  }

  forRange(begin, end, 1, (tile) => {
    const plane = args.starts();
    const [columns, rows, planes] = locateTile(args, plane, tile, [values.columns, values.rows, values.planes]);

    repeat(planes, () => {
      const row = plane.map((at) => local(at));
      const rowStrides = args.strides(1).map((stride) => local(stride));
      for (const [i, cursor] of staged.entries()) {
        const [columnStride, rowStride] = [local(args.strides(0)[cursor]), rowStrides[cursor]];
        row[cursor].set(stepped(scratch, i, values.stagedTile));
        rowStride.set(values.stagedRow);
        stageTile({
          width: widths[cursor],
          rows,
          columns,
          from: plane[cursor],
          columnStride,
          to: row[cursor],
          rowStride,
        });
      }
      const runs = runsOf(row, steps, args.strides(0), widths);
      repeat(rows, () => {
        sweep(runs, short || columns);
        for (const [cursor, at] of row.entries()) at.add(rowStrides[cursor]);
      });
      args.advance(plane, 2);
    });
  });
}

/**
 * Inputs that are strided along the columns may be consecutive along another dim. This makes that dim the rows,
 * and returns those inputs, to be staged.
 */
function arrangeForStaging({ inputs }: WasmKernel, dims: Dim[], widths: readonly number[]): number[] {
  const strided = inputs.flatMap(({ lookup }, i) =>
    lookup.length === 0 && stepOf(dims[0].strides[i], widths[i]) === "general" ? [i] : [],
  );
  const consecutiveAlong = ({ size, strides }: Dim): number[] =>
    strided.filter((input) => size > 2 && strides[input] === widths[input]);
  const rows = dims.findIndex((dim) => consecutiveAlong(dim).length > 0);
  if (rows < 0) return [];
  dims.splice(1, 0, ...dims.splice(rows, 1));
  return consecutiveAlong(dims[1]);
}

/** A tile of about `cells` cells, or one that suits staged elements of `stagedWidth` bytes if that is not 0. */
function tileOf([across, down, deep]: readonly Dim[], cells: number, stagedWidth: number): Record<Value, number> {
  const stagedRows = Math.min(Math.max(down.size, 16), STAGED_COLUMN_BYTES / stagedWidth, USUAL_STAGED_ROWS);
  const stagedCells = STAGED_BYTES / stagedWidth;
  const columns = extentOf(across.size, stagedWidth > 0 ? stagedCells / stagedRows : cells, 16);
  const rows =
    stagedWidth > 0
      ? extentOf(down.size, stagedCells / (16 * Math.ceil(columns / 16)), 16)
      : extentOf(down.size, cells / columns);
  const planes = extentOf(deep.size, cells / columns / rows);
  const stagedRow = 16 * Math.ceil(columns / 16) * stagedWidth;
  return { columns, rows, planes, stagedRow, stagedTile: 16 * Math.ceil(rows / 16) * stagedRow };
}

/** Plans a `map`. */
export const planMap: Planner<"map"> = (runtime, kernel) => {
  const { program } = kernel;
  const flat = kernel.shape.length <= 1;
  const dims = dimsOf(kernel, 3);
  const widths = widthsOf(kernel);
  const rowLength = dims[0].size;
  const isSpecial = !flat && cellsOf(dims) >= LEAST_SPECIAL_CELLS;
  const short = isSpecial && rowLength <= 4 ? rowLength : 0;
  const looksUp = kernel.inputs.some(({ lookup }) => lookup.length > 0);
  const isLong = looksUp && rowLength >= LEAST_ROW_WITH_INTERIOR && cellsOf(dims) >= LEAST_SPECIAL_CELLS;
  const staged = isSpecial && !short ? arrangeForStaging(kernel, dims, widths) : [];
  const steps = stepsAlong(dims[0], widths).map((step, c) => (staged.includes(c) ? "staged" : step));

  const instructions = instructionsFor(program.values, program.inputs);
  // One lookup may wait for another, as in a bisection, and more lanes fill that wait.
  const lanes = instructions <= (looksUp ? 600 : 100) ? 16 : instructions <= 400 ? 8 : 4;
  const gathers = steps.filter((step) => step === "general" || step === "staged").length;
  const bytes = widths.reduce((sum, width) => sum + width);
  const perCell = nanosecondsPerCell(instructions + 6 * gathers, bytes) + (flat ? 0 : 1 / rowLength);
  const stagedWidth = Math.max(0, ...staged.map((input) => widths[input]));
  const tile = tileOf(dims, Math.max(256, TILE_NANOSECONDS / perCell), stagedWidth);
  const extents = [tile.columns, tile.rows, tile.planes];

  const job = runtime.job(kernel, {
    variant: `${flat} ${short} ${isLong} ${steps}`,
    dims: flat ? dims.slice(0, 1) : dims,
    values: tile,
    chunks: dims.reduce((tiles, { size }, dim) => tiles * Math.ceil(size / (extents[dim] ?? 1)), 1),
    nanoseconds: cellsOf(dims) * perCell,
    scratch: staged.length * tile.stagedTile,
    generate: (args, share) => emitMap(program, { flat, lanes, short, isLong, widths, steps }, args, share),
  });
  return (next) => runtime.run(job, next);
};
