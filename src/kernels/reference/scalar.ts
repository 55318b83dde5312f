// What each scalar operation means, in plain JavaScript. Generated code is tested against this.

import type { ValueType } from "../../core/dtypes.js";
import { rangeOf } from "../../core/dtypes.js";
import type { Expr, Primitive, Value } from "../expr.js";
import { isFunction } from "../functions/index.js";
import { REFERENCES } from "../functions/reference.js";

/** A scalar operation on up to three values. */
export type Meaning<T = Value> = (a: T, b: T, c: T) => Value;
type Meanings<T> = Partial<Record<Primitive, Meaning<T>>>;

function roundHalfToEven(x: number): number {
  const nearest = Math.round(x);
  return nearest - x === 0.5 && nearest % 2 !== 0 ? nearest - 1 : nearest;
}

const ANY_TYPE: Meanings<Value> = {
  eq: (a, b) => (a === b ? 1 : 0),
  ne: (a, b) => (a !== b ? 1 : 0),
  lt: (a, b) => (a < b ? 1 : 0),
  le: (a, b) => (a <= b ? 1 : 0),
  select: (condition, a, b) => (condition ? a : b),
  rarely: (condition, a, b) => (condition ? a : b),
};

const BOOL: Meanings<number> = {
  and: (a, b) => a & b,
  or: (a, b) => a | b,
  xor: (a, b) => a ^ b,
  not: (a) => a ^ 1,
};

const INT32: Meanings<number> = {
  ...BOOL,
  not: (a) => ~a,
  add: (a, b) => (a + b) | 0,
  sub: (a, b) => (a - b) | 0,
  mul: Math.imul,
  div: (a, b) => (a / b) | 0,
  rem: (a, b) => (a % b) | 0,
  min: (a, b) => Math.min(a, b),
  max: (a, b) => Math.max(a, b),
  neg: (a) => -a | 0,
  abs: (a) => Math.abs(a) | 0,
  mulHigh: (a, b) => (((a >>> 16) * (b >>> 0) + Math.floor(((a & 0xffff) * (b >>> 0)) / 65536)) / 65536) | 0,
  shiftLeft: (a, b) => a << b,
  shiftRight: (a, b) => a >> b,
  shiftRightUnsigned: (a, b) => (a >>> b) | 0,
};

const wrap = (value: bigint): bigint => BigInt.asIntN(64, value);

const INT64: Meanings<bigint> = {
  and: (a, b) => a & b,
  or: (a, b) => a | b,
  xor: (a, b) => a ^ b,
  not: (a) => ~a,
  add: (a, b) => wrap(a + b),
  sub: (a, b) => wrap(a - b),
  mul: (a, b) => wrap(a * b),
  div: (a, b) => (b === 0n ? 0n : wrap(a / b)),
  rem: (a, b) => (b === 0n ? 0n : a % b),
  min: (a, b) => (a - b < 0n ? a : b),
  max: (a, b) => (a - b > 0n ? a : b),
  neg: (a) => wrap(-a),
  abs: (a) => wrap(a < 0n ? -a : a),
  shiftLeft: (a, b) => wrap(a << (b & 63n)),
  shiftRight: (a, b) => a >> (b & 63n),
  shiftRightUnsigned: (a, b) => wrap(BigInt.asUintN(64, a) >> (b & 63n)),
};

function floatMeanings(rounded: (value: number) => number): Meanings<number> {
  return {
    add: (a, b) => rounded(a + b),
    sub: (a, b) => rounded(a - b),
    mul: (a, b) => rounded(a * b),
    div: (a, b) => rounded(a / b),
    rem: (a, b) => a % b,
    mulAdd: (a, b, c) => rounded(rounded(a * b) + c),
    min: (a, b) => Math.min(a, b),
    max: (a, b) => Math.max(a, b),
    neg: (a) => -a,
    abs: Math.abs,
    sqrt: (a) => rounded(Math.sqrt(a)),
    floor: Math.floor,
    ceil: Math.ceil,
    trunc: Math.trunc,
    round: roundHalfToEven,
  };
}

const BY_TYPE = {
  bool: BOOL,
  int32: INT32,
  int64: INT64,
  float32: floatMeanings(Math.fround),
  float64: floatMeanings((value) => value),
} as Record<ValueType, Meanings<Value>>;

const bits = new DataView(new ArrayBuffer(8));

/** By the type of the result. */
const BITCASTS: Partial<Record<ValueType, Meaning>> = {
  int32(a) {
    bits.setFloat32(0, a as number);
    return bits.getInt32(0);
  },
  float32(a) {
    bits.setInt32(0, a as number);
    return bits.getFloat32(0);
  },
  int64(a) {
    bits.setFloat64(0, a as number);
    return bits.getBigInt64(0);
  },
  float64(a) {
    bits.setBigInt64(0, a as bigint);
    return bits.getFloat64(0);
  },
};

/** Going through a double would round twice, so the bits that a double would drop are folded into one first. */
function int64ToFloat32(value: bigint): number {
  const fitsDouble = value < 2n ** 53n && value > -(2n ** 53n);
  return Math.fround(Number(fitsDouble || (value & 0xfffn) === 0n ? value : (value & ~0xfffn) | 0x800n));
}

function castMeaning(from: Expr, to: ValueType): Meaning {
  if (to === "bool") return (a) => (Number(a) === 0 ? 0 : 1);
  if (to === "float64") return (a) => Number(a);
  if (to === "float32") return (a) => (typeof a === "bigint" ? int64ToFloat32(a) : Math.fround(a));
  const whole = (a: Value): Value => (to === "int64" ? BigInt(a) : Number(BigInt.asIntN(32, BigInt(a))));
  if (!from.isFloat) return whole;
  const [least, greatest] = rangeOf(to);
  return (a) => (a <= least ? least : a >= greatest ? greatest : whole(Math.trunc(a as number) || 0));
}

/** The meaning of a node that is a primitive other than `guard`, or a scalar function. */
export function meaningOf({ op, type, args }: Expr): Meaning {
  if (op === "cast") return castMeaning(args[0], type);
  if (isFunction(op)) {
    const reference = REFERENCES[op];
    const exact = (a: Value, b: Value): number => reference(a as number, b as number);
    return type === "float32" ? (a, b) => Math.fround(exact(a, b)) : exact;
  }
  const meaning = op === "bitcast" ? BITCASTS[type] : (ANY_TYPE[op as Primitive] ?? BY_TYPE[type][op as Primitive]);
  if (meaning === undefined) throw new TypeError(`${op} is not defined on ${type}`);
  return meaning;
}
