// Factorizations of tiny matrices on `wasm`, with one matrix in each lane of a vector and a variable for each cell. QR
// is Householder's, and the others use Jacobi's rotations, which need no branch for each matrix.

import type { Local, V128 } from "../../../backends/wasm/assembler/index.js";
import { blend, i32, local, loop, times, v128 } from "../../../backends/wasm/assembler/index.js";
import type { View } from "../../../extend/view.js";
import type { WasmSteps, WasmView } from "../../../extend/wasm.js";
import type { Gathered, LanesCode } from "../../panels/gather.js";
import { forLanes, gather, passOverLanes } from "../../panels/gather.js";
import type { EighViews } from "../eigh.js";
import { MOST_SWEEPS, tangentOf, toleranceOf } from "../jacobi.js";
import type { QrViews } from "../qr.js";
import { unlessLost } from "../scaling.js";
import type { SvdViews } from "../svd.js";
import { signedBy, upright } from "../svd.js";
import type { Vector } from "./vectors.js";
import { Vectors } from "./vectors.js";

/** A matrix, by its columns. */
type Columns = Vector[][];

/** The code of one chunk, which has an item for each lane. */
export class Lanes {
  readonly real: Vectors;
  readonly #gathered: ReadonlyMap<WasmView, Gathered>;

  constructor(real: Vectors, views: readonly WasmView[], items: readonly Local[]) {
    this.real = real;
    this.#gathered = new Map(views.map((view) => [view, gather(view, items)]));
  }

