// The activation functions of neural networks, and the blend that gates and moving averages are made of.

import type { DType } from "../core/dtypes.js";
import { asFloat } from "../core/promotion.js";
import type { Tensor } from "../core/tensor.js";
import { select } from "../kernels/expr.js";
import { logistic } from "../kernels/functions/activation.js";
import { GELU_CUBIC, GELU_SLOPE } from "../kernels/functions/coefficients.js";
import { sub } from "./arithmetic.js";
import { gt } from "./comparison.js";
import { pullbackOf } from "./framework/chain.js";
import { elementwise } from "./framework/elementwise.js";
import type { AnyOperand } from "./framework/formula.js";
import { floatFunction } from "./framework/functions.js";
import * as arg from "./framework/parsers.js";
import { roundsOnce } from "./framework/rules.js";
import type { Chosen, Floated, FloatUnary, OutOptions, Unary } from "./framework/types.js";
import { LERP_RULES } from "./lowering/interpolation.js";

/**
 * `x` where it is positive, and 0 elsewhere. NaN stays NaN.
 *
 * @example
 * ```ts
 * console.log(sw.relu(sw.tensor([-2, 3])).toArray()); // [0, 3]
 * ```
 * @throws {@link TensorError} for booleans.
 * @category Elementwise
 */
export const relu: Unary = elementwise({
  name: "relu",
  operands: ["x"],
  inPlace: true,
  refuses: ["bool"],
  formula: ({ x }) => x.max(0),
  gradient: roundsOnce({
    x:
      ({ result }: { result: Tensor }) =>
      (grad: Tensor) =>
        grad.where(result.ne(0), 0),
  }),
});

/**
 * The options of {@link leakyRelu}.
 * @category Options
 */
export interface LeakyReluOptions<E extends DType = DType> extends OutOptions<E> {
  /** Multiplies what is not positive; by default 0.01. */
  readonly negativeSlope?: number | undefined;
}

/**
 * `x` where it is positive, and `negativeSlope·x` elsewhere. Integers give floats.
 *
 * @example
 * ```ts
 * console.log(sw.leakyRelu(sw.tensor([-2, 3]), { negativeSlope: 0.25 }).toArray()); // [-0.5, 3]
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const leakyRelu: <X extends AnyOperand, E extends DType = Floated<X>>(
  x: X,
  options?: LeakyReluOptions<E>,
) => Tensor<Chosen<E>> = elementwise({
  name: "leakyRelu",
  operands: ["x"],
  factors: ["negativeSlope"],
  inPlace: true,
  dtype: asFloat,
  formula: ({ x, negativeSlope }) => select(x.gt(0), x, x.mul(negativeSlope ?? 0.01)),
  gradient: {
    x:
      ({ x, negativeSlope = 0.01 }) =>
      (grad) =>
        grad.where(gt(x, 0), grad.mul(negativeSlope)),
  },
});

const sigmoidPullback = pullbackOf(
  (x) => logistic(x).slope,
  (x): Tensor => sigmoidPullback(x.mul(-0.5).tanh(), x),
);

/**
 * `1 / (1 + exp(−x))`. Integers give floats.
 *
 * @example
 * ```ts
 * console.log(sw.sigmoid(sw.tensor([0, Infinity])).toArray()); // [0.5, 1]
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const sigmoid: FloatUnary = floatFunction(
  "sigmoid",
  ({ copies: { x } }) =>
    (grad) =>
      sigmoidPullback(grad, x),
);

/** Beyond this size every gate is wholly open or shut. Stopping there keeps infinity from meeting zero in its slope. */
const SATURATED = 1000;

const siluPullback = pullbackOf(
  (x) => {
    const { value, slope } = logistic(x);
    return x.max(-SATURATED).min(SATURATED).mulAdd(slope, value);
  },
  (given) => {
    const x = given.clamp(-SATURATED, SATURATED);
    return sigmoidPullback(x.mul(x.mul(-0.5).tanh()).add(2), x);
  },
);

/**
 * `x·sigmoid(x)`, also called swish. Integers give floats.
 *
 * @example
 * ```ts
 * console.log(sw.silu(sw.tensor([0, 100])).toArray()); // [0, 100]
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const silu: FloatUnary = floatFunction(
  "silu",
  ({ x }) =>
    (grad) =>
      siluPullback(grad, x),
);

/**
 * The options of {@link gelu}.
 * @category Options
 */
