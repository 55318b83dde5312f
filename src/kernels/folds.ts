import type { ValueType } from "../core/dtypes.js";
import { rangeOf } from "../core/dtypes.js";
import { constant, Expr, select } from "./expr.js";

/**
 * How a reduction combines two states, each a tuple of values.
 * @category Folds
 */
export interface Fold {
  /** Lets a backend with reductions of its own recognise this one. */
  readonly name: "sum" | "prod" | "max" | "min" | "argmax" | "argmin";
  /** Constants: the state before any element. */
  readonly identity: readonly Expr[];
  /** The state that `left` and `right` make, in whatever order and grouping they come. */
  readonly merge: readonly Expr[];
  /** A cheaper `merge`, for when all of `right`'s cells come after `left`'s in row-major order. */
  readonly append?: readonly Expr[];
}

/**
 * Slot `slot` of the folded state, for a reduction's finish.
 * @example
 * ```ts
 * import { folded, scalar } from "stridewise/plugin";
 *
 * const mean = folded(0, "float32").div(scalar(0, "float32"));
 * console.log(mean.args[0].op); // "left"
 * ```
 * @category Folds
 */
export function folded(slot: number, type: ValueType): Expr {
  return new Expr("left", type, [], slot);
}

function sides(slot: number, type: ValueType): [Expr, Expr] {
  return [folded(slot, type), new Expr("right", type, [], slot)];
}

/**
 * One sum for each of `types`, side by side.
 * @example
 * ```ts
 * import { sumFold } from "stridewise/plugin";
 *
 * console.log(sumFold("float32", "int32").merge.map((slot) => slot.op)); // ["add", "add"]
 * ```
 * @category Folds
 */
export function sumFold(...types: ValueType[]): Fold {
  return {
    name: "sum",
    identity: types.map((type) => constant(0, type)),
    merge: types.map((type, slot) => {
      const [left, right] = sides(slot, type);
      return left.add(right);
    }),
  };
}

/**
 * A product.
 * @example
 * ```ts
 * import { prodFold } from "stridewise/plugin";
 *
 * console.log(prodFold("int64").identity[0].value); // 1n
 * ```
 * @category Folds
 */
export function prodFold(type: ValueType): Fold {
  const [left, right] = sides(0, type);
  return { name: "prod", identity: [constant(1, type)], merge: [left.mul(right)] };
}

function worst(which: "max" | "min", type: ValueType): Expr {
  return constant(rangeOf(type)[which === "max" ? 0 : 1], type);
}

/**
 * The greatest or least value, NaN if there is one. Of booleans, these are "any" and "all".
 * @example
 * ```ts
 * import { extremeFold } from "stridewise/plugin";
 *
 * console.log(extremeFold("max", "float32").identity[0].value); // -Infinity
 * ```
 * @category Folds
 */
export function extremeFold(which: "max" | "min", type: ValueType): Fold {
  const [left, right] = sides(0, type);
  const op = type !== "bool" ? which : which === "max" ? "or" : "and";
  return { name: which, identity: [worst(which, type)], merge: [left.apply(op, right)] };
}

/**
 * The first greatest or least number and its `int32` position, counted from 0. NaN beats every number.
 * @example
 * ```ts
 * import { argExtremeFold } from "stridewise/plugin";
 *
 * console.log(argExtremeFold("min", "float64").merge.map((slot) => slot.type)); // ["float64", "int32"]
 * ```
 * @category Folds
 */
export function argExtremeFold(which: "max" | "min", type: ValueType): Fold {
  const [left, right] = sides(0, type);
  const [leftAt, rightAt] = sides(1, "int32");
  const beats = (a: Expr, b: Expr): Expr => {
    const [low, high] = which === "max" ? [b, a] : [a, b];
    return a.isFloat ? high.le(low).not().and(b.eq(b)) : low.lt(high);
  };
  const take = (takesRight: Expr): Expr[] => [select(takesRight, right, left), select(takesRight, rightAt, leftAt)];
  return {
    name: `arg${which}`,
    // Only a row that holds nothing but the worst value keeps this state, and 0 is then its answer.
    identity: [worst(which, type), constant(0, "int32")],
    merge: take(beats(right, left).or(beats(left, right).not().and(rightAt.lt(leftAt)))),
    append: take(beats(right, left)),
  };
}
