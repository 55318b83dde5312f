// TensorFlow.js leaves the circular functions to WGSL, which promises three digits, and for `sin` and `cos` only up
// to π. The library's own expansions take hundreds of steps, so each becomes one shader and not as many kernels.

import type { Expr, FunctionName, Operator } from "../../../plugin.js";
import { expandFunctions, load, memoize, schedule } from "../../../plugin.js";
import { bitsOf, INTEGER_WGSL, type Shader } from "./shaders.js";

/** What the expansions use of floats. `INTEGER_WGSL` is right for the rest. */
const FLOAT_WGSL: Partial<Record<Operator, string>> = {
  ...{ load: "A[index]", div: "a / b", mulAdd: "fma(a, b, c)", sqrt: "sqrt(a)", round: "round(a)" },
  rarely: INTEGER_WGSL.select,
};

function wgslOf({ op, type, value }: Expr): string {
  if (op === "constant")
    return type === "float32" ? `bitcast<f32>(${bitsOf(Number(value))} ^ uniforms.zero)` : `${value}`;
  if (op === "bitcast") return `bitcast<${type === "float32" ? "f32" : "i32"}>(a)`;
  return FLOAT_WGSL[op] ?? INTEGER_WGSL[op];
}

const shaderOf = memoize((name: FunctionName): Shader => {
  const { nodes } = schedule(expandFunctions([load(0, "float32").apply(name)], { hasFloat64: false }));
  const steps = nodes.map((node, i) => {
    const value = wgslOf(node).replace(/\b[abc]\b/g, (arg) => `v${nodes.indexOf(node.args["abc".indexOf(arg)])}`);
    // The compiler cannot know that `zero` is 0, so it cannot regroup the arithmetic.
    return `let v${i} = ${node.isFloat ? `bitcast<f32>(bitcast<i32>(${value}) ^ uniforms.zero)` : `i32(${value})`};`;
  });
  const isDefined =
    { asin: "abs(A[index]) <= 1.0", acos: "abs(A[index]) <= 1.0", atan: "true" }[name as string] ?? "!isinf(A[index])";
  const store = `result[index] = select(uniforms.NAN, v${nodes.length - 1}, !isnan(A[index]) && ${isDefined});`;
  return { inputs: ["A"], uniforms: ["zero"], body: [...steps, store].join("\n") };
});

/** What writes the shader of each. */
export const CIRCULAR: Readonly<Record<string, () => Shader>> = Object.fromEntries(
  (["sin", "cos", "tan", "asin", "acos", "atan"] as const).map((name) => [name, () => shaderOf(name)]),
);
