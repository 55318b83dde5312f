// stridewise/testing, on a worker thread.

import { registerBackend } from "stridewise";
import { workerBackend } from "stridewise/remote";
import { backendTests } from "stridewise/testing";
import { it } from "vitest";

registerBackend(workerBackend());
for (const { name, run } of backendTests("worker", { native: ["map", "reduce", "scan", "gemm", "scatter", "sort"] }))
  it(name, run);
