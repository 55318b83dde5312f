// For the conformance suites' --setup: starts a server and a worker, whose backend is "remote:suite".

import { connect } from "stridewise/remote";
import { startServer } from "./processes.js";

const server = await startServer();
await server.startWorker("suite");
await connect({ ...server.login, workers: ["suite"] });
