// Operations that only write: to a tensor's cells, or to which cells it has.

import { context, isTracing, withValues } from "../core/context.js";
import { allocate, copy, fill } from "../core/dispatch.js";
import type { Complex, DType, Scalar } from "../core/dtypes.js";
import { show, TensorError } from "../core/errors.js";
import { isComplexValue } from "../core/host.js";
import { checkHolds } from "../core/promotion.js";
import type { Storage } from "../core/storage.js";
import { isLeaf } from "../core/tape.js";
import { checkAnyTensor, Tensor } from "../core/tensor.js";
import { denseLayout, denseStrides, Layout } from "../views/layout.js";
import { overlapsItself } from "../views/overlap.js";
import type { Shape } from "../views/shape.js";
import { broadcastsTo, sameList } from "../views/shape.js";
import { cellAt } from "../views/slicing.js";
import type { AnyOperand } from "./framework/formula.js";
import { cellOf } from "./framework/fresh.js";
import { published } from "./framework/methods.js";
import * as arg from "./framework/parsers.js";
import { checkNotLeaf, checkTogether, checkWritable, recordWrite } from "./framework/writes.js";

function assign(op: string, x: Tensor, value: unknown): Tensor {
  const source = arg.anyOperand(op, "the value", value);
  if (source instanceof Tensor) {
    checkTogether(op, x, source);
    if (source.isComplex()) checkHolds(op, x.dtype, source.dtype);
    checkWritable(op, x);
    if (!broadcastsTo(source.layout.shape, x.layout.shape)) {
      throw new TensorError(
        op,
        `shape ${show(source.shape)} does not broadcast to the target's ${show(x.shape)}; reshape it`,
      );
    }
    copy(op, x, source);
    recordWrite(op, x, source);
  } else {
    checkNotLeaf(op, x);
    fill(op, x, cellOf(op, source, x.dtype));
    recordWrite(op, x);
  }
  return x;
}

/**
 * Writes `source` to `x`, broadcasting it and casting it as `astype` would, and returns `x`. The two may overlap.
 *
 * @example
 * ```ts
 * const x = sw.arange(4);
 * sw.copy_(x.narrow(0, 1, 3), x.narrow(0, 0, 3));
 * console.log(x.toArray()); // [0, 0, 1, 2]
 * ```
 * @throws {@link TensorError} if `source` does not broadcast to `x` or is on another backend, or `x`'s cells overlap.
 * @category Copying and writing
 */
export const copy_: <D extends DType>(x: Tensor<D>, source: AnyOperand) => Tensor<D> = published(
  { name: "copy_", parameters: ["x", "source"], differentiable: true },
  (x: Tensor, source: unknown, extra?: unknown) => {
    arg.checkNoMore("copy_", extra);
    checkWritable("copy_", checkAnyTensor("copy_", "x", x));
    return assign("copy_", x, source);
  },
);

/**
 * Sets every cell of `x`, which may be any view, to a plain value or a tensor of rank 0, and returns `x`.
 *
 * @example
 * ```ts
 * console.log(sw.fill_(sw.zeros([2]), 7).toArray()); // [7, 7]
 * ```
 * @throws {@link TensorError} if the value does not fit an integer dtype, or is a tensor with dims.
 * @category Copying and writing
 */
export const fill_: <D extends DType>(x: Tensor<D>, value: AnyOperand) => Tensor<D> = published(
  { name: "fill_", parameters: ["x", "value"], differentiable: true },
  (x: Tensor, value: unknown, extra?: unknown) => {
    const op = "fill_";
    arg.checkNoMore(op, extra);
    checkAnyTensor(op, "x", x);
    if (!(value instanceof Tensor)) return assign(op, x, value);
    if (value.ndim > 0)
      throw new TensorError(op, `the value has shape ${show(value.shape)}; give rank 0, or use copy_`);
    if (!overlapsItself(x.layout) || (value.isComplex() && !x.isComplex())) return assign(op, x, value);
    // Cells that overlap all get the same value, so the order of the writes does not matter.
    checkTogether(op, x, value.checkAny(op));
    if (context.gradEnabled && (x.requiresGrad || value.requiresGrad)) checkWritable(op, x);
    copy(op, x, value);
    return x;
  },
);

/**
 * Sets every cell of `x`, which may be any view, to zero, and returns `x`.
 *
 * @example
 * ```ts
 * console.log(sw.zero_(sw.ones([2])).toArray()); // [0, 0]
 * ```
 * @throws {@link TensorError} if `x` is a leaf that requires a gradient, outside `noGrad`.
 * @category Copying and writing
 */
export const zero_: <D extends DType>(x: Tensor<D>) => Tensor<D> = published(
  { name: "zero_", parameters: ["x"], differentiable: true },
  (x: Tensor, extra?: unknown) => {
    arg.checkNoMore("zero_", extra);
    return assign("zero_", checkAnyTensor("zero_", "x", x), 0);
  },
);

/**
 * Writes one cell: the arguments are an index for each dim, and then the value. Returns `x`.
 *
 * @example
 * ```ts
 * console.log(sw.set(sw.zeros([2, 2]), 0, -1, 5).toArray()); // [[0, 5], [0, 0]]
 * ```
 * @throws {@link TensorError} if an index is missing or out of range, or the value does not fit an integer dtype.
 * @category Copying and writing
 */
