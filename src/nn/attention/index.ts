// `scaledDotProductAttention`: checks a call, and arranges its tensors as the routine takes them.

import type { DType } from "../../core/dtypes.js";
import { isFloat } from "../../core/dtypes.js";
import { show } from "../../core/errors.js";
import { Tensor } from "../../core/tensor.js";
import { defineFormula } from "../../extend/formula.js";
import { full } from "../../ops/creation.js";
import type { Call } from "../../ops/framework/call.js";
import { operation } from "../../ops/framework/operation.js";
import * as arg from "../../ops/framework/parsers.js";
import { floats, typed } from "../../ops/framework/widening.js";
import { SEEDING } from "../../ops/lowering/generator.js";
import type { SeedOptions } from "../../ops/random.js";
import { randint } from "../../ops/random.js";
import type { Shape } from "../../views/shape.js";
import { broadcastShapes, broadcastsTo } from "../../views/shape.js";
import { sumTypeOf } from "./operands.js";
import { attend } from "./routines.js";

const NAME = "scaledDotProductAttention";

/**
 * The options of {@link scaledDotProductAttention}.
 * @category Options
 */
export interface AttentionOptions extends SeedOptions {
  /** Broadcasts to `[..., queries, keys]`. Booleans are true where a query sees a key; floats are added to the scores. */
  readonly attnMask?: Tensor | undefined;
  /** Whether query `i` sees only the keys up to `i`. With `validLength`, the queries are the last valid positions. */
  readonly isCausal?: boolean | undefined;
  /** Multiplies the scores; `1 / sqrt(size)` by default. */
  readonly scale?: number | undefined;
  /** Whether `k` and `v` may have fewer heads than `q`, along dim −3. Consecutive heads of `q` then share one. */
  readonly enableGqa?: boolean | undefined;
  /** The probability that a weight is dropped; 0 by default. */
  readonly dropoutP?: number | undefined;
  /**
   * How many keys and values are filled; the rest are ignored. A tensor is `int32`, of shape `[]` or `[batch]`.
   */
  readonly validLength?: number | Tensor<"int32"> | undefined;
}

const checkLength = /* @__PURE__ */ defineFormula({
  name: NAME,
  operands: ["length", "keys"],
  integers: true,
  faults: ["validLength is negative or above the number of keys; give a length that fits the cache"],
  formula: ({ length, keys }) =>
    length
      .max(0)
      .min(keys)
      .guard(length.ge(0).and(length.le(keys))),
});

/** The size along `dim`, which counts from the end. A dim that is missing has size 1. */
const sizeOf = ({ shape }: Tensor, dim: number): number => shape.at(dim) ?? 1;

function checkShapes(call: Call, q: Tensor, k: Tensor, v: Tensor, enableGqa: boolean): void {
  const refuse = (remedy: string): never =>
    call.refuse(`q, k and v have shapes ${show(q.shape)}, ${show(k.shape)} and ${show(v.shape)}; ${remedy}`);
  const least = Math.min(q.ndim, k.ndim, v.ndim);
  if (least < 2) refuse("each must be [..., tokens, size]");
  if (sizeOf(q, -1) !== sizeOf(k, -1)) refuse("q and k must have the same last dim");
  if (sizeOf(k, -2) !== sizeOf(v, -2)) refuse("k and v must have equally many tokens, along dim -2");
  const [heads, ...shared] = [q, k, v].map((x) => sizeOf(x, -3));
  const divides = shared.every((count) => count === heads || heads % count === 0);
  if (enableGqa && least < 3) refuse("with enableGqa, each must be [..., heads, tokens, size]");
  if (enableGqa && !divides) refuse("the heads of k and v, along dim -3, must divide those of q");
  if (!enableGqa && heads > 1 && divides && shared.some((count) => count !== 1 && count !== heads)) {
    refuse("set enableGqa for heads of q to share those of k and v");
  }
}

/** `k` and `v` with heads that broadcast to each other. They may have come in groups of two sizes. */
function matchHeads(heads: number, k: Tensor, v: Tensor): Tensor[] {
  const [keyHeads, valueHeads] = [sizeOf(k, -3), sizeOf(v, -3)];
  if (keyHeads === valueHeads || keyHeads === 1 || valueHeads === 1) return [k, v];
  return [k.repeatInterleave(heads / keyHeads, -3), v.repeatInterleave(heads / valueHeads, -3)];
}

/** `x`, which is `[..., heads, rows, columns]` or broadcasts to that, with its heads in groups of `group`. */
function inGroups(x: Tensor, group: number): Tensor {
  if (x.ndim < 2) return x.reshape([1, 1, x.numel]);
  return group === 1 || sizeOf(x, -3) === 1 ? x.unsqueeze(-3) : x.unflatten(-3, [sizeOf(x, -3) / group, group]);
}

function maskOf(call: Call, mask: Tensor, scores: Shape, dtype: DType): Tensor {
  if (!broadcastsTo(mask.shape, scores)) {
    call.refuse(`attnMask has shape ${show(mask.shape)}; it must broadcast to the scores, ${show(scores)}`);
  }
  if (mask.dtype === "bool") return mask;
  if (!isFloat(mask.dtype)) call.refuse(`attnMask is ${mask.dtype}; give booleans, or floats to add to the scores`);
  return typed(mask, sumTypeOf(dtype));
}

