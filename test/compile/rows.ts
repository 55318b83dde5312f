// Chains that become one row kernel, held to the same chains run step by step in float64 on cpu.

import { expect, it } from "vitest";
import * as sw from "../../src/index.js";

const KEEP = { keepdim: true };
type Chain = (x: sw.Tensor, y: sw.Tensor, dim: number) => sw.Tensor | sw.Tensor[];

const pullback =
  (chain: (x: sw.Tensor, dim: number) => sw.Tensor): Chain =>
  (x, y, dim) =>
    sw.grad((at: sw.Tensor) => chain(at, dim).mul(y).sum())(x);
const layerNorm = (x: sw.Tensor, dim: number) =>
  x
    .transpose(dim, -1)
    .layerNorm([x.size(dim)])
    .transpose(dim, -1);
const rmsNorm = (x: sw.Tensor, dim: number) => x.mul(x.pow(2).mean(dim, KEEP).add(1e-6).rsqrt());

export const CHAINS: Record<string, Chain> = {
  softmax: (x, _, dim) => x.softmax(dim),
  logSoftmax: (x, _, dim) => x.logSoftmax(dim),
  layerNorm: (x, _, dim) => layerNorm(x, dim),
  logsumexp: (x, _, dim) => x.logsumexp(dim),
  variance: (x, _, dim) => x.var(dim),
  "rms norm": (x, y, dim) => rmsNorm(x, dim).mul(y),
  "softmax's gradient": pullback((x, dim) => x.softmax(dim)),
  "layerNorm's gradient": pullback(layerNorm),
  "rms norm's gradient": pullback(rmsNorm),
  "a residual and its norm": (x, y, dim) => {
    const sum = x.add(y);
    return [sum, rmsNorm(sum, dim)];
  },
  "a chain with results for cells and for rows": (x, y, dim) => {
    const [least, count] = [x.amin(dim, KEEP), x.gt(y).sum(dim, KEEP)];
    return [x.sub(least).div(x.amax(dim, KEEP).sub(least)).add(count), least, count, x.gt(2.9).any(dim)];
  },
};

function sample(shape: number[], phase: number) {
  const count = shape.reduce((a, b) => a * b);
  return Float32Array.from({ length: count }, (_, i) => 3 * Math.sin(phase + 1.7 * i + 1e-3 * i * i));
}

/** Checks a chain along `dim` on the current backend, and gives its plan. */
export async function planOfChain(name: string, shape: number[], dim = -1) {
  const chain = (x: sw.Tensor, y: sw.Tensor) => [CHAINS[name](x, y, dim)].flat();
  const [x, y] = [0, 1].map((phase) => sw.tensor(sample(shape, phase), { shape }));
  using compiled = sw.compile(chain);
  const results = await Promise.all(compiled(x, y).map((result) => result.data()));
  const [p, q] = [0, 1].map((phase) => sw.tensor(Float64Array.from(sample(shape, phase)), { shape, backend: "cpu" }));
  for (const [i, exact] of chain(p, q).entries()) {
    const want = Array.from(exact.dataSync(), Number);
    const scale = want.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
    const wrong = want.findIndex((value, cell) => !(Math.abs(Number(results[i][cell]) - value) <= 1e-5 * scale));
    expect(wrong, `the first wrong cell of result ${i} of ${name} over ${shape}`).toBe(-1);
  }
  const { kernels, temporaryBytes } = compiled.explain(x, y);
  return { kinds: kernels.map(({ kind }) => kind), temporaryBytes };
}

export const ONE_ROW_KERNEL = { kinds: ["row"], temporaryBytes: 0 };

/** What holds on every backend that has row kernels. */
export function describeRows() {
  it("gives NaN for a row with one or with no finite peak, and leaves the others alone", async () => {
    const rows = [
      [1, NaN, 2],
      [-Infinity, -Infinity, -Infinity],
      [-Infinity, 1e30, 1e30],
      [0, Infinity, 0],
    ];
    const x = sw.tensor(rows).repeat([1, 16]);
    const result = await sw
      .compile((x: sw.Tensor) => x.softmax(1))(x)
      .narrow(1, 0, 3)
      .toArrayAsync();
    expect(result).toEqual([Array(3).fill(NaN), Array(3).fill(NaN), [0, 1 / 32, 1 / 32], Array(3).fill(NaN)]);
  });

  it("scales rows whose squares would overflow or underflow", async () => {
    const x = sw
      .tensor([[1e30], [1], [1e-30]])
      .expand([3, 64])
      .contiguous();
    const unit = sw.compile((x: sw.Tensor) => x.div(x.norm(1, KEEP)));
    expect(unit.explain(x).kernels.map(({ kind }) => kind)).toEqual(["row"]);
    for (const value of await unit(x).data()) expect(value).toBeCloseTo(1 / 8, 6);
  });

  it("works in place, and updates a statistic of each row apart", async () => {
    const center = (x: sw.Tensor, running: sw.Tensor) => {
      const peak = x.amax(1, KEEP);
      x.sub_(peak).add_(running);
      running.add_(peak);
    };
    const [x, running] = [sw.arange(9000).view([3, 3000]), sw.ones([3, 1])].map((each) => each.astype("float32"));
    const compiled = sw.compile(center);
    expect(compiled.explain(x, running).kernels.map(({ kind }) => kind)).toEqual(["row", "map"]);
    compiled(x, running);
    expect(await x.data()).toEqual(Float32Array.from({ length: 9000 }, (_, i) => (i % 3000) - 2998));
    expect(await running.flatten().toArrayAsync()).toEqual([3000, 6000, 9000]);
  });

  it.each([
    ["float16", 37],
    ["int8", 1000],
  ] as const)("rounds each %s step as the steps do apart", async (dtype, length) => {
    const steps = (x: sw.Tensor) => [x.mul(3).sub(x.amax(1, KEEP)), x.amin(1), x.lt(x.amax(1, KEEP))];
    const x = sw
      .tensor(sample([9, length], 0), { shape: [9, length] })
      .mul(30)
      .astype(dtype);
    const compiled = sw.compile(steps);
    const [got, want] = [compiled, steps].map((run) => Promise.all(run(x).map((result) => result.data())));
    expect(await got).toEqual(await want);
    expect(compiled.explain(x).kernels).toHaveLength(1);
  });
}

/** The greatest relative error of a compiled sum of `length` tenths, over `rows` rows, that a map then reads. */
export async function driftOf(rows: number, length: number) {
  const x = sw.full([length], 0.1).expand([rows, length]);
  const shares = sw.compile((x: sw.Tensor, y: sw.Tensor) => x.sum(1).div(y));
  const exact = sw.full([rows], length * Math.fround(0.1));
  expect(shares.explain(x, exact).kernels.map(({ kind }) => kind)).toEqual(["row"]);
  return Math.max(...Array.from(await shares(x, exact).data(), (share) => Math.abs(Number(share) - 1)));
}
