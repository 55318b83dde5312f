// The pseudoinverse, least squares and the rank, all from the singular values above a cutoff.

import type { DType } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import type { Tensor } from "../core/tensor.js";
import { defineFormula } from "../extend/formula.js";
import { defineRoutine } from "../extend/routine.js";
import { select } from "../kernels/expr.js";
import type { Call } from "../ops/framework/call.js";
import { operation } from "../ops/framework/operation.js";
import * as arg from "../ops/framework/parsers.js";
import type { Floated } from "../ops/framework/types.js";
import { sameList } from "../views/shape.js";
import { epsilonOf, inFloats, matrices, offByDefault } from "./operands.js";
import { moderated } from "./orthogonal/scaling.js";
import type { SvdFactors } from "./svd.js";
import { svd, svdvals } from "./svd.js";

/** `x / value`, or 0 for a singular value that was dropped. */
const overKept = /* @__PURE__ */ defineFormula({
  name: "overKept",
  operands: ["x", "value"],
  formula: ({ x, value }) => select(value.eq(0), 0, x.div(value)),
  gradient: {},
});

interface Cutoff {
  readonly atol: Tensor | number;
  readonly rtol: number;
}

/** `values`, with 0 for those that are not above `atol`, and above `rtol` times the greatest. NaN stays. */
function keptOf(values: Tensor, { atol, rtol }: Cutoff): Tensor {
  const all = values.detach();
  const greatest = all.narrow(-1, 0, Math.min(1, all.size(-1)));
  return all.maskedFill(all.le(greatest.mul(rtol).maximum(atol)), 0);
}

/** Sums do not drift, so the rounding errors of a long side stay well below so many epsilons. */
const MOST_COUNTED_SIDE = 1024;

/**
 * The relative cutoff below which rounding errors could have made a singular value of `a`. PyTorch's grows with the long
 * side without bound, and with ten million rows of `float32` it would drop every value.
 */
function defaultRtol(a: Tensor): number {
  const sides = a.shape.slice(-2);
  return epsilonOf(a.dtype) * Math.max(Math.min(...sides), Math.min(Math.max(...sides), MOST_COUNTED_SIDE));
}

/**
 * The SVD of a matrix as the routines here take it, beside the matrix: without gradients, and with its values cut off.
 */
function cutOff({ U, S, Vh }: SvdFactors, cutoff: Cutoff): [U: Tensor, kept: Tensor, Vh: Tensor] {
  return [U.detach(), keptOf(S, cutoff), Vh.detach()];
}

// The two gradients are Golub and Pereyra's, for a constant rank. Those of the factors would fail where values repeat.

const pseudoinverse = /* @__PURE__ */ defineRoutine({
  name: "pinv",
  inputs: { a: 2, U: 2, kept: 1, Vh: 2 },
  results: ({
    a: {
      shape: [m, n],
      dtype,
    },
  }) => ({ result: { shape: [n, m], dtype } }),
  decompose: ({ U, kept, Vh }) => overKept(Vh, kept.unsqueeze(-1)).mT.matmul(U.mT),
  gradient:
    ({ a, result }) =>
    (grad) => {
      // Transposed if need be, so that no product on the way is larger than the matrix.
      const isWide = a.size(-2) < a.size(-1);
      const [tall, p, g] = isWide ? [a.mT, result.mT, grad.mT] : [a, result, grad];
      const mixed = g.matmul(p.mT);
      const outsideColumns = g.mT.sub(tall.matmul(mixed.mT)).matmul(p.matmul(p.mT));
      const outsideRows = mixed.mT.sub(mixed.mT.matmul(p.matmul(tall)));
      const total = outsideColumns.add(p.mT.matmul(outsideRows.sub(mixed)));
      return { a: isWide ? total.mT : total };
    },
});

