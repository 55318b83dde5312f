// The master's end of a session over NATS. Each has a connection of its own, so that one cannot hold up another.

import type { NatsConnection } from "@nats-io/nats-core";
import type { Channel, Listener } from "../backends/remote/channel.js";
import type { Frame } from "../backends/remote/protocol.js";
import { CHUNK_BYTES, PROTOCOL_VERSION } from "../backends/remote/protocol.js";
import { messageOf } from "../core/errors.js";
import type { Link } from "./link.js";
import type { Login } from "./login.js";
import type { Dialled } from "./nats.js";
import { dial, hangUp, linkOver, PATIENCE_MILLISECONDS, SUBJECTS, WELCOME } from "./nats.js";
import { parseJson } from "./schemas.js";

/** A worker may have to start a process and a GPU. */
const OPENING_MILLISECONDS = 30_000;

/** The sessions to end if this process exits, so that their workers need not wait for the lease. */
const open = new Set<NatsChannel>();

function closeAll(): void {
  // The goodbye is written to the socket before `close` first waits.
  for (const channel of open) void channel.close();
}

/** A session that a worker has granted. */
export class NatsChannel implements Channel {
  readonly chunkBytes = CHUNK_BYTES;
  /** Far below the 64 MiB at which a server cuts off a client that is behind. */
  readonly windowBytes = 2 ** 22;
  readonly network: object;
  readonly address: string;
  readonly maxMemory: number;
  readonly #connection: NatsConnection;
  readonly #inbox: string;
  #link: Link | undefined;
  #closing: Promise<void> | undefined;

  private constructor({ connection, inbox }: Dialled, login: Login, session: string, maxMemory: number) {
    this.#connection = connection;
    this.#inbox = inbox;
    this.network = login;
    this.address = session;
    this.maxMemory = maxMemory;
  }

  static async open(worker: string, login: Login): Promise<NatsChannel> {
    const dialled = await dial("connect", login);
    const { connection, inbox } = dialled;
    try {
      const opening = JSON.stringify({ version: PROTOCOL_VERSION, inbox });
      const answer = await connection
        .request(SUBJECTS.open(worker), opening, { timeout: OPENING_MILLISECONDS })
        .catch((cause) => {
          throw new Error(`worker "${worker}" does not answer (${messageOf(cause)})`, { cause });
        });
      const welcome = parseJson("a welcome", WELCOME, answer.string());
      if ("refusal" in welcome) throw new Error(`worker "${worker}" ${welcome.refusal}`);
      return new NatsChannel(dialled, login, welcome.session, welcome.maxMemory);
    } catch (thrown) {
      await hangUp(connection);
      throw thrown;
    }
  }

  listen(listener: Listener): void {
    this.#link = linkOver(
      this.#connection,
      this.#inbox,
      SUBJECTS.commands(this.address),
      listener,
      PATIENCE_MILLISECONDS,
    );
    if (open.add(this).size === 1) globalThis.process?.on?.("exit", closeAll);
  }

  send(frame: Frame): void {
    this.#link?.send(frame);
  }

  close(): Promise<void> {
    if (open.delete(this) && open.size === 0) globalThis.process?.off?.("exit", closeAll);
    this.#link?.fail("was closed");
    this.#closing ??= hangUp(this.#connection);
    return this.#closing;
  }
}
