// Each scalar operation as a map of its own, on every pair of edge values. Some have no public operation to themselves.

import { launch, operandOf } from "../core/dispatch.js";
import type { RealDType } from "../core/dtypes.js";
import { DTYPE_NAMES, DTYPES } from "../core/dtypes.js";
import type { Tensor } from "../core/tensor.js";
import type { Expr, Primitive } from "../kernels/expr.js";
import { load, rarely } from "../kernels/expr.js";
import type { FunctionName } from "../kernels/functions/names.js";
import { REFERENCES } from "../kernels/functions/reference.js";
import { NONE } from "../kernels/kernel.js";
import { defineProgram } from "../kernels/program.js";
import { uninitialized } from "../ops/framework/fresh.js";
import { denseLayout } from "../views/layout.js";
import type { Case } from "./cases.js";
import type { Values } from "./inputs.js";
import { EDGE_PAIRS, edges, fractions, noise, small } from "./inputs.js";

const FLOATS: readonly RealDType[] = ["float32", "float64"];
const INTEGERS: readonly RealDType[] = ["int32", "int64"];
const NUMBERS = [...FLOATS, ...INTEGERS];
const BITS: readonly RealDType[] = [...INTEGERS, "bool"];

function mapped(name: string, value: Expr, inputs: readonly Tensor[]): Tensor {
  const { shape } = inputs[0];
  const result = uninitialized(name, denseLayout(shape), value.type);
  const dtypes = inputs.map(({ dtype }) => dtype);
  launch(name, {
    program: defineProgram({ kind: "map", inputs: dtypes, outputs: [value.type], values: [value] }),
    shape,
    inner: 0,
    inputs: inputs.map((input) => operandOf(input)),
    outputs: [operandOf(result)],
    counters: NONE,
    scalars: NONE,
  });
  return result;
}

/** A case for the expression that `build` makes of as many inputs as it has parameters. */
function expression(name: string, dtypes: readonly RealDType[], build: (...loads: Expr[]) => Expr, slack = 0): Case {
  const compute = (...inputs: Tensor[]): Tensor =>
    mapped(name, build(...inputs.map(({ dtype }, i) => load(i, dtype))), inputs);
  const sizes = [Array(build.length).fill([EDGE_PAIRS])];
  return { name: `computes ${name}`, sizes, dtypes, values: edges, slack, dense: true, compute };
}

function unary(ops: readonly (Primitive | FunctionName)[], dtypes: readonly RealDType[], slack?: number): Case[] {
  return ops.map((op) => expression(op, dtypes, (x) => x.apply(op), slack));
}

function binary(ops: readonly (Primitive | FunctionName)[], dtypes: readonly RealDType[], slack?: number): Case[] {
  return ops.map((op) => expression(op, dtypes, (x, y) => x.apply(op, y), slack));
}

const BINARY_FUNCTIONS: readonly FunctionName[] = ["pow", "fmod", "hypot", "atan2"];
const UNARY_FUNCTIONS = (Object.keys(REFERENCES) as FunctionName[]).filter((name) => !BINARY_FUNCTIONS.includes(name));

/** A function is also tried where most of its arguments lie, in the later half of its buffers. */
function widely(tried: Case): Case {
  const values: Case["values"] = (dtype, input, place) => (place < EDGE_PAIRS ? edges : fractions)(dtype, input, place);
  return { ...tried, values, sizes: [tried.sizes[0].map(() => [2 * EDGE_PAIRS])] };
}

/** Positive values of mixed sizes, whose sums and products need rounding. */
const inexact: Values = (_, input, place) => 0.1 + 4 * noise(input, place) ** 2;

/**
 * A backend that computes in doubles may round only as it stores. So the result of `step` is compared with what its own
 * 32 bits mean, which asks for no accuracy, and leaves a compiler free to fuse a multiply and an add.
 */
function rounding(name: string, step: (x: Expr, y: Expr) => Expr): Case {
  const isRounded = (value: Expr): Expr => value.eq(value.bitcast().bitcast());
  const tried = expression(name, ["float32"], (x, y) => isRounded(step(x, y)));
  return { ...tried, name: `rounds to float32 after ${name}`, values: inexact };
}

export const SCALAR_CASES: readonly Case[] = [
  ...binary(["add", "sub", "mul", "rem", "min", "max"], NUMBERS),
  ...binary(["div"], NUMBERS, 1),
  ...unary(["neg", "abs"], NUMBERS),
  ...unary(["floor", "ceil", "trunc", "round"], FLOATS),
  ...unary(["sqrt"], FLOATS, 1),
  ...binary(["and", "or", "xor"], BITS),
  ...unary(["not"], BITS),
  ...binary(["shiftLeft", "shiftRight", "shiftRightUnsigned"], INTEGERS),
  ...binary(["mulHigh"], ["int32"]),
  ...(["eq", "ne"] as const).map((op) => expression(op, [...NUMBERS, "bool"], (x, y) => x[op](y))),
  ...(["lt", "le"] as const).map((op) => expression(op, NUMBERS, (x, y) => x[op](y))),
  { ...expression("mulAdd", FLOATS, (x, y, z) => x.mulAdd(y, z)), values: small },
  { ...expression("bitcast", FLOATS, (x) => x.bitcast().xor(1).bitcast()), values: fractions },
  { ...expression("rarely", NUMBERS, (x, y) => rarely(x.eq(y), x.neg(), y)), values: small },
  ...[...unary(UNARY_FUNCTIONS, FLOATS, 1), ...binary(BINARY_FUNCTIONS, FLOATS, 1)].map(widely),
  ...(["add", "sub", "mul", "div", "pow"] as const).map((op) => rounding(op, (x, y) => x.apply(op, y))),
  ...(["sqrt", "exp"] as const).map((op) => rounding(op, (x) => x.apply(op))),
  // For a backend that declines all but arithmetic. No multiply in it can be fused with an add.
  { ...expression("a rounded sum times a third value", ["float32"], (x, y, z) => x.add(y).mul(z)), values: inexact },
  rounding("mulAdd", (x, y) => x.mulAdd(y, x)),
  rounding("cast", (x) => x.bitcast().cast("float32")),
  ...DTYPE_NAMES.map((target) => ({
    name: `casts to ${target}`,
    sizes: [[[67]]],
    needs: target,
    // A narrow dtype is cast as its value type is, so it is tried only on the way to that and to floats.
    dtypes: DTYPE_NAMES.filter((dtype) => {
      const { valueType } = DTYPES[dtype];
      return dtype !== target && (dtype === valueType || target === valueType || target === "float32");
    }),
    values: edges,
    dense: true,
    compute: (x: Tensor) => x.astype(target),
  })),
];
