// One record for each public operation: the calls that stand for it. records.test.ts puts each through every form.

import type * as sw from "../../src/index.js";
import type * as complexParts from "../../src/ops/complex/parts.js";
import type * as operations from "../../src/ops/index.js";

type Range = readonly [low: number, high: number];

/** Stands for a tensor of distinct values within `range`. Without a `dtype`, it has the one under test. */
export class Input {
  constructor(
    readonly shape: number[],
    readonly range: Range,
    readonly dtype?: sw.DType,
  ) {}
}

export interface OperationSamples {
  /** The arguments of small calls. The first is tried in every dtype. */
  readonly calls: unknown[][];
  /** Calls past the sizes at which the operation is fused, cut into blocks or made of copies. */
  readonly large?: unknown[][];
  /** The categories of dtype for which the first call is refused. */
  readonly refuses?: readonly ("bool" | "integer" | "float")[];
  /** The result shares the storage of `x`, is `x` itself, or has any contents. By default it is a new tensor. */
  readonly gives?: "view" | "x" | "garbage";
  /** It reads values, moves data or changes what a tensor is, none of which can be traced. */
  readonly eager?: boolean;
  /** Its arguments name places in a storage, so other strides give another result. */
  readonly seesStorage?: boolean;
}

const signed = (...shape: number[]) => new Input(shape, [-3, 3]);
const positive = (...shape: number[]) => new Input(shape, [1.1, 6]);
const small = (...shape: number[]) => new Input(shape, [0.2, 2.5]);
const unit = (...shape: number[]) => new Input(shape, [-0.9, 0.9]);
const below = (bound: number, ...shape: number[]) => new Input(shape, [0, bound], "int32");
const mask = (...shape: number[]) => new Input(shape, [0, 2], "bool");

const NO_BOOL = { refuses: ["bool"] } as const;
const NO_FLOAT = { refuses: ["float"] } as const;
const ONLY_FLOAT = { refuses: ["bool", "integer"] } as const;
const KEEP = { keepdim: true };
const SEED = { seed: 7 };
const BIG = [130, 257];
const IMAGES = [2, 3, 70, 81];

const of = (...calls: unknown[][]): OperationSamples => ({ calls });
const views = (...calls: unknown[][]): OperationSamples => ({ calls, gives: "view" });
const writes = (...calls: unknown[][]): OperationSamples => ({ calls, gives: "x" });

const unary = (x = signed, ...more: unknown[][]) => of([x(2, 3)], [x()], [x(0, 3)], ...more);
const binary = (x = signed, other = signed, ...more: unknown[][]) =>
  of(
    [x(2, 3), other(2, 3)],
    [x(2, 1), other(2)],
    [x(3), 2],
    [2, other(3)],
    [x(), other()],
    [x(0, 3), other(1)],
    ...more,
  );
const ternary = (last = signed) =>
  of([signed(2, 3), signed(2, 3), last(2, 3)], [signed(2, 3), signed(2, 1), last(3)], [signed(3), signed(), 0.75]);
const scaling = (last = signed) => of(...ternary(last).calls, [signed(3), signed(3), last(3), { value: -2 }]);
const alongOne = (...more: unknown[][]) =>
  of([signed(2, 5), 1], [signed(3, 2, 2), 0, KEEP], [signed(2, 3)], [signed(), 0], [signed(0, 3), -1], ...more);
const alongMany = (...more: unknown[][]) => alongOne([signed(2, 3, 2), [0, -1]], [signed(2, 3), KEEP], ...more);
const lines = (...more: unknown[][]) =>
  of([signed(2, 5), 1], [signed(3, 2, 2), 0], [signed(), 0], [signed(2, 0), -1], ...more);
