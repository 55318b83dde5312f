// What the gradients of the orthogonal factorizations share.

import type { Tensor } from "../../core/tensor.js";
import { eye } from "../../ops/index.js";

/** The sum of those `terms` that are there, of which there must be one. */
export function plus(...terms: (Tensor | undefined)[]): Tensor {
  return terms.filter((term) => term !== undefined).reduce((sum, term) => sum.add(term));
}

/**
 * The gradient of the first `k` columns of the orthogonal `basis`, from that of all of them. The others are any basis
 * of what those leave, so they move only as far as they must to stay orthogonal.
 */
export function leadingGradient(basis: Tensor, grad: Tensor, k: number): Tensor {
  const more = basis.size(-1) - k;
  if (more === 0) return grad;
  const tilt = grad.narrow(-1, k, more).mT.matmul(basis.narrow(-1, 0, k));
  return grad.narrow(-1, 0, k).sub(basis.narrow(-1, k, more).matmul(tilt));
}

/** Each cell `[i, j]` of `x` divided by `values[j] + sign·values[i]`, with zeros on the diagonal. */
export function overPairs(x: Tensor, values: Tensor, sign: 1 | -1): Tensor {
  const pairs = values.unsqueeze(-2).add(values.unsqueeze(-1), { alpha: sign });
  const isDiagonal = eye(values.size(-1), { dtype: "bool", backend: values.backend });
  return x.div(pairs.maskedFill(isDiagonal, 1)).maskedFill(isDiagonal, 0);
}

/** `(x − xᴴ) / 2`. */
export function skewPart(x: Tensor): Tensor {
  return x.sub(x.mH).mul(0.5);
}
