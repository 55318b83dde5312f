// The panels of `wasm`. Each kernel copies its panel to a thread's scratch memory, where it stays in the cache, and is
// left-looking: four rows at a time take all earlier rows' products in registers, and are then finished one by one.

import type { Int, Local, V128 } from "../../backends/wasm/assembler/index.js";
import {
  block,
  choose,
  forRange,
  i32,
  least,
  local,
  memory,
  multiplyAdd,
  shuffle,
  stepped,
  subroutine,
  times,
  v128,
  when,
} from "../../backends/wasm/assembler/index.js";
import { DTYPES } from "../../core/dtypes.js";
import type { View } from "../../extend/view.js";
import type { WasmCode, WasmSteps, WasmView } from "../../extend/wasm.js";
import type { Panels } from "./blocked.js";
import { emitRowScale } from "./scaling.js";
import type { Block, Floats } from "./vectors.js";
import { defineCopy, floatsOf, multiplyTile, TILE_BYTES, TILE_ROWS } from "./vectors.js";

/** The bytes of each row that one chunk of {@link swapRows} takes. */
const SWAPPED_BYTES = 1024;

export const blockOf = ({ strides }: WasmView, at: Int): Block => [at, strides[0], strides[1]];
export const transposed = ([at, down, across]: Block): Block => [at, across, down];

/** Solves for one strip of columns, a tile wide, in each chunk. Column `j` starts with `slope·j` zeros. */
function substitute(code: WasmCode<"a" | "b" | "x", "strips" | "slope">, unitriangular: boolean): void {
  const { views, begin, end, scratch, number, raise } = code;
  const floats = floatsOf(views.a.dtype);
  const { width, scalar, vector, loadSplat } = floats;
  const copy = defineCopy(floats);

  const solveStrip = subroutine(3, (a, strip, n) => {
    const [down, across] = views.a.strides.map((stride) => local(stride));
    forRange(0, n, TILE_ROWS, (first) => {
      const rows = times(TILE_ROWS, (i) => local(stepped(a, least(i32.add(first, i), i32.sub(n, 1)), down)));
      const tile = multiplyTile(floats, [rows, across], [strip, TILE_BYTES], first);
      const at = local(stepped(strip, first, TILE_BYTES));
      const solved: V128[][] = [];
      block((done) => {
        for (const [i, sums] of tile.entries()) {
          if (i > 0) done(i32.eq(i32.add(first, i), n));
          const cell = (j: number): Int => stepped(rows[i], i32.add(first, j), across);
          const factors = times(i, (j) => local(loadSplat(cell(j))));
          if (!unitriangular) when(scalar.eq(scalar.load(cell(i)), scalar.const(0)), () => raise(1));
          solved[i] = sums.map((sum, v) => {
            const known = factors.reduce((sum: V128, factor, j) => multiplyAdd(vector, factor, solved[j][v], sum), sum);
            const rest = vector.sub(v128.load(at, i * TILE_BYTES + 16 * v), known);
            const x = local(unitriangular ? rest : vector.div(rest, loadSplat(cell(i))));
            v128.store(at, x, i * TILE_BYTES + 16 * v);
            return x;
          });
        }
      });
    });
  });

  const [n, k, strips] = [...views.x.shape, number("strips", "i32")].map((value) => local(value));
  forRange(begin, end, 1, (chunk) => {
    const item = local(i32.div_u(chunk, strips));
    const first = local(i32.mul(i32.rem_u(chunk, strips), TILE_BYTES / width));
    const columns = local(least(i32.sub(k, first), TILE_BYTES / width));
    const [b, x] = [views.b, views.x].map((view) => blockOf(view, view.address(item, 0, first)));
    const strip: Block = [scratch, TILE_BYTES, width];
    const zeros = local(i32.mul(first, number("slope", "i32")));
    // Stale bytes in the idle lanes could be subnormal, and so slow.
    when(i32.lt_u(columns, TILE_BYTES / width), () => clear(scratch, i32.mul(n, TILE_BYTES)));
    copy(strip, b, n, columns);
    solveStrip(views.a.address(item, zeros, zeros), stepped(scratch, zeros, TILE_BYTES), i32.sub(n, zeros));
    copy(x, strip, n, columns);
  });
}

