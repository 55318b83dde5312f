// Starts the thread that runs kernels, and listens to it as Node or the web would have it.

import { startThread } from "../backends/wasm/threads/platform.js";
import type { Message, Port } from "./messages.js";

/** The part of a worker that Node and browsers share. */
export interface Thread extends Pick<Port, "postMessage"> {
  terminate(): unknown;
  ref?(): void;
  unref?(): void;
}

/** Runs `script`. If the thread dies, `hear` gets `stopped` as though it had said so. */
export function runScript(script: string, hear: (message: Message) => void): Thread {
  const end = (reason: string): void => hear({ kind: "stopped", reason });
  const thread = startThread(`() => {${script}}`, {}, ({ message }) =>
    end(message ? `has crashed: ${message}` : "did not load; a Content Security Policy must allow worker-src blob:"),
  );
  if ("on" in thread)
    thread
      .on("message", hear)
      .on("exit", () => end("has ended"))
      .ref();
  else thread.onmessage = ({ data }) => hear(data);
  return thread as Thread;
}
