// Workers on a real server, while all goes well or is refused.

import { execFile, execFileSync, fork } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { connect as connectNats } from "@nats-io/transport-node";
import * as sw from "stridewise";
import { readSafetensors, writeSafetensors } from "stridewise/io";
import { allReduce, type ConnectOptions, connect, gather } from "stridewise/remote";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { Command, type Frame, PROTOCOL_VERSION } from "../../src/backends/remote/protocol.js";
import { linkOver, SUBJECTS } from "../../src/remote/nats.js";
import { allowFinalizers } from "../support/finalizers.js";
import { describeOn } from "../webgpu/drivers.js";
import { COPY, FLOAT32, frameOf, prelude, ROW, steps } from "./commands.js";
import { testCollectives } from "./group.js";
import { createOperator } from "./operator.js";
import { CLI, type Server, type Started, start, startServer } from "./processes.js";

const NAMES = ["a", "b", "c"];
const GROUP = NAMES.map((name) => `remote:${name}`);
const [backend] = GROUP;
const scratch = mkdtempSync(join(tmpdir(), "stridewise-"));

let server: Server;
let workers: Started[];
beforeAll(async () => {
  server = await startServer();
  workers = await Promise.all(NAMES.map((name) => server.startWorker(name, "--max-memory", "64MiB")));
  expect((await connect(server.login)).backends).toEqual(GROUP);
});
afterAll(async () => {
  await Promise.all(GROUP.map(sw.closeBackend));
  await Promise.all([server, ...workers].map(({ stop }) => stop()));
  rmSync(scratch, { recursive: true });
});

function untilTestEnds<T extends Started>(started: T) {
  onTestFinished(() => started.stop());
  return started;
}

/** A further master, on worker "a" by default. */
async function anotherMaster(options?: Partial<ConnectOptions>) {
  const cluster = await connect({ ...server.login, workers: ["a"], prefix: "other:", ...options });
  onTestFinished(cluster.close);
  return cluster.backends[0];
}

async function bareConnection() {
  const connection = await connectNats(server.login);
  onTestFinished(() => connection.close());
  return connection;
}

function scratchFile(name: string, text: string) {
  writeFileSync(join(scratch, name), text);
  return join(scratch, name);
}

describe("collectives", () => {
  testCollectives(GROUP);

  it("send their data between the workers", async () => {
    const bytes = { commands: 0, parcels: 0, _INBOX: 0 };
    const watcher = await bareConnection();
    watcher.subscribe(">", {
      callback(_, { subject, data }) {
        bytes[/commands|parcels|_INBOX/.exec(subject)?.[0] as keyof typeof bytes] += data.length;
      },
    });
    await watcher.flush();
    await allReduce(GROUP.map((backend) => sw.ones([2 ** 18], { backend })));
    await watcher.flush();
    expect(bytes.parcels / 2 ** 20).toBeCloseTo(4, 2);
    expect(bytes.commands + bytes._INBOX).toBeLessThan(50_000);
  });
});

