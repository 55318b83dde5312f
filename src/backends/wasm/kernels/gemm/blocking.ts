// Chooses, for the general product, the tile, the blocks that fit the caches, and which factors to pack.

import type { KernelOf } from "../../../../plugin.js";
import { DTYPES } from "../../../../plugin.js";
import type { Dim } from "../../arguments.js";
import { cellsOf, dimsOf, widthsOf } from "../../arguments.js";
import { hasRelaxedSimd } from "../../assembler/index.js";
import type { WasmBuffer } from "../../memory/heap.js";
import type { JobSpec } from "../../runtime.js";
import { stepOf } from "../../vector/access.js";
import { widthOf } from "../../vector/lanes.js";
import { extentOf } from "../tiling.js";
import { RUN_TERMS } from "./sums.js";
import type { TileForm, TileValue } from "./tiles.js";
import { emitTiles } from "./tiles.js";

/** A packed block of B stays in the second-level cache. */
const PACKED_BYTES = 256 * 1024;
/** A block of B this small stays in the first-level cache however it is read. */
const NEAR_BYTES = 16 * 1024;
const BLOCK_ROWS = 512;
/** When B is read only once, so few of its rows at a time that the processor can fetch them all ahead. */
const STREAMED_DEPTH = 8;
const UNROLLED_DEPTH = 4;
const CHUNK_NANOSECONDS = 3000;
const LEAST_CHUNKS = 8;

const roundUp = (size: number, unit: number): number => unit * Math.ceil(size / unit);

/** Roughly what it costs to have vectors run along `n`, with `b` as the cursor that moves along it. */
function costAlong(n: Dim, m: Dim, k: Dim, b: number, widths: readonly number[]): number {
  const scattered = n.strides.map((stride, c) => Number(stepOf(stride, widths[c]) === "general"));
  const stores = scattered.slice(2).reduce((a, b) => a + b);
  return roundUp(n.size, 4) * (m.size * (k.size / 8 + stores) + (k.size * scattered[b]) / 2);
}

/** The job that computes `kernel` tile by tile. */
export function tileJob(kernel: KernelOf<"gemm", WasmBuffer>): JobSpec<TileValue> {
  const { program } = kernel;
  const { valueType } = DTYPES[program.outputs[0]];
  const [width, widths] = [widthOf(valueType), widthsOf(kernel)];
  const [k, across, down, ...batch] = dimsOf(kernel, 4);
  const a = Number(costAlong(down, across, k, 0, widths) < costAlong(across, down, k, 1, widths));
  const [b, n, m] = a === 0 ? [1, across, down] : [0, down, across];
  const steps = widths.map((bytes, c) => stepOf((c === a ? k : n).strides[c], bytes));

  // x86 has 15 vector registers to spare. A multiplication that is not fused takes one for its result.
  const tallest = hasRelaxedSimd() ? 6 : 4;
  const isShallow = k.size <= UNROLLED_DEPTH;
  const rows = m.size <= 4 ? m.size : roundUp(m.size, tallest) < 1.05 * roundUp(m.size, 4) ? tallest : 4;
  const lanes = n.size <= 4 ? 4 : (rows <= 2 && n.size > 8 ? 64 : 32) / width;

  const isPlain = program.inputs[0] === valueType;
  const isStreamed = m.size <= rows && steps[b] !== "general";
  const isSmall = m.size * n.size * k.size <= 512;
  const spanOfB = k.size * Math.max(Math.abs(k.strides[b]), n.size * width);
  const packsB = !isSmall && !isStreamed && !(isPlain && steps[b] === "unit" && (isShallow || spanOfB <= NEAR_BYTES));
  const packsA = !isSmall && !isShallow && n.size > lanes && !(isPlain && steps[a] === "unit");
  const packing = (c: number, down: Dim): TileForm["packA"] =>
    steps[c] === "general" && down.strides[c] === widths[c] ? "transposed" : steps[c];

  const deepest =
    isStreamed && spanOfB > NEAR_BYTES && n.size > 4 * lanes && isPlain
      ? Math.min(RUN_TERMS, Math.max(STREAMED_DEPTH, k.size / RUN_TERMS))
      : RUN_TERMS;
  const depth = k.size <= deepest ? k.size : extentOf(k.size, deepest, 4);
  const perCell = ((k.size + 4) * width) / 64;
  const nanoseconds = roundUp(m.size, rows) * roundUp(n.size, lanes) * perCell + (n.size * k.size * width) / 16 + 4;

  // Blocks start as large as the caches allow, and are halved until there are enough to share out evenly.
  let [height, length] = [Math.min(m.size, BLOCK_ROWS), Math.min(n.size, PACKED_BYTES / width / Math.max(depth, 16))];
  const blocksOf = (): number => Math.ceil(m.size / height) * Math.ceil(n.size / length);
  const wanted = Math.min(nanoseconds / CHUNK_NANOSECONDS, LEAST_CHUNKS / cellsOf(batch));
  while (2 * blocksOf() <= wanted && (height > 32 || length > 32)) {
    if (height > (packsB ? length : 32)) height = extentOf(m.size, Math.ceil(height / 2), rows);
    else length = extentOf(n.size, Math.ceil(length / 2), lanes);
  }
  [height, length] = [extentOf(m.size, height, rows), extentOf(n.size, length, lanes)];
  const run = extentOf(batch[0].size, CHUNK_NANOSECONDS / nanoseconds);

  const form: TileForm = {
    a,
    rows,
    lanes,
    steps,
    packA: packsA ? packing(a, m) : undefined,
    packB: packsB ? packing(b, k) : undefined,
    resumes: depth < k.size,
    depth: isShallow ? k.size : undefined,
    single: isShallow && m.size === rows && n.size <= lanes,
  };
  const pitchA = packsA ? (roundUp(depth, 16) + 16) * width : 0;
  const pitchB = packsB ? roundUp(depth, 4) * lanes * width : 0;
  const bytesB = pitchB * Math.ceil(length / lanes);
  return {
    variant: `${Object.values(form)}`,
    dims: [k, n, m, ...batch],
    values: { columns: length, rows: height, depth, batch: run, pitchA, pitchB, bytesB },
    chunks: blocksOf() * Math.ceil(batch[0].size / run) * cellsOf(batch.slice(1)),
    nanoseconds: nanoseconds * cellsOf(batch),
    scratch: bytesB + pitchA * roundUp(height, 4),
    generate: (args, share) => emitTiles(program, form, args, share),
  };
}
