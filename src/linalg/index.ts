/**
 * Linear algebra: solvers, factorizations and norms, on batches of matrices and with gradients.
 * @module stridewise/linalg
 */

// Everything here calls the methods and backends that the main entry installs.
import "../index.js";

export * from "./triangular.js";
