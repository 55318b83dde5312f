import fc from "fast-check";
import { beforeAll, describe, expect, test } from "vitest";
import * as sw from "../../src/index.js";
import type { Expr } from "../../src/kernels/expr.js";
import { scalar } from "../../src/kernels/expr.js";
import { below, philox } from "../../src/kernels/philox.js";
import { defineProgram } from "../../src/kernels/program.js";
import { Call, stepping } from "../../src/ops/framework/call.js";
import { wordsOf } from "../../src/ops/lowering/generator.js";
import { expectRefusal } from "../support/refusal.js";
import { BACKENDS, SEEDED } from "./cells.js";

/** The unsigned words that a kernel computes from `words`. */
function computed(words: number[], formula: (words: Expr[]) => Expr[]): number[] {
  const values = formula(words.map((_, i) => scalar(i, "int32")));
  const results = values.map(() => sw.empty([], { dtype: "int32" }));
  new Call("test").launch({
    program: defineProgram({ kind: "map", inputs: [], outputs: values.map(() => "int32"), values }),
    shape: [],
    outputs: results.map((result) => stepping(result, [])),
    scalars: words.map((word) => word | 0),
  });
  return results.map((result) => result.item() >>> 0);
}

/** Expects each class to come within five standard deviations of its share of `draws`. */
function expectChances(draws: sw.Tensor, chances: number[]): void {
  const counts = draws.flatten().bincount({ length: chances.length });
  for (const [i, chance] of chances.entries()) {
    const expected = chance * draws.numel;
    expect(Math.abs(counts.get(i) - expected)).toBeLessThanOrEqual(5 * Math.sqrt(expected * (1 - chance)));
  }
}

const even = (count: number) => Array(count).fill(1 / count);

