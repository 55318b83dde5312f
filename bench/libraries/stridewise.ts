// The built package, through its public entry points.

import type { Tensor } from "stridewise";
import type { Input } from "../workloads/random.js";
import type { OurAsyncRecipe, OurRecipe } from "../workloads/workload.js";
import { disposeAll, type Job, type Library, listOf, type Settings } from "./library.js";

const importFamilies = async () => ({
  fft: await import("stridewise/fft"),
  linalg: await import("stridewise/linalg"),
  nn: await import("stridewise/nn"),
});
type Families = Awaited<ReturnType<typeof importFamilies>>;

export async function start({ backend, threads, isTimed }: Settings): Promise<Library> {
  // A program imports only the entries that it uses, and the workloads of start-up use the main one.
  const main = await import("stridewise");
  const sw = isTimed ? (main as typeof main & Families) : { ...main, ...(await importFamilies()) };
  sw.configure({ threads });
  await sw.setBackend(backend);

  function tensorOf({ data, shape, complex, storedAs }: Input): Tensor {
    if (!complex) return sw.tensor(data, { shape, dtype: storedAs });
    return sw.scope(() => {
      const [re, im] = sw.tensor(data, { shape: [...shape, 2] }).unbind(-1);
      return sw.complex(re, im);
    });
  }

  function load(way: string, recipe: OurRecipe | OurAsyncRecipe, inputs: Input[]): Job {
    const tensors = inputs.map(tensorOf);
    const bound = (recipe as OurRecipe).bind(undefined, sw);
    const isCompiled = way === "compiled" || way === "pure";
    const direct = (isCompiled ? sw.compile(bound, { pure: way === "pure" }) : bound).bind(undefined, ...tensors);
    const call = way === "in a scope" ? () => sw.scope(direct) : direct;
    const frees = way !== "nothing freed" && way !== "in place";
    let waits = false;
    async function repeatWaiting(calls: number): Promise<void> {
      for (let i = 0; i < calls; i++) disposeAll(await call());
      return sw.synchronize();
    }
    return {
      async read() {
        const given = call();
        waits = given instanceof Promise;
        const results: Tensor[] = listOf(await given);
        const values = await Promise.all(results.map((result) => result.data()));
        if (frees) disposeAll(results);
        return values;
      },
      repeat(calls) {
        if (waits) return repeatWaiting(calls);
        if (frees) for (let i = 0; i < calls; i++) disposeAll(call());
        else for (let i = 0; i < calls; i++) call();
        return sw.synchronize();
      },
      dispose: () => disposeAll(tensors),
    };
  }

  return ({ stridewise }) =>
    Object.entries(typeof stridewise === "function" ? { "": stridewise } : stridewise).map(([name, recipe]) => ({
      name,
      load: (inputs) => load(name, recipe, inputs),
    }));
}