const BOTH_WAYS = { large: [0, 1].map((dim) => [signed(...BIG), dim]) };
const added = (x: number[], a: number[], b: number[]) => ({
  ...NO_BOOL,
  ...of(
    [signed(...x), signed(...a), signed(...b)],
    [signed(...x), signed(...a), signed(...b), { alpha: -2, beta: 0.5 }],
    [signed(), signed(...a), signed(...b), { beta: 0 }],
  ),
});
const multiplied = (...pairs: number[][][]) => ({
  ...NO_BOOL,
  calls: pairs.map((shapes) => shapes.map((shape) => signed(...shape))),
});
const logical = binary(signed, signed, [mask(2, 3), mask(3)]);
const joined = of([[signed(2, 3), signed(2, 3)], 1], [[signed(2), signed(2), signed(2)]], [[signed(0, 2)], -1]);
const triangles = of([signed(3, 4)], [signed(2, 3, 2), { diagonal: -1 }], [signed(2, 3), { diagonal: 1 }]);
const spreads = {
  ...ONLY_FLOAT,
  ...BOTH_WAYS,
  ...of([signed(2, 5), 1], [signed(2, 3, 2), [0, 2], KEEP], [signed(2, 3), { correction: 0 }], [signed(0, 3), 1]),
};
const compared = { ...of([signed(2, 3), signed(2, 3)], [mask(1), mask()]), eager: true };
const close = { ...of(...compared.calls, [unit(2, 3), unit(3), { atol: 2 }]), eager: true };
const DESCENDING = [signed(2, 3), { descending: true }];
const WHOLE = [[2, 3], { dtype: "int16" }];
const PUTS = [
  [signed(3, 4), [[2, 0], "1:"], signed(2, 1)],
  [signed(2, 3), [below(2, 4), below(3, 2, 1)], signed(4), { accumulate: true }],
  [signed(3, 2), [mask(3)], signed(2)],
  [signed(2, 3), [":", [true, false, true]], signed(2, 2), { accumulate: true }],
  [signed(2, 3), [-1], 2],
];

const share = (...shape: number[]) => new Input(shape, [0.05, 0.95]);
const KNOTS = [-2, -1, 0.5, 2];
const quantiles = {
  ...of(
    [signed(2, 5), 0.3, 1],
    [signed(2, 3, 2), [0, 0.45, 1], [0, 2], KEEP],
    [signed(6), share(2)],
    ...["lower", "higher", "midpoint", "nearest"].map((interpolation) => [signed(6), 0.3, { interpolation }]),
  ),
  large: [0, 1].map((dim) => [signed(...BIG), 0.3, dim]),
};
const running = { ...lines([signed(2, 19), 1]), ...BOTH_WAYS };
const REDUCES = ["amax", "amin", "sum", "prod", "mean"];

