// Products as separate dot products whose vectors run along k: those with few rows or columns, and those with a
// quantized factor. A small grid of them is taken at a time, so that each vector that is loaded serves several.

import type { GemmProgram, KernelOf } from "../../../../plugin.js";
import { DTYPES } from "../../../../plugin.js";
import type { Arguments } from "../../arguments.js";
import { cellsOf, dimsOf, widthsOf } from "../../arguments.js";
import type { Int, Local, V128 } from "../../assembler/index.js";
import { forRange, i32, least, local, repeat, stepped, times, v128, when, whileLoop } from "../../assembler/index.js";
import type { WasmBuffer } from "../../memory/heap.js";
import type { JobSpec, Share } from "../../runtime.js";
import type { Run, Span, Step } from "../../vector/access.js";
import { loadRun, stepOf } from "../../vector/access.js";
import type { Vector } from "../../vector/lanes.js";
import { resizeMask, transpose } from "../../vector/lanes.js";
import { activeMask } from "../../vector/lookup.js";
import { extentOf, locateTile } from "../tiling.js";
import { type HalfSteps, halfSteps } from "./halves.js";
import { addQuantized, roundedBytes, roundRows } from "./quantized.js";
import { RUN_TERMS, Sums } from "./sums.js";

interface DotForm {
  /** The grid: up to four dot products along the output's longer side, by up to four along its other. */
  readonly width: number;
  readonly height: number;
  /** Whether k is so short that a grid's columns are best neighbours. */
  readonly isShort: boolean;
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
const CHUNK_NANOSECONDS = 12_000;
/** A chunk's lines take turns on the same columns, which stay in the cache meanwhile. */
const CHUNK_ROWS = 32;
/** Fewer would not repay rounding the rows. */
const QUANTIZED_COLUMNS = 96;
const SHORT_DEPTH = 64;
/** So many sums are under way at once, which hides the latency of adding. */
const CHAINS = 8;

/** A vector with the total of each of four registers. */
function totalsOf({ add, width }: Sums, registers: readonly V128[]): Vector {
  const squares = width === 4 ? [registers] : [registers.slice(0, 2), registers.slice(2)];
  return squares.map((square) => local(transpose(square).reduce((a, b) => add(a, b))));
}

/**
 * Sets `totals` to the dot products of the rows of A and B that begin at `starts`. With `halves`, the factor that is
 * not shared is only shrunk, and the shared one grown, so the totals are right unless that overflows.
 */
function multiplyPlain(
  sums: Sums,
  { inputs }: GemmProgram,
  form: DotForm,
  args: Arguments,
  starts: Local[][],
  totals: Grid,
  halves?: HalfSteps,
): void {
  const { width, height, steps, shared } = form;
  const factors = starts.map((rows) => rows.map((at) => local(at)));
  for (const total of totals.flat()) total.set(v128.zero);
  const strides = [0, 1].map((c) => local(args.strides(K)[c]));
  const registers = Math.ceil(Math.min(4, CHAINS / width / height));
  const lanes = Math.max(
    (16 * registers) / sums.width,
    ...inputs.slice(0, 2).map((dtype) => (DTYPES[dtype].bytes < 4 ? 8 : 4)),
  );

  const load = (c: number, run: Run, span: Span): Vector => {
    if (!halves || span.active) return sums.load(c, run, span);
    return c === shared
      ? halves.grow(sums.load(c, run, span))
      : loadRun(run, 2, span).flatMap((bits) => halves.shrink(bits));
  };
  const addProducts = (chains: Grid[], span: Span): void => {
    // Lanes past the end may hold anything, a NaN too, so both factors are cleared there.
    const mask = span.active && resizeMask(activeMask(4, span.active), 4, 4, sums.width);
    const loaded: Vector[][] = [[], []];
    const next = (c: number, i: number): Vector => {
      const vector = load(c, { at: factors[c][i], step: steps[c], stride: strides[c] }, span);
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

function emitDots(
  program: GemmProgram,
  form: DotForm,
  args: Arguments<DotValue>,
  { begin, end, scratch }: Share,
): void {
  const { width, height, isShort, steps, shared } = form;
  const { quantized, inputs } = program;
  const sums = new Sums(program, args);

  // A grid that overhangs the edge repeats its last row or column.
  const startsOf = (at: Local, count: number, left: Int, stride: Int): Local[] =>
    times(count, (i) => local(stepped(at, least(i, i32.sub(left, 1)), stride)));

  const emitGrid = (at: readonly Local[], rows: Local, columns: Local, gap: Local): void => {
    const along = args.strides(ALONG).map((stride) => i32.mul(stride, gap));
    const factors = (quantized ? [1, inputs.length - 1] : [0, 1]).map((c) =>
      c === shared ? startsOf(at[c], height, rows, args.strides(DOWN)[c]) : startsOf(at[c], width, columns, along[c]),
    );
    const totals = times(height, () => times(width, () => local(v128.zero)));
    const multiply = (halves?: HalfSteps): void => multiplyPlain(sums, program, form, args, factors, totals, halves);
    if (quantized) addQuantized(sums, program, args, factors, scratch, totals);
    else if (shared >= 0 && inputs[1 - shared] === "float16") {
      const halves = halfSteps();
      multiply(halves);
      when(halves.hasOverflowed(totals.flat()), () => multiply());
    } else multiply();

    const finish = sums.finisher();
    for (const [row, line] of totals.entries()) {
      const [c, out] = [2, at.length - 1].map((i) => ({
        at: local(stepped(at[i], row, args.strides(DOWN)[i])),
        step: steps[i],
        stride: local(along[i]),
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
    // Long columns of a grid lie far apart, so that each reads on through memory, as the processor's prefetcher expects.
    const gap = local(isShort ? 1 : i32.div_u(i32.add(columns, width - 1), width));
    const step = isShort ? width : 1;
    forRange(0, rows, height, (row) => {
      const [at, left] = [corner.map((cursor) => local(cursor)), local(i32.sub(rows, row))];
      if (quantized)
        roundRows(sums, quantized, args, steps[0], startsOf(at[0], height, left, args.strides(DOWN)[0]), scratch);
      forRange(0, isShort ? columns : gap, step, (column) => {
        const count = i32.add(i32.div_u(i32.sub(i32.sub(columns, column), 1), gap), 1);
        emitGrid(at, left, local(least(count, width)), gap);
        args.advance(at, ALONG, step);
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
  const isShort = k.size <= SHORT_DEPTH;
  const form: DotForm = {
    width,
    height,
    isShort,
    steps: widths.map((bytes, c) => (c < 2 || isShort ? stepOf((c < 2 ? k : along).strides[c], bytes) : "general")),
    shared: isSingle ? along.strides.slice(0, 2).indexOf(0) : Number(isTall),
  };
  const perCell =
    2 + (k.size * Math.max(2, widths[0] / height)) / (form.steps.slice(0, 2).includes("general") ? 8 : 32);
  const rows = extentOf(down.size, CHUNK_ROWS, height);
  const most = Math.max(CHUNK_NANOSECONDS / perCell / rows, quantized ? QUANTIZED_COLUMNS : 1);
  // Quantized columns are short, and memory gives its full rate only to long runs. So those go in fewer, paired chunks.
  const paired = Math.ceil(along.size / 2 / Math.ceil(along.size / most / 4));
  const columns = extentOf(along.size, quantized ? Math.max(most, paired) : most, width);
  return {
    variant: `dots ${Object.values(form)}`,
    dims: [k, along, down, ...batch],
    values: { columns, rows },
    chunks: Math.ceil(along.size / columns) * Math.ceil(down.size / rows) * cellsOf(batch),
    nanoseconds: perCell * cellsOf([along, down, ...batch]),
    scratch: quantized && roundedBytes(height, k.size),
    generate: (args, share) => emitDots(kernel.program, form, args, share),
  };
}
