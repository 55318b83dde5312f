// Resampling rows and columns in one pass on wasm.
//
// A chunk is a band of eight rows of the result. It first blends input rows into those, and stores them transposed, so
// that each column is two vectors. A tap across is then plain loads, at any ratio, and a second transpose gives rows again.

import type { Int, V128 } from "../../backends/wasm/assembler/index.js";
import {
  f32x4,
  forRange,
  i32,
  least,
  local,
  multiplyAdd,
  shuffle,
  stepped,
  times,
  v128,
} from "../../backends/wasm/assembler/index.js";
import type { View } from "../../extend/view.js";
import type { WasmCode, WasmSteps } from "../../extend/wasm.js";

const LANES = 4;
const [FLOAT, VECTOR] = [4, 16];
/** The vectors that a column of a band fills. They share the loads of each tap's place and weight. */
const QUADS = 2;
export const BAND_ROWS: number = QUADS * LANES;
const COLUMN_BYTES = QUADS * VECTOR;
/** Up to so many taps, their number is a constant of the code, and their loop is unrolled. */
const UNROLLED_TAPS = 4;

type Name = "x" | "rows" | "rowWeights" | "columns" | "columnWeights" | "result";

/** A weight in every lane, and the address of the cells that it multiplies. */
type Tap = readonly [weight: V128, cells: Int];

/** Emits `visit` for each tap of one cell of the result, and says whether that is the first. */
type Taps = (visit: (tap: Tap, isFirst: boolean) => void) => void;

function transposed([a, b, c, d]: V128[]): V128[] {
  const [low, high] = [0, 2].map((i) => [i, i + 4, i + 1, i + 5]);
  const pairs = [low, high].map((lanes) => [local(shuffle(a, b, lanes)), local(shuffle(c, d, lanes))]);
  return pairs.flatMap(([ab, cd]) => [shuffle(ab, cd, [0, 1, 4, 5]), shuffle(ab, cd, [2, 3, 6, 7])]);
}

/**
 * The taps that are listed `cell` rows after `places` and `weights`, where a place counts `stride` bytes from `base`. If
 * their `count` is a constant, they are loaded here, which may be outside of a loop.
 */
function tapsAt([places, weights]: Int[], cell: number, count: Int, base: Int, stride: Int): Taps {
  const tapAt = (moved: (table: Int) => Int, offset: number): Tap => [
    local(v128.load32_splat(moved(weights), offset)),
    local(stepped(base, i32.load(moved(places), offset), stride)),
  ];
  if (typeof count === "number") {
    const taps = times(count, (k) => tapAt((table) => table, (cell * count + k) * FLOAT));
    return (visit) => taps.forEach((tap, k) => void visit(tap, k === 0));
  }
  const tap = (k: Int): Tap => tapAt((table) => stepped(table, stepped(k, cell, count), FLOAT), 0);
  return (visit) => {
    visit(tap(0), true);
    forRange(1, count, 1, (k) => visit(tap(k), false));
  };
}

/** The weighted sums over `taps` of `vectors` vectors in a row. `load` gives one from a tap's address. */
function blended(taps: Taps, vectors: number, load: (cells: Int, i: number) => V128): V128[] {
  const sums = times(vectors, () => local(v128.zero));
  taps(([weight, cells], isFirst) => {
    for (const [i, sum] of sums.entries())
      sum.set(isFirst ? f32x4.mul(weight, load(cells, i)) : multiplyAdd(f32x4, weight, load(cells, i), sum));
  });
  return sums;
}

function resampleBands({ views, begin, end, scratch }: WasmCode<Name>, rowTaps: number, columnTaps: number): void {
  const { x, rows, rowWeights, columns, columnWeights, result } = views;
  const [height, width] = result.shape.map((size) => local(size));
  const [down, across] = [rowTaps || local(rows.shape[1]), columnTaps || local(columns.shape[1])];
  const [inputBytes, outputBytes] = [x.shape[1], width].map((cells) => local(i32.mul(cells, FLOAT)));
  const bands = local(i32.div_u(i32.add(height, BAND_ROWS - 1), BAND_ROWS));

  forRange(begin, end, 1, (chunk) => {
    // The last band and the last block of columns overlap the ones before, so neither has a tail.
    const item = local(i32.div_u(chunk, bands));
    const top = local(least(i32.mul(i32.rem_u(chunk, bands), BAND_ROWS), i32.sub(height, BAND_ROWS)));
    const [image, rowTables] = [x.address(item), [rows, rowWeights].map((table) => table.address(item, top))];
    for (let quad = 0; quad < QUADS; quad++) {
      const taps = times(LANES, (r) => tapsAt(rowTables, quad * LANES + r, down, image, inputBytes));
      const block = local(i32.add(scratch, quad * VECTOR));
      forRange(0, inputBytes, VECTOR, (offset) => {
        const lines = taps.flatMap((each) => blended(each, 1, (cells) => v128.load(i32.add(cells, offset))));
        for (const [c, column] of transposed(lines).entries()) v128.store(block, column, c * COLUMN_BYTES);
        block.add(LANES * COLUMN_BYTES);
      });
    }

    const [band, lastBlock] = [result.address(item, top), local(i32.sub(width, LANES))];
    const columnTables = [columns, columnWeights].map((table) => table.address(item));
    forRange(0, width, LANES, (next) => {
      const left = local(i32.mul(least(next, lastBlock), FLOAT));
      const tables = columnTables.map((table) => local(stepped(table, left, across)));
      const block = times(LANES, (c) =>
        blended(tapsAt(tables, c, across, scratch, COLUMN_BYTES), QUADS, (cells, quad) =>
          v128.load(cells, quad * VECTOR),
        ),
      );
      const target = local(i32.add(band, left));
      for (let quad = 0; quad < QUADS; quad++) {
        for (const row of transposed(block.map((column) => column[quad]))) {
          v128.store(target, row);
          target.add(outputBytes);
        }
      }
    });
  });
}

/** For dense `float32` images, and a result of at least {@link BAND_ROWS} rows and columns. */
export function resamplePlanes(
  { x, rows, rowWeights, columns, columnWeights, result }: Readonly<Record<Name, View>>,
  wasm: WasmSteps,
): void {
  const [down, across] = [rows.shape[1], columns.shape[1]];
  const chunks = x.items * Math.ceil(result.shape[0] / BAND_ROWS);
  const pass = {
    views: { x, rows, rowWeights, columns, columnWeights, result },
    chunks,
    nanoseconds: chunks * (x.shape[1] * down + result.shape[1] * across),
    scratch: (x.shape[1] + LANES) * COLUMN_BYTES,
  };
  const unrolled = (taps: number): number => (taps <= UNROLLED_TAPS ? taps : 0);
  wasm.run(pass, resampleBands, unrolled(down), unrolled(across));
}
