// What `workerBackend` starts. The build bundles it into one text, so that no bundler has a file to find.

import type { Port } from "../messages.js";
import { serve } from "./serve.js";

const parent = globalThis.process?.getBuiltinModule?.("node:worker_threads").parentPort ?? globalThis;
serve(parent as unknown as Port);
