// The `{ data, shape, stride, offset }` of the package "ndarray".

import type { DataArrays, DType } from "../core/dtypes.js";
import type { Tensor } from "../core/tensor.js";
import { download, hostType } from "../core/transfer.js";
import * as arg from "../ops/framework/parsers.js";
import type { CreationOptions } from "../ops/framework/types.js";
import { denseLayout, extentOf, Layout } from "../views/layout.js";
import { strided } from "../views/slicing.js";
import { having, list, tensorOver } from "./elements.js";

/**
 * A view of the package "ndarray", or a plain object like one.
 * @category Interop
 */
export interface NdarrayLike {
  readonly data: ArrayLike<unknown>;
  readonly shape: readonly number[];
  /** In elements. By default, row-major. */
  readonly stride?: readonly number[] | undefined;
  /** By default 0, or as far on as negative strides need. */
  readonly offset?: number | undefined;
}

/**
 * The arguments of `ndarray(data, shape, stride, offset)`.
 * @category Interop
 */
export interface NdarrayParts<D extends DType = DType> {
  readonly data: DataArrays[D];
  readonly shape: number[];
  readonly stride: number[];
  readonly offset: number;
}

/**
 * A tensor with the shape and strides of `source`, over a copy of the part of `data` that it spans.
 *
 * @example
 * ```ts
 * import { fromNdarray } from "stridewise/interop";
 *
 * const x = fromNdarray({ data: Float32Array.of(0, 1, 2, 3, 4), shape: [2, 2], stride: [1, 2], offset: 1 });
 * console.log(x.toArray()); // [[1, 3], [2, 4]]
 * ```
 * @throws {@link TensorError} if a cell lies outside `data`, or that is no array.
 * @category Interop
 */
export function fromNdarray<D extends DType = DType>(source: NdarrayLike, options?: CreationOptions<D>): Tensor<D> {
  const op = "fromNdarray";
  const fields = having("data, shape, stride and offset")(op, "source", source);
  const data = list(op, "data", fields.data);
  const shape = arg.shape(op, "shape", fields.shape);
  const strides = arg.optional(arg.integers, denseLayout(shape).strides)(op, "stride", fields.stride);
  if (shape.includes(0)) return tensorOver(op, data.slice(0, 0), denseLayout(shape), options);
  const backwards = shape.reduce((sum, size, dim) => sum + (strides[dim] < 0 ? (1 - size) * strides[dim] : 0), 0);
  const layout = strided(op, data.length, shape, strides, fields.offset ?? backwards);
  const { first, last } = extentOf(layout);
  const span = Array.isArray(data) ? data.slice(first, last + 1) : (data as Uint8Array).subarray(first, last + 1);
  return tensorOver(op, span, new Layout(shape, layout.strides, layout.offset - first), options);
}

/**
 * The values that `x` has at the call, row-major, in the typed array that `data()` gives.
 *
 * @example
 * ```ts
 * import { toNdarray } from "stridewise/interop";
 *
 * const { data, shape, stride, offset } = await toNdarray(sw.ones([3, 2]).T); // for ndarray(data, shape, stride, offset)
 * console.log(data.length, shape, stride, offset); // 6 [2, 3] [3, 1] 0
 * ```
 * @throws {@link TensorError} if a read of `x` would fail.
 * @category Interop
 */
export async function toNdarray<D extends DType>(x: Tensor<D>): Promise<NdarrayParts<D>> {
  const op = "toNdarray";
  const { dtype, shape } = arg.tensor(op, "x", x);
  const data = (await download(op, x, hostType(dtype))) as DataArrays[D];
  return { data, shape: [...shape], stride: [...denseLayout(shape).strides], offset: 0 };
}
