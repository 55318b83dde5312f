// The reduction of a symmetric matrix to tridiagonal form on `wasm`. Step `k` makes a reflector `u`, and sums `y =
// a·u`. From those the next step finds the `w` for which the update is `a += u·wᵀ + w·uᵀ`.

import type { Local } from "../../../backends/wasm/assembler/index.js";
import { forRange, i32, local, subroutine, times, v128 } from "../../../backends/wasm/assembler/index.js";
import type { View } from "../../../extend/view.js";
import type { WasmSteps } from "../../../extend/wasm.js";
import type { Reflectors } from "../reflectors.js";
import type { Phase, SimilarityCode } from "./reduction.js";
import { emitSimilarity, reduce, runOf, Step, updaterOf } from "./reduction.js";
import { annihilate, forRun } from "./vectors.js";

/** The bytes of a column that the sweep takes at a time. More would not fit in the registers. */
export const SWEEP_RUN = 32;

/** Finds `w` from the sums of the last sweep, and gives its address. */
export function findUpdate(step: Step, last: Local, lastTauAt: Local): Local {
  const { real, rows } = step;
  const { op } = real;
  const [w, y, tau] = [step.vector(0), step.finishSum(), real.cell(lastTauAt)];
  const alongLast = local(op.mul(op.mul(tau, real.constant(0.5)), rows.dot(y, last)));
  rows.forEach([w, last, y], ([w, last, y]) => w.store(op.mul(tau, op.sub(op.mul(alongLast, last.load()), y.load()))));
  return w;
}

function emitTridiagonal(code: SimilarityCode, phase: Phase): void {
  const lead = subroutine(7, (k, column, room, u, last, tauAt, lastTauAt) => {
    const step = new Step(code, k, column, room);
    const [{ real, rows }, w] = [step, findUpdate(step, last, lastTauAt)];
    rows.forEach([column, last, w], updaterOf(real, last, w, step.head));
    real.setCell(tauAt, annihilate(real, column, u, step.next, step.end).tau);
  });

  // Only the runs from the diagonal's on are kept up. A cell below that run also stands for its mirror image.
  const sweep = subroutine(6, (k, start, room, u, last, part) => {
    const step = new Step(code, k, start, room);
    const [{ real }, w, y] = [step, step.vector(0), step.startSum(part)];
    step.forColumns(part, (column, j) => {
      const [update, uJ, first] = [updaterOf(real, last, w, j), real.cell(i32.add(u, j)), local(runOf(j, SWEEP_RUN))];
      const sums = times(SWEEP_RUN / 16, () => local(v128.zero));
      const visit = (at: Local, isMirrored: boolean): void =>
        forRun([column, last, w, u, y], at, SWEEP_RUN, (slots, i) => {
          const [cells, u, y] = [update(slots), slots[3], slots[4]];
          sums[i].set(real.mulAdd(cells, u.load(), sums[i]));
          if (isMirrored) y.store(real.mulAdd(cells, uJ, y.load()));
        });
      visit(first, false);
      forRange(i32.add(first, SWEEP_RUN), step.end, SWEEP_RUN, (at) => visit(at, true));
      real.setCell(i32.add(y, j), real.op.add(real.total(sums), real.cell(i32.add(y, j))));
    });
  });

  emitSimilarity(code, phase, { lead, sweep });
}

/** The `Tridiagonalize` of `wasm`. */
export function tridiagonalizeOnWasm(steps: WasmSteps, a: View, { v, t }: Reflectors): void {
  reduce(steps, { a, v, t }, emitTridiagonal, a.dtype === "float64" ? 0.2 : 0.1);
}
