import { afterEach, describe, expect, it, vi } from "vitest";
import * as sw from "../../src/index.js";
import * as contract from "../../src/plugin.js";
import { memoryPlugin } from "../support/memory-plugin.mjs";
import { expectRefusal } from "../support/refusal.js";

const registered = new Set();

/** Registers a memory-only backend with some fields replaced, and gives the spy on its `start`. */
function add(name, priority, overrides = {}) {
  const plugin = memoryPlugin(contract, name);
  const start = vi.fn(async () => ({ ...(await plugin.start()), ...overrides }));
  sw.registerBackend({ ...plugin, priority, start });
  registered.add(name);
  return start;
}

const infoOf = (name) => sw.listBackends().find((info) => info.name === name);

afterEach(async () => {
  for (const name of registered) {
    await sw.closeBackend(name);
    add(name, -1);
  }
  await sw.setBackend("wasm");
});

describe("the registry", () => {
  it("is ready on wasm, and moves only new tensors", async () => {
    const older = sw.ones([1]);
    await sw.setBackend("cpu");
    expect([older.backend, older.add(1).backend, sw.ones([1]).backend, sw.getBackend()]).toEqual([
      "wasm",
      "wasm",
      "cpu",
      "cpu",
    ]);
  });

  it("keeps the choice of a backend that is lost, and names the loss", async () => {
    let lost = false;
    add("fragile", 0, { isLost: () => lost });
    await sw.setBackend("fragile");
    const old = sw.ones([1]);
    lost = true;
    expectRefusal("ones", () => sw.ones([1], { backend: "fragile" }), "has not started");
    lost = false;
    expect(sw.getBackend()).toBe("fragile");
    expectRefusal("ones", () => sw.ones([1]), 'setBackend("fragile")');
    await sw.ones([1], { backend: "cpu" }).to("fragile");
    expect(sw.ones([1]).backend).toBe("fragile");
    expectRefusal("add", () => old.add(1), "was lost");
  });

  it("starts a backend once, when it is first wanted", async () => {
    const start = add("lazy", 0);
    expect(infoOf("lazy")).toEqual({ name: "lazy", priority: 0, state: "registered" });
    expectRefusal("ones", () => sw.ones([1], { backend: "lazy" }), "setBackend");
    await Promise.all([sw.setBackend("lazy"), sw.setBackend("lazy")]);
    expect([start.mock.calls.length, infoOf("lazy").state]).toEqual([1, "running"]);
    expectRefusal("registerBackend", () => add("lazy", 0), "closeBackend");
  });

  it("ends on the backend that was asked for last, whichever starts first", async () => {
    add("slow", 0);
    await Promise.all([sw.setBackend("slow"), sw.setBackend("cpu")]);
    expect(sw.getBackend()).toBe("cpu");
  });

  it("chooses the highest priority that starts and is not emulated", async () => {
    add("broken", 1003).mockRejectedValue(new Error("no adapter"));
    add("emulated", 1002, { emulated: true });
    add("best", 1001);
    await sw.setBackend("auto");
    expect(sw.getBackend()).toBe("best");
    expect(sw.listBackends().slice(0, 3)).toEqual([
      { name: "broken", priority: 1003, state: "failed", reason: "no adapter" },
      { name: "emulated", priority: 1002, state: "registered" },
      { name: "best", priority: 1001, state: "running" },
    ]);
  });

  it("stays where it was if a backend cannot start, and may try again", async () => {
    add("flaky", 0).mockRejectedValueOnce(new Error("busy"));
    await expect(sw.setBackend("flaky")).rejects.toThrow('[setBackend] backend "flaky" cannot start: busy');
    await expect(sw.setBackend("nowhere")).rejects.toThrow('"wasm"');
    expect(sw.getBackend()).toBe("wasm");
    await sw.setBackend("flaky");
    expect(infoOf("flaky").state).toBe("running");
  });

  it("closes a backend after its reads, and takes its tensors with it", async () => {
    const close = vi.fn();
    add("brief", 0, { close });
    await sw.setBackend("brief");
    const x = sw.ones([1]);
    const read = x.add(1).itemAsync();
    await sw.closeBackend("brief");
    expect([await read, close.mock.calls.length, sw.getBackend()]).toEqual([2, 1, "wasm"]);
    await sw.setBackend("brief");
    expectRefusal("neg", () => x.neg(), "closeBackend");
    x.dispose();
    expect(await sw.ones([1]).itemAsync()).toBe(1);
  });

  it.each([
    ["contract", { contract: 0 }],
    ["name", { name: "auto" }],
    ["priority", { priority: NaN }],
    ["start", { start: undefined }],
  ])("refuses a manifest with a wrong %s", (field, wrong) => {
    expectRefusal("registerBackend", () => sw.registerBackend({ ...memoryPlugin(contract), ...wrong }), `"${field}"`);
  });

  it.each([
    ["read", { read: undefined }],
    ["timing", { timing: "soon" }],
    ["expose", { expose: (buffers) => buffers }],
    ["matmul", { kernels: { matmul() {} } }],
  ])("refuses a backend with a wrong %s", async (field, wrong) => {
    add("wrong", 0, wrong);
    await expect(sw.setBackend("wrong")).rejects.toThrow(`"${field}"`);
  });

  it("passes settings to backends that run, and to those that start later", async () => {
    const configure = vi.fn();
    add("tuned", 0, { configure });
    sw.configure({ threads: 1 });
    await sw.setBackend("tuned");
    sw.configure({ threads: 2 });
    for (const wrong of [{ threads: 0 }, { thread: 1 }, null]) expectRefusal("configure", () => sw.configure(wrong));
    expect(configure.mock.calls).toEqual([[{ threads: 1 }], [{ threads: 2 }]]);
  });
});
