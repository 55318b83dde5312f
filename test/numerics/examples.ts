// Results that fit their dtype, though the plain formula would overflow, vanish, cancel or drift on the way.

import { afterAll, beforeAll, describe, expect, it } from "vitest";
import * as sw from "../../src/index.js";

const as = (dtype, values) => sw.tensor(values, { dtype });
const slope = (f) => sw.grad((x) => f(x).sum());
const sameIndex = (count) => sw.zeros([count], { dtype: "int32" });
const repeated = (values, times) => Array(times).fill(values).flat();

async function expectValues(tensor, wanted, tolerance = 1e-5) {
  const values = Array.from(await tensor.data(), Number);
  const isNear = (value, i) =>
    Math.abs(value - wanted[i]) <= tolerance * Math.abs(wanted[i]) && Number.isFinite(wanted[i]);
  expect(values.map((value, i) => (isNear(value, i) ? wanted[i] : value))).toEqual(wanted);
}

/** Eagerly, and compiled. A software GPU takes long over each shader, so it runs only the compiled form. */
async function expectBoth(fn, inputs, wanted, tolerance?) {
  const forms = sw.getBackend() === "webgpu" ? [sw.compile(fn)] : [fn, sw.compile(fn)];
  for (const form of forms) await expectValues(form(...inputs), wanted, tolerance);
}

