// Schedules of the learning rate. Each is a function from the number of steps and a group's first rate to its rate now.

import { show, TensorError } from "../core/errors.js";
import { checkFunction } from "../core/scope.js";
import { nonNegative, probability } from "../nn/parsers.js";
import type { StateDict } from "../nn/state.js";
import { checkMatch } from "../nn/state.js";
import * as arg from "../ops/framework/parsers.js";
import type { Optimizer } from "./optimizer.js";
import { checkOptimizer } from "./optimizer.js";
import { isRehearsal } from "./parameters.js";
import { packPlain, SavedState } from "./saving.js";

const count = arg.atLeast(1);
const CHAINABLE = (): boolean => true;

/** From `start` at 0 to `end` at 1, along half a cosine. */
const cosine = (start: number, end: number, share: number): number =>
  end + ((start - end) * (1 + Math.cos(Math.PI * share))) / 2;

/**
 * Sets the `lr` of each group of an optimizer to `rateAt(epoch, initialLr)`. As in PyTorch, {@link StepLR},
 * {@link MultiStepLR}, {@link ExponentialLR}, {@link LinearLR} and {@link CosineAnnealingLR} are chainable: they scale the
 * rate that they find, so a change by you or by a second schedule lasts. The others overwrite it.
 *
 * @example
 * ```ts
 * import { LRScheduler, SGD } from "stridewise/optim";
 *
 * const optimizer = new SGD([sw.ones([2], { requiresGrad: true })], { lr: 1 });
 * const schedule = new LRScheduler(optimizer, (epoch, initialLr) => initialLr / (1 + epoch));
 * ```
 * @category Schedules
 */
export class LRScheduler {
  readonly optimizer: Optimizer;
  readonly rateAt: (epoch: number, initialLr: number) => number;
  /** How often it has stepped. */
  lastEpoch = 0;

  /** @internal Whether the step to `epoch` scales the present rate, rather than overwrites it. */
  readonly chainsAt: (epoch: number) => boolean;

  constructor(optimizer: Optimizer, rateAt: (epoch: number, initialLr: number) => number);
  /** @internal */
  constructor(optimizer: Optimizer, rateAt: LRScheduler["rateAt"], chainsAt: LRScheduler["chainsAt"]);
  constructor(optimizer: Optimizer, rateAt: LRScheduler["rateAt"], chainsAt: LRScheduler["chainsAt"] = () => false) {
    checkFunction("LRScheduler", rateAt);
    this.optimizer = checkOptimizer("LRScheduler", optimizer);
    this.rateAt = rateAt;
    this.chainsAt = chainsAt;
    this.#moveTo(0);
  }

  #moveTo(epoch: number): void {
    for (const group of this.optimizer.paramGroups) {
      group.initialLr ??= group.lr;
      let rate = nonNegative("LRScheduler", `the rate at epoch ${epoch}`, this.rateAt(epoch, group.initialLr));
      if (this.chainsAt(epoch)) {
        const before = epoch === 0 ? group.initialLr : this.rateAt(epoch - 1, group.initialLr);
        if (before > 0) rate *= group.lr / before;
      }
      group.lr = rate;
    }
    this.lastEpoch = epoch;
  }

  /**
   * Goes on by one epoch, or by one batch: the unit is whatever you call it after.
   * @example
   * ```ts
   * import { ExponentialLR, SGD } from "stridewise/optim";
   *
   * const optimizer = new SGD([sw.ones([2], { requiresGrad: true })], { lr: 1 });
   * new ExponentialLR(optimizer, 0.5).step();
   * console.log(optimizer.paramGroups[0].lr); // 0.5
   * ```
   */
  step(): void {
    if (!isRehearsal()) this.#moveTo(this.lastEpoch + 1);
  }

  /**
   * The present rate of each group.
   * @example
   * ```ts
   * import { LinearLR, SGD } from "stridewise/optim";
   *
   * const optimizer = new SGD([sw.ones([2], { requiresGrad: true })], { lr: 1 });
   * console.log(new LinearLR(optimizer, { startFactor: 0.25 }).getLastLr()); // [0.25]
   * ```
   */
  getLastLr(): number[] {
    return this.optimizer.paramGroups.map(({ lr }) => lr);
  }

  /**
   * Its epoch and the present rates, in the form of {@link Optimizer.stateDict}.
   * @example
   * ```ts
   * import { SGD, StepLR } from "stridewise/optim";
   *
   * const optimizer = new SGD([sw.ones([2], { requiresGrad: true })], { lr: 1 });
   * console.log(Object.keys(new StepLR(optimizer, 10).stateDict())); // ["last_epoch=0", "last_lr.0=1"]
   * ```
   */
  stateDict(): StateDict {
    const rates = this.getLastLr().map((lr, g): [string, number] => [`last_lr.${g}`, lr]);
    return packPlain([["last_epoch", this.lastEpoch], ...rates]);
  }

  /**
   * Goes on from where a schedule with the same settings was saved.
   * @example
   * ```ts
   * import { SGD, StepLR } from "stridewise/optim";
   *
   * const schedule = new StepLR(new SGD([sw.ones([2], { requiresGrad: true })]), 10);
   * schedule.loadStateDict(schedule.stateDict());
   * ```
   * @throws {@link TensorError} naming each entry that is missing or extra.
   */
  loadStateDict(state: Readonly<StateDict>): void {
    const saved = new SavedState(state);
    const { paramGroups } = this.optimizer;
    const epoch = saved.take("last_epoch", arg.atLeast(0));
    const rates = paramGroups.map((_, g) => saved.take(`last_lr.${g}`, nonNegative));
    checkMatch(saved.unmatched, []);
    this.lastEpoch = epoch as number;
    for (const [g, group] of paramGroups.entries()) group.lr = rates[g] as number;
  }
}

