// Gradients as PyTorch gives them: marked leaves, `backward`, and ways to step outside the graph.

import { within } from "../core/context.js";
import type { DType } from "../core/dtypes.js";
import { show, TensorError } from "../core/errors.js";
import { checkFunction, checkSynchronous } from "../core/scope.js";
import { isLeaf } from "../core/tape.js";
import { checkAnyTensor, Tensor } from "../core/tensor.js";
import { filled } from "../ops/framework/fresh.js";
import { published } from "../ops/framework/methods.js";
import { operation } from "../ops/framework/operation.js";
import * as arg from "../ops/framework/parsers.js";
import { accumulateFrom } from "./engine.js";

/**
 * The options of {@link backward}.
 * @category Options
 */
export interface BackwardOptions {
  /** Whether the gradients can be differentiated in turn. */
  readonly createGraph?: boolean | undefined;
  /** Whether the graph keeps what it saved, for another pass. By default, only with `createGraph`. */
  readonly retainGraph?: boolean | undefined;
}

/**
 * Adds the gradient of `x` to the `.grad` of each leaf that it was computed from, and frees what the graph saved.
 * `gradient` weighs the cells of `x`, and may be left out if there is only one.
 *
 * @example
 * ```ts
 * const w = sw.tensor([1, 2], { requiresGrad: true });
 * sw.backward(w.pow(2).sum());
 * console.log(w.grad?.toArray()); // [2, 4]
 * ```
 * @throws {@link TensorError} if `x` requires no gradient, `gradient` is missing or of another shape, a value that the
 * pass needs was overwritten, or an earlier pass freed the graph.
 * @category Gradients
 */
export const backward: {
  (x: Tensor, gradient?: Tensor, options?: BackwardOptions): void;
  (x: Tensor, options: BackwardOptions): void;
} = operation({
  name: "backward",
  positional: { x: arg.anyTensor, gradient: arg.optional(arg.anyTensor) },
  options: { createGraph: arg.optional(arg.flag, false), retainGraph: arg.optional(arg.flag) },
  run({ x, gradient, createGraph, retainGraph = createGraph }, call) {
    const edge =
      x.edge ??
      call.refuse("the tensor requires no gradient; compute it from one with { requiresGrad: true }, outside noGrad");
    if (gradient ? !gradient.isSameSizeAs(x) : x.numel !== 1) {
      call.refuse(
        `a tensor of shape ${show(x.shape)} needs a gradient of that shape; pass one, or sum the tensor first`,
      );
    }
    if (!x.isComplex()) gradient?.check(call.op);
    else if (!gradient) call.refuse("a loss must be real; take its real, imag or abs, or pass a gradient");
    const seed = { edge, grad: gradient ?? filled(call.op, x.shape, x.dtype, 1) };
    accumulateFrom(seed, { op: call.op, createGraph, retainGraph });
  },
});

/**
 * A view of the same cells with no history: no gradient flows back through it.
 *
 * @example
 * ```ts
 * console.log(sw.detach(sw.ones([2], { requiresGrad: true }).mul(2)).requiresGrad); // false
 * ```
 * @throws {@link TensorError} if `x` was released.
 * @category Gradients
 */
export const detach: <D extends DType>(x: Tensor<D>) => Tensor<D> = published(
  { name: "detach", parameters: ["x"] },
  (x: Tensor) => new Tensor(checkAnyTensor("detach", "x", x).storage, x.layout),
);

/**
 * Makes `x` a leaf that collects gradients or, given `false`, stops that. Returns `x`.
 *
 * @example
 * ```ts
 * console.log(sw.requiresGrad_(sw.ones([2])).requiresGrad); // true
 * ```
 * @throws {@link TensorError} if `x` is not a float, or `false` is given for a tensor that is not a leaf.
 * @category Gradients
 */
export const requiresGrad_: <D extends DType>(x: Tensor<D>, requiresGrad?: boolean) => Tensor<D> = published(
  { name: "requiresGrad_", parameters: ["x", "requiresGrad"] },
  (x: Tensor, requiresGrad: unknown = true) => {
    const op = "requiresGrad_";
    const { edge } = checkAnyTensor(op, "x", x);
    if (arg.flag(op, "requiresGrad", requiresGrad)) return edge ? x : x.becomeLeaf(op);
    if (edge === undefined) return x;
    if (!isLeaf(edge.node))
      throw new TensorError(op, `this tensor is the result of ${edge.node.operation}, not a leaf; use detach`);
    x.grad = null;
    x.disown();
    return x;
  },
);

/**
 * Calls `fn` without recording gradients, as for an optimizer's step or inference, and returns its result.
 *
 * @example
 * ```ts
 * const w = sw.ones([2], { requiresGrad: true });
 * sw.noGrad(() => w.sub_(0.5));
 * console.log(w.toArray()); // [0.5, 0.5]
 * ```
 * @throws {@link TensorError} if `fn` returns a promise.
 * @category Gradients
 */
export function noGrad<R>(fn: () => R): R {
  checkFunction("noGrad", fn);
  return checkSynchronous("noGrad", within({ gradEnabled: false }, fn));
}

/**
 * Calls `fn` with gradients recorded, even inside {@link noGrad} or a gradient rule, and returns its result.
 *
 * @example
 * ```ts
 * const w = sw.ones([2], { requiresGrad: true });
 * console.log(sw.noGrad(() => sw.enableGrad(() => w.mul(2))).requiresGrad); // true
 * ```
 * @throws {@link TensorError} if `fn` returns a promise.
 * @category Gradients
 */
export function enableGrad<R>(fn: () => R): R {
  checkFunction("enableGrad", fn);
  return checkSynchronous("enableGrad", within({ gradEnabled: true }, fn));
}
