// Every public operation, and the types in their signatures.

export type { SliceSpec } from "../views/specs.js";
export * from "./activations.js";
export * from "./arithmetic.js";
export * from "./arranging.js";
export * from "./bitcast.js";
export { broadcastTensors, type MeshgridOptions, meshgrid } from "./broadcasting.js";
export {
  type BincountOptions,
  bincount,
  type Classes,
  type CrossEntropyOptions,
  crossEntropy,
  type OneHotOptions,
  oneHot,
} from "./classes.js";
export * from "./closeness.js";
export * from "./comparison.js";
export * from "./complex/parts.js";
export * from "./contracting.js";
export { type Convolution, type ConvolutionOptions, conv1d, conv2d } from "./convolution.js";
export * from "./copying.js";
export * from "./covariance.js";
export * from "./creation.js";
export * from "./distance.js";
export * from "./distributions.js";
export * from "./division.js";
export * from "./einsum.js";
export * from "./exponentials.js";
export * from "./finiteness.js";
export * from "./floats.js";
export type { AnyOperand, Operand } from "./framework/formula.js";
export type * from "./framework/types.js";
export * from "./gathering.js";
export * from "./grouping.js";
export * from "./histograms.js";
export * from "./joining.js";
export * from "./logic.js";
export type { Indices } from "./lowering/indices.js";
export type { Values } from "./lowering/operands.js";
export * from "./masking.js";
export * from "./normalizing.js";
export * from "./ordering.js";
export * from "./pairwise.js";
export * from "./pooling.js";
export * from "./powers.js";
export * from "./products.js";
export * from "./quantiles.js";
export * from "./random.js";
export * from "./ranges.js";
export * from "./reductions.js";
export * from "./reordering.js";
export * from "./reshaping.js";
export * from "./rounding.js";
export * from "./running.js";
export * from "./sampling.js";
export { cumprod, cumsum, type ScanOptions } from "./scans.js";
export * from "./searching.js";
export * from "./shifting.js";
export * from "./signals.js";
export * from "./skipping.js";
export * from "./slicing.js";
export * from "./softplus.js";
export * from "./special.js";
export * from "./statistics.js";
export * from "./subscripts.js";
export * from "./taking.js";
export * from "./trigonometry.js";
export * from "./unique.js";
export * from "./writing.js";
