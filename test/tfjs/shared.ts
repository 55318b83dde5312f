// What both backends are held to, beyond `stridewise/testing`, which .ci/tfjs runs in full.

import * as tf from "@tensorflow/tfjs-core";
import { beforeAll, expect, it } from "vitest";
import type { TfjsBackend } from "../../src/backends/tfjs/backend.js";
import { deviceNamed } from "../../src/core/registry.js";
import * as sw from "../../src/index.js";
import type { BackendPlugin } from "../../src/plugin.js";

export const refusal = (pattern: RegExp) =>
  expect.objectContaining({ name: "TensorError", message: expect.stringMatching(pattern) });

export const engineOf = (name: string) => (deviceNamed("test", name).backend as unknown as TfjsBackend).engine;

/** Small whole numbers, so that every sum is exact. */
const whole = (shape: number[], seed = 1) => sw.randint(-3, 4, shape, { seed, dtype: "float32" });

/** Operations that between them take every route through the four kinds. */
const WORK: Record<string, () => sw.Tensor> = {
  "a map with broadcasts": () =>
    whole([9, 1, 7])
      .mul(whole([7, 5], 2).T)
      .abs(),
  "a write through a view": () => {
    const x = whole([12, 12]);
    x.slice("1::2", "::-1").add_(x.slice("::2"));
    return x;
  },
  "a gather": () => whole([20, 9]).indexSelect(0, [3, -1, 0, 3, 7, 7, 12, 1]),
  "a sum of long rows": () => whole([3, 333]).sum(1),
  "a sum of columns": () => whole([30, 11]).sum(0),
  "an argmax with ties": () => whole([2, 131]).argmax(1),
  "an argmin of integers, over two dims in reverse": () => whole([9, 14]).astype("int32").T.flip([0]).argmin(),
  "integer division and shifts": () => {
    const x = sw.randint(-(2 ** 31), 2 ** 31, [150], { seed: 1, dtype: "int32" });
    return x
      .div(-7, { roundingMode: "floor" })
      .bitwiseXor(x.remainder(1000))
      .bitwiseOr(x.bitwiseRightShift(9))
      .bitwiseLeftShift(1);
  },
  "an integer expression of more tensors than a shader can read": () => {
    const terms = Array.from({ length: 12 }, (_, seed) => whole([11], seed).astype("int32"));
    const combined = sw.compile((all: sw.Tensor[]) => all.reduce((total, term) => total.mul(3).add(term)));
    return combined(terms);
  },
  "random numbers": () => sw.rand([403], { seed: 5 }),
  "a maximum of integers": () => whole([5, 77]).astype("int32").amax(1),
  "a cumsum": () => whole([150, 3]).cumsum(0),
  "a batched product": () =>
    whole([3, 9, 5]).baddbmm(whole([3, 9, 13]), whole([3, 5, 13], 2).transpose(1, 2), { alpha: 2, beta: 3 }),
  "a deep product": () => whole([2, 1100]).mm(whole([1100, 2], 2)),
  "a convolution": () => sw.conv2d(whole([1, 2, 6, 6]), whole([2, 1, 3, 3], 2), { padding: 1, groups: 2 }),
};

