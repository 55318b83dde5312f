// Gaussian elimination with partial pivoting, and solving with its factors.

import { planesOf } from "../core/planes.js";
import type { Tensor } from "../core/tensor.js";
import { defineFormula } from "../extend/formula.js";
import { defineRoutine } from "../extend/routine.js";
import type { View } from "../extend/view.js";
import { cat } from "../index.js";
import { defineRealOrComplex, withoutPlanes, withPlanes } from "./complex/routines.js";
import { identity } from "./operands.js";
import { onPanels } from "./panels/backends.js";
import { Blocked } from "./panels/blocked.js";
import { complexLu } from "./panels/complex.js";
import { areTiny } from "./panels/gather.js";
import { complexLuOnHost, luOnHost, swapHostRows } from "./panels/host.js";
import { luTiny } from "./panels/lanes.js";
import { rowScaleOf } from "./panels/scaling.js";
import { scaleInPlace, WASM_PANELS } from "./panels/wasm.js";
import type { Substitution } from "./substitution.js";
import { substitutionFor } from "./substitution.js";

/**
 * An LU factorization, packed as LAPACK and PyTorch have it.
 * @category Factorizations
 */
export type LuFactors<T extends Tensor = Tensor> = {
  /** `[…, m, n]`: U on and above the diagonal, and L below it. The diagonal of L is all ones. */
  readonly LU: T;
  /** `[…, min(m, n)]`: in turn, each row was swapped with the row of this number. They count from 1. */
  readonly pivots: Tensor<"int32">;
};

type SwapArgs = Record<"x" | "pivots" | "result", View> & { reverse: boolean };

const swapRealRows = /* @__PURE__ */ defineRoutine({
  name: "luSolve",
  inputs: { x: 2, pivots: 1 },
  options: { reverse: false },
  faults: ["a pivot names no row; give those of luFactor, which count from 1"],
  results: ({ x }) => ({ result: x }),
  host({ x, pivots, result, reverse }) {
    const [[m, n], order] = [x.shape, [...pivots.data.keys()]];
    result.data.set(x.data);
    for (const i of reverse ? order.reverse() : order) {
      if (pivots.data[i] < 1 || pivots.data[i] > m) return 1;
      swapHostRows(result.data as Float64Array, n, i, pivots.data[i] - 1);
    }
  },
  backends: /* @__PURE__ */ onPanels<SwapArgs>(({ x, pivots, result, reverse }, { steps, panels }) => {
    steps.copy(result, x);
    panels.swapRows(steps, result, pivots, { reverse });
  }),
  gradient:
    ({ pivots, reverse }) =>
    (grad): { x: Tensor } => ({ x: swapRows(grad, pivots, { reverse: !reverse }) }),
});

/** `Pᵀ·x`, or in `reverse`, `P·x`. */
export function swapRows(x: Tensor, pivots: Tensor, options: { reverse?: boolean } = {}): Tensor {
  if (!x.isComplex()) return swapRealRows(x, pivots, options);
  return withoutPlanes(swapRealRows(withPlanes(x, 2), pivots.unsqueeze(-2), options), 2).contiguous();
}

/** L and U of packed factors. */
export function unpacked(LU: Tensor): { L: Tensor; U: Tensor } {
  const [m, n] = LU.shape.slice(-2);
  const k = Math.min(m, n);
  return {
    L: LU.narrow(-1, 0, k)
      .tril({ diagonal: -1 })
      .add(identity(m, LU, k)),
    U: LU.narrow(-2, 0, k).triu(),
  };
}

/** The gradient of `Pᵀ·a`, from that of its packed factors. */
function pullBack(substitute: Substitution, LU: Tensor, grad: Tensor): Tensor {
  const [m, n] = LU.shape.slice(-2);
  const [k, longer] = [Math.min(m, n), m > n ? -2 : -1];
  const [[square, rest], [gradOfSquare, gradOfRest]] = [LU, grad].map((x) => [
    x.narrow(longer, 0, k),
    x.narrow(longer, k, Math.abs(m - n)),
  ]);
  const overL = (x: Tensor): Tensor => substitute(square.mH, x, { upper: true, unitriangular: true });
  const overU = (x: Tensor): Tensor => substitute(square, x.mH, { upper: true }).mH;
  const { L, U } = unpacked(square);
  const ofSquare = (grad: Tensor): Tensor => {
    const below = L.mH.matmul(grad.tril({ diagonal: -1 })).tril({ diagonal: -1 });
    return overU(overL(below.add(grad.triu().matmul(U.mH).triu())));
  };
  if (m === n) return ofSquare(grad);
  // What lies beyond the square comes from a substitution with one of its factors.
  const ofRest = m > n ? overU(gradOfRest) : overL(gradOfRest);
  const share = m > n ? rest.mH.matmul(ofRest).triu() : ofRest.matmul(rest.mH).tril({ diagonal: -1 });
  return cat([ofSquare(gradOfSquare.sub(share)), ofRest], longer);
}

