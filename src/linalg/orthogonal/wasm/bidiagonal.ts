// The reduction of a square matrix to bidiagonal form on `wasm`. Step `k` makes a left reflector `u` and applies it.
// That gives the `row` to be cleared, and it sums `y = a·row`. From those the next step makes the right reflector `v`,
// and the `p` for which its update is `a += p·vᵀ`.

import type { Local } from "../../../backends/wasm/assembler/index.js";
import { i32, local, subroutine, when } from "../../../backends/wasm/assembler/index.js";
import type { View } from "../../../extend/view.js";
import type { WasmSteps } from "../../../extend/wasm.js";
import type { Reflectors } from "../reflectors.js";
import type { Phase, ReductionCode } from "./reduction.js";
import { emitPhase, previous, reduce, Step, tauAddress } from "./reduction.js";
import { annihilate } from "./vectors.js";

function emitBidiagonal(code: ReductionCode<"leftV" | "leftT" | "rightV" | "rightT">, phase: Phase): void {
  const lead = subroutine(7, (k, column, room, u, v, leftTauAt, rightTauAt) => {
    const step = new Step(code, k, column, room);
    const { real, rows, head, end } = step;
    const { op } = real;
    when(k, () => {
      const [p, row, y] = [step.vector(0), step.vector(1), step.finishSum()];
      const { beta, tau, tailFactor } = annihilate(real, row, v, head, end);
      real.setCell(rightTauAt, tau);
      // v is (row − β·e₁) times the tail's factor, so a·v follows from y.
      const factor = local(op.mul(tau, tailFactor));
      rows.forEach([p, column, y], ([p, cells, y]) => {
        p.store(op.mul(factor, op.sub(op.mul(beta, cells.load()), y.load())));
        cells.store(op.add(cells.load(), p.load()));
      });
      real.setCell(i32.add(column, i32.sub(head, real.width)), beta);
    });
    real.setCell(leftTauAt, annihilate(real, column, u, head, end).tau);
  });

  const sweep = subroutine(7, (k, start, room, u, v, leftTauAt, part) => {
    const step = new Step(code, k, start, room);
    const { real, rows } = step;
    const [p, row, y] = [step.vector(0), step.vector(1), step.startSum(part)];
    const minusTau = local(real.op.neg(real.cell(leftTauAt)));
    step.forColumns(part, (column, j) => {
      const vJ = real.cell(i32.add(v, j));
      const dot = rows.sum([column, p, u], ([cells, p, u]) => {
        const updated = local(real.mulAdd(p.load(), vJ, cells.load()));
        cells.store(updated);
        return [updated, u.load()];
      });
      const weight = local(real.op.mul(minusTau, dot));
      const rowJ = local(real.op.add(real.cell(i32.add(column, step.head)), weight));
      real.setCell(i32.add(row, j), rowJ);
      rows.forEach([column, u, y], ([cells, u, y]) => {
        const updated = local(real.mulAdd(u.load(), weight, cells.load()));
        cells.store(updated);
        y.store(real.mulAdd(updated, rowJ, y.load()));
      });
    });
  });

  const { a, room, leftV, leftT, rightV, rightT } = code.views;
  const common = (item: Local, k: Local): Local[] => [
    k,
    a.address(item, 0, k),
    room.address(item),
    leftV.address(item, 0, k),
    rightV.address(item, 0, previous(k)),
    tauAddress(leftT, item, k),
  ];
  // The last row has nothing to clear, so no step is missing at the end.
  emitPhase(code, phase, {
    lead: (item, k) => lead(...common(item, k), tauAddress(rightT, item, previous(k))),
    sweep: (item, k, part) => sweep(...common(item, k), part),
  });
}

/** The `Bidiagonalize` of `wasm`. */
export function bidiagonalizeOnWasm(steps: WasmSteps, a: View, left: Reflectors, right: Reflectors): void {
  const views = { a, leftV: left.v, leftT: left.t, rightV: right.v, rightT: right.t };
  reduce(steps, views, emitBidiagonal, a.dtype === "float64" ? 0.5 : 0.25);
}
