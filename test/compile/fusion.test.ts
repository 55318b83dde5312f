import { describe, expect, it } from "vitest";
import * as sw from "../../src/index.js";

const values = (shape, phase = 0) =>
  sw
    .arange(shape.reduce((a, b) => a * b, 1))
    .mul(0.37)
    .add(phase)
    .sin()
    .reshape(shape);

/** Checks that `fn` gives the same when compiled, and returns what it runs. */
function planOf(fn, ...args) {
  const compiled = sw.compile(fn);
  const [got, want] = [compiled, fn].map((each) => [each(...args)].flat());
  for (const [i, x] of want.entries()) expect(sw.allclose(got[i], x, { rtol: 1e-5, atol: 1e-6 })).toBe(true);
  const { kernels, temporaryBytes } = compiled.explain(...args);
  return {
    kinds: kernels.map(({ kind }) => kind),
    operations: kernels.map(({ operations }) => operations),
    temporaryBytes,
  };
}

const ONE_MAP = { kinds: ["map"], temporaryBytes: 0 };
const [a, b] = [values([200, 300]), values([200, 300], 1)];

describe("one kernel and no temporary for", () => {
  it("a chain of ten elementwise operations", () => {
    const plan = planOf((x, y) => x.mul(y).add(1).abs().sqrt().sub(x).tanh().mul(y).exp().neg().div(3), a, b);
    expect(plan).toMatchObject(ONE_MAP);
    expect(plan.operations[0]).toHaveLength(10);
  });

  it("a costly value that one expression uses twice", () => {
    const twice = (x) => {
      const y = x.exp().tanh();
      return y.mul(y).add(y);
    };
    expect(planOf(twice, a)).toMatchObject(ONE_MAP);
  });

  const stencil = (x) =>
    x
      .slice(":-2", "1:-1")
      .add(x.slice("2:", "1:-1"))
      .add(x.slice("1:-1", ":-2"))
      .add(x.slice("1:-1", "2:"))
      .sub(x.slice("1:-1", "1:-1"), { alpha: 4 });

  it("a five-point stencil of views", () => expect(planOf(stencil, a)).toMatchObject(ONE_MAP));
  it("a five-point stencil over pad", () =>
    expect(planOf((x) => stencil(x.pad([1, 1, 1, 1])), a)).toMatchObject(ONE_MAP));

  it("a five-point stencil of translations", () => {
    const shifts = [
      [1, 0],
      [-1, 0],
      [0, 1],
      [0, -1],
    ];
    expect(planOf((x) => shifts.reduce((sum, by) => sum.add(x.translate(by)), x.mul(-4)), a)).toMatchObject(ONE_MAP);
  });

  it("arithmetic under and over views, translate, scale and pad", () => {
    const warp = (x, y) =>
      x.mul(y).T.translate([2, -3], { padding: 7 }).scale([150, 200]).pad([1, 2]).add(1).flip(0).neg();
    expect(planOf(warp, a, b)).toMatchObject(ONE_MAP);
  });

  it("a chain in place", () => {
    expect(planOf((x, y) => x.clone().mul_(y).add_(1).tanh_(), a, b)).toMatchObject(ONE_MAP);
    const update = sw.compile((m, g) => void m.mul_(0.9).add_(g.mul(g), { alpha: 0.1 }));
    expect(update.explain(a, b)).toMatchObject({ kernels: [{ kind: "map" }], temporaryBytes: 0 });
  });

  it("a reduction with what comes before and after it", () => {
    expect(planOf((x, y) => x.sub(y).pow(2).mean(1).add(1e-5).sqrt(), a, b)).toMatchObject({
      kinds: ["reduce"],
      temporaryBytes: 0,
    });
  });

  it("a complex product on real tensors, apart or interleaved", () => {
    const product = (p, q, r, s) => [p.mul(r).sub(q.mul(s)), p.mul(s).add(q.mul(r))];
    expect(planOf(product, a, b, a.neg(), b.abs())).toMatchObject(ONE_MAP);
    const interleaved = (x, y) => sw.stack(product(...x.unbind(-1), ...y.unbind(-1)), -1);
    expect(planOf(interleaved, a.view([-1, 2]), b.view([-1, 2]))).toMatchObject(ONE_MAP);
  });

  it("an Adam update, with its three writes in place", () => {
    const adam = (p, m, v, g) => {
      m.mul_(0.9).add_(g, { alpha: 0.1 });
      v.mul_(0.999).add_(g.mul(g), { alpha: 0.001 });
      p.sub_(m.div(0.1).div(v.div(0.001).sqrt().add(1e-8)), { alpha: 0.01 });
    };
    const [eager, fused] = [0, 1].map(() => [a.clone(), b.clone(), b.abs(), a.neg()] as const);
    adam(...eager);
    sw.compile(adam)(...fused);
    expect(fused.map((x) => x.dataSync())).toEqual(eager.map((x) => x.dataSync()));
    expect(sw.compile(adam).explain(...fused)).toMatchObject({ kernels: [{ kind: "map" }], temporaryBytes: 0 });
  });

  it("a value that is both returned and read, whatever each map broadcasts", () => {
    const both = (x, row) => {
      const y = x.exp();
      return [y, y.add(row).tanh()];
    };
    expect(planOf(both, a, values([300]))).toMatchObject(ONE_MAP);
  });

  it("a costly value that two results share", () => {
    const shared = (x) => {
      const y = x.exp().tanh().sin();
      return [y.add(1), y.mul(x)];
    };
    expect(planOf(shared, a)).toMatchObject(ONE_MAP);
  });

  it("a product with its tail", () => {
    const plan = planOf((x, y, bias) => x.mm(y.T).mul(0.01).add(bias).tanh(), a, b, values([200]));
    expect(plan).toEqual({ kinds: ["gemm"], operations: [["mm", "mul", "add", "tanh"]], temporaryBytes: 0 });
  });
});

