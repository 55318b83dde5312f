import { describe, expect, it } from "vitest";
import { castForStore } from "../../src/kernels/conversions.js";
import type { DType, Expr, Fold } from "../../src/plugin.js";
import {
  argExtremeFold,
  counter,
  DTYPES,
  defineProgram,
  extremeFold,
  folded,
  isFloat,
  load,
  prodFold,
  scalar,
  sumFold,
} from "../../src/plugin.js";
import type { Fill, Launch, OperandOptions, Random } from "./kit.js";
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

function reduceOf(inputs: DType[], element: Expr[], fold: Fold, outputs?: DType[], finish?: Expr[]) {
  return defineProgram({
    kind: "reduce",
    inputs,
    element,
    fold,
    outputs: outputs ?? element.map(({ type }) => type),
    finish: finish ?? element.map(({ type }, slot) => folded(slot, type)),
  });
}

function sumOf(dtype: DType) {
  const value = isFloat(dtype) ? load(0, dtype) : load(0, dtype).cast("int64");
  return reduceOf([dtype], [value], sumFold(value.type));
}

const extremeOf = (which: "max" | "min", dtype: DType) =>
  reduceOf([dtype], [load(0, dtype)], extremeFold(which, DTYPES[dtype].valueType), [dtype]);

function argExtremeOf(which: "max" | "min", dtype: DType) {
  const value = dtype === "bool" ? load(0, dtype).cast("int32") : load(0, dtype);
  return reduceOf([dtype], [value, counter(0)], argExtremeFold(which, value.type));
}

/** Folds the dims of `shape` whose numbers are `reduced`. The counter is the row-major position among those. */
function launchOf(
  program: ReturnType<typeof reduceOf>,
  shape: number[],
  reduced: number[],
  random: Random,
  options: OperandOptions = {},
): Launch {
  const order = [...shape.keys()].filter((d) => !reduced.includes(d)).concat(reduced);
  const outer = shape.length - reduced.length;
  const sizes = order.map((d) => shape[d]);
  const still = reduced.map((_, i) => outer + i);
  const positions = sizes.map((_, d) => (d < outer ? 0 : sizes.slice(d + 1).reduce((a, b) => a * b, 1)));
  return {
    program,
    shape: sizes,
    inner: reduced.length,
    inputs: program.inputs.map((dtype) => {
      const operand = operandOf(dtype, shape, random, { layout: "broadcast", fill: smallIntegers, ...options });
      return { ...operand, strides: order.map((d) => operand.strides[d]) };
    }),
    outputs: program.outputs.map((dtype) => operandOf(dtype, sizes, random, { still })),
    counters: program.fold.append ? [{ offset: 0, strides: positions }] : [],
  };
}

function randomLaunch(program: ReturnType<typeof reduceOf>, random: Random, fill: Fill = smallIntegers) {
  const shape: number[] = [];
  for (let rank = below(random, 6); rank > 0; rank--) {
    const size = random() < 0.4 ? 1 + below(random, 5) : pick(random, [...EDGE_SIZES, 300, 1025, 4099]);
    if (shape.reduce((cells, n) => cells * n, size) <= 9000) shape.push(size);
  }
  const reduced = [...shape.keys()].filter(() => random() < 0.6);
  return launchOf(program, shape, reduced, random, { fill });
}

/** Mostly ordinary values, so that a long fold is not always NaN. */
const seldomOdd: Fill = (random, dtype) => (random() < 0.02 ? anyValues : smallIntegers)(random, dtype);

