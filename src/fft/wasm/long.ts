// The four-step algorithm. A long row is seen as a matrix, whose columns and then rows are transformed, with twiddles
// in between. Each of the two passes then has many short rows, for the lanes and for the threads.

import type { View } from "../../extend/view.js";
import type { WasmSteps } from "../../extend/wasm.js";
import { BoundedCache } from "../../kernels/cache.js";
import type { Kind } from "../kinds.js";
import { binsOf } from "../kinds.js";
import type { Extras } from "./kernel.js";
import { rowPlanOf } from "./plan.js";
import { forSlabs, withPlanes } from "./slabs.js";
import type { Runner, Sheet, SheetTransform, SpectrumOf } from "./strips.js";
import { fitsInCache, planPass } from "./strips.js";

/**
 * Sample `i·columns + j` is cell `i` of column `j`, and bin `k + height·l` is cell `l` of row `k`. The columns have the
 * kind of the whole, so a real transform keeps only the `rows` that are half of a column's bins.
 */
export interface Split {
  readonly height: number;
  readonly columns: number;
  readonly rows: number;
  /** For one long row, with four lanes. */
  readonly nanoseconds: number;
}

function splitAt(kind: Kind, height: number, columns: number): Split {
  const rows = kind === "complex" ? height : binsOf(height);
  const [down, across] = [rowPlanOf(kind, height), rowPlanOf("complex", columns)];
  const time = Math.ceil(columns / 4) * down.nanoseconds + Math.ceil(rows / 4) * across.nanoseconds;
  // Of two splits that do the same work, the squarer one keeps more in the cache.
  const spread = 1 + Math.max(down.size, across.size) / 8192;
  return { height, columns, rows, nanoseconds: fitsInCache(down) && fitsInCache(across) ? time * spread : Infinity };
}

const splits = new BoundedCache<string, Split>(256);

/** The quickest split of a row. If there is none that fits in the cache, its time is infinite. */
export function splitOf(kind: Kind, length: number): Split {
  return splits.obtain(kind + length, () => {
    let best: Split = { height: length, columns: 1, rows: 1, nanoseconds: Infinity };
    // Only the squarest few can win.
    for (let low = Math.floor(Math.sqrt(length)), tries = 6; low > 1 && tries > 0; low--) {
      if (length % low !== 0) continue;
      for (const split of [splitAt(kind, length / low, low), splitAt(kind, low, length / low)]) {
        if (split.nanoseconds < best.nanoseconds) best = split;
      }
      tries--;
    }
    return best;
  });
}

/** Each row of `view` as an item of `rows` by `cells`, whose neighbours are `down` and `across` of its cells apart. */
function folded(view: View, rows: number, cells: number, down: number, across: number): View {
  const [plane, row, cell] = view.strides;
  const strides = [plane, down * cell, across * cell];
  return view.with({ batch: [view.shape[1]], batchStrides: [row], shape: [2, rows, cells], strides });
}

/** The first pass writes its rows one after another. An odd number of cache lines each spreads the second's reads. */
const strideFor = (cells: number): number => 16 * (Math.ceil(cells / 16) | 1);

/** The two passes over a slab, the first of which writes to `planes`. */
function planPasses(
  wasm: WasmSteps,
  { kind, length: whole, inverse, source, target }: Sheet,
  { height, columns, rows }: Split,
  spectrumOf: SpectrumOf,
  planes: View,
): Runner[] {
  const isBackwards = kind === "fromHalf";
  const [written, cells] = isBackwards ? [rows, columns] : [columns, rows];
  const between = folded(planes, written, cells, strideFor(cells), 1);
  const crosswise = folded(planes, cells, written, 1, strideFor(cells));
  const samples = folded(isBackwards ? target : source, columns, height, 1, columns);
  const bins = folded(isBackwards ? source : target, rows, columns, 1, height);
  const down = { kind, length: height, inverse, scale: 1 };
  const across = { kind: "complex", length: columns, inverse, scale: 1 } as const;
  const pass = (step: Sheet, extras: Extras): Runner => planPass(wasm, step, spectrumOf, { whole, ...extras });
  if (isBackwards) {
    return [
      pass({ ...across, source: bins, target: between }, { mirrors: "source" }),
      pass({ ...down, source: crosswise, target: samples }, { twists: true }),
    ];
  }
  const mirrors = kind === "toHalf" ? "target" : undefined;
  return [
    pass({ ...down, source: samples, target: between }, {}),
    pass({ ...across, source: crosswise, target: bins }, { twists: true, mirrors }),
  ];
}

/** What transforms sheets of one form, by a pass over the columns of each row and one over its rows. */
export function inTwoSteps(kind: Kind, split: Split, spectrumOf: SpectrumOf): SheetTransform {
  const { columns, rows } = split;
  const room = kind === "fromHalf" ? rows * strideFor(columns) : columns * strideFor(rows);
  /** By the rows of a slab, of which the last may have fewer. */
  const passes: Runner[][] = [];
  return (wasm, sheet) =>
    forSlabs(sheet, sheet.length, (slab) => {
      const { source, target, scale } = slab;
      const count = source.shape[1];
      withPlanes(wasm, source.dtype, count, room, (planes) => {
        passes[count] ??= planPasses(wasm, slab, split, spectrumOf, planes);
        passes[count][0](wasm, { source, target: planes, scale: 1 });
        passes[count][1](wasm, { source: planes, target, scale });
      });
    });
}
