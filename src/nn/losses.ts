// Loss functions. `crossEntropy` is in the main entry.

import { show } from "../core/errors.js";
import { promote } from "../core/promotion.js";
import type { Tensor } from "../core/tensor.js";
import { sub } from "../ops/arithmetic.js";
import type { Classes } from "../ops/classes.js";
import { checked, classes } from "../ops/classes.js";
import type { Call } from "../ops/framework/call.js";
import { chain } from "../ops/framework/chain.js";
import { operation } from "../ops/framework/operation.js";
import * as arg from "../ops/framework/parsers.js";
import { floats, typed, widened } from "../ops/framework/widening.js";
import { broadcastsTo, removed } from "../views/shape.js";
import { nonNegative, positive } from "./parsers.js";

/**
 * The options of every loss.
 * @category Options
 */
export interface LossOptions {
  /** How the losses of the cells are combined; `"mean"` by default. */
  readonly reduction?: "mean" | "sum" | "none" | undefined;
}

/** @inline */
export type Loss<O = LossOptions> = (x: Tensor, target: Tensor, options?: O) => Tensor;

const REDUCTION = arg.optional(arg.oneOf("mean", "sum", "none", "batchmean"), "mean");

/** Refuses a tensor that would enlarge `x`. Targets `[n]` for predictions `[n, 1]` would compare every pair. */
function checkWithin(call: Call, x: Tensor, named: Readonly<Record<string, unknown>>): void {
  for (const [name, value] of Object.entries(named)) {
    const shape = (value as Tensor | undefined)?.shape;
    if (shape && !broadcastsTo(shape, x.shape))
      call.refuse(`${name} is ${show(shape)}, which does not broadcast to x's ${show(x.shape)}; reshape one of them`);
  }
}

/** A loss for each cell, and its reduction. `cells` gets `x` and the target in one dtype of at least 32 bits. */
function loss<O extends arg.Parsers>(
  name: string,
  options: O,
  cells: (x: Tensor, target: Tensor, options: arg.Parsed<O>) => Tensor,
): Loss<object> {
  return operation({
    name,
    positional: { x: floats, target: arg.tensor },
    options: { reduction: REDUCTION, ...(options as object) },
    fuse: true,
    run({ x, target, reduction, ...rest }, call) {
      checkWithin(call, x, { target, ...rest });
      const dtype = promote(x.dtype, target.dtype);
      const wide = widened(typed(x, dtype));
      const losses = cells(wide, typed(target, wide.dtype), rest as arg.Parsed<O>);
      if (reduction === "batchmean") return typed(losses.sum().div(x.shape[0] ?? 1), dtype);
      return typed(reduction === "none" ? losses : losses[reduction](), dtype);
    },
  });
}

/**
 * The squared error, `(x − target)²`.
 *
 * @example
 * ```ts
 * import { mseLoss } from "stridewise/nn";
 *
 * console.log(mseLoss(sw.tensor([1, 3]), sw.zeros([2])).item()); // 5
 * ```
 * @throws {@link TensorError} if `target` does not broadcast to `x`.
 * @category Losses
 */
export const mseLoss: Loss = loss("mseLoss", {}, (x, target) => x.sub(target).square());

/**
 * The absolute error, `|x − target|`.
 *
 * @example
 * ```ts
 * import { l1Loss } from "stridewise/nn";
 *
 * console.log(l1Loss(sw.tensor([1, -3]), sw.zeros([2]), { reduction: "sum" }).item()); // 4
 * ```
 * @throws {@link TensorError} if `target` does not broadcast to `x`.
 * @category Losses
 */
export const l1Loss: Loss = loss("l1Loss", {}, (x, target) => x.sub(target).abs());

function huber(errors: Tensor, delta: number): Tensor {
  const [inner, sizes] = [errors.clamp(-delta, delta), errors.abs()];
  const parabola = inner.square().mul(0.5);
  return parabola.where(sizes.lt(delta), sizes.sub(delta / 2).mul(delta));
}

/**
 * The options of {@link huberLoss}.
 * @category Options
 */
export interface HuberLossOptions extends LossOptions {
  /** The error from which the loss is a straight line; 1 by default. */
  readonly delta?: number | undefined;
}

/**
 * Half the squared error where the error is at most `delta`, and a straight line of slope `delta` beyond that.
 *
 * @example
 * ```ts
 * import { huberLoss } from "stridewise/nn";
 *
 * console.log(huberLoss(sw.tensor([1, 5]), sw.zeros([2]), { delta: 2, reduction: "none" }).toArray()); // [0.5, 8]
 * ```
 * @throws {@link TensorError} if `target` does not broadcast to `x`, or `delta` is not above 0.
 * @category Losses
 */
export const huberLoss: Loss<HuberLossOptions> = loss(
  "huberLoss",
  { delta: arg.optional(positive, 1) },
  (x, target, { delta }) => huber(x.sub(target), delta),
);

/**
 * The options of {@link smoothL1Loss}.
 * @category Options
 */
export interface SmoothL1LossOptions extends LossOptions {
  /** The error from which the loss is a straight line; 1 by default. */
  readonly beta?: number | undefined;
}

/**
 * {@link huberLoss} divided by its `delta`, which here is called `beta`, so that large errors have a slope of 1.
 *
 * @example
 * ```ts
 * import { smoothL1Loss } from "stridewise/nn";
 *
 * console.log(smoothL1Loss(sw.tensor([5]), sw.zeros([1]), { beta: 2 }).item()); // 4
 * ```
 * @throws {@link TensorError} if `target` does not broadcast to `x`, or `beta` is negative.
 * @category Losses
 */
