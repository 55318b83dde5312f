// Attention on `webgpu`. Its dispatches follow from the shapes alone: a valid length only shortens the shaders' loops.

import type { Implementation, ItemType } from "../../../extend/declaration.js";
import type { View } from "../../../extend/view.js";
import type { GpuLimits, GpuPass, GpuSteps } from "../../../extend/webgpu.js";
import { BoundedCache, memoizeWeakly } from "../../../kernels/cache.js";
import { countOf } from "../../../views/shape.js";
import { gainOf, thresholdOf } from "../dropout.js";
import type { Backward, Forward, Inputs } from "../operands.js";
import { optionalViews } from "../operands.js";
import { keysShader, NOTES, queriesShader } from "./backward.js";
import { forwardShader, MERGE } from "./forward.js";
import type { Form, Source } from "./scores.js";
import { rowsPerThread, slabOf, THREADS } from "./tiles.js";

/** Enough to fill a large GPU. With fewer blocks of rows, as in decoding, the keys are split too. */
const WANTED_GROUPS = 512;
const MOST_SPLITS = 64;
/** The fewest keys of a split, for each row that a thread has. */
const LEAST_KEYS = 64;
/** The sums of a larger head would not fit in a thread's registers. */
const MOST_SIZE = 512;

type Writer = (form: Form) => Source;

const sourcesOf = /* @__PURE__ */ memoizeWeakly((_: Writer) => new BoundedCache<string, Source>(64));

/** One of the tiled shaders, whose workgroups share out `owned` rows and stream up to `streamed` past them. */
interface Tiled extends Pick<GpuPass, "inputs" | "outputs"> {
  readonly write: Writer;
  readonly owned: number;
  readonly streamed: number;
  /** The rows of a thread. */
  readonly rows: number;
  readonly splits?: number;
}

function dispatchTiled(gpu: GpuSteps, operands: Inputs<View>, pass: Tiled): void {
  const { q, k, v, mask, length, seeds, isCausal, scale, dropoutP } = operands;
  const { write, owned, streamed, rows, splits = 1, inputs = {}, outputs } = pass;
  const [size, valueSize, blocks] = [k.shape[1], v.shape[1], Math.ceil(owned / (8 * rows))];
  const form: Form = {
    ...{ size, valueSize, rows, isCausal },
    slab: slabOf(gpu.limits, Math.max(size, valueSize)),
    isGrouped: q.shape[0] > 1,
    mask: mask?.dtype,
    hasLength: length !== undefined,
    hasDropout: seeds !== undefined,
  };
  gpu.dispatch({
    ...sourcesOf(write).obtain(`${Object.values(form)}`, () => write(form)),
    inputs: { q, k, v, ...inputs, ...optionalViews(operands) },
    outputs,
    quads: ["q", "k", "v", ...Object.keys(inputs)],
    integers: { blocks, threshold: thresholdOf(dropoutP) },
    floats: { scale, gain: gainOf(dropoutP), hidden: -Infinity },
    groups: q.items * blocks * splits,
    threads: THREADS,
    cost: 16 * rows * (streamed / splits) * (size + valueSize + 32),
  });
}

type GpuImplementation<A> = Implementation<Record<"q" | "k" | "v", ItemType>, A, GpuSteps, GpuLimits>;

const rowsOf = ({ shape }: View): number => shape[0] * shape[1];

/** `view` with a first dim of size 1. */
const unsplit = (view: View): View => view.with({ shape: [1, ...view.shape], strides: [0, ...view.strides] });

export const gpuForward: GpuImplementation<Forward<View>> = {
  accepts: ({ v }) => v.shape[1] <= MOST_SIZE,
  run(operands, gpu) {
    const { q, v, out, stats } = operands;
    const [owned, [streamed, valueSize]] = [rowsOf(q), v.shape];
    const rows = rowsPerThread(owned, valueSize);
    const wanted = WANTED_GROUPS / (q.items * Math.ceil(owned / (8 * rows)));
    const splits = Math.max(1, Math.floor(Math.min(wanted, streamed / (LEAST_KEYS * rows), MOST_SPLITS)));
    const [parts, known] = [out, stats].map((view) =>
      splits > 1 ? gpu.scratch("float32", [splits, ...view.shape]) : unsplit(view),
    );
    dispatchTiled(gpu, operands, {
      write: forwardShader,
      owned,
      streamed,
      rows,
      splits,
      outputs: { out: parts, stats: known },
    });
    if (splits === 1) return;
    const groups = Math.ceil((out.items * countOf(out.shape)) / THREADS);
    gpu.dispatch({
      body: MERGE,
      inputs: { parts, known },
      outputs: { out, stats },
      groups,
      threads: THREADS,
      cost: 16 * THREADS * splits,
    });
  },
};

export const gpuBackward: GpuImplementation<Backward<View>> = {
  accepts: ({ k, v }) => Math.max(k.shape[1], v.shape[1]) <= MOST_SIZE,
  run(operands, gpu) {
    const { q, k, v, out, stats, grad, dq, dk, dv } = operands;
    const [queries, [keys, size], valueSize] = [rowsOf(q), k.shape, v.shape[1]];
    const notes = gpu.scratch("float32", [q.shape[0], q.shape[1], 4]);
    const groups = Math.ceil((q.items * queries) / THREADS);
    gpu.dispatch({
      body: NOTES,
      inputs: { out, stats, grad },
      outputs: { notes },
      groups,
      threads: THREADS,
      cost: 4 * THREADS * valueSize,
    });

    const inputs = { grad, notes };
    const [perQuery, perKey] = [rowsPerThread(queries, size), rowsPerThread(keys, size + valueSize)];
    dispatchTiled(gpu, operands, {
      write: queriesShader,
      owned: queries,
      streamed: keys,
      rows: perQuery,
      inputs,
      outputs: { dq },
    });
    dispatchTiled(gpu, operands, {
      write: keysShader,
      owned: keys,
      streamed: queries,
      rows: perKey,
      inputs,
      outputs: { dk, dv },
    });
  },
};
