// Products that convert their factors as they load them, against the cpu backend, which writes those out first.

import fc from "fast-check";
import { describe, expect, it, vi } from "vitest";
import * as sw from "../../src/index.js";
import { correlate } from "../../src/ops/lowering/convolution.js";
import { dequantize, pack, quantizedProduct } from "../../src/ops/lowering/quantized.js";
import { CONTRACT_VERSION, placesOf, referenceKernels } from "../../src/plugin.js";
import { batched, type Case, convolved, halves, narrowProduct, quantized, resultOn, whole } from "../ops/products.js";

const between = (min: number, max: number) => fc.integer({ min, max });
const runs = (numRuns: number) => ({
  seed: Number(process.env.SEED ?? 1),
  numRuns: numRuns * Number(process.env.RUNS ?? 1),
});

async function expectLikeCpu(test: Case) {
  expect(await resultOn("wasm", test)).toEqual(await resultOn("cpu", test));
}

async function kindsOf({ inputs, run }: Case) {
  const given = inputs("wasm");
  return (await sw.profile(() => run(...given))).kernels.map(({ kind }) => kind);
}

describe("narrow factors", () => {
  it.each([1, 3])("give every float16 its value, by %i rows and on either side", (rows) => {
    const all = sw.arange(2 ** 16).sub(2 ** 15);
    const [exponent, fraction] = [
      all
        .remainder(2 ** 15)
        .div(1024)
        .floor(),
      all.remainder(1024),
    ];
    const finite = fraction.add(exponent.sign().mul(1024)).mul(sw.pow(2, exponent.clamp(1, 31).sub(25)));
    const special = sw.where(fraction.eq(0), Infinity, NaN);
    const values = sw.where(exponent.eq(31), special, finite).mul(all.add(0.5).sign()).unsqueeze(1);
    const weight = values.astype("float16").pad([5, 58]);
    // From 2¹⁶ on, a row is too great to take the weight's bias.
    for (const factor of [3, 2 ** -100, 2 ** 16, 2 ** 100]) {
      const [x, expected] = [sw.full([rows, 64], factor), values.mul(factor)];
      for (const actual of [x.matmul(weight.T).T, weight.matmul(x.T)]) {
        const isRight = actual.eq(expected).logicalOr(actual.isnan().logicalAnd(expected.isnan()));
        expect(isRight.all().item(), `times ${factor}`).toBe(true);
      }
    }
  });

  it("give the products of their widened values, on either side and lying either way", () =>
    fc.assert(
      fc.asyncProperty(
        fc.constantFrom("float16", "bfloat16", "int8", "uint8", "int16"),
        fc.tuple(fc.constantFrom(1, 2, 3, 4, 7, 21), between(1, 40), fc.constantFrom(3, 9, 67, 150, 290)),
        fc.tuple(fc.boolean(), fc.boolean()),
        (dtype, [m, n, k], [isLeft, liesAlongK]) =>
          expectLikeCpu({
            inputs: (backend) => [
              whole([m, k], 1, { backend }),
              whole(liesAlongK ? [n, k] : [k, n], 2, { backend, dtype }, 256),
            ],
            run(x, stored) {
              const weight = liesAlongK ? stored : stored.T;
              return isLeft ? weight.matmul(x.T) : x.matmul(weight.T);
            },
          }),
      ),
      runs(40),
    ));

  it("are summed in parts along a long k", () => expectLikeCpu(narrowProduct("int8", 2, 3, 40_001)));

  it("widen every float16 exactly", () => expectLikeCpu(halves));
});

