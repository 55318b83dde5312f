// TensorFlow.js leaves the circular functions to WGSL, which promises three digits, and for `sin` and `cos` only up
// to π. The library's own expansions take hundreds of steps, so each becomes one shader and not as many kernels.

import { expandFunctions, type FunctionName, load, memoize, schedule, select } from "../../../plugin.js";
import { bitsOf, type FusedShader, fused } from "./shaders.js";

const FINITE = bitsOf(Infinity) - 1;

/** The bits of the largest argument at which each is defined. A driver need not get a comparison with NaN right. */
const DOMAINS = { sin: FINITE, cos: FINITE, tan: FINITE, asin: bitsOf(1), acos: bitsOf(1), atan: bitsOf(Infinity) };

const shaderOf = memoize((name: FunctionName, domain: number): FusedShader => {
  const x = load(0, "float32");
  const value = select(x.bitcast().and(0x7fffffff).le(domain), x.apply(name), NaN);
  return fused(schedule(expandFunctions([value], { hasFloat64: false })).roots[0], [x]);
});

/** What writes the shader of each. */
export const CIRCULAR: Readonly<Record<string, () => FusedShader>> = Object.fromEntries(
  Object.entries(DOMAINS).map(([name, domain]) => [name, () => shaderOf(name as FunctionName, domain)]),
);