describe("a master", () => {
  it("moves more than a window of data each way", async () => {
    const data = BigInt64Array.from({ length: 1_234_567 }, (_, i) => BigInt(i) ** 3n);
    const x = sw.tensor(data, { backend });
    const back = await x.narrow(0, 1, data.length - 1).data();
    x.dispose();
    expect(Buffer.compare(Buffer.from(back.buffer), Buffer.from(data.buffer, 8))).toBe(0);
  });

  it("is held to the memory limit, and gets back what it frees", async () => {
    const backend = await anotherMaster();
    const half = () => sw.ones([2 ** 23], { backend });
    const first = half();
    expect(half).toThrow(/\[ones\] worker "a" has no room .* scope\(\)/);
    first.dispose();
    for (let i = 0; i < 40; i++) half().dispose();
    expect(await half().mean().itemAsync()).toBe(1);
  });

  it("loses its session to a kernel whose temporaries pass the cap on the process", async () => {
    const backend = await anotherMaster();
    const { values } = sw
      .ones([1], { backend })
      .expand([2 ** 27])
      .topk(2 ** 22);
    await expect(values.data()).rejects.toThrow(/worker "a" ended the session, which took over 1207959552 bytes/);
    expect(await (await sw.tensor(3).to(backend)).itemAsync()).toBe(3);
  });

  it("computes at once on an upload that is larger than the queue", async () => {
    const backend = await anotherMaster({ maxQueuedBytes: 2 ** 20 });
    const data = new Float32Array(2 ** 21).fill(3);
    const x = sw.tensor(data, { backend, dtype: "float16" });
    expect(() => sw.tensor(data, { backend })).toThrow("await synchronize()");
    expect(await x.mean().itemAsync()).toBe(3);
  });

  it("gathers and loads more than the queue holds", async () => {
    const backend = await anotherMaster({ maxQueuedBytes: 2 ** 20 });
    const [a, b, c] = [1, 2, 3].map((value) => sw.full([2 ** 21], value));
    const whole = await gather([a, b, c], backend);
    expect(await whole.mean().itemAsync()).toBe(2);
    whole.dispose();
    const loaded = await readSafetensors(await writeSafetensors({ a, b, c }), { backend });
    expect(await loaded.c.mean().itemAsync()).toBe(3);
  });

  it("that frees nothing stays within the limit, if it pauses", async () => {
    allowFinalizers();
    const x = sw.ones([2 ** 18], { backend: await anotherMaster() });
    for (let i = 0; i < 300; i++) expect(await x.add(i).mean().itemAsync()).toBe(i + 1);
  });

  it("sees nothing of another's, at the same time or afterwards", async () => {
    const other = await anotherMaster();
    const [mine, theirs] = [backend, other].map((backend) => sw.zeros([1000], { backend }));
    for (let i = 0; i < 50; i++) {
      mine.add_(1);
      theirs.sub_(2);
      await sw.synchronize();
    }
    expect([await mine.mean().itemAsync(), await theirs.mean().itemAsync()]).toEqual([50, -100]);
    sw.full([100_000], 7, { backend }).dispose();
    await sw.synchronize();
    expect(await sw.empty([100_000], { backend: other }).ne(0).any().itemAsync()).toBe(false);
  });

  it("is not held up by another's minutes of work", async () => {
    const hog = untilTestEnds(await server.startWorker("hog", "--threads", "1"));
    const [mine, theirs] = [
      await anotherMaster({ workers: ["hog"] }),
      await anotherMaster({ workers: ["hog"], prefix: "greedy:" }),
    ];
    const x = sw.ones([2048, 2048], { backend: theirs });
    for (let i = 0; i < 1000; i++) x.mm(x).dispose();
    const stuck = expect(sw.ones([1], { backend: theirs }).data()).rejects.toThrow('worker "hog" has stopped');
    // Longer than a silent worker is given.
    await new Promise((resolve) => setTimeout(resolve, 4500));
    expect(await sw.ones([5], { backend: mine }).sum().itemAsync()).toBe(5);
    await hog.stop("SIGTERM");
    await stuck;
  });

  it.each<[string, Frame | Uint8Array]>([
    ["malformed message", Uint8Array.of(1, 2, 3)],
    ["there is no command 77", frameOf([77])],
    ["there is no buffer 0", frameOf([Command.read, 1, 0, 0, 4])],
    ["pass the memory limit", frameOf([Command.allocate, 0, FLOAT32, 2 ** 24])],
    [
      "lie outside a buffer of 4",
      frameOf(...prelude(COPY, { ...ROW, outputs: [steps([1000])] }), [Command.launch, 0, 0, 0, 1, 0, 0]),
    ],
  ])("loses its own session, and no other, with: %s", async (reason, message) => {
    const x = sw.full([4], 3, { backend });
    await sw.synchronize();
    const connection = await bareConnection();
    const opening = JSON.stringify({ version: PROTOCOL_VERSION, inbox: "by.hand" });
    const { session } = (await connection.request(SUBJECTS.open("a"), opening, { timeout: 30_000 })).json<{
      session: string;
    }>();
    const ending = new Promise((fail) => {
      const link = linkOver(connection, "by.hand", SUBJECTS.commands(session), { receive() {}, fail }, 4000);
      if (message instanceof Uint8Array) connection.publish(SUBJECTS.commands(session), message);
      else link.send(message);
    });
    expect(await ending).toContain(reason);
    expect(await x.sum().itemAsync()).toBe(12);
  });

  it.each([
    ["is not JSON", "hello"],
    ['malformed at "inbox"', JSON.stringify({ version: PROTOCOL_VERSION, inbox: "a 1\r\nPUB b" })],
    ["use one release", JSON.stringify({ version: 0, inbox: "a" })],
  ])("is turned away with: %s", async (reason, opening) => {
    const answer = await (await bareConnection()).request(SUBJECTS.open("a"), opening, { timeout: 30_000 });
    expect(answer.json<{ refusal: string }>().refusal).toContain(reason);
  });
});

