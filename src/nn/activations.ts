// The activation functions that the main entry leaves out.

import type { DType } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import { asFloat } from "../core/promotion.js";
import type { Tensor } from "../core/tensor.js";
import { defineFormula } from "../extend/formula.js";
import type { Expr } from "../kernels/expr.js";
import { select } from "../kernels/expr.js";
import { sub } from "../ops/arithmetic.js";
import { chain } from "../ops/framework/chain.js";
import { elementwise } from "../ops/framework/elementwise.js";
import type { AnyOperand } from "../ops/framework/formula.js";
import { operation } from "../ops/framework/operation.js";
import * as arg from "../ops/framework/parsers.js";
import type { Chosen, Floated, FloatUnary, OutOptions, Unary } from "../ops/framework/types.js";
import { floats, typed, widened } from "../ops/framework/widening.js";
import { resolveRealDim } from "../views/shape.js";

/** Beyond this size a gate is wholly open or shut. Stopping there keeps infinity from meeting zero. */
const SATURATED = 1000;

/** A function of one float. `pullback` gets the result's gradient and `x`. */
function activation(
  name: string,
  formula: (x: Expr) => Expr,
  pullback: (grad: Tensor, x: Tensor) => Tensor,
  integers = false,
): FloatUnary & Unary {
  return defineFormula({
    name,
    operands: ["x"],
    integers,
    formula: ({ x }) => formula(x),
    gradient: {
      x:
        ({ x }) =>
        (grad) =>
          pullback(grad, x as Tensor),
    },
  }) as FloatUnary & Unary;
}

/**
 * The options of {@link elu}.
 * @category Options
 */
export interface EluOptions<E extends DType = DType> extends OutOptions<E> {
  /** The result tends to `−alpha` as `x` falls; 1 by default. */
  readonly alpha?: number | undefined;
}

/**
 * `x` where it is positive, and `alpha·(exp(x) − 1)` elsewhere.
 *
 * @example
 * ```ts
 * import { elu } from "stridewise/nn";
 *
 * console.log(elu(sw.tensor([-Infinity, 3]), { alpha: 2 }).toArray()); // [-2, 3]
 * ```
 * @category Activations
 */
export const elu: <X extends AnyOperand, E extends DType = Floated<X>>(
  x: X,
  options?: EluOptions<E>,
) => Tensor<Chosen<E>> = elementwise({
  name: "elu",
  operands: ["x"],
  factors: ["alpha"],
  dtype: asFloat,
  formula: ({ x, alpha }) => select(x.gt(0), x, x.apply("expm1").mul(alpha ?? 1)),
  gradient: {
    x: ({ x: given, alpha = 1 }) => {
      const x = given as Tensor;
      return (grad) => grad.where(x.gt(0), grad.mul(x.where(x.le(0), 0).exp().mul(alpha)));
    },
  },
});

/**
 * `x·tanh(softplus(x))`.
 *
 * @example
 * ```ts
 * import { mish } from "stridewise/nn";
 *
 * console.log(mish(sw.tensor([0, 100])).toArray()); // [0, 100]
 * ```
 * @category Activations
 */
export const mish: FloatUnary = activation(
  "mish",
  (x) => {
    // With e = exp(x), the gate is n / (n + 2) for n = e·(e + 2). It is 1 to the last bit from x = 20 on.
    const e = x.min(20).apply("exp");
    const n = e.mul(e.add(2));
    return x.max(-SATURATED).mul(n.div(n.add(2)));
  },
  (grad, given) => {
    const x = given.clamp(-SATURATED, SATURATED);
    const gate = x.softplus().tanh();
    return chain(grad, gate.addcmul(x.mul(x.sigmoid()), sub(1, gate.square())));
  },
);

const ramp = (x: Expr): Expr => x.add(3).max(0).min(6).div(6);

