// Scalar expressions as WGSL statements, one `let` for each node.

import type { Operator, Primitive, Value, ValueType } from "../../../plugin.js";
import { Expr, expandFunctions, rewrite, schedule } from "../../../plugin.js";

const TYPES: Partial<Record<ValueType, string>> = { bool: "bool", int32: "i32", int64: "vec2u", float32: "f32" };

/** The WGSL type that holds values of `type`. */
export function typeName(type: ValueType): string {
  return TYPES[type] as string;
}

const FLOAT = new Float32Array(1);
const FLOAT_BITS = new Uint32Array(FLOAT.buffer);

/** Word `word` of the bits of `value`. Only an `int64` has a word 1. */
export function wordOf(value: Value, type: ValueType, word = 0): number {
  if (type === "int64") return Number(BigInt.asUintN(32, BigInt(value) >> BigInt(32 * word)));
  if (type !== "float32") return Number(value) >>> 0;
  FLOAT[0] = Number(value);
  return FLOAT_BITS[0];
}

function literal({ type, value }: Expr): string {
  if (type === "bool") return `${value === 1}`;
  if (type === "int32") return `i32(${value})`;
  if (type === "int64") return `vec2u(${wordOf(value, type)}u, ${wordOf(value, type, 1)}u)`;
  // An infinite constant does not compile, and drivers simplify `x * 0` to 0 whatever x is.
  const size = Math.abs(Number(value));
  return size >= 2 ** -126 && size < Infinity ? `${value}f` : `from_bits(${wordOf(value, type)}u)`;
}

type Template = (a: string, b: string, c: string) => string;
type Templates = Partial<Record<Primitive, Template>>;

const infix =
  (operator: string): Template =>
  (a, b) =>
    `${a} ${operator} ${b}`;
const call =
  (name: string): Template =>
  (...args) =>
    `${name}(${args.join(", ")})`;

const EQUALITY: Templates = { eq: infix("=="), ne: infix("!=") };
const BITWISE: Templates = { and: infix("&"), or: infix("|"), xor: infix("^"), not: (a) => `~${a}` };
const RING: Templates = { add: infix("+"), sub: infix("-"), mul: infix("*") };

/** By the type of the arguments. */
const PRIMITIVES: Partial<Record<ValueType, Templates>> = {
  bool: { ...EQUALITY, ...BITWISE, xor: infix("!="), not: (a) => `!${a}` },
  int32: {
    ...EQUALITY,
    ...BITWISE,
    ...RING,
    div: (a, b) => `select(${a} / ${b}, 0, ${b} == 0)`,
    rem: infix("%"),
    min: call("min"),
    max: call("max"),
    mulHigh: (a, b) => `i32(mul_high(u32(${a}), u32(${b})))`,
    neg: (a) => `-${a}`,
    abs: call("abs"),
    shiftLeft: (a, b) => `${a} << u32(${b})`,
    shiftRight: (a, b) => `${a} >> u32(${b})`,
    shiftRightUnsigned: (a, b) => `i32(u32(${a}) >> u32(${b}))`,
    lt: (a, b) => `(${a} < ${b})`,
    le: infix("<="),
    bitcast: call("bitcast<f32>"),
  },
  int64: {
    ...BITWISE,
    add: call("add_i64"),
    sub: call("sub_i64"),
    mul: call("mul_i64"),
    div: (a, b) => `divide_i64(${a}, ${b}).xy`,
    rem: (a, b) => `divide_i64(${a}, ${b}).zw`,
    min: (a, b) => `select(${b}, ${a}, lt_i64(${a}, ${b}))`,
    max: (a, b) => `select(${a}, ${b}, lt_i64(${a}, ${b}))`,
    neg: (a) => `sub_i64(vec2u(), ${a})`,
    abs: (a) => `signed_i64(${a}, ${a}.y)`,
    shiftLeft: (a, b) => `shl_i64(${a}, ${b}.x)`,
    shiftRight: (a, b) => `shr_i64(${a}, ${b}.x)`,
    shiftRightUnsigned: (a, b) => `shr_u64(${a}, ${b}.x)`,
    eq: (a, b) => `all(${a} == ${b})`,
    ne: (a, b) => `any(${a} != ${b})`,
    lt: call("lt_i64"),
    le: (a, b) => `!lt_i64(${b}, ${a})`,
  },
  float32: {
    ...RING,
    div: call("div_f32"),
    rem: call("rem_f32"),
    min: call("min_f32"),
    max: call("max_f32"),
    mulAdd: call("fma"),
    neg: (a) => `bitcast<f32>(bitcast<u32>(${a}) ^ 0x80000000u)`,
    abs: (a) => `bitcast<f32>(magnitude(${a}))`,
    sqrt: call("sqrt_f32"),
    floor: call("floor"),
    ceil: call("ceil"),
    trunc: call("trunc"),
    round: call("round"),
    eq: (a, b) => `ordered(${a}, ${b}) & (${a} == ${b})`,
    ne: (a, b) => `!ordered(${a}, ${b}) | (${a} != ${b})`,
    lt: (a, b) => `ordered(${a}, ${b}) & (${a} < ${b})`,
    le: (a, b) => `ordered(${a}, ${b}) & (${a} <= ${b})`,
    bitcast: call("bitcast<i32>"),
  },
};

/** The `value` that marks a quotient as a program's own, and not a step inside a scalar function. */
const ROUNDED = 1;

/** `roots` in primitives. */
function expanded(roots: readonly Expr[]): readonly Expr[] {
  const marked = rewrite(roots, (node) => (node.op === "div" ? new Expr("div", node.type, node.args, ROUNDED) : node));
  return schedule(expandFunctions(marked, { hasFloat64: false })).roots;
}

