// The method: load a workload everywhere, compare the results, warm up, then time batches in turns, so that a machine
// whose speed drifts slows every library alike. Only one library runs at any moment.

import { confirmed } from "./compare.js";
import type { Host, Runtime } from "./hosts/host.js";
import type { Contestant } from "./hosts/runner.js";
import { isPeer, type Timing } from "./report/run.js";
import type { Draw } from "./workloads/suites.js";
import type { Workload } from "./workloads/workload.js";

export interface Effort {
  warmMillis: number;
  batchMillis: number;
  batches: number;
}

/** A started contestant. The SIMD peak has a host for each thread, and they run at once. */
export interface Entrant {
  contestant: Contestant;
  hosts: Host[];
}

/** Microseconds. A first call that takes longer is slow for another reason than compiling. */
const LONGEST_COMPILATION = 2e6;
const DISAGREES = "its result differs from the other libraries'";

const median = (values: number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1];
const rotated = <T>(list: T[], by: number): T[] => list.map((_, i) => list[(i + by) % list.length]);

/** A peer that is far behind the best cannot be the best, and keeps the time that it has. */
const isHopeless = (micros: number, best: number, batch: number): boolean =>
  micros > (batch < 3 ? Math.max(10 * best, 100_000) : 3 * best);

interface Entry {
  timing: Timing;
  hosts: Host[];
  /** Microseconds for the first call, compilation included. */
  first: number;
  /** The least microseconds a call seen so far. */
  least: number;
  samples: number[];
}

async function loadEverywhere(entrants: Entrant[], index: number, workload: Workload): Promise<Entry[]> {
  const entries: Entry[] = [];
  const answers: { library: string; results: Float64Array[]; timing: Timing }[] = [];
  for (const { contestant, hosts } of entrants) {
    const { library, threads } = contestant;
    const [attempts] = await Promise.all(
      hosts.map((host) => host.call("load", index).catch((error) => [{ way: "", error: String(error) }])),
    );
    for (const attempt of attempts) {
      const timing: Timing = { library, threads, way: attempt.way };
      if ("error" in attempt) timing.problem = attempt.error;
      else if (library !== "peak") answers.push({ library, results: attempt.results, timing });
      entries.push({ timing, hosts, first: "micros" in attempt ? attempt.micros : 0, least: Infinity, samples: [] });
    }
  }
  const right = confirmed(answers, workload.compare);
  for (const answer of answers) if (!right.includes(answer)) answer.timing.problem = DISAGREES;
  return entries;
}

/** Takes one reading on all of an entry's hosts at once, and adds up their rates. */
async function read(entry: Entry, reading: (host: Host) => Promise<number>): Promise<number> {
  try {
    const times = await Promise.all(entry.hosts.map(reading));
    entry.least = Math.min(entry.least, ...times);
    return 1 / times.reduce((rate, time) => rate + 1 / time, 0);
  } catch (error) {
    entry.timing.problem = String(error);
    return NaN;
  }
}

export async function measure(
  entrants: Entrant[],
  index: number,
  workload: Workload,
  effort: Effort,
): Promise<Timing[]> {
  const entries = await loadEverywhere(entrants, index, workload);
  const sound = (): Entry[] => entries.filter(({ timing }) => !timing.problem);
  const best = (): number => Math.min(...sound().map(({ timing, least }) => (isPeer(timing) ? least : Infinity)));
  for (const entry of sound().sort((a, b) => a.first - b.first)) {
    if (isPeer(entry.timing) && entry.first > Math.max(10 * best(), LONGEST_COMPILATION)) entry.least = entry.first;
    else await read(entry, (host) => host.call("warm", entry.timing.way, effort.warmMillis));
  }

  for (let batch = 0; batch < effort.batches; batch++) {
    const bestPeer = best();
    for (const entry of rotated(sound(), batch)) {
      if (isPeer(entry.timing) && isHopeless(entry.least, bestPeer, batch)) continue;
      const calls = Math.ceil((1000 * effort.batchMillis) / entry.least);
      entry.samples.push(await read(entry, (host) => host.call("time", entry.timing.way, calls, (calls + 2) >> 2)));
    }
  }
  for (const { timing, samples, least } of sound()) timing.micros = median(samples) ?? least;
  return entries.map(({ timing }) => timing);
}

/** One start varies much more than a batch of calls does, so it takes this many times the samples. */
const COLD_FACTOR = 5;

/** Start-up: every sample is a new process or page. */
export async function measureCold(
  runtime: Runtime,
  contestants: Contestant[],
  draw: Draw,
  effort: Effort,
): Promise<Timing[]> {
  const entries = contestants.map((contestant) => ({
    contestant,
    library: contestant.library,
    timing: { library: contestant.library, threads: contestant.threads, way: "" } as Timing,
    results: [] as Float64Array[],
    samples: [] as number[],
  }));
  const sound = (): typeof entries => entries.filter(({ timing }) => !timing.problem);
  for (let batch = 0; batch < COLD_FACTOR * effort.batches; batch++) {
    for (const entry of rotated(sound(), batch)) {
      const host = await runtime.open(entry.contestant);
      try {
        const { micros, results } = await host.call("startCold", entry.contestant, draw);
        entry.samples.push(micros);
        entry.results = results;
      } catch (error) {
        entry.timing.problem = String(error);
      }
      await host.close();
    }
  }
  const right = confirmed(sound(), undefined);
  for (const entry of sound()) {
    if (right.includes(entry)) entry.timing.micros = median(entry.samples);
    else entry.timing.problem = DISAGREES;
  }
  return entries.map(({ timing }) => timing);
}
