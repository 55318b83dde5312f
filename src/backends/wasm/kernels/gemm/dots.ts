// Products as separate dot products whose vectors run along k: those with few rows or columns, and those with a
// quantized factor. A small grid of them is taken at a time, so that each vector that is loaded serves several.

import type { GemmProgram, KernelOf, Quantization } from "../../../../plugin.js";
import { DTYPES } from "../../../../plugin.js";
import type { Arguments } from "../../arguments.js";
import { cellsOf, dimsOf, widthsOf } from "../../arguments.js";
import type { Int, Local, V128 } from "../../assembler/index.js";
import {
  f32x4,
  forRange,
  i32,
  i32x4,
  least,
  local,
  repeat,
  stepped,
  times,
  v128,
  when,
  whileLoop,
} from "../../assembler/index.js";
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
  /** The grid: up to four dot products along the output's longer side, by up to four along its other. */
  readonly width: number;
  readonly height: number;
  /** How the factors move along k, and the other cursors along a line of the grid. */
  readonly steps: readonly Step[];
  /** The factor that is the same all along a line of the grid, or −1. */
  readonly shared: number;
}

type DotValue = "columns" | "rows";
/** A register for each dot product, line by line, whose lanes add up to it. */
type Grid = Local<"v128">[][];

/** The job's dims. Further ones are the rest of the output's. */
const [K, ALONG, DOWN] = [0, 1, 2];
const CHUNK_NANOSECONDS = 3000;
/** A chunk's lines take turns on the same columns, which stay in the cache meanwhile. */
const CHUNK_ROWS = 32;
const LEAST_COLUMNS = 16;
/** So many sums are under way at once, which hides the latency of adding. */
const CHAINS = 8;

/** A vector with the total of each of four registers. */
function totalsOf({ add, width }: Sums, registers: readonly V128[]): Vector {
  const squares = width === 4 ? [registers] : [registers.slice(0, 2), registers.slice(2)];
  return squares.map((square) => local(transpose(square).reduce((a, b) => add(a, b))));
}

/** Adds to `totals` the dot products of `factors`, which has the start of each of A's and B's rows. */
function addPlain(
  sums: Sums,
  { inputs }: GemmProgram,
  form: DotForm,
  args: Arguments,
  factors: Local[][],
  totals: Grid,
): void {
  const { width, height, steps, shared } = form;
  const strides = [0, 1].map((c) => local(args.strides(K)[c]));
  const registers = Math.ceil(Math.min(4, CHAINS / width / height));
  const lanes = Math.max(
    (16 * registers) / sums.width,
    ...inputs.slice(0, 2).map((dtype) => (DTYPES[dtype].bytes < 4 ? 8 : 4)),
  );

  const addProducts = (chains: Grid[], span: Span): void => {
    // Lanes past the end may hold anything, a NaN too, so both factors are cleared there.
    const mask = span.active && resizeMask(activeMask(4, span.active), 4, 4, sums.width);
    const loaded: Vector[][] = [[], []];
    const next = (c: number, i: number): Vector => {
      const vector = sums.load(c, { at: factors[c][i], step: steps[c], stride: strides[c] }, span);
      factors[c][i].add(steps[c] === "unit" ? span.lanes * DTYPES[inputs[c]].bytes : i32.mul(strides[c], span.lanes));
      return mask ? vector.map((register, r) => local(v128.and(register, mask[r]))) : vector;
    };
    for (const [row, line] of chains.entries()) {
      for (const [column, chain] of line.entries()) {
        const [a, b] = [0, 1].map((c) => {
          const i = c === shared ? row : column;
          loaded[c][i] ??= next(c, i);
          return loaded[c][i];
        });
        sums.accumulate(
          a.map((_, r) => chain[r % registers]),
          a,
          b,
        );
      }
    }
  };
  const addUp = (span: Span, loop: (step: () => void) => void): void => {
    const chains = totals.map((line) => line.map(() => times(registers, () => local(v128.zero))));
    loop(() => addProducts(chains, span));
    for (const [i, total] of totals.flat().entries())
      total.set(
        sums.add(
          total,
          chains.flat()[i].reduce<V128>((a, b) => sums.add(a, b), v128.zero),
        ),
      );
  };

  const left = local(args.size(K));
  whileLoop(i32.ge_u(left, lanes), () => {
    const strips = local(
      least(i32.div_u(left, lanes), Math.min(RUN_TERMS, (16 * RUN_TERMS * registers) / (lanes * sums.width))),
    );
    addUp({ lanes }, (step) => repeat(strips, step));
    left.add(i32.mul(strips, -lanes));
  });
  whileLoop(i32.gt_s(left, 0), () => {
    addUp({ lanes: 4, active: local(least(left, 4)) }, (step) => step());
    left.add(-4);
  });
}

