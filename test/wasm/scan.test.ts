import { describe, expect, it } from "vitest";
import type { DType, Expr } from "../../src/plugin.js";
import { DTYPES, defineProgram, isFloat, load, scalar } from "../../src/plugin.js";
import type { Fill, Random } from "./kit.js";
import {
  ALL_DTYPES,
  anyValues,
  below,
  EDGE_SIZES,
  expectLikeReference,
  forSeeds,
  operandOf,
  pick,
  runOnWasm,
  seeded,
  smallIntegers,
} from "./kit.js";

const scanOf = (op: "add" | "mul", inputs: DType[], output: DType, element: Expr) =>
  defineProgram({ kind: "scan", op, inputs, outputs: [output], element });

function cumulative(op: "add" | "mul", dtype: DType, output = isFloat(dtype) ? dtype : "int64") {
  return scanOf(op, [dtype], output, load(0, dtype).cast(DTYPES[output].valueType));
}

function randomLaunch(program: ReturnType<typeof scanOf>, random: Random, fill: Fill) {
  const shape: number[] = [];
  for (let rank = 1 + below(random, 4); rank > 0; rank--) {
    const size = random() < 0.4 ? 1 + below(random, 5) : pick(random, [...EDGE_SIZES, 255, 256, 257, 1100]);
    if (shape.reduce((cells, n) => cells * n, size) <= 9000) shape.push(size);
  }
  // Any dim may be the scanned one, which goes last.
  const order = [...shape.keys()];
  order.push(...order.splice(below(random, shape.length), 1));
  const operand = (dtype: DType, layout: "any" | "broadcast") => {
    const { strides, ...rest } = operandOf(dtype, shape, random, { layout, fill });
    return { ...rest, strides: order.map((d) => strides[d]) };
  };
  const inputs = program.inputs.map((dtype) => operand(dtype, "broadcast"));
  const outputs = [operand(program.outputs[0], "any")];
  return { program, shape: order.map((d) => shape[d]), inner: 1, inputs, outputs };
}

/** The running sums down each of `columns` interleaved columns of `values`. */
function runningSums(values: Float32Array, columns: number) {
  const operand = { buffer: values, offset: 0, strides: [1, columns], lookup: [] };
  const shape = [columns, values.length / columns];
  const program = cumulative("add", "float32");
  return runOnWasm({ program, shape, inner: 1, inputs: [operand], outputs: [operand] }).outputs[0] as Float32Array;
}

describe("scan on wasm", () => {
  it("sums every dtype on random layouts", () => {
    forSeeds(250, (random) => {
      const dtype = pick(random, ["float32", ...ALL_DTYPES] as DType[]);
      const program = random() < 0.2 && dtype !== "bool" ? cumulative("add", dtype, dtype) : cumulative("add", dtype);
      expectLikeReference(randomLaunch(program, random, isFloat(dtype) ? smallIntegers : anyValues));
    });
  });

  it("multiplies in order, with floats in double precision", () => {
    forSeeds(80, (random) => {
      const dtype = pick(random, ["float32", "float64", "bfloat16", "int8", "int64"] as const);
      const nearOne: Fill = () => (isFloat(dtype) ? 0.5 + random() * 1.1 : 1 + 2 * below(random, 9));
      expectLikeReference(randomLaunch(cumulative("mul", dtype), random, pick(random, [anyValues, nearOne])));
    });
  });

  it("carries infinities and NaN from block to block", () => {
    forSeeds(60, (random) => {
      const fill: Fill = () => (random() < 0.004 ? pick(random, [Infinity, Infinity, -Infinity, NaN]) : 1);
      expectLikeReference(randomLaunch(cumulative("add", pick(random, ["float32", "float64"])), random, fill));
    });
  });

  it("scans a fused expression, and faults only for cells that exist", () => {
    const divisor = load(1, "int16");
    const element = load(0, "float32")
      .mul(divisor.guard(divisor.ne(0)).cast("float32"))
      .add(scalar(0, "float32"));
    const program = scanOf("add", ["float32", "int16"], "float32", element);
    forSeeds(40, (random) => {
      expectLikeReference({ ...randomLaunch(program, random, () => (random() < 0.002 ? 0 : 3)), scalars: [2] });
    });
  });

  it("works in place", () => {
    forSeeds(40, (random) => {
      const launch = randomLaunch(cumulative("add", "float32"), random, smallIntegers);
      expectLikeReference({ ...launch, inputs: launch.outputs });
    });
  });

  it.each([1, 2, 20])("does not drift down %i columns of tenths", (columns) => {
    const sums = runningSums(new Float32Array(10_000_000).fill(0.1), columns);
    const worst = sums.reduce((most, sum, i) => Math.max(most, Math.abs(sum / (Math.floor(i / columns) + 1) - 0.1)), 0);
    expect(worst / 0.1).toBeLessThan(1e-6);
  });

  it.each([1, 20])("never falls down %i columns of non-negative values, and stands still at zeros", (columns) => {
    const random = seeded(1);
    const values = Float32Array.from({ length: 400_000 }, () => (random() < 0.5 ? 0 : random() ** 8));
    const sums = runningSums(values, columns);
    const misbehaves = (sum: number, i: number) =>
      values[i] === 0 ? sum !== sums[i - columns] : sum < sums[i - columns];
    expect(sums.findIndex((sum, i) => i >= columns && misbehaves(sum, i))).toBe(-1);
  });
});
