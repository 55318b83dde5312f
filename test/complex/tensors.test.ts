// Complex tensors as data: making, reading, viewing, writing, saving and training them.

import fc from "fast-check";
import { beforeEach, describe, expect, test } from "vitest";
import * as sw from "../../src/index.js";
import * as io from "../../src/io/index.js";
import { Conv1d, Linear, Module } from "../../src/nn/index.js";
import { Adam, clipGradValue_ } from "../../src/optim/index.js";
import { expectRefusal } from "../support/refusal.js";
import { c, draw, expectNear, here } from "./kit.js";

beforeEach(() => sw.setBackend("wasm"));
const pair = () => sw.tensor([c(1, 2), c(3, -4)]);

describe("making and reading", () => {
  test("plain values go in and come out", async () => {
    const z = sw.tensor([
      [c(1, 2), 3],
      [c(0, -1), c(0.5, 0)],
    ]);
    expect([z.dtype, z.shape, z.strides, z.numel, z.isContiguous()]).toEqual(["complex64", [2, 2], [2, 1], 4, true]);
    expect(z.T.dataSync()).toEqual(Float32Array.of(1, 2, 0, -1, 3, 0, 0.5, 0));
    expect([z.get(1, 0), z.select(0, 0).toArray(), await z.sum().itemAsync()]).toEqual([
      c(0, -1),
      [c(1, 2), c(3, 0)],
      c(4.5, 1),
    ]);
    for (const dtype of ["complex64", "complex128"] as const)
      expect(sw.tensor(z.dataSync(), { shape: z.shape, dtype }).toArray()).toEqual(z.toArray());
    expect(sw.tensor(JSON.parse(JSON.stringify(z))).equal(z)).toBe(true);
    expect(`${z}`).toBe(
      "Tensor([[1.0000+2.0000i, 3.0000+0.0000i],\n        [0.0000-1.0000i, 0.5000+0.0000i]], complex64 [2, 2] on wasm)",
    );
  });

  test("a complex value anywhere in a list makes the tensor complex", () => {
    expect(sw.tensor([1, c(0, 1)]).toArray()).toEqual([c(1, 0), c(0, 1)]);
    const z = sw.tensor([Float64Array.of(0.1, 2), [3, c(0, 0.1)]]);
    expect([z.dtype, z.dataSync()]).toEqual(["complex128", Float64Array.of(0.1, 0, 2, 0, 3, 0, 0, 0.1)]);
    expect(sw.tensor(BigUint64Array.of(5n), { dtype: "complex64" }).toArray()).toEqual([c(5, 0)]);
  });

  test("every maker takes a complex dtype, or refuses it", () => {
    const dtype = "complex128";
    expect(sw.tensor(Float64Array.of(0.1, 2), { dtype }).toArray()).toEqual([c(0.1, 0), c(2, 0)]);
    expect(sw.tensor(Int16Array.of(7), { dtype }).toArray()).toEqual([c(7, 0)]);
    expect(sw.full([1], c(0.1, 0.2), { dtype }).toArray()).toEqual([c(0.1, 0.2)]);
    expect(sw.eye(2, { dtype }).toArray()).toEqual([
      [c(1, 0), c(0, 0)],
      [c(0, 0), c(1, 0)],
    ]);
    expect(sw.onesLike(pair()).toArray()).toEqual([c(1, 0), c(1, 0)]);
    expect(sw.emptyLike(pair()).dtype).toBe("complex64");
    expect(sw.zeros([0, 3], { dtype }).toArray()).toEqual([]);
    expectRefusal("arange", () => sw.arange(3, { dtype }), dtype);
    expectRefusal("normal", () => sw.normal(0, 1, [3], { dtype }), dtype);
    expectRefusal("tensor", () => sw.tensor([c(1, 1)], { dtype: "float32" }), "complex");
    expectRefusal("tensor", () => sw.tensor([[c(1, 1)], [1, 2]]), "shape [2, 1]", "equally long");
  });

  test("random parts are independent, and a normal has variance 1", () => {
    const z = sw.randn([20_000], { dtype: "complex64", seed: 1 });
    expectNear([z.var().item(), 2 * z.real().var().item(), 1 + z.square().mean().abs().item()], [1, 1, 1], 0.04);
    const uniform = sw.randLike(z, { seed: 2 });
    expectNear(uniform.mean().dataSync(), [0.5, 0.5], 0.02);
    expect(uniform.real().equal(uniform.imag())).toBe(false);
  });

  test("dtypes promote as in PyTorch", () => {
    const of = (dtype, shape = [1]) => sw.ones(shape, { dtype });
    for (const [x, other, wanted] of [
      [of("complex64"), of("float64"), "complex128"],
      [of("complex64"), of("float64", []), "complex64"],
      [of("complex64"), of("int64"), "complex64"],
      [of("float32"), of("complex128", []), "complex64"],
      [of("float64"), of("complex64", []), "complex128"],
      [of("int32"), of("complex128", []), "complex128"],
      [of("float16"), c(0, 1), "complex64"],
      [of("float64"), c(0, 1), "complex128"],
      [of("bool"), c(0, 1), "complex64"],
    ]) {
      const results = [sw.mul(x, other), sw.where(of("bool"), x, other)];
      expect([sw.resultType(x, other), ...results.map(({ dtype }) => dtype)]).toEqual([wanted, wanted, wanted]);
    }
    expect(sw.ones([], { dtype: "float64" }).mul(c(0.1, 0.2)).item()).toEqual(c(0.1, 0.2));
    expect([
      sw.canCast("complex64", "float64"),
      sw.isdtype("complex64", "complex"),
      sw.finfo("complex64").bits,
    ]).toEqual([false, true, 32]);
  });

  test("operands are promoted before any step among them", () => {
    const [ints, mask] = [sw.tensor([5, 100], { dtype: "uint8" }), sw.tensor([true, false])];
    const [half, wide] = [sw.tensor([2048, 1], { dtype: "float16" }), sw.zeros([], { dtype: "complex128" })];
    expect(sw.where(mask, c(1.5, -2.5), ints).toArray()).toEqual([c(1.5, -2.5), c(100, 0)]);
    expect(sw.where(mask, half, c(1e5, 0)).get(1)).toEqual(c(1e5, 0));
    expect(half.eq(c(2049, 0)).toArray()).toEqual([false, false]);
    expect(pair().addcmul(ints, ints).get(1)).toEqual(c(10_003, -4));
    expect([wide.addcmul(0.1, 0.1).item(), wide.addcdiv(sw.tensor(1), 3).item()]).toEqual([
      c(0.1 * 0.1, 0),
      c(1 / 3, 0),
    ]);
    expect(ints.lerp(ints.flip([0]), c(0.25, 1)).get(1)).toEqual(c(76.25, -95));
    expect([wide.isclose(1e300).item(), wide.add(1e-60).isclose(1.0000001e-60, { atol: 0 }).item()]).toEqual([
      false,
      true,
    ]);
  });

  test("lerp is exact at both ends", () => {
    expect(sw.lerp(c(1e20, 1), c(1, 1e20), sw.tensor([0, 1])).dataSync()).toEqual(Float32Array.of(1e20, 1, 1, 1e20));
  });

  test("the root of a subnormal number keeps its digits", () => {
    const root = sw.tensor(c(5e-324, 5e-324), { dtype: "complex128" }).sqrt();
    expectNear(
      root
        .mul(2 ** 537)
        .square()
        .dataSync(),
      [1, 1],
      1e-15,
    );
  });

  test("results that are real", async () => {
    const z = sw.tensor([c(0, 0), c(0, 2), c(NaN, 1), c(1, -Infinity)]);
    expect(
      [z.isnan(), z.isinf(), z.isfinite(), z.astype("bool"), z.eq(c(0, 2))].map((x) => [...x.dataSync()].join("")),
    ).toEqual(["0010", "0001", "1100", "0111", "0100"]);
    expect([z.all().item(), z.any().item(), z.countNonzero().item()]).toEqual([false, true, 3]);
    expect((await z.nonzero()).toArray()).toEqual([[1], [2], [3]]);
    expect(z.isclose(z.add(c(0, 1e-9)), { equalNan: true }).toArray()).toEqual([true, true, true, true]);
    expect([pair().allclose(pair().add(c(0, 1e-3))), pair().equal(pair().conj())]).toEqual([false, false]);
    expect([pair().norm().item() ** 2, pair().var().item(), pair().vecdot(pair()).item().re]).toEqual([
      expect.closeTo(30, 4),
      20,
      30,
    ]);
    expect(sw.tensor([-1, -0, 2]).angle().toArray()).toEqual([Math.fround(Math.PI), 0, 0]);
  });

  test("what has no meaning is refused, and changes nothing", () => {
    const x = sw.ones([2]);
    expectRefusal("add_", () => x.add_(pair()), "complex64", "float32");
    expectRefusal("copy_", () => x.copy_(pair()), "complex64");
    expectRefusal("fill_", () => x.fill_(c(1, 1)), "complex");
    expectRefusal("indexPut_", () => x.indexPut_([":"], pair()), "values is complex");
    expectRefusal("exp", () => pair().exp({ out: x }), "complex64");
    expectRefusal("pad", () => x.pad([1, 0], { value: c(0, 1) }), "value is complex");
    expectRefusal("add", () => x.add(x, { alpha: c(0, 1) }), "alpha is complex");
    expect(x.toArray()).toEqual([1, 1]);
    expectRefusal("astype", () => pair().astype("float32"), "imaginary parts");
    expectRefusal("sum", () => pair().sum({ dtype: "float32" }), "imaginary parts");
    expectRefusal("div", () => pair().div(2, { roundingMode: "floor" }), "order");
    expectRefusal("indexSelect", () => x.indexSelect(0, pair()), "index must be real");
    expectRefusal("index", () => x.index([c(1, 0)]), "complex64");
    expectRefusal("sum", () => pair().sum({ dtype: "complex32" }), "must be one of");
    expectRefusal("fill_", () => sw.ones([1]).expand([2]).fill_(sw.complex(1, 2)), "complex64");
    expectRefusal("resize_", () => pair().resize_([3]), "complex64");
    expectRefusal("imag", () => x.imag(), "complex");
    expectRefusal("viewAsComplex", () => sw.ones([3]).viewAsComplex(), "size 2");
    expectRefusal("backward", () => pair().requiresGrad_().sum().backward(), "must be real");
    expectRefusal("jvp", () => sw.jvp((y) => y.sin(), [x], [pair()]), "complex64");
    expectRefusal("backward", () => sw.ones([2], { requiresGrad: true }).sin().backward(pair()), "complex64");
    expectRefusal("jacobian", () => sw.jacobian((z) => z.abs())(pair()), "complex64");
  });
});

