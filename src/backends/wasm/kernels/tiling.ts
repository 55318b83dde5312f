// Cuts a job's dims into equal tiles, one for each chunk.

import type { Arguments } from "../arguments.js";
import type { Code, Int, Local } from "../assembler/index.js";
import { i32, least, local, when } from "../assembler/index.js";

/** The extent of the fewest equal tiles of at most about `most` cells that cover `size`, as a multiple of `unit`. */
export function extentOf(size: number, most: number, unit = 1): number {
  const tiles = Math.ceil(size / Math.max(1, Math.floor(most)));
  return Math.min(size, unit * Math.ceil(size / tiles / unit));
}

/** Moves `cursors` along one dim to tile `index`, and returns its size. It leaves `index` divided by the tiles. */
export function enterTile(args: Arguments, cursors: readonly Local[], index: Local, dim: number, extent: Int): Local {
  const size = local(args.size(dim));
  when(index, () => {
    const tiles = local(i32.add(i32.div_u(i32.sub(size, 1), extent), 1));
    const first = local(i32.mul(i32.rem_u(index, tiles), extent));
    index.set(i32.div_u(index, tiles));
    args.advance(cursors, dim, first);
    size.set(i32.sub(size, first));
  });
  return local(least(extent, size));
}

/**
 * Moves `cursors` to the corner of tile number `tile`, and returns its sizes. Tiles have these `extents` along
 * the job's dims from `firstDim` on, and one cell of each further dim.
 */
export function locateTile(
  args: Arguments,
  cursors: readonly Local[],
  tile: Int,
  extents: readonly Code<"i32">[],
  firstDim = 0,
): Local[] {
  const rest = local(tile);
  const sizes = extents.map((extent, i) => enterTile(args, cursors, rest, firstDim + i, extent));
  args.locate(cursors, rest, firstDim + extents.length);
  return sizes;
}
