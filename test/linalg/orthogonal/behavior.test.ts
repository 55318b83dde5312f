// What users see of the functions that rest on QR, eigh and the SVD: values, forms of a call, gradients and refusals.

import { beforeAll, describe, expect, it } from "vitest";
import type { Tensor } from "../../../src/index.js";
import * as sw from "../../../src/index.js";
import {
  cond,
  eigh,
  eigvalsh,
  lstsq,
  matrixNorm,
  matrixRank,
  pinv,
  qr,
  svd,
  svdvals,
} from "../../../src/linalg/index.js";
import * as plugin from "../../../src/plugin.js";
import { operationTests } from "../../../src/testing/index.js";
import { memoryPlugin } from "../../support/memory-plugin.mjs";
import { expectDerivatives } from "../derivatives.js";

sw.registerBackend(memoryPlugin(plugin));
beforeAll(() => sw.setBackend("wasm"));

const noise = (shape: number[], seed = 1) => sw.randn(shape, { seed, dtype: "float64" });
const matrix = (rows: number[][]) => sw.tensor(rows, { dtype: "float64" });
const ofRank = (m: number, n: number, rank: number) => noise([m, rank], 2).matmul(noise([rank, n], 3));
const symmetric = (a: Tensor) => a.add(a.mT);

function expectClose(got: Tensor, want: Tensor, atol = 1e-10) {
  expect(got.shape).toEqual(want.shape);
  expect(got.sub(want).abs().amax().item()).toBeLessThanOrEqual(atol);
}

/** Each `x[:, j]·y[:, j]ᵀ` for the first `k` columns, which does not depend on their common sign. */
const dyads = (x: Tensor, y: Tensor, k: number) =>
  x
    .narrow(-1, 0, k)
    .unsqueeze(-2)
    .mul(y.narrow(-1, 0, k).unsqueeze(-3));
/** The projector on the columns after the first `k`, which does not depend on their basis. */
const beyond = (x: Tensor, k: number) => x.index("...", `${k}:`).matmul(x.index("...", `${k}:`).mT);

const FACTORS: Record<string, (a: Tensor) => Tensor[]> = {
  qr: (a) => Object.values(qr(a)),
  "qr with only Q or R": (a) => [qr(a).Q, qr(a, { mode: "r" }).R],
  "complete qr"(a) {
    const [{ Q, R }, k] = [qr(a, { mode: "complete" }), Math.min(a.size(-2), a.size(-1))];
    return [Q.narrow(-1, 0, k), beyond(Q, k), R];
  },
  eigh(a) {
    const { eigenvalues, eigenvectors: v } = eigh(a.matmul(a.mT).sin());
    return [eigenvalues, dyads(v, v, v.size(-1))];
  },
  svd(a) {
    const { U, S, Vh } = svd(a, { fullMatrices: false });
    return [S, dyads(U, Vh.mT, S.size(-1))];
  },
  "full svd"(a) {
    const { U, S, Vh } = svd(a);
    return [dyads(U, U, S.size(-1)), beyond(U, S.size(-1)), beyond(Vh.mT, S.size(-1))];
  },
  "values alone": (a) => [svdvals(a), eigvalsh(a.matmul(a.mT)), matrixNorm(a, { ord: "nuc" }), cond(a)],
  pinv: (a) => [pinv(a)],
  lstsq(a) {
    const { solution, residuals } = lstsq(a, a.sin().narrow(-1, 0, 2));
    // The residuals of a wide matrix are only rounding errors, which cannot be compared by themselves.
    return [solution, residuals.add(solution.sum(-2))];
  },
};

describe.each(["qr", "eigh", "svd", "lstsq"])("%s", (name) => {
  const samples = () => [[noise([3, 2])], [noise([2, 1, 9, 10])]];
  const options = { samples, backends: ["memory-only"], native: ["wasm"], tolerance: 1e-9 };
  // A backend without kernels only adds a trip to wasm, and derivatives are checked below.
  for (const test of operationTests(FACTORS[name], options)) {
    if (/^wasm|^memory-only: values/.test(test.name)) it(test.name, test.run);
  }
});

