// Complex matrices, and the complex eigenvalues of real ones.

import { beforeAll, describe, expect, it } from "vitest";
import type { Tensor } from "../../src/index.js";
import * as sw from "../../src/index.js";
import * as la from "../../src/linalg/index.js";
import * as plugin from "../../src/plugin.js";
import { memoryPlugin } from "../support/memory-plugin.mjs";
import { expectRefusal } from "../support/refusal.js";
import { describeOn } from "../webgpu/drivers.js";
import { expectDerivatives } from "./derivatives.js";
import { checkEig, UNSYMMETRIC } from "./eig.js";
import type { Float } from "./orthogonal/ratios.js";
import { checkEigh, exact, KINDS } from "./orthogonal/ratios.js";
import { checksOn, DEFINITE, GENERAL, noise } from "./systems.js";

sw.registerBackend(memoryPlugin(plugin));
beforeAll(() => sw.setBackend("wasm"));

const I = { re: 0, im: 1 };
const complexNoise = (shape: number[], seed = 1) => sw.complex(noise(shape, seed), noise(shape, seed + 100));
const eye = (n: number) => sw.eye(n, { dtype: "float64", backend: "wasm" });

/** `U·a·Uᴴ` for a complex reflector `U`, which keeps the eigenvalues and the singular values. */
function turned(a: Tensor) {
  const v = complexNoise([a.size(-1), 1], 7);
  const reflect = (x: Tensor) => x.sub(v.div(v.norm().square()).mul(2).mul(v.mH.matmul(x)));
  return reflect(reflect(a).mH).mH;
}

/** `a` with a phase on each row, and its conjugate on each column. That keeps the size of each cell. */
function phased(a: Tensor) {
  const phases = complexNoise([a.size(-1), 1], 8).sign();
  return a.mul(phases.mul(phases.mH));
}

async function expectNear(got: Tensor, wanted: Tensor, tolerance = 1e-12) {
  const [values, right] = [await exact(got), await exact(wanted)];
  expect(values.shape).toEqual(right.shape);
  expect(values.sub(right).abs().amax().item()).toBeLessThanOrEqual(tolerance * +right.abs().amax().item());
}

interface Sides {
  solvers: number[];
  eigh: number[];
  eig: number[];
}

