// Resampling rows and columns in one pass on wasm.
//
// A chunk is a band of four rows of the result. It first blends input rows into those four, and stores them transposed, as
// one vector for each column. Each tap across is then one load, at any ratio, and a second transpose gives rows again.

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

export const LANES = 4;
const [FLOAT, VECTOR] = [4, 16];
/** Up to so many taps, their number is a constant of the code, and their loop is unrolled. */
const UNROLLED_TAPS = 4;

type Name = "x" | "rows" | "rowWeights" | "columns" | "columnWeights" | "result";

function transposed([a, b, c, d]: V128[]): V128[] {
  const [low, high] = [0, 2].map((i) => [i, i + 4, i + 1, i + 5]);
  const pairs = [low, high].map((lanes) => [local(shuffle(a, b, lanes)), local(shuffle(c, d, lanes))]);
  return pairs.flatMap(([ab, cd]) => [shuffle(ab, cd, [0, 1, 4, 5]), shuffle(ab, cd, [2, 3, 6, 7])]);
}

/** The sum over `count` taps of a weight times a vector. `tap` gives both from the tap's offset in its table. */
function blended(count: Int, tap: (offset: Int) => [weight: V128, vector: V128]): V128 {
  const sum = local(f32x4.mul(...tap(0)));
  const add = (offset: Int): void => sum.set(multiplyAdd(f32x4, ...tap(offset), sum));
  if (typeof count === "number") for (let k = 1; k < count; k++) add(k * FLOAT);
  else forRange(FLOAT, local(i32.mul(count, FLOAT)), FLOAT, add);
  return sum;
}

function resampleBands({ views, begin, end, scratch }: WasmCode<Name>, rowTaps: number, columnTaps: number): void {
  const { x, rows, rowWeights, columns, columnWeights, result } = views;
  const [height, width] = result.shape.map((size) => local(size));
  const [down, across] = [rowTaps || local(rows.shape[1]), columnTaps || local(columns.shape[1])];
  const [rowBytes, bands] = [local(i32.mul(x.shape[1], FLOAT)), local(i32.div_u(i32.add(height, LANES - 1), LANES))];
  const tapBytes = local(i32.mul(across, FLOAT));
  const loadAt = <T>(load: (address: Int, offset?: number) => T, base: Int, offset: Int): T =>
    typeof offset === "number" ? load(base, offset) : load(i32.add(base, offset));

  forRange(begin, end, 1, (chunk) => {
    // The last band and the last block of columns overlap the ones before, so neither has a tail.
    const item = local(i32.div_u(chunk, bands));
    const top = local(least(local(i32.mul(i32.rem_u(chunk, bands), LANES)), local(i32.sub(height, LANES))));
    const image = x.address(item);
    const band = times(LANES, (r) => [rows, rowWeights].map((table) => table.address(item, i32.add(top, r))));
    forRange(0, rowBytes, VECTOR, (offset) => {
      const cells = local(i32.add(image, offset));
      const lines = band.map(([places, weights]) =>
        blended(down, (k) => [
          loadAt(v128.load32_splat, weights, k),
          v128.load(stepped(cells, loadAt(i32.load, places, k), rowBytes)),
        ]),
      );
      const block = local(stepped(scratch, offset, LANES));
      for (const [c, column] of transposed(lines).entries()) v128.store(block, column, c * VECTOR);
    });

    const targets = times(LANES, (r) => result.address(item, i32.add(top, r)));
    const [allPlaces, allWeights, lastBlock] = [
      columns.address(item),
      columnWeights.address(item),
      local(i32.sub(width, LANES)),
    ];
    forRange(0, width, LANES, (next) => {
      const left = local(least(next, lastBlock));
      const [places, weights] = [allPlaces, allWeights].map((table) => local(stepped(table, left, tapBytes)));
      const block = times(LANES, (c) => {
        const at = (k: Int): Int => (columnTaps ? c * columnTaps * FLOAT + (k as number) : stepped(k, c, tapBytes));
        return blended(across, (k) => [
          loadAt(v128.load32_splat, weights, at(k)),
          v128.load(stepped(scratch, loadAt(i32.load, places, at(k)), VECTOR)),
        ]);
      });
      for (const [r, row] of transposed(block).entries()) v128.store(stepped(targets[r], left, FLOAT), row);
    });
  });
}

/** For dense `float32` images, and a result of at least {@link LANES} rows and columns. */
export function resamplePlanes(
  { x, rows, rowWeights, columns, columnWeights, result }: Readonly<Record<Name, View>>,
  wasm: WasmSteps,
): void {
  const [down, across] = [rows.shape[1], columns.shape[1]];
  const chunks = x.items * Math.ceil(result.shape[0] / LANES);
  const pass = {
    views: { x, rows, rowWeights, columns, columnWeights, result },
    chunks,
    nanoseconds: (chunks * (x.shape[1] * down + result.shape[1] * across)) / 2,
    scratch: (x.shape[1] + LANES) * VECTOR,
  };
  const unrolled = (taps: number): number => (taps <= UNROLLED_TAPS ? taps : 0);
  wasm.run(pass, resampleBands, unrolled(down), unrolled(across));
}
