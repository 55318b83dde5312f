// A program for any engine: it adds 1 to a large buffer again and again, and reports who did the work.

import { wasmPlugin } from "../../src/backends/wasm/index.js";
import { FINISHED, type WorkerData } from "../../src/backends/wasm/threads/board.js";
import type { Backend } from "../../src/plugin.js";
import { defineProgram, load } from "../../src/plugin.js";

const LENGTH = 2 ** 20;

/** The board of each worker that starts from now on. */
function watchBoards() {
  const boards: Int32Array[] = [];
  const node = globalThis.process?.getBuiltinModule;
  if (node) {
    class Watched extends node("node:worker_threads").Worker {
      constructor(source: string, options: { workerData: WorkerData }) {
        super(source, options);
        boards.push(options.workerData.board);
      }
    }
    process.getBuiltinModule = (id: string) => (id === "node:worker_threads" ? { Worker: Watched } : node(id)) as never;
  } else {
    const { postMessage } = Worker.prototype;
    Worker.prototype.postMessage = function (data) {
      boards.push(data.board);
      postMessage.call(this, data);
    };
  }
  return boards;
}

/** Takes up to `most` steps, or stops once workers have helped with 20. */
export async function tally(most: number) {
  const boards = watchBoards();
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
    if (boards[0]?.[FINISHED] > 0) helped++;
    // A browser starts a worker only while its parent is idle.
    if (steps % 10 === 0) await new Promise((resolve) => setTimeout(resolve));
  }
  const values = backend.read(buffer, 0, LENGTH) as Int32Array;
  return { right: values.every((value) => value === steps), helped: helped > 0 };
}
