import fc from "fast-check";
import { beforeAll, describe, expect, test } from "vitest";
import * as sw from "../../src/index.js";
import { expectRefusal } from "../support/refusal.js";
import { BACKENDS, expectCells, expectGradients, numbered, SEEDED, shapes } from "./cells.js";

const MODES = ["constant", "reflect", "replicate", "circular"] as const;
const wrap = (at: number, size: number) => ((at % size) + size) % size;
const triples = <T>(item: fc.Arbitrary<T>) => fc.tuple(item, item, item);

describe.each(BACKENDS)("on %s", (backend) => {
  beforeAll(() => sw.setBackend(backend));

  test.each([
    ["constant", [2, 1], [0, 0, 1, 2, 3, 4, 0]],
    ["reflect", [2, 3], [3, 2, 1, 2, 3, 4, 3, 2, 1]],
    ["replicate", [2, -1], [1, 1, 1, 2, 3]],
    ["circular", [1, 4], [4, 1, 2, 3, 4, 1, 2, 3, 4]],
    ["circular", [-1, 2], [2, 3, 4, 2, 3]],
  ] as const)("pad in mode %s by %j", (mode, widths, expected) => {
    expect(sw.tensor([1, 2, 3, 4]).pad(widths, { mode }).toArray()).toEqual(expected);
  });

  test("pad refuses what its mode cannot give", () => {
    const x = sw.ones([3]);
    expectRefusal("pad", () => x.pad([3, 0], { mode: "reflect" }), "at most 2");
    expectRefusal("pad", () => x.pad([0, 4], { mode: "circular" }), "at most 3");
    expectRefusal("pad", () => sw.ones([0]).pad([1, 0], { mode: "replicate" }), "at most 0");
    expectRefusal("pad", () => x.pad([-2, -2]), "cut off");
    expectRefusal("pad", () => x.pad([1]), "two widths");
    expectRefusal("pad", () => x.pad([1, 1], { mode: "reflect", value: 2 }), "no value");
    expect(sw.ones([0]).pad([1, 1], { value: -0 }).toArray()).toEqual([-0, -0]);
  });

  test("translate, scale and roll follow their formulas", () => {
    const offsets = triples(fc.integer({ min: -14, max: 14 }).map((halves) => halves / 2));
    fc.assert(
      fc.property(shapes, offsets, triples(fc.nat(7)), (sizes, allOffsets, lengths) => {
        const x = numbered(sizes);
        const [by, shape] = [allOffsets, lengths].map((list) => list.slice(0, sizes.length));
        expectCells(x.translate(by, { shape, padding: -1 }), shape, (at) => {
          const from = at.map((i, d) => Math.floor(i - by[d]));
          return from.every((i, d) => i >= 0 && i < sizes[d]) ? x.get(...from) : -1;
        });
        expectCells(x.scale(shape), shape, (at) => x.get(...at.map((i, d) => Math.floor((i * sizes[d]) / shape[d]))));
        const shifts = by.map((offset) => offset * 2);
        const rolled = x.roll(shifts, [...sizes.keys()]);
        expectCells(rolled, sizes, (at) => x.get(...at.map((i, d) => wrap(i - shifts[d], sizes[d]))));
      }),
      SEEDED,
    );
  });

  test("offsets and products beyond 32 bits do not wrap", () => {
    const x = sw.tensor([1, 2, 3]);
    for (const far of [2 ** 32, -(2 ** 32), 1e300]) expect(x.translate([far]).toArray()).toEqual([0, 0, 0]);
    expect(x.roll(2 ** 40).toArray()).toEqual([3, 1, 2]);
    const [from, to] = [99991, 70001];
    const scaled = sw.arange(from, { dtype: "int32" }).scale([to]).dataSync();
    expect(scaled.findIndex((value, i) => value !== Math.floor((i * from) / to))).toBe(-1);
  });

  test("large results, which are copied in pieces, equal the one launch of a compiled function", () => {
    const x = numbered([3, 80, 90]);
    const moves: ((y: sw.Tensor) => sw.Tensor)[] = [
      ...MODES.map((mode) => (y: sw.Tensor) => y.pad([3, -2, -4, 5, 1, 1], { mode })),
      (y) => y.roll([5, -7], [1, 2]),
      (y) => y.translate([1, -3, 200], { padding: 5 }),
      (y) => y.translate([0, -100, 2], { padding: 5 }),
      (y) => y.translate([-1, 3, -2], { shape: [4, 70, 100], padding: 5 }),
      (y) => y.scale([3, 160, 270]),
    ];
    for (const moved of moves) {
      const compiled = sw.compile((y: sw.Tensor) => moved(y.neg()).neg());
      expect(compiled.explain(x).kernels, `${moved}`).toHaveLength(1);
      expect(compiled(x).eq(moved(x.neg()).neg()).all().item(), `${moved}`).toBe(true);
    }
  });
});

test.each<[string, (x: sw.Tensor) => sw.Tensor]>([
  ...MODES.map((mode): [string, (x: sw.Tensor) => sw.Tensor] => [mode, (x) => x.pad([2, -1, 1, 1], { mode })]),
  ["roll", (x) => x.roll(2).roll([1, 1], [0, 1])],
  ["translate", (x) => x.translate([0.5, -1], { shape: [3, 2], padding: 2 })],
  ["scale", (x) => x.scale([5, 2])],
])("%s has right derivatives", (_, fn) => expectGradients(fn, [2, 3]));
