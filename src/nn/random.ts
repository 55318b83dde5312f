// The layers that draw random numbers. Both run wholly on the backend.

import type { DType } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import type { Tensor } from "../core/tensor.js";
import { select } from "../kernels/expr.js";
import { bernoulli } from "../ops/distributions.js";
import { finfo } from "../ops/dtypes.js";
import { elementwise } from "../ops/framework/elementwise.js";
import { operation } from "../ops/framework/operation.js";
import * as arg from "../ops/framework/parsers.js";
import { floats, widened } from "../ops/framework/widening.js";
import { SEEDING } from "../ops/lowering/generator.js";
import type { SeedOptions } from "../ops/random.js";
import { countOf } from "../views/shape.js";
import { nonNegative, numberWhere, probability } from "./parsers.js";

/**
 * The options of {@link dropout}.
 * @category Options
 */
export interface DropoutOptions extends SeedOptions {
  /** The probability that a cell is dropped; 0.5 by default. */
  readonly p?: number | undefined;
  /** If false, the result is a view of `x`. */
  readonly training?: boolean | undefined;
}

/** `x·scale` where `kept`, and 0 elsewhere. It is its own gradient, and saves a byte for each cell. */
const thinned: (x: Tensor, kept: Tensor, scale: number) => Tensor = elementwise({
  name: "dropout",
  operands: ["x", "kept", "scale"],
  condition: "kept",
  formula: ({ x, kept, scale }) => select(kept, x.mul(scale), 0),
  gradient: {
    x:
      ({ kept, scale }) =>
      (grad) =>
        thinned(grad, kept as Tensor, scale as number),
  },
});

/**
 * Sets each cell to 0 with the probability `p`, and divides the others by `1 − p`.
 *
 * @example
 * ```ts
 * import { dropout } from "stridewise/nn";
 *
 * const y = dropout(sw.ones([1000]), { p: 0.75 });
 * console.log(y.amin().item(), y.amax().item()); // 0 4
 * ```
 * @throws {@link TensorError} if `p` is not from 0 to 1.
 * @category Layers
 */
export const dropout: <D extends DType>(x: Tensor<D>, options?: DropoutOptions) => Tensor<D> = operation({
  name: "dropout",
  positional: { x: floats },
  options: { p: arg.optional(probability, 0.5), training: arg.optional(arg.flag, true), ...SEEDING },
  run({ x, p, training, ...seeding }) {
    if (!training || p === 0) return x.view(x.shape);
    return thinned(x, bernoulli(1 - p, x.shape, { dtype: "bool", ...seeding }), p < 1 ? 1 / (1 - p) : 0);
  },
});

/** How far `x` lies below `peak`, the greatest logit of its row. */
const belowPeak: (x: Tensor, peak: Tensor) => Tensor = elementwise({
  name: "sample",
  operands: ["x", "peak"],
  faults: ["a row of logits holds NaN or Infinity, or only -Infinity; check what computes or masks them"],
  formula: ({ x, peak }) => x.sub(peak).guard(peak.abs().lt(Infinity)),
});

/**
 * The options of {@link sample}. They apply in this order.
 * @category Options
 */
export interface SampleOptions extends SeedOptions {
  /** Divides the logits; 1 by default. At 0 the greatest logit always wins. */
  readonly temperature?: number | undefined;
  /** Keeps only this many of the likeliest tokens. */
  readonly topK?: number | undefined;
  /** Keeps the smallest set of likeliest tokens whose probabilities add up to at least this. */
  readonly topP?: number | undefined;
}

/**
 * Draws a token from the softmax of each row of `logits`. `[..., vocabulary]` gives `int32` indices `[...]`.
 *
 * @example
 * ```ts
 * import { sample } from "stridewise/nn";
 *
 * console.log(sample(sw.tensor([[0, 9, 1], [9, 0, 1]]), { temperature: 0.8, topP: 0.9 }).toArray()); // [1, 0]
 * ```
 * @throws {@link TensorError} if an option is out of range, or a row holds NaN or `Infinity`, or only `-Infinity`.
 * @category Layers
 */
export const sample: (logits: Tensor, options?: SampleOptions) => Tensor<"int32"> = operation({
  name: "sample",
  positional: { logits: floats },
  options: {
    temperature: arg.optional(nonNegative, 1),
    topK: arg.optional(arg.atLeast(1), Infinity),
    topP: arg.optional(
      numberWhere("above 0 and at most 1", (p) => p > 0 && p <= 1),
      1,
    ),
    ...SEEDING,
  },
  run({ logits, temperature, topK, topP, ...seeding }, call) {
    const [leading, vocabulary] = [logits.shape.slice(0, -1), logits.shape.at(-1)];
    if (!vocabulary) return call.refuse(`the logits are ${show(logits.shape)}; give [..., vocabulary]`);
    const rows = widened(logits.detach()).reshape([countOf(leading), vocabulary]);
    const ranked =
      temperature > 0 && (topK < vocabulary || topP < 1) ? rows.topk(Math.min(topK, vocabulary), 1) : undefined;
    const candidates = ranked?.values ?? rows;
    // With the greatest logit at 0, no temperature is small enough to overflow it.
    const shifted = belowPeak(candidates, candidates.amax(1, { keepdim: true }));
    if (temperature === 0) return shifted.argmax(1).view(leading);
    // It must not round to 0 itself, though.
    let chances = shifted.div(Math.max(temperature, finfo(rows.dtype).tiny)).softmax(1);
    if (topP < 1) chances = chances.maskedFill(chances.cumsum(1).sub(chances).ge(topP), 0);
    const drawn = chances.multinomial(1, seeding);
    return (ranked ? ranked.indices.gather(1, drawn) : drawn).view(leading);
  },
});