export const smoothL1Loss: Loss<SmoothL1LossOptions> = loss(
  "smoothL1Loss",
  { beta: arg.optional(nonNegative, 1) },
  (x, target, { beta }) => (beta === 0 ? x.sub(target).abs() : huber(x.sub(target), beta).div(beta)),
);

/**
 * The options of {@link binaryCrossEntropyWithLogits}. Both tensors broadcast to `x`.
 * @category Options
 */
export interface BinaryCrossEntropyOptions extends LossOptions {
  /** Multiplies each loss. */
  readonly weight?: Tensor | undefined;
  /** Multiplies the part of each loss that comes from the positive class. */
  readonly posWeight?: Tensor | undefined;
}

/**
 * The cross entropy between `sigmoid(x)` and the probabilities `target`. Its intermediate values do not overflow.
 *
 * @example
 * ```ts
 * import { binaryCrossEntropyWithLogits } from "stridewise/nn";
 *
 * console.log(binaryCrossEntropyWithLogits(sw.tensor([1000, 1000]), sw.tensor([1, 0])).item()); // 500
 * ```
 * @throws {@link TensorError} if a tensor does not broadcast to `x`.
 * @category Losses
 */
export const binaryCrossEntropyWithLogits: Loss<BinaryCrossEntropyOptions> = loss(
  "binaryCrossEntropyWithLogits",
  { weight: arg.optional(arg.tensor), posWeight: arg.optional(arg.tensor) },
  (x, target, { weight, posWeight }) => {
    // A class of probability 0 adds nothing, even at an infinite logit.
    const positives = chain(posWeight ? target.mul(posWeight) : target, x.neg().softplus());
    const losses = positives.add(chain(sub(1, target), x.softplus()));
    return weight ? losses.mul(weight) : losses;
  },
);

/**
 * The options of {@link klDiv}.
 * @category Options
 */
export interface KlDivOptions {
  /** `"batchmean"` divides the sum by the size of dim 0, which gives the mean divergence. The default is `"mean"`. */
  readonly reduction?: LossOptions["reduction"] | "batchmean" | undefined;
  /** Whether `target` holds logarithms too. */
  readonly logTarget?: boolean | undefined;
}

/**
 * The terms of the Kullback–Leibler divergence, `target·(log(target) − x)`, where `x` holds log-probabilities.
 *
 * @example
 * ```ts
 * import { klDiv } from "stridewise/nn";
 *
 * console.log(klDiv(sw.tensor([[-2, -Infinity]]), sw.tensor([[1, 0]]), { reduction: "batchmean" }).item()); // 2
 * ```
 * @throws {@link TensorError} if `target` does not broadcast to `x`.
 * @category Losses
 */
export const klDiv: Loss<KlDivOptions> = loss(
  "klDiv",
  { logTarget: arg.optional(arg.flag, false) },
  (x, target, { logTarget }) =>
    logTarget ? chain(target.exp(), target.sub(x)) : target.xlogy(target).sub(chain(target, x)),
);

/**
 * The options of {@link nllLoss}.
 * @category Options
 */
export interface NllLossOptions extends LossOptions {
  /** A factor for each class. */
  readonly weight?: Tensor | undefined;
  /** A target that adds nothing to the loss and is left out of the mean; −100 by default. */
  readonly ignoreIndex?: number | undefined;
}

/**
 * The negative log-likelihood loss. `x` holds log-probabilities, `[classes]` or `[batch, classes, ...]`, and `target`
 * the class of each sample, `[]` or `[batch, ...]`.
 *
 * @example
 * ```ts
 * import { nllLoss } from "stridewise/nn";
 *
 * console.log(nllLoss(sw.tensor([[-1, -2], [-3, -4]]), [0, 1]).item()); // 2.5
 * ```
 * @throws {@link TensorError} if a target is not a class, or the shape of `target` or `weight` does not suit `x`.
 * @category Losses
 */
export const nllLoss: (x: Tensor, target: Classes, options?: NllLossOptions) => Tensor = operation({
  name: "nllLoss",
  positional: { x: floats, target: classes },
  options: {
    weight: arg.optional(floats),
    ignoreIndex: arg.optional(arg.integer, -100),
    reduction: arg.optional(arg.oneOf("mean", "sum", "none"), "mean"),
  },
  fuse: true,
  run({ x, target, weight, ignoreIndex, reduction }, call) {
    const dim = x.ndim === 1 ? 0 : 1;
    const [count, samples] = [x.size(dim), removed(x.shape, dim)];
    if (!target.isSize(samples)) call.refuse(`the target is ${show(target.shape)}; give classes of ${show(samples)}`);
    if (weight?.isSize([count]) === false) call.refuse(`the weight is ${show(weight.shape)}; it needs [${count}]`);
    const counted = target.ne(ignoreIndex);
    const wanted = checked(call, target.where(counted, 0), count);
    const logs = widened(x.gather(dim, wanted.unsqueeze(dim)).squeeze(dim));
    const masses = typed(weight ? weight.take(wanted).where(counted, 0) : counted, logs.dtype);
    const losses = chain(masses, logs.neg());
    if (reduction === "none") return typed(losses, x.dtype);
    return typed(reduction === "sum" ? losses.sum() : losses.sum().div(masses.sum()), x.dtype);
  },
});
