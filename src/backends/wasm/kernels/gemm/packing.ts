// Copies a block of a factor to scratch memory, in the type of the sums and in the order that tiles read it.

import type { GemmProgram } from "../../../../plugin.js";
import { DTYPES } from "../../../../plugin.js";
import type { Arguments } from "../../arguments.js";
import type { Int, Local } from "../../assembler/index.js";
import { forRange, i32, least, local, repeat, stepped, subroutine, times, v128 } from "../../assembler/index.js";
import type { Step } from "../../vector/access.js";
import type { Vector } from "../../vector/lanes.js";
import { transpose } from "../../vector/lanes.js";
import { CACHE_LINE } from "../boxes.js";
import { Sums } from "./sums.js";

/** How a factor moves along a row, or `"transposed"` if its columns are consecutive. */
export type PackStep = Step | "transposed";

/** How a factor lies, and how it is to lie. */
interface Packing {
  readonly cursor: number;
  /** The job's dims that number its rows and its columns. */
  readonly dims: readonly [number, number];
  readonly step: PackStep;
  /** The copy is in panels of so many columns, which are `panelPitch` bytes apart. The last is filled out. */
  readonly lanes: number;
  readonly panelPitch: Int;
  readonly rowPitch: Int;
}

/** Four vectors of four lanes, transposed. */
function transposeFour(vectors: readonly Vector[]): Vector[] {
  if (vectors[0].length === 1) return transpose(vectors.flat()).map((register) => [register]);
  return [0, 1].flatMap((r) => {
    const [left, right] = [0, 2].map((i) => transpose([vectors[i][r], vectors[i + 1][r]]));
    return [0, 1].map((row) => [left[row], right[row]]);
  });
}

/**
 * Loads a byte of each cache line of a block. WebAssembly has no prefetch, and a loop that also computes
 * keeps too few loads in flight to draw on memory at its full rate.
 */
export function fetchBlock(from: Int, rows: Int, rowStride: Int, rowBytes: Int): void {
  const [row, stride, bytes] = [local(from), local(rowStride), local(rowBytes)];
  repeat(rows, () => {
    forRange(row, i32.add(row, bytes), CACHE_LINE, (line) => local(i32.load8_u(line)));
    row.add(stride);
  });
}

/** Defines `pack(from, to, rows, columns)`. It needs room for `rows` rounded up to a multiple of 4. */
export function definePack(program: GemmProgram, args: Arguments, packing: Packing): (...args: Int[]) => void {
  const { cursor, step, lanes } = packing;
  const { bytes } = DTYPES[program.inputs[cursor]];
  const store = (at: Int, vector: Vector): void => {
    for (const [r, register] of vector.entries()) v128.store(at, register, 16 * r);
  };

  return subroutine(4, (from, to, rows, columns) => {
    const sums = new Sums(program, args);
    const [rowStride, columnStride] = packing.dims.map((dim) => local(args.strides(dim)[cursor]));
    const [rowPitch, panelPitch] = [local(packing.rowPitch), local(packing.panelPitch)];
    if (step === "transposed") {
      const last = local(i32.sub(columns, 1));
      forRange(0, columns, lanes, (column) => {
        const sources = times(lanes, (i) => local(stepped(from, least(i32.add(column, i), last), columnStride)));
        const target = local(to);
        forRange(0, i32.mul(rows, bytes), 4 * bytes, (offset) => {
          const four = (at: Local): Vector =>
            sums.load(cursor, { at: i32.add(at, offset), step: "unit", stride: bytes }, { lanes: 4 });
          const squares = times(lanes / 4, (i) => transposeFour(sources.slice(4 * i, 4 * i + 4).map(four)));
          for (let row = 0; row < 4; row++) {
            store(
              target,
              squares.flatMap((square) => square[row]),
            );
            target.add(rowPitch);
          }
        });
        to.add(panelPitch);
      });
      return;
    }
    repeat(rows, () => {
      const [at, target] = [local(from), local(to)];
      forRange(0, columns, lanes, (column) => {
        const active = step === "general" ? local(least(i32.sub(columns, column), lanes)) : undefined;
        store(target, sums.load(cursor, { at, step, stride: columnStride }, { lanes, active }));
        at.add(step === "unit" ? lanes * bytes : i32.mul(columnStride, lanes));
        target.add(panelPitch);
      });
      from.add(rowStride);
      to.add(rowPitch);
    });
  });
}
