// Tensors made of other tensors laid end to end, or of one laid down many times.

import { copy } from "../core/dispatch.js";
import type { DType } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import { promote } from "../core/promotion.js";
import { checkBytes } from "../core/storage.js";
import { Tensor } from "../core/tensor.js";
import { areSmall } from "../graph/replay.js";
import { denseLayout, Layout } from "../views/layout.js";
import type { Shape } from "../views/shape.js";
import {
  checkLimits,
  countOf,
  inserted,
  removed,
  replaced,
  resolveDim,
  resolveRealDim,
  sameList,
} from "../views/shape.js";
import { filled, uploaded } from "./framework/fresh.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import type { Promoted } from "./framework/types.js";
import { tiled } from "./lowering/moving.js";

/** @inline */
export type Join = <X extends readonly Tensor[]>(tensors: readonly [...X], dim?: number) => Tensor<Promoted<X[number]>>;

const JOIN = {
  positional: { tensors: arg.anyTensors, dim: arg.optional(arg.integer, 0) },
  fuse: ({ tensors }: { tensors: readonly Tensor[] }) => areSmall(tensors),
};

function jointType(tensors: readonly Tensor[]): DType {
  return tensors.map((x) => x.dtype).reduce(promote);
}

/** As in PyTorch, shape [0] joins any other, so that a result can grow from nothing. */
function isBlank(shape: Shape): boolean {
  return shape.length === 1 && shape[0] === 0;
}

/**
 * Joins `tensors` along an existing dim, by default 0, like NumPy's `concatenate`. `[a, n]` and `[b, n]` give
 * `[a + b, n]`. Their dtypes are promoted, and a tensor of shape `[0]` is skipped.
 *
 * @example
 * ```ts
 * console.log(sw.cat([sw.ones([2]), sw.zeros([1])]).toArray()); // [1, 1, 0]
 * ```
 * @throws {@link TensorError} if there is no tensor or no such dim, or the shapes differ along another dim.
 * @category Indexing
 */
export const cat: Join = operation({
  name: "cat",
  ...JOIN,
  run({ tensors, dim: given }, call) {
    const parts = tensors.filter((x) => !isBlank(x.layout.shape));
    const first = (parts[0] ?? tensors[0]).layout.shape;
    const dim = parts.length === 0 ? 0 : resolveRealDim(call.op, given, first);
    let length = 0;
    for (const { layout } of parts) {
      if (layout.shape.length !== first.length || layout.shape.some((size, d) => d !== dim && size !== first[d])) {
        call.refuse(`cannot join ${show(first)} with ${show(layout.shape)}; only dim ${dim} may differ`);
      }
      length += layout.shape[dim];
    }
    const result = call.empty(replaced(first, dim, length), jointType(tensors));
    const { strides, imaginary } = result.layout;
    let offset = 0;
    for (const part of parts) {
      copy(
        call.op,
        { storage: result.storage, layout: new Layout(part.layout.shape, strides, offset, imaginary) },
        part,
      );
      offset += part.layout.shape[dim] * strides[dim];
    }
    return result;
  },
  gradient: {
    tensors: ({ dim, shapes }) => {
      const starts = [0];
      for (const [i, shape] of shapes.tensors.entries()) starts.push(starts[i] + (shape.at(dim) ?? 0));
      return (grad, i) =>
        isBlank(shapes.tensors[i])
          ? filled("cat", [0], grad.dtype, 0)
          : grad.narrow(dim, starts[i], starts[i + 1] - starts[i]);
    },
  },
});

/**
 * Joins `tensors` of one shape along a new dim, by default 0. `k` tensors `[m, n]` give `[k, m, n]`. Their dtypes are
 * promoted.
 *
 * @example
 * ```ts
 * console.log(sw.stack([sw.ones([2]), sw.zeros([2])], 1).toArray()); // [[1, 0], [1, 0]]
 * ```
 * @throws {@link TensorError} if there is no tensor, `dim` is out of range, or the shapes differ.
 * @category Indexing
 */
export const stack: Join = operation({
  name: "stack",
  ...JOIN,
  run({ tensors, dim: given }, call) {
    const { shape } = tensors[0].layout;
    const dim = resolveDim(call.op, given, shape, shape.length + 1);
    const odd = tensors.find((x) => !sameList(x.layout.shape, shape));
    if (odd) call.refuse(`cannot stack ${show(shape)} with ${show(odd.shape)}; give equal shapes, or use cat`);
    const result = call.empty(inserted(shape, dim, tensors.length), jointType(tensors));
    const strides = removed(result.layout.strides, dim);
    for (const [i, part] of tensors.entries()) {
      const layout = new Layout(shape, strides, i * result.layout.strides[dim], result.layout.imaginary);
      copy(call.op, { storage: result.storage, layout }, part);
    }
    return result;
  },
  gradient: {
    tensors:
      ({ dim }) =>
      (grad, i) =>
        grad.select(dim, i),
  },
});