describe("views and writes", () => {
  test("the parts are views, and so is a complex view of real numbers", () => {
    const z = pair();
    z.flip([0]).viewAsReal().select(0, 0).fill_(7);
    z.real().mul_(2);
    z.set(0, c(z.get(0).re, 9));
    expect(z.toArray()).toEqual([c(2, 9), c(14, 7)]);
    const pairs = sw.arange(4).view([2, 2]);
    pairs.viewAsComplex().mul_(c(0, 1));
    expect(pairs.toArray()).toEqual([
      [-1, 0],
      [-3, 2],
    ]);
    expect(z.index("1:").storage).toBe(z.storage);
    expectRefusal("asStrided", () => z.asStrided([3], [1]));
  });

  test("a write reads its inputs first", () => {
    const z = pair();
    expect(z.copy_(z.imag()).toArray()).toEqual([c(2, 0), c(-4, 0)]);
    const w = pair();
    expect(w.mul_(w.flip([0])).toArray()).toEqual([c(11, 2), c(11, 2)]);
    const v = pair();
    expect(v.copy_(v.viewAsReal().flip([1]).viewAsComplex()).toArray()).toEqual([c(2, 1), c(-4, 3)]);
    expect(v.indexPut_([":"], v.viewAsReal().flip([1]).viewAsComplex()).toArray()).toEqual(pair().toArray());
  });

  test("a target whose parts overlap is refused, unless all get one value", () => {
    expectRefusal("add_", () => sw.ones([3, 1]).expand([3, 2]).viewAsComplex().add_(1), "overlap");
    const chained = sw.ones([3]).unfold(0, 2, 1).viewAsComplex();
    expectRefusal("mul_", () => sw.vmap((z) => z.mul_(2))(chained), "share memory");
    expect(pair().narrow(0, 0, 1).expand([2]).fill_(sw.complex(5, 6)).toArray()).toEqual([c(5, 6), c(5, 6)]);
  });

  test("typed arrays are written as real values, and setTo_ takes both parts", () => {
    const z = sw.full([2, 1], c(7, 7)).indexPut_([":"], [Float32Array.of(1), Float32Array.of(2)]);
    expect(z.toArray()).toEqual([[c(1, 0)], [c(2, 0)]]);
    expect(z.setTo_(pair()).toArray()).toEqual(pair().toArray());
    expect(sw.ones([1]).resizeAs_(z).shape).toEqual([2]);
    expectRefusal("setTo_", () => sw.ones([2]).setTo_(z), "complex64");
  });

  test("gradients follow any run of writes through real and complex views", () => {
    const writes = [
      (z, w) => z.narrow(0, 1, 2).mul_(w.narrow(0, 0, 2)),
      (z, w) => z.imag().add_(w.abs()),
      (z, w) => z.select(0, 0).copy_(w.real().sum()),
      (z) => z.viewAsReal().select(0, 2).sin_(),
      (z) => z.mul_(z.flip([0])),
      (z, w) => z.indexPut_([[2, 0]], w.slice("1:")),
      (z) => z.select(0, 1).fill_(c(0.5, 1)),
    ];
    const runs = fc.array(fc.constantFrom(...writes), { minLength: 1, maxLength: 4 });
    const property = fc.property(runs, fc.boolean(), (run, isInterleaved) => {
      const fn = (start, w) => {
        const z = isInterleaved ? start.viewAsReal().contiguous().viewAsComplex() : start.clone();
        const earlier = [z.real(), z.flip([0])];
        for (const write of run) write(z, w);
        return [z, ...earlier];
      };
      sw.gradcheck(fn, [here(draw([3], 1)), here(draw([3], 2))]);
    });
    fc.assert(property, { seed: 1, numRuns: 30 });
  });

  test("masks pick cells", async () => {
    const mask = sw.tensor([false, true]);
    for (const picked of [pair().index(mask), await pair().indexAsync(mask), await pair().maskedSelect(mask)])
      expect(picked.toArray()).toEqual([c(3, -4)]);
    expect(pair().indexPut([mask], c(0, 1)).toArray()).toEqual([c(1, 2), c(0, 1)]);
  });
});

