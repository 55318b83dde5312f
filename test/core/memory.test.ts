import { execFileSync } from "node:child_process";
import { build } from "esbuild";
import { beforeAll, describe, expect, it } from "vitest";
import * as sw from "../../src/index.js";
import { expectRefusal } from "../support/refusal.js";

/** What `work` adds to the live tensors and bytes. */
function growthOf(work) {
  const before = sw.memory();
  work();
  const after = sw.memory();
  return [after.tensors - before.tensors, after.bytes - before.bytes];
}

const isReleased = (x) => `${x}`.includes("released");

describe("scope", () => {
  it("releases all but what it returns, however that is nested", () => {
    let result: ReturnType<typeof work>;
    const work = () => {
      const x = sw.ones([10]).add(1);
      return { list: [x.add(1), { view: x.narrow(0, 0, 1) }], label: "kept" };
    };
    expect(
      growthOf(() => {
        result = sw.scope(work);
      }),
    ).toEqual([2, 80]);
    expect([result.list[0].get(0), result.list[1].view.item()]).toEqual([3, 2]);
    for (const x of [result.list[0], result.list[1].view]) x.dispose();
  });

  it("hands what it returns to the scope around it, but never an older tensor", () => {
    using older = sw.ones([1]);
    expect(growthOf(() => sw.scope(() => void sw.scope(() => [older, older.add(1)])))).toEqual([0, 0]);
    expect(older.item()).toBe(1);
  });

  it("takes a result that refers to itself", () => {
    const result = sw.scope(() => {
      const loop = { x: sw.ones([1]) };
      return Object.assign(loop, { loop });
    });
    expect(result.x.item()).toBe(1);
    result.x.dispose();
  });

  it("leaves kept tensors through any depth", () => {
    let kept: sw.Tensor;
    sw.scope(() =>
      sw.scope(() => {
        [kept] = sw.keep([sw.ones([1])]);
      }),
    );
    expect(kept.item()).toBe(1);
    expect(growthOf(() => kept.dispose())).toEqual([-1, -4]);
  });

  it("releases everything when its function throws", () => {
    const fail = () => sw.ones([2]).add(sw.ones([3]));
    expect(growthOf(() => expectRefusal("add", () => sw.scope(fail)))).toEqual([0, 0]);
  });

  it("refuses a promise, and what is no function", () => {
    expect(growthOf(() => expectRefusal("scope", () => sw.scope(async () => sw.ones([1])), "promise"))).toEqual([0, 0]);
    expectRefusal("scope", () => sw.scope(1), "function");
  });

  it("loses no tensor among thousands that were released by hand", () => {
    const survivors = [];
    sw.scope(() => {
      for (let i = 0; i < 5000; i++) {
        const x = sw.scope(() => sw.ones([1]));
        if (i % 7 === 0) survivors.push(x);
        else x.dispose();
      }
      expect(survivors.some(isReleased)).toBe(false);
    });
    expect(survivors.every(isReleased)).toBe(true);
  });
});

describe("dispose", () => {
  it("frees data with its last view, and does nothing a second time", () => {
    const x = sw.ones([10]);
    const view = x.narrow(0, 0, 1);
    expect([x, x].map((tensor) => growthOf(() => tensor.dispose()))).toEqual([
      [-1, 0],
      [0, 0],
    ]);
    expect(view.item()).toBe(1);
    expect(growthOf(() => view.dispose())).toEqual([-1, -40]);
  });

  it("by using never frees the input of a call that had nothing to do", () => {
    using x = sw.ones([2]);
    for (const idle of [() => x.contiguous(), () => x.astype("float32"), () => x.reshape([2]), () => x.squeeze()]) {
      using same = idle();
      expect(same === x).toBe(false);
    }
    expect(x.toArray()).toEqual([1, 1]);
  });

  it("makes every later use an error", async () => {
    const x = sw.ones([1]);
    x.dispose();
    for (const name of ["dataSync", "item", "toArray", "clone", "zero_"])
      expectRefusal(name, () => x[name](), "released");
    expectRefusal("keep", () => sw.keep(x), "released");
    await expect(x.data()).rejects.toThrow("released");
    await expect(x.to("cpu")).rejects.toThrow("released");
  });
});

describe("in a process of its own", () => {
  let library = "";
  beforeAll(async () => {
    const entry = new URL("../../src/index.ts", import.meta.url).pathname;
    const options = {
      bundle: true,
      write: false,
      format: "iife",
      globalName: "sw",
      platform: "node",
      target: "node20",
      logLevel: "error",
    };
    library = (await build({ entryPoints: [entry], ...options })).outputFiles[0].text;
  });

  /** What `body` returns. */
  function run(body) {
    const input = `${library}\nconsole.log(JSON.stringify(await (async () => { ${body} })()));`;
    return JSON.parse(execFileSync(process.execPath, ["--expose-gc", "--input-type=module"], { input }));
  }

  it("a loop that frees nothing stays under 600 MB", () => {
    const { last, kilobytes } = run(`
      let x = sw.zeros([1_000_000]);
      for (let step = 0; step < 5000; step++) x = x.add(1);
      return { last: x.get(-1), kilobytes: process.resourceUsage().maxRSS };`);
    expect(last).toBe(5000);
    expect(kilobytes * 1024).toBeLessThan(600e6);
  });

  it("a loop inside scope does not grow at all", () => {
    const { last, early, late } = run(`
      const x = sw.zeros([1_000_000]);
      const after = (steps) => {
        for (let step = 0; step < steps; step++) sw.scope(() => void x.copy_(x.add(1)));
        return sw.memory();
      };
      return { early: after(10), late: after(4990), last: x.get(-1) };`);
    expect([last, late]).toEqual([5000, early]);
  });

  it("forgotten tensors stop counting once they are collected", () => {
    const { before, after } = run(`
      (() => { for (let i = 0; i < 100; i++) sw.ones([100_000]); })();
      const before = sw.memory().tensors;
      for (let round = 0; round < 50 && sw.memory().tensors > 0; round++) {
        gc();
        await new Promise((resolve) => setTimeout(resolve, 5));
      }
      return { before, after: sw.memory().tensors };`);
    expect([before, after]).toEqual([100, 0]);
  });
});