/**
 * The factorization for the function of this `name`. A singular matrix raises the `fault`, or without one leaves a zero
 * in U.
 */
export function eliminationFor(name: string, fault?: string): (a: Tensor) => LuFactors {
  const [substitute, refusesSingular] = [substitutionFor(name), fault !== undefined];
  return defineRealOrComplex<"a", keyof LuFactors>({
    name,
    inputs: { a: 2 },
    complex: { a: 2, LU: 2 },
    faults: fault === undefined ? undefined : [fault],
    results: ({ a }) => ({ LU: a, pivots: { shape: [Math.min(...a.shape)], dtype: "int32" } }),
    host: (arrays) => luOnHost(arrays, refusesSingular),
    backends: onPanels(
      ({ a, LU, pivots }, blocked) => {
        blocked.steps.copy(LU, a);
        blocked.lu(LU, pivots, refusesSingular);
      },
      ({ a, LU, pivots }, wasm) => {
        if (!areTiny(a.shape)) return false;
        luTiny(wasm, { a, LU, pivots }, a.shape[1], refusesSingular);
        return true;
      },
    ),
    onPlanes: {
      host: (arrays) => complexLuOnHost(arrays, refusesSingular),
      backends: { wasm: { run: (views, wasm) => complexLu(wasm, views, refusesSingular) } },
    },
    gradient:
      ({ LU, pivots }) =>
      (grads) => ({ a: swapRows(pullBack(substitute, LU, grads.LU as Tensor), pivots, { reverse: true }) }),
  }) as (a: Tensor) => LuFactors;
}

/** `a⁻¹·b`, or if `adjoint`, `a⁻ᴴ·b`. `areLower` promises that `b` is then lower triangular. */
export function solveByFactors(
  substitute: Substitution,
  { LU, pivots }: LuFactors,
  b: Tensor,
  adjoint: boolean,
  areLower = false,
): Tensor {
  if (!adjoint) return substitute(LU, substitute(LU, swapRows(b, pivots), { unitriangular: true }), { upper: true });
  const x = substitute(LU.mH, substitute(LU.mH, b, { areLower }), { upper: true, unitriangular: true });
  return swapRows(x, pivots, { reverse: true });
}

const rowScale = /* @__PURE__ */ defineFormula({
  name: "rowScale",
  operands: ["size"],
  formula: ({ size }) => rowScaleOf(size),
});

/** The factors of `scales·a`, where `scales` is `[…, n, 1]`. */
export type ScaledFactors = LuFactors & { readonly scales: Tensor };

/**
 * Like {@link eliminationFor}, for a square whose rows it first takes away from the ends of the range. No gradient
 * flows.
 */
export function scaledEliminationFor(name: string, fault?: string): (a: Tensor) => ScaledFactors {
  const [eliminate, refusesSingular] = [eliminationFor(name, fault), fault !== undefined];
  function decompose({ a }: { a: Tensor }): ScaledFactors {
    const sizes = a.isComplex() ? planesOf(a).abs().amax(0) : a;
    const scales = rowScale(
      a.numel > 0 ? sizes.norm(-1, { ord: Infinity, keepdim: true }) : sizes.sum(-1, { keepdim: true }),
    );
    return { ...eliminate(a.mul(scales)), scales };
  }
  const ofReal = defineRoutine({
    name,
    inputs: { a: 2 },
    faults: fault === undefined ? undefined : [fault],
    results: ({
      a,
      a: {
        shape: [n],
        dtype,
      },
    }) => ({ LU: a, pivots: { shape: [n], dtype: "int32" }, scales: { shape: [n, 1], dtype } }),
    decompose,
    backends: {
      wasm: {
        run({ a, LU, pivots, scales }, wasm) {
          const scaled = areTiny(a.shape) ? wasm.scratch(a.dtype, a.shape) : LU;
          wasm.copy(scaled, a);
          scaleInPlace(wasm, scaled, scales);
          if (scaled === LU) new Blocked(wasm, WASM_PANELS).lu(LU, pivots, refusesSingular);
          else luTiny(wasm, { a: scaled, LU, pivots }, a.shape[1], refusesSingular);
        },
      },
    },
    gradient: null,
  }) as (a: Tensor) => ScaledFactors;
  return (a) => (a.isComplex() ? decompose({ a: a.detach() }) : ofReal(a));
}