/** Zeroes `bytes`, rounded up to whole vectors. For a few, that is quicker than `memory.fill`. */
function clear(from: Int, bytes: Int): void {
  forRange(from, i32.add(from, bytes), 16, (at) => v128.store(at, v128.zero));
}

/**
 * In a panel whose rows are `pitch` bytes apart, takes `Σ factor[i][p]·panel[p]` for `p` below `depth` from the tile of
 * rows at `target`. `source` is where the same columns of the panel's first row lie.
 */
function subtractTile(
  floats: Floats,
  factors: readonly [readonly Int[], Int],
  [target, source, pitch]: readonly Int[],
  depth: Int,
  bytes?: number,
): void {
  for (const [i, sums] of multiplyTile(floats, factors, [source, pitch], depth, bytes).entries()) {
    const row = local(stepped(target, i, pitch));
    for (const [v, sum] of sums.entries()) v128.store(row, floats.vector.sub(v128.load(row, 16 * v), sum), 16 * v);
  }
}

/** Divides the bytes `from` up to `to` of `row` by `pivot`, and takes multiples of them from the rows that follow. */
function eliminateRow(
  { vector }: Floats,
  [row, pitch, from, to]: readonly Int[],
  pivot: V128,
  multiples: readonly V128[],
): void {
  const negated = multiples.map((multiple) => local(vector.neg(multiple)));
  forRange(i32.add(row, from), i32.add(row, to), 16, (at) => {
    const quotient = local(vector.div(v128.load(at), pivot));
    v128.store(at, quotient);
    for (const [i, multiple] of negated.entries()) {
      const below = local(stepped(at, i + 1, pitch));
      v128.store(below, multiplyAdd(vector, multiple, quotient, v128.load(below)));
    }
  });
}

/** Factors the square at the left of each item. The panel holds the transposed factor, so that vectors run down it. */
function cholesky({ views: { a }, begin, end, scratch, number, raise }: WasmCode<"a", "pitch">): void {
  const floats = floatsOf(a.dtype);
  const { width, scalar, vector, loadSplat } = floats;
  const copy = defineCopy(floats);

  const factorRows = subroutine(2, (panel, first) => {
    const [n, pitch] = [local(a.shape[0]), local(number("pitch", "i32"))];
    const [rows, corner, bytes] = [stepped(panel, first, pitch), i32.mul(first, width), i32.mul(n, width)].map(
      (value) => local(value),
    );
    const columns = times(TILE_ROWS, (i) => i32.add(panel, i32.add(corner, i * width)));
    forRange(corner, bytes, TILE_BYTES, (at) =>
      subtractTile(floats, [columns, pitch], [i32.add(rows, at), i32.add(panel, at), pitch], first),
    );
    block((done) => {
      for (let i = 0; i < TILE_ROWS; i++) {
        done(i32.eq(i32.add(first, i), n));
        const row = local(stepped(rows, i, pitch));
        const diagonal = local(i32.add(row, i32.add(corner, i * width)));
        const square = local(scalar.load(diagonal));
        when(i32.eqz(scalar.gt(square, scalar.const(0))), () => raise(1));
        const root = local(vector.splat(scalar.sqrt(square)));
        const multiples = times(TILE_ROWS - 1 - i, (j) => vector.div(loadSplat(diagonal, (j + 1) * width), root));
        eliminateRow(floats, [row, pitch, corner, bytes], root, multiples);
        floats.storeLane(diagonal, root, 0);
      }
    });
  });

  const [n, length, pitch] = [...a.shape, number("pitch", "i32")].map((value) => local(value));
  forRange(begin, end, 1, (item) => {
    const [lower, panel]: Block[] = [blockOf(a, a.address(item)), [scratch, pitch, width]];
    memory.fill(scratch, 0, i32.mul(i32.add(n, TILE_ROWS), pitch));
    copy(panel, transposed(lower), n, n);
    forRange(0, n, TILE_ROWS, (first) => factorRows(scratch, first));
    copy(transposed(lower), panel, n, n);
    forRange(1, i32.add(n, 1), 1, (kept) =>
      memory.fill(a.address(item, i32.sub(kept, 1), kept), 0, i32.mul(i32.sub(length, kept), width)),
    );
  });
}

