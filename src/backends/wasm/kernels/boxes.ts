// Cuts a loop into boxes of cells, and emits the code that finds a box and walks through it.

import type { Arguments, Dim } from "../arguments.js";
import type { Code, Int, Local } from "../assembler/index.js";
import { i32, local, whileLoop } from "../assembler/index.js";
import type { Run, Step } from "../vector/access.js";
import { stepOf } from "../vector/access.js";
import { enterTile, extentOf } from "./tiling.js";

/** A dim, and how much of it one box spans. */
export interface Cut extends Dim {
  readonly extent: number;
}

/**
 * Cuts `dims` into nearly equal boxes of about `cells` at most, which are whole multiples of `unit` along the
 * first dim. Only one dim is cut part-way, so the boxes in order visit the cells in order.
 */
export function cut(dims: readonly Dim[], cells: number, unit = 1): Cut[] {
  let room = cells;
  return dims.map(({ size, strides }, d) => {
    const extent = size <= room ? size : extentOf(size, room, d === 0 ? unit : 1);
    room = extent < size ? 1 : room / size;
    return { size, strides, extent };
  });
}

/** How many boxes there are. An empty loop has one. */
export function countBoxes(cuts: readonly Cut[]): number {
  return cuts.reduce((count, { size, extent }) => count * (Math.ceil(size / extent) || 1), 1);
}

/** How many cells a whole box has. */
export function boxCells(cuts: readonly Cut[]): number {
  return cuts.reduce((cells, { extent }) => cells * extent, 1);
}

/** How many lanes the strips of a whole box have: its cells, with each row rounded up to a vector. */
export function boxLanes([row, ...cuts]: readonly Cut[]): number {
  return 4 * Math.ceil(row.extent / 4) * boxCells(cuts);
}

/** The name of a job's value that holds a dim's extent. */
export type Extent = `extent${number}`;

/** The values that {@link enterBox} reads, for a job whose dims are `cuts`. */
export function extentsOf(cuts: readonly Cut[]): Record<Extent, number> {
  return Object.fromEntries(cuts.map(({ extent }, d) => [`extent${d}`, extent]));
}

/** Where each of a kernel's cursors stands. */
export type Position = readonly Code<"i32">[];

/** One of a job's dims, by number, and how many of its cells a box has. */
export interface Side {
  readonly dim: number;
  readonly size: Int;
}

/** The first cell of a box, and its sides, the fastest first. */
export interface Box {
  readonly at: Position;
  readonly sides: readonly Side[];
}

/** Box number `index` of `dims`, counted from `origin`. It leaves `index` divided by the number of boxes. */
export function enterBox(args: Arguments<Extent>, origin: Position, dims: readonly number[], index: Local): Box {
  const at = origin.map((cursor) => local(cursor));
  const sides = dims.map((dim) => ({ dim, size: enterTile(args, at, index, dim, args.values[`extent${dim}`]) }));
  return { at, sides };
}

/** Cursors on their way along one dim. */
export class Walk {
  /** How many cells are still to come. */
  readonly left: Local;
  readonly at: readonly Local[];
  readonly #strides: readonly Int[];

  constructor(at: Position, strides: readonly Int[], cells: Int) {
    this.left = local(cells);
    this.at = at.map((cursor) => local(cursor));
    this.#strides = strides;
  }

  /** Loops while there are `cells` to come. */
  whileAtLeast(cells: number, body: () => void): void {
    whileLoop(i32.ge_s(this.left, cells), body);
  }

  advance(cells: number): void {
    for (const [c, stride] of this.#strides.entries()) {
      if (stride !== 0) this.at[c].add(i32.mul(stride, cells));
    }
    this.left.add(-cells);
  }

  /** Has `use` work where the cursors stand, and then moves them on by `cells`. */
  take<R>(cells: number, use: (at: Position) => R): R {
    const result = use(this.at);
    this.advance(cells);
    return result;
  }
}

/** Runs `body` at each cell of a box, in order. */
export function forCells(args: Arguments, { at, sides }: Box, body: (at: Position) => void): void {
  if (sides.length === 0) {
    body(at);
    return;
  }
  const { dim, size } = sides[sides.length - 1];
  const walk = new Walk(at, args.strides(dim), size);
  walk.whileAtLeast(1, () => walk.take(1, (at) => forCells(args, { at, sides: sides.slice(0, -1) }, body)));
}

/** `runs`, moved to `at`. */
export function movedTo(runs: readonly Run[], at: Position): Run[] {
  return runs.map((run, c) => ({ ...run, at: at[c] }));
}

/** A walk of `cells` along `runs`. */
export function walkAlong(runs: readonly Run[], cells: Int): Walk {
  return new Walk(
    runs.map(({ at }) => at),
    runs.map(({ stride }) => stride),
    cells,
  );
}

/** How each cursor moves along `dim`. */
export function stepsAlong({ strides }: Dim, widths: readonly number[]): Step[] {
  return strides.map((stride, c) => (stride === 2 * widths[c] ? "alternate" : stepOf(stride, widths[c])));
}

/** In bytes. */
export const CACHE_LINE = 64;
/** The bytes that stay in the first-level cache while a block's strips go over them. */
const BLOCK_BYTES = 16 * 1024;
/** Many more rows than this, read side by side, would be too many for the cache to prefetch. */
const STREAMS = 16;
/** Rows this many bytes apart compete for the same few places in the first-level cache. */
const CACHE_WAY = 4096;
/** The most values that a lane folds one after another, which bounds the rounding error of a block. */
export const DEPTH = 64;

/** How many steps along `dim` a strip should take before the next strip has its turn. */
export function depthAlong({ strides }: Dim): number {
  const reaches = strides.map(Math.abs);
  const streams = reaches.filter((reach) => reach >= CACHE_LINE).length;
  const most = reaches.some((reach) => reach > 0 && reach % CACHE_WAY === 0) ? STREAMS / 2 : STREAMS;
  return Math.floor(Math.min(DEPTH, Math.max(4, most / streams, BLOCK_BYTES / Math.max(...reaches))));
}

/**
 * About how many instructions a cell costs if the lanes run along `dim`, given the `instructions` for four
 * consecutive cells and the `widths` of the cursors that are loaded or stored.
 */
export function costAlong({ size, strides }: Dim, widths: readonly number[], instructions: number): number {
  const gathers = stepsAlong({ size, strides: strides.slice(0, widths.length) }, widths).map((step, c): number => {
    if (step !== "general") return step === "alternate" ? 2 : 0;
    return Math.abs(strides[c]) < CACHE_LINE ? 6 : 12;
  });
  return (gathers.reduce((a, b) => a + b, instructions) * Math.ceil(size / 4)) / size;
}

/** `dims`, with the one of least `cost` moved to the front. */
export function cheapestFirst(dims: readonly Dim[], cost: (dim: Dim) => number): Dim[] {
  const cheapest = dims.reduce((best, dim) => (cost(dim) < cost(best) ? dim : best));
  return [cheapest, ...dims.filter((dim) => dim !== cheapest)];
}
