// Reductions of the cells that a scatter sends to one place.

import type { DType, Scalar } from "../core/dtypes.js";
import { DTYPES, isFloat, rangeOf } from "../core/dtypes.js";
import { promote } from "../core/promotion.js";
import type { Tensor } from "../core/tensor.js";
import { filled } from "./framework/fresh.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import { typed } from "./framework/widening.js";
import { type Merge, mergeGroups, productPullback } from "./lowering/grouped.js";
import { IndexedLoop } from "./lowering/indexed.js";
import { type Indices, indices } from "./lowering/indices.js";
import { headroom } from "./lowering/operands.js";

const GROUPS = { x: arg.tensor, dim: arg.integer, index: indices, src: arg.tensor };

/** The fraction of the gradient for each cell of `x` and of `src`. Those that equal their extreme divide it evenly. */
function shares(grad: Tensor, x: Tensor, dim: number, index: Tensor, src: Tensor, result: Tensor): Tensor[] {
  const [own, sent] = [x.eq(result), src.eq(result.gather(dim, index))];
  const share = grad.div(own.astype("int32").scatterAdd_(dim, index, sent.astype("int32")).clamp(1));
  return [share.where(own, 0), share.gather(dim, index).where(sent, 0)];
}

const MERGES = { prod: "mul", amax: "maximum", amin: "minimum" } as const;
const MERGING = { ...GROUPS, merge: arg.oneOf("maximum", "minimum", "mul"), identity: arg.scalar };

const merged: (x: Tensor, dim: number, index: Tensor, src: Tensor, merge: Merge, identity: Scalar) => Tensor =
  operation({
    name: "scatterReduce",
    positional: MERGING,
    run: ({ x, dim, index, src, merge, identity }, call) => mergeGroups(call, merge, identity, x, dim, index, src),
    gradient: Object.fromEntries(
      ["x", "src"].map((name, i) => [
        name,
        ({ x, dim, index, src, merge, result }: arg.Parsed<typeof MERGING> & { result: Tensor }) =>
          (grad: Tensor) => {
            if (merge !== "mul") return shares(grad, x, dim, index, src, result)[i];
            return name === "x" ? merged(grad, dim, index, src, merge, 1) : productPullback(grad, x, dim, index, src);
          },
      ]),
    ),
  });

/**
 * The options of {@link scatterReduce}.
 * @category Options
 */
export interface ScatterReduceOptions {
  /** Whether a cell's own value is combined with those that reach it; true by default. */
  readonly includeSelf?: boolean | undefined;
}

/**
 * Like {@link scatter}, but combines the values that reach a cell by their sum, product, mean, maximum or minimum. A
 * cell that no value reaches keeps its own. The mean of integers is rounded down.
 *
 * @example
 * ```ts
 * const [groups, scores] = [[0, 1, 0], sw.tensor([-4, 5, -2])];
 * console.log(sw.scatterReduce(sw.zeros([2]), 0, groups, scores, "amax", { includeSelf: false }).toArray()); // [-2, 5]
 * ```
 * @throws {@link TensorError} if an index is out of range, the ranks or dtypes differ, or `index` is longer than `src`,
 * or than `x` along another dim.
 * @category Indexing
 */
export const scatterReduce: <D extends DType>(
  x: Tensor<D>,
  dim: number,
  index: Indices,
  src: Tensor,
  reduce: "sum" | "prod" | "mean" | "amax" | "amin",
  options?: ScatterReduceOptions,
) => Tensor<D> = operation({
  name: "scatterReduce",
  positional: { ...GROUPS, reduce: arg.oneOf("sum", "prod", "mean", "amax", "amin") },
  options: { includeSelf: arg.optional(arg.flag, true) },
  inPlace: true,
  fuse: true,
  run({ x, dim: given, index, src, reduce, includeSelf }, call) {
    const loop = new IndexedLoop(call, x, given, index, false);
    const { dim, shape } = loop;
    loop.checkWithin("src", src);
    if (src.dtype !== x.dtype) call.refuse(`cannot write ${src.dtype} to ${x.dtype}; use astype`);
    if (index.numel === 0) return x.clone();
    const lift = (each: Tensor): Tensor => (each.ndim === 0 ? each.view([1]) : each);
    // Narrow dtypes compute in 32 bits, and integers in 64 where the sum of a mean could wrap.
    const mayWrap = reduce === "mean" && 256 ** DTYPES[x.dtype].bytes * (shape[dim] + 1) > 2 ** 31;
    const wide = promote(x.dtype, isFloat(x.dtype) ? "float32" : mayWrap ? "int64" : "int32");
    const widen = (each: Tensor): Tensor => typed(each, wide);
    const [whole, places] = [widen(lift(x)), lift(index)];
    const cells = widen(shape.reduce((part, size, d) => part.narrow(d, 0, size), lift(src)));
    const [least, greatest] = rangeOf(whole.dtype);
    const identity = { sum: 0, mean: 0, prod: 1, amax: least, amin: greatest }[reduce];
    const cleared = (each: Tensor): Tensor => (includeSelf ? each : each.scatter(dim, places, identity));
    const start = cleared(whole);
    let result: Tensor;
    if (reduce === "sum") result = start.scatterAdd(dim, places, cells);
    else if (reduce === "mean") {
      const counts = cleared(filled(call.op, whole.shape, "int32", 1)).scatterAdd(dim, places, 1);
      if (isFloat(x.dtype)) {
        const terms = shape[dim] + 1;
        const room = headroom(call.op, start, terms).minimum(headroom(call.op, cells, terms));
        result = start.mul(room).scatterAdd(dim, places, cells.mul(room)).div(counts).div(room);
      } else result = start.scatterAdd(dim, places, cells).div(counts, { roundingMode: "floor" });
    } else result = merged(start, dim, places, cells, MERGES[reduce], identity);
    return typed(result, x.dtype).view(x.layout.shape);
  },
});
