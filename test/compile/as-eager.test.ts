import { describe, expect, it } from "vitest";
import * as sw from "../../src/index.js";

const leaf = (values) => sw.tensor(values, { requiresGrad: true });

describe.each([
  ["eagerly", (fn) => fn],
  ["compiled", sw.compile],
  ["compiled as pure", (fn) => sw.compile(fn, { pure: true })],
])("%s", (_, prepare) => {
  it.each([
    ["rounded", (y) => y.round()],
    ["overwritten", (y) => y.clone().copy_(sw.ones([2]))],
    ["zeroed", (y) => y.clone().zero_()],
  ])("a result that gets no gradient adds nothing, though it was %s after an infinite derivative", (_, cut) => {
    const fn = prepare((x, y) => [x.mul(2), cut(x.sqrt()), cut(y.sqrt())]);
    const [x, y] = [leaf([0, 1]), leaf([0, 1])];
    fn(x, y)[0].sum().backward();
    expect([x.grad?.toArray(), y.grad]).toEqual([[2, 2], null]);
  });

  it("a result that gets no gradient adds nothing, though its derivative is infinite", () => {
    const fn = prepare((x, y) => [x.select(0, 0).mul(2), x.sqrt(), y.exp()]);
    const gradientsFrom = (...used: number[]) => {
      const [x, y] = [leaf([0, 1]), leaf([0])];
      const results = fn(x, y);
      sw.stack(used.map((i) => results[i].sum()))
        .sum()
        .backward();
      return [x.grad?.toArray(), y.grad?.toArray()];
    };
    expect(gradientsFrom(0)).toEqual([[2, 0], undefined]);
    expect(gradientsFrom(2)).toEqual([undefined, [1]]);
    expect(gradientsFrom(0, 1, 2)).toEqual([[Infinity, 0.5], [1]]);
    expect(gradientsFrom(0, 2)).toEqual([[2, 0], [1]]);
  });

  it("an assignment to an argument's field reaches the caller", () => {
    const state = { cache: [sw.ones([1])], steps: 0 };
    const step = prepare((own) => {
      own.cache[0] = own.cache[0].add(1);
      own.steps++;
    });
    step(state);
    step(state);
    expect([state.cache[0].item(), state.steps]).toEqual([3, 2]);
  });

  it("requiresGrad_ marks the caller's tensor", () => {
    const x = sw.ones([2]);
    const fn = prepare((own) => own.requiresGrad_().pow(2).sum().backward());
    fn(x);
    fn(x);
    expect(x.grad.toArray()).toEqual([4, 4]);
  });

  it.each(["captured", "passed"])("the gradient of a %s leaf adds up over calls, and is cleared in a scope", (how) => {
    const before = sw.memory().tensors;
    sw.scope(() => {
      const w = leaf([1, 2]);
      const args = how === "passed" ? [w] : [];
      const accumulate = prepare((x, own = w) => own.mul(x).sum().backward());
      const take = prepare((own = w) =>
        sw.scope(() => {
          const total = own.grad.clone();
          own.grad = null;
          return total;
        }),
      );
      for (let round = 0; round < 2; round++) {
        for (const value of [1, 10, 100]) accumulate(sw.full([2], value), ...args);
        expect(w.grad.toArray()).toEqual([111, 111]);
        expect([take(...args).toArray(), w.grad]).toEqual([[111, 111], null]);
      }
    });
    expect(sw.memory().tensors).toBe(before);
  });

  it("a leaf that comes to be both passed and captured gets both gradients", () => {
    const [w, other] = [leaf([1]), leaf([1])];
    const fn = prepare((own) => own.mul(2).add(w.mul(3)).backward());
    fn(other);
    w.grad = null;
    fn(w);
    expect(w.grad.item()).toBe(5);
  });

  it("an argument that was a captured tensor at first may be another later", () => {
    const [w, other] = [leaf([2]), leaf([3])];
    const fn = prepare((own) => {
      const square = own.mul(own);
      sw.noGrad(() => w.add_(1));
      return square;
    });
    fn(w);
    fn(other).backward();
    expect([other.grad.item(), w.item()]).toEqual([6, 4]);
  });

  it("hooks run, whenever they were added", () => {
    const [w, fn] = [leaf([1, 20]), prepare((own) => void own.square().sum().backward())];
    fn(w);
    fn(w);
    w.registerHook((grad) => grad.clamp(-5, 5));
    fn(w);
    expect(w.grad.toArray()).toEqual([6, 85]);
  });

  it("instances that differ only in private fields get their own results", () => {
    class Scale {
      #k: number;
      constructor(k) {
        this.#k = k;
      }
      of(x) {
        return x.mul(this.#k);
      }
    }
    const fn = prepare((scale, x) => scale.of(x));
    expect([2, 3].map((k) => fn(new Scale(k), sw.ones([1])).item())).toEqual([2, 3]);
  });

  it("a DataView is read anew at each call", () => {
    const fn = prepare((view, x) => x.mul(view.getUint8(0)));
    const bytes = new Uint8Array(1);
    const view = new DataView(bytes.buffer);
    const resultAt = (k) => {
      bytes[0] = k;
      return fn(view, sw.ones([1])).item();
    };
    expect([2, 3].map(resultAt)).toEqual([2, 3]);
  });

  it("a step that met a bad index leaves the next one unharmed", () => {
    const w = leaf([1, 2]);
    const fn = prepare((index) => void w.indexSelect(0, index).sum().backward());
    expect(() => fn(sw.tensor([5], { dtype: "int32" }))).toThrow(/range/);
    fn(sw.tensor([0], { dtype: "int32" }));
    expect(w.grad.toArray()).toEqual([1, 0]);
  });

  it("a result that was kept outlasts the caller's scope", () => {
    const fn = prepare((x) => sw.keep(x.add(1)));
    const results = [];
    sw.scope(() => void results.push(fn(sw.ones([1])), fn(sw.ones([1]))));
    expect(results.map((x) => x.item())).toEqual([2, 2]);
  });

  it("a write to one cell of an expanded result has the right gradient", () => {
    const x = leaf([1, 2]);
    const y = prepare((own) => own.mul(2).expand([3, 2]))(x);
    y.slice(0, 0).mul_(5);
    y.sum().backward();
    expect(x.grad.toArray()).toEqual([30, 6]);
  });

  it("two of many arguments may come to share memory", () => {
    const fn = prepare((list) => {
      list[40].add_(1);
      return list[49].mul(1);
    });
    const list = Array.from({ length: 50 }, () => sw.zeros([1]));
    expect([fn(list).item(), fn(list.with(49, list[40])).item()]).toEqual([0, 2]);
  });
});

it("explain and infer write nothing, so a graph that saved a captured tensor is still good", () => {
  const [x, factor] = [leaf([1]), sw.tensor([3])];
  const y = x.mul(factor);
  sw.compile(() => factor.add_(1)).explain();
  sw.infer(() => factor.add_(1));
  y.backward();
  expect(x.grad.item()).toBe(3);
});

it("a training step that returns its loss is compiled, and a second pass from that loss is refused", () => {
  const w = leaf([1, 2]);
  const step = sw.compile(() => {
    const loss = w.mul(w).sum();
    loss.backward();
    sw.noGrad(() => w.sub_(w.grad, { alpha: 0.25 }));
    w.grad = null;
    return [loss, w.mul(3).sum()];
  });
  expect(step.explain().eager).toBeUndefined();
  expect(step()[0].item()).toBe(5);
  const [loss, after] = step();
  expect([loss.item(), w.toArray()]).toEqual([1.25, [0.25, 0.5]]);
  expect(() => loss.backward()).toThrow(/an earlier pass freed what mul saved/);
  after.backward();
  expect(w.grad.toArray()).toEqual([3, 3]);
});
