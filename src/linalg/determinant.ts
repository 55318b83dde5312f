// Determinants, from the diagonal of an LU factorization.

import type { Tensor } from "../core/tensor.js";
import { cat, complex } from "../index.js";
import { operation } from "../ops/framework/operation.js";
import type { Floated, PartOf } from "../ops/framework/types.js";
import { cofactors, signsOf } from "./cofactors.js";
import { defineRealOrComplex } from "./complex/routines.js";
import { scaledEliminationFor } from "./elimination.js";
import { invertingFor } from "./inversion.js";
import { anySquares, diagonalOf, inFloats } from "./operands.js";

const eliminate = /* @__PURE__ */ scaledEliminationFor("det");
const invert = /* @__PURE__ */ invertingFor("slogdet");

/** The determinant is the product of `pivots` over that of `scales`, which are both `[…, n]`. */
function factorsOfDeterminant(a: Tensor): Record<"pivots" | "scales", Tensor> {
  const { LU, pivots, scales } = eliminate(a);
  return { pivots: diagonalOf(LU).mul(signsOf(pivots, a)), scales: scales.squeeze(-1) };
}

const determinant = /* @__PURE__ */ defineRealOrComplex({
  name: "det",
  inputs: { a: 2 },
  complex: { a: 2, result: 0 },
  results: ({ a: { dtype } }) => ({ result: { shape: [], dtype } }),
  decompose({ a }) {
    const { pivots, scales } = factorsOfDeterminant(a);
    // Adding 0 turns −0 into 0.
    return cat([pivots, scales.reciprocal()], -1).prod(-1).add(0);
  },
  gradient:
    ({ a }) =>
    (grad) => ({ a: cofactors(a).conj().mul(grad.unsqueeze(-1).unsqueeze(-1)) }),
});

const logDeterminant = /* @__PURE__ */ defineRealOrComplex<"a", "sign" | "logabsdet">({
  name: "slogdet",
  inputs: { a: 2 },
  complex: { a: 2, sign: 0 },
  results: ({ a: { dtype } }) => ({ sign: { shape: [], dtype }, logabsdet: { shape: [], dtype } }),
  decompose({ a }) {
    const { pivots, scales } = factorsOfDeterminant(a);
    return { sign: pivots.sign().prod(-1).add(0), logabsdet: pivots.abs().log().sub(scales.log()).sum(-1) };
  },
  gradient:
    ({ a }) =>
    ({ sign, logabsdet }): { a: Tensor | null } => {
      // A complex sign turns with the imaginary part of the determinant's logarithm. A real one stays as it is.
      const turn = sign?.isComplex() ? sign.mul(logDeterminant(a).sign.conj()).imag() : undefined;
      const grad = turn ? complex(logabsdet ?? 0, turn) : logabsdet;
      return { a: grad ? invert(a).mH.mul(grad.unsqueeze(-1).unsqueeze(-1)) : null };
    },
});

/**
 * The determinant of each real or complex matrix of `[…, n, n]`, as `[…]`. Its gradient is right for a singular matrix
 * too. The determinant of a large matrix is often out of range, where {@link slogdet} is not.
 *
 * @example
 * ```ts
 * import { det } from "stridewise/linalg";
 *
 * console.log(det(sw.tensor([[1, 3], [2, 4]])).item()); // -2
 * console.log(sw.grad(det)(sw.tensor([[1, 2], [2, 4]])).toArray()); // [[4, -2], [-2, 1]]
 * ```
 * @throws {@link TensorError} if `a` is not square.
 * @category Determinants
 */
export const det: <A extends Tensor>(a: A) => Tensor<Floated<A>> = /* @__PURE__ */ operation({
  name: "det",
  positional: { a: anySquares },
  fuse: true,
  run: ({ a }) => inFloats([a], determinant),
});

/**
 * The sign of each determinant of `[…, n, n]`, and the natural logarithm of its size, both as `[…]`. The sign of a
 * complex matrix is a complex number of size 1. A singular matrix gives 0 and −∞.
 *
 * @example
 * ```ts
 * import { slogdet } from "stridewise/linalg";
 *
 * const { sign, logabsdet } = slogdet(sw.eye(301).mul(-10));
 * console.log(sign.item(), logabsdet.item()); // -1 693.07…
 * ```
 * @throws {@link TensorError} if `a` is not square. The gradient throws if it is singular.
 * @category Determinants
 */
export const slogdet: <A extends Tensor>(a: A) => { sign: Tensor<Floated<A>>; logabsdet: Tensor<PartOf<Floated<A>>> } =
  /* @__PURE__ */ operation({
    name: "slogdet",
    positional: { a: anySquares },
    fuse: true,
    run: ({ a }) => inFloats([a], logDeterminant),
  });
