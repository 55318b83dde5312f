// The backend's dealings with its device: batching, memory, limits, errors, loss, and buffers that it shares.

import { afterEach, beforeEach, describe, expect, it } from "vitest";
import { gpt2 } from "../../bench/workloads/gpt2.js";
import { findAdapter, requestDevice } from "../../src/backends/gpu/adapter.js";
import { TENSOR_USAGE } from "../../src/backends/webgpu/runtime/pool.js";
import * as sw from "../../src/index.js";
import { fromGPUBuffer, getDevice, startWebgpu, toGPUBuffer } from "../../src/interop/webgpu.js";
import * as nn from "../../src/nn/index.js";
import { allowFinalizers } from "../support/finalizers.js";
import { expectRefusal } from "../support/refusal.js";

const MIB = 2 ** 20;

/** Counts the calls of one method of `target` from now on. */
function countCalls<T extends object>(target: T, name: keyof T, tally = { calls: 0 }) {
  const original = target[name] as (...args: unknown[]) => unknown;
  const value = (...args: unknown[]) => {
    tally.calls++;
    return original.apply(target, args);
  };
  Object.defineProperty(target, name, { value });
  return tally;
}

/** Counts the dispatches on `device` from now on. */
function countDispatches(device: GPUDevice) {
  const tally = { calls: 0 };
  const createEncoder = device.createCommandEncoder.bind(device);
  const value = () => {
    const encoder = createEncoder();
    const begin = encoder.beginComputePass.bind(encoder);
    const beginCounted = () => {
      const pass = begin();
      countCalls(pass, "dispatchWorkgroups", tally);
      return pass;
    };
    return Object.defineProperty(encoder, "beginComputePass", { value: beginCounted });
  };
  Object.defineProperty(device, "createCommandEncoder", { value });
  return tally;
}

/** Starts the backend again, on a device that claims to have `limits`. */
async function restartWith(limits: Record<string, number>) {
  await sw.closeBackend("webgpu");
  const device = await requestDevice(await findAdapter());
  const value = new Proxy(limits, { get: (_, name: string) => limits[name] ?? Reflect.get(actual, name) });
  const actual = device.limits;
  await startWebgpu({ device: Object.defineProperty(device, "limits", { value }) });
}

/** Passes the code of each shader through `rewrite` from now on, and counts those that it changes. */
function rewriteShaders(rewrite: (code: string) => string) {
  const device = getDevice();
  const create = device.createShaderModule.bind(device);
  const tally = { changed: 0 };
  const value = ({ code }: { code: string }) => {
    tally.changed += Number(rewrite(code) !== code);
    return create({ code: rewrite(code) });
  };
  Object.defineProperty(device, "createShaderModule", { value });
  return tally;
}

function bufferOf(values: Float32Array<ArrayBuffer> | Uint8Array<ArrayBuffer>) {
  const buffer = getDevice().createBuffer({ size: values.byteLength, usage: TENSOR_USAGE });
  getDevice().queue.writeBuffer(buffer, 0, values);
  return buffer;
}

