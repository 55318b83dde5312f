// The computations that hold each kernel kind to its meaning, as a user would write them.

import type { RealDType } from "../core/dtypes.js";
import { DTYPE_NAMES, isFloat } from "../core/dtypes.js";
import * as sw from "../index.js";
import type { BasicKind } from "../kernels/program.js";
import { pack, quantizedProduct } from "../ops/lowering/quantized.js";
import type { Shape } from "../views/shape.js";
import type { Values } from "./inputs.js";
import { among, edges, fractions, indices, noise, rotations } from "./inputs.js";
import type { Trial } from "./trial.js";

/** A computation, and the inputs that it is tried on. */
export interface Case extends Pick<Trial, "compute" | "slack" | "cancels"> {
  readonly name: string;
  /** The shapes of its inputs, for each size that it is tried at. */
  readonly sizes: readonly (readonly Shape[])[];
  /** By default, all. */
  readonly dtypes?: readonly RealDType[];
  /** The dtype of its result, where a backend without that has nothing to be tried on. */
  readonly needs?: RealDType;
  /** By default, small whole numbers. */
  readonly values?: Values;
  /** Whether it is about values alone, and so is tried on dense inputs only. */
  readonly dense?: boolean;
  /** Whether it is slow, and so is tried in one layout at each size: dense, and at every second size transposed. */
  readonly large?: boolean;
}

const NUMBERS = DTYPE_NAMES.filter((dtype) => dtype !== "bool");
const FLOATS = DTYPE_NAMES.filter(isFloat);
const FLOAT32: readonly RealDType[] = ["float32"];
const WORDS: readonly RealDType[] = ["float32", "int32"];

// Sizes lie off the powers of two at which vectors, tiles and workgroups end.
const ANY_SHAPES: readonly Shape[] = [[5, 7], [], [1], [0, 3], [1031], [3, 2, 5, 4], [67, 33]];
const ROWS: readonly Shape[] = [
  [5, 7],
  [1, 1],
  [0, 3],
  [3, 1031],
  [261, 3],
  [4, 3, 5],
];

const each = (shapes: readonly Shape[], inputs = 1): Shape[][] => shapes.map((shape) => Array(inputs).fill(shape));

/** The shapes of C, A and B. */
const product = (m: number, n: number, k: number): Shape[] => [
  [m, n],
  [m, k],
  [k, n],
];
const PRODUCTS = [product(5, 7, 3), product(1, 1, 1), product(3, 2, 0), product(1, 19, 33), product(19, 1, 33)];

const pair = ({ values, indices }: { values: sw.Tensor; indices: sw.Tensor }): sw.Tensor[] => [values, indices];

/** Calls a compiled `fn` on each slice of its inputs, so that one plan meets several buffers and offsets. */
function replayed(fn: (...inputs: sw.Tensor[]) => sw.Tensor): Case["compute"] {
  return (...inputs) => {
    const compiled = sw.compile(fn);
    return inputs[0].unbind(0).map((_, i) => compiled(...inputs.map((input) => input.select(0, i))));
  };
}

const MAP: readonly Case[] = [
  { name: "copies between views", sizes: each(ANY_SHAPES, 2), values: edges, compute: (x, y) => x.copy_(y) },
  { name: "fills a view", sizes: each(ANY_SHAPES), dtypes: ["float32", "int8"], compute: (x) => x.fill_(3) },
  { name: "adds", sizes: each(ANY_SHAPES, 2), compute: (x, y) => x.add(y) },
  { name: "selects", sizes: each(ANY_SHAPES, 2), dtypes: WORDS, compute: (x, y) => sw.where(x.lt(y), x, 9) },
  { name: "takes new scalars", sizes: each([[5, 7]]), dtypes: WORDS, compute: (x) => [2, 3, -5].map((k) => x.mul(k)) },
  {
    name: "rounds scalars to float32",
    sizes: each([[67]]),
    dtypes: FLOAT32,
    values: fractions,
    dense: true,
    compute: (x) => x.mul(0.3),
  },
  { name: "counts cells", sizes: each(ROWS), dtypes: FLOAT32, compute: (x) => x.tril({ diagonal: 1 }) },
  { name: "gathers", sizes: each(ROWS), compute: (x) => x.gather(-1, indices(x.shape, x.size(-1))) },
  { name: "loads out of range", sizes: each([[5, 7]]), dtypes: FLOAT32, compute: (x) => x.pad([2, 1, 0, 3]) },
  {
    name: "writes several outputs in one buffer",
    sizes: each([[1031], [3]]),
    dtypes: FLOAT32,
    dense: true,
    compute: (x) => sw.rand(x.shape, { seed: 1 }),
  },
  { name: "overlaps in step", sizes: each(ANY_SHAPES), dtypes: WORDS, compute: (x) => x.mul_(x) },
  { name: "overlaps transposed", sizes: each([[9, 9]]), dtypes: WORDS, compute: (x) => x.add_(x.T) },
  {
    name: "reads and writes apart in one buffer",
    sizes: each([[2, 37]]),
    compute: (x) => x.select(0, 0).copy_(x.select(0, 1)),
  },
  {
    name: "replays a fused chain",
    sizes: each([[3, 5, 7]], 2),
    dtypes: FLOAT32,
    compute: replayed((x, y) => x.mul(y).add(2).abs()),
  },
];

