// The matrix exponential, by scaling and squaring: a Taylor polynomial of `a / 2ˢ`, squared `s` times.

import type { Tensor } from "../core/tensor.js";
import { defineRoutine } from "../extend/routine.js";
import { cat, zerosLike } from "../index.js";
import { operation } from "../ops/framework/operation.js";
import type { Floated } from "../ops/framework/types.js";
import { embedded, fromLeftColumns } from "./complex/embedding.js";
import { anySquares, identity, inFloats } from "./operands.js";
import { squareRepeatedly } from "./squaring.js";

const factorial = (k: number): number => (k < 2 ? 1 : k * factorial(k - 1));

/** The greatest sum of sizes in a column. */
const normOf = (a: Tensor): Tensor => a.abs().sum(-2).amax(-1);

/**
 * How often to halve `a`, so that the terms after the polynomial are less than those of a number below 1. The roots of
 * the norms of `a⁴` and `a⁵` bound these terms, as Al-Mohy and Higham showed. They can be far below the norm of `a`,
 * and each needless squaring doubles the error.
 */
function halvingsOf(a: Tensor): Tensor {
  const square = a.matmul(a);
  const fourth = square.matmul(square);
  const [plain, ...byPowers] = [a, fourth, fourth.matmul(a)].map((power) => normOf(power).log2());
  // A power that has overflowed is infinite or NaN, and `fmin` then takes the other.
  const bound = byPowers[0].div(4).maximum(byPowers[1].div(5)).fmin(plain);
  const most = a.dtype === "float64" ? 1022 : 126;
  return bound.ceil().clamp(0, most).nanToNum().astype("int32");
}

/** The Taylor polynomial, by Horner's rule in `a⁴`. Its first missing term is well below the dtype's precision. */
function taylor(a: Tensor): Tensor {
  const square = a.matmul(a);
  const [powers, fourth] = [[identity(a.size(-1), a), a, square, square.matmul(a)], square.matmul(square)];
  const termsFrom = (first: number): Tensor =>
    powers.map((power, k) => power.mul(1 / factorial(first + k))).reduceRight((sum, term) => sum.add(term));
  const firsts = a.dtype === "float64" ? [0, 4, 8, 12, 16] : [0, 4, 8];
  return firsts.map(termsFrom).reduceRight((sum, terms) => terms.add(fourth.matmul(sum)));
}

const exponential = /* @__PURE__ */ defineRoutine({
  name: "matrixExp",
  inputs: { a: 2, halvings: 0 },
  results: ({ a }) => ({ result: a }),
  decompose({ a, halvings }) {
    const scale = halvings.astype(a.dtype).neg().exp2();
    return squareRepeatedly(taylor(a.mul(scale.unsqueeze(-1).unsqueeze(-1))), halvings);
  },
  // The exponential of `[[aᵀ, grad], [0, aᵀ]]` has the gradient in its corner. It is linear in `grad`, whose size so
  // has no say in the halvings.
  gradient:
    ({ a, halvings }) =>
    (grad): { a: Tensor } => {
      const n = a.size(-1);
      const joint = cat([cat([a.mT, grad], -1), cat([zerosLike(grad), a.mT], -1)], -2);
      return { a: exponential(joint, halvings).narrow(-2, 0, n).narrow(-1, n, n) };
    },
});

function exponentialOf(a: Tensor): Tensor {
  if (a.numel === 0) return a.clone();
  return a.isComplex() ? fromLeftColumns(exponentialOf(embedded(a))) : exponential(a, halvingsOf(a.detach()));
}

/**
 * The exponential `Σ aᵏ/k!` of each real or complex matrix of `[…, n, n]`, in the same shape.
 *
 * @example
 * ```ts
 * import { matrixExp } from "stridewise/linalg";
 *
 * const quarterTurn = matrixExp(sw.tensor([[0, -1], [1, 0]]).mul(Math.PI / 2));
 * console.log(quarterTurn.mv(sw.tensor([3, 4])).round().toArray()); // [-4, 3]
 * ```
 * @throws {@link TensorError} if `a` is not square.
 * @category Matrix functions
 */
export const matrixExp: <A extends Tensor>(a: A) => Tensor<Floated<A>> = /* @__PURE__ */ operation({
  name: "matrixExp",
  positional: { a: anySquares },
  fuse: true,
  run: ({ a }) => inFloats([a], exponentialOf),
});
