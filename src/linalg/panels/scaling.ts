// Rows that are near either end of the range are scaled by a power of two before they are eliminated. Other rows stay as
// they are, because scaling a row down can lose its small cells.

import type { Expr } from "../../kernels/expr.js";

/** Between these, sums have room to grow, and one row's size divided by another's is a normal number. */
export const USUAL_EXPONENTS = { float32: [-16, 109], float64: [-16, 1005] } as const;

/** The factor for a row whose greatest cell has this `size`. It is a normal number, also for 0 and infinity. */
export function rowScaleOf(size: Expr): Expr {
  const [low, high] = USUAL_EXPONENTS[size.type as keyof typeof USUAL_EXPONENTS];
  const exponent = size.apply("log2").floor();
  const shift = exponent.max(low).min(high).sub(exponent);
  return shift
    .max(low - 3)
    .min(high - low)
    .apply("exp2");
}
