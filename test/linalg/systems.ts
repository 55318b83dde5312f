// Seeded matrices, and the residual ratios by which LAPACK's own tests judge solvers and factorizations.

import { expect } from "vitest";
import type { Tensor } from "../../src/index.js";
import * as sw from "../../src/index.js";
import * as la from "../../src/linalg/index.js";
import type { Float } from "./orthogonal/ratios.js";
import { exact as back, oneNorm } from "./orthogonal/ratios.js";

/** LAPACK passes ratios up to 30. */
const WORST_RATIO = 10;

const onWasm = { dtype: "float64", backend: "wasm" } as const;

export const noise = (shape: number[], seed = 1): Tensor => sw.randn(shape, { seed, ...onWasm });
const eye = (n: number) => sw.eye(n, onWasm);
/** From 1 down to `least`, evenly in the exponent. */
const falling = (n: number, least: number) => sw.linspace(0, Math.log(least), n, onWasm).exp();

/** `diag(values)` between two reflections. */
function withSpectrum(values: Tensor, seeds: [number, number]) {
  const [left, right] = seeds.map((seed) => noise([values.numel], seed)).map((v) => v.div(v.norm()));
  const rows = sw.diag(values).sub(left.outer(left.mul(values)).mul(2));
  return rows.sub(rows.mv(right).outer(right).mul(2));
}

const spectra = (n: number) => ({
  graded: falling(n, 1e-4),
  clustered: sw.where(sw.arange(n, onWasm).remainder(3).eq(0), 1e-3, eye(n).diagonal()),
});

/** Regular matrices of side `n`. */
export const GENERAL: Record<string, (n: number) => Tensor> = {
  random: (n) => noise([n, n]),
  graded: (n) => withSpectrum(spectra(n).graded, [1, 2]).flip([0]),
  clustered: (n) => withSpectrum(spectra(n).clustered, [1, 2]).roll([1], [0]),
  "badly scaled": (n) =>
    noise([n, n])
      .mul(falling(n, 1e-12))
      .mul(falling(n, 1e-12).flip([0]).unsqueeze(1)),
};

const wishart = (n: number) =>
  noise([n, n])
    .mm(noise([n, n]).T)
    .div(n)
    .add(eye(n).mul(0.01));

/** Positive definite matrices of side `n`. */
export const DEFINITE: Record<string, (n: number) => Tensor> = {
  random: wishart,
  graded: (n) => withSpectrum(spectra(n).graded, [1, 1]),
  clustered: (n) => withSpectrum(spectra(n).clustered, [1, 1]),
  "badly scaled": (n) => wishart(n).mul(falling(n, 1e-12).outer(falling(n, 1e-12))),
};

/** Runs the functions on one backend in one dtype, and checks them in `float64` on `wasm`. */
export function checksOn(backend: string, dtype: Float) {
  const epsilon = dtype === "float32" ? 2 ** -24 : 2 ** -53;
  const there = (x: Tensor): Tensor =>
    x.isComplex()
      ? sw.complex(there(x.real()), there(x.imag()))
      : sw.tensor(x.astype(dtype).dataSync(), { shape: x.shape, backend });

  /** Expects `residual` to be within a few roundings of the product of the norms of `factors`, in every item. */
  function expectSmall(what: string, residual: Tensor, ...factors: Tensor[]) {
    const side = Math.max(...factors[0].shape.slice(-2));
    const ratios = factors.reduce((ratio, factor) => ratio.div(oneNorm(factor)), oneNorm(residual));
    const worst = Number(ratios.amax().item()) / side / epsilon;
    expect(worst, `${what} of [${factors[0].shape}]`).toBeLessThan(WORST_RATIO);
  }

  async function expectSolves(what: string, a: Tensor, solve: (b: Tensor) => Tensor, columns: number) {
    const [re, im] = [3, 4].map((seed) => noise([...a.shape.slice(0, -1), columns], seed));
    const b = there(a.isComplex() ? sw.complex(re, im) : re);
    const x = await back(solve(b));
    expectSmall(what, a.matmul(x).sub(await back(b)), a, x);
  }

  async function lu(matrix: Tensor) {
    const factors = la.lu(there(matrix));
    const [a, P, L, U] = await Promise.all([there(matrix), factors.P, factors.L, factors.U].map(back));
    expectSmall("lu", P.matmul(L.matmul(U)).sub(a), a);
    // A complex pivot is chosen by the sum of its parts' sizes.
    expect(L.abs().amax().item()).toBeLessThanOrEqual(L.isComplex() ? Math.SQRT2 : 1);
  }

  async function general(matrix: Tensor, columns: number) {
    const given = there(matrix);
    const a = await back(given);
    await lu(matrix);
    await expectSolves("solve", a, (b) => la.solve(given, b), columns);
    const { LU, pivots } = la.luFactor(given);
    await expectSolves("luSolve", a.mH, (b) => la.luSolve(LU, pivots, b, { adjoint: true }), columns);
    const inverse = await back(la.inv(given));
    expectSmall("inv", a.matmul(inverse).sub(eye(a.size(-1))), a, inverse);
  }

  async function definite(matrix: Tensor, columns: number, upper = false) {
    const symmetric = matrix.add(matrix.mH).div(2);
    const a = await back(there(symmetric));
    const unread = upper ? sw.onesLike(a.real()).tril({ diagonal: -1 }) : sw.onesLike(a.real()).triu({ diagonal: 1 });
    const spoiled = (x: Tensor) => there(x.maskedFill(unread.eq(1), NaN));
    const factor = await back(la.cholesky(spoiled(a), { upper }));
    expectSmall("cholesky", (upper ? factor.mH.matmul(factor) : factor.matmul(factor.mH)).sub(a), a);
    expect(factor.mul(unread).abs().amax().item()).toBe(0);
    await expectSolves("choleskySolve", a, (b) => la.choleskySolve(b, spoiled(factor), { upper }), columns);
    await expectSolves("solveTriangular", factor, (b) => la.solveTriangular(spoiled(factor), b, { upper }), columns);
  }

  return { lu, general, definite, there, back };
}
