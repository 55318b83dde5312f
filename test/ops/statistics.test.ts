import fc from "fast-check";
import { beforeAll, describe, expect, expectTypeOf, test } from "vitest";
import * as sw from "../../src/index.js";
import { expectRefusal } from "../support/refusal.js";
import { BACKENDS, expectClose, expectGradients, SEEDED } from "./cells.js";

const sum = (values: number[]) => values.reduce((a, b) => a + b, 0);
const lines = fc.array(fc.integer({ min: -8, max: 8 }), { minLength: 2, maxLength: 40 });
const doubles = (values: sw.TensorData) => sw.tensor(values, { dtype: "float64" });

describe.each(BACKENDS)("on %s", (backend) => {
  beforeAll(() => sw.setBackend(backend));

  test("sort, topk, median and max agree with a stable sort", () => {
    fc.assert(
      fc.property(lines, (line) => {
        const x = sw.tensor(line).unsqueeze(1, { size: 2 });
        const first = (indices: sw.Tensor) => indices.select(-1, 0).toArray();
        const rising = [...line.keys()].sort((i, j) => line[i] - line[j]);
        const falling = [...line.keys()].sort((i, j) => line[j] - line[i]);
        expect(first(x.argsort(0))).toEqual(rising);
        expect(first(x.sort(0, { descending: true }).values)).toEqual(falling.map((i) => line[i]));
        expect(first(x.topk(2, 0).indices)).toEqual(falling.slice(0, 2));
        expect(first(x.median(0).indices)).toBe(rising[(line.length - 1) >> 1]);
        expect([first(x.min(0).indices), first(x.max(0).indices)]).toEqual([rising[0], falling[0]]);
      }),
      SEEDED,
    );
  });

  test("summaries follow their formulas", () => {
    fc.assert(
      fc.property(lines, (line) => {
        const x = doubles(line);
        const total = sum(line.map(Math.exp));
        const deviations = line.map((value) => value - sum(line) / line.length);
        const squares = sum(deviations.map((value) => value ** 2));
        expectClose(
          x.softmax(0),
          line.map((value) => Math.exp(value) / total),
          12,
        );
        expectClose(
          x.logSoftmax(0),
          line.map((value) => value - Math.log(total)),
          12,
        );
        expectClose(x.logsumexp(), [Math.log(total)], 12);
        expectClose(x.var(), [squares / (line.length - 1)], 11);
        expectClose(x.norm({ ord: 3 }), [Math.cbrt(sum(line.map((value) => Math.abs(value) ** 3)))], 11);
        expectClose(
          x.layerNorm(x.shape),
          deviations.map((value) => value / Math.sqrt(squares / line.length + 1e-5)),
          11,
        );
        expect([x.all().item(), x.any().item()]).toEqual([line.every(Boolean), line.some(Boolean)]);
      }),
      SEEDED,
    );
  });

  test("NaN, infinities and empty dims", () => {
    const { values, indices } = sw.tensor([1, NaN, 0, NaN]).median(0);
    expect([values.item(), indices.item(), sw.zeros([0]).median().item()]).toEqual([NaN, 1, NaN]);
    expect(
      sw
        .tensor([
          [-Infinity, -Infinity],
          [Infinity, 0],
        ])
        .logsumexp(1)
        .toArray(),
    ).toEqual([-Infinity, Infinity]);
    expect([sw.zeros([0]).all().item(), sw.zeros([0]).logsumexp().item()]).toEqual([true, -Infinity]);
    expectRefusal("max", () => sw.zeros([0, 2]).max(0), "are empty");
    expectRefusal("topk", () => sw.zeros([2]).topk(3), "[2]");
    expectRefusal("softmax", () => sw.zeros([2], { dtype: "int32" }).softmax(0), "int32");
  });

  test("the variance does not feel the rounding of the mean", () => {
    expect(
      sw
        .tensor([2 ** 23, 2 ** 23 + 1])
        .var()
        .item(),
    ).toBe(0.5);
    expect(sw.full([1001], 0.1).std().item()).toBe(0);
  });

  test.each(["float16", "bfloat16"] as const)("%s is computed in float32, and rounded once", (dtype) => {
    const summaries: ((x: sw.Tensor) => sw.Tensor)[] = [
      (x) => x.softmax(1),
      (x) => x.logSoftmax(1),
      (x) => x.logsumexp(1),
      (x) => x.std(1),
      (x) => x.norm(1),
      (x) => x.layerNorm([50]),
      (x) => x.crossEntropy([0, 1, 2]),
    ];
    const x = sw.randn([3, 50], { seed: 1 }).mul(300).astype(dtype);
    for (const summary of summaries) {
      const result = summary(x);
      expect(result.dtype).toBe(dtype);
      expect(result.toArray(), `${summary}`).toEqual(summary(x.astype("float32")).astype(dtype).toArray());
    }
  });

  test("crossEntropy weighs, smooths and ignores", () => {
    const x = doubles([
      [1, 2, 5],
      [3, 3, 2],
      [1, 1, 1],
    ]).log();
    const weight = doubles([1, 2, 4]);
    const losses = [
      [8, 4, 8 / 5],
      [8 / 3, 8 / 3, 4],
    ].map((row) => row.map(Math.log));
    const target = [2, 0, -100];
    expectClose(x.crossEntropy(target, { reduction: "none" }), [losses[0][2], losses[1][0], 0]);
    const plain = 4 * losses[0][2] + losses[1][0];
    const even = sum(losses.map(([a, b, c]) => (a + 2 * b + 4 * c) / 3));
    expectClose(x.crossEntropy(target, { weight, labelSmoothing: 0.25 }), [(0.75 * plain + 0.25 * even) / 5]);
    const classes = sw.randint(0, 3, [2, 4], { seed: 1 });
    const logits = sw.randn([2, 3, 4], { seed: 2, dtype: "float64" });
    const options = { weight, labelSmoothing: 0.1, reduction: "sum" } as const;
    const chances = classes.oneHot(3, { dtype: "float64" }).movedim(-1, 1);
    expectClose(logits.crossEntropy(chances, options), [logits.crossEntropy(classes, options).item()]);
    expectClose(x.select(0, 0).crossEntropy(sw.tensor(1n), { weight }), [losses[0][1]]);
    for (const bad of [3, -1]) expectRefusal("crossEntropy", () => x.crossEntropy([0, 0, bad]), "3 classes");
    expectRefusal("crossEntropy", () => x.crossEntropy([0, 0]), "[3]");
  });
});