/**
 * `clamp(x / 6 + 1 / 2, 0, 1)`.
 *
 * @example
 * ```ts
 * import { hardsigmoid } from "stridewise/nn";
 *
 * console.log(hardsigmoid(sw.tensor([-4, 0, 4])).toArray()); // [0, 0.5, 1]
 * ```
 * @category Activations
 */
export const hardsigmoid: FloatUnary = activation("hardsigmoid", ramp, (grad, x) =>
  grad.div(6).where(x.abs().lt(3), 0),
);

/**
 * `x·hardsigmoid(x)`.
 *
 * @example
 * ```ts
 * import { hardswish } from "stridewise/nn";
 *
 * console.log(hardswish(sw.tensor([0, 4])).toArray()); // [0, 4]
 * ```
 * @category Activations
 */
export const hardswish: FloatUnary = activation(
  "hardswish",
  (x) => x.max(-3).mul(ramp(x)),
  (grad, x) => chain(grad, x.div(3).add(0.5).maskedFill(x.le(-3), 0).maskedFill(x.ge(3), 1)),
);

/**
 * `clamp(x, 0, 6)`, with no gradient at either end.
 *
 * @example
 * ```ts
 * import { relu6 } from "stridewise/nn";
 *
 * console.log(relu6(sw.tensor([-1, 3, 7])).toArray()); // [0, 3, 6]
 * ```
 * @category Activations
 */
export const relu6: Unary = activation(
  "relu6",
  (x) => x.max(0).min(6),
  (grad, x) => grad.where(x.gt(0).logicalAnd(x.lt(6)), 0),
  true,
);

/**
 * The gated linear unit: the first half of `x` along `dim`, by default the last, times the sigmoid of the second half.
 * `[..., 2·n]` gives `[..., n]`.
 *
 * @example
 * ```ts
 * import { glu } from "stridewise/nn";
 *
 * console.log(glu(sw.tensor([2, 4, 0, 0])).toArray()); // [1, 2]
 * ```
 * @throws {@link TensorError} if there is no such dim, or its size is odd.
 * @category Activations
 */
export const glu: <D extends DType>(x: Tensor<D>, dim?: number) => Tensor<D> = operation({
  name: "glu",
  positional: { x: floats, dim: arg.optional(arg.integer, -1) },
  fuse: true,
  run({ x, dim: given }, call) {
    const dim = resolveRealDim(call.op, given, x.shape);
    if (x.size(dim) % 2 !== 0)
      call.refuse(`dim ${dim} of ${show(x.shape)} cannot be split in half; give it an even size`);
    const [values, gates] = widened(x)
      .unflatten(dim, [2, x.size(dim) / 2])
      .unbind(dim);
    return typed(values.mul(gates.sigmoid()), x.dtype);
  },
});

/**
 * `x` where it is positive, and `weight·x` elsewhere. `weight` has one slope, or one for each channel along dim 1.
 *
 * @example
 * ```ts
 * import { prelu } from "stridewise/nn";
 *
 * console.log(prelu(sw.tensor([[-4, -4]]), sw.tensor([0.25, 0.5])).toArray()); // [[-1, -2]]
 * ```
 * @throws {@link TensorError} if `weight` has another number of slopes.
 * @category Activations
 */
export const prelu: <D extends DType>(x: Tensor<D>, weight: Tensor) => Tensor<D> = operation({
  name: "prelu",
  positional: { x: floats, weight: floats },
  fuse: true,
  run({ x, weight }, call) {
    const channels = x.shape[1] ?? 1;
    if (weight.ndim > 1 || (weight.numel !== 1 && weight.numel !== channels))
      call.refuse(`the weight is ${show(weight.shape)}; for x of ${show(x.shape)} give [1] or [${channels}]`);
    const slopes = weight.reshape(x.shape.slice(1).fill(1).fill(weight.numel, 0, 1));
    return typed(x.where(x.gt(0), x.mul(slopes)), x.dtype);
  },
});
