// Eigenvalues and eigenvectors of symmetric matrices: a Householder reduction to tridiagonal form, and then the
// implicit QR iteration with Wilkinson's shift.

import type { Steps } from "../../extend/steps.js";
import type { View } from "../../extend/view.js";
import type { Fault } from "../../kernels/backend.js";
import { select } from "../../kernels/expr.js";
import type { Engine, HostEngine } from "./engine.js";
import { cornerOf, workMatrix } from "./engine.js";
import type { Band, RotationLog } from "./iteration.js";
import { blockStart, diagonalize, MOST_STEPS_PER_VALUE, rotationOf } from "./iteration.js";
import { Reflectors } from "./reflectors.js";
import { unlessLost } from "./scaling.js";

/** The operands of `a = eigenvectors·diag(eigenvalues)·eigenvectorsᵀ`. Only the lower triangle of `a` counts. */
export interface EighViews {
  readonly a: View;
  readonly unit: View;
  readonly eigenvalues: View;
  readonly eigenvectors?: View;
}

/** Makes the reflectors of `q`, and leaves the lower diagonals of the tridiagonal `qᵀ·a·q` in `a`. */
export type Tridiagonalize = (a: View, q: Reflectors) => void;

/** A {@link Tridiagonalize} in general steps. */
export function tridiagonalizeInSteps(a: View, q: Reflectors): void {
  for (let k = 0; k + 1 < a.shape[0]; k++) {
    const reflect = q.annihilate(k, a.narrow(1, k, 1).narrow(0, k + 1));
    reflect(cornerOf(a, k + 1));
    reflect(cornerOf(a, k + 1).mT);
  }
}

/** One shifted step on the rows from `first` to `last`: a rotation makes a bulge, and the others chase it out. */
function chaseBulge({ d, e }: Band, first: number, last: number, log: RotationLog | undefined): void {
  const gap = (d[last - 1] - d[last]) / (2 * e[last - 1]);
  const shift = d[last] - e[last - 1] / (gap + (gap < 0 ? -1 : 1) * Math.sqrt(gap * gap + 1));
  let [x, bulge, diagonal, beside] = [d[first] - shift, e[first], d[first], e[first]];
  for (let k = first; k < last; k++) {
    const { c, s, r } = rotationOf(x, bulge);
    if (k > first) e[k - 1] = r;
    log?.rotate(k, k + 1, c, s);
    const w = s * (d[k + 1] - diagonal) + c * (2 * beside);
    d[k] = diagonal + s * w;
    diagonal = d[k + 1] - s * w;
    x = c * w - beside;
    bulge = s * e[k + 1];
    beside = c * e[k + 1];
  }
  d[last] = diagonal;
  e[last - 1] = x;
}

function iterate(band: Band, log?: RotationLog): boolean {
  const n = band.d.length;
  for (let last = n - 1, stepsLeft = MOST_STEPS_PER_VALUE * n; last > 0; ) {
    const first = blockStart(band, last);
    if (first === last) last--;
    else if (stepsLeft-- === 0) return false;
    else chaseBulge(band, first, last, log);
  }
  return true;
}

const indices = (length: number): Int32Array => Int32Array.from({ length }, (_, i) => i);

/**
 * Sets `target` to the lower triangle of `a` in its `unit`, and to the mirror image of that, or its negative, above.
 */
export function mirror(steps: Steps, target: View, a: View, unit: View, { isSkew = false } = {}): void {
  const [n] = a.shape;
  const columns = steps.table(indices, n).with({ shape: [n, n], strides: [0, 1] });
  steps.map(target, [columns.mT, columns, a, a.mT, unit], (i, j, lower, upper, unit) =>
    select(i.gt(j), lower, isSkew ? select(i.eq(j), 0, upper.neg()) : upper).div(unit),
  );
}

/** A work matrix with the symmetric `a` in its unit. */
export function symmetricWork(engine: Engine, { a, unit }: EighViews): View {
  const work = workMatrix(engine, a.dtype, a.shape[0], a.shape[0]);
  mirror(engine.steps, work, a, unit);
  return work;
}

/**
 * Writes the eigenvalues, from the lower diagonals of `tridiagonal`. The columns of the work matrix `basis` turn along.
 */
export function diagonalizeSymmetric(
  engine: HostEngine,
  tridiagonal: View,
  { unit, eigenvalues }: EighViews,
  basis?: View,
): Fault {
  const { values, fault } = diagonalize(engine, tridiagonal.mT, basis ? [basis] : [], {
    run: iterate,
    key: (value) => value,
  });
  engine.steps.map(eigenvalues, [values, unit], (value, unit) => value.mul(unit));
  return fault;
}

/** Writes the eigenvalues in ascending order, and the eigenvectors if they are wanted. */
export function factorEigh(engine: HostEngine, views: EighViews, tridiagonalize: Tridiagonalize): Fault {
  const { unit, eigenvalues, eigenvectors } = views;
  const [{ steps }, [n], { dtype }] = [engine, eigenvalues.shape, eigenvalues];
  if (n === 0) return;
  const work = symmetricWork(engine, views);
  const q = new Reflectors(engine, dtype, { rows: n, count: n - 1, widest: n, skipped: 1 });
  tridiagonalize(work, q);
  if (eigenvectors === undefined) return diagonalizeSymmetric(engine, work, views);
  const basis = q.toWorkMatrix();
  const fault = diagonalizeSymmetric(engine, work, views, basis);
  steps.map(eigenvectors, [basis, unit], unlessLost);
  return fault;
}
