// Rescaling each line of a tensor by a summary of that line.

import type { DType } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import type { Tensor } from "../core/tensor.js";
import type { Shape } from "../views/shape.js";
import { resolveDim, sameList } from "../views/shape.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import { unchanged } from "./framework/rules.js";
import { floats, typed, widened } from "./framework/widening.js";

const KEEP = { keepdim: true };
const ALONG = { positional: { x: floats, dim: arg.integer }, fuse: true };

/** @inline */
export type Softmax = <D extends DType>(x: Tensor<D>, dim: number) => Tensor<D>;

/** `x` less the greatest value of its line, so that `exp` cannot overflow. */
function belowPeak(op: string, x: Tensor, dim: number): Tensor {
  const wide = widened(x);
  resolveDim(op, dim, x.layout.shape);
  return x.numel === 0 ? wide : wide.sub(wide.amax(dim, KEEP));
}

/** A pullback that needs only the result, as an operation of its own so that its steps are fused too. */
function fromResult(
  name: string,
  pullback: (grad: Tensor, result: Tensor, dim: number) => Tensor,
): (forward: { result: Tensor; dim: number }) => (grad: Tensor) => Tensor {
  const fused = operation({
    name,
    positional: { grad: arg.tensor, result: arg.tensor, dim: arg.integer },
    fuse: true,
    run: ({ grad, result, dim }) => typed(pullback(widened(grad), widened(result), dim), grad.dtype),
  });
  return ({ result, dim }) =>
    (grad) =>
      fused(grad, result, dim);
}

/**
 * `exp(x)` scaled to sum to 1 along `dim`, with no overflow on the way.
 *
 * @example
 * ```ts
 * console.log(sw.tensor([1000, 1000, -Infinity]).softmax(0).toArray()); // [0.5, 0.5, 0]
 * ```
 * @throws {@link TensorError} if there is no such dim, or `x` does not hold floats.
 * @category Statistics
 */
export const softmax: Softmax = operation({
  name: "softmax",
  ...ALONG,
  run({ x, dim }, { op }) {
    const weights = belowPeak(op, x, dim).exp();
    return typed(weights.mul(weights.sum(dim, KEEP).reciprocal()), x.dtype);
  },
  gradient: { x: fromResult("softmax", (grad, result, dim) => grad.sub(grad.mul(result).sum(dim, KEEP)).mul(result)) },
});

/**
 * The logarithm of {@link softmax}, which stays finite where that is too small for a float.
 *
 * @example
 * ```ts
 * console.log(sw.tensor([0, -1000]).logSoftmax(0).toArray()); // [0, -1000]
 * ```
 * @throws {@link TensorError} if there is no such dim, or `x` does not hold floats.
 * @category Statistics
 */
export const logSoftmax: Softmax = operation({
  name: "logSoftmax",
  ...ALONG,
  run({ x, dim }, { op }) {
    const shifted = belowPeak(op, x, dim);
    return typed(shifted.sub(shifted.exp().sum(dim, KEEP).log()), x.dtype);
  },
  gradient: { x: fromResult("logSoftmax", (grad, result, dim) => grad.sub(result.exp().mul(grad.sum(dim, KEEP)))) },
});

/**
 * The options of {@link layerNorm}.
 * @category Options
 */
export interface LayerNormOptions {
  /** Multiplies the result. It has the normalised shape. */
  readonly weight?: Tensor;
  /** Is then added. It has the normalised shape. */
  readonly bias?: Tensor;
  /** Is added to the variance; 1e-5 by default. */
  readonly eps?: number;
}

/** `x` with mean 0 and variance 1 over its last dims, of `shape`, and the factor that this took. */
function standardized(x: Tensor, shape: Shape, eps: number): { scores: Tensor; factor: Tensor; dims: number[] } {
  const dims = shape.map((_, d) => d - shape.length);
  const wide = widened(x);
  const deviation = wide.sub(wide.mean(dims, KEEP));
  const factor = deviation.mul(deviation).mean(dims, KEEP).add(eps).pow(-0.5);
  return { scores: deviation.mul(factor), factor, dims };
}

const layerNormPullback = operation({
  name: "layerNorm",
  positional: { grad: arg.tensor, x: arg.tensor, shape: arg.shape, eps: arg.number, weight: arg.optional(arg.tensor) },
  fuse: true,
  run({ grad, x, shape, eps, weight }) {
    const { scores, factor, dims } = standardized(x, shape, eps);
    const slope = weight ? widened(grad).mul(weight) : widened(grad);
    const free = slope.sub(slope.mean(dims, KEEP)).sub(scores.mul(slope.mul(scores).mean(dims, KEEP)));
    return typed(free.mul(factor), x.dtype);
  },
});

/**
 * `x` with mean 0 and variance 1 over its last dims, which have `normalizedShape`, times `weight` and plus `bias`.
 *
 * @example
 * ```ts
 * console.log(sw.tensor([[1, 3], [0, 8]]).layerNorm([2], { eps: 0 }).toArray()); // [[-1, 1], [-1, 1]]
 * ```
 * @throws {@link TensorError} if `x` does not end in `normalizedShape`, `weight` or `bias` has another shape, or one
 * of them does not hold floats.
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
    const { scores } = standardized(x, shape, eps);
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
        widened(x).layerNorm(normalizedShape, { eps }).mul(grad),
    bias: () => unchanged,
  },
});
