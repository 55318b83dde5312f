// Starts a nats-server on loopback, and workers for it. The benchmark uses this too.

import { type ChildProcess, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { fileURLToPath } from "node:url";

export const CLI = fileURLToPath(new URL("../../dist/cli.js", import.meta.url));

/** Debian puts it in /usr/sbin, which is not on every user's path. */
const NATS_SERVER = [...(process.env.PATH ?? "").split(delimiter), "/usr/sbin"]
  .map((folder) => join(folder, "nats-server"))
  .find((path) => existsSync(path));

const running = new Set<ChildProcess>();
process.on("exit", () => {
  for (const child of running) child.kill("SIGKILL");
});

export interface Started {
  readonly child: ChildProcess;
  /** The first line of its output, past or to come, that matches. */
  printed(pattern: RegExp): Promise<RegExpExecArray>;
  stop(signal?: NodeJS.Signals): Promise<void>;
}

/** Starts a program that sees none of this process's own NATS settings. */
export function start(program: string, args: string[], env: object = {}): Started {
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("NATS_"));
  const child = spawn(program, args, { env: { ...Object.fromEntries(inherited), ...env } });
  running.add(child);
  const exited = once(child, "exit").then(() => void running.delete(child));
  const lines: string[] = [];
  for (const input of [child.stdout, child.stderr] as Readable[]) {
    createInterface({ input }).on("line", (line) => child.emit("line", lines.push(line)));
  }
  const closed = once(child, "close").then(() => "closed");
  return {
    child,
    async printed(pattern) {
      for (let isOver = false; ; isOver = (await Promise.race([once(child, "line"), closed])) === "closed") {
        const match = lines.map((line) => pattern.exec(line)).find(Boolean);
        if (match) return match;
        if (isOver) throw new Error(`${program} never printed ${pattern}:\n${lines.join("\n")}`);
      }
    },
    stop(signal = "SIGKILL") {
      child.kill(signal);
      return exited;
    },
  };
}

export interface Server extends Started {
  readonly port: number;
  readonly webSocket: string;
  readonly login: { readonly servers: string; readonly token: string };
  /** Starts `stridewise worker`, and waits until it serves. */
  startWorker(name: string, ...flags: string[]): Promise<Started>;
}

/** `settings` are further lines of its configuration, and `access` takes the place of its token. */
export async function startServer({
  settings = "",
  port = -1,
  token = `t${randomUUID()}`,
  access = `authorization { token: "${token}", timeout: 10 }`,
}: Partial<{ settings: string; port: number; token: string; access: string }> = {}): Promise<Server> {
  if (NATS_SERVER === undefined) throw new Error("nats-server is not installed");
  const folder = mkdtempSync(join(tmpdir(), "stridewise-nats-"));
  const file = join(folder, "nats.conf");
  const webSockets = "websocket { host: 127.0.0.1, port: -1, no_tls: true }";
  writeFileSync(file, ["host: 127.0.0.1", `port: ${port}`, access, webSockets, settings].join("\n"));
  const server = start(NATS_SERVER, ["--config", file]);
  await server.printed(/Server is ready/).finally(() => rmSync(folder, { recursive: true }));
  const [, chosenPort] = await server.printed(/Listening for client connections on 127\.0\.0\.1:(\d+)/);
  const [webSocket] = await server.printed(/ws:\/\/127\.0\.0\.1:\d+/);
  const servers = `nats://127.0.0.1:${chosenPort}`;
  return {
    ...server,
    port: Number(chosenPort),
    webSocket,
    login: { servers, token },
    async startWorker(name, ...flags) {
      const worker = start(process.execPath, [CLI, "worker", "--server", servers, "--name", name, ...flags], {
        NATS_TOKEN: token,
      });
      await worker.printed(/is ready/);
      return worker;
    },
  };
}

/** A cluster of `count` servers with one token, each of which has a route to every other. */
export async function startNodes(count: number): Promise<Server[]> {
  const token = `t${randomUUID()}`;
  const [nodes, routes]: [Server[], string[]] = [[], []];
  while (nodes.length < count) {
    const settings = `cluster { name: test, host: 127.0.0.1, port: -1, routes: ${JSON.stringify(routes)} }`;
    const node = await startServer({ token, settings });
    for (const route of routes) await node.printed(new RegExp(`${new URL(route).host} .* Route connection created`));
    const [, address] = await node.printed(/Listening for route connections on (127\.0\.0\.1:\d+)/);
    nodes.push(node);
    routes.push(`nats://${address}`);
  }
  return nodes;
}
