// Applies a log of plane rotations on `wasm`. Rows are independent, so each thread takes a strip of them through the
// whole log, in its first-level cache.

import type { Int, Local } from "../../../backends/wasm/assembler/index.js";
import { forRange, i32, local, stepped, times, v128, when } from "../../../backends/wasm/assembler/index.js";
import { DTYPES } from "../../../core/dtypes.js";
import type { View } from "../../../extend/view.js";
import type { WasmCode, WasmSteps } from "../../../extend/wasm.js";
import type { HostEngine, Rotations } from "../engine.js";
import { wasmEngine } from "./panel.js";
import { forRun, RUN_BYTES, Vectors } from "./vectors.js";

/** Each chunk is one strip of one item. */
function emitRotations(code: WasmCode<"target" | "columns" | "angles" | "starts", "first" | "strips">): void {
  const { target, columns, angles, starts } = code.views;
  const real = new Vectors(code, target.dtype);
  const { op, width } = real;
  const strips = local(code.number("strips", "i32"));
  const inStrip = (column: Int): Local => local(stepped(code.scratch, column, RUN_BYTES));
  forRange(code.begin, code.end, 1, (chunk) => {
    const item = local(i32.div_u(chunk, strips));
    const home = target.address(i32.add(code.number("first", "i32"), item));
    home.add(i32.mul(i32.rem_u(chunk, strips), RUN_BYTES));
    const forColumns = (body: Parameters<typeof forRun>[3]): void =>
      forRange(0, target.shape[1], 1, (j) =>
        forRun([inStrip(j), stepped(home, j, target.strides[1])], 0, RUN_BYTES, body),
      );
    forColumns(([copy, original]) => copy.store(original.load()));

    // A rotation's second column is mostly the next one's first, so it stays in registers.
    const held = inStrip(0);
    const xs = times(RUN_BYTES / 16, (part) => local(v128.load(held, 16 * part)));
    const putBack = (): void => forRun([held], 0, RUN_BYTES, ([slot], part) => slot.store(xs[part]));
    const bounds = starts.address(0, item);
    const angle = angles.address(0, i32.load(bounds));
    forRange(columns.address(0, i32.load(bounds)), columns.address(0, i32.load(bounds, 4)), 8, (pair) => {
      const [p, q] = [inStrip(i32.load(pair)), inStrip(i32.load(pair, 4))];
      when(i32.ne(p, held), () => {
        putBack();
        forRun([p], 0, RUN_BYTES, ([slot], part) => xs[part].set(slot.load()));
      });
      const [c, s] = [real.cell(angle), real.cell(angle, width)];
      const minusS = local(op.neg(s));
      forRun([p, q], 0, RUN_BYTES, ([first, second], part) => {
        const [x, y] = [xs[part], local(second.load())];
        first.store(real.mulAdd(c, x, op.mul(s, y)));
        x.set(real.mulAdd(minusS, x, op.mul(c, y)));
      });
      held.set(q);
      angle.add(2 * width);
    });
    putBack();
    forColumns(([copy, original]) => original.store(copy.load()));
  });
}

/** The engine for the steps of `wasm`, with what an iteration needs. */
export function iteratingEngine(steps: WasmSteps): HostEngine {
  function rotate(target: View, { first, count, length, ...log }: Rotations): void {
    const [n] = target.shape;
    const strips = Math.ceil((n * DTYPES[target.dtype].bytes) / RUN_BYTES);
    const [chunks, nanoseconds] = [count * strips, 3 * strips * (length + count * n)];
    const pass = { views: { target, ...log }, numbers: { first, strips }, chunks, nanoseconds, scratch: n * RUN_BYTES };
    steps.run(pass, emitRotations);
  }
  return { ...wasmEngine(steps), array: (view) => steps.array(view), rotate };
}
