// Jacobi's method for tiny Hermitian matrices on `wasm`, with one in each lane. A phase on row and column `q` makes the
// cell `[q, p]` real, and the rotation of the symmetric case then clears it.

import type { V128 } from "../../../backends/wasm/assembler/index.js";
import { blend, local, times, v128 } from "../../../backends/wasm/assembler/index.js";
import type { WasmSteps } from "../../../extend/wasm.js";
import type { LanesCode } from "../../panels/gather.js";
import { passOverLanes } from "../../panels/gather.js";
import type { EighViews } from "../eigh.js";
import { toleranceOf } from "../jacobi.js";
import { unlessLost } from "../scaling.js";
import type { Plane } from "./tiny.js";
import { forEachChunk, sortBy, sweep } from "./tiny.js";
import type { Vector } from "./vectors.js";

/** The real and the imaginary part of a cell. */
type Cell = Vector[];

function emitHermitian(code: LanesCode<keyof EighViews>, n: number): void {
  const { a, eigenvalues, eigenvectors } = code.views;
  forEachChunk(code, (lanes) => {
    const [{ real }, unit] = [lanes, lanes.get(code.views.unit)];
    const { op } = real;
    const load = (...indices: number[]): Vector => local(op.div(lanes.get(a, ...indices), unit));
    const diagonal = times(n, (i) => load(0, i, i));
    const lower = times(n, (i) => times(i, (j): Cell => [load(0, i, j), load(1, i, j)]));
    const vectors = lanes
      .identity(eigenvectors === undefined ? 0 : n, n)
      .map((column) => column.map((re): Cell => [re, local(v128.zero)]));

    sweep(lanes, n, toleranceOf(a.dtype, 1), (p, q) => {
      const [[re, im], others] = [lower[q][p], times(n, (i) => i).filter((i) => i !== p && i !== q)];
      const size = local(op.sqrt(lanes.dot([re, im], [re, im])));
      const columnOf = (j: number): Cell[] => [
        ...others.map((i) => (i > j ? lower[i][j] : lower[j][i])),
        ...vectors[j],
      ];
      // A cell above the diagonal is stored as the conjugate below it.
      const conjugateUpper = (): void => {
        for (const j of [p, q]) for (const i of others) if (i < j) lower[j][i][1].set(op.neg(lower[j][i][1]));
      };
      const rotate: Plane["rotate"] = (tangent, turn) => {
        const isIdle = local(op.eq(tangent, v128.zero));
        const phaseOf = (part: V128, otherwise: number): Vector =>
          local(blend(isIdle, real.constant(otherwise), op.div(part, size)));
        const [cos, sin] = [phaseOf(re, 1), phaseOf(im, 0)];
        conjugateUpper();
        for (const [x, y] of columnOf(q)) {
          const turned = local(op.sub(op.mul(x, cos), op.mul(y, sin)));
          y.set(real.mulAdd(x, sin, op.mul(y, cos)));
          x.set(turned);
        }
        turn(columnOf(p).flat(), columnOf(q).flat());
        conjugateUpper();
        diagonal[p].set(op.sub(diagonal[p], op.mul(tangent, size)));
        diagonal[q].set(op.add(diagonal[q], op.mul(tangent, size)));
        for (const part of [re, im]) part.set(v128.and(part, isIdle));
      };
      return { cells: [diagonal[p], diagonal[q], size], rotate };
    });

    sortBy(
      times(n, (j) => [diagonal[j], ...vectors[j].flat()]),
      op.lt,
    );
    for (const [j, column] of vectors.entries()) {
      lanes.set(eigenvalues, op.mul(diagonal[j], unit), j);
      for (const [i, cell] of column.entries())
        times(2, (part) => lanes.set(eigenvectors, real.apply(unlessLost, cell[part], unit), part, i, j));
    }
  });
}

/** `factorHermitian` for tiny matrices. */
export function tinyHermitian(steps: WasmSteps, { a, unit, eigenvalues, eigenvectors }: EighViews): void {
  const [n] = eigenvalues.shape;
  steps.run(passOverLanes({ a, unit, eigenvalues, eigenvectors }, 24 * (16 + n ** 3)), emitHermitian, n);
}
