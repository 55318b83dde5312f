// Householder reflectors `I − τ·v·vᵀ`, where `v` starts with 1. They are kept in blocks of the compact WY form
// `I − V·T·Vᵀ`, with `T` upper triangular, so that matrix products apply them.

import type { DType } from "../../core/dtypes.js";
import type { View } from "../../extend/view.js";
import type { Expr } from "../../kernels/expr.js";
import { select } from "../../kernels/expr.js";
import type { Engine } from "./engine.js";
import { cornerOf, fill, PANEL_COLUMNS, setIdentity, workMatrix, zeros } from "./engine.js";
import { rangeOf } from "./scaling.js";

/** What a reflector turns a vector's first cell `alpha` into, when the squares of the others sum to `tail`. */
export function betaOf(alpha: Expr, tail: Expr): Expr {
  const length = alpha.mul(alpha).add(tail).sqrt();
  return select(tail.le(rangeOf(alpha.type).negligible), alpha, select(alpha.lt(0), length, length.neg()));
}

/** That reflector's τ. It is 0, for the identity, if there was no tail. */
export function tauOf(alpha: Expr, beta: Expr): Expr {
  return select(alpha.eq(beta), 0, beta.sub(alpha).div(beta));
}

/** What turns the vector's tail into that of `v`. */
export function tailFactorOf(alpha: Expr, beta: Expr): Expr {
  return select(alpha.eq(beta), 0, alpha.like(1).div(alpha.sub(beta)));
}

/** How many of `count` reflectors go into a block: a power of two. */
function blockFor(count: number): number {
  return Math.min(2 ** Math.ceil(Math.log2(Math.max(count, 1))), count > 400 ? 64 : 32);
}

/** The sizes of a set of {@link Reflectors}. */
interface Sizes {
  readonly rows: number;
  readonly count: number;
  /** The most columns of a matrix that they are applied to. */
  readonly widest: number;
  /** Reflector `j` starts in row `j + skipped`. */
  readonly skipped?: number;
}

/** An orthogonal matrix `Q`, as the product of reflectors in their order. */
export class Reflectors {
  /** A work matrix with each reflector's `v` as a column. */
  readonly v: View;
  /** The `T` of each block, one below the other. */
  readonly t: View;
  readonly #engine: Engine;
  readonly #count: number;
  readonly #block: number;
  readonly #skipped: number;
  /** Two buffers for the products on the way. */
  readonly #room: readonly View[];

  constructor(engine: Engine, dtype: DType, { rows, count, widest, skipped = 0 }: Sizes) {
    const block = blockFor(count);
    this.#engine = engine;
    this.#count = count;
    this.#block = block;
    this.#skipped = skipped;
    this.v = workMatrix(engine, dtype, rows, count);
    this.t = zeros(engine.steps, dtype, [block * Math.ceil(count / block), block]);
    this.#room = [0, 1].map(() => engine.steps.scratch(dtype, [block * Math.max(widest, block)]));
  }

  /** Turns the work matrix `a` into R of `a = Q·R`, and gives `Q`. That will be applied to `widest` columns at most. */
  static factor(engine: Engine, a: View, widest: number): Reflectors {
    const [rows, columns] = a.shape;
    const sizes = { rows, count: Math.min(rows, columns), widest: Math.max(widest, columns) };
    const q = new Reflectors(engine, a.dtype, sizes);
    const panels = rows <= (engine.panels?.mostRows ?? 0) ? engine.panels : undefined;
    for (const { start, v, t } of q.#blocks()) {
      const [rest, size] = [cornerOf(a, start), v.shape[1]];
      q.#factorBlock(rest.narrow(1, 0, size), v, t, panels);
      q.#reflect(rest.narrow(1, size), v, t.mT);
    }
    return q;
  }