/** In every lane, the greatest size from `start` up to `stop` or the next multiple of 32 bytes. NaN does not count. */
function greatestIn({ lanes, vector }: Floats, start: Local, stop: Local): Local<"v128"> {
  const greatest = times(2, () => local(v128.zero));
  forRange(start, stop, 32, (at) => {
    for (const [v, most] of greatest.entries()) most.set(vector.pmax(most, vector.abs(v128.load(at, 16 * v))));
  });
  const all = local(vector.pmax(...greatest));
  for (let distance = 1; distance < lanes; distance *= 2) {
    const partners = times(lanes, (lane) => lane ^ distance);
    all.set(vector.pmax(all, shuffle(all, all, partners)));
  }
  return all;
}

/** The offset of the first cell of greatest size in the bytes `from` up to `to` of `row`, after which come zeros. */
function findPivot(floats: Floats, row: Local, from: Local, to: Local): Local {
  const { width, vector, bitmask } = floats;
  const [start, stop] = [local(i32.add(row, from)), local(i32.add(row, to))];
  const [wanted, found] = [greatestIn(floats, start, stop), local(from)];
  block((done) =>
    forRange(start, stop, 16, (at) => {
      const hits = local(bitmask(vector.eq(vector.abs(v128.load(at)), wanted)));
      when(hits, () => {
        found.set(stepped(i32.sub(at, row), i32.ctz(hits), width));
        done();
      });
    }),
  );
  // Among NaNs, only the zeros after the end match.
  return local(choose(i32.lt_u(found, to), found, from));
}

/** LU with partial pivoting. The panel is transposed, so that vectors run down its columns, which become its rows. */
function eliminate(code: WasmCode<"a" | "pivots", "pitch" | "above">, refusesSingular: boolean): void {
  const { views, begin, end, scratch, number, raise } = code;
  const { a } = views;
  const floats = floatsOf(a.dtype);
  const { width, scalar, vector, loadSplat } = floats;
  const copy = defineCopy(floats);

  /** Brings a tile of columns up to date: their part of U by substitution, and the rest by a product. */
  const updateColumns = subroutine(2, (panel, first) => {
    const pitch = local(number("pitch", "i32"));
    const columns = times(TILE_ROWS, (j) => local(stepped(panel, i32.add(first, j), pitch)));
    const subtract = (at: Int, depth: Int, bytes?: number): void =>
      subtractTile(floats, [columns, width], [i32.add(columns[0], at), i32.add(panel, at), pitch], depth, bytes);
    forRange(0, first, TILE_ROWS, (top) => {
      const at = local(i32.mul(top, width));
      subtract(at, top, TILE_ROWS * width);
      const l = times(TILE_ROWS - 1, (p) => local(i32.add(stepped(panel, i32.add(top, p), pitch), at)));
      for (const column of columns) {
        const u = times(TILE_ROWS, (i) => local(scalar.load(i32.add(column, at), i * width)));
        for (let i = 1; i < TILE_ROWS; i++) {
          for (let p = 0; p < i; p++) u[i].set(scalar.sub(u[i], scalar.mul(scalar.load(l[p], i * width), u[p])));
          scalar.store(i32.add(column, at), u[i], i * width);
        }
      }
    });
    when(first, () =>
      forRange(i32.mul(first, width), i32.mul(a.shape[0], width), TILE_BYTES, (at) => subtract(at, first)),
    );
  });

  const factorColumns = subroutine(3, (panel, first, pivots) => {
    const [n, pitch, bytes] = [a.shape[1], number("pitch", "i32"), i32.mul(a.shape[0], width)].map((value) =>
      local(value),
    );
    block((done) => {
      for (let j = 0; j < TILE_ROWS; j++) {
        const index = local(i32.add(first, j));
        done(i32.eq(index, n));
        const [column, diagonal] = [local(stepped(panel, index, pitch)), local(i32.mul(index, width))];
        const chosen = findPivot(floats, column, diagonal, bytes);
        i32.store(stepped(pivots, index, 4), i32.add(i32.div_u(chosen, width), i32.add(number("above", "i32"), 1)));
        forRange(panel, stepped(panel, n, pitch), pitch, (at) =>
          swapCells(floats, local(i32.add(at, diagonal)), local(i32.add(at, chosen))),
        );
        const corner = local(i32.add(column, diagonal));
        const pivot = local(scalar.load(corner));
        when(scalar.eq(pivot, scalar.const(0)), () => {
          if (refusesSingular) raise(1);
          pivot.set(scalar.const(1));
        });
        const multiples = times(TILE_ROWS - 1 - j, (next) => loadSplat(stepped(corner, next + 1, pitch)));
        eliminateRow(floats, [column, pitch, i32.add(diagonal, width), bytes], local(vector.splat(pivot)), multiples);
      }
    });
  });

  const [m, n, pitch] = [...a.shape, number("pitch", "i32")].map((value) => local(value));
  forRange(begin, end, 1, (item) => {
    const [matrix, panel]: Block[] = [transposed(blockOf(a, a.address(item))), [scratch, pitch, width]];
    const filled = local(stepped(scratch, n, pitch));
    forRange(stepped(scratch, m, width), filled, pitch, (end) => clear(end, TILE_BYTES));
    clear(filled, i32.mul(i32.and(i32.sub(0, n), TILE_ROWS - 1), pitch));
    copy(panel, matrix, n, m);
    forRange(0, n, TILE_ROWS, (first) => {
      updateColumns(scratch, first);
      factorColumns(scratch, first, views.pivots.address(item));
    });
    copy(matrix, panel, n, m);
  });
}

