// A map reads the interior of a row with plain loads, whatever its coordinates do nearer the ends.

import fc from "fast-check";
import { expect, it } from "vitest";
import * as sw from "../../src/index.js";

const shift = fc.oneof(fc.integer({ min: -5, max: 5 }), fc.integer({ min: -150, max: 150 }));
const cases = fc.record({
  dtype: fc.constantFrom("uint8", "float16", "float32", "float64"),
  mode: fc.constantFrom("constant", "replicate", "reflect", "circular"),
  columns: fc.integer({ min: 38, max: 200 }),
  margins: fc.tuple(fc.nat(30), fc.nat(30)),
  shifts: fc.tuple(shift, shift),
  view: fc.constantFrom(":", ":", "::-1", "::2"),
});

it("rolls, pads and translates as the cpu backend does step by step", () => {
  const property = fc.property(cases, ({ dtype, mode, columns, margins, shifts: [first, second], view }) => {
    const moved = (x: sw.Tensor) => [
      x
        .roll(first, 1)
        .maximum(x.roll([1, second], [0, 1]))
        .minimum(x.translate([-1, second], { padding: 50 })),
      x.roll(first, 1).pad(margins, { mode }).translate([0, second]).flip(0),
      x.roll(second),
    ];
    const [expected, actual] = ["cpu", "wasm"].map((backend) =>
      sw.scope(() => {
        const x = sw
          .arange(14 * columns, { backend })
          .remainder(101)
          .astype(dtype)
          .view([7, -1])
          .slice(":", view);
        return (backend === "cpu" ? moved : sw.compile(moved))(x.narrow(1, 0, columns)).map((y) => y.dataSync().join());
      }),
    );
    expect(actual).toEqual(expected);
  });
  fc.assert(property, { seed: 1, numRuns: 50 });
});
