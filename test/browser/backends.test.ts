// The built package in Chromium, on each backend and under Content Security Policies.

import { expect, it } from "vitest";
import { describeInChromium } from "./harness.js";

/** `exercise()` uses every kernel kind, views, a write in place, gradients and `compile`. */
const main = `import * as sw from "stridewise";
globalThis.sw = sw;
globalThis.exercise = async () => {
  const x = sw.arange(6).reshape([2, 3]);
  x.select(1, 0).add_(10);
  const results = {
    map: x.T.mul(2),
    special: sw.tensor([-2, 100]).pow(sw.tensor([3, 0])).add(sw.tensor([100, -100]).tanh()),
    reduce: sw.ones([100_000]).sum(),
    scan: x.cumsum(1),
    gemm: sw.ones([70, 50]).mm(sw.ones([50, 90])).amin(),
    scatter: sw.zeros([2]).indexAdd(0, [1, 1, 0], sw.tensor([1, 2, 4])),
    sort: x.argsort(1),
    int64: sw.tensor([2n ** 40n]).mul(3),
    grad: sw.grad((t) => t.mul(t).sum())(sw.tensor([1, 2])),
    compile: sw.compile((t) => t.add(1).mul(t))(sw.tensor([1, 2])),
  };
  for (const name in results) results[name] = Array.from(await results[name].data(), Number);
  return { backend: x.backend, ...results };
};`;

const EXPECTED = {
  map: [20, 26, 2, 8, 4, 10],
  special: [-7, 0],
  reduce: [100_000],
  scan: [10, 11, 13, 13, 17, 22],
  gemm: [50],
  scatter: [4, 3],
  sort: [1, 2, 0, 1, 2, 0],
  int64: [3 * 2 ** 40],
  grad: [2, 4],
  compile: [2, 6],
};

const policy = (sources: string) => ({ "Content-Security-Policy": `default-src 'self'; script-src ${sources}` });

describeInChromium("backends in a browser", (openPage) => {
  it.each(["webgpu", "wasm", "cpu"])(
    "runs on %s under a policy without eval, and violates nothing",
    async (backend) => {
      const headers = policy("'self' 'wasm-unsafe-eval'");
      const { page, errors, violations } = await openPage({ headers, scripts: { main } });
      expect(await page.evaluate(`sw.setBackend("${backend}").then(exercise)`)).toEqual({ backend, ...EXPECTED });
      expect([...errors, ...(await violations())]).toEqual([]);
    },
  );

  it("starts on cpu under a policy without WebAssembly, and still has webgpu", async () => {
    const { page } = await openPage({ headers: policy("'self'"), scripts: { main } });
    expect(await page.evaluate("exercise()")).toEqual({ backend: "cpu", ...EXPECTED });
    expect(await page.evaluate('sw.setBackend("webgpu").then(() => sw.ones([3]).sum().itemAsync())')).toBe(3);
  });

  it("starts on wasm, and loads the webgpu backend only when it is asked for", async () => {
    const { page, requests } = await openPage();
    const hasShaders = async () => {
      const texts = await Promise.all(
        requests.slice().map(async (path) => (await fetch(new URL(path, page.url()))).text()),
      );
      return texts.some((text) => text.includes("workgroupBarrier"));
    };
    expect([await page.evaluate("sw.getBackend()"), await hasShaders()]).toEqual(["wasm", false]);
    await page.evaluate('sw.setBackend("webgpu")');
    expect(await hasShaders()).toBe(true);
  });

  it("shares a device with default limits, and rejects reads once it is lost", async () => {
    const main = `import * as sw from "stridewise";
      import { fromGPUBuffer, startWebgpu } from "stridewise/webgpu";
      const device = await (await navigator.gpu.requestAdapter()).requestDevice();
      await startWebgpu({ device });
      const { STORAGE, COPY_SRC, COPY_DST } = GPUBufferUsage;
      const buffer = device.createBuffer({ size: 8, usage: STORAGE | COPY_SRC | COPY_DST });
      device.queue.writeBuffer(buffer, 0, Float32Array.of(3, 4));
      const x = fromGPUBuffer(buffer, [2]);
      const sum = await x.sum().itemAsync();
      device.destroy();
      const lost = await x.sum().itemAsync().catch((error) => error.message);
      await sw.setBackend("webgpu");
      globalThis.outcome = [sum, lost, await sw.ones([2]).sum().itemAsync()];`;
    const { page, errors } = await openPage({ scripts: { main } });
    expect(await page.evaluate("outcome")).toEqual([7, expect.stringContaining("lost"), 2]);
    expect(errors).toEqual([]);
  });

  it("reclaims GPU memory over 5,000 steps that free nothing", async () => {
    const main = `import * as sw from "stridewise";
      await sw.setBackend("webgpu");
      globalThis.peak = 0;
      for (let step = 0; step < 5000; step++) {
        const last = sw.empty([2 ** 18]).select(0, -1).fill_(step);
        if (step % 20 === 0) await last.itemAsync();
        peak = Math.max(peak, sw.memory().reservedBytes);
        if (peak > 2 ** 30) break;
      }`;
    const { page } = await openPage({ scripts: { main } });
    expect(await page.evaluate("peak")).toBeLessThan(2 ** 30);
  });
});
