// An operand whose consecutive elements run down a tile's columns is transposed into scratch memory first,
// so that the loop along the rows reads it with plain vector loads.

import type { Code, Int } from "../assembler/index.js";
import { forRange, i32, least, local, stepped, times, v128 } from "../assembler/index.js";
import { transpose } from "../vector/lanes.js";

/** A tile of elements of `width` bytes, and where its transposed copy goes. */
export interface Staging {
  readonly width: number;
  readonly rows: Int;
  readonly columns: Int;
  /** The first element. The next row is `width` bytes on, and the next column `columnStride`. */
  readonly from: Code<"i32">;
  readonly columnStride: Int;
  /** It needs room for `rows` and `columns` rounded up to whole registers. */
  readonly to: Code<"i32">;
  readonly rowStride: Int;
}

/** Copies a tile, a square of registers at a time. */
export function stageTile({ width, rows, columns, from, columnStride, to, rowStride }: Staging): void {
  const side = 16 / width;
  const lastColumn = local(i32.sub(columns, 1));
  const rowBytes = local(i32.mul(rows, width));
  forRange(0, columns, side, (column) => {
    const sources = times(side, (i) => local(stepped(from, least(i32.add(column, i), lastColumn), columnStride)));
    const target = local(stepped(to, column, width));
    forRange(0, rowBytes, 16, (offset) => {
      for (const row of transpose(sources.map((source) => local(v128.load(i32.add(source, offset)))))) {
        v128.store(target, row);
        target.add(rowStride);
      }
    });
  });
}
