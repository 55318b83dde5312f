// Rescaling each line of a tensor by a summary of that line.

import type { DType } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import type { Tensor } from "../core/tensor.js";
import type { Shape } from "../views/shape.js";
import { resolveDim, sameList } from "../views/shape.js";
import { div } from "./division.js";
import type { Call } from "./framework/call.js";
import { chain, ratio } from "./framework/chain.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import { unchanged } from "./framework/rules.js";
import { floats, typed, widened } from "./framework/widening.js";
import { centerOf, dispersion, halfDeviations } from "./lowering/moments.js";
import { Reduction } from "./lowering/reduction.js";

const KEEP = { keepdim: true };
/** The least `eps` whose root has a reciprocal well within float32. */
const LEAST_EPS = 1e-60;

/** @inline */
export type Softmax = <D extends DType>(x: Tensor<D>, dim: number) => Tensor<D>;

/**
 * A softmax or its logarithm. `rescale` gets `x` less the greatest value of its line, so that `exp` cannot overflow.
 * `pullback` gets the result as it was before any rounding to 16 bits.
 */
function softmaxLike(
  name: string,
  rescale: (shifted: Tensor, dim: number) => Tensor,
  pullback: (grad: Tensor, result: Tensor, dim: number) => Tensor,
): Softmax {
  const along = { name, positional: { x: floats, dim: arg.integer }, fuse: true };
  const backward = operation({
    ...along,
    positional: { grad: arg.tensor, result: arg.tensor, dim: arg.integer },
    run: ({ grad, result, dim }) => pullback(grad, result, dim),
  });
  const wide = operation({
    ...along,
    run({ x, dim }, { op }) {
      resolveDim(op, dim, x.layout.shape);
      const logits = widened(x);
      return rescale(x.numel === 0 ? logits : logits.sub(logits.amax(dim, KEEP)), dim);
    },
    gradient: {
      x:
        ({ result, dim }) =>
        (grad) =>
          backward(grad, result, dim),
    },
  });
  return operation({ ...along, run: ({ x, dim }) => typed(wide(x, dim), x.dtype) });
}

/**
 * `exp(x)` scaled to sum to 1 along `dim`. Its intermediate values do not overflow.
 *
 * @example
 * ```ts
 * console.log(sw.softmax(sw.tensor([1000, 1000, -Infinity]), 0).toArray()); // [0.5, 0.5, 0]
 * ```
 * @throws {@link TensorError} if there is no such dim, or `x` does not hold floats.
 * @category Statistics
 */
export const softmax: Softmax = softmaxLike(
  "softmax",
  (shifted, dim) => {
    const weights = shifted.exp();
    return weights.mul(weights.sum(dim, KEEP).reciprocal());
  },
  (grad, result, dim) => chain(grad.sub(chain(grad, result).sum(dim, KEEP)), result),
);

/**
 * The logarithm of {@link softmax}, which stays finite even where the softmax would round to 0.
 *
 * @example
 * ```ts
 * console.log(sw.logSoftmax(sw.tensor([0, -1000]), 0).toArray()); // [0, -1000]
 * ```
 * @throws {@link TensorError} if there is no such dim, or `x` does not hold floats.
 * @category Statistics
 */
export const logSoftmax: Softmax = softmaxLike(
  "logSoftmax",
  (shifted, dim) => shifted.sub(shifted.exp().sum(dim, KEEP).log()),
  (grad, result, dim) => grad.sub(chain(grad.sum(dim, KEEP), result.exp())),
);

/**
 * The options of {@link layerNorm}.
 * @category Options
 */
export interface LayerNormOptions {
  /** Multiplies the result. Its shape is `normalizedShape`. */
  readonly weight?: Tensor | undefined;
  /** Added to the result after `weight`. Its shape is `normalizedShape`. */
  readonly bias?: Tensor | undefined;
  /** Added to the variance; 1e-5 by default. */
  readonly eps?: number | undefined;
}

