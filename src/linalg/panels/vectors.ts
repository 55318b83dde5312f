// What the panel kernels of `wasm` share: arithmetic in either float, copies of blocks, and a tile of products.

import type { Code, Int, Local, V128 } from "../../backends/wasm/assembler/index.js";
import {
  choose,
  f32,
  f32x4,
  f64,
  f64x2,
  i32,
  i32x4,
  i64x2,
  local,
  multiplyAdd,
  repeat,
  shuffle,
  stepped,
  subroutine,
  times,
  v128,
  when,
} from "../../backends/wasm/assembler/index.js";
import { transpose } from "../../backends/wasm/vector/lanes.js";
import type { DType } from "../../core/dtypes.js";

/** The instructions for `float32` or for `float64`. Their types say `f32` for both. */
export interface Floats {
  /** The bytes of one float, and how many a vector holds. */
  readonly width: number;
  readonly lanes: number;
  readonly scalar: typeof f32;
  readonly vector: typeof f32x4;
  /** A bit for each lane of a comparison. */
  readonly bitmask: typeof i32x4.bitmask;
  readonly loadSplat: typeof v128.load32_splat;
  readonly loadLane: typeof v128.load32_lane;
  readonly storeLane: typeof v128.store32_lane;
}

export function floatsOf(dtype: DType): Floats {
  const bits = dtype === "float64" ? 64 : 32;
  const [scalar, vector, { bitmask }] = bits === 64 ? [f64, f64x2, i64x2] : [f32, f32x4, i32x4];
  return {
    width: bits / 8,
    lanes: 128 / bits,
    scalar: scalar as typeof f32,
    vector: vector as typeof f32x4,
    bitmask,
    loadSplat: v128[`load${bits}_splat`],
    loadLane: v128[`load${bits}_lane`],
    storeLane: v128[`store${bits}_lane`],
  };
}

/** A vector with `value` in every lane. */
export function splat({ scalar, vector }: Floats, value: number): V128 {
  return vector.splat(scalar.const(value));
}

/**
 * Gives what multiplies complex cells, each a real part followed by an imaginary one, by `re + i·im`. It is not fused,
 * so that a cell times its own conjugate is real.
 */
export function complexMultiplier({ lanes, vector }: Floats, re: V128, im: V128): (cells: V128) => V128 {
  const alternating = times(lanes, (lane) => (lane % 2) * lanes);
  const [along, across] = [local(re), local(shuffle(vector.neg(im), im, alternating))];
  const partners = times(lanes, (lane) => lane ^ 1);
  return (given) => {
    const cells = local(given);
    return vector.add(vector.mul(cells, along), vector.mul(shuffle(cells, cells, partners), across));
  };
}

/** A matrix in memory: the address of its first cell, and the bytes from one row and from one column to the next. */
export type Block = readonly [at: Int, down: Int, across: Int];

