import { FINISHED, type WorkerData } from "../../src/backends/wasm/threads/board.js";

/** Watches the workers that start from now on. Its result says whether they did any of the latest shared job. */
export function watchWorkers() {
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
  return () => boards.some((board) => board[FINISHED] > 0);
}
