// Seeded cases of attention, and a float64 reference that is written as in a textbook.

import { expect } from "vitest";
import * as sw from "../../src/index.js";
import { scaledDotProductAttention as attention } from "../../src/nn/index.js";

export interface Case {
  queries: number;
  keys: number;
  size?: number;
  valueSize?: number;
  /** Of the queries, and of the keys and values. */
  heads?: [number, number];
  dtype?: "float16" | "bfloat16" | "float32" | "float64";
  isCausal?: boolean;
  mask?: "bool" | "float" | "learned" | "padding";
  /** One for each item of the batch. */
  lengths?: [number, number];
  dropoutP?: number;
  /** Whether the inputs lie with their last two dims swapped. */
  isTransposed?: boolean;
}

const SEED = 5;
const TOLERANCE = { float64: 1e-12, float32: 1e-5, float16: 2e-3, bfloat16: 2e-2 };

const moved = (x, backend: string) => sw.tensor(x.dataSync(), { dtype: x.dtype, backend }).reshape(x.shape);

function inputsOf({ queries, keys, size = 8, valueSize = size, heads = [1, 1], dtype = "float32", mask }: Case) {
  const draw = (shape: number[], seed: number) => sw.randn(shape, { seed, backend: "wasm" }).astype(dtype);
  const bias = draw(mask === "padding" ? [2, 1, 1, keys] : [heads[0], queries, keys], 4);
  // Every fifth query sees nothing.
  const isBlind = sw.arange(queries, { backend: "wasm" }).remainder(5).eq(3).unsqueeze(1);
  const sees = mask === "padding" ? bias.gt(-0.5) : bias.gt(-0.5).logicalAnd(isBlind.logicalNot());
  return {
    q: draw([2, heads[0], queries, size], 0),
    k: draw([2, heads[1], keys, size], 1),
    v: draw([2, heads[1], keys, valueSize], 2),
    grad: draw([2, heads[0], queries, valueSize], 3),
    attnMask: mask && (mask === "bool" || mask === "padding" ? sees : bias.where(sees, -Infinity)),
  };
}

/** Dropout's factor for each weight: equal scores and one value for each key show them. */
function gainsOf({ queries, keys, heads = [1, 1], dropoutP }: Case) {
  const [q, k] = [queries, keys].map((count) => sw.zeros([2, heads[0], count, 1], { backend: "cpu" }));
  const kept = attention(q, k, sw.eye(keys, { backend: "cpu" }), { dropoutP, seed: SEED }).ne(0);
  return moved(kept, "wasm")
    .astype("float64")
    .div(1 - (dropoutP as number));
}

function reference(c: Case, q, k, v, mask) {
  const [query, key] = [c.queries, c.keys].map((count) => sw.arange(count, { backend: "wasm" }));
  const end = sw.tensor(c.lengths ?? [c.keys], { backend: "wasm" }).reshape([-1, 1, 1, 1]);
  const [keys, values] = [k, v].map((x) => x.repeatInterleave(q.shape[1] / x.shape[1], 1));
  let sees = key.lt(end);
  if (c.isCausal) sees = sees.logicalAnd(key.le(query.unsqueeze(1).add(c.lengths ? end.sub(c.queries) : 0)));
  if (mask) sees = sees.logicalAnd(mask.dtype === "bool" ? mask : mask.isfinite());
  const scores = q.matmul(keys.mT).div(Math.sqrt(q.shape[3]));
  const biased = mask && mask.dtype !== "bool" ? scores.add(mask) : scores;
  const weights = biased.where(sees, -1e300).softmax(-1).mul(sees);
  return (c.dropoutP ? weights.mul(gainsOf(c)) : weights).matmul(values);
}

/** The result, and the gradients of `q`, `k`, `v` and a learned mask. */
function resultsOf(c: Case, fn, { q, k, v, grad, attnMask }) {
  const primals = c.mask === "learned" ? [q, k, v, attnMask] : [q, k, v];
  const [out, pull] = sw.vjp((q, k, v, mask = attnMask) => fn(q, k, v, mask), ...primals);
  return [out, ...pull(grad)];
}

const mapValues = (inputs, change) =>
  Object.fromEntries(Object.entries(inputs).map(([name, x]) => [name, x && change(x, name)]));

/** Holds the result and the gradients of `c` on `backend` to the reference. */
export async function checkCase(c: Case, backend: string) {
  const [actual, expected] = sw.scope(() => {
    const inputs = inputsOf(c);
    const wide = mapValues(inputs, (x) => (x.dtype === "bool" ? x : x.astype("float64")));
    const lengths = c.lengths && sw.tensor(c.lengths, { dtype: "int32", backend: "wasm" });
    const placed = mapValues(inputs, (x, name) => {
      const isCache = lengths && (name === "k" || name === "v");
      const filled = isCache
        ? x.where(
            sw
              .arange(c.keys, { backend: "wasm" })
              .lt(lengths.reshape([2, 1, 1]))
              .unsqueeze(-1),
            NaN,
          )
        : x;
      return c.isTransposed ? moved(filled, backend).mT.contiguous().mT : moved(filled, backend);
    });
    const { isCausal, dropoutP } = c;
    const options = {
      isCausal,
      dropoutP,
      enableGqa: true,
      seed: SEED,
      validLength: lengths && moved(lengths, backend),
    };
    return [
      resultsOf(c, (q, k, v, attnMask) => attention(q, k, v, { ...options, attnMask }), placed),
      resultsOf(c, (...given) => reference(c, ...given), wide),
    ];
  });
  for (const [i, name] of ["out", "dq", "dk", "dv", "dmask"].slice(0, actual.length).entries()) {
    expect([actual[i].shape, actual[i].dtype]).toEqual([expected[i].shape, c.dtype ?? "float32"]);
    const [got, wanted] = [await actual[i].data(), await expected[i].data()];
    const error = wanted.reduce((worst, x, j) => Math.max(worst, Math.abs(got[j] - x) / (1 + Math.abs(x))), 0);
    expect(error, `${name} of ${JSON.stringify(c)}`).toBeLessThan(TOLERANCE[c.dtype ?? "float32"]);
  }
  for (const x of [...actual, ...expected]) x.dispose();
}

/** Each option, with many rows and with few. */
export const FEATURES: Case[] = [
  { queries: 37, keys: 45, size: 5, valueSize: 3, mask: "bool", isTransposed: true },
  {
    queries: 21,
    keys: 50,
    size: 20,
    valueSize: 36,
    heads: [6, 2],
    isCausal: true,
    mask: "float",
    lengths: [50, 9],
    dropoutP: 0.3,
  },
  { queries: 9, keys: 11, heads: [4, 2], mask: "learned", isCausal: true, lengths: [11, 4], dropoutP: 0.5 },
  { queries: 1, keys: 800, size: 32, heads: [3, 1], mask: "padding", lengths: [777, 0], dropoutP: 0.1 },
  { queries: 2, keys: 600, size: 16, dtype: "float16", isCausal: true, lengths: [1, 599] },
  { queries: 40, keys: 35, size: 72, valueSize: 136, dtype: "bfloat16", isCausal: true },
];

/** Sizes on both sides of each of `edges`, for the queries and the keys. */
export function around(edges: number[], rest: Partial<Case>): Case[] {
  const sizes = edges.flatMap((edge) => [edge - 1, edge, edge + 1]);
  return sizes.flatMap((queries, i) => [
    { ...rest, queries, keys: queries },
    { ...rest, queries, keys: sizes[(5 * i + 7) % sizes.length] },
  ]);
}
