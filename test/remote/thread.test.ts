// The worker thread and the collectives, on the built package, which holds the thread's script.

import { execFile } from "node:child_process";
import { promisify } from "node:util";
import type { Worker } from "node:worker_threads";
import * as sw from "stridewise";
import { allReduce, broadcast, gather, scatter, type WorkerOptions, workerBackend } from "stridewise/remote";
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { testCollectives } from "./group.js";

const GROUP = ["a", "b", "c"];

/** Starts a backend, and gives its thread. */
async function startThread(name: string, options?: WorkerOptions) {
  const started = new Promise<Worker>((resolve) => process.once("worker", resolve));
  sw.registerBackend(workerBackend({ name, ...options }));
  await sw.setBackend(name);
  await sw.setBackend("wasm");
  return started;
}

/** What a module prints. It must end by itself. */
async function outputOf(program: string) {
  const flags = ["--input-type=module", "-e", program];
  return (await promisify(execFile)(process.execPath, flags, { timeout: 60_000 })).stdout;
}

const threads: Worker[] = [];
beforeAll(async () => {
  for (const name of GROUP) threads.push(await startThread(name));
});
afterAll(() => Promise.all(GROUP.map(sw.closeBackend)));

const backend = GROUP[0];

describe("a worker thread", () => {
  it("trains a compiled model as wasm does", async () => {
    const train = (backend: string) => {
      const [x, y] = [sw.randn([32, 4], { seed: 1, backend }), sw.randn([32], { seed: 2, backend })];
      const step = sw.compile((w: sw.Tensor) =>
        w.sub_(sw.grad((w: sw.Tensor) => x.mv(w).tanh().sub(y).square().mean())(w)),
      );
      const w = sw.zeros([4], { backend });
      for (let i = 0; i < 20; i++) step(w);
      return w.data();
    };
    expect(await train(backend)).toEqual(await train("wasm"));
  });

  it("leaves the caller's array alone, and reads the values at the call", async () => {
    const data = Float32Array.from({ length: 100_000 }, (_, i) => i);
    const x = sw.tensor(data, { backend });
    const reading = x.data();
    x.zero_().dispose();
    expect(Buffer.compare(Buffer.from((await reading).buffer), Buffer.from(data.buffer))).toBe(0);
    expect(data.at(-1)).toBe(99_999);
  });

  it("sends nothing for a view, and one message for many operations", async () => {
    const x = sw.ones([4, 4], { backend });
    await sw.synchronize();
    const post = vi.spyOn(threads[0], "postMessage");
    onTestFinished(() => post.mockRestore());
    const row = x.T.flip([0]).select(0, 1);
    await Promise.resolve();
    expect(post).toHaveBeenCalledTimes(0);
    for (let i = 0; i < 100; i++) row.add_(1);
    expect(await row.toArrayAsync()).toEqual([101, 101, 101, 101]);
    expect(post).toHaveBeenCalledTimes(1);
  });

  it("defines a form again once others have taken its slot", async () => {
    const x = sw.zeros([10_000], { backend, dtype: "int32" });
    const bump = sw.compile((x: sw.Tensor) => void x.mul_(3));
    bump(x);
    for (let length = 1; length <= x.numel; length++) x.narrow(0, 0, length).add_(1);
    bump(x);
    expect([...(await x.data())]).toEqual(Array.from({ length: x.numel }, (_, i) => 3 * (x.numel - i)));
  });

  it("refuses work past the queue's bound, and goes on after synchronize", async () => {
    await startThread("bounded", { maxQueuedBytes: 1000 });
    onTestFinished(() => sw.closeBackend("bounded"));
    const x = sw.zeros([], { backend: "bounded", dtype: "int32" });
    sw.tensor(new Uint8Array(2 ** 26), { backend: "bounded" }).dispose();
    let added = 0;
    expect(() => {
      for (; added < 1e5; added++) x.add_(1);
    }).toThrow(/\[add_\] worker "bounded" .* await synchronize\(\)/);
    await sw.synchronize();
    expect(await x.add_(1).itemAsync()).toBe(added + 1);
  });

  it("rejects reads once it has died, spares the others, and can be started again", async () => {
    const thread = await startThread("doomed");
    onTestFinished(() => sw.closeBackend("doomed"));
    const x = sw.ones([512, 512], { backend: "doomed" });
    for (let i = 0; i < 1000; i++) x.mm(x).dispose();
    const pending = [x.data(), broadcast(sw.ones([2], { backend }), ["doomed"]), broadcast(x, [backend])];
    const rejections = pending.map((promise) => expect(promise).rejects.toThrow('worker "doomed" has ended'));
    await thread.terminate();
    await Promise.all(rejections);
    await expect(x.add(1).data()).rejects.toThrow('worker "doomed" has ended');
    await expect(sw.synchronize()).rejects.toThrow('worker "doomed"');
    await sw.synchronize();
    expect(await sw.ones([3], { backend }).sum().itemAsync()).toBe(3);
    expect(await (await sw.tensor(7).to("doomed")).itemAsync()).toBe(7);
  });

  it("keeps a process alive for a read, and no longer", async () => {
    const program = `import * as sw from "stridewise"; import { workerBackend } from "stridewise/remote";
      sw.registerBackend(workerBackend());
      await sw.setBackend("worker");
      sw.ones([300, 300]).mm(sw.ones([300, 300])).mean().itemAsync().then(console.log);`;
    expect(await outputOf(program)).toContain("300");
  });

  it("lets a process end though a worker died with a parcel on its way", async () => {
    const program = `import * as sw from "stridewise"; import { broadcast, workerBackend } from "stridewise/remote";
      const threads = [];
      process.on("worker", (thread) => threads.push(thread));
      for (const name of ["from", "to"]) sw.registerBackend(workerBackend({ name })), await sw.setBackend(name);
      // Once it has said that it expects the parcel, the receiver gets busy, and dies.
      threads[1].once("message", () => {
        const x = sw.ones([1024, 1024]);
        for (let i = 0; i < 100; i++) x.mm(x).dispose();
        setTimeout(() => threads[1].terminate(), 100);
      });
      await broadcast(sw.ones([2 ** 24], { backend: "from" }), ["to"]).catch((error) => console.log(error.message));`;
    expect(await outputOf(program)).toContain('worker "to" has ended');
  });

  it("refuses unknown options", () => {
    expect(() => workerBackend({ backend: "cuda" } as never)).toThrow('[workerBackend] backend must be one of ["wasm"');
    expect(() => workerBackend({ threads: 2 } as never)).toThrow('there is no option "threads"');
  });
});

