// The distinct values of a tensor, by sorting it and marking where a run of equal values starts.

import type { DType } from "../core/dtypes.js";
import type { Tensor } from "../core/tensor.js";
import { countOf, resolveRealDim } from "../views/shape.js";
import { filled } from "./framework/fresh.js";
import { published } from "./framework/methods.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import { ranksOf, whenMarked } from "./lowering/marks.js";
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

/** Sorts the rows of a matrix: where in that order each run starts, the order itself, and each row's run. */
const runsOf: (rows: Tensor) => Tensor[] = operation({
  name: "unique",
  positional: { rows: arg.tensor },
  fuse: true,
  run({ rows }, { op }) {
    const [count, width] = rows.layout.shape;
    // Stable sorts, from the last column to the first, put whole rows in order.
    let order = width > 0 ? rows.select(1, -1).argsort() : arange(count, { dtype: "int32" });
    for (let column = width - 2; column >= 0; column--) order = order.index(rows.index(order, column).argsort());
    const sorted = rows.index(order);
    const starts = filled(op, [count], "bool", true);
    starts.slice("1:").copy_(sorted.slice("1:").ne(sorted.slice(":-1")).any(1));
    return [starts, order, filled(op, [count], "int32", 0).scatter_(0, order, ranksOf(starts).sub_(1))];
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
 * @throws {@link TensorError} if there is no such dim, and inside `compile`.
 * @category Statistics
 */
export const unique: <D extends DType>(x: Tensor<D>, dim?: number) => Promise<Unique<D>> = published(
  { name: "unique", parameters: ["x", "dim"] },
  async (x: Tensor, dim?: unknown, extra?: unknown) => {
    const op = "unique";
    const { shape } = arg.tensor(op, "x", x).layout;
    arg.checkNoMore(op, extra);
    const along = dim === undefined ? 0 : resolveRealDim(op, dim, shape);
    return whenMarked(
      op,
      () => {
        const whole = dim === undefined ? x.detach().flatten() : x.detach();
        const [count, ...others] = whole.movedim(along, 0).shape;
        const [starts, order, inverse] = runsOf(whole.movedim(along, 0).reshape([count, countOf(others)]));
        return [[starts], [whole, order, inverse]];
      },
      ([starts], [whole, order, inverse]) => {
        const indices = order.indexSelect(0, starts);
        const counts = starts.pad([0, 1], { value: order.numel }).narrow(0, 1, starts.numel).sub(starts);
        const values = whole.indexSelect(along, indices);
        return { values, inverse: inverse.view(dim === undefined ? shape : [order.numel]), counts, indices };
      },
    );
  },
);