/**
 * Repeats the whole of `x` `repeats[d]` times along each dim, like NumPy's `tile`. `[m, n]` repeated by `[a, b]` is
 * `[a·m, b·n]`. Extra counts at the front add dims.
 *
 * @example
 * ```ts
 * console.log(sw.repeat(sw.tensor([1, 2]), [2, 2]).toArray()); // [[1, 2, 1, 2], [1, 2, 1, 2]]
 * ```
 * @throws {@link TensorError} if there are fewer counts than dims, or one is negative.
 * @category Indexing
 */
export const repeat: <D extends DType>(x: Tensor<D>, repeats: readonly number[]) => Tensor<D> = operation({
  name: "repeat",
  repeatable: true,
  positional: { x: arg.tensor, repeats: arg.shape },
  run({ x, repeats }, call) {
    const added = repeats.length - x.ndim;
    if (added < 0) call.refuse(`${show(repeats)} is too short for shape ${show(x.shape)}; give a count for each dim`);
    const source = x.view([...repeats.slice(0, added).fill(1), ...x.layout.shape]);
    return tiled(
      call,
      source,
      repeats,
      repeats.map(() => 1),
    );
  },
  gradient: {
    x:
      ({ repeats, shapes }) =>
      (grad) =>
        repeats.reduce((partial, count, dim) => {
          const size = shapes.x.at(dim - repeats.length) ?? 1;
          return count === 1 ? partial : partial.unflatten(dim, [count, size]).sum(dim);
        }, grad),
  },
});

const repeatCounts: typeof arg.dims = (op, name, value) =>
  arg.dims(op, name, value instanceof Tensor ? value.toArray() : value);

/** Each index `i`, `counts[i]` times, which makes `total` in all. */
function sourcesOf(op: string, counts: readonly number[], total: number): Tensor {
  checkBytes(op, "int32", total);
  const elements = new Int32Array(total);
  for (let i = 0, at = 0; i < counts.length; at += counts[i++]) elements.fill(i, at, at + counts[i]);
  return uploaded(op, { elements, dtype: "int32", borrowed: false }, denseLayout([total]));
}

/**
 * Repeats each slice of `x` along `dim` `repeats` times in a row, like NumPy's `repeat`. An array gives each slice its
 * own count. So does a tensor, if its values can be read synchronously. Without `dim`, `x` is flattened first.
 *
 * @example
 * ```ts
 * console.log(sw.repeatInterleave(sw.tensor([1, 2]), 2).toArray()); // [1, 1, 2, 2]
 * console.log(sw.repeatInterleave(sw.tensor([1, 2]), [3, 1]).toArray()); // [1, 1, 1, 2]
 * ```
 * @throws {@link TensorError} if there is no such dim, a count is negative, or an array does not have one for each
 * slice.
 * @category Indexing
 */
export const repeatInterleave: <D extends DType>(
  x: Tensor<D>,
  repeats: number | readonly number[] | Tensor,
  dim?: number,
) => Tensor<D> = operation({
  name: "repeatInterleave",
  positional: { x: arg.tensor, repeats: repeatCounts, dim: arg.optional(arg.integer) },
  run({ x, repeats, dim: given }, call) {
    const source = given === undefined ? x.flatten() : x;
    const { shape } = source.layout;
    const dim = resolveRealDim(call.op, given ?? 0, shape);
    const counts = typeof repeats === "number" ? [repeats] : repeats;
    if (counts.some((count) => count < 0) || (counts.length !== 1 && counts.length !== shape[dim])) {
      call.refuse(`repeats is ${show(repeats)}; give one count of at least 0, or ${shape[dim]} of them`);
    }
    const ones = shape.map(() => 1);
    if (counts.length === 1) return tiled(call, source, ones, replaced(ones, dim, counts[0]));
    const total = counts.reduce((sum, count) => sum + count, 0);
    checkLimits(call.op, replaced(shape, dim, total));
    return source.indexSelect(dim, sourcesOf(call.op, counts, total));
  },
  gradient: {
    x:
      ({ repeats, dim, shapes }) =>
      (grad) => {
        const shape = dim === undefined ? [countOf(shapes.x)] : shapes.x;
        const along = resolveDim("backward", dim ?? 0, shape);
        const counts = [repeats].flat();
        const sums =
          counts.length === 1
            ? grad.unflatten(along, [shape[along], counts[0]]).sum(along + 1)
            : filled("backward", shape, grad.dtype, 0).indexAdd_(
                along,
                sourcesOf("backward", counts, grad.size(along)),
                grad,
              );
        return sums.reshape(shapes.x);
      },
  },
});