describe("connect", () => {
  it.each([
    [/cannot connect to NATS at nats:\/\/127.* \(Authorization Violation\)/, { token: "wrong" }],
    [/Authorization Violation/, { token: undefined }],
    [/does not support 'tls'/, { tls: {} }],
    [/for \["z"\] workers, and found \["a", "b", "c"\]/, { workers: ["z"], timeout: 0 }],
    [/there is a backend "remote:a" already/, { prefix: undefined }],
    [/there is no option "server"/, { server: "x" }],
    [/^\[connect\] a server's URL cannot hold credentials; give [^@]*$/, { servers: "nats://secret@127.0.0.1:0" }],
    [/servers must be a URL/, { servers: undefined }],
  ])("rejects with %s", async (message, options) => {
    const error = await anotherMaster(options).catch((error) => error);
    expect(error).toBeInstanceOf(sw.TensorError);
    expect(error.message).toMatch(message);
  });

  it("waits for a worker, and is refused past its --max-masters", async () => {
    const connecting = anotherMaster({ workers: ["late"], timeout: 60_000 });
    const worker = untilTestEnds(await server.startWorker("late", "--max-masters", "1"));
    const first = await connecting;
    await expect(anotherMaster({ workers: ["late"], prefix: "second:" })).rejects.toThrow(
      'worker "late" serves 1 masters already',
    );
    await sw.closeBackend(first);
    await worker.printed(/session 1 ended: "was closed"/);
    expect(await (await sw.tensor(3).to(first)).itemAsync()).toBe(3);
  });

  it("works over TLS, with users whom permissions keep apart", async () => {
    const [cert, key] = [join(scratch, "cert.pem"), join(scratch, "key.pem")];
    const subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost"];
    execFileSync(
      "openssl",
      ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-out", cert, "-keyout", key, ...subject],
      { stdio: "ignore" },
    );
    const [users] = /authorization \{\n {2}users[^`]*/.exec(readFileSync("docs/remote.md", "utf8")) as string[];
    const settings = `tls { cert_file: "${cert}", key_file: "${key}", timeout: 10 }`;
    const { servers } = untilTestEnds(await startServer({ settings, access: users.replace(/\$\w+/g, "secret") })).login;
    const flags = ["worker", "--server", servers, "--name", "safe", "--tls-ca", cert];
    await untilTestEnds(
      start(process.execPath, [CLI, ...flags], { NATS_USER: "worker", NATS_PASSWORD: "secret" }),
    ).printed(/is ready/);
    const login = { servers, user: "laptop", pass: "secret", tls: { ca: readFileSync(cert, "utf8") } };
    const backend = await anotherMaster({ ...login, token: undefined, workers: 1, inboxPrefix: "laptop" });
    expect(await sw.ones([3], { backend }).sum().itemAsync()).toBe(3);
    const curious = await connectNats(login);
    expect(await curious.subscribe(SUBJECTS.commands("*")).closed).toMatchObject({ name: "PermissionViolationError" });
    await curious.close();
    await sw.closeBackend(backend);
  });

  it("logs in with .creds files, however they were saved", async () => {
    const { access, createCreds } = createOperator();
    const { servers } = untilTestEnds(await startServer({ access })).login;
    const onWindows = (text: string) => `\uFEFF${text.replaceAll("\n", "\r\n")}`;
    const flags = ["--server", servers, "--name", "signed", "--creds", scratchFile("creds", onWindows(createCreds()))];
    await untilTestEnds(start(process.execPath, [CLI, "worker", ...flags])).printed(/is ready/);
    const logIn = (creds: string) => anotherMaster({ servers, token: undefined, workers: 1, creds });
    for (const creds of [createCreds(), onWindows(createCreds()), createCreds().trim()]) {
      const backend = await logIn(creds);
      expect(await sw.ones([3], { backend }).sum().itemAsync()).toBe(3);
      await sw.closeBackend(backend);
    }
    await expect(logIn(createOperator().createCreds())).rejects.toThrow("Authorization Violation");
    await expect(logIn("/home/me/user.creds")).rejects.toThrow("creds must be the text of a .creds file");
  });
});

describe("the command line", () => {
  const run = (...args: string[]) =>
    promisify(execFile)(process.execPath, [CLI, ...args], {
      env: { NATS_TOKEN: server.login.token },
      timeout: 60_000,
    }).catch((error) => error);
  const worker = (...flags: string[]) => run("worker", "--server", server.login.servers, ...flags);

  it("has help", async () => expect((await run("--help")).stdout).toContain("--max-memory"));

  it.each([
    [2, "--server is missing", () => run("worker")],
    [2, 'the one command is "worker"', () => run("serve")],
    [2, "Unknown option '--token'", () => worker("--token", "x")],
    [2, '--max-memory must be a size such as 512MiB, but is "lots"', () => worker("--max-memory", "lots")],
    [2, "--backend must be one of", () => worker("--backend", "cuda")],
    [2, "--name must be", () => worker("--name", "a.b")],
    [1, "Authorization Violation", () => worker("--token-file", scratchFile("wrong", "wrong"))],
    [1, 'a worker named "a" is running already', () => worker("--name", "a")],
  ])("exits with %i and says %s", async (code, message, attempt) => {
    expect(await attempt()).toMatchObject({ code, stderr: expect.stringContaining(message) });
  });

  it("leaves no host behind if it dies while that is still loading", async () => {
    const host = fork("dist/worker-host.js", { execArgv: [] });
    onTestFinished(() => void host.kill("SIGKILL"));
    host.disconnect();
    await expect.poll(() => host.signalCode).not.toBeNull();
  });

  it("takes a token from a file as Windows saves it", async () => {
    const file = scratchFile("token", `\uFEFF${server.login.token}\r\n`);
    const started = start(process.execPath, [CLI, "worker", "--token-file", file], { NATS_URL: server.login.servers });
    await expect(untilTestEnds(started).printed(/worker "[\w-]+" is ready/)).resolves.toHaveLength(1);
  });
});

describeOn("SwiftShader", "a worker with --backend webgpu", () => {
  it("computes, reports faults, and refuses float64 without ending the session", async () => {
    untilTestEnds(await server.startWorker("gpu", "--backend", "webgpu"));
    const backend = await anotherMaster({ workers: ["gpu"] });
    await expect(sw.ones([2], { backend, dtype: "float64" }).data()).rejects.toThrow(/worker "gpu" failed: .*float64/);
    const x = sw.arange(6, { backend }).view([2, 3]);
    await expect(x.indexSelect(0, sw.tensor([2], { backend, dtype: "int32" })).data()).rejects.toThrow("[indexSelect]");
    const [total] = await allReduce([x.mm(x.T), sw.ones([2, 2], { backend: GROUP[0] })]);
    expect(await total.toArrayAsync()).toEqual([
      [6, 15],
      [15, 51],
    ]);
    await sw.closeBackend(backend);
  });
});