function accuracyTests(backend: string, dtype: Float, sides: Sides) {
  const { lu, general, definite, there } = checksOn(backend, dtype);
  const tolerance = dtype === "float32" ? 1e-4 : 1e-12;
  const top = dtype === "float32" ? 127 : 1023;

  it.each(sides.solvers)("solves and factors at side %i", async (n) => {
    const batchOf = (kinds: typeof GENERAL) =>
      sw.stack(Object.entries(kinds).map(([name, make]) => (name === "badly scaled" ? phased : turned)(make(n))));
    await general(sw.cat([batchOf(GENERAL), complexNoise([1, n, n])]), 3);
    await definite(batchOf(DEFINITE), 2, n % 2 === 1);
    for (const a of [
      complexNoise([n, 3]),
      complexNoise([Math.ceil(n / 2), n + 1]),
      complexNoise([n, 1]).mul(complexNoise([1, n])),
    ])
      await lu(a);
  });

  it.each(sides.eigh)("has orthonormal eigenvectors at side %i, also where values repeat", (n) => {
    const kinds = Object.entries(KINDS).map(([name, make]) =>
      (/values|clustered|rank/.test(name) ? turned : phased)(make(n, n, dtype)),
    );
    return checkEigh(there(sw.stack([...kinds, complexNoise([n, n]), turned(eye(n))])));
  });

  it.each(sides.eig)("has small residuals in eig at side %i", (n) =>
    checkEig(there(sw.stack(Object.values(UNSYMMETRIC).map((make) => make(n, dtype))))),
  );

  const side = sides.solvers[sides.solvers.length - 1];

  it("knows the determinant of a product of triangles, at any scale", async () => {
    const diagonal = complexNoise([side], 2)
      .sign()
      .mul(noise([side]).div(8).exp());
    const [lower, upper] = [
      complexNoise([side, side]).tril({ diagonal: -1 }),
      complexNoise([side, side], 3).triu({ diagonal: 1 }),
    ];
    const a = lower
      .div(side)
      .add(eye(side))
      .matmul(upper.div(side).add(sw.diag(diagonal)))
      .roll([1], [0]);
    const wanted = diagonal.prod().mul((-1) ** (side - 1));
    await expectNear(la.det(there(a)), wanted, tolerance);
    const scales = eye(side)
      .select(0, 0)
      .sub(eye(side).select(0, 1))
      .mul(top - 20)
      .exp2();
    await expectNear(la.det(there(a.mul(scales.unsqueeze(-1)))), wanted, tolerance);
    for (const exponent of [top - 1, 20 - top]) {
      const { sign, logabsdet } = la.slogdet(there(a.mul(2 ** exponent)));
      await expectNear(sign, wanted.sign(), tolerance);
      await expectNear(
        logabsdet,
        wanted
          .abs()
          .log()
          .add(side * exponent * Math.LN2),
        tolerance,
      );
    }
  });

  it("solves at both ends of the range", async () => {
    const a = sw.tensor(
      [
        [{ re: 1.5, im: 1.5 }, 0],
        [I, { re: -1.5, im: 1.5 }],
      ],
      { dtype: "complex128", backend: "wasm" },
    );
    const x = complexNoise([2, 1]).div(16);
    for (const scale of [2 ** top, 2 ** (30 - top)]) {
      const [matrix, b] = [a, a.matmul(x)].map((each) => there(each.mul(scale)));
      await expectNear(la.solve(matrix, b), x, tolerance);
      await expectNear(la.solveTriangular(matrix, b, { upper: false }), x, tolerance);
      const { LU, pivots } = la.luFactor(matrix);
      await expectNear(la.luSolve(LU, pivots, b), x, tolerance);
    }
  });

  it("gives an inverse that undoes an ill-conditioned matrix from either side", async () => {
    const [condition, epsilon] = dtype === "float32" ? [1e4, 2 ** -23] : [1e10, 2 ** -52];
    for (const n of [2, side]) {
      const values = sw.linspace(0, -Math.log(condition), n, { dtype: "float64", backend: "wasm" }).exp();
      const a = there(turned(eye(n).mul(values)));
      const identity = there(eye(n));
      for (const inverse of [la.inv(a), la.solve(a, identity), la.solve(a, identity, { left: false })]) {
        const [x, matrix] = [await exact(inverse), await exact(a)];
        for (const product of [x.matmul(matrix), matrix.matmul(x)]) {
          await expectNear(product, eye(n), n * condition * epsilon);
        }
      }
    }
  });

  it("says that a matrix is singular or indefinite", async () => {
    async function expectFault(compute: () => Tensor, message: string) {
      await expect(async () => compute().data()).rejects.toThrow(message);
      if (backend === "webgpu") await expect(sw.synchronize()).rejects.toThrow(message);
    }
    const [good, b] = [phased(eye(side)), there(noise([side, 1]))];
    const batch = there(sw.stack([good, good.mul(sw.arange(side, { backend: "wasm" }))]));
    const singular = "the matrix is singular";
    await expectFault(() => la.solve(batch, b), `[solve] ${singular}`);
    await expectFault(
      () =>
        la.inv(
          there(
            sw.tensor(
              [
                [1, I],
                [I, -1],
              ],
              { backend: "wasm" },
            ),
          ),
        ),
      `[inv] ${singular}`,
    );
    await expectFault(() => la.luFactor(batch).LU, `[luFactor] ${singular}`);
    await expectFault(() => la.solveTriangular(batch, b, { upper: true }), `[solveTriangular] ${singular}`);
    await expectFault(() => la.choleskySolve(b, batch), `[choleskySolve] ${singular}`);
    await expectFault(() => la.cholesky(batch), "[cholesky] the matrix is not positive definite");
    const twice = there(complexNoise([1, 3]).expand([3, 3]));
    const { sign, logabsdet } = la.slogdet(twice);
    expect([...(await la.det(twice).data()), ...(await sign.data()), await logabsdet.itemAsync()]).toEqual([
      0,
      0,
      0,
      0,
      -Infinity,
    ]);
  });

  it("keeps what is not finite to its own matrix", async () => {
    for (const [factor, make, n] of [
      [la.eig, noise, 3],
      [la.eigh, complexNoise, 3],
      [la.eigh, complexNoise, 9],
      [la.slogdet, complexNoise, 3],
    ] as const) {
      const a = make([4, n, n]);
      const clean = factor(there(a));
      for (const [name, result] of Object.entries(
        factor(there(a.indexPut([1, n - 1, 0], NaN).indexPut([2, 0, 0], Infinity))),
      )) {
        const [got, wanted] = [await exact(result), await exact(clean[name])];
        expect(got.slice("::3").toArray(), name).toEqual(wanted.slice("::3").toArray());
        expect(got.slice("1:3").isfinite().any().item(), name).toBe(false);
      }
    }
  });
}

