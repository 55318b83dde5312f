// Matrices that are hard for `eig`, and the checks of what it gives.

import { expect } from "vitest";
import type { Tensor } from "../../src/index.js";
import * as sw from "../../src/index.js";
import { eig, eigvals } from "../../src/linalg/index.js";
import type { Float } from "./orthogonal/ratios.js";
import { exact, expectSmall, KINDS, oneNorm } from "./orthogonal/ratios.js";
import { noise } from "./systems.js";

const EXACT = { dtype: "float64", backend: "wasm" } as const;
const eye = (n: number) => sw.eye(n, EXACT);
const spread = (shape: number[], seed: number) => noise(shape, seed).mul(12).exp2();

/** Each gives a float64 matrix of side `n`. */
export const UNSYMMETRIC: Record<string, (n: number, dtype: Float) => Tensor> = {
  ...Object.fromEntries(Object.entries(KINDS).map(([name, make]) => [name, (n, dtype) => make(n, n, dtype)])),
  // The usual shifts leave this as it is, step after step.
  cycle: (n) => eye(n).roll([1], [0]),
  "Jordan block": (n) => eye(n).roll([1], [1]).triu({ diagonal: 1 }).add(eye(n).mul(3)),
  "repeated pairs"(n) {
    const turns = sw
      .arange(n, EXACT)
      .remainder(2)
      .mul(eye(n).roll([1], [1]).triu({ diagonal: 1 }));
    return turns.sub(turns.mT).add(noise([n, n]).triu({ diagonal: 2 }));
  },
  skew: (n) =>
    noise([n, n])
      .round()
      .sub(noise([n, n]).round().mT),
  // Balancing spoils some of the vectors of these three.
  "badly scaled rows": (n) => noise([n, n]).mul(spread([n, 1], 2)),
  "badly scaled cells": (n) => noise([n, n]).mul(spread([n, n], 3)),
  "nearly nilpotent": (n) =>
    noise([n, n])
      .triu({ diagonal: 1 })
      .add(noise([n, n], 2).mul(1e-30)),
};

/** Checks each matrix of the batch `a` as LAPACK's tests do. */
export async function checkEig(a: Tensor) {
  const { eigenvalues, eigenvectors } = eig(a);
  const [given, values, v] = await Promise.all([a, eigenvalues, eigenvectors].map(exact));
  const residual = given.matmul(v).sub(v.mul(values.unsqueeze(-2)));
  expectSmall("the residual", a, oneNorm(residual).div(oneNorm(given).maximum(Number.MIN_VALUE)));
  expectSmall("the lengths", a, v.norm(-2).sub(1).abs().amax(-1));
  expectSmall("the greatest cells", a, v.abs().amax(-2).sub(v.real().amax(-2)).amax(-1));
  const [next, isFirst] = [values.roll([-1], [-1]), values.imag().gt(0)];
  expect(isFirst.logicalAnd(next.ne(values.conj())).any().item(), "a pair is apart").toBe(false);
  expect(await eigvals(a).data()).toEqual(await eigenvalues.data());
}
