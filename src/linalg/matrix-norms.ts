// Norms of matrices, and condition numbers.

import { show } from "../core/errors.js";
import type { Tensor } from "../core/tensor.js";
import { operation } from "../ops/framework/operation.js";
import * as arg from "../ops/framework/parsers.js";
import type { Floated, PartOf } from "../ops/framework/types.js";
import { resolveDims } from "../views/shape.js";
import { pinv } from "./least-squares.js";
import { anyMatrices, inFloats, matrices, offByDefault } from "./operands.js";
import { moderated } from "./orthogonal/scaling.js";
import { svdvals } from "./svd.js";

/**
 * A norm of matrices. `"fro"` is the root of the sum of squares, and `"nuc"` the sum of the singular values. 2 is the
 * greatest singular value, 1 the greatest sum of a column's magnitudes, and `Infinity` that of a row's. The negatives
 * of those three take the least instead.
 * @category Options
 */
export type MatrixOrder = "fro" | "nuc" | number;

const order = /* @__PURE__ */ arg.parser<MatrixOrder>('"fro", "nuc", ±1, ±2 or ±Infinity', (value) =>
  typeof value === "number" ? [1, 2, Infinity].includes(Math.abs(value)) : value === "fro" || value === "nuc",
);

/** The norm over the last two dims. */
function normOf(a: Tensor, ord: MatrixOrder): Tensor {
  if (ord === "fro") return a.norm([-2, -1]);
  if (ord === "nuc") return svdvals(a).sum(-1);
  const sizes = Math.abs(ord) === 2 ? svdvals(a) : a.norm(Math.abs(ord) === 1 ? -2 : -1, { ord: 1 });
  return ord < 0 ? sizes.amin(-1) : sizes.size(-1) === 0 ? sizes.sum(-1) : sizes.amax(-1);
}

/**
 * The options of {@link matrixNorm}.
 * @category Options
 */
export interface MatrixNormOptions {
  /** `"fro"` by default. */
  readonly ord?: MatrixOrder | undefined;
  /** Whether the two dims stay, with size 1. */
  readonly keepdim?: boolean | undefined;
}

/**
 * The norms of the matrices whose rows and columns lie along the two dims of `dim`, by default the last two:
 * `[…, m, n]` gives `[…]`. A complex matrix takes the orders `"fro"`, ±1 and ±`Infinity`.
 *
 * @example
 * ```ts
 * import { matrixNorm } from "stridewise/linalg";
 *
 * const a = sw.tensor([[0, 3], [-4, 0]]);
 * console.log(matrixNorm(a).item(), matrixNorm(a, { ord: 2 }).item(), matrixNorm(a, { ord: "nuc" }).item()); // 5 4 7
 * ```
 * @throws {@link TensorError} if `dim` is not two different dims, `ord` is no order of a matrix norm, or it asks for
 * the least of no values.
 * @category Norms
 */
export const matrixNorm: {
  <A extends Tensor>(a: A, dim?: readonly [number, number], options?: MatrixNormOptions): Tensor<PartOf<Floated<A>>>;
  <A extends Tensor>(a: A, options: MatrixNormOptions): Tensor<PartOf<Floated<A>>>;
} = /* @__PURE__ */ operation({
  name: "matrixNorm",
  positional: { a: anyMatrices, dim: /* @__PURE__ */ arg.optional(arg.integers, [-2, -1]) },
  options: { ord: /* @__PURE__ */ arg.optional(order, "fro"), keepdim: offByDefault },
  run({ a, dim, ord, keepdim }, call) {
    if (dim.length !== 2) call.refuse(`dim is ${show(dim)}; give two dims, for the rows and the columns`);
    if (a.isComplex() && (ord === "nuc" || ord === 2 || ord === -2)) {
      call.refuse(`ord ${show(ord)} needs the SVD, which takes no complex matrix; give "fro", ±1 or ±Infinity`);
    }
    const dims = resolveDims(call.op, dim, a.shape);
    const norms = inFloats([a.movedim(dim, [-2, -1])], (a) => normOf(a, ord));
    return keepdim ? norms.reshape(a.shape.map((size, d) => (dims.includes(d) ? 1 : size))) : norms;
  },
});

/** `‖a‖·‖a⁻¹‖` for an `a` with cells, and perhaps anything if its least singular value is 0. */
function conditionOf(a: Tensor, values: Tensor, p: MatrixOrder): Tensor {
  const [greatest, least] = [values.select(-1, 0), values.select(-1, -1)];
  if (p === 2) return greatest.div(least);
  if (p === -2) return least.div(greatest);
  if (typeof p === "number") return normOf(a, p).mul(normOf(pinv(a, { rtol: 0 }), p));
  const ord = p === "fro" ? 2 : 1;
  return values.norm(-1, { ord }).mul(values.reciprocal().norm(-1, { ord }));
}

/**
 * The options of {@link cond}.
 * @category Options
 */
export interface CondOptions {
  /** The norm; 2 by default. */
  readonly p?: MatrixOrder | undefined;
}

/**
 * The condition number `‖a‖·‖a⁻¹‖` of `[…, n, n]`, as `[…]`. For ±2 it is a ratio of singular values, and `a` need not
 * be square. A singular matrix gives `Infinity`, or 0 for −2, unless rounding errors hide that.
 *
 * @example
 * ```ts
 * import { cond } from "stridewise/linalg";
 *
 * console.log(cond(sw.tensor([[0, 8], [2, 0]])).item()); // 4
 * ```
 * @throws {@link TensorError} if `p` is no order of a matrix norm, or needs a square matrix and `a` is not.
 * @category Norms
 */
export const cond: <A extends Tensor>(a: A, options?: CondOptions) => Tensor<Floated<A>> = /* @__PURE__ */ operation({
  name: "cond",
  positional: { a: matrices },
  options: { p: /* @__PURE__ */ arg.optional(order, 2) },
  run({ a, p }, call) {
    if (p !== 2 && p !== -2 && a.size(-2) !== a.size(-1)) {
      call.refuse(`a has shape ${show(a.shape)}; give a square matrix, or a p of 2 or -2`);
    }
    return inFloats([a], (given) => {
      const { matrix } = moderated(given);
      const values = svdvals(matrix);
      if (values.size(-1) === 0) return values.sum(-1);
      return conditionOf(matrix, values, p).maskedFill(values.select(-1, -1).eq(0), p === -2 ? 0 : Infinity);
    });
  },
});
