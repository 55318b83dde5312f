// What all ways of sorting share. Values become unsigned keys, which lie in the order that is asked for.

import type { DType, KernelOf, SortProgram } from "../../../../plugin.js";
import { countOf, DTYPES } from "../../../../plugin.js";
import type { Slot } from "../../wgsl/module.js";
import type { Shader } from "../../wgsl/shader.js";
import { outerShape } from "../geometry.js";

export type Sort = KernelOf<"sort", Slot>;

/** Roughly the instructions for each cell in the costliest pass of a sort. */
export const SORTING_OVERHEAD = 512;

export function sizesOf(kernel: Sort): { rows: number; length: number } {
  return { rows: countOf(outerShape(kernel)), length: kernel.shape[kernel.shape.length - 1] };
}

/** The bits of the keys of `dtype`, in whole bytes. A `float16` is loaded as a `float32`, and fills 19 bits of that. */
export function keyBits(dtype: DType): number {
  return dtype === "float16" ? 24 : 8 * DTYPES[dtype].bytes;
}

/** The key of `x` in ascending order. All NaNs are one key, the greatest, and both zeros are one key. */
function ascendingKey(dtype: DType): string {
  const { valueType, signed } = DTYPES[dtype];
  const bits = keyBits(dtype);
  if (valueType === "int64") return "x ^ vec2u(0u, 0x80000000u)";
  if (valueType !== "float32") return `u32(x) + ${signed ? 2 ** (bits - 1) : 0}u`;
  return `select(select(float_rank(x), 0x80000000u, magnitude(x) == 0u), ~0u, is_nan(x)) >> ${32 - bits}u`;
}

/** Declares `Key`, `key_of(value)`, `precedes(key, position, key, position)`, and shifts of keys. */
export function declareOrder(shader: Shader, { descending, inputs: [dtype] }: SortProgram): void {
  const isWide = dtype === "int64";
  const ones = isWide ? "~Key()" : `${2 ** keyBits(dtype) - 1}u`;
  shader.declare(
    "order",
    /* wgsl */ `
    alias Key = ${isWide ? "vec2u" : "u32"};
    fn key_of(x: ${shader.inputs[0].type}) -> Key { return (${ascendingKey(dtype)}) ^ ${descending ? ones : "Key()"}; }
    fn is_less(a: Key, b: Key) -> bool { return ${isWide ? "lt_u64(a, b)" : "a < b"}; }
    fn is_same(a: Key, b: Key) -> bool { return ${isWide ? "all(a == b)" : "a == b"}; }
    fn precedes(a: Key, a_at: u32, b: Key, b_at: u32) -> bool { return is_less(a, b) | (is_same(a, b) & (a_at < b_at)); }
    fn shift_down(key: Key, bits: u32) -> Key { return ${isWide ? "shr_u64(key, bits)" : "key >> bits"}; }
    fn word_from(key: Key, bit: u32) -> u32 { return shift_down(key, bit)${isWide ? ".x" : ""}; }
    fn append_byte(key: Key, byte: u32) -> Key { return ${isWide ? "shl_i64(key, 8u) | Key(byte, 0u)" : "(key << 8u) | byte"}; }`,
  );
}

/** The key at `position` in the row whose indices are defined. */
export function keyAt(shader: Shader, position: string): string {
  const [input] = shader.inputs;
  return `key_of(${input.load(input.at(shader.indices().with(shader.rank - 1, position)))})`;
}
