// A Hessenberg matrix and its basis in the memory of `wasm`. JavaScript only chooses the shifts and finds the blocks.

import type { View } from "../../../extend/view.js";
import { WasmSteps } from "../../../extend/wasm.js";
import { workMatrix, zeros } from "../../orthogonal/engine.js";
import { RotationLog } from "../../orthogonal/iteration.js";
import { Reflectors } from "../../orthogonal/reflectors.js";
import { iteratingEngine } from "../../orthogonal/wasm/rotations.js";
import type { Basis, Hessenberg, Reduce } from "../hessenberg.js";
import { followBulge } from "../hessenberg.js";
import { Matrix } from "../matrix.js";
import { ANGLES_PER_ROW, emitBulge } from "./bulge.js";
import { reduceToHessenberg } from "./reduction.js";

class WasmHessenberg implements Hessenberg {
  readonly h: Matrix;
  readonly basis: Basis | undefined;
  readonly #steps: WasmSteps;
  readonly #views: Record<"h" | "angles", View>;
  readonly #log: RotationLog | undefined;
  readonly #angles: Float64Array;

  constructor(steps: WasmSteps, { n, cells }: Matrix, wantsBasis: boolean) {
    const engine = iteratingEngine(steps);
    const [h, work] = [zeros(steps, "float64", [n + 1, n]).narrow(0, 0, n), workMatrix(engine, "float64", n, n)];
    const q = new Reflectors(engine, "float64", { rows: n, count: n - 1, widest: n, skipped: 1 });
    this.#steps = steps;
    this.#views = { h, angles: steps.scratch("float64", [n, ANGLES_PER_ROW]) };
    this.#angles = new Float64Array(n * ANGLES_PER_ROW);
    this.#cellsOf(h, cells.length).set(cells);
    steps.copy(work, h);
    reduceToHessenberg(steps, work, q);
    steps.copy(h, work);
    if (wantsBasis) {
      const z = q.toWorkMatrix();
      const log = new RotationLog(engine, z);
      this.#log = log;
      this.basis = {
        rotate: (p, q, c, s) => {
          log.rotate(p, q, c, s);
          this.#refresh();
        },
        transform: (vectors) => this.#transform(z, vectors),
      };
    }
    this.h = new Matrix(n, this.#cellsOf(h, cells.length));
  }

  chaseBulge(first: number, last: number, x: number, y: number, z: number): void {
    const [log, views, angles] = [this.#log, this.#views, this.#angles];
    const [top, right] = log === undefined ? [first, last + 1] : [0, this.h.n];
    const nanoseconds = (last - first) * (right - top);
    this.#steps.run({ views, numbers: { first, last, top, right, x, y, z }, chunks: 1, nanoseconds }, emitBulge);
    if (log !== undefined) {
      angles.set(this.#cellsOf(views.angles, angles.length));
      for (let k = first, at = ANGLES_PER_ROW * k; k < last; k++, at += ANGLES_PER_ROW) {
        followBulge(log, k, angles[at], angles[at + 1], angles[at + 2], angles[at + 3]);
      }
    }
    this.#refresh();
  }

  #transform(z: View, { cells }: Matrix): void {
    const [steps, { n }] = [this.#steps, this.h];
    const [rows, products] = [0, 1].map(() => steps.scratch("float64", [n, n]));
    this.#log?.flush();
    this.#cellsOf(rows, n * n).set(cells.subarray(0, n * n));
    steps.matmul(products, rows, z.mT);
    cells.set(this.#cellsOf(products, n * n));
    this.#refresh();
  }

  #cellsOf(view: View, length: number): Float64Array {
    return (this.#steps.array(view) as Float64Array).subarray(0, length);
  }

  /** Any step may move a buffer, or grow the memory. */
  #refresh(): void {
    const { h } = this;
    h.cells = this.#cellsOf(this.#views.h, (h.n + 1) * h.n);
  }
}

/** The {@link Reduce} of `wasm`, by Householder reflectors. Threads share those, and the work on the basis. */
export function reducingOnWasm({ backend }: WasmSteps): Reduce {
  return <R>(a: Matrix, wantsBasis: boolean, next: (form: Hessenberg) => R): R => {
    // Each matrix has steps of its own, which free its scratch memory.
    const steps = new WasmSteps(backend, []);
    let result: R | undefined;
    steps.complete(() => {
      result = next(new WasmHessenberg(steps, a, wantsBasis));
    });
    return result as R;
  };
}
