// TensorFlow.js in production mode. Its wasm backend has threads in browsers only.

import type { WebGPUBackend } from "@tensorflow/tfjs-backend-webgpu";
import type { Tensor } from "@tensorflow/tfjs-core";
import { disposeAll, type Library, listOf, type Settings, waysOf } from "./library.js";

export async function start({ backend, threads }: Settings): Promise<Library> {
  const tf = await import("@tensorflow/tfjs-core");
  if (backend === "webgpu") {
    await import("@tensorflow/tfjs-backend-webgpu");
    // Otherwise small inputs never leave the host, and the GPU is not what is timed.
    tf.env().set("WEBGPU_CPU_FORWARD", false);
  } else {
    const wasm = await import("@tensorflow/tfjs-backend-wasm");
    if (tf.env().getBool("IS_BROWSER")) wasm.setWasmPaths("/@tensorflow/tfjs-backend-wasm/dist/");
    if (threads > 1) wasm.setThreadsCount(threads);
    else tf.env().set("WASM_HAS_MULTITHREAD_SUPPORT", false);
  }
  tf.enableProdMode();
  if (!(await tf.setBackend(backend))) throw new Error(`its ${backend} backend did not start`);
  if (backend === "wasm" && threads > 1 && !tf.env().getBool("WASM_HAS_MULTITHREAD_SUPPORT")) {
    throw new Error("its threads did not start");
  }

  async function finish(): Promise<void> {
    if (backend !== "webgpu") return;
    const gpu = tf.backend() as WebGPUBackend;
    gpu.ensureCommandEncoderReady();
    gpu.endComputePassEncoder();
    gpu.submitQueue();
    await gpu.queue.onSubmittedWorkDone();
  }

  const permuted = (x: Tensor, order?: number[]): Tensor => (order ? tf.transpose(x, order) : x);
  const inverse = (order?: number[]): number[] | undefined => order?.map((_, dim) => order.indexOf(dim));

  return ({ group, tfjs, tfjsLayouts, tfjsNeedsGpu }) =>
    waysOf(tfjsNeedsGpu && backend !== "webgpu" ? [] : tfjs, (recipe) => async (inputs) => {
      // The core package's gradients are an extra that only a bundler can load, hence the path.
      if (group === "training") await import("../node_modules/@tensorflow/tfjs-core/dist/register_all_gradients.js");
      const tensors = tf.tidy(() =>
        inputs.map(({ data, shape }, i) => permuted(tf.tensor(data, shape), tfjsLayouts?.inputs[i])),
      );
      const call = recipe.bind(undefined, tf, ...tensors);
      return {
        async read() {
          const results = tf.tidy(() => listOf(call()).map((x, i) => permuted(x, inverse(tfjsLayouts?.results[i]))));
          const values = await Promise.all(results.map((result) => result.data()));
          disposeAll(results);
          return values;
        },
        repeat(calls) {
          for (let i = 0; i < calls; i++) disposeAll(call());
          return finish();
        },
        dispose: () => disposeAll(tensors),
      };
    });
}
