// Forward and back substitution, on which every solver ends.

import { planesOf } from "../core/planes.js";
import type { Tensor } from "../core/tensor.js";
import { defineRoutine } from "../extend/routine.js";
import type { View } from "../extend/view.js";
import { byRealSystem, withRealDiagonal } from "./complex/embedding.js";
import { diagonalOf } from "./operands.js";
import { onPanels } from "./panels/backends.js";
import type { Triangle } from "./panels/blocked.js";
import { flipped } from "./panels/blocked.js";
import { areTiny } from "./panels/gather.js";
import { substituteTiny } from "./panels/lanes.js";

export const SINGULAR = "the matrix is singular; add a little to its diagonal, or if it is real, use lstsq or pinv";

/** Solves `a·x = b`, and reads only one triangle of `a`. Either may be complex. */
export type Substitution = (a: Tensor, b: Tensor, triangle?: Partial<Triangle>) => Tensor;

/** A batch of vectors as the columns of one matrix. If they share their `a`, they are then one system. */
function asColumns(x: View): View {
  return x.item(0).with({ shape: [x.shape[0], x.batch[0]], strides: [x.strides[0], x.batchStrides[0]] });
}

/** The same system, with each row turned so that the diagonal is real. Its embedding is then a triangle too. */
function turnedReal(a: Tensor, b: Tensor, { upper, unitriangular }: Partial<Triangle>): [Tensor, Tensor] {
  if (unitriangular) return [withRealDiagonal(a), b];
  const phases = diagonalOf(a).sign().conj().unsqueeze(-1);
  // With this divisor, no part of a product is greater than both parts of its cell.
  const factors = phases.div(planesOf(phases.detach()).abs().sum(0).maximum(1));
  return [withRealDiagonal((upper ? a.triu() : a.tril()).mul(factors)), b.mul(factors)];
}

/**
 * A GPU reports a fault long after the call, by the routine's name. So each function has a routine of its own `name`.
 */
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
    backends: onPanels<Record<"a" | "b" | "result", View> & Triangle>(
      ({ a, b, result, ...triangle }, blocked) => {
        const isShared = b.shape[1] === 1 && b.batch.length === 1 && a.batchStrides[0] === 0;
        if (isShared) blocked.solve(triangle, a.item(0), asColumns(result), asColumns(b));
        else blocked.solve(triangle, a, result, b);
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
  return (a, b, triangle = {}) => {
    const system: [Tensor, Tensor] = a.isComplex() ? turnedReal(a, b, triangle) : [a, b];
    return byRealSystem(...system, (a, b) => substitute(a, b, triangle));
  };
}
