export * from "./builder.js";
export * from "./idioms.js";
export * from "./instructions.js";
