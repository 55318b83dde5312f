// Angular loads Zone.js, which replaces the global Promise and patches timers and events.

import { expect, it } from "vitest";
import { describeInChromium } from "../browser/harness.js";

const main = `import "zone.js";
  import * as sw from "stridewise";
  import * as io from "stridewise/io";
  import { workerBackend } from "stridewise/remote";

  async function messageOf(attempt) {
    try {
      await attempt();
    } catch (error) {
      return error.message;
    }
  }

  globalThis.auto = async () => {
    const start = async () => { throw new Error("no such device"); };
    sw.registerBackend({ contract: 1, name: "broken", priority: 99, start });
    await sw.setBackend("auto");
    const { state } = sw.listBackends()[0];
    return [(async () => {})() instanceof Promise, state, sw.getBackend(), await messageOf(() => sw.scope(async () => {}))];
  };

  globalThis.exercise = async (backend) => {
    sw.registerBackend(workerBackend());
    await sw.setBackend(backend);
    const x = sw.arange(4);
    const before = x.toArrayAsync();
    x.add_(1);
    const { kernels } = await sw.profile(async () => { await null; await x.sum().itemAsync(); });
    const saved = await io.readNpz(await io.writeNpz({ x }));
    const outside = () => x.indexSelect(0, sw.tensor([9], { dtype: "int32" })).data();
    return {
      before: await before,
      slope: await sw.compile(sw.grad((w) => w.mul(w).sum()))(saved.x).toArrayAsync(),
      moved: (await x.to("cpu")).toArray(),
      profiled: kernels.map(({ kind }) => kind),
      fault: await messageOf(outside),
      refusal: await messageOf(() => io.readNpz(new Uint8Array(9))),
      closed: await sw.closeBackend(backend).then(() => new Promise((resolve) => setTimeout(resolve, 50, true))),
    };
  };`;

describeInChromium("under Zone.js", (openPage) => {
  it('"auto" passes over a backend that cannot start, and an async scope is refused', async () => {
    const { page, errors } = await openPage({ scripts: { main } });
    expect(await page.evaluate("auto()")).toEqual([
      false,
      "failed",
      "wasm",
      expect.stringContaining("returned a promise"),
    ]);
    expect(errors).toEqual([]);
  });

  it.each(["wasm", "webgpu", "worker"])(
    "%s keeps its order, and no failure is logged as unhandled",
    async (backend) => {
      const { page, errors } = await openPage({ scripts: { main } });
      expect(await page.evaluate(`exercise("${backend}")`)).toEqual({
        before: [0, 1, 2, 3],
        slope: [2, 4, 6, 8],
        moved: [1, 2, 3, 4],
        profiled: ["reduce"],
        fault: expect.stringContaining("[indexSelect]"),
        refusal: expect.stringContaining("not a .npz file"),
        closed: true,
      });
      expect(errors).toEqual([]);
    },
  );
});
