// Building blocks of gradient rules.

import type { Tensor } from "../../core/tensor.js";
import type { Expr } from "../../kernels/expr.js";
import { select } from "../../kernels/expr.js";
import { elementwise } from "./elementwise.js";
import type { Operand } from "./formula.js";

/**
 * `grad·slope`, but zero wherever `grad` is zero, even if the slope is infinite or NaN. A cell that was masked out
 * later then spoils no gradient. It is not for the slope at a pole, where zero times infinity may stand for anything.
 */
export const chain: (grad: Tensor, slope: Operand) => Tensor = elementwise({
  name: "mul",
  operands: ["grad", "slope"],
  formula: ({ grad, slope }) => select(grad.eq(0), grad, grad.mul(slope)),
  gradient: {
    grad:
      ({ slope }) =>
      (outer) =>
        chain(outer, slope),
    slope:
      ({ grad }) =>
      (outer) =>
        chain(grad as Tensor, outer),
  },
});

/** `−grad·x / divisor²`, without the square, which could overflow or vanish. As in {@link chain}, `x` may be masked. */
export const divisorGradient: (grad: Tensor, x: Operand, divisor: Operand) => Tensor = elementwise({
  name: "backward",
  operands: ["grad", "x", "divisor"],
  formula({ grad, x, divisor }) {
    const scaled = grad.div(divisor).neg();
    return select(scaled.eq(0), scaled, scaled.mul(x.div(divisor)));
  },
  gradient: {
    grad:
      ({ x, divisor }) =>
      (outer) =>
        divisorGradient(outer, x, divisor),
    x:
      ({ grad, divisor }) =>
      (outer) =>
        divisorGradient(outer, grad, divisor),
    divisor:
      ({ grad, x, divisor }) =>
      (outer) =>
        divisorGradient(outer.mul(grad).div(divisor).mul(-2), x, divisor),
  },
});

/** `x / length`, and 0 where a length is 0 and so has no slope. */
export const ratio: (x: Operand, length: Operand) => Tensor = elementwise({
  name: "div",
  operands: ["x", "length"],
  formula: ({ x, length }) => x.div(select(length.eq(0), Infinity, length)),
  gradient: {
    x:
      ({ length }) =>
      (grad) =>
        ratio(grad, length),
    length:
      ({ x, length }) =>
      (grad) =>
        chain(ratio(grad, length), ratio(x, length)).neg(),
  },
});

/**
 * The pullback of a function of one float, as one kernel. `slope` is the function's derivative, and `curvature` its
 * second derivative, in operations so that it can be differentiated in turn.
 */
export function pullbackOf(
  slope: (x: Expr) => Expr,
  curvature: (x: Tensor) => Tensor,
): (grad: Tensor, x: Operand) => Tensor {
  const pullback: (grad: Tensor, x: Operand) => Tensor = elementwise({
    name: "backward",
    operands: ["grad", "x"],
    formula: ({ grad, x }) => select(grad.eq(0), grad, grad.mul(slope(x))),
    gradient: {
      grad:
        ({ x }) =>
        (outer) =>
          pullback(outer, x),
      x:
        ({ grad, x }) =>
        (outer) =>
          chain(outer.mul(grad), curvature(x as Tensor)),
    },
  });
  return pullback;
}
