// Sums, means and counts that pass over NaN or zero.

import type { DType } from "../core/dtypes.js";
import type { Tensor } from "../core/tensor.js";
import { memoize } from "../kernels/cache.js";
import { load, select } from "../kernels/expr.js";
import { folded, sumFold } from "../kernels/folds.js";
import { defineProgram, type ReduceProgram } from "../kernels/program.js";
import { scaledMean, scaledTerms } from "../kernels/scaled.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import type { Chosen, Dims, DTypeOptions, KeepdimOptions, Totalled } from "./framework/types.js";
import { floats, typed } from "./framework/widening.js";
import { Reduction } from "./lowering/reduction.js";

const OVER_DIMS = { x: arg.tensor, dim: arg.optional(arg.dims) };
const keepdim = arg.optional(arg.flag, false);
const TOTAL = { positional: OVER_DIMS, options: { keepdim, dtype: arg.optional(arg.dtype) }, fuse: true };

/** @inline */
export type NanTotal = {
  <X extends Tensor, E extends DType = Totalled<X>>(
    x: X,
    dim?: Dims,
    options?: KeepdimOptions & DTypeOptions<E>,
  ): Tensor<Chosen<E>>;
  <X extends Tensor, E extends DType = Totalled<X>>(x: X, options: KeepdimOptions & DTypeOptions<E>): Tensor<Chosen<E>>;
};

/**
 * {@link sum}, with NaN taken as 0.
 *
 * @example
 * ```ts
 * console.log(sw.nansum(sw.tensor([1, NaN, 2])).item()); // 3
 * ```
 * @throws {@link TensorError} if a dim is out of range or repeated.
 * @category Reductions
 */
export const nansum: NanTotal = operation({
  name: "nansum",
  ...TOTAL,
  run: ({ x, dim, keepdim, dtype }) => x.where(x.eq(x), false).sum(dim, { keepdim, dtype }),
});

const averaging = memoize((dtype: DType): ReduceProgram => {
  const x = load(0, dtype);
  return defineProgram({
    kind: "reduce",
    inputs: [dtype],
    outputs: [dtype],
    element: [...scaledTerms(select(x.eq(x), x, 0)), select(x.eq(x), x.like(1), 0)],
    fold: sumFold(x.type, x.type, x.type),
    finish: [scaledMean(folded(2, x.type))],
  });
});

/**
 * {@link mean} of the values that are not NaN. It is NaN only where all values are.
 *
 * @example
 * ```ts
 * console.log(sw.nanmean(sw.tensor([1, NaN, 2])).item()); // 1.5
 * ```
 * @throws {@link TensorError} if a dim is out of range or repeated, or neither `x` nor `dtype` is a float.
 * @category Reductions
 */
export const nanmean: NanTotal = operation({
  name: "nanmean",
  ...TOTAL,
  fuse: false,
  repeatable: true,
  run({ x, dim, keepdim, dtype = x.dtype }, call) {
    const cells = floats(call.op, "x", typed(x, dtype));
    const over = new Reduction(call.op, x.layout.shape, dim);
    const result = call.empty(over.resultShape(keepdim), dtype);
    const [inputs, outputs] = [[over.along(cells)], [over.result(result)]];
    call.launch({ program: averaging(dtype), shape: over.shape, inner: over.dims.length, inputs, outputs });
    return result;
  },
  gradient: {
    x:
      ({ x, dim }) =>
      (grad) => {
        const isNumber = x.eq(x);
        const counts = isNumber.sum(dim, { keepdim: true, dtype: "int32" });
        return grad.reshape(counts.shape).div(counts.clamp(1)).where(isNumber, 0);
      },
  },
});

/**
 * How many cells are not zero over `dim`, by default over all dims. NaN counts as nonzero.
 *
 * @example
 * ```ts
 * console.log(sw.countNonzero(sw.tensor([[0, 5], [7, 1]]), 1).toArray()); // [1, 2]
 * ```
 * @throws {@link TensorError} if a dim is out of range or repeated.
 * @category Reductions
 */
export const countNonzero: {
  (x: Tensor, dim?: Dims, options?: KeepdimOptions): Tensor<"int64">;
  (x: Tensor, options: KeepdimOptions): Tensor<"int64">;
} = operation({
  name: "countNonzero",
  ...TOTAL,
  options: { keepdim },
  run: ({ x, dim, keepdim }) => x.ne(0).sum(dim, { keepdim }),
  gradient: {},
});
