/**
 * Linear algebra: solvers, factorizations and norms, on batches of matrices and with gradients.
 * @module stridewise/linalg
 */

// Everything here calls the methods and backends that the main entry installs.
import "../index.js";

export * from "./cholesky.js";
export * from "./determinant.js";
export * from "./exponential.js";
export * from "./lu.js";
export * from "./power.js";
export * from "./products.js";
export * from "./solve.js";
export * from "./triangular.js";
