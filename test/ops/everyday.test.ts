// Ranks, searches, bins, running values and grouped reductions against plain loops, and at the ends of the float range.

import fc from "fast-check";
import { beforeAll, describe, expect, test } from "vitest";
import * as sw from "../../src/index.js";
import { BACKENDS, expectClose, SEEDED } from "./cells.js";

/** Few values, so that there are ties. */
const cell = fc.oneof(
  { arbitrary: fc.integer({ min: -6, max: 6 }), weight: 12 },
  { arbitrary: fc.constantFrom(NaN, Infinity, -Infinity), weight: 1 },
);
const row = (most = 40, of = cell) => fc.array(of, { minLength: 1, maxLength: most, size: "max" });
const ascending = (a, b) => (a < b ? -1 : a > b ? 1 : Number.isNaN(a) - Number.isNaN(b));
const forAll = (...args) => fc.assert(fc.property(...args), SEEDED);
const slopeOf = (fn, x) =>
  sw
    .grad((at) => fn(at).sum())(x)
    .toArray();
const expectRelative = (actual, wanted, tolerance = 1e-6) =>
  expect(Math.abs(actual / wanted - 1)).toBeLessThan(tolerance);
const HUGE = 2 ** 127;

describe.each(BACKENDS)("on %s", (backend) => {
  beforeAll(() => sw.setBackend(backend));

  describe("ranks", () => {
    test("kthvalue and nanmedian give the cell that a stable sort puts there", () => {
      forAll(row(), fc.nat(), fc.constantFrom("float32", "float16", "float64"), (values, pick, dtype) => {
        const order = [...values.keys()].sort((i, j) => ascending(values[i], values[j]));
        const x = sw.tensor(values.toReversed(), { dtype }).flip(0);
        const numbers = values.filter((value) => !Number.isNaN(value)).length;
        const k = pick % values.length;
        for (const [picked, rank] of [
          [x.kthvalue(k + 1), k],
          [x.nanmedian(0), Math.max(numbers - 1, 0) >> 1],
        ]) {
          expect([picked.values.item(), picked.indices.item()]).toEqual([values[order[rank]], order[rank]]);
        }
      });
    });

    test("quantiles interpolate between the sorted values, for plain shares and for tensors", () => {
      const ways = {
        linear: (low, high, rank) => (low === high ? low : low * (1 - (rank % 1)) + high * (rank % 1)),
        midpoint: (low, high) => low / 2 + high / 2,
        lower: (low) => low,
        higher: (_, high) => high,
        nearest: (low, high, rank) => (rank % 1 < 0.5 || rank % 2 === 0.5 ? low : high),
      };
      const shares = row(
        20,
        fc.nat(16).map((n) => n / 16),
      );
      forAll(row(), shares, fc.constantFrom(...Object.keys(ways)), (values, q, interpolation) => {
        const numbers = values.filter((value) => !Number.isNaN(value)).sort(ascending);
        const wanted = q.map((share) => {
          const rank = share * (numbers.length - 1);
          return ways[interpolation](numbers[Math.floor(rank)] ?? NaN, numbers[Math.ceil(rank)] ?? NaN, rank) + 0;
        });
        for (const given of [q, sw.tensor(q)]) {
          const of = (name) =>
            sw
              .tensor(values)
              [name](given, { interpolation })
              .toArray()
              .map((value) => value + 0);
          expect(of("nanquantile")).toEqual(wanted);
          expect(of("quantile")).toEqual(numbers.length < values.length ? q.map(() => NaN) : wanted);
        }
      });
    });

    test("a long row is selected from, whatever its order", async () => {
      const count = 2 ** 16 + 1;
      const line = sw.arange(count);
      for (const x of [line, line.flip(0), sw.randperm(count, { seed: 1 })]) {
        expect(x.quantile([1, 0.25, 0, 2 ** -17]).toArray()).toEqual([count - 1, 2 ** 14, 0, 0.5]);
      }
      expect(
        line
          .remainder(2)
          .kthvalue(2 ** 15 + 3)
          .indices.item(),
      ).toBe(3);
      const marked = line.remainder(3).set(5, NaN).set(9, NaN);
      expect([marked.nanquantile([0, 0.5, 1]).toArray(), marked.quantile(0.5).item()]).toEqual([[0, 1, 2], NaN]);
      expect(marked.astype("float16").flip(0).kthvalue(count).indices.item()).toBe(count - 6);
      const kinds = (await sw.profile(() => line.quantile(0.3))).kernels.map(({ kind }) => kind);
      expect(kinds).not.toContain("sort");
    });

    test("many rows, and int64, take the sort kernel and agree", () => {
      const x = sw.arange(65).flip(0).repeat([64, 1]).set(1, 7, NaN);
      expect(x.quantile(0.25, 1).slice(":3").toArray()).toEqual([16, NaN, 16]);
      expect(
        x
          .quantile(2 ** -7, 1)
          .slice(":3")
          .toArray(),
      ).toEqual([0.5, NaN, 0.5]);
      expect(
        sw
          .tensor([2n ** 60n + 1n, 2n ** 60n])
          .kthvalue(1)
          .indices.item(),
      ).toBe(1);
    });

    test("a quantile between distant values does not overflow, and a share must be from 0 to 1", () => {
      expect(sw.tensor([-HUGE, HUGE]).quantile(0.75).item()).toBe(HUGE / 2);
      for (const q of [1.5, NaN, [0, -1], sw.tensor([2]), sw.zeros([1, 1])]) {
        expect(() => sw.ones([3]).quantile(q)).toThrow("[quantile] q must be");
        expect(() => sw.ones([3]).nanquantile(q)).toThrow("[nanquantile] q must be");
      }
    });

    test("cells that equal the median of all share its gradient", () => {
      expect(slopeOf(sw.nanmedian, sw.tensor([2, NaN, 2, 1, 5]))).toEqual([0.5, 0, 0.5, 0, 0]);
      expect(sw.tensor([NaN], { requiresGrad: true }).nanmedian().item()).toBe(NaN);
    });
  });

  describe("searches", () => {
    test("searchsorted, bucketize and isin count as a loop does", () => {
      forAll(row(70), row(), fc.boolean(), (cells, values, right) => {
        const sorted = cells.toSorted(ascending);
        const wanted = values.map((value) => sorted.filter((each) => ascending(each, value) < +right).length);
        const rows = sw.tensor([sorted, sorted].flat(), { shape: [2, -1] });
        expect(rows.searchsorted(sw.tensor([values, values]), { right }).toArray()).toEqual([wanted, wanted]);
        expect(sw.tensor(values).bucketize(sorted, { right }).toArray()).toEqual(wanted);
        const found = values.map((value) => cells.indexOf(value) >= 0 !== right);
        expect(sw.tensor(values).isin(cells, { invert: right }).toArray()).toEqual(found);
      });
    });

    test("a plain value is not narrowed to the row's dtype", () => {
      const bytes = sw.tensor([1, 2, 250], { dtype: "uint8" });
      expect([1.5, 300, -1, 2 ** 40].map((value) => bytes.searchsorted(value).item())).toEqual([1, 3, 0, 3]);
      expect(bytes.isin([257, 2]).toArray()).toEqual([false, true, false]);
      expect(
        sw
          .tensor([2n ** 60n])
          .isin([2n ** 60n + 1n])
          .item(),
      ).toBe(false);
    });

    test("interp follows its points, also through a jump and at the ends", () => {
      const x = sw.tensor([-Infinity, 0, 0.5, 1, 2, 3, 9, NaN]);
      expect(x.interp([0, 1, 1, 3, 3], [0, 2, 4, 8, 5]).toArray()).toEqual([0, 0, 1, 4, 6, 5, 5, NaN]);
      expect(x.interp([1], [7], { left: -1, right: -2 }).slice(":-1").toArray()).toEqual([-1, -1, -1, 7, -2, -2, -2]);
      expect(
        sw
          .tensor([HUGE / 2])
          .interp([-HUGE, HUGE], [HUGE, -HUGE])
          .item(),
      ).toBe(-HUGE / 2);
      const points = [
        [0.3, 1.7, -1, 4],
        [0, 1, 3],
        [2, -1, 5],
      ].map((each) => sw.tensor(each, { dtype: "float64" }));
      expect(sw.gradcheck(sw.interp, points)).toBe(true);
    });
  });

  describe("bins", () => {
    test("a histogram agrees with the edges that it gives", () => {
      const end = fc.float({ min: -50, max: 50, noNaN: true }).filter((value) => Math.abs(value) > 0.01);
      forAll(
        row(),
        end,
        fc.integer({ min: 1, max: 999 }),
        fc.integer({ min: 1, max: 30 }),
        (more, low, width, bins) => {
          const options = { bins, range: [low, low + width / 10] };
          const edges = sw.zeros([0]).histogram(options).binEdges;
          const x = sw.cat([edges, edges.nextafter(-Infinity), sw.tensor(more)]);
          const [at, values] = [edges.toArray(), x.toArray()];
          const wanted = at
            .slice(1)
            .map((high, i) => values.filter((v) => v >= at[i] && (v < high || (v === high && i === bins - 1))).length);
          for (const given of [options, { bins: edges }]) expect(x.histogram(given).hist.toArray()).toEqual(wanted);
        },
      );
    });

    test("weights add up and get gradients, and a density integrates to 1", () => {
      const x = sw.tensor([0, 1, 3, 9]);
      const of = (weight, density?) => x.histogram({ bins: [0, 1, 4], weight, density }).hist;
      expect(of(sw.tensor([2, 1, 5, 7])).toArray()).toEqual([2, 6]);
      expect(of(sw.tensor([2, 1, 5, 7]), true).toArray()).toEqual([0.25, 0.25]);
      expect(slopeOf(of, sw.ones([4]))).toEqual([1, 1, 1, 0]);
    });

    test("the range may be empty or vast, but not infinite or descending", () => {
      expect(sw.tensor([2, 2]).histogram({ bins: 2 }).binEdges.toArray()).toEqual([1.5, 2, 2.5]);
      expect(sw.tensor([-HUGE, -1, 0, HUGE]).histc({ bins: 4 }).toArray()).toEqual([1, 1, 1, 1]);
      expect(sw.ones([5000], { dtype: "float16" }).histc({ bins: 1 }).item()).toBe(5000);
      expect(() => sw.tensor([0, Infinity]).histc()).toThrow("[histc] the range is not finite");
      expect(() => sw.ones([1]).histogram({ range: [1, 0] })).toThrow("not finite and ascending");
      expect(() => sw.ones([1]).histogram({ range: ["0", 1] })).toThrow("range must be two numbers");
      expect(() => sw.ones([1]).histogram({ bins: [0, 2, 1] })).toThrow("ascending edges");
    });
  });

  describe("running values", () => {
    test("cummax, cummin and logcumsumexp run as a loop does, across blocks", () => {
      forAll(fc.oneof(row(), row(600, fc.integer({ min: -99, max: 99 }))), (values) => {
        const x = sw.tensor(values, { dtype: "float64" });
        for (const [name, sign] of [
          ["cummax", 1],
          ["cummin", -1],
        ]) {
          let best = 0;
          const wanted = values.map((value, i) => {
            if (Number.isNaN(value) || sign * value >= sign * values[best]) best = i;
            return best;
          });
          const result = x[name](0);
          expect([result.indices.toArray(), result.values.toArray()]).toEqual([wanted, wanted.map((i) => values[i])]);
        }
        let sum = 0;
        const logs = values.map((value) => {
          sum += Math.exp(value);
          return Math.log(sum);
        });
        expect(x.logcumsumexp(0).toArray()).toEqual(
          logs.map((log) => (Number.isFinite(log) ? expect.closeTo(log, 10) : log)),
        );
      });
    });

    test("logcumsumexp keeps small terms and does not drift, and its gradient holds for large and masked cells", () => {
      expectRelative(sw.tensor([0, -30]).logcumsumexp(0).get(1), Math.exp(-30));
      const ramp = sw.arange(2 ** 14).mul(2 ** -20);
      expectRelative(ramp.logcumsumexp(0).get(-1), Math.log(Math.expm1(2 ** -6) / Math.expm1(2 ** -20)));
      const x = sw.tensor([-Infinity, 1e30, 1e30, -1e30]);
      expect(slopeOf((at) => at.logcumsumexp(0).slice("1:"), x)).toEqual([0, 2, 1, 0]);
    });
  });

  describe("scatterReduce", () => {
    const FOLDS = {
      sum: (all) => all.reduce((a, b) => a + b),
      prod: (all) => all.reduce((a, b) => a * b),
      mean: (all) => FOLDS.sum(all) / all.length,
      amax: (all) => Math.max(...all),
      amin: (all) => Math.min(...all),
    };

    test("reduces each group as a loop does, in one pass and by sorting", () => {
      const sent = row(12, fc.tuple(fc.integer({ min: -4, max: 3 }), cell));
      forAll(sent, fc.constantFrom(...Object.keys(FOLDS)), fc.boolean(), (pairs, reduce, includeSelf) => {
        const own = [3, -2, 0, 5];
        const wanted = own.map((value, place) => {
          const group = pairs.filter(([at]) => (at + 4) % 4 === place).map(([, each]) => each);
          return (group.length > 0 ? FOLDS[reduce](includeSelf ? [value, ...group] : group) : value) + 0;
        });
        const [index, src] = ["int64", "float64"].map((dtype, i) =>
          sw.tensor(
            pairs.map((pair) => [pair[i]]),
            { dtype },
          ),
        );
        // An index that is narrower than x takes the sort.
        for (const width of [1, 2]) {
          const x = sw.tensor(own, { dtype: "float64" }).unsqueeze(1).expand([4, width]);
          const result = x.scatterReduce(0, index, src, reduce, { includeSelf });
          expect(
            result
              .select(1, 0)
              .toArray()
              .map((value) => value + 0),
          ).toEqual(wanted);
        }
      });
    });

    test("a maximum needs no sort, and a bad index leaves the target as it was", async () => {
      const x = sw.zeros([2]);
      const { kernels } = await sw.profile(() => x.scatterReduce(0, [1, 1], x, "amax"));
      expect(kernels.map(({ kind }) => kind)).toEqual(["routine"]);
      for (const reduce in FOLDS)
        expect(() => x.scatterReduce_(0, [0, -3], sw.ones([2]), reduce)).toThrow("out of range");
      expect(x.toArray()).toEqual([0, 0]);
    });

    test("a mean or product stays in range on the way, and ties and zeros get their gradients", () => {
      const of = (src, reduce) =>
        sw.zeros([1], { dtype: src.dtype }).scatterReduce(0, [0, 0, 0], src, reduce, { includeSelf: false });
      expect(of(sw.full([3], HUGE), "mean").item()).toBe(HUGE);
      expect(of(sw.tensor([HUGE, HUGE, 2 ** -140]), "prod").item()).toBe(2 ** 114);
      expect(of(sw.full([3], 2 ** 31 - 1, { dtype: "int32" }), "mean").item()).toBe(2 ** 31 - 1);
      expect(of(sw.tensor([-100, -100, -101], { dtype: "int8" }), "mean").item()).toBe(-101);
      expect(slopeOf((src) => of(src, "amax"), sw.tensor([0, -1, 0]))).toEqual([0.5, 0, 0.5]);
      expect(slopeOf((src) => of(src, "prod"), sw.tensor([2, 0, 3]))).toEqual([0, 6, 0]);
      const tiny = sw.tensor([2 ** -100, 2 ** -100, 4]);
      expect(slopeOf((src) => of(src, "prod"), tiny)).toEqual([2 ** -98, 2 ** -98, 0]);
    });
  });

  test("maskedScatter needs a cell of the source for each mark", () => {
    const x = sw.zeros([2]);
    expect(() => x.maskedScatter_(sw.tensor([true]), sw.ones([1]))).toThrow("selects more cells than the 1 of source");
    expect(x.maskedScatter(sw.tensor(false), sw.ones([0])).toArray()).toEqual([0, 0]);
    expect(() => x.maskedScatter(x, x)).toThrow("must be bool");
  });

  test("integer positions that a float32 cannot tell apart stay apart", () => {
    for (const [dtype, origin] of [
      ["int64", 1.7e12],
      ["int32", -2e9],
      ["uint8", 0],
    ] as const) {
      const at = (...offsets) => offsets.map((offset) => origin + offset);
      const times = sw.tensor(at(0, 1, 2, 8), { dtype });
      expect(times.interp(at(1, 5, 9), [0, 4, 0], { left: -1 }).toArray()).toEqual([-1, 0, 1, 1]);
      expect(sw.ones([4]).trapezoid({ x: times }).item()).toBe(8);
      expect(
        sw
          .ones([4])
          .trapezoid({ x: times.flip(0) })
          .item(),
      ).toBe(-8);
      expect(times.histc({ bins: 4 }).toArray()).toEqual([2, 1, 0, 1]);
      expect(times.histogram({ bins: 2, range: at(1, 3) }).hist.toArray()).toEqual([1, 1]);
      expect(times.histogram({ bins: at(0, 2, 10), density: true }).hist.toArray()).toEqual([1 / 4, 1 / 16]);
    }
  });

  test("the distance between integer positions does not wrap", () => {
    const ends = sw.tensor([-(2 ** 31), 2 ** 30], { dtype: "int32" });
    expect(sw.ones([2]).trapezoid({ x: ends }).item()).toBe(3 * 2 ** 30);
    expect(sw.zeros([], { dtype: "int32" }).interp(ends, [0, 3]).item()).toBeCloseTo(2, 6);
    expect(ends.histogram({ bins: 3 }).binEdges.toArray()).toEqual([-(2 ** 31), -(2 ** 30), 0, 2 ** 30]);
    expect(sw.tensor([true, false, true]).histogram({ bins: 2 }).hist.toArray()).toEqual([1, 2]);
  });

  test("plain points are not narrowed before the arithmetic", () => {
    expect(
      sw
        .tensor([2 ** 15], { dtype: "float16" })
        .interp([0, 2 ** 17], [0, 1])
        .item(),
    ).toBe(0.25);
    sw.setDefaultDtype("float64");
    try {
      expect(sw.tensor([1], { dtype: "int32" }).convolve([0.1]).item()).toBe(0.1);
    } finally {
      sw.setDefaultDtype("float32");
    }
  });

  test("means, covariances and distances that fit do not overflow, vanish or cancel", () => {
    expect(sw.tensor([HUGE, NaN, HUGE]).nanmean().item()).toBe(HUGE);
    expect(sw.tensor([HUGE, HUGE]).trapezoid({ dx: 0.5 }).item()).toBe(HUGE / 2);
    expect(
      sw
        .full([2], 0.5)
        .trapezoid({ x: sw.tensor([-HUGE, HUGE]) })
        .item(),
    ).toBe(HUGE);
    expect(
      sw
        .tensor([2 ** 24 - 1, 2 ** 24 - 2, 2 ** 24 - 2, 2 ** 24 - 1])
        .cov({ correction: 0 })
        .item(),
    ).toBe(0.25);
    expect(
      sw
        .tensor([1, -1])
        .mul(2 ** 63)
        .tile([32])
        .cov({ correction: 0 })
        .item(),
    ).toBe(2 ** 126);
    const rows = sw.tensor([
      [-HUGE, 0, HUGE],
      [3e-30, 2e-30, 1e-30],
    ]);
    expectClose(rows.corrcoef(), [1, -1, -1, 1]);
    for (const unit of [2 ** 100, 2 ** -100]) {
      const [origin, point] = [sw.zeros([1, 2]), sw.tensor([[3, 4]]).mul(unit)];
      expect(origin.cdist(point).item()).toBe(5 * unit);
      expectRelative(origin.cdist(point, { p: 3 }).item(), Math.cbrt(91) * unit);
      expect(slopeOf((at) => at.cdist(sw.cat([origin, point])), point)).toEqual([
        [0.6, 0.8].map((v) => expect.closeTo(v)),
      ]);
    }
  });

  test("convolve gives NumPy's cells in each mode, whichever vector is longer", () => {
    const [a, b] = [sw.tensor([1, 2, 3, 4, 5]), sw.tensor([1, 0, 0, 10])];
    const wanted = { full: [1, 2, 3, 14, 25, 30, 40, 50], same: [2, 3, 14, 25, 30], valid: [14, 25] };
    for (const mode in wanted) {
      for (const [x, other] of [
        [a, b],
        [b, a],
      ])
        expect(x.convolve(other, { mode }).toArray()).toEqual(wanted[mode]);
    }
  });
});

test("cdist and its gradient never hold the differences of all pairs", async () => {
  await sw.setBackend("wasm");
  const [x, other] = [sw.rand([300, 256], { seed: 1 }), sw.rand([256, 256], { seed: 2 })];
  const distance = (fn) => sw.valueAndGrad((at) => fn(at).sum())(x);
  const { kernels, result: found } = await sw.profile(() => distance((at) => at.cdist(other)));
  const written = kernels.flatMap(({ outputs }) => outputs).map(({ shape }) => shape.reduce((a, b) => a * b, 1));
  expect(Math.max(...written)).toBeLessThanOrEqual(x.numel);
  for (const [i, wanted] of distance((at) => at.match(other).sqrt()).entries()) {
    expect(found[i].allclose(wanted, { atol: 1e-4 })).toBe(true);
  }
});
