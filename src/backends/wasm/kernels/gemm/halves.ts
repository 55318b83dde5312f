// Widens float16, eight at a time. With its bits moved to a float32's places, a finite one is 2¹¹² times too small,
// even if it is subnormal. So one multiplication corrects it, which a product may do to its other factor instead.

import type { Code, V128 } from "../../assembler/index.js";
import { f32x4, i16x8, local, shuffle, times, v128 } from "../../assembler/index.js";
import type { Vector } from "../../vector/lanes.js";
import { splatConstant } from "../../vector/lanes.js";

/** The two steps of widening, and a check for when they go to different factors. */
export interface HalfSteps {
  /** Moves the bits. An infinity or a NaN comes out finite, unless `filled` has the rest of its exponent. */
  shrink(bits: V128, filled?: V128): Vector;
  /** Multiplies by 2¹¹². */
  grow(floats: Vector): Vector;
  /** Whether anything that was shrunk, or any of `sums`, is not finite. */
  hasOverflowed(sums: readonly V128[]): Code<"i32">;
}

const splatBits = (bits: number): V128 => local(splatConstant(bits * 0x10001, "int32"));

/** Doubling drops the sign, and what is then greater than this is not finite. */
const GREATEST_DOUBLED = 0xf7fe;

/** Make it outside the loop that uses it. */
export function halfSteps(): HalfSteps {
  const [kept, bias, greatest] = [splatBits(0x8fff), local(splatConstant(2 ** 112, "float32")), local(v128.zero)];
  return {
    shrink(bits, filled) {
      const upper = v128.and(i16x8.shr_s(bits, 3), kept);
      const [low, high] = [local(i16x8.shl(bits, 13)), local(filled ? v128.or(upper, filled) : upper)];
      if (!filled) greatest.set(i16x8.max_u(greatest, i16x8.add(bits, bits)));
      return [0, 4].map((first) =>
        local(
          shuffle(
            low,
            high,
            times(8, (i) => first + (i >> 1) + 8 * (i % 2)),
          ),
        ),
      );
    },
    grow: (floats) => floats.map((four) => local(f32x4.mul(four, bias))),
    hasOverflowed: (sums) =>
      v128.any_true(
        sums.reduce((any, sum) => v128.or(any, f32x4.sub(sum, sum)), i16x8.gt_u(greatest, splatBits(GREATEST_DOUBLED))),
      ),
  };
}

/** What widens any float16, in under half the instructions of `decodeHalf`. */
export function halfWidener(): (bits: V128) => Vector {
  const { shrink, grow } = halfSteps();
  const [magnitude, greatest, exponent] = [0x7fff, 0x7bff, 0x7000].map(splatBits);
  return (bits) => grow(shrink(bits, v128.and(i16x8.gt_s(v128.and(bits, magnitude), greatest), exponent)));
}
