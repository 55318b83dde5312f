// The tests of the collectives, for any three backends. They run on the built package.

import * as sw from "stridewise";
import { allReduce, broadcast, gather, scatter } from "stridewise/remote";
import { expect, it } from "vitest";

const valuesOf = (tensors: sw.Tensor[]) => Promise.all(tensors.map((x) => x.toArrayAsync()));

export function testCollectives(group: readonly string[]) {
  it("scatters a strided tensor unevenly, and gathers it anywhere", async () => {
    const x = sw.arange(14, { dtype: "int64" }).view([7, 2]).T;
    for (const source of [x, await x.to(group[1])]) {
      const parts = await scatter(source, group, -1);
      expect(parts.map(({ backend, shape }) => [backend, ...shape])).toEqual([
        [group[0], 2, 3],
        [group[1], 2, 2],
        [group[2], 2, 2],
      ]);
      expect(await valuesOf([await gather(parts, group[2], 1), await gather(parts, "cpu", 1)])).toEqual([
        x.toArray(),
        x.toArray(),
      ]);
    }
  });

  it("copes with fewer cells than workers, and with none", async () => {
    expect(await valuesOf(await scatter(sw.tensor([5]), group))).toEqual([[5], [], []]);
    expect(await valuesOf(await allReduce(await broadcast(sw.tensor(2), group)))).toEqual([6, 6, 6]);
    expect(await valuesOf(await allReduce(await broadcast(sw.zeros([0]), group)))).toEqual([[], [], []]);
  });

  it.each([
    ["sum", [6, -3]],
    ["mean", [2, -1]],
    ["prod", [6, 8]],
    ["max", [3, 2]],
    ["min", [1, -4]],
  ] as const)("reduces by %s", async (op, expected) => {
    const parts = await scatter(sw.tensor([1, -4, 2, 2, 3, -1]), group);
    const totals = await allReduce(parts, { op });
    expect(totals.map(({ backend }) => backend)).toEqual(group);
    expect(await valuesOf(totals)).toEqual([expected, expected, expected]);
  });

  it("moves and reduces complex tensors, but finds no greatest", async () => {
    const z = sw.complex(sw.arange(12), sw.arange(12).flip([0])).view([3, 4]);
    const parts = await scatter(await z.to(group[0]), group);
    expect(await valuesOf([await gather(parts, group[1]), ...(await broadcast(z, group))])).toEqual(
      Array(4).fill(z.toArray()),
    );
    for (const op of ["sum", "mean"] as const)
      expect(await valuesOf(await allReduce(parts, { op }))).toEqual(
        Array(3).fill(z[op](0, { keepdim: true }).toArray()),
      );
    await expect(allReduce(parts, { op: "max" })).rejects.toThrow("[allReduce] it is not defined for complex64");
  });

  it("takes a mean of float16 whose sum would overflow", async () => {
    const parts = await broadcast(sw.full([1], 60_000, { dtype: "float16" }), group);
    expect(await valuesOf(await allReduce(parts, { op: "mean" }))).toEqual([[60_000], [60_000], [60_000]]);
  });

  it("gives all the same bits, over many chunks", async () => {
    const rows = sw.randn([3, 700_001], { seed: 1 });
    const expected = rows.select(0, 0).add(rows.select(0, 1)).add(rows.select(0, 2));
    for (const total of await allReduce(await scatter(rows, group))) {
      expect((await total.to("wasm")).ne(expected).any().item()).toBe(false);
    }
  });

  it("takes the values at the call, even inside a scope, and leaks nothing", async () => {
    const x = sw.ones([4], { backend: group[0] });
    const before = sw.memory().tensors;
    const { copying } = sw.scope(() => ({ copying: broadcast(x, [group[0], ...group]) }));
    x.zero_();
    const copies = await copying;
    const totals = await allReduce(copies);
    copies[0].add_(1);
    expect(await valuesOf([copies[1], totals[3]])).toEqual([
      [1, 1, 1, 1],
      [4, 4, 4, 4],
    ]);
    for (const tensor of [...copies, ...totals]) tensor.dispose();
    expect(sw.memory().tensors).toBe(before);
  });

  it("passes a fault on to the other workers", async () => {
    const index = sw.tensor([9], { dtype: "int32", backend: group[0] });
    const copies = await broadcast(sw.ones([2], { backend: group[0] }).indexSelect(0, index), group);
    for (const copy of copies) await expect(copy.data()).rejects.toThrow("[indexSelect]");
    await expect(sw.synchronize()).rejects.toThrow("[indexSelect]");
  });
}
