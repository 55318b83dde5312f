import { RemoteBackend } from "../backends/remote/backend.js";
import { closeBackend } from "../core/backends.js";
import { messageOf, show, TensorError } from "../core/errors.js";
import { allEntries, entryNamed, register, start, stop } from "../core/registry.js";
import type { BackendPlugin } from "../kernels/backend.js";
import { CONTRACT_VERSION } from "../kernels/backend.js";
import * as arg from "../ops/framework/parsers.js";
import { callRoll, ROLL_CALL_MILLISECONDS } from "./discovery.js";
import type { QueueOptions } from "./limits.js";
import { QUEUE_OPTIONS } from "./limits.js";
import type { Login } from "./login.js";
import { dial, hangUp } from "./nats.js";
import { NatsChannel } from "./session.js";

/**
 * The options of {@link connect}.
 * @category Remote
 */
export interface ConnectOptions extends Login, QueueOptions {
  /** How many workers to wait for and use, or their names. By default it uses all that answer, and waits for one. */
  readonly workers?: number | readonly string[] | undefined;
  /** How long to wait for them, in milliseconds. The default is 10,000. */
  readonly timeout?: number | undefined;
  /** What comes before a worker's name in the name of its backend. The default is `"remote:"`. */
  readonly prefix?: string | undefined;
}

/**
 * The workers that {@link connect} found.
 * @category Remote
 */
export interface Cluster {
  /** The name of each one's backend, which has started. */
  readonly backends: readonly string[];
  /** Closes all those backends. The workers free what they held, and the process is free to end. */
  close(): Promise<void>;
}

const isText = (value: unknown): boolean => typeof value === "string" && value !== "";
const isList = (value: unknown): boolean =>
  Array.isArray(value) && value.length > 0 && value.every(isText) && new Set(value).size === value.length;

/** Unlike `arg.text`, it never shows the value. */
const secret: arg.Parser<string | undefined> = (op, name, value) => {
  if (value === undefined || typeof value === "string") return value;
  throw new TensorError(op, `${name} must be a string`);
};
const PEM = { ca: secret, cert: secret, key: secret };

const OPTIONS = {
  servers: arg.parser<string | readonly string[]>(
    "a URL or an array of them",
    (value) => isText(value) || isList(value),
  ),
  token: secret,
  user: secret,
  pass: secret,
  creds: secret,
  tls: arg.optional((op, _, value) => arg.parseOptions(op, PEM, value)),
  inboxPrefix: arg.optional(arg.text),
  workers: arg.optional(
    arg.parser<number | readonly string[]>(
      "a count or an array of different names",
      (value) => (Number.isInteger(value) && (value as number) > 0) || isList(value),
    ),
  ),
  timeout: arg.optional(arg.atLeast(0), 10_000),
  prefix: arg.optional(arg.text, "remote:"),
  ...QUEUE_OPTIONS,
};

async function findWorkers(
  login: Login,
  wanted: ConnectOptions["workers"],
  timeout: number,
): Promise<readonly string[]> {
  const suffice = (names: readonly string[]): boolean =>
    typeof wanted === "object" ? wanted.every((name) => names.includes(name)) : names.length >= (wanted ?? 1);
  const { connection } = await dial("connect", login);
  try {
    const names = await callRoll(
      connection,
      Math.max(timeout, ROLL_CALL_MILLISECONDS),
      (names, quiet) => suffice(names) && (wanted !== undefined || quiet >= ROLL_CALL_MILLISECONDS),
    );
    if (suffice(names)) return typeof wanted === "object" ? wanted : names.slice(0, wanted);
    const missing = typeof wanted === "object" ? show(wanted) : `${wanted ?? 1} or more`;
    throw new Error(
      `waited ${timeout} ms for ${missing} workers, and found ${show(names)}; start them with npx stridewise worker`,
    );
  } catch (cause) {
    throw new TensorError("connect", messageOf(cause), { cause });
  } finally {
    await hangUp(connection);
  }
}

/**
 * Finds workers on a NATS cluster, and registers and starts a backend for each. It needs the package
 * `@nats-io/transport-node`, or `@nats-io/nats-core` for a `ws://` or `wss://` URL.
 *
 * @example
 * ```ts no-run
 * import { connect } from "stridewise/remote";
 *
 * const cluster = await connect({ servers: "nats://127.0.0.1:4222", token: process.env.NATS_TOKEN });
 * await sw.setBackend(cluster.backends[0]);
 * console.log(await sw.ones([1000]).sum().itemAsync()); // 1000
 * await cluster.close();
 * ```
 * @throws {@link TensorError} if the server cannot be reached or refuses the credentials, if the workers do not
 * answer in time, or if a backend of the same name is running. No backend is then left open.
 * @category Remote
 */
export async function connect(options: ConnectOptions): Promise<Cluster> {
  const op = "connect";
  const { workers, timeout, prefix, maxQueuedBytes, burstBytes, ...login } = arg.parseOptions(op, OPTIONS, options);
  const plugins = (await findWorkers(login, workers, timeout)).map((worker) => ({
    contract: CONTRACT_VERSION,
    name: prefix + worker,
    priority: 0,
    async start(): Promise<RemoteBackend> {
      const channel = await NatsChannel.open(worker, login);
      return new RemoteBackend(worker, channel, { maxQueuedBytes, burstBytes, maxMemory: channel.maxMemory });
    },
  })) as BackendPlugin[];
  const backends = plugins.map(({ name }) => name);

  for (const entry of allEntries()) {
    const { plugin, builtIn, device, starting } = entry;
    if (!backends.includes(plugin.name)) continue;
    if (builtIn || starting || (device && !device.backend.isLost?.())) {
      throw new TensorError(op, `there is a backend ${show(plugin.name)} already; close it, or give another prefix`);
    }
    if (device) void stop(entry);
  }
  for (const plugin of plugins) register(op, plugin);

  const close = async (): Promise<void> => {
    // A later `connect` may have taken over a name.
    const own = plugins.filter((plugin) => entryNamed(op, plugin.name).plugin === plugin);
    await Promise.all(own.map(({ name }) => closeBackend(name)));
  };
  try {
    await Promise.all(backends.map((name) => start(op, entryNamed(op, name))));
  } catch (thrown) {
    await close();
    throw thrown;
  }
  return { backends, close };
}
