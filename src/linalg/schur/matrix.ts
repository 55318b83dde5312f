// The square matrix on which `eig` works in JavaScript, in float64 and one item of the batch at a time.

import { LEAST_SQUARES } from "../orthogonal/iteration.js";
import { rangeOf } from "../orthogonal/scaling.js";

/**
 * Once the largest cell is at its height, a cell up to this size is negligible. Products of others are normal numbers.
 */
export const FLOOR = 2 ** -400;

/** The gap between 1 and the next number. */
export const EPSILON = 2 ** -52;

/** `√(x² + y²)`, or 0 if that is too small to divide by. `Math.hypot` is slow, and only tiny cells need it. */
export function lengthOf(x: number, y: number): number {
  const squares = x * x + y * y;
  if (squares > LEAST_SQUARES) return Math.sqrt(squares);
  const length = Math.hypot(x, y);
  return length > LEAST_SQUARES ? length : 0;
}

/**
 * An `n` by `n` matrix in row-major order. A spare row of zeros follows it, so that a bulge needs no case for the end.
 */
export class Matrix {
  readonly n: number;
  cells: Float64Array;

  constructor(n: number, cells: Float64Array = new Float64Array((n + 1) * n)) {
    this.n = n;
    this.cells = cells;
  }

  get(i: number, j: number): number {
    return this.cells[i * this.n + j];
  }

  set(i: number, j: number, value: number): void {
    this.cells[i * this.n + j] = value;
  }

  /** The greatest size of a cell, or NaN if there is one. */
  largest(): number {
    const { n, cells } = this;
    let largest = 0;
    for (let at = 0; at < n * n; at++) largest = Math.max(largest, Math.abs(cells[at]));
    return largest;
  }

  sumOfSquares(): number {
    return this.cells.reduce((squares, cell) => squares + cell * cell, 0);
  }

  /**
   * Divides by the power of two that brings the largest cell to the usual height of scaled work, and gives that unit.
   */
  toUnit(): number {
    const { n, cells } = this;
    const { height, leastNormal } = rangeOf("float64");
    const unit = Math.max(2 ** Math.floor(Math.log2(this.largest() / height)), leastNormal);
    const factor = 1 / unit;
    for (let at = 0; at < n * n; at++) cells[at] *= factor;
    return unit;
  }

  /** Has rows `p` and `q` become `c·p + s·q` and `c·q − s·p`, from column `start` on. */
  rotateRows(p: number, q: number, c: number, s: number, start: number): void {
    const { n } = this;
    this.#rotate(p * n + start, (p + 1) * n, 1, (q - p) * n, c, s);
  }

  /** The same for columns `p` and `q`, in the rows before `end`. */
  rotateColumns(p: number, q: number, c: number, s: number, end: number): void {
    this.#rotate(p, end * this.n, this.n, q - p, c, s);
  }

  #rotate(start: number, end: number, step: number, gap: number, c: number, s: number): void {
    const { cells } = this;
    for (let at = start; at < end; at += step) {
      const x = cells[at];
      const y = cells[at + gap];
      cells[at] = c * x + s * y;
      cells[at + gap] = c * y - s * x;
    }
  }
}
