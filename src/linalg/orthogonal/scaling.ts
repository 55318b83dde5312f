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

/** The greatest power of two up to `size`, or 0 if that is subnormal. Infinity has just the bits of the exponent. */
const powerOfTwoIn = (size: Expr): Expr => size.bitcast().and(size.like(Infinity).bitcast()).bitcast();

function largestOf(a: Tensor, dims: readonly number[]): Tensor {
  return a.shape.includes(0) ? a.detach().sum(dims) : a.detach().norm(dims, { ord: Infinity });
}

const unitFor = /* @__PURE__ */ defineFormula({
  name: "unitFor",
  operands: ["largest"],
  formula({ largest }) {
    const { height, leastNormal } = rangeOf(largest.type);
    return select(largest.lt(Infinity), powerOfTwoIn(largest).div(height).max(leastNormal), NaN);
  },
  gradient: {},
});

/** The unit of the cells of `a` along `dims`. It is NaN if one of them is not finite. */
export function unitOf(a: Tensor, dims: readonly number[]): Tensor {
  return unitFor(largestOf(a, dims));
}

const excessFor = /* @__PURE__ */ defineFormula({
  name: "excessFor",
  operands: ["largest"],
  formula({ largest }) {
    const { height, leastNormal } = rangeOf(largest.type);
    const power = powerOfTwoIn(largest).max(leastNormal);
    return select(largest.gt(0).and(largest.lt(Infinity)), power.div(power.min(height).max(1 / height)), 1);
  },
  gradient: {},
});

/**
 * Each matrix of `a` over a power of two, and that `scale` as `[…, 1, 1]`. It is 1 unless the matrix is so large or
 * small that its singular values might leave the range. It is for results that need those only on the way.
 */
export function moderated(a: Tensor): { matrix: Tensor; scale: Tensor } {
  const scale = excessFor(largestOf(a, [-2, -1]))
    .unsqueeze(-1)
    .unsqueeze(-1);
  return { matrix: a.div(scale), scale };
}

/** `x`, or NaN if the input was not finite. */
export function unlessLost(x: Expr, unit: Expr): Expr {
  return select(unit.isNaN(), unit, x);
}
