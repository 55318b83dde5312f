// Finding and replacing NaN and the infinities, cell by cell.

import type { DType } from "../core/dtypes.js";
import type { Tensor } from "../core/tensor.js";
import { constant, type Expr, select } from "../kernels/expr.js";
import { elementwise } from "./framework/elementwise.js";
import type { AnyOperand } from "./framework/formula.js";
import type { Chosen, OutOptions, Predicate, Promoted } from "./framework/types.js";

function predicate(name: string, test: (x: Expr) => Expr, ofIntegers: boolean): Predicate {
  return elementwise({
    name,
    operands: ["x"],
    compares: true,
    formula: ({ x }) => (x.isFloat ? test(x) : constant(ofIntegers, "bool")),
  });
}

/**
 * Whether `x` is NaN.
 *
 * @example
 * ```ts
 * console.log(sw.isnan(sw.tensor([1, -Infinity, NaN])).toArray()); // [false, false, true]
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const isnan: Predicate = predicate("isnan", (x) => x.isNaN(), false);

/**
 * Whether `x` is infinite, of either sign.
 *
 * @example
 * ```ts
 * console.log(sw.isinf(sw.tensor([1, -Infinity, NaN])).toArray()); // [false, true, false]
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const isinf: Predicate = predicate("isinf", (x) => x.abs().eq(Infinity), false);

/**
 * Whether `x` is neither infinite nor NaN.
 *
 * @example
 * ```ts
 * console.log(sw.isfinite(sw.tensor([1, -Infinity, NaN])).toArray()); // [true, false, false]
 * ```
 * @throws {@link TensorError} if `x` has been released, or is neither a tensor nor a plain value such as a number.
 * @category Elementwise
 */
export const isfinite: Predicate = predicate("isfinite", (x) => x.abs().lt(Infinity), true);

/**
 * The options of {@link nanToNum}.
 * @category Options
 */
export interface NanToNumOptions<E extends DType = DType> extends OutOptions<E> {
  /** The replacement for NaN; by default 0. */
  readonly nan?: number | undefined;
  /** The replacement for infinity; by default the dtype's greatest finite number. */
  readonly posinf?: number | undefined;
  /** The replacement for minus infinity; by default the dtype's least finite number. */
  readonly neginf?: number | undefined;
}

const GREATEST: Partial<Record<DType, number>> = {
  float16: 65504,
  bfloat16: 2 ** 128 - 2 ** 120,
  float32: 2 ** 128 - 2 ** 104,
  float64: Number.MAX_VALUE,
};

/**
 * `x` with finite numbers in place of NaN and the infinities.
 *
 * @example
 * ```ts
 * console.log(sw.nanToNum(sw.tensor([1, Infinity, NaN]), { posinf: 9 }).toArray()); // [1, 9, 0]
 * ```
 * @throws {@link TensorError} if a replacement is a fraction and `x` holds no floats.
 * @category Elementwise
 */
export const nanToNum: <X extends AnyOperand, E extends DType = Promoted<X>>(
  x: X,
  options?: NanToNumOptions<E>,
) => Tensor<Chosen<E>> = elementwise({
  name: "nanToNum",
  operands: ["x"],
  factors: ["nan", "posinf", "neginf"],
  inPlace: true,
  formula({ x, nan, posinf, neginf }, dtype) {
    const greatest = GREATEST[dtype];
    if (greatest === undefined) return x;
    const bounded = select(x.eq(Infinity), posinf ?? greatest, select(x.eq(-Infinity), neginf ?? -greatest, x));
    return select(x.isNaN(), nan ?? 0, bounded);
  },
  gradient: {
    x:
      ({ x }) =>
      (grad) =>
        grad.where(isfinite(x), 0),
  },
});
