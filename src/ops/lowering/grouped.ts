// Products and extremes of the cells that a scatter sends to one place: in one pass on the host, and by a sort elsewhere.

import type { Scalar } from "../../core/dtypes.js";
import { isFloat } from "../../core/dtypes.js";
import type { Tensor } from "../../core/tensor.js";
import { countOf, replaced, sameList } from "../../views/shape.js";
import { where } from "../comparison.js";
import type { Call } from "../framework/call.js";
import { arange } from "../ranges.js";
import { hostRoutine, isOnHost } from "./host.js";

export const MERGES = ["mul", "maximum", "minimum"] as const;
export type Merge = (typeof MERGES)[number];

/** The indices name rows of `x`. The result is row-major. */
const mergeOnHost = hostRoutine("merge", 2, ([{ data, start, rows, columns }, x, index, src], [merge]) => {
  for (let i = 0, at = start; i < rows; i++) {
    for (let j = 0; j < columns; j++) data[at++] = x.data[x.start + i * x.rowStep + j * x.columnStep];
  }
  const [places, cells] = [index.data, src.data];
  for (let i = 0, count = index.rows; i < count; i++) {
    const placesAt = index.start + i * index.rowStep;
    const cellsAt = src.start + i * src.rowStep;
    for (let j = 0; j < columns; j++) {
      const place = Number(places[placesAt + j * index.columnStep]);
      if (place < -rows || place >= rows) return 1;
      const at = start + (place < 0 ? place + rows : place) * columns + j;
      const cell = cells[cellsAt + j * src.columnStep];
      if (merge === 0) data[at] *= cell;
      else if ((merge === 1 ? cell > data[at] : cell < data[at]) || Number.isNaN(cell)) data[at] = cell;
    }
  }
  return 0;
});

/** Sorts the cells by their places, and merges each run by doubling its reach. Gradients flow through it. */
export function mergeSorted(
  merge: Merge,
  identity: Scalar,
  x: Tensor,
  dim: number,
  index: Tensor,
  src: Tensor,
): Tensor {
  const size = x.size(dim);
  const moved = (each: Tensor, by: number, padding: Scalar, length = each.size(dim)): Tensor =>
    each.translate(
      each.shape.map((_, d) => (d === dim ? by : 0)),
      { padding, shape: replaced(each.shape, dim, length) },
    );
  const { values: places, indices: order } = arange(size, { dtype: "int32" }).take(index).sort(dim);
  let runs = src.gather(dim, order);
  for (let reach = 1; reach < index.size(dim); reach *= 2) {
    runs = runs[merge](where(places.eq(moved(places, reach, -1)), moved(runs, reach, 0), identity));
  }
  // All but the last cell of each run go to a spare place.
  const targets = where(places.eq(moved(places, -1, -1)), size, places);
  return moved(moved(x, 0, 0, size + 1).scatter(dim, targets, runs[merge](x.gather(dim, places))), 0, 0, size);
}

/** `x`, merged with the cells of `src` that `index` sends to it. Those two have one shape, with no size of 0. */
export function merged(
  call: Call,
  merge: Merge,
  identity: Scalar,
  x: Tensor,
  dim: number,
  index: Tensor,
  src: Tensor,
): Tensor {
  const { shape } = x.layout;
  const size = shape[dim];
  // JavaScript would round the products of large integers.
  const suitsHost = sameList(shape, replaced(index.shape, dim, size)) && (merge !== "mul" || isFloat(x.dtype));
  if (!suitsHost || !isOnHost(x)) return mergeSorted(merge, identity, x, dim, index, src);
  const result = call.empty(shape, x.dtype);
  const items = (each: Tensor): Tensor => each.reshape([countOf(shape.slice(0, dim)), each.size(dim), -1]);
  mergeOnHost(call, [items(result)], [x, index, src].map(items), {
    scalars: [MERGES.indexOf(merge)],
    faults: [`an index is out of range for dim ${dim}, of size ${size}; use ${-size} to ${size - 1}`],
  });
  return result;
}
