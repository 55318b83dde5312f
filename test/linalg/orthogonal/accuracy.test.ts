// QR, eigh and the SVD, held to LAPACK's ratios on hard matrices, at the sizes where their code changes course.

import { beforeAll, describe, expect, it } from "vitest";
import * as sw from "../../../src/index.js";
import { eigh, eigvalsh, qr, svd, svdvals } from "../../../src/linalg/index.js";
import { describeOn } from "../../webgpu/drivers.js";
import type { Float } from "./ratios.js";
import { batchOf, checkEigh, checkQr, checkSvd, KINDS } from "./ratios.js";

const ALL = Object.keys(KINDS);
const DTYPES: Float[] = ["float32", "float64"];
const around = (...edges: number[]) => edges.flatMap((edge) => [edge - 1, edge, edge + 1]);
const squares = (sides: number[]) => sides.map((n) => [n, n]);

async function checkAll(kinds: string[], [m, n]: number[], dtype: Float, isComplete = false) {
  const a = batchOf(kinds, m, n, dtype);
  await checkQr(a, isComplete ? "complete" : "reduced");
  await checkSvd(a, isComplete);
  if (m === n) await checkEigh(a);
}

/** A matrix that is not finite gives NaN, and leaves its neighbours in the batch as they would be alone. */
async function checkNotFinite(n: number) {
  const a = sw.randn([4, n, n], { seed: n });
  const spoiled = a.indexPut([1, n - 1, 0], NaN).indexPut([2, 0, 0], Infinity);
  for (const factor of [eigh, svd, qr]) {
    const clean = factor(a);
    for (const [name, result] of Object.entries(factor(spoiled))) {
      const [got, want] = [await result.toArrayAsync(), await clean[name].toArrayAsync()];
      expect([got[0], got[3]], name).toEqual([want[0], want[3]]);
      for (const item of [1, 2])
        expect(got[item].flat()[factor === qr ? "some" : "every"](Number.isNaN), name).toBe(true);
    }
  }
}

describe.each(DTYPES)("wasm in %s", (dtype) => {
  beforeAll(() => sw.setBackend("wasm"));

  // Lanes take sides up to 8. Panels have 16 columns, and blocks 32. The reductions have one reflector less than
  // columns.
  const sides = [1, 2, 3, 8, 9, ...around(16, 32, 48, 64), 34, 66];
  const oblong = [
    [5, 3],
    [2, 7],
    [9, 1],
    [1, 20],
    [9, 8],
    [40, 17],
    [33, 70],
    [130, 65],
  ];
  it.each([...squares(sides), ...oblong])("factors %i × %i", (m, n) => checkAll(ALL, [m, n], dtype));
  it.each(oblong)("completes the factors of %i × %i", (m, n) => checkAll(ALL, [m, n], dtype, true));

  it("factors around the change to blocks of 64", () =>
    checkAll(["geometric values"], dtype === "float32" ? [460, 449] : [402, 402], dtype));
  it("factors 700 × 700 alike on one thread and on several", async () => {
    const a = batchOf(["random"], 700, 700, dtype);
    const values = () => [eigvalsh(a), svdvals(a)].map((x) => x.toArray());
    sw.configure({ threads: 1 });
    const alone = values();
    sw.configure({ threads: 3 });
    expect(values()).toEqual(alone);
    sw.configure({ threads: undefined });
  });
  it.each([8192, 8193])("factors %i rows, around the tallest panel", (m) =>
    checkAll(["random", "ones"], [m, 19], dtype),
  );
});

describe("wasm", () => {
  beforeAll(() => sw.setBackend("wasm"));

  it.each([3, 20])("keeps what is not finite to its own matrix of side %i", checkNotFinite);

  it("factors 1000 × 1000", () => checkAll(["random"], [1000, 1000], "float32"));

  it("factors a batch whose rotations fill several logs", () =>
    checkAll(Array(150).fill("random"), [20, 20], "float32"));

  it("does not drift along a million rows", () => {
    const { R } = qr(sw.full([1_000_000, 1], 0.1));
    expect(Math.abs(R.item())).toBeCloseTo(100, 3);
  });

  it.each([4, 40])("gives each column of %i rows its own scale in QR", (m) => {
    const [a, scales] = [sw.randn([m, 3], { seed: 1 }), sw.tensor([2 ** 120, 2 ** -110, 1])];
    const [plain, scaled] = [qr(a), qr(a.mul(scales))];
    expect(scaled.Q.allclose(plain.Q, { atol: 1e-6 })).toBe(true);
    expect(scaled.R.div(scales).allclose(plain.R, { atol: 1e-6 })).toBe(true);
  });

  it.each([2, 12])("finds the values of a subnormal matrix of side %i", (n) => {
    const a = sw.full([n, n], 2 ** -140);
    expect(svd(a).S.index(0).item()).toBe(n * 2 ** -140);
    expect(eigh(a).eigenvalues.index(-1).item()).toBe(n * 2 ** -140);
  });
});

describe.each(DTYPES)("cpu in %s", (dtype) => {
  beforeAll(() => sw.setBackend("cpu"));

  it.each([
    [1, 1],
    [2, 2],
    [7, 7],
    [18, 18],
    [12, 5],
    [3, 9],
  ])("factors %i × %i", (m, n) => checkAll(ALL, [m, n], dtype, m < n));
  it("keeps what is not finite to its own matrix", () => checkNotFinite(4));
});

describeOn("lavapipe", "orthogonal factorizations", () => {
  beforeAll(() => sw.setBackend("webgpu"));

  it.each([
    [1, 1],
    [3, 3],
    [32, 32],
    [150, 17],
    [3, 40],
  ])("factors %i × %i on the device", async (m, n) => {
    await checkAll(ALL, [m, n], "float32", m < n);
    const a = sw.ones([m, n]);
    const { kernels } = await sw.profile(() => [qr(a), svd(a), m === n && eigh(a)]);
    expect(kernels.filter(({ fallback }) => fallback)).toEqual([]);
  });

  it.each([
    [70, 66],
    [4096, 16],
    [4097, 3],
  ])("keeps QR of %i × %i on the device", async (m, n) => {
    const a = batchOf(["random", "ones"], m, n, "float32");
    const { kernels } = await sw.profile(() => checkQr(a));
    expect(kernels.filter(({ fallback }) => fallback)).toEqual([]);
  });

  it("sends larger eigh and svd to wasm and back", async () => {
    const a = batchOf(["random"], 33, 33, "float32");
    const { kernels } = await sw.profile(() => Promise.all([checkEigh(a), checkSvd(a)]));
    expect(kernels.filter(({ fallback }) => fallback)).toHaveLength(4);
  });

  it("keeps what is not finite to its own matrix", () => checkNotFinite(3));
});
