// One step of the QR iteration on `wasm`, on a row-major `float64` matrix. Rotations from the left run along the rows
// as they are found. The rows above the bulge take no part in finding them, so those get all their rotations from the
// right afterwards, a strip of rows at a time, and each cell is then loaded and stored once.

import type { Code, Int, Local, V128 } from "../../../backends/wasm/assembler/index.js";
import {
  choose,
  f64,
  f64x2,
  forRange,
  i32,
  least,
  local,
  multiplyAdd,
  stepped,
  subroutine,
  times,
  v128,
  when,
} from "../../../backends/wasm/assembler/index.js";
import type { WasmCode } from "../../../extend/wasm.js";
import { LEAST_SQUARES } from "../../orthogonal/iteration.js";

const CELL = 8;
/** Each row has two rotations, and each of those a cosine and a sine. */
export const ANGLES_PER_ROW = 4;
/** Each rotation waits for the one before, and four vectors are enough to fill that time. */
const STRIP_ROWS = 8;
/** It brings the squares of tiny cells back into the range. */
const MAGNIFIER = 2 ** 500;

type Float = Code<"f64">;

/** The `lengthOf` of JavaScript. */
function lengthOf(x: Float, y: Float): Local<"f64"> {
  const squaresOf = (x: Float, y: Float): Float => f64.add(f64.mul(x, x), f64.mul(y, y));
  const squares = local(squaresOf(x, y));
  const length = local(f64.sqrt(squares));
  when(f64.le(squares, f64.const(LEAST_SQUARES)), () => {
    const [large, larger] = [x, y].map((cell) => f64.mul(cell, f64.const(MAGNIFIER)));
    length.set(f64.div(f64.sqrt(squaresOf(large, larger)), f64.const(MAGNIFIER)));
    length.set(choose(f64.gt(length, f64.const(LEAST_SQUARES)), length, f64.const(0)));
  });
  return length;
}

/** Stores the cosine and the sine that turn `[x, y]` to the first axis, and gives its length. */
function findRotation(at: Int, x: Float, y: Float): Local<"f64"> {
  const length = lengthOf(x, y);
  const over = (cell: Float, otherwise: number): Float =>
    choose(f64.gt(length, f64.const(0)), f64.div(cell, length), f64.const(otherwise));
  f64.store(at, over(x, 1));
  f64.store(at, over(y, 0), CELL);
  return length;
}

/** Gives what applies the two rotations at the address `angles` to three vectors. */
function rotatorOf(angles: Int): (cells: readonly V128[]) => V128[] {
  const [c1, s1, c2, s2] = times(ANGLES_PER_ROW, (i) => local(v128.load64_splat(angles, i * CELL)));
  const rotated = (c: V128, s: V128, x: V128, y: V128): V128[] => [
    local(multiplyAdd(f64x2, c, x, f64x2.mul(s, y))),
    local(f64x2.sub(f64x2.mul(c, y), f64x2.mul(s, x))),
  ];
  return ([x, y, z]) => {
    const [turned, second] = rotated(c1, s1, x, y);
    const [first, third] = rotated(c2, s2, turned, z);
    return [first, second, third];
  };
}

/** The numbers of a step. It changes the rows from `top` on, and the columns before `right`. */
export type BulgeNumbers = "first" | "last" | "top" | "right" | "x" | "y" | "z";

/** The `chaseBulge` of a `Hessenberg`. It leaves its rotations in `angles`. */
export function emitBulge({ views, number }: WasmCode<"h" | "angles", BulgeNumbers>): void {
  /** Rotates rows `k` to `k + 2`, and the same columns in the rows of the bulge's own strip. */
  const rotateNear = subroutine(3, (h, angles, k) => {
    const [pitch, top, last] = [views.h.strides[0], number("top", "i32"), number("last", "i32")].map((each) =>
      local(each),
    );
    const rotate = rotatorOf(angles);
    const rotateCells = (addresses: Int[]): void => {
      const cells = rotate(addresses.map((at) => local(v128.load64_zero(at))));
      for (const [i, at] of addresses.entries()) v128.store64_lane(at, cells[i], 0);
    };
    const inRows = (at: Local): Local[] => times(3, (i) => local(stepped(at, i, pitch)));
    const row = local(stepped(h, k, pitch));
    const [start, end] = [k, number("right", "i32")].map((j) => local(stepped(row, j, CELL)));
    when(i32.and(i32.sub(end, start), CELL), () => {
      rotateCells(inRows(start));
      start.add(CELL);
    });
    forRange(start, end, 2 * CELL, (at) => {
      const addresses = inRows(at);
      const cells = rotate(addresses.map((at) => local(v128.load(at))));
      for (const [i, at] of addresses.entries()) v128.store(at, cells[i]);
    });
    const column = local(stepped(h, k, CELL));
    const stripTop = i32.add(top, i32.and(i32.sub(k, top), -STRIP_ROWS));
    const bottom = i32.add(least(i32.add(k, 3), last), 1);
    forRange(stepped(column, stripTop, pitch), stepped(column, bottom, pitch), pitch, (at) =>
      rotateCells(times(3, (j) => i32.add(at, j * CELL))),
    );
  });

  /** Gives a strip that starts at the address `corner` the rotations from `angles` up to `end`. A lane has a row. */
  const rotateStrip = subroutine(3, (corner, angles, end) => {
    const pitch = local(views.h.strides[0]);
    const rows = times(STRIP_ROWS / 2, (pair) => local(stepped(corner, 2 * pair, pitch)));
    const load = (row: Local, j: number): Local<"v128"> =>
      local(v128.load64_lane(i32.add(row, pitch), v128.load64_zero(row, j * CELL), 1, j * CELL));
    const store = (row: Local, j: number, cells: V128): void => {
      v128.store64_lane(row, cells, 0, j * CELL);
      v128.store64_lane(i32.add(row, pitch), cells, 1, j * CELL);
    };
    const held = rows.map((row) => times(2, (j) => load(row, j)));
    forRange(angles, end, ANGLES_PER_ROW * CELL, (at) => {
      const rotate = rotatorOf(at);
      for (const [pair, row] of rows.entries()) {
        const [done, ...rest] = rotate([...held[pair], load(row, 2)]);
        store(row, 0, done);
        for (const [j, cells] of rest.entries()) held[pair][j].set(cells);
        row.add(CELL);
      }
    });
    for (const [pair, row] of rows.entries()) for (const [j, cells] of held[pair].entries()) store(row, j, cells);
  });

  const { h, angles } = views;
  const [first, last, top] = (["first", "last", "top"] as const).map((name) => local(number(name, "i32")));
  const bulge = (["x", "y", "z"] as const).map((name) => local(number(name, "f64")));
  forRange(first, last, 1, (k) => {
    const cells = times(3, (i) => h.address(0, i32.add(k, i), i32.sub(k, 1)));
    const [isLater, own] = [i32.ne(k, first), angles.address(0, k)];
    when(isLater, () => times(3, (i) => bulge[i].set(f64.load(cells[i]))));
    const length = findRotation(i32.add(own, 2 * CELL), findRotation(own, bulge[0], bulge[1]), bulge[2]);
    when(isLater, () => times(3, (i) => f64.store(cells[i], i === 0 ? length : f64.const(0))));
    rotateNear(h.address(0), own, k);
  });
  forRange(i32.add(top, STRIP_ROWS), last, STRIP_ROWS, (below) => {
    const k = local(choose(i32.gt_u(first, below), first, below));
    rotateStrip(h.address(0, i32.sub(below, STRIP_ROWS), k), angles.address(0, k), angles.address(0, last));
  });
}