export const set: <D extends DType>(x: Tensor<D>, ...indexAndValue: [...number[], Scalar | Complex]) => Tensor<D> =
  published(
    { name: "set", parameters: ["x", "indexAndValue"], variadic: true, differentiable: true },
    (x: Tensor, ...index: unknown[]) => {
      const value = index.pop();
      if (!isComplexValue(value)) arg.scalar("set", "the value", value);
      const cell = checkAnyTensor("set", "x", x).alias(cellAt("set", x.layout, index));
      try {
        cell.setEdge(x.edge);
        assign("set", cell, value);
        return x;
      } finally {
        cell.dispose();
      }
    },
  );

/** Refuses to change which cells `x` has where a graph or a plan counts on them. */
function checkMovable(op: string, x: unknown, extra: unknown): Tensor {
  arg.checkNoMore(op, extra);
  if (!isTracing()) return checkAnyTensor(op, "x", x);
  throw new TensorError(op, "a traced function cannot change which cells a tensor has; use a view, or do it outside");
}

/** Gives `storage` a longer buffer, which starts with its elements and ends in zeros. */
function grow(op: string, storage: Storage, length: number): void {
  const longer = allocate(op, storage.device, storage.dtype, length).retain();
  try {
    const layout = denseLayout([storage.length]);
    copy(op, { storage: longer, layout }, { storage, layout });
    fill(op, { storage: longer, layout: new Layout([length - storage.length], [1], storage.length) }, 0);
    storage.replaceWith(longer);
  } finally {
    longer.release();
  }
}

function resize(op: string, x: Tensor, shape: Shape): Tensor {
  if (sameList(x.layout.shape, shape)) return x;
  x.check(op);
  if (x.requiresGrad) throw new TensorError(op, "cannot resize a tensor that requires a gradient; detach it first");
  const layout = new Layout(shape, denseStrides(shape), Math.max(x.layout.offset, 0));
  if (layout.numel > 0 && layout.offset + layout.numel > x.storage.length)
    withValues(op, () => grow(op, x.storage, layout.offset + layout.numel));
  x.disown();
  x.layout = layout;
  return x;
}

/**
 * Makes `x` a row-major tensor of `shape` at its present offset, and returns it. Its storage keeps its elements in
 * their order, and grows by zeros if it is too short. Other views of the storage stay as they are.
 *
 * @example
 * ```ts
 * console.log(sw.resize_(sw.arange(3), [2, 2]).toArray()); // [[0, 1], [2, 0]]
 * ```
 * @throws {@link TensorError} if `x` requires a gradient, `shape` exceeds {@link LIMITS}, or a function is being
 * traced.
 * @category Copying and writing
 */
export const resize_: <D extends DType>(x: Tensor<D>, shape: Shape) => Tensor<D> = published(
  { name: "resize_", parameters: ["x", "shape"] },
  (x: Tensor, shape: unknown, extra?: unknown) =>
    resize("resize_", checkMovable("resize_", x, extra), arg.shape("resize_", "shape", shape)),
);

/**
 * {@link resize_} to the shape of `other`.
 *
 * @example
 * ```ts
 * console.log(sw.resizeAs_(sw.zeros([1]), sw.ones([2, 3])).shape); // [2, 3]
 * ```
 * @throws {@link TensorError} if `x` requires a gradient, or a function is being traced.
 * @category Copying and writing
 */
export const resizeAs_: <D extends DType>(x: Tensor<D>, other: Tensor) => Tensor<D> = published(
  { name: "resizeAs_", parameters: ["x", "other"] },
  (x: Tensor, other: unknown, extra?: unknown) =>
    resize("resizeAs_", checkMovable("resizeAs_", x, extra), checkAnyTensor("resizeAs_", "other", other).layout.shape),
);

/**
 * Makes `x` the same view as `other`, and returns it. Given a view of itself, `x` changes its shape in place.
 *
 * @example
 * ```ts
 * const x = sw.arange(6);
 * sw.setTo_(x, x.view([2, 3]));
 * console.log(x.shape); // [2, 3]
 * ```
 * @throws {@link TensorError} if the dtypes or backends differ, `x` is a leaf that requires a gradient outside
 * `noGrad`, or a function is being traced.
 * @category Copying and writing
 */
export const setTo_: <D extends DType>(x: Tensor<D>, other: Tensor) => Tensor<D> = published(
  { name: "setTo_", parameters: ["x", "other"] },
  (x: Tensor, other: Tensor, extra?: unknown) => {
    const op = "setTo_";
    checkTogether(op, checkMovable(op, x, extra), checkAnyTensor(op, "other", other));
    if (x.dtype !== other.dtype)
      throw new TensorError(op, `${x.summary} cannot become a view of ${other.dtype}; use astype`);
    const wasLeaf = isLeaf(x.history?.node);
    if (wasLeaf) checkNotLeaf(op, x);
    if (wasLeaf && x.isSameSizeAs(other)) {
      x.becomeLike({ storage: other.storage, layout: other.layout, family: undefined, edge: x.edge });
      return x;
    }
    const twin = other.view(other.layout.shape);
    x.grad = null;
    x.becomeLike(twin);
    twin.dispose();
    return wasLeaf ? x.becomeLeaf(op) : x;
  },
);
