// The row kernel. Each row goes through all the passes while it is in the cache, and what is too costly to compute
// twice waits in scratch memory.

import type { Expr, RowPass, RowProgram } from "../../../../plugin.js";
import { DTYPES } from "../../../../plugin.js";
import type { Arguments } from "../../arguments.js";
import { forRange, least, local, repeat, stepped, times, v128 } from "../../assembler/index.js";
import type { Share } from "../../runtime.js";
import type { Step } from "../../vector/access.js";
import { loadRun, storeRun } from "../../vector/access.js";
import type { Strip } from "../../vector/emitter.js";
import { Emitter, runsOf } from "../../vector/emitter.js";
import type { Vector } from "../../vector/lanes.js";
import { widthOf } from "../../vector/lanes.js";
import { movedTo, walkAlong } from "../boxes.js";
import { locateTile } from "../tiling.js";
import { foldRows } from "./folding.js";
import type { Cells, Sweep } from "./sweeps.js";
import { sweepAcross, sweepAlong } from "./sweeps.js";

/** What the code depends on, beyond the program. The job's dims are the row, and then the outer ones. */
export interface Form {
  /** Whether the lanes run across rows, and not along one. */
  readonly across: boolean;
  readonly lanes: number;
  /** How many levels the tree of a fold has above its blocks. */
  readonly levels: number;
  readonly widths: readonly number[];
  /** How each cursor moves from lane to lane. */
  readonly steps: readonly Step[];
}

/** `height` is the rows of a chunk, and `keptCells` the room for each kept value. */
type Value = "height" | "keptCells";

/** What stores those outputs that each row has one cell of, or else the others. */
function storer(emitter: Emitter, program: RowProgram, { values }: RowPass, perRow: boolean): (strip: Cells) => void {
  const { inputs, outputs } = program;
  const isChosen = (output: number): boolean => program.perRow[inputs.length + output] === perRow;
  const roots = values.map((value, i) => (isChosen(i) ? value : value.like(0)));
  return (strip) => {
    for (const [i, vector] of emitter.encode(roots, strip).entries())
      if (isChosen(i)) storeRun(strip.runs[inputs.length + i], DTYPES[outputs[i]].bytes, strip, vector);
  };
}

export function emitRows(
  program: RowProgram,
  passes: readonly RowPass[],
  form: Form,
  args: Arguments<Value>,
  share: Share,
): void {
  const { across, lanes, levels, widths, steps } = form;
  const { inputs, outputs, perRow } = program;
  const emitter = new Emitter(program, args);
  const last = passes[passes.length - 1];
  const [storeCells, storeHeads] = [false, true].map((isPerRow) => storer(emitter, program, last, isPerRow));
  const length = local(args.size(0));

  const keptSlots = passes.flatMap(({ kept }) => kept.slots);
  const types = passes.flatMap(({ kept }) => kept.values.map(({ type }) => type));
  const bytesBefore = (k: number): number => types.slice(0, k).reduce((sum, type) => sum + widthOf(type), 0);
  const kept = {
    types,
    at: times(types.length, (k) => local(stepped(share.scratch, args.values.keptCells, bytesBefore(k)))),
  };
  const keptRun = ({ runs }: Cells, slot: number): Cells["runs"][number] =>
    runs[args.cursors + keptSlots.indexOf(slot)];

  const runPasses = (sweep: Sweep): void => {
    const { heads } = sweep;
    const slots: Vector[] = [];
    /** `strip`, with all that `pass` reads from earlier ones. */
    const informed = (pass: RowPass, strip: Cells): Cells => {
      const left: Vector[] = slots.map((vector) =>
        Array<Vector>(strip.lanes / heads.lanes)
          .fill(vector)
          .flat(),
      );
      for (const { value, type } of pass.recalled)
        left[Number(value)] = loadRun(keptRun(strip, Number(value)), widthOf(type), strip);
      return { ...strip, left };
    };

    for (const pass of passes) {
      for (const [i, vector] of emitter.evaluate(pass.shared.values, { ...heads, left: slots }).entries())
        slots[pass.shared.slots[i]] = vector;
      if (pass === last) break;
      const access = {
        evaluate: (roots: readonly Expr[], strip: Cells) => emitter.evaluate(roots, informed(pass, strip)),
        keep(values: readonly Vector[], strip: Cells): void {
          for (const [i, vector] of values.entries())
            for (const [r, register] of vector.entries())
              v128.store(keptRun(strip, pass.kept.slots[i]).at, register, 16 * r);
        },
      };
      for (const [f, state] of foldRows(emitter, sweep, pass, inputs, access, { length, levels }).entries())
        for (const [i, vector] of state.entries()) slots[pass.folds[f].slot + i] = vector;
    }
    storeHeads({ ...heads, left: slots });
    if (outputs.some((_, i) => !perRow[inputs.length + i]))
      sweep.visit(
        heads.runs.map(({ at }) => at),
        length,
        (strip) => storeCells(informed(last, strip)),
      );
  };

  forRange(share.begin, share.end, 1, (chunk) => {
    const corner = args.starts();
    const [rows] = locateTile(args, corner, chunk, [args.values.height], 1);
    const runs = runsOf(corner, steps, args.strides(across ? 1 : 0), widths);
    if (!across) {
      repeat(rows, () => {
        runPasses(sweepAlong(emitter, lanes, runs, kept));
        args.advance(corner, 1);
      });
      return;
    }
    const strides = args.strides(0).map((stride, c) => (perRow[c] ? 0 : local(stride)));
    const walk = walkAlong(runs, rows);
    const runStrip = (span: Pick<Strip, "lanes" | "active">): void =>
      walk.take(span.lanes, (at) => runPasses(sweepAcross(emitter, span, movedTo(runs, at), strides, kept)));
    walk.whileAtLeast(lanes, () => runStrip({ lanes }));
    walk.whileAtLeast(1, () => runStrip({ lanes: 4, active: local(least(walk.left, 4)) }));
  });
}
