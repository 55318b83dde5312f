// The scatter kernel. Cells collide only along dims where the output stands still, so a chunk takes those dims
// whole and in order: the last store wins, and sums come out the same on any number of threads.
// A float sum that could drift keeps each cell's rounding error, as in Kahan's sum. The errors of a chunk lie in
// scratch memory, and count as a second output.

import type { DType, Expr, KernelOf, ScatterProgram } from "../../../plugin.js";
import {
  canDrift,
  DTYPES,
  defineProgram,
  folded,
  load,
  memoizeWeakly,
  roundTo,
  schedule,
  select,
  shadowOf,
} from "../../../plugin.js";
import type { Arguments, Dim } from "../arguments.js";
import { cellsOf, dimsOf, widthsOf } from "../arguments.js";
import type { Int } from "../assembler/index.js";
import { blend, forRange, i32, i32x4, local, stepped, times, v128, when } from "../assembler/index.js";
import { WasmBuffer } from "../memory/heap.js";
import type { Job, Planner, Runtime, Share } from "../runtime.js";
import type { Run, Step } from "../vector/access.js";
import { storeLane } from "../vector/access.js";
import { instructionsFor, nanosecondsPerCell } from "../vector/cost.js";
import { Emitter, runsOf } from "../vector/emitter.js";
import { addressesOf } from "../vector/lookup.js";
import type { Cut, Extent } from "./boxes.js";
import { countBoxes, cut, enterBox, extentsOf, forCells, movedTo, stepsAlong } from "./boxes.js";

const TILE_CELLS = 8 * 1024;
/** A tile is at least this many columns wide, so that threads seldom write to one cache line. */
const LEAST_COLUMNS = 256;
/** What it costs, in instructions, to put four cells in their places: as part of a row, and one by one. */
const ROW_COST = 3;
const LANES_COST = 48;

/** Scratch memory starts with room for a cell that lands nowhere. */
const SINK_BYTES = 16;

type Scatter = KernelOf<"scatter", WasmBuffer>;

/** What the code depends on, beyond the program. */
interface Form {
  readonly rank: number;
  readonly widths: readonly number[];
  /** How each cursor moves along a row. */
  readonly steps: readonly Step[];
  /** Whether all of a row has the same coordinates, and so lands as a row. */
  readonly byRows: boolean;
}

/** The new cell and its new error, from the old ones in inputs 0 and 1. */
function compensated(incoming: Expr, dtype: DType): Expr[] {
  const [stored, error] = [load(0, dtype), load(1, incoming.type)];
  const fits = (x: Expr): Expr => x.abs().lt(Infinity);
  // A float16 total may come back into range, so while it is beyond that the error holds all of it.
  const isShort = dtype === "float16";
  const cell = isShort ? select(fits(stored).or(error.eq(0)), stored, 0) : stored;
  const term = incoming.add(error);
  const sum = cell.add(term);
  const total = roundTo(sum, dtype);
  const beyond = isShort ? select(fits(sum), sum, 0) : 0;
  return [sum, select(fits(total), term.sub(total.sub(cell)), beyond)];
}

/** What the outputs' cells become, from their old values as inputs and the incoming value as a folded state. */
function updateOf({ value: { type }, accumulate, outputs }: ScatterProgram): Expr[] {
  const incoming = folded(0, type);
  if (outputs.length > 1) return compensated(incoming, outputs[0]);
  return [accumulate ? load(0, outputs[0]).apply(type === "bool" ? "or" : "add", incoming) : incoming];
}