it("merges equal subexpressions and drops dead ones", () => {
  const wasteful = (x, y) => {
    x.cumsum(0).exp();
    return x.cumsum(1).add(x.cumsum(1)).mul(y);
  };
  expect(planOf(wasteful, a, b).kinds).toEqual(["scan", "map"]);
});

it("keeps apart maps that read each other's results out of step, or that need too many buffers", () => {
  const flipped = (x) => {
    const y = x.exp();
    return [y, y.flip(1).add(x)];
  };
  expect(planOf(flipped, a).kinds).toEqual(["map", "map"]);
  const multiples = (x) => Array.from({ length: 14 }, (_, i) => x.mul(i));
  expect(planOf(multiples, a).kinds).toEqual(["map", "map"]);
});

it("does the writes before a fault, and none after it", () => {
  const [p, q, divisor] = [1, 2, 0].map((value) => sw.full([4], value, { dtype: "int32" }));
  const fn = sw.compile((x, y, z) => {
    x.add_(1);
    z.remainder(z);
    y.add_(x);
  });
  expect(() => fn(p, q, divisor)).toThrow(/zero/);
  expect([p.get(0), q.get(0)]).toEqual([2, 2]);
});

it("computes each step of a recurrence whose steps are all kept only a few times", () => {
  const steps = 400;
  const recurrence = (x) => sw.stack(Array.from({ length: steps }, () => (x = x.mul(0.5).add(1))));
  const { operations } = planOf(recurrence, values([8]));
  expect(operations.length).toBeLessThan(steps / 8);
  expect(operations.flat().filter((name) => name === "mul").length).toBeLessThan(5 * steps);
});

it("reuses temporaries", () => {
  const sweeps = (x) =>
    [0, 1, 2, 3, 4, 5, 6, 7].reduce(
      (y) =>
        y
          .mm(b.narrow(1, 0, 200))
          .tanh()
          .mul(0.1),
      x,
    );
  expect(planOf(sweeps, a.narrow(1, 0, 200)).temporaryBytes).toBe(2 * 200 * 200 * 4);
});

it("stores a costly value that many cells read", () => {
  expect(planOf((x, row) => x.mul(row.exp().tanh()), a, values([300])).kinds).toEqual(["map", "map"]);
});

