import fc from "fast-check";
import { afterEach, describe, expect, test } from "vitest";
import { DTYPE_NAMES, DTYPES } from "../../src/core/dtypes.js";
import * as sw from "../../src/index.js";
import { expectRefusal } from "../support/refusal.js";

describe("the default dtype", () => {
  afterEach(() => sw.setDefaultDtype("float32"));

  test("decides every float that nothing else does", () => {
    const whole = sw.tensor([1, 2], { dtype: "int16" });
    sw.setDefaultDtype("float64");
    const made = [
      ...[sw.tensor(0.1), sw.tensor([true, 0.1]), sw.tensor([]), sw.full([1], 0.1), sw.zeros([1]), sw.empty([1])],
      ...[sw.arange(2), sw.linspace(0, 1, 2), sw.logspace(0, 1, 2), sw.eye(1), sw.randn([1]), sw.normal(0, 1)],
      ...[whole.sqrt(), whole.div(3), whole.mul(0.1), sw.add(0.1, 0.2), sw.poisson(whole)],
    ];
    expect(made.map((x) => x.dtype)).toEqual(made.map(() => "float64"));
    expect(whole.mul(0.1).toArray()).toEqual([0.1, 0.2]);
    expect([sw.getDefaultDtype(), sw.finfo().bits]).toEqual(["float64", 64]);
    expect(sw.tensor(new Float32Array(1)).mul(0.1).dtype).toBe("float32");
    expectRefusal("setDefaultDtype", () => sw.setDefaultDtype("int32"), "only float dtypes");
  });

  test("reaches calls that have been cached, compiled or replayed", () => {
    const whole = sw.tensor([1, 2], { dtype: "int16" });
    const third = (x: sw.Tensor) => x.div(3).add(sw.ones([2]));
    const calls = [third, sw.compile(third), sw.compile(third, { pure: true }), (x) => x.unsqueeze(1).T.mul(0.1)];
    for (const dtype of ["float32", "float64", "bfloat16", "float32"] as const) {
      sw.setDefaultDtype(dtype);
      for (const call of calls) {
        expect(new Set(Array.from({ length: 150 }, () => call(whole).dtype))).toEqual(new Set([dtype]));
      }
    }
  });
});

test("print options change what is shown, until they are restored", () => {
  const shown = (x: sw.Tensor) => `${x}`.slice("Tensor(".length, `${x}`.lastIndexOf(", float32"));
  const before = sw.setPrintoptions({ precision: 1, threshold: 4, edgeitems: 1 });
  expect(shown(sw.linspace(0.5, 1, 5))).toBe("[0.5, ..., 1.0]");
  sw.setPrintoptions({ sciMode: true, linewidth: 24 });
  expect(shown(sw.tensor([1, 25, 3]))).toBe("[1.0e+0, 2.5e+1,\n        3.0e+0]");
  sw.setPrintoptions({ ...before, threshold: Infinity });
  expect(shown(sw.ones([2000])).split(",")).toHaveLength(2000);
  expectRefusal("setPrintoptions", () => sw.setPrintoptions({ threshold: 1, precision: 101 }), "0 to 100");
  expect(sw.setPrintoptions(before)).toEqual({ ...before, threshold: Infinity });
  expect(shown(sw.tensor([0.5]))).toBe("[0.5000]");
});

describe("questions about dtypes", () => {
  test.each(["float16", "bfloat16", "float32", "float64"] as const)("finfo has the limits of %s", (dtype) => {
    const { bits, eps, max, min, tiny } = sw.finfo(dtype);
    const bitsOf = (value: number) => BigInt(sw.tensor(value, { dtype }).bitcast(`int${bits}`).dataSync()[0]);
    expect(sw.tensor([1 + eps, max, min, tiny], { dtype }).toArray()).toEqual([1 + eps, max, -max, tiny]);
    expect([bitsOf(1 + eps) - bitsOf(1), bitsOf(Infinity) - bitsOf(max)]).toEqual([1n, 1n]);
    expect(Number(bitsOf(tiny))).toBe(1 / eps);
  });

  test("iinfo, isdtype and broadcastShapes", () => {
    expect(sw.iinfo("uint8")).toEqual({ bits: 8, min: 0, max: 255 });
    expect(DTYPE_NAMES.filter((dtype) => sw.isdtype(dtype, "integer"))).toHaveLength(5);
    expect(sw.broadcastShapes([2, 1], [0], [])).toEqual([2, 0]);
    expectRefusal("iinfo", () => sw.iinfo("bool"), "only integer dtypes");
    expectRefusal("broadcastShapes", () => sw.broadcastShapes([2], [3]), "cannot broadcast");
  });

  test("resultType and canCast say what arithmetic does", () => {
    for (const dtype of DTYPE_NAMES) {
      const x = sw.ones([1], { dtype });
      for (const other of [true, 2, 0.5, ...DTYPE_NAMES.map((each) => sw.ones([], { dtype: each }))]) {
        expect([sw.resultType(x, other), sw.resultType(2, other)]).toEqual([
          x.mul(other).dtype,
          sw.mul(2, other).dtype,
        ]);
        const write = expect(() => x.mul_(other));
        (sw.canCast(sw.resultType(dtype, other), dtype) ? write.not : write).toThrow();
      }
    }
  });

  test("bitcast reads the bytes as a typed array would", () => {
    const stored = fc.constantFrom("uint8", "int8", "int16", "int32", "int64", "float32", "float64");
    // Without bit 6, no exponent is all ones, so no float is NaN.
    const bytes = fc.uint8Array({ minLength: 16, maxLength: 16 }).map((all) => all.map((byte) => byte & 0xbf));
    const property = fc.property(bytes, stored, stored, fc.constantFrom("cpu", "wasm"), (all, from, to, backend) => {
      const x = sw.tensor(new DTYPES[from].array(all.buffer), { backend, shape: [2, -1] });
      expect(x.bitcast(to).dataSync()).toEqual(new DTYPES[to].array(all.buffer));
      for (const half of ["float16", "bfloat16"])
        expect(x.bitcast(half).bitcast(from).dataSync()).toEqual(x.dataSync());
    });
    fc.assert(property, { seed: 1, numRuns: 60 });
    expectRefusal("bitcast", () => sw.zeros([3]).bitcast("float64"), "last dim");
    expectRefusal("bitcast", () => sw.zeros([]).bitcast("uint8"), "last dim");
  });
});

test("meshgrid, logspace, vecdot and mT", () => {
  const [xs, ys] = sw.meshgrid([sw.arange(3), sw.tensor([5, 6])], { indexing: "xy" });
  expect(xs.add(ys.mul(10)).toArray()).toEqual([
    [50, 51, 52],
    [60, 61, 62],
  ]);
  expect(sw.logspace(3, 0, 4, { base: 2, dtype: "int32" }).toArray()).toEqual([8, 4, 2, 1]);
  expectRefusal("logspace", () => sw.logspace(0, 3, 4, { dtype: "uint8" }), "does not fit");
  expect(xs.vecdot(ys, 0).toArray()).toEqual([0, 11, 22]);
  expect(xs.unsqueeze(0).mT.isSetTo(xs.T.unsqueeze(0))).toBe(true);
  expectRefusal("mT", () => sw.ones([2]).mT, "two dims");
});
