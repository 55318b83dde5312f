// Chooses, for the general product, the tile, the factors to pack, and blocks that fit the caches.

import type { KernelOf } from "../../../../plugin.js";
import { DTYPES, isHalf } from "../../../../plugin.js";
import type { Dim } from "../../arguments.js";
import { cellsOf, dimsOf, widthsOf } from "../../arguments.js";
import { hasRelaxedSimd } from "../../assembler/index.js";
import type { WasmBuffer } from "../../memory/heap.js";
import type { JobSpec } from "../../runtime.js";
import { stepOf } from "../../vector/access.js";
import { CACHE_LINE } from "../boxes.js";
import { extentOf } from "../tiling.js";
import { emitBlocks } from "./blocks.js";
import type { PackStep } from "./packing.js";
import { RUN_TERMS, sumWidthOf } from "./sums.js";
import type { TileForm, TileValue } from "./tile.js";

type Gemm = KernelOf<"gemm", WasmBuffer>;

/** A packed block stays in the second-level cache. */
const PACKED_BYTES = 256 * 1024;
const BLOCK_ROWS = 512;
/** A B this small stays in the first-level cache however it is read. */
const NEAR_BYTES = 16 * 1024;
/** A B that is read only once is taken in blocks of a few long rows, which is the order that memory likes. */
const STREAMED_DEPTH = 16;
const STREAMED_ROW_BYTES = 2048;
/** A product of no more multiplications than this would not repay packing. */
const SMALL_PRODUCT = 512;
export const CHUNK_NANOSECONDS = 6000;
/** Enough to share out evenly. More would pack the same blocks more often. */
export const WANTED_CHUNKS = 16;
const LEAST_SIDE = 16;

export const roundUp = (size: number, unit: number): number => unit * Math.ceil(size / unit);

/**
 * Whether twelve sums and their factors fit in the 15 vector registers that V8 has on x86. They do not if
 * a multiplication that is not fused needs one more, nor before V8 13, which loads all factors before it uses any.
 */
function hasRegistersToSpare(): boolean {
  const { arch, versions } = globalThis.process ?? {};
  return hasRelaxedSimd() && !(arch === "x64" && parseInt(versions?.v8, 10) < 13);
}

/** How many rows a tile has, in a product with `m` of them. */
export function tileRows(m: number): number {
  return m <= 4 ? m : hasRegistersToSpare() && roundUp(m, 6) < 1.05 * roundUp(m, 4) ? 6 : 4;
}

/** Roughly what it costs to have vectors run along `n`, with `b` as the factor that moves along it. */
function costAlong(n: Dim, m: Dim, k: Dim, b: number, widths: readonly number[]): number {
  const scattered = n.strides.map((stride, c) => Number(stepOf(stride, widths[c]) === "general"));
  const stores = scattered.slice(2).reduce((a, b) => a + b);
  return roundUp(n.size, 4) * (m.size * (k.size / 8 + stores) + (k.size * scattered[b]) / 2);
}

/** The code for a product in which cursor `a` plays A, and how much of k a block takes. */
function formOf(kernel: Gemm, a: number, [k, n, m]: readonly Dim[]): [TileForm, number] {
  const { program } = kernel;
  const [b, width, widths] = [1 - a, sumWidthOf(program), widthsOf(kernel)];
  const steps = widths.map((bytes, c) => stepOf((c === a ? k : n).strides[c], bytes));

  const rows = tileRows(m.size);
  const lanes = n.size <= 4 ? 4 : (rows <= 2 && n.size > 8 ? 64 : 32) / width;

  const isShallow = k.size <= (hasRegistersToSpare() ? 8 : 4);
  const isNear = k.size * Math.max(Math.abs(k.strides[b]), n.size * width) <= NEAR_BYTES;
  const isReadOnce = m.size <= rows && steps[b] !== "general";
  const isPlain = (c: number): boolean => program.inputs[c] === DTYPES[program.outputs[0]].valueType;
  const isReady = (c: number): boolean => (isPlain(c) && steps[c] === "unit") || cellsOf([m, n, k]) <= SMALL_PRODUCT;
  const packing = (c: number, down: Dim): PackStep =>
    steps[c] === "general" && down.strides[c] === widths[c] ? "transposed" : steps[c];

  const isStreamed = isReadOnce && !isNear && n.size > 4 * lanes && !isHalf(program.outputs[0]);
  const deepest = isStreamed ? Math.min(RUN_TERMS, Math.max(STREAMED_DEPTH, k.size / RUN_TERMS)) : RUN_TERMS;
  const depth = k.size <= deepest ? k.size : extentOf(k.size, deepest, 4);
  const form = {
    a,
    rows,
    lanes,
    steps,
    packA: isReady(a) || isShallow || n.size <= lanes ? undefined : packing(a, m),
    packB: isReadOnce || (isReady(b) && (isShallow || isNear)) ? undefined : packing(b, k),
    fetchesB: isStreamed && steps[b] === "unit" && rows > 1,
    resumes: depth < k.size,
    depth: isShallow ? k.size : undefined,
    columns: isShallow && m.size === rows && n.size <= lanes ? n.size : undefined,
  };
  return [form, depth];
}

