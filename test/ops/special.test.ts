// The special functions against exact values over their whole ranges, and the elementwise functions on bits and digits.

import { describe, expect, test } from "vitest";
import * as sw from "../../src/index.js";
import * as exact from "../functions/exact.js";
import { div, mul, ONE, PI, real, toNumber } from "../functions/exact.js";
import { FORMATS, ulps } from "../functions/sweep.js";
import { seeded } from "../wasm/kit.js";
import { BACKENDS } from "./cells.js";

const COUNT = Number(process.env.RUNS ?? 1) * 36;
const ROOT_PI = exact.sqrt(PI);

/** A derivative by a central difference, with a step far below what doubles resolve. */
const slopeOf = (f, bits) => (x) => {
  const step = real(Math.min(Math.abs(toNumber(x)), 1)) >> bits;
  return div(f(x + step) - f(x - step), 2n * step);
};
const digamma = slopeOf(exact.lgamma, 64n);
const sinc = (x) => div(exact.sin(mul(PI, x % (2n * ONE))), mul(PI, x));

function erfinv(y, estimate) {
  let x = real(estimate);
  for (let step = 0; step < 3; step++) x += mul(mul(y - ONE + exact.erfc(x), exact.exp(mul(x, x))), ROOT_PI) / 2n;
  return x;
}

const derivativeOf = (f) => (x) => sw.grad((at) => f(at).sum())(x);

describe.each(["float32", "float64"] as const)("in %s", (dtype) => {
  const { digits, least, most, round } = FORMATS[dtype];
  const random = seeded(5);
  const between = (low, high) => () => low + (high - low) * random();
  const binades = (low, high) => () => 2 ** between(low, high)();
  const around = (center) => () => center + (random() - 0.5) * binades(4 - digits, 0)();
  const negated = (draw) => () => -draw();

  /** `floor` is the size below which an error counts as absolute. */
  const CASES = {
    erfc: [sw.erfc, exact.erfc, [between(-6, 6), between(0, 27), binades(least, 0)], 5],
    erfinv: [sw.erfinv, erfinv, [between(-1, 1), binades(least, -1), () => 1 - binades(-digits, -1)()], 5],
    lgamma: [sw.lgamma, exact.lgamma, [between(0, 14), binades(least, most - 12), around(1), around(2)], 8],
    "lgamma below 0": [sw.lgamma, exact.lgamma, [between(-40, 0), negated(binades(least, 8))], 8, 4],
    digamma: [sw.digamma, digamma, [between(0, 14), binades(4 - most, 100), around(1.4616321449683622)], 5],
    "digamma below 0": [sw.digamma, digamma, [between(-40, 0), negated(binades(4 - most, 8))], 8, 4],
    trigamma: [
      derivativeOf(sw.digamma),
      slopeOf(slopeOf(exact.lgamma, 36n), 36n),
      [between(-9, 14), binades(-60, 8)],
      12,
    ],
    sinc: [sw.sinc, sinc, [between(-9, 9), binades(least, 12), around(3)], 5],
    "sinc's slope": [derivativeOf(sw.sinc), slopeOf(sinc, 40n), [between(-1.2, 1.2), binades(-20, 0)], 8],
    logit: [sw.logit, (x) => exact.log(div(x, ONE - x)), [between(0, 1), binades(least, -1), around(0.5)], 4],
  };

  test.each(Object.keys(CASES))("%s is accurate over its whole range", async (name) => {
    const [fn, truth, draws, bound, floor = 0] = CASES[name];
    const xs = Array.from({ length: COUNT }, (_, i) => round(draws[i % draws.length]())).filter(
      (x) => x > 2 || !Number.isInteger(x),
    );
    let wanted: number[] | undefined;
    for (const backend of BACKENDS) {
      await sw.setBackend(backend);
      const results = fn(sw.tensor(xs, { dtype })).dataSync();
      wanted ??= xs.map((x, i) => toNumber(truth(real(x), results[i])));
      const errors = wanted.map((value, i) =>
        Math.abs(value) < floor ? ulps(dtype, floor, floor, results[i] - value) : ulps(dtype, results[i], value),
      );
      const worst = errors.indexOf(Math.max(...errors));
      expect(errors[worst], `${backend} at ${xs[worst]}: ${results[worst]}, not ${wanted[worst]}`).toBeLessThan(bound);
    }
  });

  test.each(BACKENDS)("poles and ends have their limits on %s", async (backend) => {
    await sw.setBackend(backend);
    const at = (fn, ...xs) => fn(sw.tensor(xs, { dtype })).toArray();
    expect(at(sw.erfc, -Infinity, 0, Infinity, NaN)).toEqual([2, 1, 0, NaN]);
    expect(at(sw.erfinv, -1, 0, 1, 2, NaN)).toEqual([-Infinity, 0, Infinity, NaN, NaN]);
    expect(at(sw.lgamma, -Infinity, -3, 0, Infinity)).toEqual(Array(4).fill(Infinity));
    expect(at(sw.lgamma, 1, 2, NaN).map(Math.abs)).toEqual([0, 0, NaN]);
    expect(at(sw.digamma, -2, -0, 0, Infinity, NaN)).toEqual([NaN, Infinity, -Infinity, Infinity, NaN]);
    expect(at(sw.sinc, 0, 1, -7, 2 ** 100).map(Math.abs)).toEqual([1, 0, 0, 0]);
    expect(at(sw.logit, -1, 0, 1, 2)).toEqual([NaN, -Infinity, Infinity, NaN]);
    expect(at(derivativeOf(derivativeOf(sw.sinc)), 0)[0]).toBeCloseTo(-(Math.PI ** 2) / 3, 5);
  });
});

