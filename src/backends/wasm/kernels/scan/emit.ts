// The scan kernel. A chunk is a tile of rows. The lanes either run across the rows, each with a total of its
// own, or along one row, with prefix sums inside the vectors.

import type { ScanProgram } from "../../../../plugin.js";
import type { Arguments } from "../../arguments.js";
import type { Local, V128 } from "../../assembler/index.js";
import { forRange, i32, i64x2, least, local, shuffle, times, v128, when } from "../../assembler/index.js";
import type { Share } from "../../runtime.js";
import type { Run, Step } from "../../vector/access.js";
import type { Strip } from "../../vector/emitter.js";
import { Emitter, runsOf } from "../../vector/emitter.js";
import type { Vector } from "../../vector/lanes.js";
import { registersFor, widthOf } from "../../vector/lanes.js";
import type { Box, Extent, Position } from "../boxes.js";
import { enterBox, forCells, movedTo, Walk } from "../boxes.js";
import { StateVariable } from "../states.js";
import type { Running } from "./running.js";
import { runningOf } from "./running.js";

/** What the code depends on, beyond the program. The job's dims are the outer ones, and then the scanned one. */
export interface Form {
  readonly outerRank: number;
  readonly widths: readonly number[];
  readonly isAlong: boolean;
  /** How each cursor moves from lane to lane. */
  readonly steps: readonly Step[];
  readonly lanes: number;
}

interface Context {
  readonly args: Arguments<Extent>;
  readonly emitter: Emitter;
  readonly running: Running;
  readonly form: Form;
  /** The cursors along the lanes, wherever they stand. */
  readonly runs: readonly Run[];
}

function combine({ emitter, running }: Context, left: Vector, right: Vector, lanes: number): Vector {
  return emitter.evaluate(running.combine, { lanes, left: [left], right: [right] })[0];
}

/** Runs `body` on each block of the scanned dim, in order. */
function forBlocks(
  { args, form }: Context,
  from: Position,
  body: (at: Position, size: Local, left: Local) => void,
): void {
  const dim = form.outerRank;
  const at = from.map((cursor) => local(cursor));
  const left = local(args.size(dim));
  forRange(0, left, args.values[`extent${dim}`], () => {
    const size = local(least(left, args.values[`extent${dim}`]));
    left.set(i32.sub(left, size));
    body(at, size, left);
    args.advance(at, dim, size);
  });
}

/** Takes a tile down a few rows at a time, and keeps its states in `scratch` between blocks. */
function scanAcross(context: Context, { at, sides: [columns, ...sides] }: Box, scratch: Local): void {
  const { args, emitter, running, form } = context;
  const strides = args.strides(form.outerRank).map((stride) => local(stride));
  const hasBegun = local(0);
  forBlocks(context, at, (corner, rows, rowsToCome) => {
    const place = local(scratch);
    forCells(args, { at: corner, sides }, (start) =>
      emitter.sweep(movedTo(context.runs, start), columns.size, form.lanes, ({ lanes, active, runs = [] }) => {
        const state = new StateVariable(emitter.evaluate(running.identity, { lanes }));
        when(hasBegun, () => state.set(state.saved(place)));
        const walk = new Walk(
          runs.map(({ at }) => at),
          strides,
          rows,
        );
        walk.whileAtLeast(1, () =>
          walk.take(1, (at) => {
            const strip: Strip = { lanes, active, runs: movedTo(runs, at), left: state.value };
            const [partial, ...rest] = state.value;
            state.set([combine(context, partial, emitter.evaluate(running.element, strip)[0], lanes), ...rest]);
            emitter.store(running.total, strip);
          }),
        );
        when(rowsToCome, () => {
          state.set(emitter.evaluate(running.renew, { lanes, left: state.value }));
          state.save(place);
        });
        place.add(state.bytes);
      }),
    );
    hasBegun.set(1);
  });
}

/** Lane `lane` of `register`, in all its `count` lanes. */
const spread = (register: V128, lane: number, count: number): V128 =>
  local(shuffle(register, register, Array(count).fill(lane)));

/** The prefix sums of `vector`. Each is the last of an earlier group plus a prefix of its own, so they keep order. */
function prefixSums(context: Context, vector: Vector, lanes: number): Vector {
  const add = (left: Vector, right: Vector): Vector => combine(context, left, right, lanes);
  const perRegister = lanes / vector.length;
  const last = (register: V128): V128 => spread(register, perRegister - 1, perRegister);
  let sums = vector;
  if (perRegister === 4)
    sums = add(
      sums.map((register) => i64x2.shl(register, 32)),
      sums,
    );
  const lowTotal = (register: V128): V128 => (perRegister === 4 ? spread(register, 1, 4) : register);
  sums = add(
    sums.map((register) => shuffle(v128.zero, lowTotal(register), [0, 2])),
    sums,
  );
  const chained = [sums[0]];
  for (const register of sums.slice(1)) {
    const before = last(chained[chained.length - 1]);
    chained.push(combine(context, [before], [register], perRegister)[0]);
  }
  return chained;
}

/** Takes one row from end to end. The state is the same in every lane, so one register holds a slot. */
function scanAlong(context: Context, start: Position): void {
  const { emitter, running, form } = context;
  const width = widthOf(running.element[0].type);
  const perRegister = 16 / width;
  const state = new StateVariable(emitter.evaluate(running.identity, { lanes: perRegister }));
  forBlocks(context, start, (at, cells, cellsToCome) => {
    emitter.sweep(movedTo(context.runs, at), cells, form.lanes, (strip) => {
      const { lanes } = strip;
      const [before, ...rest] = state.value.map(([register]) => times(registersFor(lanes, width), () => register));
      const sums = prefixSums(context, emitter.evaluate(running.element, strip)[0], lanes);
      const partials = combine(context, before, sums, lanes);
      emitter.store(running.total, { ...strip, left: [partials, ...rest] });
      state.value[0][0].set(spread(partials[partials.length - 1], perRegister - 1, perRegister));
    });
    when(cellsToCome, () => state.set(emitter.evaluate(running.renew, { lanes: perRegister, left: state.value })));
  });
}

export function emitScan(program: ScanProgram, form: Form, args: Arguments<Extent>, share: Share): void {
  const { outerRank, isAlong } = form;
  const emitter = new Emitter(program, args);
  const runs = runsOf(args.starts(), form.steps, args.strides(isAlong ? outerRank : 0), form.widths);
  const context = { args, emitter, running: runningOf(program), form, runs };
  const outerDims = times(outerRank, (d) => d);
  forRange(share.begin, share.end, 1, (chunk) => {
    const tile = enterBox(args, args.starts(), outerDims, local(chunk));
    if (isAlong) forCells(args, tile, (start) => scanAlong(context, start));
    else scanAcross(context, tile, share.scratch);
  });
}
