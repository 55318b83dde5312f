// Cases for the paths that only large launches take: tiles, blocks, threads, and kernels that decline anything small.

import type { DType } from "../core/dtypes.js";
import { DTYPE_NAMES } from "../core/dtypes.js";
import type { Shape } from "../views/shape.js";
import type { Case } from "./cases.js";
import { DENSE, indices, rotations } from "./inputs.js";

const FLOAT32: readonly DType[] = ["float32"];

/** Every dtype meets the first. Two are multiples of any tile, and the other is of none. */
const MATRICES: readonly Shape[] = [
  [64, 64],
  [67, 263],
  [256, 512],
];
const ROW: Shape = [2 ** 17];

const matrices = (inputs: number): Shape[][] => MATRICES.map((shape) => Array(inputs).fill(shape));

/** The shapes of A and B. */
const product = (m: number, n: number, k: number, ...batch: number[]): Shape[] => [
  [...batch, m, k],
  [...batch, k, n],
];

/** The reference is slow, so these are tried in fewer layouts than the small cases. */
const large = (name: string, sizes: Case["sizes"], compute: Case["compute"], dtypes?: readonly DType[]): Case => ({
  name: `${name}, large`,
  sizes,
  compute,
  dtypes,
  layouts: [[DENSE], [{ transposed: true, gap: 1 }, DENSE]],
});

export const LARGE_CASES = {
  map: [large("adds", matrices(2), (x, y) => x.add(y))],
  reduce: [
    large("sums", matrices(1), (x) => [x.sum(0), x.sum(1)]),
    large("sums and ranks one row", [[ROW]], (x) => [x.sum(), x.argmax(0)], FLOAT32),
  ],
  scan: [large("sums", matrices(1), (x) => [x.cumsum(0), x.cumsum(1)])],
  gemm: [
    large(
      "multiplies",
      [product(64, 64, 64), product(67, 71, 263), product(1, 256, 256), product(32, 32, 32, 3)],
      (a, b) => a.matmul(b),
      DTYPE_NAMES.filter((dtype) => dtype !== "bool"),
    ),
    { ...large("multiplies squares", [product(256, 256, 256)], (a, b) => a.mm(b), FLOAT32), layouts: [[DENSE]] },
    large(
      "scales and adds",
      [[[64, 64], ...product(64, 64, 64)]],
      (c, a, b) => c.addmm(a, b, { alpha: 2, beta: -3 }),
      FLOAT32,
    ),
  ],
  scatter: [
    large("stores", matrices(2), (x, y) => x.scatter_(1, rotations(y.shape), y), FLOAT32),
    large("adds", matrices(2), (x, y) => x.scatterAdd_(1, indices(y.shape, x.size(1)), y)),
  ],
  sort: [
    large("is stable", matrices(1).slice(0, 2), (x) => Object.values(x.sort(1))),
    { ...large("orders one row", [[ROW]], (x) => Object.values(x.sort(0)), FLOAT32), layouts: [[DENSE]] },
  ],
} satisfies Record<string, readonly Case[]>;
