// LU of a complex matrix on `wasm`, by the recursion of the real one. In the work matrix, each row of real parts is
// followed by its imaginary parts. Such rows can be multiplied, or divided by a triangle, as real ones are, if the left
// factor has the block `[[re, −im], [im, re]]` for each cell. So only the panel is new.

import type { Local, V128 } from "../../backends/wasm/assembler/index.js";
import { choose, forRange, i32, local, stepped, subroutine, v128, when } from "../../backends/wasm/assembler/index.js";
import type { View } from "../../extend/view.js";
import type { WasmCode, WasmSteps } from "../../extend/wasm.js";
import { diagonalOf, fill } from "../orthogonal/engine.js";
import type { Panels } from "./blocked.js";
import { Blocked } from "./blocked.js";
import type { Block, Floats } from "./vectors.js";
import { complexMultiplier, defineCopy, floatsOf, splat } from "./vectors.js";
import { blockOf, pitchOf, swapCells, timeFor, transposed, WASM_PANELS } from "./wasm.js";

/** The columns of a panel. It is right-looking, and so narrower than a real one. */
const PANEL_SIDE = 16;

/** The offset of the first cell with the greatest `|re| + |im|` in the bytes `from` up to `to` of `column`. */
function findPivot({ width, scalar }: Floats, column: Local, from: Local, to: Local): Local {
  const [found, greatest] = [local(from), local(scalar.const(0))];
  forRange(from, to, 2 * width, (at) => {
    const [re, im] = [0, width].map((part) => scalar.abs(scalar.load(i32.add(column, at), part)));
    const size = local(scalar.add(re, im));
    found.set(choose(scalar.gt(size, greatest), at, found));
    greatest.set(choose(scalar.gt(size, greatest), size, greatest));
  });
  return found;
}

/** Gives what divides by the cell `re + i·im`, which is not 0. Its square is taken only after scaling. */
function dividerBy(floats: Floats, re: V128, im: V128): (cells: V128) => V128 {
  const { vector } = floats;
  const size = local(vector.max(vector.abs(re), vector.abs(im)));
  const [x, y] = [re, im].map((part) => local(vector.div(part, size)));
  const squares = local(vector.add(vector.mul(x, x), vector.mul(y, y)));
  const timesConjugate = complexMultiplier(floats, x, vector.neg(y));
  return (cells) => vector.div(timesConjugate(vector.div(cells, size)), squares);
}

/** LU with partial pivoting. The panel is transposed, so that vectors run down its columns of complex cells. */
function eliminate(code: WasmCode<"a" | "pivots", "pitch" | "above">, refusesSingular: boolean): void {
  const { views, begin, end, scratch, number, raise } = code;
  const { a } = views;
  const floats = floatsOf(a.dtype);
  const { width, vector, loadSplat } = floats;
  const copy = defineCopy(floats);

  const factorColumn = subroutine(3, (panel, j, pivots) => {
    const [pitch, bytes] = [local(number("pitch", "i32")), local(i32.mul(a.shape[0], width))];
    const [column, panelEnd] = [j, a.shape[1]].map((index) => local(stepped(panel, index, pitch)));
    const diagonal = local(i32.mul(j, 2 * width));
    const chosen = findPivot(floats, column, diagonal, bytes);
    i32.store(stepped(pivots, j, 4), i32.add(i32.div_u(chosen, 2 * width), i32.add(number("above", "i32"), 1)));
    forRange(panel, panelEnd, pitch, (at) => {
      for (const part of [at, i32.add(at, width)])
        swapCells(floats, local(i32.add(part, diagonal)), local(i32.add(part, chosen)));
    });

    const corner = local(i32.add(column, diagonal));
    const [re, im] = [local(loadSplat(corner)), local(loadSplat(corner, width))];
    when(i32.eqz(v128.any_true(v128.or(vector.ne(re, v128.zero), vector.ne(im, v128.zero)))), () => {
      if (refusesSingular) raise(1);
      re.set(splat(floats, 1));
    });
    const overPivot = dividerBy(floats, re, im);
    const [below, columnEnd] = [local(i32.add(corner, 2 * width)), local(i32.add(column, bytes))];
    forRange(below, columnEnd, 16, (at) => v128.store(at, overPivot(v128.load(at))));

    forRange(pitch, i32.sub(panelEnd, column), pitch, (gap) => {
      const cell = i32.add(corner, gap);
      const timesCell = complexMultiplier(floats, loadSplat(cell), loadSplat(cell, width));
      forRange(below, columnEnd, 16, (at) => {
        const target = local(i32.add(at, gap));
        v128.store(target, vector.sub(v128.load(target), timesCell(v128.load(at))));
      });
    });
  });

  const [m, n, pitch] = [...a.shape, number("pitch", "i32")].map((value) => local(value));
  forRange(begin, end, 1, (item) => {
    const [matrix, panel]: Block[] = [transposed(blockOf(a, a.address(item))), [scratch, pitch, width]];
    // Stale bytes in the idle lanes could be subnormal, and so slow.
    forRange(stepped(scratch, m, width), stepped(scratch, n, pitch), pitch, (past) => v128.store(past, v128.zero));
    copy(panel, matrix, n, m);
    forRange(0, n, 1, (j) => factorColumn(scratch, j, views.pivots.address(item)));
    copy(matrix, panel, n, m);
  });
}

