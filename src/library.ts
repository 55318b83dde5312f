// All that the main entry exports.

export * from "./autograd/index.js";
export * from "./core/backends.js";
export type { Complex, ComplexDType, DataArrays, DType, RealDType, Scalar } from "./core/dtypes.js";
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
