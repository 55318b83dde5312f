// The LU factorization, as users see it.

import { show } from "../core/errors.js";
import type { Tensor } from "../core/tensor.js";
import { operation } from "../ops/framework/operation.js";
import * as arg from "../ops/framework/parsers.js";
import type { Floated } from "../ops/framework/types.js";
import type { LuFactors } from "./elimination.js";
import { eliminationFor, solveByFactors, swapRows, unpacked } from "./elimination.js";
import { anyMatrices, anySquares, checkSystem, identity, inFloats, offByDefault, onByDefault } from "./operands.js";
import { SINGULAR, substitutionFor } from "./substitution.js";

export type { LuFactors };

const eliminateAny = /* @__PURE__ */ eliminationFor("lu");
const eliminateRegular = /* @__PURE__ */ eliminationFor("luFactor", SINGULAR);
const substitute = /* @__PURE__ */ substitutionFor("luSolve");

/**
 * The factors for which `a = P·L·U`, by partial pivoting. For a real or complex `a` of `[…, m, n]` and `k = min(m, n)`,
 * `P` is an `[…, m, m]` permutation, `L` is `[…, m, k]` with ones on its diagonal, and `U` is `[…, k, n]`. Any rank
 * will do.
 *
 * @example
 * ```ts
 * import { lu } from "stridewise/linalg";
 *
 * const { P, L, U } = lu(sw.tensor([[1, 3], [2, 4]]));
 * console.log(P.toArray(), L.toArray(), U.toArray()); // [[0, 1], [1, 0]] [[1, 0], [0.5, 1]] [[2, 4], [0, 1]]
 * ```
 * @throws {@link TensorError} if `a` has fewer than two dims. The gradient throws if `U` has a zero on its diagonal.
 * @category Factorizations
 */
export const lu: <A extends Tensor>(a: A) => Record<"P" | "L" | "U", Tensor<Floated<A>>> = /* @__PURE__ */ operation({
  name: "lu",
  positional: { a: anyMatrices },
  repeatable: true,
  run: ({ a }) =>
    inFloats([a], (a) => {
      const { LU, pivots } = eliminateAny(a);
      return { P: swapRows(identity(a.size(-2), a), pivots, { reverse: true }), ...unpacked(LU) };
    }),
});

/**
 * The LU factorization of a real or complex `[…, m, n]`, as `LU` of `[…, m, n]` and `pivots` of `[…, min(m, n)]`. With
 * those, {@link luSolve} solves any number of systems.
 *
 * @example
 * ```ts
 * import { luFactor } from "stridewise/linalg";
 *
 * const { LU, pivots } = luFactor(sw.tensor([[1, 3], [2, 4]]));
 * console.log(LU.toArray(), pivots.toArray()); // [[2, 4], [0.5, 1]] [2, 2]
 * ```
 * @throws {@link TensorError} if `a` has fewer than two dims, or is singular.
 * @category Factorizations
 */
export const luFactor: <A extends Tensor>(a: A) => LuFactors<Tensor<Floated<A>>> = /* @__PURE__ */ operation({
  name: "luFactor",
  positional: { a: anyMatrices },
  repeatable: true,
  run: ({ a }) => inFloats([a], eliminateRegular),
});

/**
 * The options of {@link luSolve}.
 * @category Options
 */
export interface LuSolveOptions {
  /** Whether to solve `a·x = b`, as by default, or `x·a = b`. */
  readonly left?: boolean | undefined;
  /** Whether to solve with the conjugate transpose of `a` in its place. */
  readonly adjoint?: boolean | undefined;
}

/**
 * The `x` for which `a·x = b`, from what {@link luFactor} gave for an `a` of `[…, n, n]`. `b` and `x` are `[…, n, k]`,
 * and may be complex.
 *
 * @example
 * ```ts
 * import { luFactor, luSolve } from "stridewise/linalg";
 *
 * const { LU, pivots } = luFactor(sw.tensor([[1, 3], [2, 4]]));
 * console.log(luSolve(LU, pivots, sw.tensor([[7], [10]])).toArray()); // [[1], [2]]
 * ```
 * @throws {@link TensorError} if the shapes do not fit, a pivot names no row, or the factors are singular.
 * @category Solvers
 */
export const luSolve: <A extends Tensor, B extends Tensor>(
  LU: A,
  pivots: Tensor,
  b: B,
  options?: LuSolveOptions,
) => Tensor<Floated<A | B>> = /* @__PURE__ */ operation({
  name: "luSolve",
  positional: { LU: anySquares, pivots: arg.tensor, b: anyMatrices },
  options: { left: onByDefault, adjoint: offByDefault },
  repeatable: true,
  run({ LU, pivots, b, left, adjoint }, call) {
    const shape = LU.shape.slice(0, -1);
    if (pivots.dtype !== "int32" || `${pivots.shape}` !== `${shape}`) {
      call.refuse(`pivots is ${pivots.dtype}${show(pivots.shape)}; give the int32${show(shape)} that luFactor gave`);
    }
    checkSystem(call, LU, b, left);
    return inFloats([LU, b], (LU, b) => {
      const factors = { LU, pivots } as LuFactors;
      return left
        ? solveByFactors(substitute, factors, b, adjoint)
        : solveByFactors(substitute, factors, b.mH, !adjoint).mH;
    });
  },
});
