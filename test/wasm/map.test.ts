import { describe, expect, it } from "vitest";
import { castForStore } from "../../src/kernels/conversions.js";
import type { Cursor, DType, Expr, Primitive, StoredArray, ValueType } from "../../src/plugin.js";
import { constant, counter, DTYPES, defineProgram, load, rarely, scalar, select, toValue } from "../../src/plugin.js";
import type { Fill, OperandOptions, Random } from "./kit.js";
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

const mapOf = (inputs: DType[], outputs: DType[], values: Expr[]) =>
  defineProgram({ kind: "map", inputs, outputs, values });

function shapeOf(random: Random, most = 3000) {
  const shape: number[] = [];
  for (let rank = below(random, 6); rank > 0; rank--) {
    const size = random() < 0.5 ? 1 + below(random, 5) : pick(random, EDGE_SIZES);
    if (shape.reduce((cells, n) => cells * n, size) <= most) shape.push(size);
  }
  return shape;
}

/** A launch of `values` on fresh operands. */
function launchOf(random: Random, shape: number[], inputs: DType[], outputs: DType[], values: Expr[], options = {}) {
  const { layout = "broadcast", fill }: OperandOptions = options;
  return {
    program: mapOf(inputs, outputs, values),
    shape,
    inputs: inputs.map((dtype) => operandOf(dtype, shape, random, { layout, fill })),
    outputs: outputs.map((dtype) => operandOf(dtype, shape, random, { layout: layout === "dense" ? layout : "any" })),
  };
}

/** A counter that gives the index along `dim`. */
const indexAlong = (shape: number[], dim: number): Cursor => ({
  offset: 0,
  strides: shape.map((_, d) => +(d === dim)),
});

const words = (text: string) => text.split(" ") as Primitive[];
const INTEGER_BINARY = words("add sub mul div rem min max and or xor shiftLeft shiftRight shiftRightUnsigned");
const FLOAT = { unary: words("neg abs sqrt floor ceil trunc round"), binary: words("add sub mul div rem min max") };
const PRIMITIVES = {
  bool: { unary: words("not"), binary: words("and or xor"), tests: words("eq ne") },
  int32: { unary: words("neg abs not"), binary: [...INTEGER_BINARY, ...words("mulHigh")], tests: words("eq ne lt le") },
  int64: { unary: words("neg abs not"), binary: INTEGER_BINARY, tests: words("eq ne lt le") },
  float32: { ...FLOAT, tests: words("eq ne lt le") },
  float64: { ...FLOAT, tests: words("eq ne lt le") },
};
const VALUE_TYPES = Object.keys(PRIMITIVES) as ValueType[];

/** A random expression of `type` over `leaves`, which often reuses its own parts. */
function expressionOf(random: Random, type: ValueType, leaves: Expr[], depth: number): Expr {
  const part = (of = type) => expressionOf(random, of, leaves, depth - 1 - below(random, 2));
  const anyType = () => pick(random, random() < 0.7 ? leaves.map((leaf) => leaf.type) : VALUE_TYPES);
  const term = (of = type) => (random() < 0.25 ? constant(anyValues(random, of), of) : part(of));
  if (depth <= 0) {
    const alike = leaves.filter((leaf) => leaf.type === type);
    return pick(random, alike.length > 0 ? alike : leaves).cast(type);
  }
  const { unary, binary } = PRIMITIVES[type];
  const compared = anyType();
  const node = pick(random, [
    () => part().apply(pick(random, unary)),
    () => part().apply(pick(random, binary), term()),
    () => term().apply(pick(random, binary), part()),
    () => pick(random, [select, select, rarely])(part("bool"), term(), term()),
    () =>
      type === "bool"
        ? part(compared)[pick(random, PRIMITIVES[compared].tests) as "eq"](term(compared))
        : part(compared).cast(type),
  ])();
  if (random() < 0.3) leaves.push(node);
  return node;
}

