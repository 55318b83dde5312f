// The elementwise kernel. A chunk is a tile of the three innermost dims: planes of rows of columns.

import type { MapProgram } from "../../../plugin.js";
import type { Arguments, Dim } from "../arguments.js";
import { cellsOf, dimsOf, widthsOf } from "../arguments.js";
import { forRange, i32, least, local, repeat, stepped } from "../assembler/index.js";
import type { Planner, Share } from "../runtime.js";
import type { Step } from "../vector/access.js";
import { stepOf } from "../vector/access.js";
import { instructionsFor, nanosecondsPerCell } from "../vector/cost.js";
import { Emitter, runsOf } from "../vector/emitter.js";
import { stageTile } from "./staging.js";
import { extentOf, locateTile } from "./tiling.js";

/** How long a tile should take: long enough to repay finding it, and short enough to share out evenly. */
const TILE_NANOSECONDS = 1000;
/** A staged tile: it stays in the first-level cache, and reads and writes whole cache lines. */
const STAGED_ROWS = 64;
const STAGED_COLUMNS = 64;
/** With fewer cells, staging and code for one length of row are not worth compiling. */
const LEAST_SPECIAL_CELLS = 256;

/** What the code depends on, beyond the program. */
interface Form {
  /** Whether there is one dim at most. */
  readonly flat: boolean;
  readonly lanes: number;
  /** The length of a row if one vector holds it, as with a pixel or a point; otherwise 0. */
  readonly short: number;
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

  if (flat) {
    const at = args.starts();
    const first = local(i32.mul(begin, values.columns));
    args.advance(at, 0, first);
    const count = least(i32.mul(i32.sub(end, begin), values.columns), i32.sub(args.size(0), first));
    emitter.sweep(runsOf(at, steps, args.strides(0), widths), count, lanes, (strip) =>
      emitter.store(program.values, strip),
    );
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
        emitter.sweep(runs, short || columns, lanes, (strip) => emitter.store(program.values, strip));
        for (const [cursor, at] of row.entries()) at.add(rowStrides[cursor]);
      });
      args.advance(plane, 2);
    });
  });
}

/** Plans a `map`. */
export const planMap: Planner<"map"> = (runtime, kernel) => {
  const { program, inputs } = kernel;
  const flat = kernel.shape.length <= 1;
  const dims = dimsOf(kernel, flat ? 1 : 3);
  const widths = widthsOf(kernel);
  const steps: Form["steps"][number][] = dims[0].strides.map((stride, cursor) => stepOf(stride, widths[cursor]));

  // Inputs that are strided along the columns may be consecutive along another dim, which then serves as the rows.
  const strided = inputs.flatMap(({ lookup }, i) => (steps[i] === "general" && lookup.length === 0 ? [i] : []));
  const isConsecutive = ({ size, strides }: Dim, input: number): boolean =>
    size > 2 && strides[input] === widths[input];
  const across =
    dims[0].size <= 4 || cellsOf(dims) < LEAST_SPECIAL_CELLS
      ? -1
      : dims.findIndex((dim) => strided.some((input) => isConsecutive(dim, input)));
  if (across > 0) dims.splice(1, 0, ...dims.splice(across, 1));
  const staged = across > 0 ? strided.filter((input) => isConsecutive(dims[1], input)) : [];
  for (const input of staged) steps[input] = "staged";

  const instructions = instructionsFor(program.values, program.inputs);
  const gathers = steps.filter((step) => step === "general" || step === "staged").length;
  const bytes = widths.reduce((sum, width) => sum + width);
  const perCell = nanosecondsPerCell(instructions + 6 * gathers, bytes) + (flat ? 0 : 1 / dims[0].size);
  const cells = Math.max(256, TILE_NANOSECONDS / perCell);
  const [across0, down, deep] = [0, 1, 2].map((dim) => dims[dim]?.size ?? 1);
  const stagedColumns = (STAGED_COLUMNS * STAGED_ROWS) / Math.min(Math.max(down, 16), STAGED_ROWS);
  const columns = extentOf(across0, staged.length > 0 ? stagedColumns : cells, 16);
  const rows = staged.length > 0 ? extentOf(down, STAGED_ROWS, 16) : extentOf(down, cells / columns);
  const planes = extentOf(deep, cells / columns / rows);
  const stagedRow = 16 * Math.ceil(columns / 16) * Math.max(0, ...staged.map((input) => widths[input]));
  const stagedTile = 16 * Math.ceil(rows / 16) * stagedRow;
  const tiles = Math.ceil(across0 / columns) * Math.ceil(down / rows) * Math.ceil(deep / planes);

  const lanes = instructions <= 100 ? 16 : instructions <= 400 ? 8 : 4;
  const short = !flat && across0 <= 4 && cellsOf(dims) >= LEAST_SPECIAL_CELLS ? across0 : 0;
  const job = runtime.job(kernel, {
    variant: `${flat} ${short} ${steps}`,
    dims,
    values: { columns, rows, planes, stagedRow, stagedTile },
    chunks: tiles * cellsOf(dims.slice(3)),
    nanoseconds: cellsOf(dims) * perCell,
    scratch: staged.length * stagedTile,
    generate: (args, share) => emitMap(program, { flat, lanes, short, widths, steps }, args, share),
  });
  return (next) => runtime.run(job, next);
};
