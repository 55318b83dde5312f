// The forward pass. A chunk takes one block of rows through one split of the keys. If there are several splits, each has
// results of its own, which a second pass merges.

import type { Int, Local } from "../../../backends/wasm/assembler/index.js";
import {
  forRange,
  i32,
  least,
  local,
  memory,
  multiplyAdd,
  stepped,
  v128,
  when,
} from "../../../backends/wasm/assembler/index.js";
import { storeLane } from "../../../backends/wasm/vector/access.js";
import { splatConstant } from "../../../backends/wasm/vector/lanes.js";
import type { WasmCode } from "../../../extend/wasm.js";
import type { SumType } from "../operands.js";
import { LOWEST } from "../operands.js";
import type { Form, PassCode, Variant } from "./form.js";
import { BLOCK_KEYS, formOf, PANEL } from "./form.js";
import { defineStage, defineTranspose, storeRow } from "./moving.js";
import { defineFewMixes, defineFewScores, defineProduct } from "./products.js";
import { RowBlock } from "./rows.js";
import { defineHide, defineSoftmax, divisorOf, splatNumber, weigher } from "./softmax.js";

/** A few rows wait on memory. Short turns between keys and values keep both on their way from it. */
const STREAMED_KEYS = 24;

/** How a block of rows takes in keys. It finds its queries in `form.queries`, and leaves its sums in `form.outs`. */
interface Attender {
  /** The most keys that it takes at a time. */
  readonly step: number;
  start(rows: RowBlock): void;
  /** Takes `count` keys from position `key` on, which lie at `keys`, with their `values`. */
  take(rows: RowBlock, keys: Int, values: Int, key: Local, count: Local): void;
  finish(rows: RowBlock): void;
}

/** Defines what turns the scores of one panel into weights. */
function defineWeighing(code: PassCode, form: Form, isCausal: boolean, vectors: number): (...args: Int[]) => void {
  const strip = { pitch: form.scores.pitch, vectors };
  const steps = [defineHide(code, form, strip, isCausal), defineSoftmax(code, form, strip)];
  return (rows, key, count) => {
    for (const step of steps) step(rows, i32.add(code.scratch, form.scores.offset), key, count);
  };
}

function byTiles(code: PassCode, form: Form, isCausal: boolean): Attender {
  const { scratch, views } = code;
  const { width, keys, values, scores, queryPanels, outPanels } = form;
  const [stageKeys, stageValues] = [defineStage(form, views.k, keys), defineStage(form, views.v, values)];
  const [packQueries, unpackOuts] = [
    defineTranspose(form, form.queries, queryPanels),
    defineTranspose(form, outPanels, form.outs),
  ];
  const score = defineProduct(form, { a: [keys.pitch, width], b: PANEL, c: scores.pitch });
  const weigh = defineWeighing(code, form, isCausal, 2);
  const mix = defineProduct(form, {
    a: [width, values.pitch],
    b: scores.pitch,
    c: PANEL,
    rows: values.columns,
    onto: "faded",
  });
  const [atKeys, atValues, atScores] = [keys, values, scores].map(({ offset }) => i32.add(scratch, offset));
  return {
    step: BLOCK_KEYS,
    start({ padded }) {
      packQueries(scratch, padded);
      memory.fill(i32.add(scratch, outPanels.offset), 0, i32.mul(padded, outPanels.panelPitch / form.panel));
    },
    take(rows, givenKeys, givenValues, key, count) {
      stageKeys(givenKeys, atKeys, count);
      stageValues(givenValues, atValues, count);
      rows.forPanels((row, within) => {
        const limit = local(rows.limitBefore(i32.add(row, form.panel)));
        when(i32.gt_u(limit, key), () => {
          const seen = local(least(i32.sub(limit, key), count));
          score(atKeys, within(queryPanels.offset, queryPanels.panelPitch), atScores, seen, keys.columns);
          weigh(within(0, PANEL), key, seen);
          const outs = within(outPanels.offset, outPanels.panelPitch);
          mix(atValues, atScores, outs, values.columns, seen, within(form.table.fade, PANEL));
        });
      });
    },
    finish: ({ count }) => unpackOuts(scratch, count),
  };
}

function byDots(code: PassCode, form: Form, isCausal: boolean, fewRows: number): Attender {
  const { scratch, views } = code;
  const score = defineFewScores(form, views.k, fewRows, form.scores);
  const weigh = defineWeighing(code, form, isCausal, 1);
  const mix = defineFewMixes(form, views.v, fewRows);
  return {
    step: STREAMED_KEYS,
    start: () => memory.fill(i32.add(scratch, form.outs.offset), 0, fewRows * form.outs.pitch),
    take(_, keys, values, key, count) {
      score(scratch, keys, count);
      weigh(scratch, key, count);
      mix(scratch, values, count);
    },
    finish() {},
  };
}

