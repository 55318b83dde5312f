// Starts workers on Node, Bun, Deno and the web. Node's modules are asked for at run time, so a bundler sees none.

import type { WorkerData } from "./board.js";
import { WORKER } from "./worker.js";

/** A running worker. */
export interface Thread {
  terminate(): unknown;
}

/** How many threads the machine can run at once. */
export function coreCount(): number {
  const os = globalThis.process?.getBuiltinModule?.("node:os");
  return os?.availableParallelism() ?? globalThis.navigator?.hardwareConcurrency ?? 1;
}

/** Starts a worker that never keeps the process alive. If it cannot start, this throws or later calls `onFailure`. */
export function startThread(data: WorkerData, onFailure: () => void): Thread {
  const node = globalThis.process?.getBuiltinModule?.("node:worker_threads");
  if (node !== undefined) {
    // It inherits no flags, since loaders and preloaded modules would only slow it down, and it has no output.
    const options = { eval: true, workerData: data, execArgv: [], env: {}, stdout: true, stderr: true };
    const worker = new node.Worker(`(${WORKER})(process.getBuiltinModule("node:worker_threads").workerData)`, options);
    worker.on("error", onFailure).unref();
    return worker;
  }
  const script = new Blob([`onmessage = ({ data }) => (${WORKER})(data)`], { type: "text/javascript" });
  const url = URL.createObjectURL(script);
  try {
    const worker = new Worker(url);
    worker.onerror = (event) => {
      event.preventDefault();
      onFailure();
    };
    worker.postMessage(data);
    return worker;
  } finally {
    URL.revokeObjectURL(url);
  }
}

/** Sleeps until `words[index]` is notified or no longer `seen`. A page's main thread may not, and gets false. */
export function sleep(words: Int32Array, index: number, seen: number, milliseconds: number): boolean {
  try {
    Atomics.wait(words, index, seen, milliseconds);
    return true;
  } catch {
    return false;
  }
}
