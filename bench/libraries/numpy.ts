// numpy-ts. Its arrays live in a fixed WebAssembly heap, and it slows for good if that fills, so all are freed.

import type { NDArray } from "numpy-ts";
import { type Library, listOf, waysOf } from "./library.js";

export async function start(): Promise<Library> {
  const np = await import("numpy-ts");
  np.configureWasm({ maxMemory: 2 ** 30 });

  function free(result: unknown): void {
    if (result instanceof np.NDArrayCore) result.dispose();
    else if (Array.isArray(result)) result.forEach(free);
  }

  function values(result: unknown): ArrayLike<number | bigint> {
    if (!(result instanceof np.NDArrayCore)) return [Number(result)];
    using copy = result.copy();
    return copy.data.slice() as ArrayLike<number | bigint>;
  }

  return ({ numpy }) =>
    waysOf(numpy, (recipe) => (inputs) => {
      const arrays = inputs.map(({ data, shape, dtype, complex }): NDArray => {
        const array = np.zeros(shape, complex ? "complex64" : dtype);
        (array.data as typeof data).set(data);
        return array;
      });
      const call = recipe.bind(undefined, np, ...arrays);
      return {
        async read() {
          const results = listOf(call());
          const read = results.map(values);
          free(results);
          return read;
        },
        repeat(calls) {
          for (let i = 0; i < calls; i++) free(call());
        },
        dispose: () => free(arrays),
      };
    });
}