// Lanes solve up to side 4, and find eigenvectors up to 8. A panel of LU has 16 columns, and one of Cholesky 48. Blocks
// of reflectors have 16. `eig` leaves JavaScript after 48, and then rotates strips of 8 rows.
describe("float32 on wasm", () =>
  accuracyTests("wasm", "float32", { solvers: [1, 4, 5, 16, 17, 49], eigh: [2, 5, 9, 17, 18], eig: [1, 2, 4, 49] }));
describe("float64 on wasm", () =>
  accuracyTests("wasm", "float64", { solvers: [2, 25, 70], eigh: [1, 3, 8, 35], eig: [3, 7, 20, 58] }));
describe("float32 on cpu", () => accuracyTests("cpu", "float32", { solvers: [1, 5], eigh: [1, 6], eig: [5] }));
describeOn("lavapipe", "complex matrices", () => {
  beforeAll(() => sw.setBackend("webgpu"));
  accuracyTests("webgpu", "float32", { solvers: [17], eigh: [9], eig: [5] });
});

describe("large matrices", () => {
  beforeAll(() => sw.setBackend("wasm"));
  const { general, definite } = checksOn("wasm", "float64");

  it("have small residuals", async () => {
    await general(complexNoise([200, 200]), 2);
    await definite(turned(DEFINITE.graded(200)), 2);
    // At these sizes the reductions share their steps among threads.
    await checkEigh(complexNoise([1, 240, 240]));
    await checkEig(noise([1, 260, 260]));
  });

  it("keep Cholesky backward stable when they are nearly singular", () => {
    const values = sw.linspace(0, Math.log(1e-13), 30, { dtype: "float64" }).exp();
    const { Q } = la.qr(noise([30, 30]));
    return definite(turned(Q.mul(values).matmul(Q.mT)), 1);
  });
});

describe("eig", () => {
  beforeAll(() => sw.setBackend("wasm"));
  const sorted = (a: Tensor) => la.eigvals(a).real().sort(-1).values;

  it("reads the eigenvalues off any permuted triangle", () => {
    const order = noise([60]).argsort(0);
    const a = noise([60, 60]).tril().indexSelect(0, order).indexSelect(1, order);
    expect(sorted(a).toArray()).toEqual(a.diagonal().sort(0).values.toArray());
    expect(
      la
        .eigvals(noise([4, 4]).triu())
        .real()
        .toArray(),
    ).toEqual(noise([4, 4]).diagonal().toArray());
  });

  it("keeps the digits of a matrix that only its units make badly scaled", async () => {
    const [a, units] = [noise([8, 8]), sw.linspace(-150, 150, 8, { dtype: "float64" }).exp2()];
    await expectNear(sorted(a.mul(units).div(units.unsqueeze(-1))), sorted(a));
  });

  it("finds the roots of a polynomial that lie far apart, each to its own precision", async () => {
    const roots = [1e-9, 1e-6, 1e-3, 1, 1e3, 1e6];
    const coefficients = roots.reduce((p, root) => p.concat(0).map((c, i) => c - root * (p[i - 1] ?? 0)), [1]);
    const companion = eye(6)
      .roll([1], [0])
      .indexPut([0], sw.tensor(coefficients.slice(1), { dtype: "float64" }).neg());
    await expectNear(sorted(companion).div(sw.tensor(roots, { dtype: "float64" })), sw.ones([6]), 1e-9);
    await checkEig(companion.unsqueeze(0));
  });

  it("gives independent vectors for a repeated eigenvalue that has them", () => {
    const basis = noise([6, 6]);
    const a = basis.mul(sw.tensor([2, 2, 2, 0, 0, 1])).matmul(la.inv(basis));
    for (const each of [a, eye(6), eye(6).mul(0)])
      expect(la.det(la.eig(each).eigenvectors).abs().item()).toBeGreaterThan(1e-6);
  });

  it("has a gradient of repeated eigenvalues, and says when it has none", async () => {
    const total = sw.grad((a: Tensor) => la.eigvals(a).square().sum().real());
    await expectNear(total(eye(3)), eye(3).mul(2));
    expect(() =>
      total(
        sw.tensor([
          [0, 1],
          [0, 0],
        ]),
      ),
    ).toThrow("[eig] the eigenvectors are not independent");
  });
});