/** `validLength` as a tensor that broadcasts to `batch`. It goes along the first dims, of which `most` may have one. */
function lengthOf(call: Call, validLength: number | Tensor, keys: number, batch: Shape, most: number): Tensor {
  if (!(validLength instanceof Tensor)) {
    if (validLength > keys) call.refuse(`validLength is ${validLength}, but there are ${keys} keys; enlarge the cache`);
    return full([], validLength, { dtype: "int32" });
  }
  const { shape, ndim, dtype } = validLength;
  if (dtype !== "int32") call.refuse(`validLength is ${dtype}; convert it with astype("int32")`);
  if (ndim > most || !broadcastsTo(shape, batch.slice(0, ndim))) {
    const allowed = most > 0 ? `[] or ${show(batch.slice(0, 1))}` : "[]";
    call.refuse(`validLength has shape ${show(shape)}; give shape ${allowed}`);
  }
  const length = checkLength(validLength, keys);
  return ndim === 0 ? length : length.reshape(batch.map((_, dim) => shape[dim] ?? 1));
}

/**
 * `softmax(scale·q·kᵀ + attnMask)·v`, in memory that is linear in the tokens. `q` is `[..., queries, size]`, `k` is
 * `[..., keys, size]`, `v` is `[..., keys, valueSize]`, and the result is `[..., queries, valueSize]`. A query that
 * sees no key gives zeros. The 16-bit floats are computed in `float32`.
 *
 * @example
 * ```ts
 * import { scaledDotProductAttention } from "stridewise/nn";
 *
 * const [q, v] = [sw.ones([3, 4]), sw.tensor([[2], [4], [9]])];
 * console.log(scaledDotProductAttention(q, q, v, { isCausal: true }).toArray()); // [[2], [3], [5]]
 * // One new query, against a cache of which two places are filled.
 * console.log(scaledDotProductAttention(sw.ones([1, 4]), q, v, { validLength: 2 }).toArray()); // [[3]]
 * ```
 * @throws {@link TensorError} if the shapes do not agree, or `validLength` is negative or above the number of keys.
 * @category Attention
 */
export const scaledDotProductAttention: <D extends DType>(
  q: Tensor<D>,
  k: Tensor,
  v: Tensor,
  options?: AttentionOptions,
) => Tensor<D> = /* @__PURE__ */ operation({
  name: NAME,
  positional: { q: floats, k: floats, v: floats },
  options: {
    attnMask: arg.optional(arg.tensor),
    isCausal: arg.optional(arg.flag, false),
    scale: arg.optional(arg.number),
    enableGqa: arg.optional(arg.flag, false),
    dropoutP: arg.optional(arg.number, 0),
    validLength: arg.optional((op, name, value) => (value instanceof Tensor ? value : arg.atLeast(0)(op, name, value))),
    ...SEEDING,
  },
  run({ q, attnMask, isCausal, scale, enableGqa, dropoutP, validLength, seed, generator, ...given }, call) {
    checkShapes(call, q, given.k, given.v, enableGqa);
    if (!(dropoutP >= 0 && dropoutP <= 1)) call.refuse(`dropoutP is ${dropoutP}; give a probability from 0 to 1`);
    const [heads, queries, size, keys] = [sizeOf(q, -3), sizeOf(q, -2), sizeOf(q, -1), sizeOf(given.k, -2)];
    // The kernels widen 16-bit floats as they read them, so a narrow cache is never copied.
    const dtype = [given.k, given.v].some((x) => x.dtype === "float64") ? "float64" : q.dtype;
    const [wide, ...cache] = [q, given.k, given.v].map((x) => (dtype === "float64" ? typed(x, dtype) : x));
    const [k, v] = enableGqa ? matchHeads(heads, cache[0], cache[1]) : cache;
    const shared = broadcastShapes(NAME, k.shape.slice(0, -2), v.shape.slice(0, -2));
    const group = enableGqa && heads !== shared.at(-1) ? heads / shared[shared.length - 1] : 1;
    const grouped = inGroups(wide, group);
    const batch = broadcastShapes(NAME, grouped.shape.slice(0, -3), shared);
    const rows = [...(enableGqa ? batch.with(-1, heads) : batch), queries];

    const drawing = { dtype: "int32", seed, generator } as const;
    const { out } = attend(grouped, k, v, {
      mask: attnMask && inGroups(maskOf(call, attnMask, [...rows, keys], dtype), group),
      length:
        validLength === undefined
          ? undefined
          : lengthOf(call, validLength, keys, batch, batch.length - Number(enableGqa)),
      seeds: dropoutP > 0 ? randint(-(2 ** 31), 2 ** 31, [...batch, group, queries], drawing) : undefined,
      isCausal,
      scale: scale ?? 1 / Math.sqrt(Math.max(size, 1)),
      dropoutP,
    });
    return typed(out.reshape([...rows, sizeOf(v, -1)]), q.dtype);
  },
});
