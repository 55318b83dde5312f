// Rewrites expressions into the primitives that have vector instructions.

import type { DType } from "../../../plugin.js";
import {
  decodeHalf,
  Expr,
  encodeHalf,
  expandFunctions,
  isHalf,
  rarely,
  rewrite,
  schedule,
  select,
} from "../../../plugin.js";

/** A load of a 16-bit float, as its bits. */
const bitsOf = ({ args, value }: Expr): Expr => new Expr("load", "int32", args, value);

/** Adding this to a whole `float64` leaves the integer, wrapped, in the low word. */
const TO_LOW_WORD = 1.5 * 2 ** 52;

/** Doubles divide 32-bit integers exactly enough to truncate, two at a time and with no trap. */
function quotient(a: Expr, b: Expr): Expr {
  return a.cast("float64").div(b.cast("float64")).trunc().add(TO_LOW_WORD).bitcast().cast("int32");
}

/** No vector instruction converts to `int64`, but a small enough float needs none. */
function toInt64(node: Expr): Expr {
  const wide = node.args[0].cast("float64");
  const offset = wide.like(TO_LOW_WORD);
  return rarely(
    wide
      .abs()
      .lt(2 ** 51)
      .not(),
    node,
    wide.trunc().add(offset).bitcast().sub(offset.bitcast()),
  );
}

function lowerNode(node: Expr, inputs: readonly DType[]): Expr {
  const { op, type } = node;
  const [a, b] = node.args;
  if (op === "load") {
    const dtype = inputs[Number(node.value)];
    return isHalf(dtype) && node.isFloat ? decodeHalf(bitsOf(node), dtype) : node;
  }
  if (op === "cast" && a.type === type) return a;
  if (op === "cast" && type === "bool") return a.ne(0);
  if (op === "cast" && a.type === "bool") return select(a, node.like(1), 0);
  if (op === "cast" && type === "int64" && a.isFloat) return toInt64(node);
  if (op === "div" && type === "int32") return select(b.eq(0), 0, quotient(a, b));
  if (op === "rem" && type === "int32") return select(b.eq(0), 0, a.sub(quotient(a, b).mul(b)));
  if ((op === "min" || op === "max") && a.op === "constant") return b.apply(op, a);
  return node;
}

/** `roots` without scalar functions, 16-bit floats, `int32` division or casts of booleans, and with nothing twice. */
export function lower(roots: readonly Expr[], inputs: readonly DType[]): readonly Expr[] {
  const primitive = expandFunctions(roots, { hasFloat64: true });
  return schedule(rewrite(primitive, (node) => lowerNode(node, inputs))).roots;
}

/** What to store so that an element of `dtype` holds `value`: for booleans and 16-bit floats, an integer. */
export function storedForm(value: Expr, dtype: DType, inputs: readonly DType[]): Expr {
  if (dtype === "bool") return value.cast("int32");
  if (!isHalf(dtype)) return value;
  return value.op === "load" && inputs[Number(value.value)] === dtype ? bitsOf(value) : encodeHalf(value, dtype);
}
