// The backward pass computes the weights again, block by block. The chunks of an item take its blocks of rows in turn.
// Each adds up gradients of the keys and values that are its own, so that no two threads write to one cell.

import type { Code } from "../../../backends/wasm/assembler/index.js";
import { forRange, i32, least, local, memory, multiplyAdd, v128 } from "../../../backends/wasm/assembler/index.js";
import { roundUp } from "../../../backends/wasm/kernels/gemm/tuning.js";
import type { Form, Matrix, Panels, PassCode, Variant } from "./form.js";
import { BLOCK_KEYS, formOf, PANEL } from "./form.js";
import { defineStage, defineTranspose, storeRow } from "./moving.js";
import { defineFewScores, defineProduct } from "./products.js";
import { RowBlock } from "./rows.js";
import { defineHide, defineSoftmaxGradient, splatNumber } from "./softmax.js";

type BackwardCode = PassCode<"out" | "stats" | "grad" | "dq" | "dk" | "dv">;

/**
 * Defines what brings a block's rows into scratch memory: the queries, and in `form.outs` the gradients of the results,
 * both also as panels. Each row's mean is its result times that gradient.
 */
function defineLoading(code: BackwardCode, form: Form): (rows: RowBlock) => void {
  const { q, out, stats, grad } = code.views;
  const { simd, scalar, table, queries, outs, outPanels, gradPanels } = form;
  const stageQuery = defineStage(form, q, queries, splatNumber(code, form, "scale"));
  const [stageOut, stageGrad] = [defineStage(form, out, outs), defineStage(form, grad, outs)];
  const packQueries = defineTranspose(form, queries, form.queryPanels);
  const [packOuts, packGrads] = [defineTranspose(form, outs, outPanels), defineTranspose(form, outs, gradPanels)];
  return (rows) => {
    rows.forEach(rows.padded, [q, out, stats], ({ cell, addresses: [query, result, known], ...row }) => {
      stageQuery(query, row.in(queries), 1);
      stageOut(result, row.in(outs), 1);
      scalar.store(cell, scalar.load(known), table.greatest);
      scalar.store(cell, scalar.load(known, form.width), table.total);
    });
    packQueries(code.scratch, rows.padded);
    packOuts(code.scratch, rows.padded);
    rows.forEach(rows.padded, [grad], (row) => stageGrad(row.addresses[0], row.in(outs), 1));
    packGrads(code.scratch, rows.padded);

    // The terms come in the order of a weight's gradient, so the two cancel exactly where one key has all the weight.
    rows.forPanels((_, within) => {
      const first = local(within(0, outPanels.panelPitch));
      for (const r of [0, 16]) {
        const mean = local(v128.zero);
        forRange(first, i32.add(first, outs.columns * PANEL), PANEL, (at) =>
          mean.set(multiplyAdd(simd, v128.load(at, outPanels.offset + r), v128.load(at, gradPanels.offset + r), mean)),
        );
        v128.store(within(table.mean, PANEL), mean, r);
      }
    });
  };
}

/** `dk` and `dv` have an item for each chunk, and rows of whole panels. */
export function emitBackward(code: BackwardCode, ...[type, size, valueSize, isCausal, fewRows]: Variant): void {
  const { scratch } = code;
  const { k, v, dq, dk, dv } = code.views;
  const form = formOf(type, size, valueSize);
  const { simd, width, keys, values, queries, weights, dScores, dqPanels } = form;
  const at = ({ offset }: Matrix | Panels): Code<"i32"> => i32.add(scratch, offset);

  const load = defineLoading(code, form);
  const [stageKeys, stageValues] = [defineStage(form, k, keys), defineStage(form, v, values)];
  // Scores must be rounded as they were in the forward pass, since they are set against the greatest of those.
  const scoreFew = fewRows > 0 && defineFewScores(form, k, fewRows, weights);
  const [score, pullWeights] = [keys, values].map(({ pitch }) =>
    defineProduct(form, { a: [pitch, width], b: PANEL, c: weights.pitch }),
  );
  const strip = { pitch: weights.pitch, vectors: scoreFew ? 1 : 2 };
  const [hide, pullScores] = [defineHide(code, form, strip, isCausal), defineSoftmaxGradient(code, form, strip)];
  const pullQueries = defineProduct(form, {
    a: [width, keys.pitch],
    b: dScores.pitch,
    c: PANEL,
    rows: size,
    onto: "kept",
  });
  const unpackDq = defineTranspose(form, dqPanels, queries);
  const sums = [
    { view: dk, factors: dScores, rows: queries },
    { view: dv, factors: weights, rows: form.outs },
  ].map((sum) => {
    const pitch = roundUp(sum.rows.columns, form.panel) * width;
    return {
      ...sum,
      pitch,
      add: defineProduct(form, { a: [weights.pitch, width], b: sum.rows.pitch, c: pitch, onto: "kept" }),
    };
  });
  const splits = local(code.number("splits", "i32"));

  forRange(code.begin, code.end, 1, (chunk) => {
    const item = local(i32.div_u(chunk, splits));
    for (const { view, pitch } of sums) memory.fill(view.address(chunk), 0, i32.mul(view.shape[0], pitch));
    forRange(i32.rem_u(chunk, splits), code.number("blocks", "i32"), splits, (block) => {
      const rows = new RowBlock(code, form, item, block);
      rows.describe(isCausal);
      load(rows);
      memory.fill(at(dqPanels), 0, i32.mul(rows.padded, dqPanels.panelPitch / form.panel));

      const end = local(rows.limitBefore(rows.count));
      forRange(0, end, BLOCK_KEYS, (key) => {
        const [count, givenKeys] = [local(least(i32.sub(end, key), BLOCK_KEYS)), k.address(item, key)];
        stageKeys(givenKeys, at(keys), count);
        stageValues(v.address(item, key), at(values), count);
        rows.forPanels((_, within) => {
          const panelOf = ({ offset, panelPitch }: Panels): Code<"i32"> => within(offset, panelPitch);
          const [table, scores, grads] = [0, weights.offset, dScores.offset].map((offset) => within(offset, PANEL));
          if (scoreFew) scoreFew(scratch, givenKeys, count);
          else score(at(keys), panelOf(form.queryPanels), scores, count, size);
          hide(table, scores, key, count);
          pullWeights(at(values), panelOf(form.gradPanels), grads, count, valueSize);
          pullScores(table, scores, key, count);
          pullQueries(at(keys), grads, panelOf(dqPanels), size, count);
        });
        for (const sum of sums) {
          const target = sum.view.address(chunk, key);
          forRange(0, sum.pitch, PANEL, (column) =>
            sum.add(at(sum.factors), i32.add(at(sum.rows), column), i32.add(target, column), count, rows.count),
          );
        }
      });

      unpackDq(scratch, rows.count);
      const scale = local(splatNumber(code, form, "scale"));
      rows.forEach(rows.count, [dq], (row) => {
        const cells = local(row.in(queries));
        storeRow(form, row.addresses[0], size, (offset) => simd.mul(v128.load(i32.add(cells, offset)), scale));
      });
    });
  });
}
