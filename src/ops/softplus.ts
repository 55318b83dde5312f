import type { DType } from "../core/dtypes.js";
import { asFloat } from "../core/promotion.js";
import type { Tensor } from "../core/tensor.js";
import { select } from "../kernels/expr.js";
import { where } from "./comparison.js";
import { elementwise } from "./framework/elementwise.js";
import type { AnyOperand } from "./framework/formula.js";
import { scaled } from "./framework/rules.js";
import type { Chosen, Floated, OutOptions } from "./framework/types.js";

/**
 * The options of {@link softplus}.
 * @category Options
 */
export interface SoftplusOptions<E extends DType = DType> extends OutOptions<E> {
  /** How sharp the bend is; 1 by default. */
  readonly beta?: number | undefined;
  /** Where `beta·x` exceeds this, the result is `x`. By default there is none, since nothing overflows. */
  readonly threshold?: number | undefined;
}

/**
 * `log(1 + exp(beta·x)) / beta`. Its intermediate values do not overflow. Integers give floats.
 *
 * @example
 * ```ts
 * console.log(sw.softplus(sw.tensor([-Infinity, 1000])).toArray()); // [0, 1000]
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const softplus: <X extends AnyOperand, E extends DType = Floated<X>>(
  x: X,
  options?: SoftplusOptions<E>,
) => Tensor<Chosen<E>> = elementwise({
  name: "softplus",
  operands: ["x"],
  factors: ["beta", "threshold"],
  inPlace: true,
  dtype: asFloat,
  formula({ x, beta, threshold }) {
    const sharp = beta ? x.mul(beta) : x;
    const bend = sharp.abs().neg().apply("exp").apply("log1p");
    const smooth = select(sharp.gt(0), x, 0).add(beta ? bend.div(beta) : bend);
    return threshold ? select(sharp.gt(threshold), x, smooth) : smooth;
  },
  gradient: {
    x:
      ({ x, beta, threshold }) =>
      (grad) => {
        const sharp = scaled(x as Tensor, beta);
        const slope = sharp.sigmoid();
        return grad.mul(threshold === undefined ? slope : where(sharp.gt(threshold), 1, slope));
      },
  },
});
