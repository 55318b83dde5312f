// Cases for the paths that only large launches take: tiles, blocks, threads, and kernels that decline anything small.

import type { RealDType } from "../core/dtypes.js";
import type { Shape } from "../views/shape.js";
import type { Case } from "./cases.js";
import { indices, rotations } from "./inputs.js";

const WIDE: readonly RealDType[] = ["float32", "float64", "int32"];

/** Two are multiples of any tile, and the other is of none. */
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

function large(
  name: string,
  sizes: Case["sizes"],
  compute: Case["compute"],
  dtypes: readonly RealDType[] = ["float32"],
): Case {
  return { name: `${name}, large`, sizes, compute, dtypes, large: true };
}

const PRODUCTS = [product(64, 64, 64), product(67, 71, 263), product(1, 256, 256), product(32, 32, 32, 3)];

export const LARGE_CASES = {
  map: [large("adds", matrices(2), (x, y) => x.add(y), WIDE)],
  reduce: [
    large("sums", matrices(1), (x) => [x.sum(0), x.sum(1)]),
    large("sums and ranks one row", [[ROW]], (x) => [x.sum(), x.argmax(0)]),
  ],
  scan: [large("sums", matrices(1), (x) => x.cumsum(1))],
  gemm: [
    large("multiplies", PRODUCTS, (a, b) => a.matmul(b), WIDE),
    large("multiplies squares", [product(256, 256, 256)], (a, b) => a.mm(b)),
    large("scales and adds", [[[64, 64], ...product(64, 64, 64)]], (c, a, b) => c.addmm(a, b, { alpha: 2, beta: -3 })),
  ],
  scatter: [
    large("stores", matrices(2), (x, y) => x.scatter_(1, rotations(y.shape), y)),
    large("adds", matrices(2).slice(0, 2), (x, y) => x.scatterAdd_(1, indices(y.shape, x.size(1)), y)),
  ],
  sort: [
    large("is stable", matrices(1).slice(0, 2), (x) => Object.values(x.sort(1))),
    large("orders one row", [[ROW]], (x) => Object.values(x.sort(0))),
  ],
} satisfies Record<string, readonly Case[]>;
