// Convolution: a product whose B is the windows of an image. A chunk is a box of windows, for some filters and some
// images. It copies what the box reads to a slab, from which tiles load their rows of B through two tables: where
// each step of k starts, and where each run of windows does. All of that happens on the chunk's own thread.

import type { GemmProgram, Window } from "../../../../plugin.js";
import { countOf, denseStrides, NONE, placesOf } from "../../../../plugin.js";
import type { Arguments, Dim } from "../../arguments.js";
import { cellsOf, dimsOf, widthsOf } from "../../arguments.js";
import type { Int, Local } from "../../assembler/index.js";
import {
  block,
  forRange,
  i32,
  least,
  local,
  loop,
  memory,
  repeat,
  stepped,
  subroutine,
  times,
  v128,
} from "../../assembler/index.js";
import type { Planner, Share } from "../../runtime.js";
import type { Step } from "../../vector/access.js";
import type { Vector } from "../../vector/lanes.js";
import { countBoxes, cut, stepsAlong } from "../boxes.js";
import { extentOf, locateTile } from "../tiling.js";
import { definePack } from "./packing.js";
import { fillSlab, type SlabDim, type SlabValue, slabOf } from "./slab.js";
import { forSteps, RUN_TERMS, Sums, sumWidthOf } from "./sums.js";
import { CHUNK_NANOSECONDS, roundUp, tileRows, WANTED_CHUNKS } from "./tuning.js";

/** What the code depends on, beyond the program. */
interface WindowForm {
  /** A tile's filters, and its windows: some runs along a row, each of some vectors of four. */
  readonly rows: number;
  readonly runs: number;
  readonly vectors: number;
  /** How the weights move along k, and the other cursors from one window of a row to the next. */
  readonly steps: readonly Step[];
  /** Whether k is long enough for sums to need two levels. */
  readonly isDeep: boolean;
}

type WindowValue = SlabValue | `extent${number}` | "weights" | "slabBytes";

/** The job's dims. The box's dims follow from `BOX` on, the last first, and then the rest of the batch. */
const [K, M, BATCH, BOX] = [0, 1, 2, 3];
/** A slab stays in the second-level cache. Each box packs the weights again, so it takes much of that. */
const SLAB_BYTES = 512 * 1024;
/** A slab that only a few filters read should stay in the first-level cache. */
const THIN_SLAB_BYTES = 24 * 1024;
/** A smaller box would not repay packing the weights. */
const LEAST_BOX = 128;
/** Scratch memory holds a tile's totals, then its weights, and then the slab. */
const TOTALS_BYTES = 256;

/** The weights of a step of k are packed side by side, in whole vectors. */
const lanesOf = ({ rows }: WindowForm): number => roundUp(rows, 4);

