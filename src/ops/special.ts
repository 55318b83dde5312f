// The special functions of statistics and signal processing, cell by cell.

import type { DType } from "../core/dtypes.js";
import { asFloat } from "../core/promotion.js";
import type { Tensor } from "../core/tensor.js";
import { memoize } from "../kernels/cache.js";
import type { Expr } from "../kernels/expr.js";
import { rarely, select } from "../kernels/expr.js";
import * as formulas from "../kernels/functions/special.js";
import { eq, le, where } from "./comparison.js";
import { chain } from "./framework/chain.js";
import { elementwise } from "./framework/elementwise.js";
import type { AnyOperand, Operand } from "./framework/formula.js";
import { floatFunction } from "./framework/functions.js";
import type { Chosen, FloatBinary, Floated, FloatUnary, OutOptions } from "./framework/types.js";

const HALF_ROOT_PI = Math.sqrt(Math.PI) / 2;

/** The derivative of some `order` of a function whose `formula` serves all orders, so that its gradient is the next. */
const derivative: (name: string, formula: (x: Expr, order: number) => Expr, order: number) => FloatUnary = memoize(
  (name, formula, order) =>
    floatFunction(
      name,
      ({ x }) =>
        (grad) =>
          chain(grad, derivative(name, formula, order + 1)(x)),
      (x) => formula(x, order),
    ),
);

/**
 * `1 − erf(x)`, which stays accurate where `erf(x)` is close to 1.
 *
 * @example
 * ```ts
 * console.log(sw.erfc(sw.tensor(9)).item()); // 4.137…
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const erfc: FloatUnary = floatFunction(
  "erfc",
  ({ x }) =>
    (grad) =>
      chain(grad, x.square().neg().exp().div(-HALF_ROOT_PI)),
  formulas.erfc,
);

/**
 * The inverse of {@link erf}: infinite at ±1, and NaN beyond.
 *
 * @example
 * ```ts
 * console.log(sw.erfinv(sw.tensor(0.5)).item()); // 0.47693…
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const erfinv: FloatUnary = floatFunction(
  "erfinv",
  ({ x }) =>
    (grad) =>
      chain(grad, erfinv(x).square().exp().mul(HALF_ROOT_PI)),
  formulas.erfinv,
);

/**
 * The logarithm of the gamma function's magnitude. It is infinite at 0 and at the negative whole numbers.
 *
 * @example
 * ```ts
 * console.log(sw.lgamma(sw.tensor(5)).item()); // 3.17805…: log(4!)
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const lgamma: FloatUnary = floatFunction(
  "lgamma",
  ({ x }) =>
    (grad) =>
      chain(grad, digamma(x)),
  formulas.lgamma,
);

/**
 * The derivative of {@link lgamma}. It is −Infinity at 0, and NaN at the negative whole numbers.
 *
 * @example
 * ```ts
 * console.log(sw.digamma(sw.tensor(1)).item()); // -0.57721…
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const digamma: FloatUnary = derivative("digamma", formulas.polygamma, 0);

/**
 * `sin(π·x) / (π·x)`, which is 1 at 0 and exactly 0 at the other whole numbers.
 *
 * @example
 * ```ts
 * console.log(sw.sinc(sw.tensor([0, 2])).toArray()); // [1, 0]
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const sinc: FloatUnary = derivative("sinc", formulas.sinc, 0);

/**
 * The options of {@link logit}.
 * @category Options
 */
export interface LogitOptions<E extends DType = DType> extends OutOptions<E> {
  /** Keeps `x` from `eps` to `1 − eps`. Without it, 0 and 1 give infinities, and what lies beyond them NaN. */
  readonly eps?: number | undefined;
}

/**
 * `log(x / (1 − x))`, the inverse of {@link sigmoid}.
 *
 * @example
 * ```ts
 * console.log(sw.logit(sw.tensor([0, 0.5])).toArray()); // [-Infinity, 0]
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const logit: <X extends AnyOperand, E extends DType = Floated<X>>(
  x: X,
  options?: LogitOptions<E>,
) => Tensor<Chosen<E>> = elementwise({
  name: "logit",
  operands: ["x"],
  factors: ["eps"],
  inPlace: true,
  dtype: asFloat,
  formula({ x, eps }) {
    const nearer = x.min(x.like(1).sub(x));
    const share = eps ? nearer.max(eps) : nearer;
    const size = rarely(share.lt(1e-30), share.apply("log").neg(), share.mulAdd(-2, 1).div(share).apply("log1p"));
    return select(x.lt(0.5), size.neg(), size);
  },
  gradient: {
    x:
      ({ x, eps }) =>
      (grad) => {
        const share = x as Tensor;
        const rest = share.neg().add(1);
        const isOutside = share.minimum(rest).lt(eps ?? 0);
        return chain(grad, where(isOutside, eps === undefined ? NaN : Infinity, share.mul(rest)).reciprocal());
      },
  },
});

/** `other`, with 1 wherever it has no finite logarithm and an `x` of 0 hides that. */
function masked(x: Operand, other: Operand): Operand {
  return typeof other === "object" || Number(other) <= 0 ? where(eq(x, 0).mul(le(other, 0)), 1, other) : other;
}

/**
 * `x·log(other)`, which is 0 where `x` is 0, unless `other` is NaN.
 *
 * @example
 * ```ts
 * console.log(sw.xlogy(sw.tensor([0, 2]), sw.tensor([0, 1])).toArray()); // [0, 0]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast.
 * @category Elementwise
 */
export const xlogy: FloatBinary = elementwise({
  name: "xlogy",
  operands: ["x", "other"],
  inPlace: true,
  dtype: asFloat,
  formula: ({ x, other }) => select(x.eq(0).and(other.eq(other)), 0, x.mul(other.apply("log"))),
  gradient: {
    x:
      ({ x, other }) =>
      (grad) =>
        xlogy(grad, masked(x, other)),
    other:
      ({ x, other }) =>
      (grad) =>
        grad.mul(x).div(masked(x, other)),
  },
});
