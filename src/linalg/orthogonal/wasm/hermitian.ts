// The reduction of a Hermitian matrix to real tridiagonal form on `wasm`. It goes as that of a symmetric one does, with
// the update `a += u·wᴴ + w·uᴴ`. Each of `u` and `w` is followed in memory by itself times i, so a complex product is
// two real ones.

import type { Local } from "../../../backends/wasm/assembler/index.js";
import { forRange, i32, local, subroutine, times, v128 } from "../../../backends/wasm/assembler/index.js";
import type { View } from "../../../extend/view.js";
import type { WasmSteps } from "../../../extend/wasm.js";
import { PHASE, partsOf } from "../hermitian.js";
import type { Reflectors } from "../reflectors.js";
import type { Phase, ReductionCode } from "./reduction.js";
import { emitPhase, previous, reduce, runOf, Step, tauAddress } from "./reduction.js";
import { findUpdate, SWEEP_RUN } from "./tridiagonal.js";
import type { Slot, Vector } from "./vectors.js";
import { annihilate, forRun, Rows } from "./vectors.js";

/**
 * Gives what adds the update to one vector of the column at place `j`. Its slots are the column's, and those of
 * `sources`.
 */
function complexUpdaterOf(step: Step, last: Local, j: Local): { sources: Local[]; update(slots: Slot[]): Vector } {
  const { real } = step;
  const w = step.vector(0);
  const [wRe, lastRe] = [w, last].map((vector) => real.cell(i32.add(vector, j)));
  const [wIm, lastIm] = [w, last].map((vector) => local(real.op.neg(real.cell(i32.add(vector, j), real.width))));
  const factors = [wRe, wIm, lastRe, lastIm];
  return {
    sources: [last, step.after(last), w, step.after(w)],
    update([cells, ...sources]) {
      const updated = local(
        factors.reduce((sum, factor, i) => real.mulAdd(sources[i].load(), factor, sum), cells.load()),
      );
      cells.store(updated);
      return updated;
    },
  };
}

function emitHermitian(code: ReductionCode<"v" | "t" | "phases">, phase: Phase): void {
  const { a, room, v, t, phases } = code.views;

  const lead = subroutine(8, (k, column, room, u, last, tauAt, lastTauAt, phaseAt) => {
    const step = new Step(code, k, column, room);
    const { real, rows } = step;
    const { op, width } = real;
    const timesI = real.multiplierBy(v128.zero, real.constant(1));
    const appendTimesI = (x: Local): void =>
      rows.forEach([x, step.after(x)], ([x, next]) => next.store(timesI(x.load())));
    appendTimesI(findUpdate(step, last, lastTauAt));
    const { sources, update } = complexUpdaterOf(step, last, step.head);
    rows.forEach([column, ...sources], update);

    // The column over its phase starts with a real number, and so has a real reflector.
    const head = local(i32.add(column, step.next));
    const [cos, sin] = PHASE.map((part) => real.apply(part, real.cell(head), real.cell(head, width)));
    const overPhase = real.multiplierBy(cos, op.neg(sin));
    new Rows(real, step.next, step.end).forEach([column], ([cells]) => cells.store(overPhase(cells.load())));
    real.setCell(i32.add(head, width), v128.zero);
    const { tau } = annihilate(real, column, u, step.next, step.end);
    appendTimesI(u);
    real.setCell(tauAt, tau);
    real.setCell(i32.add(tauAt, i32.add(t.strides[0], width)), tau);

    const [re, im] = [real.cell(phaseAt), real.cell(phaseAt, width)];
    real.setCell(i32.add(phaseAt, 2 * width), op.sub(op.mul(re, cos), op.mul(im, sin)));
    real.setCell(i32.add(phaseAt, 3 * width), op.add(op.mul(re, sin), op.mul(im, cos)));
  });

  // Only the runs from the diagonal's on are kept up. A cell below that run also stands for its conjugate mirror image.
  const sweep = subroutine(6, (k, start, room, u, last, part) => {
    const step = new Step(code, k, start, room);
    const [{ real }, y, turned] = [step, step.startSum(part), step.after(u)];
    const { op, width } = real;
    step.forColumns(part, (column, j) => {
      const { sources, update } = complexUpdaterOf(step, last, j);
      const [uJ, yJ, first] = [i32.add(u, j), i32.add(y, j), runOf(j, SWEEP_RUN)].map((value) => local(value));
      const timesUJ = real.multiplierBy(real.cell(uJ), real.cell(uJ, width));
      const [re, minusIm] = times(2, () => local(v128.zero));
      const visit = (at: Local, isMirrored: boolean): void =>
        forRun([u, turned, y, column, ...sources], at, SWEEP_RUN, ([u, turned, y, ...slots]) => {
          const cells = update(slots);
          re.set(real.mulAdd(cells, u.load(), re));
          minusIm.set(real.mulAdd(cells, turned.load(), minusIm));
          if (isMirrored) y.store(op.add(y.load(), timesUJ(cells)));
        });
      visit(first, false);
      forRange(i32.add(first, SWEEP_RUN), step.end, SWEEP_RUN, (at) => visit(at, true));
      real.setCell(yJ, op.add(real.cell(yJ), real.total([re])));
      real.setCell(i32.add(yJ, width), op.sub(real.cell(yJ, width), real.total([minusIm])));
    });
  });

  // Each step has two real reflectors.
  const both = (k: Local): Local[] => [k, previous(k)].map((step) => local(i32.mul(step, 2)));
  const common = (item: Local, k: Local): Local[] => [
    k,
    a.address(item, 0, k),
    room.address(item),
    ...both(k).map((j) => v.address(item, 0, j)),
  ];
  emitPhase(code, phase, {
    lead: (item, k) =>
      lead(...common(item, k), ...both(k).map((j) => tauAddress(t, item, j)), phases.address(item, i32.mul(k, 2))),
    sweep: (item, k, part) => sweep(...common(item, k), part),
  });
}

/** The `TridiagonalizeHermitian` of `wasm`. */
export function tridiagonalizeHermitianOnWasm(steps: WasmSteps, a: View, { v, t }: Reflectors, phases: View): void {
  reduce(steps, { a: partsOf(a)[0], v, t, phases }, emitHermitian, a.dtype === "float64" ? 0.8 : 0.4);
}