describe("collectives", () => {
  testCollectives(GROUP);

  it("bring no data to the master", async () => {
    const parts = GROUP.map((backend) => sw.ones([2 ** 18], { backend }));
    let heard = 0;
    for (const thread of threads) {
      thread.on("message", ({ frame }) => {
        heard += (frame?.body.length ?? 0) + (frame?.attachment?.length ?? 0);
      });
    }
    const whole = await gather(await allReduce(parts), backend);
    expect(await whole.mean().itemAsync()).toBe(3);
    expect(heard).toBeGreaterThan(0);
    expect(heard).toBeLessThan(2000);
  });

  it.each([
    ["[scatter] backends must be an array", () => scatter(sw.ones([2]), [])],
    ['[scatter] there is no backend "z"', () => scatter(sw.ones([2]), ["z"])],
    ["[scatter] dim 1", () => scatter(sw.ones([2]), GROUP, 1)],
    ["[broadcast] x must be a tensor", () => broadcast([1] as never, GROUP)],
    ["one shape, apart from dim 0", () => gather([sw.ones([1, 2]), sw.ones([1, 3])], backend)],
    ["must have one dtype", () => allReduce([sw.ones([2]), sw.ones([2], { dtype: "int8" })])],
    ["a mean needs floats", () => allReduce([sw.ones([2], { dtype: "int8" })], { op: "mean" })],
  ])("reject with %s", (message, call) => expect(call()).rejects.toThrow(message));
});
