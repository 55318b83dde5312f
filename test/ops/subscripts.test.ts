import fc from "fast-check";
import { beforeAll, describe, expect, test } from "vitest";
import * as sw from "../../src/index.js";
import * as contract from "../../src/plugin.js";
import { memoryPlugin } from "../support/memory-plugin.mjs";
import { expectRefusal } from "../support/refusal.js";
import { BACKENDS, expectCells, indicesOf, numbered } from "./cells.js";

const SEEDED = { seed: 5, numRuns: 250 };

/** One spec of the model. `line` lists the indices of a slice; `lists` has flat indices of `shape` for each dim. */
interface Item {
  readonly spec: () => sw.IndexSpec;
  readonly line?: number[];
  readonly isNew?: boolean;
  readonly shape?: number[];
  readonly lists?: number[][];
}

const upTo = (count: number) => [...Array(count).keys()];
const countOf = (shape: readonly number[]) => shape.reduce((a, b) => a * b, 1);

/** Draws a shape and specs that suit it. All arrays broadcast, because a mask has as many marks as the others' last size. */
const subscripts = fc.gen().map((gen) => {
  const below = (bound: number) => gen(fc.integer, { min: 0, max: bound - 1 });
  const [shape, items, length]: [number[], Item[], number] = [[], [], below(4)];
  const newDim = () => shape[shape.push(1 + below(4)) - 1];
  let rest = below(2) === 0;
  for (let count = below(5); count >= 0; count--) {
    const kind = below(8);
    if (kind === 0) items.push({ spec: () => null, line: [0], isNew: true });
    else if (kind === 1) {
      const size = newDim();
      const at = below(2 * size) - size;
      items.push({ spec: () => at, shape: [], lists: [[(at + size) % size]] });
    } else if (kind === 2 && rest) {
      rest = false;
      const dims = upTo(below(3)).map(() => ({ spec: () => undefined, line: upTo(newDim()) }));
      items.push({ spec: () => "..." }, ...dims);
    } else if (kind < 4) {
      const all = upTo(newDim());
      const [text, line] = Object.entries({ ":": all, "::-1": all.toReversed(), "1:": all.slice(1) })[below(3)];
      items.push({ spec: () => text, line });
    } else if (kind < 6) {
      const size = newDim();
      const own = [[], [1], [length], [2, 1], [2, length]][below(5)];
      const given = upTo(countOf(own)).map(() => below(2 * size) - size);
      const dtype = ["int8", "int32", "int64"][below(3)];
      const spec = own.length === 1 && below(2) ? () => given : () => sw.tensor(given, { shape: own, dtype });
      items.push({ spec, shape: own, lists: [given.map((at) => (at + size) % size)] });
    } else {
      const own = upTo(below(3)).map(newDim);
      const cells = indicesOf(own);
      const count = cells.length < length ? 1 : length;
      const chosen = gen(fc.subarray, upTo(cells.length), { minLength: count, maxLength: count });
      const marks = cells.map((_, i) => chosen.includes(i));
      const lists = own.map((_, d) => chosen.map((i) => cells[i][d]));
      items.push({ spec: () => sw.tensor(marks, { shape: own }), shape: [count], lists });
    }
  }
  return { shape, items };
});

/** NumPy's rules, cell by cell: the result's shape, and the index into the input for each of its cells. */
function model(items: Item[]) {
  const arrays = items.filter((item) => item.shape);
  const rank = Math.max(0, ...arrays.map(({ shape }) => shape.length));
  const joint = upTo(rank).map((d) => arrays.map(({ shape }) => shape.at(d - rank) ?? 1).find((n) => n !== 1) ?? 1);
  const first = items.indexOf(arrays[0]);
  const areAdjacent = items.indexOf(arrays.at(-1)) - first < arrays.length;
  const place = areAdjacent ? items.slice(0, Math.max(first, 0)).filter((item) => item.line).length : 0;
  const sizes = items.flatMap(({ line }) => (line ? [line.length] : []));
  const source = (cell: number[]) => {
    const along = cell.toSpliced(place, rank);
    return items.flatMap(({ line, isNew, shape, lists = [] }) => {
      if (line) return [line[along.shift()]].slice(isNew ? 1 : 0);
      const flat = shape?.reduce((at, size, d) => at * size + (cell[place + rank - shape.length + d] % size), 0);
      return lists.map((list) => list[flat]);
    });
  };
  return { shape: sizes.toSpliced(place, 0, ...joint), source };
}