/** Emits the tiles of one band of `filters`, whose weights are packed, over the `cells` windows of a box. */
function emitBand(
  program: GemmProgram,
  form: WindowForm,
  args: Arguments<WindowValue>,
  [scratch, filters, cells, ...at]: readonly Local[],
): void {
  const sums = new Sums(program, args);
  const weightPitch = lanesOf(form) * sums.width;
  const cursors = [2, program.inputs.length];
  const emptyTile = (): Local<"v128">[][] => times(form.rows, () => sums.zeros(4 * form.vectors * form.runs));
  // An entry of this table is a run's place in the slab, and its first window's number in the box.
  const entry = local(stepped(args.workspace, args.size(K), 4));

  loop((again) => {
    const slab = local(i32.add(scratch, args.values.weights));
    const starts = times(form.runs, (run) => local(i32.add(slab, i32.load(entry, 8 * run))));
    const [taps, weights] = [local(args.workspace), local(i32.add(scratch, TOTALS_BYTES))];
    const tile = emptyTile();
    const takeStep = (step: number): void => {
      const tap = local(i32.load(taps, 4 * step));
      const splat = (i: number): Vector => sums.splat(weights, step * weightPitch + i * sums.width);
      const runs = starts.map((start) => local(i32.add(start, tap)));
      // The registers hold the sums and the tile's shorter side. Its other is loaded as it is needed.
      if (form.rows > 2) {
        const row = runs.flatMap((at) => sums.row(at, 4 * form.vectors, 0));
        for (const [i, line] of tile.entries()) sums.accumulate(line, splat(i), row);
        return;
      }
      const column = tile.flatMap((_, i) => splat(i));
      const perRun = tile[0].length / form.runs;
      for (const r of tile[0].keys()) {
        const cells = local(v128.load(runs[Math.floor(r / perRun)], 16 * (r % perRun)));
        sums.accumulate(
          tile.map((line) => line[r]),
          [cells],
          column,
        );
      }
    };
    const multiply = (depth: Int): void =>
      forSteps(depth, takeStep, (steps) => {
        taps.add(4 * steps);
        weights.add(steps * weightPitch);
      });

    if (form.isDeep) {
      // The totals wait in memory, because the sums need all the registers.
      const registers = tile.flat();
      for (const r of registers.keys()) v128.store(scratch, v128.zero, 16 * r);
      forRange(0, args.size(K), RUN_TERMS, (k) => {
        for (const sum of registers) sum.set(v128.zero);
        multiply(least(i32.sub(args.size(K), k), RUN_TERMS));
        for (const [r, sum] of registers.entries()) {
          sum.set(sums.add(sum, v128.load(scratch, 16 * r)));
          v128.store(scratch, sum, 16 * r);
        }
      });
    } else multiply(args.size(K));

    const finish = sums.finisher();
    const strides = cursors.map((c) => local(args.strides(BOX)[c]));
    const storeVector = (vector: number, window: Int, active: Local): void => {
      const [c, out] = cursors.map((cursor, i) => ({
        at: local(stepped(at[i], window, strides[i])),
        step: form.steps[cursor],
        stride: strides[i],
      }));
      const registers = sums.width / 4;
      block((done) => {
        for (const [i, line] of tile.entries()) {
          if (i > 0) done(i32.eq(filters, i));
          finish(line.slice(vector * registers, (vector + 1) * registers), c, out, { lanes: 4, active });
          for (const [j, run] of [c, out].entries()) run.at.add(args.strides(M)[cursors[j]]);
        }
      });
    };
    for (let run = 0; run < form.runs; run++) {
      const window = local(i32.load(entry, 8 * run + 4));
      const left = local(i32.sub(least(i32.load(entry, 8 * run + 12), cells), window));
      block((done) => {
        for (let v = 0; v < form.vectors; v++) {
          done(i32.le_s(left, 4 * v));
          storeVector(run * form.vectors + v, i32.add(window, 4 * v), local(least(i32.sub(left, 4 * v), 4)));
        }
      });
    }
    entry.add(8 * form.runs);
    again(i32.lt_u(i32.load(entry, 4), cells));
  });
}

function emitWindows(
  program: GemmProgram,
  form: WindowForm,
  args: Arguments<WindowValue>,
  { begin, end, scratch }: Share,
): void {
  const windows = program.windows as readonly Window[];
  const { values } = args;
  const out = program.inputs.length;
  const lanes = lanesOf(form);
  const step = form.steps[0] === "unit" ? "transposed" : "general";
  const pack = definePack(program, args, {
    cursor: 0,
    dims: [K, M],
    step,
    lanes,
    rowPitch: lanes * sumWidthOf(program),
    panelPitch: 0,
  });
  const fill = subroutine(2 + windows.length, (...at) =>
    fillSlab(new Sums(program, args), args, windows, form.steps[1], at),
  );
  const band = subroutine(5, (...at) => emitBand(program, form, args, at));

  const slab = local(i32.add(scratch, values.weights));
  forRange(begin, end, 1, (chunk) => {
    const corner = args.starts();
    const extents = times(2 + windows.length, (d) => values[`extent${d}`]);
    const [filters, images, ...sides] = locateTile(args, corner, chunk, extents, M);
    const cells = local(sides.reduce<Int>((a, b) => i32.mul(a, b), 1));
    memory.fill(slab, 0, values.slabBytes);
    repeat(images, () => {
      fill(corner[1], slab, ...corner.slice(out + 1));
      const at = corner.map((cursor) => local(cursor));
      forRange(0, filters, form.rows, (filter) => {
        const rows = local(least(i32.sub(filters, filter), form.rows));
        pack(at[0], i32.add(scratch, TOTALS_BYTES), args.size(K), rows);
        band(scratch, rows, cells, at[2], at[out]);
        args.advance(at, M, form.rows);
      });
      args.advance(corner, BATCH);
    });
  });
}

/** Each sum of one number from each list, in row-major order. */
function sumsOf(lists: readonly (readonly number[])[]): readonly number[] {
  return lists.reduce((sums, list) => sums.flatMap((sum) => list.map((term) => sum + term)));
}

/** The tile for so many `filters`, rows of `length` windows, and sums of `width` bytes. */
function tileOf(filters: number, length: number, width: number): Pick<WindowForm, "rows" | "runs" | "vectors"> {
  const rows = tileRows(filters);
  const inAll = ((rows > 2 ? 2 : 8 / rows) * 4) / width;
  // Long runs take fewer addresses, which is worth a little overhang where the filters are few.
  const most = (rows > 2 ? 1 : 1.15) * roundUp(length, 4);
  let vectors = inAll;
  while (roundUp(length, 4 * vectors) > most) vectors /= 2;
  return { rows, runs: inAll / vectors, vectors };
}

