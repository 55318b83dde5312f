// Francis's implicit QR iteration with two shifts at a time, which keeps to real arithmetic. It turns a Hessenberg
// matrix into its real Schur form: upper triangular, but for a 2×2 block on the diagonal for each pair of complex
// eigenvalues.

import type { Hessenberg } from "./hessenberg.js";
import type { Matrix } from "./matrix.js";
import { EPSILON, FLOOR, lengthOf } from "./matrix.js";

/** An eigenvalue takes about two steps. After so many, the shifts may be going round in a cycle. */
const STEPS_BEFORE_EXCEPTIONAL = 10;
/** After so many, a cell need only be negligible beside the whole matrix, and no longer beside its neighbours. */
const STEPS_BEFORE_LENIENT = 35;
const MOST_STEPS = 1000;

/** The iteration on one matrix, whose largest cell is at its height. */
export class Francis {
  readonly #form: Hessenberg;
  readonly #h: Matrix;
  /** The real parts of the eigenvalues, and then the imaginary ones. Of a pair, the positive one comes first. */
  readonly #values: Float64Array;
  /** The block of rows and columns that it works on. The cells to its left and below it are zeros. */
  #first = 0;
  #last = 0;

  constructor(form: Hessenberg, values: Float64Array) {
    this.#form = form;
    this.#h = form.h;
    this.#values = values;
  }

  /** Finds all eigenvalues, from the last row up, and says whether it converged. */
  run(): boolean {
    const h = this.#h;
    const values = this.#values;
    const lenientFloor = EPSILON * h.largest();
    this.#last = h.n - 1;
    for (let steps = 0; this.#last >= 0; ) {
      this.#findBlock(steps < STEPS_BEFORE_LENIENT ? FLOOR : lenientFloor);
      const size = this.#last - this.#first + 1;
      if (size > 2) {
        if (++steps > MOST_STEPS) return false;
        this.#step(steps);
        continue;
      }
      if (size === 2) this.#splitCorner();
      else {
        values[this.#last] = h.get(this.#last, this.#last);
        values[h.n + this.#last] = 0;
      }
      this.#last -= size;
      steps = 0;
    }
    return true;
  }

  /** Starts the block at the last negligible cell below the diagonal. The second test is Ahues and Tisseur's. */
  #findBlock(floor: number): void {
    const h = this.#h;
    let k = this.#last;
    for (; k > 0; k--) {
      const below = Math.abs(h.get(k, k - 1));
      if (below <= floor) break;
      const before = h.get(k - 1, k - 1);
      const own = h.get(k, k);
      if (below > EPSILON * (Math.abs(before) + Math.abs(own))) continue;
      if (below * Math.abs(h.get(k - 1, k)) <= EPSILON * Math.abs(own * (before - own))) break;
    }
    if (k > 0) h.set(k, k - 1, 0);
    this.#first = k;
  }

  /**
   * Writes the eigenvalues of the block's last 2×2 corner to their places. If they are real, the second is the one
   * nearer to the last cell, and it gives how far the first is from that cell.
   */
  #solveCorner(): number {
    const h = this.#h;
    const values = this.#values;
    const k = this.#last;
    const last = h.get(k, k);
    const half = (h.get(k - 1, k - 1) - last) / 2;
    const product = h.get(k - 1, k) * h.get(k, k - 1);
    const discriminant = half * half + product;
    const root = Math.sqrt(Math.abs(discriminant));
    const areReal = discriminant >= 0;
    const far = areReal ? half + (half < 0 ? -root : root) : half;
    values[k - 1] = last + far;
    values[k] = areReal && far !== 0 ? last - product / far : last + far;
    values[h.n + k - 1] = areReal ? 0 : root;
    values[h.n + k] = areReal ? 0 : -root;
    return far;
  }

  /**
   * Finishes a block of two rows. If its eigenvalues are real, a rotation to the first eigenvector makes it triangular.
   */
  #splitCorner(): void {
    const h = this.#h;
    const values = this.#values;
    const k = this.#last;
    const far = this.#solveCorner();
    const { basis } = this.#form;
    if (values[h.n + k] !== 0 || basis === undefined) return;
    const length = lengthOf(far, h.get(k, k - 1));
    const c = far / length;
    const s = h.get(k, k - 1) / length;
    h.rotateRows(k - 1, k, c, s, k - 1);
    h.rotateColumns(k - 1, k, c, s, k + 1);
    basis.rotate(k - 1, k, c, s);
    h.set(k, k - 1, 0);
  }

  /** One step, with the shifts `re ± i·im`. */
  #step(count: number): void {
    const h = this.#h;
    const first = this.#first;
    const last = this.#last;
    this.#solveCorner();
    let re = this.#values[last];
    let im = this.#values[h.n + last];
    if (count % STEPS_BEFORE_EXCEPTIONAL === 0) {
      // These are LAPACK's exceptional shifts, from the two ends of the block in turn.
      const isAtEnd = count % (2 * STEPS_BEFORE_EXCEPTIONAL) === 0;
      const k = isAtEnd ? last : first + 2;
      const size = Math.abs(h.get(k, k - 1)) + Math.abs(h.get(k - 1, k - 2));
      re = (isAtEnd ? h.get(last, last) : h.get(first, first)) + 0.75 * size;
      im = Math.sqrt(0.4375) * size;
    }
    // The first column of (h − re)² + im² has only these three cells.
    const top = h.get(first, first) - re;
    const below = h.get(first + 1, first);
    this.#form.chaseBulge(
      first,
      last,
      top * top + im * im + h.get(first, first + 1) * below,
      below * (top + (h.get(first + 1, first + 1) - re)),
      below * h.get(first + 2, first + 1),
    );
  }
}
