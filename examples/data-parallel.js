// Trains one network twice: with the whole batch on one worker process, and with half of it on each of two.
// It starts its own NATS server on loopback, so `nats-server` must be on the PATH.

import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import * as sw from "stridewise";
import { allReduce, broadcast, connect, scatter } from "stridewise/remote";

const [SAMPLES, INPUTS, HIDDEN, STEPS, RATE] = [4096, 16, 64, 200, 0.05];

const inputs = sw.randn([SAMPLES, INPUTS], { seed: 1 });
const targets = inputs
  .mv(sw.randn([INPUTS], { seed: 2 }))
  .div(3)
  .sin();
// All the weights lie in one tensor, so that a step needs one exchange.
const initial = sw.randn([(INPUTS + 1) * HIDDEN], { seed: 3 }).mul(0.1);

function loss(weights, x, y) {
  const [first, second] = weights.view([INPUTS + 1, HIDDEN]).split([INPUTS, 1]);
  return x.mm(first).tanh().mv(second.squeeze(0)).sub(y).square().mean();
}
const gradient = sw.compile((weights, x, y) => sw.grad(loss)(weights, x, y));

async function train(backends) {
  const [xs, ys] = [await scatter(inputs, backends), await scatter(targets, backends)];
  const replicas = await broadcast(initial, backends);
  for (let step = 0; step < STEPS; step++) {
    const gradients = replicas.map((weights, i) => gradient(weights, xs[i], ys[i]));
    const means = await allReduce(gradients, { op: "mean" });
    for (const [i, weights] of replicas.entries()) weights.sub_(means[i], { alpha: RATE });
    for (const tensor of [...gradients, ...means]) tensor.dispose();
  }
  return loss(await replicas[0].to("wasm"), inputs, targets).item();
}

/** Starts a server and two workers, which end with this process. On a real cluster they are running already. */
async function startCluster() {
  const token = `t${randomUUID()}`;
  const run = (program, ...args) => {
    const child = spawn(program, args, {
      env: { PATH: process.env.PATH, NATS_TOKEN: token },
      stdio: ["ignore", "ignore", "pipe"],
    });
    process.on("exit", () => child.kill());
    return child;
  };
  const folder = mkdtempSync(join(tmpdir(), "stridewise-"));
  process.on("exit", () => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, "nats.conf"), "host: 127.0.0.1, port: -1, authorization { token: $NATS_TOKEN }");
  for await (const line of createInterface(run("nats-server", "-c", join(folder, "nats.conf")).stderr)) {
    const [servers] = /127\.0\.0\.1:\d+/.exec(line) ?? [];
    if (servers === undefined) continue;
    const command = fileURLToPath(new URL("cli.js", import.meta.resolve("stridewise")));
    for (const name of ["left", "right"])
      run(process.execPath, command, "worker", "--server", servers, "--name", name).stderr.pipe(process.stderr);
    return { servers, token };
  }
  throw new Error("nats-server did not start");
}

const cluster = await connect({ ...(await startCluster()), workers: 2, timeout: 30_000 });
const before = loss(initial, inputs, targets).item();
const [one, two] = [await train(cluster.backends.slice(0, 1)), await train(cluster.backends)];
await cluster.close();

console.log(
  `Loss ${before.toFixed(6)} at first. After ${STEPS} steps: ${one.toFixed(6)} on one worker, ${two.toFixed(6)} on two.`,
);
process.exit(Math.abs(one - two) < 1e-5 * one && one < before / 2 ? 0 : 1);
