// Eigenvalues and eigenvectors of symmetric matrices, and their gradient.

import type { DType } from "../core/dtypes.js";
import type { Tensor } from "../core/tensor.js";
import type { Implementations, ItemType } from "../extend/declaration.js";
import { defineRoutine } from "../extend/routine.js";
import type { Steps } from "../extend/steps.js";
import type { Fault } from "../kernels/backend.js";
import { operation } from "../ops/framework/operation.js";
import * as arg from "../ops/framework/parsers.js";
import type { Floated } from "../ops/framework/types.js";
import { inFloats, squares } from "./operands.js";
import type { EighViews } from "./orthogonal/eigh.js";
import { factorEigh, tridiagonalizeInSteps } from "./orthogonal/eigh.js";
import { overPairs, plus, skewPart } from "./orthogonal/gradients.js";
import { cpuEngine, onHost } from "./orthogonal/host.js";
import { NO_CONVERGENCE } from "./orthogonal/iteration.js";
import { unitOf } from "./orthogonal/scaling.js";
import { iteratingEngine } from "./orthogonal/wasm/rotations.js";
import { isTiny, tinyEigh } from "./orthogonal/wasm/tiny.js";
import { tridiagonalizeOnWasm } from "./orthogonal/wasm/tridiagonal.js";
import { eighOnGpu, fitsWorkgroup } from "./orthogonal/webgpu/jacobi.js";

const eighOnCpu = (views: EighViews, steps: Steps): Fault => factorEigh(cpuEngine(steps), views, tridiagonalizeInSteps);

const backends: Implementations<{ readonly a: ItemType }, EighViews> = {
  cpu: { run: eighOnCpu },
  wasm: {
    run: (views, steps) =>
      isTiny(views.a)
        ? tinyEigh(steps, views)
        : factorEigh(iteratingEngine(steps), views, (a, q) => tridiagonalizeOnWasm(steps, a, q)),
  },
  webgpu: { accepts: ({ a }) => fitsWorkgroup(a), run: (views, steps) => eighOnGpu(steps, views) },
};

const valuesOf = ({ shape, dtype }: ItemType): ItemType => ({ shape: [shape[0]], dtype });

const withVectors = /* @__PURE__ */ defineRoutine({
  name: "eigh",
  inputs: { a: 2, unit: 0 },
  faults: [NO_CONVERGENCE],
  results: ({ a }) => ({ eigenvalues: valuesOf(a), eigenvectors: a }),
  host: (arrays) => onHost(arrays, eighOnCpu),
  backends,
  gradient:
    ({ eigenvalues, eigenvectors }) =>
    (grads) => {
      const stretch = grads.eigenvalues?.unsqueeze(-2).mul(eigenvectors);
      const turn =
        grads.eigenvectors && overPairs(skewPart(eigenvectors.mT.matmul(grads.eigenvectors)), eigenvalues, -1);
      return { a: plus(stretch, turn && eigenvectors.matmul(turn)).matmul(eigenvectors.mT) };
    },
});

const withoutVectors = /* @__PURE__ */ defineRoutine({
  name: "eigvalsh",
  inputs: { a: 2, unit: 0 },
  faults: [NO_CONVERGENCE],
  results: ({ a }) => ({ eigenvalues: valuesOf(a) }),
  host: (arrays) => onHost(arrays, eighOnCpu),
  backends,
});

/**
 * The options of {@link eigh} and {@link eigvalsh}.
 * @category Options
 */
export interface EighOptions {
  /** Which triangle holds the matrix: the lower, as by default, or the upper. The other is not read. */
  readonly UPLO?: "L" | "U" | undefined;
}

const OPTIONS = { UPLO: /* @__PURE__ */ arg.optional(/* @__PURE__ */ arg.oneOf("L", "U"), "L") };

/** The routines' inputs: the matrix with its cells in the lower triangle, and their unit. */
function inputsFor(a: Tensor, triangle: EighOptions["UPLO"]): [Tensor, Tensor] {
  const lower = triangle === "U" ? a.mT : a;
  return [lower, unitOf(lower.detach().tril(), [-2, -1])];
}

/**
 * The factors of `a = eigenvectors·diag(eigenvalues)·eigenvectorsᵀ`.
 * @category Factorizations
 */
export type EighFactors<D extends DType = DType> = {
  /** `[…, n]`, in ascending order. */
  readonly eigenvalues: Tensor<D>;
  /** `[…, n, n]`, with an eigenvector in each column. They are orthonormal, and each may have either sign. */
  readonly eigenvectors: Tensor<D>;
};

/**
 * The eigenvalues and eigenvectors of the symmetric `[…, n, n]`. A matrix with a cell that is not finite gives NaN. The
 * gradient is symmetric. That through the eigenvectors is not finite where eigenvalues repeat.
 *
 * @example
 * ```ts
 * import { eigh } from "stridewise/linalg";
 *
 * const { eigenvalues, eigenvectors } = eigh(sw.tensor([[2, 1], [1, 2]]));
 * console.log(eigenvalues.toArray(), eigenvectors.index(0, 0).abs().item()); // [1, 3] 0.70…
 * ```
 * @throws {@link TensorError} if `a` is not square.
 * @category Factorizations
 */
export const eigh: <A extends Tensor>(a: A, options?: EighOptions) => EighFactors<Floated<A>> =
  /* @__PURE__ */ operation({
    name: "eigh",
    positional: { a: squares },
    options: OPTIONS,
    run: ({ a, UPLO }) => inFloats([a], (a) => withVectors(...inputsFor(a, UPLO))),
  });

/**
 * The eigenvalues of the symmetric `[…, n, n]`, as `[…, n]` in ascending order. Their gradient is finite also where
 * they repeat.
 *
 * @example
 * ```ts
 * import { eigvalsh } from "stridewise/linalg";
 *
 * console.log(eigvalsh(sw.tensor([[2, 1], [1, 2]])).toArray()); // [1, 3]
 * ```
 * @throws {@link TensorError} if `a` is not square.
 * @category Factorizations
 */
export const eigvalsh: <A extends Tensor>(a: A, options?: EighOptions) => Tensor<Floated<A>> =
  /* @__PURE__ */ operation({
    name: "eigvalsh",
    positional: { a: squares },
    options: OPTIONS,
    run: ({ a, UPLO }, call) =>
      inFloats([a], (a) => (call.tracked ? withVectors : withoutVectors)(...inputsFor(a, UPLO)).eigenvalues),
  });
