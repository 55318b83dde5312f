// Finds or starts one of TensorFlow.js's backends without making it the application's.

import type { KernelBackend } from "@tensorflow/tfjs-core";
import * as tf from "@tensorflow/tfjs-core";
import { messageOf, TensorError } from "../../plugin.js";

/** Explains why the package of the backend `name` did not load. */
export function missing(name: string): (cause: unknown) => never {
  return (cause) => {
    const remedy = `run npm install @tensorflow/tfjs-backend-${name}`;
    throw new TensorError("tfjs", `its package did not load (${messageOf(cause)}); ${remedy}`, { cause });
  };
}

/** Runs `load`, which registers the backend `name`. If that is new, TensorFlow.js must not come to prefer it. */
export async function registerQuietly<T>(name: string, load: () => Promise<T>): Promise<T> {
  const known = tf.findBackendFactory(name) !== null;
  const loaded = await load();
  const entry = tf.engine().registryFactory[name];
  if (entry && !known) entry.priority = -Number.MAX_VALUE;
  return loaded;
}

/**
 * The one instance of the backend `name`, which the application gets too if it asks. There must be no second:
 * the WebAssembly kernels are bound to whichever was set up last.
 */
export async function instanceOf<B extends KernelBackend>(name: string): Promise<B> {
  const engine = tf.engine();
  // The application may be starting it just now.
  await (engine as unknown as { pendingBackendInit?: Promise<boolean> }).pendingBackendInit;
  const entry = engine.registryFactory[name];
  if (!entry) throw new TensorError("tfjs", `TensorFlow.js's "${name}" backend was removed; register it again`);
  const create = entry.factory;
  const starting = engine.registry[name] ?? create();
  entry.factory = () => starting;
  try {
    engine.registry[name] = await starting;
  } finally {
    // `tf.ready()` calls the factory even of a backend that is running.
    entry.factory = () => engine.registry[name] ?? create();
  }
  for (const { setupFunc } of tf.getKernelsForBackend(name)) setupFunc?.(engine.registry[name]);
  return engine.registry[name] as B;
}

/** Whether the application has disposed of `instance`, as `tf.removeBackend` does. */
export function isRemoved(name: string, instance: KernelBackend): boolean {
  return tf.engine().registry[name] !== instance;
}
