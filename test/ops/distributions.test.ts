import { beforeAll, describe, expect, test } from "vitest";
import * as sw from "../../src/index.js";
import { readSafetensors, writeSafetensors } from "../../src/io/index.js";
import { scalar } from "../../src/kernels/expr.js";
import { defineProgram } from "../../src/kernels/program.js";
import { poissonAt } from "../../src/kernels/variates.js";
import { Call, stepping } from "../../src/ops/framework/call.js";
import { expectRefusal } from "../support/refusal.js";
import { BACKENDS } from "./cells.js";

const PUBLIC = { ...sw };

const normalBelow = (z: number) =>
  sw
    .tensor(z / Math.SQRT2, { dtype: "float64", backend: "cpu" })
    .erf()
    .item() /
    2 +
  0.5;

/** The chance of at most `count`, summed from the mode outwards so that no term underflows. */
function poissonBelow(rate: number, count: number): number {
  const mode = Math.floor(rate);
  let [all, below] = [0, 0];
  const add = (k: number, weight: number) => {
    all += weight;
    if (k <= count) below += weight;
  };
  for (let k = mode, weight = 1; weight > 1e-20; weight *= rate / ++k) add(k, weight);
  for (let k = mode - 1, weight = mode / rate; weight > 1e-20; weight *= k-- / rate) add(k, weight);
  return below / all;
}

/** For whole and half concentrations, by the recurrence of the incomplete gamma function. */
function gammaBelow(concentration: number, x: number): number {
  if (Number.isInteger(concentration)) return 1 - poissonBelow(x, concentration - 1);
  let [chance, term] = [2 * normalBelow(Math.sqrt(2 * x)) - 1, 2 * Math.sqrt(x / Math.PI) * Math.exp(-x)];
  for (let a = 0.5; a < concentration; a++) [chance, term] = [chance - term, (term * x) / (a + 1)];
  return chance;
}

/** At each of 25 sample quantiles, the share of draws up to it must be within 4.5 standard deviations of `below`. */
function expectDistribution(draws: sw.Tensor, below: (x: number) => number): void {
  const sorted = Float64Array.from(draws.dataSync()).sort();
  const n = sorted.length;
  for (const share of [0.002, 0.01, 0.99, 0.998, ...Array.from({ length: 21 }, (_, i) => (i + 1) / 22)]) {
    const x = sorted[Math.floor(share * n)];
    const chance = below(x);
    const found = sorted.findLastIndex((value) => value <= x) + 1;
    expect(Math.abs(found - n * chance), `up to ${x}`).toBeLessThan(4.5 * Math.sqrt(n * chance * (1 - chance)) + 1);
  }
}

const CASES: [string, number[], (x: number) => number][] = [
  ["normal", [3, 2], (x) => normalBelow((x - 3) / 2)],
  ["uniform", [-2, 6], (x) => (x + 2) / 8],
  ["exponential", [0.25], (x) => 1 - Math.exp(-x / 4)],
  ["bernoulli", [0.3], (x) => (x ? 1 : 0.7)],
  ...[0.05, 3, 15.5, 16, 700.5].map((rate) => ["poisson", [rate], (x) => poissonBelow(rate, x)]),
  ...[0.5, 1, 2.5, 300, 1e6].map((a) => ["gamma", [a, 2], (x) => gammaBelow(a, 2 * x)]),
];

