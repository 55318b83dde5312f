// A matrix in upper Hessenberg form, and the work on it that grows with the cube of its side. This is the plain way, by
// rotations in JavaScript. It is all that `cpu` has, and for a small matrix it is over sooner than launches would be.

import { lengthOf, Matrix } from "./matrix.js";

/** The orthogonal `Z` of `a = Z·h·Zᵀ`. */
export interface Basis {
  /** Has columns `p` and `q` become `c·p + s·q` and `c·q − s·p`. */
  rotate(p: number, q: number, c: number, s: number): void;
  /** Replaces each row `x` of `vectors` by `Z·x`. */
  transform(vectors: Matrix): void;
}

/** What the QR iteration works on. */
export interface Hessenberg {
  readonly h: Matrix;
  /** Without one, only the eigenvalues are wanted, and the cells of `h` outside of the present block go stale. */
  readonly basis?: Basis;
  /**
   * One step of the iteration on the block from row `first` to `last`. The two rotations that turn `[x, y, z]` to the
   * first axis leave a bulge below the subdiagonal, and two more for each row push it down and out.
   */
  chaseBulge(first: number, last: number, x: number, y: number, z: number): void;
}

/** Calls `next` with the Hessenberg form of `a`, which lasts until that returns. It may overwrite `a`. */
export type Reduce = <R>(a: Matrix, wantsBasis: boolean, next: (form: Hessenberg) => R) => R;

/** Has `basis` follow the rotations of column `k` with the next one, and then with the one after that. */
export function followBulge(
  basis: Pick<Basis, "rotate">,
  k: number,
  c1: number,
  s1: number,
  c2: number,
  s2: number,
): void {
  // Written so, each rotation starts with the column on which the last one ended, and `wasm` keeps that in registers.
  basis.rotate(k + 1, k, c1, -s1);
  if (s2 !== 0) basis.rotate(k, k + 2, c2, s2);
}

/** A basis whose columns are the rows of a matrix. */
class PlainBasis implements Basis {
  readonly #columns: Matrix;
  readonly #product: Float64Array;

  constructor(n: number) {
    this.#columns = new Matrix(n);
    this.#product = new Float64Array(n);
  }

  setIdentity(): this {
    const columns = this.#columns;
    columns.cells.fill(0);
    for (let i = 0; i < columns.n; i++) columns.set(i, i, 1);
    return this;
  }

  rotate(p: number, q: number, c: number, s: number): void {
    this.#columns.rotateRows(p, q, c, s, 0);
  }

  transform(vectors: Matrix): void {
    const { n } = vectors;
    const columns = this.#columns;
    const product = this.#product;
    for (let k = 0; k < n; k++) {
      let length = n;
      while (length > 0 && vectors.get(k, length - 1) === 0) length--;
      for (let i = 0; i < n; i++) {
        let sum = 0;
        for (let j = 0; j < length; j++) sum += vectors.get(k, j) * columns.get(j, i);
        product[i] = sum;
      }
      for (let i = 0; i < n; i++) vectors.set(k, i, product[i]);
    }
  }
}

class PlainHessenberg implements Hessenberg {
  readonly h: Matrix;
  readonly basis: Basis | undefined;

  constructor(h: Matrix, basis: Basis | undefined) {
    this.h = h;
    this.basis = basis;
    for (let k = 1; k < h.n; k++) for (let i = k + 1; i < h.n; i++) if (h.get(i, k - 1) !== 0) this.#clear(i, k);
  }

  chaseBulge(first: number, last: number, x: number, y: number, z: number): void {
    const { basis } = this;
    const { n, cells } = this.h;
    const top = basis === undefined ? first : 0;
    const right = basis === undefined ? last + 1 : n;
    for (let k = first; k < last; k++) {
      const partial = lengthOf(x, y);
      const whole = lengthOf(partial, z);
      const c1 = partial > 0 ? x / partial : 1;
      const s1 = partial > 0 ? y / partial : 0;
      const c2 = whole > 0 ? partial / whole : 1;
      const s2 = whole > 0 ? z / whole : 0;
      if (k > first) {
        cells[k * n + k - 1] = whole;
        cells[(k + 1) * n + k - 1] = 0;
        cells[(k + 2) * n + k - 1] = 0;
      }
      // The rows are rotated first, and then the columns. At the last place `z` is a zero from below the block, so the
      // second rotation changes nothing outside of it.
      for (let side = 0; side < 2; side++) {
        const gap = side === 0 ? n : 1;
        const step = side === 0 ? 1 : n;
        const end = side === 0 ? k * n + right : Math.min(k + 4, last + 1) * n;
        for (let at = (side === 0 ? k : top) * n + k; at < end; at += step) {
          const own = cells[at];
          const second = cells[at + gap];
          const third = cells[at + 2 * gap];
          const turned = c1 * own + s1 * second;
          cells[at] = c2 * turned + s2 * third;
          cells[at + gap] = c1 * second - s1 * own;
          cells[at + 2 * gap] = c2 * third - s2 * turned;
        }
      }
      if (basis !== undefined) followBulge(basis, k, c1, s1, c2, s2);
      if (k + 1 === last) break;
      x = cells[(k + 1) * n + k];
      y = cells[(k + 2) * n + k];
      z = cells[(k + 3) * n + k];
    }
  }

  /** Clears cell `[i, k − 1]` by a rotation with row `k`. */
  #clear(i: number, k: number): void {
    const { h } = this;
    const length = lengthOf(h.get(k, k - 1), h.get(i, k - 1));
    if (length > 0) {
      const c = h.get(k, k - 1) / length;
      const s = h.get(i, k - 1) / length;
      h.rotateRows(k, i, c, s, k - 1);
      h.rotateColumns(k, i, c, s, h.n);
      this.basis?.rotate(k, i, c, s);
    }
    h.set(i, k - 1, 0);
  }
}

/** The plain {@link Reduce}, for matrices of side `n`. */
export function reducingPlainly(n: number): Reduce {
  const basis = new PlainBasis(n);
  return (a, wantsBasis, next) => next(new PlainHessenberg(a, wantsBasis ? basis.setIdentity() : undefined));
}
