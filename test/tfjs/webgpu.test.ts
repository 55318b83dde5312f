import type { WebGPUBackend } from "@tensorflow/tfjs-backend-webgpu";
import * as tf from "@tensorflow/tfjs-core";
import { beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import * as sw from "../../src/index.js";
import { fromTfjs, tfjsWebgpu, toTfjs } from "../../src/interop/tfjs.js";
import { startWebgpu } from "../../src/interop/webgpu.js";
import { describeOn } from "../webgpu/drivers.js";
import { describeBackend, engineOf, refusal } from "./shared.js";

const theirs = () => tf.backend() as WebGPUBackend;

/** Counts reads from any GPU until the test ends. */
function watchReads() {
  const spy = vi.spyOn(GPUBuffer.prototype, "mapAsync");
  onTestFinished(() => spy.mockRestore());
  return spy;
}

describeOn("SwiftShader", "tfjs-webgpu", () => {
  describe("kernels", () => describeBackend(tfjsWebgpu));

  describe("on one device", () => {
    beforeAll(async () => {
      await tf.setBackend("webgpu");
      tf.env().set("WEBGPU_CPU_FORWARD", false);
      await startWebgpu({ device: theirs().device });
    });

    const pairs = ["webgpu", "tfjs-webgpu"].flatMap((backend) =>
      (["float32", "int32", "bool"] as const).map((dtype) => ({ backend, dtype })),
    );

    it.each(pairs)("passes $dtype to and from $backend without reading it", async ({ backend, dtype }) => {
      const x = sw.tensor([0, 1, 2 ** 24 + 1, 0, -4, 5], { backend, dtype: "int32", shape: [2, 3] }).astype(dtype).T;
      const expected = await x.data();
      const [reads, before] = [watchReads(), theirs().numDataIds()];
      const going = toTfjs(x);
      x.zero_();
      const there = await going;
      const coming = fromTfjs(there, { backend });
      const [back, written] = [await coming, await fromTfjs(there, { backend })];
      written.select(0, 0).fill_(1);
      expect(reads).not.toHaveBeenCalled();
      expect([there.dtype, there.shape, [...(await there.data())]]).toEqual([dtype, [3, 2], [...expected]]);
      expect([back.backend, back.dtype, await back.data()]).toEqual([backend, dtype, expected]);
      expect(reads).toHaveBeenCalled();
      there.dispose();
      expect(theirs().numDataIds()).toBe(before);
    });

    it.each(["webgpu", "tfjs-webgpu", "wasm"])("takes work not yet submitted, from a tidy, to %s", async (backend) => {
      // A sort of int64 holds the queue of tfjs-webgpu back.
      sw.ones([4], { backend }).astype("int64").sort(0);
      const taken: Promise<sw.Tensor>[] = [];
      tf.tidy(() => {
        const integers = tf.neg(tf.tensor([1, 2, 3], [3], "int32"));
        taken.push(fromTfjs(tf.cast(integers, "float32"), { backend }), fromTfjs(tf.tensor([7]), { backend }));
      });
      tf.tidy(() => void tf.fill([3], 9));
      const values = await Promise.all(taken.map(async (x) => (await x).data()));
      expect(values).toEqual([Float32Array.of(-1, -2, -3), Float32Array.of(7)]);
    });

    it.each(["webgpu", "wasm"])("passes complex tensors to and from %s, even out of a tidy", async (backend) => {
      const z = sw.arange(8, { backend }).view([2, 2, 2]).viewAsComplex().T;
      const before = [theirs().numDataIds(), tf.memory().numTensors];
      const there = await toTfjs(z);
      await expect(fromTfjs(there, { dtype: "float32" })).rejects.toThrow(refusal(/complex64/));
      const taken: Promise<sw.Tensor>[] = [];
      tf.tidy(() => void taken.push(fromTfjs(tf.complex(tf.imag(there), tf.neg(tf.real(there))), { backend })));
      const back = await taken[0];
      expect([back.dtype, back.shape, [...(await back.data())]]).toEqual([
        "complex64",
        [2, 2],
        [1, -0, 5, -4, 3, -2, 7, -6],
      ]);
      expect(await there.data()).toEqual(await z.data());
      there.dispose();
      expect([theirs().numDataIds(), tf.memory().numTensors]).toEqual(before);
    });

    it("does not hand a spoiled tensor over", async () => {
      await sw.setBackend("tfjs-webgpu");
      const spoiled = sw.ones([3]).gather(0, sw.tensor([5], { dtype: "int32" }));
      await expect(toTfjs(spoiled)).rejects.toThrow(refusal(/gather/));
      await expect(sw.synchronize()).rejects.toThrow(refusal(/gather/));
    });

    it("draws random numbers in a few dispatches, and submits many calls at once", async () => {
      const dispatches = vi.spyOn(GPUComputePassEncoder.prototype, "dispatchWorkgroups");
      const submits = vi.spyOn(GPUQueue.prototype, "submit");
      onTestFinished(() => void vi.restoreAllMocks());
      const x = sw.rand([400], { seed: 1 });
      // The counter, and then for each quarter its bits, their scaling and a copy.
      expect(dispatches.mock.calls.length).toBeLessThanOrEqual(13);
      for (let i = 0; i < 10; i++) x.mul_(2);
      expect(submits.mock.calls.length).toBeLessThanOrEqual(1);
      expect(await x.data()).toEqual(sw.rand([400], { seed: 1, backend: "cpu" }).mul(1024).dataSync());
    });

    it("spoils all the work of a submit that the GPU drops, and no other", async () => {
      const before = sw.ones([3]).add(1);
      const earlierRead = before.data();
      const bystander = before.mul(3);
      const { setPipeline } = GPUComputePassEncoder.prototype;
      GPUComputePassEncoder.prototype.setPipeline = function (pipeline) {
        setPipeline.call(this, pipeline);
        this.popDebugGroup();
      };
      const culprit = before.add(2);
      GPUComputePassEncoder.prototype.setPipeline = setPipeline;
      await expect(sw.synchronize()).rejects.toThrow(refusal(/dropped work/));
      for (const x of [bystander, culprit]) await expect(async () => x.data()).rejects.toThrow(refusal(/dropped work/));
      expect([await earlierRead, await before.sub(1).toArrayAsync()]).toEqual([Float32Array.of(2, 2, 2), [1, 1, 1]]);
    });

    it("does not hoard buffers of sizes that never come again", async () => {
      for (let i = 0; i < 8; i++) sw.scope(() => void sw.empty([2 ** 24 + i]).set(0, 1));
      expect(engineOf("tfjs-webgpu").reservedBytes?.()).toBeLessThan(6 * 2 ** 26);
      expect(await sw.ones([2]).sum().itemAsync()).toBe(2);
    });

    it("forgets the sizes of the buffers that it destroys", async () => {
      const { backend } = engineOf("tfjs-webgpu");
      for (let size = 1; size <= 5000; size++) sw.scope(() => void sw.tensor(new Float32Array(size)));
      await sw.synchronize();
      const pool = (backend as WebGPUBackend).bufferManager as unknown as Record<string, Map<string, unknown>>;
      expect(Math.max(pool.freeBuffers.size, pool.usedBuffers.size)).toBeLessThan(4500);
    });

    it("refuses a buffer past the device's limit at once", () => {
      expect(() => sw.empty([2 ** 30], { dtype: "bool" })).toThrow(refusal(/exceeds this GPU's/));
    });

    it("rejects reads after the device is lost, and then starts on another", async () => {
      const x = sw.ones([2]);
      theirs().device.destroy();
      await theirs().device.lost;
      await expect(async () => x.data()).rejects.toThrow(refusal(/lost/));
      await sw.setBackend("tfjs-webgpu");
      expect(await sw.ones([2]).sum().itemAsync()).toBe(2);
    });
  });
});
