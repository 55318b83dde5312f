/**
 * Backends whose data lives in a worker thread or on other machines, and collectives over groups of them.
 * @module stridewise/remote
 */

export type { QueueOptions } from "./limits.js";
export { type WorkerOptions, workerBackend } from "./thread.js";