describe("map on wasm", () => {
  it("adds on random layouts", () => {
    forSeeds(200, (random) => {
      const dtype = pick(random, ["float32", "float64", "uint8", "int16"] as const);
      const sum = load(0, dtype).add(load(1, dtype));
      expectLikeReference(launchOf(random, shapeOf(random), [dtype, dtype], [dtype], [sum]));
    });
  });

  it("copies every permutation of shapes that span several tiles", () => {
    forSeeds(60, (random) => {
      const dtype = pick(random, ["uint8", "float16", "float32", "int64"] as const);
      const sizes = [60 + below(random, 90), 60 + below(random, 90), 1 + below(random, 4)];
      const shape = random() < 0.5 ? sizes : [1 + below(random, 3), 1000 + below(random, 2000), 2 + below(random, 3)];
      const launch = launchOf(random, shape, [dtype], [dtype], [load(0, dtype)], { layout: "dense", fill: () => 0 });
      for (const operand of [...launch.inputs, ...launch.outputs]) {
        const [order, strides] = [[0, 1, 2].sort(() => random() - 0.5), operand.strides as number[]];
        for (const [i, dim] of order.entries()) strides[dim] = order.slice(0, i).reduce((n, d) => n * shape[d], 1);
      }
      const bytes = new Uint8Array(launch.inputs[0].buffer.buffer);
      for (let i = 0; i < bytes.length; i++) bytes[i] = below(random, 120);
      expectLikeReference(launch);
    });
  });

  it.each(["uint8", "bfloat16", "float32", "float64"] as const)(
    "stores exactly the cells of %s at any length",
    (dtype) => {
      const random = seeded(2);
      for (let length = 1; length <= 70; length++) {
        expectLikeReference(launchOf(random, [length], [dtype], [dtype], [load(0, dtype).neg()], { layout: "any" }));
        expectLikeReference(launchOf(random, [3, length], [dtype], [dtype], [load(0, dtype).neg()], { layout: "any" }));
      }
    },
  );

  it("works in place", () => {
    forSeeds(100, (random) => {
      const dtype = pick(random, ["float32", "float64", "uint8"] as const);
      const launch = launchOf(random, shapeOf(random), [dtype, dtype], [dtype], [load(0, dtype).sub(load(1, dtype))]);
      expectLikeReference({ ...launch, inputs: [launch.outputs[0], launch.inputs[1]] });
    });
  });

  it.each(ALL_DTYPES)("casts %s to every dtype", (from) => {
    for (const to of ALL_DTYPES) {
      const values = [castForStore(load(0, from), to)];
      expectLikeReference(launchOf(seeded(1), [303], [from], [to], values, { layout: "dense" }));
    }
  });

  it.each(ALL_DTYPES)("computes every primitive on %s", (dtype) => {
    const random = seeded(3);
    const [a, b] = [load(0, dtype), load(1, dtype)];
    const { unary, binary, tests } = PRIMITIVES[a.type];
    for (const other of [b, scalar(0, a.type), a.like(0), a.like(3)]) {
      const numbers = [...unary.map((op) => a.apply(op)), ...binary.map((op) => a.apply(op, other))];
      const truths = tests.flatMap((op) => [a[op as "eq"](other), other[op as "eq"](a)]);
      const outputs = [...numbers.map(() => dtype), ...truths.map((): DType => "bool")];
      const launch = launchOf(random, [403], [dtype, dtype], outputs, [...numbers, ...truths], { layout: "dense" });
      expectLikeReference({ ...launch, scalars: [toValue(anyValues(random, dtype), a.type)] });
    }
  });

  it.each(["float32", "float64"] as const)("multiplies and adds %s, and casts its bits", (dtype) => {
    const [a, b] = [load(0, dtype), load(1, dtype)];
    const values = [a.mulAdd(b, a), a.bitcast().xor(5).bitcast()];
    expectLikeReference(launchOf(seeded(4), [77], [dtype, dtype], [dtype, dtype], values, { fill: smallIntegers }));
  });

  it.each(["float32", "float64"] as const)("finds exact remainders of %s at and beside multiples", (dtype) => {
    forSeeds(20, (random) => {
      const launch = launchOf(random, [500], [dtype, dtype], [dtype], [load(0, dtype).apply("fmod", load(1, dtype))], {
        layout: "dense",
      });
      const [dividends, divisors] = launch.inputs.map(({ buffer }) => buffer as Float64Array);
      const scale = 2 ** pick(random, dtype === "float32" ? [-145, -5, 0, 100] : [-1070, -5, 0, 997]);
      for (let i = 0; i < 500; i++) {
        divisors[i] = (4 * random() - 2) * scale;
        const nudge = 1 + pick(random, [0, 2 ** -52, -(2 ** -53), 2 ** -23, -(2 ** -24), -2, random()]);
        dividends[i] = divisors[i] * Math.floor(2 ** (28 * random())) * nudge;
      }
      expectLikeReference(launch);
    });
  });

  it("evaluates random expressions of mixed dtypes on random layouts", () => {
    forSeeds(500, (random) => {
      const palette = [pick(random, ALL_DTYPES), pick(random, ALL_DTYPES)];
      const [inputs, outputs] = [3, 2].map((most) =>
        Array.from({ length: 1 + below(random, most) }, () => pick(random, palette)),
      );
      const scalarType = DTYPES[pick(random, palette)].valueType;
      const leaves = [...inputs.map((dtype, i) => load(i, dtype)), scalar(0, scalarType)];
      const shape = shapeOf(random, 400);
      const counters = random() < 0.2 ? [{ offset: 7, strides: shape.map(() => below(random, 5) - 2) }] : [];
      if (counters.length > 0) leaves.push(counter(0));
      const values = outputs.map((dtype) =>
        expressionOf(random, DTYPES[dtype].valueType, leaves, 1 + below(random, 4)),
      );
      const scalars = [toValue(anyValues(random, scalarType), scalarType)];
      expectLikeReference({ ...launchOf(random, shape, inputs, outputs, values), counters, scalars });
    });
  });

  it("loads at coordinates from data and from indices, in range or not", () => {
    forSeeds(300, (random) => {
      const [dtype, indexDtype] = [pick(random, ALL_DTYPES), pick(random, ["int32", "int64"] as const)];
      const shape = shapeOf(random, 600);
      const lookup = Array.from({ length: 1 + below(random, 2) }, () => pick(random, [1, 3, 40]));
      const index = load(1, indexDtype).cast("int32");
      const coordinates = lookup.map((_, axis) =>
        pick(random, [
          index,
          counter(axis).sub(2),
          counter(axis).sub(2).abs(),
          scalar(0, "int32"),
          index.add(counter(axis)),
        ]),
      );
      const fill: Fill = () => (random() < 0.1 ? anyValues(random, indexDtype) : below(random, 6));
      const still = shape.flatMap((_, d) => (random() < 0.7 ? [d] : []));
      expectLikeReference({
        program: mapOf([dtype, indexDtype], [dtype], [load(0, dtype, coordinates)]),
        shape,
        inputs: [
          operandOf(dtype, shape, random, { lookup, still }),
          operandOf(indexDtype, shape, random, { fill, layout: "broadcast" }),
        ],
        outputs: [operandOf(dtype, shape, random)],
        counters: lookup.map((_, axis) => indexAlong(shape, shape.length - 1 - axis)),
        scalars: [below(random, 5) - 1],
      });
    });
  });

  it("faults for the cells of a view, and not for their neighbours", () => {
    forSeeds(200, (random) => {
      const dtype = pick(random, ["uint8", "int32", "float64"] as const);
      const x = load(0, dtype);
      const launch = launchOf(random, shapeOf(random, 500), [dtype], [dtype], [x.guard(x.ne(0), 2)], { fill: () => 0 });
      // A fill through the same view leaves zeros all round it.
      const ones = { program: mapOf([], [dtype], [x.like(1)]), shape: launch.shape, outputs: launch.inputs };
      const buffer: StoredArray = runOnWasm(ones).outputs[0];
      const inputs = [{ ...launch.inputs[0], buffer }];
      expect(runOnWasm({ ...launch, inputs }).fault).toBe(0);
      buffer[
        pick(
          random,
          [...buffer.keys()].filter((i) => buffer[i] === 1),
        )
      ] = 0;
      expect(runOnWasm({ ...launch, inputs }).fault).toBe(2);
    });
  });
});
