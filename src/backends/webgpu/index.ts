// All of the WebGPU backend that the main entry holds. The rest is a chunk that loads on first use.

import type { BackendPlugin } from "../../plugin.js";
import { CONTRACT_VERSION } from "../../plugin.js";
import type { DeviceBuffer } from "./runtime/memory.js";

/** The manifest of the `webgpu` backend. */
export const webgpuPlugin: BackendPlugin<DeviceBuffer> = {
  contract: CONTRACT_VERSION,
  name: "webgpu",
  priority: 30,
  start: async () => (await import("./backend.js")).startBackend(),
};
