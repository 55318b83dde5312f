// The solvers on views, under every transform, and against finite differences.

import { describe, it } from "vitest";
import type { Tensor } from "../../src/index.js";
import * as sw from "../../src/index.js";
import * as la from "../../src/linalg/index.js";
import { operationTests } from "../../src/testing/index.js";
import { expectDerivatives } from "./derivatives.js";

const noise = (...shape: number[]) => sw.randn(shape, { seed: shape.length });
/** Well conditioned, with a clear pivot off the diagonal of each column. */
function regular(...shape: number[]) {
  const [m, n] = shape.slice(-2);
  return noise(...shape)
    .div(2 * n)
    .add(sw.eye(m, n).roll([1], [0]));
}
const dominant = (...shape: number[]) => regular(...shape).roll([-1], [-2]);
const squares =
  (make = regular) =>
  () => [[make(3, 3)], [make(2, 10, 10)], [make(2, 0, 0)]];
const systems =
  (make = regular) =>
  () => [
    [make(3, 3), noise(3, 2)],
    [make(2, 1, 10, 10), noise(3, 10, 1)],
    [make(2, 2), noise(2, 0)],
  ];
const factored = (a: Tensor, b: Tensor) => {
  const { LU, pivots } = la.luFactor(a);
  return [la.luSolve(LU, pivots, b), la.luSolve(LU, pivots, b, { adjoint: true })];
};
const triangular = (a: Tensor, b: Tensor) => [
  la.solveTriangular(a, b, { upper: true }),
  la.solveTriangular(a, b.mT, { upper: false, left: false, unitriangular: true }),
];

const TRIALS: Record<string, [(...inputs: Tensor[]) => unknown, () => Tensor[][]]> = {
  solve: [la.solve, systems()],
  "solve by stored factors": [la.solve, () => [[regular(2, 2), noise(2, 9)]]],
  solveTriangular: [triangular, systems(dominant)],
  luSolve: [factored, systems()],
  cholesky: [(a) => la.cholesky(a.add(a.mT)), squares(dominant)],
  choleskySolve: [(a, b) => la.choleskySolve(b, a.triu(), { upper: true }), systems(dominant)],
  inv: [la.inv, squares()],
  det: [la.det, squares()],
  slogdet: [la.slogdet, squares()],
  "lu of a square": [la.lu, squares()],
  "lu of a tall matrix": [la.lu, () => [[regular(4, 2)], [regular(2, 11, 9)]]],
  "lu of a wide matrix": [la.lu, () => [[regular(2, 4)], [regular(2, 9, 11)]]],
  matrixPower: [(a) => [-3, 0, 1, 6].map((n) => la.matrixPower(a, n)), squares()],
  matrixExp: [(a) => la.matrixExp(a.mul(3)), squares()],
};

describe.each(Object.entries(TRIALS))("%s", (_, [fn, samples]) => {
  for (const { name, run } of operationTests(fn, { samples, backends: ["wasm"] })) {
    if (name.startsWith("wasm")) it(name, run);
  }

  it("has the first two derivatives of finite differences", async () =>
    expectDerivatives(fn, await Promise.all(samples()[0].map((x) => x.to("cpu")))));
});

describe("higher derivatives of a determinant", () => {
  it.each([0, 1, 2, 3])("hold at rank %i of 4, up to the third", (rank) => {
    const a = noise(4, 4)
      .round()
      .narrow(1, 0, rank)
      .mm(regular(4, 4).mul(8).round().narrow(0, 0, rank));
    expectDerivatives(la.det, [a], 3);
  });

  it("hold for a large matrix", () => expectDerivatives(la.det, [regular(40, 40)]));
});