interface Standardized {
  readonly scores: Tensor;
  readonly dims: readonly number[];
  /** Divides by half the standard deviation of each line. */
  rescaled(halves: Tensor): Tensor;
}

/** `x` with mean 0 and variance 1 over its last dims, of `shape`. */
function standardized(call: Call, x: Tensor, shape: Shape, eps: number): Standardized {
  const over = new Reduction(
    call.op,
    x.layout.shape,
    shape.map((_, d) => d - shape.length),
  );
  const { dims, count } = over;
  const center = centerOf(call, x, over);
  const deviation = dispersion(x, center, dims, { divisor: count, isRoot: true, eps, keepdim: true });
  // Multiplying is faster, but only `eps` keeps the reciprocal finite.
  const factor = eps >= LEAST_EPS ? div(2, deviation) : undefined;
  const rescaled = (halves: Tensor): Tensor => (factor ? halves.mul(factor) : ratio(halves, deviation).mul(2));
  return { scores: rescaled(halfDeviations(x, center, dims)), dims, rescaled };
}

const layerNormPullback = operation({
  name: "layerNorm",
  positional: { grad: arg.tensor, x: arg.tensor, shape: arg.shape, eps: arg.number, weight: arg.optional(arg.tensor) },
  fuse: true,
  run({ grad, x, shape, eps, weight }, call) {
    const { scores, dims, rescaled } = standardized(call, x, shape, eps);
    const halves = (weight ? grad.mul(weight) : grad).mul(0.5);
    return rescaled(halves.sub(halves.mean(dims, KEEP)).sub(scores.mul(halves.mul(scores).mean(dims, KEEP))));
  },
});

/**
 * Normalizes `x`, `[..., ...normalizedShape]`, to mean 0 and variance 1 over those last dims. Then it multiplies by
 * `weight` and adds `bias`.
 *
 * @example
 * ```ts
 * console.log(sw.layerNorm(sw.tensor([[1, 3], [0, 8]]), [2], { eps: 0 }).toArray()); // [[-1, 1], [-1, 1]]
 * ```
 * @throws {@link TensorError} if `x` does not end in `normalizedShape`, `weight` or `bias` has another shape, or one of
 * them does not hold floats.
 * @category Statistics
 */
export const layerNorm: <D extends DType>(
  x: Tensor<D>,
  normalizedShape: Shape,
  options?: LayerNormOptions,
) => Tensor<D> = operation({
  name: "layerNorm",
  positional: { x: floats, normalizedShape: arg.shape },
  options: { weight: arg.optional(floats), bias: arg.optional(floats), eps: arg.optional(arg.number, 1e-5) },
  fuse: true,
  run({ x, normalizedShape: shape, weight, bias, eps }, call) {
    if (shape.length === 0 || !sameList(x.layout.shape.slice(-shape.length), shape)) {
      call.refuse(`shape ${show(x.shape)} does not end in ${show(shape)}; give the sizes of one or more last dims`);
    }
    const odd = [weight, bias].find((each) => each && !sameList(each.layout.shape, shape));
    if (odd) call.refuse(`a weight or bias has shape ${show(odd.shape)}; it needs ${show(shape)}`);
    if (!(eps >= 0)) call.refuse(`eps is ${eps}; give a number of at least 0`);
    const { scores } = standardized(call, x, shape, eps);
    const weighted = weight ? scores.mul(weight) : scores;
    return typed(bias ? weighted.add(bias) : weighted, x.dtype);
  },
  gradient: {
    x:
      ({ x, normalizedShape, eps, weight }) =>
      (grad) =>
        layerNormPullback(grad, x, normalizedShape, eps, weight),
    weight:
      ({ x, normalizedShape, eps }) =>
      (grad) =>
        chain(grad, x.layerNorm(normalizedShape, { eps })),
    bias: () => unchanged,
  },
});
