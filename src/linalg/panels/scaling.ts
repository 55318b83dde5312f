// Rows that are near either end of the range are scaled by a power of two before they are eliminated. Other rows stay as
// they are, because scaling a row down can lose its small cells.

import type { V128 } from "../../backends/wasm/assembler/index.js";
import { local, v128, when } from "../../backends/wasm/assembler/index.js";
import type { WasmCode } from "../../extend/wasm.js";
import type { Expr } from "../../kernels/expr.js";
import { select } from "../../kernels/expr.js";
import { floatsOf, splat } from "./vectors.js";

/**
 * Between these, sums have room to grow, and one row's size divided by another's is a normal number. In `float32` that
 * quotient has room for its digits too, because a GPU flushes what is subnormal.
 */
const USUAL_EXPONENTS = { float32: [-8, 94], float64: [-8, 1005] } as const;

/** The factor for a row whose greatest cell has this `size`. It is a normal number, also for 0, infinity and NaN. */
export function rowScaleOf(size: Expr): Expr {
  const [low, high] = USUAL_EXPONENTS[size.type as keyof typeof USUAL_EXPONENTS];
  const bias = size.type === "float64" ? 1023 : 127;
  const exponent = size.apply("log2").floor().min(bias);
  const shift = exponent.max(low).min(high).sub(exponent);
  return select(size.lt(2 ** low).or(size.gt(2 ** high)), shift.min(bias - 1).apply("exp2"), 1);
}

/** {@link rowScaleOf} in a kernel for the rows of `a`. It skips the logarithm where all `sizes` are usual. */
export function emitRowScale({ views, vectorize }: WasmCode<"a">, sizes: V128): V128 {
  const dtype = views.a.dtype as keyof typeof USUAL_EXPONENTS;
  const floats = floatsOf(dtype);
  const [low, high] = USUAL_EXPONENTS[dtype].map((exponent) => splat(floats, 2 ** exponent));
  const scale = local(splat(floats, 1));
  const isUnusual = v128.or(floats.vector.lt(sizes, low), floats.vector.gt(sizes, high));
  when(v128.any_true(isUnusual), () => scale.set(vectorize(dtype, rowScaleOf)(sizes)));
  return scale;
}