describe("gradients and transforms", () => {
  const power = (z) => z.abs().square().sum();

  test("a gradient is the slope along the real axis, plus i times that along the imaginary one", async () => {
    const z = pair().requiresGrad_();
    const seen = [];
    z.registerHook((grad) => void seen.push(grad.dtype));
    power(z).backward();
    power(await z.mul(1).to("cpu")).backward();
    expectNear(z.grad.dataSync(), [4, 8, 12, -16], 1e-6);
    expect(seen).toEqual(["complex64", "complex64"]);
    expect(
      sw
        .grad((x) => x.mul(c(2, 3)).imag().sum())(sw.ones([1]))
        .toArray(),
    ).toEqual([3]);
  });

  test("a gradient whose two parts are one view is copied before it is added to", () => {
    const z = pair().requiresGrad_();
    const loss = () => sw.cat([z.viewAsReal().sum(-1), sw.ones([2])]).dot(sw.tensor([1, 2, 3, 4]));
    loss().backward();
    z.index(0).imag().add(loss()).backward();
    expect(z.grad.toArray()).toEqual([c(2, 3), c(4, 4)]);
  });

  test("gradients are finite at zero", () => {
    for (const fn of [
      (z) => z.abs(),
      (z) => z.angle(),
      (z) => z.sign().real(),
      (z) => z.pow(2).real(),
      (z) => z.pow(0).real(),
    ])
      expect(
        [
          ...sw
            .grad((z) => fn(z).sum())(sw.zeros([1], { dtype: "complex64" }))
            .dataSync(),
        ].map(Math.abs),
        `${fn}`,
      ).toEqual([0, 0]);
    expect(
      sw
        .grad((z) => z.prod().real())(sw.tensor([c(0, 0), c(2, 3)]))
        .get(0),
    ).toEqual(c(2, -3));
  });

  test("the gradient of a product is right where the product itself is out of range", () => {
    for (const size of [2 ** 100, 2 ** -100]) {
      const slopes = sw.grad((z) => z.prod().real())(sw.tensor([c(size, size), c(size, -size)]));
      expect(slopes.toArray()).toEqual([c(size, size), c(size, -size)]);
    }
  });

  test("forward mode, checkpoints, custom rules and infer", () => {
    const [z, v] = [here(draw([3], 1)), here(draw([3], 2))];
    const [, tangent] = sw.jvp((x) => x.sin().mul(x.conj()), [z], [v]);
    expectNear(tangent.dataSync(), z.cos().mul(v).mul(z.conj()).add(z.sin().mul(v.conj())).dataSync(), 1e-14);
    expect(
      sw.gradcheck(
        sw.checkpoint((x) => x.exp().mul(x)),
        [z],
      ),
    ).toBe(true);
    expect(
      sw.gradcheck(
        sw.customGradient(
          (x) => x.exp(),
          (grad, y) => grad.mul(y.conj()),
        ),
        [z],
      ),
    ).toBe(true);
    expect(sw.infer((x) => x.mH.matmul(x), { shape: [3, 2], dtype: "complex64" })).toEqual({
      shape: [2, 2],
      dtype: "complex64",
    });
  });

  test("a compiled function tells a real tensor from the complex one on its storage", () => {
    for (const pure of [false, true]) {
      const [doubled, z] = [sw.compile((x) => x.mul(2), { pure }), pair()];
      expect([doubled(z.real()).toArray(), doubled(z).toArray()]).toEqual([
        [2, 6],
        [c(2, 4), c(6, -8)],
      ]);
    }
  });

  test("astype makes layers complex, and a float dtype leaves them so", () => {
    const z = here(draw([2, 3], 1));
    const [linear, conv] = [new Linear(3, 2), new Conv1d(2, 1, 2)].map((layer) => layer.astype("complex128"));
    expect(linear.astype("float32").weight.dtype).toBe("complex128");
    sw.noGrad(() => linear.weight.mul_(c(1, 2)));
    expectNear(linear.forward(z).dataSync(), z.matmul(linear.weight.T).add(linear.bias).dataSync(), 1e-14);
    power(conv.forward(linear.forward(z))).backward();
    expect([linear.weight.grad.dtype, conv.bias.grad.dtype]).toEqual(["complex128", "complex128"]);
    expectRefusal("clipGradValue_", () => clipGradValue_(linear.parameters(), 1), "complex128");
  });

  test("a module's complex weights are trained, and saved with the optimizer", async () => {
    class Filter extends Module {
      weight = sw.zeros([2], { dtype: "complex64", requiresGrad: true });
      forward(x) {
        return x.mul(this.weight);
      }
    }
    const [model, restored] = [new Filter(), new Filter()];
    const optimizer = new Adam(model.parameters(), { lr: 0.2 });
    for (let step = 0; step < 200; step++) {
      optimizer.zeroGrad();
      power(model.forward(sw.ones([2])).sub(pair())).backward();
      optimizer.step();
    }
    restored.loadStateDict(await io.readSafetensors(await io.writeSafetensors(model.stateDict())));
    expectNear(restored.weight.dataSync(), pair().dataSync(), 1e-3);
    const resumed = new Adam(restored.parameters());
    resumed.loadStateDict(await io.readSafetensors(await io.writeSafetensors(optimizer.stateDict())));
    expect(await io.writeSafetensors(resumed.stateDict())).toEqual(await io.writeSafetensors(optimizer.stateDict()));
    await model.to("cpu");
    expect([model.weight.backend, model.weight.toArray()]).toEqual(["cpu", restored.weight.toArray()]);
  });
});

