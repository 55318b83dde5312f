// Plans a launch of the kernel: one pass over rows that each fit in a thread's cache.

import type { DType } from "../../core/dtypes.js";
import { DTYPES } from "../../core/dtypes.js";
import { tablesOf } from "../../extend/tables.js";
import type { View } from "../../extend/view.js";
import type { PreparedPass, WasmSteps } from "../../extend/wasm.js";
import type { RowTransform } from "../engine.js";
import { ELEMENT, VECTOR } from "./complex.js";
import type { Extras } from "./kernel.js";
import { GROUPS_AT, kernelOf } from "./kernel.js";
import { GROUPS_PER_LINE } from "./moving.js";
import type { RowPlan } from "./plan.js";
import { rowPlanOf } from "./plan.js";
import { rowTable, twistTable } from "./tables.js";

/** A `RowTransform` whose views have the core dims `[planes, rows, cells]`. A real one has only plane 0. */
export type Sheet = RowTransform;

/** Transforms the rows of a sheet. */
export type SheetTransform = (wasm: WasmSteps, sheet: Sheet) => void;

/** Gives the transform, as planes, of the filter of a chirped plan. */
export type SpectrumOf = (wasm: WasmSteps, plan: RowPlan) => Float64Array;

/** A pass of a long row, which has `whole` cells. */
export interface Step extends Extras {
  readonly whole: number;
}

/** The most scratch memory of a strip, which should stay in the second level of cache. */
const MOST_BYTES = 2 ** 20;
/** Short rows go in taller strips, up to this size, so that each move has enough to do. */
const SHORT_BYTES = 2 ** 13;

export const lanesOf = (dtype: DType): number => VECTOR / DTYPES[dtype].bytes;

/** An extra element holds the last bin of a half spectrum. One more keeps groups from sharing sets of the cache. */
const pitchOf = ({ size }: RowPlan): number => (size + 2) * ELEMENT;

export const fitsInCache = (plan: RowPlan): boolean => pitchOf(plan) <= MOST_BYTES + 2 * ELEMENT;

/**
 * How many groups make a strip. Where rows are neighbours, it takes a whole cache line of each cell, and two if that
 * leaves enough strips for the threads.
 */
function groupsPerStrip({ source, target }: Sheet, pitch: number): number {
  const areNeighbours = ({ strides }: View): boolean => Math.abs(strides[1]) < Math.abs(strides[2]);
  const groups = Math.ceil(source.shape[1] / lanesOf(source.dtype));
  const forLines = areNeighbours(source) || areNeighbours(target) ? (groups >= 8 * GROUPS_PER_LINE ? 2 : 1) : 0;
  const lines = Math.max(forLines, Math.floor(SHORT_BYTES / pitch / GROUPS_PER_LINE));
  return Math.max(1, Math.min(lines * GROUPS_PER_LINE, groups, Math.floor(MOST_BYTES / pitch)));
}

/** Does a planned pass, on the buffers and offsets of `source` and `target`. It keeps its own sizes and strides. */
export type Runner = (wasm: WasmSteps, ends: Pick<Sheet, "source" | "target" | "scale">) => void;

/** Gives what finds the tables of a pass, which the backend may have dropped since the last time. */
function tableFinder(sheet: Sheet, plan: RowPlan, spectrumOf: SpectrumOf, step?: Step): (wasm: WasmSteps) => View[] {
  const [{ kind, length, inverse }, { dtype }, [, rows, cells]] = [sheet, sheet.source, sheet.source.shape];
  const [rowKey, twistKey] = [`${kind} ${length}`, `twists ${step?.whole} ${rows} ${cells}`].map(
    (name) => `fft ${name} ${dtype} ${inverse}`,
  );
  return (wasm) => {
    const tables = tablesOf(wasm.backend);
    const table = tables.obtain(rowKey, () =>
      rowTable(plan, dtype, inverse, plan.isChirped ? spectrumOf(wasm, plan) : undefined),
    );
    return [
      table,
      step?.twists ? tables.obtain(twistKey, () => twistTable(dtype, step.whole, rows, cells, inverse)) : table,
    ];
  };
}

/** Apart from `planPass`, so that the closure holds none of that sheet's buffers. */
function runnerOf(
  pass: PreparedPass,
  findTables: (wasm: WasmSteps) => View[],
  fixed: number[],
  gains: number[],
): Runner {
  return (wasm, { source, target, scale }) =>
    wasm.rerun(pass, [source, target, ...findTables(wasm)], [scale * gains[0], scale * gains[1], ...fixed]);
}

/** Plans the transform of the rows of `sheet`, with one in each lane. */
export function planPass(wasm: WasmSteps, sheet: Sheet, spectrumOf: SpectrumOf, step?: Step): Runner {
  const { kind, length, inverse, source, target } = sheet;
  const plan = rowPlanOf(kind, length);
  const findTables = tableFinder(sheet, plan, spectrumOf, step);
  const [table, twists] = findTables(wasm);
  const [rows, lanes, pitch] = [source.shape[1], lanesOf(source.dtype), pitchOf(plan)];
  const groups = groupsPerStrip(sheet, pitch);
  // The last bin of an even length is real. On a mirrored side, bins are `across` apart from cell to cell.
  const [nyquist, across] = step?.mirrors && step.whole % 2 === 0 ? [step.whole / 2, step.whole / length] : [0, 1];
  const fixed = { height: groups * lanes, pitch, realRow: nyquist % across, realCell: Math.floor(nyquist / across) };
  // Real samples of odd length come out halved, and an inverse half spectrum is the conjugate of the forward one.
  const gains = {
    scale: kind === "fromHalf" && !plan.isPacked ? 2 : 1,
    imaginaryScale: kind === "toHalf" && inverse ? -1 : 1,
  };
  const pass = wasm.prepare(
    {
      views: { source, target, table, twists },
      numbers: { ...gains, ...fixed },
      chunks: source.items * Math.ceil(rows / fixed.height),
      nanoseconds: source.items * Math.ceil(rows / lanes) * plan.nanoseconds,
      scratch: GROUPS_AT + groups * pitch,
    },
    kernelOf(kind, plan.isPacked, plan.isChirped, step?.twists, step?.mirrors),
  );
  return runnerOf(pass, findTables, Object.values(fixed), Object.values(gains));
}
