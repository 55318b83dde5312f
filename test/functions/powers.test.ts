// A constant whole exponent is worked out by squaring, and must be as accurate as any other.

import { expect, test } from "vitest";
import * as sw from "../../src/index.js";
import { defineProgram, load } from "../../src/plugin.js";
import { seeded } from "../wasm/kit.js";
import { ENGINES, FORMATS, truthOf, ulps } from "./sweep.js";

const POWERS = [4, 5, 6, 7, 13, 31, 32, -3, -4, -17, -32];

test.each(["float32", "float64"] as const)("whole powers of %s are within 4 ulp, to the ends of the range", (type) => {
  const { array, least, most, round } = FORMATS[type];
  const random = seeded(1);
  const operand = (buffer) => ({ buffer, offset: 0, strides: [1], lookup: [] });
  for (const power of POWERS) {
    const near = (exponent: number) =>
      round((random() < 0.5 ? -1 : 1) * 2 ** ((exponent + 30 * (random() - 0.5)) / power));
    const ordinary = [0, least + 12, least + 50, most - 10].flatMap((at) => Array.from({ length: 12 }, () => near(at)));
    const bases = [0, -0, Infinity, -Infinity, NaN, ...ordinary];
    const isOrdinary = (x: number) => type === "float64" && x ** power !== 0 && Number.isFinite(x ** power);
    const truths = bases.map((x) => (isOrdinary(x) ? truthOf("pow", x, power) : [x ** power, 0]));
    for (const { run, lower } of [ENGINES.wasm, ENGINES.portable]) {
      const values = lower([load(0, type).apply("pow", power)]);
      const { outputs } = run({
        program: defineProgram({ kind: "map", inputs: [type], outputs: [type], values }),
        shape: [bases.length],
        inputs: [operand(new array(bases))],
        outputs: [operand(new array(bases.length))],
      });
      expect([...outputs[0].slice(0, 5)]).toEqual(truths.slice(0, 5).map(([value]) => value));
      for (const [i, [wanted, rest]] of truths.entries()) {
        expect(ulps(type, outputs[0][i], wanted, rest), `${bases[i]} ** ${power}`).toBeLessThanOrEqual(4);
      }
    }
  }
});

test("each plain exponent has its own program, and integers wrap", () => {
  const [whole, floats] = [sw.tensor([-7n, 3n]), sw.tensor([-2, 0.5])];
  for (let power = -40; power <= 40; power++) {
    expect(floats.pow(power).toArray()).toEqual([(-2) ** power, 0.5 ** power]);
    if (power < 0) continue;
    expect([...whole.pow(power).dataSync()]).toEqual([-7n, 3n].map((x) => BigInt.asIntN(64, x ** BigInt(power))));
  }
});
