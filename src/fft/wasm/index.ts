// The engine for `wasm`. It chooses among three ways by the length and the number of rows, and never by the threads.

import type { View } from "../../extend/view.js";
import type { WasmSteps } from "../../extend/wasm.js";
import type { Backend } from "../../kernels/backend.js";
import { BoundedCache, memoizeWeakly } from "../../kernels/cache.js";
import { removed } from "../../views/shape.js";
import type { Engine, RowTransform } from "../engine.js";
import { convolutionOf, filterSpectrum, transformByConvolution } from "./bluestein.js";
import { inTwoSteps, splitOf } from "./long.js";
import { rowPlanOf } from "./plan.js";
import type { Sheet, SheetTransform, SpectrumOf } from "./strips.js";
import { fitsInCache, lanesOf, planPass } from "./strips.js";

/** The nanoseconds that a further pass costs before it does anything. */
const PASS_TIME = 1500;
/** A convolution has several transforms and maps, which together cost as much as this many passes. */
const CONVOLUTION_PASSES = 48;

/** The batch dim whose rows go in the lanes: one of neighbours if it fills them, and otherwise the longest. */
function laneDimOf({ source, target }: RowTransform): number {
  const { batch, dtype } = source;
  const areNeighbours = (size: number, d: number): boolean =>
    size >= lanesOf(dtype) && (source.batchStrides[d] === 1 || target.batchStrides[d] === 1);
  const dim = batch.findLastIndex(areNeighbours);
  return dim >= 0 ? dim : batch.lastIndexOf(Math.max(...batch));
}

function sheetOf(rows: RowTransform): Sheet {
  const dim = laneDimOf(rows);
  const flattened = (view: View): View => {
    const { batch, batchStrides, shape, strides } = view;
    const [isReal, isLast] = [shape.length === 1, batch.length === 1];
    return view.with({
      batch: isLast ? [1] : removed(batch, dim),
      batchStrides: isLast ? [0] : removed(batchStrides, dim),
      shape: [2, batch[dim], shape[shape.length - 1]],
      strides: [isReal ? 0 : strides[0], batchStrides[dim], strides[shape.length - 1]],
    });
  };
  return { ...rows, source: flattened(rows.source), target: flattened(rows.target) };
}

const spectrumOf: SpectrumOf = (wasm, plan) => filterSpectrum(wasm, plan, transformSheet);

const byConvolution: SheetTransform = (wasm, sheet) => transformByConvolution(wasm, sheet, transformSheet);

/** The quickest way for sheets that differ from this one only in their buffers, offsets and scale. */
function planSheet(wasm: WasmSteps, sheet: Sheet): SheetTransform {
  const { kind, length, source } = sheet;
  const plan = rowPlanOf(kind, length);
  const [rows, lanes] = [source.items * source.shape[1], lanesOf(source.dtype)];
  const laneTime = fitsInCache(plan) ? plan.nanoseconds : Infinity;
  if (laneTime < PASS_TIME || (laneTime < Infinity && rows >= 2 * lanes)) return planPass(wasm, sheet, spectrumOf);
  // The times of a split are for four lanes.
  const timeOf = (perRow: number, passes: number): number => (rows * perRow * 4) / lanes + passes * PASS_TIME;
  const split = splitOf(kind, length);
  const splitTime = timeOf(split.nanoseconds, 1);
  const convolutionTime = timeOf(3 * splitOf("complex", convolutionOf(sheet).size).nanoseconds, CONVOLUTION_PASSES);
  if (laneTime < Math.min(splitTime, convolutionTime)) return planPass(wasm, sheet, spectrumOf);
  return splitTime <= convolutionTime ? inTwoSteps(kind, split, spectrumOf) : byConvolution;
}

/** Planning takes longer than a short row does. */
const plansOn = memoizeWeakly((_: Backend) => new BoundedCache<string, SheetTransform>(256));

function stridesKey({ batchStrides, strides }: View): string {
  return `${batchStrides.length > 1 ? batchStrides : batchStrides[0]} ${strides[0]} ${strides[1]} ${strides[2]}`;
}

function transformSheet(wasm: WasmSteps, sheet: Sheet): void {
  const { kind, length, inverse, source, target } = sheet;
  const sizes = `${source.batch.length > 1 ? source.batch : source.batch[0]} ${source.shape[1]} ${length}`;
  const key = `${kind} ${inverse} ${source.dtype} ${sizes} ${stridesKey(source)} ${stridesKey(target)}`;
  plansOn(wasm.backend).obtain(key, () => planSheet(wasm, sheet))(wasm, sheet);
}

export const WASM_ENGINE: Engine<WasmSteps> = {
  inPlace: true,
  run: (rows, wasm) => transformSheet(wasm, sheetOf(rows)),
};
