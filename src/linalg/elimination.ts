// Gaussian elimination with partial pivoting, and solving with its factors.

import type { Tensor } from "../core/tensor.js";
import { defineFormula } from "../extend/formula.js";
import { defineRoutine } from "../extend/routine.js";
import type { View } from "../extend/view.js";
import { cat } from "../index.js";
import { identity } from "./operands.js";
import { onPanels } from "./panels/backends.js";
import { Blocked } from "./panels/blocked.js";
import { areTiny, luTiny } from "./panels/lanes.js";
import { rowScaleOf } from "./panels/scaling.js";
import { scaleInPlace, WASM_PANELS } from "./panels/wasm.js";
import type { Substitution } from "./substitution.js";
import { SINGULAR, substitutionFor } from "./substitution.js";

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

function swapHostRows(data: Float32Array | Float64Array, length: number, i: number, partner: number): void {
  const held = data.slice(i * length, (i + 1) * length);
  data.copyWithin(i * length, partner * length, (partner + 1) * length);
  data.set(held, partner * length);
}

type SwapArgs = Record<"x" | "pivots" | "result", View> & { reverse: boolean };

/** `Pᵀ·x`, or in `reverse`, `P·x`. */
export const swapRows = /* @__PURE__ */ defineRoutine({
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
  const overL = (x: Tensor): Tensor => substitute(square.mT, x, { upper: true, unitriangular: true });
  const overU = (x: Tensor): Tensor => substitute(square, x.mT, { upper: true }).mT;
  const { L, U } = unpacked(square);
  const ofSquare = (grad: Tensor): Tensor => {
    const below = L.mT.matmul(grad.tril({ diagonal: -1 })).tril({ diagonal: -1 });
    return overU(overL(below.add(grad.triu().matmul(U.mT).triu())));
  };
  if (m === n) return ofSquare(grad);
  // What lies beyond the square comes from a substitution with one of its factors.
  const ofRest = m > n ? overU(gradOfRest) : overL(gradOfRest);
  const share = m > n ? rest.mT.matmul(ofRest).triu() : ofRest.matmul(rest.mT).tril({ diagonal: -1 });
  return cat([ofSquare(gradOfSquare.sub(share)), ofRest], longer);
}

/** The factorization for the function of this `name`. Unless it refuses one, a singular matrix leaves a zero in U. */
export function eliminationFor(name: string, refusesSingular: boolean): (a: Tensor) => LuFactors {
  const substitute = substitutionFor(name);
  return defineRoutine({
    name,
    inputs: { a: 2 },
    faults: refusesSingular ? [SINGULAR] : undefined,
    results: ({ a }) => ({ LU: a, pivots: { shape: [Math.min(...a.shape)], dtype: "int32" } }),
    host({ a, LU: { data }, pivots }) {
      const [m, n] = a.shape;
      const rounded = a.dtype === "float32" ? Math.fround : Number;
      data.set(a.data);
      for (let j = 0; j < Math.min(m, n); j++) {
        let chosen = j;
        for (let i = j + 1; i < m; i++) if (Math.abs(data[i * n + j]) > Math.abs(data[chosen * n + j])) chosen = i;
        swapHostRows(data as Float64Array, n, j, chosen);
        pivots.data[j] = chosen + 1;
        const pivot = data[j * n + j];
        if (pivot === 0 && refusesSingular) return 1;
        for (let i = j + 1; i < m; i++) {
          if (pivot !== 0) data[i * n + j] /= pivot;
          for (let c = j + 1; c < n; c++) data[i * n + c] -= rounded(data[i * n + j] * data[j * n + c]);
        }
      }
    },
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
    gradient:
      ({ LU, pivots }) =>
      (grads) => ({ a: swapRows(pullBack(substitute, LU, grads.LU as Tensor), pivots, { reverse: true }) }),
  }) as (a: Tensor) => LuFactors;
}

/** `a⁻¹·b`, or if `transposed`, `a⁻ᵀ·b`. `areLower` promises that `b` is then lower triangular. */
export function solveByFactors(
  substitute: Substitution,
  { LU, pivots }: LuFactors,
  b: Tensor,
  transposed: boolean,
  areLower = false,
): Tensor {
  if (!transposed) return substitute(LU, substitute(LU, swapRows(b, pivots), { unitriangular: true }), { upper: true });
  const x = substitute(LU.mT, substitute(LU.mT, b, { areLower }), { upper: true, unitriangular: true });
  return swapRows(x, pivots, { reverse: true });
}

const rowScale = /* @__PURE__ */ defineFormula({
  name: "rowScale",
  operands: ["size"],
  formula: ({ size }) => rowScaleOf(size),
});

/** The factors of `scales·a`, where `scales` is `[…, n, 1]`. */
export type ScaledFactors = LuFactors & { readonly scales: Tensor };

/** Like {@link eliminationFor}, for a square whose rows it first takes away from the ends of the range. No gradient flows. */
export function scaledEliminationFor(name: string, refusesSingular: boolean): (a: Tensor) => ScaledFactors {
  const eliminate = eliminationFor(name, refusesSingular);
  return defineRoutine({
    name,
    inputs: { a: 2 },
    faults: refusesSingular ? [SINGULAR] : undefined,
    results: ({
      a,
      a: {
        shape: [n],
        dtype,
      },
    }) => ({ LU: a, pivots: { shape: [n], dtype: "int32" }, scales: { shape: [n, 1], dtype } }),
    decompose({ a }) {
      const scales = rowScale(
        a.numel > 0 ? a.norm(-1, { ord: Infinity, keepdim: true }) : a.sum(-1, { keepdim: true }),
      );
      return { ...eliminate(a.mul(scales)), scales };
    },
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
}
