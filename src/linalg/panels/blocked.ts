// The recursive algorithms, for any backend. They halve a matrix until it is a narrow panel, so that nearly
// all the arithmetic falls to the backend's own product.

import type { Steps } from "../../extend/steps.js";
import type { View } from "../../extend/view.js";

/** Which rows {@link Panels.swapRows} swaps. */
export interface Swaps {
  /** The row that the first pivot is for. */
  readonly first?: number;
  /** So many columns, from number `first` on, stay as they are. */
  readonly skipped?: number;
  /** Whether to undo the swaps. */
  readonly reverse?: boolean;
}

/** What a backend brings: its kernels for narrow panels. They raise fault 1 if they fail. */
export interface Panels<S extends Steps> {
  /** The most columns of the `a` that each kernel takes. */
  readonly sides: Readonly<Record<"triangle" | "cholesky" | "lu", number>>;
  /** `x = tril(a)⁻¹·b`, where `x` may be `b`. It pays no heed to `upper`. */
  substitute(steps: S, views: Record<"a" | "b" | "x", View>, triangle: Triangle): void;
  /** Factors the square at the left of `a`, whose rows have no gaps, and zeroes all to the right of the diagonal. */
  cholesky(steps: S, a: View): void;
  /** LU of an `a` that is not wide, and has `above` rows above it. Pivots count those too, from 1. */
  eliminate(steps: S, a: View, pivots: View, above: number, refusesSingular: boolean): void;
  /** Swaps each row of `x`, which has no gaps, with the one that its pivot names. */
  swapRows(steps: S, x: View, pivots: View, swaps: Swaps): void;
}

/** Which triangle of a matrix a system has. */
export interface Triangle {
  readonly upper: boolean;
  readonly unitriangular: boolean;
  /** A promise that `a` and `b` are both real and lower triangular, which spares most of the work on zeros. */
  readonly areLower: boolean;
}

/** A range of rows or columns. */
type Span = readonly [start: number, end: number];

const LOWER: Triangle = { upper: false, unitriangular: false, areLower: false };
const UPDATE = { alpha: -1, beta: 1 };
/** A symmetric update computes squares of up to this side whole, because smaller products run less well. */
const LARGEST_WHOLE_SQUARE = 128;

/** Cuts near the middle, where the first part fills whole tiles. */
function halves([start, end]: Span): [Span, Span] {
  const middle = start + 8 * Math.ceil((end - start) / 16);
  return [
    [start, middle],
    [middle, end],
  ];
}

const lengthOf = ([start, end]: Span): number => end - start;

function part(a: View, rows: Span, columns: Span = [0, a.shape[1]]): View {
  const offset = a.offset + rows[0] * a.strides[0] + columns[0] * a.strides[1];
  return a.with({ offset, shape: [lengthOf(rows), lengthOf(columns)] });
}

/** `a` with its first `dims` dims in reverse. Reversing both makes an upper triangle a lower one. */
export function flipped(a: View, dims: 1 | 2): View {
  const last = a.strides.slice(0, dims).reduce((offset, stride, d) => offset + (a.shape[d] - 1) * stride, a.offset);
  return a.with({ offset: last, strides: a.strides.map((stride, d) => (d < dims ? -stride : stride)) });
}

/** The algorithms, on the steps of one launch. */
export class Blocked<S extends Steps> {
  readonly steps: S;
  readonly panels: Panels<S>;

  constructor(steps: S, panels: Panels<S>) {
    this.steps = steps;
    this.panels = panels;
  }

  /** `x = a⁻¹·b`, for one triangle of `a`. Without `b`, it works in place. */
  solve(triangle: Triangle, a: View, x: View, b = x): void {
    const { upper, areLower } = triangle;
    if (a.shape[0] <= this.panels.sides.triangle) {
      const views = upper ? { a: flipped(a, 2), b: flipped(b, 1), x: flipped(x, 1) } : { a, b, x };
      this.panels.substitute(this.steps, views, triangle);
      return;
    }
    if (b !== x) this.steps.copy(x, b);
    const [top, bottom] = halves([0, a.shape[0]]);
    const [first, second] = upper ? [bottom, top] : [top, bottom];
    const columns = areLower ? top : undefined;
    this.solve(triangle, part(a, first, first), part(x, first, columns));
    this.steps.matmul(part(x, second, columns), part(a, second, first), part(x, first, columns), UPDATE);
    this.solve({ ...triangle, areLower: false }, part(a, second, second), part(x, second, columns));
    if (areLower) this.solve(triangle, part(a, bottom, bottom), part(x, bottom, bottom));
  }

  /** Turns the lower triangle of `a` into its Cholesky factor, in those `columns` that earlier ones have updated. */
  cholesky(a: View, columns: Span = [0, a.shape[0]]): void {
    const [[start, end], n] = [columns, a.shape[0]];
    if (end - start > this.panels.sides.cholesky) {
      const [left, right] = halves(columns);
      this.cholesky(a, left);
      this.#updateTrapezoid(a, [right[0], n], right, left);
      this.cholesky(a, right);
      return;
    }
    this.panels.cholesky(this.steps, part(a, columns, [start, n]));
    if (end < n) this.solve(LOWER, part(a, columns, columns), part(a, [end, n], columns).mT);
  }

  /** Turns `a` into its LU factors, with partial pivoting. */
  lu(a: View, pivots: View, refusesSingular: boolean): void {
    const [m, n] = a.shape;
    const solveForU = (rows: Span, columns: Span): void =>
      this.solveUnitLower(part(a, rows, rows), part(a, rows, columns));
    const factor = (columns: Span): void => {
      const [first, length] = [columns[0], lengthOf(columns)];
      if (length <= this.panels.sides.lu) {
        const chosen = pivots.narrow(0, first, length);
        this.panels.eliminate(this.steps, part(a, [first, m], columns), chosen, first, refusesSingular);
        if (length < n) this.panels.swapRows(this.steps, a, chosen, { first, skipped: length });
        return;
      }
      const [left, right] = halves(columns);
      const below: Span = [right[0], m];
      factor(left);
      solveForU(left, right);
      this.subtractProduct(part(a, below, right), part(a, below, left), part(a, left, right));
      factor(right);
    };
    factor([0, Math.min(m, n)]);
    if (n > m) solveForU([0, m], [m, n]);
  }

  /** LU's `b = l⁻¹·b`, where `l` is lower triangular with ones on its diagonal. */
  protected solveUnitLower(l: View, b: View): void {
    this.solve({ ...LOWER, unitriangular: true }, l, b);
  }

  /** LU's `c −= a·b`. */
  protected subtractProduct(c: View, a: View, b: View): void {
    this.steps.matmul(c, a, b, UPDATE);
  }

  /**
   * Takes the products of the `done` columns from a block that starts on the diagonal, and skips most of what is above.
   */
  #updateTrapezoid(a: View, rows: Span, columns: Span, done: Span): void {
    if (lengthOf(columns) > LARGEST_WHOLE_SQUARE) {
      const [left, right] = halves(columns);
      this.#updateTrapezoid(a, rows, left, done);
      this.#updateTrapezoid(a, [right[0], rows[1]], right, done);
    } else {
      this.steps.matmul(part(a, rows, columns), part(a, rows, done), part(a, columns, done).mT, UPDATE);
    }
  }
}