describe.each(BACKENDS)("on %s", (backend) => {
  beforeAll(() => sw.setBackend(backend));

  // From the known-answer tests of Random123, the reference implementation: counter, key, result.
  test.each([
    ["0 0 0 0 0 0", "6627e8d5 e169c58d bc57ac4c 9b00dbd8"],
    ["ffffffff ffffffff ffffffff ffffffff ffffffff ffffffff", "408f276d 41c83b0e a20bc7c6 6d5451fd"],
    ["243f6a88 85a308d3 13198a2e 03707344 a4093822 299f31d0", "d16cfe09 94fdcceb 5001e420 24126ea1"],
  ])("Philox gives its known answer for %s", (given, answer) => {
    const [words, expected] = [given, answer].map((text) => text.split(" ").map((hex) => Number.parseInt(hex, 16)));
    expect(computed(words, (all) => philox(all.slice(0, 4), all.slice(4)))).toEqual(expected);
  });

  test("a fraction of a range is exact", () => {
    fc.assert(
      fc.property(fc.bigInt(0n, 2n ** 128n - 1n), fc.bigInt(1n, 2n ** 64n), (fraction, range) => {
        const words = [...wordsOf(fraction, 4), ...wordsOf(range, 3)];
        const expected = wordsOf((fraction * range) >> 128n, 3).map((word) => word >>> 0);
        expect(computed(words, (all) => below(all.slice(0, 4), all.slice(4)))).toEqual(expected);
      }),
      SEEDED,
    );
  });

  test("rand is a whole block, and a seed of its own leaves the shared generator alone", () => {
    const block = [0x6627e8, 0xe169c5, 0xbc57ac, 0x9b00db].map((bits) => bits / 2 ** 24);
    sw.manualSeed(0);
    expect(sw.rand([4], { seed: 0 }).toArray()).toEqual(block);
    expect(sw.rand([4]).toArray()).toEqual(block);
    expect(sw.rand([4]).toArray()).not.toEqual(block);
    expect(sw.rand([4], { seed: 2n ** 32n }).toArray()).not.toEqual(block);
    for (const length of [1, 2, 3, 5, 6, 7]) expect(new Set(sw.rand([length]).dataSync()).size).toBe(length);
  });

  test.each(["float16", "bfloat16", "float32", "float64"] as const)("%s numbers have their distributions", (dtype) => {
    const uniform = sw.rand([8001], { dtype, seed: 1 }).astype("float64");
    expectChances(uniform.mul(8).astype("int32"), even(8));
    const normal = sw.randn([8001], { dtype, seed: 2 }).astype("float64");
    const band = normal.gt(-1).astype("int32").add(normal.gt(0)).add(normal.gt(2));
    expectChances(band, [0.158655, 0.341345, 0.47725, 0.02275]);
    // Values that come from one block are independent too.
    const signs = normal.narrow(0, 0, 8000).gt(0).view([4, -1]);
    expectChances(signs.mul(sw.tensor([[1n], [2n], [4n], [8n]])).sum(0), even(16));
  });

  test("randint is even over any range", () => {
    expectChances(sw.randint(-3, 4, [5000], { seed: 1, dtype: "int8" }).add(3), even(7));
    // A remainder of one word would favour the lowest third here.
    const thirds = sw.randint(-(2 ** 31), 2 ** 30, [5000], { seed: 2, dtype: "int32" });
    expectChances(thirds.div(2 ** 30, { roundingMode: "floor" }).add(2), even(3));
    const widest = sw.randint(-(2n ** 63n), 2n ** 63n, [2000], { seed: 3 });
    expectChances(widest.remainder(2).add(widest.lt(0).mul(2)), even(4));
    expectRefusal("randint", () => sw.randint(0, 257, [1], { dtype: "uint8" }), "0 to 255");
    expectRefusal("randint", () => sw.randint(0, 4096, [1], { dtype: "float16" }), "2048");
    expectRefusal("randint", () => sw.randint(1, 1, [1]), "above low");
    expectRefusal("rand", () => sw.rand([1], { dtype: "int32" }), "randint");
  });

  test("randperm gives every order equally often", () => {
    expect(sw.randperm(101).sort().values.toArray()).toEqual(sw.arange(101).toArray());
    expect(sw.randperm(0).shape).toEqual([0]);
    const orders = sw.stack(Array.from({ length: 600 }, (_, seed) => sw.randperm(3, { seed })));
    const pairs = orders.select(1, 0).mul(3).add(orders.select(1, 1));
    expectChances(
      pairs,
      [0, 1, 1, 1, 0, 1, 1, 1, 0].map((possible) => possible / 6),
    );
  });

  test("multinomial follows its weights, and never draws a weight of 0", () => {
    const weights = sw.tensor([0, 1e38, 0, 3e38, 1e38, 0]);
    const chances = [0, 0.2, 0, 0.6, 0.2, 0];
    expectChances(weights.multinomial(4000, { replacement: true, seed: 1 }), chances);
    const draws = weights.expand([2000, 6]).multinomial(3, { seed: 2 });
    expectChances(draws.select(1, 0), chances);
    expectChances(draws.select(1, 1), [0, 0.35, 0, 0.3, 0.35, 0]);
    expect(draws.sum(1).eq(8).all().item()).toBe(true);
    expect(sw.eye(3).multinomial(1, { replacement: true }).toArray()).toEqual([[0], [1], [2]]);
    expect(sw.ones([1]).multinomial(2, { replacement: true }).toArray()).toEqual([0, 0]);
    expectRefusal("multinomial", () => weights.multinomial(4), "fewer than 4");
    for (const replacement of [true, false]) {
      for (const bad of [
        [1, -1],
        [1, NaN],
        [1, Infinity],
        [0, 0],
      ]) {
        expectRefusal("multinomial", () => sw.tensor(bad).multinomial(2, { replacement }), "weight");
      }
    }
  });

  test("a compiled function draws just as eager code does", () => {
    const draw = (x: sw.Tensor) => {
      sw.rand([3]);
      const sampled = x.multinomial(5, { replacement: true }).add(x.multinomial(5));
      const seeded = sw.rand([5], { seed: 1 });
      return sw.stack([sw.randLike(x).sub(sw.randLike(x)), sw.randintLike(x, 0, 99), sw.randperm(5), sampled, seeded]);
    };
    const [eager, compiled] = [draw, sw.compile(draw)].map((fn) => {
      sw.manualSeed(5);
      return [1, 2, 3].map(() => fn(sw.ones([5])).toArray());
    });
    expect(compiled).toEqual(eager);
    expect(eager[0]).not.toEqual(eager[1]);
    const reseeding = sw.compile(() => {
      sw.manualSeed(9);
      return sw.rand([2]);
    });
    expect(reseeding().toArray()).toEqual(reseeding().toArray());
  });
});

test("a seed gives the same numbers on every backend", () => {
  const [cpu, wasm] = BACKENDS.map((backend) => {
    const options = { backend, seed: 11 };
    return [sw.rand([20003], options), sw.randint(0, 10 ** 12, [99], options), sw.randperm(99, options)];
  });
  for (const [i, tensor] of cpu.entries()) expect(tensor.dataSync()).toEqual(wasm[i].dataSync());
});
