// Kernels that users add to a backend.

import type { KernelPlugin, Outcome } from "../kernels/backend.js";
import type { KernelKind } from "../kernels/program.js";
import { isPromise } from "../kernels/promises.js";
import type { Override } from "./device.js";
import { show, TensorError } from "./errors.js";
import { checkKernel } from "./manifest.js";
import { entryNamed } from "./registry.js";
import { settings } from "./settings.js";

/** Returns `outcome`, unless it is a promise, for which nothing would wait. */
function settled<O extends Outcome>(name: string, outcome: O): O {
  if (!isPromise(outcome)) return outcome;
  outcome.catch(() => {});
  throw new TensorError("registerKernel", `kernel ${show(name)} returned a promise; make it synchronous`);
}

/**
 * Adds a kernel of one kind to a backend. It takes the launches that it accepts, also those of functions that are
 * compiled already, and leaves the rest to earlier kernels and the backend. Returns the function that undoes this.
 *
 * @example
 * ```ts
 * import { CONTRACT_VERSION, referenceKernels } from "stridewise/plugin";
 *
 * const undo = sw.registerKernel("wasm", "gemm", {
 *   contract: CONTRACT_VERSION,
 *   name: "products in doubles",
 *   accepts: ({ program }) => program.outputs[0] === "float32",
 *   run: referenceKernels.gemm,
 * });
 * const { kernels } = await sw.profile(() => sw.ones([2, 2]).mm(sw.ones([2, 2])));
 * console.log(kernels.at(-1)?.registered); // "products in doubles"
 * undo();
 * ```
 * @throws {@link TensorError} if there is no such backend or kind; or, naming the field, if `kernel` is wrong or of
 * another contract version.
 * @category Backends
 */
export function registerKernel<K extends KernelKind, B = unknown>(
  backend: string,
  kind: K,
  kernel: KernelPlugin<K, B>,
): () => void {
  const { overrides } = entryNamed("registerKernel", backend);
  const plugin = kernel as unknown as KernelPlugin;
  checkKernel("registerKernel", kind, plugin);
  const { contract, name, accepts, run, launch } = plugin;
  const override: Override = {
    kind,
    contract,
    name,
    accepts: accepts?.bind(plugin),
    run: run && ((next) => settled(name, run.call(plugin, next))),
    launch:
      launch &&
      ((next, started) => {
        const outcome = launch.call(plugin, next, started);
        return started.timing === "synchronous" ? settled(name, outcome) : outcome;
      }),
  };
  overrides.unshift(override);
  // Operations lower products differently while a gemm is registered.
  settings.epoch++;
  return () => {
    settings.epoch++;
    if (overrides.includes(override)) overrides.splice(overrides.indexOf(override), 1);
  };
}
