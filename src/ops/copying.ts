// The same values again: in new memory, in another dtype, or on another backend.

import { endCapture } from "../core/context.js";
import { copyProgram, operandOf, orderOf } from "../core/dispatch.js";
import type { DType, StoredArray } from "../core/dtypes.js";
import { isComplexType, isDType } from "../core/dtypes.js";
import { TensorError } from "../core/errors.js";
import { entryNamed, start } from "../core/registry.js";
import { keep } from "../core/scope.js";
import type { GradNode } from "../core/tape.js";
import { isLeaf } from "../core/tape.js";
import type { Tensor } from "../core/tensor.js";
import { checkAnyTensor } from "../core/tensor.js";
import { download } from "../core/transfer.js";
import { denseLayout } from "../views/layout.js";
import type { Call } from "./framework/call.js";
import { uploaded } from "./framework/fresh.js";
import { published } from "./framework/methods.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import { copied, edgeTo, isTracked, unaryNode } from "./framework/rules.js";

function copyLike(call: Call, x: Tensor, dtype: DType): Tensor {
  const { shape, contiguous } = x.layout;
  const order = contiguous ? undefined : orderOf(x.layout);
  if (call.tracked || isComplexType(dtype)) return copied(call.op, x, order, dtype);
  const result = call.empty(shape, dtype, order);
  call.launch({ program: copyProgram(x.dtype, dtype), shape, inputs: [operandOf(x)], outputs: [operandOf(result)] });
  return result;
}

/**
 * A copy of `x` in new memory. It has no gaps, and its dims lie in memory in the same order as those of `x`.
 *
 * @example
 * ```ts
 * const x = sw.ones([2]);
 * sw.clone(x).zero_();
 * console.log(x.toArray()); // [1, 1]
 * ```
 * @throws {@link TensorError} if `x` was released.
 * @category Copying and writing
 */
export const clone: <D extends DType>(x: Tensor<D>) => Tensor<D> = operation({
  name: "clone",
  positional: { x: arg.anyTensor },
  repeatable: true,
  run: ({ x }, call) => copyLike(call, x, x.dtype),
});

/**
 * `x` converted to another dtype, or a view of `x` if it has that dtype already. An integer that does not fit wraps
 * around. A float that becomes an integer loses its fraction and is clamped to the dtype's range, and NaN becomes 0.
 *
 * @example
 * ```ts
 * console.log(sw.astype(sw.tensor([1.9, -3, 300]), "uint8").toArray()); // [1, 0, 255]
 * ```
 * @throws {@link TensorError} if there is no such dtype, or the backend lacks it.
 * @category Copying and writing
 */
export const astype: <E extends DType>(x: Tensor, dtype: E) => Tensor<E> = operation({
  name: "astype",
  positional: { x: arg.anyTensor, dtype: arg.anyDType },
  repeatable: true,
  run({ x, dtype }, call) {
    if (dtype === x.dtype) return x.view(x.layout.shape);
    if (!x.isComplex() || isComplexType(dtype)) return copyLike(call, x, dtype);
    return dtype === "bool"
      ? x.ne(0)
      : call.refuse(`${dtype} would lose the imaginary parts; take the real, imag or abs of the tensor`);
  },
});

/** The step of the graph for a move of `x` to another backend. It carries the gradient back, if that needs no wait. */
function moveNode({ edge, storage: { device } }: Tensor): GradNode {
  const op = "backward";
  return unaryNode("to", edge, (grad) => {
    const { dtype, layout, backend } = grad;
    if (!grad.storage.device.synchronous) {
      throw new TensorError(
        op,
        `a gradient cannot go back through to() from "${backend}", which is asynchronous; ` +
          "move a detached tensor, then move its .grad back and pass that to backward",
      );
    }
    const elements = download(op, grad, dtype) as StoredArray;
    const result = uploaded(op, { elements, dtype, borrowed: false }, denseLayout(layout.shape), dtype, device);
    if (isTracked(grad)) result.setEdge(edgeTo(moveNode(grad), result));
    return result;
  });
}

/**
 * Copies the present values of `x` to a backend, and starts that backend if need be. The copy of a leaf that requires a
 * gradient is a new leaf. Otherwise gradients flow back through the copy, except from an asynchronous backend to
 * another backend, which `backward` refuses.
 *
 * @example
 * ```ts
 * const x = await sw.to(sw.ones([2]), "cpu");
 * console.log(x.backend); // "cpu"
 * ```
 * @throws {@link TensorError} if there is no such backend, it cannot start, or it lacks the dtype.
 * @category Copying and writing
 */
export const to: <D extends DType>(x: Tensor<D>, backend: string) => Promise<Tensor<D>> = published(
  { name: "to", parameters: ["x", "backend"] },
  async (x: Tensor, backend: string, extra?: unknown): Promise<Tensor> => {
    const op = "to";
    arg.checkNoMore(op, extra);
    const { dtype, layout, storage, edge } = checkAnyTensor(op, "x", x);
    endCapture(op);
    if (isDType(backend)) throw new TensorError(op, `${backend} is a dtype, not a backend; use astype`);
    const isMarked = isLeaf(edge?.node) && edge.node.marked === x;
    const starting = start(op, entryNamed(op, backend));
    if (starting === storage.device) {
      const copy = keep(copied(op, x));
      return isMarked ? copy.becomeLeaf(op) : copy;
    }
    // The node keeps the history alive, in case `x` is released while its values travel.
    const node = !isMarked && isTracked(x) ? moveNode(x) : undefined;
    node?.retain();
    try {
      const [device, elements] = await Promise.all([starting, download(op, x, dtype)]);
      const result = uploaded(op, { elements, dtype, borrowed: false }, denseLayout(layout.shape), dtype, device);
      if (node) result.setEdge(edgeTo(node, result));
      return isMarked ? result.becomeLeaf(op) : result;
    } finally {
      node?.release();
    }
  },
);
