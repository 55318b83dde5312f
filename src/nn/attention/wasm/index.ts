// Attention on `wasm`: cuts the work into chunks, by its sizes alone, so that results do not depend on the threads.

import { roundUp } from "../../../backends/wasm/kernels/gemm/tuning.js";
import type { Implementation, ItemType } from "../../../extend/declaration.js";
import type { View } from "../../../extend/view.js";
import type { WasmCode, WasmSteps } from "../../../extend/wasm.js";
import { upTo } from "../../../views/shape.js";
import { gainOf, thresholdOf } from "../dropout.js";
import type { Backward, Forward, Inputs } from "../operands.js";
import { optionalViews, sumTypeOf } from "../operands.js";
import { emitBackward } from "./backward.js";
import type { Form, Variant } from "./form.js";
import { BLOCK_ROWS, formOf } from "./form.js";
import { emitForward, emitMerge } from "./forward.js";

/** Enough to share out evenly. */
const WANTED_CHUNKS = 32;
/** A split of fewer keys would not repay merging. With more, the sums of a single block of rows would drift. */
const [LEAST_KEYS, MOST_KEYS] = [256, 8192];
/** Each split of the backward pass has its own copy of the gradients of the keys and values. */
const MOST_COPIES = 16;
/** A thread's scratch memory is about 2 kB for each cell of a head. */
const MOST_SIZE = 8192;

type Generator = (code: WasmCode, ...variant: Variant) => void;

/** The greatest valid length of any item. */
function longestOf(wasm: WasmSteps, { k, length }: Inputs<View>): number {
  if (length === undefined) return k.shape[0];
  const [lengths, items] = [wasm.array(length), length.batchStrides.some(Boolean) ? length.items : 1];
  return upTo(items).reduce((longest, item) => Math.max(longest, Number(lengths[length.item(item).offset])), 0);
}

/** `view`, or a copy if the cells of a row are not consecutive. */
function inRows(wasm: WasmSteps, view: View): View {
  if (view.strides.at(-1) === 1 || view.shape.at(-1) === 1) return view;
  const copy = wasm.scratch(view.dtype, view.shape);
  wasm.copy(copy, view);
  return copy;
}

/** What the two passes have in common. */
interface Work {
  readonly form: Form;
  readonly variant: Variant;
  readonly views: Readonly<Record<string, View>>;
  readonly numbers: Readonly<Record<"scale" | "threshold" | "gain" | "blocks", number>>;
  readonly longest: number;
  /** Of the forward pass, on one thread. */
  readonly nanoseconds: number;
}

function workOf(wasm: WasmSteps, inputs: Inputs<View>): Work {
  const { q, isCausal, scale, dropoutP } = inputs;
  const [[heads, queries, size], valueSize] = [q.shape, inputs.v.shape[1]];
  const [form, rows, longest] = [formOf(sumTypeOf(q.dtype), size, valueSize), heads * queries, longestOf(wasm, inputs)];
  const [k, v] = [inputs.k, inputs.v].map((view) => inRows(wasm, view.narrow(0, 0, Math.max(longest, 1))));
  const isFew = rows <= form.lanes && size % form.panel === 0 && valueSize % form.panel === 0;
  const bytes = q.items * (longest + 8) * (size + valueSize + 16) * form.width;
  return {
    form,
    variant: [form.type, size, valueSize, isCausal, isFew ? rows : 0],
    views: { q: inRows(wasm, q), k, v, ...optionalViews(inputs) },
    numbers: { scale, threshold: thresholdOf(dropoutP), gain: gainOf(dropoutP), blocks: Math.ceil(rows / BLOCK_ROWS) },
    longest,
    nanoseconds: (bytes * (rows + 6)) / 96,
  };
}

const accepts = ({ k, v }: Record<"k" | "v", ItemType>): boolean => Math.max(k.shape[1], v.shape[1]) <= MOST_SIZE;

/** `view` with its first dim as the last of the batch. */
function batchOfSplits(view: View): View {
  const { batch, batchStrides, shape, strides } = view;
  return view.with({
    batch: [...batch, shape[0]],
    batchStrides: [...batchStrides, strides[0]],
    shape: shape.slice(1),
    strides: strides.slice(1),
  });
}

/** `view`, which is row-major, with its heads and queries as one dim. */
function flatRows(view: View): View {
  const { shape, strides } = view;
  return view.with({
    shape: shape.toSpliced(-3, 2, shape[shape.length - 3] * shape[shape.length - 2]),
    strides: strides.toSpliced(-3, 1),
  });
}

export const wasmForward: Implementation<Record<"k" | "v", ItemType>, Forward<View>, WasmSteps> = {
  accepts,
  run(operands, wasm) {
    const { form, variant, views, numbers, longest, nanoseconds } = workOf(wasm, operands);
    const { out, stats } = operands;
    const blocks = out.items * numbers.blocks;
    const wanted = Math.ceil(Math.max(WANTED_CHUNKS / blocks, longest / MOST_KEYS / numbers.blocks));
    const splits = Math.max(1, Math.min(wanted, Math.floor(longest / LEAST_KEYS)));
    const pass = { numbers: { ...numbers, splits }, chunks: blocks * splits, nanoseconds, scratch: form.forwardBytes };
    const attend = (results: Record<"out" | "stats", View>): void =>
      wasm.run({ ...pass, views: { ...views, ...results } }, emitForward as Generator, ...variant);
    if (splits === 1) return void attend({ out, stats });

    const [parts, partStats] = [out, stats].map(({ shape }) => wasm.scratch(form.type, [splits, ...shape]));
    attend({ out: batchOfSplits(parts), stats: batchOfSplits(partStats) });
    const [heads, queries, valueSize] = out.shape;
    const chunks = out.items * heads * queries;
    const merged = {
      parts: flatRows(parts),
      partStats: flatRows(partStats),
      out: flatRows(out),
      stats: flatRows(stats),
    };
    wasm.run(
      { views: merged, chunks, nanoseconds: (chunks * splits * valueSize) / 4, scratch: 16 * splits },
      emitMerge,
      form.type,
      valueSize,
    );
  },
};

export const wasmBackward: Implementation<Record<"k" | "v", ItemType>, Backward<View>, WasmSteps> = {
  accepts,
  run(operands, wasm) {
    const { form, variant, views, numbers, nanoseconds } = workOf(wasm, operands);
    const { out, stats, dq } = operands;
    const splits = Math.min(Math.ceil(WANTED_CHUNKS / out.items), Math.ceil(numbers.blocks / 2), MOST_COPIES);
    const results = [operands.dk, operands.dv];
    const copies = results.map(({ shape: [keys, size] }) =>
      splits === 1 && size % form.panel === 0
        ? undefined
        : wasm.scratch(form.type, [splits, keys, roundUp(size, form.panel)]),
    );
    const [dk, dv] = copies.map((copy, i) => (copy ? batchOfSplits(copy) : results[i]));
    const pass = {
      views: { ...views, out, stats, grad: inRows(wasm, operands.grad), dq, dk, dv },
      numbers: { ...numbers, splits },
      chunks: out.items * splits,
      nanoseconds: 2.5 * nanoseconds,
      scratch: form.backwardBytes,
    };
    wasm.run(pass, emitBackward as Generator, ...variant);
    for (const [i, copy] of copies.entries()) {
      const terms = copy && upTo(splits).map((split) => copy.select(0, split).narrow(1, 0, results[i].shape[1]));
      if (terms) wasm.map(results[i], terms, (...cells) => cells.reduce((sum, cell) => sum.add(cell)));
    }
  },
};
