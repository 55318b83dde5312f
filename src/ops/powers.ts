// Powers, roots, exponentials and logarithms, cell by cell.

import { isFloat } from "../core/dtypes.js";
import { TensorError } from "../core/errors.js";
import { asFloat } from "../core/promotion.js";
import { Tensor } from "../core/tensor.js";
import type { Expr } from "../kernels/expr.js";
import { select } from "../kernels/expr.js";
import { logistic } from "../kernels/functions/activation.js";
import { bySquaring, MOST_SQUARED } from "../kernels/functions/power.js";
import { upTo } from "../views/shape.js";
import { eq, ge, where } from "./comparison.js";
import { zerosLike } from "./creation.js";
import { chain, pullbackOf } from "./framework/chain.js";
import { elementwise } from "./framework/elementwise.js";
import { filled } from "./framework/fresh.js";
import type { Binary, FloatUnary } from "./framework/types.js";

/**
 * The square root. Integers give floats.
 *
 * @example
 * ```ts
 * console.log(sw.sqrt(sw.tensor([4, 9])).toArray()); // [2, 3]
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const sqrt: FloatUnary = elementwise({
  name: "sqrt",
  operands: ["x"],
  inPlace: true,
  dtype: asFloat,
  formula: ({ x }) => x.sqrt(),
  gradient: {
    x:
      ({ result }) =>
      (grad) =>
        grad.div(result.mul(2)),
  },
});

/**
 * `eˣ`. Integers give floats.
 *
 * @example
 * ```ts
 * console.log(sw.exp(sw.tensor([0, -Infinity])).toArray()); // [1, 0]
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const exp: FloatUnary = elementwise({
  name: "exp",
  operands: ["x"],
  inPlace: true,
  dtype: asFloat,
  formula: ({ x }) => x.apply("exp"),
  gradient: {
    x:
      ({ result }) =>
      (grad) =>
        chain(grad, result),
  },
});

/**
 * The natural logarithm. Integers give floats.
 *
 * @example
 * ```ts
 * console.log(sw.log(sw.tensor([1, 0])).toArray()); // [0, -Infinity]
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const log: FloatUnary = elementwise({
  name: "log",
  operands: ["x"],
  inPlace: true,
  dtype: asFloat,
  formula: ({ x }) => x.apply("log"),
  gradient: {
    x:
      ({ x }) =>
      (grad) =>
        grad.div(x),
  },
});

/** From `x`, as `1 − tanh(x)²` cancels. */
const tanhPullback = pullbackOf(
  (x) => logistic(x.mul(2)).slope.mul(4),
  (x): Tensor => tanhPullback(x.tanh().mul(-2), x),
);

/**
 * The hyperbolic tangent. Integers give floats.
 *
 * @example
 * ```ts
 * console.log(sw.tanh(sw.tensor([0, 100])).toArray()); // [0, 1]
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const tanh: FloatUnary = elementwise({
  name: "tanh",
  operands: ["x"],
  inPlace: true,
  dtype: asFloat,
  formula: ({ x }) => x.apply("tanh"),
  gradient: {
    x:
      ({ copies: { x } }) =>
      (grad) =>
        tanhPullback(grad, x),
  },
});

const SHORT_CUTS = new Map<number, (x: Expr) => Expr>([
  [1, (x) => x],
  [2, (x) => x.mul(x)],
  [3, (x) => x.mul(x).mul(x)],
  [0.5, (x) => x.sqrt()],
  [-0.5, (x) => x.like(1).div(x.sqrt())],
  [-1, (x) => x.like(1).div(x)],
  [-2, (x) => x.like(1).div(x.mul(x))],
]);

/** By squaring, for each bit of the exponent. A negative power truncates to 0, unless it is of 1 or −1. */
function integerPower(base: Expr, exponent: Expr): Expr {
  if (exponent.op === "constant" && exponent.value > 0)
    return bySquaring(base, Number(exponent.value), (a, b) => a.mul(b));
  let power = base.like(1);
  let square = base;
  for (let bit = 0; bit < (base.type === "int64" ? 63 : 31); bit++) {
    power = select(exponent.shiftRight(bit).and(1).ne(0), power.mul(square), power);
    square = square.mul(square);
  }
  return select(exponent.ge(0).or(base.abs().eq(1)), power, 0);
}

/**
 * `x` to the power `other`. Integers stay integers.
 *
 * @example
 * ```ts
 * console.log(sw.pow(sw.tensor([2, 3]), 2).toArray()); // [4, 9]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast, or integers are raised to a negative plain number.
 * @category Elementwise
 */
export const pow: Binary = elementwise({
  name: "pow",
  operands: ["x", "other"],
  literals: [...new Set([...SHORT_CUTS.keys(), ...upTo(MOST_SQUARED).flatMap((i) => [i + 1, -i - 1])])],
  inPlace: true,
  check(op, [, other], dtype) {
    if (typeof other === "object" || Number(other) >= 0 || isFloat(dtype)) return;
    throw new TensorError(op, `${dtype} cannot be raised to the power ${other}; convert to a float with astype`);
  },
  formula({ x, other }) {
    const shortCut = other.op === "constant" ? SHORT_CUTS.get(Number(other.value)) : undefined;
    return shortCut?.(x) ?? (x.isFloat ? x.apply("pow", other) : integerPower(x, other));
  },
  gradient: {
    x:
      ({ x, other }) =>
      (grad) => {
        if (!(other instanceof Tensor))
          return Number(other) === 0 ? zerosLike(grad) : grad.mul(other).mul(pow(x, Number(other) - 1));
        // x⁰ is flat at 0 too, where x⁻¹ would spoil this derivative and those after it.
        const exponent = other.astype(grad.dtype);
        const lowered = where(eq(x, 0).mul(exponent.eq(0)), 0, exponent.sub(1));
        return grad.mul(chain(exponent, pow(x, lowered)));
      },
    other:
      ({ x, other, result }) =>
      (grad) => {
        const base = x instanceof Tensor ? x.astype(grad.dtype) : filled("pow", [], grad.dtype, x);
        const logarithm = where(base.eq(0).mul(ge(other, 0)), 1, base).log();
        return chain(grad, chain(result, logarithm));
      },
  },
});
