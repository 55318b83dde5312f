import { describe, it } from "vitest";
import * as sw from "../../src/index.js";
import { tfjsWasm } from "../../src/interop/tfjs.js";
import * as plugin from "../../src/plugin.js";
import { memoryPlugin } from "../support/memory-plugin.mjs";
import { expectLoopsAsEager } from "./loops.js";

describe("kernels that share a loop do what they do one by one", () => {
  it("on cpu", async () => {
    await sw.setBackend("cpu");
    await expectLoopsAsEager(sw, 200, [
      [3, 4],
      [4, 4],
      [2, 5],
    ]);
  });

  it("on wasm", async () => {
    await sw.setBackend("wasm");
    await expectLoopsAsEager(sw, 120, [
      [3, 4],
      [5, 37],
      [70, 19],
      [3, 2100],
      [600, 3],
    ]);
  });

  it("on a plugin with no kernels", async () => {
    sw.registerBackend(memoryPlugin(plugin));
    await sw.setBackend("memory-only");
    await expectLoopsAsEager(sw, 30, [[3, 4]]);
  });

  it("on tfjs-wasm", async () => {
    sw.registerBackend(tfjsWasm);
    await sw.setBackend("tfjs-wasm");
    await expectLoopsAsEager(sw, 40, [[3, 4]]);
  });
});