const hermitian = (a: Tensor) => a.add(a.mH);
const rightSide = (a: Tensor) => a.sin().narrow(-1, 0, 1);
const TRIALS: Record<string, (a: Tensor) => Tensor[]> = {
  "solve and inv": (a) => [la.solve(a, rightSide(a)), la.solve(a.real(), rightSide(a).mT, { left: false }), la.inv(a)],
  "det and slogdet": (a) => [la.det(a), ...Object.values(la.slogdet(a))],
  cholesky: (a) => [la.cholesky(hermitian(a)), la.choleskySolve(rightSide(a), a.triu(), { upper: true })],
  lu(a) {
    const { LU, pivots } = la.luFactor(a.flip([-1]));
    return [la.lu(a.narrow(-1, 0, 1)).L, la.luSolve(LU, pivots, rightSide(a).mT, { left: false })];
  },
  eigh: (a) => [...Object.values(la.eigh(hermitian(a), { UPLO: "U" })), la.eigvalsh(hermitian(a))],
  eig: (a) => [...Object.values(la.eig(a.real())), la.eigvals(a.imag())],
};

describe.each(Object.entries(TRIALS))("complex %s", (_, fn) => {
  const near = (backend: string, ...shape: number[]) =>
    complexNoise(shape)
      .div(2)
      .add(eye(shape[shape.length - 1]).mul(3))
      .to(backend);

  // The parts are real inputs, so this checks PyTorch's convention too.
  it("has the first two derivatives of finite differences", async () =>
    expectDerivatives((parts) => fn(parts.viewAsComplex()), [(await near("cpu", 2, 3, 3)).viewAsReal()]));

  it("gives the same under compile and vmap, and on a backend without kernels", async () => {
    const batch = await near("memory-only", 2, 9, 9);
    const wanted = (await batch.to("cpu")).unbind().map(fn);
    for (const [i, result] of sw.compile(sw.vmap(fn))(batch).entries())
      await expectNear(result, sw.stack([wanted[0][i], wanted[1][i]]), 1e-10);
  });
});

