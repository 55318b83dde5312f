// The orthogonal factorizations divide their input by a power of two, its *unit*, which brings the largest cell to a
// fixed height. Their kernels can then sum squares with no care for overflow, and whatever underflows is negligible.

import type { DType } from "../../core/dtypes.js";
import type { Tensor } from "../../core/tensor.js";
import { defineFormula } from "../../extend/formula.js";
import type { Expr } from "../../kernels/expr.js";
import { select } from "../../kernels/expr.js";

interface Range {
  /** Where the largest cell is brought to. */
  readonly height: number;
  /** A sum of squares up to this counts as zero. Above it, its terms lose no digits that matter. */
  readonly negligible: number;
  readonly leastNormal: number;
}

/** The bounds of scaled work in `dtype`. */
export function rangeOf(dtype: DType): Range {
  return dtype === "float64"
    ? { height: 2 ** 200, negligible: 2 ** -900, leastNormal: 2 ** -1022 }
    : { height: 2 ** 30, negligible: 2 ** -100, leastNormal: 2 ** -126 };
}

const unitFor = /* @__PURE__ */ defineFormula({
  name: "unitFor",
  operands: ["largest"],
  formula({ largest }) {
    const { height, leastNormal } = rangeOf(largest.type);
    // Infinity has all the bits of the exponent, and no other.
    const powerOfTwo = largest.bitcast().and(largest.like(Infinity).bitcast()).bitcast();
    return select(largest.lt(Infinity), powerOfTwo.mul(1 / height).max(leastNormal), NaN);
  },
  gradient: { largest: null },
});

/** The unit of the cells of `a` along `dims`. It is NaN if one of them is not finite. */
export function unitOf(a: Tensor, dims: readonly number[]): Tensor {
  const cells = a.detach();
  return unitFor(a.shape.includes(0) ? cells.sum(dims) : cells.norm(dims, { ord: Infinity }));
}

/** `x`, or NaN if the input was not finite. */
export function unlessLost(x: Expr, unit: Expr): Expr {
  return select(unit.isNaN(), unit, x);
}
