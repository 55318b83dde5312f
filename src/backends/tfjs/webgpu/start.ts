import type { WebGPUBackend } from "@tensorflow/tfjs-backend-webgpu";
import * as tf from "@tensorflow/tfjs-core";
import { messageOf, TensorError } from "../../../plugin.js";
import { instanceOf, missing, registerQuietly } from "../instance.js";
import { WebgpuEngine } from "./engine.js";

async function findAdapter(): Promise<GPUAdapter> {
  if (!globalThis.navigator?.gpu) {
    if (!globalThis.process?.versions?.node) {
      throw new TensorError("tfjs", "this page has no navigator.gpu; use a browser with WebGPU, on https or localhost");
    }
    await (await import("./dawn.js")).installGlobals("webgpu").catch((cause) => {
      const reason = `Node needs the package "webgpu", which did not load (${messageOf(cause)}); run npm install webgpu`;
      throw new TensorError("tfjs", reason, { cause });
    });
  }
  const adapter = await navigator.gpu.requestAdapter({ powerPreference: "high-performance" });
  if (adapter) return adapter;
  throw new TensorError("tfjs", 'WebGPU found no adapter; install a GPU driver, or use "tfjs-wasm"');
}

async function requestDevice(adapter: GPUAdapter): Promise<GPUDevice> {
  const { maxBufferSize, maxStorageBufferBindingSize } = adapter.limits;
  return adapter.requestDevice({ requiredLimits: { maxBufferSize, maxStorageBufferBindingSize } });
}

/** The devices that are known to be lost, of which TensorFlow.js takes no notice. */
const lost = new WeakSet<GPUDevice>();

/** An instance of its own, so that closing it frees all, on the device of the application's. */
export async function startWebgpu(): Promise<WebgpuEngine> {
  const adapter = await findAdapter();
  const { WebGPUBackend: Instance } = await registerQuietly("webgpu", () =>
    import("@tensorflow/tfjs-backend-webgpu").catch(missing("webgpu")),
  );
  // The package registers nothing if it was loaded before Node had WebGPU.
  const shared = tf.findBackendFactory("webgpu") ? (await instanceOf<WebGPUBackend>("webgpu")).device : undefined;
  const device = shared && !lost.has(shared) ? shared : await requestDevice(adapter);
  device.lost.then(() => lost.add(device));
  return new WebgpuEngine(new Instance(device, device.adapterInfo), () => lost.has(device), device !== shared);
}
