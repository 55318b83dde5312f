/**
 * Tensors, their operations, gradients, `compile`, and the registry of backends.
 * @module stridewise
 */

import "./core/dispose.js";
import { cpuPlugin } from "./backends/cpu/index.js";
import { wasmPlugin } from "./backends/wasm/index.js";
import { webgpuPlugin } from "./backends/webgpu/index.js";
import { register } from "./core/registry.js";
import type { BackendPlugin } from "./kernels/backend.js";
import * as library from "./library.js";
import { installComplexVariants } from "./ops/complex/variants.js";
import { installMethods } from "./ops/framework/methods.js";

export * from "./library.js";

installMethods(library);
installComplexVariants(library);
for (const plugin of [cpuPlugin, wasmPlugin, webgpuPlugin]) register("import", plugin as BackendPlugin, true);
