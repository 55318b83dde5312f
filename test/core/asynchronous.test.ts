// The core on a backend that has only asynchronous memory.

import { afterEach, beforeEach, describe, expect, it, vi } from "vitest";
import * as sw from "../../src/index.js";
import * as contract from "../../src/plugin.js";
import { memoryPlugin } from "../support/memory-plugin.mjs";
import { expectRefusal } from "../support/refusal.js";

const plugin = memoryPlugin(contract);
const backend = await plugin.start();
sw.registerBackend(plugin);
beforeEach(() => sw.setBackend(plugin.name));
afterEach(async () => {
  vi.restoreAllMocks();
  await sw.synchronize();
  await sw.closeBackend(plugin.name);
});

const integers = (...values) => sw.tensor(values, { dtype: "int32" });
const spoiled = () => integers(1, 2).remainder(integers(1, 0));
const FAULT = /^\[remainder\].*zero/;

describe("memory alone", () => {
  it("computes what wasm computes, views and overlapping writes included", async () => {
    const compute = (backend) => {
      const x = sw.arange(16, { backend }).view([4, 4]);
      x.slice("::2", "1:").add_(x.T.slice("2:", ":-1"));
      return x.mm(x.flip(0), { out: x }).cumsum(1).astype("float16").sum(0).resize_([5]).toArrayAsync();
    };
    expect(await compute(plugin.name)).toEqual(await compute("wasm"));
  });

  it("keeps reads, writes and frees in the order of their calls", async () => {
    const values = Float32Array.of(0, 10);
    const x = sw.tensor(values);
    values.fill(NaN);
    const reads = Array.from({ length: 50 }, () => x.add_(1).flip(0).toArrayAsync());
    const moved = x.to("wasm");
    x.zero_().dispose();
    expect(await Promise.all(reads)).toEqual(reads.map((_, i) => [i + 11, i + 1]));
    expect((await moved).toArray()).toEqual([50, 60]);
  });

  it("gets back every buffer that a scope releases", async () => {
    const read = sw.scope(() => ({ data: sw.ones([3, 3]).T.astype("bfloat16").resize_([20]).flip(0).data() }));
    expect((await read.data).reduce((a, b) => a + b)).toBe(9);
    await sw.synchronize();
    expect(plugin.live.size).toBe(0);
  });

  it("names the asynchronous form of each read, and prints no values", () => {
    const x = sw.ones([1]);
    const forms = { dataSync: "data()", item: "itemAsync()", toArray: "toArrayAsync()" };
    for (const [name, form] of Object.entries(forms)) expectRefusal(name, () => x[name](), form);
    expectRefusal("get", () => x.get(0), "itemAsync()");
    expect(`${x}`).toBe("Tensor(float32 [1] on memory-only)");
  });
});

describe("a fault", () => {
  it("marks its result and all that is computed from it, for every read", async () => {
    const [bad, good] = [spoiled(), integers(3, 4)];
    const marked = [bad, bad, bad.flip(0), bad.add(good).sum(), good.clone().copy_(bad), bad.clone().resize_([3])];
    for (const x of marked) await expect(x.data()).rejects.toThrow(FAULT);
    await expect(bad.neg().toArrayAsync()).rejects.toThrow(FAULT);
    await expect(bad.to("cpu")).rejects.toThrow(FAULT);
    expect(await good.add(1).toArrayAsync()).toEqual([4, 5]);
    await expect(sw.synchronize()).rejects.toThrow(FAULT);
  });

  it("rejects the next synchronize, and no later one", async () => {
    spoiled().dispose();
    await expect(sw.synchronize()).rejects.toThrow(FAULT);
    await expect(sw.synchronize()).resolves.toBeUndefined();
  });

  it("lasts until every cell has been overwritten", async () => {
    const x = spoiled();
    await expect(x.set(0, 5).data()).rejects.toThrow(FAULT);
    expect(await x.fill_(5).toArrayAsync()).toEqual([5, 5]);
    await expect(sw.synchronize()).rejects.toThrow(FAULT);
  });

  it("does not reach back to a read that came before it", async () => {
    const x = integers(1, 2);
    const earlier = x.toArrayAsync();
    x.remainder_(integers(0, 0));
    expect(await earlier).toEqual([1, 2]);
    await expect(sw.synchronize()).rejects.toThrow(FAULT);
  });
});

describe("a backend's own failure", () => {
  it("to write marks the tensor, and later work goes on", async () => {
    vi.spyOn(backend, "write").mockRejectedValueOnce(new Error("cable cut"));
    const [lost, fine] = [integers(1), integers(2)];
    await expect(lost.add(fine).data()).rejects.toThrow('[tensor] backend "memory-only": cable cut');
    expect(await fine.itemAsync()).toBe(2);
    await expect(sw.synchronize()).rejects.toThrow("cable cut");
  });

  it("to read rejects that read alone", async () => {
    const x = integers(1);
    vi.spyOn(backend, "read").mockRejectedValueOnce(new Error("timed out"));
    await expect(x.data()).rejects.toThrow('[data] backend "memory-only": timed out');
    expect(await x.itemAsync()).toBe(1);
  });

  it("to allocate refuses the call", () => {
    const x = integers(1);
    vi.spyOn(backend, "allocate").mockImplementation(() => {
      throw new Error("full");
    });
    expectRefusal("cumsum", () => x.cumsum(0), "full");
  });
});
