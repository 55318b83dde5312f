// Each shader of a product against the cpu backend, with the dispatches and the scratch memory that it takes.

import { afterAll, afterEach, beforeAll, describe, expect, it, vi } from "vitest";
import { findAdapter } from "../../src/backends/gpu/adapter.js";
import { Memory } from "../../src/backends/webgpu/runtime/memory.js";
import { Stream } from "../../src/backends/webgpu/runtime/stream.js";
import * as sw from "../../src/index.js";
import { getDevice, startWebgpu } from "../../src/interop/webgpu.js";
import { batched, type Case, convolved, halves, narrowProduct, quantized, resultOn, whole } from "../ops/products.js";

/** Checks `compute`, and gives the code of the shaders that it dispatched and how many buffers it allocated. */
async function check(test: Case, expectedOn = "wasm") {
  const expected = await resultOn(expectedOn, test);
  const inputs = test.inputs("webgpu");
  const spies = [vi.spyOn(Stream.prototype, "dispatch"), vi.spyOn(Memory.prototype, "allocate")] as const;
  const result = test.run(...inputs);
  const shaders = spies[0].mock.calls.map(([{ pipeline }]) => pipeline.source.code);
  const buffers = spies[1].mock.calls.length;
  vi.restoreAllMocks();
  const actual = Array.from(await result.data(), (value) => Number(value) + 0);
  expect(actual).toHaveLength(expected.length);
  expect(
    actual.findIndex((value, i) => !Object.is(value, expected[i])),
    "the first wrong cell",
  ).toBe(-1);
  return { shaders, buffers };
}

/** Checks that `test` takes one dispatch, of a shader that matches `shader`, and no memory but its result's. */
async function checkAlone(test: Case, shader: RegExp, expectedOn?: string) {
  const { shaders, buffers } = await check(test, expectedOn);
  expect({ dispatches: shaders.length, buffers }).toEqual({ dispatches: 1, buffers: 1 });
  expect(shaders[0]).toMatch(shader);
}

const tiles = (height: number, width: number) =>
  new RegExp(`panel0: array<\\w+, ${4 * height}>.*panel1: array<\\w+, ${4 * width}>`, "s");
const [TILES, DOTS, DIRECT, MATRICES] = [/panel0/, /shares/, /cell0/, /subgroupMatrixMultiplyAccumulate/];

/** A batch of products, with each factor lying along k or across it. */
const plain = ([batch, m, n, k]: number[], aAlongK: boolean, bAlongK: boolean, dtype: sw.DType = "float32"): Case => ({
  inputs: (backend) => [
    whole(aAlongK ? [batch, m, k] : [batch, k, m], 1, { backend, dtype }),
    whole(bAlongK ? [batch, n, k] : [batch, k, n], 2, { backend, dtype }),
  ],
  run: (a, b) => (aAlongK ? a : a.transpose(1, 2)).matmul(bAlongK ? b.transpose(1, 2) : b),
});

