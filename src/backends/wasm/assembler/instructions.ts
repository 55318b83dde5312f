// WebAssembly's instructions under the names that its specification gives them. Each table lists a run of
// consecutive opcodes, with `_` for one that belongs elsewhere. Stores are statements; the rest are expressions.

import type { Code, Int, V128 } from "./builder.js";
import { assemble, code, emit, local } from "./builder.js";
import type { Bytes, Type } from "./encoding.js";
import { bytesOf, SIMD_PREFIX, signed, unsigned } from "./encoding.js";

type Words<S extends string, Found = never> = S extends `${infer Word} ${infer Rest}`
  ? Words<Rest, Found | Word>
  : Exclude<Found | S, "_">;
type Table = <S extends string, F>(first: number, names: S, make: (opcode: Bytes) => F) => Record<Words<S>, F>;

function table(...prefix: number[]): Table {
  return (first, names, make) => {
    const instructions: Record<string, unknown> = {};
    names.split(" ").forEach((name, i) => {
      if (name !== "_") instructions[name] = make(prefix.length > 0 ? [prefix, unsigned(first + i)] : first + i);
    });
    return instructions as never;
  };
}

const plain = table();
const extended = table(0xfc);
const simd = table(SIMD_PREFIX);

/** An instruction that takes its operands from the stack. A plain number is an `i32`. */
export type Instruction<T extends Type = "v128"> = (...operands: (Code | number)[]) => Code<T>;

const gives =
  <T extends Type>(type: T) =>
  (opcode: Bytes): Instruction<T> =>
  (...operands) => ({ type, bytes: [operands.map((operand) => code(operand).bytes), opcode] });

/** An access at `address + offset`, where `offset` is a constant that is not negative. Any alignment will do. */
const access = (opcode: Bytes, offset: number): Bytes => [opcode, 0, unsigned(offset)];

const loads =
  <T extends Type>(type: T) =>
  (opcode: Bytes) =>
  (address: Int, offset = 0): Code<T> => ({ type, bytes: [code(address).bytes, access(opcode, offset)] });

const stores =
  (opcode: Bytes) =>
  (address: Int, value: Code | number, offset = 0): void =>
    emit(code(address).bytes, code(value).bytes, access(opcode, offset));

const loadsLane =
  (opcode: Bytes) =>
  (address: Int, vector: V128, lane: number, offset = 0): V128 => ({
    type: "v128",
    bytes: [code(address).bytes, vector.bytes, access(opcode, offset), lane],
  });

const storesLane =
  (opcode: Bytes) =>
  (address: Int, vector: V128, lane: number, offset = 0): void =>
    emit(code(address).bytes, vector.bytes, access(opcode, offset), lane);

const extracts =
  <T extends Type>(type: T) =>
  (opcode: Bytes) =>
  (vector: V128, lane: number): Code<T> => ({ type, bytes: [vector.bytes, opcode, lane] });

const replaces =
  (opcode: Bytes) =>
  (vector: V128, lane: number, value: Code | number): V128 => ({
    type: "v128",
    bytes: [vector.bytes, code(value).bytes, opcode, lane],
  });

const int = gives("i32");
const vector = gives("v128");

const INTEGER_TESTS = "eq ne lt_s lt_u gt_s gt_u le_s le_u ge_s ge_u";
const INTEGER_MATH = "clz ctz popcnt add sub mul div_s div_u rem_s rem_u and or xor shl shr_s shr_u rotl rotr";
const FLOAT_TESTS = "eq ne lt gt le ge";
const FLOAT_MATH = "abs neg ceil floor trunc nearest sqrt add sub mul div min max copysign";
const FLOAT_LANE_MATH = "abs neg _ sqrt add sub mul div min max pmin pmax";
const INTEGER_LANE_MATH = "shl shr_s shr_u add _ _ sub";
const EXTREMES = "min_s min_u max_s max_u";
const TRUNCATIONS = "trunc_sat_f32_s trunc_sat_f32_u trunc_sat_f64_s trunc_sat_f64_u";
const CONVERSIONS = "convert_i32_s convert_i32_u convert_i64_s convert_i64_u";

