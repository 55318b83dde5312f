import { describe, expect, it, vi } from "vitest";
import { ReplayCache } from "../../src/graph/replay.js";
import * as sw from "../../src/index.js";
import { below, forSeeds, pick, type Random } from "../wasm/kit.js";

/** Often enough for an operation to learn the call. */
const often = (call: () => sw.Tensor) => {
  for (let i = 0; i < 150; i++) call().dispose();
};

/** A 3×3 view whose dtype, backend, strides and offset each come from a small set, so that near misses are common. */
function matrixOf(random: Random, backend: string) {
  const values = Array.from({ length: 30 }, () => below(random, 9) - 4);
  const base = sw.tensor(values, { dtype: random() < 0.8 ? "float32" : "int32", backend });
  return base.asStrided(
    [3, 3],
    pick(random, [
      [3, 1],
      [3, 1],
      [1, 3],
      [-4, 1],
    ]),
    8 + below(random, 5),
  );
}

const CALLS: ((a: sw.Tensor, b: sw.Tensor, choice: number) => sw.Tensor)[] = [
  (a, _, choice) => a.sum(choice),
  (a, _, choice) => a.narrow(0, 1, 2).mean([choice], { dtype: "float64" }),
  (a, _, choice) => a.amax(0, choice ? { keepdim: true } : {}),
  (a, _, choice) => a.argmax(choice),
  (a, _, choice) => a.cumsum(choice),
  (a, b, choice) => a.mm(choice ? a.T : b),
  (a, b, choice) => a.addmm(b, b.clone(), { alpha: 2 + choice }),
  (a, b, choice) => a.sub(b.select(choice, 1)),
  (a, b, choice) => (choice ? a.add(b) : a.mul(b)),
  (a, _, choice) => a.astype("float32").softmax(choice),
  (a, _, choice) => a.sort(1, { descending: choice === 1 }).indices,
  (a, b, choice) => a.match(choice ? a : b),
  (a, _, choice) => a.T.mul(choice ? 0 : -0),
];

const described = (x: sw.Tensor) => [x.dtype, x.backend, x.shape, x.strides, x.toArray()];

describe("replays", () => {
  it("give what working a call out afresh gives", () => {
    const take = vi.spyOn(ReplayCache.prototype, "take");
    const isDue = vi.spyOn(ReplayCache.prototype, "isDue").mockReturnValue(true);
    let replayed = 0;
    forSeeds(2000, (random) => {
      const backend = pick(random, ["wasm", "cpu"]);
      const [call, a, b, choice] = [
        pick(random, CALLS),
        matrixOf(random, backend),
        matrixOf(random, backend),
        below(random, 2),
      ];
      const actual = call(a, b, choice);
      take.mockReturnValue(undefined);
      isDue.mockReturnValue(false);
      expect(described(actual)).toEqual(described(call(a, b, choice)));
      replayed += take.mock.results.filter(({ value }) => value !== undefined).length;
      take.mockReset();
      isDue.mockReturnValue(true);
    });
    expect(replayed).toBeGreaterThan(300);
    for (const spy of [take, isDue]) spy.mockRestore();
  });

  it("replay the plan of an operation that is made of others, and name it in a fault", () => {
    const [scores, labels] = [sw.zeros([2, 4]), sw.tensor([1, 3], { dtype: "int32" })];
    often(() => scores.crossEntropy(labels));
    scores.select(1, 0).fill_(-Infinity);
    const take = vi.spyOn(ReplayCache.prototype, "take");
    const loss = scores.crossEntropy(labels);
    expect(take.mock.results[0].value).toBe(loss);
    take.mockRestore();
    expect(loss.item()).toBeCloseTo(Math.log(3), 6);
    expect(() => scores.crossEntropy(labels.fill_(4))).toThrow(/^\[crossEntropy\]/);
  });

  it("see a change to an array or options that the caller reuses", () => {
    const [x, dims, options] = [sw.ones([2, 3]), [0], { keepdim: false }];
    often(() => x.sum(dims, options));
    dims[0] = 1;
    options.keepdim = true;
    expect(x.sum(dims, options).toArray()).toEqual([[3], [3]]);
  });

  it("leave refusals, faults and gradients as they were", () => {
    const [x, y] = [sw.ones([2, 2]), sw.ones([2, 2])];
    often(() => x.mm(y));
    expect(() => x.mm(sw.ones([2, 2], { backend: "cpu" }))).toThrow(/cannot combine/);
    expect(x.mm(sw.ones([2, 2], { requiresGrad: true })).requiresGrad).toBe(true);
    y.dispose();
    expect(() => x.mm(y)).toThrow(/released/);

    const [dividend, divisor] = [sw.ones([2, 2], { dtype: "int32" }), sw.ones([2], { dtype: "int32" })];
    often(() => dividend.remainder(divisor));
    const { tensors } = sw.memory();
    expect(() => dividend.remainder(divisor.zero_())).toThrow(/remainder.*zero/);
    expect(sw.memory().tensors).toBeLessThanOrEqual(tensors);
  });
});
