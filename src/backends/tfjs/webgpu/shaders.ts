// The programs that TensorFlow.js lacks, for its `runWebGPUProgram`. Its own shaders compute on `f32`, even for
// indices, and so lose integers past 2²⁴.

import type { SharedDType } from "../engine.js";

/** The body of a shader that runs for each `index` below `uniforms.size`. */
export interface Shader {
  /** The names of its input buffers. It writes `result`. */
  readonly inputs: string[];
  /** The names of its `i32` uniforms. */
  readonly uniforms: readonly string[];
  readonly body: string;
}

const wgslType = (dtype: SharedDType): string => (dtype === "float32" ? "f32" : "i32");

export const bitsOf = (float: number): number => new Int32Array(Float32Array.of(float).buffer)[0];

const [HIGH_A, LOW_A, HIGH_B, LOW_B] = ["a", "b"].flatMap((name) => [`(u32(${name}) >> 16u)`, `u32(${name} & 0xffff)`]);
const MIDDLE = `(${HIGH_A} * ${LOW_B} + ((${LOW_A} * ${LOW_B}) >> 16u))`;

/** Each operation on `int32`, of `a`, `b` and `c`. */
export const INTEGER_WGSL: Readonly<Record<string, string>> = {
  ...{ add: "a + b", sub: "a - b", mul: "a * b", div: "select(a / b, 0, b == 0)", rem: "a % b" },
  ...{ min: "min(a, b)", max: "max(a, b)", neg: "-a", abs: "abs(a)" },
  ...{ and: "a & b", or: "a | b", xor: "a ^ b", not: "~a" },
  ...{ shiftLeft: "a << u32(b)", shiftRight: "a >> u32(b)", shiftRightUnsigned: "u32(a) >> u32(b)" },
  mulHigh: `${HIGH_A} * ${HIGH_B} + (${MIDDLE} >> 16u) + ((${LOW_A} * ${HIGH_B} + (${MIDDLE} & 0xffffu)) >> 16u)`,
  ...{ eq: "a == b", ne: "a != b", lt: "a < b", le: "a <= b", select: "select(c, b, a != 0)" },
};

/** `a` as `to`. TensorFlow.js's `Cast` leaves an integer's data as it is, and does not saturate. */
export function castWgsl(from: SharedDType, to: SharedDType): string {
  if (to === "bool") return from === "float32" ? "(bitcast<u32>(a) << 1u) != 0u" : "a != 0";
  if (from !== "float32") return "a";
  return "select(select(i32(a), 0x7fffffff, a >= 2147483648.0), 0, isnan(a))";
}

/** `expression` of `arity` inputs, each of which has one cell or all. */
export function elementwise(expression: string, arity: number, dtype: SharedDType): Shader {
  const inputs = ["A", "B", "C"].slice(0, arity);
  const loads = inputs.map((name) => {
    const value = name.toLowerCase();
    return `let ${value} = ${name}[min(index, uniforms.${value}Shape - 1)];`;
  });
  return { inputs, uniforms: [], body: `${loads.join("\n")}\nresult[index] = ${wgslType(dtype)}(${expression});` };
}

/** The value comes as its bits, since a uniform `f32` would round an integer. */
export function fill(dtype: SharedDType): Shader {
  return { inputs: [], uniforms: ["bits"], body: `result[index] = bitcast<${wgslType(dtype)}>(uniforms.bits);` };
}

export const TAKE: Shader = {
  inputs: ["A", "B"],
  uniforms: [],
  body: "if (B[index] < 0) { result[index] = 0; } else { result[index] = A[B[index]]; }",
};

/** Finds the places `to` and `at` of two cursors in a loop of `rank` dims, and runs `statement`. */
export function strided(rank: number, inputs: string[], statement: string): Shader {
  const dims = Array.from({ length: rank }, (_, dim) => dim);
  const steps = dims.toReversed().map(
    (dim) => `
      to += rest % uniforms.size${dim} * uniforms.to${dim};
      at += rest % uniforms.size${dim} * uniforms.at${dim};
      rest /= uniforms.size${dim};`,
  );
  return {
    inputs,
    uniforms: ["to", "at", ...dims.flatMap((dim) => [`size${dim}`, `to${dim}`, `at${dim}`])],
    body: `var rest = index; var to = uniforms.to; var at = uniforms.at; ${steps.join("")} ${statement}`,
  };
}
