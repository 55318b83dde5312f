// Binary search as one map. Its steps are written out and have no branch, so many searches run side by side.

import { operandOf } from "../../core/dispatch.js";
import type { DType } from "../../core/dtypes.js";
import { promote } from "../../core/promotion.js";
import type { Tensor } from "../../core/tensor.js";
import { memoize } from "../../kernels/cache.js";
import { convert } from "../../kernels/conversions.js";
import { type Expr, load, scalar, select } from "../../kernels/expr.js";
import { defineProgram, type MapProgram } from "../../kernels/program.js";
import { type Call, stepping } from "../framework/call.js";
import { fractionOf } from "./interpolation.js";

/** The sorted row that a search looks in, and the value that it looks for. */
interface Row {
  readonly value: Expr;
  readonly length: Expr;
  /** The greatest power of two that is at most the length. */
  readonly half: number;
  cell(index: Expr): Expr;
}

/** How many cells `goesBefore` holds for. After the first probe a power of two of answers is left, all in range. */
function count({ length, half, cell }: Row, goesBefore: (cell: Expr) => Expr): Expr {
  let found = select(goesBefore(cell(length.like(half - 1))), length.sub(half - 1), 0);
  for (let step = half / 2; step >= 1; step /= 2) {
    found = found.add(select(goesBefore(cell(found.add(step - 1))), found.like(step), 0));
  }
  return found;
}

/** The number of the bin between the row's edges, from 1, where `below` edges are at most the value. Outside it is 0. */
function binOf({ value, length, cell }: Row, below: Expr): Expr {
  return select(value.le(cell(length.sub(1))), below.min(length.sub(1)), 0);
}

/** What a search can give. NaN is greatest. */
const SEARCHES = {
  left: (row: Row): Expr => count(row, (cell) => row.value.le(cell).or(cell.isNaN()).not()),
  right: (row: Row): Expr =>
    select(
      row.value.isNaN(),
      row.length,
      count(row, (cell) => cell.le(row.value)),
    ),
  found(row: Row): Expr {
    const place = count(row, (cell) => cell.lt(row.value));
    return row.cell(place.min(row.length.sub(1))).eq(row.value);
  },
  bin: (row: Row): Expr => binOf(row, SEARCHES.right(row)),
  /** Among equal bins, a division is at most one out, and the edges beside its answer decide. */
  evenBin(row: Row): Expr {
    const { value, length, cell } = row;
    const bins = length.sub(1);
    const guess = fractionOf(value, cell(bins.like(0)), cell(bins))
      .mul(bins.cast(value.type))
      .cast("int32");
    const reaches = (edge: Expr): Expr => cell(edge).le(value).cast("int32");
    return binOf(row, guess.add(reaches(guess)).add(reaches(guess.add(1))));
  },
};

export type SearchKind = keyof typeof SEARCHES;

const searching = memoize((kind: SearchKind, sorted: DType, given: DType, half: number): MapProgram => {
  const joint = promote(sorted, given);
  const dtype = joint === "bool" ? "int32" : joint;
  const result = SEARCHES[kind]({
    value: convert(load(1, given), given, dtype),
    length: scalar(0, "int32"),
    half,
    cell: (index) => convert(load(0, sorted, [index]), sorted, dtype),
  });
  return defineProgram({ kind: "map", inputs: [sorted, given], outputs: [result.type], values: [result] });
});

/** Looks for each cell of `x` in `sorted`, which is one row, or one for each row of `x`. */
export function bisect(call: Call, kind: SearchKind, sorted: Tensor, x: Tensor): Tensor {
  const [length, last, { shape }] = [sorted.size(-1), sorted.ndim - 1, x.layout];
  const result = call.empty(shape, kind === "found" ? "bool" : "int32");
  if (length === 0) return result.zero_();
  const strides = shape.map((_, d) => (d < last ? sorted.layout.strides[d] : 0));
  call.launch({
    program: searching(kind, sorted.dtype, x.dtype, 2 ** (31 - Math.clz32(length))),
    shape,
    inputs: [stepping(sorted, strides, [last]), operandOf(x)],
    outputs: [operandOf(result)],
    scalars: [length],
  });
  return result;
}
