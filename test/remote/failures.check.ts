// Workers, servers and messages that are lost in mid-stream. Most of the time here goes on waiting, so the tests
// run side by side, each with its own server.

import { once } from "node:events";
import { existsSync } from "node:fs";
import { type AddressInfo, createConnection, createServer, type Socket } from "node:net";
import * as sw from "stridewise";
import { allReduce, connect } from "stridewise/remote";
import { describe, expect, it, type TestContext } from "vitest";
import { BEAT_MILLISECONDS } from "../../src/remote/link.js";
import { type Server, type Started, start, startNodes, startServer } from "./processes.js";

/** A server with a worker of each name, until the test ends. */
async function stage({ onTestFinished }: TestContext, names: string[], flags: string[] = []) {
  const server = await startServer();
  const workers = await Promise.all(names.map((name) => server.startWorker(name, ...flags)));
  onTestFinished(async () => void (await Promise.all([server, ...workers].map(({ stop }) => stop()))));
  const join = async (servers = server.login.servers) => {
    const cluster = await connect({ ...server.login, servers, workers: names, prefix: "" });
    onTestFinished(cluster.close);
  };
  return { server, workers, join };
}

/** Keeps `backend` busy until `strike`, and expects pending and later reads to reject within five seconds of that. */
async function expectLoss(backend: string, reason: string, strike: () => unknown) {
  const x = sw.zeros([2 ** 18], { backend });
  // Time is counted in beats, as the link counts it, so that a busy machine delays both alike.
  let beats = 0;
  let clock: NodeJS.Timeout | undefined;
  const stream = async () => {
    for (let step = 1; ; step++) {
      const reading = x.add_(1).data();
      if (step === 5) {
        strike();
        clock = setInterval(() => beats++, BEAT_MILLISECONDS).unref();
      }
      const values = await reading;
      expect([values[0], values.at(-1)]).toEqual([step, step]);
    }
  };
  await expect(stream()).rejects.toThrow(`[data] worker "${backend}" ${reason}`);
  await expect(x.mul(2).sum().itemAsync()).rejects.toThrow(`worker "${backend}" ${reason}`);
  clearInterval(clock);
  expect(beats * BEAT_MILLISECONDS).toBeLessThan(5000);
}

