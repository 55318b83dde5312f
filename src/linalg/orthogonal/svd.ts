// The singular value decomposition. QR leaves a square matrix, which either goes to a backend's Jacobi method or is
// reduced to bidiagonal form for Golub and Kahan's implicit QR iteration.

import type { View } from "../../extend/view.js";
import type { Fault } from "../../kernels/backend.js";
import type { Expr } from "../../kernels/expr.js";
import { select } from "../../kernels/expr.js";
import type { Engine, HostEngine } from "./engine.js";
import { cornerOf, setIdentity, workMatrix } from "./engine.js";
import type { Band, RotationLog } from "./iteration.js";
import { blockStart, diagonalize, MOST_STEPS_PER_VALUE, rotationOf } from "./iteration.js";
import { Reflectors } from "./reflectors.js";
import { unlessLost } from "./scaling.js";

/** The operands of `a = U·diag(S)·Vh`. `U` and `Vh` are both there, or neither. */
export interface SvdViews {
  readonly a: View;
  readonly unit: View;
  readonly U?: View;
  readonly S: View;
  readonly Vh?: View;
}

/** The same problem, transposed if need be, so that `a` has no more columns than rows. */
export function upright(views: SvdViews): SvdViews {
  const { a, unit, U, S, Vh } = views;
  return a.shape[0] >= a.shape[1] ? views : { a: a.mT, unit, U: Vh?.mT, S, Vh: U?.mT };
}

/** `x`, negated where `sign` is negative. */
export function signedBy(x: Expr, sign: Expr): Expr {
  return select(sign.lt(0), x.neg(), x);
}

/** Writes the results by `factorSquare`, whose `a` is a square work matrix that is in its unit already. */
export function factorSvd(engine: Engine, views: SvdViews, factorSquare: (square: SvdViews) => Fault): Fault {
  const { a, unit, U, S, Vh } = upright(views);
  const [{ steps }, [m, n]] = [engine, a.shape];
  const work = workMatrix(engine, a.dtype, m, n);
  steps.map(work, [a, unit], (cell, unit) => cell.div(unit));
  if (m === n) return factorSquare({ a: work, unit, U, S, Vh });
  const q = Reflectors.factor(engine, work, U?.shape[1] ?? 0);
  if (U !== undefined) setIdentity(steps, U);
  const fault = factorSquare({ a: cornerOf(work, 0, n), unit, U: U && cornerOf(U, 0, n), S, Vh });
  if (U !== undefined) q.applyTo(U);
  return fault;
}

/**
 * Makes the reflectors of `left` and `right`, and leaves the diagonals of the upper bidiagonal `leftᵀ·a·right` in `a`.
 */
export type Bidiagonalize = (a: View, left: Reflectors, right: Reflectors) => void;

/** A {@link Bidiagonalize} in general steps. */
export function bidiagonalizeInSteps(a: View, left: Reflectors, right: Reflectors): void {
  for (let k = 0; k + 1 < a.shape[0]; k++) {
    const rest = cornerOf(a, k).narrow(1, 1);
    left.annihilate(k, cornerOf(a, k).narrow(1, 0, 1))(rest);
    right.annihilate(k, rest.narrow(0, 0, 1).mT)(rest.narrow(0, 1).mT);
  }
}

/** The lesser singular value of `[[f, g], [0, h]]`, where `g` is not 0. */
function lesserSingularValue(f: number, g: number, h: number): number {
  const greater = (Math.sqrt((f + h) ** 2 + g * g) + Math.sqrt((f - h) ** 2 + g * g)) / 2;
  return Math.abs(f * h) / greater;
}

/** One shifted step on the rows from `first` to `last`. Rotations from the right and the left chase a bulge out. */
function chaseBulge({ d, e }: Band, first: number, last: number, left?: RotationLog, right?: RotationLog): void {
  const shift = lesserSingularValue(d[last - 1], e[last - 1], d[last]);
  let x = (Math.abs(d[first]) - shift) * (Math.sign(d[first]) + shift / d[first]);
  let [bulge, diagonal, beside] = [e[first], d[first], e[first]];
  for (let k = first; k < last; k++) {
    let { c, s, r } = rotationOf(x, bulge);
    if (k > first) e[k - 1] = r;
    right?.rotate(k, k + 1, c, s);
    const above = c * beside - s * diagonal;
    const below = c * d[k + 1];
    x = c * diagonal + s * beside;
    bulge = s * d[k + 1];

    ({ c, s, r } = rotationOf(x, bulge));
    d[k] = r;
    left?.rotate(k, k + 1, c, s);
    x = c * above + s * below;
    diagonal = c * below - s * above;
    bulge = s * e[k + 1];
    beside = c * e[k + 1];
  }
  d[last] = diagonal;
  e[last - 1] = x;
}

/** Clears a `row` whose diagonal cell is negligible, by rotating the rest of it into the rows below. */
function clearRow({ d, e }: Band, row: number, last: number, left?: RotationLog): void {
  let rest = e[row];
  d[row] = e[row] = 0;
  for (let k = row + 1; k <= last && rest !== 0; k++) {
    const r = Math.hypot(d[k], rest);
    const [c, s] = [d[k] / r, rest / r];
    left?.rotate(k, row, c, s);
    d[k] = r;
    rest = -s * e[k];
    e[k] *= c;
  }
}

function iterate(given: Band, left?: RotationLog, right?: RotationLog): boolean {
  // The shift has rounding errors of its own, and cannot tell apart values that lie closer than those.
  const band = { ...given, epsilon: Math.max(given.epsilon, 2 ** -50) };
  const { d, floor } = band;
  for (let last = d.length - 1, stepsLeft = MOST_STEPS_PER_VALUE * d.length; last > 0; ) {
    const first = blockStart(band, last);
    // A bulge would get no further than a zero on the diagonal.
    let zero = first;
    while (zero < last && Math.abs(d[zero]) > floor) zero++;
    if (first === last) last--;
    else if (stepsLeft-- === 0) return false;
    else if (zero < last) clearRow(band, zero, last, left);
    else chaseBulge(band, first, last, left, right);
  }
  return true;
}

/** Writes the singular values in descending order, and the vectors if they are wanted. */
export function factorSvdByIteration(engine: HostEngine, views: SvdViews, bidiagonalize: Bidiagonalize): Fault {
  const { steps } = engine;
  return factorSvd(engine, views, ({ a, unit, U, S, Vh }) => {
    const [n] = a.shape;
    if (n === 0) return;
    const [left, right] = [0, 1].map(
      (skipped) => new Reflectors(engine, a.dtype, { rows: n, count: n - 1, widest: n, skipped }),
    );
    bidiagonalize(a, left, right);
    const targets = U === undefined ? [] : [left.toWorkMatrix(), right.toWorkMatrix()];
    const { values, fault } = diagonalize(engine, a, targets, { run: iterate, key: (value) => -Math.abs(value) });
    steps.map(S, [values, unit], (value, unit) => value.abs().mul(unit));
    if (U !== undefined && Vh !== undefined) {
      steps.map(U, [targets[0], unit], unlessLost);
      steps.map(Vh.mT, [targets[1], values, unit], (cell, value, unit) => unlessLost(signedBy(cell, value), unit));
    }
    return fault;
  });
}