it("stores a padded image that many windows read", () => {
  expect(planOf((x) => x.pad([6, 6]).unfold(1, 13, 1).sum(2), a).kinds).toEqual(["map", "reduce"]);
});

it("keeps costly work out of the short rows of an RGBA target", () => {
  const image = values([100, 100, 3]);
  const intoRgba = (filter) => (x) => sw.zeros([100, 100, 4]).narrow(2, 0, 3).copy_(filter(x));
  const lastKernel = (filter, x = image) => planOf(intoRgba(filter), x).operations.at(-1);
  expect(lastKernel((x) => x.mul(255))).toEqual(["mul", "copy_"]);
  expect(lastKernel((x) => x.tanh().mul(255))).toEqual(["mul", "copy_"]);
  expect(lastKernel((x) => x.unfold(0, 5, 1).amax(3), values([104, 100, 3]))).toEqual(["copy_"]);
});

it("stops at materialize", () => {
  expect(planOf((x) => x.add(1).materialize().mul(2), a).kinds).toEqual(["map", "map"]);
});

it.each(["float16", "bfloat16", "int8", "uint8"] as const)("keeps the rounding of each %s step", (dtype) => {
  const x = a.mul(100).astype(dtype);
  const steps = (y) => y.mul(7).add(y).mul(y).astype("float32").div(3);
  expect(sw.compile(steps)(x).dataSync()).toEqual(steps(x).dataSync());
});

it("keeps a fault that fusion would read past, or whose result is dead", () => {
  const [x, divisor] = [
    [4, 6],
    [2, 0],
  ].map((list) => sw.tensor(list, { dtype: "int32" }));
  const first = sw.compile((p, q) => p.remainder(q).narrow(0, 0, 1).add(1));
  expect(() => first(x, divisor)).toThrow(/\[remainder\].*zero/);
  expect(() => sw.compile((p, q) => void p.remainder(q))(x, divisor)).toThrow(/zero/);
  expect(() => sw.compile((p, q) => p.remainder_(q))(x, divisor)).toThrow(/zero/);
  expect(x.toArray()).toEqual([4, 6]);
});

it("bounds the size of a kernel", () => {
  const long = (x) => Array.from({ length: 2000 }).reduce((y: sw.Tensor) => y.mul(0.5).add(0.25), x);
  const { kinds } = planOf(long, values([8]));
  expect(kinds.length).toBeGreaterThan(4);
  expect(kinds.length).toBeLessThan(100);
});

it.each([
  ["scalar functions", (y) => y.add(1).sin()],
  ["casts", (y) => y.astype("int64").astype("float64")],
])("bounds a kernel by what its %s expand to", (_, step) => {
  const long = (x) => Array.from({ length: 300 }).reduce(step, x);
  expect(planOf(long, values([8]).mul(9).astype("float64")).kinds.length).toBeLessThan(40);
});

it("writes a graph in which a backend's name stays text", async () => {
  const { cpuPlugin } = await import("../../src/backends/cpu/index.js");
  const name = 'a"]; evil -> x\\\n';
  sw.registerBackend({ ...cpuPlugin, name });
  const { graphviz } = sw.compile((x: sw.Tensor) => x.add(1).sum()).explain(sw.ones([4], { backend: name }));
  expect(graphviz.replace(/"(?:[^"\\]|\\.)*"/g, "TEXT").split("\n")).toEqual([
    "digraph {",
    "  storage0 [label=TEXT];",
    "  storage1 [label=TEXT];",
    "  kernel0 [shape=box, label=TEXT];",
    "  storage0 -> kernel0;",
    "  kernel0 -> storage1;",
    "}",
    "",
  ]);
});

it("lets a value that is fused away pass the limit on bytes, and no other", () => {
  const wide = sw.ones([1], { dtype: "float64" }).expand([2 ** 28 + 1]);
  expect(
    sw
      .compile((x) => x.add(1).sum())(wide)
      .item(),
  ).toBe(2 ** 29 + 2);
  expect(() => sw.compile((x) => x.add(1))(wide)).toThrow(/limit of 2147483648 bytes/);
  expect(() => sw.compile((x) => x.add(1).materialize().sum())(wide)).toThrow(/limit of 2147483648 bytes/);
});
