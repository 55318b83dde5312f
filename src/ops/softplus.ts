import { asFloat } from "../core/promotion.js";
import { sigmoid } from "./activations.js";
import { elementwise } from "./framework/elementwise.js";
import type { FloatUnary } from "./framework/types.js";

/**
 * `log(1 + exp(x))`, as floats, with no overflow on the way.
 *
 * @example
 * ```ts
 * console.log(sw.tensor([-Infinity, 1000]).softplus().toArray()); // [0, 1000]
 * ```
 * @throws {@link TensorError} if `x` is neither a live tensor nor a plain value.
 * @category Elementwise
 */
export const softplus: FloatUnary = elementwise({
  name: "softplus",
  operands: ["x"],
  inPlace: true,
  dtype: asFloat,
  formula: ({ x }) => x.max(0).add(x.abs().neg().apply("exp").apply("log1p")),
  gradient: {
    x:
      ({ x }) =>
      (grad) =>
        grad.mul(sigmoid(x)),
  },
});
