// Tiny matrices on `wasm`. Each lane of a vector works on another item of the batch, so the textbook algorithms run
// unchanged: their loops are unrolled here, in the generator, and a row swap becomes a blend.

import type { Local, V128 } from "../../backends/wasm/assembler/index.js";
import { blend, forRange, i32, local, times, v128, when } from "../../backends/wasm/assembler/index.js";
import type { Variant } from "../../extend/steps.js";
import type { View } from "../../extend/view.js";
import type { WasmCode, WasmSteps } from "../../extend/wasm.js";
import type { Gathered, LanesCode } from "./gather.js";
import { forLanes, gather, passOverLanes } from "./gather.js";
import { emitRowScale } from "./scaling.js";
import type { Floats } from "./vectors.js";
import { floatsOf, splat } from "./vectors.js";

type Cells = V128[][];

/** What a kernel for one vector of items is written with. */
interface Lanes<V extends string> extends Floats {
  readonly code: WasmCode<V>;
  readonly items: readonly Local[];
  matrices(name: V): Gathered;
  /** Raises fault 1 if any lane of `mask` is set. */
  refuse(mask: V128): void;
}

/** Makes a step of a kernel for one vector of items. Its results must not be among its inputs. */
function acrossLanes<V extends string, W extends Variant>(
  kernel: (lanes: Lanes<V>, n: number, ...variant: W) => void,
): (wasm: WasmSteps, views: Record<V | "a", View>, ...variant: W) => void {
  const generate = (code: LanesCode<V>, n: number, ...variant: W): void =>
    forLanes(code, (items) => {
      const matrices = (name: V): Gathered => gather(code.views[name], items);
      const refuse = (mask: V128): void => when(v128.any_true(mask), () => code.raise(1));
      kernel({ ...floatsOf(code.views.a.dtype), code, items, matrices, refuse }, n, ...variant);
    });
  return (wasm, views, ...variant) => {
    const [n] = views.a.shape;
    wasm.run(passOverLanes<V | "a">(views, 10 + n ** 3), generate, n, ...variant);
  };
}

const loadAll = (a: Gathered, m: number, n: number): Cells => times(m, (i) => times(n, (j) => a.load(i, j)));

/** `c − a·b`. It is not fused, so that more singular matrices of small integers come out with a pivot of exactly 0. */
const less = ({ vector }: Floats, c: V128, a: V128, b: V128): V128 => local(vector.sub(c, vector.mul(a, b)));

/** Swaps row `j` of `a` with the row at or below it that `pivot` names in each lane. */
function swapRows(floats: Floats, a: Cells, j: number, pivot: V128): void {
  for (let i = j + 1; i < a.length; i++) {
    const isChosen = local(floats.vector.eq(pivot, splat(floats, i)));
    const mixed = (own: V128[], other: V128[]): V128[] => own.map((cell, c) => local(blend(isChosen, other[c], cell)));
    [a[j], a[i]] = [mixed(a[j], a[i]), mixed(a[i], a[j])];
  }
}

/** Turns `a` into its LU factors, and gives the row of each pivot as a float. */
function eliminate(lanes: Lanes<never>, a: Cells, refusesSingular: boolean): V128[] {
  const { vector } = lanes;
  return times(Math.min(a.length, a[0].length), (j) => {
    const [greatest, pivot] = [local(vector.abs(a[j][j])), local(splat(lanes, j))];
    for (let i = j + 1; i < a.length; i++) {
      const size = local(vector.abs(a[i][j]));
      pivot.set(blend(vector.gt(size, greatest), splat(lanes, i), pivot));
      greatest.set(vector.pmax(greatest, size));
    }
    swapRows(lanes, a, j, pivot);
    const isZero = local(vector.eq(greatest, v128.zero));
    if (refusesSingular) lanes.refuse(isZero);
    const divisor = refusesSingular ? a[j][j] : local(blend(isZero, splat(lanes, 1), a[j][j]));
    for (const row of a.slice(j + 1)) {
      row[j] = local(vector.div(row[j], divisor));
      for (let c = j + 1; c < row.length; c++) row[c] = less(lanes, row[c], row[j], a[j][c]);
    }
    return pivot;
  });
}

/** `tril(a)⁻¹·b`, for one column. */
function substitute(floats: Floats, a: Cells, b: readonly V128[], unitriangular: boolean): V128[] {
  const x: V128[] = [];
  for (const [i, row] of a.entries()) {
    const rest = x.reduce((rest, known, p) => less(floats, rest, row[p], known), b[i]);
    x.push(unitriangular ? rest : local(floats.vector.div(rest, row[i])));
  }
  return x;
}

