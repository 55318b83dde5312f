export * from "./backward.js";
export * from "./custom.js";
export * from "./functional.js";
export * from "./gradcheck.js";
export * from "./hooks.js";
