import fc from "fast-check";
import { describe, expect, it } from "vitest";
import * as sw from "../../src/index.js";
import * as nn from "../../src/nn/index.js";
import { operationTests } from "../../src/testing/index.js";
import { expectRefusal } from "../support/refusal.js";
import { expectClose, randn } from "./kit.js";

/** A function of tensors, and their shapes. */
const CALLS = {
  elu: [(x) => nn.elu(x, { alpha: 2 }), [5]],
  mish: [nn.mish, [5]],
  hardswish: [(x) => nn.hardswish(x.mul(3)), [6]],
  glu: [(x) => nn.glu(x, 0), [4, 2]],
  prelu: [nn.prelu, [2, 3], [3]],
  linear: [(x, weight, bias) => nn.linear(x, weight, { bias }), [2, 1, 3], [2, 3], [2]],
  embedding: [(weight) => nn.embedding([[2, 0, 2]], weight), [3, 2]],
  batchNorm: [(x, weight, bias) => nn.batchNorm(x, { weight, bias, training: true }), [3, 2, 2], [2], [2]],
  groupNorm: [(x, weight) => nn.groupNorm(x, 2, { weight }), [1, 4, 2], [4]],
  rmsNorm: [(x, weight) => nn.rmsNorm(x, [3], { weight }), [2, 3], [3]],
  rotary: [nn.rotary, [2, 3, 4], [3, 2], [3, 2]],
  convTranspose2d: [(x, weight) => nn.convTranspose2d(x, weight, { stride: 2, padding: 1 }), [2, 2, 2], [2, 1, 3, 3]],
  interpolate: [(x) => nn.interpolate(x, { size: [9, 10], mode: "bicubic" }), [1, 1, 3, 3]],
  gridSample: [(x, grid) => nn.gridSample(x, grid, { paddingMode: "reflection" }), [1, 1, 3, 3], [1, 1, 3, 2]],
  binaryCrossEntropyWithLogits: [nn.binaryCrossEntropyWithLogits, [4], [4]],
  smoothL1Loss: [(x, target) => nn.smoothL1Loss(x, target, { beta: 0.7 }), [6], [6]],
  dropout: [(x) => nn.dropout(x, { seed: 1 }), [8]],
};

describe.each(Object.entries(CALLS))("%s", (_, [fn, ...shapes]) => {
  const samples = () => [shapes.map((shape, i) => randn(shape, i + 1))];
  for (const { name, run } of operationTests(fn, { samples })) it(name, run);
});

describe("activations and losses", () => {
  it("reach their limits at infinity", () => {
    const ends = sw.tensor([-Infinity, Infinity]);
    for (const fn of [nn.mish, nn.hardswish]) {
      expect(fn(ends).add(0).toArray()).toEqual([0, Infinity]);
      expectClose(sw.grad((x) => fn(x).sum())(ends), [0, 1]);
    }
    expectClose(nn.binaryCrossEntropyWithLogits(ends, sw.tensor([0, 1])), 0);
  });

  it("refuse a target that would compare every pair", () => {
    expectRefusal("mseLoss", () => nn.mseLoss(sw.ones([4, 1]), sw.ones([4])), "[4]", "[4, 1]");
    expectRefusal("l1Loss", () => nn.l1Loss(sw.ones([4]), sw.ones([4, 1])));
  });

  it("leave an ignored sample out, whatever it holds", () => {
    expectClose(
      nn.nllLoss(
        sw.tensor([
          [-1, -2],
          [-Infinity, NaN],
        ]),
        [1, -100],
      ),
      2,
    );
    expectRefusal("nllLoss", () => nn.nllLoss(sw.ones([1, 2]), [-1]), "classes");
  });
});

describe("norms", () => {
  it("rmsNorm holds where squares would overflow or vanish", () => {
    for (const scale of [1e30, 1e-30])
      expectClose(nn.rmsNorm(sw.tensor([0, 0, 0, scale]), [4], { eps: 0 }), [0, 0, 0, 2]);
  });

  it("batchNorm moves the running variance towards the unbiased one, and only in training", () => {
    const running = { runningMean: sw.zeros([1]), runningVar: sw.ones([1]), eps: 0 };
    const x = sw.tensor([[1], [5]]);
    expectClose(nn.batchNorm(x, running), [[1], [5]]);
    nn.batchNorm(x, { ...running, training: true, momentum: 0.5 });
    expectClose(sw.cat([running.runningMean, running.runningVar]), [1.5, 4.5]);
    expectRefusal("batchNorm", () => nn.batchNorm(sw.ones([1, 1]), { training: true }), "one value");
    expectRefusal("batchNorm", () => nn.batchNorm(x, {}), "runningMean");
  });
});

describe("embedding", () => {
  it("refuses an index that is negative or too large, also when compiled", () => {
    for (const weight of [sw.ones([200, 32]), nn.quantize(sw.ones([200, 32]))])
      for (const index of [-1, -100, 200]) {
        const look = () => nn.embedding([index], weight).add(1);
        for (const fn of [look, sw.compile(look)]) expectRefusal("embedding", fn, "0 to 199");
      }
  });

  it("gives the padding row no gradient", () => {
    const slope = sw.grad((weight) => nn.embedding([0, 2, 0], weight, { paddingIdx: -1 }).sum())(sw.ones([3, 1]));
    expectClose(slope, [[2], [0], [0]]);
  });
});

