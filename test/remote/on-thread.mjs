// For the conformance suites' --setup: registers the backend "worker".

import { registerBackend } from "stridewise";
import { workerBackend } from "stridewise/remote";

registerBackend(workerBackend());
