// The driver: starts the libraries, runs a suite on them, and reports. It exits with 1 if a result of ours is wrong.

import { writeFileSync } from "node:fs";
import { cpus } from "node:os";
import { fileURLToPath } from "node:url";
import type { Runtime } from "./hosts/host.js";
import { nodeRuntime } from "./hosts/node.js";
import type { Contestant } from "./hosts/runner.js";
import { type Effort, type Entrant, measure, measureCold } from "./measure.js";
import { commandOf, type Options, readOptions } from "./options.js";
import { publish } from "./report/publish.js";
import { isMissing, isOurs, NAMES, type Row, type Run, summaryOf, timed } from "./report/run.js";
import { aligned, cellsOf, columnsOf, notesOf } from "./report/table.js";
import { type Draw, workloadsOf } from "./workloads/suites.js";
import { specsOf } from "./workloads/workload.js";

const FULL: Effort = { warmMillis: 120, batchMillis: 15, batches: 9 };
const QUICK: Effort = { warmMillis: 20, batchMillis: 4, batches: 3 };

async function openRuntime({ runtime }: Options): Promise<Runtime> {
  if (runtime === "chromium") return (await import("./hosts/chromium.js")).chromiumRuntime();
  if (runtime === "system") return nodeRuntime(process.execPath);
  return nodeRuntime(fileURLToPath(import.meta.resolve("node/bin/node")));
}

/** A peer that has threads runs with and without them, and its better time counts. We run once. */
function contestantsOf({ suite, peers, threads, backend, runtime }: Options): Contestant[] {
  const ours: Contestant = { library: "stridewise", backend, threads };
  if (suite === "scaling") return [ours];
  if (suite === "peak") return [ours, { library: "peak", backend: "wasm", threads }];
  const threaded = runtime === "chromium" ? ["jax", "onnx", "tfjs"] : ["jax", "onnx"];
  const others = peers
    .filter((library) => backend === "wasm" || library === "tfjs" || library === "jax")
    .filter((library) => library !== "pffft" || workloadsOf({ suite, scale: 1 }).some(({ pffft }) => pffft))
    .flatMap((library) => {
      const counts = backend === "wasm" && threads > 1 && threaded.includes(library) ? [1, threads] : [1];
      return counts.map((threads) => ({ library, backend, threads }));
    });
  return [ours, ...others];
}

async function enter(runtime: Runtime, contestant: Contestant, draw: Draw): Promise<Entrant[]> {
  const copies = contestant.library === "peak" ? contestant.threads : 1;
  const hosts = await Promise.all(Array.from({ length: copies }, () => runtime.open(contestant)));
  try {
    for (const host of hosts) await host.call("start", contestant, draw);
    return [{ contestant, hosts }];
  } catch (error) {
    console.error(`${NAMES[contestant.library]} is left out: ${String(error).split("\n")[0]}`);
    if (contestant.library === "stridewise") process.exitCode = 1;
    await Promise.all(hosts.map((host) => host.close()));
    return [];
  }
}

async function* rowsOf(runtime: Runtime, options: Options): AsyncGenerator<Row> {
  const { suite, seed, scale } = options;
  const draw: Draw = { suite, seed, scale };
  const effort = options.quick ? QUICK : FULL;
  const contestants = contestantsOf(options);
  if (suite === "startup") {
    const timings = await measureCold(runtime, contestants, draw, effort);
    yield { group: "start-up", name: "import, first add, first 256-cube addmm", shapes: [], timings };
    return;
  }
  const filter = new RegExp(options.filter, "i");
  const chosen = [...workloadsOf(draw).entries()].filter(([, { group, name }]) => filter.test(`${group}/${name}`));
  if (chosen.length === 0) throw new Error(`No workload of the suite "${suite}" matches ${filter}.`);
  const entrants = (await Promise.all(contestants.map((contestant) => enter(runtime, contestant, draw)))).flat();
  const ourTimes = new Map<string, number>();
  for (const [index, workload] of chosen) {
    const { group, name, flops, tenTimes = "" } = workload;
    if (options.backend === "webgpu" && specsOf(workload).some(({ dtype }) => dtype === "float64")) continue;
    const shapes = specsOf(workload).map(({ shape }) => shape);
    const row: Row = { group, name, shapes, flops, timings: await measure(entrants, index, workload, effort) };
    const [micros, base] = [timed(row, isOurs)[0]?.micros, ourTimes.get(tenTimes)];
    ourTimes.set(name, micros);
    yield { ...row, growth: micros && base && micros / base };
  }
  await Promise.all(entrants.flatMap(({ hosts }) => hosts.map((host) => host.close())));
}

async function settingOf(runtime: Runtime, { backend, threads }: Options): Promise<string> {
  const machine = `${runtime.name} on ${cpus()[0].model.trim()}`;
  if (backend === "wasm") return `${machine}, ${threads === 1 ? "one thread" : `up to ${threads} threads`}`;
  const host = await runtime.open({ library: "stridewise", backend, threads });
  const { adapter, software } = await host.call("describe", backend).finally(host.close);
  return `${machine}, WebGPU on ${adapter}${software ? " (a software driver: these times say little about a GPU)" : ""}`;
}

async function benchmark(options: Options): Promise<void> {
  const { suite } = options;
  const runtime = await openRuntime(options);
  try {
    const command = commandOf(options);
    const run: Run = { suite, command, setting: await settingOf(runtime, options), rows: [] };
    const titles = columnsOf(suite).map(({ title }) => title);
    console.log(`${run.setting}\n\n${aligned(suite, titles)}`);
    for await (const row of rowsOf(runtime, options)) {
      run.rows.push(row);
      for (const cells of cellsOf(suite, row)) console.log(aligned(suite, cells));
      for (const note of notesOf(row, options.verbose)) console.log(note);
      if (row.timings.some((timing) => isOurs(timing) && timing.problem && !isMissing(timing))) process.exitCode = 1;
    }
    console.log(`\n${summaryOf(run)}`);
    if (options.json) writeFileSync(options.json, `${JSON.stringify(run, undefined, 1)}\n`);
  } finally {
    await runtime.close();
  }
}

const options = readOptions();
try {
  if (options.publish) publish(options.publish, "docs/performance.md");
  else if (options.compile) await (await import("./compiling.js")).benchmarkCompiling(options);
  else if (options.decoding) await (await import("./decoding.js")).benchmarkDecoding(options);
  else if (options.files) await (await import("./files.js")).benchmarkFiles(options);
  else if (options.remote) await (await import("./remote/index.js")).benchmarkRemote(options);
  else await benchmark(options);
} catch (error) {
  console.error(String(error));
  process.exit(1);
}