/** Sets each column of `result` to what `solve` makes of that column of `b`. */
function forColumns(lanes: Lanes<"b" | "result">, n: number, solve: (column: V128[]) => V128[]): void {
  const [b, result] = [lanes.matrices("b"), lanes.matrices("result")];
  forRange(0, lanes.code.views.b.shape[1], 1, (j) => {
    for (const [i, cell] of solve(times(n, (i) => b.load(i, j))).entries()) result.store(cell, i, j);
  });
}

/** The factor by which `solve` multiplies `row`. */
function scaleOf(lanes: Lanes<"a">, row: readonly V128[]): V128 {
  const { vector, code } = lanes;
  return emitRowScale(code, local(row.map((cell) => vector.abs(cell)).reduce((a, b) => vector.pmax(a, b))));
}

/** Factors `a`, and gives what solves with it for one column. */
function solverOf(lanes: Lanes<"a">, n: number): (column: V128[]) => V128[] {
  const given = loadAll(lanes.matrices("a"), n, n);
  const scales = given.map((row) => scaleOf(lanes, row));
  const scaled = (rows: Cells): Cells =>
    rows.map((row, i) => row.map((cell) => local(lanes.vector.mul(cell, scales[i]))));
  const a = scaled(given);
  const pivots = eliminate(lanes, a, true);
  const flipped = a.map((row) => row.toReversed()).reverse();
  return (column) => {
    const b = scaled(column.map((cell) => [cell]));
    for (const [j, pivot] of pivots.entries()) swapRows(lanes, b, j, pivot);
    return substitute(lanes, flipped, substitute(lanes, a, b.flat(), true).reverse(), false).reverse();
  };
}

/** `result = a⁻¹·b`. */
export const solveTiny = /* @__PURE__ */ acrossLanes((lanes: Lanes<"a" | "b" | "result">, n: number) =>
  forColumns(lanes, n, solverOf(lanes, n)),
);

/** `result = a⁻¹`. */
export const invertTiny = /* @__PURE__ */ acrossLanes((lanes: Lanes<"a" | "result">, n: number) => {
  const [solve, result] = [solverOf(lanes, n), lanes.matrices("result")];
  forRange(0, n, 1, (j) => {
    const unit = times(n, (i) => lanes.vector.splat(lanes.scalar.convert_i32_u(i32.eq(j, i))));
    for (const [i, cell] of solve(unit).entries()) result.store(cell, i, j);
  });
});

/** `result = tril(a)⁻¹·b`. */
export const substituteTiny = /* @__PURE__ */ acrossLanes(
  (lanes: Lanes<"a" | "b" | "result">, n: number, unitriangular: boolean) => {
    const matrices = lanes.matrices("a");
    const a = times(n, (i) => times(unitriangular ? i : i + 1, (j) => matrices.load(i, j)));
    if (!unitriangular) for (const [i, row] of a.entries()) lanes.refuse(lanes.vector.eq(row[i], v128.zero));
    forColumns(lanes, n, (b) => substitute(lanes, a, b, unitriangular));
  },
);

/** `LU` and `pivots` of an `a` that has `n` columns. */
export const luTiny = /* @__PURE__ */ acrossLanes(
  (lanes: Lanes<"a" | "LU" | "pivots">, m: number, n: number, refusesSingular: boolean) => {
    const a = loadAll(lanes.matrices("a"), m, n);
    const rows = eliminate(lanes, a, refusesSingular);
    const factors = lanes.matrices("LU");
    for (const [i, row] of a.entries()) for (const [j, cell] of row.entries()) factors.store(cell, i, j);
    const truncate = lanes.width === 8 ? i32.trunc_sat_f64_s : i32.trunc_sat_f32_s;
    for (const [lane, item] of lanes.items.entries()) {
      const pivots = lanes.code.views.pivots.address(item);
      for (const [j, row] of rows.entries())
        i32.store(pivots, i32.add(truncate(lanes.vector.extract_lane(row, lane)), 1), 4 * j);
    }
  },
);

/** The Cholesky factor of the lower triangle of `a`. Each row is a substitution with the rows above it. */
export const choleskyTiny = /* @__PURE__ */ acrossLanes((lanes: Lanes<"a" | "result">, n: number) => {
  const [a, result, factor] = [lanes.matrices("a"), lanes.matrices("result"), [] as Cells];
  for (let i = 0; i < n; i++) {
    const given = times(i, (j) => a.load(i, j));
    const row = substitute(lanes, factor, given, false);
    const square = row.reduce((rest, cell) => less(lanes, rest, cell, cell), a.load(i, i));
    lanes.refuse(v128.not(lanes.vector.gt(square, v128.zero)));
    factor.push([...row, local(lanes.vector.sqrt(square))]);
    for (let j = 0; j < n; j++) result.store(factor[i][j] ?? v128.zero, i, j);
  }
});
