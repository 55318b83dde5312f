// Sorting, and picking cells by their rank.

import type { DType } from "../core/dtypes.js";
import { isFloat } from "../core/dtypes.js";
import type { Tensor } from "../core/tensor.js";
import { areSmall } from "../graph/replay.js";
import { memoize } from "../kernels/cache.js";
import { counter, load, select } from "../kernels/expr.js";
import { extremeFold, folded } from "../kernels/folds.js";
import type { ReduceProgram } from "../kernels/program.js";
import { defineProgram } from "../kernels/program.js";
import type { Shape } from "../views/shape.js";
import type { Call } from "./framework/call.js";
import { filled } from "./framework/fresh.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import type { Pullback } from "./framework/rules.js";
import type { KeepdimOptions } from "./framework/types.js";
import { Reduction } from "./lowering/reduction.js";
import { sorted } from "./lowering/sorting.js";

/**
 * Cells picked along a dim, and where along it they were.
 * @category Tensors
 */
export interface Picked<D extends DType = DType> {
  readonly values: Tensor<D>;
  readonly indices: Tensor<"int32">;
}

function unsorted({
  dim,
  result: { indices },
  shapes,
}: {
  dim: number;
  result: Picked;
  shapes: { x: Shape };
}): Pullback {
  return (grad) => filled("backward", shapes.x, grad.dtype, 0).scatter_(dim, indices, grad);
}

/**
 * The options of {@link sort} and {@link argsort}.
 * @category Options
 */
export interface SortOptions {
  /** Whether the greatest comes first. */
  readonly descending?: boolean | undefined;
}

const lastDim = arg.optional(arg.integer, -1);
const SORT = {
  positional: { x: arg.tensor, dim: lastDim },
  options: { descending: arg.optional(arg.flag, false) },
  fuse: ({ x }: { x: Tensor }) => areSmall([x]),
};

/**
 * The values in order along `dim`, by default the last, and where each came from. Equal values keep their order, and
 * NaN is greatest.
 *
 * @example
 * ```ts
 * const { values, indices } = sw.sort(sw.tensor([3, 1, 2]));
 * console.log(values.toArray(), indices.toArray()); // [1, 2, 3] [1, 2, 0]
 * ```
 * @throws {@link TensorError} if there is no such dim.
 * @category Statistics
 */
export const sort: {
  <D extends DType>(x: Tensor<D>, dim?: number, options?: SortOptions): Picked<D>;
  <D extends DType>(x: Tensor<D>, options: SortOptions): Picked<D>;
} = operation({
  name: "sort",
  ...SORT,
  run: ({ x, dim, descending }, call) => sorted(call, x, dim, descending),
  gradient: { x: (forward) => unsorted(forward) },
});

/**
 * The indices that {@link sort} gives.
 *
 * @example
 * ```ts
 * console.log(sw.argsort(sw.tensor([3, 1, 2]), { descending: true }).toArray()); // [0, 2, 1]
 * ```
 * @throws {@link TensorError} if there is no such dim.
 * @category Statistics
 */
export const argsort: {
  (x: Tensor, dim?: number, options?: SortOptions): Tensor<"int32">;
  (x: Tensor, options: SortOptions): Tensor<"int32">;
} = operation({
  name: "argsort",
  ...SORT,
  run: ({ x, dim, descending }, call) => sorted(call, x, dim, descending).indices,
  gradient: {},
});

/**
 * The options of {@link topk}.
 * @category Options
 */
export interface TopkOptions {
  /** Whether to take the greatest values, which is the default, or the least. */
  readonly largest?: boolean | undefined;
}

/**
 * The `k` greatest values along `dim`, by default the last, in order, and where each came from. Among equal values the
 * first is taken, and NaN counts as the greatest. `[..., n]` gives `[..., k]`.
 *
 * @example
 * ```ts
 * console.log(sw.topk(sw.tensor([3, 1, 4, 2]), 2).indices.toArray()); // [2, 0]
 * ```
 * @throws {@link TensorError} if there is no such dim, or it has fewer than `k` cells.
 * @category Statistics
 */
export const topk: {
  <D extends DType>(x: Tensor<D>, k: number, dim?: number, options?: TopkOptions): Picked<D>;
  <D extends DType>(x: Tensor<D>, k: number, options: TopkOptions): Picked<D>;
} = operation({
  name: "topk",
  positional: { x: arg.tensor, k: arg.atLeast(0), dim: lastDim },
  options: { largest: arg.optional(arg.flag, true) },
  fuse: SORT.fuse,
  run: ({ x, k, dim, largest }, call) => sorted(call, x, dim, largest, k),
  gradient: { x: (forward) => unsorted(forward) },
});

/** @inline */
export type Ranked = {
  <D extends DType>(x: Tensor<D>, dim: number, options?: KeepdimOptions): Picked<D>;
  <D extends DType>(x: Tensor<D>, dim?: undefined, options?: KeepdimOptions): Tensor<D>;
  <D extends DType>(x: Tensor<D>, options: KeepdimOptions): Tensor<D>;
};

