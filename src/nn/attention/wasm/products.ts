// The products of attention. Many rows go by tiles, as in the general product. A few rows, as in decoding, have their
// vectors along the size of a head instead, and read the keys and values where they lie.

import type { Int, Local, V128 } from "../../../backends/wasm/assembler/index.js";
import {
  block,
  forRange,
  i32,
  local,
  loop,
  multiplyAdd,
  repeat,
  subroutine,
  times,
  v128,
} from "../../../backends/wasm/assembler/index.js";
import { fetchBlock } from "../../../backends/wasm/kernels/gemm/packing.js";
import { forSteps } from "../../../backends/wasm/kernels/gemm/sums.js";
import { tileRows } from "../../../backends/wasm/kernels/gemm/tuning.js";
import type { Vector } from "../../../backends/wasm/vector/lanes.js";
import { transpose } from "../../../backends/wasm/vector/lanes.js";
import type { WasmView } from "../../../extend/wasm.js";
import type { Form, Matrix } from "./form.js";
import { BLOCK_KEYS, PANEL } from "./form.js";
import { readerOf } from "./moving.js";

type Sums = readonly Local<"v128">[];

const zeros = (rows: number, vectors: number): Sums[] => times(rows, () => times(vectors, () => local(v128.zero)));

/** `sums += factor·row`. */
function accumulate({ simd }: Form, sums: Sums, factor: V128, row: Vector): void {
  const cell = local(factor);
  for (const [r, sum] of sums.entries()) sum.set(multiplyAdd(simd, cell, row[r], sum));
}

/** How the operands of `C = A·B` lie, in bytes. B and C are one panel wide. */
export interface Product {
  /** From one row of A to the next, and from one column to the next. */
  readonly a: readonly [number, number];
  /** From one row to the next. */
  readonly b: number;
  readonly c: number;
  /** The rows of A, if they are always as many. */
  readonly rows?: number;
  /** Whether the product is added to C, or to C with each column times its fade. */
  readonly onto?: "kept" | "faded";
}

/** Defines `multiply(a, b, c, rows, depth)`, which takes the address of the fades last if it needs them. */
export function defineProduct(form: Form, product: Product): (...args: Int[]) => void {
  const { simd } = form;
  const { onto } = product;
  const [[rowStride, columnStride], height] = [product.a, tileRows(product.rows ?? BLOCK_KEYS)];
  return subroutine(onto === "faded" ? 6 : 5, (a, b, c, rows, depth, fades) =>
    block((done) =>
      loop((again) => {
        const [atA, atB, tile] = [local(a), local(b), zeros(height, 2)];
        const takeStep = (step: number): void => {
          const row = times(2, (r) => local(v128.load(atB, step * product.b + 16 * r)));
          for (const [i, sums] of tile.entries())
            accumulate(form, sums, form.splatAt(atA, i * rowStride + step * columnStride), row);
        };
        forSteps(depth, takeStep, (steps) => {
          atA.add(steps * columnStride);
          atB.add(steps * product.b);
        });

        const fade = onto === "faded" && times(2, (r) => local(v128.load(fades, 16 * r)));
        for (const [i, sums] of tile.entries()) {
          for (const [r, sum] of sums.entries()) {
            const old = v128.load(c, i * product.c + 16 * r);
            const cells = fade ? multiplyAdd(simd, old, fade[r], sum) : onto ? simd.add(old, sum) : sum;
            v128.store(c, cells, i * product.c + 16 * r);
          }
          done(i32.eq(rows, i + 1));
        }
        a.add(height * rowStride);
        c.add(height * product.c);
        rows.add(-height);
        again();
      }),
    ),
  );
}

/** Defines `score(scratch, keys, count)` for a few `rows`. It fills the first vector of each row of `scores`. */
export function defineFewScores(form: Form, k: WasmView, rows: number, scores: Matrix): (...args: Int[]) => void {
  const { simd, queries } = form;
  return subroutine(3, (scratch, key, count) => {
    const [reader, stride] = [readerOf(form, k.dtype), local(k.strides[0])];
    const target = local(i32.add(scratch, scores.offset));
    repeat(count, () => {
      const [atKey, atQuery, dots] = [local(key), local(i32.add(scratch, queries.offset)), zeros(rows, 2)];
      const takeStep = (step: number): void => {
        const cells = reader.load(atKey, step * reader.bytes);
        for (const [i, sums] of dots.entries()) {
          for (const [r, sum] of sums.entries())
            sum.set(multiplyAdd(simd, v128.load(atQuery, i * queries.pitch + step * PANEL + 16 * r), cells[r], sum));
        }
      };
      forSteps(queries.columns / form.panel, takeStep, (steps) => {
        atKey.add(steps * reader.bytes);
        atQuery.add(steps * PANEL);
      });
      const folded = dots.map((sums) => local(simd.add(...sums)));
      const square = transpose(times(form.lanes, (i) => folded[Math.min(i, rows - 1)]));
      v128.store(
        target,
        square.reduce((sum, cells) => simd.add(sum, cells)),
      );
      key.add(stride);
      target.add(scores.pitch);
    });
  });
}

/** Defines `mix(scratch, values, count)` for a few `rows`. It fades `outs`, and adds the values by their weights. */
export function defineFewMixes(form: Form, v: WasmView, rows: number): (...args: Int[]) => void {
  const { simd, width, outs, scores, table } = form;
  // As many panels at a time as the registers hold sums for.
  const panels = [4, 2].find((count) => count * rows <= 4 && outs.columns % (count * form.panel) === 0) ?? 1;
  return subroutine(3, (scratch, values, count) => {
    const [reader, stride] = [readerOf(form, v.dtype), local(v.strides[0])];
    // The loops below go down the columns, an order in which memory is slow.
    fetchBlock(values, count, stride, (outs.columns / form.panel) * reader.bytes);
    forRange(scratch, i32.add(scratch, outs.columns * width), panels * PANEL, (out) => {
      const [atValue, atWeight, tile] = [local(values), local(scratch), zeros(rows, 2 * panels)];
      repeat(count, () => {
        const row = times(panels, (i) => reader.load(atValue, i * reader.bytes)).flat();
        for (const [i, sums] of tile.entries())
          accumulate(form, sums, form.splatAt(atWeight, scores.offset + i * width), row);
        atValue.add(stride);
        atWeight.add(scores.pitch);
      });
      for (const [i, sums] of tile.entries()) {
        const fade = local(form.splatAt(scratch, table.fade + i * width));
        for (const [r, sum] of sums.entries()) {
          const offset = outs.offset + i * outs.pitch + 16 * r;
          v128.store(out, multiplyAdd(simd, v128.load(out, offset), fade, sum), offset);
        }
      }
      values.add(panels * reader.bytes);
    });
  });
}
