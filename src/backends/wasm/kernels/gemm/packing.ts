// Copies a block of a factor to scratch memory, in the type of the sums and in the order that tiles read it.

import type { DType } from "../../../../plugin.js";
import { DTYPES } from "../../../../plugin.js";
import type { Code, Int } from "../../assembler/index.js";
import { forRange, i32, least, local, repeat, stepped, subroutine, times, v128 } from "../../assembler/index.js";
import type { Step } from "../../vector/access.js";
import type { Vector } from "../../vector/lanes.js";
import { transpose } from "../../vector/lanes.js";
import type { Sums } from "./sums.js";

/** How a factor lies, and how it is to lie. */
export interface Packing {
  readonly dtype: DType;
  /** How it moves along a row, or `"transposed"` if its columns are consecutive. */
  readonly step: Step | "transposed";
  readonly rowStride: Code<"i32">;
  readonly columnStride: Code<"i32">;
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

/** Defines `pack(from, to, rows, columns)`. It needs room for `rows` rounded up to a multiple of 4. */
export function definePack(sums: Sums, packing: Packing): (...args: Int[]) => void {
  const { dtype, step, lanes } = packing;
  const { bytes } = DTYPES[dtype];
  const store = (at: Int, vector: Vector, lane = 0): void => {
    for (const [r, register] of vector.entries()) v128.store(at, register, lane * sums.width + 16 * r);
  };

  return subroutine(4, (from, to, rows, columns) => {
    const [rowStride, columnStride] = [local(packing.rowStride), local(packing.columnStride)];
    const [rowPitch, panelPitch] = [local(packing.rowPitch), local(packing.panelPitch)];
    if (step === "transposed") {
      const last = local(i32.sub(columns, 1));
      forRange(0, columns, lanes, (column) => {
        forRange(0, lanes, 4, (lane) => {
          const first = local(i32.add(column, lane));
          const sources = times(4, (i) => local(stepped(from, least(i32.add(first, i), last), columnStride)));
          const target = local(stepped(to, lane, sums.width));
          forRange(0, i32.mul(rows, bytes), 4 * bytes, (offset) => {
            const runs = sources.map((at) => ({ at: i32.add(at, offset), step: "unit", stride: bytes }) as const);
            for (const row of transposeFour(runs.map((run) => sums.load(dtype, run, { lanes: 4 })))) {
              store(target, row);
              target.add(rowPitch);
            }
          });
        });
        to.add(panelPitch);
      });
      return;
    }
    repeat(rows, () => {
      const [at, target] = [local(from), local(to)];
      forRange(0, columns, lanes, (column) => {
        const active = step === "general" ? local(least(i32.sub(columns, column), lanes)) : undefined;
        store(target, sums.load(dtype, { at, step, stride: columnStride }, { lanes, active }));
        at.add(step === "unit" ? lanes * bytes : i32.mul(columnStride, lanes));
        target.add(panelPitch);
      });
      from.add(rowStride);
      to.add(rowPitch);
    });
  });
}