export function describeBackend(plugin: BackendPlugin) {
  const { name } = plugin;
  const on = async (backend: string, work: () => sw.Tensor) => {
    await sw.setBackend(backend);
    return sw.scope(() => [work().data()])[0];
  };

  beforeAll(async () => {
    sw.registerBackend(plugin);
    await sw.setBackend(name);
  });

  it("starts without choosing a backend for the application", () => {
    expect(tf.getBackend()).toBeUndefined();
  });

  it.each(Object.keys(WORK))("computes %s, whole and in pieces, and leaves no data behind", async (title) => {
    const expected = await on("cpu", WORK[title]);
    const engine = engineOf(name);
    const { pieceCells } = engine;
    const before = engine.backend.numDataIds();
    expect(await on(name, WORK[title])).toEqual(expected);
    Object.assign(engine, { pieceCells: 100 });
    try {
      expect(await on(name, WORK[title])).toEqual(expected);
    } finally {
      Object.assign(engine, { pieceCells });
    }
    await sw.synchronize();
    expect(engine.backend.numDataIds()).toBeLessThanOrEqual(before);
    expect(tf.engine().state.numTensors).toBe(0);
  });

  it("runs map, reduce, scan and gemm itself, and leaves a dtype that it lacks to the fallback", async () => {
    const routes = async (dtype: sw.DType) => {
      using x = sw.ones([8, 8], { dtype });
      const { result, kernels } = await sw.profile(() => x.add(x).mm(x).cumsum(0).sum());
      expect(await result.itemAsync()).toBe(16 * 36 * 8);
      return kernels.map(({ kind, backend, fallback }) => [kind, backend, fallback]);
    };
    const kinds = ["map", "gemm", "scan", "reduce"];
    expect(await routes("float32")).toEqual(kinds.map((kind) => [kind, name, false]));
    expect(await routes("float64")).toEqual(kinds.map((kind) => [kind, name, true]));
  });

  it("keeps a clone apart from its source, whichever is written", async () => {
    const x = sw.arange(4);
    const [y, z] = [x.clone(), x.clone()];
    x.set(0, 7);
    y.scatter_(0, [1], sw.tensor([8]));
    expect(await Promise.all([x, y, z].map((t) => t.toArrayAsync()))).toEqual([
      [7, 1, 2, 3],
      [0, 8, 2, 3],
      [0, 1, 2, 3],
    ]);
  });

  it("sees a write to the weights between two products", async () => {
    const [x, w] = [sw.ones([1, 2]), sw.ones([2, 2])];
    const first = x.mm(w);
    w.set(0, 0, 5);
    expect([await first.toArrayAsync(), await x.mm(w).toArrayAsync()]).toEqual([[[2, 2]], [[6, 2]]]);
  });

  it("keeps every digit of an int32", async () => {
    const x = sw.tensor([2 ** 24 + 1, 2 ** 31 - 1, -(2 ** 31)], { dtype: "int32" });
    expect(await sw.where(x.gt(2 ** 24), x.flip([0]).add(2), x).toArrayAsync()).toEqual([
      2 - 2 ** 31,
      1 - 2 ** 31,
      -(2 ** 31),
    ]);
  });

  it("finds the first extreme among large integers, zeros of both signs and infinities", async () => {
    const large = sw.tensor([2 ** 31 - 2, 2 ** 31 - 1, 2 ** 31 - 3, 2 ** 31 - 1], { dtype: "int32" });
    const rows = sw.tensor([-1, -0, 0, -Infinity, -Infinity, -Infinity, 1, Infinity, Infinity], { shape: [3, 3] });
    const found = [large.argmax(), large.argmin(), rows.argmax(1), rows.neg().argmin(1)];
    expect(await Promise.all(found.map((x) => x.toArrayAsync()))).toEqual([1, 2, [1, 0, 1], [1, 0, 1]]);
  });

  it("finds a NaN anywhere in a long row", async () => {
    const x = sw.ones([3, 200]);
    for (const [row, column] of [0, 101, 199].entries()) x.set(row, column, NaN);
    expect([await x.amax(1).toArrayAsync(), await x.amin(1).toArrayAsync()].flat()).toEqual(Array(6).fill(NaN));
    expect(await x.argmin(1).toArrayAsync()).toEqual([0, 101, 199]);
  });

  it("does not drift", async () => {
    const count = 300_000;
    const tenths = sw.full([count], 0.1);
    const product = tenths
      .reshape([1, count])
      .expand([2, count])
      .mm(sw.ones([count, 2]));
    for (const total of [tenths.sum(), tenths.cumsum(0).select(0, -1), product.amax()]) {
      expect(Math.abs((await total.itemAsync()) / (count / 10) - 1)).toBeLessThan(1e-5);
    }
  });

  it("keeps a running product finite where a later stretch of it alone would overflow", async () => {
    const factors = sw.cat([sw.full([64], 1 / 2), sw.full([64], 4)]);
    expect(await sw.stack([factors.cumprod(0).select(0, -1), factors.prod()]).toArrayAsync()).toEqual([
      2 ** 64,
      2 ** 64,
    ]);
  });

  it("keeps its digits in gelu's tail, and in logarithms and powers near 1", async () => {
    const results = (backend) => {
      const [far, near] = [
        [-2.4, -2.6, -5, -11],
        [0.99, 1 - 2 ** -20, 1 + 2 ** -12, 1.02],
      ].map((values) => sw.tensor(values, { backend }));
      return sw.cat([far.gelu(), near.log(), near.pow(700.5)]).data();
    };
    const [actual, expected] = await Promise.all([sw.getBackend(), "cpu"].map(results));
    for (const [i, value] of expected.entries()) expect(Math.abs(actual[i] / value - 1)).toBeLessThan(1e-4);
  });

  it("reports an index out of range", async () => {
    const index = sw.tensor([1, 3], { dtype: "int32" });
    await expect(async () => sw.ones([3]).gather(0, index).data()).rejects.toThrow(refusal(/gather.*index/));
    await sw.synchronize().catch(() => {});
  });

  it("outlives the application's tidy", async () => {
    const x = sw.ones([3]);
    let y = x;
    tf.tidy(() => {
      y = x.add(1);
    });
    expect(await y.toArrayAsync()).toEqual([2, 2, 2]);
  });

  it("frees all when it is closed, and starts again", async () => {
    const { backend } = engineOf(name);
    const forgotten = sw.ones([5]).add(1);
    await sw.closeBackend(name);
    expect([backend.numDataIds(), forgotten.backend]).toEqual([0, name]);
    await sw.setBackend(name);
    expect(await sw.ones([2]).sum().itemAsync()).toBe(2);
  });
}