/** `pinv(a)·b`. Applying the factors in turn is backward stable, as a product with the pseudoinverse is not. */
const leastNorm = /* @__PURE__ */ defineRoutine({
  name: "lstsq",
  inputs: { a: 2, b: 2, U: 2, kept: 1, Vh: 2 },
  results: ({ a, b }) => ({ result: { shape: [a.shape[1], b.shape[1]], dtype: a.dtype } }),
  decompose: ({ b, U, kept, Vh }) => Vh.mT.matmul(overKept(U.mT.matmul(b), kept.unsqueeze(-1))),
  gradient:
    ({ a, b, U, kept, Vh, result: x }) =>
    (grad, needed): { a: Tensor | false; b: Tensor } => {
      const solveTransposed = (y: Tensor): Tensor => leastNorm(a.mT, y, Vh.mT, kept, U.mT);
      const gradB = solveTransposed(grad);
      if (!needed.a) return { a: false, b: gradB };
      const outsideColumns = b.sub(a.matmul(x)).matmul(leastNorm(a, gradB, U, kept, Vh).mT);
      const outsideRows = solveTransposed(x).matmul(grad.sub(a.mT.matmul(gradB)).mT);
      return { a: outsideColumns.add(outsideRows).sub(gradB.matmul(x.mT)), b: gradB };
    },
});

/**
 * The options of {@link pinv} and {@link matrixRank}. A singular value counts as 0 unless it is above both `atol` and
 * `rtol` times the greatest.
 * @category Options
 */
export interface RankOptions {
  /** 0 by default. */
  readonly atol?: number | undefined;
  /**
   * By default the dtype's epsilon times `max(m, n)`, where the longer side counts as 1,024 at most. It is 0 by default
   * if `atol` is above 0.
   */
  readonly rtol?: number | undefined;
  /** Whether the matrix is symmetric, and only its lower triangle is read. */
  readonly hermitian?: boolean | undefined;
}

const tolerance = /* @__PURE__ */ arg.optional(
  /* @__PURE__ */ arg.parser<number>("a number of at least 0", (value) => typeof value === "number" && value >= 0),
);
const RANK_OPTIONS = { atol: tolerance, rtol: tolerance, hermitian: offByDefault };

/** The matrix that `options` mean, {@link moderated}, and the cutoff for that. */
function problemOf(a: Tensor, options: RankOptions, call: Call): { matrix: Tensor; scale: Tensor; cutoff: Cutoff } {
  const { atol = 0, rtol = atol > 0 ? 0 : defaultRtol(a), hermitian } = options;
  if (hermitian && a.size(-2) !== a.size(-1)) {
    call.refuse(`a has shape ${show(a.shape)}; give a square matrix, or leave out hermitian`);
  }
  const { matrix, scale } = moderated(hermitian ? a.tril().add(a.tril({ diagonal: -1 }).mT) : a);
  return { matrix, scale, cutoff: { atol: atol && scale.squeeze(-1).reciprocal().mul(atol), rtol } };
}

/**
 * The Moore-Penrose pseudoinverse of `[…, m, n]`, as `[…, n, m]`, for any rank. To apply it, {@link lstsq} is more
 * accurate. The gradient is that among the matrices of the same rank.
 *
 * @example
 * ```ts
 * import { pinv } from "stridewise/linalg";
 *
 * console.log(pinv(sw.tensor([[2, 0, 0], [0, 0, 0]])).toArray()); // [[0.5, 0], [0, 0], [0, 0]]
 * ```
 * @throws {@link TensorError} if `a` has fewer than two dims, or a tolerance is negative.
 * @category Solvers
 */
export const pinv: <A extends Tensor>(a: A, options?: RankOptions) => Tensor<Floated<A>> = /* @__PURE__ */ operation({
  name: "pinv",
  positional: { a: matrices },
  options: RANK_OPTIONS,
  run: (args, call) =>
    inFloats([args.a], (given) => {
      const { matrix, scale, cutoff } = problemOf(given, args, call);
      return pseudoinverse(matrix, ...cutOff(svd(matrix.detach(), { fullMatrices: false }), cutoff)).div(scale);
    }),
});

/** Whether a singular value was kept. No integer can stand for a NaN. */
const counts = /* @__PURE__ */ defineFormula({
  name: "matrixRank",
  operands: ["value"],
  compares: true,
  faults: ["the matrix has a cell that is NaN or infinite, and so has no rank; replace that cell"],
  formula: ({ value }) => value.gt(0).guard(value.eq(value)),
  gradient: {},
});