function emitScatter(
  program: ScatterProgram,
  form: Form,
  args: Arguments<Extent | "scratchBytes">,
  { begin, end, scratch }: Share,
): void {
  const { value, coordinates, inputs, outputs } = program;
  const emitter = new Emitter(program, args);
  const axes = args.axes
    .slice(inputs.length)
    .map((lookup) => lookup.map(({ size, stride }) => ({ size: local(size), stride: local(stride) })));
  const columns = runsOf(args.starts(), form.steps, args.strides(0), form.widths);
  const targetsOf = (runs: readonly Run[] = []): Run[] => runs.slice(inputs.length, inputs.length + outputs.length);

  // The update is a small map of its own, from the target's cell and the value to the target's cell.
  const updater = new Emitter({ inputs: outputs, outputs }, args);
  const update = updateOf(program);
  const [values, cell] = [[value], [value, ...coordinates]];

  const scatterRow = (runs: Run[], size: Int): void => {
    const inRange = local(1);
    const moved = targetsOf(runs).map((run) => ({ ...run, at: local(run.at) }));
    for (const [axis, [register]] of emitter.evaluate(coordinates, { lanes: 4, runs }).entries()) {
      const coordinate = local(i32x4.extract_lane(register, 0));
      inRange.set(i32.and(inRange, i32.lt_u(coordinate, axes[0][axis].size)));
      for (const [i, { at }] of moved.entries()) at.set(stepped(at, coordinate, axes[i][axis].stride));
    }
    emitter.sweep(runs.toSpliced(inputs.length, outputs.length, ...moved), size, 16, (strip) => {
      const left = emitter.evaluate(values, strip);
      const targets = targetsOf(strip.runs);
      when(inRange, () => updater.store(update, { ...strip, left, runs: [...targets, ...targets], row: undefined }));
    });
  };

  const scatterCells = (runs: Run[], size: Int): void =>
    emitter.sweep(runs, size, 8, (strip) => {
      const [vector, ...at] = emitter.evaluate(cell, strip);
      const places = targetsOf(strip.runs).map((run, i) => addressesOf(run, axes[i], at, strip));
      const { inRange } = places[0];
      const perQuad = (4 * vector.length) / strip.lanes;
      for (let quad = 0; quad < strip.lanes / 4; quad++) {
        const left = [vector.slice(quad * perQuad, (quad + 1) * perQuad)];
        // A lane that lands nowhere updates scratch memory, which is cheaper than a branch.
        const safe = places.map(({ addresses }) =>
          inRange ? local(blend(inRange[quad], addresses[quad], i32x4.splat(scratch))) : addresses[quad],
        );
        for (let lane = 0; lane < 4; lane++) {
          const targets = safe.map(
            (register): Run => ({ at: local(i32x4.extract_lane(register, lane)), step: "broadcast", stride: 0 }),
          );
          for (const [i, updated] of updater.encode(update, { lanes: 4, left, runs: targets }).entries())
            storeLane(targets[i].at, updated, DTYPES[outputs[i]].bytes, lane);
        }
      }
    });

  const dims = times(form.rank, (d) => d);
  forRange(begin, end, 1, (chunk) => {
    const { at, sides } = enterBox(args, args.starts(), dims, local(chunk));
    if (outputs.length > 1) {
      forRange(0, args.values.scratchBytes, 16, (offset) => v128.store(i32.add(scratch, offset), v128.zero));
    }
    const corner = outputs.length > 1 ? at.with(inputs.length + 1, local(i32.add(scratch, SINK_BYTES))) : at;
    forCells(args, { at: corner, sides: sides.slice(1) }, (start) =>
      (form.byRows ? scatterRow : scatterCells)(movedTo(columns, start), sides[0].size),
    );
  });
}

/** What a program's value costs, and the cursors that its coordinates read. */
const traitsOf = memoizeWeakly(({ value, coordinates, inputs, outputs }: ScatterProgram) => ({
  instructions: instructionsFor([value], inputs),
  addressing: schedule(coordinates).nodes.flatMap(({ op, value }) =>
    op === "load" ? [Number(value)] : op === "counter" ? [inputs.length + outputs.length + Number(value)] : [],
  ),
}));

/** The kernel's dims, cut so that a chunk has all the cells that can collide. */
function tileOf(kernel: Scatter): Cut[] {
  const dims = dimsOf(kernel, 1);
  const isFree = ({ strides }: Dim): boolean => strides[kernel.inputs.length] !== 0;
  const free = dims.filter(isFree);
  const colliding = cellsOf(dims) / cellsOf(free);
  const least = isFree(dims[0]) ? LEAST_COLUMNS : 1;
  const freeCuts = cut(free, Math.max(least, TILE_CELLS / colliding), isFree(dims[0]) ? 16 : 1);
  return dims.map((dim) => freeCuts[free.indexOf(dim)] ?? { ...dim, extent: dim.size });
}

function jobOf(runtime: Runtime, kernel: Scatter, errorBytes = 0): Job {
  const { program } = kernel;
  const widths = widthsOf(kernel);
  const tile = tileOf(kernel);
  const [row] = tile;
  const { instructions, addressing } = traitsOf(program);
  const byRows = row.strides[kernel.inputs.length] !== 0 && addressing.every((c) => row.strides[c] === 0);
  const placing = program.outputs.length * (byRows ? ROW_COST : LANES_COST);
  const bytes = widths.reduce((a, b) => a + b);
  const scratchBytes = byRows && errorBytes === 0 ? 0 : SINK_BYTES + errorBytes;
  const form: Form = { rank: tile.length, widths, steps: stepsAlong(row, widths), byRows };
  return runtime.job(kernel, {
    variant: JSON.stringify(form),
    dims: tile,
    values: { ...extentsOf(tile), scratchBytes },
    chunks: countBoxes(tile),
    nanoseconds: cellsOf(tile) * nanosecondsPerCell(instructions + placing, bytes),
    scratch: scratchBytes,
    generate: (args, share) => emitScatter(program, form, args, share),
  });
}

const withErrors = memoizeWeakly((program: ScatterProgram) =>
  defineProgram<"scatter">({ ...program, outputs: [...program.outputs, program.value.type] }),
);

/** Plans a `scatter`. */
export const planScatter: Planner<"scatter"> = (runtime, kernel) => {
  if (!canDrift(kernel)) {
    const job = jobOf(runtime, kernel);
    return (next) => runtime.run(job, next);
  }
  const program = withErrors(kernel.program);
  const extents = tileOf(kernel).map(({ extent }) => extent);
  const { length, ...steps } = shadowOf({ ...kernel, shape: extents.reverse() });
  const errors = { buffer: new WasmBuffer(program.outputs[1], 0), offset: 0, ...steps };
  const job = jobOf(
    runtime,
    { ...kernel, program, outputs: [...kernel.outputs, errors] },
    length * errors.buffer.width,
  );
  return (next) => runtime.run(job, { ...next, outputs: [...next.outputs, errors] });
};
