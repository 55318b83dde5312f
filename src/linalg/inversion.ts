// The inverse, which powers and the gradients of determinants need too.

import type { Tensor } from "../core/tensor.js";
import { defineRoutine } from "../extend/routine.js";
import { scaledEliminationFor, solveByFactors } from "./elimination.js";
import { identity } from "./operands.js";
import { areTiny, invertTiny } from "./panels/lanes.js";
import { SINGULAR, substitutionFor } from "./substitution.js";

/** The inverse, for the function of this `name`. */
export function invertingFor(name: string): (a: Tensor) => Tensor {
  const [eliminate, substitute] = [scaledEliminationFor(name, true), substitutionFor(name)];
  return defineRoutine({
    name,
    inputs: { a: 2 },
    faults: [SINGULAR],
    results: ({ a }) => ({ result: a }),
    decompose({ a }) {
      // With the factors of the transpose, the swaps come last, and the first substitution meets a triangular identity.
      const factors = eliminate(a.mT);
      return solveByFactors(substitute, factors, identity(a.size(-1), a), true, true).mul_(factors.scales);
    },
    backends: {
      wasm: { accepts: ({ a }) => areTiny(a.shape), run: ({ a, result }, wasm) => invertTiny(wasm, { a, result }) },
    },
    gradient:
      ({ result }) =>
      (grad) => ({ a: result.mT.matmul(grad).matmul(result.mT).neg() }),
  });
}