export const i32 = {
  const: (value: number): Code<"i32"> => code(value),
  ...plain(0x28, "load _ _ _ load8_s load8_u load16_s load16_u", loads("i32")),
  ...plain(0x36, "store _ _ _ store8 store16", stores),
  ...plain(0x45, `eqz ${INTEGER_TESTS}`, int),
  ...plain(0x67, INTEGER_MATH, int),
  ...plain(0xa7, "wrap_i64", int),
  ...plain(0xbc, "reinterpret_f32 _ _ _ extend8_s extend16_s", int),
  ...extended(0, TRUNCATIONS, int),
};

export const i64 = {
  const: (value: bigint): Code<"i64"> => ({ type: "i64", bytes: [0x42, signed(BigInt.asIntN(64, value))] }),
  ...plain(0x29, "load", loads("i64")),
  ...plain(0x37, "store", stores),
  ...plain(0x50, `eqz ${INTEGER_TESTS}`, int),
  ...plain(0x79, INTEGER_MATH, gives("i64")),
  ...plain(0xac, "extend_i32_s extend_i32_u", gives("i64")),
  ...plain(0xbd, "reinterpret_f64", gives("i64")),
  ...extended(4, TRUNCATIONS, gives("i64")),
};

export const f32 = {
  const: (value: number): Code<"f32"> => ({ type: "f32", bytes: [0x43, bytesOf(Float32Array.of(value))] }),
  ...plain(0x2a, "load", loads("f32")),
  ...plain(0x38, "store", stores),
  ...plain(0x5b, FLOAT_TESTS, int),
  ...plain(0x8b, FLOAT_MATH, gives("f32")),
  ...plain(0xb2, `${CONVERSIONS} demote_f64`, gives("f32")),
  ...plain(0xbe, "reinterpret_i32", gives("f32")),
};

export const f64 = {
  const: (value: number): Code<"f64"> => ({ type: "f64", bytes: [0x44, bytesOf(Float64Array.of(value))] }),
  ...plain(0x2b, "load", loads("f64")),
  ...plain(0x39, "store", stores),
  ...plain(0x61, FLOAT_TESTS, int),
  ...plain(0x99, FLOAT_MATH, gives("f64")),
  ...plain(0xb7, `${CONVERSIONS} promote_f32 _ _ _ reinterpret_i64`, gives("f64")),
};

export const v128 = {
  /** All bits clear. Other constants come from `vectorConstant`. */
  zero: { type: "v128", bytes: [SIMD_PREFIX, 0x0c, Array(16).fill(0)] } as V128,
  ...simd(0x00, "load load8x8_s load8x8_u load16x4_s load16x4_u load32x2_s load32x2_u", loads("v128")),
  ...simd(0x07, "load8_splat load16_splat load32_splat load64_splat", loads("v128")),
  ...simd(0x0b, "store", stores),
  ...simd(0x4d, "not and andnot or xor bitselect", vector),
  ...simd(0x53, "any_true", int),
  ...simd(0x54, "load8_lane load16_lane load32_lane load64_lane", loadsLane),
  ...simd(0x58, "store8_lane store16_lane store32_lane store64_lane", storesLane),
  ...simd(0x5c, "load32_zero load64_zero", loads("v128")),
};

export const i8x16 = {
  shuffle: (a: V128, b: V128, lanes: readonly number[]): V128 => vector([SIMD_PREFIX, 0x0d, lanes])(a, b),
  ...simd(0x0e, "swizzle splat", vector),
  ...simd(0x15, "extract_lane_s extract_lane_u", extracts("i32")),
  ...simd(0x17, "replace_lane", replaces),
  ...simd(0x23, INTEGER_TESTS, vector),
  ...simd(0x60, "abs neg popcnt _ _ narrow_i16x8_s narrow_i16x8_u", vector),
  ...simd(0x63, "all_true bitmask", int),
  ...simd(0x6b, `${INTEGER_LANE_MATH} _ _ _ _ ${EXTREMES}`, vector),
  ...simd(0x109, "relaxed_laneselect", vector),
};

export const i16x8 = {
  ...simd(0x10, "splat", vector),
  ...simd(0x18, "extract_lane_s extract_lane_u", extracts("i32")),
  ...simd(0x1a, "replace_lane", replaces),
  ...simd(0x2d, INTEGER_TESTS, vector),
  ...simd(
    0x7c,
    "extadd_pairwise_i8x16_s extadd_pairwise_i8x16_u _ _ abs neg _ _ _ narrow_i32x4_s narrow_i32x4_u",
    vector,
  ),
  ...simd(0x83, "all_true bitmask", int),
  ...simd(0x87, "extend_low_i8x16_s extend_high_i8x16_s extend_low_i8x16_u extend_high_i8x16_u", vector),
  ...simd(0x8b, `${INTEGER_LANE_MATH} _ _ _ mul ${EXTREMES}`, vector),
};