export function describeProducts() {
  afterEach(() => vi.restoreAllMocks());

  describe("within the default limits", () => {
    beforeAll(() => startWebgpu());
    afterAll(() => sw.closeBackend("webgpu"));

    it.each([
      [[128, 68, 72, 20], true, false, 128, 128],
      [[128, 67, 69, 19], false, true, 128, 128],
      [[128, 35, 69, 19], true, true, 64, 128],
      [[128, 68, 36, 20], false, false, 128, 64],
      [[128, 35, 36, 20], true, true, 64, 64],
    ])("multiplies %j, along k: %s and %s, in tiles of %i by %i", (shape, a, b, height, width) =>
      checkAlone(plain(shape, a, b), tiles(height, width)),
    );

    it("does not drift in the largest tiles", async () => {
      const tenths = sw.full([128, 1, 4096], 0.1).expand([128, 65, 4096]);
      const sums = tenths.matmul(sw.ones([128, 1, 1]).expand([128, 4096, 65]));
      expect(await sums.div(409.6).sub(1).abs().amax().itemAsync()).toBeLessThan(5e-6);
    });

    it.each([
      ["float16", 1, 37, 644, DOTS],
      ["bfloat16", 3, 33, 131, DOTS],
      ["int8", 7, 40, 1100, DOTS],
      ["float32", 2, 35, 260, DOTS],
      ["int8", 21, 35, 44, TILES],
      ["float16", 21, 35, 44, TILES],
    ] as const)("reads a weight of %s where it lies, for [%i, %i, %i]", (dtype, m, n, k, shader) =>
      checkAlone(narrowProduct(dtype, m, n, k), shader, "cpu"),
    );

    it("widens every float16 exactly", () => checkAlone(halves, DOTS, "cpu"));

    it.each([
      [4, 32, 1, 37, 1056, DOTS],
      [8, 64, 3, 6, 64, DOTS],
      [4, 64, 19, 35, 128, TILES],
      [8, 32, 19, 35, 96, TILES],
    ] as const)("reads %i bits in groups of %i where they lie, for [%i, %i, %i]", (bits, group, m, n, k, shader) =>
      checkAlone(quantized(bits, group, m, n, k), shader, "cpu"),
    );

    it.each([
      [[2, 6, 9, 12], [6, 1, 3, 3], { padding: 1, groups: 6 }, DIRECT],
      [[1, 4, 11, 10], [6, 2, 3, 5], { padding: [2, 1], stride: [1, 2], dilation: [2, 1], groups: 2 }, DIRECT],
      [[2, 2, 400], [2, 2, 150], { padding: 3 }, DIRECT],
      [[2, 6, 9, 11], [18, 3, 3, 2], { padding: 1, stride: [2, 1], dilation: [1, 2], groups: 2 }, TILES],
      [[128, 2, 9, 9], [40, 2, 3, 3], { padding: 1 }, tiles(64, 128)],
    ])("convolves %j with %j and %j, and copies no windows", (shape, weight, options, shader) =>
      checkAlone(convolved(shape, weight, options), shader, shape[0] > 2 ? "wasm" : "cpu"),
    );

    it("shares a deep convolution's sums among workgroups", async () => {
      const { shaders } = await check(convolved([1, 130, 4, 4], [9, 130, 3, 3], { padding: 1 }), "cpu");
      expect(shaders).toHaveLength(2);
    });

    it.each([
      ["a convolution", convolved([2, 3, 6, 8], [9, 3, 3, 3], { padding: 1 })],
      ["a depthwise convolution", convolved([2, 3, 6, 8], [3, 1, 3, 3], { padding: 1, groups: 3 })],
      ["a quantized product", quantized(4, 32, 2, 9, 64)],
      ["a narrow product", narrowProduct("int8", 2, 36, 128)],
    ])("compiles %s and the map after it into one dispatch", async (_, { inputs, run }) => {
      const layer = (...given: sw.Tensor[]) =>
        run(...given)
          .mul(2)
          .relu();
      const { shaders } = await check({ inputs, run: sw.compile(layer) }, "cpu");
      expect(shaders).toHaveLength(1);
    });

    it.each([
      ["images", batched(convolved([2, 3, 6, 8], [9, 3, 3, 3], { padding: 1 }), [0]), TILES],
      ["depthwise filters", batched(convolved([2, 3, 6, 8], [3, 1, 3, 3], { padding: 1, groups: 3 }), [1]), DIRECT],
      ["scales", batched(quantized(4, 32, 1, 9, 64), [2]), DOTS],
    ])("takes a batch of %s under vmap", async (_, test, shader) => {
      const { shaders } = await check(test, "cpu");
      expect(shaders).toEqual([expect.stringMatching(shader)]);
    });

    it("multiplies float16 in ordinary tiles", () => checkAlone(plain([1, 35, 70, 20], true, true, "float16"), TILES));
  });

  describe("with 128 threads a workgroup", () => {
    let device: GPUDevice;
    beforeAll(async () => {
      device = await (await findAdapter()).requestDevice();
      const { limits } = device;
      const lowered = new Proxy(limits, {
        get: (_, name: keyof GPUSupportedLimits) =>
          /InvocationsPerWorkgroup|WorkgroupSizeX/.test(name) ? 128 : limits[name],
      });
      Object.defineProperty(device, "limits", { value: lowered });
      await startWebgpu({ device });
    });
    afterAll(async () => {
      await sw.closeBackend("webgpu");
      device.destroy();
    });

    it.each([
      ["tiles", plain([128, 68, 72, 20], true, false)],
      ["dot products", quantized(4, 32, 1, 5, 4096)],
      ["a depthwise convolution", convolved([2, 6, 9, 12], [6, 1, 3, 3], { padding: 1, groups: 6 })],
    ])("runs %s", (_, test) => checkAlone(test, /@workgroup_size\(128\)/));
  });
}

/** For a driver that has subgroup matrices. */
export function describeMatrices() {
  beforeAll(() => startWebgpu({ experimental: true }));
  afterAll(() => sw.closeBackend("webgpu"));

  it.each([
    [[128, 36, 40, 20], true, false],
    [[1, 35, 131, 19], false, true],
  ])("multiplies %j, along k: %s and %s", (shape, a, b) => checkAlone(plain(shape, a, b, "float16"), MATRICES));

  it("shares a long k among workgroups", async () => {
    const { shaders } = await check(plain([1, 33, 33, 1100], true, false, "float16"));
    expect(shaders.map((code) => MATRICES.test(code))).toEqual([true, false]);
  });

  it("convolves", () => checkAlone(convolved([1, 3, 7, 8], [34, 3, 3, 3], { padding: 1 }, "float16"), MATRICES, "cpu"));

  it("falls back on ordinary tiles if the probe does not compile", async () => {
    const device = await (await findAdapter(true)).requestDevice({
      requiredFeatures: [...getDevice().features] as never,
    });
    await sw.closeBackend("webgpu");
    const compile = device.createShaderModule.bind(device);
    device.createShaderModule = ({ code }) => compile({ code: code.replace("subgroupMatrixLoad", "renamed") });
    await startWebgpu({ device });
    await checkAlone(plain([1, 35, 70, 20], true, true, "float16"), tiles(32, 32));
    await sw.synchronize();
  });
}
