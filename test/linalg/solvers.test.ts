// The solvers on each backend: their residuals, the ends of the range, and their faults.

import { beforeAll, describe, expect, it } from "vitest";
import type { Tensor } from "../../src/index.js";
import * as sw from "../../src/index.js";
import * as la from "../../src/linalg/index.js";
import { WASM_PANELS } from "../../src/linalg/panels/wasm.js";
import { GPU_PANELS } from "../../src/linalg/panels/webgpu.js";
import { expectRefusal } from "../support/refusal.js";
import { describeOn } from "../webgpu/drivers.js";
import type { Float } from "./orthogonal/ratios.js";
import { checksOn, DEFINITE, GENERAL, noise } from "./systems.js";

const around = (...edges: number[]) => [...new Set(edges.flatMap((edge) => [edge - 1, edge, edge + 1]))];

function solverTests(backend: string, dtype: Float, sides: number[], largest: number) {
  const { lu, general, definite, there, back } = checksOn(backend, dtype);
  const matrix = (rows: number[] | number[][]) => sw.tensor(rows, { dtype, backend });
  const tolerance = dtype === "float32" ? 2e-5 : 1e-12;
  async function expectNear(got: Tensor, wanted: Tensor, slack = 1) {
    const [values, exact] = [await back(got), await back(wanted)];
    expect(values.shape).toEqual(exact.shape);
    expect(values.sub(exact).abs().amax().item()).toBeLessThanOrEqual(slack * tolerance * +exact.abs().amax().item());
  }
  async function expectFault(compute: () => Tensor, message: string) {
    await expect(async () => compute().data()).rejects.toThrow(message);
    if (backend === "webgpu") await expect(sw.synchronize()).rejects.toThrow(message);
  }
  /** Well conditioned, and in need of swaps. */
  const regular = (n: number) =>
    noise([n, n])
      .div(4 * Math.sqrt(n))
      .add(sw.eye(n, { backend: "wasm" }).roll([1], [0]));

  it.each(Object.keys(GENERAL))("has small residuals on %s matrices, around the edges", async (kind) => {
    for (const [i, n] of sides.entries()) {
      if (kind !== "random" && i % 3 !== Object.keys(GENERAL).indexOf(kind) - 1) continue;
      const columns = [1, 3, 8, 9, 21][i % 5];
      await general(GENERAL[kind](n), columns);
      await definite(DEFINITE[kind](n), columns, i % 2 === 1);
    }
  });

  it(`has small residuals at ${largest}`, async () => {
    await general(GENERAL.random(largest), 300);
    await definite(DEFINITE.graded(largest), 2);
  });

  it("factors tall, wide and rank-deficient matrices", async () => {
    for (const n of sides.filter((n, i) => n < 140 && i % 2 === 0)) {
      for (const shape of [
        [n, 5],
        [3, n],
        [n, n + 10],
        [n + 10, n],
      ])
        await lu(noise(shape));
      await lu(noise([n, 2]).mm(noise([2, n], 2)));
      await lu(
        noise([n, n])
          .triu({ diagonal: 1 })
          .add(n === 1 ? 1 : 0),
      );
    }
  });

  it("keeps the items of a batch apart", async () => {
    for (const shape of [
      [1003, 3, 3],
      [3, 3, 8, 8],
      [37, 11, 11],
      [2, 2, 70, 70],
    ]) {
      const a = noise(shape);
      await general(a, 2);
      await definite(a.matmul(a.mT).add(sw.eye(a.size(-1), { backend: "wasm" })), 2);
    }
  });

  it("solves for a batch of vectors that share a matrix", async () => {
    const [a, x] = [regular(40), noise([13, 40, 1])];
    await expectNear(la.solve(there(a), there(a.matmul(x))), x);
  });

  it.each([2, 20])("works at both ends of the range, at side %i", async (n) => {
    const top = dtype === "float32" ? 127 : 1023;
    // Its elimination doubles the last column, past the greatest number.
    const growing = sw.eye(n, { dtype: "float64", backend: "wasm" });
    growing
      .narrow(0, 0, 2)
      .narrow(1, 0, 2)
      .copy_(
        sw.tensor(
          [
            [1, 1],
            [-1, 1],
          ],
          { backend: "wasm" },
        ),
      );
    const x = noise([n]).div(8);
    await expectNear(la.solve(there(growing.mul(2 ** top)), there(growing.mv(x).mul(2 ** top))), x);
    await expectNear(
      la.slogdet(there(growing.mul(2 ** top))).logabsdet,
      x
        .sum()
        .mul(0)
        .add((n * top + 1) * Math.LN2),
    );

    const a = regular(n);
    // The rows that give the first pivots are huge, and the others tiny.
    const exponents = Array.from({ length: n }, (_, i) => (i > 0 && i <= n / 2 ? top - 25 : 25 - top));
    const apart = sw.tensor(exponents, { dtype: "float64", backend: "wasm" }).exp2();
    const scaled = a.mul(apart.unsqueeze(1));
    await expectNear(la.solve(there(scaled), there(scaled.mv(x))), x);
    await expectNear(la.solve(there(scaled.T), there(a.T.mv(x))).mul(there(apart)), x);
    for (const each of [scaled, scaled.T]) await expectNear(la.det(there(each)), la.det(a));
    for (const factor of [2 ** (top - 21), 2 ** (21 - top)]) {
      await expectNear(la.inv(there(a.mul(factor))), la.inv(a).div(factor));
      await expectNear(la.cholesky(there(a.mm(a.T).mul(factor))), la.cholesky(a.mm(a.T)).mul(Math.sqrt(factor)));
    }
  });

  it.each([3, 70])("says that a matrix of side %i is singular or indefinite", async (n) => {
    const [good, b] = [sw.eye(n, { dtype, backend }), there(noise([n, 2]))];
    const bad = good.clone();
    bad.select(0, n - 2).fill_(0);
    const batch = sw.stack([good, good, good, good, bad]);
    const singular = "the matrix is singular";
    await expectFault(() => la.solve(batch, b), `[solve] ${singular}`);
    await expectFault(() => la.solve(sw.onesLike(good).mul(3), b), `[solve] ${singular}`);
    await expectFault(() => la.inv(batch), `[inv] ${singular}`);
    await expectFault(() => la.luFactor(batch).LU, `[luFactor] ${singular}`);
    await expectFault(() => la.matrixPower(batch, -2), `[matrixPower] ${singular}`);
    await expectFault(() => la.solveTriangular(batch, b, { upper: true }), `[solveTriangular] ${singular}`);
    await expectFault(() => la.choleskySolve(b, batch), `[choleskySolve] ${singular}`);
    for (const a of [batch, good.neg(), good.mul(NaN)])
      await expectFault(() => la.cholesky(a), "[cholesky] the matrix is not positive definite");
    for (const pivot of [0, n + 1, -(2 ** 31)]) {
      const pivots = sw.full([n], pivot, { dtype: "int32", backend });
      await expectFault(() => la.luSolve(good, pivots, b), "[luSolve] a pivot names no row");
    }
    const { sign, logabsdet } = la.slogdet(bad);
    expect([...(await sw.stack([la.det(bad), sign, logabsdet]).data())]).toEqual([0, 0, -Infinity]);
  });

  it.each([3, 70])("passes NaN on at side %i", async (n) => {
    const a = there(regular(n));
    a.select(1, 1).fill_(NaN);
    for (const result of [la.det(a), la.solve(a, there(noise([n]))), la.inv(a), la.matrixExp(a)])
      expect((await result.data()).some(Number.isNaN)).toBe(true);
  });

  it("has the cofactors as the gradient of a determinant, at any rank", async () => {
    const minorsOf = (a: Tensor) => {
      const n = a.size(0);
      const isCrossed = sw.eye(n, { backend: "wasm" }).eq(1);
      const [rows, columns] = [isCrossed.view([n, 1, n, 1]), isCrossed.view([1, n, 1, n])];
      return la.det(sw.where(rows.logicalOr(columns), rows.logicalAnd(columns).astype("float64"), a));
    };
    const whole = (shape: number[], seed: number) => noise(shape, seed).mul(2).round();
    const shift = (n: number) => sw.eye(n, { dtype: "float64", backend: "wasm" }).roll([1], [1]).triu({ diagonal: 1 });
    const zero = sw.zeros([1, 1], { dtype: "float64", backend: "wasm" });
    for (const a of [regular(9), whole([5, 4], 1).mm(whole([4, 5], 2)), shift(3), shift(11), zero])
      await expectNear(sw.grad(la.det)(there(a)), minorsOf(a), 10);
    expect(
      await sw
        .grad(la.det)(there(noise([3, 1]).mul(0).add(2).expand([3, 3])))
        .abs()
        .amax()
        .itemAsync(),
    ).toBe(0);
  });

  it("exponentiates matrices of very different norms in one batch", async () => {
    const angles = [0, 1e-3, 0.9, 7, 100];
    const turns = sw.stack(
      angles.map((t) =>
        matrix([
          [0, -t],
          [t, 0],
        ]),
      ),
    );
    const wanted = angles.map((t) => [
      [Math.cos(t), -Math.sin(t)],
      [Math.sin(t), Math.cos(t)],
    ]);
    await expectNear(la.matrixExp(turns), sw.tensor(wanted, { dtype, backend }));
    await expectNear(la.matrixExp(matrix([[-50]])), matrix([[Math.exp(-50)]]));
    await expectNear(la.matrixExp(matrix([[-1e30]])), matrix([[0]]));
    await expectNear(
      la.matrixExp(
        matrix([
          [0, 1e30],
          [0, 0],
        ]),
      ),
      matrix([
        [1, 1e30],
        [0, 1],
      ]),
    );
    // Halving this until its norm is 1 would lose the diagonal.
    await expectNear(
      la
        .matrixExp(
          matrix([
            [1, 1e8],
            [0, -1],
          ]),
        )
        .diagonal(),
      matrix([Math.E, 1 / Math.E]),
    );
    const a = there(noise([40, 40]).div(3));
    await expectNear(la.matrixExp(a).mm(la.matrixExp(a.neg())), sw.eye(40, { dtype, backend }), 5);
  });
}

