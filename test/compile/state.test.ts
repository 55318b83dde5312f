// A compiled function behaves as the function does, at every call, and stays cheap while what it captures changes.

import fc from "fast-check";
import { afterEach, describe, expect, it, vi } from "vitest";
import { PlanTable } from "../../src/core/plans.js";
import * as sw from "../../src/index.js";
import * as contract from "../../src/plugin.js";
import { memoryPlugin } from "../support/memory-plugin.mjs";
import { expectSame, functionOf, programs, sample, settings } from "./programs.js";

afterEach(() => vi.restoreAllMocks());

/** Counts the plans that are made from here on. */
function plansMade() {
  const add = vi.spyOn(PlanTable.prototype, "add");
  return () => add.mock.calls.filter(([, entry]) => "plan" in entry).length;
}

const kernelsOf = async (call) => (await sw.profile(call)).kernels.length;

it.each(["cpu", "wasm"])(
  "random programs whose captured state changes give what they give eagerly, on %s",
  async (name) => {
    await sw.setBackend(name);
    const CHANGES = [
      (state, k) => (state.rate = [0.25, 0.5, 1, -3][k % 4]),
      (state, k) => (state.other = [0.25, 0.5, 1, -3][k % 4]),
      (state) => (state.training = !state.training),
      (state, k) => (state.weight = sample([4, 4], k)),
      (state) => state.weight.mul_(0.5),
      (state, k) => (state.table[k % 4] = k),
      (state, k) => (state.row = k % 4),
      (state) => (state.weight = state.hidden),
      () => {},
    ];
    const changes = fc.array(fc.tuple(fc.nat(CHANGES.length - 1), fc.nat(20)), { minLength: 6, maxLength: 6 });
    const property = fc.property(programs, programs, changes, (steps, otherSteps, script) => {
      const [eager, compiled] = [(fn) => fn, sw.compile].map((prepare) => {
        sw.manualSeed(3);
        const state = { rate: 0.5, other: 0.5, training: true, row: 0, calls: 0, table: new Float64Array(4) } as never;
        Object.assign(state, {
          weight: sample([4, 4], 0),
          hidden: sample([4, 4], 1),
          log: [],
          data: sample([7, 4], 2),
        });
        const fn = prepare((x) => {
          const scaled = x.mul(state.rate).sub(x.mul(state.other).tanh()).add(sw.tensor(state.table));
          const noisy = state.training ? scaled.mul(sw.rand([4, 4])) : scaled.div(++state.calls);
          const program = functionOf(state.training ? steps : otherSteps, { captured: [state.weight, state.hidden] });
          const results = program(noisy, state.data.narrow(0, state.row, 4));
          state.log.push(sw.keep(results[1].sum()));
          state.hidden = state.hidden.add(state.data.narrow(0, 1, 4)).tanh();
          return [...results, state.hidden];
        });
        return script.flatMap(([change, k]) => {
          const results = fn(sample([4, 4], k));
          const seen = [...results, state.weight, state.data, state.log.at(-1), sw.tensor(state.calls)];
          const copies = seen.map((x) => x.clone());
          CHANGES[change](state, k);
          return copies;
        });
      });
      expectSame(compiled, eager);
    });
    fc.assert(property, settings(name === "cpu" ? 150 : 25));
  },
);

