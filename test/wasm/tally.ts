// A program for any engine: it adds 1 to a large buffer again and again, and reports who did the work.

import { wasmPlugin } from "../../src/backends/wasm/index.js";
import type { Backend } from "../../src/plugin.js";
import { defineProgram, load } from "../../src/plugin.js";
import { watchWorkers } from "./workers.js";

const LENGTH = 2 ** 20;

/** Takes up to `most` steps, or stops once workers have helped with 20. */
export async function tally(most: number) {
  const workersHelped = watchWorkers();
  const backend = wasmPlugin.start() as Backend;
  backend.configure?.({ threads: 2 });
  const buffer = backend.allocate("int32", LENGTH);
  backend.write(buffer, 0, new Int32Array(LENGTH));
  const program = defineProgram({
    kind: "map",
    inputs: ["int32"],
    outputs: ["int32"],
    values: [load(0, "int32").add(1)],
  });
  const operands = [{ buffer, offset: 0, strides: [1], lookup: [] }];
  const kernel = { program, shape: [LENGTH], inner: 0, inputs: operands, outputs: operands, counters: [], scalars: [] };
  let [steps, helped] = [0, 0];
  for (; steps < most && helped < 20; steps++) {
    backend.kernels?.map?.(kernel);
    if (workersHelped()) helped++;
    // A browser starts a worker only while its parent is idle.
    if (steps % 10 === 0) await new Promise((resolve) => setTimeout(resolve));
  }
  const values = backend.read(buffer, 0, LENGTH) as Int32Array;
  return { right: values.every((value) => value === steps), helped: helped > 0 };
}
