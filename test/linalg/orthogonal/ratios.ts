// Hard matrices, and the ratios by which LAPACK's tests judge a factorization: an error, over the size times epsilon.

import { expect } from "vitest";
import type { Tensor } from "../../../src/index.js";
import * as sw from "../../../src/index.js";
import { eigh, eigvalsh, qr, svd, svdvals } from "../../../src/linalg/index.js";

export type Float = "float32" | "float64";

/** LAPACK passes ratios below 30 for QR, and below 50 for the others. */
const THRESHOLD = 30;
const EXACT = { dtype: "float64", backend: "wasm" } as const;

const epsilonOf = (dtype: sw.DType) => (dtype === "float64" || dtype === "complex128" ? 2 ** -53 : 2 ** -24);
const noise = (shape: number[], seed: number) => sw.randn(shape, { seed, ...EXACT });
const ramp = (n: number) => sw.linspace(0, 1, n, EXACT);
const decay = (n: number, least: number) => ramp(n).mul(Math.log(least)).exp();

/** `x` with its rows mixed by three reflectors, which owe nothing to the code under test. */
function mixed(x: Tensor) {
  for (const seed of [11, 12, 13]) {
    const v = noise([x.size(0), 1], seed);
    x = x.sub(v.matmul(v.mT.matmul(x)).mul(2).div(v.square().sum()));
  }
  return x;
}

/** A matrix with these singular values. If square, it is symmetric, and they are its eigenvalues. */
const withValues = (m: number, n: number, values: (k: number) => Tensor) =>
  mixed(mixed(sw.diagEmbed(values(Math.min(m, n))).pad([0, Math.max(n - m, 0), 0, Math.max(m - n, 0)])).mT).mT;

/** Each gives a float64 matrix of `[m, n]` that is hard for `dtype`. */
export const KINDS: Record<string, (m: number, n: number, dtype: Float) => Tensor> = {
  random: (m, n) => noise([m, n], m + n),
  "geometric values": (m, n, dtype) => withValues(m, n, (k) => decay(k, epsilonOf(dtype))),
  clustered: (m, n, dtype) =>
    withValues(m, n, (k) =>
      noise([k], 3)
        .mul(4 * epsilonOf(dtype))
        .add(ramp(k).mul(2).round())
        .add(1),
    ),
  "graded down": (m, n) => noise([m, n], 4).mul(decay(m, 1e-15).unsqueeze(1)).mul(decay(n, 1e-15)),
  "graded up": (m, n) => KINDS["graded down"](m, n, "float64").flip([0, 1]),
  "low rank": (m, n) =>
    withValues(m, n, (k) =>
      ramp(k)
        .lt(0.3)
        .mul(noise([k], 5)),
    ),
  ones: (m, n) => sw.ones([m, n], EXACT),
  zeros: (m, n) => sw.zeros([m, n], EXACT),
  sparse: (m, n) => noise([m, n], 6).mul(noise([m, n], 7).gt(1.5)),
  "nilpotent band": (m, n) => noise([m, n], 8).triu({ diagonal: 1 }).tril({ diagonal: 1 }).flip([0, 1]),
  huge: (m, n, dtype) => noise([m, n], 9).mul((dtype === "float64" ? 1e306 : 1e36) / (m + n)),
  tiny: (m, n, dtype) => noise([m, n], 10).mul(dtype === "float64" ? 1e-300 : 1e-30),
};

/** A batch with a matrix of each of `kinds`, on the present backend. */
export function batchOf(kinds: string[], m: number, n: number, dtype: Float): Tensor {
  const all = sw.stack(kinds.map((kind) => KINDS[kind](m, n, dtype)));
  return sw.tensor(all.dataSync(), { shape: all.shape, dtype });
}

/** `x` on `wasm`, with the precision of `float64`. */
export const exact = async (x: Tensor) => (await x.to("wasm")).astype(x.isComplex() ? "complex128" : "float64");
export const oneNorm = (x: Tensor) => x.abs().sum(-2).amax(-1);

/** Checks the ratio of each matrix in a batch, and so fails on NaN too. */
export function expectSmall(what: string, a: Tensor, errors: Tensor) {
  const ratios = errors.div(Math.max(a.size(-2), a.size(-1)) * epsilonOf(a.dtype)).dataSync();
  for (const [item, ratio] of ratios.entries()) {
    expect(ratio, `${what} of item ${item} of ${a.dtype} [${a.shape}]`).toBeLessThan(THRESHOLD);
  }
}

function expectProduct(a: Tensor, want: Tensor, got: Tensor) {
  expectSmall("the residual", a, oneNorm(got.sub(want)).div(oneNorm(want).maximum(Number.MIN_VALUE)));
}

function expectOrthonormal(a: Tensor, q: Tensor) {
  expectSmall("the orthogonality", a, oneNorm(q.mH.matmul(q).sub(sw.eye(q.size(-1), EXACT))));
}

/** `values` must be sorted, and agree with those that were found `alone`. */
function expectValues(a: Tensor, values: Tensor, alone: Tensor, descending: boolean) {
  expect(values.toArray()).toEqual(values.sort(-1, { descending }).values.toArray());
  expectSmall("the values", a, values.sub(alone).abs().amax(-1).div(values.abs().amax(-1).maximum(Number.MIN_VALUE)));
}

export async function checkQr(a: Tensor, mode: "reduced" | "complete" = "reduced") {
  const { Q, R } = qr(a, { mode });
  const [want, q, r, alone] = await Promise.all([a, Q, R, qr(a, { mode: "r" }).R].map(exact));
  expect(r.tril({ diagonal: -1 }).any().item()).toBe(false);
  expect(r.narrow(-2, 0, alone.size(-2)).eq(alone).all().item()).toBe(true);
  expectProduct(a, want, q.matmul(r));
  expectOrthonormal(a, q);
}

export async function checkEigh(a: Tensor) {
  const { eigenvalues, eigenvectors } = eigh(a);
  const [given, values, v, alone] = await Promise.all([a, eigenvalues, eigenvectors, eigvalsh(a)].map(exact));
  const below = given.tril({ diagonal: -1 });
  expectProduct(a, below.add(below.mH).add(given.real().tril().triu()), v.mul(values.unsqueeze(-2)).matmul(v.mH));
  expectOrthonormal(a, v);
  expectValues(a, values, alone, false);
}

export async function checkSvd(a: Tensor, fullMatrices = false) {
  const { U, S, Vh } = svd(a, { fullMatrices });
  const [want, u, values, vh, alone] = await Promise.all([a, U, S, Vh, svdvals(a)].map(exact));
  const k = values.size(-1);
  expectProduct(
    a,
    want,
    u
      .narrow(-1, 0, k)
      .mul(values.unsqueeze(-2))
      .matmul(vh.narrow(-2, 0, k)),
  );
  expectOrthonormal(a, u);
  expectOrthonormal(a, vh.mT);
  expectValues(a, values, alone, true);
  expect(values.ge(0).all().item()).toBe(true);
}
