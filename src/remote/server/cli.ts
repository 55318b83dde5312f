#!/usr/bin/env node
// The command `stridewise`.

import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { hostname } from "node:os";
import { parseArgs } from "node:util";
import { reasonOf, show } from "../../core/errors.js";
import { WORKER_BACKENDS } from "../messages.js";
import { NAME } from "../nats.js";
import type { Terms } from "./orders.js";
import { supervise } from "./supervisor.js";

const USAGE = `Usage: stridewise worker --server URL [options]

Holds tensors and runs kernels for the masters on a NATS cluster, each in a process of its own.

  --server URL        a NATS server, such as nats://127.0.0.1:4222; may be repeated (default $NATS_URL)
  --name NAME         letters, digits, _ and - (default the host's name and a random suffix)
  --backend NAME      ${WORKER_BACKENDS.join(", ")} (default wasm)
  --max-memory SIZE   for each master, in bytes or as in 512MiB or 8GB (default 4GiB)
  --max-masters N     how many it serves at once (default 32)
  --lease SECONDS     how long it keeps the tensors of a silent master (default 300)
  --threads N         the most that wasm uses for each master (default one a core, up to 8)
  -h, --help

Credentials never go on the command line, where other users could read them:

  $NATS_TOKEN, or --token-file FILE
  $NATS_USER and $NATS_PASSWORD
  --creds FILE        a .creds file (default $NATS_CREDS)
  --tls-ca FILE, --tls-cert FILE, --tls-key FILE`;

const text = { type: "string" } as const;
const FLAGS = {
  server: { ...text, multiple: true },
  name: text,
  backend: { ...text, default: "wasm" },
  "max-memory": { ...text, default: "4GiB" },
  "max-masters": { ...text, default: "32" },
  lease: { ...text, default: "300" },
  threads: text,
  "token-file": text,
  creds: text,
  "tls-ca": text,
  "tls-cert": text,
  "tls-key": text,
  help: { type: "boolean", short: "h" },
} as const;

function refuse(flag: string, expected: string, given: string): never {
  throw new Error(`--${flag} must be ${expected}, but is ${show(given)}`);
}

function countOf(flag: string, given: string): number {
  return /^[1-9]\d{0,8}$/.test(given) ? Number(given) : refuse(flag, "a whole number of at least 1", given);
}

/** `K`, `Ki` and `KiB` are 1024 bytes, and `kB` is 1000. */
function sizeOf(flag: string, given: string): number {
  const [, number, prefix = "", unit] = /^(\d+(?:\.\d+)?) ?(?:([kmgt])(i?b?)|b)?$/.exec(given.toLowerCase()) ?? [];
  const bytes = Math.floor(Number(number) * (unit === "b" ? 1000 : 1024) ** (prefix ? "kmgt".indexOf(prefix) + 1 : 0));
  return Number.isSafeInteger(bytes) && bytes > 0 ? bytes : refuse(flag, "a size such as 512MiB", given);
}

/** Without the line ending and byte order mark that editors add. */
const contentsOf = (path: string | undefined): string | undefined =>
  path ? readFileSync(path, "utf8").trim() : undefined;

/** The worker's settings, or nothing if help is asked for. */
function readTerms(): Terms | undefined {
  const { values, positionals } = parseArgs({ options: FLAGS, allowPositionals: true });
  if (values.help) return undefined;
  if (`${positionals}` !== "worker") throw new Error('the one command is "worker"');
  const { NATS_URL, NATS_TOKEN, NATS_USER, NATS_PASSWORD, NATS_CREDS } = process.env;
  const servers = (values.server ?? [NATS_URL ?? ""]).flatMap((list) => list.split(",")).filter(Boolean);
  if (servers.length === 0) throw new Error("--server is missing");
  const name = values.name ?? `${hostname().replace(/\W/g, "-").slice(0, 48)}-${randomBytes(3).toString("hex")}`;
  if (!NAME.safeParse(name).success) refuse("name", "up to 64 letters, digits, _ and -", name);
  const [ca, cert, key] = [values["tls-ca"], values["tls-cert"], values["tls-key"]].map(contentsOf);
  return {
    login: {
      servers,
      token: contentsOf(values["token-file"]) ?? (NATS_TOKEN || undefined),
      user: NATS_USER || undefined,
      pass: NATS_PASSWORD || undefined,
      creds: contentsOf(values.creds ?? NATS_CREDS),
      tls: ca || cert || key ? { ca, cert, key } : undefined,
    },
    name,
    backend:
      WORKER_BACKENDS.find((backend) => backend === values.backend) ??
      refuse("backend", `one of ${WORKER_BACKENDS.join(", ")}`, values.backend),
    maxMemory: sizeOf("max-memory", values["max-memory"]),
    maxMasters: countOf("max-masters", values["max-masters"]),
    leaseSeconds: countOf("lease", values.lease),
    threads: values.threads === undefined ? undefined : countOf("threads", values.threads),
  };
}

function quit(status: number, message: string): never {
  console.error(`stridewise: ${message}`);
  process.exit(status);
}

let terms: Terms | undefined;
try {
  terms = readTerms();
} catch (thrown) {
  quit(2, `${reasonOf(thrown)}; see stridewise --help`);
}
if (terms === undefined) console.log(USAGE);
else {
  // The hosts see this process go, and tell their masters.
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit());
  await supervise(terms, console.log).catch((thrown) => quit(1, reasonOf(thrown)));
}
