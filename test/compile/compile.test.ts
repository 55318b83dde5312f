import { describe, expect, it, vi } from "vitest";
import * as sw from "../../src/index.js";

const leaf = (values) => sw.tensor(values, { requiresGrad: true });
const PURE = { pure: true };
const totals = () => [sw.memory().tensors, sw.memory().bytes];

function counted(fn) {
  const spy = vi.fn(fn);
  return { compiled: sw.compile(spy as (...args) => sw.Tensor, PURE), traces: () => spy.mock.calls.length };
}

describe("a pure function", () => {
  it("is traced once for each signature, of which offsets are no part", () => {
    const { compiled, traces } = counted((x, y, k) => x.mul(k).add(y));
    const data = sw.arange(10);
    for (let i = 0; i < 8; i++)
      expect(compiled(data.narrow(0, i, 2), data.narrow(0, 8 - i, 2), 2).toArray()).toEqual([i + 8, i + 11]);
    expect(traces()).toBe(1);
    const [x, y] = [sw.ones([2]), sw.ones([2])];
    const others = [
      () => compiled(x, y, 2),
      () => compiled(x, y, 3),
      () => compiled(x.astype("float64"), y, 2),
      () => compiled(sw.ones([1]), y, 2),
      () => compiled(sw.ones([4]).slice("::2"), y, 2),
      () => compiled(leaf([1, 1]), y, 2),
      () => sw.noGrad(() => compiled(x, y, 2)),
      () => compiled(sw.ones([2], { backend: "cpu" }), sw.ones([2], { backend: "cpu" }), 2),
    ];
    for (const call of [...others, ...others]) call();
    expect(traces()).toBe(1 + others.length);
  });

  it("is traced again for another offset only if it looked at one", () => {
    const fromStart = sw.compile((x: sw.Tensor) => x.asStrided([1], [1], 0).add(x.offset), PURE);
    const data = sw.arange(10, 20);
    expect([2, 5, 2].map((i) => fromStart(data.narrow(0, i, 2)).item())).toEqual([12, 15, 12]);
  });

  it("keeps a bounded number of plans, and frees their constants", () => {
    const before = totals();
    const compiled = sw.compile((k: number) => sw.tensor([1, 2, 3]).mul(k), PURE);
    for (let k = 0; k < 300; k++) sw.scope(() => expect(compiled(k).toArray()).toEqual([k, 2 * k, 3 * k]));
    expect(sw.memory().bytes - before[1]).toBe(64 * 12);
    compiled.dispose();
    expect(totals()).toEqual(before);
  });

  it("sees the tensors and numbers in instances, Maps and this", () => {
    class Model {
      offset = 1;
      scale = 2;
      weights = new Map([["w", sw.ones([1])]]);
      self = this;
      apply(x) {
        return x.mul(this.weights.get("w")).mul(this.scale).add(this.offset);
      }
    }
    const spy = vi.fn(Model.prototype.apply);
    const [compiled, model, x] = [sw.compile(spy, PURE), new Model(), sw.ones([1])];
    expect(compiled.call(model, x).item()).toBe(3);
    model.weights.set("w", sw.full([1], 5));
    expect([compiled.call(model, x).item(), spy.mock.calls.length]).toEqual([11, 1]);
    model.scale = 3;
    expect([compiled.call(model, x).item(), model.weights.get("w").item()]).toEqual([16, 5]);
  });

  it("may make its state on the first call", () => {
    let total: sw.Tensor;
    const spy = vi.fn((x) => {
      total ??= sw.keep(sw.zeros([1]));
      return total.add_(x).clone();
    });
    const compiled = sw.compile(spy, PURE);
    expect([1, 2, 3, 4].map((k) => compiled(sw.full([1], k)).item())).toEqual([1, 3, 6, 10]);
    expect(spy).toHaveBeenCalledTimes(2);
  });

  it("refuses to read values and to await", () => {
    const x = sw.ones([1]);
    expect(() => sw.compile((t: sw.Tensor) => t.add(1).item(), PURE)(x)).toThrow(/\[item\].*traced/);
    expect(() => sw.compile(() => x.toArray(), PURE)()).toThrow(/traced/);
    expect(() => sw.compile(async (t: sw.Tensor) => t.data(), PURE)(x)).toThrow(/promise/);
    expect(x.add(1).item()).toBe(2);
  });
});

