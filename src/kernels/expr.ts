// Scalar expressions: what a kernel computes for one cell. They are immutable plain data, and the
// methods only build more of it, so that a formula reads like the arithmetic that it stands for.

import type { DType, Scalar, ValueType } from "../core/dtypes.js";
import { DTYPES } from "../core/dtypes.js";
import type { FunctionName } from "./functions/names.js";

/**
 * A value in a kernel: a bigint for `int64`, 0 or 1 for `bool`, otherwise a number.
 * @category Expressions
 */
export type Value = number | bigint;

/**
 * Operations that read the launch. `Expr.value` says which one.
 * - `constant`: `value` itself.
 * - `scalar`: a launch argument.
 * - `counter`: the `int32` position of a cursor at this cell.
 * - `load`: an input at this cell. Its arguments are `int32` coordinates along the input's lookup
 *   axes; where one is out of range the load gives 0.
 * - `left`, `right`: a slot of the two states that a fold merges. A finish reads `left`.
 * @category Expressions
 */
export type Source = "constant" | "scalar" | "counter" | "load" | "left" | "right";

/**
 * The arithmetic that a backend implements. Every operation is total, and its arguments share one type.
 * - Integers wrap. `div` truncates and `rem` takes the dividend's sign; by zero both give 0.
 * - Float `rem` is exact, like JavaScript's `%`. `min` and `max` propagate NaN. `round` goes half to even.
 * - `mulAdd` is `a·b + c` on floats, rounded once or twice as the backend likes.
 * - `mulHigh` is the upper half of the unsigned product of two `int32`.
 * - `and`, `or`, `xor` and `not` take booleans or integers. Shift counts wrap at the type's width.
 * - Booleans take only those four, `eq`, `ne`, `select`, `rarely`, `guard` and `cast`.
 * - `cast` from a float truncates and saturates, NaN giving 0; to `bool` it is `≠ 0`.
 * - `bitcast` pairs `int32` with `float32`, and `int64` with `float64`.
 * - `rarely` is a `select` whose condition is seldom true, so its first branch is worth skipping.
 * - `guard(ok, x)` is `x`, and raises the fault numbered `value` (from 1) where `ok` is false.
 * @category Expressions
 */
export type Primitive =
  | ("add" | "sub" | "mul" | "div" | "rem" | "min" | "max" | "mulAdd" | "mulHigh")
  | ("neg" | "abs" | "sqrt" | "floor" | "ceil" | "trunc" | "round")
  | ("and" | "or" | "xor" | "not" | "shiftLeft" | "shiftRight" | "shiftRightUnsigned")
  | ("eq" | "ne" | "lt" | "le" | "select" | "rarely" | "guard" | "cast" | "bitcast");

/**
 * Any node's operation. `expandFunctions` rewrites a {@link FunctionName} into primitives.
 * @category Expressions
 */
export type Operator = Source | Primitive | FunctionName;

/**
 * An expression, or a constant that takes the type of the expression that it meets.
 * @category Expressions
 */
export type Term = Expr | Scalar;

/**
 * One node of a scalar expression.
 * @example
 * ```ts
 * import { load } from "stridewise/plugin";
 *
 * const y = load(0, "float32").mul(2).add(1);
 * console.log(y.op, y.type, y.args.map((arg) => arg.op)); // "add" "float32" ["mul", "constant"]
 * ```
 * @category Expressions
 */
export class Expr {
  readonly op: Operator;
  readonly type: ValueType;
  readonly args: readonly Expr[];
  /** A constant's value, the number of the argument that a source reads, or a guard's fault. */
  readonly value: Value;

  constructor(op: Operator, type: ValueType, args: readonly Expr[] = [], value: Value = 0) {
    this.op = op;
    this.type = type;
    this.args = args;
    this.value = value;
  }

  get isFloat(): boolean {
    return this.type === "float32" || this.type === "float64";
  }

  /** `term` as an expression of this one's type. */
  like(term: Term): Expr {
    if (!(term instanceof Expr)) return constant(term, this.type);
    if (term.type !== this.type) throw new TypeError(`an expression mixes ${this.type} and ${term.type}`);
    return term;
  }

  /** Applies an operation whose arguments and result all have this expression's type. */
  apply(op: Primitive | FunctionName, ...others: Term[]): Expr {
    return new Expr(op, this.type, [this, ...others.map((other) => this.like(other))]);
  }

  add(other: Term): Expr {
    return this.apply("add", other);
  }
  sub(other: Term): Expr {
    return this.apply("sub", other);
  }
  mul(other: Term): Expr {
    return this.apply("mul", other);
  }
  div(other: Term): Expr {
    return this.apply("div", other);
  }
  rem(other: Term): Expr {
    return this.apply("rem", other);
  }
  min(other: Term): Expr {
    return this.apply("min", other);
  }
  max(other: Term): Expr {
    return this.apply("max", other);
  }
  mulAdd(factor: Term, addend: Term): Expr {
    return this.apply("mulAdd", factor, addend);
  }
  mulHigh(other: Term): Expr {
    return this.apply("mulHigh", other);
  }
  neg(): Expr {
    return this.apply("neg");
  }
  abs(): Expr {
    return this.apply("abs");
  }
  sqrt(): Expr {
    return this.apply("sqrt");
  }
  floor(): Expr {
    return this.apply("floor");
  }
  ceil(): Expr {
    return this.apply("ceil");
  }
  trunc(): Expr {
    return this.apply("trunc");
  }
  round(): Expr {
    return this.apply("round");
  }

