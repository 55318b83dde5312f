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
import type { Sheet, SpectrumOf } from "./strips.js";
import { fitsInCache, transformInLanes } from "./strips.js";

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

/** Transforms the rows of `sheet` by a pass over the columns of each, and one over its rows. */
export function transformInTwoSteps(
  wasm: WasmSteps,
  sheet: Sheet,
  { height, columns, rows }: Split,
  spectrumOf: SpectrumOf,
): void {
  const { kind, length: whole, inverse, scale } = sheet;
  const isBackwards = kind === "fromHalf";
  // The first pass writes its rows one after another. An odd number of cache lines each spreads the second's reads.
  const [written, cells] = isBackwards ? [rows, columns] : [columns, rows];
  const stride = 16 * (Math.ceil(cells / 16) | 1);
  const pass = (step: Sheet, extras: Extras): void => transformInLanes(wasm, step, spectrumOf, { whole, ...extras });
  forSlabs(sheet, whole, ({ source, target }) =>
    withPlanes(wasm, source.dtype, source.shape[1], written * stride, (planes) => {
      const between = folded(planes, written, cells, stride, 1);
      const crosswise = folded(planes, cells, written, 1, stride);
      const samples = folded(isBackwards ? target : source, columns, height, 1, columns);
      const bins = folded(isBackwards ? source : target, rows, columns, 1, height);
      const down = { kind, length: height, inverse };
      const across = { kind: "complex", length: columns, inverse } as const;
      if (isBackwards) {
        pass({ ...across, source: bins, target: between, scale: 1 }, { mirrors: "source" });
        pass({ ...down, source: crosswise, target: samples, scale }, { twists: true });
      } else {
        const mirrors = kind === "toHalf" ? "target" : undefined;
        pass({ ...down, source: samples, target: between, scale: 1 }, {});
        pass({ ...across, source: crosswise, target: bins, scale }, { twists: true, mirrors });
      }
    }),
  );
}
