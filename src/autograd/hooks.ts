// Ways to see the gradient of any tensor as a backward pass goes by.

import type { DType } from "../core/dtypes.js";
import { TensorError } from "../core/errors.js";
import { checkFunction } from "../core/scope.js";
import type { Edge } from "../core/tape.js";
import { isLeaf, leafFor } from "../core/tape.js";
import type { Tensor } from "../core/tensor.js";
import { checkAnyTensor, watching } from "../core/tensor.js";
import { published } from "../ops/framework/methods.js";
import { checkNoMore } from "../ops/framework/parsers.js";

function historyOf(op: string, x: Tensor): Edge {
  const { edge } = checkAnyTensor(op, "x", x);
  if (edge !== undefined) return edge;
  throw new TensorError(op, "the tensor requires no gradient; compute it from one with { requiresGrad: true }");
}

/**
 * Has `backward` add up the gradient of `x` in `x.grad`, as it does for a leaf. Returns `x`.
 *
 * @example
 * ```ts
 * const hidden = sw.retainGrad(sw.tensor([1, 2], { requiresGrad: true }).mul(3));
 * hidden.square().sum().backward();
 * console.log(hidden.grad?.toArray()); // [6, 12]
 * ```
 * @throws {@link TensorError} if `x` requires no gradient.
 * @category Gradients
 */
export const retainGrad: <D extends DType>(x: Tensor<D>) => Tensor<D> = published(
  { name: "retainGrad", parameters: ["x"] },
  (x: Tensor, extra?: unknown) => {
    checkNoMore("retainGrad", extra);
    const edge = historyOf("retainGrad", x);
    if (isLeaf(edge.node) || x.retained !== undefined) return x;
    watching.trace?.observed(edge.node, true);
    x.retained = leafFor(x);
    x.setEdge(edge);
    return x;
  },
);

/**
 * Calls `hook` with the gradient of `x`'s present value, in each backward pass that computes it. If `hook` returns a
 * tensor, that replaces the gradient; it must not write to the one that it is given. To hold a gradient past the hook,
 * {@link keep} it. Returns the function that removes the hook.
 *
 * @example
 * ```ts
 * const w = sw.tensor([1, 20], { requiresGrad: true });
 * const remove = sw.registerHook(w, (grad) => grad.clamp(-5, 5));
 * w.square().sum().backward();
 * console.log(w.grad?.toArray()); // [2, 5]
 * remove();
 * ```
 * @throws {@link TensorError} if `x` requires no gradient; from a backward pass, if `hook` returns another shape.
 * @category Gradients
 */
export const registerHook: (x: Tensor, hook: (grad: Tensor) => unknown) => () => void = published(
  { name: "registerHook", parameters: ["x", "hook"] },
  (x: Tensor, hook: (grad: Tensor) => unknown, extra?: unknown) => {
    checkNoMore("registerHook", extra);
    checkFunction("registerHook", hook);
    const edge = historyOf("registerHook", x);
    const { node, slot } = edge;
    watching.trace?.observed(node, false);
    const entry = { slot, hook };
    // Its views must now send their gradients by way of it.
    if (edge.derived) x.setEdge({ ...edge, derived: false });
    node.hooks = [...(node.hooks ?? []), entry];
    return () => {
      node.hooks = node.hooks?.filter((other) => other !== entry);
    };
  },
);
