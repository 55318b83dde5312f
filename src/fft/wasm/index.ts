// The engine for `wasm`. It chooses among three ways by the length and the number of rows, and never by the threads.

import type { View } from "../../extend/view.js";
import type { WasmSteps } from "../../extend/wasm.js";
import { removed } from "../../views/shape.js";
import type { Engine, RowTransform } from "../engine.js";
import { convolutionOf, filterSpectrum, transformByConvolution } from "./bluestein.js";
import { splitOf, transformInTwoSteps } from "./long.js";
import { rowPlanOf } from "./plan.js";
import type { Sheet, SpectrumOf } from "./strips.js";
import { fitsInCache, lanesOf, transformInLanes } from "./strips.js";

/** The nanoseconds that a further pass costs before it does anything. */
const PASS_TIME = 6000;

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

function transformSheet(wasm: WasmSteps, sheet: Sheet): void {
  const { kind, length, source } = sheet;
  const plan = rowPlanOf(kind, length);
  const [rows, lanes] = [source.items * source.shape[1], lanesOf(source.dtype)];
  const inLanes = fitsInCache(plan) ? plan.nanoseconds : Infinity;
  if (inLanes < PASS_TIME || (inLanes < Infinity && rows >= 2 * lanes)) {
    transformInLanes(wasm, sheet, spectrumOf);
    return;
  }
  // The times of a split are for four lanes.
  const timeOf = (perRow: number, passes: number): number => (rows * perRow * 4) / lanes + passes * PASS_TIME;
  const split = splitOf(kind, length);
  const inTwoSteps = timeOf(split.nanoseconds, 1);
  const byConvolution = timeOf(3 * splitOf("complex", convolutionOf(sheet).size).nanoseconds, 12);
  if (inLanes < Math.min(inTwoSteps, byConvolution)) transformInLanes(wasm, sheet, spectrumOf);
  else if (inTwoSteps <= byConvolution) transformInTwoSteps(wasm, sheet, split, spectrumOf);
  else transformByConvolution(wasm, sheet, transformSheet);
}

export const WASM_ENGINE: Engine<WasmSteps> = {
  inPlace: true,
  run: (rows, wasm) => transformSheet(wasm, sheetOf(rows)),
};
