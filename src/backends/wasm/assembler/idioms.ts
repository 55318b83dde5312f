// Short sequences that WebAssembly has no single instruction for.

import type { Code, Int, V128 } from "./builder.js";
import { choose } from "./builder.js";
import { type f32x4, type f64x2, hasRelaxedSimd, i8x16, i32, v128 } from "./instructions.js";

/**
 * `make(0)` to `make(count − 1)`: a loop that runs in the generator, and so is unrolled in the kernel.
 * @example
 * ```ts
 * import { asm } from "stridewise/extend";
 *
 * const loadFour = (at: asm.Int) => asm.times(4, (i) => asm.local(asm.v128.load(at, 16 * i)));
 * ```
 */
export function times<T>(count: number, make: (i: number) => T): T[] {
  const made: T[] = [];
  for (let i = 0; i < count; i++) made.push(make(i));
  return made;
}

/**
 * The lesser of two unsigned integers. Each is evaluated twice.
 * @example
 * ```ts
 * import { asm } from "stridewise/extend";
 *
 * const cellsOfStrip = (left: asm.Local) => asm.local(asm.least(left, 4));
 * ```
 */
export function least(a: Int, b: Int): Code<"i32"> {
  return choose(i32.lt_u(a, b), a, b);
}

/**
 * `base + index·stride`.
 * @example
 * ```ts
 * import { asm } from "stridewise/extend";
 *
 * const floatAt = (start: asm.Int, index: asm.Int) => asm.f32.load(asm.stepped(start, index, 4));
 * ```
 */
export function stepped(base: Int, index: Int, stride: Int): Code<"i32"> {
  return i32.add(base, i32.mul(index, stride));
}

/**
 * The `lanes` of `a` followed by `b`. Their number, 2, 4, 8 or 16, says how wide a lane is.
 * @example
 * ```ts
 * import { asm } from "stridewise/extend";
 *
 * const reversed = (floats: asm.V128) => asm.shuffle(floats, floats, [3, 2, 1, 0]);
 * ```
 */
export function shuffle(a: V128, b: V128, lanes: readonly number[]): V128 {
  const width = 16 / lanes.length;
  const bytes = times(16, (i) => lanes[Math.floor(i / width)] * width + (i % width));
  return i8x16.shuffle(a, b, bytes);
}

/**
 * `a`'s lanes where `mask`'s are all ones, and `b`'s where they are all zeros.
 * @example
 * ```ts
 * import { asm } from "stridewise/extend";
 *
 * const lesser = (a: asm.V128, b: asm.V128) => asm.blend(asm.f32x4.lt(a, b), a, b);
 * ```
 */
export function blend(mask: V128, a: V128, b: V128): V128 {
  return (hasRelaxedSimd() ? i8x16.relaxed_laneselect : v128.bitselect)(a, b, mask);
}

/**
 * `a·b + c`, fused where the engine can.
 * @example
 * ```ts
 * import { asm } from "stridewise/extend";
 *
 * const addSquare = (sum: asm.Local<"v128">, x: asm.V128) => sum.set(asm.multiplyAdd(asm.f32x4, x, x, sum));
 * ```
 */
export function multiplyAdd(shape: typeof f32x4 | typeof f64x2, a: V128, b: V128, c: V128): V128 {
  return hasRelaxedSimd() ? shape.relaxed_madd(a, b, c) : shape.add(shape.mul(a, b), c);
}
