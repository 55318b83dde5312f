// The Web Worker and the WebSocket, in Chromium. test/package runs the Web Worker through each bundler.

import { expect, it, onTestFinished } from "vitest";
import { describeInChromium, ISOLATED } from "../browser/harness.js";
import { startServer } from "./processes.js";

const main = `import * as sw from "stridewise"; import * as remote from "stridewise/remote";
  Object.assign(globalThis, { sw, remote });`;

describeInChromium("in Chromium", (openPage) => {
  it.each([
    ["an ordinary page", {}],
    ["an isolated page", ISOLATED],
  ])("Web Workers on %s compute and exchange, while the page keeps running", async (_, headers) => {
    const { page, errors } = await openPage({ scripts: { main }, headers });
    const result = await page.evaluate(`(async () => {
      for (const name of ["a", "b"]) sw.registerBackend(remote.workerBackend({ name }));
      const copies = await remote.broadcast(sw.ones([1024, 1024]), ["a", "b"]);
      const products = copies.map((x) => x.mm(x).mm(x));
      const first = await Promise.race([sw.synchronize().then(() => "kernels"), new Promise((r) => setTimeout(r, 0, "timer"))]);
      const [, total] = await remote.allReduce(products);
      return [first, total.backend, await total.mean().itemAsync()];
    })()`);
    expect(result).toEqual(["timer", "b", 2 ** 21]);
    expect(errors).toEqual([]);
  });

  it("a Web Worker computes on WebGPU", async () => {
    const { page } = await openPage({ scripts: { main } });
    const result = await page.evaluate(`(async () => {
      sw.registerBackend(remote.workerBackend({ backend: "webgpu" }));
      await sw.setBackend("worker");
      return sw.arange(4).cumsum(0).toArrayAsync();
    })()`);
    expect(result).toEqual([0, 1, 3, 6]);
  });

  it("a policy that forbids the Web Worker is named", async () => {
    const { page } = await openPage({ scripts: { main }, headers: { "Content-Security-Policy": "worker-src 'none'" } });
    const starting = page.evaluate('sw.registerBackend(remote.workerBackend()), sw.setBackend("worker")');
    await expect(starting).rejects.toThrow("must allow worker-src blob:");
  });

  it("a page uses a worker over WebSocket, and hears of the server's death", async () => {
    const server = await startServer();
    const worker = await server.startWorker("host");
    onTestFinished(async () => void (await Promise.all([server.stop(), worker.stop()])));
    const { page } = await openPage({ scripts: { main } });
    const connect = (login: object) =>
      page.evaluate(`remote.connect(${JSON.stringify(login)}).then((c) => c.backends)`);

    await expect(connect(server.login)).rejects.toThrow("a browser needs a ws:// or wss:// URL");
    await expect(connect({ servers: server.webSocket, token: "wrong" })).rejects.toThrow("Authorization Violation");
    expect(await connect({ ...server.login, servers: server.webSocket })).toEqual(["remote:host"]);
    const isRight = await page.evaluate(`(async () => {
      globalThis.x = await sw.arange(2_000_000).to("remote:host");
      return (await x.mul(2).data()).every((value, i) => value === 2 * i);
    })()`);
    expect(isRight).toBe(true);
    await server.stop();
    await expect(page.evaluate("x.data()")).rejects.toThrow('worker "host" is out of reach');
  });
});
