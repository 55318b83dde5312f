// The types that each operation is defined for. Code generators trust their expressions, so those from outside the
// library are checked against these.

import type { ValueType } from "../core/dtypes.js";
import type { Operator, Primitive, Source } from "./expr.js";
import { Expr } from "./expr.js";
import { isFunction } from "./functions/index.js";

const FLOATS: readonly ValueType[] = ["float32", "float64"];
const INTEGERS: readonly ValueType[] = ["int32", "int64"];
const NUMBERS = [...INTEGERS, ...FLOATS];
const BITS: readonly ValueType[] = ["bool", ...INTEGERS];
/** Every type of value. */
export const VALUE_TYPES: readonly ValueType[] = ["bool", ...NUMBERS];

/** Whether an operation gives `type` from arguments of the types `args`. */
type Rule = (type: ValueType, args: readonly ValueType[]) => boolean;

const uniform =
  (count: number, types: readonly ValueType[]): Rule =>
  (type, args) =>
    types.includes(type) && args.length === count && args.every((arg) => arg === type);
const comparison =
  (types: readonly ValueType[]): Rule =>
  (type, args) =>
    type === "bool" && uniform(2, types)(args[0], args);
const conditional =
  (count: number): Rule =>
  (type, [condition, ...rest]) =>
    condition === "bool" && uniform(count, VALUE_TYPES)(type, rest);
const each = <Op extends string>(rule: Rule, ...ops: Op[]): Record<Op, Rule> =>
  Object.fromEntries(ops.map((op) => [op, rule])) as Record<Op, Rule>;

const RULES: Readonly<Record<Source | Primitive, Rule>> = {
  ...each(uniform(0, VALUE_TYPES), "constant", "scalar", "left", "right"),
  counter: uniform(0, ["int32"]),
  load: (_, coordinates) => coordinates.every((coordinate) => coordinate === "int32"),
  ...each(uniform(2, NUMBERS), "add", "sub", "mul", "div", "rem", "min", "max"),
  mulAdd: uniform(3, FLOATS),
  mulHigh: uniform(2, ["int32"]),
  ...each(uniform(1, NUMBERS), "neg", "abs"),
  ...each(uniform(1, FLOATS), "sqrt", "floor", "ceil", "trunc", "round"),
  ...each(uniform(2, BITS), "and", "or", "xor"),
  not: uniform(1, BITS),
  ...each(uniform(2, INTEGERS), "shiftLeft", "shiftRight", "shiftRightUnsigned"),
  ...each(comparison(VALUE_TYPES), "eq", "ne"),
  ...each(comparison(NUMBERS), "lt", "le"),
  ...each(conditional(2), "select", "rarely"),
  guard: conditional(1),
  cast: (type, args) => args.length === 1 && args[0] !== type,
  bitcast: (type, args) =>
    args.length === 1 && args[0] !== "bool" && new Expr("scalar", args[0]).bitcast().type === type,
};
const FUNCTIONS_OF_TWO: readonly Operator[] = ["pow", "fmod", "hypot", "atan2"];

/** Whether `op` names a source, a primitive or a function. */
export function isOperator(op: unknown): op is Operator {
  return typeof op === "string" && (Object.hasOwn(RULES, op) || isFunction(op));
}

/** Whether `node`'s operation exists, and gives its type from those of its arguments. */
export function isWellTyped({ op, type, args }: Expr): boolean {
  if (!isOperator(op)) return false;
  const rule = isFunction(op) ? uniform(FUNCTIONS_OF_TWO.includes(op) ? 2 : 1, FLOATS) : RULES[op];
  return rule(
    type,
    args.map((arg) => arg.type),
  );
}
