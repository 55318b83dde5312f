// Products and extremes of the cells that a scatter sends to one place: by a sort, or for extremes on the host in one pass.

import { isFloat, type Scalar } from "../../core/dtypes.js";
import type { Tensor } from "../../core/tensor.js";
import { countOf, replaced, sameList } from "../../views/shape.js";
import { where } from "../comparison.js";
import type { Call } from "../framework/call.js";
import { arange } from "../ranges.js";
import { exponentOf, mantissaOf, timesPowerOfTwo } from "./binade.js";
import { hostRoutine, type Item, isOnHost } from "./host.js";

export type ExtremeMerge = "maximum" | "minimum";

/** The host merges so many rows in one call, which is short enough for the engine to optimize it early. */
const STRIP_ROWS = 256;

/** Merges a strip of one column into the row-major `result`. Gives whether an index is out of range. */
function mergeStrip(result: Item, index: Item, src: Item, first: number, column: number, isMaximum: boolean): boolean {
  const { data, rows, columns } = result;
  const { data: places, rowStep: placeStep } = index;
  const { data: cells, rowStep: cellStep } = src;
  const start = result.start + column;
  let placeAt = index.start + first * placeStep + column * index.columnStep;
  let cellAt = src.start + first * cellStep + column * src.columnStep;
  for (let left = Math.min(STRIP_ROWS, index.rows - first); left > 0; left--) {
    const place = Number(places[placeAt]);
    if (place < -rows || place >= rows) return true;
    const at = (start + Math.imul(place < 0 ? place + rows : place, columns)) | 0;
    const cell = cells[cellAt];
    if (!(isMaximum ? cell <= data[at] : cell >= data[at]) && !Number.isNaN(data[at])) data[at] = cell;
    placeAt = (placeAt + placeStep) | 0;
    cellAt = (cellAt + cellStep) | 0;
  }
  return false;
}

/** The indices name rows of `x`. */
const mergeOnHost = hostRoutine("extremes", 2, ([result, x, index, src], [isMaximum]) => {
  for (let i = 0, at = result.start; i < x.rows; i++) {
    for (let j = 0; j < x.columns; j++) result.data[at++] = x.data[x.start + i * x.rowStep + j * x.columnStep];
  }
  for (let first = 0; first < index.rows; first += STRIP_ROWS) {
    for (let j = 0; j < x.columns; j++) if (mergeStrip(result, index, src, first, j, isMaximum === 1)) return 1;
  }
  return 0;
});

/** Sorts the cells by their places, and merges each run by doubling its reach. Gradients flow through it. */
export function mergeSorted(
  merge: ExtremeMerge | "mul",
  identity: Scalar,
  x: Tensor,
  dim: number,
  index: Tensor,
  src: Tensor,
): Tensor {
  const size = x.size(dim);
  const moved = (each: Tensor, by: number, padding: Scalar = 0, length = each.size(dim)): Tensor =>
    each.translate(
      each.shape.map((_, d) => (d === dim ? by : 0)),
      { padding, shape: replaced(each.shape, dim, length) },
    );
  const { values: places, indices: order } = arange(size, { dtype: "int32" }).take(index).sort(dim);
  // A product of floats keeps its powers of two apart, so that it stays in range on the way.
  const scales = merge === "mul" && isFloat(x.dtype);
  let runs = src.gather(dim, order);
  let powers: Tensor | number = 0;
  for (let reach = 1; ; reach *= 2) {
    if (scales) [runs, powers] = [mantissaOf(runs), exponentOf(runs).add(powers)];
    if (reach >= index.size(dim)) break;
    const isInRun = places.eq(moved(places, reach, -1));
    runs = runs[merge](where(isInRun, moved(runs, reach), identity));
    if (typeof powers !== "number") powers = powers.add(where(isInRun, moved(powers, reach), 0));
  }
  const own = x.gather(dim, places);
  const totals = scales ? timesPowerOfTwo(runs.mul(mantissaOf(own)), exponentOf(own).add(powers)) : runs[merge](own);
  // All but the last cell of each run go to a spare place.
  const targets = where(places.eq(moved(places, -1, -1)), size, places);
  return moved(moved(x, 0, 0, size + 1).scatter(dim, targets, totals), 0, 0, size);
}

/** The extremes of `x` and the cells of `src` that `index` sends to it. Those two have one shape, with no size of 0. */
export function groupedExtremes(
  call: Call,
  merge: ExtremeMerge,
  identity: Scalar,
  x: Tensor,
  dim: number,
  index: Tensor,
  src: Tensor,
): Tensor {
  const { shape } = x.layout;
  const size = shape[dim];
  if (!isOnHost(x) || !sameList(shape, replaced(index.shape, dim, size)))
    return mergeSorted(merge, identity, x, dim, index, src);
  const result = call.empty(shape, x.dtype);
  const items = (each: Tensor): Tensor => each.reshape([countOf(shape.slice(0, dim)), each.size(dim), -1]);
  mergeOnHost(call, [items(result)], [x, index, src].map(items), {
    scalars: [+(merge === "maximum")],
    faults: [`an index is out of range for dim ${dim}, of size ${size}; use ${-size} to ${size - 1}`],
  });
  return result;
}
