import type { Tensor } from "../../core/tensor.js";
import { select } from "../../kernels/expr.js";
import { sub } from "../arithmetic.js";
import { elementwise } from "../framework/elementwise.js";
import type { Operand } from "../framework/formula.js";

/** `lerp` for a weight from 0 to 1, which also holds where the ends are infinite or their difference overflows. */
export const blend: (x: Tensor, end: Tensor, weight: Operand) => Tensor = elementwise({
  name: "blend",
  operands: ["x", "end", "weight"],
  formula({ x, end, weight }) {
    const [gap, rest] = [end.sub(x), x.like(1).sub(weight)];
    const usual = select(weight.lt(0.5), gap.mulAdd(weight, x), end.sub(gap.mul(rest)));
    return select(gap.abs().lt(Infinity), usual, select(weight.eq(0), x, x.mul(rest).add(end.mul(weight))));
  },
  gradient: {
    x:
      ({ weight }) =>
      (grad) =>
        grad.mul(sub(1, weight)),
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