/**
 * The initial learning rate times `factorAt(epoch)`.
 * @category Schedules
 */
export class LambdaLR extends LRScheduler {
  constructor(optimizer: Optimizer, factorAt: (epoch: number) => number) {
    checkFunction("LambdaLR", factorAt);
    super(optimizer, (epoch, lr) => lr * factorAt(epoch));
  }
}

/**
 * The options of {@link StepLR} and {@link MultiStepLR}.
 * @category Options
 */
export interface StepOptions {
  /** What each drop multiplies the rate by; 0.1 by default. */
  readonly gamma?: number | undefined;
}

const GAMMA = { gamma: arg.optional(nonNegative, 0.1) };

/**
 * Lowers the learning rate every `stepSize` epochs.
 * @category Schedules
 */
export class StepLR extends LRScheduler {
  constructor(optimizer: Optimizer, stepSize: number, options?: StepOptions) {
    const { gamma } = arg.parseOptions("StepLR", GAMMA, options);
    count("StepLR", "stepSize", stepSize);
    super(optimizer, (epoch, lr) => lr * gamma ** Math.floor(epoch / stepSize), CHAINABLE);
  }
}

/**
 * Lowers the learning rate at each of the epochs in `milestones`.
 * @category Schedules
 */
export class MultiStepLR extends LRScheduler {
  constructor(optimizer: Optimizer, milestones: readonly number[], options?: StepOptions) {
    const { gamma } = arg.parseOptions("MultiStepLR", GAMMA, options);
    const drops = arg.integers("MultiStepLR", "milestones", milestones);
    super(optimizer, (epoch, lr) => lr * gamma ** drops.filter((drop) => drop <= epoch).length, CHAINABLE);
  }
}

/**
 * Multiplies the learning rate by `gamma` at every epoch.
 * @category Schedules
 */
export class ExponentialLR extends LRScheduler {
  constructor(optimizer: Optimizer, gamma: number) {
    nonNegative("ExponentialLR", "gamma", gamma);
    super(optimizer, (epoch, lr) => lr * gamma ** epoch, CHAINABLE);
  }
}

/**
 * The options of {@link LinearLR}.
 * @category Options
 */
export interface LinearLROptions {
  /** 1/3 by default. */
  readonly startFactor?: number | undefined;
  /** 1 by default. */
  readonly endFactor?: number | undefined;
  /** The epochs from one to the other; 5 by default. */
  readonly totalIters?: number | undefined;
}

const LINEAR = {
  startFactor: arg.optional(probability, 1 / 3),
  endFactor: arg.optional(probability, 1),
  totalIters: arg.optional(count, 5),
};

/**
 * The initial learning rate times a factor that moves in a straight line and then stays, as for a warm-up.
 * @category Schedules
 */
