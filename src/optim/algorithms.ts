// The update rules, as PyTorch states them. Their plain numbers reach the kernels as scalars, so none compiles anything.

import type { Tensor } from "../core/tensor.js";
import { nonNegative, numberWhere, probability } from "../nn/parsers.js";
import * as arg from "../ops/framework/parsers.js";
import type { Algorithm, OptimizerOptions, Params, Update } from "./optimizer.js";
import { Optimizer } from "./optimizer.js";

const off = arg.optional(arg.flag, false);
const none = arg.optional(nonNegative, 0);
const eps = arg.optional(nonNegative, 1e-8);

function common(lr: number, weightDecay: number): arg.Parsers {
  return { lr: arg.optional(nonNegative, lr), weightDecay: arg.optional(nonNegative, weightDecay), maximize: off };
}

/** The gradient, with that of an L2 penalty. */
function penalized({ grad, value }: Update, weightDecay: number): Tensor {
  return weightDecay === 0 ? grad : grad.add(value, { alpha: weightDecay });
}

/** Moves a running average of squares, in place. */
function averageSquares(average: Tensor, grad: Tensor, decay: number): Tensor {
  return average.copy_(average.mul(decay).addcmul(grad, grad, { value: 1 - decay }));
}

/**
 * The options of {@link SGD}.
 * @category Options
 */
export interface SGDOptions extends OptimizerOptions {
  /** How much of its velocity a parameter keeps from step to step; none by default. */
  readonly momentum?: number | undefined;
  /** The fraction of each gradient but the first that is kept out of the velocity; none by default. */
  readonly dampening?: number | undefined;
  /** Whether to look one step ahead. It needs momentum, and no dampening. */
  readonly nesterov?: boolean | undefined;
}

const sgd: Algorithm<SGDOptions> = {
  name: "SGD",
  options: { ...common(1e-3, 0), momentum: none, dampening: none, nesterov: off },
  slots: ({ momentum }) => (momentum > 0 ? ["momentum_buffer"] : []),
  conflict: ({ nesterov, momentum, dampening }) =>
    nesterov && (momentum === 0 || dampening > 0) && "nesterov needs momentum and no dampening; give those",
  update(update, { lr, weightDecay, momentum, dampening, nesterov }) {
    const { value, step, slots } = update;
    const grad = penalized(update, weightDecay);
    if (momentum === 0) return value.sub(grad, { alpha: lr });
    const velocity = slots.momentum_buffer;
    velocity.copy_(velocity.mul(momentum).add(grad, { alpha: step === 1 ? 1 : 1 - dampening }));
    return value.sub(nesterov ? grad.add(velocity, { alpha: momentum }) : velocity, { alpha: lr });
  },
};

/**
 * Stochastic gradient descent, with or without momentum.
 *
 * @example
 * ```ts
 * import { Linear } from "stridewise/nn";
 * import { SGD } from "stridewise/optim";
 *
 * const optimizer = new SGD(new Linear(4, 2).parameters(), { lr: 0.1, momentum: 0.9 });
 * ```
 * @category Optimizers
 */
export class SGD extends Optimizer<SGDOptions> {
  constructor(params: Params<SGDOptions>, options?: SGDOptions) {
    super(sgd, params, options);
  }
}

/**
 * The options of {@link Adam} and {@link AdamW}.
 * @category Options
 */
export interface AdamOptions extends OptimizerOptions {
  /** The decays of the running averages of the gradient and of its square; `[0.9, 0.999]` by default. */
  readonly betas?: readonly [number, number] | undefined;
  /** Added to the square root of the second average; 1e-8 by default. */
  readonly eps?: number | undefined;
  /** Whether to divide by the greatest second average so far. */
  readonly amsgrad?: boolean | undefined;
}

const decay = numberWhere("at least 0 and less than 1", (beta) => beta >= 0 && beta < 1);
const pair = arg.parser<unknown[]>("two numbers", (value) => Array.isArray(value) && value.length === 2);
const betas: arg.Parser<number[]> = (op, name, value = [0.9, 0.999]) =>
  pair(op, name, value).map((beta) => decay(op, `each of ${name}`, beta));

