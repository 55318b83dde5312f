// Starts a thread on Node or the web. Node's module is asked for at run time, so a bundler sees none.

import { messageOf } from "../core/errors.js";
import type { Message, Port } from "./messages.js";

/** The part of a worker that Node and browsers share. */
export interface Thread extends Pick<Port, "postMessage"> {
  terminate(): unknown;
  ref?(): void;
  unref?(): void;
}

/** Runs `script`. If the thread dies, `hear` gets `stopped` as though it had said so. */
export function startThread(script: string, hear: (message: Message) => void): Thread {
  const end = (reason: string): void => hear({ kind: "stopped", reason });
  const node = globalThis.process?.getBuiltinModule?.("node:worker_threads");
  if (node !== undefined) {
    return new node.Worker(script, { eval: true, execArgv: [] })
      .on("message", hear)
      .on("error", (error) => end(`has crashed: ${messageOf(error)}`))
      .on("exit", () => end("has ended")) as Thread;
  }
  const url = URL.createObjectURL(new Blob([script], { type: "text/javascript" }));
  try {
    const worker = new Worker(url);
    worker.onmessage = ({ data }) => hear(data);
    worker.onerror = (event) => {
      event.preventDefault();
      end(
        event.message
          ? `has crashed: ${event.message}`
          : "did not load; a Content Security Policy must allow worker-src blob:",
      );
    };
    return worker as Thread;
  } finally {
    URL.revokeObjectURL(url);
  }
}
