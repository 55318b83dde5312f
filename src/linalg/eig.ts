// Eigenvalues and eigenvectors of real matrices that need not be symmetric, and their gradient.

import type { ComplexDType } from "../core/dtypes.js";
import type { Tensor } from "../core/tensor.js";
import type { Implementations, ItemType } from "../extend/declaration.js";
import type { Steps } from "../extend/steps.js";
import type { Fault } from "../kernels/backend.js";
import { operation } from "../ops/framework/operation.js";
import type { ComplexOf, Floated } from "../ops/framework/types.js";
import { withRealPeaks } from "./complex/phases.js";
import { defineComplexRoutine } from "./complex/routines.js";
import { invertingFor } from "./inversion.js";
import { diagonalOf, inFloats, squares } from "./operands.js";
import { overPairs, plus } from "./orthogonal/gradients.js";
import { cpuEngine, onHost } from "./orthogonal/host.js";
import { NO_CONVERGENCE } from "./orthogonal/iteration.js";
import { iteratingEngine } from "./orthogonal/wasm/rotations.js";
import type { EigViews } from "./schur/eig.js";
import { factorEig } from "./schur/eig.js";
import { reducingPlainly } from "./schur/hessenberg.js";
import { reducingOnWasm } from "./schur/wasm/hessenberg.js";

/** Up to this side, JavaScript alone is quicker than the launches of `wasm`. */
const LARGEST_PLAIN_SIDE = 48;

const invert = /* @__PURE__ */ invertingFor(
  "eig",
  "the eigenvectors are not independent, so there is no gradient; perturb the matrix, or use eigh if it is symmetric",
);

const eigOnCpu = (views: EigViews, steps: Steps): Fault =>
  factorEig(cpuEngine(steps), views, reducingPlainly(views.a.shape[0]));

const backends: Implementations<unknown, EigViews> = {
  cpu: { run: eigOnCpu },
  wasm: {
    run(views, steps) {
      const [n] = views.a.shape;
      return factorEig(
        iteratingEngine(steps),
        views,
        n > LARGEST_PLAIN_SIDE ? reducingOnWasm(steps) : reducingPlainly(n),
      );
    },
  },
};

const valuesOf = ({ shape, dtype }: ItemType): ItemType => ({ shape: [shape[0]], dtype });

/**
 * What the gradient of the `vectors` is in their own basis. They keep their length, and so cannot move along
 * themselves.
 */
function mixingOf(values: Tensor, vectors: Tensor, grad: Tensor): Tensor {
  const overlaps = vectors.mH.matmul(grad);
  const stretch = vectors.mul(diagonalOf(overlaps).real().unsqueeze(-2));
  return overPairs(overlaps.sub(vectors.mH.matmul(stretch)), values.conj(), -1);
}

const withVectors = /* @__PURE__ */ defineComplexRoutine({
  name: "eig",
  inputs: { a: 2 },
  complex: { eigenvalues: 1, eigenvectors: 2 },
  faults: [NO_CONVERGENCE],
  results: ({ a }) => ({ eigenvalues: valuesOf(a), eigenvectors: a }),
  host: (arrays) => onHost(arrays, eigOnCpu),
  backends,
  gradient:
    ({ eigenvalues, eigenvectors }) =>
    (grads) => {
      const adjoint = eigenvectors.mH;
      const mixed = grads.eigenvectors && mixingOf(eigenvalues, eigenvectors, grads.eigenvectors).matmul(adjoint);
      return {
        a: invert(adjoint)
          .matmul(plus(grads.eigenvalues?.unsqueeze(-1).mul(adjoint), mixed))
          .real(),
      };
    },
});

const withoutVectors = /* @__PURE__ */ defineComplexRoutine({
  name: "eigvals",
  inputs: { a: 2 },
  complex: { eigenvalues: 1 },
  faults: [NO_CONVERGENCE],
  results: ({ a }) => ({ eigenvalues: valuesOf(a) }),
  host: (arrays) => onHost(arrays, eigOnCpu),
  backends,
});

/**
 * The factors of `a·eigenvectors = eigenvectors·diag(eigenvalues)`.
 * @category Factorizations
 */
export type EigFactors<D extends ComplexDType = ComplexDType> = {
  /** `[…, n]`, in no particular order. Conjugates are neighbours, with the positive imaginary part first. */
  readonly eigenvalues: Tensor<D>;
  /** `[…, n, n]`, with an eigenvector in each column. Each has length 1, and its greatest cell is real and positive. */
  readonly eigenvectors: Tensor<D>;
};

/**
 * The eigenvalues `[…, n]` and the eigenvectors `[…, n, n]` of the real `[…, n, n]`. Both are complex, even where all
 * their imaginary parts are 0. For a symmetric matrix, {@link eigh} is quicker and gives orthogonal vectors. A matrix
 * with a cell that is not finite gives NaN.
 *
 * @example
 * ```ts
 * import { eig } from "stridewise/linalg";
 *
 * const { eigenvalues, eigenvectors } = eig(sw.tensor([[3, -2], [2, 3]]));
 * console.log(eigenvalues.toArray()); // [{ re: 3, im: 2 }, { re: 3, im: -2 }]
 * console.log(eigenvectors.shape, eigenvectors.dtype); // [2, 2] complex64
 * ```
 * @throws {@link TensorError} if `a` is complex or not square. The gradient throws if the eigenvectors are not
 * independent.
 * @category Factorizations
 */
export const eig: <A extends Tensor>(a: A) => EigFactors<ComplexOf<Floated<A>>> = /* @__PURE__ */ operation({
  name: "eig",
  positional: { a: squares },
  fuse: true,
  run: ({ a }) =>
    inFloats([a], (a) => {
      const { eigenvalues, eigenvectors } = withVectors(a);
      return { eigenvalues, eigenvectors: withRealPeaks(eigenvectors) };
    }),
});

/**
 * The complex eigenvalues of the real `[…, n, n]`, as `[…, n]` in no particular order.
 *
 * @example
 * ```ts
 * import { eigvals } from "stridewise/linalg";
 *
 * // The roots of x² − 2x + 5 are the eigenvalues of its companion matrix.
 * console.log(eigvals(sw.tensor([[2, -5], [1, 0]])).toArray()); // [{ re: 1, im: 2 }, { re: 1, im: -2 }]
 * ```
 * @throws {@link TensorError} if `a` is complex or not square. The gradient throws if the eigenvectors are not
 * independent.
 * @category Factorizations
 */
export const eigvals: <A extends Tensor>(a: A) => Tensor<ComplexOf<Floated<A>>> = /* @__PURE__ */ operation({
  name: "eigvals",
  positional: { a: squares },
  run: ({ a }, call) => inFloats([a], (a) => (call.tracked ? withVectors : withoutVectors)(a).eigenvalues),
});