/** Defines a copy of `rows` by `columns` cells, which moves vectors if both blocks have some dim without gaps. */
export function defineCopy({
  width,
  lanes,
  scalar,
}: Floats): (to: Block, from: Block, rows: Int, columns: Int) => void {
  const copy = subroutine(8, (to, toDown, toAcross, from, fromDown, fromAcross, rows, columns) => {
    /** Visits `counts` places along two dims, and runs fastest along the first. */
    const sweep = (counts: Int[], toSteps: Int[], fromSteps: Int[], move: (to: Local, from: Local) => void): void => {
      const [target, source] = [local(to), local(from)];
      const [inner, toStep, fromStep] = [counts, toSteps, fromSteps].map(([first]) => local(first));
      repeat(counts[1], () => {
        const [toCell, fromCell] = [local(target), local(source)];
        repeat(inner, () => {
          move(toCell, fromCell);
          toCell.add(toStep);
          fromCell.add(fromStep);
        });
        target.add(toSteps[1]);
        source.add(fromSteps[1]);
      });
    };
    const exchange = (...pairs: Local[][]): void => {
      for (const [a, b] of pairs) {
        const held = local(a);
        a.set(b);
        b.set(held);
      }
    };
    const turn = (): void => exchange([toDown, toAcross], [fromDown, fromAcross], [rows, columns]);
    const moveCell = (target: Local, source: Local): void => scalar.store(target, scalar.load(source));
    const vectorsIn = (cells: Int): Code<"i32"> => i32.div_u(cells, lanes);

    when(i32.ne(toAcross, width), turn);
    const [doneRows, doneColumns] = [local(rows), local(0)];
    when(i32.and(i32.eq(toAcross, width), i32.ge_u(columns, lanes)), () =>
      when(
        i32.eq(fromAcross, width),
        () => {
          doneColumns.set(i32.and(columns, -lanes));
          sweep([vectorsIn(columns), rows], [16, toDown], [16, fromDown], (target, source) =>
            v128.store(target, v128.load(source)),
          );
        },
        () =>
          when(i32.eq(fromDown, width), () => {
            doneRows.set(i32.and(rows, -lanes));
            doneColumns.set(i32.and(columns, -lanes));
            // Along the shorter side first, a cache line is used up before it is evicted.
            const ordered = (down: Int, across: Int): Int[] => [
              choose(i32.lt_u(rows, columns), down, across),
              choose(i32.lt_u(rows, columns), across, down),
            ];
            const counts = ordered(vectorsIn(rows), vectorsIn(columns));
            const steps = [ordered(i32.mul(toDown, lanes), 16), ordered(16, i32.mul(fromAcross, lanes))];
            sweep(counts, steps[0], steps[1], (target, source) => {
              const square = times(lanes, (i) => local(v128.load(stepped(source, i, fromAcross))));
              for (const [i, row] of transpose(square).entries()) v128.store(stepped(target, i, toDown), row);
            });
          }),
      ),
    );
    // What the vectors have left: some columns at the right, and some rows below.
    const [toCorner, fromCorner] = [local(to), local(from)];
    to.add(i32.mul(doneColumns, toAcross));
    from.add(i32.mul(doneColumns, fromAcross));
    sweep([rows, i32.sub(columns, doneColumns)], [toDown, toAcross], [fromDown, fromAcross], moveCell);
    to.set(stepped(toCorner, doneRows, toDown));
    from.set(stepped(fromCorner, doneRows, fromDown));
    sweep([doneColumns, i32.sub(rows, doneRows)], [toAcross, toDown], [fromAcross, fromDown], moveCell);
  });
  return (to, from, rows, columns) => copy(...to, ...from, rows, columns);
}

/** A tile has so many rows of so many bytes. Its eight sums keep two multipliers busy, and leave registers over. */
export const TILE_ROWS = 4;
export const TILE_BYTES = 32;

/**
 * A tile of `Σ a[i][p]·b[p]` for `p` below `depth`, `bytes` wide. Row `i` of `a` starts at `rowsOfA[i]` and steps by
 * `stepOfA`, and `b` steps by `stepOfB`.
 */
export function multiplyTile(
  { vector, loadSplat }: Floats,
  [rowsOfA, stepOfA]: readonly [readonly Int[], Int],
  [b, stepOfB]: readonly [Int, Int],
  depth: Int,
  bytes = TILE_BYTES,
): V128[][] {
  const [atA, atB] = [rowsOfA.map((row) => local(row)), local(b)];
  const tile = atA.map(() => times(bytes / 16, () => local(v128.zero)));
  repeat(depth, () => {
    const row = times(bytes / 16, (v) => local(v128.load(atB, 16 * v)));
    for (const [i, sums] of tile.entries()) {
      const factor = local(loadSplat(atA[i]));
      for (const [v, sum] of sums.entries()) sum.set(multiplyAdd(vector, factor, row[v], sum));
      atA[i].add(stepOfA);
    }
    atB.add(stepOfB);
  });
  return tile;
}
