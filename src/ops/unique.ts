// The distinct values of a tensor, by sorting it and marking where a run of equal values starts.

import type { DType } from "../core/dtypes.js";
import type { Tensor } from "../core/tensor.js";
import { areSmall } from "../graph/replay.js";
import { countOf, resolveRealDim } from "../views/shape.js";
import { published } from "./framework/methods.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import { positionsOf, ranksOf, whenCounted } from "./lowering/marks.js";
import { arange } from "./ranges.js";

/**
 * What {@link unique} finds.
 * @category Tensors
 */
export interface Unique<D extends DType = DType> {
  /** The distinct values, in ascending order. */
  readonly values: Tensor<D>;
  /** For each cell or slice of the input, its place in `values`. */
  readonly inverse: Tensor<"int32">;
  /** How often each of `values` occurs. */
  readonly counts: Tensor<"int32">;
  /** Where each of `values` first occurs. */
  readonly indices: Tensor<"int32">;
}

const optionalDim = arg.optional(arg.integer);

/** Sorts the cells, or the slices along `dim`: the ranks of the runs' starts, the order, and each item's run. */
const runsOf: (x: Tensor, dim?: number) => Tensor[] = operation({
  name: "unique",
  positional: { x: arg.tensor, dim: optionalDim },
  fuse: true,
  run({ x, dim }, call) {
    const items = dim === undefined ? x.flatten() : x.movedim(resolveRealDim(call.op, dim, x.shape), 0);
    const [count, ...others] = items.shape;
    const rows = items.reshape([count, countOf(others)]);
    const width = rows.size(1);
    const last = width > 0 ? rows.select(1, -1).sort() : undefined;
    let order = last?.indices ?? arange(count, { dtype: "int32" });
    // Stable sorts, from the last column to the first, put whole rows in order.
    for (let column = width - 2; column >= 0; column--) order = order.index(rows.index(order, column).argsort());
    const sorted = last && width === 1 ? last.values : rows.index(order);
    const differs = sorted.slice("1:").ne(sorted.slice(":-1"));
    const starts = (width === 1 ? differs : differs.any(1)).pad([Math.min(count, 1), 0], { value: true });
    const ranks = ranksOf(starts);
    const inverse = call.empty([count], "int32").scatter_(0, order, ranks.sub(1));
    return [ranks, order, dim === undefined ? inverse.view(x.shape) : inverse];
  },
});

/** The first item of each of `count` runs, the length of the run, and where that item lies. */
const firstsOf: (x: Tensor, order: Tensor, ranks: Tensor, count: number, dim?: number) => Tensor[] = operation({
  name: "unique",
  positional: { x: arg.tensor, order: arg.tensor, ranks: arg.tensor, count: arg.integer, dim: optionalDim },
  fuse: ({ x }) => areSmall([x]),
  run({ x, order, ranks, count, dim }, { op }) {
    const starts = positionsOf(op, ranks, count);
    const indices = order.indexSelect(0, starts);
    const ends = starts.pad([0, 1], { value: order.numel }).slice("1:");
    return [(dim === undefined ? x.flatten() : x).indexSelect(dim ?? 0, indices), ends.sub(starts), indices];
  },
});

/**
 * The distinct values of `x` or, given `dim`, its distinct slices along that dim. As in PyTorch, no NaN equals another,
 * and there is no gradient. It is a promise because its shape depends on the values, which are taken at the call.
 *
 * @example
 * ```ts
 * const { values, inverse, counts } = await sw.unique(sw.tensor([7, 2, 7]));
 * console.log(values.toArray(), inverse.toArray(), counts.toArray()); // [2, 7] [1, 0, 1] [1, 2]
 * ```
 * @throws {@link TensorError} if there is no such dim, and while a function is traced, as under `vmap`.
 * @category Statistics
 */
export const unique: <D extends DType>(x: Tensor<D>, dim?: number) => Promise<Unique<D>> = published(
  { name: "unique", parameters: ["x", "dim"] },
  (x: Tensor, dim?: number, extra?: unknown) =>
    whenCounted(
      "unique",
      () => {
        arg.checkNoMore("unique", extra);
        const detached = arg.tensor("unique", "x", x).detach();
        const [ranks, order, inverse] = runsOf(detached, dim);
        return [[ranks], [detached, order, inverse]];
      },
      ([ranks], [count], [detached, order, inverse]) => {
        const [values, counts, indices] = firstsOf(detached, order, ranks, count, dim);
        return { values, inverse: inverse.detach(), counts, indices };
      },
    ),
);
