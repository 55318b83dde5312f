// Householder reductions to tridiagonal and bidiagonal form on `wasm`. Each step must read all that is left of the matrix
// to find the next update. So it applies the last update as it reads, and the matrix passes through the cache only once.

import type { Code, Int, Local } from "../../../backends/wasm/assembler/index.js";
import {
  choose,
  forRange,
  i32,
  local,
  stepped,
  subroutine,
  times,
  v128,
  when,
} from "../../../backends/wasm/assembler/index.js";
import { DTYPES } from "../../../core/dtypes.js";
import type { View } from "../../../extend/view.js";
import type { WasmCode, WasmSteps, WasmView } from "../../../extend/wasm.js";
import type { Reflectors } from "../reflectors.js";
import type { Slot } from "./vectors.js";
import { annihilate, forRun, Rows, RUN_BYTES, Vectors } from "./vectors.js";

/** The bytes of a column that the symmetric update takes at a time. More would not fit in the registers. */
const SYMMETRIC_RUN = 32;

/** The start of the run of `run` bytes that holds byte `at`. */
const runOf = (at: Int, run: number): Code<"i32"> => i32.and(at, -run);

/** Where the τ of reflector `k` goes, on the diagonal of its block. */
const tauAddress = (t: WasmView, item: Local, k: Local): Local => t.address(item, k, i32.rem_u(k, t.shape[1]));

/**
 * Each chunk is one item. Step `k` makes the reflector `u`, and the `w` for which its update is `a += u·wᵀ + w·uᵀ`. Of
 * each column it keeps the runs from the diagonal's on.
 */
function emitTridiagonal(code: WasmCode<"a" | "v" | "t">): void {
  const { a, v, t } = code.views;
  // A function of its own, which the engine can replace by optimized code from one step to the next.
  const step = subroutine(8, (head, end, pitch, column, u, last, tauAt, w) => {
    const real = new Vectors(code, a.dtype);
    const { op, width } = real;
    const y = local(i32.add(w, pitch));
    const rows = new Rows(real, local(runOf(head, RUN_BYTES)), end);
    /** Gives what adds the last step's update to a vector of the column at byte `j`. */
    const updaterOf = (j: Local): ((slots: Slot[]) => Local<"v128">) => {
      const [lastJ, wJ] = [last, w].map((vector) => real.cell(i32.add(vector, j)));
      return ([cells, last, w]) => {
        const updated = local(real.mulAdd(last.load(), wJ, real.mulAdd(w.load(), lastJ, cells.load())));
        cells.store(updated);
        return updated;
      };
    };
    rows.forEach([column, last, w], updaterOf(head));
    const { tau } = annihilate(real, column, u, local(i32.add(head, width)), end);
    real.setCell(tauAt, tau);

    // y = a·u, in which each cell below the diagonal's run also stands for its mirror image.
    rows.clear(y);
    forRange(i32.add(head, width), end, width, (j) => {
      column.add(pitch);
      const [update, uJ, first] = [updaterOf(j), real.cell(i32.add(u, j)), local(runOf(j, SYMMETRIC_RUN))];
      const sums = times(SYMMETRIC_RUN / 16, () => local(v128.zero));
      const visit = (at: Local, isMirrored: boolean): void =>
        forRun([column, last, w, u, y], at, SYMMETRIC_RUN, (slots, part) => {
          const [cells, u, y] = [update(slots), slots[3], slots[4]];
          sums[part].set(real.mulAdd(cells, u.load(), sums[part]));
          if (isMirrored) y.store(real.mulAdd(cells, uJ, y.load()));
        });
      visit(first, false);
      forRange(i32.add(first, SYMMETRIC_RUN), end, SYMMETRIC_RUN, (at) => visit(at, true));
      real.setCell(i32.add(y, j), op.add(real.total(sums), real.cell(i32.add(y, j))));
    });

    const alongU = local(op.mul(op.mul(tau, real.constant(0.5)), rows.dot(y, u)));
    rows.forEach([w, u, y], ([w, u, y]) => w.store(op.mul(tau, op.sub(op.mul(alongU, u.load()), y.load()))));
  });

  const real = new Vectors(code, a.dtype);
  const [end, pitch, w] = [local(i32.mul(a.shape[0], real.width)), a.strides[1], code.scratch];
  forRange(code.begin, code.end, 1, (item) => {
    new Rows(real, 0, end).clear(w);
    forRange(0, v.shape[1], 1, (k) => {
      const u = v.address(item, 0, k);
      const last = choose(k, i32.sub(u, v.strides[1]), w);
      step(i32.mul(k, real.width), end, pitch, a.address(item, 0, k), u, last, tauAddress(t, item, k), w);
    });
  });
}

