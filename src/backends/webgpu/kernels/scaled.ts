// Products of floats that cannot overflow on the way. A parallel scan regroups its factors, and the product of a group
// may leave float32's range though no running product does: zero times that infinity would be NaN.
// A scaled float is an int64 whose low word is a float near 1, and whose high word is a power of two.

import type { Fold } from "../../../plugin.js";
import { constant, Expr, folded, select } from "../../../plugin.js";

const [FRACTION_BITS, BIAS] = [23, 127];
const ONE = BIAS << FRACTION_BITS;
/** Two exponents within this add up without wrapping. */
const MOST_EXPONENT = 2 ** 30 - 2 ** 8;

const clamp = (x: Expr, most: number): Expr => x.min(most).max(-most);
const floatOf = (scaled: Expr): Expr => scaled.cast("int32").bitcast();
const exponentOf = (scaled: Expr): Expr => scaled.shiftRight(32).cast("int32");
const twoTo = (exponent: Expr): Expr => exponent.add(BIAS).shiftLeft(FRACTION_BITS).bitcast();

/** `x·2^exponent` as a scaled float. Zeros, subnormals, infinities and NaN stay as they are. */
export function toScaled(x: Expr, exponent = constant(0, "int32")): Expr {
  const bits = x.bitcast();
  const field = bits.shiftRight(FRACTION_BITS).and(0xff);
  const own = select(field.eq(0).or(field.eq(0xff)), 0, field.sub(BIAS));
  const low = bits.sub(own.shiftLeft(FRACTION_BITS)).cast("int64").and(0xffffffff);
  return clamp(exponent.add(own), MOST_EXPONENT).cast("int64").shiftLeft(32).or(low);
}

/** The nearest `float32`. The power goes on in halves, since it may be out of range by itself. */
export function fromScaled(scaled: Expr): Expr {
  const exponent = clamp(exponentOf(scaled), 2 * (BIAS - 1));
  const half = exponent.shiftRight(1);
  return floatOf(scaled)
    .mul(twoTo(half))
    .mul(twoTo(exponent.sub(half)));
}

/** The product of scaled floats. */
export function scaledProduct(): Fold {
  const [left, right] = [folded(0, "int64"), new Expr("right", "int64")];
  const product = toScaled(floatOf(left).mul(floatOf(right)), exponentOf(left).add(exponentOf(right)));
  return { name: "prod", identity: [constant(ONE, "int64")], merge: [product] };
}