/** `out` and `stats` have an item for each split of each item of the inputs. */
export function emitForward(
  code: PassCode<"out" | "stats">,
  ...[type, size, valueSize, isCausal, fewRows]: Variant
): void {
  const { q, k, v, out, stats } = code.views;
  const form = formOf(type, size, valueSize);
  const { simd, scalar, table, width } = form;
  const stageQuery = defineStage(form, q, form.queries, splatNumber(code, form, "scale"));
  const attender = fewRows > 0 ? byDots(code, form, isCausal, fewRows) : byTiles(code, form, isCausal);
  const [blocks, splits] = [local(code.number("blocks", "i32")), local(code.number("splits", "i32"))];

  forRange(code.begin, code.end, 1, (chunk) => {
    const part = local(i32.div_u(chunk, blocks));
    const [item, split] = [local(i32.div_u(part, splits)), local(i32.rem_u(part, splits))];
    const rows = new RowBlock(code, form, item, i32.rem_u(chunk, blocks));
    rows.describe(isCausal);
    rows.forEach(fewRows || rows.padded, [q], (row) => stageQuery(row.addresses[0], row.in(form.queries), 1));
    rows.forPanels((_, within) => {
      for (const r of [0, 16]) {
        v128.store(within(table.greatest, PANEL), splatConstant(LOWEST[type], type), r);
        v128.store(within(table.total, PANEL), v128.zero, r);
      }
    });
    attender.start(rows);

    const seen = local(rows.limitBefore(rows.count));
    const span = local(i32.div_u(i32.add(seen, i32.sub(splits, 1)), splits));
    const end = local(least(stepped(span, split, span), seen));
    const [keys, values] = [k.address(item), v.address(item)];
    forRange(i32.mul(split, span), end, attender.step, (key) => {
      const count = local(least(i32.sub(end, key), attender.step));
      attender.take(rows, stepped(keys, key, k.strides[0]), stepped(values, key, v.strides[0]), key, count);
    });

    attender.finish(rows);
    rows.forEach(
      rows.count,
      [out, stats],
      ({ cell, addresses: [outRow, statsRow], ...row }) => {
        const [sums, divisor] = [local(row.in(form.outs)), local(divisorOf(form, form.splatAt(cell, table.total)))];
        storeRow(form, outRow, valueSize, (offset) => simd.div(v128.load(i32.add(sums, offset)), divisor));
        scalar.store(statsRow, scalar.load(cell, table.greatest));
        scalar.store(statsRow, scalar.load(cell, table.total), width);
      },
      part,
    );
  });
}

/** A chunk is one row. Its splits' results are `parts` and `partStats`, and `scratch` has a vector for each. */
export function emitMerge(
  code: WasmCode<"parts" | "partStats" | "out" | "stats">,
  type: SumType,
  valueSize: number,
): void {
  const { parts, partStats, out, stats } = code.views;
  const form = formOf(type, valueSize, valueSize);
  const { simd, width } = form;
  const weigh = weigher(code, form);
  const [splits, rows] = [local(parts.shape[0]), local(parts.shape[1])];
  const forSplits = (first: Int, stride: Int, body: (at: Local, weight: Int) => void): void => {
    const at = local(first);
    forRange(code.scratch, stepped(code.scratch, splits, 16), 16, (weight) => {
      body(at, weight);
      at.add(stride);
    });
  };

  forRange(code.begin, code.end, 1, (chunk) => {
    const [item, row] = [local(i32.div_u(chunk, rows)), local(i32.rem_u(chunk, rows))];
    const [firstPart, firstStats] = [parts.address(item, 0, row), partStats.address(item, 0, row)];
    const [greatest, total] = [local(splatConstant(LOWEST[type], type)), local(v128.zero)];
    forSplits(firstStats, partStats.strides[0], (at) => greatest.set(simd.pmax(greatest, form.splatAt(at))));
    forSplits(firstStats, partStats.strides[0], (at, weight) => {
      v128.store(weight, simd.mul(weigh(form.splatAt(at), greatest), form.splatAt(at, width)));
      total.set(simd.add(total, v128.load(weight)));
    });
    storeRow(form, out.address(item, row), valueSize, (offset) => {
      const sum = local(v128.zero);
      forSplits(i32.add(firstPart, offset), parts.strides[0], (at, weight) =>
        sum.set(multiplyAdd(simd, v128.load(at), v128.load(weight), sum)),
      );
      return simd.div(sum, divisorOf(form, total));
    });
    for (const [i, cells] of [greatest, total].entries()) storeLane(stats.address(item, row, i), [cells], width, 0);
  });
}
