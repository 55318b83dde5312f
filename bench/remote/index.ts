// A worker thread, and workers over NATS on loopback: against the bare transport, and against computing locally.

import { cpus } from "node:os";
import * as sw from "stridewise";
import { allReduce, connect, workerBackend } from "stridewise/remote";
import { startServer } from "../../test/remote/processes.js";
import type { Options } from "../options.js";
import { median, millisOf } from "../stopwatch.js";
import { type Bare, bareNats, bareThread } from "./bare.js";

type Task = () => unknown;

/** One transport, with two workers on it. */
interface Subject {
  readonly backends: readonly string[];
  readonly bare: Bare;
  readonly bytes: number;
  readonly scale: number;
  /** The median time of each task in milliseconds. They take turns, after a round to warm up. */
  time(...tasks: Task[]): Promise<number[]>;
}

const MEBIBYTE = 2 ** 20;
const SMALL_CALLS = 100_000;
const ROUND_TRIPS = 200;

const rate = (bytes: number, millis: number): string => `${((1000 * bytes) / MEBIBYTE / millis).toFixed(0)} MiB/s`;
const againstBare = (bytes: number, [ours, bare]: number[]): string =>
  `${rate(bytes, ours)}, bare ${rate(bytes, bare)}: ${((100 * bare) / ours).toFixed(0)}%`;

/** Calls of `step` a second, until the worker has done them all. */
async function smallCalls(
  { backends: [backend], time }: Subject,
  step: (x: sw.Tensor, y: sw.Tensor) => void,
): Promise<string> {
  const [x, y] = [sw.rand([4, 4], { backend }), sw.rand([4, 4], { backend })];
  const [millis] = await time(() => {
    for (let i = 0; i < SMALL_CALLS; i++) step(x, y);
    return sw.synchronize();
  });
  return `${(1000 * Math.round(SMALL_CALLS / millis)).toLocaleString("en")} a second`;
}

const CASES: Record<string, (subject: Subject) => Promise<string>> = {
  "add and free, 4×4": (subject) => smallCalls(subject, (x, y) => x.add(y).dispose()),
  "add in place, 4×4": (subject) => smallCalls(subject, (x, y) => x.add_(y)),
  "mm and free, 4×4": (subject) => smallCalls(subject, (x, y) => x.mm(y).dispose()),

  async "round trip"({ backends: [backend], time }) {
    const x = sw.ones([], { backend });
    const [millis] = await time(async () => {
      for (let i = 0; i < ROUND_TRIPS; i++) await x.itemAsync();
    });
    return `${(millis / ROUND_TRIPS).toFixed(2)} ms`;
  },

  async upload({ backends: [backend], bare, bytes, time }) {
    const data = new Uint8Array(bytes).fill(1);
    const upload = (): Promise<void> => {
      sw.tensor(data, { backend }).dispose();
      return sw.synchronize();
    };
    return againstBare(bytes, await time(upload, () => bare.upload(data)));
  },

  async download({ backends: [backend], bare, bytes, time }) {
    const x = sw.ones([bytes], { backend, dtype: "uint8" });
    await bare.upload(await x.data());
    const times = await time(() => x.data(), bare.download);
    x.dispose();
    return againstBare(bytes, times);
  },

  async "large product"({ backends: [backend], scale, time }) {
    const side = Math.round(2048 * Math.sqrt(scale));
    const matrices = [backend, "wasm"].map((backend) => sw.rand([side, side], { backend }));
    const multiply = (x: sw.Tensor): Promise<unknown> => {
      const corner = sw.scope(() => x.mm(x).slice(0, 0));
      return corner.itemAsync().finally(() => corner.dispose());
    };
    const [remote, local] = await time(...matrices.map((x) => () => multiply(x)));
    for (const x of matrices) x.dispose();
    return `${side}², ${remote.toFixed(0)} ms, locally ${local.toFixed(0)} ms: ${(remote / local).toFixed(2)} times`;
  },

  async "allReduce of two"({ backends, bytes, time }) {
    const reports: string[] = [];
    for (const size of [2 ** 12, MEBIBYTE, bytes / 4]) {
      const parts = backends.map((backend) => sw.ones([Math.ceil(size / 4)], { backend }));
      const repeats = size < MEBIBYTE ? 100 : 1;
      const [millis] = await time(async () => {
        for (let i = 0; i < repeats; i++) for (const total of await allReduce(parts)) total.dispose();
        await sw.synchronize();
      });
      for (const part of parts) part.dispose();
      reports.push(`${size / 1024} KiB in ${(millis / repeats).toFixed(1)} ms`);
    }
    return reports.join(", ");
  },
};

export async function benchmarkRemote({ filter, scale, quick }: Options): Promise<void> {
  const bytes = Math.ceil(64 * MEBIBYTE * scale);
  async function time(...tasks: Task[]): Promise<number[]> {
    const times = tasks.map((): number[] => []);
    for (let round = 0; round <= (quick ? 1 : 7); round++) {
      for (const [i, task] of tasks.entries()) times[i].push(await millisOf(task));
    }
    return times.map((all) => median(all.slice(1)));
  }
  async function report(transport: string, backends: readonly string[], bare: Bare): Promise<void> {
    for (const [name, run] of Object.entries(CASES)) {
      const label = `${transport}/${name}`;
      if (new RegExp(filter, "i").test(label))
        console.log(label.padEnd(28) + (await run({ backends, bare, bytes, scale, time })));
    }
    await Promise.all([bare.close(), ...backends.map(sw.closeBackend)]);
  }

  console.log(
    `Transfers of ${bytes / MEBIBYTE} MiB, Node ${process.versions.node} on ${cpus().length} cores of ${cpus()[0].model.trim()}\n`,
  );
  const names = ["a", "b"];
  for (const name of names) {
    sw.registerBackend(workerBackend({ name }));
    await sw.setBackend(name);
  }
  await report("thread", names, bareThread());

  const server = await startServer();
  const workers = await Promise.all(names.map((name) => server.startWorker(name)));
  const { backends } = await connect({ ...server.login, workers: names });
  await report("nats", backends, await bareNats(server, bytes));
  await Promise.all([server, ...workers].map(({ stop }) => stop()));
}
