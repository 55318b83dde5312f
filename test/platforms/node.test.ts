// The built package in a process of its own, on which other platforms' ways are imposed before it loads.

import { spawnSync } from "node:child_process";
import { relative } from "node:path/posix";
import { transformSync } from "esbuild";
import ts from "typescript";
import { describe, expect, it } from "vitest";
import { cpuQuota } from "../../src/backends/wasm/threads/cores.js";

const IMPORT = 'const sw = await import("stridewise");';

const run = (input: string) => spawnSync(process.execPath, ["--input-type=module"], { input, encoding: "utf8" });

/** What `script` prints, as JSON. */
function outputOf(script: string) {
  const { stdout, stderr } = run(script);
  expect(stderr).toBe("");
  return JSON.parse(stdout);
}

it("prints an uncaught error under its own name", () => {
  const { stderr } = run(`${IMPORT} sw.ones([2, 3]).mm(sw.ones([4, 5]));`);
  expect(stderr).toMatch(/^TensorError: \[mm\]/m);
});

describe("without Symbol.dispose, as on WebKit, `using` works", () => {
  // The property cannot be deleted, so the global gives way to one that lacks it.
  const WEBKIT = `const Native = Symbol;
    globalThis.Symbol = (description) => Native(description);
    for (const key of Object.getOwnPropertyNames(Native)) {
      if (!/dispose|^name|^length/i.test(key)) Symbol[key] = Native[key];
    }`;
  const SOURCE = `function use() {
      using x = sw.ones([4]);
      using double = sw.compile((t) => t.mul(2));
      return sw.memory().tensors;
    }
    console.log(JSON.stringify([use(), sw.memory().tensors, "undefined" in sw.Tensor.prototype]));`;

  it.each([
    ["TypeScript", ts.transpile(SOURCE, { target: ts.ScriptTarget.ES2022 })],
    ["esbuild", transformSync(SOURCE, { target: "es2022" }).code],
  ])("as %s compiles it", (_, code) => expect(outputOf(WEBKIT + IMPORT + code)).toEqual([1, 0, false]));
});

it("gives back the memory of a closed wasm backend, even if its tensors are still held", () => {
  const [means, kilobytes] = outputOf(`${IMPORT}
    const [held, means] = [[], new Set()];
    for (let round = 0; round < 16; round++) {
      held.push(sw.ones([25e6]));
      means.add(held[round].mean().item());
      await sw.closeBackend("wasm");
    }
    console.log(JSON.stringify([[...means], process.resourceUsage().maxRSS]));`);
  expect(means).toEqual([1]);
  expect(kilobytes).toBeLessThan(700_000);
});

it("takes less shared memory where 4 GiB is refused, and says what then fits", () => {
  const [isShared, total, refusal] = outputOf(`let memory;
    WebAssembly.Memory = new Proxy(WebAssembly.Memory, {
      construct(Memory, [limits]) {
        if (limits.shared && limits.maximum > 4096) throw new RangeError("out of memory");
        return (memory = new Memory(limits));
      },
    });
    ${IMPORT}
    const parts = [1, 2, 3, 4, 5].map((value) => sw.full([2 ** 24], value));
    const report = [memory.buffer instanceof SharedArrayBuffer, parts.reduce((sum, x) => sum + x.mean().item(), 0)];
    try { sw.zeros([2 ** 26]); } catch ({ message }) { report.push(message); }
    console.log(JSON.stringify(report));`);
  expect([isShared, total]).toEqual([true, 15]);
  expect(refusal).toContain("must fit in 0.25 GiB");
});

describe("a container's CPU quota", () => {
  const V1 = "4:cpuset:/\n3:cpu,cpuacct:/docker/1\n";
  const v1 = (quota: number) => ({
    "cpu,cpuacct/cpu.cfs_quota_us": `${quota}\n`,
    "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
  });

  it.each([
    [2.5, "0::/\n", { "cpu.max": "250000 100000\n" }],
    [Infinity, "0::/\n", { "cpu.max": "max 100000\n" }],
    [2, "0::/pod/app\n", { "pod/app/cpu.max": "400000 100000\n", "pod/cpu.max": "100000 50000\n" }],
    [0.5, V1, v1(50_000)],
    [Infinity, V1, v1(-1)],
    [Infinity, "", {}],
  ])("is %d in the groups %j", (cores, groups, files) => {
    const read = (path: string) =>
      path === "/proc/self/cgroup" ? groups : (files[relative("/sys/fs/cgroup", path)] ?? "");
    expect(cpuQuota(read)).toBe(cores);
  });

  it("bounds the default number of threads", () => {
    const workers = outputOf(`let workers = 0;
      const mocks = {
        "node:os": { availableParallelism: () => 64 },
        "node:fs": { readFileSync: (path) => (path.endsWith("cpu.max") ? "300000 100000" : "0::/") },
        "node:worker_threads": { Worker: class { constructor() { workers++; } on() { return this; } unref() {} } },
      };
      process.getBuiltinModule = (id) => mocks[id];
      ${IMPORT}
      for (let i = 0; i < 4; i++) sw.ones([2 ** 22]).exp();
      console.log(workers);`);
    expect(workers).toBe(2);
  });
});
