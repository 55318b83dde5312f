// What all operations that make a tensor from nothing share.

import { context } from "../../core/context.js";
import type { DType } from "../../core/dtypes.js";
import { openScope } from "../../core/lifetime.js";
import { deviceNamed } from "../../core/registry.js";
import { closeScopeAround } from "../../core/scope.js";
import type { Tensor } from "../../core/tensor.js";
import { Call } from "./call.js";
import { presentDevice } from "./fresh.js";
import type { Parsed } from "./parsers.js";
import { anyDType, dtype, flag, optional, text } from "./parsers.js";

/** The parsers of `CreationOptions`. */
export const CREATION = { dtype: optional(dtype), backend: optional(text), requiresGrad: optional(flag, false) };

/** The same, for an operation that can make complex tensors too. */
export const ANY_CREATION = { ...CREATION, dtype: optional(anyDType) };

/** Makes a tensor where and as `options` say. `like` gives the backend and dtype that they leave open. */
export function make(
  op: string,
  options: Parsed<typeof CREATION>,
  create: (call: Call, dtype: DType | undefined) => Tensor,
  like?: Tensor,
): Tensor {
  const { backend, requiresGrad } = options;
  const device = backend === undefined ? (like?.storage.device ?? presentDevice(op)) : deviceNamed(op, backend);
  // Spelled out, because `scope` and `within` would double the time that a small tensor takes.
  const [before, outer] = [context.device, openScope()];
  let result: Tensor | undefined;
  context.device = device;
  try {
    const made = create(new Call(op), options.dtype ?? like?.dtype);
    result = requiresGrad ? made.becomeLeaf(op) : made;
    return result;
  } finally {
    context.device = before;
    closeScopeAround(outer, result);
  }
}
