// Finds a GPU: the browser's own, or Dawn's in Node.

import { messageOf, TensorError } from "../../plugin.js";

/** The limits that are worth more than their defaults. The kernels stay within the defaults of all others. */
const RAISED_LIMITS = ["maxBufferSize", "maxStorageBufferBindingSize", "maxStorageBuffersPerShaderStage"] as const;

/** Held for good, because the process crashes once Dawn's instance is collected. */
let dawn: GPU | undefined;

async function findGpu(): Promise<GPU> {
  if (globalThis.navigator?.gpu) return navigator.gpu;
  if (!globalThis.process?.versions?.node) {
    throw new TensorError("webgpu", "this page has no navigator.gpu; use a browser with WebGPU, on https or localhost");
  }
  const { importUnbundled } = await import("./dawn.js");
  const { create } = await importUnbundled("webgpu").catch((cause) => {
    const reason = `Node needs the package "webgpu", which did not load (${messageOf(cause)}); run npm install webgpu`;
    throw new TensorError("webgpu", reason, { cause });
  });
  dawn ??= create([]);
  return dawn;
}

/** A device on the fastest adapter, with all that the kernels can use. */
export async function requestDevice(): Promise<GPUDevice> {
  const adapter = await (await findGpu()).requestAdapter({ powerPreference: "high-performance" });
  if (!adapter) throw new TensorError("webgpu", 'WebGPU found no adapter; install a GPU driver, or use "wasm"');
  return adapter.requestDevice({
    requiredFeatures: adapter.features.has("subgroups") ? ["subgroups"] : [],
    requiredLimits: Object.fromEntries(RAISED_LIMITS.map((name) => [name, adapter.limits[name]])),
  });
}

/** Whether `device` runs on the processor. */
export function isSoftware({ adapterInfo: info }: GPUDevice): boolean {
  const names = `${info?.architecture} ${info?.device} ${info?.description}`;
  return info?.isFallbackAdapter || /swiftshader|llvmpipe|software|basic render/i.test(names);
}

/** Whether shaders on `device` can shuffle within subgroups, and tell which subgroup they are in. */
export function hasSubgroups(device: GPUDevice): boolean {
  const gpu = dawn ?? globalThis.navigator?.gpu;
  return device.features.has("subgroups") && gpu?.wgslLanguageFeatures.has("subgroup_id") === true;
}
