// A product with one row or column, as separate dot products whose vectors run along k. Four are taken at a time,
// and so share a factor that is the same for all.

import type { GemmProgram, KernelOf } from "../../../../plugin.js";
import { DTYPES } from "../../../../plugin.js";
import type { Arguments } from "../../arguments.js";
import { cellsOf, dimsOf, widthsOf } from "../../arguments.js";
import type { Local, V128 } from "../../assembler/index.js";
import { forRange, i32, least, local, repeat, stepped, times, v128, whileLoop } from "../../assembler/index.js";
import type { WasmBuffer } from "../../memory/heap.js";
import type { JobSpec, Share } from "../../runtime.js";
import type { Span, Step } from "../../vector/access.js";
import { stepOf } from "../../vector/access.js";
import type { Vector } from "../../vector/lanes.js";
import { resizeMask, transpose } from "../../vector/lanes.js";
import { activeMask } from "../../vector/lookup.js";
import { extentOf, locateTile } from "../tiling.js";
import { RUN_TERMS, Sums } from "./sums.js";

interface DotForm {
  /** How many dot products are taken at a time: 1 or 4. */
  readonly group: number;
  /** How the factors move along k, and the other cursors from one dot product to the next. */
  readonly steps: readonly Step[];
  /** Whether each factor is the same for all of a group. */
  readonly shared: readonly boolean[];
}

/** The job's dims. Further ones are the rest of the output's. */
const [K, ROW] = [0, 1];
const CHUNK_NANOSECONDS = 3000;

/** A vector with the total of each of four registers. */
function totalsOf({ add, width }: Sums, registers: readonly V128[]): Vector {
  const squares = width === 4 ? [registers] : [registers.slice(0, 2), registers.slice(2)];
  return squares.map((square) => local(transpose(square).reduce((a, b) => add(a, b))));
}

/** For each of the group's first `count` dot products, a register whose lanes add up to it. */
function emitGroup(
  sums: Sums,
  program: GemmProgram,
  form: DotForm,
  args: Arguments,
  at: Local[],
  count: Local,
): V128[] {
  const { group, steps, shared } = form;
  const lanes = (group === 1 ? 64 : 32) / sums.width;
  const strides = [0, 1].map((c) => local(args.strides(K)[c]));
  const factors = [0, 1].map((c) =>
    times(shared[c] ? 1 : group, (i) => local(stepped(at[c], least(i, i32.sub(count, 1)), args.strides(ROW)[c]))),
  );
  const addProducts = (rows: readonly Local<"v128">[][], span: Span): void => {
    // Lanes past the end may hold anything, a NaN too, so both factors are cleared there.
    const mask = span.active && resizeMask(activeMask(4, span.active), 4, 4, sums.width);
    const next = (c: number, i: number): Vector => {
      const vector = sums.load({ at: factors[c][i], step: steps[c], stride: strides[c] }, span);
      factors[c][i].add(
        steps[c] === "unit" ? span.lanes * DTYPES[program.inputs[c]].bytes : i32.mul(strides[c], span.lanes),
      );
      return mask ? vector.map((register, r) => local(v128.and(register, mask[r]))) : vector;
    };
    const common = [0, 1].map((c) => (shared[c] ? next(c, 0) : undefined));
    for (const [i, row] of rows.entries()) sums.accumulate(row, common[0] ?? next(0, i), common[1] ?? next(1, i));
  };

  const totals = times(group, () => local(v128.zero));
  const addUp = (span: Span, loop: (step: () => void) => void): void => {
    const rows = totals.map(() => sums.zeros(span.lanes));
    loop(() => addProducts(rows, span));
    for (const [i, total] of totals.entries())
      total.set(
        sums.add(
          total,
          rows[i].reduce<V128>((a, b) => sums.add(a, b), v128.zero),
        ),
      );
  };
  const left = local(args.size(K));
  whileLoop(i32.ge_u(left, lanes), () => {
    const strips = local(least(i32.div_u(left, lanes), RUN_TERMS));
    addUp({ lanes }, (step) => repeat(strips, step));
    left.add(i32.mul(strips, -lanes));
  });
  whileLoop(i32.gt_s(left, 0), () => {
    addUp({ lanes: 4, active: local(least(left, 4)) }, (step) => step());
    left.add(-4);
  });
  return totals;
}

function emitDots(program: GemmProgram, form: DotForm, args: Arguments<"rows">, { begin, end }: Share): void {
  const { group, steps } = form;
  const sums = new Sums(program, args);
  forRange(begin, end, 1, (chunk) => {
    const at = args.starts();
    const [rows] = locateTile(args, at, chunk, [args.values.rows], ROW);
    forRange(0, rows, group, (row) => {
      const active = local(least(i32.sub(rows, row), group));
      const registers = emitGroup(sums, program, form, args, at, active);
      const [c, out] = [2, at.length - 1].map((i) => ({
        at: at[i],
        step: steps[i],
        stride: local(args.strides(ROW)[i]),
      }));
      sums.finisher()(
        totalsOf(
          sums,
          times(4, (i) => registers[i % group]),
        ),
        c,
        out,
        { lanes: 4, active },
      );
      args.advance(at, ROW, group);
    });
  });
}

/** The job that computes each cell of `kernel` as a dot product. */
export function dotJob(kernel: KernelOf<"gemm", WasmBuffer>): JobSpec<"rows"> {
  const widths = widthsOf(kernel);
  const [k, ...others] = dimsOf(kernel, 4);
  // Groups run along the longer side of the output or, if it is a single cell, along the batch.
  const [n, m] = others;
  const along = m.size > n.size ? 1 : n.size > 1 ? 0 : 2;
  const [row] = others.splice(along, 1);
  const group = row.size < 3 ? 1 : 4;
  const form: DotForm = {
    group,
    steps: widths.map((width, c) => stepOf((c < 2 ? k : row).strides[c], width)),
    shared: [0, 1].map((c) => group > 1 && row.strides[c] === 0),
  };
  const perRow = 2 + (k.size * widths[0]) / (form.steps.slice(0, 2).includes("general") ? 8 : 32);
  const rows = extentOf(row.size, CHUNK_NANOSECONDS / perRow, group);
  return {
    variant: `dots ${Object.values(form)}`,
    dims: [k, row, ...others],
    values: { rows },
    chunks: Math.ceil(row.size / rows) * cellsOf(others),
    nanoseconds: perRow * row.size * cellsOf(others),
    generate: (args, share) => emitDots(kernel.program, form, args, share),
  };
}