/**
 * How many singular values of `[…, m, n]` are above the cutoff, as `[…]`.
 *
 * @example
 * ```ts
 * import { matrixRank } from "stridewise/linalg";
 *
 * console.log(matrixRank(sw.tensor([[1, 2], [2, 4]])).item()); // 1
 * ```
 * @throws {@link TensorError} if `a` has fewer than two dims or a cell that is not finite, or a tolerance is negative.
 * @category Norms
 */
export const matrixRank: (a: Tensor, options?: RankOptions) => Tensor<"int64"> = /* @__PURE__ */ operation({
  name: "matrixRank",
  positional: { a: matrices },
  options: RANK_OPTIONS,
  run: (args, call) =>
    inFloats([args.a.detach()], (given) => {
      const { matrix, cutoff } = problemOf(given, args, call);
      return counts(keptOf(svdvals(matrix), cutoff)).sum(-1);
    }),
});

/**
 * The options of {@link lstsq}.
 * @category Options
 */
export interface LstsqOptions {
  /** Singular values up to this times the greatest count as 0. Its default is that of {@link RankOptions.rtol}. */
  readonly rcond?: number | undefined;
}

/**
 * What {@link lstsq} finds.
 * @category Solvers
 */
export type LeastSquares<D extends DType = DType> = {
  /** `[…, n, k]`, or `[…, n]` for vectors. */
  readonly solution: Tensor<D>;
  /** `[…, k]`, or `[…, 1]` for vectors: the sum of the squares of each column of `a·solution − b`. */
  readonly residuals: Tensor<D>;
  /** For each matrix of `a`, how many singular values were kept. */
  readonly rank: Tensor<"int64">;
  /** Those of `a`, in descending order. */
  readonly singularValues: Tensor<D>;
};

/**
 * The `x` that minimizes `‖a·x − b‖`, and among those the one of least norm. `a` is `[…, m, n]`, of any rank. `b` is
 * `[…, m, k]`, or vectors: `[m]`, or the shape of `a` without its last dim.
 *
 * @example
 * ```ts
 * import { lstsq } from "stridewise/linalg";
 *
 * const design = sw.tensor([[1, 0], [1, 1], [1, 2]]);
 * const { solution, rank } = lstsq(design, sw.tensor([1, 3, 5]));
 * console.log(solution.round().toArray(), rank.item()); // [1, 2] 2
 * ```
 * @throws {@link TensorError} if the shapes do not fit, or `rcond` is negative.
 * @category Solvers
 */
export const lstsq: <A extends Tensor, B extends Tensor>(
  a: A,
  b: B,
  options?: LstsqOptions,
) => LeastSquares<Floated<A | B>> = /* @__PURE__ */ operation({
  name: "lstsq",
  positional: { a: matrices, b: arg.tensor },
  options: { rcond: tolerance },
  run({ a, b, rcond }, call) {
    const areVectors = b.ndim === 1 || sameList(b.shape, a.shape.slice(0, -1));
    if (b.shape.at(areVectors ? -1 : -2) !== a.size(-2)) {
      call.refuse(`a is ${show(a.shape)} and b is ${show(b.shape)}; give b ${a.size(-2)} rows`);
    }
    return inFloats([a, areVectors ? b.unsqueeze(-1) : b], (a, b) => {
      const [left, right] = [a, b].map(moderated);
      const factors = svd(left.matrix, { fullMatrices: false });
      const [U, kept, Vh] = cutOff(factors, { atol: 0, rtol: rcond ?? defaultRtol(a) });
      const x = leastNorm(left.matrix, right.matrix, U, kept, Vh).mul(right.scale.div(left.scale));
      return {
        solution: areVectors ? x.squeeze(-1) : x,
        residuals: a.matmul(x).sub(b).square().sum(-2),
        rank: kept.ne(0).sum(-1),
        singularValues: factors.S.mul(left.scale.squeeze(-1)),
      };
    });
  },
});
