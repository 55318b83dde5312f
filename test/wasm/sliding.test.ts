// Padding and translating load whole vectors in the middle of a row, and single cells near its ends.

import fc from "fast-check";
import { expect, it } from "vitest";
import * as sw from "../../src/index.js";

const margin = fc.integer({ min: 0, max: 2 });
const cases = fc.record({
  dtype: fc.constantFrom("uint8", "int16", "float32", "float64"),
  mode: fc.constantFrom("constant", "replicate", "reflect", "circular"),
  columns: fc.integer({ min: 3, max: 70 }),
  pad: fc.tuple(margin, margin, margin, margin),
  shift: fc.integer({ min: -20, max: 20 }),
  step: fc.constantFrom(1, 1, -1, 2, 5),
});

it("pads and translates as the cpu backend does, fused or not", () => {
  fc.assert(
    fc.property(cases, ({ dtype, mode, columns, pad, shift, step }) => {
      const [expected, actual] = ["cpu", "wasm"].map((backend) =>
        sw.scope(() => {
          const cells = sw.arange(3 * columns * Math.abs(step), { backend }).remainder(101);
          const x = cells.astype(dtype).view([3, -1]).slice(":", `::${step}`);
          const moved = (y) => y.pad(pad, { mode }).translate([0, shift]);
          const fused = sw.compile((y) => [moved(y), y.pad(pad, { mode }).sum(1), y.translate([1, shift]).amax(0)]);
          return [moved(x), ...fused(x)].map((result) => result.toArray());
        }),
      );
      expect(actual).toEqual(expected);
    }),
    { seed: 1, numRuns: 200 },
  );
});