describe("interpolate", () => {
  it("gives on wasm's own kernel what the decomposition does, at any sizes", async () => {
    const size = fc.integer({ min: 1, max: 40 });
    const modes = fc.constantFrom(
      { mode: "bilinear" },
      { mode: "bicubic", alignCorners: true },
      { mode: "bicubic", antialias: true },
      { mode: "area" },
    );
    const sizes = fc.tuple(size, size, size, size);
    const agrees = async ([rows, columns, ...to], options) => {
      const x = randn([2, rows, columns, 2], 1).permute([0, 3, 1, 2]);
      expectClose(
        nn.interpolate(x, { size: to, ...options }),
        nn.interpolate(await x.to("cpu"), { size: to, ...options }),
      );
    };
    await fc.assert(fc.asyncProperty(sizes, modes, agrees), { seed: 1, numRuns: 30 });
    const { kernels } = await sw.profile(() => nn.interpolate(sw.ones([1, 1, 9, 9]), { size: 20, mode: "bilinear" }));
    expect(kernels.map(({ kind }) => kind)).toContain("routine");
  });

  it("weighs every cell when it shrinks with antialias", () => {
    // A triangle of half-width 2 about 1 gives the weights 3/4, 3/4 and 1/4 inside.
    const x = sw.tensor([[[[0, 7, 14, 28]]]]);
    expectClose(nn.interpolate(x, { size: [1, 2], mode: "bilinear", antialias: true }), [[[[5, 19]]]]);
  });

  it("keeps an infinite cell from spoiling those that do not read it", () => {
    const x = sw.zeros([1, 1, 8, 8]).set(0, 0, 3, 3, Infinity);
    expect(nn.interpolate(x, { size: 8, mode: "bilinear" }).toArray()).toEqual(x.toArray());
  });

  it("rounds and saturates bytes", () => {
    const edge = sw.tensor([[[[0, 0, 255, 255]]]], { dtype: "uint8" });
    const resized = nn.interpolate(edge, { size: [1, 8], mode: "bicubic" });
    expect([resized.dtype, resized.flatten().toArray()]).toEqual(["uint8", [0, 0, 0, 58, 197, 255, 255, 255]]);
  });

  it("refuses options that do not go together", () => {
    const x = sw.ones([1, 1, 4, 4]);
    for (const options of [
      {},
      { size: 2, scaleFactor: 2 },
      { size: 2, mode: "linear" },
      { size: 2, antialias: true },
      { size: 1e6 },
    ])
      expectRefusal("interpolate", () => nn.interpolate(x, options));
  });
});

describe("rotary", () => {
  it("turns each pair by its angle, in both layouts", () => {
    const tables = nn.rotaryTables(3, 4, { base: 100 });
    const [c, s] = [Math.cos, Math.sin].map((wave) => [wave(2), wave(0.2)]);
    const turn = (x, options) => nn.rotary(sw.tensor(x), tables.cos.select(0, 2), tables.sin.select(0, 2), options);
    expectClose(turn([1, 0, 0, 1]), [c[0], -s[1], s[0], c[1]]);
    expectClose(turn([1, 0, 0, 1], { interleaved: true }), [c[0], s[0], -s[1], c[1]]);
  });

  it("makes tables of the default dtype, and of floats only", () => {
    sw.setDefaultDtype("float64");
    try {
      expectClose(nn.rotaryTables(2, 2).cos, [[1], [Math.cos(1)]], 0);
    } finally {
      sw.setDefaultDtype("float32");
    }
    expectRefusal("rotaryTables", () => nn.rotaryTables(2, 2, { dtype: "int32" }), "dtype");
  });

  it("refuses the tables of other tokens", () => {
    expectRefusal("rotary", () => nn.rotary(sw.ones([1, 4]), sw.ones([3, 2]), sw.ones([3, 2])), "[3, 2]");
  });
});

describe("random layers", () => {
  it("dropout keeps the mean, and draws afresh at each compiled call", () => {
    sw.manualSeed(1);
    const drop = sw.compile((x) => nn.dropout(x, { p: 0.25 }), { pure: true });
    const [a, b] = [drop(sw.ones([40_000])), drop(sw.ones([40_000]))];
    expectClose(a.mean(), 1, 0.015);
    expectClose(a.mul(b).ne(0).astype("float32").mean(), 0.75 ** 2, 0.015);
    expectClose(nn.dropout(sw.ones([3]), { p: 1 }), [0, 0, 0]);
  });

  it.each([
    [{}, [0.1, 0.4, 0.2, 0.3]],
    [{ temperature: 0 }, [0, 1, 0, 0]],
    [{ temperature: 1e-50 }, [0, 1, 0, 0]],
    [{ temperature: 0.5 }, [1 / 30, 16 / 30, 4 / 30, 9 / 30]],
    [{ topK: 3 }, [0, 4 / 9, 2 / 9, 3 / 9]],
    [{ topP: 0.6 }, [0, 4 / 7, 0, 3 / 7]],
    [{ topK: 2, topP: 0.5 }, [0, 1, 0, 0]],
  ])("sample with %o", (options, chances) => {
    const logits = sw.tensor([1, 4, 2, 3]).log().expand([20_000, 4]);
    const counts = nn.sample(logits, { ...options, seed: 1 }).bincount({ length: 4 });
    expectClose(counts.div(20_000), chances, 0.015);
    expect(counts.eq(0).toArray()).toEqual(chances.map((chance) => chance === 0));
  });

  it.each([{}, { temperature: 0 }, { topK: 1 }, { topP: 0.5 }])("sample with %o refuses lost logits", (options) => {
    for (const lost of [NaN, Infinity, -Infinity]) {
      const logits = sw.tensor([1, 2, -Infinity, lost]).view([2, 2]);
      expectRefusal("sample", () => nn.sample(logits, options), "a row of logits holds NaN");
    }
    expect(nn.sample(sw.tensor([-Infinity, 3]), options).item()).toBe(1);
  });
});
