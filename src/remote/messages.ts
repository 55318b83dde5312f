// What passes between the thread that runs kernels and the threads around it.

import type { Frame } from "../backends/remote/protocol.js";
import { whole } from "../backends/remote/protocol.js";
import type { Settings } from "../kernels/backend.js";

/** The backends that a worker can compute on. */
export const WORKER_BACKENDS = ["wasm", "webgpu", "cpu"] as const;

/** What a worker offers one master. */
export interface Offer {
  readonly backend: (typeof WORKER_BACKENDS)[number];
  readonly maxMemory: number;
  /** The most data that one command may ask for. */
  readonly chunkBytes: number;
}

/** Data on its way from one worker to the buffer that another expects it in. */
export interface Parcel {
  readonly landing: number;
  readonly start: number;
  readonly bytes: Uint8Array;
}

export const UNDELIVERED = "the other worker did not answer";

export type Message =
  /** The first message to the thread, and its answer. */
  | { readonly kind: "start"; readonly offer: Offer }
  | { readonly kind: "ready" }
  | { readonly kind: "configure"; readonly settings: Settings }
  | { readonly kind: "frame"; readonly frame: Frame }
  /** The memory of a full chunk, given back for the next. */
  | { readonly kind: "spare"; readonly bytes: Uint8Array }
  /** A port of its own to the worker at `address`. Parcels for all others go to the parent. */
  | { readonly kind: "peer"; readonly address: string; readonly port: Port }
  /** That worker has ended, so no receipt will come from it. */
  | { readonly kind: "departure"; readonly address: string }
  /** A receipt answers each parcel. */
  | { readonly kind: "parcel"; readonly id: number; readonly address: string; readonly parcel: Parcel }
  | { readonly kind: "receipt"; readonly id: number; readonly failure?: string }
  /** Asks the thread to close its backend. */
  | { readonly kind: "stop" }
  /** The thread's last message. It is then safe to terminate. */
  | { readonly kind: "stopped"; readonly reason: string };

/** The part of a MessagePort, or of a worker's global scope, that Node and browsers share. */
export interface Port {
  postMessage(message: Message, transfer?: readonly object[]): void;
  onmessage: ((event: { data: Message }) => void) | null;
}

/** Posts `frame`, and its memory with it. */
export function postFrame(port: Pick<Port, "postMessage">, frame: Frame): void {
  const [body, attachment] = [whole(frame.body), frame.attachment && whole(frame.attachment)];
  port.postMessage({ kind: "frame", frame: { body, attachment } }, [
    body.buffer,
    ...(attachment ? [attachment.buffer] : []),
  ]);
}

/** Posts `parcel`, and its memory with it. */
export function postParcel(port: Pick<Port, "postMessage">, id: number, address: string, parcel: Parcel): void {
  const bytes = whole(parcel.bytes);
  port.postMessage({ kind: "parcel", id, address, parcel: { ...parcel, bytes } }, [bytes.buffer]);
}