describe.each(Object.entries(FACTORS))("the first two derivatives of %s", (_, fn) => {
  it.each([
    [3, 3],
    [2, 4],
    [5, 2],
  ])("are those of finite differences on %i × %i", (...shape) => expectDerivatives(fn, [noise(shape)]));
});

describe("gradients where values repeat or vanish", () => {
  const identity = () => sw.eye(3, { dtype: "float64" });

  it("are finite and right when only the values are used", () => {
    const squares = [eigvalsh, svdvals, (a) => eigh(a).eigenvalues, (a) => svd(a).S];
    for (const values of squares) expectClose(sw.grad((a) => values(a).square().sum())(identity()), identity().mul(2));
    const low = ofRank(5, 4, 2);
    expectClose(sw.grad((a) => svdvals(a).square().sum())(low), low.mul(2));
  });

  it("are right for pinv and lstsq, which do not depend on the basis", () => {
    expect(sw.gradcheck((a) => pinv(a), [identity()])).toBe(true);
    expect(sw.gradcheck((a, b) => lstsq(a, b).solution, [identity(), noise([3, 2])])).toBe(true);
  });

  it("follow the matrices of one rank", () => {
    const factors = [noise([4, 2], 2), noise([2, 3], 3)];
    expect(sw.gradcheck((x, y) => pinv(x.matmul(y)), factors)).toBe(true);
    expect(sw.gradcheck((x, y, b) => lstsq(x.matmul(y), b).solution, [...factors, noise([4])])).toBe(true);
  });

  it("are NaN, and never a wrong number, through vectors that have no derivative", () => {
    const squareRoot = (a: Tensor) => {
      const { eigenvalues, eigenvectors } = eigh(a);
      return eigenvectors.mul(eigenvalues.sqrt()).matmul(eigenvectors.mT).sum();
    };
    expect(sw.grad(squareRoot)(identity()).isnan().any().item()).toBe(true);
  });
});

describe("eigh", () => {
  it.each([3, 12])("reads one triangle of %i rows", (n) => {
    const a = symmetric(noise([n, n]));
    const lower = a.add(sw.full([n, n], NaN).triu({ diagonal: 1 }));
    expectClose(eigh(lower).eigenvalues, eigvalsh(a));
    expectClose(eigvalsh(lower.mT, { UPLO: "U" }), eigvalsh(a));
  });

  it("finds the known spectrum of the second difference", () => {
    const [n, options] = [50, { dtype: "float64" } as const];
    const a = sw
      .eye(n, options)
      .mul(2)
      .sub(sw.ones([n - 1], options).diag({ diagonal: -1 }));
    const angles = sw
      .arange(n, options)
      .add(1)
      .mul(Math.PI / (n + 1));
    expectClose(eigvalsh(a), angles.cos().mul(-2).add(2), 1e-14);
  });
});

