/**
 * Neural networks: their functions, and modules that hold parameters under PyTorch's names.
 * @module stridewise/nn
 */

// Everything here calls the methods and backends that the main entry installs.
import "../index.js";

export * from "./activations.js";
export * from "./attention/index.js";
export * from "./convolution.js";
export * from "./grid.js";
export * from "./interpolate.js";
export * from "./linear.js";
export * from "./losses.js";
export * from "./module.js";
export * from "./modules/attention.js";
export * from "./modules/containers.js";
export * from "./modules/convolution.js";
export * from "./modules/linear.js";
export * from "./modules/norms.js";
export type { ParameterOptions } from "./modules/parameters.js";
export * from "./modules/recurrent.js";
export * from "./modules/stateless.js";
export * from "./norms.js";
export * from "./pooling.js";
export * from "./quantize.js";
export { QuantizedWeight, type QuantizedWeightOptions } from "./quantized.js";
export * from "./random.js";
export * from "./rotary.js";
export type { LoadOptions, StateDict, Unmatched } from "./state.js";
