// The scatter kernel. Cells collide only along dims where the output stands still, so a chunk takes those dims
// whole and in order: the last store wins, and sums come out the same on any number of threads.

import type { ScatterProgram } from "../../../plugin.js";
import { folded, load, memoizeWeakly, schedule } from "../../../plugin.js";
import type { Arguments, Dim } from "../arguments.js";
import { cellsOf, dimsOf, widthsOf } from "../arguments.js";
import type { Int } from "../assembler/index.js";
import { blend, forRange, i32, i32x4, local, stepped, times, when } from "../assembler/index.js";
import type { Planner, Share } from "../runtime.js";
import type { Run, Step } from "../vector/access.js";
import { storeLane } from "../vector/access.js";
import { instructionsFor, nanosecondsPerCell } from "../vector/cost.js";
import { Emitter, runsOf } from "../vector/emitter.js";
import { addressesOf } from "../vector/lookup.js";
import type { Extent } from "./boxes.js";
import { countBoxes, cut, enterBox, extentsOf, forCells, movedTo, stepsAlong } from "./boxes.js";

const TILE_CELLS = 8 * 1024;
/** A tile is at least this many columns wide, so that threads seldom write to one cache line. */
const LEAST_COLUMNS = 256;
/** What it costs, in instructions, to put four cells in their places: as part of a row, and one by one. */
const ROW_COST = 3;
const LANES_COST = 48;

/** What the code depends on, beyond the program. */
interface Form {
  readonly rank: number;
  readonly widths: readonly number[];
  /** How each cursor moves along a row. */
  readonly steps: readonly Step[];
  /** Whether all of a row has the same coordinates, and so lands as a row. */
  readonly byRows: boolean;
}

function emitScatter(
  program: ScatterProgram,
  form: Form,
  args: Arguments<Extent>,
  { begin, end, scratch }: Share,
): void {
  const { value, coordinates, accumulate, outputs } = program;
  const output = program.inputs.length;
  const width = form.widths[output];
  const emitter = new Emitter(program, args);
  const axes = args.axes[output].map(({ size, stride }) => ({ size: local(size), stride: local(stride) }));
  const columns = runsOf(args.starts(), form.steps, args.strides(0), form.widths);

  // The update is a small map of its own, from the target's cell and the value to the target's cell.
  const updater = new Emitter({ inputs: outputs, outputs }, args);
  const incoming = folded(0, value.type);
  const update = [accumulate ? load(0, outputs[0]).apply(value.type === "bool" ? "or" : "add", incoming) : incoming];
  const [values, cell] = [[value], [value, ...coordinates]];

  const scatterRow = (runs: Run[], size: Int): void => {
    const [inRange, at] = [local(1), local(runs[output].at)];
    for (const [axis, [register]] of emitter.evaluate(coordinates, { lanes: 4, runs }).entries()) {
      const coordinate = local(i32x4.extract_lane(register, 0));
      inRange.set(i32.and(inRange, i32.lt_u(coordinate, axes[axis].size)));
      at.set(stepped(at, coordinate, axes[axis].stride));
    }
    const moved = runs.map((run, c) => (c === output ? { ...run, at } : run));
    emitter.sweep(moved, size, 16, (strip) => {
      const left = emitter.evaluate(values, strip);
      const target = (strip.runs as Run[])[output];
      when(inRange, () => updater.store(update, { ...strip, left, runs: [target, target], row: undefined }));
    });
  };

  const scatterCells = (runs: Run[], size: Int): void =>
    emitter.sweep(runs, size, 8, (strip) => {
      const [vector, ...places] = emitter.evaluate(cell, strip);
      const { addresses, inRange } = addressesOf((strip.runs as Run[])[output], axes, places, strip);
      const perQuad = vector.length / addresses.length;
      for (const [quad, register] of addresses.entries()) {
        const left = [vector.slice(quad * perQuad, (quad + 1) * perQuad)];
        // A lane that lands nowhere updates scratch memory, which is cheaper than a branch.
        const safe = inRange ? local(blend(inRange[quad], register, i32x4.splat(scratch))) : register;
        for (let lane = 0; lane < 4; lane++) {
          const at = local(i32x4.extract_lane(safe, lane));
          const target: Run = { at, step: "broadcast", stride: 0 };
          storeLane(at, updater.encode(update, { lanes: 4, left, runs: [target] })[0], width, lane);
        }
      }
    });

  const dims = times(form.rank, (d) => d);
  forRange(begin, end, 1, (chunk) => {
    const { at, sides } = enterBox(args, args.starts(), dims, local(chunk));
    forCells(args, { at, sides: sides.slice(1) }, (start) =>
      (form.byRows ? scatterRow : scatterCells)(movedTo(columns, start), sides[0].size),
    );
  });
}

/** What a program's value costs, and the cursors that its coordinates read. */
const traitsOf = memoizeWeakly(({ value, coordinates, inputs }: ScatterProgram) => ({
  instructions: instructionsFor([value], inputs),
  addressing: schedule(coordinates).nodes.flatMap(({ op, value }) =>
    op === "load" ? [Number(value)] : op === "counter" ? [inputs.length + 1 + Number(value)] : [],
  ),
}));

/** Plans a `scatter`. */
export const planScatter: Planner<"scatter"> = (runtime, kernel) => {
  const { program } = kernel;
  const widths = widthsOf(kernel);
  const dims = dimsOf(kernel, 1);
  const isFree = ({ strides }: Dim): boolean => strides[kernel.inputs.length] !== 0;
  const { instructions, addressing } = traitsOf(program);
  const byRows = isFree(dims[0]) && addressing.every((c) => dims[0].strides[c] === 0);

  const free = dims.filter(isFree);
  const colliding = cellsOf(dims) / cellsOf(free);
  const least = isFree(dims[0]) ? LEAST_COLUMNS : 1;
  const freeCuts = cut(free, Math.max(least, TILE_CELLS / colliding), isFree(dims[0]) ? 16 : 1);
  const tile = dims.map((dim) => freeCuts[free.indexOf(dim)] ?? { ...dim, extent: dim.size });

  const bytes = widths.reduce((a, b) => a + b);
  const form: Form = { rank: dims.length, widths, steps: stepsAlong(dims[0], widths), byRows };
  const job = runtime.job(kernel, {
    variant: JSON.stringify(form),
    dims: tile,
    values: extentsOf(tile),
    chunks: countBoxes(tile),
    nanoseconds: cellsOf(dims) * nanosecondsPerCell(instructions + (byRows ? ROW_COST : LANES_COST), bytes),
    scratch: byRows ? 0 : 8,
    generate: (args, share) => emitScatter(program, form, args, share),
  });
  return (next) => runtime.run(job, next);
};