  /** Sets `c` to `Q·c`. */
  applyTo(c: View): void {
    for (const { start, v, t } of this.#blocks().reverse()) this.#reflect(c.narrow(0, start), v, t);
  }

  /** Sets `q` to the leading columns of `Q`. */
  writeTo(q: View): void {
    setIdentity(this.#engine.steps, q);
    // The columns before a block are still those of the identity, and it leaves them so.
    for (const { start, v, t } of this.#blocks().reverse()) this.#reflect(cornerOf(q, start), v, t);
  }

  /** Makes reflector `j` from the column `x`, turns that into `[β, 0, …]`, and gives what reflects other columns. */
  annihilate(j: number, x: View): (columns: View) => void {
    const v = this.v.narrow(1, j, 1).narrow(0, j + this.#skipped);
    const tau = this.t.narrow(0, j, 1).narrow(1, j % this.#block, 1);
    this.#factorColumn(x, v, tau);
    return (columns) => this.#reflect(columns, v, tau);
  }

  /** All of `Q`, for reflectors that were made one by one. */
  toWorkMatrix(): View {
    const q = workMatrix(this.#engine, this.v.dtype, this.v.shape[0], this.v.shape[0]);
    this.completeTriangles();
    this.writeTo(q);
    return q;
  }

  /** Fills in each `T` above its diagonal, which reflectors that were made one by one need before they are applied. */
  completeTriangles(): void {
    const { steps } = this.#engine;
    const [{ t }, block] = [this, this.#block];
    const grams = zeros(steps, t.dtype, t.shape);
    for (const { start, v } of this.#blocks()) {
      steps.matmul(cornerOf(grams.narrow(0, start - this.#skipped), 0, v.shape[1]), v.mT, v);
    }
    const room = steps.scratch(t.dtype, t.shape);
    // Neighbouring triangles are joined in pairs, all at once, until each fills its block.
    for (let size = 2; size <= block; size *= 2) {
      const [triangles, products, spare] = [t, grams, room].map((view) =>
        view.with({
          batch: [...view.batch, t.shape[0] / block, block / size],
          batchStrides: [...view.batchStrides, block * block, size * (block + 1)],
          shape: [size, size],
        }),
      );
      const upperRight = (view: View): View => view.narrow(0, 0, size / 2).narrow(1, size / 2);
      this.#join(triangles, upperRight(products), upperRight(spare));
    }
  }

  /** Each block, without the zeros above the row where it starts. */
  #blocks(): { start: number; v: View; t: View }[] {
    return Array.from({ length: this.t.shape[0] / this.#block }, (_, i) => {
      const first = i * this.#block;
      const [start, size] = [first + this.#skipped, Math.min(this.#block, this.#count - first)];
      return {
        start,
        v: this.v.narrow(1, first, size).narrow(0, start),
        t: cornerOf(this.t.narrow(0, first), 0, size),
      };
    });
  }

  #roomFor(rows: number, columns: number, isColumnMajor: boolean): View[] {
    return this.#room.map((room) =>
      room.with({ shape: [rows, columns], strides: isColumnMajor ? [1, rows] : [columns, 1] }),
    );
  }

  /** `c −= v·t·vᵀ·c`. */
  #reflect(c: View, v: View, t: View): void {
    if (c.shape[1] === 0) return;
    const { steps } = this.#engine;
    const [dots, weights] = this.#roomFor(v.shape[1], c.shape[1], c.strides[0] === 1);
    steps.matmul(dots, v.mT, c);
    steps.matmul(weights, t, dots);
    steps.matmul(c, v, weights, { alpha: -1, beta: 1 });
  }

  /** Joins the two triangles on the diagonal of `t` into one, given `V₁ᵀ·V₂`. */
  #join(t: View, products: View, room: View): void {
    const { steps } = this.#engine;
    const [split] = products.shape;
    steps.matmul(room, cornerOf(t, 0, split), products);
    steps.matmul(t.narrow(0, 0, split).narrow(1, split), room, cornerOf(t, split), { alpha: -1 });
  }

  /** Recursive QR: the left columns, their effect on the right ones, and then those. */
  #factorBlock(a: View, v: View, t: View, panels: Engine["panels"]): void {
    const columns = a.shape[1];
    if (panels !== undefined && columns <= PANEL_COLUMNS) panels.factor(a, v, t);
    else if (columns === 1) this.#factorColumn(a, v, t);
    else {
      const split = 2 ** (Math.ceil(Math.log2(columns)) - 1);
      const [leftV, leftT, rightV] = [v.narrow(1, 0, split), cornerOf(t, 0, split), cornerOf(v, split)];
      this.#factorBlock(a.narrow(1, 0, split), leftV, leftT, panels);
      this.#reflect(a.narrow(1, split), leftV, leftT.mT);
      this.#factorBlock(cornerOf(a, split), rightV, cornerOf(t, split), panels);
      const [products, room] = this.#roomFor(split, columns - split, false);
      this.#engine.steps.matmul(products, leftV.narrow(0, split).mT, rightV);
      this.#join(t, products, room);
    }
  }

  #factorColumn(x: View, v: View, tau: View): void {
    const { steps } = this.#engine;
    const [alpha, tail] = [x.narrow(0, 0, 1), x.narrow(0, 1)];
    const [squares, beta] = this.#roomFor(1, 1, false);
    steps.matmul(squares, tail.mT, tail);
    steps.map(beta, [alpha, squares], betaOf);
    steps.map(tau, [alpha, beta], tauOf);
    steps.map(v.narrow(0, 1), [tail, alpha, beta], (cell, alpha, beta) => cell.mul(tailFactorOf(alpha, beta)));
    fill(steps, v.narrow(0, 0, 1), 1);
    fill(steps, tail, 0);
    steps.copy(alpha, beta);
  }
}