/** `ofAll` gives the value among all cells, and `locate` its index along a dim, which it keeps. */
function ranked(
  name: string,
  ofAll: (x: Tensor) => Tensor,
  locate: (x: Tensor, dim: number, call: Call) => Tensor,
): Ranked {
  return operation({
    name,
    positional: { x: arg.tensor, dim: arg.optional(arg.integer) },
    options: { keepdim: arg.optional(arg.flag, false) },
    fuse: true,
    run({ x, dim, keepdim }, call): Tensor | Picked {
      const over = new Reduction(call.op, x.layout.shape, dim);
      if (dim === undefined) return keepdim ? over.kept(ofAll(x)) : ofAll(x);
      over.nonEmpty();
      const indices = locate(x, dim, call);
      const values = x.gather(dim, indices);
      return keepdim ? { values, indices } : { values: values.squeeze(dim), indices: indices.squeeze(dim) };
    },
  });
}

/**
 * The greatest value of `x`. Given `dim`, it returns `{ values, indices }` instead: the greatest values along that dim,
 * and where each first occurs. NaN counts as the greatest.
 *
 * @example
 * ```ts
 * const x = sw.tensor([[1, 5], [4, 2]]);
 * console.log(sw.max(x).item(), sw.max(x, 1).indices.toArray()); // 5 [1, 0]
 * ```
 * @throws {@link TensorError} if there is no such dim, or no cell to pick.
 * @category Reductions
 */
export const max: Ranked = ranked(
  "max",
  (x) => x.amax(),
  (x, dim) => x.argmax(dim, { keepdim: true }),
);

/**
 * The least value of `x`. Given `dim`, it returns `{ values, indices }` instead: the least values along that dim, and
 * where each first occurs. NaN counts as the least.
 *
 * @example
 * ```ts
 * const x = sw.tensor([[1, 5], [4, 2]]);
 * console.log(sw.min(x).item(), sw.min(x, 1).values.toArray()); // 1 [1, 2]
 * ```
 * @throws {@link TensorError} if there is no such dim, or no cell to pick.
 * @category Reductions
 */
export const min: Ranked = ranked(
  "min",
  (x) => x.amin(),
  (x, dim) => x.argmin(dim, { keepdim: true }),
);

/** From the values and the index of their middle one. The sign bit marks a NaN's index, so the least key is the answer. */
const middling = memoize((dtype: DType): ReduceProgram => {
  const [value, middle] = [load(0, dtype), load(1, "int32")];
  return defineProgram({
    kind: "reduce",
    inputs: [dtype, "int32"],
    outputs: ["int32"],
    element: [select(value.isNaN(), counter(0).or(-(2 ** 31)), middle)],
    fold: extremeFold("min", "int32"),
    finish: [folded(0, "int32").and(2 ** 31 - 1)],
  });
});

/** The index of the lower middle value along `dim`, or of the first NaN. */
function middleOf(x: Tensor, dim: number, call: Call): Tensor {
  if (x.ndim === 0) return x.argsort();
  const line = Reduction.line(call.op, x.layout.shape, dim);
  const middle = (line.count - 1) >> 1;
  const index = sorted(call, x, dim, false, middle + 1, true).indices.narrow(dim, middle, 1);
  if (!isFloat(x.dtype)) return index.clone();
  const result = call.empty(line.resultShape(true), "int32");
  call.launch({
    program: middling(x.dtype),
    shape: line.shape,
    inner: 1,
    inputs: [line.along(x), line.along(index.expand(x.shape))],
    outputs: [line.result(result)],
    counters: [line.position()],
  });
  return result;
}

/** Apart from `median`, since cells that equal the result share its gradient only where there is no dim. */
const medianOfAll: (x: Tensor) => Tensor = operation({
  name: "median",
  positional: { x: arg.tensor },
  run({ x }, call) {
    if (x.numel === 0 && isFloat(x.dtype)) return filled(call.op, [], x.dtype, NaN);
    new Reduction(call.op, x.layout.shape, undefined).nonEmpty();
    const flat = x.flatten();
    return flat.gather(0, middleOf(flat, 0, call)).view([]);
  },
  gradient: {
    x:
      ({ x, result }) =>
      (grad) => {
        const winners = x.eq(result).add(x.ne(x));
        return grad.div(winners.sum({ dtype: "int32" })).mul(winners);
      },
  },
});

/**
 * The middle value of `x`. Given `dim`, it returns `{ values, indices }` instead: the middle values along that dim, and
 * where they are. For an even count it takes the lower of the two middle values. Any NaN makes the result NaN.
 *
 * @example
 * ```ts
 * console.log(sw.median(sw.tensor([4, 1, 3, 2])).item()); // 2
 * ```
 * @throws {@link TensorError} if the dim is out of range or empty.
 * @category Statistics
 */
export const median: Ranked = ranked("median", medianOfAll, middleOf);
