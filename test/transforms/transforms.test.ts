import { describe, expect, it, vi } from "vitest";
import * as sw from "../../src/index.js";

const leaf = (values) => sw.tensor(values, { requiresGrad: true });
const range = (...shape) => sw.arange(shape.reduce((a, b) => a * b, 1)).reshape(shape);
const kernelsOf = async (call) => (await sw.profile(call)).kernels;

describe("vmap", () => {
  it("makes one product of a shared weight, forwards and backwards", async () => {
    const [w, xs] = [sw.randn([6, 5], { requiresGrad: true }), sw.randn([40, 3, 6])];
    const { result, kernels } = await sw.profile(() => sw.vmap((x) => x.matmul(w))(xs));
    expect(kernels.map(({ kind, shape }) => [kind, shape])).toEqual([["gemm", [120, 5, 6]]]);
    const ones = sw.ones([40, 3, 5]);
    const backward = await kernelsOf(() => result.backward(ones));
    expect(backward.filter(({ copy }) => !copy).map(({ kind, shape }) => [kind, shape])).toEqual([
      ["gemm", [6, 5, 120]],
    ]);
    expect(sw.allclose(w.grad, xs.sum([0, 1]).unsqueeze(1).expand([6, 5]), { atol: 1e-4 })).toBe(true);
  });

  it("computes once what no example changes", async () => {
    const [w, xs] = [sw.randn([8, 8]), sw.randn([50, 8])];
    const kernels = await kernelsOf(() => sw.vmap((x) => w.mm(w).mv(x))(xs));
    expect(kernels[0].shape).toEqual([8, 8, 8]);
  });

  it("takes trees, plain values and this, and places the examples where asked", () => {
    class Layer {
      #scale = 2;
      weight = range(2, 3);
      apply = (x) => x.mul(this.weight).mul(this.#scale);
    }
    const layers = new Layer();
    const fn = function ({ x }, layer, k) {
      return [layer.apply(x).add(k + this.shift), new Map([["shared", sw.ones([1])]])];
    };
    const [y, map] = sw
      .vmap(fn, { inDims: [1, 0, 0], outDims: [-1, 0] })
      .call({ shift: 1 }, { x: sw.ones([3, 2]) }, layers, 9);
    expect(y.toArray()).toEqual([
      [10, 16],
      [12, 18],
      [14, 20],
    ]);
    expect([map.get("shared").toArray(), layers.weight.shape]).toEqual([
      [[1], [1]],
      [2, 3],
    ]);
  });

  it("draws other numbers for each example, at each level and each call", () => {
    const draw = sw.vmap(sw.vmap((x) => x.add(sw.rand([5]))));
    const xs = sw.zeros([3, 4, 5]);
    const compiled = sw.compile(draw, { pure: true });
    const values = [draw(xs), compiled(xs), compiled(xs)].flatMap((y) => [...y.dataSync()]);
    expect(new Set(values).size).toBe(180);
  });

  it("gives values to what the function keeps, if that is the same for all examples", () => {
    let [table, own] = [] as sw.Tensor[];
    sw.vmap((x) => {
      table = sw.keep(sw.arange(2).mul(3));
      own = sw.keep(x.add(table));
      return x.sum();
    })(range(2, 2));
    expect(table.toArray()).toEqual([0, 3]);
    expect(() => own.toArray()).toThrow(/no data.*vmap/);
  });

  it("refuses what has no meaning, and changes nothing", () => {
    const [xs, total, w] = [range(3, 2), sw.zeros([2]), leaf([1, 2])];
    const refusals = [
      [() => sw.vmap((x) => total.add_(x))(xs), /add_ would write.*shared/],
      [() => sw.vmap((x) => x.add_(1))(total.expand([3, 2])), /share memory/],
      [() => sw.vmap((x) => x.sum().item())(xs), /\[item\].*traced.*vmap/],
      [() => sw.vmap((x) => x.mul(w).sum().backward())(xs), /\.grad/],
      [() => sw.vmap((x) => x.mul(2).retainGrad())(w), /retainGrad/],
      [() => sw.vmap((x) => x.mul_(2))(leaf([1, 2])), /leaf/],
      [() => sw.vmap((x) => x.mul_(w).add(xs.sum()))(xs), /then uses the whole batch/],
      [() => sw.vmap((a, b) => a.add(b))(xs, total), /sizes \[3, 2\]/],
      [() => sw.vmap((x) => x)(sw.tensor(1)), /inDims has 0.*\[\]/],
      [() => sw.vmap((x) => x, { outDims: 2 })(xs), /outDims has 2/],
      [() => sw.vmap((x) => x, { inDims: [0, 0] })(xs), /one dim for each/],
      [() => sw.vmap((x) => x, { inDims: [null] })(xs), /no tensor is mapped/],
      [() => sw.vmap((x) => x.asStrided([3], [1], 0))(xs), /\[asStrided\]/],
    ] as const;
    for (const [call, message] of refusals) expect(call).toThrow(message);
    expect([total.toArray(), w.grad]).toEqual([[0, 0], null]);
  });

  it("refuses a gradient that needs a result which was overwritten", () => {
    const y = sw.vmap((x) => x.exp())(leaf([1, 2]));
    y.detach().zero_();
    expect(() => y.sum().backward()).toThrow(/written to/);
  });

  describe.each([
    ["columns", 1, (x) => x.clone()],
    ["a reversed slice", 1, (x) => x.repeat([1, 1, 2]).slice("::-1", ":", "1:5")],
    ["complex rows", 0, (x) => sw.complex(x, x.cos()).movedim(1, 0).contiguous()],
    ["interleaved complex columns", 1, (x) => sw.stack([x, x.cos()], -1).viewAsComplex()],
  ])("of a write to a view of %s, which have gaps", (_, dim, batchOf) => {
    const write = (x) => {
      x.slice("::-1", "1:3").mul_(x.select(1, 0).unsqueeze(1).clone().sin());
      x.T.diagonal().add_(1);
      x.real().select(0, 2).slice("::2").square_();
      x.slice("3:").zero_();
      return x.clone().abs().square().cumsum(1).sum();
    };
    const restride = (x) => {
      write(x);
      x.asStrided([2], [x.stride(0) + x.stride(1)]).mul_(3);
      return write(x);
    };
    const lossOf = (fn) => (x) => {
      const batch = batchOf(x);
      return fn(batch).sum().add(batch.abs().cumsum(-1).sum());
    };
    const inputOf = (size) => range(3, size, 4).astype("float64").add(1).sin();

    it.each([write, restride])("has the gradients of a loop", (fn) => {
      const looped = (batch) => sw.stack([0, 1].map((i) => fn(batch.select(dim, i))));
      const [got, wanted] = [sw.vmap(fn, { inDims: dim }), looped].map((mapped) => {
        const gradient = sw.grad(lossOf(mapped));
        return sw.stack([gradient(inputOf(2)), sw.grad((x) => gradient(x).square().sum())(inputOf(2))]);
      });
      expect(sw.allclose(got, wanted, { rtol: 1e-10 })).toBe(true);
    });

    it("does work in proportion to the batch", async () => {
      const x = inputOf(200);
      const kernels = await kernelsOf(() => sw.grad(lossOf(sw.vmap(write, { inDims: dim })))(x));
      const cells = kernels.map(({ shape }) => shape.reduce((a, b) => a * b, 1));
      expect(Math.max(...cells)).toBeLessThanOrEqual(2 * x.numel);
    });
  });
});

describe("grad", () => {
  it("differentiates instances and Maps, and leaves them as they were", () => {
    class Layer {
      weight = sw.tensor([1, 2]);
      extras = new Map([["bias", sw.tensor(3)]]);
      owner = this;
      forward = (x) => x.mul(this.weight).sum().mul(this.extras.get("bias"));
    }
    const layer = new Layer();
    const { weight } = layer;
    const grads = sw.grad((own: Layer, x) => own.forward(x))(layer, sw.tensor([4, 5]));
    expect([grads.weight.toArray(), grads.extras.get("bias").item()]).toEqual([[12, 15], 14]);
    expect([grads instanceof Layer, grads.owner === grads, layer.weight === weight]).toEqual([true, true, true]);
  });

  it("hands on an auxiliary result, with no history", () => {
    const fn = (x) => [x.square().sum(), { twice: x.mul(2), name: "n" }] as const;
    const [gradient, aux] = sw.grad(fn, { hasAux: true })(sw.tensor([3]));
    expect([gradient.item(), aux.twice.item(), aux.twice.requiresGrad, aux.name]).toEqual([6, 6, false, "n"]);
    expect(() => sw.valueAndGrad((x) => x.sum(), { hasAux: true })(sw.ones([1]))).toThrow(/\[loss, aux\]/);
  });

  it("costs no more with a captured leaf, which still gets a second derivative if that is asked for", async () => {
    const cellsFor = async (v) => {
      const loss = (x) => sw.stack(Array.from({ length: 200 }, (_, i) => x.select(0, i).mul(v).sum())).sum();
      const x = sw.ones([200, 3]);
      const { result, kernels } = await sw.profile(() => sw.grad(loss)(x));
      return [result, kernels.reduce((sum, { shape }) => sum + shape.reduce((a, b) => a * b, 1), 0)];
    };
    const v = leaf([1, 2, 3]);
    const [[gradient, cells], [, plainCells]] = [await cellsFor(v), await cellsFor(v.detach())];
    expect(cells).toBe(plainCells);
    gradient.square().sum().backward();
    expect(v.grad.toArray()).toEqual([400, 800, 1200]);
  });

  it("gives no history to a gradient that a captured leaf has no part in", () => {
    const v = leaf([1]);
    const [value, gradient] = sw.valueAndGrad((x) => x.square().sum().add(v.sum()))(sw.ones([2]));
    expect([value.requiresGrad, gradient.requiresGrad]).toEqual([true, false]);
  });
});

describe("instances", () => {
  class State {
    constructor(x, v) {
      Object.assign(this, { x, v, steps: 0 });
    }
  }
  class Private extends State {
    #unit = 1;
    get unit() {
      return this.#unit;
    }
  }
  const step = (s) => Object.assign(s, { x: s.x.add(s.v), steps: s.steps + (s.unit ?? 1) });

  it.each([State, Private])("may be changed and returned", (Kind) => {
    const of = (x, v) => new Kind(sw.tensor(x), sw.tensor(v));
    const [batch, single] = [of([1, 2], [10, 20]), of([1], [2])];
    const { x, v } = sw.vmap(step)(batch);
    expect([x, v, batch.x].map((each) => each.toArray())).toEqual([
      [11, 22],
      [10, 20],
      [1, 2],
    ]);
    const [, tangent] = sw.jvp(step, [single], [of([10], [20])]);
    expect([tangent.x.item(), tangent.v.item(), single.x.item(), single.steps]).toEqual([30, 20, 3, 1]);
    sw.checkpoint(step)(single);
    expect(single.x.item()).toBe(5);
  });

  it("are the argument under one name only", () => {
    const points = new State(sw.tensor([0, 3]));
    expect(
      sw
        .vmap((a) => sw.vmap((b) => a.x.sub(b.x))(points))(points)
        .toArray(),
    ).toEqual([
      [0, -3],
      [3, 0],
    ]);
    expect(
      sw
        .grad((a, b) => a.x.dot(b.x))(points, points)
        .x.toArray(),
    ).toEqual([0, 3]);
  });
});

describe("vjp, jvp and jacobian", () => {
  it("follow no hook, and refuse a rule that forward mode cannot see", () => {
    const x = sw.ones([1]);
    const hooked = (own) => {
      const y = own.mul(2);
      y.registerHook((grad) => grad.mul(0));
      return y;
    };
    expect(sw.jvp(hooked, [x], [x])[1].item()).toBe(2);
    const hidden = sw.customGradient(
      (own: sw.Tensor) => own.mul(2),
      (grad) => sw.noGrad(() => grad.mul(2)),
    );
    for (const fn of [hidden, sw.vmap(hidden)]) {
      expect(() => sw.jvp(fn, [x], [x])).toThrow(/forward mode/);
      expect(
        sw
          .jacobian((own) => fn(own).expand([3]))(x)
          .toArray(),
      ).toEqual([[2], [2], [2]]);
    }
  });

  it("pass over integers, however many", () => {
    const inputs = { w: sw.ones([1]), ids: sw.zeros([50_000], { dtype: "int32" }) };
    expect(
      sw
        .jacobian(({ w }) => w.mul(3).expand([5]))(inputs)
        .w.flatten()
        .toArray(),
    ).toEqual([3, 3, 3, 3, 3]);
  });

  it("pull lasts as a tensor does", () => {
    const before = sw.memory().bytes;
    let lost: (grad) => unknown;
    sw.scope(() => {
      const pull = sw.scope(() => sw.vjp((x) => ({ a: x.square(), b: x.exp() }), sw.zeros([1]))[1]);
      expect(pull({ b: sw.full([1], 2), a: sw.ones([1]) })[0].item()).toBe(2);
      expect(() => pull({ a: sw.ones([1]) } as never)).toThrow(/\["a", "b"\]/);
      expect(() => pull({ a: sw.ones([2]), b: sw.ones([1]) })).toThrow(/shape/);
      lost = pull;
    });
    expect(sw.memory().bytes).toBeLessThanOrEqual(before);
    expect(() => lost({})).toThrow(/released/);
  });

  it("give zeros where nothing depends on the input", () => {
    const [[, count], [constant, ofCount]] = sw.jvp((x) => [sw.ones([2]), x.argmax()], [range(3)], [range(3)]);
    expect([count.item(), constant.toArray(), ofCount.item()]).toEqual([2, [0, 0], 0]);
  });

  it("put the form of the argument inside that of the result", () => {
    const fn = ({ a, b }) => [a.mul(b), a.sum()];
    const [product, sum] = sw.jacobian(fn)({ a: sw.tensor([1, 2]), b: sw.tensor(3) });
    expect([product.a, product.b, sum.a, sum.b].map((x) => x.toArray())).toEqual([
      [
        [3, 0],
        [0, 3],
      ],
      [1, 2],
      [1, 1],
      0,
    ]);
  });

  it("take a curve of many points and few parameters in forward mode", () => {
    const t = sw.linspace(0, 1, 100_000);
    const slopes = sw.jacobian((p) => t.mul(p.select(0, 0)).add(p.select(0, 1).square()))(sw.tensor([2, 3]));
    expect([slopes.shape, slopes.select(0, -1).toArray()]).toEqual([
      [100_000, 2],
      [1, 6],
    ]);
  });
});

describe("checkpoint", () => {
  const block = (x) => x.sin().exp().tanh().cumsum(0).sin();

  it("holds only its inputs until the backward pass, and calls the function once", () => {
    const x = sw.ones([1000], { requiresGrad: true });
    const spy = vi.fn(block);
    const heldBy = (fn) =>
      sw.scope(() => {
        const before = sw.memory().bytes;
        const y = sw.scope(() => fn(x));
        const held = sw.memory().bytes - before;
        y.sum().backward();
        return held;
      });
    expect(heldBy(block)).toBeGreaterThanOrEqual(16_000);
    expect([heldBy(sw.checkpoint(spy)), spy.mock.calls.length]).toEqual([4000, 1]);
  });

  it("returns a tensor that it keeps with its data", () => {
    let kept: sw.Tensor;
    const x = leaf([0]);
    const y = sw.checkpoint((own) => {
      kept = sw.keep(own.exp());
      return kept;
    })(x);
    kept.backward();
    expect([y === kept, kept.item(), x.grad.item()]).toEqual([true, 1, 1]);
  });

  it("may be chained deeper than the stack", () => {
    const [before, layer] = [sw.memory().bytes, sw.checkpoint((x) => x.sin())];
    sw.scope(() => void Array.from({ length: 6000 }).reduce((x) => layer(x), leaf([1])));
    expect(sw.memory().bytes).toBeLessThanOrEqual(before);
  });

  it("saves memory inside a compiled step too", () => {
    const w = sw.randn([64, 64]);
    const layers = (x) => x.mm(w).tanh().mm(w).tanh().mm(w).tanh().mm(w).tanh();
    const peak = (layer) =>
      sw.compile(sw.grad((x) => layer(layer(layer(layer(x)))).sum())).explain(sw.ones([64, 64])).temporaryBytes;
    expect(peak(sw.checkpoint(layers))).toBeLessThan(0.7 * peak(layers));
  });
});

describe("the tape", () => {
  it("retains a gradient, through views and later writes", () => {
    const x = leaf([1, 2]);
    const hidden = x.mul(3).retainGrad();
    hidden.select(0, 0).mul_(2);
    for (let pass = 0; pass < 2; pass++) hidden.select(0, 1).mul(5).add(hidden.sum()).backward({ retainGraph: true });
    expect([hidden.grad.toArray(), x.grad.toArray()]).toEqual([
      [2, 12],
      [12, 36],
    ]);
    expect(() => sw.ones([1]).retainGrad()).toThrow(/requires no gradient/);
  });

  it.each([(fn) => fn, sw.compile, sw.checkpoint])("runs hooks once, in order, on whole gradients", (wrap) => {
    const [x, seen] = [leaf([1, 2]), []];
    const remove = x.registerHook((grad) => seen.push(grad.toArray()));
    x.registerHook((grad) => grad.neg());
    const loss = wrap((own) => {
      const y = own.mul(2);
      y.registerHook((grad) => grad.mul(10));
      return y.add(y).sum().add(own.sum());
    });
    loss(x).backward();
    remove();
    loss(x).backward();
    expect([seen, x.grad.toArray()]).toEqual([[[41, 41]], [-82, -82]]);
  });

  it("refuses a hook's gradient of another shape", () => {
    const x = leaf([1, 2]);
    x.registerHook((grad) => grad.sum());
    expect(() => x.sum().backward()).toThrow(/hook gave float32 \[\]/);
  });

  it("takes a rule for several results", () => {
    const both = sw.customGradient(
      (x: sw.Tensor) => ({ sin: x.sin(), cos: x.cos(), count: x.argmax() }),
      (grad, { sin, cos }) => grad.sin.mul(cos).sub(grad.cos.mul(sin)),
    );
    const x = sw.tensor([0.5, 1], { dtype: "float64" });
    expect(sw.gradcheck(both, [x])).toBe(true);
    expect(
      sw.gradcheck(
        sw.grad((own) => both(own).sin.sum()),
        [x],
      ),
    ).toBe(true);
    expect(sw.gradcheck((own) => sw.vmap(both)(own).cos, [x])).toBe(true);
  });

  it("gives a weight that a custom rule's forward captures its own gradient", () => {
    const [x, w] = [leaf([2]), leaf([3])];
    sw.customGradient(
      (own: sw.Tensor) => own.mul(w),
      (grad) => grad.mul(7),
    )(x).backward();
    expect([x.grad.item(), w.grad.item()]).toEqual([7, 2]);
  });
});
