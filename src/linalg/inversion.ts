// The inverse, which powers and the gradients of determinants need too.

import type { Tensor } from "../core/tensor.js";
import { defineRoutine } from "../extend/routine.js";
import { embedded, fromBothColumns } from "./complex/embedding.js";
import { scaledEliminationFor, solveByFactors } from "./elimination.js";
import { identity } from "./operands.js";
import { areTiny } from "./panels/gather.js";
import { invertTiny } from "./panels/lanes.js";
import { SINGULAR, substitutionFor } from "./substitution.js";

/** The inverse, for the function of this `name`. A singular matrix raises the `fault`. */
export function invertingFor(name: string, fault: string = SINGULAR): (a: Tensor) => Tensor {
  const [eliminate, substitute] = [scaledEliminationFor(name, fault), substitutionFor(name)];
  const invert = defineRoutine({
    name,
    inputs: { a: 2 },
    faults: [fault],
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
  return (a) => (a.isComplex() ? fromBothColumns(invert(embedded(a))) : invert(a));
}
