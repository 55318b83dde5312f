export * from "./compile.js";
export type { Explanation, KernelExplanation } from "./explain.js";
export * from "./infer.js";
export * from "./materialize.js";