describe("pinv, lstsq and matrixRank", () => {
  const shapes = [
    [6, 4, 4],
    [4, 6, 4],
    [7, 5, 2],
    [30, 45, 11],
    [45, 30, 29],
    [5, 3, 0],
  ];

  it.each(shapes)("meet Penrose's conditions on %i × %i of rank %i", (m, n, rank) => {
    const [a, b] = [ofRank(m, n, rank), noise([m, 2])];
    const p = pinv(a);
    expectClose(a.matmul(p).matmul(a), a);
    expectClose(p.matmul(a).matmul(p), p);
    for (const projector of [a.matmul(p), p.matmul(a)]) expectClose(projector, projector.mT);
    const found = lstsq(a, b);
    expectClose(found.solution, p.matmul(b));
    expectClose(found.residuals, a.matmul(p).matmul(b).sub(b).square().sum(0));
    expect([found.rank.item(), matrixRank(a).item()].map(Number)).toEqual([rank, rank]);
  });

  it("keep digits that the normal equations would lose", () => {
    const [x, degrees] = [sw.linspace(0, 1, 40, { dtype: "float64" }), sw.arange(12, { dtype: "float64" })];
    const powers = x.unsqueeze(1).pow(degrees);
    expectClose(lstsq(powers, powers.sum(1)).solution, sw.onesLike(degrees), 1e-6);
  });

  it.each([2 ** 127, 2 ** -126])("work on cells of %d, whose singular values leave the range", (size) => {
    const [low, regular] = [
      sw.ones([12, 12]),
      sw.tensor([
        [1.5, 1.5],
        [-1.5, 1.5],
      ]),
    ];
    expect(Number(matrixRank(low.mul(size)).item())).toBe(1);
    expect(Number(matrixRank(regular.mul(size), { atol: size }).item())).toBe(2);
    expectClose(lstsq(low.mul(size), sw.full([12], size)).solution, sw.full([12], 1 / 12), 1e-6);
    expectClose(pinv(regular.mul(size)).mul(size), regular.mT.div(4.5), 1e-6);
    expect(cond(regular.mul(size)).item()).toBeCloseTo(1, 5);
  });

  it("drop only rounding errors, however many rows there are", () => {
    const [x, ones] = [sw.rand([100_000], { seed: 1 }).mul(500), sw.full([100_000], 0.1)];
    const { solution, rank } = lstsq(sw.stack([ones.mul(10), x], 1), x.mul(0.01).add(3));
    expectClose(solution, sw.tensor([3, 0.01]), 1e-3);
    expect([rank, matrixRank(sw.stack([ones, ones.mul(7), x], 1))].map((r) => Number(r.item()))).toEqual([2, 2]);
  });

  it("cut off where they are told to", () => {
    const a = matrix([
      [8, 0, 0],
      [0, 2, 0],
      [0, 0, 1e-30],
    ]);
    const ranks = [{}, { rtol: 0 }, { atol: 1e-40 }, { rtol: 0.5 }, { atol: 3, rtol: 0.1 }].map((o) =>
      matrixRank(a, o).item(),
    );
    expect(ranks.map(Number)).toEqual([2, 3, 3, 1, 1]);
    expect(pinv(a, { atol: 3 }).diagonal().toArray()).toEqual([0.125, 0, 0]);
    expect(lstsq(a, sw.ones([3]), { rcond: 0.5 }).solution.toArray()).toEqual([0.125, 0, 0]);
    expect(
      Number(
        matrixRank(
          matrix([
            [1, 9],
            [2, 4],
          ]),
          { hermitian: true },
        ).item(),
      ),
    ).toBe(1);
  });

  it("broadcast, and take batches of vectors", () => {
    const [a, b] = [noise([2, 1, 5, 3]), noise([4, 5, 2], 2)];
    expectClose(lstsq(a, b).solution, pinv(a).matmul(b));
    const vectors = noise([2, 1, 5], 3);
    expectClose(lstsq(a, vectors).solution, pinv(a).matmul(vectors.unsqueeze(-1)).squeeze(-1));
    const solution = (a: Tensor, b: Tensor) => lstsq(a, b).solution;
    expect(sw.gradcheck(solution, [noise([2, 1, 3, 2]), noise([2, 3, 1], 2)])).toBe(true);
  });

  it("pass NaN on, or refuse where the result is an integer", () => {
    const a = matrix([
      [1, NaN],
      [0, 1],
    ]);
    for (const result of [pinv(a), lstsq(a, sw.ones([2])).solution, cond(a)])
      expect(result.isnan().all().item()).toBe(true);
    expect(() => matrixRank(a)).toThrow("[matrixRank] the matrix has a cell that is NaN");
  });
});

