// What masters and workers share of NATS: the connection, the subjects, and the messages that open a session.

import type { NatsConnection } from "@nats-io/nats-core";
import * as z from "zod/mini";
import type { Listener } from "../backends/remote/channel.js";
import { NAME_PATTERN } from "../backends/remote/protocol.js";
import { messageOf, TensorError } from "../core/errors.js";
import { Link, PACKET_BYTES } from "./link.js";
import type { Login } from "./login.js";

export const SUBJECTS = {
  /** Every worker answers with a {@link GREETING}. */
  discover: "stridewise.discover",
  /** Takes an {@link OPENING}, and answers with a {@link WELCOME}. */
  open: (worker: string): string => `stridewise.open.${worker}`,
  /** A session's id is random, and only its master is told it. */
  commands: (session: string): string => `stridewise.commands.${session}`,
  parcels: (session: string): string => `stridewise.parcels.${session}`,
};

export const NAME = z.string().check(z.regex(NAME_PATTERN));
export const GREETING = z.object({ name: NAME });
export const OPENING = z.object({ version: z.int(), inbox: z.string().check(z.regex(/^[^\s*>]{1,256}$/)) });
export const WELCOME = z.union([z.object({ session: NAME, maxMemory: z.int() }), z.object({ refusal: z.string() })]);

/** How long a worker may be silent before it counts as dead. */
export const PATIENCE_MILLISECONDS = 4000;
const GOODBYE_MILLISECONDS = 500;

export const pause = (milliseconds: number): Promise<void> =>
  new Promise((resolve) => setTimeout(resolve, milliseconds));

type Client = Pick<typeof import("@nats-io/nats-core"), "wsconnect" | "credsAuthenticator" | "createInbox"> & {
  connect?: typeof import("@nats-io/transport-node").connect;
};

/** Bundlers forgive a missing package inside `try`, and package.json keeps Node's client from browsers. */
async function loadClient(op: string, overWebSocket: boolean): Promise<Client> {
  try {
    const module: object = overWebSocket ? await import("@nats-io/nats-core") : await import("#nats-client");
    // Both are CommonJS, of which some bundlers make only a default export.
    return ("default" in module ? module.default : module) as Client;
  } catch (cause) {
    const name = overWebSocket ? "@nats-io/nats-core" : "@nats-io/transport-node";
    throw new TensorError(op, `the package "${name}" did not load (${messageOf(cause)}); run npm install ${name}`, {
      cause,
    });
  }
}

/** The client reads only lines that each end in a line feed alone. */
function bytesOfCreds(op: string, creds: string): Uint8Array {
  if (creds.includes("---")) return new TextEncoder().encode(`${creds.replaceAll("\r", "")}\n`);
  throw new TensorError(op, "creds must be the text of a .creds file, with a user's JWT and seed");
}

/** A connection, and a fresh subject that only it need listen on. */
export interface Dialled {
  readonly connection: NatsConnection;
  readonly inbox: string;
}

/** Connects. Once it has, it reconnects for as long as it stays open. */
export async function dial(
  op: string,
  { servers, creds, ...rest }: Login & { pingInterval?: number },
): Promise<Dialled> {
  const urls = [servers].flat();
  if (urls.some((url) => url.includes("@"))) {
    throw new TensorError(
      op,
      "a server's URL cannot hold credentials; give the token, or the user and password, separately",
    );
  }
  const overWebSocket = /^wss?:/.test(urls[0]);
  const client = await loadClient(op, overWebSocket);
  const connect = overWebSocket ? globalThis.WebSocket && client.wsconnect : client.connect;
  if (!connect) {
    const remedy = overWebSocket
      ? "there is no WebSocket here; use a nats:// URL"
      : "a browser needs a ws:// or wss:// URL";
    throw new TensorError(op, remedy);
  }
  const authenticator = creds ? client.credsAuthenticator(bytesOfCreds(op, creds)) : undefined;
  let connection: NatsConnection;
  try {
    connection = await connect({
      // Left to itself, the client would speak in the clear to a server that offers no TLS.
      ...(urls.some((url) => url.startsWith("tls:")) && { tls: {} }),
      ...Object.fromEntries(Object.entries({ ...rest, authenticator }).filter(([, value]) => value !== undefined)),
      servers: urls,
      name: "stridewise",
      timeout: 5000,
      maxReconnectAttempts: -1,
      reconnectTimeWait: 250,
      noAsyncTraces: true,
    });
  } catch (cause) {
    const reason = `cannot connect to NATS at ${urls.join(", ")} (${messageOf(cause)}); check the address and the credentials`;
    throw new TensorError(op, reason, { cause });
  }
  const payload = connection.info?.max_payload ?? Infinity;
  if (payload >= PACKET_BYTES) return { connection, inbox: client.createInbox(rest.inboxPrefix) };
  await connection.close();
  throw new TensorError(op, `the server's max_payload is ${payload} bytes; raise it to 1 MiB, which is its default`);
}

/** Closes `connection`, after a short wait for what it has yet to send. */
export async function hangUp(connection: NatsConnection): Promise<void> {
  let timer: ReturnType<typeof setTimeout> | undefined;
  const late = new Promise((resolve) => {
    timer = setTimeout(resolve, GOODBYE_MILLISECONDS);
  });
  await Promise.race([connection.flush().catch(() => {}), late]);
  await Promise.race([connection.close(), late]);
  clearTimeout(timer);
}

/** Follows whether the other end of a link is connected to NATS. */
export interface Presence {
  /** A subject of this end's own. The server answers there each message that nobody is listening for. */
  readonly bounces: string;
  report(isPresent: boolean): void;
}

/** A link that hears on the subject `from` and speaks on `to`. */
export function linkOver(
  connection: NatsConnection,
  from: string,
  to: string,
  listener: Listener,
  patience: number,
  presence?: Presence,
): Link {
  const options = presence && { reply: presence.bounces };
  const link = new Link((packet) => connection.publish(to, packet, options), listener, patience);
  connection.subscribe(from, {
    callback(error, message) {
      if (error) return link.fail(`is out of reach: ${error.message}`);
      presence?.report(true);
      link.accept(message.data);
    },
  });
  if (presence) connection.subscribe(presence.bounces, { callback: (error) => void (error || presence.report(false)) });
  const followStatus = async (): Promise<void> => {
    for await (const { type } of connection.status()) {
      if (type === "disconnect" || type === "reconnect") link.setConnected(type === "reconnect");
    }
  };
  void followStatus();
  return link;
}