export interface GeluOptions<E extends DType = DType> extends OutOptions<E> {
  /** `"tanh"` takes `(1 + tanh(√(2/π)·(x + 0.044715·x³))) / 2` for Φ; by default `"none"`. */
  readonly approximate?: "none" | "tanh" | undefined;
}

const [LINEAR, CUBIC] = [GELU_SLOPE[0], GELU_CUBIC[0]];
const NORMAL_PEAK = 1 / Math.sqrt(2 * Math.PI);

const GELU_PULLBACKS = {
  none: pullbackOf(
    (x) => {
      // The slope at −|x|. The gate comes from the function itself, as `1 + erf` cancels on that side.
      const low = x.abs().max(1e-20).min(SATURATED).neg();
      const density = low.mul(low).mul(-0.5).apply("exp").mul(NORMAL_PEAK);
      const slope = low.mulAdd(density, low.apply("gelu").div(low));
      return select(x.lt(0), slope, slope.like(1).sub(slope));
    },
    (x) => {
      const square = x.clamp(-SATURATED, SATURATED).square();
      return square.mul(-0.5).exp().mul(sub(2, square)).mul(NORMAL_PEAK);
    },
  ),
  tanh: pullbackOf(
    (given) => {
      const x = given.max(-SATURATED).min(SATURATED);
      const square = x.mul(x);
      const { value, slope } = logistic(square.mulAdd(CUBIC, LINEAR).mul(x));
      return x.mul(square.mulAdd(3 * CUBIC, LINEAR)).mulAdd(slope, value);
    },
    (given) => {
      const x = given.clamp(-SATURATED, SATURATED);
      const cubic = x.square().mul(CUBIC);
      const [logit, rate] = [cubic.add(LINEAR).mul(x), cubic.mul(3).add(LINEAR)];
      const bend = x.mul(rate.square()).mul(logit.mul(-0.5).tanh());
      return sigmoidPullback(bend.add(cubic, { alpha: 12 }).add(2 * LINEAR), logit);
    },
  ),
};

/**
 * `x·Φ(x)`, where Φ is the normal distribution function. Integers give floats.
 *
 * @example
 * ```ts
 * console.log(sw.gelu(sw.tensor([0, 10])).toArray()); // [0, 10]
 * ```
 * @throws {@link TensorError} if `approximate` is neither `"none"` nor `"tanh"`.
 * @category Elementwise
 */
export const gelu: <X extends AnyOperand, E extends DType = Floated<X>>(
  x: X,
  options?: GeluOptions<E>,
) => Tensor<Chosen<E>> = elementwise({
  name: "gelu",
  operands: ["x"],
  settings: { approximate: arg.optional(arg.oneOf("none", "tanh"), "none") },
  inPlace: true,
  dtype: asFloat,
  formula: ({ x, approximate }) => x.apply(approximate === "tanh" ? "geluTanh" : "gelu"),
  gradient: {
    x:
      ({ x, approximate }) =>
      (grad) =>
        GELU_PULLBACKS[approximate](grad, x),
  },
});

/**
 * `x + weight·(end − x)`. The weights 0 and 1 give `x` and `end` exactly. Integers give floats.
 *
 * @example
 * ```ts
 * console.log(sw.lerp(sw.tensor([0, 4]), 8, 0.25).toArray()); // [2, 5]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast.
 * @category Elementwise
 */
export const lerp: <
  X extends AnyOperand,
  Y extends AnyOperand,
  Z extends AnyOperand,
  E extends DType = Floated<X | Y | Z>,
>(
  x: X,
  end: Y,
  weight: Z,
  options?: OutOptions<E>,
) => Tensor<Chosen<E>> = elementwise({
  name: "lerp",
  operands: ["x", "end", "weight"],
  inPlace: true,
  dtype: asFloat,
  formula({ x, end, weight }) {
    const isNearStart = weight.abs().lt(0.5);
    const step = select(isNearStart, weight, weight.sub(1));
    // The whole difference may overflow where the blend does not.
    const half = end.mulAdd(0.5, x.mul(-0.5));
    return step
      .mul(2)
      .mul(half)
      .add(select(isNearStart, x, end));
  },
  gradient: LERP_RULES,
});
