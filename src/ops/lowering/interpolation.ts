// From a place between two ends to a weight from 0 to 1, and back, even if the ends' difference overflows.

import { Tensor } from "../../core/tensor.js";
import { type Expr, rarely, select } from "../../kernels/expr.js";
import { sub } from "../arithmetic.js";
import { chain, ratio } from "../framework/chain.js";
import { elementwise } from "../framework/elementwise.js";
import type { Operand } from "../framework/formula.js";
import type { GradientRules } from "../framework/rules.js";

/** How far `x` is on the way from `low` to `high`: 0 before it, and 1 from its end on. */
export function fractionOf(x: Expr, low: Expr, high: Expr): Expr {
  const scale = select(high.sub(low).lt(Infinity), x.like(1), 0.5);
  const beyondLow = (end: Expr): Expr => end.mul(scale).sub(low.mul(scale));
  return select(x.ge(high), 1, beyondLow(x).div(beyondLow(high)).max(0));
}

/** The gradient of `x + weight·(end − x)`. */
export const LERP_RULES: GradientRules<Record<"x" | "end" | "weight", Operand>> = {
  x:
    ({ weight }) =>
    (grad) =>
      grad.mul(weight instanceof Tensor ? sub(1, weight) : 1 - Number(weight)),
  end:
    ({ weight }) =>
    (grad) =>
      grad.mul(weight),
  weight:
    ({ x, end }) =>
    (grad) =>
      chain(grad, sub(end, x)),
};

/** `lerp` for a weight from 0 to 1, which also holds where an end is infinite. */
export const blend: (x: Tensor, end: Tensor, weight: Operand) => Tensor = elementwise({
  name: "lerp",
  operands: ["x", "end", "weight"],
  formula({ x, end, weight }) {
    const [gap, rest] = [end.sub(x), x.like(1).sub(weight)];
    const apart = select(weight.eq(0), x, select(rest.eq(0), end, x.mul(rest).add(end.mul(weight))));
    const usual = select(weight.lt(0.5), gap.mulAdd(weight, x), end.sub(gap.mul(rest)));
    return rarely(gap.sub(gap).isNaN(), apart, usual);
  },
  gradient: LERP_RULES,
});

type Ends = Readonly<Record<"x" | "low" | "high" | "result", Tensor>>;

/** {@link fractionOf}, of tensors. */
export const fraction: (x: Tensor, low: Operand, high: Tensor) => Tensor = elementwise({
  name: "interp",
  operands: ["x", "low", "high"],
  formula: ({ x, low, high }) => fractionOf(x, low, high),
  gradient: Object.fromEntries(
    ["x", "low", "high"].map((name, i) => [
      name,
      ({ x, low, high, result }: Ends) =>
        (grad: Tensor) => {
          const slope = ratio(grad.mul(0.5), high.mul(0.5).sub(low, { alpha: 0.5 })).where(x.clamp(low, high).eq(x), 0);
          return i === 0 ? slope : slope.mul(i === 1 ? result.sub(1) : result.neg());
        },
    ]),
  ) as object,
});
