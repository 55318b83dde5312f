// The values of complex functions, on any backend: against textbook definitions, on branch cuts, and near the ends of the range.

import { beforeAll, expect, test } from "vitest";
import * as sw from "../../src/index.js";
import { c, draw, expectNear, here } from "./kit.js";

const { cos, sin, PI } = Math;
const [ONE, I] = [c(1, 0), c(0, 1)];
const add = (z, w) => c(z.re + w.re, z.im + w.im);
const mul = (z, w) => c(z.re * w.re - z.im * w.im, z.re * w.im + z.im * w.re);
const times = (z, factor: number) => mul(z, c(factor, 0));
const sub = (z, w) => add(z, times(w, -1));
const abs = (z) => Math.hypot(z.re, z.im);
const div = (z, w) => times(mul(z, c(w.re, -w.im)), abs(w) ** -2);
const exp = (z) => times(c(cos(z.im), sin(z.im)), Math.exp(z.re));
const log = (z) => c(Math.log(abs(z)), Math.atan2(z.im, z.re));
const pow = (z, w) => exp(mul(w, log(z)));
const sqrt = (z) => pow(z, c(0.5, 0));
const sinh = (z) => times(sub(exp(z), exp(times(z, -1))), 0.5);
const cosh = (z) => times(add(exp(z), exp(times(z, -1))), 0.5);
const asinh = (z) => log(add(z, sqrt(add(mul(z, z), ONE))));
const atanh = (z) => times(sub(log(add(ONE, z)), log(sub(ONE, z))), 0.5);
const circular = (f) => (z) => div(f(mul(I, z)), I);

const DEFINITIONS = {
  exp,
  log,
  sqrt,
  sinh,
  cosh,
  asinh,
  atanh,
  sign: (z) => times(z, 1 / abs(z)),
  reciprocal: (z) => div(ONE, z),
  expm1: (z) => sub(exp(z), ONE),
  log1p: (z) => log(add(ONE, z)),
  sigmoid: (z) => div(ONE, add(ONE, exp(times(z, -1)))),
  tanh: (z) => div(sinh(z), cosh(z)),
  acosh: (z) => log(add(z, mul(sqrt(add(z, ONE)), sqrt(sub(z, ONE))))),
  cos: (z) => cosh(mul(I, z)),
  sin: circular(sinh),
  tan: circular((z) => div(sinh(z), cosh(z))),
  asin: circular(asinh),
  acos: (z) => sub(c(PI / 2, 0), circular(asinh)(z)),
  atan: circular(atanh),
};

const LN = Math.log(2 + Math.sqrt(3));
/** A function, its argument, and what it must give in complex64. */
const EDGES = [
  ["sqrt", c(-4, 0), c(0, 2)],
  ["sqrt", c(-4, -0), c(0, -2)],
  ["sqrt", c(0, 0), c(0, 0)],
  ["sqrt", c(3e38, 3e38), sqrt(c(3e38, 3e38))],
  ["sqrt", c(0, 2e-38), c(1e-19, 1e-19)],
  ["sqrt", c(1, Infinity), c(Infinity, Infinity)],
  ["log", c(-1, -0), c(0, -PI)],
  ["log", c(0, 0), c(-Infinity, 0)],
  ["log", c(3e38, 3e38), log(c(3e38, 3e38))],
  ["log1p", c(1e-20, 1e-20), c(1e-20, 1e-20)],
  ["expm1", c(1e-20, -1e-20), c(1e-20, -1e-20)],
  ["exp", c(89, 0.75), exp(c(89, 0.75))],
  ["exp", c(1000, 0), c(Infinity, 0)],
  ["exp", c(-Infinity, 1), c(0, 0)],
  ["cosh", c(89.5, 0.75), cosh(c(89.5, 0.75))],
  ["sin", c(0, 1000), c(0, Infinity)],
  ["tanh", c(-500, 1), c(-1, 0)],
  ["sigmoid", c(-500, 1), c(0, 0)],
  ["sigmoid", c(-40, 1), exp(c(-40, 1))],
  ["asin", c(2, 0), c(PI / 2, LN)],
  ["asin", c(2, -0), c(PI / 2, -LN)],
  ["asin", c(1e-20, 1e-20), c(1e-20, 1e-20)],
  ["acos", c(-2, 0), c(PI, -LN)],
  ["acosh", c(-2, -0), c(LN, -PI)],
  ["asinh", c(1e30, 1e30), log(c(2e30, 2e30))],
  ["atanh", c(2, -0), c(Math.log(3) / 2, -PI / 2)],
  ["atan", c(1e30, 1), c(PI / 2, 0)],
  ["asin", c(3e38, -3e38), c(PI / 4, -log(c(6e38, 6e38)).re)],
  ["asin", c(-Infinity, 1), c(-PI / 2, Infinity)],
  ["asin", c(Infinity, -Infinity), c(PI / 4, -Infinity)],
  ["acos", c(-Infinity, Infinity), c(0.75 * PI, -Infinity)],
  ["acos", c(NaN, Infinity), c(NaN, -Infinity)],
  ["asinh", c(-0, Infinity), c(-Infinity, PI / 2)],
  ["asinh", c(Infinity, NaN), c(Infinity, NaN)],
  ["acosh", c(Infinity, -Infinity), c(Infinity, -PI / 4)],
  ["acosh", c(-Infinity, 1), c(Infinity, PI)],
  ["atanh", c(Infinity, -0), c(0, -PI / 2)],
  ["atanh", c(NaN, Infinity), c(0, PI / 2)],
  ["atanh", c(Infinity, NaN), c(0, NaN)],
  ["atan", c(-Infinity, Infinity), c(-PI / 2, 0)],
  ["log", c(NaN, -Infinity), c(Infinity, NaN)],
  ["exp", c(-Infinity, Infinity), c(0, 0)],
  ["tanh", c(-Infinity, Infinity), c(-1, 0)],
  ["sign", c(3e38, -3e38), c(Math.SQRT1_2, -Math.SQRT1_2)],
  ["sign", c(0, 0), c(0, 0)],
  ["reciprocal", c(3e30, 4e30), c(1.2e-31, -1.6e-31)],
  ["reciprocal", c(3e-30, 4e-30), c(1.2e29, -1.6e29)],
] as const;

