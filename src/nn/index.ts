/**
 * Neural networks: their functions, and modules that hold parameters under PyTorch's names.
 * @module stridewise/nn
 */

// Everything here calls the methods and backends that the main entry installs.
import "../index.js";

export * from "./activations.js";
export * from "./attention/index.js";
