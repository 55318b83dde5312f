// Eigenvalues and eigenvectors of real matrices, by LAPACK's stages: balancing, a reduction to Hessenberg form, the QR
// iteration, and back substitution.

import type { Complex } from "../../core/dtypes.js";
import type { View } from "../../extend/view.js";
import type { Fault } from "../../kernels/backend.js";
import { upTo } from "../../views/shape.js";
import type { HostEngine } from "../orthogonal/engine.js";
import { Balancing } from "./balancing.js";
import { Francis } from "./francis.js";
import type { Reduce } from "./hessenberg.js";
import { Levelling } from "./levelling.js";
import { EPSILON, Matrix } from "./matrix.js";
import { iterateInverse, substituteBack } from "./vectors.js";

/** A residual may be so many rounding errors of the matrix's norm, times the root of its side. */
const TOLERATED_ROUNDINGS = 4;
/** Eigenvalues this far below the norm leave no trace in a residual. Farther down, a pair might underflow to a real. */
const LEAST_RATIO = 2 ** -200;

/**
 * The operands of `a·eigenvectors = eigenvectors·diag(eigenvalues)`. The results' first core dim has their two planes.
 */
export interface EigViews {
  readonly a: View;
  readonly eigenvalues: View;
  readonly eigenvectors?: View;
}

/** Solves one matrix after another, in the same memory. */
class Eigensolver {
  /** The input. */
  readonly a: Matrix;
  /** The real parts of the eigenvalues, and then the imaginary ones. */
  readonly values: Float64Array;
  /** The same for the matrix whose columns are the eigenvectors. It is empty unless they are wanted. */
  readonly vectors: Float64Array;
  readonly #work: Matrix;
  /** The eigenvectors of the balanced matrix, as `substituteBack` keeps them. */
  readonly #rows: Matrix;
  readonly #column: Float64Array;
  readonly #balancing: Balancing;
  readonly #levelling = new Levelling();
  readonly #reduce: Reduce;
  /** What `values` are multiples of, until the end. */
  #unit = 1;

  constructor(n: number, wantsVectors: boolean, reduce: Reduce) {
    this.a = new Matrix(n);
    this.values = new Float64Array(2 * n);
    this.vectors = new Float64Array(wantsVectors ? 2 * n * n : 0);
    this.#work = new Matrix(n);
    this.#rows = new Matrix(wantsVectors ? n : 0);
    this.#column = new Float64Array(2 * n);
    this.#balancing = new Balancing(n);
    this.#reduce = reduce;
  }