export function describeExamples(backend: string) {
  beforeAll(() => sw.setBackend(backend));
  afterAll(() => sw.closeBackend(backend));
  const floats = backend === "webgpu" ? ["float32"] : ["float32", "float64"];

  describe("an operand is not narrowed", () => {
    it("to 16 bits", async () => {
      const quarter = as("float16", [0.25]);
      await expectBoth(sw.mul, [quarter, sw.tensor(131072)], [32768]);
      await expectBoth(sw.mul, [quarter, as("int32", [131072])], [32768]);
      await expectBoth(sw.div, [as("float16", [32768]), sw.tensor(131072)], [0.25]);
    });

    it("to fewer bits of an integer", async () => {
      await expectBoth(sw.lt, [as("uint8", [0, 44, 250]), as("int32", 300)], [1, 1, 1]);
      await expectBoth(sw.eq, [as("int32", [5]), sw.tensor(2n ** 32n + 5n)], [0]);
      await expectBoth(sw.remainder, [as("uint8", [250]), as("int16", 300)], [250]);
    });

    it("to zero or infinity in a comparison, though it is rounded", async () => {
      const x = as("float16", [0, 0.1, Infinity]);
      for (const operand of [(value) => value, sw.tensor]) {
        await expectValues(x.eq(operand(0.1)), [0, 1, 0]);
        await expectValues(x.lt(operand(1e-10)), [1, 0, 0]);
        await expectValues(x.gt(operand(1e5)), [0, 0, 1]);
      }
    });

    it("nor is its gradient", () => {
      const x = sw.full([1000], 300, { dtype: "float16" });
      return expectBoth(
        slope((s) => x.mul(s).add(s).astype("float32").mul(100)),
        [sw.tensor(1)],
        [301e5],
      );
    });
  });

  it("a wider out gets the whole result", async () => {
    const out = (dtype, ...shape) => ({ out: sw.zeros(shape, { dtype }) });
    const [bytes, halves] = [as("int8", [[100, 100]]), as("float16", [[60000, 60000]])];
    await expectValues(bytes.mm(bytes.T, out("int32", 1, 1)), [20000]);
    await expectValues(bytes.mm(bytes.T, out("float32", 1, 1)), [20000]);
    await expectValues(bytes.mul(bytes, out("int16", 1, 2)), [10000, 10000]);
    await expectValues(
      sw.addr(as("int8", 100), bytes.flatten(), as("int8", [2]), { beta: 3, ...out("int32", 2, 1) }),
      [500, 500],
    );
    await expectValues(halves.mm(halves.T, out("float32", 1, 1)), [72e8]);
    await expectValues(halves.add(halves, out("float32", 1, 2)), [12e4, 12e4]);
    const tracked = halves.clone().requiresGrad_();
    await expectValues(tracked.add(tracked, out("float32", 1, 2)), [12e4, 12e4]);
    await expectValues(halves.sum(out("float32")), [12e4]);
    await expectValues(halves.cumsum(1, out("float32", 1, 2)), [6e4, 12e4]);
    await expectValues(as("uint8", [1]).bitwiseNot(out("int32", 1)), [254]);
  });

  describe.each(floats)("in %s", (dtype) => {
    const [huge, greatest, tiny] = dtype === "float32" ? [1e25, 3e38, 1e-25] : [1e200, 1.7e308, 1e-200];

    it.each([huge, tiny])("norms and deviations of size %d", async (size) => {
      const x = as(dtype, [3 * size, -4 * size]);
      await expectBoth(sw.norm, [x], [5 * size]);
      await expectBoth((x) => x.norm({ ord: 3 }), [x], [91 ** (1 / 3) * size]);
      await expectBoth((x) => x.norm({ ord: -2 }), [x], [2.4 * size]);
      await expectBoth(slope(sw.norm), [x], [0.6, -0.8]);
      await expectBoth((x) => x.std({ correction: 0 }), [x], [3.5 * size]);
      await expectBoth(
        slope((x) => x.std({ correction: 0 })),
        [x],
        [0.5, -0.5],
      );
      await expectBoth((x) => x.layerNorm([2], { eps: 0 }), [x], [1, -1]);
    });

    it("rows and columns of every size side by side, in many blocks", async () => {
      const sizes = [1, huge, 0, tiny, 3];
      const x = as(dtype, sizes)
        .unsqueeze(1)
        .mul(as(dtype, repeated([1, -1], 5000)));
      const wanted = sizes.map((size) => 100 * size);
      await expectValues(x.norm(1), wanted);
      await expectValues(x.T.contiguous().norm(0), wanted);
      await expectValues(x.std(1, { correction: 0 }), sizes);
      await expectValues(x.norm(), [100 * huge]);
    });

    it("terms on both sides of each change of scale", async () => {
      for (const exponent of dtype === "float32" ? [47, -47] : [495, -495]) {
        const unit = 2 ** exponent / 3.5;
        await expectValues(as(dtype, [3 * unit, 4 * unit]).norm(), [5 * unit]);
      }
    });

    it("the greatest floats", async () => {
      const x = as(dtype, [greatest, -greatest, greatest, -greatest]);
      await expectBoth((x) => x.abs().mean(), [x], [greatest]);
      await expectBoth((x) => x.std({ correction: 0 }), [x], [greatest]);
      await expectBoth((x) => x.lerp(x.neg(), 0.25), [x], repeated([greatest / 2, -greatest / 2], 2));
      await expectBoth((x) => x.mul(0.25).layerNorm([4]), [x], [1, -1, 1, -1]);
      await expectBoth((x) => x.abs().view([1, 2, 2]).avgPool2d(2), [x], [greatest]);
    });

    it("infinities and NaN pass through", async () => {
      const x = as(dtype, [
        [1, Infinity],
        [huge, NaN],
        [-Infinity, tiny],
      ]);
      await expectValues(x.norm(1), [Infinity, NaN, Infinity]);
      await expectValues(x.norm(1, { ord: 3 }), [Infinity, NaN, Infinity]);
      await expectValues(x.mean(1), [Infinity, NaN, -Infinity]);
    });

    it("a product whose factors make up for each other", async () => {
      const [up, down] = [2 ** 100, 2 ** -100];
      await expectBoth(sw.prod, [as(dtype, [...repeated([up, down], 700), -3])], [-3], 0);
      await expectBoth(sw.prod, [as(dtype, [...repeated([up], 20), 0])], [0]);
      // The first four pass through the subnormal numbers, where they would lose their last digit.
      const dipping = [(1 + 2 ** -23) * 2 ** -35, ...repeated([2 ** -35], 3), ...repeated([2 ** 30], 4)];
      await expectBoth(sw.prod, [as(dtype, dipping)], [(1 + 2 ** -23) * 2 ** -20], 0);
      await expectBoth(sw.prod, [as(dtype, [...repeated([1.25], 4000), ...repeated([0.8], 4000)])], [1], 1e-3);
      await expectBoth(
        slope(sw.prod),
        [as(dtype, [...repeated([up], 12), ...repeated([down], 12)])],
        [...repeated([down], 12), ...repeated([up], 12)],
        0,
      );
    });
  });

  it("a variance whose sum of squares overflows", () =>
    expectValues(sw.tensor(repeated([1e19, -1e19], 50)).var({ correction: 0 }), [1e38]));

  it("layerNorm of constant rows, and of large and close values", async () => {
    await expectValues(sw.full([2, 768], 7.3).layerNorm([768], { eps: 1e-12 }).abs().amax(), [0]);
    await expectValues(sw.full([70, 1000], 123456.7).layerNorm([1000]).abs().amax(), [0]);
    const scores = [-4, -1, 5].map((thirds) => thirds / 3 / Math.sqrt(14 / 9 + 1e-5));
    await expectBoth((x) => x.layerNorm([3]), [sw.tensor([3000001, 3000002, 3000004])], scores);
  });

  it("16-bit steps in between are not rounded", async () => {
    const [large, small] = [as("float16", [[512]]), as("float16", [[2 ** -10]])];
    await expectValues(sw.einsum("ij,jk,kl->il", large, large, small), [256]);
    await expectValues(sw.einsum("ij,k->k", as("float16", [[6e4, 6e4]]), as("float16", [0.5])), [6e4]);
    const source = as("float16", [6e4]);
    await expectValues(source.neg().indexAdd(0, [0], source, { alpha: 2 }), [6e4]);
  });

  describe("the gradient of", () => {
    it("a 16-bit function is computed in float32", async () => {
      await expectBoth(
        slope((x) => x.gelu({ approximate: "tanh" })),
        [as("float16", [-256, 255, 300])],
        [0, 1, 1],
      );
      await expectBoth(
        slope((x) => x.atan().mul(1024)),
        [as("float16", [512])],
        [2 ** -8],
        2 ** -10,
      );
      await expectBoth(
        slope((x) => x.exp().mul(32768)),
        [as("float16", [-18])],
        [32768 * Math.exp(-18)],
        2 ** -10,
      );
      await expectBoth(slope(sw.norm), [as("float16", repeated([6e4], 4))], repeated([0.5], 4));
    });

    it.each([
      ["tanh", 20, 4 * Math.exp(-40)],
      ["sigmoid", 40, Math.exp(-40)],
      ["expm1", -40, Math.exp(-40)],
      ["gelu", -8, -4.0418168668295e-14 + 6.220960574272e-16],
      ["acosh", 1e30, 1e-30],
      ["silu", 3e38, 1],
    ])("%s at %d", (name, x, wanted) =>
      expectBoth(
        slope((x) => x[name]()),
        [sw.tensor([x])],
        [wanted],
      ),
    );

    it("the tanh gelu, far out", () =>
      expectBoth(
        slope((x) => x.gelu({ approximate: "tanh" })),
        [sw.tensor([-1e30, 1e30])],
        [0, 1],
      ));

    it("a gate survives a write to its argument", () =>
      expectValues(
        slope((x) => {
          const h = x.clone();
          return h.mul_(h.sigmoid());
        })(sw.zeros([1])),
        [0.5],
      ));

    it("logsumexp and logaddexp sums to one", async () => {
      for (const value of [-1e9, 1e30, Infinity]) {
        await expectBoth(slope(sw.logsumexp), [sw.full([4], value)], repeated([0.25], 4));
        await expectBoth(
          slope((x) => x.logaddexp(x)),
          [sw.full([1], value)],
          [1],
        );
      }
    });

    it("a masked row is zero", async () => {
      const x = sw.tensor([
        [-Infinity, -Infinity],
        [0, 0],
      ]);
      await expectBoth(
        slope((x) => x.logsumexp(1).logsumexp(0)),
        [x],
        [0, 0, 0.5, 0.5],
      );
      await expectBoth(
        slope((x) => x.select(1, 0).logaddexp(x.select(1, 1))),
        [x],
        [0, 0, 0.5, 0.5],
      );
      await expectBoth(
        slope((x) => x.softmax(1).nanToNum().select(1, 0)),
        [x],
        [0, 0, 0.25, -0.25],
      );
      await expectBoth(
        slope((x) => x.crossEntropy(as("int32", [-100, 1]))),
        [x],
        [0, 0, 0.5, -0.5],
      );
    });

    it("a temperature ignores masked logits", async () => {
      const logits = sw.tensor([-Infinity, 2]);
      await expectBoth(
        slope((t) => logits.mul(t).logsumexp()),
        [sw.tensor(1)],
        [2],
      );
      await expectBoth(
        slope((t) => logits.div(t).logsumexp()),
        [sw.tensor(1)],
        [-2],
      );
    });

    it("a masked class of probability zero is zero, as is its loss", async () => {
      const loss = (x) => x.crossEntropy(sw.tensor([0, 1, 0]));
      const x = sw.tensor([-Infinity, 0, 0]);
      await expectBoth(loss, [x], [Math.LN2]);
      await expectBoth(slope(loss), [x], [0, -0.5, 0.5]);
    });

    it("a polynomial at zero, to any order", async () => {
      const first = slope((x) => x.pow(sw.arange(4)));
      await expectBoth(first, [sw.zeros([1])], [1]);
      await expectBoth(slope(first), [sw.zeros([1])], [2]);
      await expectBoth(slope(slope(first)), [sw.zeros([1])], [6]);
      await expectBoth(
        slope((p) => slope((x) => x.pow(p))(sw.tensor([4]))),
        [sw.zeros([1])],
        [0.25],
      );
    });

    it("a length at zero is zero", async () => {
      for (const length of [sw.norm, sw.std, (x) => x.hypot(x), (x) => x.norm({ ord: 0.5 })])
        await expectValues(slope(length)(sw.zeros([2])).abs(), [0, 0]);
    });

    it("a 16-bit tensor with many uses does not stall", async () => {
      const x = sw.ones([2], { dtype: "bfloat16" });
      for (const use of [(x) => x.neg().neg(), (x) => x.slice("::-1")])
        await expectValues(slope((x) => sw.stack(Array.from({ length: 300 }, () => use(x))))(x), [300, 300]);
    });

    it("overlapping 16-bit windows does not stall", async () => {
      const grad = slope((x) => x.unfold(0, 300, 1))(sw.ones([599], { dtype: "bfloat16" }));
      await expectValues(grad.slice("299:300"), [300]);
    });
  });

  describe("a scattered sum", () => {
    const count = backend === "wasm" ? 1e6 : 1e5;

    it.each([2, 8 * count])("does not drift in a target of %d cells", async (length) => {
      const add = (x) => x.indexAdd_(0, sameIndex(count), sw.full([count], 0.1)).slice(":2");
      for (const form of [add, sw.compile(add)]) await expectValues(form(sw.zeros([length])), [count / 10, 0], 1e-6);
    });

    it("does not drift in rows, bins or subscripts", async () => {
      const [index, tenths] = [sameIndex(5e4), sw.full([5e4, 5], 0.1)];
      await expectValues(sw.zeros([1, 5]).indexAdd(0, index, tenths), repeated([5e3], 5), 1e-6);
      await expectValues(sw.bincount(index, { weights: tenths.select(1, 0), length: 1 }), [5e3], 1e-6);
      await expectValues(sw.zeros([1, 5]).indexPut([index], tenths, { accumulate: true }), repeated([5e3], 5), 1e-6);
    });

    it.each(["float16", "bfloat16"])("does not stall in %s", async (dtype) => {
      await expectBoth(
        slope((w) => w.indexSelect(0, sameIndex(4096))),
        [sw.ones([1, 2], { dtype })],
        [4096, 4096],
      );
      await expectBoth(
        slope((w) => w.gather(0, sameIndex(4096))),
        [sw.ones([2], { dtype })],
        [4096, 0],
      );
    });

    it("may leave float16's range and come back", () =>
      expectValues(as("float16", [0]).indexAdd(0, [0, 0, 0], as("float16", [6e4, 6e4, -6e4])), [6e4]));

    it("keeps each place's own scale, infinities and NaN", async () => {
      const terms = [
        [1e30, 1e30],
        [1e-30, -3e-30],
        [Infinity, 1],
        [Infinity, -Infinity],
        [-Infinity, 1],
        [NaN, 1],
      ];
      const index = as("int32", repeated([0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5], 100));
      const sums = sw.zeros([6]).scatterAdd(0, index, sw.tensor(repeated(terms.flat(), 100)));
      await expectValues(sums, [2e32, -2e-28, Infinity, NaN, -Infinity, NaN]);
    });

    it.each([3, 3000])("agrees with one of integers, in a strided target of %d rows", async (rows) => {
      const sums = (dtype) => {
        const draw = (low, high, shape, seed) => sw.randint(low, high, shape, { seed, dtype: "int32" });
        const x = draw(0, 9, [5, rows], 1).astype(dtype).T.flip(0);
        const source = draw(-3, 4, [600, 5], 2).astype(dtype);
        x.indexAdd_(0, draw(-3, 3, [600], 3), source);
        return x.scatterAdd_(0, draw(-3, 3, [600, 4], 4), source);
      };
      const wanted = Array.from(await sums("int32").data());
      for (const dtype of [...floats, "float16"]) await expectValues(sums(dtype), wanted, 0);
    });
  });
}
