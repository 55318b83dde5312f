import { describe, expect, it } from "vitest";
import * as sw from "../../src/index.js";

const leaf = (values) => sw.tensor(values, { requiresGrad: true });
const totals = () => [sw.memory().tensors, sw.memory().bytes];

describe("backward", () => {
  it("reaches a tensor for as long as its requiresGrad is assigned true", () => {
    const x = sw.tensor([3]);
    x.requiresGrad = true;
    x.mul(x).sum().backward();
    expect(x.grad.toArray()).toEqual([6]);
    x.requiresGrad = false;
    expect(x.mul(x).requiresGrad).toBe(false);
  });

  it("adds up over uses and over passes, in the leaf's shape and dtype", () => {
    const x = leaf([[1], [2]]);
    const pass = () =>
      x
        .mul(sw.ones([3], { dtype: "float64" }))
        .add(x)
        .sum()
        .backward();
    pass();
    pass();
    expect([x.grad.dtype, x.grad.toArray()]).toEqual(["float32", [[12], [12]]]);
  });

  it("gives each leaf a gradient of its own, apart from the seed too", () => {
    const [a, b, seed] = [leaf([1, 2]), leaf([3, 4]), sw.ones([2])];
    a.add(b).backward(seed);
    a.grad.zero_();
    expect([b.grad.toArray(), seed.toArray()]).toEqual([
      [1, 1],
      [1, 1],
    ]);
  });

  it("refuses a missing or misshapen seed, and a tensor with no history", () => {
    expect(() => leaf([1, 2]).mul(2).backward()).toThrow(/\[backward\].*\[2\]/);
    expect(() => leaf([1, 2]).backward(sw.ones([3]))).toThrow(/\[2\]/);
    expect(() => sw.ones([1]).backward()).toThrow(/requiresGrad/);
    expect(() => sw.tensor([1n], { requiresGrad: true })).toThrow(/only floats/);
  });

  it("frees the graph, unless it is retained, and a refused pass changes nothing", () => {
    const [x, other] = [leaf([3]), leaf([1])];
    const y = x.mul(x).add(other);
    y.backward({ retainGraph: true });
    y.backward();
    expect(() => y.backward()).toThrow(/retainGraph/);
    expect([x.grad.item(), other.grad.item()]).toEqual([12, 2]);
  });

  it("makes gradients that can be differentiated with createGraph", () => {
    const x = leaf(2);
    x.pow(3).backward({ createGraph: true });
    const slope = x.grad;
    x.grad = null;
    slope.backward();
    expect([slope.item(), x.grad.item()]).toEqual([12, 12]);
  });

  it("walks and frees a graph of 100,000 steps", () => {
    const before = totals();
    sw.scope(() => {
      const x = leaf(1);
      let y = x;
      for (let i = 0; i < 100_000; i++) y = y.add(1);
      y.backward();
      expect(x.grad.item()).toBe(1);
    });
    expect(totals()).toEqual(before);
  });
});

describe("writes in place", () => {
  it("through a view reach the base and its other views", () => {
    const [a, b] = [leaf([1, 2, 3, 4]), leaf([10, 20])];
    const base = a.clone();
    const reversed = base.flip(0);
    base.narrow(0, 1, 2).mul_(b);
    base.set(0, 7);
    reversed
      .mul(sw.tensor([1, 2, 3, 4]))
      .sum()
      .backward();
    expect([a.grad.toArray(), b.grad.toArray()]).toEqual([
      [0, 30, 40, 1],
      [6, 6],
    ]);
  });

  it("give a history to a tensor that had none", () => {
    const [buffer, x] = [sw.zeros([2, 2]), leaf([1, 2])];
    buffer.select(1, 0).copy_(x);
    buffer.pow(2).sum().backward();
    expect(x.grad.toArray()).toEqual([2, 4]);
  });

  it("to a leaf or its view are refused outside noGrad", () => {
    const x = leaf([1, 2]);
    for (const write of [
      () => x.add_(1),
      () => x.select(0, 0).zero_(),
      () => x.set(0, 5),
      () => sw.neg(x, { out: x }),
    ]) {
      expect(write).toThrow(/leaf.*noGrad/);
    }
    sw.noGrad(() => x.select(0, 0).add_(1));
    expect([x.toArray(), x.requiresGrad]).toEqual([[2, 2], true]);
  });

  it("to a saved result are refused by the pass that needs it", () => {
    const y = leaf([1]).exp();
    y.detach().add_(1);
    expect(() => y.backward()).toThrow(/gradient of exp.*written to/);
  });
});

