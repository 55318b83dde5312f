// What the implicit QR iterations on tridiagonal and bidiagonal matrices share. An iteration is a chain of scalar
// steps, so it runs in JavaScript, in float64. It only logs its rotations, and the engine applies thousands of them at
// a time.

import type { View } from "../../extend/view.js";
import type { Fault } from "../../kernels/backend.js";
import { epsilonOf } from "../operands.js";
import type { HostEngine, Rotations } from "./engine.js";
import { diagonalOf, zeros } from "./engine.js";

/** The message of the one fault that an iteration can raise. */
export const NO_CONVERGENCE = "the iteration did not converge; perturb the matrix slightly, and report it as a bug";

/** An iteration gives up after so many steps for each value. It takes about two. */
export const MOST_STEPS_PER_VALUE = 40;

/** A pair of cells whose squares sum to no more than this is negligible. Those squares may have underflowed. */
export const LEAST_SQUARES = 2 ** -900;

/** The rotation that turns `[x, y]` into `[r, 0]`. As it is written, the root and the divisions run side by side. */
export function rotationOf(x: number, y: number): Record<"c" | "s" | "r", number> {
  const squares = x * x + y * y;
  const r = Math.sqrt(squares);
  return { c: squares > LEAST_SQUARES ? (x / squares) * r : 1, s: squares > LEAST_SQUARES ? (y / squares) * r : 0, r };
}

const LEAST_LOG_LENGTH = 2 ** 14;

/** The rotations that are still to be applied to the columns of a batch of work matrices. */
export class RotationLog {
  readonly #engine: HostEngine;
  readonly #target: View;
  readonly #views: Pick<Rotations, "columns" | "angles" | "starts">;
  // The engine's arrays would not last from one step to the next.
  readonly #columns: Int32Array;
  readonly #angles: Float64Array;
  #starts = [0];
  #first = 0;
  #end = 0;

  constructor(engine: HostEngine, target: View) {
    const [{ steps }, [n], { dtype, items }] = [engine, target.shape, target];
    // Long enough to repay a pass over the target.
    const capacity = Math.min(Math.max(LEAST_LOG_LENGTH, 64 * n), 4 * n * n * items);
    this.#engine = engine;
    this.#target = target;
    this.#columns = new Int32Array(2 * capacity);
    this.#angles = new Float64Array(2 * capacity);
    this.#views = {
      columns: steps.scratch("int32", [capacity, 2], []),
      angles: steps.scratch(dtype, [capacity, 2], []),
      starts: steps.scratch("int32", [items + 2], []),
    };
  }

  /** Has columns `p` and `q` of the present item become `c·p + s·q` and `c·q − s·p`. */
  rotate(p: number, q: number, c: number, s: number): void {
    if (this.#end === this.#columns.length) this.flush();
    const at = this.#end;
    this.#columns[at] = p;
    this.#columns[at + 1] = q;
    this.#angles[at] = c;
    this.#angles[at + 1] = s;
    this.#end = at + 2;
  }

  /** Goes on to the next item. */
  endItem(): void {
    this.#starts.push(this.#end / 2);
  }

  /** Applies all that it holds. */
  flush(): void {
    const [engine, views, first, length] = [this.#engine, this.#views, this.#first, this.#end / 2];
    const count = Math.min(this.#starts.length, this.#target.items - first);
    (engine.array(views.columns) as Int32Array).set(this.#columns.subarray(0, this.#end));
    (engine.array(views.angles) as Float64Array).set(this.#angles.subarray(0, this.#end));
    (engine.array(views.starts) as Int32Array).set([...this.#starts, length]);
    engine.rotate(this.#target, { ...views, first, count, length });
    this.#first += this.#starts.length - 1;
    this.#starts = [0];
    this.#end = 0;
  }
}

/** One matrix with two diagonals, and when a cell of it counts as zero. */
export interface Band {
  /** The main diagonal. */
  readonly d: Float64Array;
  /** The diagonal beside it, with a 0 at its end. */
  readonly e: Float64Array;
  /** A cell is negligible up to `epsilon` times its neighbours, plus `floor`. */
  readonly epsilon: number;
  readonly floor: number;
}

/** The first row of the block that ends at row `last` and has no negligible `e`. */
export function blockStart({ d, e, epsilon, floor }: Band, last: number): number {
  let first = last;
  while (first > 0 && Math.abs(e[first - 1]) > epsilon * (Math.abs(d[first - 1]) + Math.abs(d[first])) + floor) first--;
  if (first > 0) e[first - 1] = 0;
  return first;
}

/** Sorts `d` by `key`, from the least on. Each swap is a quarter turn, which also negates one of its columns. */
function sort(d: Float64Array, key: (value: number) => number, logs: readonly RotationLog[]): void {
  for (let i = 0; i < d.length; i++) {
    let least = i;
    for (let j = i + 1; j < d.length; j++) if (key(d[j]) < key(d[least])) least = j;
    if (least === i) continue;
    [d[i], d[least]] = [d[least], d[i]];
    for (const log of logs) log.rotate(i, least, 0, 1);
  }
}

/** How to make a {@link Band} diagonal. */
export interface Iteration {
  /** Rotates the columns of the targets along with the band, and says whether it converged. */
  run(band: Band, ...logs: RotationLog[]): boolean;
  /** The values come in ascending order of this. */
  key(value: number): number;
}

/**
 * Diagonalizes the main diagonal of each matrix in `a` and the one above it, and rotates the work matrices `targets`
 * along. It gives the new diagonals. Those of a matrix that is not finite are NaN.
 */
export function diagonalize(
  engine: HostEngine,
  a: View,
  targets: readonly View[],
  iteration: Iteration,
): { values: View; fault: Fault } {
  const [{ steps }, [n]] = [engine, a.shape];
  const diagonals = zeros(steps, a.dtype, [2, n]);
  const values = diagonals.select(0, 0);
  steps.copy(values, diagonalOf(a));
  steps.copy(diagonals.select(0, 1).narrow(0, 0, n - 1), diagonalOf(a.narrow(1, 1)));
  const cells = new Float64Array((engine.array(diagonals) as Float64Array).subarray(0, 2 * n * a.items));
  const logs = targets.map((target) => new RotationLog(engine, target));
  const epsilon = epsilonOf(a.dtype) / 2;
  let fault = 0;
  for (let at = 0; at < cells.length; at += 2 * n) {
    const [d, e] = [cells.subarray(at, at + n), cells.subarray(at + n, at + 2 * n)];
    let largest = 0;
    for (let i = 0; i < n; i++) largest = Math.max(largest, Math.abs(d[i]), Math.abs(e[i]));
    if (!Number.isFinite(largest)) d.fill(NaN);
    else if (iteration.run({ d, e, epsilon, floor: largest * 2 ** -106 }, ...logs)) sort(d, iteration.key, logs);
    else fault = 1;
    for (const log of logs) log.endItem();
  }
  for (const log of logs) log.flush();
  (engine.array(diagonals) as Float64Array).set(cells);
  return { values, fault };
}
