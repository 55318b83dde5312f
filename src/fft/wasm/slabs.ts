// Work on long rows goes a few rows at a time, so that what lies between its passes stays small and in the cache.

import type { DType, RealDType } from "../../core/dtypes.js";
import { checkBytes } from "../../core/storage.js";
import { View } from "../../extend/view.js";
import type { WasmSteps } from "../../extend/wasm.js";
import type { Sheet } from "./strips.js";

const SLAB_CELLS = 2 ** 17;

/** Calls `body` for each slab of `sheet`, which has a single item. A row counts as `cells`. */
export function forSlabs(sheet: Sheet, cells: number, body: (slab: Sheet) => void): void {
  const rows = sheet.source.shape[1];
  const height = Math.ceil(SLAB_CELLS / cells);
  if (rows <= height && sheet.source.items === 1) {
    body(sheet);
    return;
  }
  for (let item = 0; item < sheet.source.items; item++) {
    for (let first = 0; first < rows; first += height) {
      const slabOf = (view: View): View =>
        view
          .item(item)
          .narrow(1, first, Math.min(height, rows - first))
          .with({ batch: [1], batchStrides: [0] });
      body({ ...sheet, source: slabOf(sheet.source), target: slabOf(sheet.target) });
    }
  }
}

/** Lends `use` row-major planes of `[2, rows, cells]`. Unlike `steps.scratch`, they are free again when it returns. */
export function withPlanes<T>(
  { backend }: WasmSteps,
  dtype: DType,
  rows: number,
  cells: number,
  use: (planes: View) => T,
): T {
  const buffer = backend.allocate(dtype as RealDType, checkBytes("fft", dtype, 2 * rows * cells));
  const placement = {
    offset: 0,
    batch: [1],
    batchStrides: [0],
    shape: [2, rows, cells],
    strides: [rows * cells, cells, 1],
  };
  try {
    return use(new View(buffer, dtype, placement));
  } finally {
    backend.free(buffer);
  }
}
