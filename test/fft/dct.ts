// The cosine transforms against the matrices by which SciPy defines them.

import { describe, expect, it } from "vitest";
import { dct, idct } from "../../src/fft/index.js";
import * as sw from "../../src/index.js";
import { expectRefusal } from "../support/refusal.js";
import { applied, complexNoise, expectNear, itIsAnOperation, matrixOf, noise } from "./kit.js";

const CELLS = {
  1: (n: number, k: number, j: number) => (j % (n - 1) === 0 ? 1 : 2) * Math.cos((Math.PI * k * j) / (n - 1)),
  2: (n: number, k: number, j: number) => 2 * Math.cos((Math.PI * k * (j + 0.5)) / n),
  3: (n: number, k: number, j: number) => (j === 0 ? 1 : 2) * Math.cos((Math.PI * (k + 0.5) * j) / n),
  4: (n: number, k: number, j: number) => 2 * Math.cos((Math.PI * (k + 0.5) * (j + 0.5)) / n),
};

describe.each([1, 2, 3, 4] as const)("the DCT of type %i", (type) => {
  const lengths = [1, 2, 3, 4, 5, 6, 17, 24].slice(type === 1 ? 1 : 0);
  const matrix = (n: number) => matrixOf(n, n, (k, j) => CELLS[type](n, k, j));

  it("is its matrix, along any dim", () => {
    for (const n of lengths) {
      const [x, z, period] = [noise([2, n]), complexNoise([n, 2, 3]), 2 * (type === 1 ? n - 1 : n)];
      const wanted = applied(matrix(n), x, 1);
      expectNear(dct(x, { type }), wanted);
      expectNear(dct(x, { type, norm: "forward" }), wanted.div(period));
      expectNear(dct(x, { type, norm: "ortho", orthogonalize: false }), wanted.div(Math.sqrt(period)));
      expectNear(dct(z, 0, { type }), applied(matrix(n), z, 0));
    }
  });

  it("is orthogonal under that norm, and has idct as its inverse under each", () => {
    for (const n of lengths) {
      const [eye, x] = [sw.eye(n, { dtype: "float64" }), noise([n])];
      const basis = dct(eye, { type, norm: "ortho" });
      expectNear(basis.mm(basis.T), eye);
      for (const norm of ["backward", "forward", "ortho"] as const)
        expectNear(idct(dct(x, { type, norm }), { type, norm }), x);
    }
  });

  it("cuts or pads to n", () => {
    const x = noise([5, 2]);
    expectNear(dct(x, 0, { type, n: 3 }), dct(x.slice(":3"), 0, { type }));
    expectNear(idct(x, 0, { type, n: 8 }), idct(x.pad([0, 0, 0, 3]), 0, { type }));
  });

  it("is accurate in float32 on a long row", () => {
    const x = noise([2 ** 12]).astype("float32");
    expectNear(dct(x, { type, norm: "ortho" }), dct(x.astype("float64"), { type, norm: "ortho" }), "", 3e-6);
  });

  itIsAnOperation((x) => dct(x, 0, { type, norm: "ortho" }), [4, 2]);
});

it("dct gives float32 for integers and 16-bit floats, and takes an empty batch", () => {
  for (const dtype of ["uint8", "float16"] as const) {
    const y = dct(sw.full([400], 200, { dtype }));
    expect([y.dtype, y.index(0).item()]).toEqual(["float32", 160000]);
  }
  expect(dct(sw.ones([0, 4])).shape).toEqual([0, 4]);
});

it("dct refuses a type or a length that there is not", () => {
  expectRefusal("dct", () => dct(sw.ones([4]), { type: 5 as never }), "1, 2, 3 or 4");
  expectRefusal("dct", () => dct(sw.ones([1]), { type: 1 }), "at least 2");
  expectRefusal("idct", () => idct(sw.ones([2, 0])), "[2, 0]", "at least 1");
});
