// The primitives whose result is as wide as their arguments, on one register of each argument.

import type { Expr, Primitive } from "../../../plugin.js";
import type { Code, Instruction, V128 } from "../assembler/index.js";
import {
  blend,
  choose,
  f32,
  f32x4,
  f64,
  f64x2,
  hostRemainder,
  i32,
  i32x4,
  i64,
  i64x2,
  local,
  multiplyAdd,
  shuffle,
  v128,
} from "../assembler/index.js";
import { INTEGERS } from "./lanes.js";

/** An operation on registers. They are variables, so it may read each more than once. */
export type Operation = (a: V128, b: V128, c: V128) => V128;
type Operations = Partial<Record<Primitive, Operation>>;

type Shape = typeof i32x4 | typeof i64x2 | typeof f32x4 | typeof f64x2;

/** For what has no vector instruction: `scalar` on each lane in turn. */
function laneByLane(shape: Shape, scalar: (a: Code, b: Code) => Code): Operation {
  const lanes = shape === i32x4 || shape === f32x4 ? 4 : 2;
  return (a, b) => {
    let result = a;
    for (let i = 0; i < lanes; i++) {
      const [x, y] = [a, b].map((register) => local<Code["type"]>(shape.extract_lane(register, i)));
      result = shape.replace_lane(result, i, scalar(x, y));
    }
    return result;
  };
}

const BITWISE: Operations = { and: v128.and, or: v128.or, xor: v128.xor, not: v128.not };

function floatOperations(shape: typeof f32x4 | typeof f64x2, { args }: Expr): Operations {
  const { add, sub, mul, div, neg, abs, sqrt, floor, ceil, trunc, nearest, eq, ne, lt, le, pmin, pmax } = shape;
  // `min` and `max` take up to ten instructions on x86. `pmin` and `pmax` take one, but give their first
  // argument if either is NaN or both are zeros, so in general they are tried both ways round.
  const bound = args[1]?.op === "constant" ? Number(args[1].value) : NaN;
  const isPlainBound = Math.abs(bound) > 0;
  const remainder = (a: Code, b: Code): Code =>
    shape === f64x2
      ? hostRemainder(a as Code<"f64">, b as Code<"f64">)
      : f32.demote_f64(hostRemainder(f64.promote_f32(a), f64.promote_f32(b)));
  return {
    ...{ add, sub, mul, div, neg, abs, sqrt, floor, ceil, trunc, round: nearest, eq, ne, lt, le },
    mulAdd: (a, b, c) => multiplyAdd(shape, a, b, c),
    rem: laneByLane(shape, remainder),
    min: isPlainBound ? pmin : (a, b) => v128.or(pmin(a, b), pmin(b, a)),
    max(a, b) {
      if (isPlainBound) return pmax(a, b);
      if (Object.is(bound, 0)) return v128.andnot(a, le(a, b));
      const [x, y] = [local(pmax(a, b)), local(pmax(b, a))];
      return v128.or(v128.and(x, y), ne(x, y));
    },
  };
}

const SHIFTS = { shiftLeft: "shl", shiftRight: "shr_s", shiftRightUnsigned: "shr_u" } as const;

/** Whether `op` is one of the shifts. */
export function isShift(op: string): op is keyof typeof SHIFTS {
  return op in SHIFTS;
}

/** The instruction that shifts every lane of `width` bytes by one `i32` count. */
export function shiftOf(op: keyof typeof SHIFTS, width: number): Instruction {
  return INTEGERS[width as 4][SHIFTS[op]];
}

/** WebAssembly's division traps on these two divisors, so they are replaced by 1 and mended afterwards. */
const safeDivisor = (b: Code): Code => choose(i64.le_u(i64.add(b, i64.const(1n)), i64.const(1n)), i64.const(1n), b);

const INT64: Operations = {
  min: (a, b) => blend(i64x2.gt_s(a, b), b, a),
  max: (a, b) => blend(i64x2.gt_s(a, b), a, b),
  div: laneByLane(i64x2, (a, b) => {
    const divisor = local(safeDivisor(b));
    return choose(i64.eq(divisor, b), i64.div_s(a, divisor), i64.mul(a, b));
  }),
  rem: laneByLane(i64x2, (a, b) => i64.rem_s(a, safeDivisor(b))),
};

function integerOperations(width: number, signed: boolean): Operations {
  const shape = INTEGERS[width as 4];
  const { add, sub, mul, neg, abs, eq, ne } = shape;
  const [lt, le] = signed ? [shape.lt_s, shape.le_s] : [shape.lt_u, shape.le_u];
  const [min, max] = signed ? [shape.min_s, shape.max_s] : [shape.min_u, shape.max_u];
  const mulHigh: Operation = (a, b) =>
    shuffle(i64x2.extmul_low_i32x4_u(a, b), i64x2.extmul_high_i32x4_u(a, b), [1, 3, 5, 7]);
  return { ...BITWISE, add, sub, mul, neg, abs, eq, ne, lt, le, min, max, mulHigh, ...(width === 8 && INT64) };
}

const MASKS: Operations = { ...BITWISE, ne: v128.xor, eq: (a, b) => v128.not(v128.xor(a, b)) };

/** How to compute `node` in lanes of `width` bytes, which for a narrow integer may be unsigned. */
export function operationOf(node: Expr, width: number, signed: boolean): Operation {
  const { op, args } = node;
  const { type, isFloat } = args[0];
  if (isShift(op)) return width === 8 ? laneByLane(i64x2, i64[SHIFTS[op]]) : laneByLane(i32x4, i32[SHIFTS[op]]);
  const floats = width === 8 ? f64x2 : f32x4;
  const operations = isFloat
    ? floatOperations(floats, node)
    : type === "bool"
      ? MASKS
      : integerOperations(width, signed);
  const operation = operations[op as Primitive];
  if (operation === undefined) throw new TypeError(`${op} is not defined on ${type}`);
  return operation;
}
