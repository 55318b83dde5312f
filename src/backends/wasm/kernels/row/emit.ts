// The row kernel. A strip of rows goes through all the passes while it is in the cache, and what is too costly to
// compute twice waits in scratch memory.

import type { Expr, RowPass, RowProgram } from "../../../../plugin.js";
import { DTYPES, schedule } from "../../../../plugin.js";
import type { Arguments } from "../../arguments.js";
import type { Code } from "../../assembler/index.js";
import { forRange, i32, least, local, stepped, v128 } from "../../assembler/index.js";
import type { Share } from "../../runtime.js";
import type { Run, Span, Step } from "../../vector/access.js";
import { loadRun, storeRun } from "../../vector/access.js";
import { Emitter, runsOf } from "../../vector/emitter.js";
import type { Vector } from "../../vector/lanes.js";
import { widthOf } from "../../vector/lanes.js";
import { movedTo, walkAlong } from "../boxes.js";
import { locateTile } from "../tiling.js";
import { foldRows } from "./folding.js";
import type { Cells, Sweep } from "./sweeps.js";
import { leftOf, QUADS_BYTES, SLOT_BYTES, sweepAcross, sweepAlong } from "./sweeps.js";

/** What the code depends on, beyond the program. The job's dims are the row, and then the outer ones. */
export interface Form {
  /** The rows of a whole strip, or 0 if all strips are of `batch` rows, which is four at most. */
  readonly rowLanes: number;
  /** The lanes along a row, or 0 if each row has just one. */
  readonly lineLanes: number;
  /** How many levels the tree of a fold has above its blocks. */
  readonly levels: number;
  readonly widths: readonly number[];
  /** How each cursor moves from row to row, and along one. */
  readonly rowSteps: readonly Step[];
  readonly lineSteps: readonly Step[];
}

/** `height` is the rows of a chunk. A kept value has room for `keptCells`, and a row of it for `pitch`. */
type Value = "height" | "batch" | "keptCells" | "pitch";

/** Everything that the cells of `pass` compute. */
export function rootsOf({ folds, kept, values }: RowPass): Expr[] {
  return [...folds.flatMap(({ element }) => element), ...kept.values, ...values];
}

/** Where scratch memory holds the rows' slots, the lanes of their folds, and then the kept values. */
export function scratchOf(passes: readonly RowPass[]): { quads: number; kept: number } {
  const folded = passes.map(({ folds }) => folds.flatMap(({ element }) => element).length);
  const quads = SLOT_BYTES * passes.reduce((slots, { shared }, p) => slots + shared.slots.length + folded[p], 0);
  // An accumulator may hold one slot of its fold in two, as a sum of int32 does.
  return { quads, kept: quads + 2 * QUADS_BYTES * Math.max(...folded) };
}

/** Emits all the passes over one strip of rows. `firstKept` is the cursor of the first kept value. */
function emitPasses(
  emitter: Emitter,
  program: RowProgram,
  passes: readonly RowPass[],
  sweep: Sweep,
  { length, levels, firstKept }: { length: Code<"i32">; levels: number; firstKept: number },
): void {
  const { inputs, outputs, perRow } = program;
  const { heads } = sweep;
  const keptSlots = passes.flatMap(({ kept }) => kept.slots);
  const keptRun = ({ runs }: Cells, slot: number): Run => runs[firstKept + keptSlots.indexOf(slot)];
  const known = new Map<number, Vector>();

  for (const pass of passes) {
    const { shared, folds, kept, recalled, values } = pass;
    for (const [i, vector] of emitter.evaluate(shared.values, { ...heads, left: leftOf(known) }).entries())
      known.set(shared.slots[i], vector);
    const read = schedule(rootsOf(pass)).nodes.flatMap(({ op, value }) => (op === "left" ? value : []));
    const slots = new Map([...known].filter(([slot]) => read.includes(slot)));
    const whole = { at: heads.runs.map(({ at }) => at), count: length, slots };
    const recalling = (strip: Cells): Cells => {
      const left = [...(strip.left ?? [])];
      for (const { value, type } of recalled)
        left[Number(value)] = loadRun(keptRun(strip, Number(value)), widthOf(type), strip);
      return { ...strip, left };
    };

    const keep = (vectors: readonly Vector[], strip: Cells): void => {
      for (const [i, vector] of vectors.entries())
        for (const [r, register] of vector.entries()) v128.store(keptRun(strip, kept.slots[i]).at, register, 16 * r);
    };
    const states = folds.length === 0 ? [] : foldRows({ emitter, sweep, pass, inputs, recalling, keep }, whole, levels);
    for (const [f, state] of states.entries())
      for (const [i, vector] of state.entries()) known.set(folds[f].slot + i, vector);

    for (const isPerRow of new Set(values.map((_, i) => perRow[inputs.length + i]))) {
      const isChosen = (output: number): boolean => perRow[inputs.length + output] === isPerRow;
      const roots = values.map((value, i) => (isChosen(i) ? value : value.like(0)));
      const store = (strip: Cells): void => {
        for (const [i, vector] of emitter.encode(roots, strip).entries())
          if (isChosen(i)) storeRun(strip.runs[inputs.length + i], DTYPES[outputs[i]].bytes, strip, vector);
      };
      if (isPerRow) store({ ...heads, left: leftOf(slots) });
      else sweep.visit(whole, (strip) => store(recalling(strip)));
    }
  }
}

