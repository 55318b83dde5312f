// Eigenvalues and eigenvectors of symmetric and Hermitian matrices, and their gradient.

import type { DType } from "../core/dtypes.js";
import { planesOf } from "../core/planes.js";
import type { Tensor } from "../core/tensor.js";
import type { Implementations, ItemType } from "../extend/declaration.js";
import type { Steps } from "../extend/steps.js";
import type { Fault } from "../kernels/backend.js";
import { operation } from "../ops/framework/operation.js";
import * as arg from "../ops/framework/parsers.js";
import type { Floated, PartOf } from "../ops/framework/types.js";
import { withRealDiagonal } from "./complex/embedding.js";
import { withRealPeaks } from "./complex/phases.js";
import { defineRealOrComplex } from "./complex/routines.js";
import { anySquares, inFloats } from "./operands.js";
import type { EighViews } from "./orthogonal/eigh.js";
import { factorEigh, tridiagonalizeInSteps } from "./orthogonal/eigh.js";
import { overPairs, plus, skewPart } from "./orthogonal/gradients.js";
import { factorHermitian, tridiagonalizeHermitianInSteps } from "./orthogonal/hermitian.js";
import { cpuEngine, onHost } from "./orthogonal/host.js";
import { NO_CONVERGENCE } from "./orthogonal/iteration.js";
import { unitOf } from "./orthogonal/scaling.js";
import { tridiagonalizeHermitianOnWasm } from "./orthogonal/wasm/hermitian.js";
import { iteratingEngine } from "./orthogonal/wasm/rotations.js";
import { tinyEigh } from "./orthogonal/wasm/tiny.js";
import { tinyHermitian } from "./orthogonal/wasm/tiny-hermitian.js";
import { tridiagonalizeOnWasm } from "./orthogonal/wasm/tridiagonal.js";
import { eighOnGpu, fitsWorkgroup } from "./orthogonal/webgpu/jacobi.js";
import { areTiny } from "./panels/gather.js";

const eighOnCpu = (views: EighViews, steps: Steps): Fault => factorEigh(cpuEngine(steps), views, tridiagonalizeInSteps);

const backends: Implementations<{ readonly a: ItemType }, EighViews> = {
  cpu: { run: eighOnCpu },
  wasm: {
    run: (views, steps) =>
      areTiny(views.a.shape)
        ? tinyEigh(steps, views)
        : factorEigh(iteratingEngine(steps), views, (a, q) => tridiagonalizeOnWasm(steps, a, q)),
  },
  webgpu: { accepts: ({ a }) => fitsWorkgroup(a), run: (views, steps) => eighOnGpu(steps, views) },
};

const hermitianOnCpu = (views: EighViews, steps: Steps): Fault =>
  factorHermitian(cpuEngine(steps), views, (...operands) => tridiagonalizeHermitianInSteps(steps, ...operands));

const hermitianBackends: Implementations<unknown, EighViews> = {
  cpu: { run: hermitianOnCpu },
  wasm: {
    run: (views, steps) =>
      areTiny(views.a.shape)
        ? tinyHermitian(steps, views)
        : factorHermitian(iteratingEngine(steps), views, (...operands) =>
            tridiagonalizeHermitianOnWasm(steps, ...operands),
          ),
  },
};

const valuesOf = ({ shape, dtype }: ItemType): ItemType => ({ shape: [shape[0]], dtype });

const withVectors = /* @__PURE__ */ defineRealOrComplex({
  name: "eigh",
  inputs: { a: 2, unit: 0 },
  complex: { a: 2, eigenvectors: 2 },
  faults: [NO_CONVERGENCE],
  results: ({ a }) => ({ eigenvalues: valuesOf(a), eigenvectors: a }),
  host: (arrays) => onHost(arrays, eighOnCpu),
  backends,
  onPlanes: { host: (arrays) => onHost(arrays, hermitianOnCpu), backends: hermitianBackends },
  gradient:
    ({ eigenvalues, eigenvectors }) =>
    (grads) => {
      const stretch = grads.eigenvalues?.unsqueeze(-2).mul(eigenvectors);
      const turn =
        grads.eigenvectors && overPairs(skewPart(eigenvectors.mH.matmul(grads.eigenvectors)), eigenvalues, -1);
      return { a: plus(stretch, turn && eigenvectors.matmul(turn)).matmul(eigenvectors.mH) };
    },
});

const withoutVectors = /* @__PURE__ */ defineRealOrComplex({
  name: "eigvalsh",
  inputs: { a: 2, unit: 0 },
  complex: { a: 2 },
  faults: [NO_CONVERGENCE],
  results: ({ a }) => ({ eigenvalues: valuesOf(a) }),
  host: (arrays) => onHost(arrays, eighOnCpu),
  backends,
  onPlanes: { host: (arrays) => onHost(arrays, hermitianOnCpu), backends: hermitianBackends },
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
  const lower = triangle === "U" ? a.mH : a;
  const cells = lower.detach();
  return [
    lower,
    cells.isComplex() ? unitOf(planesOf(withRealDiagonal(cells)).tril(), [0, -2, -1]) : unitOf(cells.tril(), [-2, -1]),
  ];
}

/**
 * The factors of `a = eigenvectors·diag(eigenvalues)·eigenvectorsᴴ`.
 * @category Factorizations
 */
export type EighFactors<D extends DType = DType> = {
  /** `[…, n]`, real and in ascending order. */
  readonly eigenvalues: Tensor<PartOf<D>>;
  /**
   * `[…, n, n]`, with an eigenvector in each column. They are orthonormal. A real one may have either sign, and the
   * greatest cell of a complex one is real and positive.
   */
  readonly eigenvectors: Tensor<D>;
};

/**
 * The eigenvalues `[…, n]` and the eigenvectors `[…, n, n]` of the symmetric or Hermitian `[…, n, n]`. A matrix with a
 * cell that is not finite gives NaN. The gradient is symmetric or Hermitian too. That through the eigenvectors is not
 * finite where eigenvalues repeat.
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
    positional: { a: anySquares },
    options: OPTIONS,
    fuse: ({ a }) => a.isComplex(),
    run: ({ a, UPLO }) =>
      inFloats([a], (a) => {
        const { eigenvalues, eigenvectors } = withVectors(...inputsFor(a, UPLO));
        return { eigenvalues, eigenvectors: a.isComplex() ? withRealPeaks(eigenvectors) : eigenvectors };
      }),
  });

/**
 * The real eigenvalues of the symmetric or Hermitian `[…, n, n]`, as `[…, n]` in ascending order. Their gradient is
 * finite also where they repeat.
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
export const eigvalsh: <A extends Tensor>(a: A, options?: EighOptions) => Tensor<PartOf<Floated<A>>> =
  /* @__PURE__ */ operation({
    name: "eigvalsh",
    positional: { a: anySquares },
    options: OPTIONS,
    run: ({ a, UPLO }, call) =>
      inFloats([a], (a) => (call.tracked ? withVectors : withoutVectors)(...inputsFor(a, UPLO)).eigenvalues),
  });