describe("files", () => {
  const npy = (header: string, data: number[]) =>
    Uint8Array.from([0x93, ...Buffer.from("NUMPY"), 1, 0, header.length, 0, ...Buffer.from(header), ...data]);

  test.each(["complex64", "complex128"] as const)("%s comes back from every format", async (dtype) => {
    const z = here(draw([3, 2], 1, dtype)).T;
    const named = { z, byte: sw.ones([3], { dtype: "uint8" }), empty: z.narrow(0, 0, 0), cell: z.index(0, 1) };
    for (const back of [
      await io.readNpz(await io.writeNpz(named)),
      await io.readSafetensors(await io.writeSafetensors(named)),
    ])
      for (const [name, x] of Object.entries(named))
        expect([back[name].dtype, back[name].toArray()]).toEqual([x.dtype, x.toArray()]);
    expect((await io.readNpy(await io.writeNpy(z))).toArray()).toEqual(z.toArray());
    expect(await io.readInfo(await io.writeSafetensors({ z }))).toMatchObject([{ dtype, shape: [2, 3] }]);
  });

  test("the parts alternate, each in the file's byte order", async () => {
    const bytes = Buffer.from(Float32Array.of(1, 2, 3, 4, 5, 6, 7, 8).buffer).swap32();
    const z = await io.readNpy(npy("{'descr': '>c8', 'fortran_order': True, 'shape': (2, 2), }", [...bytes]));
    expect(z.toArray()).toEqual([
      [c(1, 2), c(5, 6)],
      [c(3, 4), c(7, 8)],
    ]);
    expect((await io.writeNpy(pair())).slice(-16)).toEqual(new Uint8Array(Float32Array.of(1, 2, 3, -4).buffer));
  });

  test("safetensors uses only the codes that other readers know", async () => {
    const file = Buffer.from(await io.writeSafetensors({ a: pair(), b: pair().astype("complex128") }));
    const header = JSON.parse(file.toString("utf8", 8, 8 + file.readUint32LE(0)));
    expect(header).toMatchObject({ a: { dtype: "C64", shape: [2] }, b: { dtype: "F64", shape: [2, 2] } });
  });

  test("a dtype converts, but never drops the imaginary parts", async () => {
    const z = pair().astype("complex128");
    const narrowed = await io.readNpz(await io.writeNpz({ z }), { dtype: "float32" });
    expect([narrowed.z.dtype, narrowed.z.toArray()]).toEqual(["complex64", z.toArray()]);
    expect((await io.readNpy(await io.writeNpy(z.imag()), { dtype: "complex64" })).toArray()).toEqual([
      c(2, 0),
      c(-4, 0),
    ]);
    await expect(io.readNpy(await io.writeNpy(z), { dtype: "float64" })).rejects.toThrow("holds complex numbers");
  });
});
