// A complex matrix acts as a real one of twice its sides, with the block `[[re, −im], [im, re]]` for each cell. Sums,
// products and inverses carry over, and so do triangles with a real diagonal. So the real solvers serve complex
// matrices on every backend, with their scaling, their faults and their gradients.

import { planesOf } from "../../core/planes.js";
import type { Tensor } from "../../core/tensor.js";
import { cat, complex, eye, stack } from "../../index.js";
import { withPlanes } from "./routines.js";

/** The real `[…, 2m, 2n]` for the complex `[…, m, n]`. */
export function embedded(z: Tensor): Tensor {
  const [re, im] = planesOf(z).unbind();
  return stack([stack([re, im.neg()], -1), stack([im, re], -1)], -3).reshape([
    ...z.shape.slice(0, -2),
    2 * z.size(-2),
    2 * z.size(-1),
  ]);
}

/** The left columns of the blocks of {@link embedded}, as `[…, 2m, n]`. They can stand for a right-hand side. */
function stacked(z: Tensor): Tensor {
  return withPlanes(z, 1).flatten(-3, -2);
}

/** The even rows of `x`, and the odd ones. */
function rowPairsOf(x: Tensor): [Tensor, Tensor] {
  return [x.slice("...", "::2", ":"), x.slice("...", "1::2", ":")];
}

/** The complex matrix whose {@link embedded} is `x`, as the left columns of its blocks have it. */
export function fromLeftColumns(x: Tensor): Tensor {
  return complex(...rowPairsOf(x.slice("...", "::2")));
}

/**
 * The complex matrix whose {@link embedded} is nearest to `x`. Real elimination rounds the cells of a block apart, and
 * the mean of its two columns keeps only the errors that complex elimination would make. Without that, `a⁻¹·a` would be
 * off by the square of the condition number.
 */
export function fromBothColumns(x: Tensor): Tensor {
  // Halving comes first, so that no sum overflows.
  const half = x.mul(0.5);
  const [[re, im], [minusIm, sameRe]] = ["::2", "1::2"].map((columns) => rowPairsOf(half.slice("...", columns)));
  return complex(re.add(sameRe), im.sub(minusIm));
}

/** The square `z` without the imaginary parts of its diagonal. */
export function withRealDiagonal(z: Tensor): Tensor {
  const [re, im] = planesOf(z).unbind();
  return complex(re, im.maskedFill(eye(z.size(-1), { dtype: "bool", backend: z.backend }), 0));
}

/** The `x` of `a·x = b`, where either may be complex, by what solves real systems. */
export function byRealSystem(a: Tensor, b: Tensor, solve: (a: Tensor, b: Tensor) => Tensor): Tensor {
  if (a.isComplex()) return complex(...rowPairsOf(solve(embedded(a), stacked(b))));
  if (!b.isComplex()) return solve(a, b);
  const [x, k] = [solve(a, cat(planesOf(b).unbind(), -1)), b.size(-1)];
  return complex(x.narrow(-1, 0, k), x.narrow(-1, k, k));
}
