// Tensors from JavaScript values, and tensors of one value.

import type { Complex, DataArrays, DType, IfNever, RealDType, Scalar } from "../core/dtypes.js";
import { complexTypeOf, isComplexType, isFloat } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import { defaultTypeOf, isComplexValue, parseValues } from "../core/host.js";
import { settings } from "../core/settings.js";
import type { Tensor } from "../core/tensor.js";
import { checkAnyTensor } from "../core/tensor.js";
import { denseLayout } from "../views/layout.js";
import { inferShape } from "../views/reshaping.js";
import type { Shape } from "../views/shape.js";
import { countOf } from "../views/shape.js";
import { filled, uploaded } from "./framework/fresh.js";
import { ANY_CREATION, make } from "./framework/making.js";
import * as arg from "./framework/parsers.js";
import type { Chosen, CreationOptions } from "./framework/types.js";

/**
 * What {@link tensor} reads: a plain value, a typed array, or arrays of those nested to any depth.
 * @category Creation
 */
export type TensorData = Scalar | Complex | (ArrayBufferView & ArrayLike<number | bigint>) | readonly TensorData[];

/**
 * The dtype that {@link tensor} gives to values of type `V` when none is named.
 * @category Creation
 */
export type DTypeOf<V> = V extends readonly (infer Element)[]
  ? TensorData extends Element
    ? DType
    : IfNever<Exclude<Element, V>, "float32", DTypeOf<Exclude<Element, V>>>
  : V extends number | Float32Array
    ? "float32"
    : V extends boolean
      ? "bool"
      : V extends Complex
        ? "complex64"
        : V extends bigint | Uint32Array
          ? "int64"
          : V extends Uint8Array | Uint8ClampedArray
            ? "uint8"
            : V extends Uint16Array
              ? "int32"
              : { [D in RealDType]: V extends DataArrays[D] ? D : never }[RealDType];

/**
 * The options of {@link tensor}.
 * @category Options
 */
export interface TensorOptions<D extends DType = DType> extends CreationOptions<D> {
  /** The shape to arrange the values in, row-major. One size may be −1. */
  readonly shape?: Shape | undefined;
}

const TENSOR_OPTIONS = { ...ANY_CREATION, shape: arg.optional(arg.integers) };

/**
 * A tensor with a copy of `values`. Without `dtype`, a typed array keeps its own, booleans are `bool`, bigints `int64`,
 * and all numbers `float32`. A typed array is cast as `astype` would. With a complex `dtype`, one that has two floats
 * for each cell of `shape` holds real and imaginary parts in turn, as `data()` gives them.
 *
 * @example
 * ```ts
 * const a = sw.tensor([[1, 2], [3, 4]]);
 * const b = sw.tensor(new Uint8Array(6), { shape: [2, 3] });
 * console.log(a.dtype, b.dtype); // "float32" "uint8"
 * ```
 * @throws {@link TensorError} if rows differ in length, a value is not a number or does not fit an integer dtype, or
 * `shape` has another number of cells.
 * @category Creation
 */
export function tensor<V extends TensorData, D extends DType = DTypeOf<V>>(
  values: V,
  options?: TensorOptions<D>,
): Tensor<Chosen<D>> {
  const parsed = arg.parseOptions("tensor", TENSOR_OPTIONS, options);
  return make("tensor", parsed, (call, wanted) => {
    const { data, shape, dtype } = parseValues(call.op, values, wanted);
    const [count, cells] = [countOf(shape), parsed.shape?.includes(-1) === false && countOf(parsed.shape)];
    if (cells !== false && cells !== count) {
      if (2 * cells !== count || !isComplexType(dtype) || !isFloat(data.dtype))
        call.refuse(`${count} values cannot fill shape ${show(parsed.shape)}; give ${cells}`);
      const layout = denseLayout(inferShape(call.op, [cells], parsed.shape));
      return uploaded(call.op, { ...data, dtype: complexTypeOf(data.dtype) }, layout, dtype);
    }
    return uploaded(call.op, data, denseLayout(parsed.shape ? inferShape(call.op, shape, parsed.shape) : shape), dtype);
  });
}

function constantTensor(op: string, shape: unknown, value: unknown, options: unknown, like?: Tensor): Tensor {
  const sizes = arg.shape(op, "shape", shape);
  const element = isComplexValue(value) ? value : arg.scalar(op, "value", value);
  const parsed = arg.parseOptions(op, ANY_CREATION, options);
  return make(op, parsed, (_, dtype) => filled(op, sizes, dtype ?? defaultTypeOf(element), element), like);
}

function constantLike(op: string, x: unknown, value: unknown, options: unknown): Tensor {
  const like = checkAnyTensor(op, "x", x);
  return constantTensor(op, like.layout.shape, value, options, like);
}