export function swapCells({ scalar }: Floats, a: Local, b: Local): void {
  const held = local(scalar.load(a));
  scalar.store(a, scalar.load(b));
  scalar.store(b, held);
}

/** Scales the rows of `a`, which have no gaps, and notes by how much. Nearly always it only has to read them. */
function scaleRows(code: WasmCode<"a" | "scales">): void {
  const { views, begin, end } = code;
  const floats = floatsOf(views.a.dtype);
  const { width, scalar, vector, loadSplat } = floats;
  const [m, bytes] = [local(views.a.shape[0]), local(i32.mul(views.a.shape[1], width))];
  forRange(begin, end, 1, (chunk) => {
    const [item, i] = [local(i32.div_u(chunk, m)), local(i32.rem_u(chunk, m))];
    const row = views.a.address(item, i);
    const [tail, stop] = [local(i32.add(row, i32.and(bytes, -32))), local(i32.add(row, bytes))];
    const greatest = greatestIn(floats, row, tail);
    forRange(tail, stop, width, (at) => greatest.set(vector.pmax(greatest, vector.abs(loadSplat(at)))));
    const scale = local(vector.extract_lane(emitRowScale(code, greatest), 0));
    scalar.store(views.scales.address(item, i), scale);
    when(scalar.ne(scale, scalar.const(1)), () =>
      forRange(row, stop, width, (at) => scalar.store(at, scalar.mul(scalar.load(at), scale))),
    );
  });
}

/** Makes all the swaps in one range of columns in each chunk. */
function swapRows(code: WasmCode<"x" | "pivots", "ranges" | "first" | "skipped">, reverse: boolean): void {
  const { views, begin, end, number, raise } = code;
  const { x, pivots } = views;
  const floats = floatsOf(x.dtype);
  const { width } = floats;
  const [m, down, bytes, count] = [x.shape[0], x.strides[0], i32.mul(x.shape[1], width), pivots.shape[0]].map((value) =>
    local(value),
  );
  const [ranges, first] = [local(number("ranges", "i32")), local(number("first", "i32"))];
  const [gapStart, gapEnd] = [first, i32.add(first, number("skipped", "i32"))].map((j) => local(i32.mul(j, width)));

  const swapRange = (item: Local, from: Local, to: Local): void => {
    const [top, list] = [x.address(item), pivots.address(item)];
    const tail = local(i32.sub(to, i32.and(i32.sub(to, from), 15)));
    forRange(0, count, 1, (step) => {
      const index = local(reverse ? i32.sub(i32.sub(count, 1), step) : step);
      const partner = local(i32.sub(i32.load(stepped(list, index, pivots.strides[0])), 1));
      const [a, b] = [i32.add(first, index), partner].map((i) => local(stepped(top, i, down)));
      const swap = (): void => {
        forRange(from, tail, 16, (at) => {
          const held = local(v128.load(i32.add(a, at)));
          v128.store(i32.add(a, at), v128.load(i32.add(b, at)));
          v128.store(i32.add(b, at), held);
        });
        forRange(tail, to, width, (at) => swapCells(floats, local(i32.add(a, at)), local(i32.add(b, at))));
      };
      when(i32.lt_u(partner, m), swap, () => raise(1));
    });
  };

  forRange(begin, end, 1, (chunk) => {
    const item = local(i32.div_u(chunk, ranges));
    const from = local(i32.mul(i32.rem_u(chunk, ranges), SWAPPED_BYTES));
    const to = local(least(i32.add(from, SWAPPED_BYTES), bytes));
    const [leftEnd, rightStart] = [local(least(to, gapStart)), local(choose(i32.gt_u(from, gapEnd), from, gapEnd))];
    when(i32.lt_u(from, leftEnd), () => swapRange(item, from, leftEnd));
    when(i32.lt_u(rightStart, to), () => swapRange(item, rightStart, to));
  });
}