export function emitRows(
  program: RowProgram,
  passes: readonly RowPass[],
  form: Form,
  args: Arguments<Value>,
  share: Share,
): void {
  const { rowLanes, lineLanes, levels, widths } = form;
  const { height, batch, keptCells, pitch } = args.values;
  const emitter = new Emitter(program, args);
  const length = local(args.size(0));
  const starts = args.starts();
  const rowRuns = runsOf(starts, form.rowSteps, args.strides(1), widths);
  const lineRuns = runsOf(starts, form.lineSteps, args.strides(0), widths);

  const regions = scratchOf(passes);
  const keptWidths = passes.flatMap(({ kept }) => kept.values.map(({ type }) => widthOf(type)));
  const keptRuns = keptWidths.map((stride, k): Run => {
    const before = keptWidths.slice(0, k).reduce((sum, width) => sum + width, 0);
    return { at: local(stepped(i32.add(share.scratch, regions.kept), keptCells, before)), step: "unit", stride };
  });

  /** Kept values lie as the lanes do: row after row, or with the cells of a strip's rows interleaved. */
  const sweepOf = (span: Span, runs: readonly Run[]): Sweep => {
    if (lineLanes === 0) {
      const strides = [...lineRuns.map(({ stride }) => stride), ...keptWidths.map((width) => span.lanes * width)];
      return sweepAcross(emitter, { ...span, runs: [...runs, ...keptRuns] }, strides);
    }
    const keptRows = keptRuns.map(({ at, stride }): Run => ({ at, step: "general", stride: i32.mul(pitch, stride) }));
    const [slotsAt, quadsAt] = [share.scratch, i32.add(share.scratch, regions.quads)];
    const lines = { lanes: lineLanes, runs: [...lineRuns, ...keptRuns], slotsAt, quadsAt };
    return sweepAlong(emitter, { ...span, runs: [...runs, ...keptRows] }, lines);
  };

  forRange(share.begin, share.end, 1, (chunk) => {
    const corner = args.starts();
    const [rows] = locateTile(args, corner, chunk, [height], 1);
    const walk = walkAlong(movedTo(rowRuns, corner), rows);
    const emitStrip = (span: Span): void =>
      emitPasses(emitter, program, passes, sweepOf(span, movedTo(rowRuns, walk.at)), {
        length,
        levels,
        firstKept: args.cursors,
      });
    if (rowLanes > 0) walk.whileAtLeast(rowLanes, () => walk.take(rowLanes, () => emitStrip({ lanes: rowLanes })));
    walk.whileAtLeast(1, () => {
      const active = local(least(walk.left, batch));
      emitStrip({ lanes: 4, active });
      args.advance(walk.at, 1, active);
      walk.left.set(i32.sub(walk.left, active));
    });
  });
}