describe("memory", () => {
  it("a graph outlives the scope that made it, and a gradient belongs to its leaf", () => {
    const x = leaf([1, 2]);
    const y = sw.scope(() => x.mul(3).pow(2).sum());
    sw.full([2], 9);
    sw.scope(() => y.backward());
    expect(x.grad.toArray()).toEqual([18, 36]);
    const { grad } = x;
    x.dispose();
    y.dispose();
    expect(() => grad.toArray()).toThrow(/released/);
  });

  it("a gradient that is returned or kept outlives its leaf", () => {
    let kept: sw.Tensor;
    const returned = sw.scope(() => {
      const [a, b] = [leaf([2]), leaf([3])];
      a.mul(b).backward();
      kept = sw.keep(b.grad);
      return a.grad;
    });
    expect([returned.item(), kept.item()]).toEqual([3, 2]);
  });

  it.each([{}, { retainGraph: true }, undefined])(
    "nothing stays after a scope, with backward options %o",
    (options) => {
      const before = totals();
      sw.scope(() => {
        const x = leaf([
          [1, 2],
          [3, 4],
        ]);
        const y = x.mm(x).exp().narrow(0, 0, 1).clone().mul_(x.select(0, 1)).sum();
        if (options) y.backward(options);
      });
      expect(totals()).toEqual(before);
    },
  );

  it("nothing stays after a higher derivative", () => {
    const before = totals();
    sw.scope(
      () =>
        void sw.grad((x: sw.Tensor) =>
          sw
            .grad((y: sw.Tensor) => y.exp().T.amax())(x)
            .sum(),
        )(sw.eye(2)),
    );
    expect(totals()).toEqual(before);
  });
});

describe("grad and valueAndGrad", () => {
  it("give a gradient of the parameters' form, with zeros for what was not used", () => {
    const loss = ({ layers: [w], rate }, x) => w.mul(x).sum().mul(rate);
    const parameters = { layers: [sw.ones([2])], unused: sw.ones([1]), rate: 2 };
    const [value, grads] = sw.valueAndGrad(loss)(parameters, sw.tensor([3, 4]));
    expect([value.item(), grads.layers[0].toArray(), grads.unused.toArray()]).toEqual([14, [6, 8], [0]]);
    expect([value, grads.layers[0], parameters.layers[0]].some((x) => x.requiresGrad)).toBe(false);
  });

  it("keep an inner derivative apart from an outer one, and leave .grad alone", () => {
    const inner = (x) => sw.grad((y: sw.Tensor) => x.mul(y).add(y))(x);
    const x = leaf(3);
    expect(
      sw
        .grad((at: sw.Tensor) => at.mul(inner(at)))(x)
        .item(),
    ).toBe(7);
    expect(x.grad).toBe(null);
  });

  it("work inside noGrad", () => {
    expect(sw.noGrad(() => sw.grad((x: sw.Tensor) => x.pow(2))(leaf(3))).item()).toBe(6);
  });

  it("refuse a result that is not one float", () => {
    expect(() => sw.grad((x: sw.Tensor) => x)(sw.ones([2]))).toThrow(/\[grad\].*\[2\].*one real float/);
    expect(() => sw.grad(() => sw.ones([]))(2)).toThrow(/no tensor/);
    expect(() => sw.grad((x) => [x.sum(), x])(sw.ones([2]))).toThrow(/hasAux/);
    expect(() => sw.noGrad(async () => {})).toThrow(/promise/);
  });
});

describe("customGradient and gradcheck", () => {
  const cube = (factor) =>
    sw.customGradient(
      (x: sw.Tensor) => x.pow(3),
      (grad, _, x) => grad.mul(x.pow(2)).mul(factor),
    );

  it("pass a right rule, also at the second order and compiled", () => {
    expect(sw.gradcheck(cube(3), [sw.tensor([1, -2])])).toBe(true);
    expect(
      sw
        .compile(sw.grad(sw.grad(cube(3))))(sw.tensor(2))
        .item(),
    ).toBe(12);
  });

  it("name the derivative that a wrong rule gets wrong", () => {
    expect(() => sw.gradcheck(cube(2), [sw.tensor([0, 1])])).toThrow(
      /cell 1 of result 0 with respect to cell 1 of input 0.* is 2, /,
    );
  });

  it("refuse a gradient of the wrong shape", () => {
    const wrong = sw.customGradient(
      (x: sw.Tensor) => x.sum(),
      () => sw.ones([3]),
    );
    expect(() => wrong(leaf([1, 2])).backward()).toThrow(/\[3\].*\[2\]/);
  });
});