describe.each(["float32", "float64"] as const)("%s", (dtype) => {
  const { triangle, cholesky, lu } = WASM_PANELS.sides;
  // The kernels differ by dtype, and the recursion over them does not. So the quicker dtype tries its later edges.
  const later = dtype === "float32" ? around(2 * cholesky, 256, triangle).slice(1) : [];
  const sides = [1, 2, ...around(4, 8, 12, 16, lu, cholesky, 2 * lu), ...later];
  describe("on wasm", () => solverTests("wasm", dtype, sides, dtype === "float32" ? 1000 : 400));
  describe("on cpu", () => solverTests("cpu", dtype, [1, 2, 9, 30], 60));
});

describeOn("lavapipe", "the solvers", () => {
  beforeAll(() => sw.setBackend("webgpu"));
  const side = GPU_PANELS.sides.lu;
  solverTests("webgpu", "float32", [1, 3, ...around(side), 2 * side + 1], 270);

  it("keeps the data on the device", async () => {
    const a = sw.eye(70);
    const all = [la.inv, la.det, la.lu, la.cholesky, la.matrixExp, sw.grad(la.det), (a: Tensor) => la.solve(a, a)];
    const { kernels } = await sw.profile(() => all.map((compute) => compute(a)));
    expect(kernels.length).toBeGreaterThan(all.length);
    expect(kernels.filter(({ fallback }) => fallback)).toEqual([]);
  });
});

