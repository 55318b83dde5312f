// Frames over NATS, which delivers a message at most once and says nothing when the other end dies. So frames are
// numbered, a gap ends the session, and both ends send heartbeats.
//
// A server cuts off a client that stops reading, as a blocked master does. An end that knows that it was cut off
// expects a gap, and has the other end repeat what fell into it.

import * as z from "zod/mini";
import type { Listener } from "../backends/remote/channel.js";
import type { Frame } from "../backends/remote/protocol.js";
import { BATCH_BYTES, CHUNK_BYTES } from "../backends/remote/protocol.js";
import { messageOf } from "../core/errors.js";

export const BEAT_MILLISECONDS = 500;

/** Little-endian: the kind and the body's length as uint32, then `sent` and `received` as float64. */
const HEADER_BYTES = 24;
/** A chunk, and the commands before it. */
export const PACKET_BYTES = HEADER_BYTES + CHUNK_BYTES + 2 * BATCH_BYTES;
const SPARE_PACKETS = 16;
const Kind = { frame: 1, beat: 2, resume: 3, resumed: 4, close: 5 } as const;

const count = z.int().check(z.minimum(0));
const HEADER = z.object({
  kind: z.enum(Kind),
  length: count,
  /** How many frames its sender sent before it. */
  sent: count,
  received: count,
});

const NOTHING: Frame = { body: new Uint8Array() };

function headerOf(packet: Uint8Array): z.infer<typeof HEADER> | undefined {
  if (packet.length < HEADER_BYTES) return undefined;
  const view = new DataView(packet.buffer, packet.byteOffset);
  const [kind, length] = [view.getUint32(0, true), view.getUint32(4, true)];
  const fields = { kind, length, sent: view.getFloat64(8, true), received: view.getFloat64(16, true) };
  return HEADER_BYTES + length <= packet.length ? HEADER.safeParse(fields, { jitless: true }).data : undefined;
}

/** One end of a session. Reasons for failure are worded for the master, whichever end finds them. */
export class Link {
  readonly #publish: (packet: Uint8Array) => void;
  readonly #listener: Listener;
  readonly #patience: number;
  readonly #timer: ReturnType<typeof setInterval>;
  #state: "open" | "cut off" | "resuming" | "closed" = "open";
  /** The frames from number `#acknowledged` on. */
  readonly #unacknowledged: Uint8Array<ArrayBuffer>[] = [];
  /** The memory of full packets that have arrived. Fresh pages would cost more than the copy into them. */
  readonly #spare: ArrayBuffer[] = [];
  #acknowledged = 0;
  #received = 0;
  /** Counted in beats and not by the clock, so that an end which was blocked does not blame the other. */
  #silence = 0;

  /** It fails after `patience` milliseconds without a word from the other end. */
  constructor(publish: (packet: Uint8Array) => void, listener: Listener, patience: number) {
    this.#publish = publish;
    this.#listener = listener;
    this.#patience = patience;
    this.#timer = setInterval(() => this.#beat(), BEAT_MILLISECONDS);
  }

  send(frame: Frame): void {
    if (this.#state === "closed") return;
    const packet = this.#pack(Kind.frame, frame);
    this.#unacknowledged.push(packet);
    if (this.#state === "open") this.#emit(packet);
  }

  /** Takes a message from the other end. */
  accept(packet: Uint8Array): void {
    if (this.#state === "closed") return;
    const header = headerOf(packet);
    if (header === undefined || header.received > this.#sent) {
      this.fail("got or sent a malformed message");
      return;
    }
    const { kind, length, sent, received } = header;
    const [body, attachment] = [
      packet.subarray(HEADER_BYTES, HEADER_BYTES + length),
      packet.subarray(HEADER_BYTES + length),
    ];
    this.#silence = 0;
    this.#acknowledge(received);

    if (kind === Kind.close) this.#end(new TextDecoder().decode(body));
    else if (kind === Kind.resume) {
      this.#repeat();
      this.#emit(this.#pack(Kind.resumed));
    } else if (kind === Kind.frame && sent === this.#received) {
      this.#received++;
      this.#listener.receive({ body, attachment: attachment.length > 0 ? attachment : undefined });
    } else if (kind === Kind.resumed && this.#state === "resuming") {
      this.#state = "open";
      this.#repeat();
    } else if (this.#state === "open" && sent > this.#received) this.fail("is out of step, because a message was lost");
  }

  /** Takes note that the connection to the server is gone, or is back. */
  setConnected(connected: boolean): void {
    if (this.#state === "closed") return;
    this.#state = connected ? "resuming" : "cut off";
    if (connected) this.#emit(this.#pack(Kind.resume));
  }

  /** Ends the session, and tells the listener and the other end why. */
  fail(reason: string): void {
    if (this.#state === "closed") return;
    this.#state = "closed";
    this.#emit(this.#pack(Kind.close, { body: new TextEncoder().encode(reason) }));
    this.#end(reason);
  }

  get #sent(): number {
    return this.#acknowledged + this.#unacknowledged.length;
  }

  #end(reason: string): void {
    this.#state = "closed";
    clearInterval(this.#timer);
    this.#unacknowledged.length = this.#spare.length = 0;
    this.#listener.fail(reason);
  }

  #beat(): void {
    this.#silence += BEAT_MILLISECONDS;
    if (this.#silence >= this.#patience) {
      const silent = `is lost: its session was silent for ${this.#patience / 1000} seconds`;
      this.fail(this.#state === "cut off" ? "is out of reach: the connection to the NATS server is lost" : silent);
    } else if (this.#state !== "cut off") this.#emit(this.#pack(this.#state === "open" ? Kind.beat : Kind.resume));
  }

  /** Copies are sent, because the first may yet be acknowledged while these still wait in the client. */
  #repeat(): void {
    for (const packet of this.#unacknowledged) this.#emit(packet.slice());
  }

  #acknowledge(received: number): void {
    for (const { buffer } of this.#unacknowledged.splice(0, received - this.#acknowledged)) {
      this.#acknowledged++;
      if (buffer.byteLength === PACKET_BYTES && this.#spare.length < SPARE_PACKETS) this.#spare.push(buffer);
    }
  }

  #pack(kind: number, { body, attachment }: Frame = NOTHING): Uint8Array<ArrayBuffer> {
    const length = HEADER_BYTES + body.length + (attachment?.length ?? 0);
    const isFull = length > CHUNK_BYTES && length <= PACKET_BYTES;
    const buffer = isFull ? (this.#spare.pop() ?? new ArrayBuffer(PACKET_BYTES)) : new ArrayBuffer(length);
    const [packet, view] = [new Uint8Array(buffer, 0, length), new DataView(buffer)];
    view.setUint32(0, kind, true);
    view.setUint32(4, body.length, true);
    view.setFloat64(8, this.#sent, true);
    view.setFloat64(16, this.#received, true);
    packet.set(body, HEADER_BYTES);
    if (attachment) packet.set(attachment, HEADER_BYTES + body.length);
    return packet;
  }

  #emit(packet: Uint8Array): void {
    try {
      this.#publish(packet);
    } catch (thrown) {
      this.fail(`is out of reach: ${messageOf(thrown)}`);
    }
  }
}
