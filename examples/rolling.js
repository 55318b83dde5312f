// Rolling statistics over two months of readings, one a second, and the glitches that they bring to light.

import { deepStrictEqual, ok } from "node:assert";
import * as sw from "stridewise";

const LENGTH = 5_000_000;
const WINDOW = 60;
const GLITCHES = [1_234, 777_777, 2_500_000, 4_999_000];

sw.manualSeed(0);
const dailyCycle = sw.arange(LENGTH).mul_((2 * Math.PI) / 86_400);
const series = dailyCycle
  .sin_()
  .mul_(20)
  .add_(1000)
  .add_(sw.randn([LENGTH]));
series.scatterAdd_(0, GLITCHES, 15);

// Row i is the minute from second i on. As a copy this would take 1.2 GB; as a view it takes nothing.
const windows = series.unfold(0, WINDOW, 1);
console.log(`${windows.shape.join(" × ")} cells on a storage of ${windows.storage.length}`);

function timed(name, compute) {
  const start = performance.now();
  const result = sw.scope(compute);
  console.log(`${name.padEnd(20)}${(performance.now() - start).toFixed(0).padStart(5)} ms`);
  return result;
}

const mean = timed("mean", () => windows.mean(1));
const std = timed("standard deviation", () => windows.std(1));
const range = timed("range", () => windows.amax(1).sub_(windows.amin(1)));
const median = timed("median, by minute", () => windows.slice([0, undefined, WINDOW]).median(1).values);

// For a long window, two running totals are cheaper than reading it. They nearly cancel, so they need float64.
const hourly = timed("mean of an hour", () => {
  const totals = series.cumsum(0, { dtype: "float64" }).pad([1, 0]);
  return totals.slice("3600:").sub(totals.slice(":-3600")).div_(3600);
});

// A glitch is a reading that lies far outside the minute before it.
const scores = series.slice([WINDOW]).sub(mean.slice(":-1")).div_(std.slice(":-1"));
const found = (await scores.abs_().gt(9).nonzero()).flatten().add_(WINDOW).toArray();
console.log("Glitches at", found);
deepStrictEqual(found, GLITCHES);

const readings = series.dataSync();
const average = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
const agree = (ours, plain) => ok(Math.abs(ours - plain) <= 1e-5 * plain, `${ours} should be ${plain}`);
for (let i = 0; i < hourly.numel; i += 100 * WINDOW) {
  const minute = Array.from(readings.subarray(i, i + WINDOW)).sort((a, b) => a - b);
  const centre = average(minute);
  agree(mean.get(i), centre);
  agree(std.get(i), Math.sqrt((average(minute.map((x) => (x - centre) ** 2)) * WINDOW) / (WINDOW - 1)));
  agree(range.get(i), minute.at(-1) - minute[0]);
  agree(median.get(i / WINDOW), minute[WINDOW / 2 - 1]);
  agree(hourly.get(i), average(readings.subarray(i, i + 3600)));
}
console.log("Plain JavaScript agrees with all five, at every 6,000th second.");
