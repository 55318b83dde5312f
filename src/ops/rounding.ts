// Whole and fractional parts, cell by cell.

import { zerosLike } from "./creation.js";
import { elementwise } from "./framework/elementwise.js";
import { unchanged } from "./framework/rules.js";
import type { Unary } from "./framework/types.js";

function rounding(name: "floor" | "ceil" | "round" | "trunc"): Unary {
  return elementwise({
    name,
    operands: ["x"],
    inPlace: true,
    refuses: ["bool"],
    formula: ({ x }) => (x.isFloat ? x[name]() : x),
    gradient: { x: () => (grad) => zerosLike(grad) },
  });
}

/**
 * The greatest whole number that is at most `x`. Integers stay as they are.
 *
 * @example
 * ```ts
 * console.log(sw.tensor([-1.5, 0.5, 2.75]).floor().toArray()); // [-2, 0, 2]
 * ```
 * @throws {@link TensorError} for booleans.
 * @category Elementwise
 */
export const floor: Unary = rounding("floor");

/**
 * The least whole number that is at least `x`. Integers stay as they are.
 *
 * @example
 * ```ts
 * console.log(sw.tensor([-1.5, 0.5, 2.75]).ceil().toArray()); // [-1, 1, 3]
 * ```
 * @throws {@link TensorError} for booleans.
 * @category Elementwise
 */
export const ceil: Unary = rounding("ceil");

/**
 * The nearest whole number; halves go to the even one. Integers stay as they are.
 *
 * @example
 * ```ts
 * console.log(sw.tensor([-1.5, 0.5, 2.75]).round().toArray()); // [-2, 0, 3]
 * ```
 * @throws {@link TensorError} for booleans.
 * @category Elementwise
 */
export const round: Unary = rounding("round");

/**
 * `x` rounded towards zero. Integers stay as they are.
 *
 * @example
 * ```ts
 * console.log(sw.tensor([-1.5, 0.5, 2.75]).trunc().toArray()); // [-1, 0, 2]
 * ```
 * @throws {@link TensorError} for booleans.
 * @category Elementwise
 */
export const trunc: Unary = rounding("trunc");

/**
 * `x − trunc(x)`, which has the sign of `x`.
 *
 * @example
 * ```ts
 * console.log(sw.tensor([-1.5, 2.75]).frac().toArray()); // [-0.5, 0.75]
 * ```
 * @throws {@link TensorError} unless `x` holds floats.
 * @category Elementwise
 */
export const frac: Unary = elementwise({
  name: "frac",
  operands: ["x"],
  inPlace: true,
  refuses: ["bool", "integer"],
  formula: ({ x }) => x.sub(x.trunc()),
  gradient: { x: () => unchanged },
});