describe("arguments", () => {
  beforeAll(() => sw.setBackend("wasm"));
  const ones = (...shape: number[]) => sw.ones(shape);

  it("refuses shapes that do not fit", () => {
    expectRefusal("solve", () => la.solve(ones(2, 3), ones(2)), "[2, 3]", "square");
    expectRefusal("solve", () => la.solve(sw.eye(2), ones(3)), "[2, 2]", "[3]");
    expectRefusal("solve", () => la.solve(sw.eye(2), ones()), "[2, 2]", "[]");
    expectRefusal("solve", () => la.solve(ones(2, 9, 9).triu(), ones(3, 9, 1)), "broadcast");
    expectRefusal("det", () => la.det(ones(3)), "[3]", "matrix");
    expectRefusal("solveTriangular", () => la.solveTriangular(sw.eye(2), ones(2, 2), {} as never), "upper");
    expectRefusal("choleskySolve", () => la.choleskySolve(ones(3, 1), sw.eye(2)), "[3, 1]");
    expectRefusal("luSolve", () => la.luSolve(sw.eye(2), ones(2), ones(2, 1)), "int32[2]");
    expectRefusal("matrixPower", () => la.matrixPower(sw.eye(2, { dtype: "int32" }), -1), "astype");
    expectRefusal("matrixPower", () => la.matrixPower(sw.eye(2), 0.5), "n must");
  });

  it("promotes, and computes 16-bit floats in float32", () => {
    const a = sw.tensor(
      [
        [1, 3],
        [2, 4],
      ],
      { dtype: "int32" },
    );
    expect(la.inv(a).dtype).toBe("float32");
    expect(la.matrixPower(a, 2).dataSync()).toEqual(Int32Array.of(7, 15, 10, 22));
    expect(la.solve(a, ones(2).astype("float64")).dtype).toBe("float64");
    const half = noise([30, 30]).astype("float16");
    expect(la.inv(half).dataSync()).toEqual(la.inv(half.astype("float32")).astype("float16").dataSync());
    expect(la.luFactor(half).pivots.dtype).toBe("int32");
  });

  it("solves from the right, and for vectors", () => {
    const [a, x] = [
      sw.tensor([
        [1, 3],
        [2, 4],
      ]),
      sw.tensor([
        [1, 2],
        [3, 4],
        [5, 6],
      ]),
    ];
    const { LU, pivots } = la.luFactor(a);
    const solutions = [
      la.solve(a, x.mm(a), { left: false }),
      la.solve(a.expand([3, 2, 2]), x.mm(a), { left: false }),
      la.solve(a.expand([3, 2, 2]), x.mm(a.T)),
      la.luSolve(LU, pivots, x.mm(a), { left: false }),
      la.luSolve(LU, pivots, x.mm(a.T), { left: false, adjoint: true }),
    ];
    for (const solution of solutions) expect(solution.round({ decimals: 4 }).toArray()).toEqual(x.toArray());
  });

  it("takes diagonals, traces and transposes of the last two dims", () => {
    const a = sw.arange(12).view([2, 2, 3]);
    expect(la.diagonal(a, { offset: 1 }).toArray()).toEqual([
      [1, 5],
      [7, 11],
    ]);
    expect(la.trace(a, { offset: -1, dtype: "float32" }).toArray()).toEqual([3, 9]);
    la.matrixTranspose(a).select(1, 0).fill_(0);
    la.diagonal(a).fill_(-1);
    expect(a.select(0, 0).toArray()).toEqual([
      [-1, 1, 2],
      [0, -1, 5],
    ]);
    expect(la.vectorNorm(sw.tensor([[3], [4]])).item()).toBe(5);
  });
});