/** Like {@link addPlain}, where B's words and `scales` follow A in `factors`. Each group's sum is scaled once. */
function addQuantized(
  sums: Sums,
  program: GemmProgram,
  form: DotForm,
  args: Arguments,
  factors: Local[][],
  totals: Grid,
): void {
  const { bits, group } = program.quantized as Quantization;
  const last = program.inputs.length - 1;
  const [rows, words, scales] = factors;
  const [step, stride, scaleStride] = [form.steps[0], local(args.strides(K)[0]), local(args.axes[last][0].stride)];
  const addBlock = (unscaled: Grid): void => {
    const blocks = words.map((at) => local(v128.load(at)));
    for (const at of words) at.add(16);
    for (let above = 32 - bits; above >= 0; above -= bits) {
      const weights = blocks.map((block) => [
        local(f32x4.convert_i32x4_s(i32x4.shr_s(i32x4.shl(block, above), 32 - bits))),
      ]);
      for (const [row, at] of rows.entries()) {
        sums.accumulate(unscaled[row], sums.load(0, { at, step, stride }, { lanes: 4 }), weights.flat());
        at.add(step === "unit" ? 4 * DTYPES[program.inputs[0]].bytes : i32.mul(stride, 4));
      }
    }
  };
  repeat(i32.div_u(args.size(K), group), () => {
    const unscaled = rows.map(() => sums.zeros(4 * words.length));
    repeat((group * bits) / 128, () => addBlock(unscaled));
    const factors = scales.flatMap((at) => sums.load(last, { at, step: "broadcast", stride: 0 }, { lanes: 4 }));
    for (const at of scales) at.add(scaleStride);
    for (const [row, line] of totals.entries()) sums.accumulate(line, factors, unscaled[row]);
  });
}

function emitDots(program: GemmProgram, form: DotForm, args: Arguments<DotValue>, { begin, end }: Share): void {
  const { width, height, steps, shared } = form;
  const { quantized, inputs } = program;
  const sums = new Sums(program, args);

  const emitGrid = (at: readonly Local[], rows: Local, columns: Local): void => {
    // A grid that overhangs the edge repeats its last row or column.
    const startsOf = (c: number, count: number, left: Int, dim: number): Local[] =>
      times(count, (i) => local(stepped(at[c], least(i, i32.sub(left, 1)), args.strides(dim)[c])));
    const factors = (quantized ? [0, 1, inputs.length - 1] : [0, 1]).map((c) =>
      c === shared ? startsOf(c, height, rows, DOWN) : startsOf(c, width, columns, ALONG),
    );
    const totals = times(height, () => times(width, () => local(v128.zero)));
    (quantized ? addQuantized : addPlain)(sums, program, form, args, factors, totals);

    const finish = sums.finisher();
    for (const [row, line] of totals.entries()) {
      const [c, out] = [2, at.length - 1].map((i) => ({
        at: local(stepped(at[i], row, args.strides(DOWN)[i])),
        step: steps[i],
        stride: local(args.strides(ALONG)[i]),
      }));
      const cells = totalsOf(
        sums,
        times(4, (i) => line[i % width]),
      );
      when(i32.gt_u(rows, row), () => finish(cells, c, out, { lanes: 4, active: columns }));
    }
  };

  forRange(begin, end, 1, (chunk) => {
    const corner = args.starts();
    const [columns, rows] = locateTile(args, corner, chunk, [args.values.columns, args.values.rows], ALONG);
    forRange(0, rows, height, (row) => {
      const at = corner.map((cursor) => local(cursor));
      forRange(0, columns, width, (column) => {
        emitGrid(at, local(i32.sub(rows, row)), local(least(i32.sub(columns, column), width)));
        args.advance(at, ALONG, width);
      });
      args.advance(corner, DOWN, height);
    });
  });
}

/** The job that computes each cell of `kernel` as a dot product. */
export function dotJob(kernel: KernelOf<"gemm", WasmBuffer>): JobSpec<DotValue> {
  const { quantized } = kernel.program;
  const widths = widthsOf(kernel);
  const [k, n, m, ...batch] = dimsOf(kernel, 4);
  // Lines run along the longer side of the output or, if it is a single cell, along the batch.
  const isSingle = !quantized && m.size * n.size === 1;
  const isTall = !quantized && m.size > n.size;
  const [along, down] = isSingle ? [batch.splice(0, 1)[0], m] : isTall ? [m, n] : [n, m];
  const height = extentOf(down.size, 4);
  const width = height > 2 ? 2 : along.size < 3 ? along.size : 4;
  const form: DotForm = {
    width,
    height,
    steps: widths.map((bytes, c) => stepOf((c < 2 ? k : along).strides[c], bytes)),
    shared: isSingle ? along.strides.slice(0, 2).indexOf(0) : Number(isTall),
  };
  const perCell =
    2 + (k.size * Math.max(2, widths[0] / height)) / (form.steps.slice(0, 2).includes("general") ? 8 : 32);
  const rows = extentOf(down.size, CHUNK_ROWS, height);
  const columns = extentOf(
    along.size,
    Math.max(CHUNK_NANOSECONDS / perCell / rows, rows > height ? LEAST_COLUMNS : 1),
    width,
  );
  return {
    variant: `dots ${Object.values(form)}`,
    dims: [k, along, down, ...batch],
    values: { columns, rows },
    chunks: Math.ceil(along.size / columns) * Math.ceil(down.size / rows) * cellsOf(batch),
    nanoseconds: perCell * cellsOf([along, down, ...batch]),
    generate: (args, share) => emitDots(kernel.program, form, args, share),
  };
}
