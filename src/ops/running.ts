// Running extremes and log-sum-exp along one dim.

import type { DType } from "../core/dtypes.js";
import { asFloat } from "../core/promotion.js";
import type { Tensor } from "../core/tensor.js";
import { type Expr, select } from "../kernels/expr.js";
import { resolveDim } from "../views/shape.js";
import { filled } from "./framework/fresh.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import type { Pullback } from "./framework/rules.js";
import type { Floated } from "./framework/types.js";
import { typed, widened } from "./framework/widening.js";
import { positions } from "./lowering/operands.js";
import { type Combine, prefixes } from "./lowering/prefix.js";
import type { Picked } from "./ordering.js";

const ALONG = { x: arg.tensor, dim: arg.integer };

/** @inline */
export type RunningExtreme = <D extends DType>(x: Tensor<D>, dim: number) => Picked<D>;

function runningExtreme(name: string, test: "ge" | "le"): RunningExtreme {
  const ordered = (x: Expr): Expr => (x.type === "bool" ? x.cast("int32") : x);
  const combine: Combine = (earlier, later) => {
    const takesLater = ordered(later[0])[test](ordered(earlier[0])).or(later[0].isNaN());
    return later.map((slot, i) => select(takesLater, slot, earlier[i]));
  };
  return operation({
    name,
    positional: ALONG,
    fuse: true,
    run({ x, dim: given }, call): Picked {
      const { shape } = x.layout;
      const dim = resolveDim(call.op, given, shape);
      if (x.ndim === 0) return { values: x.clone(), indices: filled(name, [], "int32", 0) };
      const [values, indices] = prefixes(call, combine, [x, positions(shape, dim)], dim);
      return { values, indices };
    },
    gradient: {
      x:
        ({ dim, result: { indices } }) =>
        (grad) =>
          filled(name, grad.shape, grad.dtype, 0).scatterAdd_(dim, indices, grad),
    },
  });
}

/**
 * The greatest value so far along `dim`, and the index at which it was last seen. After a NaN, every value is NaN.
 *
 * @example
 * ```ts
 * const { values, indices } = sw.cummax(sw.tensor([1, 3, 2, 3]), 0);
 * console.log(values.toArray(), indices.toArray()); // [1, 3, 3, 3] [0, 1, 1, 3]
 * ```
 * @throws {@link TensorError} if there is no such dim.
 * @category Reductions
 */
export const cummax: RunningExtreme = runningExtreme("cummax", "ge");

/**
 * The least value so far along `dim`, and the index at which it was last seen. After a NaN, every value is NaN.
 *
 * @example
 * ```ts
 * console.log(sw.cummin(sw.tensor([2, 3, 1]), 0).values.toArray()); // [2, 2, 1]
 * ```
 * @throws {@link TensorError} if there is no such dim.
 * @category Reductions
 */
export const cummin: RunningExtreme = runningExtreme("cummin", "le");

/** Adds two states `[peak, sum]`, each of which stands for `exp(peak)·(lead + sum)`. */
function addingExponentials(lead: number): Combine {
  return ([peak, sum], [laterPeak, laterSum]) => {
    const rises = peak.le(laterPeak);
    const decay = select(peak.eq(laterPeak), 1, peak.sub(laterPeak).abs().neg().apply("exp"));
    return [
      peak.max(laterPeak),
      select(rises, sum, laterSum)
        .add(lead)
        .mulAdd(decay, select(rises, laterSum, sum)),
    ];
  };
}

const [WEIGHTED, BESIDE_PEAK] = [0, 1].map(addingExponentials);

interface ShiftedSums {
  readonly values: Tensor;
  readonly peaks: Tensor;
}

/** The gradient for the weights of {@link shiftedSums}: the same scan, run backwards. */
function towardWeights({ x, dim, result: { peaks } }: { x: Tensor; dim: number; result: ShiftedSums }): Pullback {
  return (grad) => {
    const later = shiftedSums(peaks.neg().flip(dim), dim, grad.flip(dim)).values.flip(dim);
    // A finite peak gives a masked cell the share 0, and not NaN.
    return x.sub(peaks.nanToNum()).exp().mul(later);
  };
}

/**
 * The running maxima of `x`, which count as constants, and the running sums of `weights·exp(x − maximum)`. Without
 * weights the maximum's own term of 1 is left out, so that it does not swamp the others.
 */
const shiftedSums: (x: Tensor, dim: number, weights?: Tensor) => ShiftedSums = operation({
  name: "logcumsumexp",
  positional: { ...ALONG, weights: arg.optional(arg.tensor) },
  run({ x, dim, weights }, call): ShiftedSums {
    const sums = weights ?? filled(call.op, [], x.dtype, 0).expand(x.layout.shape);
    const [peaks, values] = prefixes(call, weights ? WEIGHTED : BESIDE_PEAK, [x, sums], dim);
    return { values, peaks };
  },
  gradient: {
    weights: (forward) => towardWeights(forward),
    x: (forward) => {
      const [pull, { weights = 1 }] = [towardWeights(forward), forward];
      return (grad) => pull(grad, 0).mul(weights);
    },
  },
});

/**
 * `log(cumsum(exp(x)))` along `dim`. Its intermediate values neither overflow nor underflow. Integers give floats.
 *
 * @example
 * ```ts
 * console.log(sw.logcumsumexp(sw.tensor([-1000, 1000]), 0).toArray()); // [-1000, 1000]
 * ```
 * @throws {@link TensorError} if there is no such dim.
 * @category Reductions
 */
export const logcumsumexp: <X extends Tensor>(x: X, dim: number) => Tensor<Floated<X>> = operation({
  name: "logcumsumexp",
  positional: ALONG,
  fuse: true,
  run({ x, dim: given }, call) {
    const [dtype, dim] = [asFloat(x.dtype), resolveDim(call.op, given, x.layout.shape)];
    if (x.ndim === 0) return typed(x, dtype).clone();
    const { values, peaks } = shiftedSums(widened(typed(x, dtype)), dim);
    return typed(values.log1p().add(peaks), dtype);
  },
});