describe.each(BACKENDS)("on %s", (backend) => {
  beforeAll(() => sw.setBackend(backend));
  const shape = [backend === "cpu" ? 1001 : 40_001];

  test.each(CASES)("%s(%j) has its distribution, from numbers and from tensors", (name, parameters, below) => {
    expectDistribution(PUBLIC[name](...parameters, shape, { seed: 1 }), below);
    const tensors = parameters.map((value) => sw.full(shape, value, { dtype: "float64" }));
    expectDistribution(PUBLIC[name](...tensors, { seed: 2 }), below);
  });

  test("each cell has its own parameters", () => {
    const means = sw.tensor([0.5, 4, 30, 2000]);
    for (const draws of [sw.poisson(means, [500, 4], { seed: 1 }), sw.gamma(means, 1, [500, 4], { seed: 1 })]) {
      expect(draws.mean(0).sub(means).div(means.div(500).sqrt()).abs().max().item()).toBeLessThan(4.5);
    }
  });

  test("the ends of a range hold", () => {
    const seed = { seed: 1 };
    expect(
      sw
        .bernoulli(sw.tensor([0, 1]), [99, 2], seed)
        .sum(0)
        .toArray(),
    ).toEqual([0, 99]);
    expect(sw.poisson(0, [99], seed).max().item()).toBe(0);
    expect(
      sw
        .uniform(2 ** 23, 2 ** 23 + 1, [99], seed)
        .max()
        .item(),
    ).toBe(2 ** 23);
    expect(
      sw
        .uniform(255, 256, [99], { ...seed, dtype: "bfloat16" })
        .max()
        .item(),
    ).toBe(255);
    expect(sw.gamma(1e-4, 1, [99], seed).min().item()).toBe(sw.finfo("float32").tiny);
    expect(sw.normal(5, 0).item()).toBe(5);
  });

  test("bad parameters are refused, and a target stays as it was", () => {
    const bad = { normal: [0, -1], uniform: [1, 0], exponential: [0], bernoulli: [1.5], poisson: [-1], gamma: [0, 1] };
    for (const [name, parameters] of Object.entries(bad)) {
      for (const given of [parameters, parameters.map((value) => sw.tensor([value])), parameters.map(() => NaN)]) {
        expectRefusal(name, () => PUBLIC[name](...given), "out of range");
      }
    }
    const x = sw.ones([9]);
    expectRefusal("normal_", () => x.normal_(0, -1), "std");
    expect(x.sum().item()).toBe(9);
    expectRefusal("normal", () => sw.normal(x, 1, [2]), "broadcast");
    expectRefusal("poisson", () => sw.poisson(1, { dtype: "int32" }), "floats");
    expectRefusal("gamma", () => sw.gamma(x.clone().requiresGrad_(), 1), "no gradient for concentration");
    expectRefusal("rand", () => sw.rand([1], { seed: 1, generator: new sw.Generator() }), "one of them");
  });

  const drawAll = (generator?: sw.Generator) =>
    sw.stack([
      ...CASES.slice(0, 6).map(([name, parameters]) => PUBLIC[name](...parameters, [5], { generator })),
      sw.gamma(sw.ones([5]), 1, { generator }),
      sw.empty([5]).uniform_(sw.zeros([5]), 2, { generator }),
      sw.randperm(5, { generator }),
      sw.ones([5]).multinomial(5, { generator }),
    ]);

  test("a generator's state can be saved and restored, and no other generator moves", async () => {
    const generator = new sw.Generator(-3);
    const shared = sw.defaultGenerator.getState().toArray();
    const first = drawAll(generator).toArray();
    const state = generator.getState();
    const second = drawAll(generator).toArray();
    expect(second).not.toEqual(first);
    expect(sw.defaultGenerator.getState().toArray()).toEqual(shared);
    const file = await readSafetensors(await writeSafetensors({ state }));
    for (const saved of [state, file.state, Buffer.from([0, ...state.dataSync()]).subarray(1)]) {
      expect(drawAll(new sw.Generator().setState(saved)).toArray()).toEqual(second);
    }
    sw.manualSeed(generator.initialSeed());
    expect(drawAll().toArray()).toEqual(first);
    expectRefusal("setState", () => generator.setState(sw.zeros([16])), "getState");
  });

  test("compiled code draws as eager code does, from the generator that each call names", () => {
    const [eager, ...compiled] = [drawAll, sw.compile(drawAll), sw.compile(drawAll, { pure: true })].map((fn) => {
      const [a, b] = [new sw.Generator(1), new sw.Generator(2)];
      return [a, a, b, a, b].map((generator) => fn(generator).toArray());
    });
    expect(compiled).toEqual([eager, eager]);
    expect(new Set(eager.map(String)).size).toBe(5);
  });

  test("each example of vmap draws its own numbers", () => {
    const generator = new sw.Generator(1);
    const draw = (x: sw.Tensor) => [
      sw.normal(0, 1, [7], { generator }),
      sw.exponential(x, [7], { generator }),
      sw.gamma(2, 1, [7], { generator }),
      sw.gamma(x, 1, [7], { generator }),
    ];
    for (const draws of sw.vmap(draw)(sw.ones([5]))) expect(new Set(draws.dataSync()).size).toBe(35);
  });
});

// No sample could show an error this small, so the formula is asked on either side of each step.
test.each([0.001, 3, 15.9, 16, 40, 3000])("poisson(%d) has its cumulative chances within 2e-6", async (rate) => {
  await sw.setBackend("wasm");
  const values = [poissonAt(scalar(0, "float32"), scalar(1, "float32"))];
  const program = defineProgram({ kind: "map", inputs: [], outputs: ["float32"], values });
  const result = sw.empty([]);
  const countAt = (w: number) => {
    const scalars = [w, rate].map(Math.fround);
    new Call("test").launch({ program, shape: [], outputs: [stepping(result, [])], scalars });
    return result.item();
  };
  for (let start = -4; start <= 4; start += 0.5) {
    const count = countAt(start);
    let [low, high] = [start, 7];
    while (high - low > 1e-7) {
      const middle = (low + high) / 2;
      if (countAt(middle) > count) high = middle;
      else low = middle;
    }
    expect(Math.abs(normalBelow(low) - poissonBelow(Math.fround(rate), count))).toBeLessThan(2e-6);
  }
  expect(countAt(7)).toBeLessThan(rate + 7 * Math.sqrt(rate) + 9);
});