describe("matrixNorm and cond", () => {
  const [a, inverse] = [
    () =>
      matrix([
        [3, 0],
        [-4, 5],
      ]),
    () =>
      matrix([
        [5, 0],
        [4, 3],
      ]).div(15),
  ];
  const NORMS = [
    ["fro", 50 ** 0.5],
    ["nuc", 80 ** 0.5],
    [2, 45 ** 0.5],
    [-2, 5 ** 0.5],
    [1, 7],
    [-1, 5],
    [Infinity, 9],
    [-Infinity, 3],
  ] as const;

  it.each(NORMS)("have the order %s", (ord, want) => {
    expect(matrixNorm(a(), { ord }).item()).toBeCloseTo(want, 12);
    expect(cond(a(), { p: ord }).item()).toBeCloseTo(want * matrixNorm(inverse(), { ord }).item(), 12);
    expect(
      cond(
        matrix([
          [1, 0],
          [0, 0],
        ]),
        { p: ord },
      ).item(),
    ).toBe(ord === -2 ? 0 : Infinity);
    expect(sw.gradcheck((x) => cond(x, { p: ord }), [noise([3, 3])])).toBe(true);
  });

  it("take any two dims, in either order", () => {
    const x = noise([2, 3, 4]);
    expectClose(matrixNorm(x, [2, 0], { ord: 1, keepdim: true }), x.abs().sum(2).amax(0).view([1, 3, 1]));
  });
});

describe("all of them", () => {
  it.each(["wasm", "cpu"])("take matrices and batches with no cells on %s", (backend) => {
    for (const [batch, m, n] of [
      [2, 3, 0],
      [2, 0, 3],
      [2, 0, 0],
      [0, 3, 3],
    ]) {
      const a = sw.zeros([batch, m, n], { backend });
      const identities = (side: number) => sw.eye(side).expand([batch, side, side]).toArray();
      const { U, Vh } = svd(a);
      expect([U, Vh, qr(a, { mode: "complete" }).Q].map((x) => x.toArray())).toEqual([m, n, m].map(identities));
      expect(pinv(a).shape).toEqual([batch, n, m]);
      expect(lstsq(a, sw.ones([m], { backend })).solution.toArray()).toEqual(sw.zeros([batch, n]).toArray());
      for (const x of [matrixRank(a), matrixNorm(a, { ord: 2 }), cond(a)])
        expect(x.toArray().map(Number)).toEqual(Array(batch).fill(0));
      if (m === n) expect(eigh(a).eigenvectors.shape).toEqual(a.shape);
    }
  });

  it.each([
    ["float16", "float16"],
    ["bfloat16", "bfloat16"],
    ["int32", "float32"],
  ] as const)("compute %s and give %s", (from, to) => {
    const a = sw.tensor(
      [
        [2, 1],
        [1, 2],
      ],
      { dtype: from },
    );
    const results = [qr(a).R, eigh(a).eigenvectors, svd(a).U, pinv(a), lstsq(a, a).solution, cond(a), matrixNorm(a)];
    expect(results.map(({ dtype }) => dtype)).toEqual(results.map(() => to));
    expectClose(svdvals(a), sw.tensor([3, 1]), 1e-6);
  });

  it("refuse what they cannot do, and say what to give", () => {
    const wide = sw.ones([2, 3]);
    expect(() => qr(sw.ones([3]))).toThrow("[qr] a has shape [3]; give a matrix");
    expect(() => qr(wide, { mode: "raw" as never })).toThrow("[qr] mode must be one of");
    expect(() => eigh(wide)).toThrow("[eigh] a has shape [2, 3]; give a square matrix");
    expect(() => lstsq(wide, sw.ones([3]))).toThrow("[lstsq] a is [2, 3] and b is [3]; give b 2 rows");
    expect(() => lstsq(sw.ones([2, 2, 3]), sw.ones([3, 2, 1]))).toThrow("[lstsq]");
    expect(() => pinv(wide, { rtol: -1 })).toThrow("[pinv] rtol must be a number of at least 0");
    expect(() => pinv(wide, { hermitian: true })).toThrow("[pinv] a has shape [2, 3]");
    expect(() => cond(wide, { p: 1 })).toThrow("[cond] a has shape [2, 3]; give a square matrix");
    expect(() => matrixNorm(wide, { ord: 3 })).toThrow("[matrixNorm] ord must be");
    expect(() => matrixNorm(wide, [0, -2])).toThrow("[matrixNorm]");
  });
});
