// Finds one loop for two kernels that visit equally many cells, by cutting the dims of each where the other's end.

import { upTo } from "../../views/shape.js";
import type { Cursor } from "../kernel.js";
import type { Restatement } from "./draft.js";

/** A loop with no dim of size 1, and the cursor on a buffer that the other loop touches too. */
export interface Side {
  readonly shape: readonly number[];
  /** 1 if its last dim is a row, which must stay whole and last; otherwise 0. */
  readonly inner: number;
  readonly link: Cursor;
}

/** A loop that serves two, and how to restate each one's cursors in it. */
export interface Alignment {
  readonly shape: readonly number[];
  readonly moves: readonly [Restatement, Restatement];
}

/** A part of one dim of each side, and how many steps along those dims one step along it is. */
interface Piece {
  readonly size: number;
  readonly dims: readonly number[];
  readonly scales: readonly number[];
}

/** The dims of `side`, from the one along which its link moves fastest. Those where it stands still come first. */
function fastestFirst({ shape, link: { strides } }: Side): number[] {
  return upTo(shape.length)
    .reverse()
    .sort((a, b) => Math.abs(strides[a]) - Math.abs(strides[b]));
}

/** The loop in which the links of both sides run through their buffer in the same order, if there is one. */
export function align(...sides: readonly [Side, Side]): Alignment | undefined {
  const orders = sides.map(fastestFirst);
  const scales = [1, 1];
  const pieces: Piece[] = [];
  while (orders[0].length > 0 && orders[1].length > 0) {
    const dims = orders.map(([dim]) => dim);
    const rests = sides.map(({ shape }, s) => shape[dims[s]] / scales[s]);
    const size = Math.min(...rests);
    if (rests.some((rest) => rest % size !== 0)) return undefined;
    pieces.unshift({ size, dims, scales: [...scales] });
    for (const [s, rest] of rests.entries()) {
      scales[s] = rest === size ? 1 : scales[s] * size;
      if (rest === size) orders[s].shift();
    }
  }
  if (orders[0].length > 0 || orders[1].length > 0) return undefined;

  const rows = pieces.filter(({ dims }) => sides.some(({ shape, inner }, s) => dims[s] >= shape.length - inner));
  if (rows.length > 1) return undefined;
  const loop = [...pieces.filter((piece) => piece !== rows[0]), ...rows];
  const moveOf =
    (s: number): Restatement =>
    (cursor) => ({ ...cursor, strides: loop.map(({ dims, scales }) => cursor.strides[dims[s]] * scales[s]) });
  return { shape: loop.map(({ size }) => size), moves: [moveOf(0), moveOf(1)] };
}
