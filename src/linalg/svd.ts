// The singular value decomposition and its gradient.

import type { DType } from "../core/dtypes.js";
import type { Tensor } from "../core/tensor.js";
import type { Implementations, ItemType } from "../extend/declaration.js";
import { defineRoutine } from "../extend/routine.js";
import type { Steps } from "../extend/steps.js";
import type { Fault } from "../kernels/backend.js";
import { operation } from "../ops/framework/operation.js";
import type { Floated } from "../ops/framework/types.js";
import { inFloats, matrices, onByDefault } from "./operands.js";
import { leadingGradient, overPairs, plus, skewPart } from "./orthogonal/gradients.js";
import { cpuEngine, onHost } from "./orthogonal/host.js";
import { NO_CONVERGENCE } from "./orthogonal/iteration.js";
import { unitOf } from "./orthogonal/scaling.js";
import type { SvdViews } from "./orthogonal/svd.js";
import { bidiagonalizeInSteps, factorSvdByIteration } from "./orthogonal/svd.js";
import { bidiagonalizeOnWasm } from "./orthogonal/wasm/bidiagonal.js";
import { iteratingEngine } from "./orthogonal/wasm/rotations.js";
import { tinySvd } from "./orthogonal/wasm/tiny.js";
import { fitsWorkgroup, svdOnGpu } from "./orthogonal/webgpu/jacobi.js";
import { areTiny } from "./panels/gather.js";

const svdOnCpu = (views: SvdViews, steps: Steps): Fault =>
  factorSvdByIteration(cpuEngine(steps), views, bidiagonalizeInSteps);

const backends: Implementations<{ readonly a: ItemType }, SvdViews> = {
  cpu: { run: svdOnCpu },
  wasm: {
    run: (views, steps) =>
      areTiny(views.a.shape)
        ? tinySvd(steps, views)
        : factorSvdByIteration(iteratingEngine(steps), views, (...operands) => bidiagonalizeOnWasm(steps, ...operands)),
  },
  webgpu: { accepts: ({ a }) => fitsWorkgroup(a), run: (views, steps) => svdOnGpu(steps, views) },
};

function factorsOf({ shape, dtype }: ItemType, full: boolean): Record<"U" | "S" | "Vh", ItemType> {
  const [[m, n], k] = [shape, Math.min(...shape)];
  return { U: { shape: [m, full ? m : k], dtype }, S: { shape: [k], dtype }, Vh: { shape: [full ? n : k, n], dtype } };
}

/** What the gradient of the singular vectors `own` adds to that of `own·diag(values)·otherᵀ`. */
function vectorsGradient(own: Tensor, values: Tensor, other: Tensor, given: Tensor): Tensor {
  const k = values.size(-1);
  const [basis, grad] = [own.narrow(-1, 0, k), leadingGradient(own, given, k)];
  const inside = basis.mT.matmul(grad);
  const skew = skewPart(inside);
  // 2·s[j] / (s[j]² − s[i]²) in partial fractions, whose terms cannot overflow.
  const turn = basis.matmul(overPairs(skew, values, -1).add(overPairs(skew, values, 1)));
  const outside = own.size(-2) > k ? grad.sub(basis.matmul(inside)).div(values.unsqueeze(-2)) : undefined;
  return plus(turn, outside).matmul(other.narrow(-1, 0, k).mT);
}

const withVectors = /* @__PURE__ */ defineRoutine<"a" | "unit", "U" | "S" | "Vh", { full: boolean }>({
  name: "svd",
  inputs: { a: 2, unit: 0 },
  options: { full: false },
  faults: [NO_CONVERGENCE],
  results: ({ a, full }) => factorsOf(a, full),
  host: ({ a, unit, U, S, Vh }) => onHost({ a, unit, U, S, Vh }, svdOnCpu),
  backends,
  gradient:
    ({ U, S, Vh }) =>
    (grads) => ({
      a: plus(
        grads.S?.unsqueeze(-2)
          .mul(U.narrow(-1, 0, S.size(-1)))
          .matmul(Vh.narrow(-2, 0, S.size(-1))),
        grads.U && vectorsGradient(U, S, Vh.mT, grads.U),
        grads.Vh && vectorsGradient(Vh.mT, S, U, grads.Vh.mT).mT,
      ),
    }),
});

const withoutVectors = /* @__PURE__ */ defineRoutine({
  name: "svdvals",
  inputs: { a: 2, unit: 0 },
  faults: [NO_CONVERGENCE],
  results: ({ a }) => ({ S: factorsOf(a, false).S }),
  host: (arrays) => onHost(arrays, svdOnCpu),
  backends,
});

/**
 * The options of {@link svd}.
 * @category Options
 */
export interface SvdOptions {
  /** Whether `U` and `Vh` are square, as by default. Otherwise they have only the `k` vectors that `S` scales. */
  readonly fullMatrices?: boolean | undefined;
}

/**
 * The factors of `a = U·diag(S)·Vh`, where `k` is `min(m, n)`. A pair of singular vectors may have either sign.
 * @category Factorizations
 */
export type SvdFactors<D extends DType = DType> = {
  /** `[…, m, m]` or `[…, m, k]`, with orthonormal columns. */
  readonly U: Tensor<D>;
  /** `[…, k]`, in descending order. */
  readonly S: Tensor<D>;
  /** `[…, n, n]` or `[…, k, n]`, with orthonormal rows. */
  readonly Vh: Tensor<D>;
};

/**
 * The singular value decomposition of a real `[…, m, n]`: `U` of `[…, m, m]`, `S` of `[…, min(m, n)]` and `Vh` of
 * `[…, n, n]`. A matrix with a cell that is not finite gives NaN. The gradient through `U` and `Vh` is not finite where
 * singular values repeat, or where one of a matrix that is not square is 0.
 *
 * @example
 * ```ts
 * import { svd } from "stridewise/linalg";
 *
 * const { U, S, Vh } = svd(sw.tensor([[0, 2], [3, 0], [0, 0]]), { fullMatrices: false });
 * console.log(U.shape, S.toArray(), Vh.shape); // [3, 2] [3, 2] [2, 2]
 * ```
 * @throws {@link TensorError} if `a` has fewer than two dims.
 * @category Factorizations
 */
export const svd: <A extends Tensor>(a: A, options?: SvdOptions) => SvdFactors<Floated<A>> = /* @__PURE__ */ operation({
  name: "svd",
  positional: { a: matrices },
  options: { fullMatrices: onByDefault },
  run: ({ a, fullMatrices }) => inFloats([a], (a) => withVectors(a, unitOf(a, [-2, -1]), { full: fullMatrices })),
});

/**
 * The singular values of `[…, m, n]`, as `[…, min(m, n)]` in descending order. Their gradient is finite also where they
 * repeat.
 *
 * @example
 * ```ts
 * import { svdvals } from "stridewise/linalg";
 *
 * console.log(svdvals(sw.tensor([[0, 2], [3, 0]])).toArray()); // [3, 2]
 * ```
 * @throws {@link TensorError} if `a` has fewer than two dims.
 * @category Factorizations
 */
export const svdvals: <A extends Tensor>(a: A) => Tensor<Floated<A>> = /* @__PURE__ */ operation({
  name: "svdvals",
  positional: { a: matrices },
  run: ({ a }, call) => inFloats([a], (a) => (call.tracked ? withVectors : withoutVectors)(a, unitOf(a, [-2, -1])).S),
});