export function describeFunctions(backend: string, dtypes: sw.ComplexDType[]): void {
  beforeAll(() => sw.setBackend(backend));
  const slack = (dtype) => (dtype === "complex64" ? 3e-6 : 2e-13);
  async function expectCells(got: sw.Tensor, wanted, label: string) {
    for (const [i, { re, im }] of (await got.toArrayAsync()).entries())
      expectNear([re + 0, im + 0], [wanted[i].re + 0, wanted[i].im + 0], slack(got.dtype), `${label}, cell ${i}`);
  }

  test.each(Object.entries(DEFINITIONS))("%s follows its definition, also at the edges", async (name, definition) => {
    for (const dtype of dtypes) {
      const z = draw([67], 1, dtype).mul(2);
      await expectCells(here(z)[name](), z.toArray().map(definition), dtype);
    }
    const edges = EDGES.filter(([each]) => each === name);
    const z = sw.tensor(
      edges.map(([, at]) => at),
      { dtype: "complex64" },
    );
    await expectCells(
      z[name](),
      edges.map(([, , wanted]) => wanted),
      "edges",
    );
  });

  test("products, quotients and powers follow their definitions", async () => {
    for (const dtype of dtypes) {
      const [z, w] = [draw([67], 2, dtype), draw([67], 3, dtype)];
      for (const [name, definition] of Object.entries({ mul, div, pow }))
        await expectCells(
          here(z)[name](here(w)),
          z.toArray().map((cell, i) => definition(cell, w.get(i))),
          name,
        );
      for (const n of [-3, 0, 0.5, 1.5, 5])
        await expectCells(
          here(z).pow(n),
          z.toArray().map((cell) => pow(cell, c(n, 0))),
          `power ${n}`,
        );
    }
  });

  test("magnitudes and quotients neither overflow nor vanish on the way", async () => {
    const z = sw.tensor([c(3e30, 4e30), c(3e-30, -4e-30), c(-3e38, 3e38)]);
    await expectCells(z.div(z), [ONE, ONE, ONE], "z / z");
    await expectCells(z.div(z.conj()), [c(-0.28, 0.96), c(-0.28, -0.96), c(0, -1)], "z / conj(z)");
    const [large, small] = await z.abs().data();
    expectNear([large / 5e30, small / 5e-30], [1, 1], 1e-6);
    expectNear(await z.narrow(0, 0, 2).norm().data(), [5e30], 1e-6);
    expectNear(
      await sw
        .tensor([c(3e30, 4e30), c(-3e30, -4e30)])
        .std({ correction: 0 })
        .data(),
      [5e30],
      1e-6,
    );
  });

  test("powers are exact where they can be, and right at zero", async () => {
    expect(await sw.complex(1, 1).pow(7).itemAsync()).toEqual(c(8, -8));
    const exponents = sw.tensor([c(0, 0), c(2, 1), c(0.5, 0)]);
    expect(await sw.pow(c(0, 0), exponents).toArrayAsync()).toEqual([ONE, c(0, 0), c(0, 0)]);
  });

  test("a product that fits survives a run that does not", async () => {
    const z = sw.tensor([c(0, 2 ** 100), c(0, 2 ** 100), c(2 ** -100, 0), c(2 ** -100, 0), c(1, 1)]);
    await expectCells(z.prod(0, { keepdim: true }), [c(-1, -1)], "prod");
    await expectCells(z.cumprod(0).slice("2:"), [c(-(2 ** 100), 0), c(-1, 0), c(-1, -1)], "cumprod");
  });
}
