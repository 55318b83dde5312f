// Limits on the size of gradients. Nothing is read back, so a step that clips still compiles whole.

import { noGrad } from "../autograd/backward.js";
import type { Tensor } from "../core/tensor.js";
import { numberWhere } from "../nn/parsers.js";
import { zeros } from "../ops/creation.js";
import { div } from "../ops/division.js";
import * as arg from "../ops/framework/parsers.js";
import { widened } from "../ops/framework/widening.js";
import { stack } from "../ops/joining.js";
import { compile } from "../transforms/compile.js";
import { parametersOf } from "./parameters.js";

function gradientsOf(op: string, parameters: unknown): Tensor[] {
  return [...new Set(parametersOf(op, parameters))].flatMap(({ grad }) => grad ?? []);
}

/**
 * The options of {@link clipGradNorm_}.
 * @category Options
 */
export interface ClipOptions {
  /** The order of the norm, which may be `Infinity`; 2 by default. */
  readonly normType?: number | undefined;
}

const limit = numberWhere("a number of at least 0", (value) => value >= 0);
const OPTIONS = { normType: arg.optional(arg.number, 2) };

const scaleDown = compile((grads: Tensor[], maxNorm: number, ord: number): Tensor => {
  const total = stack(grads.map((grad) => widened(grad).norm({ ord }))).norm({ ord });
  const factor = div(maxNorm, total.add(1e-6)).minimum(1);
  for (const grad of grads) grad.mul_(factor);
  return total;
});

/**
 * Scales the parameters' gradients in place, so that the norm of all of them together is at most `maxNorm`. It gives the
 * norm that they had, as a tensor.
 *
 * @example
 * ```ts
 * import { clipGradNorm_ } from "stridewise/optim";
 *
 * const w = sw.zeros([2], { requiresGrad: true });
 * w.grad = sw.tensor([30, 40]);
 * console.log(clipGradNorm_([w], 5).item(), w.grad.norm().round().item()); // 50 5
 * ```
 * @throws {@link TensorError} if `maxNorm` is negative, or the gradients are on several backends.
 * @category Clipping
 */
export function clipGradNorm_(parameters: Tensor | Iterable<Tensor>, maxNorm: number, options?: ClipOptions): Tensor {
  const op = "clipGradNorm_";
  const { normType } = arg.parseOptions(op, OPTIONS, options);
  const [grads, most] = [gradientsOf(op, parameters), limit(op, "maxNorm", maxNorm)];
  return grads.length === 0 ? zeros([]) : noGrad(() => scaleDown(grads, most, normType));
}

/**
 * Clamps each cell of the parameters' gradients, in place, to the range from `−clipValue` to `clipValue`.
 *
 * @example
 * ```ts
 * import { clipGradValue_ } from "stridewise/optim";
 *
 * const w = sw.zeros([2], { requiresGrad: true });
 * w.grad = sw.tensor([-30, 0.5]);
 * clipGradValue_([w], 1);
 * console.log(w.grad.toArray()); // [-1, 0.5]
 * ```
 * @throws {@link TensorError} if `clipValue` is negative.
 * @category Clipping
 */
export function clipGradValue_(parameters: Tensor | Iterable<Tensor>, clipValue: number): void {
  const op = "clipGradValue_";
  const most = limit(op, "clipValue", clipValue);
  // All are checked first, so that a complex one leaves the others as they were.
  const grads = gradientsOf(op, parameters).map((grad) => grad.check(op));
  for (const grad of grads) noGrad(() => grad.clamp_(-most, most));
}
