// Every public operation, and the types in their signatures.

export type { SliceSpec } from "../views/specs.js";
export * from "./arithmetic.js";
export * from "./comparison.js";
export * from "./copying.js";
export * from "./creation.js";
export * from "./division.js";
export type { Operand } from "./framework/formula.js";
export type { Indices } from "./framework/indices.js";
export type * from "./framework/types.js";
export * from "./gathering.js";
export * from "./joining.js";
export * from "./masking.js";
export * from "./powers.js";
export * from "./products.js";
export * from "./ranges.js";
export * from "./reductions.js";
export * from "./reordering.js";
export * from "./reshaping.js";
export { cumprod, cumsum, type ScanOptions } from "./scans.js";
export * from "./shifting.js";
export * from "./slicing.js";
export * from "./writing.js";
