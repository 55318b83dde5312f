// The kernels of webgpu. Each length compiles a shader, so these are chosen to reach every butterfly and every path.

import { beforeAll, expect, it } from "vitest";
import { complexToComplex, realToHalf } from "../../src/fft/transforms.js";
import type { Tensor } from "../../src/index.js";
import * as sw from "../../src/index.js";
import { describeOn } from "../webgpu/drivers.js";
import { expectLikeDft, KINDS } from "./on-gpu.js";

/** The same values, column-major, with gaps, and backwards along the first dim. */
function scattered(x: Tensor) {
  const order = x.shape.map((_, d) => x.ndim - 1 - d);
  const room = sw.zeros([...x.shape.toReversed(), 2]);
  return room.select(-1, 1).permute(order).slice("::-1").copy_(x);
}

describeOn("lavapipe", "Fourier transforms", () => {
  beforeAll(() => sw.setBackend("webgpu"));

  it.each([1, 13 * 12, 14 * 11 * 5, 4096])("takes complex rows of %i", (n) =>
    expectLikeDft("complex", { shape: [3, n], inverse: n % 3 === 0 }),
  );

  it.each([15, 40])("takes real rows of %i, in both directions", async (n) => {
    for (const kind of ["toHalf", "fromHalf"] as const) {
      for (const inverse of [false, true]) await expectLikeDft(kind, { shape: [11, n], inverse });
    }
  });

  it.each(KINDS)("takes lengths with a large prime factor: %s", async (kind) => {
    for (const n of [17, 34, 38]) await expectLikeDft(kind, { shape: [5, n], inverse: n !== 38 });
  });

  it("fills whole tiles with many short rows, and leaves the last one short", async () => {
    await expectLikeDft("complex", { shape: [2201, 30] });
    await expectLikeDft("toHalf", { shape: [2, 64, 1031], dims: [1] });
  });

  it("takes several dims of a scattered view", () =>
    expectLikeDft("fromHalf", { shape: [4, 3, 6], dims: [2, 0], arrange: scattered }));

  it.each([
    ["fromHalf", [12000, 3], 0],
    ["toHalf", [2, 2 * 2053], 1],
    ["complex", [2 ** 18 + 2 ** 16], 0],
  ] as const)("takes long rows in several passes: %s of %j", (kind, shape, dim) =>
    expectLikeDft(kind, { shape: [...shape], dims: [dim] }),
  );

  it("gives real bins no imaginary part, and keeps a NaN to its own row", async () => {
    const x = sw.randn([11, 40], { seed: 1 });
    x.index(3, 5).fill_(Number.NaN);
    const planes = realToHalf(x, [1], { inverse: true, scale: 1 });
    expect([...(await planes.index(1, ":", "::20").data())]).toEqual(new Array(22).fill(0));
    expect([...(await planes.isnan().any([0, 2]).data())]).toEqual([0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0]);
  });

  it("keeps the data on the device", async () => {
    const planes = sw.ones([2, 3, 6]);
    const { kernels } = await sw.profile(() => complexToComplex(planes, [1], { inverse: false, scale: 1 }));
    expect(kernels.map(({ kind, fallback }) => [kind, fallback])).toEqual([["routine", false]]);
  });
});
