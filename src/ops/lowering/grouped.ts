// Products and extremes of the cells that a scatter sends to one place: by a sort, or for extremes on the host in one pass.

import { isFloat, type Scalar } from "../../core/dtypes.js";
import type { Tensor } from "../../core/tensor.js";
import { countOf, replaced, sameList } from "../../views/shape.js";
import { where } from "../comparison.js";
import type { Call } from "../framework/call.js";
import { arange } from "../ranges.js";
import { binadeOf, MOST_INT32_FACTORS, timesPowerOfTwo } from "./binade.js";
import { hostRoutine, type Item, isOnHost } from "./host.js";

export type Merge = "maximum" | "minimum" | "mul";

/** A value, and for a product of floats the power of two that is kept apart from it. */
type Scaled = [value: Tensor, power?: Tensor];

interface Runs {
  readonly places: Tensor;
  /** Where each sorted cell came from. */
  readonly order: Tensor;
  /** Shifts a tensor along the dim. */
  moved(each: Tensor, by: number, padding?: Scalar, length?: number): Tensor;
  /** Merges each cell with those before it in its run, or for a `way` of −1 after it, by doubling its reach. */
  running(way: 1 | -1, skipsOwn?: boolean): Scaled;
}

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

function normalized([value, power]: Scaled): Required<Scaled> {
  const [mantissa, exponent] = binadeOf(value);
  return [mantissa, exponent.add(power ?? 0)];
}

/** Sorts the cells of `src` by their places along `dim`, so that those of one place make a run. */
function runsOf(merge: Merge, identity: Scalar, x: Tensor, dim: number, index: Tensor, src: Tensor): Runs {
  const moved: Runs["moved"] = (each, by, padding = 0, length = each.size(dim)) =>
    each.translate(
      each.shape.map((_, d) => (d === dim ? by : 0)),
      { padding, shape: replaced(each.shape, dim, length) },
    );
  const { values: places, indices: order } = arange(x.size(dim), { dtype: "int32" }).take(index).sort(dim);
  const behind = (each: Tensor, reach: number, otherwise: Scalar): Tensor =>
    where(places.eq(moved(places, reach, -1)), moved(each, reach), otherwise);
  const scales = merge === "mul" && isFloat(x.dtype);
  const running: Runs["running"] = (way, skipsOwn) => {
    let runs = src.gather(dim, order);
    let powers: Tensor | undefined;
    if (skipsOwn) runs = behind(runs, way, identity);
    for (let reach = 1; ; reach *= 2) {
      if (scales) [runs, powers] = normalized([runs, powers]);
      if (reach >= index.size(dim)) return [runs, powers];
      if (reach === MOST_INT32_FACTORS / 2) powers = powers?.astype("int64");
      runs = runs[merge](behind(runs, way * reach, identity));
      powers = powers?.add(behind(powers, way * reach, 0));
    }
  };
  return { places, order, moved, running };
}

/** The product of a few floats, which stays in range on the way. */
function productOf(...factors: Scaled[]): Tensor {
  return timesPowerOfTwo(...factors.map(normalized).reduce(([a, p], [b, q]) => [a.mul(b), p.add(q)]));
}

/** The gradient of grouped products for `src`. It takes the cells on each side, as dividing would fail at a zero. */
export function productPullback(grad: Tensor, x: Tensor, dim: number, index: Tensor, src: Tensor): Tensor {
  const { places, order, running } = runsOf("mul", 1, x, dim, index, src);
  const others = productOf([grad.gather(dim, places)], [x.gather(dim, places)], running(1, true), running(-1, true));
  return others.scatter(dim, order, others);
}

/** Merges `x` with the cells of `src` that `index` sends to it. Those two have one shape, with no size of 0. */
export function mergeGroups(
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
  if (merge === "mul" || !isOnHost(x) || !sameList(shape, replaced(index.shape, dim, size))) {
    const { places, moved, running } = runsOf(merge, identity, x, dim, index, src);
    const [own, [runs, powers]] = [x.gather(dim, places), running(1)];
    const totals = powers ? productOf([own], [runs, powers]) : runs[merge](own);
    // All but the last cell of each run go to a spare place.
    const targets = where(places.eq(moved(places, -1, -1)), size, places);
    return moved(moved(x, 0, 0, size + 1).scatter(dim, targets, totals), 0, 0, size);
  }
  const result = call.empty(shape, x.dtype);
  const items = (each: Tensor): Tensor => each.reshape([countOf(shape.slice(0, dim)), each.size(dim), -1]);
  mergeOnHost(call, [items(result)], [x, index, src].map(items), {
    scalars: [+(merge === "maximum")],
    faults: [`an index is out of range for dim ${dim}, of size ${size}; use ${-size} to ${size - 1}`],
  });
  return result;
}
