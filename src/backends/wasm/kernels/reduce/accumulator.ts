// How the cells of one block are folded. A block is short, so it can often use a cheaper fold than the program's.

import type { Expr, Fold, ReduceProgram } from "../../../../plugin.js";
import { constant, DTYPES, extremeFold, folded, memoize, sumFold } from "../../../../plugin.js";

/** A fold of `element` whose state becomes the program's through `finish`. */
export type Accumulator = Pick<ReduceProgram, "element" | "fold" | "finish">;

const signBit = memoize((type: Expr["type"]) => constant(-0, type).bitcast());
const negated = (value: Expr): Expr => value.bitcast().xor(signBit(value.type)).bitcast();

const unchanged = ({ identity }: Fold): Expr[] => identity.map(({ type }, slot) => folded(slot, type));

/** Whether `value` is an `int64` so small that the sum of a block fits an `int32`. */
function isSmall({ op, type, args: [source] }: Expr, { inputs }: ReduceProgram): boolean {
  if (op !== "cast" || type !== "int64" || source.isFloat) return false;
  return source.type === "bool" || (source.op === "load" && DTYPES[inputs[Number(source.value)]].bytes <= 2);
}

function choose(program: ReduceProgram): Accumulator {
  const { element, fold } = program;
  const [value] = element;
  // A minimum that propagates NaN takes three instructions, and such a maximum five.
  if (fold.name === "max" && value.isFloat) {
    return { element: [negated(value)], fold: extremeFold("min", value.type), finish: unchanged(fold).map(negated) };
  }
  if (fold.name === "sum" && element.length === 1 && isSmall(value, program)) {
    return {
      element: [value.args[0].cast("int32")],
      fold: sumFold("int32"),
      finish: [folded(0, "int32").cast("int64")],
    };
  }
  return { element, fold, finish: unchanged(fold) };
}

const accumulators = new WeakMap<ReduceProgram, Accumulator>();

/** The cheapest way to fold up to 2¹⁵ cells of `program`. */
export function accumulatorOf(program: ReduceProgram): Accumulator {
  const accumulator = accumulators.get(program) ?? choose(program);
  accumulators.set(program, accumulator);
  return accumulator;
}
