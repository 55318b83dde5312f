export * from "./checkpoint.js";
export * from "./compile.js";
export type { Explanation, KernelExplanation } from "./explain.js";
export * from "./infer.js";
export * from "./jacobian.js";
export * from "./materialize.js";
export * from "./vmap.js";
