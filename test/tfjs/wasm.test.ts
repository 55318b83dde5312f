import * as tf from "@tensorflow/tfjs-core";
import { describe, expect, it, vi } from "vitest";
import * as sw from "../../src/index.js";
import { fromTfjs, tfjsWasm, toTfjs } from "../../src/interop/tfjs.js";
import { describeBackend, engineOf, refusal } from "./shared.js";

describe("tfjs-wasm", () => {
  describeBackend(tfjsWasm);

  it("multiplies a batch of large matrices one by one", () => {
    const [a, b] = [1, 2].map((seed) => sw.randint(-3, 4, [3, 30, 30], { seed, dtype: "float32" }));
    const onCpu = (x: sw.Tensor) => sw.tensor(x.dataSync(), { shape: x.shape, backend: "cpu" });
    expect(a.bmm(b).dataSync()).toEqual(onCpu(a).bmm(onCpu(b)).dataSync());
  });

  it("draws random numbers without the fallback", async () => {
    const { kernels } = await sw.profile(() => sw.randn([8]));
    expect(kernels.map(({ fallback }) => fallback)).toEqual([false]);
  });

  // Both backends cut products alike, and a software GPU would take a minute over these.
  it("cuts products down to what one WebGPU dispatch takes", () => {
    const multiply = vi.spyOn(engineOf("tfjs-wasm"), "multiply");
    const [many, tall] = [sw.ones([70_000, 2, 2]), sw.ones([600_000, 2])];
    const square = many.select(0, 0);
    for (const product of [many.bmm(many.clone()), tall.mm(square), square.mm(tall.T)]) {
      expect(product.dataSync().every((value) => value === 2)).toBe(true);
    }
    const groups = multiply.mock.calls.flatMap(([, , [batch, m, n]]) => [batch, m / 4, n / 4]);
    expect(Math.max(...groups)).toBeLessThanOrEqual(65_535);
    multiply.mockRestore();
  });

  it("does not outrank a backend that the application has but has not yet used", () => {
    tf.registerBackend("own", () => Object.assign(new tf.KernelBackend(), { dispose: () => {} }), 1);
    tf.backend();
    expect(tf.getBackend()).toBe("own");
    expect(sw.ones([2]).sum().item()).toBe(2);
    tf.removeBackend("own");
  });

  it("keeps its data when the application starts the same backend", async () => {
    const x = sw.arange(3);
    await tf.ready();
    expect([tf.getBackend(), tf.tidy(() => tf.add(1, 2).arraySync())]).toEqual(["wasm", 3]);
    expect(x.mul(x).toArray()).toEqual([0, 1, 4]);
  });
});

describe("conversions on the host", () => {
  it.each(["float32", "int32", "bool"] as const)("take a view of %s there and back", async (dtype) => {
    const x = sw.arange(6, { backend: "wasm" }).reshape([2, 3]).astype(dtype).T;
    const theirs = await toTfjs(x);
    expect([theirs.dtype, theirs.shape, [...theirs.dataSync()]]).toEqual([dtype, [3, 2], [...x.dataSync()]]);
    const back = fromTfjs(theirs, { backend: "cpu" });
    theirs.dispose();
    expect([(await back).backend, (await back).dtype, (await back).toArray()]).toEqual(["cpu", dtype, x.toArray()]);
    expect(tf.memory().numTensors).toBe(0);
  });

  it("widen what fits, and refuse the rest by name", async () => {
    const widened = await Promise.all([
      toTfjs(sw.tensor(-3, { dtype: "int8" })),
      toTfjs(sw.tensor([0.5], { dtype: "float16" })),
    ]);
    expect(widened.map((x) => [x.dtype, x.arraySync()])).toEqual([
      ["int32", -3],
      ["float32", [0.5]],
    ]);
    await expect(toTfjs(sw.tensor([1n]))).rejects.toThrow(refusal(/no int64.*astype\("int32"\)/));
    await expect(toTfjs(sw.ones([1], { dtype: "float64" }))).rejects.toThrow(refusal(/no float64/));
    await expect(toTfjs(sw.complex(1, 2))).rejects.toThrow(refusal(/no complex numbers on "wasm"/));
    await expect(fromTfjs(tf.tensor(["a"]))).rejects.toThrow(refusal(/string/));
    await expect(fromTfjs(sw.ones([1]) as never)).rejects.toThrow(refusal(/tensor of TensorFlow.js/));
    tf.dispose(widened);
    await expect(fromTfjs(widened[0])).rejects.toThrow(refusal(/disposed/));
  });

  it("take options, size 0, and any byte for true", async () => {
    const leaf = await fromTfjs(tf.tensor([1, 2], [2], "int32"), { dtype: "float32", requiresGrad: true });
    expect([leaf.dtype, leaf.requiresGrad]).toEqual(["float32", true]);
    expect((await fromTfjs(await toTfjs(sw.zeros([0, 2])))).shape).toEqual([0, 2]);
    expect((await fromTfjs(tf.cast(tf.tensor([0, 7]), "bool"))).dataSync()).toEqual(Uint8Array.of(0, 1));
  });
});

it("tfjs-wasm says so once the application has removed its backend", async () => {
  const x = sw.ones([2]);
  tf.removeBackend("wasm");
  expect(() => x.add(1)).toThrow(refusal(/was removed/));
  await expect(sw.setBackend("tfjs-wasm")).rejects.toThrow(refusal(/register it again/));
  await expect(toTfjs(sw.ones([1], { backend: "cpu" }))).rejects.toThrow(refusal(/no backend ready/));
});
