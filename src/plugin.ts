/**
 * The types and helpers that a backend is written against. The built-in backends use nothing else.
 * @module stridewise/plugin
 */

export type {
  DTypeInfo,
  RealDType as DType,
  Scalar,
  StoredArray,
  StoredArrayConstructor,
  ValueType,
} from "./core/dtypes.js";
export { isFloat, REAL_DTYPES as DTYPES, rangeOf } from "./core/dtypes.js";
export { messageOf, TensorError } from "./core/errors.js";
export * from "./kernels/backend.js";
export * from "./kernels/cache.js";
export * from "./kernels/collisions.js";
export { decodeHalf, encodeHalf, type HalfDType, isHalf, roundTo } from "./kernels/conversions.js";
export * from "./kernels/expr.js";
export * from "./kernels/folds.js";
export { expandFunctions, isFunction, type Target } from "./kernels/functions/index.js";
export type { FunctionName } from "./kernels/functions/names.js";
export * from "./kernels/kernel.js";
export { PlanCache } from "./kernels/plans.js";
export { Pressure } from "./kernels/pressure.js";
export * from "./kernels/program.js";
export { isPromise } from "./kernels/promises.js";
export { referenceKernels } from "./kernels/reference/kernels.js";
export { passesOf, type RowLoop, type RowPass, rowLoopOf, type SlotValues } from "./kernels/rows.js";
export { unscaledSum } from "./kernels/scaled.js";
export * from "./kernels/traverse.js";
export { denseStrides } from "./views/layout.js";
export { countOf, type Shape } from "./views/shape.js";