const REDUCE: readonly Case[] = [
  { name: "sums rows", sizes: each([...ROWS, [3, 0]]), compute: (x) => x.sum(-1) },
  { name: "sums columns and all", sizes: each(ROWS), dtypes: FLOAT32, compute: (x) => [x.sum(0), x.sum()] },
  {
    name: "sums into a view",
    sizes: [7, 0].map((size) => [[5], [3, 5, size]]),
    dtypes: FLOAT32,
    compute: (out, x) => x.sum([0, 2], { out }),
  },
  {
    name: "multiplies",
    sizes: each([
      [5, 7],
      [3, 0],
    ]),
    dtypes: WORDS,
    values: among(-1, 1, 2),
    compute: (x) => x.prod(1),
  },
  {
    name: "finds extremes",
    sizes: each([[26, 3]]),
    values: edges,
    dense: true,
    compute: (x) => [x.amax(1), x.amin(1)],
  },
  {
    name: "finds extremes of rows that lie to one side of 0",
    sizes: each([[2, 19]]),
    dtypes: ["float32", "float64", "int32", "int64"],
    values: (_, input, place) => (place < 19 ? -1 : 1) * (1 + Math.floor(9 * noise(input, place))),
    dense: true,
    compute: (x) => [x.amax(1), x.amin(1), x.argmax(1), x.argmin(1)],
  },
  { name: "finds the first extreme", sizes: each(ROWS), dtypes: WORDS, compute: (x) => [x.argmax(-1), x.argmin(-1)] },
  { name: "ranks NaN first", sizes: each([[26, 5]]), values: edges, dense: true, compute: (x) => x.argmax(1) },
  { name: "folds booleans", sizes: each(ROWS), dtypes: ["bool"], compute: (x) => [x.all(-1), x.any(-1)] },
  {
    name: "finishes its states",
    sizes: each([[5, 37]]),
    dtypes: FLOATS,
    values: fractions,
    slack: 4,
    cancels: true,
    dense: true,
    compute: (x) => [x.mean(1), x.var(1), x.logsumexp(1)],
  },
  {
    name: "does not drift",
    sizes: each([[100_000]]),
    dtypes: FLOAT32,
    values: () => 0.1,
    slack: 16,
    dense: true,
    compute: (x) => x.sum(),
  },
  { name: "replays", sizes: each([[3, 5, 7]], 2), dtypes: FLOAT32, compute: replayed((x, y) => x.mul(y).sum(1)) },
];

const SCAN: readonly Case[] = [
  { name: "sums along rows", sizes: each(ROWS), compute: (x) => x.cumsum(-1) },
  { name: "sums down columns in place", sizes: each(ROWS), dtypes: FLOAT32, compute: (x) => x.cumsum(0, { out: x }) },
  { name: "multiplies", sizes: each([[5, 19]]), dtypes: WORDS, values: among(-1, 1, 2), compute: (x) => x.cumprod(1) },
  {
    name: "does not drift",
    sizes: each([[100_000]]),
    dtypes: FLOAT32,
    values: () => 0.1,
    slack: 16,
    dense: true,
    compute: (x) => x.cumsum(0),
  },
];

