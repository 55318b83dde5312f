/**
 * Backends whose data lives in a worker thread or on other machines, and collectives over groups of them.
 * @module stridewise/remote
 */

export { type Cluster, type ConnectOptions, connect } from "./cluster.js";
export { type AllReduceOptions, allReduce, broadcast, gather, scatter } from "./collectives.js";
export type { QueueOptions } from "./limits.js";
export type { Login } from "./login.js";
export { type WorkerOptions, workerBackend } from "./thread.js";
