// General square systems, and inverses.

import type { Tensor } from "../core/tensor.js";
import { defineRoutine } from "../extend/routine.js";
import { operation } from "../ops/framework/operation.js";
import * as arg from "../ops/framework/parsers.js";
import type { Floated } from "../ops/framework/types.js";
import { typed } from "../ops/framework/widening.js";
import { byRealSystem, embedded, fromBothColumns } from "./complex/embedding.js";
import type { LuFactors } from "./elimination.js";
import { scaledEliminationFor, solveByFactors } from "./elimination.js";
import { invertingFor } from "./inversion.js";
import { anySquares, checkSystem, inFloats, onByDefault } from "./operands.js";
import { areTiny } from "./panels/gather.js";
import { solveTiny } from "./panels/lanes.js";
import { SINGULAR, substitutionFor } from "./substitution.js";

const eliminate = /* @__PURE__ */ scaledEliminationFor("solve", SINGULAR);
const substitute = /* @__PURE__ */ substitutionFor("solve");
const invert = /* @__PURE__ */ invertingFor("inv");

/** Solves by the factors of `scales·a`. It takes `a` only for the gradient, which so uses the same factors. */
const solveFactored = /* @__PURE__ */ defineRoutine({
  name: "solve",
  inputs: { a: 2, b: 2, LU: 2, pivots: 1, scales: 2 },
  options: { transposed: false },
  results: ({ b }) => ({ result: b }),
  decompose({ b, LU, pivots, scales, transposed }) {
    const x = solveByFactors(substitute, { LU, pivots } as LuFactors, transposed ? b : b.mul(scales), transposed);
    return transposed ? x.mul(scales) : x;
  },
  gradient:
    ({ a, LU, pivots, scales, transposed, result }) =>
    (grad, needed): { a: Tensor | false; b: Tensor } => {
      const b = solveFactored(a, grad, LU, pivots, scales, { transposed: !transposed });
      return { a: needed.a && (transposed ? result.matmul(b.mT) : b.matmul(result.mT)).neg(), b };
    },
});

/** Factors `a` apart from `b`, so only once for all the items that share it. */
function solveInSteps(a: Tensor, b: Tensor): Tensor {
  const { LU, pivots, scales } = eliminate(a);
  return solveFactored(a, b, LU, pivots, scales);
}

/** For tiny matrices, whose factors cost less to compute again than to store. */
const solveAtOnce = /* @__PURE__ */ defineRoutine({
  name: "solve",
  inputs: { a: 2, b: 2 },
  faults: [SINGULAR],
  results: ({ b }) => ({ result: b }),
  decompose: ({ a, b }) => solveInSteps(a, b),
  backends: { wasm: { run: ({ a, b, result }, wasm) => solveTiny(wasm, { a, b, result }) } },
  gradient:
    ({ a, result }) =>
    (grad, needed): { a: Tensor | false; b: Tensor } => {
      const b = solveAtOnce(a.mT, grad);
      return { a: needed.a && b.matmul(result.mT).neg(), b };
    },
});

function solveReal(a: Tensor, b: Tensor): Tensor {
  return areTiny(b.shape.slice(-2)) ? solveAtOnce(a, b) : solveInSteps(a, b);
}

/** Several columns of a complex solution may be combined later, as those of an inverse are, so their errors must match. */
function solveColumns(a: Tensor, b: Tensor): Tensor {
  if (!a.isComplex() || b.size(-1) === 1) return byRealSystem(a, b, solveReal);
  return fromBothColumns(solveReal(embedded(a), embedded(typed(b, a.dtype))));
}

/**
 * The options of {@link solve}.
 * @category Options
 */
export interface SolveOptions {
  /** Whether to solve `a·x = b`, as by default, or `x·a = b`. */
  readonly left?: boolean | undefined;
}

/**
 * The `x` for which `a·x = b`, by LU with partial pivoting. `a` is `[…, n, n]`, and `b` and `x` are `[…, n, k]`. Either
 * argument may be complex. A `b` of `[n]`, or with the shape of `a` without its last dim, holds vectors, and `x` then
 * does too.
 *
 * @example
 * ```ts
 * import { solve } from "stridewise/linalg";
 *
 * console.log(solve(sw.tensor([[1, 3], [2, 4]]), sw.tensor([7, 10])).toArray()); // [1, 2]
 * ```
 * @throws {@link TensorError} if the shapes do not fit, or `a` is singular.
 * @category Solvers
 */
export const solve: <A extends Tensor, B extends Tensor>(a: A, b: B, options?: SolveOptions) => Tensor<Floated<A | B>> =
  /* @__PURE__ */ operation({
    name: "solve",
    positional: { a: anySquares, b: arg.anyTensor },
    options: { left: onByDefault },
    repeatable: true,
    run({ a, b, left }, call) {
      const isVector = b.ndim === 1 || `${b.shape}` === `${a.shape.slice(0, -1)}`;
      checkSystem(call, a, b, left && !isVector);
      return inFloats([a, b], (a, b) => {
        const columns = isVector ? b.unsqueeze(-1) : left ? b : b.mT;
        const x = solveColumns(left ? a : a.mT, columns);
        return isVector ? x.squeeze(-1) : left ? x : x.mT;
      });
    },
  });

/**
 * The inverse of each real or complex matrix of `[…, n, n]`, in the same shape. To multiply by it, {@link solve} is
 * quicker and more accurate.
 *
 * @example
 * ```ts
 * import { inv } from "stridewise/linalg";
 *
 * console.log(inv(sw.tensor([[1, 3], [2, 4]])).toArray()); // [[-2, 1.5], [1, -0.5]]
 * ```
 * @throws {@link TensorError} if `a` is not square, or is singular.
 * @category Solvers
 */
export const inv: <A extends Tensor>(a: A) => Tensor<Floated<A>> = /* @__PURE__ */ operation({
  name: "inv",
  positional: { a: anySquares },
  repeatable: true,
  run: ({ a }) => inFloats([a], invert),
});
