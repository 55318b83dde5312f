// Makes one blocked algorithm a routine's implementation on both backends that have panels.

import type { Implementations } from "../../extend/declaration.js";
import type { Steps } from "../../extend/steps.js";
import type { WasmSteps } from "../../extend/wasm.js";
import { Blocked } from "./blocked.js";
import { WASM_PANELS } from "./wasm.js";
import { GPU_PANELS } from "./webgpu.js";

/** `tiny` is for `wasm`, and says whether it has done the work in the lanes of vectors instead. */
export function onPanels<A>(
  run: (args: A, blocked: Blocked<Steps>) => void,
  tiny?: (args: A, wasm: WasmSteps) => boolean,
): Implementations<unknown, A> {
  return {
    wasm: { run: (args, wasm) => void (tiny?.(args, wasm) || run(args, new Blocked(wasm, WASM_PANELS))) },
    webgpu: { run: (args, gpu) => run(args, new Blocked(gpu, GPU_PANELS)) },
  };
}
