// Every kernel kind against the reference, at sizes on both sides of each choice of shader.

import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { importUnbundled } from "../../src/backends/gpu/dawn.js";
import { startBackend, WebgpuBackend } from "../../src/backends/webgpu/backend.js";
import { castForStore } from "../../src/kernels/conversions.js";
import type { DType, Expr, Fold, Primitive, Program } from "../../src/plugin.js";
import {
  argExtremeFold,
  counter,
  DTYPES,
  defineProgram,
  extremeFold,
  folded,
  isFloat,
  load,
  scalar,
  sumFold,
  toValue,
} from "../../src/plugin.js";
import type { Fill, Launch, OperandOptions, Random } from "../wasm/kit.js";
import { anyValues, below, operandOf, pick, seeded, smallIntegers } from "../wasm/kit.js";
import { expectLikeReference, forSeeds, GPU_DTYPES, runOn, unlessSwiftShader } from "./kit.js";

const DENSE = { layout: "dense" } as const;

/** A GPU may flush subnormal numbers, so they are left out. */
const normalValues: Fill = (random, dtype) => {
  const value = anyValues(random, dtype);
  return value === 1e-40 ? 1e-10 : value;
};

const mapOf = (inputs: DType[], outputs: DType[], values: Expr[]) =>
  defineProgram({ kind: "map", inputs, outputs, values });

function reduceOf(inputs: DType[], element: Expr[], fold: Fold) {
  const finish = element.map(({ type }, slot) => folded(slot, type));
  return defineProgram({ kind: "reduce", inputs, outputs: element.map(({ type }) => type), element, fold, finish });
}

const sumOf = (dtype: DType) => {
  const value = isFloat(dtype) ? load(0, dtype) : load(0, dtype).cast("int64");
  return reduceOf([dtype], [value], sumFold(value.type));
};

const scanOf = (dtype: DType, op: "add" | "mul" = "add") =>
  defineProgram({ kind: "scan", inputs: [dtype], outputs: [dtype], element: load(0, dtype), op });

/** A launch on fresh operands. The counter is the row-major position in the inner dims. */
function launchOf(program: Program, shape: number[], inner: number, random: Random, options: OperandOptions = {}) {
  const outer = shape.length - inner;
  const still = program.kind === "reduce" ? [...shape.keys()].slice(outer) : [];
  const positions = shape.map((_, d) => (d < outer ? 0 : shape.slice(d + 1).reduce((a, b) => a * b, 1)));
  return {
    program,
    shape,
    inner,
    inputs: program.inputs.map((dtype) => operandOf(dtype, shape, random, { fill: smallIntegers, ...options })),
    outputs: program.outputs.map((dtype) =>
      operandOf(dtype, shape, random, { layout: options.layout, fill: smallIntegers, still }),
    ),
    counters: program.kind === "reduce" && program.fold.append ? [{ offset: 0, strides: positions }] : [],
  };
}

/** `launch` with the dense strides of its first input reversed, so that its first dim is the contiguous one. */
function columnMajor(launch: Launch): Launch {
  const [first, ...rest] = launch.inputs ?? [];
  const strides = launch.shape.map((_, d) => launch.shape.slice(0, d).reduce((a, b) => a * b, 1));
  return { ...launch, inputs: [{ ...first, strides }, ...rest] };
}

function productOf(dtype: DType, shape: number[], random: Random, options: OperandOptions = {}): Launch {
  const [m, n, k] = [...shape.keys()].slice(-3);
  const operand = (still: number) =>
    operandOf(dtype, shape, random, { fill: smallIntegers, ...options, still: [still] });
  const inputs = [operand(n), operand(m), operand(k)];
  const program = defineProgram({ kind: "gemm", inputs: inputs.map(() => dtype), outputs: [dtype] });
  const scalars = [2, -1].map((value) => toValue(value, DTYPES[dtype].valueType));
  return { program, shape, inner: 3, inputs, outputs: [operand(k)], scalars };
}

