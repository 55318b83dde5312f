import type { WebGPUBackend } from "@tensorflow/tfjs-backend-webgpu";
import * as tf from "@tensorflow/tfjs-core";
import { findAdapter, installGlobals, requestDevice } from "../../gpu/adapter.js";
import { instanceOf, missing, registerQuietly } from "../instance.js";
import { WebgpuEngine } from "./engine.js";

/** The devices that are known to be lost, of which TensorFlow.js takes no notice. */
const lost = new WeakSet<GPUDevice>();

/** An instance of its own, so that closing it frees all, on the device of the application's. */
export async function startWebgpu(): Promise<WebgpuEngine> {
  const adapter = await findAdapter();
  installGlobals();
  const { WebGPUBackend: Instance } = await registerQuietly("webgpu", () =>
    import("@tensorflow/tfjs-backend-webgpu").catch(missing("webgpu")),
  );
  // The package registers nothing if it was loaded before Node had WebGPU.
  const shared = tf.findBackendFactory("webgpu") ? (await instanceOf<WebGPUBackend>("webgpu")).device : undefined;
  const device = shared && !lost.has(shared) ? shared : await requestDevice(adapter);
  device.lost.then(() => lost.add(device));
  return new WebgpuEngine(new Instance(device, device.adapterInfo), () => lost.has(device), device !== shared);
}
