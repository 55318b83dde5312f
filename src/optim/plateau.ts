import { nonNegative, numberWhere, probability } from "../nn/parsers.js";
import type { StateDict } from "../nn/state.js";
import { checkMatch } from "../nn/state.js";
import * as arg from "../ops/framework/parsers.js";
import type { Optimizer } from "./optimizer.js";
import { checkOptimizer } from "./optimizer.js";
import { packPlain, SavedState } from "./saving.js";

const OP = "ReduceLROnPlateau";

/**
 * The options of {@link ReduceLROnPlateau}.
 * @category Options
 */
export interface PlateauOptions {
  /** Whether the metric is to fall, as by default, or to rise. */
  readonly mode?: "min" | "max" | undefined;
  /** What each drop multiplies the rate by; 0.1 by default. */
  readonly factor?: number | undefined;
  /** How many epochs without progress it lets pass; 10 by default. */
  readonly patience?: number | undefined;
  /** The least change that is progress; 1e-4 by default. */
  readonly threshold?: number | undefined;
  /** Whether that is a fraction of the best value, as by default, or a distance. */
  readonly thresholdMode?: "rel" | "abs" | undefined;
  /** How many epochs after a drop do not count; none by default. */
  readonly cooldown?: number | undefined;
  /** The lowest rate that it drops to; 0 by default. */
  readonly minLr?: number | undefined;
}

const OPTIONS = {
  mode: arg.optional(arg.oneOf("min", "max"), "min"),
  factor: arg.optional(probability, 0.1),
  patience: arg.optional(arg.atLeast(0), 10),
  threshold: arg.optional(nonNegative, 1e-4),
  thresholdMode: arg.optional(arg.oneOf("rel", "abs"), "rel"),
  cooldown: arg.optional(arg.atLeast(0), 0),
  minLr: arg.optional(nonNegative, 0),
};

/**
 * Lowers the learning rate when a metric has stopped getting better.
 * @category Schedules
 */
export class ReduceLROnPlateau {
  readonly optimizer: Optimizer;
  readonly #options: arg.Parsed<typeof OPTIONS>;
  #best: number | undefined;
  #badEpochs = 0;
  #cooldown = 0;

  constructor(optimizer: Optimizer, options?: PlateauOptions) {
    this.optimizer = checkOptimizer(OP, optimizer);
    this.#options = arg.parseOptions(OP, OPTIONS, options);
  }

  /**
   * Takes one epoch's metric.
   * @example
   * ```ts
   * import { ReduceLROnPlateau, SGD } from "stridewise/optim";
   *
   * const optimizer = new SGD([sw.ones([2], { requiresGrad: true })], { lr: 1 });
   * const schedule = new ReduceLROnPlateau(optimizer, { patience: 1, factor: 0.5 });
   * for (const loss of [3, 2, 2, 2]) schedule.step(loss);
   * console.log(optimizer.paramGroups[0].lr); // 0.5
   * ```
   */
  step(metric: number): void {
    const { mode, factor, patience, threshold, thresholdMode, cooldown, minLr } = this.#options;
    const best = this.#best;
    const gain = (mode === "min" ? -1 : 1) * (arg.number(OP, "the metric", metric) - (best ?? 0));
    const isBetter = best === undefined || gain > threshold * (thresholdMode === "rel" ? Math.abs(best) : 1);
    if (isBetter && Number.isFinite(metric)) [this.#best, this.#badEpochs] = [metric, 0];
    else this.#badEpochs++;
    if (this.#cooldown > 0) [this.#cooldown, this.#badEpochs] = [this.#cooldown - 1, 0];
    if (this.#badEpochs <= patience) return;
    for (const group of this.optimizer.paramGroups) group.lr = Math.min(group.lr, Math.max(group.lr * factor, minLr));
    [this.#cooldown, this.#badEpochs] = [cooldown, 0];
  }

  /**
   * What it has seen, in the form of {@link Optimizer.stateDict}, which has the rates.
   * @example
   * ```ts
   * import { ReduceLROnPlateau, SGD } from "stridewise/optim";
   *
   * const schedule = new ReduceLROnPlateau(new SGD([sw.ones([2], { requiresGrad: true })]));
   * schedule.step(3);
   * console.log("best=3" in schedule.stateDict()); // true
   * ```
   */
  stateDict(): StateDict {
    const seen = { best: this.#best, num_bad_epochs: this.#badEpochs, cooldown_counter: this.#cooldown };
    return packPlain(Object.entries(seen));
  }

  /**
   * Goes on from where it was saved.
   * @example
   * ```ts
   * import { ReduceLROnPlateau, SGD } from "stridewise/optim";
   *
   * const schedule = new ReduceLROnPlateau(new SGD([sw.ones([2], { requiresGrad: true })]));
   * schedule.loadStateDict(schedule.stateDict());
   * ```
   * @throws {@link TensorError} naming each entry that is missing or extra.
   */
  loadStateDict(state: Readonly<StateDict>): void {
    const saved = new SavedState(state);
    const best = saved.take("best", numberWhere("finite", Number.isFinite), false);
    const [bad = 0, cooldown = 0] = ["num_bad_epochs", "cooldown_counter"].map((name) =>
      saved.take(name, arg.atLeast(0)),
    );
    checkMatch(saved.unmatched, []);
    [this.#best, this.#badEpochs, this.#cooldown] = [best, bad, cooldown];
  }
}