/** The rows and columns of a block: as many as the caches allow, but so that there are `wanted` blocks. */
function blockOf(form: TileForm, m: number, n: number, mostColumns: number, wanted: number): [number, number] {
  let [down, across] = [Math.ceil(m / BLOCK_ROWS), Math.ceil(n / mostColumns)];
  // Each cut across the rows has B read again, and each along them A. That costs most if it means packing.
  const cutsRows = (): boolean =>
    n / across < 2 * LEAST_SIDE || (m / down) * (form.packA ? 1 : 0.2) > (n / across) * (form.packB ? 1 : 0.05);
  while (2 * down * across <= wanted && Math.max(m / down, n / across) >= 2 * LEAST_SIDE) {
    if (m / down >= 2 * LEAST_SIDE && cutsRows()) down *= 2;
    else across *= 2;
  }
  if (down * across < 2 * wanted && (down * across) % 2 === 1 && wanted >= 2) {
    if (cutsRows()) down++;
    else across++;
  }
  return [extentOf(m, Math.ceil(m / down), form.rows), extentOf(n, Math.ceil(n / across), form.lanes)];
}

/** The job that computes `kernel` tile by tile. */
export function tileJob(kernel: Gemm): JobSpec<TileValue> {
  const [width, widths] = [sumWidthOf(kernel.program), widthsOf(kernel)];
  const [k, across, down, ...batch] = dimsOf(kernel, 4);
  const a = Number(costAlong(down, across, k, 0, widths) < costAlong(across, down, k, 1, widths));
  const [n, m] = a === 0 ? [across, down] : [down, across];
  const [form, depth] = formOf(kernel, a, [k, n, m]);

  const cells = roundUp(m.size, form.rows) * roundUp(n.size, form.lanes);
  const each = 4 + (width * (cells * (k.size + 4) + 2 * (m.size + n.size) * k.size)) / 96;
  const readsBOnce = form.resumes && m.size <= form.rows && !form.packB;
  const mostColumns = (readsBOnce ? STREAMED_ROW_BYTES : PACKED_BYTES / Math.max(depth, 16)) / width;
  const wanted = Math.min(each / CHUNK_NANOSECONDS, (readsBOnce ? 2 : WANTED_CHUNKS) / cellsOf(batch));
  const [rows, columns] = blockOf(form, m.size, n.size, mostColumns, wanted);
  const run = extentOf(batch[0].size, CHUNK_NANOSECONDS / each);
  const blocks = Math.ceil(m.size / rows) * Math.ceil(n.size / columns) * Math.ceil(batch[0].size / run);

  // The extra cache line keeps rows and panels from falling into the same few sets of the cache.
  const pitchA = form.packA ? roundUp(depth, 16) * width + CACHE_LINE : 0;
  const pitchB = form.packB ? roundUp(depth, 4) * form.lanes * width + CACHE_LINE : 0;
  const bytesB = pitchB * Math.ceil(columns / form.lanes);
  return {
    variant: `${Object.values(form)}`,
    dims: [k, n, m, ...batch],
    values: { columns, rows, depth, batch: run, pitchA, pitchB, bytesB },
    chunks: blocks * cellsOf(batch.slice(1)),
    nanoseconds: each * cellsOf(batch),
    scratch: bytesB + pitchA * roundUp(rows, 4),
    generate: (args, share) => emitBlocks(kernel.program, form, args, share),
  };
}
