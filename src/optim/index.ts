/**
 * Optimizers, schedules for their learning rates, and gradient clipping.
 * @module stridewise/optim
 */

// Everything here calls the methods and backends that the main entry installs.
import "../index.js";

export * from "./clipping.js";
