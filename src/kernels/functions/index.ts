// The table of scalar functions, and their expansion into primitives for the code generators.

import type { Expr } from "../expr.js";
import { rewrite } from "../traverse.js";
import { erf, gelu, geluTanh, sigmoid, silu } from "./activation.js";
import { cosh, exp, exp2, expm1, sinh, tanh } from "./exponential.js";
import { acosh, asinh, atanh, log, log1p, log2, log10 } from "./logarithm.js";
import type { FunctionName } from "./names.js";
import { fmod, hypot, MOST_SQUARED, pow, wholePower } from "./power.js";
import { acos, asin, atan, atan2, cos, sin, tan } from "./trigonometric.js";

/**
 * What the machine that runs an expansion offers.
 * @category Expressions
 */
export interface Target {
  /** False on a GPU, where a `float32` function must not borrow `float64` for its precision. */
  readonly hasFloat64: boolean;
}

/** Each is within 4 ulp over the whole range of both float types, whether or not `mulAdd` is fused. */
const EXPANSIONS: Readonly<Record<FunctionName, (x: Expr, y: Expr, hasFloat64: boolean) => Expr>> = {
  ...{ exp, exp2, expm1, log, log2, log10, log1p, pow, fmod, hypot },
  sin: (x, _, hasFloat64) => sin(x, hasFloat64),
  cos: (x, _, hasFloat64) => cos(x, hasFloat64),
  tan: (x, _, hasFloat64) => tan(x, hasFloat64),
  ...{ asin, acos, atan, atan2 },
  ...{ sinh, cosh, tanh, asinh, acosh, atanh },
  ...{ erf, sigmoid, silu, gelu, geluTanh },
};

/**
 * Whether `op` is a scalar function, and not a source or a primitive.
 * @example
 * ```ts
 * import { isFunction } from "stridewise/plugin";
 *
 * console.log(isFunction("tanh"), isFunction("add")); // true false
 * ```
 * @category Expressions
 */
export function isFunction(op: string): op is FunctionName {
  return Object.hasOwn(EXPANSIONS, op);
}

/**
 * `roots` with every scalar function written out in primitives.
 * @example
 * ```ts
 * import { expandFunctions, isFunction, load, schedule } from "stridewise/plugin";
 *
 * const expanded = expandFunctions([load(0, "float32").apply("tanh")], { hasFloat64: false });
 * console.log(schedule(expanded).nodes.some((node) => isFunction(node.op))); // false
 * ```
 * @category Expressions
 */
export function expandFunctions(roots: readonly Expr[], { hasFloat64 }: Target): Expr[] {
  return rewrite(roots, (node) => {
    const [x, y] = node.args;
    if (node.op === "fmod" && !hasFloat64) return x.rem(y);
    const power = node.op === "pow" && y.op === "constant" ? Number(y.value) : 0;
    if (power % 1 === 0 && power !== 0 && Math.abs(power) <= MOST_SQUARED) return wholePower(x, power, hasFloat64);
    return isFunction(node.op) ? EXPANSIONS[node.op](x, y, hasFloat64) : node;
  });
}
