// The loops round the tiles. A chunk is a block of the output, or a run of a batch of small ones. For each block
// of k, it packs what needs packing, and then goes down the block a row of tiles at a time.

import type { GemmProgram } from "../../../../plugin.js";
import type { Arguments } from "../../arguments.js";
import type { Local } from "../../assembler/index.js";
import { forRange, i32, least, local, loop, repeat, subroutine } from "../../assembler/index.js";
import type { Share } from "../../runtime.js";
import { locateTile } from "../tiling.js";
import { definePack, fetchBlock } from "./packing.js";
import { sumWidthOf } from "./sums.js";
import type { TileForm, TileValue } from "./tile.js";
import { BATCH, K, M, N, Tiles } from "./tile.js";

type EmitBlock = (corner: readonly Local[], rows: Local, columns: Local) => void;

function defineBlock(program: GemmProgram, form: TileForm, args: Arguments<TileValue>, scratch: Local): EmitBlock {
  const { a: A, lanes, resumes } = form;
  const { values, cursors } = args;
  const [B, width] = [1 - A, sumWidthOf(program)];
  const lanesOfA = form.packA === "transposed" ? 4 : 8;
  const packA =
    form.packA &&
    definePack(program, args, {
      cursor: A,
      dims: [M, K],
      step: form.packA,
      lanes: lanesOfA,
      rowPitch: values.pitchA,
      panelPitch: lanesOfA * width,
    });
  const packB =
    form.packB &&
    definePack(program, args, {
      cursor: B,
      dims: [K, N],
      step: form.packB,
      lanes,
      rowPitch: lanes * width,
      panelPitch: values.pitchB,
    });

  const shallow = form.depth !== undefined && new Tiles(program, form, args);
  if (shallow && form.columns)
    return (corner) => shallow.band(corner, form.rows, form.columns as number, form.depth as number);
  // A call keeps the outer loops' variables out of the registers, and lets the engine switch to optimised code.
  const callBand = shallow
    ? undefined
    : subroutine(4 + cursors, (rows, columns, depth, k, ...at) =>
        new Tiles(program, form, args).band(at, rows, columns, depth, resumes ? k : undefined),
      );

  return (corner, rows, columns) => {
    const k = local(0);
    loop((again) => {
      const at = corner.map((cursor) => local(cursor));
      const depth = local(least(values.depth, i32.sub(args.size(K), k)));
      if (resumes) args.advance(at, K, k);
      if (form.fetchesB) fetchBlock(at[B], depth, args.strides(K)[B], i32.mul(columns, args.strides(N)[B]));
      if (packB) {
        packB(at[B], scratch, depth, columns);
        at[B].set(scratch);
      }
      if (packA) {
        const packed = local(i32.add(scratch, values.bytesB));
        packA(at[A], packed, rows, depth);
        at[A].set(packed);
      }
      forRange(0, rows, form.rows, (row) => {
        const left = local(i32.sub(rows, row));
        if (shallow) shallow.band(at, left, columns, form.depth as number);
        else callBand?.(left, columns, depth, k, ...at);
        for (const [c, stride] of args.strides(M).entries()) {
          if (c !== B) at[c].add(i32.mul(c === A && packA ? values.pitchA : stride, form.rows));
        }
      });
      if (!resumes) return;
      k.add(depth);
      again(i32.lt_u(k, args.size(K)));
    });
  };
}

/** Emits the general product. */
export function emitBlocks(program: GemmProgram, form: TileForm, args: Arguments<TileValue>, share: Share): void {
  const { values } = args;
  const emitBlock = defineBlock(program, form, args, share.scratch);
  forRange(share.begin, share.end, 1, (chunk) => {
    const corner = args.starts();
    const [columns, rows, batch] = locateTile(args, corner, chunk, [values.columns, values.rows, values.batch], N);
    repeat(batch, () => {
      emitBlock(corner, rows, columns);
      args.advance(corner, BATCH);
    });
  });
}