describe("a compiled call", () => {
  it("does its side effects once, with its this", () => {
    const counter = { calls: 0, h: sw.zeros([1]) } as never;
    counter.step = sw.compile(function (x) {
      this.calls++;
      this.h = this.h.add(x).mul(1);
    });
    for (let i = 0; i < 3; i++) counter.step(sw.ones([1]));
    expect([counter.calls, counter.h.item()]).toEqual([3, 3]);
  });

  it("leaves a tensor that only escapes as an error that names keep", () => {
    let escaped: sw.Tensor;
    const fn = sw.compile((x) => {
      escaped = x.add(1);
      return escaped.sum();
    });
    for (let i = 0; i < 3; i++) {
      expect(fn(sw.ones([2])).item()).toBe(4);
      expect(() => escaped.toArray()).toThrow(/keep/);
    }
  });

  it("may read values, and fuses what lies between the reads", async () => {
    const fn = sw.compile((x) => {
      const total = x.mul(2).add(1).sum();
      return total.item() > 10 ? x.sub(total).abs().sqrt() : x.neg().mul(3).add(total);
    });
    expect([fn(sw.tensor([1, 2])).toArray(), fn(sw.tensor([7, 1])).get(1)]).toEqual([[5, 2], Math.fround(17 ** 0.5)]);
    const x = sw.tensor([1, 2]);
    expect(await kernelsOf(() => fn(x))).toBe(2);
  });

  it("may print, resize and count", () => {
    const fn = sw.compile((x) => {
      const y = x.add(1);
      return [`${y}`, y.resize_([3]).mul(2), x.astype("int32").bincount()];
    });
    const [text, resized, counts] = fn(sw.tensor([0, 2]));
    expect([text.includes("[1, 3]"), resized.toArray(), counts.toArray()]).toEqual([true, [2, 6, 0], [1, 0, 1]]);
  });

  it("has made its earlier writes when it throws", () => {
    const total = sw.zeros([1]);
    const fn = sw.compile(() => {
      total.add_(1).mul_(2);
      throw new RangeError("mine");
    });
    for (let i = 0; i < 2; i++) expect(fn).toThrow(RangeError);
    expect(total.item()).toBe(6);
  });

  it("throws a fault in its data, after which what it kept has no data", () => {
    let kept: sw.Tensor;
    const fn = sw.compile((x, index) => {
      kept = sw.keep(x.exp().indexSelect(0, index).add(1));
    });
    const before = sw.memory().bytes;
    sw.scope(() => expect(() => fn(sw.ones([2]), sw.tensor([5], { dtype: "int32" }))).toThrow(/indexSelect.*range/));
    expect(() => kept.item()).toThrow(/no data/);
    expect(sw.memory().bytes).toBeLessThanOrEqual(before);
  });

  it("gives values to the state that does not depend on a fault", () => {
    const model = { state: { h: sw.zeros([1]) } };
    const fn = sw.compile(function (x, index) {
      this.state = { h: this.state.h.add(1).exp() };
      return x.indexSelect(0, index);
    });
    expect(() => fn.call(model, sw.ones([2]), sw.tensor([5], { dtype: "int32" }))).toThrow(/range/);
    expect(model.state.h.item()).toBeCloseTo(Math.E, 5);
  });

  it("spoils only what depends on a fault, on an asynchronous backend", async () => {
    sw.registerBackend(memoryPlugin(contract));
    await sw.setBackend("memory-only");
    const [count, target] = [sw.zeros([1]), sw.zeros([3])];
    const fn = sw.compile((x, index) => {
      count.add_(1);
      target.copy_(x.indexSelect(0, index));
    });
    const call = (place) => fn(sw.ones([2]), sw.full([3], place, { dtype: "int32" }));
    call(5);
    await expect(target.data()).rejects.toThrow(/range/);
    call(1);
    expect([await count.itemAsync(), await target.toArrayAsync()]).toEqual([2, [1, 1, 1]]);
    await sw.closeBackend("memory-only");
  });

  it("searches a long argument once, unless it stores tensors there", () => {
    let reads = 0;
    const vocabulary = Array.from({ length: 300 }, () => ({
      get text() {
        return ++reads;
      },
    }));
    const log = Array.from({ length: 300 }, () => 0 as unknown);
    const fn = sw.compile((_, list, x) => void list.push(x.add(1)));
    for (let i = 0; i < 5; i++) fn(vocabulary, log, sw.ones([1]));
    expect([reads, log.slice(300).map((x) => x.item())]).toEqual([300, [2, 2, 2, 2, 2]]);
  });

  it("leaves a gradient from before the call to whoever holds it", () => {
    const w = sw.ones([1], { requiresGrad: true });
    const step = sw.compile((k) => {
      w.grad = null;
      w.mul(k).exp().log().backward();
    });
    const grads = [2, 3, 4].map((k) => step(k) ?? w.grad);
    expect(grads.map((grad) => Math.round(grad.item()))).toEqual([2, 3, 4]);
  });

  it("has its backward pass fused, from outside too", async () => {
    const x = sw.randn([100], { requiresGrad: true });
    const fn = (own) => own.sin().mul(own).exp().add(own).tanh().sum();
    const [eager, compiled] = [fn(x), sw.compile(fn)(x)];
    const apart = await kernelsOf(() => eager.backward());
    expect(apart).toBeGreaterThan(8);
    expect(await kernelsOf(() => compiled.backward())).toBeLessThanOrEqual(3);
  });
});

