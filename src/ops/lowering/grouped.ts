// Products and extremes of the cells that a scatter sends to one place.

import type { Scalar } from "../../core/dtypes.js";
import type { Tensor } from "../../core/tensor.js";
import { where } from "../comparison.js";
import { arange } from "../ranges.js";

export type Merge = "mul" | "maximum" | "minimum";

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
  const moved = (each: Tensor, by: number, padding: Scalar): Tensor =>
    each.translate(
      each.shape.map((_, d) => (d === dim ? by : 0)),
      { padding },
    );
  const { values: places, indices: order } = arange(size, { dtype: "int32" }).take(index).sort(dim);
  let runs = src.gather(dim, order);
  for (let reach = 1; reach < index.size(dim); reach *= 2) {
    runs = runs[merge](where(places.eq(moved(places, reach, -1)), moved(runs, reach, 0), identity));
  }
  // All but the last cell of each run go to a spare place.
  const targets = where(places.eq(moved(places, -1, -1)), size, places);
  const merged = x
    .translate(
      x.shape.map(() => 0),
      { shape: x.shape.with(dim, size + 1) },
    )
    .scatter(dim, targets, runs[merge](x.gather(dim, places)));
  return merged.narrow(dim, 0, size).contiguous();
}
