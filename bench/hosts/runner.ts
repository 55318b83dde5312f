// The part of the harness that lives in a library's own process or page. All clocks are read here.

import type { Job, Library, Settings } from "../libraries/library.js";
import { inputsOf } from "../workloads/random.js";
import { type Draw, workloadsOf } from "../workloads/suites.js";
import type { Workload } from "../workloads/workload.js";

const ADAPTERS = {
  stridewise: () => import("../libraries/stridewise.js"),
  tfjs: () => import("../libraries/tfjs.js"),
  jax: () => import("../libraries/jax.js"),
  numpy: () => import("../libraries/numpy.js"),
  onnx: () => import("../libraries/onnx.js"),
  pffft: () => import("../libraries/pffft.js"),
  peak: () => import("../libraries/peak.js"),
};

export interface Contestant extends Settings {
  library: keyof typeof ADAPTERS;
}

/** What one way gave on its first call. */
export type Attempt = { way: string; results: Float64Array[]; micros: number } | { way: string; error: string };

const toDoubles = (values: ArrayLike<number | bigint>): Float64Array =>
  values instanceof BigInt64Array ? Float64Array.from(values, Number) : new Float64Array(values as ArrayLike<number>);

const readingEach = (job: Job): Job => ({
  ...job,
  async repeat(calls) {
    for (let i = 0; i < calls; i++) await job.read();
  },
});

export class Runner {
  #library: Library = () => [];
  #workloads: Workload[] = [];
  readonly #jobs = new Map<string, Job>();

  async start(contestant: Contestant, draw: Draw): Promise<void> {
    this.#workloads = workloadsOf(draw);
    this.#library = await (await ADAPTERS[contestant.library]()).start(contestant);
  }

  /** Microseconds from before the library's import until it has answered each workload once. */
  async startCold(contestant: Contestant, draw: Draw): Promise<{ micros: number; results: Float64Array[] }> {
    const adapter = await ADAPTERS[contestant.library]();
    const tasks = workloadsOf(draw).map((workload) => ({ workload, inputs: inputsOf(workload) }));
    const results: ArrayLike<number | bigint>[] = [];
    const begin = performance.now();
    const library = await adapter.start({ ...contestant, isTimed: true });
    for (const { workload, inputs } of tasks) {
      const job = await library(workload)[0].load(inputs);
      results.push(...(await job.read()));
    }
    return { micros: 1000 * (performance.now() - begin), results: results.map(toDoubles) };
  }

  /** Makes a workload the current one, and runs each way of it once. */
  async load(index: number): Promise<Attempt[]> {
    for (const job of this.#jobs.values()) await job.dispose();
    this.#jobs.clear();
    const ways = this.#library(this.#workloads[index]);
    const inputs = ways.length > 0 ? inputsOf(this.#workloads[index]) : [];
    const attempts: Attempt[] = [];
    for (const { name, load } of ways) {
      try {
        const job = await load(inputs);
        this.#jobs.set(name, this.#workloads[index].readsEach ? readingEach(job) : job);
        const begin = performance.now();
        const results = await job.read();
        attempts.push({ way: name, micros: 1000 * (performance.now() - begin), results: results.map(toDoubles) });
      } catch (error) {
        attempts.push({ way: name, error: String(error) });
      }
    }
    return attempts;
  }

  /** Runs ever longer batches for about `millis`, and gives the least microseconds a call. */
  async warm(way: string, millis: number): Promise<number> {
    const end = performance.now() + millis;
    let [calls, least] = [1, Infinity];
    do {
      const micros = await this.time(way, calls, 0);
      // A batch too short for the clock says nothing.
      if (micros * calls >= 100) least = Math.min(least, micros);
      if (micros * calls < 100 * millis) calls *= 2;
    } while (performance.now() < end || least === Infinity);
    return least;
  }

  /** Microseconds a call. The `untimed` calls first refill the caches and wake the threads after another's turn. */
  async time(way: string, calls: number, untimed: number): Promise<number> {
    const job = this.#jobs.get(way) as Job;
    if (untimed > 0) await job.repeat(untimed);
    const begin = performance.now();
    await job.repeat(calls);
    return (1000 * (performance.now() - begin)) / calls;
  }

  /** The GPU adapter, where one is in use. */
  async describe(backend: Settings["backend"]): Promise<{ adapter?: string; software?: boolean }> {
    if (backend !== "webgpu") return {};
    const info = (await navigator.gpu.requestAdapter({ powerPreference: "high-performance" }))?.info;
    if (!info) throw new Error("WebGPU has no adapter here");
    const adapter = [info.vendor, info.architecture, info.device, info.description].filter(Boolean).join(", ");
    return {
      adapter,
      software: info.isFallbackAdapter || /swiftshader|llvmpipe|lavapipe|software|warp/i.test(adapter),
    };
  }
}
