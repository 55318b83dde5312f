// What the `wasm` engine promises besides its values: on each of its ways, which the length and the rows choose.

import { afterEach, describe, expect, it, vi } from "vitest";
import { deviceNamed } from "../../src/core/registry.js";
import { complexToComplex, halfToReal, realToHalf } from "../../src/fft/transforms.js";
import type { Tensor } from "../../src/index.js";
import * as sw from "../../src/index.js";
import { watchWorkers } from "../wasm/workers.js";

const FORWARD = { inverse: false, scale: 1 };
const INVERSE = { inverse: true, scale: 1 };

const WAYS: [way: string, rows: number, length: number][] = [
  ["in lanes", 43, 480],
  ["in lanes, of odd length", 43, 143],
  ["in lanes, by a convolution", 9, 1018],
  ["in two steps", 3, 24_000],
  ["in two steps, with a shorter last slab", 7, 24_000],
  ["in two steps, of short rows", 2, 3000],
  ["in two steps, of twice an odd length", 2, 2 * 3 ** 4 * 5 ** 3],
  ["in two steps, of odd length", 2, 3 ** 5 * 7 ** 2],
  ["by a long convolution", 2, 2 * 20_011],
];

const KINDS = {
  complex: {
    shapeOf: (rows: number, n: number) => [2, rows, n],
    run: (x: Tensor) => complexToComplex(x, [1], INVERSE),
  },
  toHalf: { shapeOf: (rows: number, n: number) => [rows, n], run: (x: Tensor) => realToHalf(x, [1], FORWARD) },
  fromHalf: {
    shapeOf: (rows: number, n: number) => [2, rows, (n >> 1) + 1],
    run: (x: Tensor, n: number) => halfToReal(x, [1], n, INVERSE),
  },
};

const noise = (shape: number[]) => sw.randn(shape, { seed: 1 });
const same = (a: Tensor, b: Tensor) => a.eq(b).all().item();

afterEach(() => void vi.restoreAllMocks());

describe.each(WAYS)("%s", (_, rows, n) => {
  describe.each(Object.entries(KINDS))("%s", (_, { shapeOf, run }) => {
    const shape = shapeOf(rows, n);

    it("gives the same bits for every layout", () => {
      sw.scope(() => {
        const x = noise(shape);
        const reversal = shape.map((_, d) => shape.length - 1 - d);
        const layouts = [
          x.permute(reversal).contiguous().permute(reversal),
          x.mT.contiguous().mT,
          x.flip([-1, -2]).contiguous().flip([-1, -2]),
          sw.stack([x, x.mul(NaN)], -1).select(-1, 0),
        ];
        const expected = run(x, n);
        expect(layouts.map((layout) => same(run(layout, n), expected))).toEqual([true, true, true, true]);
      });
    });

    it("keeps a NaN to its own row", () => {
      sw.scope(() => {
        const x = noise(shape);
        const expected = run(x, n);
        x.select(-2, 0).select(-1, 1).fill_(NaN);
        const actual = run(x, n);
        expect(same(actual.narrow(-2, 1, rows - 1), expected.narrow(-2, 1, rows - 1))).toBe(true);
        expect(actual.select(-2, 0).isnan().any().item()).toBe(true);
      });
    });
  });

  it("holds the bins that are their own mirror images to be real", () => {
    sw.scope(() => {
      const half = realToHalf(noise([rows, n]), [1], FORWARD);
      const expected = halfToReal(half, [1], n, INVERSE);
      for (const bin of n % 2 === 0 ? [0, n / 2] : [0]) {
        const imaginary = half.select(0, 1).select(1, bin);
        expect(imaginary.toArray()).toEqual(Array(rows).fill(0));
        imaginary.fill_(NaN);
      }
      expect(same(halfToReal(half, [1], n, INVERSE), expected)).toBe(true);
    });
  });
});

it("does not overflow on the way to a result that fits", () => {
  const [re, im] = realToHalf(sw.tensor([3e38, 0, 0, 0]), [0], FORWARD).toArray() as number[][];
  expect([re, im]).toEqual([Array(3).fill(Math.fround(3e38)), [0, 0, 0]]);
});

it("gives the same bits on any number of threads", async () => {
  const sizes = [...WAYS.map(([, rows, n]) => [n < 1000 ? 10 * rows : rows, n]), [1, 2 ** 17]];
  const runAll = () =>
    sizes.flatMap(([rows, n]) => Object.values(KINDS).map(({ shapeOf, run }) => run(noise(shapeOf(rows, n)), n)));
  sw.configure({ threads: 1 });
  const alone = runAll();

  const workersHelped = watchWorkers();
  sw.configure({ threads: 3 });
  let [helped, agrees] = [false, true];
  const compare = () => {
    const shared = runAll();
    helped = workersHelped();
    agrees &&= shared.every((result, i) => same(result, alone[i]));
  };
  // Workers take a while to start.
  await expect.poll(() => sw.scope(compare) ?? helped).toBe(true);
  expect(agrees).toBe(true);
});

describe("what it keeps", () => {
  /** Transforms a row of each of `lengths`, and gives the sizes in bytes of the buffers that this leaves allocated. */
  function keptAfter(lengths: number[]) {
    const { backend } = deviceNamed("test", "wasm");
    const [kept, { allocate, free }] = [new Map<unknown, number>(), { ...backend }];
    vi.spyOn(backend, "allocate").mockImplementation((dtype, length) => {
      const buffer = allocate(dtype, length) as { bytes: number };
      kept.set(buffer, buffer.bytes);
      return buffer;
    });
    vi.spyOn(backend, "free").mockImplementation((buffer) => {
      kept.delete(buffer);
      free(buffer);
    });
    for (const n of lengths) sw.scope(() => void complexToComplex(sw.ones([2, n], { dtype: "float64" }), [0], FORWARD));
    return [...kept.values()];
  }

  it("is at most 256 tables, and a new length compiles nothing", () => {
    // A chirped row needs other code than the rest.
    for (const n of [64, 211]) complexToComplex(sw.ones([2, n], { dtype: "float64" }), [0], FORWARD);
    const compile = vi.spyOn(WebAssembly, "Module");
    const { length } = keptAfter(Array.from({ length: 300 }, (_, i) => i + 2));
    expect(length).toBeGreaterThan(200);
    expect(length).toBeLessThanOrEqual(256);
    expect(compile).not.toHaveBeenCalled();
  });

  it("is at most 64 MiB, and goes with the backend", async () => {
    // Each of these primes has tables of 18 MiB.
    const mebibytes = keptAfter([262_103, 262_109, 262_111, 262_121]).reduce((sum, bytes) => sum + bytes / 2 ** 20, 0);
    expect(mebibytes).toBeGreaterThan(48);
    expect(mebibytes).toBeLessThanOrEqual(64);
    await sw.closeBackend("wasm");
    expect(realToHalf(sw.ones([2]), [0], FORWARD).toArray()).toEqual([
      [2, 0],
      [0, 0],
    ]);
    expect(sw.memory().reservedBytes).toBeLessThan(16 * 2 ** 20);
  });
});
