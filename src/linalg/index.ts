/**
 * Linear algebra: solvers, factorizations and norms, on batches of matrices and with gradients.
 * @module stridewise/linalg
 */

// Everything here calls the methods and backends that the main entry installs.
import "../index.js";

export * from "./cholesky.js";
export * from "./determinant.js";
export * from "./eig.js";
export * from "./eigh.js";
export * from "./exponential.js";
export * from "./least-squares.js";
export * from "./lu.js";
export * from "./matrix-norms.js";
export * from "./power.js";
export * from "./products.js";
export * from "./qr.js";
export * from "./solve.js";
export * from "./svd.js";
export * from "./triangular.js";