function adam(name: string, isDecoupled: boolean): Algorithm<AdamOptions> {
  return {
    name,
    options: { ...common(1e-3, isDecoupled ? 0.01 : 0), betas, eps, amsgrad: off },
    slots: ({ amsgrad }) => ["exp_avg", "exp_avg_sq", ...(amsgrad ? ["max_exp_avg_sq"] : [])],
    update(update, { lr, weightDecay, betas: [beta1, beta2], eps, amsgrad }) {
      const { value, step, slots } = update;
      const { exp_avg: mean, exp_avg_sq: squares, max_exp_avg_sq: peak } = slots;
      const grad = isDecoupled ? update.grad : penalized(update, weightDecay);
      mean.copy_(mean.mul(beta1).add(grad, { alpha: 1 - beta1 }));
      averageSquares(squares, grad, beta2);
      const root = (amsgrad ? peak.copy_(peak.maximum(squares)) : squares).sqrt();
      const denominator = root.mul(1 / Math.sqrt(1 - beta2 ** step)).add(eps);
      const start = isDecoupled ? value.mul(1 - lr * weightDecay) : value;
      return start.addcdiv(mean, denominator, { value: -lr / (1 - beta1 ** step) });
    },
  };
}

/**
 * Adam. Its `weightDecay` is an L2 penalty, which passes through the running averages.
 *
 * @example
 * ```ts
 * import { Linear } from "stridewise/nn";
 * import { Adam } from "stridewise/optim";
 *
 * const optimizer = new Adam(new Linear(4, 2).parameters(), { lr: 3e-4 });
 * ```
 * @category Optimizers
 */
export class Adam extends Optimizer<AdamOptions> {
  constructor(params: Params<AdamOptions>, options?: AdamOptions) {
    super(adam("Adam", false), params, options);
  }
}

/**
 * Adam, with a `weightDecay` that shrinks the parameters directly.
 *
 * @example
 * ```ts
 * import { Linear } from "stridewise/nn";
 * import { AdamW } from "stridewise/optim";
 *
 * const [weight, bias] = new Linear(4, 2).parameters();
 * const optimizer = new AdamW([{ params: weight }, { params: bias, weightDecay: 0 }], { weightDecay: 0.1 });
 * ```
 * @category Optimizers
 */
export class AdamW extends Optimizer<AdamOptions> {
  constructor(params: Params<AdamOptions>, options?: AdamOptions) {
    super(adam("AdamW", true), params, options);
  }
}

/**
 * The options of {@link RMSprop}.
 * @category Options
 */
export interface RMSpropOptions extends OptimizerOptions {
  /** The decay of the running average of the squared gradient; 0.99 by default. */
  readonly alpha?: number | undefined;
  /** Added to the square root of that average; 1e-8 by default. */
  readonly eps?: number | undefined;
  /** How much of its velocity a parameter keeps from step to step; none by default. */
  readonly momentum?: number | undefined;
  /** Whether to take the gradient's variance instead of its mean square. */
  readonly centered?: boolean | undefined;
}

const rmsprop: Algorithm<RMSpropOptions> = {
  name: "RMSprop",
  options: { ...common(0.01, 0), alpha: arg.optional(probability, 0.99), eps, momentum: none, centered: off },
  slots: ({ centered, momentum }) => [
    "square_avg",
    ...(centered ? ["grad_avg"] : []),
    ...(momentum > 0 ? ["momentum_buffer"] : []),
  ],
  update(update, { lr, weightDecay, alpha, eps, momentum, centered }) {
    const { square_avg: squares, grad_avg: mean, momentum_buffer: velocity } = update.slots;
    const grad = penalized(update, weightDecay);
    averageSquares(squares, grad, alpha);
    if (centered) mean.copy_(mean.mul(alpha).add(grad, { alpha: 1 - alpha }));
    // Rounding can take the variance of a steady gradient below 0.
    const spread = centered ? squares.sub(mean.square()).maximum(0) : squares;
    const scaled = grad.div(spread.sqrt().add(eps));
    return update.value.sub(momentum > 0 ? velocity.copy_(velocity.mul(momentum).add(scaled)) : scaled, { alpha: lr });
  },
};

/**
 * Divides each gradient by the root of a running average of its square.
 *
 * @example
 * ```ts
 * import { Linear } from "stridewise/nn";
 * import { RMSprop } from "stridewise/optim";
 *
 * const optimizer = new RMSprop(new Linear(4, 2).parameters(), { momentum: 0.9 });
 * ```
 * @category Optimizers
 */
export class RMSprop extends Optimizer<RMSpropOptions> {
  constructor(params: Params<RMSpropOptions>, options?: RMSpropOptions) {
    super(rmsprop, params, options);
  }
}
