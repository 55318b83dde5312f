// Moves a strip of rows between a view and scratch memory, where each *group* of rows has a row in each lane.

import type { Int, Local, V128 } from "../../backends/wasm/assembler/index.js";
import {
  forRange,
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
import { VECTOR } from "./complex.js";

/** So many groups of neighbouring rows fill a cache line. */
export const GROUPS_PER_LINE = 4;

/** What a move takes. Distances are in bytes. */
export interface Move<T = Int> {
  /** The address of the first cell in the view, and the distances to the next plane, row and cell. */
  readonly start: T;
  readonly planeStride: T;
  readonly rowStride: T;
  readonly cellStride: T;
  readonly rows: T;
  readonly cells: T;
  /** The address of the first group in scratch memory, and the distance to the next. */
  readonly group: T;
  readonly pitch: T;
  /** The address of a table of the cells' places in a group. A load leaves them in order, and needs none. */
  readonly places: T;
  /** The address of a vector for each plane, by which a store multiplies it. */
  readonly factors: T;
}

const FIELDS = [
  "start",
  "planeStride",
  "rowStride",
  "cellStride",
  "rows",
  "cells",
  "group",
  "pitch",
  "places",
  "factors",
] as const;

/** Defines a function of a {@link Move}. */
function defineMover(body: (move: Move<Local>) => void): (move: Move) => void {
  const call = subroutine(FIELDS.length, (...params) =>
    body(Object.fromEntries(FIELDS.map((name, i) => [name, params[i]])) as unknown as Move<Local>),
  );
  return (move) => call(...FIELDS.map((name) => move[name]));
}

/**
 * Runs `body` for each group with the addresses at which its rows start. Where rows run out, lanes repeat the last one.
 * So lanes are stored from last to first, and the right one stays.
 */
function forGroups({ lanes }: Floats, move: Move<Local>, body: (starts: Local[]) => void): void {
  const { start, rowStride, rows, group, pitch } = move;
  whileLoop(i32.gt_s(rows, 0), () => {
    body(times(lanes, (lane) => local(stepped(start, least(lane, i32.sub(rows, 1)), rowStride))));
    start.add(i32.mul(rowStride, lanes));
    group.add(pitch);
    rows.add(-lanes);
  });
}

/** A constant offset costs no instruction. */
type Address = readonly [base: Int, offset: number];

/** How vectors of one plane get between `outer` addresses in the view and `inner` ones in scratch memory. */
interface Direction {
  readonly planes: number;
  /** Where the `count` cells from `cell` on lie, in the group at `group`. */
  placesOf(group: Int, cell: Local, count: number): Address[];
  /** Moves whole vectors, and rearranges them on the way. */
  vectors(plane: number, outer: Address[], inner: Address[], rearrange: (vectors: V128[]) => readonly V128[]): void;
  /** Moves one vector, whose lanes lie apart in the view. */
  lanes(plane: number, outer: Int[], inner: Address): void;
}

function loading(
  { vector, loadSplat, loadLane }: Floats,
  planes: number,
  step: number,
  conjugates: boolean,
): Direction {
  const put = (plane: number, [base, offset]: Address, value: V128): void =>
    v128.store(base, conjugates && plane === 1 ? vector.neg(value) : value, offset + plane * VECTOR);
  return {
    planes,
    placesOf(group, cell, count) {
      const first = local(stepped(group, cell, step));
      return times(count, (i) => [first, i * step]);
    },
    vectors(plane, outer, inner, rearrange) {
      const vectors = rearrange(outer.map((address) => local(v128.load(...address))));
      for (const [i, each] of vectors.entries()) put(plane, inner[i], each);
    },
    lanes(plane, [first, ...others], inner) {
      put(
        plane,
        inner,
        others.reduce<V128>((lanes, at, i) => loadLane(at, lanes, i + 1), loadSplat(first)),
      );
    },
  };
}

function storing(floats: Floats, planes: number, { places, factors }: Move<Local>): Direction {
  const byPlane = times(planes, (plane) => local(v128.load(factors, plane * VECTOR)));
  // Adding 0 turns −0 into 0.
  const zero = local(v128.zero);
  const get = (plane: number, [base, offset]: Address): V128 =>
    local(multiplyAdd(floats.vector, v128.load(base, offset + plane * VECTOR), byPlane[plane], zero));
  return {
    planes,
    placesOf: (group, cell, count) =>
      times(count, (i) => [local(i32.add(group, i32.load(stepped(places, cell, 4), 4 * i))), 0]),
    vectors(plane, outer, inner, rearrange) {
      const vectors = rearrange(inner.map((address) => get(plane, address)));
      for (let i = outer.length - 1; i >= 0; i--) v128.store(outer[i][0], vectors[i], outer[i][1]);
    },
    lanes(plane, outer, inner) {
      const value = get(plane, inner);
      for (let lane = outer.length - 1; lane >= 0; lane--) floats.storeLane(outer[lane], value, lane);
    },
  };
}

/**
 * Rows that are neighbours, forwards or backwards, are the lanes of vectors as they lie. This moves as many runs of
 * `count` groups as there are, cell by cell, so that it is done with each cache line of the view at once.
 */
function moveNeighbours(
  { lanes, width }: Floats,
  direction: Direction,
  move: Move<Local>,
  sign: 1 | -1,
  count: number,
): void {
  const { start, planeStride, rows, cells, cellStride, group, pitch } = move;
  const backwards = times(lanes, (lane) => lanes - 1 - lane);
  const runs = local(i32.div_u(rows, count * lanes));
  when(runs, () => {
    const lowest = local(sign > 0 ? start : i32.sub(start, count * VECTOR - width));
    forRange(0, cells, 1, (cell) => {
      const [[place]] = direction.placesOf(group, cell, 1);
      const [outer, inner] = [local(lowest), local(place)];
      repeat(runs, () => {
        const groups = times(count, (): Address => {
          const address = local(inner);
          inner.add(pitch);
          return [address, 0];
        });
        for (let plane = 0; plane < direction.planes; plane++) {
          direction.vectors(
            plane,
            times(count, (g) => [stepped(outer, plane, planeStride), g * VECTOR]),
            sign > 0 ? groups : groups.toReversed(),
            (vectors) => (sign > 0 ? vectors : vectors.map((each) => shuffle(each, each, backwards))),
          );
        }
        outer.add(sign * count * VECTOR);
      });
      lowest.add(cellStride);
    });
    start.add(i32.mul(runs, sign * count * VECTOR));
    group.add(i32.mul(runs, i32.mul(pitch, count)));
    rows.add(i32.mul(runs, -count * lanes));
  });
}

/** Moves one group, whose rows start at `starts`. Rows without gaps are transposed in squares. */
function moveGroup({ lanes, width }: Floats, direction: Direction, move: Move<Local>, starts: Local[]): void {
  const { planeStride, cells, cellStride, group } = move;
  const [cell, along] = [local(0), local(0)];
  const outerOf = (plane: number): Int[] => starts.map((start) => i32.add(start, stepped(along, plane, planeStride)));
  when(i32.eq(cellStride, width), () =>
    repeat(i32.div_u(cells, lanes), () => {
      const places = direction.placesOf(group, cell, lanes);
      for (let plane = 0; plane < direction.planes; plane++) {
        direction.vectors(
          plane,
          outerOf(plane).map((at) => [at, 0]),
          places,
          transpose,
        );
      }
      cell.add(lanes);
      along.add(VECTOR);
    }),
  );
  whileLoop(i32.lt_u(cell, cells), () => {
    const [place] = direction.placesOf(group, cell, 1);
    for (let plane = 0; plane < direction.planes; plane++) direction.lanes(plane, outerOf(plane), place);
    cell.add(1);
    along.add(cellStride);
  });
}

function moveStrip(floats: Floats, direction: Direction, move: Move<Local>, isMirror: boolean): void {
  const sign = isMirror ? -1 : 1;
  when(i32.eq(move.rowStride, sign * floats.width), () => {
    for (const count of [GROUPS_PER_LINE, 1]) moveNeighbours(floats, direction, move, sign, count);
  });
  forGroups(floats, move, (starts) => moveGroup(floats, direction, move, starts));
}

/** Defines a load of `planes` that puts cells `step` bytes apart. Of a mirror image, it takes the conjugates. */
export function defineLoad(floats: Floats, planes: number, step: number, isMirror: boolean): (move: Move) => void {
  return defineMover((move) => moveStrip(floats, loading(floats, planes, step, isMirror), move, isMirror));
}

/** Defines a store of `planes`. The rows of a mirror image are likely to go backwards. */
export function defineStore(floats: Floats, planes: number, isMirror: boolean): (move: Move) => void {
  return defineMover((move) => moveStrip(floats, storing(floats, planes, move), move, isMirror));
}
