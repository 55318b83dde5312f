// Holds every scalar function to 4 ulp, and to C's special cases, however it is computed.

import { describe, expect, test } from "vitest";
import { REFERENCES } from "../../src/kernels/functions/reference.js";
import type { FunctionName } from "../../src/plugin.js";
import { seeded } from "../wasm/kit.js";
import type { Engine, FloatType } from "./sweep.js";
import { argumentsOf, ENGINES, evaluate, FORMATS, isBinary, NAMES, truthOf, ulps } from "./sweep.js";

const SEED = Number(process.env.SEED ?? 1);
const RUNS = Number(process.env.RUNS ?? 1);
const TYPES = Object.keys(FORMATS) as FloatType[];
const ALL_ENGINES = Object.keys(ENGINES) as Engine[];

/** The exact value where it is an ordinary number. Elsewhere the reference says which special value is due. */
function exactly(name: FunctionName, x: number, y = 0) {
  const value = REFERENCES[name](x, y);
  // Fixed point has no −0 for atan2, and no logarithm of 0 for pow.
  const isSpecial = value === 0 || (isBinary(name) && x === 0);
  return !isSpecial && [x, y, value].every(Number.isFinite) ? truthOf(name, x, y) : [value, 0];
}

/** A double that is held to 4 ulp of its own is as good as exact for `float32`, and far quicker. */
const inDoubles = (name: FunctionName, x: number, y = 0) => [REFERENCES[name](x, y), 0];

function expectAccurate(name: FunctionName, type: FloatType, columns: number[][]) {
  const truths = columns[0].map((x, i) => (type === "float32" ? inDoubles : exactly)(name, x, columns[1]?.[i]));
  for (const engine of ALL_ENGINES) {
    const results = evaluate(engine, name, type, columns);
    const wrong = truths.findIndex(([wanted, rest], i) => {
      const isWrongZero = results[i] === 0 && Object.is(results[i], -FORMATS[type].round(wanted));
      return isWrongZero || ulps(type, results[i], wanted, rest) > 4;
    });
    const call = `${engine} ${name}(${columns.map((column) => column[wrong])})`;
    expect(wrong, `${call} is ${results[wrong]}, not ${truths[wrong]?.[0]}`).toBe(-1);
  }
}

describe.each(TYPES)("in %s", (type) => {
  const { digits, least, most, round } = FORMATS[type];

  test.each(NAMES)("%s is within 4 ulp over its whole range", (name) => {
    expectAccurate(name, type, argumentsOf(name, type, RUNS * (type === "float32" ? 30_000 : 1000), seeded(SEED)));
  });

  const greatest = (2 - 2 ** (1 - digits)) * 2 ** (most - 1);
  const beside = [1 - 2 ** -digits, 1 + 2 ** (1 - digits)];
  const thresholds = [most, most + 1, -least, 1 - least, most - 1, most - 2].map((twos) => twos * Math.LN2);
  const sizes = [0, 2 ** least, 2 ** (2 - most), 0.5, 1, 2, 3, 2 ** digits - 1, 2 ** 70, greatest, Infinity, NaN];
  const signed = (list: number[]) => list.flatMap((size) => [round(size), -round(size)]);

  test.each(NAMES)("%s has C's special cases", (name) => {
    const edges = signed([...sizes, ...beside]);
    const pairs = [edges.flatMap((x) => edges.map(() => x)), edges.flatMap(() => edges)];
    const limits = signed(thresholds.flatMap((x) => [x - 1e-4, x + 1e-4]));
    expectAccurate(name, type, isBinary(name) ? pairs : [[...edges, ...limits]]);
  });

  test("pow is within 4 ulp for whole exponents, up to overflow and down through the subnormals", () => {
    const random = seeded(SEED);
    const ys = Array.from({ length: 600 }, () => Math.ceil(1000 * random() ** 2));
    const twos = (i: number) => [least + (most - least) * random(), least + digits * random(), most - random()][i % 3];
    const xs = ys.map((y, i) => round((i % 2 ? -1 : 1) * 2 ** (twos(i) / y)));
    expectAccurate("pow", type, [xs, ys]);
  });

  test.each(["sin", "cos", "tan"] as const)("%s keeps its digits beside multiples of π/2", (name) => {
    const quarters = Array.from({ length: type === "float32" ? 20_000 : 500 }, (_, k) => round((k * Math.PI) / 2));
    const nearest = type === "float32" ? [16367173 * 2 ** 72] : [6381956970095103 * 2 ** 797, 14461176.67027838];
    expectAccurate(name, type, [[...quarters, ...nearest]]);
  });

  test.each(["sin", "tan"] as const)("%s keeps them there at the phases of a long sound", (name) => {
    const quarters = Array.from({ length: type === "float32" ? 20_000 : 100 }, (_, k) => 4001 + 6007 * k);
    expectAccurate(name, type, [quarters.map((k) => round((k * Math.PI) / 2))]);
  });

  describe.each(ALL_ENGINES)("on %s", (engine) => {
    const run = (name: FunctionName, ...columns: number[][]) => [...evaluate(engine, name, type, columns)];
    const wholes = (count: number) => Array.from({ length: count }, (_, i) => i);

    test("whole powers and their logarithms are exact", () => {
      const fits = (x: number, n: number) => BigInt(x) ** BigInt(n) < 2 ** digits;
      const cases = wholes(200).flatMap((x) => wholes(24).flatMap((n) => (fits(x, n) ? [[x, n]] : [])));
      const powers = cases.map(([x, n]) => Number(BigInt(x) ** BigInt(n)));
      expect(run("pow", ...[0, 1].map((i) => cases.map((pair) => pair[i])))).toEqual(powers);

      const exponents = wholes(most - least).map((i) => i + least);
      const twos = exponents.map((n) => (n < 0 ? 1 / 2 ** -(n >> 1) / 2 ** ((n >> 1) - n) : 2 ** n));
      expect(run("exp2", exponents)).toEqual(twos);
      expect(run("log2", twos)).toEqual(exponents);
      const tens = wholes(11).map((n) => Number(`1e${n}`));
      expect(run("log10", tens)).toEqual(wholes(11));
    });

    test.each(["sin", "cos", "tanh", "erf", "sigmoid"] as const)("%s never passes ±1", (name) => {
      const results = run(name, ...argumentsOf(name, type, 20_000, seeded(SEED)));
      expect(results.filter((value) => Math.abs(value) > 1)).toEqual([]);
    });

    test("fmod is exact", () => {
      const [xs, ys] = argumentsOf("fmod", type, 5000, seeded(SEED));
      const multiples = ys.map((y, i) => round(y * i));
      for (const dividends of [xs, multiples]) {
        expect(run("fmod", dividends, ys)).toEqual(dividends.map((x, i) => x % ys[i]));
      }
    });
  });
});
