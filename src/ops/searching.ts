// Finding where values belong in a sorted row.

import { show } from "../core/errors.js";
import type { Tensor } from "../core/tensor.js";
import { sameList } from "../views/shape.js";
import type { Call } from "./framework/call.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import { bisect } from "./lowering/bisection.js";
import { asTensor, type Values, values } from "./lowering/operands.js";

/**
 * The options of {@link searchsorted} and {@link bucketize}.
 * @category Options
 */
export interface SearchOptions {
  /** Whether a value goes after those that equal it. By default it goes before them. */
  readonly right?: boolean | undefined;
}

/** @inline */
export type Search = (x: Tensor, other: Values, options?: SearchOptions) => Tensor<"int32">;

const SEARCH = { positional: { x: arg.tensor, other: values }, gradient: {} };
const off = arg.optional(arg.flag, false);

function search(call: Call, sorted: Tensor, x: Tensor, right: boolean): Tensor {
  if (sorted.ndim !== 1 && (sorted.ndim === 0 || !sameList(sorted.shape.slice(0, -1), x.shape.slice(0, -1)))) {
    call.refuse(`cannot look for ${show(x.shape)} in ${show(sorted.shape)}; give one sorted row, or one for each row`);
  }
  return bisect(call, right ? "right" : "left", sorted, x);
}

/**
 * For each value of `other`, the index at which inserting it would keep `x` sorted. `x` must be sorted along its last
 * dim, as by {@link sort}. It is `[n]` with `other` of any shape, or `[..., n]` with `other` of `[..., m]`. The result
 * has the shape of `other`.
 *
 * @example
 * ```ts
 * console.log(sw.searchsorted(sw.tensor([1, 3, 5]), [0, 3, 4]).toArray()); // [0, 1, 2]
 * ```
 * @throws {@link TensorError} if the sorted tensor is not a vector, and its leading dims differ from those of the
 * values.
 * @category Statistics
 */
export const searchsorted: Search = operation({
  name: "searchsorted",
  ...SEARCH,
  options: { right: off },
  repeatable: true,
  run: ({ x, other, right }, call) => search(call, x, asTensor(call.op, other, x), right),
});

/**
 * For each cell of `x`, the index of its bucket among the ascending boundaries `other`. It is {@link searchsorted} with
 * its arguments swapped, and the result has the shape of `x`.
 *
 * @example
 * ```ts
 * console.log(sw.bucketize(sw.tensor([0, 3, 9]), [1, 3, 5], { right: true }).toArray()); // [0, 2, 3]
 * ```
 * @throws {@link TensorError} if the sorted tensor is not a vector, and its leading dims differ from those of the
 * values.
 * @category Statistics
 */
export const bucketize: Search = operation({
  name: "bucketize",
  ...SEARCH,
  options: { right: off },
  repeatable: true,
  run: ({ x, other, right }, call) => search(call, asTensor(call.op, other, x), x, right),
});

/**
 * The options of {@link isin}.
 * @category Options
 */
export interface IsinOptions {
  /** Whether to mark the cells that are not found. */
  readonly invert?: boolean | undefined;
}

/**
 * For each cell of `x`, whether it equals any cell of `other`. NaN equals nothing.
 *
 * @example
 * ```ts
 * console.log(sw.isin(sw.tensor([1, 2, 3]), [3, 1]).toArray()); // [true, false, true]
 * ```
 * @throws {@link TensorError} if the tensors are on different backends.
 * @category Statistics
 */
export const isin: (x: Tensor, other: Values, options?: IsinOptions) => Tensor<"bool"> = operation({
  name: "isin",
  ...SEARCH,
  options: { invert: off },
  fuse: true,
  run({ x, other, invert }, call) {
    const found = bisect(call, "found", asTensor(call.op, other, x).flatten().sort().values, x);
    return invert ? found.logicalNot() : found;
  },
});