const COMPARISONS: Partial<Record<Operator, string>> = { eq: "==", lt: "<", le: "<=" };

/** A cheaper form of a float primitive, if there is one. Beside a constant, only one argument can be NaN. */
function shortcutFor({ op, args, value }: Expr): Template | undefined {
  if (args[0].type !== "float32") return undefined;
  if (op === "div") return value === ROUNDED ? undefined : call("quick_div_f32");
  const fixed = args.findIndex((arg) => arg.op === "constant" && !Number.isNaN(arg.value));
  if (fixed < 0) return undefined;
  if (op in COMPARISONS) return (a, b) => `!is_nan(${fixed === 0 ? b : a}) & (${a} ${COMPARISONS[op]} ${b})`;
  // The built-ins may pick either of two zeros.
  if ((op !== "min" && op !== "max") || fixed === 0 || args[1].value === 0) return undefined;
  return (a, b) => `select(${op}(${a}, ${b}), ${a}, is_nan(${a}))`;
}

/** From the first type to the second. */
const CASTS: Partial<Record<ValueType, Partial<Record<ValueType, Template>>>> = {
  bool: { int32: call("i32"), int64: (a) => `vec2u(u32(${a}), 0u)`, float32: (a) => `opaque(f32(${a}))` },
  int32: { bool: call("bool"), int64: (a) => `vec2u(u32(${a}), u32(${a} >> 31u))`, float32: call("f32") },
  int64: { bool: (a) => `any(${a} != vec2u())`, int32: (a) => `i32(${a}.x)`, float32: call("i64_to_f32") },
  float32: { bool: (a) => `magnitude(${a}) != 0u`, int32: call("f32_to_i32"), int64: call("f32_to_i64") },
};

/** WGSL for the primitive `op` on two values of `type`. */
export function binary(op: Primitive, type: ValueType, a: string, b: string): string {
  const template = PRIMITIVES[type]?.[op] as Template;
  return template(a, b, "");
}

const ROUNDS = new Set(["add", "sub", "mul", "mulAdd"]);
const PASSES_THROUGH = new Set(["select", "rarely", "guard", "neg", "abs"]);
const MAKES_WHOLE = new Set(["floor", "ceil", "trunc", "round"]);

/**
 * Whether argument `index` must be hidden from the driver's algebra, which turns `(x + y) - x` into `y` and
 * `x - x` into 0. Only Horner's rule, where regrouping does no harm, is left in plain sight.
 */
function needsFence(node: Expr, index: number): boolean {
  const arg = node.args[index];
  // A driver drops the rounding of what it knows to be whole, which makes `x - round(x)` a case of `x - x`.
  if (node.isFloat && MAKES_WHOLE.has(node.op)) return true;
  if (!node.isFloat || !ROUNDS.has(node.op)) return false;
  if (node.op === "sub" && index === 1 && arg === node.args[0]) return true;
  if (node.op === "mulAdd" && index === 0 && arg.op === "mulAdd") return false;
  return ROUNDS.has(arg.op) || PASSES_THROUGH.has(arg.op);
}

/** How an expression reaches outside itself. */
export interface Surroundings {
  /** WGSL for a source node, given its arguments. */
  read(node: Expr, coordinates: readonly string[]): string;
  /** A statement that raises `fault` where `failed` holds. */
  raise?(failed: string, fault: number): string;
}

/** Statements, and the names that they give to the values asked for. */
export interface Evaluation {
  readonly code: string;
  readonly values: readonly string[];
}

/** Evaluates `roots`, in variables whose names start with `prefix`. */
export function evaluate(roots: readonly Expr[], surroundings: Surroundings, prefix = "v"): Evaluation {
  const lines: string[] = [];
  let count = 0;
  const define = (text: string, keyword = "let"): string => {
    lines.push(`${keyword} ${prefix}${count} = ${text};`);
    return `${prefix}${count++}`;
  };

  const compute = (node: Expr, names: Map<Expr, string>): string => {
    const { op, args } = node;
    if (op === "constant") return define(literal(node));
    if (op === "rarely") {
      const condition = visit(args[0], names);
      const result = define(visit(args[2], names), "var");
      lines.push(`if (${condition}) {`);
      const rare = visit(args[1], new Map(names));
      lines.push(`${result} = ${rare};`, "}");
      return result;
    }
    const texts = args.map((arg, i) => (needsFence(node, i) ? `opaque(${visit(arg, names)})` : visit(arg, names)));
    const [a, b, c] = texts;
    if (op === "guard") {
      lines.push(surroundings.raise?.(`!${a}`, Number(node.value)) ?? "");
      return b;
    }
    if (op === "select") return define(`select(${c}, ${b}, ${a})`);
    if (op === "load" || args.length === 0) return define(surroundings.read(node, texts));
    const general = op === "cast" ? CASTS[args[0].type]?.[node.type] : PRIMITIVES[args[0].type]?.[op as Primitive];
    const template = shortcutFor(node) ?? general;
    if (template === undefined) throw new TypeError(`${op} is not defined on ${args[0].type}`);
    return define(template(...(texts as [string, string, string])));
  };
  const visit = (node: Expr, names: Map<Expr, string>): string => {
    const name = names.get(node) ?? compute(node, names);
    names.set(node, name);
    return name;
  };

  const names = new Map<Expr, string>();
  const values = expanded(roots).map((root) => visit(root, names));
  return { code: lines.join("\n"), values };
}