/**
 * A tensor of zeros; `float32` by default.
 *
 * @example
 * ```ts
 * console.log(sw.zeros([2], { dtype: "int32" }).toArray()); // [0, 0]
 * ```
 * @throws {@link TensorError} if `shape` is not an array of sizes, or exceeds {@link LIMITS}.
 * @category Creation
 */
export function zeros<D extends DType = "float32">(shape: Shape, options?: CreationOptions<D>): Tensor<Chosen<D>> {
  return constantTensor("zeros", shape, 0, options);
}

/**
 * A tensor of ones; `float32` by default.
 *
 * @example
 * ```ts
 * console.log(sw.ones([2]).toArray()); // [1, 1]
 * ```
 * @throws {@link TensorError} if `shape` is not an array of sizes, or exceeds {@link LIMITS}.
 * @category Creation
 */
export function ones<D extends DType = "float32">(shape: Shape, options?: CreationOptions<D>): Tensor<Chosen<D>> {
  return constantTensor("ones", shape, 1, options);
}

/**
 * A tensor whose every cell is `value`. By default its dtype follows from `value`, as in {@link tensor}.
 *
 * @example
 * ```ts
 * console.log(sw.full([2], 7).toArray()); // [7, 7]
 * ```
 * @throws {@link TensorError} if `shape` is not an array of sizes or exceeds {@link LIMITS}, or `value` does not fit an
 * integer dtype.
 * @category Creation
 */
export function full<V extends Scalar | Complex, D extends DType = DTypeOf<V>>(
  shape: Shape,
  value: V,
  options?: CreationOptions<D>,
): Tensor<Chosen<D>> {
  return constantTensor("full", shape, value, options);
}

function emptyTensor(op: string, shape: unknown, options: unknown, like?: Tensor): Tensor {
  const sizes = arg.shape(op, "shape", shape);
  return make(
    op,
    arg.parseOptions(op, ANY_CREATION, options),
    (call, dtype = settings.defaultFloat) =>
      // Kernels count on a bool being 0 or 1.
      dtype === "bool" ? filled(op, sizes, dtype, 0) : call.empty(sizes, dtype),
    like,
  );
}

/**
 * A tensor whose values are whatever its memory held, to be written before it is read.
 *
 * @example
 * ```ts
 * const out = sw.empty([2]);
 * console.log(sw.add(sw.ones([2]), 1, { out }).toArray()); // [2, 2]
 * ```
 * @throws {@link TensorError} if `shape` is not an array of sizes, or exceeds {@link LIMITS}.
 * @category Creation
 */
export function empty<D extends DType = "float32">(shape: Shape, options?: CreationOptions<D>): Tensor<Chosen<D>> {
  return emptyTensor("empty", shape, options);
}

/**
 * {@link zeros} with the shape of `x`, and by default its dtype and backend.
 *
 * @example
 * ```ts
 * console.log(sw.zerosLike(sw.tensor([true, true])).toArray()); // [false, false]
 * ```
 * @throws {@link TensorError} if `x` is not a tensor, or has been released.
 * @category Creation
 */
export function zerosLike<E extends DType, D extends DType = E>(
  x: Tensor<E>,
  options?: CreationOptions<D>,
): Tensor<Chosen<D>> {
  return constantLike("zerosLike", x, 0, options);
}

/**
 * {@link ones} with the shape of `x`, and by default its dtype and backend.
 *
 * @example
 * ```ts
 * console.log(sw.onesLike(sw.zeros([2])).toArray()); // [1, 1]
 * ```
 * @throws {@link TensorError} if `x` is not a tensor, or has been released.
 * @category Creation
 */
export function onesLike<E extends DType, D extends DType = E>(
  x: Tensor<E>,
  options?: CreationOptions<D>,
): Tensor<Chosen<D>> {
  return constantLike("onesLike", x, 1, options);
}

/**
 * {@link full} with the shape of `x`, and by default its dtype and backend.
 *
 * @example
 * ```ts
 * console.log(sw.fullLike(sw.zeros([2]), 7).toArray()); // [7, 7]
 * ```
 * @throws {@link TensorError} if `x` is not a tensor or has been released, or `value` does not fit an integer dtype.
 * @category Creation
 */
export function fullLike<E extends DType, D extends DType = E>(
  x: Tensor<E>,
  value: Scalar | Complex,
  options?: CreationOptions<D>,
): Tensor<Chosen<D>> {
  return constantLike("fullLike", x, value, options);
}

/**
 * {@link empty} with the shape of `x`, and by default its dtype and backend.
 *
 * @example
 * ```ts
 * console.log(sw.emptyLike(sw.zeros([2, 3])).shape); // [2, 3]
 * ```
 * @throws {@link TensorError} if `x` is not a tensor, or has been released.
 * @category Creation
 */
export function emptyLike<E extends DType, D extends DType = E>(
  x: Tensor<E>,
  options?: CreationOptions<D>,
): Tensor<Chosen<D>> {
  return emptyTensor("emptyLike", checkAnyTensor("emptyLike", "x", x).layout.shape, options, x);
}
