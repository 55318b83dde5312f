// The activation functions of neural networks, and the blend that gates and moving averages are made of.

import type { DType } from "../core/dtypes.js";
import { asFloat } from "../core/promotion.js";
import type { Tensor } from "../core/tensor.js";
import { select } from "../kernels/expr.js";
import { GELU_CUBIC, GELU_SLOPE } from "../kernels/functions/coefficients.js";
import { sub } from "./arithmetic.js";
import { gt } from "./comparison.js";
import { elementwise } from "./framework/elementwise.js";
import type { Operand } from "./framework/formula.js";
import { floatFunction } from "./framework/functions.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import type { Floated, FloatUnary, OutOptions, Unary } from "./framework/types.js";

/**
 * `x` where it is positive, and 0 elsewhere. NaN stays.
 *
 * @example
 * ```ts
 * console.log(sw.tensor([-2, 3]).relu().toArray()); // [0, 3]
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
  gradient: {
    x:
      ({ result }) =>
      (grad) =>
        grad.where(result.ne(0), 0),
  },
});

/**
 * The options of {@link leakyRelu}.
 * @category Options
 */
export interface LeakyReluOptions<E extends DType = DType> extends OutOptions<E> {
  /** Multiplies what is not positive; by default 0.01. */
  readonly negativeSlope?: number;
}

/**
 * `x` where it is positive, and `negativeSlope·x` elsewhere, as floats.
 *
 * @example
 * ```ts
 * console.log(sw.tensor([-2, 3]).leakyRelu({ negativeSlope: 0.25 }).toArray()); // [-0.5, 3]
 * ```
 * @throws {@link TensorError} if `x` is neither a live tensor nor a plain value.
 * @category Elementwise
 */
export const leakyRelu: <X extends Operand, E extends DType = Floated<X>>(
  x: X,
  options?: LeakyReluOptions<E>,
) => Tensor<NoInfer<E>> = elementwise({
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

/** The derivative of the sigmoid, from its value. */
const logisticSlope = (open: Tensor): Tensor => open.addcmul(open, open, { value: -1 });

/**
 * `1 / (1 + exp(−x))`, as floats.
 *
 * @example
 * ```ts
 * console.log(sw.tensor([0, Infinity]).sigmoid().toArray()); // [0.5, 1]
 * ```
 * @throws {@link TensorError} if `x` is neither a live tensor nor a plain value.
 * @category Elementwise
 */
export const sigmoid: FloatUnary = floatFunction(
  "sigmoid",
  ({ result }) =>
    (grad) =>
      grad.mul(logisticSlope(result)),
);

/** The pullback of `x·gate(x)`, as one kernel. `slope` is the gate's derivative, and is given its value too. */
function gated(
  gate: (x: Tensor) => Tensor,
  slope: (x: Tensor, open: Tensor) => Tensor,
): (grad: Tensor, x: Operand) => Tensor {
  return operation({
    name: "backward",
    positional: { grad: arg.tensor, x: arg.tensor },
    fuse: true,
    run({ grad, x }) {
      const open = gate(x);
      return grad.mul(open.addcmul(x, slope(x, open)));
    },
  });
}

const siluPullback = gated(sigmoid, (_, open) => logisticSlope(open));

/**
 * `x·sigmoid(x)`, also called swish, as floats.
 *
 * @example
 * ```ts
 * console.log(sw.tensor([0, 100]).silu().toArray()); // [0, 100]
 * ```
 * @throws {@link TensorError} if `x` is neither a live tensor nor a plain value.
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
  readonly approximate?: "none" | "tanh";
}

const GELU_PULLBACKS = {
  none: gated(
    (x) => x.mul(Math.SQRT1_2).erf().add(1).mul(0.5),
    (x) =>
      x
        .square()
        .mul(-0.5)
        .exp()
        .mul(1 / Math.sqrt(2 * Math.PI)),
  ),
  tanh: gated(
    (x) => x.square().mul(GELU_CUBIC[0]).add(GELU_SLOPE[0]).mul(x).sigmoid(),
    (x, open) =>
      logisticSlope(open).mul(
        x
          .square()
          .mul(3 * GELU_CUBIC[0])
          .add(GELU_SLOPE[0]),
      ),
  ),
};

/**
 * `x·Φ(x)`, where Φ is the normal distribution function, as floats.
 *
 * @example
 * ```ts
 * console.log(sw.tensor([0, 10]).gelu().toArray()); // [0, 10]
 * ```
 * @throws {@link TensorError} if `approximate` is neither `"none"` nor `"tanh"`.
 * @category Elementwise
 */
export const gelu: <X extends Operand, E extends DType = Floated<X>>(
  x: X,
  options?: GeluOptions<E>,
) => Tensor<NoInfer<E>> = elementwise({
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
 * `x + weight·(end − x)`, as floats. The weights 0 and 1 give `x` and `end` exactly.
 *
 * @example
 * ```ts
 * console.log(sw.tensor([0, 4]).lerp(8, 0.25).toArray()); // [2, 5]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast.
 * @category Elementwise
 */
export const lerp: <X extends Operand, Y extends Operand, Z extends Operand, E extends DType = Floated<X | Y | Z>>(
  x: X,
  end: Y,
  weight: Z,
  options?: OutOptions<E>,
) => Tensor<NoInfer<E>> = elementwise({
  name: "lerp",
  operands: ["x", "end", "weight"],
  inPlace: true,
  dtype: asFloat,
  formula({ x, end, weight }) {
    const isNearStart = weight.abs().lt(0.5);
    return select(isNearStart, weight, weight.sub(1))
      .mul(end.sub(x))
      .add(select(isNearStart, x, end));
  },
  gradient: {
    x:
      ({ weight }) =>
      (grad) =>
        grad.addcmul(grad, weight, { value: -1 }),
    end:
      ({ weight }) =>
      (grad) =>
        grad.mul(weight),
    weight:
      ({ x, end }) =>
      (grad) =>
        grad.mul(sub(end, x)),
  },
});
