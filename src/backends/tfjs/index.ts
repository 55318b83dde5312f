// The manifests. Each loads its TensorFlow.js backend when it starts, so an application installs only those that it uses.

import type { Backend, BackendPlugin } from "../../plugin.js";
import { CONTRACT_VERSION } from "../../plugin.js";
import { TfjsBackend } from "./backend.js";
import { startWasm } from "./wasm/engine.js";
import { TfjsGpuBackend } from "./webgpu/backend.js";
import { startWebgpu } from "./webgpu/start.js";

/**
 * The backend `tfjs-wasm`, which computes with `@tensorflow/tfjs-backend-wasm`. It is synchronous.
 *
 * @example
 * ```ts
 * import { tfjsWasm } from "stridewise/tfjs";
 *
 * sw.registerBackend(tfjsWasm);
 * await sw.setBackend("tfjs-wasm");
 * console.log(sw.ones([2, 3]).sum(1).toArray()); // [3, 3]
 * ```
 * @throws {@link TensorError} from `setBackend`, if that package or its `.wasm` file does not load.
 * @category TensorFlow.js
 */
export const tfjsWasm: BackendPlugin = {
  contract: CONTRACT_VERSION,
  name: "tfjs-wasm",
  priority: 15,
  start: async () => new TfjsBackend(await startWasm()) as Backend,
};

/**
 * The backend `tfjs-webgpu`, which computes with `@tensorflow/tfjs-backend-webgpu`, on the same device as that.
 *
 * @example
 * ```ts
 * import { tfjsWebgpu } from "stridewise/tfjs";
 *
 * sw.registerBackend(tfjsWebgpu);
 * await sw.setBackend("tfjs-webgpu");
 * console.log(await sw.ones([2, 3]).sum(1).toArrayAsync()); // [3, 3]
 * ```
 * @throws {@link TensorError} from `setBackend`, if that package does not load or there is no GPU.
 * @category TensorFlow.js
 */
export const tfjsWebgpu: BackendPlugin = {
  contract: CONTRACT_VERSION,
  name: "tfjs-webgpu",
  priority: 16,
  start: async () => new TfjsGpuBackend(await startWebgpu()) as Backend,
};