test("a result's type follows the arguments", () => {
  const x = sw.ones([2], { dtype: "int16" });
  expectTypeOf(x.max()).toEqualTypeOf<sw.Tensor<"int16">>();
  expectTypeOf(x.max(0)).toEqualTypeOf<sw.Picked<"int16">>();
  expect([x.max().dtype, x.max(0).indices.dtype]).toEqual(["int16", "int32"]);
});

test.each<[string, (...inputs: sw.Tensor[]) => sw.Tensor, ...number[][]]>([
  ["softmax", (x) => x.softmax(0), [3, 2]],
  ["logSoftmax", (x) => x.logSoftmax(1), [2, 3]],
  ["logsumexp", (x) => x.logsumexp(1), [2, 3]],
  ["var", (x) => x.var(0, { correction: 0 }), [3, 2]],
  ["std", (x) => x.std(), [2, 2]],
  ["norm", (x) => sw.stack([0, 1, 2, 3, -1, 0.5, Infinity].map((ord) => x.norm(1, { ord }))), [2, 3]],
  [
    "picks",
    (x) => sw.cat([x.sort().values, x.topk(2).values, x.max(0, { keepdim: true }).values, x.median().view([1])]),
    [4],
  ],
  ["cross", (a, b) => a.cross(b), [2, 3], [1, 3]],
  ["layerNorm", (x, weight, bias) => x.layerNorm([3], { weight, bias }), [2, 3], [3], [3]],
  ["crossEntropy", (x) => x.crossEntropy([2, -100, 0], { labelSmoothing: 0.1 }), [3, 3]],
])("%s has right derivatives", (_, fn, ...sizes) => expectGradients(fn, ...sizes));

test("a length of 0 has a gradient of 0", () => {
  for (const length of [(x: sw.Tensor) => x.std(), (x: sw.Tensor) => x.norm(), (x: sw.Tensor) => x.norm({ ord: 3 })]) {
    expectClose(sw.grad(length)(sw.zeros([2])), [0, 0]);
  }
});