describe.each(BACKENDS)("on %s", (backend) => {
  const on = (values, dtype?) => sw.tensor(values, { dtype, backend });

  test.each([
    ["float16", 11, -24],
    ["bfloat16", 8, -133],
    ["float32", 24, -149],
    ["float64", 53, -1074],
  ])("nextafter takes one step of %s", (dtype, digits, least) => {
    const x = on([1, 1, -1, 0, 0, 2 ** least, 3, NaN, 1], dtype);
    const next = x.nextafter(on([2, 0, 0, 1, -1, -1, 3, 1, NaN], dtype));
    const step = 2 ** -digits;
    expect(next.toArray()).toEqual([1 + 2 * step, 1 - step, step - 1, 2 ** least, -(2 ** least), 0, 3, NaN, NaN]);
  });

  test("round keeps values that scaling would overflow, and rounds integers half to even", () => {
    expect(on([3e38, 1.25, -Infinity]).round({ decimals: 1 }).toArray()).toEqual(
      [3e38, 1.2, -Infinity].map(Math.fround),
    );
    expect(on([1.26e-308], "float64").round({ decimals: 309 }).item() / 1.3e-308).toBeCloseTo(1, 12);
    expect(on([7, 0]).round({ decimals: 400 }).toArray()).toEqual([7, 0]);
    expect(on([7]).round({ decimals: -400 }).toArray()).toEqual([0]);
    expect(on([15, 25, -15, -26, 4], "int32").round({ decimals: -1 }).toArray()).toEqual([20, 20, -20, -30, 0]);
    expect(
      on([2n ** 62n + 1n])
        .round({ decimals: -18 })
        .dataSync()[0],
    ).toBe(5n * 10n ** 18n);
  });

  test("softplus does not overflow for a large beta", () => {
    expect(
      on([2 ** 120, -(2 ** 120)])
        .softplus({ beta: 1e9 })
        .toArray(),
    ).toEqual([2 ** 120, 0]);
  });

  test("xlogy is 0 where x is, with gradients that are not NaN", () => {
    const [x, y] = [on([0, 0, 2]), on([0, 1, 4])];
    expect(x.xlogy(on([0, NaN, 1])).toArray()).toEqual([0, NaN, 0]);
    const slopes = sw
      .grad(([a, b]) => a.xlogy(b).sum())([x, y])
      .map((slope) => slope.toArray());
    expect(slopes).toEqual([
      [0, 0, expect.closeTo(Math.log(4))],
      [0, 0, 0.5],
    ]);
  });

  test("fmax and fmin pass over NaN, and send it no gradient", () => {
    const [x, y] = [on([NaN, 1, 2, NaN]), on([1, NaN, 2, NaN])];
    for (const name of ["fmax", "fmin"]) {
      expect(x[name](y).toArray()).toEqual([1, 1, 2, NaN]);
      expect(
        sw
          .grad((at) => at[name](y).slice(":3").sum())(x)
          .toArray(),
      ).toEqual([0, 1, 1, 0]);
    }
  });
});
