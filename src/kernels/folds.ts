import type { ValueType } from "../core/dtypes.js";
import { rangeOf } from "../core/dtypes.js";
import { constant, Expr, select } from "./expr.js";

/** How a reduction combines two states, each a tuple of values. */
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

/** Slot `slot` of the folded state, for a reduction's finish. */
export function folded(slot: number, type: ValueType): Expr {
  return new Expr("left", type, [], slot);
}

function sides(slot: number, type: ValueType): [Expr, Expr] {
  return [folded(slot, type), new Expr("right", type, [], slot)];
}

/** One sum for each of `types`, side by side. */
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

/** A product. */
export function prodFold(type: ValueType): Fold {
  const [left, right] = sides(0, type);
  return { name: "prod", identity: [constant(1, type)], merge: [left.mul(right)] };
}

function worst(which: "max" | "min", type: ValueType): Expr {
  return constant(rangeOf(type)[which === "max" ? 0 : 1], type);
}

/** The greatest or least value, NaN if there is one. Of booleans, these are "any" and "all". */
export function extremeFold(which: "max" | "min", type: ValueType): Fold {
  const [left, right] = sides(0, type);
  const op = type !== "bool" ? which : which === "max" ? "or" : "and";
  return { name: which, identity: [worst(which, type)], merge: [left.apply(op, right)] };
}

/** The first greatest or least number and its `int32` position, counted from 0. NaN beats every number. */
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
