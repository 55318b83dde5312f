// The process that serves one master. Nothing that a master does can reach further than this: it has the only
// copy of the master's memory, which no other ever gets, and it ends with the session.
// Kernels run on a second thread, so that heartbeats go on however long one takes.

import { randomUUID } from "node:crypto";
import type { NatsConnection } from "@nats-io/nats-core";
import type { Listener } from "../../backends/remote/channel.js";
import { CHUNK_BYTES } from "../../backends/remote/protocol.js";
import { messageOf } from "../../core/errors.js";
import type { Link } from "../link.js";
import { BEAT_MILLISECONDS } from "../link.js";
import type { Message, Parcel } from "../messages.js";
import { postFrame, postParcel, UNDELIVERED } from "../messages.js";
import { dial, hangUp, linkOver, SUBJECTS } from "../nats.js";
import { runScript } from "../platform.js";
import { SCRIPT } from "../script-text.js";
import type { Opening, Order, Report, Terms } from "./orders.js";
import { sendParcel, takeParcels } from "./parcels.js";

/** What the process may take beyond twice the master's limit, for its code and the kernels' temporaries. */
const SPARE_BYTES = 2 ** 30;
const SPARE_CHUNKS = 16;

const thread = runScript(SCRIPT, hear);
/** Fresh pages would cost more than the copy into them. */
const spareChunks: Uint8Array[] = [];
let terms: Terms;
let connection: NatsConnection | undefined;
let link: Link | undefined;
let isEnding = false;
let isMasterPresent = true;

function report(message: Report): Promise<unknown> {
  return new Promise((resolve) => process.send?.(message, resolve));
}

async function end(reason: string): Promise<void> {
  if (isEnding) return;
  isEnding = true;
  link?.fail(reason);
  await Promise.all([report({ kind: "ended", reason }), connection && hangUp(connection)]);
  // An orderly exit would wait for a kernel that may never end, and aborts if a GPU has work pending.
  process.kill(process.pid, "SIGKILL");
}

async function forward(id: number, address: string, parcel: Parcel): Promise<void> {
  const arrived = connection !== undefined && (await sendParcel(connection, address, parcel));
  thread.postMessage({ kind: "receipt", id, failure: arrived ? undefined : UNDELIVERED });
}

/** `bytes`, or a copy in memory that the thread has given back. */
function movable(bytes: Uint8Array): Uint8Array {
  const spare = bytes.length === CHUNK_BYTES ? spareChunks.pop() : undefined;
  spare?.set(bytes);
  return spare ?? bytes;
}

function hear(message: Message): void {
  if (message.kind === "frame") link?.send(message.frame);
  else if (message.kind === "parcel") void forward(message.id, message.address, message.parcel);
  else if (message.kind === "spare" && spareChunks.length < SPARE_CHUNKS) spareChunks.push(message.bytes);
  else if (message.kind === "stopped") void end(message.reason);
  else if (message.kind === "ready") {
    thread.postMessage({ kind: "configure", settings: { threads: terms.threads } });
    void report({ kind: "ready" });
  }
}

/** The engine counts buffers. This catches the rest, such as a flood of commands or a kernel's huge temporaries. */
function watchMemory(): void {
  const most = 2 * terms.maxMemory + SPARE_BYTES;
  const reason = `ended the session, which took over ${most} bytes of memory; work in pieces, or raise its --max-memory`;
  setInterval(() => process.memoryUsage.rss() > most && void end(reason), BEAT_MILLISECONDS / 2);
}

function reportPresence(isPresent: boolean): void {
  if (isPresent !== isMasterPresent) void report({ kind: isPresent ? "present" : "absent" });
  isMasterPresent = isPresent;
}

async function open({ reply, inbox, server }: Opening): Promise<void> {
  const { login } = terms;
  const dialled = await dial("worker", { ...login, servers: [login.servers, server].flat() });
  ({ connection } = dialled);
  const session = randomUUID();
  const listener: Listener = {
    receive: ({ body, attachment }) => postFrame(thread, { body, attachment: attachment && movable(attachment) }),
    fail: (reason) => void end(reason),
  };
  const presence = { bounces: dialled.inbox, report: reportPresence };
  link = linkOver(connection, SUBJECTS.commands(session), inbox, listener, 1000 * terms.leaseSeconds, presence);
  takeParcels(connection, session, (parcel) =>
    postParcel(thread, 0, session, { ...parcel, bytes: movable(parcel.bytes) }),
  );
  watchMemory();
  // On this connection, so that in a cluster the subscriptions get to the master's server first.
  connection.publish(reply, JSON.stringify({ session, maxMemory: terms.maxMemory }));
  await report({ kind: "welcomed" });
}

process.on("message", (order: Order) => {
  if ("opening" in order) open(order.opening).catch((thrown) => end(`failed: ${messageOf(thrown)}`));
  else if ("end" in order) void end(order.end);
  else {
    ({ terms } = order);
    const { backend, maxMemory } = terms;
    thread.postMessage({ kind: "start", offer: { backend, maxMemory, chunkBytes: CHUNK_BYTES } });
  }
});
for (const event of ["disconnect", "SIGINT", "SIGTERM"]) process.on(event, () => void end("has stopped"));
// The worker may have gone while this was loading.
if (!process.connected) void end("has stopped");
