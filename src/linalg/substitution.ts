// Forward and back substitution, on which every solver ends.

import type { Tensor } from "../core/tensor.js";
import type { Routine } from "../extend/routine.js";
import { defineRoutine } from "../extend/routine.js";
import type { View } from "../extend/view.js";
import { onPanels } from "./panels/backends.js";
import type { Triangle } from "./panels/blocked.js";
import { flipped } from "./panels/blocked.js";
import { areTiny, substituteTiny } from "./panels/lanes.js";

export const SINGULAR = "the matrix is singular; use lstsq or pinv, or add a little to its diagonal";

/** Solves `a·x = b`, and reads only one triangle of `a`. `areLower` promises that both are lower triangular. */
export type Substitution = Routine<"result", Triangle & { areLower: boolean }>;

/** A batch of vectors that share one matrix, as the columns of one system. Anything else stays as it is. */
function asOneSystem(a: View, x: View): [View, View] {
  const { shape, strides, batch, batchStrides } = x;
  if (shape[1] > 1 || batch.length !== 1 || a.batchStrides[0] !== 0) return [a, x];
  return [a.item(0), x.item(0).with({ shape: [shape[0], batch[0]], strides: [strides[0], batchStrides[0]] })];
}

/** A GPU reports a fault long after the call, by the routine's name. So each function has a routine of its own `name`. */
export function substitutionFor(name: string): Substitution {
  const substitute = defineRoutine({
    name,
    inputs: { a: 2, b: 2 },
    options: { upper: false, unitriangular: false, areLower: false },
    faults: [SINGULAR],
    results: ({ b }) => ({ result: b }),
    host({ a, b, result: { data: x }, upper, unitriangular }) {
      const [n, k] = b.shape;
      for (let step = 0; step < n; step++) {
        const i = upper ? n - 1 - step : step;
        const pivot = unitriangular ? 1 : a.data[i * n + i];
        if (pivot === 0) return 1;
        for (let j = 0; j < k; j++) {
          let rest = b.data[i * k + j];
          for (let p = upper ? i + 1 : 0, end = p + step; p < end; p++) rest -= a.data[i * n + p] * x[p * k + j];
          x[i * k + j] = rest / pivot;
        }
      }
    },
    backends: onPanels<Record<"a" | "b" | "result", View> & Triangle & { areLower: boolean }>(
      ({ a, b, result, upper, unitriangular, areLower }, blocked) => {
        const triangle = { upper, unitriangular };
        blocked.steps.copy(result, b);
        if (areLower) blocked.solveLower(a, result, triangle);
        else blocked.solve(...asOneSystem(a, result), triangle);
      },
      ({ a, b, result, upper, unitriangular }, wasm) => {
        if (!areTiny(b.shape)) return false;
        const views = upper ? { a: flipped(a, 2), b: flipped(b, 1), result: flipped(result, 1) } : { a, b, result };
        substituteTiny(wasm, views, unitriangular);
        return true;
      },
    ),
    gradient:
      ({ a, result, upper, unitriangular }) =>
      (grad, needed): { a: Tensor | false; b: Tensor } => {
        const b = substitute(a.mT, grad, { upper: !upper, unitriangular });
        if (!needed.a) return { a: false, b };
        const [whole, skipped] = [b.matmul(result.mT).neg(), Number(unitriangular)];
        return { a: upper ? whole.triu({ diagonal: skipped }) : whole.tril({ diagonal: -skipped }), b };
      },
  });
  return substitute;
}
