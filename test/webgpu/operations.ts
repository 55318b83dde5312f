// What drivers get wrong when left to themselves, through the public API and against the cpu backend.

import { afterAll, beforeAll, describe, expect, it } from "vitest";
import * as sw from "../../src/index.js";
import { REFERENCES } from "../../src/kernels/functions/reference.js";
import { argumentsOf, ulps } from "../functions/sweep.js";
import { seeded } from "../wasm/kit.js";
import { unlessSwiftShader } from "./kit.js";

const SPECIAL = [NaN, -Infinity, -500, -3, -2, -0.5, 0, 0.5, 1, 3, 95, 1e9, Infinity];

/** Runs `compute` on both backends. Finite results may differ by `tolerance`, relative to the greater of them and 1. */
async function expectLikeCpu(compute: () => sw.Tensor, tolerance: number) {
  await sw.setBackend("cpu");
  const expected = Array.from(await compute().data(), Number);
  await sw.setBackend("webgpu");
  const actual = Array.from(await compute().data(), Number);
  const isNear = (value: number, i: number) =>
    Number.isFinite(expected[i]) && Math.abs(value - expected[i]) <= tolerance * Math.max(1, Math.abs(expected[i]));
  expect(actual.map((value, i) => (isNear(value, i) ? expected[i] : value))).toEqual(expected);
}

export function describeOperations() {
  beforeAll(() => sw.setBackend("webgpu"));
  afterAll(() => sw.closeBackend("webgpu"));

  it.each(["tanh", "exp", "log", "sin", "sigmoid", "gelu", "erf", "atanh", "cosh", "sign", "rsqrt"] as const)(
    "%s of special values",
    (name) => expectLikeCpu(() => sw.tensor(SPECIAL)[name](), 2e-6),
  );

  it.each(["pow", "atan2", "div", "remainder", "maximum", "ne"] as const)("%s of all pairs of special values", (name) =>
    expectLikeCpu(() => sw.tensor(SPECIAL).unsqueeze(1)[name](sw.tensor(SPECIAL)), 2e-6),
  );

  it.each(["exp2", "frac", "sinc"] as const)("%s of special values that its own kernel has rounded", (name) =>
    expectLikeCpu(() => sw.compile((x: sw.Tensor) => x.floor()[name]())(sw.tensor(SPECIAL)), 2e-6),
  );

  it.each(["tanh", "sigmoid", "gelu", "silu", "erf", "log", "tan", "atan2", "pow"] as const)(
    "keeps %s within 5 ulp",
    async (name) => {
      const columns = argumentsOf(name, "float32", 4000, seeded(1));
      const [x, y] = columns.map((column) => sw.tensor(column));
      const results = await (y ? x[name as "pow"](y) : x[name as "tanh"]()).data();
      // A GPU may take tiny numbers as 0, also on the way.
      const isTiny = (value = 1) => Math.abs(value) < 2 ** -100;
      const errors = columns[0].map((a, i) => {
        const [b, wanted] = [columns[1]?.[i], REFERENCES[name](a, columns[1]?.[i])];
        return [a, b, wanted].some(isTiny) ? 0 : ulps("float32", Number(results[i]), wanted);
      });
      expect(Math.max(...errors)).toBeLessThan(5);
    },
  );

  it("reduces huge angles exactly", () =>
    expectLikeCpu(() => sw.tensor(Array.from({ length: 400 }, (_, i) => 5000 * 1.2 ** i)).sin(), 4e-7));

  it.each([20, 1500])("keeps a running product of %i floats in range, however it groups them", (length) => {
    const rows = [
      (i: number) => (i === 0 ? -0 : 1e30),
      (i: number) => 2 ** (i === 0 ? -120 : (i - 1) % 4 < 2 ? 120 : -120),
      (i: number) => (i < length / 2 ? 2 ** -(100 / length) : -1),
      (i: number) => [3, -Infinity, -2, 0][Math.min(i, 3)],
    ];
    return expectLikeCpu(() => sw.tensor(rows.map((at) => Array.from({ length }, (_, i) => at(i)))).cumprod(1), 1e-5);
  });

  it.each(unlessSwiftShader(["float32", "bfloat16", "int16", "uint8"] as const))(
    "selects the medians of long rows of %s",
    (dtype) =>
      expectLikeCpu(() => {
        const x = sw.randint(0, 200, [3, 4100], { seed: 3 }).sub(70).astype(dtype);
        if (dtype === "float32") x.select(0, 1).narrow(0, 4000, 2).fill_(NaN);
        return sw.cat([x.median(1).indices, x.T.median(0).indices, x.topk(7, 1).indices.flatten()]);
      }, 0),
  );

  it("draws the same random numbers", () => expectLikeCpu(() => sw.rand([40_002], { seed: 7 }), 0));

  it("draws from distributions as the cpu does", () =>
    expectLikeCpu(() => sw.poisson(sw.linspace(0, 40, 301), { seed: 7 }), 0));

  it("raises to whole powers by squaring", () => expectLikeCpu(() => sw.tensor([...SPECIAL, 1.7, -1.1]).pow(15), 4e-7));

  describe("launches of one shape", () => {
    const ramp = (length: number) => sw.arange(length).remainder(97);

    it("each have their own offsets, aligned or not, and their own scalars", () =>
      expectLikeCpu(() => {
        const x = ramp(9100);
        return sw.stack(
          [0, 4, 1, 8, 6].map((start) =>
            x
              .narrow(0, start, 9000)
              .mul(start + 2)
              .cumsum(0),
          ),
        );
      }, 0));

    it("each have their own sharing of buffers", () =>
      expectLikeCpu(() => {
        const [x, y] = [ramp(9000), ramp(9000).neg()];
        return sw.stack([x.mul(x), x.mul(y), y.mul_(x), x.mul_(x)]);
      }, 0));

    it("each keep their own number of sorted values, and index their own table", () =>
      expectLikeCpu(() => {
        const x = ramp(300);
        const picks = [3, 7].map((length) => x.narrow(0, 1, length).indexSelect(0, [-1, 2]));
        return sw.cat([x.topk(2).values, x.topk(9).values, ...picks]);
      }, 0));
  });

  it("runs a compiled product with its bias and activation", () => {
    const layer = sw.compile((x: sw.Tensor, w: sw.Tensor, bias: sw.Tensor) => x.mm(w).add(bias).mul(0.5).relu());
    const draw = (shape: number[], seed: number) => sw.randint(-3, 4, shape, { seed }).astype("float32");
    return expectLikeCpu(() => layer(draw([190, 40], 1), draw([40, 180], 2), draw([180], 3)), 0);
  });
}
