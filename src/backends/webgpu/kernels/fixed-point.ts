// Scattered float sums that neither drift nor depend on the order of their terms. One pass finds the greatest size
// that goes to each place, its peak. The next adds the terms as 64-bit integers, in units that follow from the peak.

import type { DType, Expr, MapProgram, ScatterProgram } from "../../../plugin.js";
import { constant, defineProgram, load, memoize, memoizeWeakly, select } from "../../../plugin.js";

const FRACTION_BITS = 23;
const INFINITY = 0x7f800000;

const sizeOf = (x: Expr): Expr => x.bitcast().and(0x7fffffff);
/** The exponent field of a size. Subnormals have the scale of field 1. */
const fieldOf = (size: Expr): Expr => size.shiftRight(FRACTION_BITS).max(1);

/** How many bits a total has room for below the last bit of its peak. Counts are rounded up, to share shaders. */
export function spareBitsFor(terms: number): number {
  return 62 - (FRACTION_BITS + 1) - 4 * Math.ceil(Math.log2(terms) / 4);
}

/** `x` in the units of `peak`. Where that is not finite, the low word counts +∞, the high word −∞, and both NaN. */
function toFixed(x: Expr, peak: Expr, spareBits: number): Expr {
  const size = sizeOf(x);
  const digits = size.sub(fieldOf(size).sub(1).shiftLeft(FRACTION_BITS)).cast("int64");
  const drop = fieldOf(peak).sub(fieldOf(size)).min(63).cast("int64");
  const rounded = digits
    .shiftLeft(spareBits + 1)
    .shiftRight(drop)
    .add(1)
    .shiftRight(1);
  const [above, below] = [x.lt(Infinity), x.gt(-Infinity)].map((isWithin) => isWithin.not().cast("int64"));
  return select(peak.lt(INFINITY), select(x.bitcast().lt(0), rounded.neg(), rounded), above.or(below.shiftLeft(32)));
}

function fromFixed(total: Expr, peak: Expr, spareBits: number): Expr {
  const scale = fieldOf(peak).shiftLeft(FRACTION_BITS).bitcast();
  const finite = total
    .cast("float32")
    .mul(2 ** -(FRACTION_BITS + spareBits))
    .mul(scale);
  const [above, below] = [total, total.shiftRight(32)].map((word) => word.cast("int32").ne(0));
  const infinite = select(above, select(below, NaN, constant(Infinity, "float32")), -Infinity);
  return select(peak.lt(INFINITY), finite, infinite);
}

/** The scatter of sizes, of which the greatest must win, and that of the terms, whose last input holds the peaks. */
export const passesOf = memoizeWeakly((program: ScatterProgram) => {
  const { inputs, value, coordinates } = program;
  const peak = load(inputs.length, "int32", coordinates);
  return {
    sizes: defineProgram<"scatter">({ ...program, outputs: ["int32"], value: sizeOf(value) }),
    terms: memoize((spareBits: number) =>
      defineProgram<"scatter">({
        ...program,
        inputs: [...inputs, "int32"],
        outputs: ["int64"],
        value: toFixed(value, peak, spareBits),
      }),
    ),
  };
});

/** Adds the totals in input 1, whose peaks are input 2, to input 0. */
export const settling = memoize((dtype: DType, spareBits: number): MapProgram => {
  const [cell, peak] = [load(0, dtype), load(2, "int32")];
  const values = [select(peak.eq(0), cell, cell.add(fromFixed(load(1, "int64"), peak, spareBits)))];
  return defineProgram({ kind: "map", inputs: [dtype, "int64", "int32"], outputs: [dtype], values });
});

export const clearing = memoize(
  (): MapProgram => defineProgram({ kind: "map", inputs: [], outputs: ["int32"], values: [constant(0, "int32")] }),
);
