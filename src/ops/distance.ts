// Squared distances between rows. Expanding the square into a matrix product would cancel away the distance of rows
// that are large and close, so the differences are taken first, in the gradient too.

import type { DType } from "../core/dtypes.js";
import { DTYPES } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import { asFloat, promote } from "../core/promotion.js";
import type { Tensor } from "../core/tensor.js";
import { memoize } from "../kernels/cache.js";
import { load, scalar, toValue } from "../kernels/expr.js";
import { folded, sumFold } from "../kernels/folds.js";
import type { ReduceProgram } from "../kernels/program.js";
import { defineProgram } from "../kernels/program.js";
import { countOf, upTo } from "../views/shape.js";
import type { Call } from "./framework/call.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import type { Floated } from "./framework/types.js";
import { Reduction } from "./lowering/reduction.js";

/** With so many rows to meet, the others are worth copying so that vectors can run across them. */
const TRANSPOSED_ROWS = 16;
/** Vectors run as well along a row of this length. */
const LONG_ROW = 64;

/** A kernel takes so many parts of `a` side by side, so that one load from `b` serves them all. */
const PARTS = 2;
const LEAST_CELLS_IN_PARTS = 2 ** 15;

/** For each part, sums its differences from input 0, each times itself or times that part's weights. */
const summing = memoize((dtype: DType, parts: number, isWeighted: boolean): ReduceProgram => {
  const type = DTYPES[dtype].valueType;
  const each = upTo(parts);
  return defineProgram({
    kind: "reduce",
    inputs: Array(1 + parts * (isWeighted ? 2 : 1)).fill(dtype),
    outputs: each.map(() => dtype),
    element: each.map((part) => {
      const difference = load(1 + part, dtype).sub(load(0, dtype));
      return difference.mul(isWeighted ? load(1 + parts + part, dtype) : difference);
    }),
    fold: sumFold(...each.map(() => type)),
    finish: each.map((part) => folded(part, type).mul(scalar(0, type))),
  });
});

/** `gain` times the sum over one dim of the loop `[rows of a, rows of b, columns]`. */
function sumDifferences(call: Call, dim: number, gain: number, a: Tensor, b: Tensor, weights?: Tensor): Tensor {
  const rows = a.size(0);
  const result = call.empty([rows, b.size(2 - dim)], a.dtype);
  const launch = (start: number, length: number, parts: number): void => {
    const over = new Reduction(call.op, [length, ...b.layout.shape], dim);
    const partsOf = (x: Tensor): Tensor[] => upTo(parts).map((part) => x.narrow(0, start + part * length, length));
    const inputs = [b, ...partsOf(a.unsqueeze(1)), ...(weights ? partsOf(weights.unsqueeze(2)) : [])];
    call.launch({
      program: summing(a.dtype, parts, weights !== undefined),
      shape: over.shape,
      inner: 1,
      inputs: inputs.map((input) => over.along(input)),
      outputs: partsOf(result).map((part) => over.result(part)),
      scalars: [toValue(gain, DTYPES[a.dtype].valueType)],
    });
  };
  const length = rows * b.numel < LEAST_CELLS_IN_PARTS ? 0 : Math.floor(rows / PARTS);
  if (length > 0) launch(0, length, PARTS);
  launch(PARTS * length, rows - PARTS * length, 1);
  return result;
}

type OfRows<More extends unknown[]> = (a: Tensor, b: Tensor, gain: number, ...more: More) => Tensor;
const ROWS = { a: arg.tensor, b: arg.tensor, gain: arg.number };

/** `gain · Σⱼ weights[i, j]·(a[i] − b[j])`. */
const pull: OfRows<[weights: Tensor]> = operation({
  name: "match",
  positional: { ...ROWS, weights: arg.tensor },
  run: ({ a, b, gain, weights }, call) => sumDifferences(call, 1, gain, a, b, weights),
  gradient: {
    a:
      ({ weights, gain }) =>
      (grad) =>
        grad.mul(weights.sum(1, { keepdim: true })).mul(gain),
    b:
      ({ weights, gain }) =>
      (grad) =>
        weights.T.mm(grad).mul(-gain),
    weights:
      ({ a, b, gain }) =>
      (grad) =>
        grad.mul(a).sum(1, { keepdim: true }).sub(grad.mm(b.T)).mul(gain),
  },
});

const distances: OfRows<[]> = operation({
  name: "match",
  positional: ROWS,
  run({ a, b, gain }, call) {
    const isWide = Math.min(a.size(0), b.size(0)) >= TRANSPOSED_ROWS && a.size(1) < LONG_ROW;
    return sumDifferences(call, 2, gain, a, isWide ? b.T.contiguous().T : b);
  },
  gradient: {
    a:
      ({ a, b, gain }) =>
      (grad) =>
        pull(a, b, 2 * gain, grad),
    b:
      ({ a, b, gain }) =>
      (grad) =>
        pull(b, a, 2 * gain, grad.T),
  },
});

/**
 * The options of {@link match}.
 * @category Options
 */
export interface MatchOptions {
  /** Multiplies every distance; 1 by default. */
  readonly gain?: number | undefined;
}

/**
 * The squared distance between each row of `x` and each row of `other`, times `gain`, as floats. `[m, ...]` and
 * `[n, ...]` give `[m, n]`, where a row is all the dims after the first. It stays accurate for rows that are large and
 * close together.
 *
 * @example
 * ```ts
 * const points = sw.tensor([[0, 0], [1, 2]]);
 * console.log(sw.match(points, sw.tensor([[1, 0], [3, 4]])).toArray()); // [[1, 25], [4, 8]]
 * ```
 * @throws {@link TensorError} if a rank is 0, or the rows of the two differ in their number of cells.
 * @category Products
 */
export const match: <X extends Tensor, Y extends Tensor>(
  x: X,
  other: Y,
  options?: MatchOptions,
) => Tensor<Floated<X | Y>> = operation({
  name: "match",
  positional: { x: arg.tensor, other: arg.tensor },
  options: { gain: arg.optional(arg.number, 1) },
  fuse: true,
  run({ x, other, gain }, call) {
    const [columns, others] = [x, other].map(({ layout }) => countOf(layout.shape.slice(1)));
    if (x.ndim === 0 || other.ndim === 0 || columns !== others)
      call.refuse(
        `cannot match the rows of ${show(x.shape)} with those of ${show(other.shape)}; give rows of one size`,
      );
    const dtype = asFloat(promote(x.dtype, other.dtype));
    const rowsOf = (tensor: Tensor): Tensor => tensor.astype(dtype).reshape([tensor.size(0), columns]);
    return distances(rowsOf(x), rowsOf(other), gain);
  },
});