describe("plans", () => {
  it("serve any value of a plain number", () => {
    const [x, plans] = [sw.ones([3]), plansMade()];
    const fn = sw.compile((rate) => x.mul(rate).add(0.5, { alpha: rate }).square());
    for (let i = 2; i < 30; i++) expect(fn(i / 4).get(0)).toBe((1.5 * (i / 4)) ** 2);
    expect(plans()).toBe(1);
  });

  it("serve any value of a number among an operation's options, with gradients", () => {
    const [w, plans] = [sw.ones([30, 30], { requiresGrad: true }), plansMade()];
    const step = sw.compile((alpha) => {
      w.grad = null;
      w.addmm(w, w, { alpha }).sum().backward();
      return w.grad.select(0, 0).amax();
    });
    const counts = Array.from({ length: 30 }, (_, i) => {
      expect(step(i + 2).item()).toBe(1 + 60 * (i + 2));
      return plans();
    });
    expect(counts[29]).toBe(counts[5]);
  });

  it("that merged two steps for their equal numbers are made anew, once, when those part", () => {
    const [x, plans] = [sw.ones([3]), plansMade()];
    const fn = sw.compile((a, b) => x.mul(a).sub(x.mul(b)).neg());
    expect([fn(3, 3), fn(3, 4), fn(7, 4), fn(5, 5)].map((y) => y.get(0) + 0)).toEqual([0, 1, -3, 0]);
    expect(plans()).toBe(2);
  });

  it("serve views that slide over one storage, each at its own pace", () => {
    const [data, plans] = [sw.arange(40), plansMade()];
    const fn = sw.compile((i) =>
      data
        .narrow(0, i, 2)
        .mul(2)
        .add(data.narrow(0, 30 - i, 2))
        .neg(),
    );
    for (let i = 0; i < 30; i++) expect(fn(i).get(0)).toBe(-30 - i);
    expect(plans()).toBe(2);
  });

  it("are not made for shapes that never repeat, and are again once one does", async () => {
    const plans = plansMade();
    const fn = sw.compile((x) => x.mul(3).sub(1).abs().sum());
    for (let n = 1000; n < 1300; n++) expect(fn(sw.ones([n])).item()).toBe(2 * n);
    expect(plans()).toBeLessThanOrEqual(3);
    const x = sw.ones([7000]);
    for (let i = 0; i < 70; i++) fn(x);
    expect(await kernelsOf(() => fn(x))).toBe(1);
  });

  it("are not needed for a call on an empty result", () => {
    const fn = sw.compile((x) => x.exp().sum(0).add(1));
    for (let n = 1; n < 12; n++) expect(fn(sw.ones([0, n])).toArray()).toEqual(Array(n).fill(1));
  });

  it("come back to a function whose tensors were tiny", async () => {
    const [tiny, large] = [sw.ones([3]), sw.ones([3000])];
    const fn = sw.compile((x) => x.exp().neg().add(x));
    for (let i = 0; i < 50; i++) fn(tiny);
    expect(await kernelsOf(() => fn(tiny))).toBe(3);
    fn(large);
    expect(await kernelsOf(() => fn(large))).toBe(1);
  });

  it("come back to a function that had nothing to fuse", async () => {
    let isLong = false;
    const [x, fn] = [sw.ones([3]), sw.compile((own) => (isLong ? own.exp().neg().add(own) : own.exp()))];
    for (let i = 0; i < 3; i++) fn(x);
    isLong = true;
    fn(x);
    expect(await kernelsOf(() => fn(x))).toBe(1);
  });
});
