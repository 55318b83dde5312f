// New tensors, for operations and gradient rules.

import { context } from "../../core/context.js";
import type { Device } from "../../core/device.js";
import { allocate, fill } from "../../core/dispatch.js";
import type { DType, Scalar } from "../../core/dtypes.js";
import { elementOf } from "../../core/host.js";
import { defaultDevice } from "../../core/registry.js";
import { Tensor } from "../../core/tensor.js";
import type { HostData } from "../../core/transfer.js";
import { upload } from "../../core/transfer.js";
import type { Layout } from "../../views/layout.js";
import { denseLayout } from "../../views/layout.js";
import type { Shape } from "../../views/shape.js";
import { checkLimits } from "../../views/shape.js";

/** Where a new tensor goes: beside the operands of the operation in hand, or else to the user's choice. */
export function presentDevice(op: string): Device {
  return context.device ?? defaultDevice(op);
}

/** A tensor with any contents, of a dense `layout`. */
export function uninitialized(op: string, layout: Layout, dtype: DType, device = presentDevice(op)): Tensor {
  checkLimits(op, layout.shape);
  return new Tensor(allocate(op, device, dtype, layout.numel), layout);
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

/** A tensor whose every cell is `value`. */
export function filled(op: string, shape: Shape, dtype: DType, value: Scalar, device?: Device): Tensor {
  const element = elementOf(op, value, dtype);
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
  const tensor = new Tensor(storage, layout);
  storage.release();
  return tensor;
}
