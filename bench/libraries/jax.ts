// jax-js under `jit`, and eagerly too where the inputs are tiny. It is lazy, so each result has to be asked for.

import type { Array as JaxArray } from "@jax-js/jax";
import type { Input } from "../workloads/random.js";
import { countOf, type JaxRecipe, specsOf, type Workload } from "../workloads/workload.js";
import { disposeAll, type Job, type Library, listOf, type Settings, waysOf } from "./library.js";

const TINY = 1024;
/** On a GPU it does not wait for one call before making the next, as the other libraries do not. */
const IN_FLIGHT = 32;

interface Style {
  name: string;
  eager?: boolean;
  /** Forces the result by reading it, which for a tiny one can cost less than a promise. */
  sync?: boolean;
}

const JIT: Style = { name: "jit" };
const JIT_SYNC: Style = { name: "jit, read at once", sync: true };
const EAGER: Style = { name: "eager", eager: true, sync: true };

const partsOf = ({ data, complex }: Input): Input["data"][] =>
  complex ? [0, 1].map((part) => (data as Float32Array).filter((_, i) => i % 2 === part)) : [data];

const interleaved = (parts: ArrayLike<number>[]): Float64Array =>
  Float64Array.from({ length: 2 * parts[0].length }, (_, i) => parts[i % 2][i >> 1]);

export async function start({ backend, threads }: Settings): Promise<Library> {
  const threaded = backend === "wasm" && threads > 1;
  // It starts workers if there is a global Worker, as many as `hardwareConcurrency` says.
  if (threaded) Object.defineProperty(navigator, "hardwareConcurrency", { value: threads });
  else Reflect.deleteProperty(globalThis, "Worker");
  const jax = await import("@jax-js/jax");
  if (!(await jax.init(backend)).includes(backend)) throw new Error(`its ${backend} backend did not start`);
  jax.defaultDevice(backend);
  const np = {
    ...jax.numpy,
    lax: jax.lax,
    nn: jax.nn,
    random: jax.random,
    valueAndGrad: jax.valueAndGrad,
    grad: jax.grad,
    vmap: jax.vmap,
    jacrev: jax.jacrev,
    jacfwd: jax.jacfwd,
  };

  async function finish(results: JaxArray[]): Promise<void> {
    for (const result of results) (await result.blockUntilReady()).dispose();
  }

  function load(recipe: JaxRecipe, inputs: Input[], { eager, sync }: Style, { view, complexResult }: Workload): Job {
    const arrays = inputs.flatMap((input) =>
      partsOf(input).map((data) => np.array(data as Float32Array<ArrayBuffer>, { shape: input.shape })),
    );
    const plain = (...args: JaxArray[]) => recipe(np, ...args);
    const compiled = eager ? undefined : jax.jit(plain);
    const call = (): JaxArray[] => listOf((compiled ?? plain)(...arrays.map((array) => array.ref)));
    return {
      async read() {
        const results = await Promise.all(call().map((result) => result.data()));
        return complexResult ? [interleaved(results)] : results;
      },
      async repeat(calls) {
        const inFlight: Promise<void>[] = [];
        for (let i = 0; i < calls; i++) {
          const results = call();
          if (view) disposeAll(results);
          else if (sync) for (const result of results) result.dataSync();
          else if (backend === "wasm") await finish(results);
          else if (inFlight.push(finish(results)) > IN_FLIGHT) await inFlight.shift();
        }
        await Promise.all(inFlight);
      },
      dispose() {
        compiled?.dispose();
        disposeAll(arrays);
      },
    };
  }

  return (workload) => {
    const tiny = backend === "wasm" && !threaded && specsOf(workload).every(({ shape }) => countOf(shape) <= TINY);
    const styles: Style[] = workload.view
      ? [EAGER]
      : workload.jaxEager
        ? [{ ...EAGER, sync: false }]
        : tiny
          ? [JIT, JIT_SYNC, EAGER]
          : [JIT];
    return styles.flatMap((style) =>
      waysOf(workload.jax, (recipe) => (inputs) => load(recipe, inputs, style, workload)).map(({ name, load }) => ({
        name: name ? `${style.name}, ${name}` : style.name,
        load,
      })),
    );
  };
}
