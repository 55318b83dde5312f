// The engine for QR on `wasm`, and its kernel: unblocked Householder QR of a few columns.

import type { Code, Local } from "../../../backends/wasm/assembler/index.js";
import { forRange, i32, local, stepped, v128 } from "../../../backends/wasm/assembler/index.js";
import type { View } from "../../../extend/view.js";
import type { WasmCode, WasmSteps } from "../../../extend/wasm.js";
import type { Engine } from "../engine.js";
import { PANEL_COLUMNS } from "../engine.js";
import type { Vector } from "./vectors.js";
import { annihilate, Rows, RUN_BYTES, Vectors } from "./vectors.js";

/** The plain sums of the kernel would drift along more rows. Products do not, and they also use the threads. */
const MOST_PANEL_ROWS = 8192;

/** Each chunk is one item. */
function emitPanel(code: WasmCode<"a" | "v" | "t">): void {
  const { a, v, t } = code.views;
  const real = new Vectors(code, a.dtype);
  const { op, width } = real;
  const [end, columns] = [local(i32.mul(a.shape[0], width)), local(a.shape[1])];
  const rows = new Rows(real, 0, end);
  forRange(code.begin, code.end, 1, (item) => {
    const [firstA, firstV, firstT] = [a, v, t].map((view) => view.address(item));
    const columnOfA = (j: Local): Local => local(stepped(firstA, j, a.strides[1]));
    const columnOfV = (j: Local): Local => local(stepped(firstV, j, v.strides[1]));
    const cellOfT = (i: Local, j: Local): Code<"i32"> => stepped(stepped(firstT, i, t.strides[0]), j, width);
    forRange(0, columns, 1, (j) => {
      const reflector = columnOfV(j);
      const { tau } = annihilate(real, columnOfA(j), reflector, local(i32.mul(j, width)), end);
      const weightOf = (column: Local): Vector => local(op.mul(op.neg(tau), rows.dot(reflector, column)));
      forRange(i32.add(j, 1), columns, 1, (later) => {
        const column = columnOfA(later);
        rows.addMultiple(column, weightOf(column), reflector);
      });
      // The new column of T is −τ·T·Vᵀ·v.
      forRange(0, j, 1, (i) => real.setCell(stepped(code.scratch, i, width), weightOf(columnOfV(i))));
      forRange(0, j, 1, (i) => {
        const sum = local(v128.zero);
        forRange(i, j, 1, (p) =>
          sum.set(real.mulAdd(real.cell(cellOfT(i, p)), real.cell(stepped(code.scratch, p, width)), sum)),
        );
        real.setCell(cellOfT(i, j), sum);
      });
      real.setCell(cellOfT(j, j), tau);
    });
  });
}

/** Leaves a whole run of zeros after each column, and spreads the columns over the sets of the cache. */
function pitchOf(rows: number): number {
  const run = RUN_BYTES / 4;
  const runs = Math.ceil(rows / run) + 1;
  return run * (runs % 8 === 0 ? runs + 1 : runs);
}

/** The engine for the steps of `wasm`. */
export function wasmEngine(steps: WasmSteps): Engine {
  function factor(a: View, v: View, t: View): void {
    const [rows, columns] = a.shape;
    const nanoseconds = a.items * columns ** 2 * (5 + rows / 8);
    steps.run({ views: { a, v, t }, chunks: a.items, nanoseconds, scratch: 8 * PANEL_COLUMNS }, emitPanel);
  }
  return { steps, pitchOf, panels: { mostRows: MOST_PANEL_ROWS, factor } };
}
