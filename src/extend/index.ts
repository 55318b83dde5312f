/**
 * Operations of your own: formulas for each cell, and routines with code for a backend.
 * @module stridewise/extend
 */

// Decompositions and gradient rules need the methods and backends, which the main entry installs.
import "../index.js";

/**
 * The `wasm` backend's assembler: WebAssembly's instructions under the names of its specification, as in `f32x4.add`, and
 * structured control flow.
 * @category Routines
 */
export * as asm from "../backends/wasm/assembler/index.js";
export { constant, Expr, select } from "../kernels/expr.js";
export type {
  HostArray,
  Implementation,
  Implementations,
  ItemType,
  Named,
  Results,
  RoutineDeclaration,
} from "./declaration.js";
export { defineFormula, type FormulaDeclaration, type FormulaFunction } from "./formula.js";
export { defineRoutine, type Routine } from "./routine.js";
export type { ProductFactors, Steps, Variant } from "./steps.js";
export type { Placement, View } from "./view.js";
export type { WasmCode, WasmPass, WasmSteps, WasmView } from "./wasm.js";
export type { GpuLimits, GpuPass, GpuSteps } from "./webgpu.js";
