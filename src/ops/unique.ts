// The distinct values of a tensor: by sorting it and marking where a run of equal values starts, or by counting.

import { endCapture } from "../core/context.js";
import { type DType, isFloat } from "../core/dtypes.js";
import { promote } from "../core/promotion.js";
import { keep, scope } from "../core/scope.js";
import type { Tensor } from "../core/tensor.js";
import { areSmall } from "../graph/replay.js";
import { countOf, resolveRealDim } from "../views/shape.js";
import { published } from "./framework/methods.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import { typed } from "./framework/widening.js";
import { countMarks, positionsOf, ranksOf, whenCounted } from "./lowering/marks.js";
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

/** Integers from a short range need no sort on `wasm`. */
function tallied(x: Tensor): Unique | undefined {
  if (isFloat(x.dtype) || x.backend !== "wasm") return undefined;
  const wide = typed(x.flatten(), promote(x.dtype, "int32"));
  const least = wide.amin();
  const span = wide.amax().astype("float64").sub(least).item() as number;
  if (span >= x.numel) return undefined;
  const places = wide.sub(least);
  const tallies = places.bincount();
  const ranks = ranksOf(tallies.gt(0));
  const present = positionsOf("unique", ranks, countMarks("unique", ranks));
  // The last of colliding stores wins, which other backends do not promise.
  const backwards = arange(x.numel - 1, -1, -1, { dtype: "int32" });
  const firsts = ranks.scatter(0, places.flip(0), backwards);
  const indices = firsts.take(present);
  const inverse = ranks.sub(1).take(places).view(x.shape);
  return { values: x.take(indices), inverse, counts: tallies.take(present).astype("int32"), indices };
}

/**
 * The distinct values of `x` or, given `dim`, its distinct slices along that dim. As in PyTorch, no NaN equals another,
 * and there is no gradient. It returns a promise, because the result's shape depends on the values. Later writes to `x`
 * do not change the result.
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
  async (x: Tensor, dim?: number, extra?: unknown) => {
    endCapture("unique");
    arg.checkNoMore("unique", extra);
    arg.tensor("unique", "x", x);
    const counted = dim === undefined && !areSmall([x]) && scope(() => keep(tallied(x)));
    if (counted) return counted;
    return whenCounted(
      "unique",
      () => {
        const detached = x.detach();
        const [ranks, order, inverse] = runsOf(detached, dim);
        return [[ranks], [detached, order, inverse]];
      },
      ([ranks], [count], [detached, order, inverse]) => {
        const [values, counts, indices] = firstsOf(detached, order, ranks, count, dim);
        return { values, inverse: inverse.detach(), counts, indices };
      },
    );
  },
);