const widthOf = ({ dtype }: View): number => DTYPES[dtype].bytes;

/** Roughly how long `products` multiplications take in tiles, with the copies of `cells` cells, for all of `x`. */
export const timeFor = (x: View, products: number, cells: number): number =>
  x.items * (30 + (widthOf(x) * (products + 12 * cells)) / 96);

/**
 * The bytes of a panel's row of `length` cells, with room for a tile at its end. An odd number of lines spreads rows.
 */
export const pitchOf = (x: View, length: number): number =>
  64 * (Math.ceil((length * widthOf(x) + TILE_BYTES) / 64) | 1);

/** Multiplies each row of `a`, which has no gaps, by its {@link rowScaleOf}, and writes those to `scales`. */
export function scaleInPlace(wasm: WasmSteps, a: View, scales: View): void {
  const rows = a.items * a.shape[0];
  wasm.run({ views: { a, scales }, chunks: rows, nanoseconds: rows * (5 + (a.shape[1] * widthOf(a)) / 40) }, scaleRows);
}

export const WASM_PANELS: Panels<WasmSteps> = {
  // Strips of columns share nothing, and run nearly as fast as a product for as long as their triangle fits the cache.
  sides: { triangle: 384, cholesky: 96, lu: 64 },

  substitute(wasm, views, { unitriangular, areLower = false }) {
    const { x } = views;
    const [n, k] = x.shape;
    const strips = Math.ceil((k * widthOf(x)) / TILE_BYTES);
    const nanoseconds = (strips * timeFor(x, (n * n) / 2, n) * TILE_BYTES) / widthOf(x);
    const pass = {
      views,
      numbers: { strips, slope: Number(areLower) },
      chunks: x.items * strips,
      scratch: n * TILE_BYTES,
    };
    wasm.run({ ...pass, nanoseconds }, substitute, unitriangular);
  },

  cholesky(wasm, a) {
    const [n] = a.shape;
    const pitch = pitchOf(a, n);
    const pass = { views: { a }, numbers: { pitch }, chunks: a.items, scratch: (n + TILE_ROWS) * pitch };
    wasm.run({ ...pass, nanoseconds: timeFor(a, n ** 3 / 6, 2 * n * n) }, cholesky);
  },

  eliminate(wasm, a, pivots, above, refusesSingular) {
    const [m, n] = a.shape;
    const pitch = pitchOf(a, m);
    const pass = { views: { a, pivots }, numbers: { pitch, above }, chunks: a.items, scratch: (n + TILE_ROWS) * pitch };
    wasm.run({ ...pass, nanoseconds: timeFor(a, (m * n * n) / 2, 2 * m * n) }, eliminate, refusesSingular);
  },

  swapRows(wasm, x, pivots, { first = 0, skipped = 0, reverse = false }) {
    const ranges = Math.ceil((x.shape[1] * widthOf(x)) / SWAPPED_BYTES);
    const pass = { views: { x, pivots }, numbers: { ranges, first, skipped }, chunks: x.items * ranges };
    const nanoseconds = x.items * pivots.shape[0] * (2 + (x.shape[1] * widthOf(x)) / 32);
    wasm.run({ ...pass, nanoseconds }, swapRows, reverse);
  },
};