describe("quantized weights", () => {
  it.each([4, 8] as const)("of %i bits unpack to what was packed, times the scales", (bits) => {
    const [integers, scales] = [whole([3, 2, 128], 1, { dtype: "int8" }, 2 ** bits), whole([3, 2, 2], 2)];
    const expected = integers.view([3, 2, 2, 64]).mul(scales.unsqueeze(-1)).flatten(2);
    expect(dequantize(pack(integers, bits), scales, bits).toArray()).toEqual(expected.toArray());
  });

  it("lie in blocks of four words, field by field", () => {
    const [first] = pack(sw.arange(32).remainder(8), 4).dataSync();
    expect(first.toString(16)).toBe("40404040");
  });

  it("multiply one row, a few or many", () =>
    fc.assert(
      fc.asyncProperty(
        fc.constantFrom(4, 8),
        fc.constantFrom(32, 96),
        fc.tuple(fc.constantFrom(0, 1, 2, 3, 5, 35), between(1, 20), between(1, 3)),
        (bits, group, [m, n, groups]) => expectLikeCpu(quantized(bits, group, m, n, group * groups)),
      ),
      runs(25),
    ));

  it.each(["float16", "float64"] as const)("take a strided x of %s, and no bias", (dtype) =>
    expectLikeCpu({
      inputs: quantized(4, 32, 6, 5, 64).inputs,
      run: (x, words, scales) =>
        quantizedProduct(x.T.astype(dtype).contiguous().T.unflatten(0, [2, 3]), words, scales, 4),
    }),
  );

  it("round x by no more than they say, at any magnitude, and keep NaN", () => {
    const [words, scales] = [pack(sw.eye(64), 8), sw.ones([64, 2])];
    const rows = sw.randn([5, 64], { seed: 1 }).mul(sw.tensor([[1e-20], [1e-3], [1], [1e30], [NaN]]));
    const errors = quantizedProduct(rows, words, scales, 8).sub(rows).abs().view([5, 2, 32]).amax(2);
    const worst = errors
      .div(rows.abs().view([5, 2, 32]).amax(2))
      .amax(1)
      .dataSync();
    expect(Math.max(...worst.slice(0, 4))).toBeLessThanOrEqual(2 ** -14);
    expect(worst[4]).toBeNaN();
  });

  it("pass gradients to x and the bias", () => {
    const [x, words, scales, bias] = quantized(8, 32, 3, 5, 64).inputs("wasm");
    const gradientsOf = (layer) =>
      sw
        .grad((given) =>
          layer(...given)
            .square()
            .sum(),
        )([x, bias])
        .map((grad) => grad.toArray());
    expect(gradientsOf((x, bias) => quantizedProduct(x, words, scales, 8, bias))).toEqual(
      gradientsOf((x, bias) => x.matmul(dequantize(words, scales, 8).T).add(bias)),
    );
  });

  it("refuse parts that do not belong together", () => {
    const [x, words, scales] = quantized(8, 32, 3, 5, 64).inputs("wasm");
    expect(() => quantizedProduct(x, words, scales, 4)).toThrow(
      /cannot multiply float32\[3, 64\] by a weight of \[5, 128\]/,
    );
    expect(() => quantizedProduct(x, words, sw.ones([5, 4]), 8)).toThrow(/not a weight of 8 bits/);
    expect(() => pack(sw.ones([2, 48]), 4)).toThrow(/multiple of 32/);
  });
});