export class LinearLR extends LRScheduler {
  constructor(optimizer: Optimizer, options?: LinearLROptions) {
    const { startFactor: start, endFactor: end, totalIters } = arg.parseOptions("LinearLR", LINEAR, options);
    const factorAt = (epoch: number): number =>
      epoch < totalIters ? start + ((end - start) * epoch) / totalIters : end;
    super(optimizer, (epoch, lr) => lr * factorAt(epoch), CHAINABLE);
  }
}

/**
 * The options of {@link CosineAnnealingLR}.
 * @category Options
 */
export interface CosineOptions {
  /** The lowest rate; 0 by default. */
  readonly etaMin?: number | undefined;
}

const COSINE = { etaMin: arg.optional(nonNegative, 0) };

/**
 * Lowers the learning rate along half a cosine, in `tMax` epochs. After those it rises again.
 * @category Schedules
 */
export class CosineAnnealingLR extends LRScheduler {
  constructor(optimizer: Optimizer, tMax: number, options?: CosineOptions) {
    const { etaMin } = arg.parseOptions("CosineAnnealingLR", COSINE, options);
    count("CosineAnnealingLR", "tMax", tMax);
    super(optimizer, (epoch, lr) => cosine(lr, etaMin, epoch / tMax), CHAINABLE);
  }
}

/**
 * The options of {@link CosineAnnealingWarmRestarts}.
 * @category Options
 */
export interface RestartOptions extends CosineOptions {
  /** How many times as long each period is as the one before; 1 by default. */
  readonly tMult?: number | undefined;
}

/**
 * Lowers the learning rate along half a cosine in `t0` epochs, and then starts again from the top.
 * @category Schedules
 */
export class CosineAnnealingWarmRestarts extends LRScheduler {
  constructor(optimizer: Optimizer, t0: number, options?: RestartOptions) {
    const op = "CosineAnnealingWarmRestarts";
    const { etaMin, tMult } = arg.parseOptions(op, { ...COSINE, tMult: arg.optional(count, 1) }, options);
    count(op, "t0", t0);
    super(optimizer, (epoch, lr) => {
      let [left, period] = [tMult === 1 ? epoch % t0 : epoch, t0];
      for (; left >= period; period *= tMult) left -= period;
      return cosine(lr, etaMin, left / period);
    });
  }
}

/**
 * Follows each of `schedulers` in turn. The next one starts, at its own epoch 0, at each of the epochs in `milestones`.
 * Step only this one.
 *
 * @example
 * ```ts
 * import { CosineAnnealingLR, LinearLR, SequentialLR, SGD } from "stridewise/optim";
 *
 * const optimizer = new SGD([sw.ones([2], { requiresGrad: true })], { lr: 1 });
 * const warmUp = new LinearLR(optimizer, { startFactor: 0.125, totalIters: 100 });
 * console.log(new SequentialLR(optimizer, [warmUp, new CosineAnnealingLR(optimizer, 900)], [100]).getLastLr()); // [0.125]
 * ```
 * @category Schedules
 */
export class SequentialLR extends LRScheduler {
  constructor(optimizer: Optimizer, schedulers: readonly LRScheduler[], milestones: readonly number[]) {
    const op = "SequentialLR";
    const starts = [0, ...arg.integers(op, "milestones", milestones)];
    const isOwn = (each: unknown): boolean => each instanceof LRScheduler && each.optimizer === optimizer;
    if (!Array.isArray(schedulers) || schedulers.length !== starts.length || !schedulers.every(isOwn))
      throw new TensorError(
        op,
        `the milestones make ${starts.length} periods; give one schedule for each, all on this optimizer`,
      );
    if (starts.some((start, i) => start < starts[i - 1]))
      throw new TensorError(op, `the milestones are ${show(milestones)}; give epochs that ascend from 0`);
    const turnAt = (epoch: number): [schedule: LRScheduler, ownEpoch: number] => {
      const i = starts.findLastIndex((start) => start <= epoch);
      return [schedulers[i], epoch - starts[i]];
    };
    super(
      optimizer,
      (epoch, lr) => {
        const [schedule, ownEpoch] = turnAt(epoch);
        return schedule.rateAt(ownEpoch, lr);
      },
      (epoch) => {
        // Each starts afresh from the initial rate.
        const [schedule, ownEpoch] = turnAt(epoch);
        return ownEpoch > 0 && schedule.chainsAt(ownEpoch);
      },
    );
  }
}
