// New tensors, for operations and gradient rules.

import { context } from "../../core/context.js";
import type { Device } from "../../core/device.js";
import { allocate, copy, fill } from "../../core/dispatch.js";
import type { Complex, DType, Scalar } from "../../core/dtypes.js";
import { isComplexType, partTypeOf } from "../../core/dtypes.js";
import { elementOf, isComplexValue } from "../../core/host.js";
import { defaultDevice } from "../../core/registry.js";
import { Tensor } from "../../core/tensor.js";
import type { HostData } from "../../core/transfer.js";
import { upload } from "../../core/transfer.js";
import { denseLayout, Layout, withImaginary } from "../../views/layout.js";
import type { Shape } from "../../views/shape.js";
import { checkLimits } from "../../views/shape.js";

/** Where a new tensor goes: beside the operands of the operation in hand, or else to the user's choice. */
export function presentDevice(op: string): Device {
  return context.device ?? defaultDevice(op);
}

/** A tensor with any contents, of a dense `layout`. A complex one has all its real parts first, which suits SIMD. */
export function uninitialized(op: string, layout: Layout, dtype: DType, device = presentDevice(op)): Tensor {
  checkLimits(op, layout.shape);
  const { numel } = layout;
  if (!isComplexType(dtype)) return new Tensor(allocate(op, device, dtype, numel), layout);
  return new Tensor(allocate(op, device, partTypeOf(dtype), 2 * numel), withImaginary(layout, numel));
}

/** Returns `tensor` once `write` has set its cells, and releases it if that fails. */
export function written(tensor: Tensor, write: (tensor: Tensor) => void): Tensor {
  try {
    write(tensor);
    return tensor;
  } catch (error) {
    tensor.dispose();
    throw error;
  }
}

/** `value` as a cell of `dtype`. */
export function cellOf(op: string, value: unknown, dtype: DType): Scalar | Complex {
  return isComplexType(dtype) && isComplexValue(value) ? value : elementOf(op, value, dtype);
}

/** A tensor whose every cell is `value`. */
export function filled(op: string, shape: Shape, dtype: DType, value: Scalar | Complex, device?: Device): Tensor {
  const element = cellOf(op, value, dtype);
  return written(uninitialized(op, denseLayout(shape), dtype, device), (tensor) => fill(op, tensor, element));
}

/** A tensor of `dtype` and a dense `layout`, with `data` as its elements. */
export function uploaded(
  op: string,
  data: HostData,
  layout: Layout,
  dtype = data.dtype,
  device = presentDevice(op),
): Tensor {
  const storage = upload(op, device, data, dtype);
  try {
    if (!isComplexType(dtype)) return new Tensor(storage, layout);
    const pairs = new Layout(
      layout.shape,
      layout.strides.map((stride) => 2 * stride),
      0,
      1,
    );
    const source = { storage, layout: isComplexType(data.dtype) ? pairs : layout };
    return written(uninitialized(op, layout, dtype, device), (tensor) => copy(op, tensor, source));
  } finally {
    storage.release();
  }
}