const specsOf = (items: Item[]) => items.map(({ spec }) => spec()).filter((spec) => spec !== undefined);
const input = (shape: number[], dense: boolean) =>
  shape.length === 0 ? sw.tensor(1) : dense ? numbered(shape).contiguous() : numbered(shape);

describe.each(BACKENDS)("on %s", (backend) => {
  beforeAll(() => sw.setBackend(backend));

  test("index and indexAsync read the cells that NumPy's rules name", async () => {
    const property = fc.asyncProperty(subscripts, fc.boolean(), async ({ shape, items }, dense) => {
      const [x, specs, wanted] = [input(shape, dense), specsOf(items), model(items)];
      const result = x.index(...specs);
      for (const each of [result, await x.indexAsync(...specs)]) {
        expectCells(each, wanted.shape, (cell) => x.get(...wanted.source(cell)));
      }
      expect(result.storage === x.storage).toBe(specs.every((spec) => spec === null || typeof spec !== "object"));
    });
    await fc.assert(property, SEEDED);
  });

  test("indexPut and indexPut_ write those cells, and gradients go back through them", () => {
    const choices = fc.record({ dense: fc.boolean(), accumulate: fc.boolean(), kept: fc.nat(3), plain: fc.nat(3) });
    const property = fc.property(subscripts, choices, ({ shape, items }, { dense, accumulate, kept, plain }) => {
      const [x, specs, wanted] = [input(shape, dense), specsOf(items), model(items)];
      const own = wanted.shape.slice(kept);
      const values = plain ? sw.arange(100, 100 + countOf(own)).view(own) : sw.tensor(50);
      const expected = new Map(indicesOf(shape).map((cell) => [`${cell}`, x.get(...cell)]));
      const times = new Map<string, number>();
      for (const cell of indicesOf(wanted.shape)) {
        const key = `${wanted.source(cell)}`;
        expected.set(key, (accumulate ? expected.get(key) : 0) + values.expand(wanted.shape).get(...cell));
        times.set(key, (times.get(key) ?? 0) + 1);
      }
      const slope = sw.grad((at) => at.index(...specs).sum())(x);
      expectCells(slope, shape, (cell) => times.get(`${cell}`) ?? 0);
      // Which of several stores wins is tested apart.
      if (!accumulate && plain && [...times.values()].some((count) => count > 1)) return;
      const given = plain ? values : 50;
      for (const result of [x.indexPut(specs, given, { accumulate }), x.indexPut_(specs, given, { accumulate })]) {
        expectCells(result, shape, (cell) => expected.get(`${cell}`));
      }
    });
    fc.assert(property, SEEDED);
  });

  test("the shapes are NumPy's where PyTorch's differ", () => {
    const x = sw.zeros([2, 3, 4]);
    expect(x.index(0, ":", [1, 2]).shape).toEqual([2, 3]);
    expect(x.index(":", [0, 1, 2, 0, 1], "...", [1]).shape).toEqual([5, 2]);
    expect(
      sw
        .tensor([10, 20])
        .index(new Uint8Array([1, 1, 0]))
        .toArray(),
    ).toEqual([20, 20, 10]);
  });

  test("a write reads its inputs first, and the last store wins", () => {
    const x = sw.arange(4, { dtype: "int32" });
    expect(x.indexPut_([[3, 0, 1, 2]], x).toArray()).toEqual([1, 2, 3, 0]);
    expect(x.indexPut_([x], [9, 8, 7, 6]).toArray()).toEqual([6, 9, 8, 7]);
    expect(x.indexPut_([[1, 1]], [[[4, 5]]]).toArray()).toEqual([6, 5, 8, 7]);
    expect(x.indexPut_([x.gt(6)], x.slice(":2")).toArray()).toEqual([6, 5, 6, 5]);
  });

  test("arrays take one kernel", async () => {
    const [x, at] = [sw.zeros([4, 5, 6]), sw.tensor([[1], [3]], { dtype: "int32" })];
    expect((await sw.profile(() => x.index(at, "::2", at.T))).kernels).toHaveLength(1);
    const mask = x.select(2, 0).eq(0);
    expect((await sw.profile(() => x.indexPut_([mask], 1))).kernels).toHaveLength(1);
  });

  test("a write under a lone mask can be compiled, whatever its marks", () => {
    const put = sw.compile((x, mask, values) => x.indexPut([":", mask], values));
    const [x, values] = [sw.zeros([1, 3]), sw.tensor([5, 6])];
    expect(put(x, sw.tensor([true, false, true]), values).toArray()).toEqual([[5, 0, 6]]);
    expect(put(x, sw.tensor([false, true, true]), values).toArray()).toEqual([[0, 5, 6]]);
    expect(() => put(x, sw.tensor([true, true, true]), values)).toThrow("2 values");
    expect(() => sw.vmap((y) => y.index(y.gt(0)))(x)).toThrow("cannot read a mask");
  });

  test("calls that are replayed or compiled see new indices and marks", () => {
    const x = sw.arange(6);
    const all = (y: sw.Tensor, at: sw.Tensor) => {
      const mask = y.eq(at);
      const written = y.clone().indexPut_([at], -1).indexPut_([mask], 8, { accumulate: true });
      return sw.cat([y.index(at), y.index(mask), y.indexPut([mask], 9), written]);
    };
    for (const fn of [all, sw.compile(all)]) {
      for (let i = 0; i < 200; i++) {
        const k = i % 6;
        const found = fn(x, sw.tensor([k], { dtype: "int32" })).toArray();
        expect(found).toEqual([k, k, ...upTo(6).with(k, 9), ...upTo(6).with(k, 7)]);
      }
    }
    const [target, at] = [sw.zeros([3]), sw.zeros([2], { dtype: "int32" })];
    for (let i = 0; i < 200; i++) expect(target.indexPut_([at], 1, { accumulate: true })).toBe(target);
    expectRefusal("indexPut_", () => target.indexPut_([at.set(1, 3)], 1, { accumulate: true }), "out of range");
    expect(target.toArray()).toEqual([400, 0, 0]);
  });

  test("a refused write changes nothing, compiled or not", () => {
    const x = sw.zeros([2, 3]);
    const writes = [
      (y) =>
        y.indexPut_(
          [
            [0, 1],
            [0, 3],
          ],
          1,
        ),
      (y) => y.indexPut_([[0, -3]], 1),
      (y) => y.indexPut_([y.eq(0)], sw.ones([5])),
      (y) => y.indexPut_([y.eq(0)], sw.ones([0])),
    ];
    for (const write of writes.flatMap((each) => [each, sw.compile(each)])) {
      expect(() => write(x)).toThrow(sw.TensorError);
      expect(x.sum().item()).toBe(0);
    }
  });

  test("refusals name the cause", async () => {
    const x = sw.zeros([2, 3]);
    expectRefusal("index", () => x.index([0, 1], [2n ** 32n, 0n]), "out of range", "[2, 3]");
    expectRefusal("index", () => x.index([0, 1], [0, 1, 2]), "broadcast");
    expectRefusal("index", () => x.index([true, false, true]), "mask of shape [3]", "[2]");
    expectRefusal("index", () => x.index([0.5]), "whole numbers");
    expectRefusal("index", () => x.index(sw.tensor([0])), "astype");
    expectRefusal("index", () => x.index(0, 0, [0]), "at most one for each dim");
    expectRefusal("index", () => x.index(undefined, 0), "not a slice");
    expectRefusal("indexPut", () => sw.zeros([0]).indexPut([[0]], 1), "empty");
    expectRefusal("indexPut", () => x.indexPut([[0]], sw.ones([2])), "do not broadcast to [1, 3]");
    expectRefusal("indexPut", () => x.astype("int32").indexPut([0], sw.ones([])), "float32");
    expectRefusal("indexPut_", () => x.indexPut_(0, 1), "specs must be an array");
    expectRefusal("indexPut_", () => x.expand([2, 2, 3]).indexPut_([[0]], 1), "overlap");
    expectRefusal(
      "indexPut_",
      () =>
        x
          .clone()
          .requiresGrad_()
          .indexPut_([[0]], 1),
      "leaf",
    );
    await expect(x.indexAsync([5])).rejects.toMatchObject({ operation: "indexAsync" });
  });

  test("unique agrees with a count by hand, of cells and of rows", async () => {
    const tables = fc
      .nat(3)
      .chain((n) => fc.array(fc.array(fc.nat(2), { minLength: n, maxLength: n }), { minLength: 1 }));
    const property = fc.asyncProperty(tables, async (rows) => {
      const x = sw.tensor(rows);
      for (const [items, found] of [
        [rows.flat(), await x.unique()],
        [rows, await x.unique(0)],
        [rows, await x.T.unique(-1).then((result) => ({ ...result, values: result.values.T }))],
      ]) {
        const keys = items.map(String);
        const distinct = [...new Set(keys)].sort();
        expect(found.values.toArray().map(String)).toEqual(distinct);
        expect(found.inverse.flatten().toArray()).toEqual(keys.map((key) => distinct.indexOf(key)));
        expect(found.counts.toArray()).toEqual(distinct.map((key) => keys.filter((other) => other === key).length));
        expect(found.indices.toArray()).toEqual(distinct.map((key) => keys.indexOf(key)));
      }
    });
    await fc.assert(property, { ...SEEDED, numRuns: 40 });
    const { values, counts, inverse } = await sw
      .tensor([
        [NaN, 0],
        [-0, NaN],
      ])
      .unique();
    expect([values.toArray(), counts.toArray(), inverse.shape]).toEqual([
      [0, NaN, NaN],
      [2, 1, 1],
      [2, 2],
    ]);
  });

  test.each([
    ["bool", 0, 2],
    ["int8", -128, 128],
    ["int32", -9000, 9000],
    ["int32", -(2 ** 31), 2 ** 31 - 1],
    ["int64", 2 ** 40, 2 ** 40 + 5000],
  ])("unique of many %s from %d to %d agrees with that of the same floats", async (dtype, low, high) => {
    const floats = sw
      .rand([128, 256], { dtype: "float64", seed: 1 })
      .mul(high - low)
      .add(low)
      .floor().T;
    const [found, wanted] = [await floats.astype(dtype).unique(), await floats.unique()];
    expect(found.values.dtype).toBe(dtype);
    expect(found.values.astype("float64").equal(wanted.values)).toBe(true);
    for (const name of ["inverse", "counts", "indices"]) {
      expect([found[name].dtype, found[name].equal(wanted[name])]).toEqual(["int32", true]);
    }
  });
});

test("an asynchronous backend takes the values at the call, and keeps nothing", async () => {
  const plugin = memoryPlugin(contract);
  sw.registerBackend(plugin);
  await sw.setBackend(plugin.name);
  const [picked, distinct] = sw.scope(() => {
    const x = sw.arange(6).view([2, 3]);
    const mask = x.gt(3);
    expectRefusal("index", () => x.index(mask), "indexAsync");
    expectRefusal("indexPut", () => x.indexPut([[true, false], [0]], 1), "nonzero");
    const promises = [x.indexAsync(mask), x.indexPut_([mask], [1, 0]).unique()];
    for (const each of [x, mask]) each.zero_();
    return promises;
  });
  const results = [await picked, ...Object.values(await distinct)];
  const values = await Promise.all(results.map(async (each) => [...(await each.data())]));
  expect(values).toEqual([
    [4, 5],
    [0, 1, 2, 3],
    [0, 1, 2, 3, 1, 0],
    [2, 2, 1, 1],
    [0, 1, 2, 3],
  ]);
  for (const each of results) each.dispose();
  await sw.synchronize();
  expect(plugin.live.size).toBe(0);
});
