// Whole and fractional parts, cell by cell.

import type { DType } from "../core/dtypes.js";
import type { Tensor } from "../core/tensor.js";
import { type Expr, select } from "../kernels/expr.js";
import { zerosLike } from "./creation.js";
import { elementwise } from "./framework/elementwise.js";
import type { AnyOperand } from "./framework/formula.js";
import * as arg from "./framework/parsers.js";
import { unchanged } from "./framework/rules.js";
import type { Chosen, OutOptions, Promoted, Unary } from "./framework/types.js";

const STEPWISE = {
  operands: ["x"],
  inPlace: true,
  refuses: ["bool"],
  gradient: { x: () => (grad: Tensor) => zerosLike(grad) },
} as const;

function rounding(name: "floor" | "ceil" | "trunc"): Unary {
  return elementwise({ name, ...STEPWISE, formula: ({ x }) => (x.isFloat ? x[name]() : x) });
}

/**
 * The greatest whole number that is at most `x`. Integers stay as they are.
 *
 * @example
 * ```ts
 * console.log(sw.floor(sw.tensor([-1.5, 0.5, 2.75])).toArray()); // [-2, 0, 2]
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
 * console.log(sw.ceil(sw.tensor([-1.5, 0.5, 2.75])).toArray()); // [-1, 1, 3]
 * ```
 * @throws {@link TensorError} for booleans.
 * @category Elementwise
 */
export const ceil: Unary = rounding("ceil");

/**
 * The options of {@link round}.
 * @category Options
 */
export interface RoundOptions<E extends DType = DType> extends OutOptions<E> {
  /** How many decimal places stay; 0 by default, and −2 rounds to hundreds. */
  readonly decimals?: number | undefined;
}

function roundFloat(x: Expr, decimals: number): Expr {
  const [largest, allWhole] = x.type === "float32" ? [38, 2 ** 24] : [308, 2 ** 53];
  const digits = Math.abs(decimals);
  // A power of ten that the type cannot hold is applied in two steps.
  const powers = (digits > largest ? [largest, digits - largest] : [digits]).map((count) => Number(`1e${count}`));
  const shift = (value: Expr, up: boolean): Expr => powers.reduce((v, power) => v[up ? "mul" : "div"](power), value);
  const whole = shift(x, decimals > 0).round();
  return select(whole.abs().lt(allWhole), select(whole.eq(0), whole, shift(whole, decimals < 0)), x);
}

function roundInteger(x: Expr, digits: number): Expr {
  if (digits > (x.type === "int32" ? 9 : 18)) return x.like(0);
  const unit = 10 ** digits;
  const [units, rest] = [x.div(unit), x.rem(unit)];
  const roundsAway = rest
    .abs()
    .add(units.and(1))
    .gt(unit / 2);
  return x.sub(rest).add(select(roundsAway, select(x.lt(0), x.like(-unit), unit), 0));
}

/**
 * The nearest whole number, or the nearest number with that many `decimals`. Ties go to the even neighbour.
 *
 * @example
 * ```ts
 * console.log(sw.round(sw.tensor([-1.5, 0.5, 2.75])).toArray()); // [-2, 0, 3]
 * console.log(sw.round(sw.tensor([1250, 1351]), { decimals: -2 }).toArray()); // [1200, 1400]
 * ```
 * @throws {@link TensorError} for booleans.
 * @category Elementwise
 */
export const round: <X extends AnyOperand, E extends DType = Promoted<X>>(
  x: X,
  options?: RoundOptions<E>,
) => Tensor<Chosen<E>> = elementwise({
  name: "round",
  ...STEPWISE,
  settings: { decimals: arg.optional(arg.integer, 0) },
  formula({ x, decimals }) {
    if (x.isFloat) return decimals === 0 ? x.round() : roundFloat(x, decimals);
    return decimals < 0 ? roundInteger(x, -decimals) : x;
  },
});

/**
 * `x` rounded towards zero. Integers stay as they are.
 *
 * @example
 * ```ts
 * console.log(sw.trunc(sw.tensor([-1.5, 0.5, 2.75])).toArray()); // [-1, 0, 2]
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
 * console.log(sw.frac(sw.tensor([-1.5, 2.75])).toArray()); // [-0.5, 0.75]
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