/** For each run of windows in `box`, its place in the slab and its first window's number. Empty runs end the table. */
function runsOf({ runs, vectors }: WindowForm, box: readonly number[], slab: readonly SlabDim[]): number[] {
  const firsts = box.map((extent, d) => {
    const step = d < box.length - 1 ? 1 : 4 * vectors;
    return times(Math.ceil(extent / step), (i) => i * step);
  });
  const [starts, numbers] = [slab.map(({ pitch }) => pitch), denseStrides(box)].map((pitches) =>
    sumsOf(firsts.map((list, d) => list.map((i) => i * pitches[d]))),
  );
  return times(starts.length + runs, (i) => [starts[i] ?? 0, numbers[i] ?? countOf(box)]).flat();
}

/** Plans a product with windows. */
export const planWindows: Planner<"gemm"> = (runtime, kernel) => {
  const { program } = kernel;
  const windows = program.windows as readonly Window[];
  const [channels, ...axes] = kernel.inputs[1].lookup;
  const [width, widths] = [sumWidthOf(program), widthsOf(kernel)];
  // A counter for each dim of the image tells a box where it is.
  const counters = windows.map(({ before }) => ({ offset: -before, strides: NONE }));
  const [k, n, m, images, ...batch] = dimsOf({ ...kernel, counters }, 4);
  const counts = windows.map((window, d) => placesOf(window, axes[d].size));
  const places = denseStrides(counts)
    .map(
      (cells, d): Dim => ({
        size: counts[d],
        strides: n.strides.map((stride, c) => (c === widths.length + d ? windows[d].stride : stride * cells)),
      }),
    )
    .reverse();

  const nextWindow = axes[axes.length - 1].stride * widths[1] * windows[windows.length - 1].stride;
  const steps = stepsAlong(
    { size: 1, strides: [k.strides[0], nextWindow, ...n.strides.slice(2, widths.length)] },
    widths,
  );
  const form = { ...tileOf(m.size, places[0].size, width), steps, isDeep: k.size > RUN_TERMS };
  const { rows } = form;
  const runLength = 4 * form.vectors;

  // The box is as large as the cache allows, but so that there are chunks enough. Failing that, the filters are cut.
  const each = 20 + (width * n.size * (k.size + 12) * (m.size + 1)) / 96;
  const planes = cellsOf([images, ...batch]);
  const wanted = Math.min(each / CHUNK_NANOSECONDS, (2 * WANTED_CHUNKS) / planes);
  const boxOf = (cells: number): number[] =>
    cut(places, cells, runLength)
      .map(({ extent }) => extent)
      .reverse();
  const room = m.size > rows ? SLAB_BYTES : THIN_SLAB_BYTES;
  let cells = Math.max(LEAST_BOX, Math.min(n.size, n.size / wanted));
  while (cells > 2 * form.runs * runLength && channels.size * slabOf(windows, boxOf(cells), width)[1] > room)
    cells *= 0.75;
  const box = boxOf(cells);
  const boxes = countBoxes(cut(places, cells, runLength));
  const filters = extentOf(m.size, Math.ceil(m.size / Math.ceil(wanted / boxes)), rows);
  const run = extentOf(images.size, (CHUNK_NANOSECONDS * boxes) / each);

  const [slab, channelPitch] = slabOf(windows, box, width);
  const taps = sumsOf([times(channels.size, (channel) => channel * channelPitch), ...slab.map((dim) => dim.taps)]);
  const tables = Int32Array.from([...taps, ...runsOf(form, box, slab)]);

  const weights = TOTALS_BYTES + roundUp(k.size, 4) * lanesOf(form) * width;
  const values: Record<WindowValue, number> = { weights, channelPitch, slabBytes: channels.size * channelPitch };
  for (const [d, extent] of [filters, run, ...box.toReversed()].entries()) values[`extent${d}`] = extent;
  for (const [d, dim] of slab.entries()) {
    for (const name of ["phases", "length", "pitch", "phasePitch"] as const) values[`${name}${d}`] = dim[name];
  }
  const job = runtime.job<WindowValue>(
    { ...kernel, counters },
    {
      variant: `${Object.values(form)}`,
      dims: [k, m, images, ...places, ...batch],
      values,
      chunks: boxes * Math.ceil(m.size / filters) * Math.ceil(images.size / run) * cellsOf(batch),
      nanoseconds: each * planes,
      scratch: weights + values.slabBytes,
      generate: (args, share) => emitWindows(program, form, args, share),
    },
  );
  return (next) => {
    const workspace = runtime.temporary("int32", tables.length);
    runtime.heap.linear.int32.set(tables, workspace.address / 4);
    runtime.run(job, { ...next, counters }, workspace);
  };
};
