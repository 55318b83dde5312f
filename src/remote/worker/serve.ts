// The life of the thread that runs one master's kernels.

import { cpuPlugin } from "../../backends/cpu/index.js";
import { Violation } from "../../backends/remote/protocol.js";
import { wasmPlugin } from "../../backends/wasm/index.js";
import { webgpuPlugin } from "../../backends/webgpu/index.js";
import { Device } from "../../core/device.js";
import { reasonOf } from "../../core/errors.js";
import type { Backend } from "../../kernels/backend.js";
import type { Message, Offer, Parcel, Port } from "../messages.js";
import { postFrame, postParcel, UNDELIVERED } from "../messages.js";
import { Engine } from "./engine.js";

const PLUGINS = { wasm: wasmPlugin, webgpu: webgpuPlugin, cpu: cpuPlugin };

/** Obeys the messages of `parent`, of which the first must be `start`. */
export function serve(parent: Port): void {
  const peers = new Map<string, Port>();
  const deliveries = new Map<number, { address: string; settle(failure?: string): void }>();
  let parcels = 0;
  let chunkBytes = Infinity;
  let device: Device | undefined;
  let engine: Engine | undefined;
  let isStopping = false;

  async function stop(reason: string): Promise<void> {
    if (isStopping) return;
    isStopping = true;
    const closing = device?.close();
    device = engine = undefined;
    await closing?.catch(() => {});
    parent.postMessage({ kind: "stopped", reason });
  }

  function deliver(address: string, parcel: Parcel): Promise<void> {
    return new Promise((resolve, reject) => {
      const settle = (failure?: string): void => (failure === undefined ? resolve() : reject(new Error(failure)));
      deliveries.set(++parcels, { address, settle });
      postParcel(peers.get(address) ?? parent, parcels, address, parcel);
    });
  }

  function conclude(id: number, failure: string | undefined): void {
    deliveries.get(id)?.settle(failure);
    deliveries.delete(id);
  }

  async function start(offer: Offer): Promise<void> {
    const started = new Device(offer.backend, (await PLUGINS[offer.backend].start()) as Backend);
    device = started;
    chunkBytes = offer.chunkBytes;
    engine = new Engine(started, offer, {
      reply(frame) {
        postFrame(parent, frame);
        if (started.backend.isLost?.()) void stop(`has lost its ${offer.backend} device`);
      },
      deliver,
      fail: (reason) => void stop(reason),
    });
    parent.postMessage({ kind: "ready" });
  }

  /** A synchronous backend keeps none of the data that it is given. */
  function giveBack(bytes: Uint8Array | undefined): void {
    if (bytes?.length === chunkBytes && device?.synchronous)
      parent.postMessage({ kind: "spare", bytes }, [bytes.buffer]);
  }

  function obey(message: Message, from: Port): void {
    switch (message.kind) {
      case "frame":
        engine?.run(message.frame);
        giveBack(message.frame.attachment);
        break;
      case "start":
        start(message.offer).catch((thrown) => stop(`cannot start ${message.offer.backend}: ${reasonOf(thrown)}`));
        break;
      case "configure":
        device?.backend.configure?.(message.settings);
        break;
      case "peer":
        peers.set(message.address, message.port);
        listen(message.port);
        break;
      case "parcel":
        engine?.land(message.parcel);
        giveBack(message.parcel.bytes);
        from.postMessage({ kind: "receipt", id: message.id });
        break;
      case "receipt":
        conclude(message.id, message.failure);
        break;
      case "departure":
        peers.delete(message.address);
        for (const [id, { address }] of deliveries) if (address === message.address) conclude(id, UNDELIVERED);
        break;
      case "stop":
        void stop("was closed");
        break;
    }
  }

  function listen(port: Port): void {
    port.onmessage = ({ data }) => {
      try {
        obey(data, port);
      } catch (thrown) {
        void stop(`${thrown instanceof Violation ? "refused a command" : "failed"}: ${reasonOf(thrown)}`);
      }
    };
  }

  listen(parent);
}
