// The cofactors of a matrix, which are the gradient of its determinant. `det(a)·a⁻ᵀ` would fail where `a` is singular.

import { partTypeOf } from "../core/dtypes.js";
import type { Tensor } from "../core/tensor.js";
import { arange, cat, ones, where, zerosLike } from "../index.js";
import { defineRealOrComplex } from "./complex/routines.js";
import { eliminationFor, swapRows } from "./elimination.js";
import { invertingFor } from "./inversion.js";
import { diagonalOf, identity } from "./operands.js";
import { substitutionFor } from "./substitution.js";

/** Up to this side, higher derivatives hold at any rank. They take `side` times the work. */
const LARGEST_EXACT_SIDE = 32;

const eliminate = /* @__PURE__ */ eliminationFor("det");
const substitute = /* @__PURE__ */ substitutionFor("det");
const invert = /* @__PURE__ */ invertingFor("det");

/** −1 for each of `pivots` that swapped two rows, and 1 for the others. */
export function signsOf(pivots: Tensor, { dtype, backend }: Tensor): Tensor {
  const kept = pivots.eq(arange(1, pivots.size(-1) + 1, { dtype: "int32", backend }));
  return kept.astype(partTypeOf(dtype)).mul(2).sub(1);
}

/**
 * The adjugate of the upper triangular `u`, without a division. That of `[[A, B], [0, D]]` is
 * `[[adj A·det D, −adj A·B·adj D], [0, det A·adj D]]`, and each round joins all pairs of blocks along the diagonal.
 */
function triangularAdjugate(u: Tensor): Tensor {
  const [n, { dtype, backend }] = [u.size(-1), u];
  const side = 2 ** Math.ceil(Math.log2(n));
  const padded = u.pad([0, side - n, 0, side - n]);
  diagonalOf(padded)
    .narrow(-1, n, side - n)
    .fill_(1);
  let determinants = diagonalOf(padded).unflatten(-1, [side, 1, 1]);
  let adjugates = ones(determinants.shape, { dtype, backend }) as Tensor;
  for (let size = 1; size < side; size *= 2) {
    const pairs = side / size / 2;
    const [[adjA, adjD], [detA, detD]] = [adjugates, determinants].map((x) => x.unflatten(-3, [pairs, 2]).unbind(-3));
    const grid = padded.unflatten(-1, [pairs, 2 * size]).unflatten(-3, [pairs, 2 * size]);
    const b = grid.diagonal({ dim1: -4, dim2: -2 }).movedim(-1, -3).narrow(-2, 0, size).narrow(-1, size, size);
    const top = cat([adjA.mul(detD), adjA.matmul(b).matmul(adjD).neg()], -1);
    adjugates = cat([top, cat([zerosLike(adjD), adjD.mul(detA)], -1)], -2);
    determinants = detA.mul(detD);
  }
  return adjugates.squeeze(-3).narrow(-2, 0, n).narrow(-1, 0, n);
}

/** The cofactors of each matrix of `[…, n, n]`. */
export const cofactors = /* @__PURE__ */ defineRealOrComplex<"a", "result">({
  name: "det",
  inputs: { a: 2 },
  complex: { a: 2, result: 2 },
  results: ({ a }) => ({ result: a }),
  decompose({ a }) {
    if (a.numel === 0) return a;
    const { LU, pivots } = eliminate(a);
    // U is taken as a regular diagonal times a triangle with only ones and zeros on its own, so no product of some
    // pivots can overflow. The diagonal's cofactors are the products of all its cells but one.
    const divisors = where(diagonalOf(LU).eq(0), 1, diagonalOf(LU));
    const others = where(identity(a.size(-1), a).eq(1), 1, divisors.unsqueeze(-2)).prod(-1, { keepdim: true });
    const sign = signsOf(pivots, a).prod(-1, { keepdim: true }).unsqueeze(-1);
    const ofU = triangularAdjugate(LU.triu().div(divisors.unsqueeze(-1))).mT.mul(others.mul(sign));
    return swapRows(substitute(LU.mT, ofU, { upper: true, unitriangular: true }), pivots, { reverse: true });
  },
  gradient:
    ({ a, result }) =>
    (grad): { a: Tensor } => ({ a: slopeAlong(grad.conj(), a, result).conj() }),
});

/** The derivative by `a` of `Σ weights·cofactors`, where `known` has those cofactors. */
function slopeAlong(weights: Tensor, a: Tensor, known: Tensor): Tensor {
  const n = a.size(-1);
  if (n > LARGEST_EXACT_SIDE) {
    const inverse = invert(a).mT;
    const slope = known.mul(weights).sum([-2, -1], { keepdim: true });
    return inverse.mul(slope).sub(inverse.matmul(weights.mT).matmul(known));
  }
  // That sum is one of n determinants, each of `a` with one row taken from `weights`.
  const isTaken = identity(n, a).eq(1).unsqueeze(-1);
  const each = cofactors(where(isTaken, weights.unsqueeze(-3), a.unsqueeze(-3)));
  return where(isTaken, 0, each).sum(-3);
}
