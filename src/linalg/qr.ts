// The QR factorization and its gradient.

import type { DType } from "../core/dtypes.js";
import type { Tensor } from "../core/tensor.js";
import type { Implementations, ItemType } from "../extend/declaration.js";
import { defineRoutine } from "../extend/routine.js";
import type { Steps } from "../extend/steps.js";
import { operation } from "../ops/framework/operation.js";
import * as arg from "../ops/framework/parsers.js";
import type { Floated } from "../ops/framework/types.js";
import { cat } from "../ops/index.js";
import { inFloats, matrices } from "./operands.js";
import { leadingGradient, plus } from "./orthogonal/gradients.js";
import { cpuEngine, onHost } from "./orthogonal/host.js";
import type { QrViews } from "./orthogonal/qr.js";
import { factorQr } from "./orthogonal/qr.js";
import { unitOf } from "./orthogonal/scaling.js";
import { wasmEngine } from "./orthogonal/wasm/panel.js";
import { tinyQr } from "./orthogonal/wasm/tiny.js";
import { gpuEngine } from "./orthogonal/webgpu/panel.js";
import { areTiny } from "./panels/gather.js";
import { solveTriangular } from "./triangular.js";

const qrOnCpu = (views: QrViews, steps: Steps): void => factorQr(cpuEngine(steps), views);

const backends: Implementations<unknown, QrViews> = {
  cpu: { run: qrOnCpu },
  wasm: { run: (views, steps) => (areTiny(views.a.shape) ? tinyQr(steps, views) : factorQr(wasmEngine(steps), views)) },
  webgpu: { run: (views, steps) => factorQr(gpuEngine(steps), views) },
};

function factorsOf({ shape, dtype }: ItemType, k: number): Record<"Q" | "R", ItemType> {
  return { Q: { shape: [shape[0], k], dtype }, R: { shape: [k, shape[1]], dtype } };
}

/** The gradient of `q·r`, for a square `r`, from those of its factors. At least one of them is given. */
function tallGradient(q: Tensor, r: Tensor, gradQ: Tensor | undefined, gradR: Tensor | undefined): Tensor {
  const mixed = plus(gradR && r.matmul(gradR.mT), gradQ?.mT.matmul(q).neg());
  const mirrored = mixed.tril().add(mixed.tril({ diagonal: -1 }).mT);
  return solveTriangular(r.mT, plus(gradQ, q.matmul(mirrored)), { upper: false, left: false });
}

const withQ = /* @__PURE__ */ defineRoutine<"a" | "unit", "Q" | "R", { complete: boolean }>({
  name: "qr",
  inputs: { a: 2, unit: 1 },
  options: { complete: false },
  results: ({ a, complete }) => factorsOf(a, complete ? a.shape[0] : Math.min(...a.shape)),
  host: ({ a, unit, Q, R }) => onHost({ a, unit, Q, R }, qrOnCpu),
  backends,
  gradient:
    ({ Q, R }) =>
    (grads) => {
      const n = R.size(-1);
      const k = Math.min(Q.size(-2), n);
      const [q, r] = [Q.narrow(-1, 0, k), R.narrow(-2, 0, k)];
      const [gradQ, gradR] = [grads.Q && leadingGradient(Q, grads.Q, k), grads.R?.narrow(-2, 0, k)];
      if (k === n) return { a: tallGradient(q, r, gradQ, gradR) };
      // The first k columns of a wide matrix decide Q, and the others are Q times the rest of R.
      const [rest, gradRest] = [r.narrow(-1, k, n - k), gradR?.narrow(-1, k, n - k)];
      const throughQ = gradRest ? plus(gradQ, q.matmul(rest.matmul(gradRest.mT))) : gradQ;
      const first = tallGradient(q, r.narrow(-1, 0, k), throughQ, gradR?.narrow(-1, 0, k));
      return { a: gradRest ? cat([first, q.matmul(gradRest)], -1) : first.pad([0, n - k]) };
    },
});

const withoutQ = /* @__PURE__ */ defineRoutine({
  name: "qr",
  inputs: { a: 2, unit: 1 },
  results: ({ a }) => ({ R: factorsOf(a, Math.min(...a.shape)).R }),
  host: ({ a, unit, R }) => onHost({ a, unit, R }, qrOnCpu),
  backends,
});

/**
 * The options of {@link qr}.
 * @category Options
 */
export interface QrOptions {
  /** `"reduced"` by default. With `"complete"`, `Q` is square. With `"r"`, it is not computed, and is empty. */
  readonly mode?: "reduced" | "complete" | "r" | undefined;
}

/**
 * The factors of `a = Q·R`.
 * @category Factorizations
 */
export type QrFactors<D extends DType = DType> = {
  /** `[…, m, k]`, with orthonormal columns. */
  readonly Q: Tensor<D>;
  /** `[…, k, n]`, upper triangular. Its diagonal may have either sign. */
  readonly R: Tensor<D>;
};

/**
 * The QR factorization of a real `[…, m, n]` of any rank: `Q` of `[…, m, k]` and `R` of `[…, k, n]`. `k` is
 * `min(m, n)`, or `m` if the mode is `"complete"`.
 *
 * @example
 * ```ts
 * import { qr } from "stridewise/linalg";
 *
 * const { Q, R } = qr(sw.tensor([[3, 1], [4, 2], [0, 2]]));
 * console.log(Q.shape, R.shape, R.index(0, 0).item()); // [3, 2] [2, 2] -5
 * ```
 * @throws {@link TensorError} if `a` has fewer than two dims. The gradient needs the first `min(m, n)` columns to be
 * independent, and is a fault if `R` has a zero on its diagonal.
 * @category Factorizations
 */
export const qr: <A extends Tensor>(a: A, options?: QrOptions) => QrFactors<Floated<A>> = /* @__PURE__ */ operation({
  name: "qr",
  positional: { a: matrices },
  options: { mode: /* @__PURE__ */ arg.optional(/* @__PURE__ */ arg.oneOf("reduced", "complete", "r"), "reduced") },
  run: ({ a, mode }, call) =>
    inFloats([a], (a): QrFactors => {
      const unit = unitOf(a, [-2]);
      if (mode !== "r") return withQ(a, unit, { complete: mode === "complete" });
      return { Q: call.empty([0], a.dtype), R: (call.tracked ? withQ(a, unit) : withoutQ(a, unit)).R };
    }),
});
