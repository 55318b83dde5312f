// The eigenvectors of a real Schur form, by back substitution. They are kept as the rows of a real matrix: one row for
// a real eigenvalue, and for a pair the real and the imaginary parts of the vector of its first.

import type { Complex } from "../../core/dtypes.js";
import type { Matrix } from "./matrix.js";
import { EPSILON, FLOOR } from "./matrix.js";

/** A vector is scaled down when a cell passes this. The next cell is then still in range, whatever its divisor. */
const MOST_CELL = 2 ** 100;
const MOST_ATTEMPTS = 8;

const real = (re: number): Complex => ({ re, im: 0 });
const sizeOf = ({ re, im }: Complex): number => Math.abs(re) + Math.abs(im);

/** `c − a·b`. */
function less(c: Complex, a: Complex, b: Complex): Complex {
  return { re: c.re - (a.re * b.re - a.im * b.im), im: c.im - (a.re * b.im + a.im * b.re) };
}

/** A real Schur form. `values` has the real parts of its eigenvalues, and then the imaginary ones. */
export interface Schur {
  readonly t: Matrix;
  readonly values: Float64Array;
}

/** Solves `(t − value)·x = b` from the last cell up. `x` takes the place of `b`, and may be scaled down on the way. */
class Substitution {
  readonly #t: Matrix;
  readonly #values: Float64Array;
  readonly #value: Complex;
  readonly #least: number;
  readonly #cells: Float64Array;
  /** Where the real and the imaginary parts of `x` start. For a real value, that is the same place. */
  readonly #re: number;
  readonly #im: number;
  /** The cells from here on are zeros. */
  #end = 0;

  /** `x` is in `vectors`, from `row` on. */
  constructor({ t, values }: Schur, value: Complex, vectors: Matrix, row: number) {
    this.#t = t;
    this.#values = values;
    this.#value = value;
    this.#least = Math.max(EPSILON * sizeOf(value), FLOOR);
    this.#cells = vectors.cells;
    this.#re = row * t.n;
    this.#im = (value.im === 0 ? row : row + 1) * t.n;
  }

  /** For the eigenvalue at row `k` of `t` and a `b` of zeros. It starts with the eigenvector of that row's block. */
  findEigenvector(k: number): void {
    const t = this.#t;
    if (this.#value.im === 0) {
      this.#set(k, real(1));
      this.solve(k, k + 1);
      return;
    }
    const upper = { re: this.#value.re - t.get(k + 1, k + 1), im: this.#value.im };
    const size = sizeOf(upper) + Math.abs(t.get(k + 1, k));
    this.#set(k, { re: upper.re / size, im: upper.im / size });
    this.#set(k + 1, real(t.get(k + 1, k) / size));
    this.solve(k, k + 2);
  }

  /** Finds the cells before `known`. Those from `end` on are zeros. */
  solve(known: number, end: number): void {
    const { n } = this.#t;
    const values = this.#values;
    this.#end = end;
    for (let i = known - 1; i >= 0; i--) {
      const size = values[n + i] === 0 ? this.#solveOne(i) : this.#solveTwo(--i);
      if (size <= MOST_CELL) continue;
      for (let at = this.#re; at < this.#im + end; at++) this.#cells[at] /= size;
    }
  }

  /** Finds cell `i`, where `t` has a real eigenvalue, and gives its size. */
  #solveOne(i: number): number {
    const cell = this.#over(this.#rest(i, i + 1), this.#shifted(this.#values[i]));
    this.#set(i, cell);
    return sizeOf(cell);
  }

  /** The same for cells `i` and `i + 1`, where `t` has a block. Its greatest cell is the pivot of an elimination. */
  #solveTwo(i: number): number {
    const t = this.#t;
    const block = [
      this.#shifted(t.get(i, i)),
      real(t.get(i, i + 1)),
      real(t.get(i + 1, i)),
      this.#shifted(t.get(i + 1, i + 1)),
    ];
    let place = 0;
    for (let at = 1; at < 4; at++) if (sizeOf(block[at]) > sizeOf(block[place])) place = at;
    // The high bit of a place in the block is its row, and the low bit its column.
    const row = place >> 1;
    const column = place & 1;
    const pivot = block[place];
    const beside = block[place ^ 1];
    const below = block[place ^ 2];
    const opposite = block[place ^ 3];
    const own = this.#rest(i + row, i + 2);
    const other = this.#rest(i + 1 - row, i + 2);
    const multiple = this.#over(below, pivot);
    const second = this.#over(less(other, multiple, own), less(opposite, multiple, beside));
    const first = less(this.#over(own, pivot), this.#over(beside, pivot), second);
    this.#set(i + column, first);
    this.#set(i + 1 - column, second);
    return sizeOf(first) + sizeOf(second);
  }

  /** `a / b`. A tiny divisor comes of a repeated eigenvalue, and to raise it stays within the rounding errors. */
  #over(a: Complex, b: Complex): Complex {
    const isTiny = sizeOf(b) < this.#least;
    const re = isTiny ? this.#least : b.re;
    const im = isTiny ? 0 : b.im;
    const squares = re * re + im * im;
    return { re: (a.re * re + a.im * im) / squares, im: (a.im * re - a.re * im) / squares };
  }

  #shifted(diagonal: number): Complex {
    return { re: diagonal - this.#value.re, im: -this.#value.im };
  }

  #set(i: number, { re, im }: Complex): void {
    this.#cells[this.#im + i] = im;
    this.#cells[this.#re + i] = re;
  }

  /** Cell `i` of `b`, less the terms of the cells from `start` on. */
  #rest(i: number, start: number): Complex {
    const { n, cells: t } = this.#t;
    const x = this.#cells;
    const atRe = this.#re;
    const atIm = this.#im;
    let re = x[atRe + i];
    let im = x[atIm + i];
    for (let j = start, end = this.#end; j < end; j++) {
      const cell = t[i * n + j];
      re -= cell * x[atRe + j];
      im -= cell * x[atIm + j];
    }
    return { re, im: atIm === atRe ? 0 : im };
  }
}

/** Sets `vectors` to the eigenvectors of `schur`. */
export function substituteBack(schur: Schur, vectors: Matrix): void {
  const { values } = schur;
  const { n } = vectors;
  vectors.cells.fill(0);
  for (let k = 0; k < n; k++) {
    if (values[n + k] >= 0)
      new Substitution(schur, { re: values[k], im: values[n + k] }, vectors, k).findEigenvector(k);
  }
}

/**
 * Inverse iteration: looks for an `x` with `‖t·x − value·x‖ ≤ 2·tolerance·‖x‖`, and says whether it has left one in
 * `vectors` from `row` on. It tries a few right-hand sides of no pattern, which differ from row to row.
 */
export function iterateInverse(schur: Schur, value: Complex, tolerance: number, vectors: Matrix, row: number): boolean {
  const { n, cells } = vectors;
  const x = cells.subarray(row * n, (value.im === 0 ? row + 1 : row + 2) * n);
  const lengthOfX = (): number => Math.sqrt(x.reduce((squares, cell) => squares + cell * cell, 0));
  for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
    for (let i = 0; i < x.length; i++) x[i] = Math.sin((i + 1) ** 2 * (row + 1 + attempt * n));
    const factor = tolerance / lengthOfX();
    for (let i = 0; i < x.length; i++) x[i] *= factor;
    new Substitution(schur, value, vectors, row).solve(n, n);
    if (lengthOfX() >= 1 / 2) return true;
  }
  return false;
}