/** Stands before the server. It can `delay` all messages, swallow one that goes `way`, or sever all connections. */
async function lossyProxy({ onTestFinished }: TestContext, server: Server, { way = "", delay = 0 } = {}) {
  let isArmed = false;
  const masters: Socket[] = [];
  const proxy = createServer((master) => {
    masters.push(master);
    const upstream = createConnection(server.port, "127.0.0.1");
    for (const [from, to] of [
      [master, upstream],
      [upstream, master],
    ]) {
      let held = Buffer.alloc(0);
      from.on("error", () => {}).on("close", () => to.destroy());
      from.on("data", (bytes) => {
        held = Buffer.concat([held, bytes]);
        for (let end = held.indexOf("\r\n"); end >= 0; end = held.indexOf("\r\n")) {
          const [, verb, size] = /^H?(PUB|MSG) .* (\d+)$/.exec(held.toString("latin1", 0, end)) ?? [];
          const length = end + 2 + (verb ? Number(size) + 2 : 0);
          if (held.length < length) return;
          // A heartbeat has 24 bytes, and its loss is no loss.
          if (isArmed && verb === way && Number(size) > 24) isArmed = false;
          else setTimeout((message) => to.write(message), delay, held.subarray(0, length));
          held = held.subarray(length);
        }
      });
    }
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void proxy.close());
  const arm = () => {
    isArmed = true;
  };
  const sever = () => {
    for (const master of masters) master.destroy();
  };
  return { servers: `nats://127.0.0.1:${(proxy.address() as AddressInfo).port}`, arm, sever };
}

function blockingMaster({ onTestFinished }: TestContext, login: Server["login"], seconds: number | "exit"): Started {
  const master = start(process.execPath, ["test/remote/master.mjs", login.servers, `${seconds}`], {
    NATS_TOKEN: login.token,
  });
  onTestFinished(() => master.stop());
  return master;
}

describe.concurrent("over NATS", () => {
  it("a master that is blocked for 60 seconds loses nothing, though it is cut off meanwhile", async (context) => {
    const { server } = await stage(context, ["patient"]);
    const proxy = await lossyProxy(context, server);
    const master = blockingMaster(context, { ...server.login, servers: proxy.servers }, 60);
    await master.printed(/blocking/);
    // A server does this itself, but only if the read overfills the network's buffers.
    proxy.sever();
    expect((await master.printed(/intact: (\w+)/))[1]).toBe("true");
  });

  it("a killed worker rejects reads and collectives, and the other stays usable", async (context) => {
    const { server, workers, join } = await stage(context, ["victim", "witness"]);
    await join();
    const parts = ["victim", "witness"].map((backend) => sw.ones([2 ** 22], { backend }));
    let reducing: Promise<void> | undefined;
    await expectLoss("victim", "has stopped", () => {
      reducing = expect(allReduce(parts)).rejects.toThrow(/\[allReduce\] .*"victim"/);
      workers[0].stop();
    });
    await reducing;
    expect(await parts[1].mean().itemAsync()).toBe(1);

    const successor = await server.startWorker("victim");
    context.onTestFinished(() => successor.stop());
    expect(await (await sw.tensor(5).to("victim")).itemAsync()).toBe(5);
  });

  it("a worker that dies without a word rejects reads", async (context) => {
    const { workers, join } = await stage(context, ["mute"]);
    await join();
    const [, pid] = await workers[0].printed(/session 1 opened, in process (\d+)/);
    await expectLoss("mute", "is lost", () => process.kill(Number(pid), "SIGKILL"));
  });

  it.for([
    ["SIGKILL", "is out of reach"],
    ["SIGSTOP", "is lost"],
  ] as const)("a server that gets %s rejects reads", async ([signal, reason], context) => {
    const { server, join } = await stage(context, [signal]);
    await join();
    await expectLoss(signal, reason, () => server.child.kill(signal));
  });

  it.for(["PUB", "MSG"] as const)("a lost %s rejects reads", async (way, context) => {
    const { server, join } = await stage(context, [way]);
    const proxy = await lossyProxy(context, server, { way });
    await join(proxy.servers);
    await expectLoss(way, "is out of step, because a message was lost", proxy.arm);
  });

  it("a server that comes back at once costs no value", async (context) => {
    const { server, join } = await stage(context, ["steady"]);
    await join();
    const x = sw.zeros([2 ** 18], { backend: "steady" });
    const readings = Array.from({ length: 40 }, async () => (await x.add_(1).data()).at(-1));
    await readings[2];
    await server.stop();
    const successor = await startServer({ port: server.port, token: server.login.token });
    context.onTestFinished(() => successor.stop());
    expect(await Promise.all(readings)).toEqual(readings.map((_, i) => i + 1));
  });

  it("a worker that is far away is found", async (context) => {
    const { server, join } = await stage(context, ["far"]);
    await join((await lossyProxy(context, server, { delay: 200 })).servers);
    expect(await sw.ones([3], { backend: "far" }).sum().itemAsync()).toBe(3);
  });

  it.for([
    ["the master's", 0],
    ["a worker's", 1],
  ] as const)("a cluster that loses %s node costs no value, and takes new masters", async ([, doomed], context) => {
    const nodes = await startNodes(3);
    const names = [`near${doomed}`, `far${doomed}`];
    const workers = await Promise.all(names.map((name, i) => nodes[i + 1].startWorker(name)));
    context.onTestFinished(async () => void (await Promise.all([...nodes, ...workers].map(({ stop }) => stop()))));
    const cluster = await connect({ ...nodes[0].login, workers: names, prefix: "" });
    context.onTestFinished(cluster.close);

    const parts = names.map((backend) => sw.zeros([2 ** 21], { backend }));
    for (let step = 1; step <= 4; step++) {
      const reducing = allReduce(parts.map((part) => part.add_(1)));
      const reading = parts[0].narrow(0, 0, 1).data();
      if (step === 2) void reading.then(() => setTimeout(nodes[doomed].stop, 10));
      expect([...(await reading)]).toEqual([step]);
      for (const total of await reducing) expect(await total.mean().itemAsync()).toBe(2 * step);
    }
    await nodes[doomed].stop();
    const later = await connect({ ...nodes[2].login, workers: names, prefix: "later:" });
    context.onTestFinished(later.close);
    expect(await sw.ones([3], { backend: later.backends[0] }).sum().itemAsync()).toBe(3);
  });

  it("a worker leaves a node that freezes, and takes new masters", async (context) => {
    const nodes = await startNodes(2);
    const worker = await nodes[0].startWorker("mover");
    context.onTestFinished(async () => void (await Promise.all([...nodes, worker].map(({ stop }) => stop()))));
    nodes[0].child.kill("SIGSTOP");
    const cluster = await connect({ ...nodes[1].login, workers: ["mover"], timeout: 30_000 });
    context.onTestFinished(cluster.close);
    expect(await sw.ones([3], { backend: "remote:mover" }).sum().itemAsync()).toBe(3);
  });

  it("a master that exits without closing ends its session", async (context) => {
    const { server, workers } = await stage(context, ["inn"]);
    blockingMaster(context, server.login, "exit");
    await workers[0].printed(/session 1 ended: "was closed"/);
  });

  it("a killed master gives up its place, and a blocked one keeps its own", async (context) => {
    const { server, workers, join } = await stage(context, ["full"], ["--max-masters", "2"]);
    await blockingMaster(context, server.login, 60).printed(/blocking/);
    const doomed = blockingMaster(context, server.login, 60);
    await doomed.printed(/blocking/);
    await expect(join()).rejects.toThrow("serves 2 masters already");
    await doomed.stop();
    await join();
    expect(await sw.ones([3], { backend: "full" }).sum().itemAsync()).toBe(3);
    expect((await workers[0].printed(/session (\d) ended: "gave the place/))[1]).toBe("2");
  });

  it("a vanished master's process ends with its lease", async (context) => {
    const { server, workers } = await stage(context, ["landlord"], ["--lease", "3"]);
    const master = blockingMaster(context, server.login, 60);
    await master.printed(/blocking/);
    await master.stop();
    const [, pid] = await workers[0].printed(/session 1 opened, in process (\d+)/);
    await workers[0].printed(/session 1 ended: .*silent for 3 seconds/);
    await context.expect.poll(() => existsSync(`/proc/${pid}`)).toBe(false);
  });
});
