// onnxruntime-web on an optimised graph for each workload. It keeps no tensors in WebAssembly memory between runs,
// so its times include the copies in and out that every user of it pays.

import { type Library, listOf, type Settings, waysOf } from "./library.js";
import { Graph } from "./onnx-graph.js";

export async function start({ threads }: Settings): Promise<Library> {
  const ort = await import("onnxruntime-web");
  ort.env.wasm.numThreads = threads;
  ort.env.logLevel = "error";
  if ("document" in globalThis) ort.env.wasm.wasmPaths = "/onnxruntime-web/dist/";

  return ({ onnx }) =>
    waysOf(onnx, (recipe) => async (inputs) => {
      const graph = new Graph();
      const names = inputs.map((input, i) => (input.constant ? graph.embed(input) : `input${i}`));
      const named = inputs.map((input, i) => [names[i], input] as const).filter(([, { constant }]) => !constant);
      const outputs = listOf(recipe(graph, ...names));
      const model = graph.encode(Object.fromEntries(named), outputs);
      const session = await ort.InferenceSession.create(model, { graphOptimizationLevel: "all", logSeverityLevel: 3 });
      const feeds = Object.fromEntries(
        named.map(([name, { dtype, data, shape }]) => [name, new ort.Tensor(dtype, data, shape)]),
      );
      return {
        async read() {
          const results = await session.run(feeds);
          return outputs.map((name) => results[name].data as ArrayLike<number | bigint>);
        },
        async repeat(calls) {
          for (let i = 0; i < calls; i++) await session.run(feeds);
        },
        dispose: () => session.release(),
      };
    });
}