export function describeDevice() {
  beforeEach(() => startWebgpu());
  afterEach(() => sw.closeBackend("webgpu"));

  describe("work", () => {
    it("goes in few submits, on reused buffers and pipelines that compile in the background", async () => {
      const device = getDevice();
      const submits = countCalls(device.queue, "submit");
      const names = ["createBuffer", "createComputePipeline", "createComputePipelineAsync"] as const;
      const [buffers, blocking, background] = names.map((name) => countCalls(device, name));
      const total = sw.zeros([100]);
      for (let step = 0; step < 500; step++) sw.scope(() => void total.add_(sw.full([100], step)));
      expect(await total.select(0, 99).itemAsync()).toBe((499 * 500) / 2);
      expect(submits.calls).toBeLessThan(10);
      expect(buffers.calls).toBeLessThan(5);
      expect([blocking.calls, background.calls]).toEqual([0, 3]);
    });

    it("takes small uploads along in the same submits, and large ones in their turn", async () => {
      const submits = countCalls(getDevice().queue, "submit");
      const addSteps = (length: number) => {
        const total = sw.zeros([length]);
        for (let step = 0; step < 300; step++) {
          sw.scope(() => void total.add_(sw.tensor(new Float32Array(length).fill(step))));
        }
        return total.data();
      };
      expect(new Set(await addSteps(100))).toEqual(new Set([(299 * 300) / 2]));
      expect(submits.calls).toBeLessThan(10);
      expect(new Set(await addSteps(2000))).toEqual(new Set([(299 * 300) / 2]));
    });

    it("replays a GPT-2 token in nine dispatches a layer, and makes nothing for it", async () => {
      const device = getDevice();
      const token = gpt2("token", { layers: 4, heads: 4, vocabulary: 100, context: 256, cached: true });
      const inputs = token.inputs.map(({ shape, dtype }) => sw.empty(shape, { dtype }));
      // The work is dropped, since only its amount matters here.
      let submits = 0;
      Object.defineProperty(device.queue, "submit", { value: () => void submits++ });
      const [blocking, background] = [
        countCalls(device, "createComputePipeline"),
        countCalls(device, "createComputePipelineAsync"),
      ];
      const step = sw.compile((...tensors: sw.Tensor[]) =>
        token.stridewise.compiled({ ...sw, nn } as never, ...(tensors as never[])),
      );
      const run = () => sw.scope(() => void step(...inputs));
      run();
      // All of its shaders are compiling by the time that the call returns.
      const started = background.calls;
      await sw.synchronize();
      run();
      await sw.synchronize();
      expect([blocking.calls, background.calls]).toEqual([0, started]);
      expect(started).toBeGreaterThan(5);

      const made = (["createBuffer", "createBindGroup"] as const).map((name) => countCalls(device, name));
      const dispatches = countDispatches(device);
      submits = 0;
      run();
      expect(submits, "submits before the call returns").toBe(1);
      await sw.synchronize();
      // Attention takes two, because it splits the keys among workgroups and merges their results.
      // Besides the layers: the embedding, the valid length, the last norm, the logits and their argmax.
      expect(dispatches.calls).toBe(9 * 4 + 5);
      expect(made.map(({ calls }) => calls)).toEqual([0, 0]);
    });

    it("uploads a large array with no copy, and never sees what is written to one later", async () => {
      const { queue } = getDevice();
      const [writeBuffer, sources] = [queue.writeBuffer.bind(queue), new Set<unknown>()];
      const value = (...args: Parameters<typeof writeBuffer>) => {
        sources.add((args[2] as Uint8Array).buffer);
        writeBuffer(...args);
      };
      Object.defineProperty(queue, "writeBuffer", { value });
      // The later ones are uploaded while the first sum's shaders compile.
      const arrays = [50_000, 50_000, 10].map((length) => new Float32Array(length).fill(1));
      const sums = arrays.map((array) => {
        const x = sw.tensor(array);
        array.fill(0);
        return x.sum().itemAsync();
      });
      expect(await Promise.all(sums)).toEqual([50_000, 50_000, 10]);
      expect(sources.has(arrays[0].buffer)).toBe(true);
    });

    it("spreads long kernels over several submits, each of which a watchdog times", async () => {
      const long = sw.ones([1]).expand([2 ** 30]);
      await sw.synchronize();
      // The work is dropped, since a software driver would take minutes over it.
      let submits = 0;
      Object.defineProperty(getDevice().queue, "submit", { value: () => void submits++ });
      for (let step = 0; step < 20; step++) long.sum();
      await sw.synchronize();
      expect(submits).toBeGreaterThanOrEqual(10);
    });

    it("cuts one kernel that is too long for a watchdog into submits of its own", async () => {
      const long = sw.ones([2 ** 15]).expand([2 ** 15, 2 ** 15]);
      const chain = sw.compile((x: sw.Tensor) => x.add(x.T).sin().exp().tanh().erf().sum());
      await sw.synchronize();
      let submits = 0;
      Object.defineProperty(getDevice().queue, "submit", { value: () => void submits++ });
      chain(long);
      await sw.synchronize();
      expect(submits).toBeGreaterThanOrEqual(4);
    });

    it("does not pile up buffers in a loop that alternates sizes ahead of the GPU", async () => {
      const buffers = countCalls(getDevice(), "createBuffer");
      // The pool lets buffers go only once it has heard that earlier ones have drained, and that news comes in any order.
      const { queue } = getDevice();
      const [whenDone, news] = [queue.onSubmittedWorkDone.bind(queue), [] as Promise<void>[]];
      Object.defineProperty(queue, "onSubmittedWorkDone", { value: () => news[news.push(whenDone()) - 1] });
      const take = (mebibytes: number) => sw.scope(() => void sw.empty([(mebibytes * MIB) / 4]));
      for (let step = 0; step < 10; step++) [40, 56].forEach(take);
      expect(buffers.calls).toBeLessThan(6);
      await sw.synchronize();
      await Promise.all(news);
      take(48);
      expect(sw.memory().reservedBytes).toBeLessThanOrEqual(1.5 * 56 * MIB);
    });

    it("keeps uploads and reads in order on a buffer that is reused", async () => {
      const reads = [1, 2, 3].map((value) => {
        const x = sw.tensor([value, value]);
        const sum = x.sum();
        x.dispose();
        const read = sum.itemAsync();
        sum.fill_(0).dispose();
        return read;
      });
      expect(await Promise.all(reads)).toEqual([2, 4, 6]);
    });

    it("tells each of many launches its own fault", async () => {
      const dividend = sw.tensor([6], { dtype: "int32" });
      const results = Array.from({ length: 300 }, (_, i) => dividend.remainder(dividend.sub(i === 200 ? 6 : 2)));
      const outcomes = await Promise.allSettled(results.map((result) => result.itemAsync()));
      expect([...outcomes.keys()].filter((i) => outcomes[i].status === "rejected")).toEqual([200]);
      await expect(sw.synchronize()).rejects.toThrow(/zero/);
    });

    it("finishes the reads that were asked for before it closes", async () => {
      const read = sw.ones([3]).data();
      await sw.closeBackend("webgpu");
      expect([...(await read)]).toEqual([1, 1, 1]);
    });
  });

  it.each([0.9999997, 1.0000003])("rounds roots correctly on a GPU whose own are %f times the truth", async (error) => {
    const loose = `fn loose_sqrt(x: f32) -> f32 { return sqrt(x) * ${error}; }`;
    rewriteShaders((code) => code.replace(/\bsqrt\(/g, "loose_sqrt(") + loose);
    const squares = Float32Array.from({ length: 6000 }, (_, i) => (i < 2000 ? i * i : 1.04 ** (i - 4000)));
    expect(await sw.tensor(squares).sqrt().data()).toEqual(squares.map(Math.sqrt));
  });

  it.each([0.9999997, 1.0000003])(
    "saturates at exactly 1 on a GPU whose quotients are %f times the truth",
    async (error) => {
      const shaders = rewriteShaders((code) =>
        code.replace("= dividend / divisor;", `= dividend / divisor * ${error};`),
      );
      const x = sw.arange(20, 120);
      expect(new Set(await sw.cat([x.tanh(), x.sigmoid()]).data())).toEqual(new Set([1]));
      expect(shaders.changed).toBe(2);
    },
  );

  describe("tensors that nobody frees", () => {
    it("are reclaimed over 5,000 steps that await", async () => {
      allowFinalizers();
      let peak = 0;
      for (let step = 0; step < 5000; step++) {
        const last = sw.empty([MIB / 4]).select(0, -1);
        last.fill_(step);
        if (step % 10 === 0) expect(await last.itemAsync()).toBe(step);
        peak = Math.max(peak, sw.memory().reservedBytes);
      }
      expect(peak).toBeLessThan(1000 * MIB);
    });

    it("are not looked for in a loop that frees its results", () => {
      const step = () => sw.scope(() => void [70, 70].map((mebibytes) => sw.empty([(mebibytes * MIB) / 4])));
      for (let i = 0; i < 3; i++) step();
      // The collector is prompted by making a large array buffer.
      const { ArrayBuffer: original } = globalThis;
      let prompts = 0;
      globalThis.ArrayBuffer = new Proxy(original, { construct: () => [prompts++] });
      try {
        for (let i = 0; i < 50; i++) step();
      } finally {
        globalThis.ArrayBuffer = original;
      }
      expect(prompts).toBe(0);
    });

    it("do no harm over 5,000 small steps that never await", async () => {
      let x = sw.zeros([256]);
      for (let step = 0; step < 5000; step++) x = x.add(1);
      expect(await x.select(0, 0).itemAsync()).toBe(5000);
    });

    it("end 5,000 large steps that never await with an error that names scope", async () => {
      await sw.closeBackend("webgpu");
      await startWebgpu({ burstBytes: 100 * MIB });
      const run = (step: () => void) => Array.from({ length: 5000 }, step);
      expectRefusal("empty", () => run(() => void sw.empty([MIB / 4])), "scope");
      await sw.synchronize();
      run(() => sw.scope(() => void sw.empty([MIB / 4])));
      expect(sw.memory().reservedBytes).toBeLessThan(110 * MIB);
      await sw.closeBackend("webgpu");
    });
  });

  describe("limits", () => {
    it("refuses float64, however it is asked for", async () => {
      expectRefusal("zeros", () => sw.zeros([2], { dtype: "float64" }), "astype", '"wasm"');
      expectRefusal("tensor", () => sw.tensor(Float64Array.of(1)), "astype", '"wasm"');
      expectRefusal("astype", () => sw.ones([2]).astype("float64"), "astype", '"wasm"');
      await expect(sw.ones([2], { dtype: "float64", backend: "cpu" }).to("webgpu")).rejects.toThrow(/astype.*wasm/);
    });

    it("wraps workgroups that do not fit along one dimension", async () => {
      await restartWith({ maxComputeWorkgroupsPerDimension: 7 });
      const x = sw.ones([41, 1000]).cumsum(1);
      expect(new Set(await x.sum(1).data())).toEqual(new Set([500_500]));
    });

    it("reduces along rows on a device with no subgroups", async () => {
      await sw.closeBackend("webgpu");
      await startWebgpu({ device: await (await findAdapter()).requestDevice() });
      for (const length of [41, 1000, 40_001]) {
        const rows = sw.arange(0, 3 * length, 1, { dtype: "int32" }).view([3, length]);
        const sums = [0, 1, 2].map((row) => row * length ** 2 + (length * (length - 1)) / 2);
        expect(await rows.sum(1).toArrayAsync()).toEqual(sums);
      }
    });

    it("reduces along rows where subgroups are half filled", async () => {
      // Each shader is told that its subgroups have room for twice the threads that they hold.
      const shaders = rewriteShaders((code) =>
        code.replace(/(@builtin\(subgroup_size\)) (\w+)(: u32[^{]*\{)/, "$1 filled$3 let $2 = 2u * filled;"),
      );
      expect(await sw.ones([3, 1000]).sum(1).toArrayAsync()).toEqual([1000, 1000, 1000]);
      expect(await sw.ones([3, 1000]).softmax(1).sum().itemAsync()).toBeCloseTo(3, 4);
      expect(shaders.changed).toBeGreaterThan(0);
    });

    it.each(["float32", "float16"] as const)(
      "adds many rows into a %s tensor whose totals fill several buffers",
      async (dtype) => {
        await restartWith({ maxStorageBufferBindingSize: 4096 });
        const addRows = (backend: string) => {
          const numbers = (count: number, period: number) =>
            Uint8Array.from({ length: count }, (_, i) => (7 * i) % period);
          const table = sw.tensor(numbers(1000, 13), { dtype, backend });
          const terms = sw.tensor(numbers(1000, 11), { dtype, backend }).view([1000, 1]).expand([1000, 9]);
          const index = sw.tensor(numbers(1000, 100), { dtype: "int32", backend });
          table.view([10, 100]).T.narrow(1, 1, 9).indexAdd_(0, index, terms);
          return table.toArrayAsync();
        };
        expect(await addRows("webgpu")).toEqual(await addRows("cpu"));
      },
    );

    it("names the limit that a buffer or a kernel passes", async () => {
      await restartWith({ maxStorageBufferBindingSize: 4096, maxStorageBuffersPerShaderStage: 3 });
      expectRefusal("zeros", () => sw.zeros([1025]), "maxStorageBufferBindingSize", "4096");
      const [small, large] = [100, 1000].map((size) => [1, 2, 3].map((value) => sw.full([size], value)));
      expect(new Set(await small[0].addcmul(small[1], small[2]).data())).toEqual(new Set([7]));
      expectRefusal("addcmul", () => large[0].addcmul(large[1], large[2]), "maxStorageBuffersPerShaderStage");
    });
  });

  describe("failures", () => {
    it("rejects reads of all that a validation error spoiled, and no others", async () => {
      const earlier = sw.tensor([1, 2]);
      await sw.synchronize();
      const buffer = bufferOf(Float32Array.of(5, 6));
      const wrapped = fromGPUBuffer(buffer, [2]);
      buffer.destroy();
      const sum = wrapped.add(earlier);
      await expect(sum.data()).rejects.toThrow(/validation/);
      await expect(sum.mul(2).data()).rejects.toThrow(/validation/);
      await expect(sw.synchronize()).rejects.toThrow(/validation/);
      expect(await earlier.mul(2).toArrayAsync()).toEqual([2, 4]);
      await sw.synchronize();
    });

    it("rejects the read after a lack of memory, and goes on", async () => {
      const device = getDevice();
      const createBuffer = device.createBuffer.bind(device);
      // As when memory runs out: a buffer that is unusable, and an error that comes later.
      const [popErrorScope, errors] = [device.popErrorScope.bind(device), [] as unknown[]];
      const refuse = (descriptor: GPUBufferDescriptor) => {
        const buffer = createBuffer(descriptor);
        if (descriptor.size === MIB) {
          buffer.destroy();
          errors.push({ message: "no room" });
        }
        return buffer;
      };
      const pop = async () => {
        const injected = errors.pop();
        const error = await popErrorScope();
        return injected ?? error;
      };
      Object.defineProperties(device, { createBuffer: { value: refuse }, popErrorScope: { value: pop } });

      const large = sw.ones([MIB / 4]);
      await expect(large.sum().itemAsync()).rejects.toThrow(/out of memory.*scope/s);
      large.dispose();
      expect(await sw.ones([3]).sum().itemAsync()).toBe(3);
      expect(sw.memory().reservedBytes).toBeLessThan(MIB);
    });

    it("rejects each result of a shader that does not compile, and goes on", async () => {
      const x = sw.tensor([1, 2]);
      await sw.synchronize();
      const refuse = () => Promise.reject(new Error("too many registers"));
      Object.defineProperty(getDevice(), "createComputePipelineAsync", { value: refuse, configurable: true });
      await expect(x.neg().data()).rejects.toThrow(/did not compile.*too many registers/);
      Reflect.deleteProperty(getDevice(), "createComputePipelineAsync");
      await expect(x.neg().data()).rejects.toThrow(/did not compile/);
      expect(await x.add(1).toArrayAsync()).toEqual([2, 3]);
    });

    it("tells a loss from a shader that does not compile, on a device that announces none", async () => {
      await sw.closeBackend("webgpu");
      const device = await requestDevice(await findAdapter());
      await startWebgpu({ device: Object.defineProperty(device, "lost", { value: undefined }) });
      const x = sw.ones([3]);
      await sw.synchronize();
      device.destroy();
      // As on Deno.
      const refuse = () => Promise.reject(new Error("Parent device is lost"));
      Object.defineProperty(device, "createComputePipelineAsync", { value: refuse });
      await expect(x.add(1).data()).rejects.toThrow(/device was lost.*setBackend/s);
    });

    it("rejects reads after the device is lost, and starts again", async () => {
      const x = sw.ones([3]);
      await sw.synchronize();
      getDevice().destroy();
      await expect(x.add(1).data()).rejects.toThrow(/lost.*setBackend/s);
      await expect(x.data()).rejects.toThrow(/lost/);
      await sw.setBackend("webgpu");
      expect(await sw.ones([3]).sum().itemAsync()).toBe(3);
      await expect(x.data()).rejects.toThrow(sw.TensorError);
    });
  });

  describe("sharing", () => {
    it("computes on the caller's device, and leaves it and its buffers alive", async () => {
      const device = await requestDevice(await findAdapter());
      await expect(startWebgpu({ device })).rejects.toThrow(/closeBackend/);
      await sw.closeBackend("webgpu");
      await startWebgpu({ device });
      expect(getDevice()).toBe(device);
      const buffer = bufferOf(Float32Array.of(1, 2, 3));
      fromGPUBuffer(buffer, [3]).mul_(2).dispose();
      await sw.closeBackend("webgpu");
      await startWebgpu({ device });
      expect(await fromGPUBuffer(buffer, [3]).toArrayAsync()).toEqual([2, 4, 6]);
    });

    it("keeps its order with the caller's own work on a buffer", async () => {
      const buffer = bufferOf(Float32Array.of(1, 2));
      const x = fromGPUBuffer(buffer, [2]);
      const [doubled, read] = [x.mul(2), x.toArrayAsync()];
      getDevice().queue.writeBuffer(buffer, 0, Float32Array.of(7, 8));
      expect([await doubled.toArrayAsync(), await read, await x.toArrayAsync()].flat()).toEqual([2, 4, 1, 2, 7, 8]);
    });

    it("reads before it writes between two wrappers of one buffer", async () => {
      const values = Float32Array.from({ length: 100_000 }, (_, i) => i);
      const buffer = bufferOf(values);
      const [target, source] = [1, 2].map(() => fromGPUBuffer(buffer, [values.length]));
      const data = await target.copy_(source.flip([0])).data();
      expect(data.findIndex((value, i) => value !== values.at(-1 - i))).toBe(-1);
    });

    it("reaches the last cells of a buffer that ends within a vector, and none after the tensor", async () => {
      const floats = fromGPUBuffer(bufferOf(new Float32Array(10_001).fill(1)), [10_001]);
      expect(await floats.add_(1).sum().itemAsync()).toBe(20_002);
      const buffer = bufferOf(new Uint8Array(10_016).fill(1));
      fromGPUBuffer(buffer, [10_001], { dtype: "uint8" }).zero_();
      expect(await fromGPUBuffer(buffer, [10_016], { dtype: "uint8" }).sum().itemAsync()).toBe(15);
    });

    it("lends a tensor's own buffer, and never gives that to another tensor", async () => {
      const x = sw.arange(4).mul(2);
      const buffer = await toGPUBuffer(x);
      getDevice().queue.writeBuffer(buffer, 4, Float32Array.of(9));
      expect(await x.toArrayAsync()).toEqual([0, 9, 4, 6]);
      x.dispose();
      expect(await toGPUBuffer(sw.zeros([4]))).not.toBe(buffer);
    });

    it("refuses what it cannot share", async () => {
      const op = "fromGPUBuffer";
      expectRefusal(op, () => fromGPUBuffer({} as GPUBuffer, [1]), "a GPUBuffer");
      expectRefusal(op, () => fromGPUBuffer(bufferOf(new Float32Array(2)), [3]), "12 bytes");
      expectRefusal(op, () => fromGPUBuffer(bufferOf(new Float32Array(2)), [1], { dtype: "float64" }), "float64");
      expectRefusal(op, () => fromGPUBuffer(getDevice().createBuffer({ size: 4, usage: 0x80 }), [1]), "COPY_SRC");
      await expect(toGPUBuffer(sw.ones([1], { backend: "cpu" }))).rejects.toThrow(/to\("webgpu"\)/);
      await expect(toGPUBuffer(sw.ones([1]).indexSelect(0, sw.tensor([5], { dtype: "int32" })))).rejects.toThrow(
        /range/,
      );
    });
  });
}
