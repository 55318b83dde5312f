// Derivatives that take `vmap`. Of the peers, only jax-js has it.

import type { Array as JaxArray } from "@jax-js/jax";
import type { Tensor } from "stridewise";
import type { Size } from "./random.js";
import { eagerOrCompiled, type InputSpec, inGroup, type JaxRecipe, type Task, type Workload } from "./workload.js";

const weight = (rows: number, columns: number): InputSpec => ({
  shape: [rows, columns],
  range: [-1 / Math.sqrt(columns), 1 / Math.sqrt(columns)],
});

const network = (x: Tensor, first: Tensor, second: Tensor): Tensor => second.mv(first.mv(x).tanh());

const jaxNetwork = (np: Parameters<JaxRecipe>[0], x: JaxArray, first: JaxArray, second: JaxArray): JaxArray =>
  np.dot(second, np.tanh(np.dot(first, x)));

/** The gradient of each example's squared error, by both weights of a network with one hidden layer. */
function perExample(batch: number, inputs: number, hidden: number, outputs: number): Task {
  return {
    name: `per-example gradients, ${hidden} hidden`,
    inputs: [[batch, inputs], [batch, outputs], weight(hidden, inputs), weight(outputs, hidden)],
    stridewise: eagerOrCompiled((sw, xs, ys, ...weights) => {
      const loss = ([first, second]: Tensor[], x: Tensor, y: Tensor) => network(x, first, second).sub(y).square().sum();
      return sw.vmap(sw.grad(loss), { inDims: [null, 0, 0] })(weights, xs, ys);
    }),
    jax: (np, xs, ys, ...weights) => {
      const loss = ([first, second]: JaxArray[], x: JaxArray, y: JaxArray) =>
        np.square(jaxNetwork(np, x, first, second).sub(y)).sum();
      return np.vmap(np.grad(loss), [null, 0, 0])(weights, xs, ys) as JaxArray[];
    },
  };
}

function jacobian(inputs: number, hidden: number, outputs: number): Task {
  const inMode =
    (mode: "jacrev" | "jacfwd"): JaxRecipe =>
    (np, x, first, second) => {
      const slopes = np[mode]((at: JaxArray) => jaxNetwork(np, at, first.ref, second.ref))(x);
      first.dispose();
      second.dispose();
      // Its forward mode puts the input's dim first.
      return mode === "jacfwd" && slopes.shape[0] !== outputs ? slopes.transpose() : slopes;
    };
  return {
    name: `Jacobian, ${outputs > inputs ? "tall" : "wide"}`,
    inputs: [[inputs], weight(hidden, inputs), weight(outputs, hidden)],
    stridewise: eagerOrCompiled((sw, x, first, second) => sw.jacobian(network)(x, first, second)),
    jax: [inMode("jacrev"), inMode("jacfwd")],
  };
}

export const transforms = (size: Size): Workload[] =>
  inGroup("transforms", [
    perExample(size(64), size(32), size(48), size(8)),
    perExample(size(128), size(100), size(128), size(10)),
    jacobian(size(200), size(256), size(100)),
    jacobian(size(40), size(256), size(400)),
  ]);
