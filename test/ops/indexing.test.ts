import fc from "fast-check";
import { beforeAll, describe, expect, test } from "vitest";
import * as sw from "../../src/index.js";
import { expectRefusal } from "../support/refusal.js";
import { BACKENDS, expectCells, expectGradients, indicesOf, numbered, SEEDED, shapes } from "./cells.js";

const ints = (values: sw.TensorData) => sw.tensor(values, { dtype: "int32" });
const dtypes = fc.constantFrom<sw.DType>("uint8", "int64", "float16", "float32", "float64");

describe.each(BACKENDS)("on %s", (backend) => {
  beforeAll(() => sw.setBackend(backend));

  test("cat undoes split, and stack undoes unbind", () => {
    fc.assert(
      fc.property(shapes, fc.nat(), dtypes, (shape, pick, dtype) => {
        const x = numbered(shape, dtype);
        const dim = pick % shape.length;
        expect(sw.cat(x.split(2, dim), dim).toArray()).toEqual(x.toArray());
        expect(sw.stack(x.unbind(dim), dim - shape.length).toArray()).toEqual(x.toArray());
      }),
      SEEDED,
    );
  });

  test("cat promotes, passes over shape [0], and refuses other shapes", () => {
    const joined = sw.cat([sw.zeros([0], { dtype: "float64" }), ints([[1]]), sw.tensor([[true]])], 1);
    expect([joined.dtype, joined.toArray()]).toEqual(["float64", [[1, 1]]]);
    expectRefusal("cat", () => sw.cat([sw.ones([2, 3]), sw.ones([2, 4])]), "[2, 3]", "[2, 4]");
    expectRefusal("stack", () => sw.stack([sw.ones([2]), sw.ones([3])]), "[2]", "[3]");
    expectRefusal("cat", () => sw.cat([]));
  });

  test("repeats are copies, at any rank", () => {
    const x = numbered([2, 3]);
    expectCells(x.repeat([2, 1, 2]), [2, 2, 6], ([, i, j]) => x.get(i, j % 3));
    expectCells(x.repeatInterleave([2, 0, 1], 1), [2, 3], ([i, j]) => x.get(i, j < 2 ? 0 : 2));
    expect(
      ints([5, 6])
        .repeatInterleave(ints([1, 2]))
        .toArray(),
    ).toEqual([5, 6, 6]);
    expect(x.repeat([1, 1]).storage).not.toBe(x.storage);
    expect(sw.ones([1]).repeat(Array(32).fill(1)).ndim).toBe(32);
    expectRefusal("repeatInterleave", () => x.repeatInterleave([1, 2], 1), "3 of them");
    expectRefusal("repeatInterleave", () => x.repeatInterleave([2 ** 31, 1], 0), "limit");
  });

  test("gathers and scatters agree with loops", () => {
    const cases = fc.tuple(shapes, fc.nat(), fc.integer({ min: 1, max: 6 }), fc.nat(), fc.boolean());
    fc.assert(
      fc.property(cases, ([shape, pick, length, seed, wide]) => {
        const x = numbered(shape);
        const dim = pick % shape.length;
        const size = shape[dim];
        const index = sw.randint(-size, size, shape.with(dim, length), { seed, dtype: wide ? "int64" : "int32" });
        const placeOf = (at: number[]) => at.with(dim, index.get(...at));
        expectCells(x.gather(dim, index), index.shape, (at) => x.get(...placeOf(at)));

        const src = numbered(index.shape.map((each) => each + 1));
        const [stored, added] = [x.clone(), x.clone()];
        for (const at of indicesOf(index.shape)) {
          stored.set(...placeOf(at), src.get(...at));
          added.set(...placeOf(at), added.get(...placeOf(at)) + src.get(...at));
        }
        expect(x.scatter(dim, index, src).toArray()).toEqual(stored.toArray());
        expect(x.scatterAdd_(dim, index, src).toArray()).toEqual(added.toArray());

        const line = index.movedim(dim, -1).flatten().narrow(0, 0, length);
        const spread = line.view(shape.map((_, d) => (d === dim ? length : 1))).expand(index.shape);
        const slices = x.indexSelect(dim, line);
        expect(slices.toArray()).toEqual(x.gather(dim, spread).toArray());
        expect(x.indexAdd(dim, line, slices, { alpha: 2 }).toArray()).toEqual(
          x.scatterAdd(dim, spread, slices.mul(2)).toArray(),
        );
      }),
      SEEDED,
    );
  });

  test.each([3n, -4n, 2n ** 32n, 2n ** 32n + 1n, -(2n ** 32n), -(2n ** 63n)])("index %s is out of range", (bad) => {
    const x = sw.tensor([1, 2, 3]);
    const index = sw.tensor([0n, bad]);
    expectRefusal("gather", () => x.gather(0, index), "out of range", "-3 to 2");
    expectRefusal("indexSelect", () => x.indexSelect(0, index), "out of range");
    expectRefusal("scatter_", () => x.scatter_(0, index, 9), "out of range");
    expectRefusal("indexAdd_", () => x.indexAdd_(0, index, sw.ones([2])), "out of range");
    expect(() => sw.compile((y: sw.Tensor, at: sw.Tensor) => y.scatterAdd_(0, at, 9))(x, index)).toThrow(
      "out of range",
    );
    expect(x.toArray()).toEqual([1, 2, 3]);
  });

  test("indices must be whole, and suit the shapes", () => {
    const x = sw.ones([2, 2]);
    expectRefusal("indexSelect", () => x.indexSelect(0, [0.5]), "whole");
    expectRefusal("indexSelect", () => x.indexSelect(0, sw.tensor([0])), "float32");
    expectRefusal("indexSelect", () => sw.ones([0]).indexSelect(0, [0]), "empty");
    expectRefusal("gather", () => x.gather(1, [[0], [0], [0]]), "[3, 1]");
    expectRefusal("scatter", () => x.scatter(1, [[0]], ints([[1]])), "int32");
    expect(x.gather(1, []).shape).toEqual([0]);
    expect(x.scatter(1, [], x).toArray()).toEqual(x.toArray());
  });

  test("a scatter reads its index and source before it writes", () => {
    const x = ints([1, 2, 3, 0]);
    expect(x.scatter_(0, x, x.flip(0)).toArray()).toEqual([1, 0, 3, 2]);
  });

  test("triangles and masks", () => {
    const x = numbered([2, 3, 4]);
    for (const diagonal of [-(2 ** 40), -1, 0, 2, 2 ** 32]) {
      expectCells(x.tril({ diagonal }), x.shape, ([b, i, j]) => (j - i <= diagonal ? x.get(b, i, j) : 0));
      expectCells(x.clone().triu_({ diagonal }), x.shape, ([b, i, j]) => (j - i >= diagonal ? x.get(b, i, j) : 0));
    }
    const mask = sw.tensor([true, false]);
    expect(ints([1, 2]).maskedFill_(mask, 7.9).toArray()).toEqual([7, 2]);
    expect(sw.tensor([false, false]).maskedFill(mask, 1).toArray()).toEqual([true, false]);
    expectRefusal("maskedFill", () => ints([1, 2]).maskedFill(mask, Infinity), "int32");
  });

  test("nonzero and maskedSelect take the values at the call, and hold nothing back", async () => {
    const before = sw.memory().tensors;
    const promises = sw.scope(() => {
      const x = sw.tensor([
        [0, NaN, -0],
        [3, 0, 4],
      ]);
      const mask = x.gt(0);
      const taken = [x.nonzero(), x.maskedSelect(mask), x.narrow(0, 0, 0).nonzero(), x.mul(0).eq(1).nonzero()];
      x.fill_(1);
      mask.fill_(true);
      return taken;
    });
    const results = await Promise.all(promises);
    expect(results.map((result) => result.toArray())).toEqual([
      [
        [0, 1],
        [1, 0],
        [1, 2],
      ],
      [3, 4],
      [],
      [],
    ]);
    for (const result of results) result.dispose();
    expect(sw.memory().tensors).toBe(before);
  });

  test("a repeated oneHot counts its classes anew", () => {
    const x = ints([0]);
    for (let i = 0; i < 100; i++) expect(x.fill_(i).oneHot().shape).toEqual([1, i + 1]);
  });

  test("a large oneHot marks and checks as a small one does", () => {
    const x = sw.randint(0, 50, [20, 30], { seed: 1 }).T;
    for (const dtype of ["bool", "int64", "float16"]) {
      const marks = x.oneHot(50, { dtype });
      expect(marks.equal(x.unsqueeze(-1).eq(sw.arange(50)).astype(dtype))).toBe(true);
    }
    expectRefusal("oneHot", () => x.oneHot(49), "49 classes");
  });

  test("a replayed call still refuses an index that is out of range", () => {
    const [x, index] = [sw.ones([3]), sw.zeros([3], { dtype: "int32" })];
    const calls = {
      bincount: () => index.bincount({ length: 3 }),
      indexAdd: () => x.indexAdd(0, index, x),
      scatter: () => x.scatter(0, index, x),
    };
    for (const [name, call] of Object.entries(calls)) {
      index.zero_();
      for (let i = 0; i < 40; i++) call();
      index.fill_(3);
      expectRefusal(name, call, "3");
    }
  });

  test("rows that are iterated over share one step of the backward pass", async () => {
    const x = sw.ones([40, 2], { requiresGrad: true });
    const total = sw.stack([...x].map((row, i) => row.mul(i))).sum();
    const { kernels } = await sw.profile(() => total.backward());
    expect(kernels.filter(({ shape }) => shape.reduce((a, b) => a * b, 1) === x.numel).length).toBeLessThan(5);
    expect(x.grad.select(1, 0).equal(sw.arange(40))).toBe(true);
  });

  test("oneHot and bincount", () => {
    const x = sw.randint(0, 7, [50], { seed: 1, dtype: "uint8" });
    expect(x.bincount().toArray()).toEqual(x.oneHot().sum(0).toArray());
    expect(sw.bincount([1, 1], { weights: sw.tensor([0.5, 2]), minlength: 3 }).toArray()).toEqual([0, 2.5, 0]);
    expectRefusal("oneHot", () => sw.oneHot([-1], 3), "3 classes");
    expectRefusal("bincount", () => sw.bincount([-1]), "at least 0");
    expectRefusal("bincount", () => sw.bincount([2], { length: 2 }), "less than 2");
    expect(() => sw.compile((y: sw.Tensor) => y.bincount(), { pure: true })(x)).toThrow("{ length }");
    expect(
      sw
        .compile((y: sw.Tensor) => y.bincount({ length: 7 }))(x)
        .toArray(),
    ).toEqual(x.bincount().toArray());
  });
});

test.each<[string, (...inputs: sw.Tensor[]) => sw.Tensor, ...number[][]]>([
  ["cat", (a, b) => sw.cat([a, sw.zeros([0]), b, a], -1), [2, 1], [2, 2]],
  ["stack", (a, b) => sw.stack([a, b], -1), [2], [2]],
  ["repeatInterleave", (x) => x.repeat([2, 1]).repeatInterleave([2, 0], -1).repeatInterleave(2), [2]],
  ["gather", (x) => x.gather(1, [[0, 0, -1]]), [2, 2]],
  ["scatter", (x, src) => x.scatter(1, [[2, 0]], src), [2, 3], [2, 3]],
  ["scatterAdd", (x, src) => x.clone().scatterAdd_(0, [1, 1], src), [2], [2]],
  ["indexAdd", (x, source) => x.indexAdd(1, [1, 1, 0], source, { alpha: 3 }), [2, 2], [2, 3]],
  ["maskedFill", (x, value) => x.tril().maskedFill(sw.tensor([true, false]), value), [2, 2], []],
  ["bincount", (weights) => sw.bincount([2, 0, 2], { weights }), [3]],
])("%s has right derivatives", (_, fn, ...sizes) => expectGradients(fn, ...sizes));