describe.each([{}, PURE])("a function compiled with %o", (options) => {
  const compile = (fn) => sw.compile(fn, options);

  it("takes and gives nested values", () => {
    const compiled = compile(({ pair: [a, b], name }) => ({ name, sums: [a.add(b), { again: a }], none: null }));
    for (const start of [0, 5]) {
      const a = sw.full([1], start);
      const { name, sums, none } = compiled({ pair: [a, sw.ones([1])], name: "n" });
      expect([name, sums[0].item(), none]).toEqual(["n", start + 1, null]);
      expect(sums[1].again).toBe(a);
    }
  });

  it("sees captured tensors change, in value or in shape", () => {
    const w = sw.ones([2]);
    const compiled = compile((x: sw.Tensor) => x.mul(w));
    const two = sw.tensor(2);
    expect(compiled(two).toArray()).toEqual([2, 2]);
    w.add_(1);
    expect(compiled(two).toArray()).toEqual([4, 4]);
    w.resize_([3]);
    expect(compiled(two).toArray()).toEqual([4, 4, 0]);
  });

  it("refuses a captured tensor that was released, and takes up a replacement", () => {
    let w: sw.Tensor;
    const compiled = compile((x: sw.Tensor) => x.mul(w));
    const x = sw.ones([1]);
    sw.scope(() => {
      w = sw.full([1], 3);
      compiled(x);
    });
    expect(() => compiled(x)).toThrow(/released.*keep/);

    let v = sw.full([1], 4);
    const other = compile((y: sw.Tensor) => y.mul(v));
    other(x);
    v.dispose();
    v = sw.full([1], 5);
    expect(other(x).item()).toBe(5);
  });

  it("is right when an argument comes to alias a captured tensor that it writes to", () => {
    const state = sw.arange(4);
    const compiled = compile((x: sw.Tensor) => void state.copy_(x.flip(0)));
    compiled(sw.arange(4).flip(0).contiguous());
    compiled(state);
    expect(state.toArray()).toEqual([3, 2, 1, 0]);
  });

  it("starts each call from its constants afresh", () => {
    const compiled = compile((x: sw.Tensor) => sw.tensor([1, 2]).add_(x));
    expect([1, 2].map(() => compiled(sw.ones([2])).toArray())).toEqual([
      [2, 3],
      [2, 3],
    ]);
  });

  it("draws the random numbers that eager calls would", () => {
    const noisy = (x) => {
      sw.rand([3]);
      return [x.add(sw.rand([5])), sw.randn([5]).sub(sw.randn([5])), sw.rand([5], { seed: 1 })];
    };
    const [eager, compiled] = [noisy, compile(noisy)].map((fn) => {
      sw.manualSeed(7);
      return [...fn(sw.ones([5])), ...fn(sw.ones([5])), sw.rand([2])].map((x) => x.toArray());
    });
    expect(compiled).toEqual(eager);
    expect(eager[0]).not.toEqual(eager[3]);
  });

  it("follows Adam's bias correction, and compiles no kernel for a new step number", () => {
    const adam = ({ w, m, v }, g, step) => {
      m.mul_(0.9).add_(g, { alpha: 0.1 });
      v.mul_(0.999).addcmul_(g, g, { value: 0.001 });
      w.addcdiv_(
        m.div(1 - 0.9 ** step),
        v
          .div(1 - 0.999 ** step)
          .sqrt()
          .add(1e-8),
        { value: -0.01 },
      );
    };
    const compiled = compile(adam);
    const [a, b] = [0, 1].map(() => ({ w: sw.ones([50]), m: sw.zeros([50]), v: sw.zeros([50]) }));
    const modules = vi.spyOn(WebAssembly, "Module");
    for (let step = 1; step <= 20; step++) {
      const g = sw.randn([50], { seed: step });
      adam(a, g, step);
      compiled(b, g, step);
      if (step === 1) {
        // The second run of this test finds its kernels compiled.
        expect(modules.mock.calls.length > 0).toBe(options !== PURE);
        modules.mockClear();
      }
    }
    expect(modules).not.toHaveBeenCalled();
    modules.mockRestore();
    expect(b.w.dataSync()).toEqual(a.w.dataSync());
  });

  it("grows a key-value cache in place", () => {
    const attend = (cache, key, at) => {
      cache.select(0, at).copy_(key);
      const keys = cache.narrow(0, 0, at + 1);
      return keys.mv(key).softmax(0).matmul(keys);
    };
    const compiled = compile(attend);
    const [a, b] = [sw.zeros([12, 8]), sw.zeros([12, 8])];
    for (let at = 0; at < 12; at++) {
      const key = sw.randn([8], { seed: at });
      expect(sw.allclose(compiled(b, key, at), attend(a, key, at), { atol: 1e-6 })).toBe(true);
    }
    expect(b.dataSync()).toEqual(a.dataSync());
  });

  it("runs inside another, and after its backend was restarted", async () => {
    const inner = compile((x: sw.Tensor) => x.mul(2));
    const outer = compile(() => inner(sw.ones([2], { backend: "cpu" })).add(1));
    expect(outer.explain().kernels).toHaveLength(1);
    await sw.closeBackend("cpu");
    expect(outer().toArray()).toEqual([3, 3]);
  });
});

