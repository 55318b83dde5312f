import { execFileSync } from "node:child_process";
import { expect, it } from "vitest";
import * as sw from "../../src/index.js";

it("a scope spares what a returned instance, Map, circle or long list holds", () => {
  class Link {
    value = sw.ones([1]);
    next: Link | undefined;
  }
  const { ring, map } = sw.scope(() => {
    const first = new Link();
    let last = first;
    for (let i = 0; i < 20_000; i++) last = last.next = new Link();
    last.next = first;
    return { ring: last, map: new Map([[0, [sw.full([1], 2)]]]) };
  });
  expect([ring.value.item(), ring.next.next.value.item(), map.get(0)[0].item()]).toEqual([1, 1, 2]);
});

it("a long scope leaves its oldest tensors to the collector, and its accounts are right at once", () => {
  const before = sw.memory();
  let forgotten: sw.Tensor;
  sw.scope(() => {
    const kept = [];
    const [first, last] = sw.scope(() => {
      const early = sw.full([2 ** 20], 5);
      const reused = sw.full([2 ** 20], 7);
      forgotten = sw.ones([2 ** 20]);
      kept.push(sw.full([2 ** 20], 6));
      let x = sw.zeros([2 ** 20]);
      for (let i = 0; i < 60; i++) x = x.add(1).view([-1]);
      sw.keep(kept);
      expect(reused.get(0)).toBe(7);
      return [early, x];
    });
    expect([first.get(0), kept[0].get(0), last.get(0)]).toEqual([5, 6, 60]);
    expect(sw.memory().bytes - before.bytes).toBeLessThanOrEqual(3 * 2 ** 22);
    kept[0].dispose();
  });
  expect(sw.memory().bytes).toBeLessThanOrEqual(before.bytes);
  expect(() => forgotten.add(1)).toThrow(/released/);
});

it.each(["wasm", "cpu"])("a deep forward pass in one scope holds a bounded number of its steps, on %s", (backend) => {
  const program = `
    import * as sw from "stridewise";
    await sw.setBackend("${backend}");
    sw.scope(() => {
      const ones = new Float32Array(2 ** 20).fill(1);
      for (let i = 0; i < 250; i++) sw.tensor(ones).view([-1, 4]);
      gc();
      gc();
      console.log(process.memoryUsage().arrayBuffers);
    });`;
  const flags = ["--expose-gc", "--input-type", "module", "--eval", program];
  expect(Number(execFileSync(process.execPath, flags, { encoding: "utf8" }))).toBeLessThan(200 * 2 ** 20);
});

it("a tensor of another copy of the package is called that", () => {
  const foreign = new (class {
    storage = {};
    [Symbol.toStringTag] = "Tensor";
  })();
  expect(() => sw.ones([1]).add(foreign as never)).toThrow(/another copy of stridewise/);
});
