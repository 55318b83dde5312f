// Systems whose matrix is triangular.

import { show } from "../core/errors.js";
import type { Tensor } from "../core/tensor.js";
import { defineRoutine } from "../extend/routine.js";
import { operation } from "../ops/framework/operation.js";
import * as arg from "../ops/framework/parsers.js";
import type { Floated } from "../ops/framework/types.js";
import { inFloats, matrices, squares } from "./operands.js";

/** Solves `a·x = b`, and reads only one triangle of `a`. */
const substitute = /* @__PURE__ */ defineRoutine({
  name: "solveTriangular",
  inputs: { a: 2, b: 2 },
  options: { upper: false, unitriangular: false },
  faults: ["the matrix is singular, since its diagonal has a zero; use lstsq, or add to the diagonal"],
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
  gradient:
    ({ a, result, upper, unitriangular }) =>
    (grad, needed): { a: Tensor | false; b: Tensor } => {
      const b = substitute(a.mT, grad, { upper: !upper, unitriangular });
      if (!needed.a) return { a: false, b };
      const [whole, skipped] = [b.matmul(result.mT).neg(), Number(unitriangular)];
      return { a: upper ? whole.triu({ diagonal: skipped }) : whole.tril({ diagonal: -skipped }), b };
    },
});

/**
 * The options of {@link solveTriangular}.
 * @category Options
 */
export interface TriangularOptions {
  /** Whether to read the upper triangle of `a`, or the lower one. */
  readonly upper: boolean;
  /** Whether to solve `a·x = b`, as by default, or `x·a = b`. */
  readonly left?: boolean;
  /** Whether to take the diagonal as ones, without reading it. */
  readonly unitriangular?: boolean;
}

/**
 * The `x` for which `a·x = b`, where `a` is a triangle of `[…, n, n]` and `b` is `[…, n, k]`.
 *
 * @example
 * ```ts
 * import { solveTriangular } from "stridewise/linalg";
 *
 * const a = sw.tensor([[2, 0], [1, 4]]);
 * console.log(solveTriangular(a, sw.tensor([[2], [9]]), { upper: false }).toArray()); // [[1], [2]]
 * ```
 * @throws {@link TensorError} if the shapes do not fit, or the diagonal has a zero.
 * @category Solvers
 */
export const solveTriangular: <A extends Tensor, B extends Tensor>(
  a: A,
  b: B,
  options: TriangularOptions,
) => Tensor<Floated<A | B>> = /* @__PURE__ */ operation({
  name: "solveTriangular",
  positional: { a: squares, b: matrices },
  options: { upper: arg.flag, left: arg.optional(arg.flag, true), unitriangular: arg.optional(arg.flag, false) },
  run({ a, b, upper, left, unitriangular }, call) {
    if (b.size(left ? -2 : -1) !== a.size(-1)) {
      call.refuse(`a is ${show(a.shape)} and b is ${show(b.shape)}; give b ${a.size(-1)} ${left ? "rows" : "columns"}`);
    }
    return inFloats([a, b], (a, b) =>
      left ? substitute(a, b, { upper, unitriangular }) : substitute(a.mT, b.mT, { upper: !upper, unitriangular }).mT,
    );
  },
});