describe.each([{}, PURE])("gradients with %o", (options) => {
  const compile = (fn) => sw.compile(fn, options);

  it("flow through a compiled function to arguments and captured leaves", () => {
    const w = leaf([2, 3]);
    const spy = vi.fn((x) => x.mul(w).pow(2).sum());
    const compiled = compile(spy);
    for (const value of [1, 2]) {
      const x = leaf([value, value]);
      w.grad = null;
      compiled(x).backward();
      expect([x.grad.toArray(), w.grad.toArray()]).toEqual([
        [8 * value, 18 * value],
        [4 * value ** 2, 6 * value ** 2],
      ]);
    }
    expect(spy).toHaveBeenCalledTimes(options === PURE ? 1 : 2);
  });

  it("of higher order flow through it too", () => {
    const cube = compile((x: sw.Tensor) => x.pow(3));
    expect(sw.grad(sw.grad(cube))(sw.tensor(2)).item()).toBe(12);
  });

  it("use the random numbers of the forward pass", () => {
    const dropout = compile((x: sw.Tensor) => x.mul(sw.rand([64]).gt(0.5)));
    const x = sw.ones([64], { requiresGrad: true });
    const y = dropout(x);
    y.sum().backward();
    expect(x.grad.toArray()).toEqual(y.toArray());
  });

  it("refuse a value that was overwritten after the call", () => {
    const x = sw.ones([2]);
    const y = compile((a: sw.Tensor, b: sw.Tensor) => a.mul(b).sum())(x, leaf([1, 2]));
    x.add_(1);
    expect(() => y.backward()).toThrow(/written to/);
  });

  it("are fused into a whole training step, in either style, with flat memory", () => {
    const [x, y] = [sw.randn([32, 4], { seed: 1 }), sw.randn([32], { seed: 2 })];
    const loss = (w) => x.mv(w).tanh().sub(y).pow(2).mean();
    const functional = (w) => void w.sub_(sw.valueAndGrad(loss)(w)[1], { alpha: 0.1 });
    const imperative = (w) => {
      loss(w).backward();
      sw.noGrad(() => w.sub_(w.grad, { alpha: 0.1 }));
      w.grad = null;
    };
    const train = (step, requiresGrad) => {
      const w = sw.zeros([4], { requiresGrad });
      sw.scope(() => step(w));
      const before = totals();
      for (let i = 0; i < 20; i++) sw.scope(() => step(w));
      expect(totals()).toEqual(before);
      return w;
    };
    const expected = train(functional, false);
    for (const [step, requiresGrad] of [
      [functional, false],
      [imperative, true],
    ] as const) {
      const compiled = compile(step);
      const w = train(compiled, requiresGrad);
      expect(sw.allclose(w, expected, { atol: 1e-6 })).toBe(true);
      expect(compiled.explain(w)).toMatchObject({
        kernels: expect.toSatisfy((kernels) => kernels.length > 0 && kernels.length <= 4),
      });
    }
  });

  it("that no trace can stand for are right, and explain says why it has no kernels", () => {
    const compiled = compile((target: sw.Tensor, source: sw.Tensor) => void target.copy_(source));
    const [target, source] = [sw.zeros([2]), leaf([1, 2])];
    expect(compiled.explain(target, source).eager).toMatch(/write/);
    compiled(target, source);
    target.mul(3).sum().backward();
    expect(source.grad.toArray()).toEqual([3, 3]);
  });
});

describe("infer", () => {
  it("gives shapes and dtypes without allocating", () => {
    const before = sw.memory();
    const fn = ({ a }, b, dim) => ({ product: a.mm(b), best: [a.argmax(dim)] });
    expect(sw.infer(fn, { a: { shape: [20_000, 10_000] } }, { shape: [10_000, 3], dtype: "int32" }, 1)).toEqual({
      product: { shape: [20_000, 3], dtype: "float32" },
      best: [{ shape: [20_000], dtype: "int32" }],
    });
    expect(sw.memory()).toEqual(before);
  });

  it("refuses what the function would, and writes nothing", () => {
    expect(() => sw.infer((a: sw.Tensor) => a.mm(a), { shape: [2, 3] })).toThrow(/\[mm\].*\[2, 3\]/);
    const x = sw.ones([2]);
    expect(sw.infer((a: sw.Tensor) => a.add_(x.add_(1)), x)).toEqual({ shape: [2], dtype: "float32" });
    expect(x.toArray()).toEqual([1, 1]);
  });
});
