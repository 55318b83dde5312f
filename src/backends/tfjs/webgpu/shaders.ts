// The programs that TensorFlow.js lacks, for its `runWebGPUProgram`. Its own shaders compute on `f32`, even for
// indices, and so lose integers past 2²⁴.

import type { Expr, Operator, Value } from "../../../plugin.js";
import { isShared, type SharedDType } from "../engine.js";

/** The body of a shader that runs for each `index` below `uniforms.size`. */
export interface Shader {
  /** The names of its input buffers. It writes `result`. */
  readonly inputs: string[];
  /** The names of its `i32` uniforms. */
  readonly uniforms: readonly string[];
  readonly body: string;
}

const wgslType = (dtype: string): string => (dtype === "float32" ? "f32" : "i32");

export const bitsOf = (float: number): number => new Int32Array(Float32Array.of(float).buffer)[0];

/** A uniform `f32` would round an integer, so every value travels as its bits. */
export const uniformOf = (value: Value, type: string): number =>
  type === "float32" ? bitsOf(Number(value)) : Number(value);

const [HIGH_A, LOW_A, HIGH_B, LOW_B] = ["a", "b"].flatMap((name) => [`(u32(${name}) >> 16u)`, `u32(${name} & 0xffff)`]);
const MIDDLE = `(${HIGH_A} * ${LOW_B} + ((${LOW_A} * ${LOW_B}) >> 16u))`;

/** Each operation on `int32` or `bool`, of `a`, `b` and `c`. */
const INTEGER_WGSL: Readonly<Record<string, string>> = {
  ...{ add: "a + b", sub: "a - b", mul: "a * b", div: "select(a / b, 0, b == 0)", rem: "a % b" },
  ...{ min: "min(a, b)", max: "max(a, b)", neg: "-a", abs: "abs(a)" },
  ...{ and: "a & b", or: "a | b", xor: "a ^ b", not: "~a" },
  ...{ shiftLeft: "a << u32(b)", shiftRight: "a >> u32(b)", shiftRightUnsigned: "u32(a) >> u32(b)" },
  mulHigh: `${HIGH_A} * ${HIGH_B} + (${MIDDLE} >> 16u) + ((${LOW_A} * ${HIGH_B} + (${MIDDLE} & 0xffffu)) >> 16u)`,
  ...{ eq: "a == b", ne: "a != b", lt: "a < b", le: "a <= b", select: "select(c, b, a != 0)" },
};

/** What the circular functions use of floats. `INTEGER_WGSL` is right for the rest. */
const FLOAT_WGSL: Partial<Record<Operator, string>> = {
  ...{ div: "a / b", mulAdd: "fma(a, b, c)", sqrt: "sqrt(a)", round: "round(a)", rarely: INTEGER_WGSL.select },
};

/** Whether `node` is no arithmetic on floats, which is TensorFlow.js's to do. */
export function isExact({ op, type, args }: Expr): boolean {
  if (!isShared(type) || !args.every((arg) => isShared(arg.type))) return false;
  if (["constant", "scalar", "select", "cast", "bitcast"].includes(op)) return true;
  return op in INTEGER_WGSL && !args[0].isFloat;
}

/** `a` as `to`. TensorFlow.js's `Cast` leaves an integer's data as it is, and does not saturate. */
function castWgsl(from: string, to: string): string {
  if (to === "bool") return from === "float32" ? "(bitcast<u32>(a) << 1u) != 0u" : "a != 0";
  if (from !== "float32") return "a";
  return "select(select(i32(a), 0x7fffffff, a >= 2147483648.0), 0, isnan(a))";
}

/** `node`'s value from its arguments `a`, `b` and `c`. */
function wgslOf({ op, type, value, args }: Expr): string {
  if (op === "constant") return `bitcast<${wgslType(type)}>(${uniformOf(value, type)} ^ uniforms.zero)`;
  if (op === "scalar") return `bitcast<${wgslType(type)}>(uniforms.scalar${value})`;
  if (op === "bitcast") return `bitcast<${wgslType(type)}>(a)`;
  if (op === "cast") return castWgsl(args[0].type, type);
  if (op === "not" && type === "bool") return "a == 0";
  return (type === "float32" && FLOAT_WGSL[op]) || INTEGER_WGSL[op];
}

/** A shader whose uniforms are a 0 and then the values of `scalars`. */
export interface FusedShader extends Shader {
  readonly scalars: readonly Expr[];
}

/** `root` from the tensors of `reads`, each of which has one cell or all. */
export function fused(root: Expr, reads: readonly Expr[]): FusedShader {
  const names = new Map<Expr, string>();
  const lines: string[] = [];
  const define = (node: Expr, value: string): string => {
    const name = `v${lines.length}`;
    // The compiler cannot know that `zero` is 0, so it cannot regroup the arithmetic.
    const typed = node.isFloat ? `bitcast<f32>(bitcast<i32>(f32(${value})) ^ uniforms.zero)` : `i32(${value})`;
    lines.push(`let ${name} = ${typed};`);
    names.set(node, name);
    return name;
  };
  const nameOf = (node: Expr): string => {
    const argument = (letter: string): string => nameOf(node.args["abc".indexOf(letter)]);
    return names.get(node) ?? define(node, wgslOf(node).replace(/\b[abc]\b/g, argument));
  };

  const inputs = reads.map((_, i) => `in${i}`);
  for (const [i, input] of inputs.entries()) define(reads[i], `${input}[min(index, uniforms.${input}Shape - 1)]`);
  lines.push(`result[index] = ${nameOf(root)};`);
  const scalars = [...names.keys()].filter((node) => node.op === "scalar" && !reads.includes(node));
  return {
    inputs,
    scalars,
    uniforms: ["zero", ...scalars.map(({ value }) => `scalar${value}`)],
    body: lines.join("\n"),
  };
}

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
