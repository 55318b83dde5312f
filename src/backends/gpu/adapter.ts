// Finds a GPU for the backends `webgpu` and `tfjs-webgpu`: the browser's own, or Dawn's in Node.

import { messageOf, TensorError } from "../../plugin.js";

/** The limits that are worth more than their defaults. The kernels stay within the defaults of all others. */
const RAISED_LIMITS = [
  "maxBufferSize",
  "maxStorageBufferBindingSize",
  "maxStorageBuffersPerShaderStage",
  "maxComputeWorkgroupStorageSize",
] as const;

/** What Dawn needs to offer subgroup matrices. */
const EXPERIMENTAL = "enable-dawn-features=allow_unsafe_apis,use_vulkan_memory_model,vulkan_enable_f16_on_nvidia";

/** Dawn's instances, with and without experimental features. The process crashes once one is collected. */
const instances = new Map<boolean, GPU>();
/** The one that was last asked for. */
let dawn: { readonly gpu: GPU; readonly globals: object } | undefined;

async function findGpu(experimental: boolean): Promise<GPU> {
  if (globalThis.navigator?.gpu) return navigator.gpu;
  if (!globalThis.process?.versions?.node) {
    throw new TensorError("webgpu", "this page has no navigator.gpu; use a browser with WebGPU, on https or localhost");
  }
  const { importUnbundled } = await import("./dawn.js");
  const { create, globals } = await importUnbundled("webgpu").catch((cause) => {
    const reason = `Node needs the package "webgpu", which did not load (${messageOf(cause)}); run npm install webgpu`;
    throw new TensorError("webgpu", reason, { cause });
  });
  dawn = { gpu: instances.get(experimental) ?? create(experimental ? [EXPERIMENTAL] : []), globals };
  instances.set(experimental, dawn.gpu);
  return dawn.gpu;
}

/** The fastest adapter. Each gives one device only. */
export async function findAdapter(experimental = false): Promise<GPUAdapter> {
  const adapter = await (await findGpu(experimental)).requestAdapter({ powerPreference: "high-performance" });
  if (adapter) return adapter;
  throw new TensorError("webgpu", 'WebGPU found no adapter; install a GPU driver, or use "wasm"');
}

/** If the adapter came from Dawn, gives Node the globals that code written for browsers expects. */
export function installGlobals(): void {
  if (dawn === undefined || globalThis.navigator?.gpu) return;
  Object.assign(globalThis, dawn.globals);
  globalThis.navigator ??= {} as Navigator;
  Object.assign(navigator, { gpu: dawn.gpu });
}

/** A device with all that kernels can use, and with those of the `wanted` features that the adapter has. */
export function requestDevice(
  adapter: GPUAdapter,
  wanted: readonly GPUFeatureName[] = ["subgroups"],
): Promise<GPUDevice> {
  return adapter.requestDevice({
    requiredFeatures: wanted.filter((feature) => adapter.features.has(feature)),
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
  const gpu = dawn?.gpu ?? globalThis.navigator?.gpu;
  return device.features.has("subgroups") && gpu?.wgslLanguageFeatures.has("subgroup_id") === true;
}
