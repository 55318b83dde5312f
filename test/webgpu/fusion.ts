// Fused kernels with several outputs, on a device with WebGPU's default limits and no optional feature.

import { afterAll, beforeAll, it } from "vitest";
import { findAdapter } from "../../src/backends/gpu/adapter.js";
import * as sw from "../../src/index.js";
import { startWebgpu } from "../../src/interop/webgpu.js";
import { expectLoopsAsEager } from "../compile/loops.js";

export function describeFusion() {
  beforeAll(async () => startWebgpu({ device: await (await findAdapter()).requestDevice() }));
  afterAll(() => sw.closeBackend("webgpu"));

  it("does what the kernels do one by one", () =>
    expectLoopsAsEager(sw, 12, [
      [5, 7],
      [90, 100],
      [230, 37],
    ]));
}
