// The entry point of a library's Node process: gives it the browser globals that it needs, and serves the driver.

import { resolveObjectURL } from "node:buffer";
import { setTimeout as sleep } from "node:timers/promises";
import { Worker as Thread } from "node:worker_threads";
import type { Reply, Request } from "./node.js";
import { Runner } from "./runner.js";

const WORKER_SCOPE = `const { parentPort } = require("node:worker_threads");
globalThis.self = globalThis;
globalThis.postMessage = (data) => parentPort.postMessage(data);
parentPort.on("message", (data) => self.onmessage({ data }));`;

/** As much of a browser's Worker as jax-js needs to start its threads. */
class BlobWorker {
  onmessage?: (event: { data: unknown }) => void;
  readonly #thread: Promise<Thread>;

  constructor(url: string) {
    this.#thread = (resolveObjectURL(url) as Blob)
      .text()
      .then((source) => new Thread(WORKER_SCOPE + source, { eval: true }))
      .then((thread) => thread.on("message", (data) => this.onmessage?.({ data })));
  }

  postMessage(data: unknown): void {
    this.#thread.then((thread) => thread.postMessage(data));
  }
}

/** Waits for spinning workers and background compilers to rest, so that they take nothing from the next library. */
async function settle(): Promise<void> {
  for (let tries = 0; tries < 50; tries++) {
    const before = process.cpuUsage();
    await sleep(5);
    const { user, system } = process.cpuUsage(before);
    if (user + system < 1000) return;
  }
}

const [library, backend] = process.argv.slice(2);
if (library === "jax") Object.assign(globalThis, { Worker: BlobWorker });
if (library === "jax" || backend === "webgpu") globalThis.navigator ??= { userAgent: "Node.js" } as Navigator;
if (backend === "webgpu") {
  const dawn = await import("webgpu");
  Object.assign(globalThis, dawn.globals);
  Object.assign(navigator, { gpu: dawn.create([]) });
}

const runner = new Runner();
process.on("disconnect", () => process.exit());
process.on("message", async ({ method, args }: Request) => {
  const reply: Reply = await Reflect.get(runner, method)
    .apply(runner, args)
    .then(
      (value: unknown) => ({ value }),
      (error: unknown) => ({ error: error instanceof Error ? error.message : String(error) }),
    );
  await settle();
  process.send?.(reply);
});
process.send?.("ready");
