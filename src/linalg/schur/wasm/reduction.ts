// The reduction to Hessenberg form on `wasm`. Step `k` makes a reflector `u`, and sums `y = a·u` and `z = aᵀ·u`. From
// those the next step finds the `p` and `q` for which the update is `a += p·uᵀ + u·qᵀ`.

import type { Local } from "../../../backends/wasm/assembler/index.js";
import { i32, local, subroutine } from "../../../backends/wasm/assembler/index.js";
import type { View } from "../../../extend/view.js";
import type { WasmSteps } from "../../../extend/wasm.js";
import type { Reflectors } from "../../orthogonal/reflectors.js";
import type { Phase, SimilarityCode } from "../../orthogonal/wasm/reduction.js";
import { emitSimilarity, reduce, Step, updaterOf } from "../../orthogonal/wasm/reduction.js";
import { annihilate } from "../../orthogonal/wasm/vectors.js";

function emitHessenberg(code: SimilarityCode, phase: Phase): void {
  // A reflector from the right changes every row.
  const stepOf = (k: Local, column: Local, room: Local): Step => new Step(code, k, column, room, 0);

  const lead = subroutine(7, (k, column, room, u, last, tauAt, lastTauAt) => {
    const step = stepOf(k, column, room);
    const { real, rows } = step;
    const { op } = real;
    const [p, q, y, tau] = [step.vector(0), step.vector(1), step.finishSum(), real.cell(lastTauAt)];
    const alongLast = local(op.mul(tau, rows.dot(y, last)));
    rows.forEach([p, q, last, y], ([p, q, last, y]) => {
      p.store(op.mul(tau, op.sub(op.mul(alongLast, last.load()), y.load())));
      q.store(op.mul(op.neg(tau), q.load()));
    });
    rows.forEach([column, last, p], updaterOf(real, last, q, step.head));
    real.setCell(tauAt, annihilate(real, column, u, step.next, step.end).tau);
  });

  // Each cell of `z` takes the place of that of `q`, which only its own column needs.
  const sweep = subroutine(6, (k, start, room, u, last, part) => {
    const step = stepOf(k, start, room);
    const [{ real, rows }, p, q, y] = [step, step.vector(0), step.vector(1), step.startSum(part)];
    step.forColumns(part, (column, j) => {
      const [update, uJ] = [updaterOf(real, last, q, j), real.cell(i32.add(u, j))];
      const z = rows.sum([column, last, p, u, y], (slots) => {
        const [cells, u, y] = [update(slots), slots[3], slots[4]];
        y.store(real.mulAdd(cells, uJ, y.load()));
        return [cells, u.load()];
      });
      real.setCell(i32.add(q, j), z);
    });
  });

  emitSimilarity(code, phase, { lead, sweep });
}

/** Makes the reflectors of `q`, and turns the `float64` work matrix `a` into the Hessenberg `qᵀ·a·q`. */
export function reduceToHessenberg(steps: WasmSteps, a: View, { v, t }: Reflectors): void {
  reduce(steps, { a, v, t }, emitHessenberg, 0.6);
}
