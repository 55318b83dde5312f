// The benchmark's judgement and arithmetic, none of which needs the peers installed.

import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { confirmed } from "../bench/compare.js";
import { measure } from "../bench/measure.js";
import { publish } from "../bench/report/publish.js";
import { isMissing, summaryOf } from "../bench/report/run.js";
import { workloadsOf } from "../bench/workloads/suites.js";
import { specsOf } from "../bench/workloads/workload.js";

const answer = (library, ...values) => ({ library, results: [Float64Array.from(values)] });
const winners = (mode, ...answers) => confirmed(answers, mode).map(({ library }) => library);

describe("comparing results", () => {
  test("allows rounding, but no wrong value, NaN or other length", () => {
    const right = [answer("a", 1, 2), answer("b", 1.00001, 2)];
    for (const wrong of [[1, 2.01], [1, NaN], [1, Infinity], [1]]) {
      expect(winners(undefined, answer("stridewise", ...wrong), ...right)).toEqual(["a", "b"]);
    }
  });

  test("holds indices to equality", () => {
    expect(winners("equal", answer("a", 1e5), answer("b", 1e5 + 1), answer("c", 1e5))).toEqual(["a", "c"]);
  });

  test("gives each library one vote, and confirms nobody in a tie", () => {
    expect(winners(undefined, answer("a", 1), answer("a", 1), answer("b", 2))).toEqual([]);
  });
});

test("libraries take turns, and one with a wrong result is never timed", async () => {
  const turns = [];
  const entrant = (library, value, micros) => {
    const methods = {
      load: () => [{ way: "", ...answer(library, value) }],
      warm: () => micros,
      time: () => turns.push(library) && micros,
    };
    return { contestant: { library, threads: 1 }, hosts: [{ call: async (method) => methods[method]() }] };
  };
  const entrants = [entrant("stridewise", 1, 2), entrant("jax", 5, 1), entrant("tfjs", 1, 8)];
  const timings = await measure(entrants, 0, {}, { warmMillis: 1, batchMillis: 1, batches: 2 });
  expect(timings.map(({ micros }) => micros)).toEqual([2, undefined, 8]);
  expect(turns).toEqual(["stridewise", "tfjs", "tfjs", "stridewise"]);
});

test("a seed draws other sizes, and the same ones each time", () => {
  const shapes = (seed) => workloadsOf({ suite: "main", seed, scale: 1 }).map(specsOf);
  expect(shapes(1)).toEqual(shapes(1));
  expect(shapes(1)).not.toEqual(shapes(2));
});

test("only an absent export counts as missing", () => {
  expect(isMissing({ problem: "TypeError: sw.softmax is not a function" })).toBe(true);
  expect(isMissing({ problem: "TypeError: plan.run is not a function" })).toBe(false);
});

describe("reports", () => {
  const row = (name, ours, ...peers) => ({
    group: "map",
    name,
    shapes: [[2, 3]],
    timings: [["stridewise", ours], ...peers].map(([library, micros]) => ({ library, micros, threads: 1, way: "" })),
  });
  const rows = [row("a < b", 1, ["tfjs", 20], ["jax", 8]), row("exp", 4, ["numpy", 2]), row("alone", 1)];
  const run = { suite: "main", command: "npm run bench", setting: "here", rows };

  test("the mean is of ratios to each workload's best peer", () => {
    expect(summaryOf(run)).toBe(
      "Geometric mean 2.00× the best peer on 2 of 3 workloads; lowest 0.50×; 1 under 2×, 1 behind.",
    );
  });

  test("publishing replaces its own section alone, and draws the chart", () => {
    const folder = mkdtempSync(join(tmpdir(), "bench-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const [saved, page, chart] = ["main.json", "page.md", "main.svg"].map((name) => join(folder, name));
    writeFileSync(saved, JSON.stringify(run));
    writeFileSync(page, "before\n<!-- bench main -->stale<!-- /bench -->\nafter");
    publish(saved, page);
    const text = readFileSync(page, "utf8");
    expect(text).toMatch(/^before\n<!-- bench main -->.*<!-- \/bench -->\nafter$/s);
    expect(text).toContain("| map | a < b | 2×3 | 1 | 8 | 8.00× | jax-js |");
    expect(text).not.toContain("stale");
    expect(readFileSync(chart, "utf8")).toContain("map: a &#60; b");
  });
});
