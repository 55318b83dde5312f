import { describe, expect, it } from "vitest";
import type { DType } from "../../src/plugin.js";
import { DTYPES, defineProgram, isFloat, toValue } from "../../src/plugin.js";
import type { Fill, Launch, OperandOptions, Random } from "./kit.js";
import {
  ALL_DTYPES,
  anyValues,
  below,
  expectLikeReference,
  forSeeds,
  operandOf,
  pick,
  runOnWasm,
  seeded,
  smallIntegers,
  startWasm,
} from "./kit.js";

const NUMERIC = ALL_DTYPES.filter((dtype) => dtype !== "bool");
const TILE_EDGES = [1, 1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 13, 16, 17, 23, 33];

const programOf = (dtype: DType, inputs: number) =>
  defineProgram({ kind: "gemm", inputs: Array(inputs).fill(dtype), outputs: [dtype] });

/** A product over `[...batch, m, n, k]`. Its floats are small whole numbers, so any order of summing is exact. */
function productOf(dtype: DType, shape: number[], random: Random, options: OperandOptions = {}): Launch {
  const [m, n, k] = [3, 2, 1].map((back) => shape.length - back);
  const { fill = isFloat(dtype) ? smallIntegers : anyValues, layout = pick(random, ["any", "broadcast"] as const) } =
    options;
  const input = (still: number) => operandOf(dtype, shape, random, { fill, layout, still: [still] });
  const out = operandOf(dtype, shape, random, { layout: layout === "dense" ? layout : "any", still: [k], fill });
  const inputs = [input(n), input(m), ...pick(random, [[], [input(k)], [out]])];
  const scalars = [pick(random, [1, -2, 3]), pick(random, [1, 2])].map((x) => toValue(x, DTYPES[dtype].valueType));
  return { program: programOf(dtype, inputs.length), shape, inner: 3, inputs, outputs: [out], scalars };
}

/** Exact but for the sign of a zero. */
const expectExact = (launch: Launch) => expectLikeReference(launch, Number.MIN_VALUE);

const anyDType = (random: Random) => (random() < 0.5 ? "float32" : pick(random, NUMERIC));

describe("gemm on wasm", () => {
  it.each(NUMERIC)("multiplies %s around the edges of a tile", (dtype) => {
    forSeeds(dtype === "float32" ? 200 : 30, (random) => {
      const batch = Array.from({ length: below(random, 3) }, () => 1 + below(random, 3));
      expectExact(productOf(dtype, [...batch, ...[0, 1, 2].map(() => pick(random, TILE_EDGES))], random));
    });
  });

  it.each([
    ["an empty k", [[3], [1, 5], [1, 9], [0]]],
    [
      "many tiny products",
      [
        [300, 1001],
        [1, 2, 3, 4],
        [1, 2, 3, 4, 8],
        [1, 2, 3, 4, 9],
      ],
    ],
    [
      "several blocks of k",
      [
        [1, 2],
        [2, 5, 13],
        [3, 9, 20],
        [255, 256, 257, 515],
      ],
    ],
    ["several blocks of rows", [[1], [513, 1030], [2, 9, 17], [3, 5, 17]]],
    ["several blocks of columns", [[1], [7], [257, 530], [257]]],
    ["few rows and a wide matrix", [[1], [1, 2, 3, 4, 6], [70, 301], [65, 130]]],
    ["a matrix and a vector", [[1, 2], [2, 3, 4, 5, 67], [1], [8, 31, 100, 2049]]],
    ["dot products", [[1, 2, 5], [1], [1], [7, 16, 4099, 32769]]],
    [
      "a k that is cut into parts",
      [
        [1, 2],
        [2, 3],
        [1, 5],
        [8192, 8193, 16385],
      ],
    ],
    ["few cells and much work", [[1], [17], [31], [2001]]],
  ])("handles %s", (_, sizes) => {
    forSeeds(12, (random) => {
      expectExact(
        productOf(
          anyDType(random),
          sizes.map((choices) => pick(random, choices)),
          random,
        ),
      );
    });
  });

  it("lets no NaN or infinity leak in from beside an operand or another cell", () => {
    const rarelyInfinite: Fill = (random, dtype) => (random() < 0.02 ? Infinity : smallIntegers(random, dtype));
    forSeeds(80, (random) => {
      const shape = [0, 1, 2].map(() => pick(random, TILE_EDGES));
      expectExact(productOf(pick(random, ["float32", "float64"] as const), shape, random, { fill: rarelyInfinite }));
    });
  });

  it.each([
    [1, 1],
    [1, 70],
    [5, 5],
  ])("does not drift over ten million tenths, in a %i by %i result", (m, n) => {
    const operand = (buffer: Float32Array, strides: number[]) => ({ buffer, offset: 0, strides, lookup: [] });
    const k = 1e7;
    const { outputs } = runOnWasm({
      program: programOf("float32", 2),
      shape: [m, n, k],
      inner: 3,
      inputs: [operand(Float32Array.of(1), [0, 0, 0]), operand(new Float32Array(k + n).fill(0.1), [0, 1, 1])],
      outputs: [operand(new Float32Array(m * n), [n, 1, 0])],
      scalars: [1],
    });
    for (const sum of outputs[0]) expect(Math.abs(Number(sum) / 1e6 - 1)).toBeLessThan(1e-5);
  });

  it("gives the same bits on one thread and on three", async () => {
    const [alone, shared] = [1, 3].map((threads) => {
      const backend = startWasm();
      backend.configure?.({ threads });
      return backend;
    });
    const random = seeded(1);
    const fill: Fill = (random) => random() - 0.5;
    for (const shape of [
      [301, 290, 280],
      [700, 1, 900],
      [1, 700, 900],
      [20, 20, 9000],
      [50, 33, 33, 33],
    ]) {
      const launch = productOf("float32", shape, random, { fill, layout: "dense" });
      const [expected] = runOnWasm(launch, alone).outputs;
      for (let i = 0; i < 4; i++) {
        expect(runOnWasm(launch, shared).outputs[0].every((value, at) => value === expected[at])).toBe(true);
        await new Promise((resolve) => setTimeout(resolve, 30));
      }
    }
    await shared.close?.();
  });
});
