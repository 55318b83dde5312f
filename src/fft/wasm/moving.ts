// Moves one plane of a strip of rows between a view and scratch memory, where each *group* of rows has a row in each lane.

import type { Code, Int, Local, V128 } from "../../backends/wasm/assembler/index.js";
import {
  i32,
  least,
  local,
  multiplyAdd,
  repeat,
  shuffle,
  stepped,
  subroutine,
  times,
  v128,
  when,
  whileLoop,
} from "../../backends/wasm/assembler/index.js";
import { transpose } from "../../backends/wasm/vector/lanes.js";
import type { Floats } from "../../linalg/panels/vectors.js";

/** So many groups of neighbouring rows fill a cache line, and are moved together. */
export const GROUPS_PER_LINE = 4;

/** What a move takes. Distances are in bytes. */
export interface Move<T = Int> {
  /** The address of the first cell in the view, and the distances to the next row and the next cell. */
  readonly start: T;
  readonly rowStride: T;
  readonly cellStride: T;
  readonly rows: T;
  readonly cells: T;
  /** The address of the first group in scratch memory, and the distance to the next. */
  readonly group: T;
  readonly pitch: T;
  /** For a load, the distance between the vectors of a group. For a store, the address of a table of their places. */
  readonly places: T;
  /** The address of a vector by which the cells are multiplied. */
  readonly factor: T;
}

const FIELDS = ["start", "rowStride", "cellStride", "rows", "cells", "group", "pitch", "places", "factor"] as const;

/** How vectors get from one side to the other, in one direction. */
interface Direction {
  /** The place in a group of the cell that is `offset` after number `cell`. */
  placeOf(cell: Local, offset: number): Code<"i32">;
  /** Moves whole vectors between `outer` in the view and `inner` in scratch memory, and rearranges them on the way. */
  vectors(outer: Address[], inner: Int[], rearrange: (vectors: V128[]) => readonly V128[]): void;
  /** Moves a vector whose lanes lie apart, at `outer`. */
  lanes(outer: Int[], inner: Int): void;
}

type Address = readonly [base: Int, offset: number];

function loading({ vector, loadSplat, loadLane }: Floats, places: Local, factor: V128): Direction {
  return {
    placeOf: (cell, offset) => i32.mul(i32.add(cell, offset), places),
    vectors(outer, inner, rearrange) {
      const vectors = rearrange(outer.map((address) => local(v128.load(...address))));
      for (const [i, each] of vectors.entries()) v128.store(inner[i], vector.mul(each, factor));
    },
    lanes([first, ...others], inner) {
      const gathered = others.reduce<V128>((lanes, at, i) => loadLane(at, lanes, i + 1), loadSplat(first));
      v128.store(inner, vector.mul(gathered, factor));
    },
  };
}

/** Where rows run out, lanes repeat the last one's address. They are stored last to first, so that the right one stays. */
function storing({ vector, storeLane }: Floats, places: Local, factor: V128): Direction {
  // Adding 0 turns −0 into 0.
  const zero = local(v128.zero);
  const scaled = (at: Int): V128 => local(multiplyAdd(vector, v128.load(at), factor, zero));
  return {
    placeOf: (cell, offset) => i32.load(stepped(places, cell, 4), 4 * offset),
    vectors(outer, inner, rearrange) {
      const vectors = rearrange(inner.map(scaled));
      for (let i = outer.length - 1; i >= 0; i--) v128.store(outer[i][0], vectors[i], outer[i][1]);
    },
    lanes(outer, inner) {
      const lanes = scaled(inner);
      for (let lane = outer.length - 1; lane >= 0; lane--) storeLane(outer[lane], lanes, lane);
    },
  };
}

/** Rows that are neighbours, forwards or backwards, are the lanes of vectors as they lie. Moves `count` groups at a time. */
function moveNeighbours(
  { lanes, width }: Floats,
  direction: Direction,
  move: Move<Local>,
  sign: 1 | -1,
  count: number,
): void {
  const { start, rows, cells, cellStride, group, pitch } = move;
  const backwards = times(lanes, (lane) => lanes - 1 - lane);
  whileLoop(i32.ge_u(rows, count * lanes), () => {
    const lowest = local(sign > 0 ? start : i32.sub(start, (count * lanes - 1) * width));
    const groups = times(count, (g) => local(stepped(group, sign > 0 ? g : count - 1 - g, pitch)));
    const cell = local(0);
    repeat(cells, () => {
      const place = local(direction.placeOf(cell, 0));
      direction.vectors(
        times(count, (g) => [lowest, g * lanes * width]),
        groups.map((each) => i32.add(each, place)),
        (vectors) => (sign > 0 ? vectors : vectors.map((each) => shuffle(each, each, backwards))),
      );
      lowest.add(cellStride);
      cell.add(1);
    });
    start.add(sign * count * lanes * width);
    group.add(i32.mul(pitch, count));
    rows.add(-count * lanes);
  });
}

/** Moves one group, whose rows start at `starts`. Rows without gaps are transposed in squares. */
function moveGroup({ lanes, width }: Floats, direction: Direction, move: Move<Local>, starts: Local[]): void {
  const { cells, cellStride, group } = move;
  const cell = local(0);
  const at = (offset: number): Int => i32.add(group, direction.placeOf(cell, offset));
  when(i32.eq(cellStride, width), () =>
    repeat(i32.div_u(cells, lanes), () => {
      const along = local(i32.mul(cell, width));
      direction.vectors(
        starts.map((start) => [i32.add(start, along), 0]),
        times(lanes, at),
        transpose,
      );
      cell.add(lanes);
    }),
  );
  whileLoop(i32.lt_u(cell, cells), () => {
    const along = local(i32.mul(cell, cellStride));
    direction.lanes(
      starts.map((start) => i32.add(start, along)),
      at(0),
    );
    cell.add(1);
  });
}

/** Defines a load into scratch memory or a store from it. Only one that `mayMirror` is quick on rows that go backwards. */
export function defineMove(floats: Floats, way: "load" | "store", mayMirror: boolean): (move: Move) => void {
  const { lanes, width } = floats;
  const call = subroutine(FIELDS.length, (...params) => {
    const move = Object.fromEntries(FIELDS.map((name, i) => [name, params[i]])) as unknown as Move<Local>;
    const { start, rowStride, rows, group, pitch } = move;
    const direction = (way === "load" ? loading : storing)(floats, move.places, local(v128.load(move.factor)));
    for (const sign of mayMirror ? ([1, -1] as const) : ([1] as const)) {
      when(i32.eq(rowStride, sign * width), () => {
        for (const count of [GROUPS_PER_LINE, 1]) moveNeighbours(floats, direction, move, sign, count);
      });
    }
    whileLoop(i32.gt_s(rows, 0), () => {
      const starts = times(lanes, (lane) => local(stepped(start, least(lane, i32.sub(rows, 1)), rowStride)));
      moveGroup(floats, direction, move, starts);
      start.add(i32.mul(rowStride, lanes));
      group.add(pitch);
      rows.add(-lanes);
    });
  });
  return (move) => call(...FIELDS.map((name) => move[name]));
}