describe("a leaf's gradient", () => {
  it("that a scope returns outlasts the graph", () => {
    const [loss, grad] = sw.scope(() => {
      const x = leaf([1, 2]);
      const squares = x.mul(x).sum();
      squares.backward();
      return [squares, x.grad];
    });
    loss.dispose();
    expect(grad.toArray()).toEqual([2, 4]);
  });

  it("goes with the leaf, also when its own graph leads there", () => {
    const before = totals();
    sw.scope(() => leaf([1, 2]).pow(3).sum().backward({ createGraph: true }));
    sw.scope(() => sw.scope(() => leaf([1, 2]).pow(3).sum()).backward({ createGraph: true }));
    expect(totals()).toEqual(before);
  });

  it("can be read after the leaf is frozen", () => {
    const x = leaf([1]);
    sw.scope(() => x.mul(2).backward());
    const { grad } = x;
    x.requiresGrad_(false);
    expect(grad.toArray()).toEqual([2]);
  });

  it("goes on adding up when setTo_ gives the leaf other data", () => {
    const x = leaf([1]);
    x.mul(2).backward();
    const later = x.mul(3);
    sw.noGrad(() => x.setTo_(sw.tensor([7])));
    later.backward();
    expect([x.item(), x.grad.item()]).toEqual([7, 5]);
  });
});

it("a gradient through an inner gradient has no history, which a training loop would pile up", () => {
  const slope = (p) => sw.grad((x: sw.Tensor) => x.mul(x).mul(p).sum())(sw.tensor([3]));
  const [value, grad] = sw.valueAndGrad((p: sw.Tensor) => slope(p).pow(2).sum())(sw.tensor([2]));
  expect([value.item(), grad.item(), value.requiresGrad, grad.requiresGrad]).toEqual([144, 144, false, false]);
});

it.each([
  ["nothing", () => undefined, /0 gradients for 2/],
  ["too few gradients", (grad) => grad, /1 gradients for 2/],
])("customGradient refuses a rule that gives %s", (_, rule, cause) => {
  const sum = sw.customGradient((a: sw.Tensor, b: sw.Tensor) => a.add(b), rule);
  expect(() => sum(leaf([1]), leaf([2])).backward()).toThrow(cause);
});

it("a custom rule may give a gradient for an optional argument that the call left out", () => {
  const shifted = sw.customGradient(
    (x: sw.Tensor, bias?: sw.Tensor) => x.mul(2).add(bias ?? 0),
    (grad) => [grad.mul(2), grad],
  );
  expect(
    sw
      .grad((x) => shifted(x).sum())(sw.ones([1]))
      .toArray(),
  ).toEqual([2]);
});

function withTriplingHook(x: sw.Tensor) {
  const y = x.clone();
  y.registerHook((grad) => void grad.mul_(3));
  return y;
}

it.each([
  ["rule", sw.customGradient(sw.clone, (grad) => grad.mul_(3))],
  ["hook", withTriplingHook],
])("a %s that writes to its gradient changes no other", (_, tripled) => {
  const [a, b, seed] = [leaf([1, 1]), leaf([1, 1]), sw.tensor([1, 2])];
  const [before, after] = [b.clone(), tripled(a)];
  before.add(after).backward(seed);
  expect([a.grad, b.grad, seed].map((x) => x.toArray())).toEqual([
    [3, 6],
    [1, 2],
    [1, 2],
  ]);
});

it("customGradient refuses a nested tensor, whose gradient would be lost", () => {
  const first = sw.customGradient(
    (list: sw.Tensor[]) => list[0].clone(),
    (grad) => grad,
  );
  expect(() => first([leaf([1])])).toThrow(/pass it as an argument/);
  expect(first([sw.ones([1])]).item()).toBe(1);
});
