// Moves rows between the operands and scratch memory, and transposes them there.

import type { Int, V128 } from "../../../backends/wasm/assembler/index.js";
import {
  forRange,
  i32,
  local,
  repeat,
  shuffle,
  stepped,
  subroutine,
  times,
  v128,
} from "../../../backends/wasm/assembler/index.js";
import { halfWidener } from "../../../backends/wasm/kernels/gemm/halves.js";
import { storeLane } from "../../../backends/wasm/vector/access.js";
import type { Vector } from "../../../backends/wasm/vector/lanes.js";
import { transpose } from "../../../backends/wasm/vector/lanes.js";
import type { DType } from "../../../core/dtypes.js";
import { DTYPES } from "../../../core/dtypes.js";
import type { WasmView } from "../../../extend/wasm.js";
import type { Form, Matrix, Panels } from "./form.js";
import { PANEL } from "./form.js";

/** Reads panels of an operand in the type of the sums. */
export interface Reader {
  /** The bytes of a panel where it lies. */
  readonly bytes: number;
  load(at: Int, offset?: number): Vector;
}

/** Make it at the start of the function that uses it. */
export function readerOf(form: Form, dtype: DType): Reader {
  const bytes = form.panel * DTYPES[dtype].bytes;
  if (bytes === PANEL)
    return { bytes, load: (at, offset = 0) => times(2, (r) => local(v128.load(at, offset + 16 * r))) };
  // A bfloat16 is the upper half of a float32.
  const upper = (bits: V128): Vector =>
    [0, 4].map((first) =>
      local(
        shuffle(
          v128.zero,
          bits,
          times(8, (i) => first + (i >> 1) + 8 * (i % 2)),
        ),
      ),
    );
  const widen = dtype === "float16" ? halfWidener() : upper;
  return { bytes, load: (at, offset = 0) => widen(local(v128.load(at, offset))) };
}

/**
 * Defines `stage(from, to, rows)`, which copies rows of `view` to those of a matrix like `matrix`, perhaps times
 * `factor`. It copies whole panels, so the cells past a row's end hold anything.
 */
export function defineStage(form: Form, view: WasmView, matrix: Matrix, factor?: V128): (...args: Int[]) => void {
  return subroutine(3, (from, to, rows) => {
    const reader = readerOf(form, view.dtype);
    const [stride, scale] = [local(view.strides[view.strides.length - 2]), factor && local(factor)];
    repeat(rows, () => {
      const at = local(from);
      forRange(to, i32.add(to, matrix.columns * form.width), PANEL, (target) => {
        for (const [r, cells] of reader.load(at).entries())
          v128.store(target, scale ? form.simd.mul(cells, scale) : cells, 16 * r);
        at.add(reader.bytes);
      });
      from.add(stride);
      to.add(matrix.pitch);
    });
  });
}

/** Stores a row of exactly `columns` cells. `cellsAt` gives the vector that is so many bytes into it. */
export function storeRow({ lanes, width }: Form, to: Int, columns: number, cellsAt: (offset: Int) => V128): void {
  const [row, whole] = [local(to), 16 * Math.floor(columns / lanes)];
  forRange(0, whole, 16, (offset) => v128.store(i32.add(row, offset), cellsAt(offset)));
  if (columns % lanes === 0) return;
  const rest = [local(cellsAt(whole))];
  times(columns % lanes, (lane) => storeLane(i32.add(row, whole + lane * width), rest, width, lane));
}

/** Defines `transpose(scratch, rows)`, which turns the first rows of a matrix into panels, or panels back into rows. */
export function defineTranspose(form: Form, from: Matrix | Panels, to: Matrix | Panels): (...args: Int[]) => void {
  const { lanes, panel, width } = form;
  return subroutine(2, (scratch, rows) =>
    forRange(0, rows, lanes, (row) => {
      const [source, target] = [from, to].map((side) => {
        const start = i32.add(scratch, side.offset);
        if ("pitch" in side) return { at: local(stepped(start, row, side.pitch)), pitch: side.pitch, step: 16 };
        const within = stepped(start, i32.rem_u(row, panel), width);
        return {
          at: local(stepped(within, i32.div_u(row, panel), side.panelPitch)),
          pitch: PANEL,
          step: lanes * PANEL,
        };
      });
      repeat(Math.ceil(from.columns / lanes), () => {
        const square = transpose(times(lanes, (i) => local(v128.load(source.at, i * source.pitch))));
        for (const [i, cells] of square.entries()) v128.store(target.at, cells, i * target.pitch);
        for (const { at, step } of [source, target]) at.add(step);
      });
    }),
  );
}