  get(view: WasmView, ...indices: number[]): Vector {
    return (this.#gathered.get(view) as Gathered).load(...indices);
  }

  set(view: WasmView, value: V128, ...indices: number[]): void {
    (this.#gathered.get(view) as Gathered).store(value, ...indices);
  }

  setMatrix(view: WasmView, columns: readonly (readonly V128[])[]): void {
    for (const [j, column] of columns.entries()) for (const [i, cell] of column.entries()) this.set(view, cell, i, j);
  }

  identity(rows: number, columns: number): Columns {
    return times(columns, (j) => times(rows, (i) => local(this.real.constant(Number(i === j)))));
  }

  dot(x: readonly V128[], y: readonly V128[]): Vector {
    return local(x.reduce((sum, cell, i) => this.real.mulAdd(cell, y[i], sum), v128.zero));
  }
}

export function forEachChunk(code: LanesCode<never>, body: (lanes: Lanes) => void): void {
  const real = new Vectors(code, code.views.a.dtype);
  forLanes(code, (items) => body(new Lanes(real, Object.values(code.views), items)));
}

/** Turns `a` into R of its QR factorization, and gives so many `columns` of Q. */
function triangularize(lanes: Lanes, a: Columns, columns: number): Columns {
  const [{ real }, rows] = [lanes, a[0].length];
  const reflections = times(Math.min(rows - 1, a.length), (k) => {
    const [alpha, ...tail] = a[k].slice(k);
    const { beta, tau, tailFactor } = real.reflector(alpha, lanes.dot(tail, tail));
    const v = [local(real.constant(1)), ...tail.map((cell) => local(real.op.mul(cell, tailFactor)))];
    const reflect = (column: Vector[]): void => {
      const weight = local(real.op.mul(real.op.neg(tau), lanes.dot(v, column.slice(k))));
      for (const [i, cell] of column.slice(k).entries()) cell.set(real.mulAdd(weight, v[i], cell));
    };
    alpha.set(beta);
    for (const cell of tail) cell.set(v128.zero);
    a.slice(k + 1).forEach(reflect);
    return reflect;
  });
  const q = lanes.identity(rows, columns);
  for (let k = reflections.length - 1; k >= 0; k--) q.slice(k).forEach(reflections[k]);
  return q;
}

/** A rotation of columns `p` and `q`, which clears the cell `[p, q]` of a symmetric matrix. */
export interface Plane {
  /** The matrix's cells `[p, p]`, `[q, q]` and `[p, q]`. */
  readonly cells: readonly Vector[];
  /** Gets the tangent, and what rotates two vectors. */
  rotate(tangent: Vector, turn: (x: readonly Vector[], y: readonly Vector[]) => void): void;
}

/** Sweeps over all pairs of `n` columns, until no lane rotates. A lane that has converged stays as it is. */
export function sweep({ real }: Lanes, n: number, tolerance: number, planeOf: (p: number, q: number) => Plane): void {
  const { op } = real;
  const sweepsLeft = local(MOST_SWEEPS);
  loop((again) => {
    const turned = local(v128.zero);
    for (let p = 0; p < n; p++) {
      for (let q = p + 1; q < n; q++) {
        const { cells, rotate } = planeOf(p, q);
        const tangent = real.apply((pp, qq, pq) => tangentOf(pp, qq, pq, tolerance), ...cells);
        const c = real.apply((t) => t.like(1).div(t.mul(t).add(1).sqrt()), tangent);
        const s = local(op.mul(tangent, c));
        turned.set(v128.or(turned, tangent));
        rotate(tangent, (xs, ys) => {
          for (const [i, x] of xs.entries()) {
            const next = local(op.sub(op.mul(c, x), op.mul(s, ys[i])));
            ys[i].set(real.mulAdd(s, x, op.mul(c, ys[i])));
            x.set(next);
          }
        });
      }
    }
    sweepsLeft.add(-1);
    again(i32.and(v128.any_true(turned), i32.ne(sweepsLeft, 0)));
  });
}

/** Sorts `records` by their first cells, with a fixed network of swaps. */
export function sortBy(records: Columns, precedes: (x: V128, y: V128) => V128): void {
  for (let end = 1; end < records.length; end++) {
    for (let j = end; j > 0; j--) {
      const [xs, ys] = [records[j - 1], records[j]];
      const swaps = local(precedes(ys[0], xs[0]));
      for (const [i, x] of xs.entries()) {
        const earlier = local(blend(swaps, ys[i], x));
        ys[i].set(blend(swaps, x, ys[i]));
        x.set(earlier);
      }
    }
  }
}

function emitQr(code: LanesCode<keyof QrViews>, m: number, n: number, rowsOfR: number): void {
  const { a, unit, Q, R } = code.views;
  forEachChunk(code, (lanes) => {
    const { op } = lanes.real;
    const units = times(n, (j) => lanes.get(unit, j));
    const work = times(n, (j) => times(m, (i) => local(op.div(lanes.get(a, i, j), units[j]))));
    lanes.setMatrix(Q, triangularize(lanes, work, Q === undefined ? 0 : rowsOfR));
    lanes.setMatrix(
      R,
      work.map((column, j) => column.slice(0, rowsOfR).map((cell) => op.mul(cell, units[j]))),
    );
  });
}

function emitEigh(code: LanesCode<keyof EighViews>, n: number): void {
  const { a, eigenvalues, eigenvectors } = code.views;
  forEachChunk(code, (lanes) => {
    const [{ real }, unit] = [lanes, lanes.get(code.views.unit)];
    const { op } = real;
    const lower = times(n, (i) => times(i + 1, (j) => local(op.div(lanes.get(a, i, j), unit))));
    const work = times(n, (j) => times(n, (i) => lower[Math.max(i, j)][Math.min(i, j)]));
    const vectors = lanes.identity(eigenvectors === undefined ? 0 : n, n);
    sweep(lanes, n, toleranceOf(a.dtype, 1), (p, q) => {
      const [pp, qq, pq] = [work[p][p], work[q][q], work[p][q]];
      const outside = (j: number): Vector[] => [...work[j].filter((_, i) => i !== p && i !== q), ...vectors[j]];
      const rotate: Plane["rotate"] = (tangent, turn) => {
        turn(outside(p), outside(q));
        pp.set(op.sub(pp, op.mul(tangent, pq)));
        qq.set(op.add(qq, op.mul(tangent, pq)));
        pq.set(v128.and(pq, op.eq(tangent, v128.zero)));
      };
      return { cells: [pp, qq, pq], rotate };
    });
    sortBy(
      times(n, (j) => [work[j][j], ...vectors[j]]),
      op.lt,
    );
    times(n, (j) => lanes.set(eigenvalues, op.mul(work[j][j], unit), j));
    lanes.setMatrix(
      eigenvectors,
      vectors.map((column) => column.map((cell) => real.apply(unlessLost, cell, unit))),
    );
  });
}

/** Rotates the columns of `a` until they are orthogonal. Their QR factorization then gives U, whatever their rank. */
function emitSvd(code: LanesCode<keyof SvdViews>, m: number, n: number, columnsOfU: number): void {
  const { a, U, S, Vh } = code.views;
  forEachChunk(code, (lanes) => {
    const [{ real }, unit] = [lanes, lanes.get(code.views.unit)];
    const work = times(n, (j) => times(m, (i) => local(real.op.div(lanes.get(a, i, j), unit))));
    const vectors = lanes.identity(U === undefined ? 0 : n, n);
    const both = (j: number): Vector[] => [...work[j], ...vectors[j]];
    sweep(lanes, n, toleranceOf(a.dtype, m), (p, q) => ({
      cells: [lanes.dot(work[p], work[p]), lanes.dot(work[q], work[q]), lanes.dot(work[p], work[q])],
      rotate: (_, turn) => turn(both(p), both(q)),
    }));
    const lengths = work.map((column) => local(real.op.sqrt(lanes.dot(column, column))));
    sortBy(
      times(n, (j) => [lengths[j], ...(U === undefined ? [] : both(j))]),
      real.op.gt,
    );
    times(n, (j) => lanes.set(S, real.op.mul(lengths[j], unit), j));
    if (U === undefined) return;
    const q = triangularize(lanes, work, columnsOfU);
    const signed = (cell: V128, j: number): V128 => (j < n ? real.apply(signedBy, cell, work[j][j]) : cell);
    lanes.setMatrix(
      U,
      q.map((column, j) => column.map((cell) => real.apply(unlessLost, signed(cell, j), unit))),
    );
    lanes.setMatrix(
      Vh,
      times(n, (j) => vectors.map((row) => real.apply(unlessLost, row[j], unit))),
    );
  });
}

/** The steps of an item, to which its time is in proportion. */
const stepsOf = ({ shape: [m, n] }: View): number => 16 + m * n * n;

/** `factorQr` for tiny matrices. */
export function tinyQr(steps: WasmSteps, { a, unit, Q, R }: QrViews): void {
  steps.run(passOverLanes({ a, unit, Q, R }, stepsOf(a)), emitQr, a.shape[0], a.shape[1], R.shape[0]);
}

/** `factorEigh` for tiny matrices. */
export function tinyEigh(steps: WasmSteps, { a, unit, eigenvalues, eigenvectors }: EighViews): void {
  steps.run(passOverLanes({ a, unit, eigenvalues, eigenvectors }, 8 * stepsOf(a)), emitEigh, a.shape[0]);
}

/** `factorSvd` for tiny matrices. */
export function tinySvd(steps: WasmSteps, views: SvdViews): void {
  const { a, unit, U, S, Vh } = upright(views);
  steps.run(passOverLanes({ a, unit, U, S, Vh }, 12 * stepsOf(a)), emitSvd, a.shape[0], a.shape[1], U?.shape[1] ?? 0);
}