  /** Says whether the iteration converged. */
  solve(): boolean {
    const { a, values, vectors } = this;
    const work = this.#work;
    const largest = a.largest();
    if (!Number.isFinite(largest)) {
      values.fill(NaN);
      vectors.fill(NaN);
      return true;
    }
    this.#balancing.permute(work, a);
    const isLevelled = this.#levelling.level(work, largest);
    this.#unit = work.toUnit();
    const isScaled = this.#balancing.scale(work) || isLevelled;
    const workUnit = isScaled ? work.toUnit() : 1;
    const hasConverged = this.#reduce(work, vectors.length > 0, (form) => {
      if (!new Francis(form, values).run()) return false;
      if (form.basis === undefined) return true;
      substituteBack({ t: form.h, values }, this.#rows);
      form.basis.transform(this.#rows);
      for (let k = 0; k < a.n; k++) this.#writeVector(k);
      return true;
    });
    for (let at = 0; at < values.length; at++) values[at] *= workUnit;
    if (!hasConverged || (isScaled && vectors.length > 0 && !this.#repair())) return false;
    for (let at = 0; at < values.length; at++) values[at] *= this.#unit;
    return true;
  }

  /**
   * Undoing the scaling can magnify the errors of a vector without bound. Such vectors are found again in the matrix
   * that is not scaled. If it has none for one of the eigenvalues, all its own eigenvalues take their place.
   */
  #repair(): boolean {
    const [{ a, values }, rows] = [this, this.#rows];
    const unit = a.toUnit();
    const ratio = Math.max(this.#unit / unit, LEAST_RATIO);
    const valueAt = (k: number): Complex => ({ re: values[k] * ratio, im: values[a.n + k] * ratio });
    const tolerance = TOLERATED_ROUNDINGS * EPSILON * Math.sqrt(a.n * a.sumOfSquares());
    let spoiled: number[] = [];
    for (let k = 0; k < a.n; k++)
      if (values[a.n + k] >= 0 && this.#residualOf(k, valueAt(k)) > tolerance) spoiled.push(k);
    if (spoiled.length === 0) return true;
    this.#balancing.unscale(this.#work, a);
    this.#levelling.forget();
    return this.#reduce(this.#work, true, (form) => {
      const schur = { t: form.h, values: new Float64Array(values.length) };
      if (!new Francis(form, schur.values).run()) return false;
      if (!spoiled.every((k) => iterateInverse(schur, valueAt(k), tolerance, rows, k))) {
        values.set(schur.values);
        this.#unit = unit;
        substituteBack(schur, rows);
        spoiled = upTo(a.n);
      }
      form.basis?.transform(rows);
      for (const k of spoiled) this.#writeVector(k);
      return true;
    });
  }

  /** `‖a·v − λ·v‖` for vector `k`. */
  #residualOf(k: number, value: Complex): number {
    const { a, vectors } = this;
    const { n, cells } = a;
    const v = this.#column;
    for (let i = 0; i < 2 * n; i++) v[i] = vectors[i * n + k];
    let squares = 0;
    for (let i = 0; i < n; i++) {
      let re = value.im * v[n + i] - value.re * v[i];
      let im = -value.im * v[i] - value.re * v[n + i];
      for (let j = 0; j < n; j++) {
        re += cells[i * n + j] * v[j];
        im += cells[i * n + j] * v[n + j];
      }
      squares += re * re + im * im;
    }
    return Math.sqrt(squares);
  }

  /** Undoes the balancing of vector `k`, and writes it with length 1. The first of a pair also writes its conjugate. */
  #writeVector(k: number): void {
    const { values, vectors } = this;
    const { n, cells } = this.#rows;
    const { order, scales } = this.#balancing;
    if (values[n + k] < 0) return;
    const isPair = values[n + k] > 0;
    this.#levelling.undo(this.#rows, k, k + 1 + Number(isPair));
    let squares = 0;
    for (let row = k; row <= k + Number(isPair); row++) {
      for (let i = 0; i < n; i++) squares += (cells[row * n + i] * scales[i]) ** 2;
    }
    const length = Math.sqrt(squares);
    for (let i = 0; i < n; i++) {
      const at = order[i] * n + k;
      vectors[at] = (cells[k * n + i] * scales[i]) / length;
      vectors[n * n + at] = isPair ? (cells[(k + 1) * n + i] * scales[i]) / length : 0;
      if (!isPair) continue;
      vectors[at + 1] = vectors[at];
      vectors[n * n + at + 1] = -vectors[n * n + at];
    }
  }
}

/** Writes the eigenvalues, and the eigenvectors if they are wanted. */
export function factorEig(
  { steps, array }: HostEngine,
  { a, eigenvalues, eigenvectors }: EigViews,
  reduce: Reduce,
): Fault {
  const [n] = a.shape;
  if (n === 0) return;
  const [{ items }, solver] = [a, new Eigensolver(n, eigenvectors !== undefined, reduce)];
  const dense = steps.scratch(a.dtype, a.shape);
  steps.copy(dense, a);
  // The engine's arrays would not last from one step to the next.
  const inputs = array(dense).slice(0, items * n * n) as Float64Array;
  const [values, vectors] = [solver.values, solver.vectors].map(({ length }) => new Float64Array(items * length));
  for (let item = 0; item < items; item++) {
    for (let at = 0; at < n * n; at++) solver.a.cells[at] = inputs[item * n * n + at];
    if (!solver.solve()) return 1;
    values.set(solver.values, item * solver.values.length);
    vectors.set(solver.vectors, item * solver.vectors.length);
  }
  const write = (result: View, cells: Float64Array): void => {
    const room = steps.scratch(result.dtype, result.shape);
    (array(room) as Float64Array).set(cells);
    steps.copy(result, room);
  };
  write(eigenvalues, values);
  if (eigenvectors !== undefined) write(eigenvectors, vectors);
}
