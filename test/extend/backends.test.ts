// The sample routines under `operationTests`, on a backend of each kind.

import { beforeAll, describe, expect, it } from "vitest";
import { defineRoutine } from "../../src/extend/index.js";
import * as sw from "../../src/index.js";
import * as plugin from "../../src/plugin.js";
import { operationTests } from "../../src/testing/index.js";
import { memoryPlugin } from "../support/memory-plugin.mjs";
import { describeOn } from "../webgpu/drivers.js";
import { exponentials, smooth, solveLower, TRIALS } from "./samples.js";

sw.registerBackend(memoryPlugin(plugin));

describe.each(Object.entries(TRIALS))("%s", (_, { fn, samples }) => {
  const tests = operationTests(fn, { samples, backends: ["cpu", "memory-only"], native: ["wasm"] });
  for (const { name, run } of tests) it(name, run);
});

describeOn("lavapipe", "routines", () => {
  beforeAll(() => sw.setBackend("webgpu"));

  describe.each(Object.entries(TRIALS))("%s", (_, { fn, samples }) => {
    for (const { name, run } of operationTests(fn, { samples, backends: [], native: ["webgpu"] })) {
      if (name.startsWith("webgpu")) it(name, run);
    }
  });

  it("sends what the shader declines to the host and back", async () => {
    const inputs = [sw.ones([100]), sw.ones([101])];
    const { kernels } = await sw.profile(() => inputs.map((x) => smooth(x)));
    expect(kernels.map(({ fallback }) => fallback)).toEqual([false, true]);
  });

  it("rejects reads after a fault in a shader, or in one of the backend's kernels", async () => {
    await expect(exponentials(sw.full([4], NaN)).total.data()).rejects.toThrow("[exponentials] a value is NaN");
    await expect(solveLower(sw.zeros([3, 3]), sw.ones([3, 1])).data()).rejects.toThrow("[solveLower] the diagonal");
    await expect(sw.synchronize()).rejects.toThrow();
  });

  it("passes on the compiler's message, and works on afterwards", async () => {
    const broken = defineRoutine({
      name: "broken",
      inputs: { x: 0 },
      results: ({ x }) => ({ result: x }),
      host() {},
      backends: {
        webgpu: {
          run: ({ result }, gpu) => gpu.dispatch({ body: "mistyped();", outputs: { result }, groups: 1, threads: 1 }),
        },
      },
    });
    await expect(broken(sw.ones([2])).data()).rejects.toThrow("mistyped");
    await expect(sw.synchronize()).rejects.toThrow();
    expect(await smooth(sw.ones([2])).toArrayAsync()).toEqual([1, 1.5]);
  });
});