export const i32x4 = {
  ...simd(0x11, "splat", vector),
  ...simd(0x1b, "extract_lane", extracts("i32")),
  ...simd(0x1c, "replace_lane", replaces),
  ...simd(0x37, INTEGER_TESTS, vector),
  ...simd(0x7e, "extadd_pairwise_i16x8_s extadd_pairwise_i16x8_u", vector),
  ...simd(0xa0, "abs neg", vector),
  ...simd(0xa3, "all_true bitmask", int),
  ...simd(0xa7, "extend_low_i16x8_s extend_high_i16x8_s extend_low_i16x8_u extend_high_i16x8_u", vector),
  ...simd(0xab, `${INTEGER_LANE_MATH} _ _ _ mul ${EXTREMES} dot_i16x8_s`, vector),
  ...simd(0xf8, "trunc_sat_f32x4_s _ _ _ trunc_sat_f64x2_s_zero", vector),
};

export const i64x2 = {
  ...simd(0x12, "splat", vector),
  ...simd(0x1d, "extract_lane", extracts("i64")),
  ...simd(0x1e, "replace_lane", replaces),
  ...simd(0xc0, "abs neg", vector),
  ...simd(0xc3, "all_true bitmask", int),
  ...simd(0xc7, "extend_low_i32x4_s extend_high_i32x4_s extend_low_i32x4_u extend_high_i32x4_u", vector),
  ...simd(0xcb, `${INTEGER_LANE_MATH} _ _ _ mul eq ne lt_s gt_s le_s ge_s`, vector),
  ...simd(0xdc, "extmul_low_i32x4_s extmul_high_i32x4_s extmul_low_i32x4_u extmul_high_i32x4_u", vector),
};

export const f32x4 = {
  ...simd(0x13, "splat", vector),
  ...simd(0x1f, "extract_lane", extracts("f32")),
  ...simd(0x20, "replace_lane", replaces),
  ...simd(0x41, FLOAT_TESTS, vector),
  ...simd(0x5e, "demote_f64x2_zero", vector),
  ...simd(0x67, "ceil floor trunc nearest", vector),
  ...simd(0xe0, FLOAT_LANE_MATH, vector),
  ...simd(0xfa, "convert_i32x4_s", vector),
  ...simd(0x105, "relaxed_madd relaxed_nmadd", vector),
};

export const f64x2 = {
  ...simd(0x14, "splat", vector),
  ...simd(0x21, "extract_lane", extracts("f64")),
  ...simd(0x22, "replace_lane", replaces),
  ...simd(0x47, FLOAT_TESTS, vector),
  ...simd(0x5f, "promote_low_f32x4", vector),
  ...simd(0x74, "ceil floor _ _ _ _ trunc", vector),
  ...simd(0x94, "nearest", vector),
  ...simd(0xec, FLOAT_LANE_MATH, vector),
  ...simd(0xfe, "convert_low_i32x4_s convert_low_i32x4_u", vector),
  ...simd(0x107, "relaxed_madd relaxed_nmadd", vector),
};

export const memory = {
  /** `memmove`. */
  copy: (to: Int, from: Int, bytes: Int): void => emit(int([0xfc, 10, 0, 0])(to, from, bytes).bytes),
  /** `memset`. */
  fill: (to: Int, byte: Int, bytes: Int): void => emit(int([0xfc, 11, 0])(to, byte, bytes).bytes),
};

let relaxed: boolean | undefined;

/**
 * Whether this engine has the `relaxed_` instructions. Node 20 has not.
 * @example
 * ```ts
 * import { asm } from "stridewise/extend";
 *
 * console.log(typeof asm.hasRelaxedSimd()); // boolean
 * ```
 */
export function hasRelaxedSimd(): boolean {
  relaxed ??= WebAssembly.validate(
    assemble(false, 0, () => local(f32x4.relaxed_madd(v128.zero, v128.zero, v128.zero))),
  );
  return relaxed;
}
