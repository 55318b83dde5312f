// Symmetric or Hermitian positive definite matrices.

import type { Tensor } from "../core/tensor.js";
import { defineRoutine } from "../extend/routine.js";
import type { View } from "../extend/view.js";
import { operation } from "../ops/framework/operation.js";
import type { Floated } from "../ops/framework/types.js";
import { embedded, fromBothColumns, withRealDiagonal } from "./complex/embedding.js";
import { defineRealOrComplex } from "./complex/routines.js";
import { anyMatrices, anySquares, checkSystem, diagonalOf, inFloats, offByDefault } from "./operands.js";
import { onPanels } from "./panels/backends.js";
import { areTiny } from "./panels/gather.js";
import { choleskyTiny } from "./panels/lanes.js";
import { substitutionFor } from "./substitution.js";

const substitute = /* @__PURE__ */ substitutionFor("choleskySolve");

/** The lower factor, of the lower triangle. */
const factorizeReal = /* @__PURE__ */ defineRoutine({
  name: "cholesky",
  inputs: { a: 2 },
  faults: ["the matrix is not positive definite; add a little to its diagonal, or use solve or eigh"],
  results: ({ a }) => ({ result: a }),
  host({ a, result: { data: factor } }) {
    const [n] = a.shape;
    for (let i = 0; i < n; i++) {
      for (let j = 0; j <= i; j++) {
        let rest = a.data[i * n + j];
        for (let p = 0; p < j; p++) rest -= factor[i * n + p] * factor[j * n + p];
        if (j === i && !(rest > 0)) return 1;
        factor[i * n + j] = j === i ? Math.sqrt(rest) : rest / factor[j * n + j];
      }
    }
  },
  backends: /* @__PURE__ */ onPanels<Record<"a" | "result", View>>(
    ({ a, result }, blocked) => {
      blocked.steps.copy(result, a);
      blocked.cholesky(result);
    },
    ({ a, result }, wasm) => {
      if (!areTiny(a.shape)) return false;
      choleskyTiny(wasm, { a, result });
      return true;
    },
  ),
  gradient:
    ({ result }) =>
    (grad) => {
      const upper = result.mT;
      const lower = upper.matmul(grad.tril()).tril().mul(0.5);
      const symmetric = lower.add(lower.tril({ diagonal: -1 }).mT);
      return { a: substitute(upper, substitute(upper, symmetric, { upper: true }).mT, { upper: true }) };
    },
});

/**
 * The factor of an embedding is the embedding of the factor, but for rounding errors that grow with the condition.
 * Those cancel in the mean of each block's two columns, and what they leave on the diagonal is a phase of its column.
 */
function factorize(a: Tensor): Tensor {
  if (!a.isComplex()) return factorizeReal(a);
  const factor = fromBothColumns(factorizeReal(embedded(withRealDiagonal(a))));
  return withRealDiagonal(factor.mul(diagonalOf(factor).sign().conj().unsqueeze(-2)));
}

/** `(lower·lowerᴴ)⁻¹·b`. */
const solveByFactor = /* @__PURE__ */ defineRealOrComplex<"lower" | "b", "result">({
  name: "choleskySolve",
  inputs: { lower: 2, b: 2 },
  complex: { lower: 2, b: 2, result: 2 },
  results: ({ b }) => ({ result: b }),
  decompose: ({ lower, b }) => substitute(lower.mH, substitute(lower, b), { upper: true }),
  gradient:
    ({ lower, result }) =>
    (grad, needed): { lower?: Tensor; b: Tensor } => {
      const b = solveByFactor(lower, grad);
      if (!needed.lower) return { b };
      const factor = lower.tril();
      const halves = [b.matmul(result.mH.matmul(factor)), result.matmul(b.mH.matmul(factor))];
      return { lower: halves[0].add(halves[1]).neg(), b };
    },
});

/**
 * The options of {@link cholesky} and {@link choleskySolve}.
 * @category Options
 */
export interface CholeskyOptions {
  /** Whether the factor is the upper triangular `U` of `Uᴴ·U`. By default it is the lower `L` of `L·Lᴴ`. */
  readonly upper?: boolean | undefined;
}

/**
 * The triangular `L` for which `a = L·Lᴴ`, where `a` is positive definite, and symmetric or Hermitian. Both are
 * `[…, n, n]`. Only the triangle in which the factor lies is read. The gradient is symmetric or Hermitian too.
 *
 * @example
 * ```ts
 * import { cholesky } from "stridewise/linalg";
 *
 * console.log(cholesky(sw.tensor([[4, 2], [2, 10]])).toArray()); // [[2, 0], [1, 3]]
 * ```
 * @throws {@link TensorError} if `a` is not square, or not positive definite.
 * @category Factorizations
 */
export const cholesky: <A extends Tensor>(a: A, options?: CholeskyOptions) => Tensor<Floated<A>> =
  /* @__PURE__ */ operation({
    name: "cholesky",
    positional: { a: anySquares },
    options: { upper: offByDefault },
    repeatable: true,
    fuse: ({ a }) => a.isComplex(),
    run: ({ a, upper }) => inFloats([a], (a) => (upper ? factorize(a.mT).mT : factorize(a))),
  });

/**
 * The `x` for which `a·x = b`, from the `factor` that {@link cholesky} gave for an `a` of `[…, n, n]`. `b` and `x` are
 * `[…, n, k]`, and may be complex. Only one triangle of the factor is read. As in PyTorch, its gradient is that of
 * `(L·Lᴴ)⁻¹·b` and fills the other too.
 *
 * @example
 * ```ts
 * import { cholesky, choleskySolve } from "stridewise/linalg";
 *
 * const factor = cholesky(sw.tensor([[4, 2], [2, 10]]));
 * console.log(choleskySolve(sw.tensor([[8], [22]]), factor).toArray()); // [[1], [2]]
 * ```
 * @throws {@link TensorError} if the shapes do not fit, or the factor's diagonal has a zero.
 * @category Solvers
 */
export const choleskySolve: <B extends Tensor, A extends Tensor>(
  b: B,
  factor: A,
  options?: CholeskyOptions,
) => Tensor<Floated<A | B>> = /* @__PURE__ */ operation({
  name: "choleskySolve",
  positional: { b: anyMatrices, factor: anySquares },
  options: { upper: offByDefault },
  repeatable: true,
  run({ b, factor, upper }, call) {
    checkSystem(call, factor, b);
    return inFloats([upper ? factor.mH : factor, b], solveByFactor);
  },
});
