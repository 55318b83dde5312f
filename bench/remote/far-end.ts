// The other end of a bare transport, as a thread or as a process on NATS. It keeps the bytes that it is sent, and
// sends them back when asked.

import { parentPort } from "node:worker_threads";
import { connect } from "@nats-io/transport-node";

if (parentPort !== null) {
  const parent = parentPort;
  let kept: Uint8Array | undefined;
  parent.on("message", (bytes?: Uint8Array) => {
    kept = bytes ?? kept;
    parent.postMessage(bytes ? undefined : kept);
  });
} else {
  const [servers, length, chunk] = process.argv.slice(2);
  const kept = new Uint8Array(Number(length));
  const connection = await connect({ servers, token: process.env.NATS_TOKEN });
  connection.subscribe("bare.*", {
    callback(_, message) {
      const at = Number(message.subject.slice("bare.".length));
      kept.set(message.data, at);
      message.respond(message.data.length > 0 ? undefined : kept.subarray(at, at + Number(chunk)));
    },
  });
  await connection.flush();
  console.log("ready");
}
