// Applies taps to the last dims of a tensor, one dim after another.

import { keepStored } from "../../core/context.js";
import { isFloat } from "../../core/dtypes.js";
import type { Tensor } from "../../core/tensor.js";
import { defineRoutine } from "../../extend/routine.js";
import { tensor } from "../../ops/creation.js";
import { operation } from "../../ops/framework/operation.js";
import * as arg from "../../ops/framework/parsers.js";
import { typed, widened } from "../../ops/framework/widening.js";
import { BAND_ROWS, resamplePlanes } from "./planes.js";
import type { Axis, Filter } from "./taps.js";
import { tapsOf } from "./taps.js";

/** Up to so many taps are terms of one map, and more are a reduction. */
const FEW_TAPS = 4;

/** `dim` counts from the end, and the tables are `[cells, taps]`. */
const blendAlong: (x: Tensor, dim: number, places: Tensor, weights: Tensor) => Tensor = operation({
  name: "resample",
  positional: { x: arg.tensor, dim: arg.integer, places: arg.tensor, weights: arg.tensor },
  fuse: true,
  run({ x, dim, places, weights }) {
    const [cells, taps] = places.shape;
    const factors = weights.T.reshape([taps, cells, ...Array<number>(-dim - 1).fill(1)]);
    if (taps > FEW_TAPS)
      return x
        .indexSelect(dim, places.T.flatten())
        .unflatten(dim, [taps, cells])
        .mul(factors)
        .sum(dim - 1);
    const terms = places.unbind(1).map((each, k) => x.indexSelect(dim, each).mul(factors.select(0, k)));
    return terms.reduce((a, b) => a.add(b));
  },
});

const blendPlanes = defineRoutine({
  name: "resample",
  inputs: { x: 2, rows: 2, rowWeights: 2, columns: 2, columnWeights: 2 },
  dense: ["x", "rows", "rowWeights", "columns", "columnWeights"],
  results: ({ x, rows, columns }) => ({ result: { shape: [rows.shape[0], columns.shape[0]], dtype: x.dtype } }),
  decompose({ x, rows, rowWeights, columns, columnWeights }) {
    const between = blendAlong(x, -2, rows, rowWeights);
    // Fused, every tap across would repeat all those down.
    keepStored(between.storage);
    return blendAlong(between, -1, columns, columnWeights);
  },
  backends: {
    wasm: {
      accepts: ({ x, rows, columns }) =>
        x.dtype === "float32" && Math.min(rows.shape[0], columns.shape[0]) >= BAND_ROWS,
      run: resamplePlanes,
    },
  },
});

/** `x` with each of its last dims resampled as its axis says. Call it inside an operation. */
export function resample(x: Tensor, filter: Filter, axes: readonly Axis[]): Tensor {
  const all = axes.map((axis) => tapsOf(filter, axis));
  const places = all.map(({ places, count }) => tensor(places, { shape: [-1, count] }));
  if (filter === "nearest" || filter === "nearest-exact") {
    // Rows are copied whole, so they go last.
    return places.reduceRight((y, each, d) => y.indexSelect(d - axes.length, each.flatten()), x);
  }
  let y = isFloat(x.dtype) ? widened(x) : x.astype("float32");
  const weights = all.map(({ weights, count }) => tensor(weights, { shape: [-1, count], dtype: y.dtype }));
  const first = axes.length - 2;
  if (first >= 0) y = blendPlanes(y, places[first], weights[first], places[first + 1], weights[first + 1]);
  if (first !== 0) y = blendAlong(y, -axes.length, places[0], weights[0]);
  return typed(isFloat(x.dtype) ? y : y.round(), x.dtype);
}
