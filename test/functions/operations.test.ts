// The operations on scalar functions that have rules of their own: tolerances, shifts, replacements and gradients.

import { beforeAll, describe, expect, test } from "vitest";
import * as sw from "../../src/index.js";

const doubles = (...values: number[]) => sw.tensor(values, { dtype: "float64" });

describe.each(["cpu", "wasm"])("on %s", (backend) => {
  beforeAll(() => sw.setBackend(backend));

  test("equal wants the same shape and values, and allclose broadcasts", async () => {
    const x = sw.tensor([1, 2]);
    expect([x.equal(x.astype("int64")), x.equal(x.view([1, 2])), x.equal(x.flip([0]))]).toEqual([true, false, false]);
    expect(sw.zeros([0]).equal(sw.zeros([0]))).toBe(true);
    expect(x.allclose(x.add(1e-6).view([1, 2]))).toBe(true);
    expect(x.allclose(x.add(0.01))).toBe(false);
    expect(x.allclose(x.add(0.01), { rtol: 0.02 })).toBe(true);
    const odd = sw.tensor([NaN, Infinity]);
    expect([odd.equal(odd), odd.allclose(odd), odd.allclose(odd, { equalNan: true })]).toEqual([false, false, true]);
    expect(sw.allclose(1, Infinity, { rtol: 1 })).toBe(false);
  });

  test("the asynchronous forms take the values at the call, and leave no tensor behind", async () => {
    const [x, y] = [sw.ones([3]), sw.ones([3], { requiresGrad: true })];
    const before = sw.memory().tensors;
    const answers = Promise.all([x.equalAsync(y), x.allcloseAsync(y)]);
    x.zero_();
    expect(await answers).toEqual([true, true]);
    expect([x.equal(y), x.allclose(y)]).toEqual([false, false]);
    expect(sw.memory().tensors).toBe(before);
  });

  test("refusals name the operation", async () => {
    const x = sw.ones([2]);
    expect(() => x.allclose(x, { atol: -1 })).toThrow(/\[allclose\] atol must be/);
    expect(() => x.isclose(x, { rtol: NaN })).toThrow(/\[isclose\] rtol must be/);
    await expect(x.allcloseAsync(sw.ones([3]))).rejects.toThrow(/\[allcloseAsync\]/);
    expect(() => x.bitwiseAnd(1)).toThrow(/\[bitwiseAnd\].*float32/);
    expect(() => x.astype("int32").frac()).toThrow(/\[frac\].*int32/);
    expect(() => x.astype("int32").sin_()).toThrow(/\[sin_\]/);
    expect(() => x.gelu({ approximate: "fast" as never })).toThrow(/\[gelu\] approximate/);
  });

  test.each([
    ["uint8", 8],
    ["int8", 8],
    ["int16", 16],
    ["int32", 32],
    ["int64", 64],
  ] as const)("shifts of %s do not wrap their count", async (dtype, bits) => {
    const wrap = (value: bigint) => (dtype === "uint8" ? BigInt.asUintN : BigInt.asIntN)(bits, value);
    const counts = [0, 1, 7, bits - 1, bits, bits + 1, 100, -1].map((count) => wrap(BigInt(count)));
    const read = async (x: sw.Tensor) => Array.from<number | bigint, bigint>(await x.data(), BigInt);
    for (const value of [wrap(77n), wrap(-77n)]) {
      const [x, by] = [sw.tensor([value], { dtype }), sw.tensor(counts, { dtype })];
      const effective = counts.map((count) => (count < 0n ? 64n : count));
      expect(await read(x.bitwiseLeftShift(by))).toEqual(effective.map((count) => wrap(value << count)));
      expect(await read(x.bitwiseRightShift(by))).toEqual(effective.map((count) => value >> count));
    }
  });

  test.each([
    ["float16", 65504],
    ["bfloat16", 3.3895313892515355e38],
    ["float32", 3.4028234663852886e38],
    ["float64", Number.MAX_VALUE],
  ] as const)("nanToNum of %s gives its greatest number", (dtype, greatest) => {
    const x = sw.tensor([NaN, Infinity, -Infinity, 2], { dtype });
    expect(x.nanToNum().toArray()).toEqual([0, greatest, -greatest, 2]);
    expect(x.nanToNum({ nan: 1, posinf: 3, neginf: 4 }).toArray()).toEqual([1, 3, 4, 2]);
  });

  test("sums of exponentials neither overflow nor lose their tails", () => {
    const x = doubles(-Infinity, Infinity, 1000, 0, NaN);
    expect(x.logaddexp(x).toArray()).toEqual([-Infinity, Infinity, 1000 + Math.LN2, Math.LN2, NaN]);
    expect(x.softplus().toArray()).toEqual([0, Infinity, 1000, Math.LN2, NaN]);
    expect(doubles(-100).softplus().item() / Math.exp(-100)).toBeCloseTo(1, 14);
  });

  test("lerp gives its ends exactly", () => {
    expect(doubles(1e20, 1e20).lerp(0.1, doubles(0, 1)).toArray()).toEqual([1e20, 0.1]);
  });

  const unary =
    `square reciprocal rsqrt exp2 expm1 log2 log10 log1p erf sin cos tan asin acos atan sinh cosh asinh atanh
    frac floor relu leakyRelu sigmoid softplus silu gelu nanToNum`.split(/\s+/) as "sin"[];
  const functions: Record<string, (x: sw.Tensor, y: sw.Tensor) => sw.Tensor> = {
    ...Object.fromEntries(unary.map((name) => [name, (x: sw.Tensor) => x[name]()])),
    acosh: (x) => x.add(1).acosh(),
    "leakyRelu below 0": (x) => x.neg().leakyRelu({ negativeSlope: 0.3 }),
    "gelu by tanh": (x) => x.mul(-3).gelu({ approximate: "tanh" }),
    atan2: (x, y) => x.atan2(y),
    hypot: (x, y) => x.hypot(y),
    logaddexp: (x, y) => x.logaddexp(y),
    lerp: (x, y) => x.lerp(y, x.mul(y)),
  };

  test.each(Object.entries(functions))("the first two derivatives of %s match differences", (_, f) => {
    const [x, y, step] = [doubles(0.2, 0.55, 0.8), doubles(-0.7, 0.3, 1.5), 1e-6];
    const total = (t: sw.Tensor) => f(x.add(t), y.addcmul(t, 2)).mul(t.exp());
    const slope = sw.grad((t: sw.Tensor) => total(t).sum());
    const curvature = sw.grad((t: sw.Tensor) => slope(t).sum());
    const at = (t: number) => doubles(t, t, t);
    for (const [g, derivative] of [
      [total, slope],
      [slope, curvature],
    ]) {
      const difference = g(at(step)).sub(g(at(-step)));
      expect(derivative(at(0)).allclose(difference.div(2 * step), { rtol: 1e-6, atol: 1e-7 })).toBe(true);
    }
  });
});