describe("reduce on wasm", () => {
  it("sums every dtype on random layouts", () => {
    forSeeds(200, (random) => {
      const dtype = pick(random, ALL_DTYPES);
      expectLikeReference(randomLaunch(sumOf(dtype), random, isFloat(dtype) ? smallIntegers : anyValues));
    });
  });

  it("finds extremes, NaN and the sign of zero included", () => {
    forSeeds(200, (random) => {
      const program = extremeOf(pick(random, ["max", "min"]), pick(random, ALL_DTYPES));
      const zeros: Fill = () => pick(random, [0, -0, -0, -0]);
      expectLikeReference(randomLaunch(program, random, pick(random, [anyValues, seldomOdd, zeros])));
    });
  });

  it("finds the first extreme's position", () => {
    forSeeds(200, (random) => {
      const dtype = pick(random, ["float32", ...ALL_DTYPES] as DType[]);
      const program = argExtremeOf(pick(random, ["max", "min"]), dtype);
      const worst: Fill = () => (isFloat(dtype) ? -Infinity : -(2 ** 31));
      expectLikeReference(randomLaunch(program, random, pick(random, [anyValues, seldomOdd, seldomOdd, worst])));
    });
  });

  it("multiplies", () => {
    forSeeds(40, (random) => {
      const dtype = pick(random, ["float32", "float64", "int64"] as const);
      const signs: Fill = () => (random() < 0.002 ? 2 : pick(random, [1, -1]));
      expectLikeReference(randomLaunch(reduceOf([dtype], [load(0, dtype)], prodFold(dtype)), random, signs));
    });
  });

  it("folds a fused expression into a tuple, and finishes it with scalars", () => {
    const difference = load(0, "float32").sub(load(1, "int8").cast("float32")).mul(scalar(0, "float32"));
    const element = [difference, difference.mul(difference).cast("float64")];
    const [sum, squares] = [folded(0, "float32"), folded(1, "float64")];
    const finish = [castForStore(sum, "float16"), squares.div(scalar(1, "float64")).add(sum.cast("float64"))];
    const fold = sumFold("float32", "float64");
    const program = reduceOf(["float32", "int8"], element, fold, ["float16", "float64"], finish);
    forSeeds(60, (random) => expectLikeReference({ ...randomLaunch(program, random), scalars: [2, 3] }));
    expectLikeReference({ ...launchOf(program, [90_001, 2], [0], seeded(1)), scalars: [2, 3] });
  });

  it("faults for the cells that exist, and no others", () => {
    const value = load(0, "int32");
    const program = reduceOf(["int32"], [value.guard(value.ne(0))], sumFold("int32"));
    forSeeds(60, (random) => expectLikeReference(randomLaunch(program, random, () => below(random, 400))));
  });

  it("gives the identity for no cells", () => {
    for (const program of [sumOf("float32"), extremeOf("min", "bool")]) {
      expectLikeReference(launchOf(program, [21, 0], [1], seeded(1)));
      expectLikeReference(launchOf(program, [3, 0, 70], [0, 1, 2], seeded(2)));
    }
  });

  it("pools overlapping windows", () => {
    const random = seeded(1);
    for (const step of [1, 2, 3]) {
      const launch = launchOf(extremeOf("max", "float32"), [19, 21, 3, 5], [2, 3], random);
      const image = operandOf("float32", [70, 70], random, { layout: "dense", fill: seldomOdd });
      expectLikeReference({ ...launch, inputs: [{ ...image, strides: [70 * step, step, 70, 1] }] });
    }
  });

  it.each([
    [[300_007], [0]],
    [[3, 100_003], [1]],
    [[1201, 257], [0]],
    [[60_001, 5], [0]],
    [
      [41, 3, 2503],
      [0, 2],
    ],
  ])("folds %j over %j in parts", (shape, reduced) => {
    const fill: Fill = (random) => below(random, 50_000);
    expectLikeReference(launchOf(sumOf("int16"), shape, reduced, seeded(1), { layout: "dense", fill }));
    expectLikeReference(launchOf(argExtremeOf("max", "float32"), shape, reduced, seeded(2), { layout: "dense", fill }));
  });

  it.each([
    ["one line", [10_000_000], [1], 1],
    ["columns", [4, 10_000_000], [1, 0], 1],
    ["wide columns", [64, 10_000_000], [1, 0], 1],
    ["short lines", [2_000_000, 5], [2, 1], 2],
    ["a broadcast", [10_000_000], [0], 1],
  ])("sums ten million tenths without drift along %s", (_, shape, strides, inner) => {
    const outputs = [
      operandOf("float32", shape, seeded(1), { layout: "dense", still: [shape.length - 1, shape.length - inner] }),
    ];
    const inputs = [{ buffer: new Float32Array(10_000_000).fill(0.1), offset: 0, strides, lookup: [] }];
    const [sums] = runOnWasm({ program: sumOf("float32"), shape, inner, inputs, outputs }).outputs;
    for (const sum of sums) expect(Math.abs(Number(sum) / 1e6 - 1)).toBeLessThan(2e-6);
  });
});
