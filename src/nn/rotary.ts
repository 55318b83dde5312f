// Rotary positions (RoPE): each pair of a head's features turns by an angle in proportion to its token's position.

import type { DType } from "../core/dtypes.js";
import { show, TensorError } from "../core/errors.js";
import type { Tensor } from "../core/tensor.js";
import { tensor } from "../ops/creation.js";
import { getDefaultDtype } from "../ops/defaults.js";
import { operation } from "../ops/framework/operation.js";
import * as arg from "../ops/framework/parsers.js";
import { floats, typed, widened } from "../ops/framework/widening.js";
import { arange } from "../ops/ranges.js";
import { broadcastsTo, checkLimits } from "../views/shape.js";
import { PARAMETERS } from "./modules/parameters.js";
import { positive } from "./parsers.js";

/**
 * The options of {@link rotaryTables}.
 * @category Options
 */
export interface RotaryTablesOptions {
  /** Pair `i` turns by `base^(−2i / features)` from one position to the next; 10,000 by default. */
  readonly base?: number | undefined;
  /** Changes each of those frequencies, as models for long contexts do. */
  readonly rescale?: ((frequency: number) => number) | undefined;
  readonly dtype?: DType | undefined;
  readonly backend?: string | undefined;
}

const TABLES = {
  base: arg.optional(positive, 10_000),
  rescale: arg.optional(
    arg.parser<(frequency: number) => number>("a function", (f) => typeof f === "function"),
    (frequency: number) => frequency,
  ),
  ...PARAMETERS,
};

/**
 * The cosines and sines for {@link rotary}, each `[positions, features / 2]`. The angles are taken in `float64`, so late
 * positions are as exact as early ones.
 *
 * @example
 * ```ts
 * import { rotaryTables } from "stridewise/nn";
 *
 * const { cos, sin } = rotaryTables(512, 64, { base: 500_000 });
 * console.log(cos.shape, sin.get(1, 0)); // [512, 32] 0.841…
 * ```
 * @throws {@link TensorError} if `features` is odd.
 * @category Layers
 */
export function rotaryTables(
  positions: number,
  features: number,
  options?: RotaryTablesOptions,
): { cos: Tensor; sin: Tensor } {
  const op = "rotaryTables";
  const { base, rescale, dtype = getDefaultDtype(), backend } = arg.parseOptions(op, TABLES, options);
  const pairs = arg.atLeast(0)(op, "features", features) / 2;
  if (!Number.isInteger(pairs))
    throw new TensorError(op, `${features} features do not divide into pairs; give an even number`);
  const shape = checkLimits(op, [arg.atLeast(0)(op, "positions", positions), pairs]);
  const frequencies = Array.from({ length: pairs }, (_, i) => rescale(base ** (-i / pairs)));
  const angles = new Float64Array(positions * pairs).map((_, i) => Math.floor(i / pairs) * frequencies[i % pairs]);
  const [cos, sin] = [Math.cos, Math.sin].map((wave) => tensor(angles.map(wave), { shape, dtype, backend }));
  return { cos, sin };
}

/**
 * The options of {@link rotary}.
 * @category Options
 */
export interface RotaryOptions {
  /** Whether neighbours make a pair, as in GPT-J. By default the two halves do, as in Hugging Face's Llama. */
  readonly interleaved?: boolean | undefined;
}

/**
 * Applies rotary position embeddings, which rotate each pair of features of `x`. `x` is `[..., tokens, features]`.
 * `cos` and `sin` are the tokens' rows of {@link rotaryTables}, and broadcast to `[..., tokens, features / 2]`.
 *
 * @example
 * ```ts
 * import { rotary, rotaryTables } from "stridewise/nn";
 *
 * const { cos, sin } = rotaryTables(512, 64);
 * const queries = sw.randn([8, 3, 64]); // 8 heads of the tokens at 20, 21 and 22
 * console.log(rotary(queries, cos.narrow(0, 20, 3), sin.narrow(0, 20, 3)).shape); // [8, 3, 64]
 * ```
 * @throws {@link TensorError} if the tables have not one angle for each pair of each token.
 * @category Layers
 */
export const rotary: <D extends DType>(x: Tensor<D>, cos: Tensor, sin: Tensor, options?: RotaryOptions) => Tensor<D> =
  operation({
    name: "rotary",
    positional: { x: floats, cos: floats, sin: floats },
    options: { interleaved: arg.optional(arg.flag, false) },
    fuse: true,
    run({ x, cos, sin, interleaved }, call) {
      const half = x.size(-1) / 2;
      if (cos.shape.at(-1) !== half || !cos.isSameSizeAs(sin) || !broadcastsTo(cos.shape, x.shape.with(-1, half))) {
        const given = `cos ${show(cos.shape)} and sin ${show(sin.shape)} do not match ${show(x.shape)}`;
        call.refuse(`${given}; give the rows of its tokens, with an angle for each pair of features`);
      }
      const within = interleaved ? -1 : -2;
      const pairs = widened(x).unflatten(-1, interleaved ? [half, 2] : [2, half]);
      // A pair (a, b) becomes (a, b)·cos + (−b, a)·sin.
      const signs = arange(-1, 2, 2, { dtype: pairs.dtype }).view(interleaved ? [2] : [2, 1]);
      const turned = pairs.mul(cos.unsqueeze(within)).addcmul(pairs.flip([within]), sin.unsqueeze(within).mul(signs));
      return typed(turned, x.dtype).flatten(-2);
    },
  });
