// A vector holds one value for each of 4, 8 or 16 cells, in as many registers as that takes.

import type { Value, ValueType } from "../../../plugin.js";
import { bytesOf } from "../assembler/encoding.js";
import type { V128 } from "../assembler/index.js";
import { i8x16, i16x8, i32x4, i64x2, local, shuffle, times, v128, vectorConstant } from "../assembler/index.js";

/** Registers that hold consecutive lanes. A boolean's lane is all ones or all zeros. */
export type Vector = readonly V128[];

/** The bytes of a lane that holds `type`. */
export function widthOf(type: ValueType): number {
  return type === "int64" || type === "float64" ? 8 : 4;
}

/** How many registers hold `lanes` lanes of `width` bytes. */
export function registersFor(lanes: number, width: number): number {
  return Math.ceil((lanes * width) / 16);
}

/** The integer instructions for each width of lane. */
export const INTEGERS = { 1: i8x16, 2: i16x8, 4: i32x4, 8: i64x2 } as const;

const ARRAYS = { int32: Int32Array, bool: Int32Array, float32: Float32Array, float64: Float64Array } as const;

/** A register with `value` in every lane. */
export function splatConstant(value: Value, type: ValueType): V128 {
  if (Object.is(value, 0) || value === 0n) return v128.zero;
  if (type === "int64") return vectorConstant(bytesOf(new BigInt64Array(2).fill(BigInt(value))));
  const lanes = new ARRAYS[type](16 / widthOf(type));
  return vectorConstant(bytesOf(lanes.fill(type === "bool" ? -1 : Number(value))));
}

/** The `int32` lanes `first`, `first + 1`, `first + 2` and `first + 3`. */
export function laneNumbers(first: number): V128 {
  return vectorConstant(bytesOf(Int32Array.of(first, first + 1, first + 2, first + 3)));
}

const EXTENSIONS = {
  1: [i16x8.extend_low_i8x16_u, i16x8.extend_high_i8x16_u, i16x8.extend_low_i8x16_s, i16x8.extend_high_i8x16_s],
  2: [i32x4.extend_low_i16x8_u, i32x4.extend_high_i16x8_u, i32x4.extend_low_i16x8_s, i32x4.extend_high_i16x8_s],
  4: [i64x2.extend_low_i32x4_u, i64x2.extend_high_i32x4_u, i64x2.extend_low_i32x4_s, i64x2.extend_high_i32x4_s],
} as const;

/** Extends integer lanes of `from` bytes to `to` bytes. A mask counts as signed. */
export function widen(vector: Vector, lanes: number, from: number, to: number, signed: boolean): Vector {
  if (from >= to) return vector;
  const halves = EXTENSIONS[from as 1 | 2 | 4].slice(signed ? 2 : 0);
  const doubled = times(registersFor(lanes, 2 * from), (i) => local(halves[i % 2](vector[i >> 1])));
  return widen(doubled, lanes, 2 * from, to, signed);
}

function halve(vector: Vector, join: (low: V128, high: V128) => V128): Vector {
  return times(Math.ceil(vector.length / 2), (i) => local(join(vector[2 * i], vector[2 * i + 1] ?? vector[2 * i])));
}

const lowWords = (low: V128, high: V128): V128 => shuffle(low, high, [0, 2, 4, 6]);

/** Narrows lanes of `from` bytes to `to` bytes, when their values fit there as signed integers, as masks do. */
export function narrow(vector: Vector, from: number, to: number): Vector {
  if (from <= to) return vector;
  const join = from === 8 ? lowWords : from === 4 ? i16x8.narrow_i32x4_s : i8x16.narrow_i16x8_s;
  return narrow(halve(vector, join), from / 2, to);
}

/** Keeps the low `to` bytes of integer lanes of `from` bytes. */
export function truncate(vector: Vector, from: number, to: number): Vector {
  if (from <= to) return vector;
  if (from === 8) return truncate(halve(vector, lowWords), 4, to);
  const low = local(splatConstant(to === 2 ? 0xffff : from === 4 ? 0xff : 0xff00ff, "int32"));
  const masked = vector.map((register) => v128.and(register, low));
  const words = from === 4 ? halve(masked, i16x8.narrow_i32x4_u) : masked;
  return to === 1 ? halve(words, i8x16.narrow_i16x8_u) : words;
}

/** A mask with lanes of `to` bytes. */
export function resizeMask(mask: Vector, lanes: number, from: number, to: number): Vector {
  return from < to ? widen(mask, lanes, from, to, true) : narrow(mask, from, to);
}

/** Transposes a square of lanes: 2, 4, 8 or 16 registers, each with that many lanes. */
export function transpose(square: Vector): Vector {
  const side = square.length;
  const interleaving = (half: number): number[] => times(side, (i) => (half * side) / 2 + (i >> 1) + (i % 2) * side);
  let rows = square;
  for (let round = 1; round < side; round *= 2) {
    const previous = rows;
    rows = times(side, (i) => local(shuffle(previous[i >> 1], previous[(i >> 1) + side / 2], interleaving(i % 2))));
  }
  return rows;
}