const scatterOf = (dtype: DType, accumulate: boolean, fill: Fill): Launch => {
  const [random, shape] = [seeded(1), [3, 200]];
  const [value, coordinates] = [load(0, dtype), [load(1, "int32")]];
  return {
    program: defineProgram({
      kind: "scatter",
      inputs: [dtype, "int32"],
      outputs: [dtype],
      value,
      coordinates,
      accumulate,
    }),
    shape,
    inputs: [
      operandOf(dtype, shape, random, { fill }),
      operandOf("int32", shape, random, { fill: () => below(random, 12) - 1 }),
    ],
    outputs: [operandOf(dtype, shape, random, { still: [1], lookup: [10], fill })],
  };
};

const words = (text: string) => text.split(" ") as Primitive[];
const INTEGER = words("add sub mul div rem min max and or xor shiftLeft shiftRight shiftRightUnsigned");
const PRIMITIVES = {
  bool: { unary: words("not"), binary: words("and or xor"), tests: words("eq ne") },
  int32: { unary: words("neg abs not"), binary: [...INTEGER, ...words("mulHigh")], tests: words("eq ne lt le") },
  int64: { unary: words("neg abs not"), binary: INTEGER, tests: words("eq ne lt le") },
  float32: {
    unary: words("neg abs floor ceil trunc round"),
    binary: words("add sub mul rem min max"),
    tests: words("eq ne lt le"),
  },
};

/** Held for good, because the process crashes once an instance of Dawn is collected. */
let compatible: GPU | undefined;

