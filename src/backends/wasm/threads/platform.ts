// Starts workers on Node, Bun, Deno and the web. Node's modules are asked for at run time, so a bundler sees none.

import type { Worker as NodeWorker } from "node:worker_threads";

/** A running worker. */
export type Thread = NodeWorker | Worker;

/**
 * Starts a worker that calls `main`, the text of a function, with `data`. It does not keep the process alive.
 * If it cannot start or it crashes, this throws or later calls `onFailure`.
 */
export function startThread(main: string, data: unknown, onFailure: (error: { message?: string }) => void): Thread {
  const node = globalThis.process?.getBuiltinModule?.("node:worker_threads");
  if (node !== undefined) {
    // It inherits no flags, since loaders and preloaded modules would only slow it down, and it has no output.
    const options = { eval: true, workerData: data, execArgv: [], env: {}, stdout: true, stderr: true };
    const worker = new node.Worker(`(${main})(process.getBuiltinModule("node:worker_threads").workerData)`, options);
    worker.on("error", onFailure).unref();
    return worker;
  }
  const script = new Blob([`onmessage = ({ data }) => (${main})(data)`], { type: "text/javascript" });
  const url = URL.createObjectURL(script);
  const worker = new Worker(url);
  URL.revokeObjectURL(url);
  worker.onerror = (event) => {
    event.preventDefault();
    onFailure(event);
  };
  worker.postMessage(data);
  return worker;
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
