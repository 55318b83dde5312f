/**
 * Tensors, their operations, gradients, `compile`, and the registry of backends.
 * @module stridewise
 */

import "./core/dispose.js";
import * as gradients from "./autograd/index.js";
import { cpuPlugin } from "./backends/cpu/index.js";
import { wasmPlugin } from "./backends/wasm/index.js";
import { webgpuPlugin } from "./backends/webgpu/index.js";
import { register } from "./core/registry.js";
import type { BackendPlugin } from "./kernels/backend.js";
import { installMethods } from "./ops/framework/methods.js";
import * as operations from "./ops/index.js";
import * as transforms from "./transforms/index.js";

export * from "./autograd/index.js";
export * from "./core/backends.js";
export type { DataArrays, DType, Scalar } from "./core/dtypes.js";
export { TensorError } from "./core/errors.js";
export type { Nested } from "./core/host.js";
export { registerKernel } from "./core/overrides.js";
export type { PrintOptions } from "./core/print.js";
export { type KernelProfile, type OperandProfile, type Profile, profile } from "./core/profile.js";
export { keep, scope } from "./core/scope.js";
export type { Storage } from "./core/storage.js";
export { type Item, Tensor } from "./core/tensor.js";
export type * from "./methods.generated.js";
export { broadcastShapes } from "./ops/broadcasting.js";
export * from "./ops/defaults.js";
export { canCast, type FloatInfo, finfo, type IntegerInfo, iinfo, isdtype, resultType } from "./ops/dtypes.js";
export * from "./ops/index.js";
export { defaultGenerator, Generator } from "./ops/lowering/generator.js";
export * from "./transforms/index.js";
export { LIMITS, type Shape } from "./views/shape.js";

installMethods({ ...operations, ...gradients, ...transforms });
for (const plugin of [cpuPlugin, wasmPlugin, webgpuPlugin]) register("import", plugin as BackendPlugin, true);