export function describeKernels() {
  let gpu: WebgpuBackend;
  beforeAll(async () => {
    gpu = await startBackend();
  });
  afterAll(() => gpu.close());
  const check = (launch: Launch, tolerance?: number) => expectLikeReference(gpu, launch, tolerance);

  describe("map", () => {
    it.each(["bool", "int32", "int64", "float32"] as const)("computes every primitive on %s", async (dtype) => {
      const [a, b] = [load(0, dtype), load(1, dtype)];
      const { unary, binary, tests } = PRIMITIVES[dtype];
      const numbers = [...unary.map((op) => a.apply(op)), ...binary.map((op) => a.apply(op, b))];
      const truths = tests.map((op) => a[op as "eq"](b).cast("int32"));
      const values = [...numbers, ...truths];
      const program = mapOf(
        [dtype, dtype],
        values.map(({ type }) => type),
        values,
      );
      await check(launchOf(program, [2003], 0, seeded(3), { ...DENSE, fill: normalValues }));
    });

    it("rounds quotients and roots correctly", async () => {
      const [a, b] = [load(0, "float32"), load(1, "float32")];
      const fill: Fill = (random, dtype) => {
        const value = normalValues(random, dtype);
        return value === 3e38 ? 1e20 : value;
      };
      await check(launchOf(mapOf(["float32", "float32"], ["float32"], [a.div(b)]), [5000], 0, seeded(1), { fill }));
      await check(launchOf(mapOf(["float32"], ["float32"], [a.sqrt()]), [500], 0, seeded(1), { fill }));
    });

    it.each(GPU_DTYPES)("casts %s to every dtype", async (from) => {
      const values = GPU_DTYPES.map((to) => castForStore(load(0, from), to));
      await check(launchOf(mapOf([from], GPU_DTYPES, values), [503], 0, seeded(1), { ...DENSE, fill: normalValues }));
    });

    it("subtracts on random layouts, also in place", () =>
      forSeeds(16, async (random) => {
        const dtype = pick(random, ["float32", "uint8", "float16", "int64"] as const);
        const shape = pick(random, [[], [5, 3], [9001], [70, 132], [3, 45, 67], [4, 2100]]);
        const program = mapOf([dtype, dtype], [dtype], [load(0, dtype).sub(load(1, dtype))]);
        const launch = launchOf(program, shape, 0, random, random() < 0.4 ? DENSE : {});
        await check(random() < 0.3 ? { ...launch, inputs: [launch.outputs[0], launch.inputs[1]] } : launch);
      }));

    it.each(["float32", "int8", "int64"] as const)("transposes %s through tiles", async (dtype) => {
      const program = mapOf([dtype, dtype], [dtype], [load(0, dtype).sub(load(1, dtype))]);
      await check(columnMajor(launchOf(program, [67, 3, 97], 0, seeded(1), DENSE)));
    });

    it("loads at coordinates, in range or not", async () => {
      const random = seeded(1);
      const program = mapOf(["int16", "int32"], ["int16"], [load(0, "int16", [load(1, "int32")])]);
      for (const shape of [
        [7, 9],
        [100, 104],
      ]) {
        const launch = launchOf(program, shape, 0, random, DENSE);
        const table = operandOf("int16", shape, random, { lookup: [3], still: [1] });
        await check({ ...launch, inputs: [table, launch.inputs[1]] });
      }
    });

    it("faults for the cells of a view, and not for their neighbours", async () => {
      const x = load(0, "int32");
      const launch = launchOf(mapOf(["int32"], ["int32"], [x.guard(x.ne(0), 2)]), [9001], 0, seeded(1), DENSE);
      const buffer = new Int32Array(9004).fill(1, 0, 9001);
      const guarded = { ...launch, inputs: [{ ...launch.inputs[0], buffer }] };
      expect((await runOn(gpu, guarded)).fault).toBe(0);
      buffer[9000] = 0;
      expect((await runOn(gpu, guarded)).fault).toBe(2);
    });

    it("takes more operands than a shader may bind", async () => {
      const inputs = Array.from({ length: 40 }, (_, i) => (["float32", "int8", "int64"] as const)[i % 3]);
      const sum = inputs.map((dtype, i) => load(i, dtype).cast("float32")).reduce((a, b) => a.add(b));
      const program = mapOf(inputs, ["float32"], [sum.mul(scalar(0, "float32"))]);
      await check({ ...launchOf(program, [11, 13], 0, seeded(1)), scalars: [3] });
    });
  });

  describe("reduce", () => {
    const SHAPES: [number[], number][] = [
      [[5], 0],
      [[21, 0], 1],
      [[7, 9], 1],
      [[37, 300], 1],
      [[3, 40_001], 1],
      [[70_003], 1],
      [[70, 9, 132], 2],
      [[3, 5, 1027], 1],
      [[301, 263], 1],
      [[270, 11, 3], 2],
      [[260, 1100], 1],
    ];

    it.each(SHAPES)("folds the last dims of %j, lying either way", async (shape, inner) => {
      const argmax = reduceOf(["float32"], [load(0, "float32"), counter(0)], argExtremeFold("max", "float32"));
      const fill: Fill = (random) => (random() < 1e-4 ? NaN : below(random, 500));
      const launch = launchOf(argmax, shape, inner, seeded(1), { ...DENSE, fill });
      await check(launch);
      await check(columnMajor(launch));
    });

    it("sums and finds extremes of every dtype on random layouts", () =>
      forSeeds(12, async (random) => {
        const dtype = pick(random, GPU_DTYPES);
        const extreme = reduceOf([dtype], [load(0, dtype)], extremeFold("min", DTYPES[dtype].valueType));
        const [shape, inner] = pick(random, SHAPES);
        const fill = isFloat(dtype) ? smallIntegers : anyValues;
        await check(launchOf(pick(random, [sumOf(dtype), extreme]), shape, inner, random, { fill }));
      }));

    it.each([
      [
        [1, 10_000_000],
        [0, 0],
      ],
      [
        [2, 10_000_000],
        [1, 0],
      ],
    ])("sums ten million tenths without drift over %j", async (shape, strides) => {
      const inputs = [{ buffer: new Float32Array(2).fill(0.1), offset: 0, strides, lookup: [] }];
      const outputs = [operandOf("float32", shape, seeded(1), { ...DENSE, still: [1] })];
      const [sums] = (await runOn(gpu, { program: sumOf("float32"), shape, inner: 1, inputs, outputs })).outputs;
      for (const sum of sums) expect(Math.abs(Number(sum) / 1e6 - 1)).toBeLessThan(2e-6);
    });
  });

  describe("scan", () => {
    it.each([
      [[1]],
      [[9, 32]],
      [[5, 33]],
      [[40, 300]],
      [[3, 2, 1025]],
      [[20, 1100]],
      [[40_003]],
      [[256, 2100]],
      ...unlessSwiftShader([[[66_000, 35]]]),
    ])("sums along the last dim of %j, lying either way and in place", async (shape) => {
      const launch = launchOf(scanOf("float32"), shape, 1, seeded(1), DENSE);
      await check(columnMajor(launch));
      await check({ ...launch, inputs: launch.outputs });
    });

    it.each(["int64", "int8"] as const)("multiplies %s, which wraps", async (dtype) => {
      const fill: Fill = (random) => 2 * below(random, 50) + 1;
      await check(launchOf(scanOf(dtype, "mul"), [3, 2500], 1, seeded(1), { fill }));
    });

    it("does not drift over three levels of chunks", async () => {
      const length = 1_100_000;
      const operand = { buffer: new Float32Array(length).fill(0.1), offset: 0, strides: [1], lookup: [] };
      const launch = { program: scanOf("float32"), shape: [length], inner: 1, inputs: [operand], outputs: [operand] };
      const [totals] = (await runOn(gpu, launch)).outputs as Float32Array[];
      const worst = totals.reduce((most, total, i) => Math.max(most, Math.abs((10 * total) / (i + 1) - 1)), 0);
      expect(worst).toBeLessThan(2e-6);
    });
  });

  describe("gemm", () => {
    it.each([
      [[3, 4, 0]],
      [[300, 4, 4, 4]],
      [[130, 1, 260]],
      [[1, 130, 260]],
      [[2, 33, 47, 21]],
      [[9, 12, 1100]],
      [[4, 35, 1100]],
      [[130, 36, 40, 8]],
      [[130, 68, 36, 8]],
    ])("multiplies %j", async (shape) => {
      await check(productOf("float32", shape, seeded(1), DENSE));
    });

    it.each([
      [false, false],
      [false, true],
      [true, false],
      [true, true],
    ])("multiplies with A transposed: %s, and B transposed: %s", async (flipA, flipB) => {
      const [m, n, k] = [36, 44, 52];
      const launch = productOf("float32", [m, n, k], seeded(2), DENSE);
      const [a, b] = launch.inputs ?? [];
      const inputs = [
        { ...a, strides: flipA ? [1, 0, m] : [k, 0, 1] },
        { ...b, strides: flipB ? [0, k, 1] : [0, 1, n] },
      ];
      await check({ ...launch, inputs: [...inputs, launch.outputs[0]] });
    });

    it("multiplies every dtype on random layouts", () =>
      forSeeds(6, async (random) => {
        const dtype = pick(random, GPU_DTYPES.slice(1));
        await check(productOf(dtype, [1 + below(random, 2), 17 + below(random, 30), 29, 19], random));
      }));

    it("keeps a NaN that lies beside an operand out of the product", async () => {
      const launch = productOf("float32", [32, 32, 10], seeded(1), DENSE);
      const buffer = Float32Array.from({ length: 32 * 12 }, (_, i) => (i % 12 < 10 ? 1 : NaN));
      const a = { buffer, offset: 0, strides: [12, 0, 1], lookup: [] };
      await check({ ...launch, inputs: launch.inputs?.with(0, a) });
    });
  });

  describe("scatter", () => {
    it.each(GPU_DTYPES)("adds colliding cells of %s", (dtype) =>
      check(scatterOf(dtype, true, isFloat(dtype) ? smallIntegers : anyValues)),
    );

    it.each(["uint8", "float32", "int64"] as const)("stores one whole value of colliding %s cells", async (dtype) => {
      const launch = scatterOf(dtype, false, anyValues);
      const [before, [after]] = [launch.outputs[0].buffer, (await runOn(gpu, launch)).outputs];
      const offered = new Set<number | bigint>(launch.inputs?.[0].buffer);
      const changed = [...after].filter((value, i) => !Object.is(value, before[i]));
      expect(changed.length).toBeGreaterThan(20);
      expect(changed.filter((value) => !offered.has(value))).toEqual([]);
    });
  });

  describe("sort", () => {
    it.each([
      ["float32", [300, 5], false],
      ["float32", [3, 1024], true],
      ["float32", [2, 5003], false],
      ["float32", [4, 1], false],
      ["int64", [2, 2100], true],
      ["int8", [21, 70], false],
      ["bool", [50], true],
      ["float16", [7, 33], false],
      ["int8", [2, 8200], false],
      ...unlessSwiftShader([
        ["float32", [2, 9001], true],
        ["int64", [8200], false],
        ["float16", [8200], true],
      ] as const),
    ] as const)("sorts %s %j stably, descending: %s", async (dtype, sizes, descending) => {
      const shape = [...sizes];
      const program = defineProgram({ kind: "sort", inputs: [dtype], outputs: [dtype, "int32"], descending });
      const launch = launchOf(program, shape, 1, seeded(1), { fill: normalValues });
      const length = shape[shape.length - 1];
      for (const kept of [length, 1, ...unlessSwiftShader([Math.ceil(length / 5)])])
        await check({ ...launch, scalars: [kept] });
    });
  });

  describe("on a compatibility-mode device, with each kernel cut into pieces", () => {
    let small: WebgpuBackend;
    beforeAll(async () => {
      compatible ??= (await importUnbundled("webgpu")).create([]);
      const adapter = await compatible.requestAdapter({ featureLevel: "compatibility" });
      small = new WebgpuBackend(await (adapter as GPUAdapter).requestDevice(), {}, 2 ** 12);
      expect(small.device.limits.maxComputeInvocationsPerWorkgroup).toBe(128);
    });
    afterAll(() => small.close());

    const dense = (program: Program, shape: number[], inner: number) =>
      launchOf(program, shape, inner, seeded(1), DENSE);
    const negation = mapOf(["float32"], ["float32"], [load(0, "float32").neg()]);
    const sorting = defineProgram({ kind: "sort", inputs: ["int8"], outputs: ["int8", "int32"], descending: false });
    const LAUNCHES: Record<string, () => Launch> = {
      map: () => dense(negation, [9001], 0),
      transposition: () => columnMajor(dense(negation, [97, 101], 0)),
      reduction: () => dense(sumOf("float32"), [3, 40_001], 1),
      scan: () => dense(scanOf("float32"), [3, 10_001], 1),
      product: () => productOf("float32", [33, 68, 68, 20], seeded(1), DENSE),
      "matrix by a vector": () => productOf("float32", [130, 1, 260], seeded(1), DENSE),
      scatter: () => scatterOf("float32", true, smallIntegers),
      "radix sort": () => ({ ...dense(sorting, [2, 8200], 1), scalars: [8200] }),
      selection: () => ({ ...dense(sorting, [2, 5000], 1), scalars: [1100] }),
    };
    const [first, ...others] = Object.keys(LAUNCHES);
    it.each([first, ...unlessSwiftShader(others)])("runs a %s", (name) => expectLikeReference(small, LAUNCHES[name]()));
  });

  it("writes and reads narrow cells at any place", async () => {
    const buffer = gpu.allocate("uint8", 11);
    gpu.write(buffer, 0, new Uint8Array(11).fill(9));
    gpu.write(buffer, 3, Uint8Array.of(1, 2, 3));
    gpu.write(buffer, 8, new Uint8Array(new SharedArrayBuffer(1)));
    expect([...(await gpu.read(buffer, 1, 10))]).toEqual([9, 9, 1, 2, 3, 9, 9, 0, 9, 9]);
  });
}