describe("complex arguments", () => {
  beforeAll(() => sw.setBackend("wasm"));
  const square = () => hermitian(complexNoise([3, 3])).add(eye(3).mul(9));
  const pivots = () => sw.tensor([1, 2, 3], { dtype: "int32" });

  const BINARY = ["solve", "choleskySolve", "lstsq", "matmul", "vecdot", "cross", "tensordot"];
  /** A call of each export on the matrix `a`. */
  const CALLS: Record<string, (a: Tensor) => unknown> = {
    ...Object.fromEntries(
      Object.entries(la).map(([name, fn]) => [name, (a) => (BINARY.includes(name) ? fn(a, a) : fn(a))]),
    ),
    outer: (a) => la.outer(a.select(0, 0), a.select(0, 1)),
    solveTriangular: (a) => la.solveTriangular(a, a, { upper: true, unitriangular: true }),
    luSolve: (a) => la.luSolve(a, pivots(), a),
    matrixPower: (a) => [-2, 0, 3].map((n) => la.matrixPower(a, n)),
  };
  const REAL_ONLY = ["cond", "eig", "eigvals", "lstsq", "matrixRank", "pinv", "qr", "svd", "svdvals"];
  const resultsOf = (name: string, a: Tensor) =>
    [CALLS[name](a)].flatMap((x) => (x instanceof sw.Tensor ? [x] : Object.values(x as object)));

  it.each(REAL_ONLY)("are refused by %s", (name) => expectRefusal(name, () => CALLS[name](square()), "complex"));

  it("are refused in the other places where only real ones will do", () => {
    expectRefusal("lstsq", () => la.lstsq(eye(3), square()), "complex");
    expectRefusal("luSolve", () => la.luSolve(eye(3), complexNoise([3]), eye(3)), "complex");
    for (const ord of ["nuc", 2, -2] as const)
      expectRefusal("matrixNorm", () => la.matrixNorm(square(), { ord }), "complex");
  });

  it.each(Object.keys(CALLS).filter((name) => !REAL_ONLY.includes(name)))("of %s may be any view", async (name) => {
    const a = square();
    const interleaved = a.mT.flip([0]).viewAsReal().contiguous().viewAsComplex().flip([0]).mT;
    const wanted = resultsOf(name, a);
    for (const [i, result] of resultsOf(name, interleaved).entries()) await expectNear(result, wanted[i]);
  });

  it("agree with real ones that have no imaginary parts", async () => {
    const a = square().real();
    for (const name of ["solveTriangular", "matrixExp", "matrixPower", "trace", "matrixNorm", "lu", "eigvalsh"]) {
      const wanted = resultsOf(name, a);
      for (const [i, result] of resultsOf(name, a.astype("complex128")).entries()) await expectNear(result, wanted[i]);
    }
  });

  it("give the exponential and the powers that the eigenvalues say", async () => {
    const { eigenvalues, eigenvectors: v } = la.eigh(square());
    await expectNear(la.matrixExp(square().mul(I)), v.mul(eigenvalues.mul(I).exp()).matmul(v.mH));
    await expectNear(la.matrixPower(square(), -3), v.mul(eigenvalues.pow(-3)).matmul(v.mH));
  });

  it("read only one triangle, and only the real parts of a Hermitian diagonal", async () => {
    for (const n of [3, 9]) {
      const a = hermitian(complexNoise([n, n])).add(eye(n).mul(20));
      const unread = sw.full([n, n], NaN).triu();
      const lower = a.add(sw.complex(unread.triu({ diagonal: 1 }), unread));
      await expectNear(la.eigh(lower.mH, { UPLO: "U" }).eigenvectors, la.eigh(a).eigenvectors);
      await expectNear(la.cholesky(lower), la.cholesky(a));
      const unit = a.tril({ diagonal: -1 }).add(eye(n));
      await expectNear(la.solveTriangular(lower, unit, { upper: false, unitriangular: true }), eye(n), 1e-10);
    }
  });

  it("mix with real ones, promote and broadcast", async () => {
    const [a, x] = [complexNoise([2, 1, 3, 3]), complexNoise([4, 3, 2])];
    await expectNear(la.solve(a.real(), a.real().matmul(x)), x.expand([2, 4, 3, 2]), 1e-10);
    await expectNear(a.matmul(la.solve(a, x.real())), x.real().expand([2, 4, 3, 2]), 1e-10);
    await expectNear(la.solve(square(), square().mv(x.index(0, ":", 0))), x.index(0, ":", 0));
    const [narrow, whole] = [square().astype("complex64"), sw.eye(3, { dtype: "int32" })];
    const results = [
      la.solve(narrow, whole),
      la.solve(whole.astype("float16"), narrow),
      la.choleskySolve(narrow, eye(3)),
      la.eigh(narrow).eigenvalues,
      la.slogdet(narrow).logabsdet,
      la.eig(whole.astype("bfloat16")).eigenvectors,
      la.eigvals(whole),
      la.eigvals(eye(3)),
    ];
    expect(results.map(({ dtype }) => dtype).join(" ")).toBe(
      "complex64 complex64 complex128 float32 float32 complex64 complex64 complex128",
    );
  });

  it("may have no cells", () => {
    for (const shape of [
      [2, 0, 0],
      [0, 3, 3],
    ]) {
      const a = sw.zeros(shape, { dtype: "complex64" });
      const matrices = [
        la.inv(a),
        la.solve(a, a),
        la.cholesky(a),
        la.lu(a).U,
        la.eigh(a).eigenvectors,
        la.eig(a.real()).eigenvectors,
      ];
      for (const x of matrices) expect([x.dtype, x.shape]).toEqual(["complex64", shape]);
      expect(la.det(a).toArray()).toEqual(Array(shape[0]).fill({ re: 1, im: 0 }));
    }
  });

  it("have the cofactors as the gradient of a singular determinant", () => {
    const [re, im] = complexNoise([1, 3])
      .expand([3, 3])
      .indexPut([0], complexNoise([3], 2))
      .viewAsReal()
      .unbind(-1);
    expectDerivatives((re, im) => la.det(sw.complex(re, im)), [re, im]);
  });
});

describe("a matrix that is similar to a benign one, with cells from 1e-300 to 1e300", () => {
  const BENIGN = {
    dense: (n: number) => noise([n, n]),
    tridiagonal: (n: number) => noise([n, n]).triu({ diagonal: -1 }).tril({ diagonal: 1 }),
    "block triangular"(n: number) {
      const blocks = sw.arange(n).div(3).floor();
      return noise([n, n]).mul(blocks.unsqueeze(1).le(blocks));
    },
    cycle: (n: number) => eye(n).roll([1], [0]),
  };

  it.each(Object.entries(BENIGN))("keeps the eigenvalues of a %s one", async (_, make) => {
    for (const n of [2, 5, 50]) {
      const scales = sw.linspace(-498, 498, n, { dtype: "float64" }).round().exp2();
      const similar = sw.stack([scales, scales.flip(0)].map((d) => make(n).mul(d.unsqueeze(1)).div(d)));
      const distances = la
        .eigvals(similar)
        .unsqueeze(-1)
        .sub(la.eigvals(make(n)))
        .abs();
      expect(distances.amin(-2).amax().item()).toBeLessThan(1e-10);
      await checkEig(similar);
    }
  });
});
