// The transport with no server: a Web Worker, or a worker thread of Node's.

import { RemoteBackend } from "../backends/remote/backend.js";
import type { Channel, Listener } from "../backends/remote/channel.js";
import type { Frame } from "../backends/remote/protocol.js";
import type { BackendPlugin, Settings } from "../kernels/backend.js";
import { CONTRACT_VERSION } from "../kernels/backend.js";
import * as arg from "../ops/framework/parsers.js";
import type { QueueOptions } from "./limits.js";
import { QUEUE_OPTIONS } from "./limits.js";
import type { Offer, Port } from "./messages.js";
import { postFrame, UNDELIVERED, WORKER_BACKENDS } from "./messages.js";
import { runScript, type Thread } from "./platform.js";

let threads = 0;

class ThreadChannel implements Channel {
  /** Memory changes hands without a copy, so there is no gain in cutting it up. */
  readonly chunkBytes = 2 ** 31;
  /** Wide, so that the thread has work for as long as its master is too busy to hear from it. */
  readonly windowBytes = 2 ** 26;
  readonly network = ThreadChannel;
  readonly address = `${threads++}`;
  readonly ready: Promise<void>;
  readonly #ended: Promise<unknown>;
  readonly #thread: Thread;
  readonly #peers = new Set<ThreadChannel>();
  #hasEnded = false;
  #listener: Listener | undefined;

  constructor(script: string, backend: Offer["backend"]) {
    let settle: { resolve(): void; reject(error: Error): void };
    let end: (terminated: unknown) => void;
    this.ready = new Promise((resolve, reject) => {
      settle = { resolve, reject };
    });
    this.#ended = new Promise((resolve) => {
      end = resolve;
    });
    this.#thread = runScript(script, (message) => {
      if (message.kind === "frame") this.#listener?.receive(message.frame);
      else if (message.kind === "ready") settle.resolve();
      else if (message.kind === "parcel")
        this.#thread.postMessage({ kind: "receipt", id: message.id, failure: UNDELIVERED });
      else if (message.kind === "stopped") {
        this.#depart();
        settle.reject(new Error(`its thread ${message.reason}`));
        this.#listener?.fail(message.reason);
        end(this.#thread.terminate());
      }
    });
    this.#thread.postMessage({ kind: "start", offer: { backend, maxMemory: Infinity, chunkBytes: this.chunkBytes } });
  }

  listen(listener: Listener): void {
    this.#listener = listener;
    this.setAwaited(false);
  }

  send(frame: Frame): void {
    postFrame(this.#thread, frame);
  }

  introduce(other: this): void {
    if (this.#peers.has(other) || this.#hasEnded || other.#hasEnded) return;
    const { port1, port2 } = new MessageChannel();
    this.#meet(other, port1);
    other.#meet(this, port2);
  }

  #meet(other: ThreadChannel, port: MessagePort): void {
    this.#peers.add(other);
    this.#thread.postMessage({ kind: "peer", address: other.address, port: port as Port }, [port]);
  }

  #depart(): void {
    this.#hasEnded = true;
    for (const peer of this.#peers) {
      peer.#peers.delete(this);
      peer.#thread.postMessage({ kind: "departure", address: this.address });
    }
    this.#peers.clear();
  }

  setAwaited(awaited: boolean): void {
    if (awaited) this.#thread.ref?.();
    else this.#thread.unref?.();
  }

  configure(settings: Settings): void {
    this.#thread.postMessage({ kind: "configure", settings });
  }

  /** The thread closes its backend first, because terminating one with GPU work pending aborts Node. */
  async close(): Promise<void> {
    this.setAwaited(true);
    this.#thread.postMessage({ kind: "stop" });
    await this.#ended;
  }
}

/**
 * The options of {@link workerBackend}.
 * @category Remote
 */
export interface WorkerOptions extends QueueOptions {
  /** The backend's name, `"worker"` by default. */
  readonly name?: string | undefined;
  /** What the thread computes on, `"wasm"` by default. */
  readonly backend?: "wasm" | "webgpu" | "cpu" | undefined;
}

const OPTIONS = {
  name: arg.optional(arg.text, "worker"),
  backend: arg.optional(arg.oneOf(...WORKER_BACKENDS), "wasm"),
  ...QUEUE_OPTIONS,
};

/**
 * A backend whose tensors live in a Web Worker or a worker thread, so that no kernel blocks the caller. It needs no
 * server, no file and no bundler configuration. While no answer is awaited, it does not keep a process alive.
 *
 * @example
 * ```ts
 * import { workerBackend } from "stridewise/remote";
 *
 * sw.registerBackend(workerBackend());
 * await sw.setBackend("worker");
 * const x = sw.ones([256, 256]);
 * console.log(await x.mm(x).mean().itemAsync()); // 256
 * await sw.closeBackend("worker");
 * ```
 * @throws {@link TensorError} if an option is unknown or wrong.
 * @category Remote
 */
export function workerBackend(options?: WorkerOptions): BackendPlugin {
  const { name, backend, ...limits } = arg.parseOptions("workerBackend", OPTIONS, options);
  const start = async (): Promise<RemoteBackend> => {
    const channel = new ThreadChannel((await import("./script-text.js")).SCRIPT, backend);
    await channel.ready;
    return new RemoteBackend(name, channel, { ...limits, maxMemory: Infinity });
  };
  return { contract: CONTRACT_VERSION, name, priority: 0, start } as BackendPlugin;
}
