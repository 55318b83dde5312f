// Eigenvalues and eigenvectors of Hermitian matrices. Complex Householder reflectors make the matrix tridiagonal, and a
// phase for each row makes it real, so the real iteration finishes the work.
//
// A complex column is kept as a real one of twice the length, with each real part followed by its imaginary part. The
// complex reflector `I − τ·v·vᴴ` is then the product of two real ones, of `v` and of `i·v`, and `Reflectors` applies
// it.

import type { Steps } from "../../extend/steps.js";
import type { View } from "../../extend/view.js";
import type { Fault } from "../../kernels/backend.js";
import type { Expr } from "../../kernels/expr.js";
import { select } from "../../kernels/expr.js";
import type { EighViews } from "./eigh.js";
import { diagonalizeSymmetric, mirror } from "./eigh.js";
import type { HostEngine } from "./engine.js";
import { fill, setIdentity, workMatrix, zeros } from "./engine.js";
import { Reflectors } from "./reflectors.js";
import { rangeOf, unlessLost } from "./scaling.js";

/**
 * Makes the reflectors of `q` and the column of `phases`, for which `(q·diag(phases))ᴴ·a·(q·diag(phases))` is real and
 * tridiagonal. It leaves the lower diagonals of that in the real parts of `a`. The first phase is 1 already.
 */
export type TridiagonalizeHermitian = (a: View, q: Reflectors, phases: View) => void;

/** The real and the imaginary parts of complex columns. */
export function partsOf(a: View): View[] {
  const [[rows, columns], [down, across]] = [a.shape, a.strides];
  return [0, 1].map((part) =>
    a.with({ offset: a.offset + part * down, shape: [rows / 2, columns], strides: [2 * down, across] }),
  );
}

const phasePart = (part: Expr, re: Expr, im: Expr, otherwise: number): Expr => {
  const squares = re.mul(re).add(im.mul(im));
  return select(squares.gt(rangeOf(re.type).negligible), part.div(squares.sqrt()), otherwise);
};

/** The two parts of a cell over its size. A negligible cell has the phase 1. */
export const PHASE: readonly ((re: Expr, im: Expr) => Expr)[] = [
  (re, im) => phasePart(re, re, im, 1),
  (re, im) => phasePart(im, re, im, 0),
];

/** A {@link TridiagonalizeHermitian} in general steps. */
export function tridiagonalizeHermitianInSteps(steps: Steps, a: View, q: Reflectors, phases: View): void {
  const [spare, phase] = [steps.scratch(a.dtype, a.shape), steps.scratch(a.dtype, [2, 1])];
  const [[re, im], n] = [partsOf(phase), a.shape[1]];
  for (let k = 0; k + 1 < n; k++) {
    const [below, room] = [a, spare].map((view) => view.narrow(0, 2 * k + 2));
    const [column, turned] = [below, room].map((view) => view.narrow(1, k, 1));
    const [head, known, next] = [
      column.narrow(0, 0, 2),
      phases.narrow(0, 2 * k, 2),
      phases.narrow(0, 2 * k + 2, 2),
    ].map(partsOf);
    steps.map(re, head, PHASE[0]);
    steps.map(im, head, PHASE[1]);
    steps.map(next[0], [...known, re, im], (x, y, c, s) => x.mul(c).sub(y.mul(s)));
    steps.map(next[1], [...known, re, im], (x, y, c, s) => x.mul(s).add(y.mul(c)));

    // The column over its phase starts with a real number, and `turned` is that column times i.
    const [[x, y], [minusY, copyOfX]] = [column, turned].map(partsOf);
    steps.map(copyOfX, [x, y, re, im], (x, y, c, s) => x.mul(c).add(y.mul(s)));
    steps.map(minusY, [x, y, re, im], (x, y, c, s) => x.mul(s).sub(y.mul(c)));
    fill(steps, minusY.narrow(0, 0, 1), 0);
    steps.copy(x, copyOfX);
    steps.map(y, [minusY], (cell) => cell.neg());
    const [first, second] = [q.annihilate(2 * k, column), q.annihilate(2 * k + 1, turned.narrow(0, 1))];
    const reflect = (columns: View): void => {
      first(columns);
      second(columns.narrow(0, 1));
    };

    // H·a·H is H·(H·a)ᴴ.
    const [rest, copy] = [below, room].map((view) => view.narrow(1, k + 1));
    reflect(rest);
    steps.copy(copy, rest);
    steps.copy(partsOf(rest)[0], partsOf(copy)[0].mT);
    steps.map(partsOf(rest)[1], [partsOf(copy)[1].mT], (cell) => cell.neg());
    reflect(rest);
  }
}

/** Like `factorEigh`. The first core dim of `a` and of the eigenvectors has their two planes. */
export function factorHermitian(engine: HostEngine, views: EighViews, tridiagonalize: TridiagonalizeHermitian): Fault {
  const { a, unit, eigenvalues, eigenvectors } = views;
  const [{ steps }, [n], { dtype }] = [engine, eigenvalues.shape, eigenvalues];
  if (n === 0) return;
  const [work, phases] = [workMatrix(engine, dtype, 2 * n, n), zeros(steps, dtype, [2 * n, 1])];
  const parts = partsOf(work);
  mirror(steps, parts[0], a.select(0, 0), unit);
  mirror(steps, parts[1], a.select(0, 1), unit, { isSkew: true });
  fill(steps, phases.narrow(0, 0, 1), 1);
  const q = new Reflectors(engine, dtype, { rows: 2 * n, count: 2 * n - 2, widest: n, skipped: 2 });
  tridiagonalize(work, q, phases);
  if (eigenvectors === undefined) return diagonalizeSymmetric(engine, parts[0], views);

  const real = workMatrix(engine, dtype, n, n);
  setIdentity(steps, real);
  const fault = diagonalizeSymmetric(engine, parts[0], views, real);
  for (const [part, phase] of partsOf(phases).entries())
    steps.map(parts[part], [real, phase], (cell, phase) => cell.mul(phase));
  q.completeTriangles();
  q.applyTo(work);
  for (const [part, cells] of parts.entries()) steps.map(eigenvectors.select(0, part), [cells, unit], unlessLost);
  return fault;
}
