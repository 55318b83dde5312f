// Jacobi's method, which suits matrices that one lane or one workgroup can hold. Each rotation clears one cell `[p, q]`
// of a symmetric matrix: of `a` itself for its eigenvalues, or of `aᵀ·a`, which is never formed, for its singular
// values.

import type { DType } from "../../core/dtypes.js";
import type { Expr } from "../../kernels/expr.js";
import { select } from "../../kernels/expr.js";
import { epsilonOf } from "../operands.js";
import { rangeOf } from "./scaling.js";

/** Convergence is quadratic, and takes some ten sweeps over all pairs. Later ones only turn rounding errors over. */
export const MOST_SWEEPS = 24;

/** How small a cell must be beside its two diagonal cells, if it is a sum of so many `terms`. */
export function toleranceOf(dtype: DType, terms: number): number {
  return epsilonOf(dtype) * Math.sqrt(terms);
}

/** The tangent of the lesser angle that clears `pq`. It is 0 if that cell or that angle is negligible, or NaN. */
export function tangentOf(pp: Expr, qq: Expr, pq: Expr, tolerance: number): Expr {
  const gap = qq.sub(pp);
  const mean = pp.abs().sqrt().mul(qq.abs().sqrt());
  const least = mean.add(gap.abs().mul(tolerance)).mul(tolerance).add(rangeOf(pq.type).negligible);
  const cotangent = gap.div(pq.mul(2));
  const root = cotangent.mul(cotangent).add(1).sqrt();
  return select(pq.abs().gt(least), pq.like(1).div(cotangent.add(select(cotangent.lt(0), root.neg(), root))), 0);
}
