// Systems whose matrix is triangular.

import type { Tensor } from "../core/tensor.js";
import { operation } from "../ops/framework/operation.js";
import * as arg from "../ops/framework/parsers.js";
import type { Floated } from "../ops/framework/types.js";
import { anyMatrices, anySquares, checkSystem, inFloats, offByDefault, onByDefault } from "./operands.js";
import { substitutionFor } from "./substitution.js";

const substitute = /* @__PURE__ */ substitutionFor("solveTriangular");

/**
 * The options of {@link solveTriangular}.
 * @category Options
 */
export interface TriangularOptions {
  /** Whether to read the upper triangle of `a`, or the lower one. */
  readonly upper: boolean;
  /** Whether to solve `a·x = b`, as by default, or `x·a = b`. */
  readonly left?: boolean | undefined;
  /** Whether to take the diagonal as ones, without reading it. */
  readonly unitriangular?: boolean | undefined;
}

/**
 * The `x` for which `a·x = b`, where `a` is a triangle of `[…, n, n]`, and `b` and `x` are `[…, n, k]`. Either argument
 * may be complex.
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
  positional: { a: anySquares, b: anyMatrices },
  options: { upper: arg.flag, left: onByDefault, unitriangular: offByDefault },
  repeatable: true,
  run({ a, b, upper, left, unitriangular }, call) {
    checkSystem(call, a, b, left);
    return inFloats([a, b], (a, b) =>
      left ? substitute(a, b, { upper, unitriangular }) : substitute(a.mT, b.mT, { upper: !upper, unitriangular }).mT,
    );
  },
});
