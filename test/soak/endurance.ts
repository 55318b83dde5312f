// One backend under the workload: `endurance.ts BACKEND HABIT OPERATIONS [rewind]`. The habits are
//   scoped:   each chain runs in a scope;
//   careless: nothing is freed;
//   unbroken: nothing is freed and the event loop never turns, so no finalizer runs.

import { deepStrictEqual, equal, ok } from "node:assert";
import { setTimeout } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import * as sw from "stridewise";
import { BACKENDS } from "./backends.js";
import { CHAIN_LENGTH, forgetPlans, rewind, runChain } from "./workload.js";

const [backend, habit, operations, rewinds] = process.argv.slice(2);
const MIB = 2 ** 20;
/**
 * The MiB by which the last quarter of a run may pass the second. The first fills the caches. `heap` is JavaScript's,
 * after a collection, and the others are peaks, which vary with when the collector happens to run.
 */
const SLACK = { resident: 64, reserved: 32, heap: 4 };
const CHAINS_PER_SAMPLE = 10;
const samplesPerQuarter = Math.ceil(Number(operations) / (4 * CHAINS_PER_SAMPLE * CHAIN_LENGTH));

await BACKENDS[backend].register?.();
await sw.setBackend(backend);

const pattern = Float32Array.from({ length: 50_000 }, (_, i) => i);
const witness = sw.tensor(pattern);
const chains = sw.zeros([], { dtype: "int32" });
const atRest = sw.memory();

const live = ({ tensors, bytes } = sw.memory()) => ({ tensors, bytes });

/** A dropped tensor takes heap until its finalizer has run, the device has freed it, and the collector has come again. */
async function settledHeap() {
  for (let turns = habit === "unbroken" ? 0 : 3; turns > 0; turns--) {
    globalThis.gc?.();
    await Promise.all([chains.data(), setTimeout(10)]);
  }
  globalThis.gc?.();
  return process.memoryUsage().heapUsed;
}

async function runQuarter() {
  // A short run ends long before the caches of kernels are full, so its quarters repeat the first.
  if (rewinds) rewind();
  const peak = { resident: 0, reserved: 0 };
  for (let sample = 0; sample < samplesPerQuarter; sample++) {
    for (let i = 0; i < CHAINS_PER_SAMPLE; i++) {
      if (habit === "scoped") sw.scope(() => void runChain());
      else runChain();
      chains.add_(1);
    }
    if (habit !== "unbroken") await Promise.all([chains.data(), setTimeout()]);
    if (habit === "scoped") deepStrictEqual(live(), live(atRest), "a scope left something behind");
    peak.resident = Math.max(peak.resident, process.memoryUsage.rss());
    peak.reserved = Math.max(peak.reserved, sw.memory().reservedBytes);
  }
  return { ...peak, heap: await settledHeap() };
}

const start = performance.now();
const quarters = [await runQuarter(), await runQuarter(), await runQuarter(), await runQuarter()];
const seconds = (performance.now() - start) / 1000;
console.log(`${backend}, ${habit}: ${operations} operations in ${seconds.toFixed(1)} s`);
// Until finalizers run, memory() cannot know what the collector has taken.
const measures = (["resident", "heap", "reserved"] as const).slice(0, habit === "unbroken" ? 2 : 3);
for (const measure of measures) {
  const sizes = quarters.map((quarter) => (quarter[measure] / MIB).toFixed(1).padStart(8));
  console.log(`  ${measure.padEnd(9)}${sizes.join("")} MiB by quarter`);
}
for (const measure of measures) {
  const growth = (quarters[3][measure] - quarters[1][measure]) / MIB;
  ok(growth <= SLACK[measure], `${measure} memory grew by ${growth.toFixed(1)} MiB`);
}

forgetPlans();
for (let tries = 0; tries < 100 && !isDeepStrictEqual(live(), live(atRest)); tries++) {
  globalThis.gc?.();
  await setTimeout(10);
}
deepStrictEqual(live(), live(atRest), "the collector left something behind");
deepStrictEqual(await witness.data(), pattern, "a tensor from the start has changed");
equal(await chains.itemAsync(), 4 * samplesPerQuarter * CHAINS_PER_SAMPLE);
await sw.synchronize();
await sw.closeBackend(backend);
