// A worker on a NATS cluster: answers roll calls, and starts a host process for each master. It runs no kernel itself.

import { fork } from "node:child_process";
import type { Msg } from "@nats-io/nats-core";
import { PROTOCOL_VERSION } from "../../backends/remote/protocol.js";
import { messageOf } from "../../core/errors.js";
import { callRoll, ROLL_CALL_MILLISECONDS } from "../discovery.js";
import { BEAT_MILLISECONDS } from "../link.js";
import { dial, OPENING, PATIENCE_MILLISECONDS, pause, SUBJECTS } from "../nats.js";
import { parseJson } from "../schemas.js";
import type { Opening, Order, Report, Terms } from "./orders.js";

/** The client leaves a server that has missed two pings. At its own pace, that would take minutes. */
const PING_MILLISECONDS = 2000;
const POLL_MILLISECONDS = 50;

/** A host process. */
interface Host {
  readonly pid: number | undefined;
  /** Rejects if its backend cannot start. */
  readonly ready: Promise<void>;
  /** Gives the reason. */
  readonly ended: Promise<string>;
  /** Settles once the master has been answered. */
  open(opening: Opening): Promise<void>;
  /** For how many milliseconds its master has been off NATS, or 0. */
  absence(): number;
  end(reason: string): void;
}

function startHost(terms: Terms): Host {
  const child = fork(new URL("worker-host.js", import.meta.url), {
    // A thread that was started from text looks for the package "webgpu" from the working directory.
    cwd: new URL(".", import.meta.url),
    // Messages leave buffers behind, which count against the heap's limit. Under the usual one, that of a small heap,
    // every few megabytes would start a full collection, and an upload would take twice the processor time here.
    execArgv: [...process.execArgv, "--initial-old-space-size=64"],
  });
  const order = (message: Order): void => void child.send(message, () => {});
  const ended = new Promise<string>((resolve) => {
    child.on("message", (report: Report) => report.kind === "ended" && resolve(report.reason));
    child.on("error", (error) => resolve(`cannot start a process: ${error.message}`));
    child.on("close", (code, signal) => resolve(`has crashed (${signal ?? code})`));
  });
  const until = (kind: Report["kind"]): Promise<void> =>
    new Promise((resolve, reject) => {
      child.on("message", (report: Report) => report.kind === kind && resolve());
      void ended.then((reason) => reject(new Error(reason)));
    });
  const ready = until("ready");
  ready.catch(() => {});
  let absentSince = Infinity;
  child.on("message", ({ kind }: Report) => {
    if (kind === "absent" || kind === "present") absentSince = kind === "absent" ? performance.now() : Infinity;
  });
  order({ terms });
  return {
    pid: child.pid,
    ready,
    ended,
    async open(opening) {
      await ready;
      order({ opening });
      await until("welcomed");
    },
    absence: () => Math.max(0, performance.now() - absentSince),
    end: (reason) => order({ end: reason }),
  };
}

/**
 * Adds a host to `serving` once there is room. A master that was killed looks just like a blocked one that the server
 * has cut off. So either keeps its session through the lease, unless another master needs its place.
 */
async function seat(serving: Set<Host>, maxMasters: number, takeHost: () => Host): Promise<Host> {
  const began = performance.now();
  while (serving.size >= maxMasters) {
    const longestAway = [...serving].reduce((a, b) => (b.absence() > a.absence() ? b : a));
    // By then, a master that is not blocked has either reconnected or given up.
    if (longestAway.absence() >= PATIENCE_MILLISECONDS) {
      longestAway.end("gave the place of a master that had left NATS to another");
      serving.delete(longestAway);
    } else if (longestAway.absence() > 0 || performance.now() - began < 2 * BEAT_MILLISECONDS) {
      // It takes a heartbeat to find out that a master has left.
      await pause(POLL_MILLISECONDS);
    } else throw new Error(`serves ${serving.size} masters already; wait, or raise its --max-masters`);
  }
  const host = takeHost();
  serving.add(host);
  return host;
}

/** Serves masters, and rejects when it no longer can. */
export async function supervise(terms: Terms, log: (line: string) => void): Promise<never> {
  const { name, maxMasters } = terms;
  // One is started ahead, so that a master need not wait, and a backend that cannot start is known at once.
  let spare = startHost(terms);
  const { connection } = await dial("worker", { ...terms.login, pingInterval: PING_MILLISECONDS });
  await spare.ready;
  const isTaken = (names: readonly string[]): boolean => names.includes(name);
  if (isTaken(await callRoll(connection, ROLL_CALL_MILLISECONDS, isTaken))) {
    throw new Error(`a worker named "${name}" is running already; give another --name`);
  }

  const serving = new Set<Host>();
  let sessions = 0;
  function takeSpare(): Host {
    const host = spare;
    spare = startHost(terms);
    return host;
  }

  async function admit(request: Msg, reply: string): Promise<void> {
    const { version, inbox } = parseJson("got a request that", OPENING, request.string());
    if (version !== PROTOCOL_VERSION) {
      throw new Error(
        `speaks protocol ${PROTOCOL_VERSION}, not ${version}; use one release of stridewise on both sides`,
      );
    }
    const host = await seat(serving, maxMasters, takeSpare);
    const session = ++sessions;
    log(`session ${session} opened, in process ${host.pid}`);
    void host.ended.then((reason) => {
      serving.delete(host);
      log(`session ${session} ended: ${JSON.stringify(reason.slice(0, 200))}`);
    });
    await host.open({ reply, inbox, server: connection.getServer() });
  }

  const denied = new Promise<Error>((resolve) => {
    const answer = (subject: string, handle: (request: Msg, reply: string) => void): void =>
      void connection.subscribe(subject, {
        callback(error, request) {
          if (error) resolve(error);
          else if (request.reply) handle(request, request.reply);
        },
      });
    answer(SUBJECTS.discover, (request) => request.respond(JSON.stringify({ name })));
    answer(SUBJECTS.open(name), (request, reply) =>
      admit(request, reply).catch((thrown) => request.respond(JSON.stringify({ refusal: messageOf(thrown) }))),
    );
  });
  await connection.flush();
  log(`worker "${name}" is ready, on ${terms.backend}`);
  const cause = await Promise.race([denied, connection.closed()]);
  throw new Error(`the NATS server refused or disconnected this worker: ${messageOf(cause)}`);
}
