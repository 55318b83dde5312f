// Which backends exist, which have started, and which one new tensors go to.

import type { Backend, BackendPlugin, Settings } from "../kernels/backend.js";
import { isPromise } from "../kernels/promises.js";
import type { Override } from "./device.js";
import { Device } from "./device.js";
import { reasonOf, show, TensorError } from "./errors.js";
import { checkBackend } from "./manifest.js";

/** A registered backend. */
export interface Entry {
  readonly plugin: BackendPlugin;
  /** Whether it is the library's own, which needs no check. */
  readonly builtIn: boolean;
  /** Registered kernels, the latest first. They outlast a restart. */
  readonly overrides: Override[];
  device?: Device;
  starting?: Promise<Device>;
  /** Why its last start failed. */
  failure?: string;
}

const entries = new Map<string, Entry>();

/** The choices that users have made. */
export const chosen: { device: Device | undefined; settings: Settings } = { device: undefined, settings: {} };

/** Adds `plugin`, or replaces one of its name that is not running. */
export function register(op: string, plugin: BackendPlugin, builtIn = false): void {
  const known = entries.get(plugin.name);
  if (known?.device || known?.starting) {
    throw new TensorError(op, `backend ${show(plugin.name)} is running; call closeBackend first, or pick another name`);
  }
  entries.set(plugin.name, { plugin, builtIn, overrides: known?.overrides ?? [] });
}

/** Every registered backend, highest priority first. */
export function allEntries(): Entry[] {
  return [...entries.values()].sort((a, b) => b.plugin.priority - a.plugin.priority);
}

/** Every started backend. */
export function allDevices(): Device[] {
  return allEntries().flatMap(({ device }) => device ?? []);
}

/** The backend registered as `name`. */
export function entryNamed(op: string, name: unknown): Entry {
  const entry = entries.get(name as string);
  if (entry !== undefined) return entry;
  throw new TensorError(op, `there is no backend ${show(name)}; use one of ${show([...entries.keys()])}`);
}

/** `entry`'s device, started if need be; a promise of it only if its plugin starts asynchronously. */
export function start(op: string, entry: Entry): Device | Promise<Device> {
  if (entry.device?.backend.isLost?.()) stop(entry).catch(() => {});
  const running = entry.device ?? entry.starting;
  if (running !== undefined) return running;
  const { name } = entry.plugin;
  const succeed = (backend: Backend): Device => {
    const device = new Device(name, entry.builtIn ? backend : checkBackend(op, name, backend), entry.overrides);
    backend.configure?.(chosen.settings);
    Object.assign(entry, { device, starting: undefined, failure: undefined });
    return device;
  };
  const fail = (thrown: unknown): never => {
    const failure = reasonOf(thrown);
    Object.assign(entry, { starting: undefined, failure });
    throw new TensorError(op, `backend ${show(name)} cannot start: ${failure}`, { cause: thrown });
  };
  try {
    const backend = entry.plugin.start();
    if (!isPromise(backend)) return succeed(backend);
    entry.starting = backend.then(succeed).catch(fail);
    // A synchronous caller cannot wait for it; `failure` keeps the reason for whoever asks next.
    entry.starting.catch(() => {});
    return entry.starting;
  } catch (thrown) {
    return fail(thrown);
  }
}

/** Closes `entry`'s device, if it has one. */
export async function stop(entry: Entry): Promise<void> {
  const { device } = entry;
  entry.device = undefined;
  await device?.close();
}

/** The device of the backend `name`, for a caller that cannot wait. */
export function deviceNamed(op: string, name: unknown): Device {
  const device = start(op, entryNamed(op, name));
  if (device instanceof Device) return device;
  throw new TensorError(op, `backend ${show(name)} has not started; call await setBackend(${show(name)}) first`);
}

/** Where new tensors go: `wasm` until the user chooses, or `cpu` where WebAssembly is forbidden. */
export function defaultDevice(op: string): Device {
  // The choice outlasts a device that was lost, so that work never moves to another backend unasked.
  if (chosen.device?.closed) chosen.device = deviceNamed(op, chosen.device.name);
  if (chosen.device !== undefined) return chosen.device;
  try {
    chosen.device = deviceNamed(op, "wasm");
  } catch {
    chosen.device = deviceNamed(op, "cpu");
  }
  return chosen.device;
}
