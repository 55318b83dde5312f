// Attention and its gradient in ordinary operations, which store the whole square of scores. Backends without a kernel
// run these, and so do derivatives of higher order.

import type { Tensor } from "../../core/tensor.js";
import { defineFormula } from "../../extend/formula.js";
import { typed, widened } from "../../ops/framework/widening.js";
import { stack } from "../../ops/joining.js";
import { arange } from "../../ops/ranges.js";
import { gainOf, ROUNDS, SPREAD, thresholdOf } from "./dropout.js";
import type { Inputs } from "./operands.js";
import { LOWEST, sumTypeOf } from "./operands.js";

const KEEP = { keepdim: true };

const hash = /* @__PURE__ */ defineFormula({
  name: "scaledDotProductAttention",
  operands: ["seed", "key"],
  integers: true,
  formula: ({ seed, key }) =>
    ROUNDS.reduce((x, { shift, factor }) => x.xor(x.shiftRightUnsigned(shift)).mul(factor), seed.xor(key.mul(SPREAD))),
});

/** The steps that both passes share. `k` and `v` have gained a dim for the heads. */
interface Weighing extends Record<"q" | "k" | "v" | "greatest" | "total" | "weights", Tensor> {
  dropped(weights: Tensor): Tensor;
}

function weigh({ mask, length, seeds, isCausal, scale, dropoutP, ...given }: Inputs<Tensor>): Weighing {
  const [queries, keys] = [given.q, given.k].map(({ shape }) => shape[shape.length - 2]);
  const [query, key] = [queries, keys].map((count) => arange(0, count, 1, { dtype: "int32" }));
  const end = length?.reshape([...length.shape, 1, 1, 1]);
  // The unfilled part of a cache may hold anything, and 0·NaN is NaN.
  const filled = (x: Tensor): Tensor => (end ? x.where(key.unsqueeze(1).lt(end), 0) : x);
  const [k, v] = [given.k, given.v].map((x) => filled(widened(x).unsqueeze(-3)));
  const q = widened(given.q).mul(scale);

  let scores = q.matmul(k.mT);
  if (mask) scores = mask.dtype === "bool" ? scores.where(mask, -Infinity) : scores.add(mask);
  if (isCausal) scores = scores.where(key.le(query.unsqueeze(1).add(end?.sub(queries) ?? 0)), -Infinity);
  else if (end) scores = scores.where(key.lt(end), -Infinity);

  const lowest = LOWEST[sumTypeOf(q.dtype)];
  const greatest = (keys > 0 ? scores.amax(-1, KEEP) : scores.sum(-1, KEEP)).detach().maximum(lowest);
  const powers = scores.sub(greatest).exp();
  const total = powers.sum(-1, KEEP);
  const kept = seeds && hash(seeds.unsqueeze(-1), key).ge(thresholdOf(dropoutP));
  const dropped = (weights: Tensor): Tensor => (kept ? weights.mul(gainOf(dropoutP)).where(kept, 0) : weights);
  return { q, k, v, greatest, total, weights: powers.div(total.where(total.ne(0), 1)), dropped };
}

export function decomposeForward(inputs: Inputs<Tensor>): Record<"out" | "stats", Tensor> {
  const { v, greatest, total, weights, dropped } = weigh(inputs);
  return { out: dropped(weights).matmul(v), stats: stack([greatest, total], -1).squeeze(-2) };
}

/** The gradients of `q`, `k`, `v` and the scores. */
export function decomposeBackward(inputs: Inputs<Tensor>, grad: Tensor): Record<"dq" | "dk" | "dv" | "ds", Tensor> {
  const { q, k, v, weights, dropped } = weigh(inputs);
  const upstream = typed(grad, q.dtype);
  const dWeights = dropped(upstream.matmul(v.mT));
  const ds = weights.mul(dWeights.sub(weights.mul(dWeights).sum(-1, KEEP)));
  return {
    dq: ds.matmul(k).mul(inputs.scale),
    dk: ds.mT.matmul(q).sum(-3),
    dv: dropped(weights).mT.matmul(upstream).sum(-3),
    ds,
  };
}
