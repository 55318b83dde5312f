// The public face of the registry.

import type { BackendPlugin, Settings } from "../kernels/backend.js";
import type { Device } from "./device.js";
import { TensorError } from "./errors.js";
import { checkPlugin, checkSettings } from "./manifest.js";
import { allDevices, allEntries, chosen, defaultDevice, entryNamed, register, start, stop } from "./registry.js";

/**
 * Adds a backend, which starts when it is first used.
 *
 * @example
 * ```ts
 * import { CONTRACT_VERSION, DTYPES, type StoredArray } from "stridewise/plugin";
 *
 * sw.registerBackend<StoredArray>({
 *   contract: CONTRACT_VERSION,
 *   name: "memory-only",
 *   priority: 0,
 *   start: () => ({
 *     timing: "synchronous",
 *     allocate: (dtype, length) => new DTYPES[dtype].array(length),
 *     free: () => {},
 *     write: (buffer, start, data) => buffer.set(data as never, start),
 *     read: (buffer, start, length) => buffer.slice(start, start + length),
 *   }),
 * });
 * console.log(sw.ones([2], { backend: "memory-only" }).sum().item()); // 2
 * ```
 * @throws {@link TensorError} naming the field, if the manifest is wrong or of another contract version; or if a
 * backend of that name is running.
 * @category Backends
 */
export function registerBackend<B>(plugin: BackendPlugin<B>): void {
  register("registerBackend", checkPlugin("registerBackend", plugin as BackendPlugin));
}

/** Counts calls of `setBackend`, so that one which is slow to start does not undo a later one. */
const requests = { made: 0, granted: 0 };

async function bestDevice(): Promise<Device> {
  for (const entry of allEntries()) {
    const wasRunning = entry.device !== undefined;
    try {
      const device = await start("setBackend", entry);
      if (!device.backend.emulated) return device;
      if (!wasRunning) await stop(entry);
    } catch {
      // The entry keeps the reason, for listBackends.
    }
  }
  throw new TensorError("setBackend", "no backend can start; listBackends() says why");
}

/**
 * Starts a backend if need be, and puts new tensors on it. Existing tensors stay where they are.
 * `"auto"` takes the highest priority that starts, and passes over software GPU adapters.
 *
 * @example
 * ```ts
 * await sw.setBackend("auto");
 * console.log(sw.getBackend());
 * ```
 * @throws {@link TensorError} if there is no such backend, or it cannot start.
 * @category Backends
 */
export async function setBackend(name: string): Promise<void> {
  const request = ++requests.made;
  const device = await (name === "auto" ? bestDevice() : start("setBackend", entryNamed("setBackend", name)));
  if (request < requests.granted) return;
  requests.granted = request;
  chosen.device = device;
}

/**
 * The name of the backend that new tensors go to.
 *
 * @example
 * ```ts
 * console.log(sw.getBackend()); // "wasm"
 * ```
 * @category Backends
 */
export function getBackend(): string {
  return (chosen.device ?? defaultDevice("getBackend")).name;
}

/**
 * One registered backend.
 * @category Backends
 */
export interface BackendInfo {
  readonly name: string;
  readonly priority: number;
  readonly state: "registered" | "running" | "failed";
  /** Why it failed to start. */
  readonly reason?: string;
}

/**
 * Every registered backend, highest priority first.
 *
 * @example
 * ```ts
 * for (const { name, state, reason } of sw.listBackends()) console.log(name, state, reason ?? "");
 * ```
 * @category Backends
 */
export function listBackends(): BackendInfo[] {
  return allEntries().map(({ plugin: { name, priority }, device, failure }) =>
    failure === undefined
      ? { name, priority, state: device ? "running" : "registered" }
      : { name, priority, state: "failed", reason: failure },
  );
}

/**
 * Waits until every running backend has done the work that it was given.
 *
 * @example
 * ```ts
 * sw.ones([256, 256]).mm(sw.ones([256, 256]));
 * await sw.synchronize();
 * ```
 * @throws {@link TensorError} if any of that work has failed since the last call, as by an index out of range.
 * @category Backends
 */
export async function synchronize(): Promise<void> {
  for (const result of await Promise.allSettled(allDevices().map((device) => device.synchronize()))) {
    if (result.status === "rejected") throw result.reason;
  }
}

/**
 * Stops a backend and frees all that it holds. Its tensors can no longer be used, but it can be started again.
 * If new tensors went to it, they now go to the default backend.
 *
 * @example
 * ```ts
 * await sw.setBackend("cpu");
 * await sw.closeBackend("cpu");
 * console.log(sw.getBackend()); // "wasm"
 * ```
 * @throws {@link TensorError} if there is no such backend.
 * @category Backends
 */
export async function closeBackend(name: string): Promise<void> {
  const entry = entryNamed("closeBackend", name);
  if (entry.starting) await entry.starting.catch(() => {});
  if (chosen.device?.name === name) chosen.device = undefined;
  await stop(entry);
}

/**
 * Changes the settings that are named, for running backends and those that start later.
 *
 * @example
 * ```ts
 * sw.configure({ threads: 1 });
 * ```
 * @throws {@link TensorError} if a setting is unknown or out of range.
 * @category Backends
 */
export function configure(settings: Settings): void {
  chosen.settings = { ...chosen.settings, ...checkSettings("configure", settings) };
  for (const { backend } of allDevices()) backend.configure?.(chosen.settings);
}

/**
 * What `memory` reports, over all running backends.
 * @category Memory
 */
export interface MemoryInfo {
  /** Tensors that are neither released nor known to be collected. */
  readonly tensors: number;
  /** The bytes of live storages, those that gradient graphs and compiled plans hold included. */
  readonly bytes: number;
  /** The bytes that backends hold, in use or kept for reuse. */
  readonly reservedBytes: number;
}

/**
 * How much memory tensors take. One that was never released counts until the garbage collector has taken it and
 * the small tensors made around the same time.
 *
 * @example
 * ```ts
 * const before = sw.memory().bytes;
 * sw.scope(() => void sw.ones([1000]).mul(2));
 * console.log(sw.memory().bytes - before); // 0
 * ```
 * @category Memory
 */
export function memory(): MemoryInfo {
  const total = { tensors: 0, bytes: 0, reservedBytes: 0 };
  for (const { accounts, backend } of allDevices()) {
    const { tensors, bytes } = accounts.report();
    total.tensors += tensors;
    total.bytes += bytes;
    total.reservedBytes += backend.reservedBytes?.() ?? bytes;
  }
  return total;
}
