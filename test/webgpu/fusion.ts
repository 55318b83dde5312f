// Maps with several outputs and row kernels, on a device with WebGPU's default limits and no optional feature.

import { afterAll, beforeAll, expect, it, vi } from "vitest";
import { findAdapter } from "../../src/backends/gpu/adapter.js";
import * as sw from "../../src/index.js";
import { getDevice, startWebgpu } from "../../src/interop/webgpu.js";
import { expectLoopsAsEager } from "../compile/loops.js";
import { describeRows, driftOf, ONE_ROW_KERNEL, planOfChain } from "../compile/rows.js";

function onPlainDevice() {
  beforeAll(async () => startWebgpu({ device: await (await findAdapter()).requestDevice() }));
  afterAll(() => sw.closeBackend("webgpu"));
}

/** A row in registers and one that is read again, for a driver that is slow to compile barriers. */
export function describeFusionBriefly() {
  onPlainDevice();
  it.each([
    ["softmax", [9, 1000], 1],
    ["logsumexp", [67, 19], 0],
  ])("does %s over %j in one kernel", async (name, shape, dim) => {
    expect(await planOfChain(name, shape, dim)).toEqual(ONE_ROW_KERNEL);
  });
}

export function describeFusion() {
  onPlainDevice();
  describeRows();

  it("does what the kernels do one by one", () =>
    expectLoopsAsEager(sw, 5, [
      [5, 7],
      [90, 100],
      [230, 37],
    ]));

  it.each(["layerNorm", "a chain with results for cells and for rows"])(
    "does %s in one kernel with no temporary",
    async (name) => {
      expect(await planOfChain(name, [19, 67])).toEqual(ONE_ROW_KERNEL);
    },
  );

  it.each([
    ["as vectors", "softmax", [9, 1000], 1],
    ["cell by cell", "logSoftmax", [40, 211], 1],
    ["in one thread", "layerNorm", [3, 2801], 0],
    ["across rows", "softmax", [2, 70, 61], 1],
    ["for several passes", "layerNorm's gradient", [300, 28], 1],
    ["nowhere, if it is too long", "softmax", [9001], 0],
  ])("holds a row %s", async (_, name, shape, dim) => {
    expect(await planOfChain(name, shape, dim)).toEqual(ONE_ROW_KERNEL);
  });

  it("merges six slots of 64 bits within the default workgroup memory", async () => {
    const totals = sw.compile((x: sw.Tensor) =>
      [1, 2, 3, 4, 5, 6, 7].map((k) => x.add(k).sum(1)).reduce((a, b) => a.add(b)),
    );
    const x = sw.full([2, 100], 2 ** 40, { dtype: "int64" });
    expect(await totals(x).toArrayAsync()).toEqual(Array(2).fill(700 * 2 ** 40 + 2800));
  });

  it("does not drift", async () => expect(await driftOf(64, 2 ** 16)).toBeLessThan(2e-6));

  it("takes one dispatch and no copy for softmax, or for a norm on eight buffers", async () => {
    const norm = sw.compile((x: sw.Tensor, ...others: sw.Tensor[]) =>
      others.reduce((y, other) => y.mul(other), x.sub(x.mean(1, { keepdim: true }))),
    );
    const [x, ...others] = Array.from({ length: 7 }, () => sw.ones([64, 512]));
    await sw.synchronize();
    const encoder = getDevice().createCommandEncoder();
    const dispatches = vi.spyOn(Object.getPrototypeOf(encoder.beginComputePass()), "dispatchWorkgroups");
    const copies = vi.spyOn(Object.getPrototypeOf(encoder), "copyBufferToBuffer");
    x.softmax(1);
    norm(x, ...others);
    await sw.synchronize();
    expect([dispatches, copies].map((spy) => spy.mock.calls.length)).toEqual([2, 0]);
    vi.restoreAllMocks();
  });
}
