// How the rows of a matrix vary together.

import { show } from "../core/errors.js";
import { asFloat } from "../core/promotion.js";
import type { Tensor } from "../core/tensor.js";
import type { Call } from "./framework/call.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import type { Floated } from "./framework/types.js";
import { typed } from "./framework/widening.js";
import { centerOf, halfDeviations } from "./lowering/moments.js";
import { floated, lengthened } from "./lowering/operands.js";
import { Reduction } from "./lowering/reduction.js";

/** Half of each row of `x` less its mean. */
function deviations(call: Call, x: Tensor): Tensor {
  if (x.ndim > 2) call.refuse(`x has shape ${show(x.shape)}; give a row for each variable`);
  const rows = floated(x).view(lengthened(x.shape, 2));
  return halfDeviations(rows, centerOf(call, rows, new Reduction(call.op, rows.shape, 1)), [1]);
}

/**
 * The options of {@link cov}.
 * @category Options
 */
export interface CovOptions {
  /** The divisor is the number of observations minus this: 1 by default, and 0 for a whole population. */
  readonly correction?: number | undefined;
}

/**
 * The covariance matrix of the rows of `x`, as floats. `[variables, observations]` gives `[variables, variables]`. A
 * single row, or a vector, gives `[]`.
 *
 * @example
 * ```ts
 * console.log(sw.cov(sw.tensor([[0, 1, 2], [4, 2, 0]])).toArray()); // [[1, -2], [-2, 4]]
 * ```
 * @throws {@link TensorError} if `x` has more than two dims.
 * @category Statistics
 */
export const cov: <X extends Tensor>(x: X, options?: CovOptions) => Tensor<Floated<X>> = operation({
  name: "cov",
  positional: { x: arg.tensor },
  options: { correction: arg.optional(arg.number, 1) },
  fuse: true,
  run({ x, correction }, call) {
    const divisor = Math.max((x.shape.at(-1) ?? 1) - correction, 0);
    // Most of the division comes first, as a power of two, so that the sums are no greater than the result.
    const scale = 2 ** -Math.ceil(Math.log2(divisor + 2) / 2);
    const rows = deviations(call, x).mul(2 * scale);
    return typed(rows.mm(rows.T).div(divisor * scale * scale), asFloat(x.dtype)).squeeze();
  },
});

/**
 * Pearson's correlation coefficients of the rows of `x`. `[variables, observations]` gives `[variables, variables]`, as
 * in {@link cov}. A constant row gives NaN.
 *
 * @example
 * ```ts
 * console.log(sw.corrcoef(sw.tensor([[0, 0, 1, 1], [4, 4, 0, 0]])).toArray()); // [[1, -1], [-1, 1]]
 * ```
 * @throws {@link TensorError} if `x` has more than two dims.
 * @category Statistics
 */
export const corrcoef: <X extends Tensor>(x: X) => Tensor<Floated<X>> = operation({
  name: "corrcoef",
  positional: { x: arg.tensor },
  fuse: true,
  run({ x }, call) {
    const rows = deviations(call, x);
    // A row's scale does not matter, and with sizes up to 1 its squares neither overflow nor vanish.
    const units = rows.numel > 0 ? rows.div(rows.detach().abs().amax(1, { keepdim: true })) : rows;
    const products = units.mm(units.T);
    const squares = products.diagonal();
    return typed(products.div(squares.outer(squares).sqrt()).clamp(-1, 1), asFloat(x.dtype)).squeeze();
  },
});
