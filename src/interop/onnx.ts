// The `{ type, data, dims }` of onnxruntime and transformers.js.

import type { DType, StoredArray } from "../core/dtypes.js";
import { show, TensorError } from "../core/errors.js";
import type { Tensor } from "../core/tensor.js";
import { download } from "../core/transfer.js";
import { uploaded } from "../ops/framework/fresh.js";
import { CREATION, make } from "../ops/framework/making.js";
import * as arg from "../ops/framework/parsers.js";
import type { CreationOptions } from "../ops/framework/types.js";
import { filledBy, having, list, tensorOver } from "./elements.js";

/**
 * A tensor of onnxruntime or transformers.js, or a plain object like one.
 * @category Interop
 */
export interface OnnxLike {
  readonly data: ArrayLike<unknown>;
  readonly dims: readonly number[];
  /** Tells `bool` from `uint8`, and the bits of `float16` from `uint16`. By default, `data`'s own. */
  readonly type?: string | undefined;
}

/**
 * The arguments of either library's `new Tensor(type, data, dims)`.
 * @category Interop
 */
export interface OnnxParts {
  readonly type: Exclude<DType, "bfloat16">;
  /** Row-major. For `float16`, its bits. */
  readonly data:
    | Uint8Array
    | Int8Array
    | Int16Array
    | Uint16Array
    | Int32Array
    | BigInt64Array
    | Float32Array
    | Float64Array;
  readonly dims: number[];
}

const DTYPES_BY_TYPE: Readonly<Record<string, DType>> = {
  ...{ bool: "bool", uint8: "uint8", int8: "int8", int16: "int16", int32: "int32", int64: "int64" },
  ...{ uint16: "int32", uint32: "int64", uint64: "int64", float16: "float16", float32: "float32", float64: "float64" },
};

const onnxType = arg.optional(arg.oneOf(...Object.keys(DTYPES_BY_TYPE)));

/**
 * A tensor with a copy of the row-major `data` of an onnxruntime or transformers.js tensor.
 *
 * @example
 * ```ts
 * import { fromOnnx } from "stridewise/interop";
 *
 * const logits = fromOnnx({ data: Float32Array.of(1, 5, 9, 2), dims: [2, 2] });
 * console.log(logits.argmax(1).toArray()); // [1, 0]
 * ```
 * @throws {@link TensorError} if `data` does not fill `dims` or is on a GPU, or `type` is a string or 4-bit one.
 * @category Interop
 */
export function fromOnnx<D extends DType = DType>(source: OnnxLike, options?: CreationOptions<D>): Tensor<D> {
  const op = "fromOnnx";
  const { location = "cpu", dims, type } = having("data and dims")(op, "source", source);
  if (location !== "cpu" && location !== "cpu-pinned") {
    throw new TensorError(op, `the tensor's location is ${show(location)}; await its getData() first`);
  }
  const name = onnxType(op, "type", type);
  const data = list(op, "data", source.data);
  const layout = filledBy(op, data, arg.shape(op, "dims", dims));
  if (name !== "float16" || !(data instanceof Uint16Array)) {
    return tensorOver(op, data, layout, options, name === undefined ? undefined : DTYPES_BY_TYPE[name]);
  }
  return make(op, arg.parseOptions(op, CREATION, options), (_, dtype) =>
    uploaded(op, { elements: data, dtype: name, borrowed: true }, layout, dtype),
  ) as Tensor<D>;
}

/**
 * The values that `x` has at the call, for onnxruntime or transformers.js. `bfloat16` becomes `float32`.
 *
 * @example
 * ```ts
 * import { toOnnx } from "stridewise/interop";
 *
 * const { type, data, dims } = await toOnnx(sw.ones([3, 2]).T); // for new ort.Tensor(type, data, dims)
 * console.log(type, data.length, dims); // "float32" 6 [2, 3]
 * ```
 * @throws {@link TensorError} if a read of `x` would fail.
 * @category Interop
 */
export async function toOnnx(x: Tensor): Promise<OnnxParts> {
  const op = "toOnnx";
  const { dtype, shape } = arg.tensor(op, "x", x);
  const type = dtype === "bfloat16" ? "float32" : dtype;
  const data: StoredArray = await download(op, x, type);
  return { type, data, dims: [...shape] };
}