// The recursion sees only the real parts of a block. These find the rest of it.

const imaginaryOf = (re: View): View => re.with({ offset: re.offset + re.strides[0] / 2 });
const bothOf = (re: View): View =>
  re.with({ shape: [2 * re.shape[0], re.shape[1]], strides: [re.strides[0] / 2, re.strides[1]] });

const COMPLEX_PANELS: Panels<WasmSteps> = {
  ...WASM_PANELS,
  sides: { ...WASM_PANELS.sides, lu: PANEL_SIDE },

  eliminate(wasm, re, pivots, above, refusesSingular) {
    const a = bothOf(re);
    const [m, n] = a.shape;
    const pitch = pitchOf(a, m);
    const pass = { views: { a, pivots }, numbers: { pitch, above }, chunks: a.items, scratch: n * pitch };
    wasm.run({ ...pass, nanoseconds: timeFor(a, 4 * m * n * n, 6 * m * n) }, eliminate, refusesSingular);
  },

  swapRows(wasm, re, pivots, swaps) {
    for (const part of [re, imaginaryOf(re)]) WASM_PANELS.swapRows(wasm, part, pivots, swaps);
  },
};

class ComplexBlocked extends Blocked<WasmSteps> {
  /** Room for the blocks of a left factor. It grows when it must. */
  #room: View | undefined;

  protected override solveUnitLower(l: View, b: View): void {
    const blocks = this.#embed(l);
    // The imaginary parts of the pivots lie below the diagonal too.
    fill(
      this.steps,
      diagonalOf(blocks.with({ offset: blocks.strides[0], shape: l.shape, strides: [2 * blocks.strides[0], 2] })),
      0,
    );
    super.solveUnitLower(blocks, bothOf(b));
  }

  protected override subtractProduct(c: View, a: View, b: View): void {
    super.subtractProduct(bothOf(c), this.#embed(a), bothOf(b));
  }

  #embed(re: View): View {
    const [m, k] = re.shape;
    const room =
      this.#room && this.#room.shape[0] >= 4 * m * k ? this.#room : this.steps.scratch(re.dtype, [4 * m * k]);
    this.#room = room;
    const cellsAt = (row: number, column: number): View =>
      room.with({ offset: 2 * k * row + column, shape: re.shape, strides: [4 * k, 2] });
    this.steps.copy(cellsAt(0, 0), re);
    this.steps.map(cellsAt(0, 1), [imaginaryOf(re)], (im) => im.neg());
    this.steps.copy(cellsAt(1, 0), imaginaryOf(re));
    this.steps.copy(cellsAt(1, 1), re);
    return room.with({ shape: [2 * m, 2 * k], strides: [2 * k, 1] });
  }
}

/** The LU factors of `a`. The first core dim of both has their two planes. */
export function complexLu(
  wasm: WasmSteps,
  { a, LU, pivots }: Record<"a" | "LU" | "pivots", View>,
  refusesSingular: boolean,
): void {
  const n = a.shape[2];
  const work = wasm.scratch(a.dtype, a.shape).with({ strides: [n, 2 * n, 1] });
  const re = work.select(0, 0);
  wasm.copy(work, a);
  new ComplexBlocked(wasm, COMPLEX_PANELS).lu(re, pivots, refusesSingular);
  wasm.copy(LU, work);
}