  and(other: Term): Expr {
    return this.apply("and", other);
  }
  or(other: Term): Expr {
    return this.apply("or", other);
  }
  xor(other: Term): Expr {
    return this.apply("xor", other);
  }
  not(): Expr {
    return this.apply("not");
  }
  shiftLeft(count: Term): Expr {
    return this.apply("shiftLeft", count);
  }
  shiftRight(count: Term): Expr {
    return this.apply("shiftRight", count);
  }
  shiftRightUnsigned(count: Term): Expr {
    return this.apply("shiftRightUnsigned", count);
  }

  eq(other: Term): Expr {
    return new Expr("eq", "bool", [this, this.like(other)]);
  }
  ne(other: Term): Expr {
    return new Expr("ne", "bool", [this, this.like(other)]);
  }
  lt(other: Term): Expr {
    return new Expr("lt", "bool", [this, this.like(other)]);
  }
  le(other: Term): Expr {
    return new Expr("le", "bool", [this, this.like(other)]);
  }
  gt(other: Term): Expr {
    return this.like(other).lt(this);
  }
  ge(other: Term): Expr {
    return this.like(other).le(this);
  }
  isNaN(): Expr {
    return this.isFloat ? this.ne(this) : constant(false, "bool");
  }

  cast(type: ValueType): Expr {
    return type === this.type ? this : new Expr("cast", type, [this]);
  }
  /** The same bits, as the integer or float type of the same width. */
  bitcast(): Expr {
    if (this.type === "bool") throw new TypeError("a boolean has no bits to cast");
    return new Expr("bitcast", SAME_WIDTH[this.type], [this]);
  }
  /** This value; the launch reports `fault` if `ok` is false for any cell. */
  guard(ok: Expr, fault = 1): Expr {
    return new Expr("guard", this.type, [ok, this], fault);
  }
}

const SAME_WIDTH = { int32: "float32", float32: "int32", int64: "float64", float64: "int64" } as const;

/**
 * `value` as a kernel holds it in `type`: integers wrap, and `float32` rounds.
 * @example
 * ```ts
 * import { toValue } from "stridewise/plugin";
 *
 * console.log(toValue(2 ** 32 + 5, "int32"), toValue(5, "int64")); // 5 5n
 * ```
 * @category Expressions
 */
export function toValue(value: Scalar, type: ValueType): Value {
  switch (type) {
    case "float32":
      return Math.fround(Number(value));
    case "float64":
      return Number(value);
    case "int32":
      return typeof value === "bigint" ? Number(BigInt.asIntN(32, value)) : Number(value) | 0;
    case "int64":
      return BigInt.asIntN(64, BigInt(value));
    case "bool":
      return Number(value) === 0 ? 0 : 1;
  }
}

/**
 * A constant. It is part of a kernel's structure, so a value that varies belongs in a {@link scalar}.
 * @example
 * ```ts
 * import { constant } from "stridewise/plugin";
 *
 * console.log(constant(true, "bool").value); // 1
 * ```
 * @category Expressions
 */
export function constant(value: Scalar, type: ValueType): Expr {
  return new Expr("constant", type, [], toValue(value, type));
}

/**
 * The launch's scalar number `index`.
 * @example
 * ```ts
 * import { load, scalar } from "stridewise/plugin";
 *
 * const scaled = load(0, "float32").mul(scalar(0, "float32"));
 * console.log(scaled.args[1].op); // "scalar"
 * ```
 * @category Expressions
 */
export function scalar(index: number, type: ValueType): Expr {
  return new Expr("scalar", type, [], index);
}

/**
 * The position of the launch's counter number `index` at this cell.
 * @example
 * ```ts
 * import { counter } from "stridewise/plugin";
 *
 * const isOdd = counter(0).and(1).eq(1);
 * console.log(isOdd.type); // "bool"
 * ```
 * @category Expressions
 */
export function counter(index: number): Expr {
  return new Expr("counter", "int32", [], index);
}

/**
 * Input number `index` at this cell, moved by `coordinates` along its lookup axes.
 * @example
 * ```ts
 * import { load } from "stridewise/plugin";
 *
 * const gathered = load(0, "uint8", [load(1, "int32")]);
 * console.log(gathered.type); // "int32"
 * ```
 * @category Expressions
 */
export function load(index: number, dtype: DType, coordinates: readonly Expr[] = []): Expr {
  return new Expr("load", DTYPES[dtype].valueType, coordinates, index);
}

function choice(op: "select" | "rarely", condition: Expr, whenTrue: Term, otherwise: Term): Expr {
  const typed = whenTrue instanceof Expr ? whenTrue : otherwise;
  if (condition.type !== "bool" || !(typed instanceof Expr)) {
    throw new TypeError(`${op} takes a boolean, and two branches of which one is an expression`);
  }
  return new Expr(op, typed.type, [condition, typed.like(whenTrue), typed.like(otherwise)]);
}

/**
 * `whenTrue` where `condition` holds, else `otherwise`. Both are computed.
 * @example
 * ```ts
 * import { load, select } from "stridewise/plugin";
 *
 * const x = load(0, "float32");
 * console.log(select(x.lt(0), 0, x).type); // "float32"
 * ```
 * @throws `TypeError` if the condition is no boolean, or the branches are not of one type.
 * @category Expressions
 */
export function select(condition: Expr, whenTrue: Term, otherwise: Term): Expr {
  return choice("select", condition, whenTrue, otherwise);
}

/**
 * A {@link select} for a costly and uncommon `whenTrue`, which must hold no guard.
 * @example
 * ```ts
 * import { load, rarely } from "stridewise/plugin";
 *
 * const x = load(0, "float32");
 * console.log(rarely(x.abs().gt(1e4), x.rem(360), x).op); // "rarely"
 * ```
 * @throws `TypeError` if the condition is no boolean, or the branches are not of one type.
 * @category Expressions
 */
export function rarely(condition: Expr, whenTrue: Term, otherwise: Term): Expr {
  return choice("rarely", condition, whenTrue, otherwise);
}
