// Frame times: a chart of the recent ones, and the median for each way that the same job has been run.

import { byId, row } from "../dom.js";

/** The width of the chart's view box. */
const RECENT_FRAMES = 60;

const history = new Map<string, number[]>();
let currentJob = "";

const median = (times: readonly number[]): string => times.toSorted((a, b) => a - b)[times.length >> 1].toFixed(1);

/** Notes a frame of `job`. Times of another job do not compare, so they are dropped. */
export function record(job: string, way: string, milliseconds: number): void {
  if (job !== currentJob) history.clear();
  currentJob = job;
  const times = [...(history.get(way) ?? []), milliseconds].slice(-RECENT_FRAMES);
  history.set(way, times);

  const longest = Math.max(...times, 1);
  byId("frame-time").textContent = median(times);
  byId("history").setAttribute("d", times.map((time, i) => `M${i + 0.5} 0V${time / longest}`).join(""));
  byId("timings").replaceChildren(...[...history].map(([name, all]) => row(name === way, name, `${median(all)} ms`)));
}
