// The default backend: SIMD kernels that are generated, as WebAssembly, when they are first needed.

import type { Backend, BackendPlugin } from "../../plugin.js";
import { CONTRACT_VERSION } from "../../plugin.js";
import type { WasmKernel } from "./arguments.js";
import { assemble, local, v128 } from "./assembler/index.js";
import { PLANNERS } from "./kernels/index.js";
import { fusesRows } from "./kernels/row/index.js";
import type { WasmBuffer } from "./memory/heap.js";
import { Runtime } from "./runtime.js";

/** A started `wasm` backend. */
export interface WasmBackend extends Backend<WasmBuffer> {
  /** For routines, which generate code of their own. */
  readonly runtime: Runtime;
}

function start(): WasmBackend {
  // Compiling throws where the engine lacks SIMD, or a Content Security Policy forbids WebAssembly.
  new WebAssembly.Module(assemble(false, 0, () => local(v128.zero)));
  const runtime = new Runtime(PLANNERS);
  const { heap } = runtime;
  const run = (kernel: WasmKernel): number => runtime.launch(runtime.plan(kernel), kernel);
  return {
    runtime,
    timing: "synchronous",
    garbageCollected: true,
    extendedGemm: true,
    allocate(dtype, length) {
      heap.tick();
      return heap.allocate(dtype, length);
    },
    free: (buffer) => heap.free(buffer),
    write: (buffer, start, data) => heap.write(buffer, start, data),
    read: (buffer, start, length) => heap.read(buffer, start, length),
    expose: (buffers) => heap.expose(buffers),
    kernels: Object.fromEntries(Object.keys(PLANNERS).map((kind) => [kind, run])),
    fusesRows,
    prepare(kernel) {
      const plan = runtime.plan(kernel);
      return (next) => runtime.launch(plan, next);
    },
    reservedBytes: () => heap.linear.bytes,
    configure: ({ threads }) => runtime.setThreads(threads),
    close: () => runtime.close(),
  };
}

/** The manifest of the `wasm` backend. */
export const wasmPlugin: BackendPlugin<WasmBuffer> = { contract: CONTRACT_VERSION, name: "wasm", priority: 20, start };
