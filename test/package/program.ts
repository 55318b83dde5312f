// What each engine, page and bundle runs, through the public API.

import type * as stridewise from "stridewise";
import type * as remote from "stridewise/remote";
import { watchWorkers } from "../wasm/workers.js";

const PATIENCE_MILLISECONDS = 20_000;

/** Adds to a large tensor until a worker is seen to take a share of the work. */
async function checkThreads(sw: typeof stridewise) {
  const workersHelped = watchWorkers();
  sw.configure({ threads: 2 });
  const counts = sw.zeros([2 ** 20], { dtype: "int32" });
  let [steps, helped] = [0, false];
  for (const deadline = Date.now() + PATIENCE_MILLISECONDS; !helped && Date.now() < deadline; steps++) {
    counts.add_(1);
    helped = workersHelped();
    // A browser starts a worker only while its parent is idle.
    if (steps % 10 === 0) await new Promise((resolve) => setTimeout(resolve));
  }
  return { helped, right: counts.dataSync().every((count) => count === steps) };
}

export async function exercise(sw: typeof stridewise) {
  const x = sw.arange(4).reshape([2, 2]);
  const slope = sw.compile(sw.grad((w: stridewise.Tensor) => w.mul(w).sum()));
  let refusal: unknown;
  try {
    x.mm(sw.ones([3, 3]));
  } catch (error) {
    refusal = error instanceof sw.TensorError && `${error.name} ${error.operation}`;
  }
  const threads = await checkThreads(sw);
  return { backend: x.backend, product: x.mm(x.T).toArray(), slope: slope(x).toArray(), refusal, threads };
}

/** Also loads the WebGPU backend and a Web Worker's script, which are chunks of their own. */
export async function exerciseInBrowser(sw: typeof stridewise, { workerBackend }: typeof remote) {
  const report: Record<string, unknown> = await exercise(sw);
  sw.registerBackend(workerBackend());
  for (const backend of ["webgpu", "worker"]) {
    await sw.setBackend(backend);
    const total = sw.arange(5).sum();
    report[total.backend] = await total.itemAsync();
  }
  return report;
}
