/**
 * Optimizers, schedules for their learning rates, and gradient clipping.
 * @module stridewise/optim
 */

// Everything here calls the methods and backends that the main entry installs.
import "../index.js";

export * from "./algorithms.js";
export * from "./clipping.js";
export { type GroupOptions, Optimizer, type OptimizerOptions, type ParamGroup, type Params } from "./optimizer.js";
export * from "./plateau.js";
export * from "./schedules.js";
