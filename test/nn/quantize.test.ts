import fc from "fast-check";
import { expect, it } from "vitest";
import * as sw from "../../src/index.js";
import { readSafetensors, writeSafetensors } from "../../src/io/index.js";
import * as nn from "../../src/nn/index.js";
import { expectRefusal } from "../support/refusal.js";
import { expectClose, randn } from "./kit.js";

it("moves no cell by more than the stated share of its group, and layers use just those values", () => {
  const holds = (rows, columns, bits, groupSize) => {
    const weight = randn([rows, columns], 1).mul(randn([rows, 1], 2).exp());
    const narrow = nn.quantize(weight, { bits, groupSize });
    const values = narrow.dequantize();
    const errors = values.sub(weight).abs().split(groupSize, 1);
    for (const [g, group] of weight.abs().split(groupSize, 1).entries())
      expect(errors[g].amax(1).div(group.amax(1)).amax().item()).toBeLessThanOrEqual(1.0001 / (bits === 8 ? 254 : 14));
    const [x, bias] = [randn([2, 3, columns], 3), randn([rows], 4)];
    const exact = nn.linear(x, values, { bias });
    expectClose(nn.linear(x, narrow, { bias }), exact, 1e-3 * exact.abs().amax().item());
    expectClose(nn.embedding([[rows - 1, 0]], narrow), nn.embedding([[rows - 1, 0]], values), 0);
  };
  const [rows, columns] = [9, 200].map((max) => fc.integer({ min: 1, max }));
  fc.assert(fc.property(rows, columns, fc.constantFrom(4, 8), fc.constantFrom(32, 64), holds), {
    seed: 1,
    numRuns: 20,
  });
});

it("keeps a group of zeros, and never hides NaN", () => {
  const weight = sw.zeros([2, 32]).set(1, 5, NaN);
  expect(nn.linear(sw.ones([32]), nn.quantize(weight)).toArray()).toEqual([0, NaN]);
});

it("quantizes a model in place, with its ties, and loads it from a file", async () => {
  const build = () =>
    sw.scope(() => {
      const model = new nn.Sequential(new nn.Embedding(10, 64), new nn.LayerNorm(64), new nn.Linear(64, 10));
      model[2].weight = model[0].weight;
      return model;
    });
  const [model, tokens] = [build(), sw.tensor([3, 7], { dtype: "int32" })];
  const [before, old] = [model.forward(tokens), model[0].weight];
  nn.quantize(model);
  expect(model[2].weight).toBe(model[0].weight);
  expectRefusal("sum", () => old.sum(), "released");
  expect(model.namedParameters().map(([name]) => name)).toEqual(["1.weight", "1.bias", "2.bias"]);
  expectClose(model.forward(tokens), before, 0.3);

  const file = await readSafetensors(await writeSafetensors(model.stateDict()));
  const copy = nn.quantize(build());
  copy.loadStateDict(file);
  expectClose(copy.forward(tokens), model.forward(tokens), 0);
  expectRefusal("loadStateDict", () => nn.quantize(build(), { bits: 4 }).loadStateDict(file), "0.weight.words");
});

it("passes gradients to the input, as for adapters", () => {
  const weight = nn.quantize(randn([3, 40], 1), { bits: 4 });
  expectClose(sw.grad((x) => nn.linear(x, weight).sum())(sw.ones([40])), weight.dequantize().sum(0));
});

it.each([1e-36, 1e-30, 1e30])("keeps the digits of an input of %d", (value) => {
  const product = nn.linear(sw.full([1, 32], value), nn.quantize(sw.ones([1, 32]))).item();
  expect(product / (32 * value)).toBeCloseTo(1, 2);
});

it("refuses what it cannot hold", () => {
  expectRefusal("quantize", () => nn.quantize(sw.ones([32])), "matrix");
  expectRefusal("quantize", () => nn.quantize(sw.ones([1, 32]), { groupSize: 16 }), "multiple of 32");
  expectRefusal("linear", () => nn.linear(sw.ones([32]), nn.quantize(sw.ones([1, 30]))), "[1, 30]");
});
