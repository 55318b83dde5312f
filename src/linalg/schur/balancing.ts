// Balancing: a permutation and a diagonal scaling, neither of which changes an eigenvalue or rounds a cell. The first
// lays bare the eigenvalues that need no arithmetic. The second shrinks the norm, and with it the later rounding
// errors.

import type { Matrix } from "./matrix.js";

/** No scale is beyond this or its reciprocal, so no cell leaves the range. */
const MOST_SCALE = 2 ** 250;
/** A new scale must shrink the norms of its row and column to this share. So the passes come to an end. */
const LEAST_GAIN = 0.95;

/** Balances matrices of one size, and remembers how it did the last. */
export class Balancing {
  /** Cell `[i, j]` of the balanced matrix is `a[order[i], order[j]]·scales[j] / scales[i]`. */
  readonly order: Int32Array;
  readonly scales: Float64Array;
  /** For each row and each column, how many cells off the diagonal are neither 0 nor set aside. */
  readonly #inRow: Int32Array;
  readonly #inColumn: Int32Array;
  /** Outside of these rows and columns, the permuted matrix is upper triangular. */
  #start = 0;
  #end = 0;

  constructor(n: number) {
    this.order = new Int32Array(n);
    this.scales = new Float64Array(n);
    this.#inRow = new Int32Array(n);
    this.#inColumn = new Int32Array(n);
  }

  /** Sets `target` to `a`, permuted and not yet scaled. */
  permute(target: Matrix, a: Matrix): void {
    this.#isolate(a);
    this.unscale(target, a);
  }

  /** Like {@link permute}, but in the order that was found last. */
  unscale(target: Matrix, a: Matrix): void {
    const { n } = a;
    const { order } = this;
    this.scales.fill(1);
    for (let i = 0; i < n; i++) for (let j = 0; j < n; j++) target.set(i, j, a.get(order[i], order[j]));
  }

  /** Scales the permuted `a`, until each row has about the norm of its column. It says whether any cell has changed. */
  scale(a: Matrix): boolean {
    for (let passes = 0; ; passes++) {
      let hasChanged = false;
      for (let k = this.#start; k < this.#end; k++) {
        const factor = this.#factorFor(a, k);
        if (factor === 1) continue;
        for (let i = 0; i < a.n; i++) {
          if (i === k) continue;
          a.set(i, k, a.get(i, k) * factor);
          a.set(k, i, a.get(k, i) / factor);
        }
        this.scales[k] *= factor;
        hasChanged = true;
      }
      if (!hasChanged) return passes > 0;
    }
  }

  /** Moves each row with only its diagonal cell left to the end, and each such column to the start. */
  #isolate(a: Matrix): void {
    const { n } = a;
    const { order } = this;
    const inRow = this.#inRow.fill(0);
    const inColumn = this.#inColumn.fill(0);
    for (let i = 0; i < n; i++) {
      order[i] = i;
      for (let j = 0; j < n; j++) {
        if (i === j || a.get(i, j) === 0) continue;
        inRow[i]++;
        inColumn[j]++;
      }
    }
    this.#start = 0;
    this.#end = n;
    for (let at = n - 1; at >= this.#start; at--) {
      const k = order[at];
      if (inRow[k] > 0 && inColumn[k] > 0) continue;
      const place = inRow[k] === 0 ? --this.#end : this.#start++;
      order[at] = order[place];
      order[place] = k;
      for (let i = 0; i < n; i++) {
        if (a.get(i, k) !== 0) inRow[i]--;
        if (a.get(k, i) !== 0) inColumn[i]--;
      }
      // That may have freed a row that the search has passed.
      at = this.#end;
    }
  }

  /**
   * The power of two for column `k`. The norms count the diagonal too, so that a nearly triangular matrix stays as it
   * is.
   */
  #factorFor(a: Matrix, k: number): number {
    let column = 0;
    let row = 0;
    for (let i = this.#start; i < this.#end; i++) {
      column += a.get(i, k) ** 2;
      row += a.get(k, i) ** 2;
    }
    if (row < 4 * column && column < 4 * row) return 1;
    if (row === 0 || column === 0) return 1;
    const wanted = 2 ** Math.round((Math.log2(row) - Math.log2(column)) / 4);
    const factor = Math.min(Math.max(wanted, 1 / MOST_SCALE / this.scales[k]), MOST_SCALE / this.scales[k]);
    const down = Math.sqrt(column);
    const across = Math.sqrt(row);
    return down * factor + across / factor < LEAST_GAIN * (down + across) ? factor : 1;
  }
}
