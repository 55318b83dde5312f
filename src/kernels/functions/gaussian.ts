// The error function.

import { moderateExpm1 } from "./exponential.js";
import { fitted, odd, polynomial } from "./floats.js";

/** log erfc is nearly a parabola, so one polynomial serves the whole range. */
export const erf = odd((x) => {
  const size = x.min(x.type === "float32" ? 4 : 6);
  return moderateExpm1(polynomial(size, fitted("erf", x)).mulAdd(size, size).neg()).abs();
});
