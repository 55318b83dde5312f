// How the cells of one block are folded. A block is short, so it can often use a cheaper fold than the program's.

import type { DType, Expr, Fold, ReduceProgram } from "../../../../plugin.js";
import { constant, DTYPES, extremeFold, folded, memoizeWeakly, sumFold, unscaledSum } from "../../../../plugin.js";
import type { Instruction } from "../../assembler/index.js";
import { INTEGERS } from "../../vector/lanes.js";

/** A fold of `element` whose state becomes the program's through `finish`. */
export interface Accumulator extends Pick<ReduceProgram, "element" | "fold" | "finish"> {
  /** For the extreme of an input of 8 or 16 bits: what merges whole registers of it before they are widened. */
  readonly packed?: { readonly input: number; readonly width: number; readonly merge: Instruction };
  /** For a fold that is right only nearly always: whether its finished state is wrong, and what folds the block then. */
  readonly retry?: { readonly isNeeded: readonly Expr[]; readonly accumulator: Accumulator };
}

/** Finds the extreme of a block cheaply, so that only the cells near it need their positions tracked. */
export interface Scout {
  readonly accumulator: Accumulator;
  /** Whether a cell loses to the extreme, which is in slot 0. */
  readonly loses: readonly Expr[];
  /** Whether the extreme is NaN. No cell loses to that, so the whole block is folded. */
  readonly isNaN: readonly Expr[];
}

const negated = (value: Expr): Expr => value.bitcast().xor(constant(-0, value.type).bitcast()).bitcast();

function exactly(element: readonly Expr[], fold: Fold): Accumulator {
  return { element, fold, finish: element.map(({ type }, slot) => folded(slot, type)) };
}

/** The dtype of `value`, if it is an integer or boolean of 8 or 16 bits that is simply loaded. */
function narrowDType({ op, args, value, isFloat }: Expr, inputs: readonly DType[]): DType | undefined {
  const dtype = inputs[Number(value)];
  return op === "load" && args.length === 0 && !isFloat && DTYPES[dtype].bytes <= 2 ? dtype : undefined;
}

function extreme(which: "max" | "min", value: Expr, inputs: readonly DType[]): Accumulator {
  // A minimum that propagates NaN takes three instructions, and such a maximum five.
  if (which === "max" && value.isFloat) {
    return {
      element: [negated(value)],
      fold: extremeFold("min", value.type),
      finish: [negated(folded(0, value.type))],
    };
  }
  const plain = exactly([value], extremeFold(which, value.type));
  const dtype = narrowDType(value, inputs);
  if (dtype === undefined) return plain;
  const { bytes, signed } = DTYPES[dtype];
  const merge = INTEGERS[bytes as 1 | 2][`${which}_${signed ? "s" : "u"}`];
  return { ...plain, packed: { input: Number(value.value), width: bytes, merge } };
}

/** Sums in 32 bits: the upper halves cannot overflow in a block, and the wrapped total gives away the lower ones. */
function wideSum(value: Expr): Accumulator {
  const [wrapped, upper] = [folded(0, "int32"), folded(1, "int32")];
  const lower = wrapped.sub(upper.shiftLeft(16));
  return {
    element: [value, value.shiftRight(16)],
    fold: sumFold("int32", "int32"),
    finish: [upper.cast("int64").shiftLeft(16).add(lower.cast("int64"))],
  };
}

/** Adds up plain terms, and sorts them by size only if a block's total shows that some may be out of range. */
function optimistic(element: readonly Expr[], fold: Fold): Accumulator | undefined {
  const plain = fold.name === "sum" ? unscaledSum(element) : undefined;
  if (plain === undefined) return undefined;
  const { term, isSafe } = plain;
  return {
    element: [term],
    fold: sumFold(term.type),
    finish: fold.identity.with(0, folded(0, term.type)),
    retry: { isNeeded: [isSafe.not()], accumulator: exactly(element, fold) },
  };
}

/** The cheapest way to fold a block of up to 2¹⁵ cells. */
export function accumulatorOf({
  element,
  fold,
  inputs,
}: Pick<ReduceProgram, "element" | "fold" | "inputs">): Accumulator {
  const [value] = element;
  if (fold.name === "max" || fold.name === "min") return extreme(fold.name, value, inputs);
  if (fold.name === "sum" && element.length === 1 && value.op === "cast" && value.type === "int64") {
    const [source] = value.args;
    if (source.type === "bool" || narrowDType(source, inputs)) {
      return { element: [source.cast("int32")], fold: sumFold("int32"), finish: [folded(0, "int32").cast("int64")] };
    }
    if (source.type === "int32") return wideSum(source);
  }
  return optimistic(element, fold) ?? exactly(element, fold);
}

function scoutOf({ element: [value], fold, inputs }: ReduceProgram): Scout | undefined {
  if (fold.name !== "argmax" && fold.name !== "argmin") return undefined;
  const best = folded(0, value.type);
  return {
    accumulator: extreme(fold.name === "argmax" ? "max" : "min", value, inputs),
    loses: [fold.name === "argmax" ? value.lt(best) : value.gt(best)],
    isNaN: [best.isNaN()],
  };
}

/** The ways to fold a block of up to 2¹⁵ cells. Only an `argmax` or an `argmin` has a scout. */
export const methodsOf: (program: ReduceProgram) => { accumulator: Accumulator; scout: Scout | undefined } =
  memoizeWeakly((program) => ({ accumulator: accumulatorOf(program), scout: scoutOf(program) }));