export const RECORDS: Record<Exclude<keyof typeof operations, keyof typeof complexParts>, OperationSamples> = {
  // Making
  tensor: of([[1, 2, 3, 4], { shape: [2, -1] }], [new Int16Array([1, -2])], [true]),
  zeros: of([[2, 3]], WHOLE),
  ones: of([[2, 3]], WHOLE),
  full: of([[2, 3], 1.5], [[], 7n]),
  empty: { ...of([[2, 3]], WHOLE), gives: "garbage" },
  zerosLike: unary(),
  onesLike: unary(),
  fullLike: of([signed(2, 3), 1], [signed(2), 2.5, { dtype: "float16" }]),
  emptyLike: { ...unary(), gives: "garbage" },
  arange: of([5], [1, 2, 0.3], [9, 0, -2, { dtype: "int64" }]),
  linspace: of([0, 1, 4], [3, 9, 3, { dtype: "uint8" }]),
  logspace: of([-1, 2, 4], [0, 3, 4, { base: 2, dtype: "uint8" }]),
  eye: of([3], [2, 4, { dtype: "bool" }]),
  manualSeed: { ...of([7]), eager: true },
  rand: of([[2, 5], SEED], [[3], { ...SEED, dtype: "float64" }]),
  randn: of([[2, 5], SEED], [[3], { ...SEED, dtype: "float16" }]),
  randint: of([-3, 9, [2, 5], SEED]),
  randLike: { ...ONLY_FLOAT, ...of([signed(2, 5), SEED]) },
  randnLike: { ...ONLY_FLOAT, ...of([signed(2, 5), SEED]) },
  randintLike: of([signed(2, 5), 0, 2, SEED]),
  normal: of([signed(2, 3), 2, SEED], [signed(2, 1), positive(3), [2, 2, 3], SEED], [1, 2, [7], SEED]),
  uniform: of([signed(2, 3), 300, SEED], [unit(2, 1), positive(3), SEED], [-1, 2, [7], SEED]),
  exponential: of([positive(2, 3), SEED], [2, [7], SEED]),
  bernoulli: of([new Input([2, 5], [0, 1]), SEED], [0.5, [7], { ...SEED, dtype: "bool" }]),
  poisson: of([positive(2, 3), SEED], [40, [7], SEED]),
  gamma: of([2.5, positive(2, 3), SEED], [0.5, 1, [7], SEED]),
  normal_: { ...ONLY_FLOAT, ...writes([signed(2, 3), SEED], [signed(2, 3), signed(3), 2, SEED]) },
  uniform_: { ...ONLY_FLOAT, ...writes([signed(2, 3), SEED], [signed(3), -1, positive(), SEED]) },
  exponential_: { ...ONLY_FLOAT, ...writes([signed(2, 3), SEED], [signed(3), 2, SEED]) },
  bernoulli_: writes([signed(2, 3), SEED], [signed(5), 0.25, SEED]),
  randperm: of([9, SEED], [0, SEED]),
  multinomial: { ...ONLY_FLOAT, ...of([positive(2, 5), 3, SEED], [positive(4), 9, { ...SEED, replacement: true }]) },

  // Views
  narrow: views([signed(2, 5), 1, 1, 3], [signed(3), 0, -1, 0]),
  select: views([signed(2, 5), 1, -2], [signed(3), 0, 1]),
  slice: views([signed(4, 5), "1:-1", "::-2"], [signed(2, 2, 3), "...", 1], [signed(5), [1, 4, 2]]),
  unfold: views([signed(2, 5), 1, 3, 1], [signed(7), 0, 2, 3], [signed(), 0, 1, 1]),
  diagonal: views([signed(3, 4)], [signed(3, 2, 3), { offset: -1, dim1: 2, dim2: 0 }]),
  asStrided: { ...views([signed(2, 4), [3, 2], [1, 2], 1], [signed(6), [2, 2], [-2, 0], 4]), seesStorage: true },
  broadcastTensors: views([[signed(2, 1), signed(3), signed()]]),
  meshgrid: views([[signed(2), signed(3), signed()]], [[signed(2), signed(3)], { indexing: "xy" }]),
  unbind: views([signed(2, 3), 1], [signed(2)]),
  split: views([signed(2, 5), 2, 1], [signed(4), [1, 0, 3]]),
  chunk: views([signed(2, 5), 3, -1], [signed(2), 4]),
  transpose: views([signed(2, 3, 2), 0, -2], [signed(), 0, 0]),
  permute: views([signed(2, 3, 2), [1, 2, 0]]),
  movedim: views([signed(2, 3, 2), 0, -1], [signed(2, 3, 1), [0, 1], [2, 0]]),
  flip: views([signed(2, 3), [0, 1]], [signed(0, 3), 0]),
  view: views([signed(2, 6), [2, -1, 3]], [signed(), [1, 1]]),
  reshape: views([signed(2, 6), [3, -1]], [signed(0, 2), [2, 0]]),
  flatten: views([signed(2, 3, 2)], [signed(2, 3, 2), 0, 1], [signed()]),
  unflatten: views([signed(2, 6), 1, [-1, 2]]),
  squeeze: views([signed(1, 3, 1)], [signed(1, 3, 1), -1]),
  unsqueeze: views([signed(2, 3), 1], [signed(3), -1, { size: 2 }], [signed(2), 0, { size: 0 }]),
  expand: views([signed(3, 1), [2, -1, 2]], [signed(), [3]]),
  contiguous: views([signed(2, 3)]),
  splitDim: views([signed(2, 6), 1, 3], [signed(4, 2), -2, 2]),
  mergeDim: views([signed(3, 2, 2), 0], [signed(2, 1, 3), -1]),

  // Copying and writing
  clone: unary(),
  bitcast: of([signed(2, 4), "int16"], [below(256, 3, 2), "int64"], [signed(), "int32"]),
  astype: of([signed(2, 5), "float64"], [signed(2, 3), "int8"], [signed(3), "bool"]),
  to: { ...of([signed(2, 3), "cpu"], [signed(2, 3), "wasm"]), eager: true },
  copy_: writes([signed(2, 3), signed(3)], [signed(2), below(9, 2)], [signed(2), 1]),
  fill_: writes([signed(2, 3), 1], [signed(2, 3), signed()]),
  zero_: writes([signed(2, 3)]),
  set: writes([signed(2, 3), 1, -1, 1]),
  resize_: { ...writes([signed(2, 3), [3, 3]], [signed(2, 3), [2]]), eager: true, seesStorage: true },
  resizeAs_: { ...writes([signed(2, 3), signed(4, 2)]), eager: true, seesStorage: true },
  setTo_: { ...writes([signed(2, 3), signed(4)]), eager: true, seesStorage: true },

  // Arithmetic
  add: binary(signed, signed, [signed(3), signed(3), { alpha: -2 }]),
  sub: { ...NO_BOOL, ...binary(signed, signed, [signed(3), signed(3), { alpha: 0.5 }]) },
  mul: binary(),
  div: binary(signed, positive, ...["trunc", "floor"].map((roundingMode) => [signed(5), unit(5), { roundingMode }])),
  fmod: binary(signed, positive),
  remainder: binary(signed, positive),
  pow: binary(positive, small, [signed(3), 3], [positive(3), -0.5], [positive(3), 1.7]),
  neg: { ...NO_BOOL, ...unary() },
  abs: unary(),
  sign: unary(),
  square: unary(),
  reciprocal: unary(positive),
  addcmul: scaling(),
  addcdiv: scaling(positive),
  lerp: ternary(unit),
  floor: { ...NO_BOOL, ...unary() },
  ceil: { ...NO_BOOL, ...unary() },
  round: { ...NO_BOOL, ...unary(signed, [signed(5), { decimals: 1 }], [positive(5), { decimals: -1 }]) },
  trunc: { ...NO_BOOL, ...unary() },
  frac: { ...ONLY_FLOAT, ...unary() },

  // Scalar functions
  sqrt: unary(positive),
  rsqrt: unary(positive),
  exp: unary(),
  exp2: unary(),
  expm1: unary(),
  log: unary(positive),
  log2: unary(positive),
  log10: unary(positive),
  log1p: unary(positive),
  logaddexp: binary(),
  erf: unary(),
  sin: unary(),
  cos: unary(),
  tan: unary(unit),
  asin: unary(unit),
  acos: unary(unit),
  atan: unary(),
  atan2: binary(),
  hypot: binary(),
  sinh: unary(),
  cosh: unary(),
  tanh: unary(),
  asinh: unary(),
  acosh: unary(positive),
  atanh: unary(unit),
  relu: { ...NO_BOOL, ...unary() },
  leakyRelu: unary(signed, [signed(4), { negativeSlope: 0.3 }]),
  sigmoid: unary(),
  softplus: unary(signed, [signed(5), { beta: -2 }], [signed(5), { beta: 3, threshold: 1 }]),
  silu: unary(),
  gelu: unary(signed, [signed(4), { approximate: "tanh" }]),

  // Comparing and logic
  eq: binary(),
  ne: binary(),
  lt: binary(),
  le: binary(),
  gt: binary(),
  ge: binary(),
  maximum: binary(),
  minimum: binary(),
  clamp: of([signed(2, 5), signed(5), positive(2, 1)], [signed(5), -1], [signed(5), undefined, 1]),
  where: of([mask(2, 5), signed(2, 5), signed(5)], [mask(2, 1), signed(3), 0], [mask(4), 1, signed(4)]),
  isnan: unary(),
  isinf: unary(),
  isfinite: unary(),
  nanToNum: unary(signed, [signed(3), { nan: 1, posinf: 2, neginf: 3 }]),
  isclose: binary(signed, signed, [signed(2, 5), signed(5), { rtol: 0.5, atol: 1, equalNan: true }]),
  equal: compared,
  equalAsync: compared,
  allclose: close,
  allcloseAsync: close,
  logicalNot: unary(signed, [mask(2, 3)]),
  logicalAnd: logical,
  logicalOr: logical,
  logicalXor: logical,
  bitwiseNot: { ...NO_FLOAT, ...unary() },
  bitwiseAnd: { ...NO_FLOAT, ...binary() },
  bitwiseOr: { ...NO_FLOAT, ...binary() },
  bitwiseXor: { ...NO_FLOAT, ...binary() },
  bitwiseLeftShift: { ...NO_FLOAT, ...binary(signed, positive) },
  bitwiseRightShift: { ...NO_FLOAT, ...binary(signed, positive) },

  // Products
  matmul: multiplied(
    [
      [2, 1, 2, 3],
      [2, 3, 2],
    ],
    [[3], [2, 3, 2]],
    [[2, 2, 3], [3]],
    [
      [2, 2, 3],
      [3, 2],
    ],
    [[3], [3]],
  ),
  mm: multiplied(
    [
      [2, 3],
      [3, 5],
    ],
    [
      [2, 0],
      [0, 3],
    ],
  ),
  bmm: multiplied([
    [2, 2, 3],
    [2, 3, 2],
  ]),
  mv: multiplied([[2, 5], [5]]),
  vecdot: { ...NO_BOOL, ...of([signed(2, 3), signed(3)], [signed(3, 2), signed(3, 1), 0], [signed(2, 0), signed(0)]) },
  dot: multiplied([[5], [5]], [[0], [0]]),
  outer: of([signed(2), signed(5)]),
  addmm: added([2, 3], [2, 4], [4, 3]),
  addmv: added([3], [3, 2], [2]),
  baddbmm: added([2, 2, 2], [2, 2, 3], [2, 3, 2]),
  addbmm: added([2, 2], [2, 2, 3], [2, 3, 2]),
  addr: { ...added([2, 3], [2], [3]), refuses: [] },
  cross: { ...NO_BOOL, ...of([signed(2, 3), signed(1, 3)], [signed(3, 2), signed(3, 2), 0]) },
  einsum: {
    ...NO_BOOL,
    ...of(
      ["ij,jk,kl->il", signed(2, 3), signed(3, 2), signed(2, 2)],
      ["...ij,...j", [signed(2, 2, 3), signed(1, 3)]],
      ["iij->j", signed(2, 2, 3)],
      ["ij->ji", signed(2, 3)],
    ),
    large: [["ij,kj,k->i", signed(...BIG), signed(3, BIG[1]), signed(3)]],
  },
  match: {
    ...of([signed(3, 2, 2), signed(2, 4)], [signed(2, 3), signed(1, 3), { gain: -0.5 }], [signed(2, 0), signed(3, 0)]),
    large: [
      [signed(131, 257), signed(3, 257)],
      [signed(301, 7), signed(17, 7)],
    ],
  },

  // Reductions and statistics
  sum: alongMany([signed(2, 3), 0, { dtype: "float64" }], [signed(2, 0), 1], [signed(2), []]),
  prod: alongMany([signed(2, 0), 1]),
  mean: { ...ONLY_FLOAT, ...alongMany() },
  amax: alongMany(),
  amin: alongMany(),
  argmax: alongOne(),
  argmin: alongOne(),
  max: { ...alongOne(), ...BOTH_WAYS },
  min: alongOne(),
  median: { ...alongOne([signed(2, 4), 1]), ...BOTH_WAYS },
  all: alongMany([mask(4, 2), 1]),
  any: alongMany([mask(4, 2), 1]),
  cumsum: lines([signed(3), 0, { dtype: "float64" }]),
  cumprod: lines(),
  logsumexp: { ...alongMany(), ...BOTH_WAYS },
  var: spreads,
  std: spreads,
  norm: {
    ...ONLY_FLOAT,
    ...BOTH_WAYS,
    ...alongMany(...[0, 1, 3, -1.5, Infinity, -Infinity].map((ord) => [signed(2, 3), 1, { ord }])),
  },
  trace: of([signed(3, 4)]),
  sort: lines(DESCENDING),
  argsort: lines(DESCENDING),
  topk: of([signed(2, 5), 2], [signed(4, 2), 3, 0, { largest: false }], [signed(3), 0]),

  // Layers and losses
  softmax: { ...ONLY_FLOAT, ...BOTH_WAYS, ...lines() },
  logSoftmax: { ...ONLY_FLOAT, ...BOTH_WAYS, ...lines() },
  layerNorm: {
    ...ONLY_FLOAT,
    ...of([signed(2, 5), [5], { weight: signed(5), bias: signed(5) }], [signed(2, 2, 3), [2, 3], { eps: 0.1 }]),
    large: [[signed(...BIG), [BIG[1]], { weight: signed(BIG[1]), bias: signed(BIG[1]) }]],
  },
  crossEntropy: {
    ...ONLY_FLOAT,
    ...of(
      [signed(3, 4), below(4, 3)],
      [signed(2, 3, 2), below(3, 2, 2), { weight: positive(3), ignoreIndex: 1, labelSmoothing: 0.2 }],
      [signed(2, 3), positive(2, 3), { reduction: "none" }],
      [signed(3), below(3), { reduction: "sum" }],
    ),
    large: [[signed(...BIG), below(BIG[1], BIG[0])]],
  },
  conv1d: {
    ...NO_BOOL,
    ...of([signed(2, 2, 4), signed(3, 2, 2)], [signed(2, 5), signed(2, 1, 2), { groups: 2, padding: "same" }]),
  },
  conv2d: {
    ...NO_BOOL,
    ...of(
      [signed(1, 2, 3, 3), signed(3, 2, 2, 2), { bias: signed(3) }],
      [signed(2, 3, 4), signed(2, 1, 2, 2), { groups: 2, padding: 1, stride: 2, dilation: [1, 2] }],
      [signed(0, 1, 2, 2), signed(3, 1, 1, 1)],
    ),
    large: [
      [signed(...IMAGES), signed(7, 3, 2, 2), { padding: 1, bias: signed(7) }],
      [signed(...IMAGES), signed(3, 1, 3, 3), { padding: 1, groups: 3 }],
    ],
  },
  maxPool2d: {
    ...NO_BOOL,
    ...of(
      [signed(1, 2, 4, 3), 2],
      [signed(1, 4, 4), [3, 2], { stride: 2, padding: 1, dilation: [1, 2], ceilMode: true }],
    ),
    large: [
      [signed(...IMAGES), 2],
      [signed(...IMAGES), 3, { stride: 2, padding: 1 }],
    ],
  },
  avgPool2d: {
    ...ONLY_FLOAT,
    ...of(
      [signed(1, 2, 4, 3), 2],
      [signed(1, 4, 4), 3, { stride: 2, padding: 1, ceilMode: true, countIncludePad: false }],
    ),
    large: [
      [signed(...IMAGES), 2],
      [signed(...IMAGES), 3, { stride: 2, padding: 1, countIncludePad: false }],
    ],
  },

  // Joining, moving and indexing
  cat: joined,
  stack: joined,
  repeat: of([signed(2, 3), [2, 1, 2]], [signed(2), [0]]),
  repeatInterleave: of([signed(2, 3), 2, 1], [signed(3, 2), [2, 0, 1], 0], [signed(2, 2), 2]),
  pad: {
    ...of(
      [signed(2, 3), [1, 2, 0, 1], { value: 1 }],
      [signed(2, 4), [-1, 1]],
      ...["reflect", "replicate", "circular"].map((mode) => [signed(2, 3), [2, 1, 1, 0], { mode }]),
    ),
    large: ["constant", "reflect", "replicate", "circular"].map((mode) => [signed(...BIG), [2, -3, 1, 4], { mode }]),
  },
  roll: { ...of([signed(2, 5), [1, -2], [0, 1]], [signed(2, 3), 4]), large: [[signed(...BIG), [5, -3], [0, 1]]] },
  translate: {
    ...of([signed(3, 3), [1, -0.5]], [signed(2, 3), [0, 1], { shape: [3, 2], padding: 2 }]),
    large: [[signed(...BIG), [-4, 2.5], { padding: 1 }]],
  },
  scale: { ...of([signed(2, 5), [3, 2]], [signed(2), [4]]), large: [[signed(65, 64), [130, 192]]] },
  tril: triangles,
  triu: triangles,
  gather: of([signed(2, 4), 1, below(4, 2, 5)], [signed(3, 2), 0, [[-1], [0]]]),
  indexSelect: of([signed(2, 4), 1, below(4, 5)], [signed(3, 2), 0, [2, -3, 2]]),
  scatter: of([signed(2, 4), 1, below(4, 1, 3), signed(2, 3)], [signed(3), 0, [2, 0], 1]),
  scatterAdd: of([signed(2, 3), 1, below(3, 2, 4), signed(2, 4)], [signed(3), 0, [2, 2], 1]),
  indexAdd: of([signed(3, 2), 0, below(3, 4), signed(4, 2)], [signed(2, 3), 1, [-1], signed(2, 1), { alpha: 2 }]),
  index: {
    ...of([signed(3, 4), below(3, 2, 1), below(4, 3)], [signed(2, 3, 2), [-1, 0], null, "::-1", 1], [signed(2), []]),
    large: [[signed(...BIG), below(BIG[0], 300, 1), below(BIG[1], 120)]],
  },
  indexAsync: { ...of([signed(2, 5), ":", mask(5)], [signed(2, 3, 2), mask(2, 3), [1]]), eager: true },
  indexPut: of(...PUTS),
  indexPut_: writes(...PUTS),
  unique: { ...of([signed(3, 4)], [below(2, 2, 7), 1], [signed(0)], [signed()]), eager: true },
  maskedFill: of([signed(2, 5), mask(5), 1], [signed(2, 3), mask(2, 3), signed()]),
  maskedSelect: { ...of([signed(2, 5), mask(5)], [signed(2, 1), mask(2, 3)]), eager: true },
  nonzero: { ...of([signed(2, 3)], [mask(2, 2, 3)], [mask()]), eager: true },
  oneHot: { ...of([below(4, 2, 3), 5], [[0, 2], 3, { dtype: "float32" }]), large: [[below(BIG[1], BIG[0]), BIG[1]]] },
  bincount: {
    ...of([below(3, 7), { weights: signed(7), length: 4 }], [below(4, 9), { length: 4 }]),
    large: [[below(3, 40_001), { length: 3 }]],
  },
  take: of([signed(2, 3), below(6, 2, 2)], [signed(), [0, -1]]),
  takeAlongDim: of([signed(2, 4), below(4, 1, 3), 1], [signed(1, 3), below(3, 2, 2), -1], [signed(2, 2), [[3], [0]]]),
  indexCopy: of([signed(3, 2), 0, [2, 0], signed(2, 2)], [signed(), 0, [0], signed()]),
  indexFill: of([signed(2, 3), 1, [2, 0], 1], [signed(3, 2), 0, [1, 1], signed()]),
  maskedScatter: of([signed(2, 3), mask(3), signed(3, 2)], [signed(3), mask(2, 3), signed(7)]),
  scatterReduce: {
    calls: [true, false].flatMap((includeSelf) =>
      REDUCES.map((reduce) => [signed(2, 4), 1, below(3, 2, 5), signed(3, 5), reduce, { includeSelf }]),
    ),
    large: ["amax", "mean"].map((reduce) => [signed(99), 0, below(99, 33_000), signed(33_000), reduce]),
  },
  diag: of([signed(3)], [signed(2), { diagonal: -1 }], [signed(3, 4), { diagonal: 1 }]),
  diagEmbed: of([signed(2, 3)], [signed(2, 2), { offset: -1, dim1: 2, dim2: 0 }]),
  rot90: of([signed(2, 3)], [signed(2, 3, 2), -1, [2, 1]], [signed(2, 3), 4]),
  tile: of([signed(2, 3), [2]], [signed(2), [2, 1, 2]]),

  // Special functions, and the bits of floats
  erfc: unary(),
  erfinv: unary(unit),
  lgamma: unary(signed, [new Input([4], [5, 30])]),
  digamma: unary(positive, [signed(5)]),
  sinc: unary(),
  logit: unary(share, [share(7), { eps: 0.3 }]),
  xlogy: binary(positive, positive),
  signbit: unary(),
  copysign: binary(),
  nextafter: binary(),
  fmax: binary(),
  fmin: binary(),

  // Ranks, bins and running values
  kthvalue: { ...of([signed(2, 5), 2], [signed(3, 2), 3, 0, KEEP], [signed(), 1]), large: [[signed(...BIG), 99]] },
  nanmedian: { ...of([signed(2, 5), 1], [signed(4, 2), 0, KEEP], [signed(2, 3)], [signed(), 0]), ...BOTH_WAYS },
  quantile: quantiles,
  nanquantile: quantiles,
  searchsorted: of([signed(1), signed(2, 3)], [signed(2, 1), signed(2, 3), { right: true }], [signed(0), 1]),
  bucketize: { ...of([signed(2, 5), KNOTS], [signed(), KNOTS, { right: true }]), large: [[signed(...BIG), KNOTS]] },
  isin: of([signed(2, 5), [1, -2, 0]], [below(9, 7), below(9, 2, 2), { invert: true }], [signed(2), []]),
  histc: { ...of([signed(2, 5), { bins: 3 }], [signed(9), { min: -1, max: 2 }]), large: [[signed(...BIG)]] },
  histogram: of(
    [signed(2, 5), { bins: 3, range: [-2, 2] }],
    [signed(9), { bins: KNOTS, density: true }],
    [signed(0), { bins: 2 }],
  ),
  cummax: running,
  cummin: running,
  logcumsumexp: running,
  nansum: alongMany(),
  nanmean: { ...ONLY_FLOAT, ...alongMany(), ...BOTH_WAYS },
  countNonzero: alongMany(),

  // Samples and pairs
  diff: of([signed(2, 5)], [signed(3, 2), 0, { n: 2, prepend: 1, append: signed(2, 2) }], [signed(2), { n: 3 }]),
  trapezoid: of([signed(2, 5)], [signed(3, 2), 0, { x: signed(3) }], [signed(2, 3), { dx: 0.5 }], [signed(0)]),
  interp: of([signed(2, 5), KNOTS, signed(4)], [signed(9), KNOTS, signed(4), { left: 7, right: signed() }]),
  convolve: {
    ...NO_BOOL,
    calls: ["full", "same", "valid"].map((mode) => [signed(2), signed(5), { mode }]),
    large: [[signed(33_000), signed(4)]],
  },
  cov: of([signed(2, 5)], [signed(4), { correction: 0 }]),
  corrcoef: of([signed(3, 5)]),
  tensordot: {
    ...NO_BOOL,
    ...of([signed(2, 3, 2), signed(3, 2, 2)], [signed(2, 1), signed(3, 2), { dims: [[1], [0]] }]),
  },
  kron: of([signed(2, 3), signed(2, 2)], [signed(2), signed(2, 1, 2)], [signed(), signed(2)]),
  cdist: {
    calls: [2, 0, 1, 3, Infinity].map((p) => [signed(2, 1, 2, 3), signed(2, 3, 3), { p }]),
    large: [[signed(130, 3), signed(257, 3)]],
  },
};
