import * as sw from "stridewise";
import { defineFormula } from "stridewise/extend";

/** `x / (1 + |x|)`. */
export const softsign = defineFormula({
  name: "softsign",
  operands: ["x"],
  formula: ({ x }) => x.div(x.abs().add(1)),
  gradient: {
    x:
      ({ x }) =>
      (grad) =>
        grad.div(sw.abs(x).add(1).square()),
  },
});