describe("convolution", () => {
  const slide = fc
    .record({
      taps: between(1, 4),
      dilation: fc.constantFrom(1, 1, 2, 7),
      stride: fc.constantFrom(1, 1, 2, 3),
      before: between(0, 3),
      after: between(0, 3),
      spare: between(0, 9),
    })
    .map(({ spare, ...window }) => {
      const length = Math.max(1, (window.taps - 1) * window.dilation + 1 + spare - window.before - window.after);
      return { ...window, length, count: placesOf(window, length) };
    });

  it("of any rank, dtype and layout reads no cell beside its images", () =>
    fc.assert(
      fc.asyncProperty(
        fc.record({
          batch: between(1, 2),
          groups: between(1, 3),
          channels: between(1, 3),
          filters: fc.constantFrom(1, 2, 3, 7),
          slides: fc.array(slide, { minLength: 1, maxLength: 3 }),
        }),
        fc.constantFrom("float32", "float32", "float64", "float16"),
        fc.constantFrom("framed", "flipped", "channels last"),
        (geometry, dtype, layout) => {
          const { batch, groups, channels, filters, slides } = geometry;
          const shapes = [
            [batch, groups * channels, ...slides.map(({ length }) => length)],
            [groups * filters, channels, ...slides.map(({ taps }) => taps)],
          ];
          const laidOut = {
            framed: (x: sw.Tensor) => x.pad([2, 2], { value: NaN }).narrow(-1, 2, x.size(-1)),
            flipped: (x: sw.Tensor) => x.flip(-1),
            "channels last": (x: sw.Tensor) => x.movedim(1, -1).contiguous().movedim(-1, 1),
          }[layout];
          return expectLikeCpu({
            inputs: (backend) => shapes.map((shape, i) => whole(shape, i, { backend, dtype })),
            run: (x, weight) => correlate(geometry, laidOut(x), weight),
          });
        },
      ),
      runs(40),
    ));

  it.each([
    ["rows", [1, 3, 45, 41], [13, 3, 3, 3], { padding: 1 }],
    ["a long row", [1, 2, 9001], [2, 1, 5], { padding: 2, groups: 2 }],
    ["filters, with sums in two levels", [1, 67, 5, 6], [27, 67, 3, 3], { padding: 1 }],
    ["images", [3, 41, 7, 7], [41, 1, 3, 3], { padding: 1, groups: 41 }],
  ])("is cut into chunks of %s", (_, shape, weight, options) => expectLikeCpu(convolved(shape, weight, options)));

  it("does not drift over the deepest window that it reads in place", () => {
    const sums = sw.full([1, 2 ** 14, 7], 0.1).conv1d(sw.ones([1, 2 ** 14, 4]));
    expect(sums.div(6553.6).sub(1).abs().amax().item()).toBeLessThan(1e-5);
  });
});

it.each([
  ["one row by a quantized weight", quantized(4, 32, 1, 9, 64)],
  ["rows by one quantized column", quantized(8, 32, 3, 1, 64)],
  ["a convolution", convolved([2, 3, 6, 8], [9, 3, 3, 3], { padding: 1 })],
  ["a convolution with one filter and one window", convolved([1, 2, 3, 3], [1, 2, 3, 3], {})],
])("%s takes a batch of any one operand under vmap", async (_, test) => {
  for (const mapped of [0, 1, 2]) {
    const inputs = batched(test, [mapped]).inputs("wasm");
    const each = inputs[mapped].unbind(0).map((example) => test.run(...inputs.with(mapped, example)));
    expect(
      batched(test, [mapped])
        .run(...inputs)
        .toArray(),
    ).toEqual(sw.stack(each).toArray());
  }
});

describe.each([
  ["a narrow weight", narrowProduct("float16", 3, 9, 40)],
  ["a quantized weight", quantized(4, 32, 3, 9, 64)],
  ["a padded convolution", convolved([2, 3, 6, 8], [9, 3, 3, 3], { padding: 1 })],
])("%s", (_, test) => {
  it("takes one kernel", async () => expect(await kindsOf(test)).toEqual(["gemm"]));

  it("is written out for a registered gemm, which gets a plain product", async () => {
    const expected = await resultOn("wasm", test);
    const seen: string[] = [];
    const undo = sw.registerKernel("wasm", "gemm", {
      contract: CONTRACT_VERSION,
      name: "plain",
      run(kernel) {
        seen.push(...kernel.program.inputs);
        return referenceKernels.gemm(kernel);
      },
    });
    const actual = await resultOn("wasm", test).finally(undo);
    expect([actual, new Set(seen)]).toEqual([expected, new Set(["float32"])]);
  });

  it.each([false, true])("goes to a gemm that is registered once it is compiled and warm, with pure: %s", (pure) => {
    const [inputs, compiled] = [test.inputs("wasm"), sw.compile(test.run, { pure })];
    const call = () =>
      sw.scope(() =>
        compiled(...inputs)
          .add(0)
          .toArray(),
      );
    const expected = Array.from({ length: 20 }, call)[19];
    const run = vi.fn(referenceKernels.gemm);
    const undo = sw.registerKernel("wasm", "gemm", { contract: CONTRACT_VERSION, name: "plain", run });
    try {
      expect(call()).toEqual(expected);
      expect(run).toHaveBeenCalledTimes(1);
    } finally {
      undo();
    }
    expect(call()).toEqual(expected);
    expect(run).toHaveBeenCalledTimes(1);
  });
});