const GEMM: readonly Case[] = [
  {
    name: "multiplies",
    sizes: [...PRODUCTS, product(35, 21, 67)],
    dtypes: NUMBERS,
    compute: (out, a, b) => a.mm(b, { out }),
  },
  {
    name: "scales and adds",
    sizes: PRODUCTS,
    dtypes: WORDS,
    compute: (c, a, b) => c.addmm(a, b, { alpha: 2, beta: -3 }),
  },
  { name: "adds in place", sizes: PRODUCTS, dtypes: FLOAT32, compute: (c, a, b) => c.addmm_(a, b) },
  { name: "broadcasts C", sizes: [[[7], [5, 3], [3, 7]]], dtypes: FLOAT32, compute: (c, a, b) => c.addmm(a, b) },
  {
    name: "multiplies batches",
    sizes: [
      [
        [3, 5, 4],
        [3, 4, 6],
      ],
      [
        [2, 1, 5, 4],
        [3, 4, 6],
      ],
    ],
    dtypes: FLOAT32,
    compute: (a, b) => a.matmul(b),
  },
  { name: "overlaps its result", sizes: each([[9, 9]]), dtypes: FLOAT32, compute: (x) => x.mm(x, { out: x }) },
  // Factors that a backend with `extendedGemm` converts as it loads them. For any other, they are written out first.
  {
    name: "widens narrow factors",
    sizes: [product(1, 9, 70), product(19, 21, 35)],
    dtypes: ["float16", "bfloat16", "int8"],
    compute: (_, a, b) => [
      a.astype("float32").mm(b),
      a.mm(b.astype("float32")),
      a.astype("float32").mm(b.T.contiguous().T),
    ],
  },
  {
    name: "widens edge values",
    sizes: [[[26]]],
    dtypes: ["float16", "bfloat16"],
    values: edges,
    dense: true,
    compute: (x) =>
      x
        .unsqueeze(1)
        .pad([3, 28])
        .mv(sw.ones([32], { dtype: "float32" })),
  },
  {
    name: "reads windows",
    sizes: [[[2, 4, 7, 9], [6, 2, 3, 2], [6]]],
    dtypes: ["float32", "float16"],
    compute: (x, weight, bias) => [
      x.conv2d(weight, { groups: 2, padding: 1, bias }),
      x.conv2d(weight, { groups: 2, padding: [0, 2], stride: [3, 1], dilation: [1, 2] }),
      x.select(2, 0).conv1d(weight.select(3, 0), { groups: 2, stride: 2 }),
    ],
  },
  ...([8, 4] as const).map(
    (bits): Case => ({
      name: `unpacks and scales integers of ${bits} bits`,
      sizes: [1, 19].map((rows) => [[rows, 128], [7, 128], [7, 4], [7]]),
      dtypes: FLOAT32,
      large: true,
      compute(x, integers, scales, bias) {
        const words = pack(integers.mul(2 ** (bits - 3)).clamp(-128, 2 ** (bits - 1) - 1), bits);
        return [
          quantizedProduct(x, words, scales, bits, bias),
          quantizedProduct(x, words, scales.narrow(1, 0, 2), bits),
        ];
      },
    }),
  ),
  {
    name: "keeps edge values",
    sizes: [
      [
        [26, 1],
        [1, 26],
      ],
    ],
    dtypes: ["float32", "float64", "int32", "int64"],
    values: edges,
    dense: true,
    compute: (a, b) => a.mm(b),
  },
  {
    name: "does not drift",
    sizes: [
      [
        [2, 50_000],
        [50_000, 2],
      ],
    ],
    dtypes: FLOAT32,
    values: () => 0.3,
    slack: 16,
    dense: true,
    compute: (a, b) => a.mm(b),
  },
  {
    name: "replays with an epilogue",
    sizes: [
      [
        [3, 7],
        [3, 5, 4],
        [3, 4, 7],
      ],
    ],
    dtypes: FLOAT32,
    compute: replayed((bias, a, b) => a.mm(b).add(bias).maximum(0)),
  },
];

const SCATTER: readonly Case[] = [
  { name: "stores", sizes: each(ROWS, 2), values: edges, compute: (x, y) => x.scatter_(-1, rotations(y.shape), y) },
  {
    name: "adds where cells collide",
    sizes: each(ROWS, 2),
    compute: (x, y) => x.scatterAdd_(1, indices(y.shape, x.size(1)), y),
  },
  {
    name: "adds rows",
    sizes: [
      [
        [4, 7],
        [261, 7],
      ],
    ],
    dtypes: WORDS,
    compute: (x, y) => x.indexAdd_(0, indices([261], 4), y),
  },
];

const SORT: readonly Case[] = [
  { name: "is stable", sizes: each(ROWS), dtypes: WORDS, compute: (x) => pair(x.sort(-1)) },
  {
    name: "is stable descending",
    sizes: each(ROWS),
    dtypes: FLOAT32,
    compute: (x) => pair(x.sort(0, { descending: true })),
  },
  { name: "orders edge values", sizes: each([[2, 67]]), values: edges, dense: true, compute: (x) => pair(x.sort(1)) },
  {
    name: "keeps the first few",
    sizes: each([
      [5, 7],
      [3, 1031],
    ]),
    dtypes: FLOAT32,
    compute: (x) => pair(x.topk(3, 1)),
  },
];

export const CASES: Readonly<Record<BasicKind, readonly Case[]>> = {
  map: MAP,
  reduce: REDUCE,
  scan: SCAN,
  gemm: GEMM,
  scatter: SCATTER,
  sort: SORT,
};

/** The plainest use of each kind, on a matrix. */
export const PLAIN_USES: Readonly<Record<BasicKind, (x: sw.Tensor) => unknown>> = {
  map: (x) => x.add(x),
  reduce: (x) => x.sum(1),
  scan: (x) => x.cumsum(1),
  gemm: (x) => x.mm(x),
  scatter: (x) => x.scatterAdd(1, rotations(x.shape), x),
  sort: (x) => x.sort(1),
};