/** The `Tridiagonalize` of `wasm`. */
export function tridiagonalizeOnWasm(steps: WasmSteps, a: View, { v, t }: Reflectors): void {
  const [[n], { items }] = [a.shape, a];
  const scratch = 2 * a.strides[1] * DTYPES[a.dtype].bytes;
  steps.run(
    { views: { a, v, t }, chunks: items, nanoseconds: items * n * n * (10 + n / 25), scratch },
    emitTridiagonal,
  );
}

/**
 * Each chunk is one item. Step `k` makes a left reflector `u` and applies it. It also makes a right one `v`, and the `p`
 * for which the next step applies that as `a += p·vᵀ`.
 */
function emitBidiagonal(code: WasmCode<"a" | "leftV" | "leftT" | "rightV" | "rightT">): void {
  const { a, leftV, leftT, rightV, rightT } = code.views;
  const step = subroutine(10, (head, end, pitch, column, u, v, last, leftTauAt, rightTauAt, p) => {
    const real = new Vectors(code, a.dtype);
    const { op, width } = real;
    const [y, row] = [1, 2].map((i) => local(stepped(p, pitch, i)));
    const [rows, next] = [new Rows(real, local(runOf(head, RUN_BYTES)), end), local(i32.add(head, width))];
    rows.addMultiple(column, real.cell(i32.add(last, head)), p);
    // The cell above the diagonal is the last right reflector's β.
    when(head, () => real.setCell(i32.add(column, i32.sub(head, width)), real.cell(i32.add(row, head))));
    const left = annihilate(real, column, u, head, end);
    real.setCell(leftTauAt, left.tau);

    // y = a·row, for the row that the right reflector is to clear.
    rows.clear(y);
    const second = local(i32.add(column, pitch));
    forRange(next, end, width, (j) => {
      column.add(pitch);
      const lastJ = real.cell(i32.add(last, j));
      const dot = rows.sum([column, p, u], ([cells, p, u]) => {
        const updated = local(real.mulAdd(p.load(), lastJ, cells.load()));
        cells.store(updated);
        return [updated, u.load()];
      });
      const weight = local(op.mul(op.neg(left.tau), dot));
      const rowJ = local(op.add(real.cell(i32.add(column, head)), weight));
      real.setCell(i32.add(row, j), rowJ);
      rows.forEach([column, u, y], ([cells, u, y]) => {
        const updated = local(real.mulAdd(u.load(), weight, cells.load()));
        cells.store(updated);
        y.store(real.mulAdd(updated, rowJ, y.load()));
      });
    });

    // v is (row − β·e₁) times the tail's factor, so a·v follows from y.
    const right = annihilate(real, row, v, next, end);
    real.setCell(rightTauAt, right.tau);
    const factor = local(op.mul(right.tau, right.tailFactor));
    rows.forEach([p, second, y], ([p, second, y]) =>
      p.store(op.mul(factor, op.sub(op.mul(right.beta, second.load()), y.load()))),
    );
  });

  const real = new Vectors(code, a.dtype);
  const [end, pitch, p] = [local(i32.mul(a.shape[0], real.width)), a.strides[1], code.scratch];
  const count = leftV.shape[1];
  forRange(code.begin, code.end, 1, (item) => {
    new Rows(real, 0, i32.mul(pitch, 3)).clear(p);
    forRange(0, count, 1, (k) => {
      const [column, u, v] = [a, leftV, rightV].map((view) => view.address(item, 0, k));
      const last = choose(k, i32.sub(v, rightV.strides[1]), p);
      step(
        i32.mul(k, real.width),
        end,
        pitch,
        column,
        u,
        v,
        last,
        tauAddress(leftT, item, k),
        tauAddress(rightT, item, k),
        p,
      );
    });
    // The last right reflector has no tail and changes nothing, so the last column is finished.
  });
}

/** The `Bidiagonalize` of `wasm`. */
export function bidiagonalizeOnWasm(steps: WasmSteps, a: View, left: Reflectors, right: Reflectors): void {
  const [[n], { items }] = [a.shape, a];
  const views = { a, leftV: left.v, leftT: left.t, rightV: right.v, rightT: right.t };
  const scratch = 3 * a.strides[1] * DTYPES[a.dtype].bytes;
  steps.run({ views, chunks: items, nanoseconds: items * n * n * (10 + n / 12), scratch }, emitBidiagonal);
}
