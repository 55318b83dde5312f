// The backward pass computes the weights again, twice: once in workgroups that own queries, and once in those that own
// keys. So each cell of a gradient has one writer, and nothing is added atomically.

import { upTo } from "../../../views/shape.js";
import type { Form, Source } from "./scores.js";
import { Scores } from "./scores.js";
import { STREAMED, THREADS } from "./tiles.js";

/**
 * A thread for each row, which notes its greatest score, the reciprocal of its total, and its result times that
 * result's gradient. Those terms come in the order of a weight's gradient, so the two cancel exactly where one key has
 * all the weight.
 */
export const NOTES = `
  let row = ${THREADS}u * group + thread;
  let query = row % out_shape[1];
  let head = row / out_shape[1] % out_shape[0];
  let item = row / out_shape[1] / out_shape[0];
  if (item >= out_items) { return; }
  var mean = 0.0;
  for (var i = 0u; i < out_shape[2]; i++) {
    mean = fma(get_grad(item, head, query, i), get_out(item, head, query, i), mean);
  }
  let total = get_stats(item, head, query, 1u);
  set_notes(item, head, query, 0u, get_stats(item, head, query, 0u));
  set_notes(item, head, query, 1u, 1.0 / select(total, 1.0, total == 0.0));
  set_notes(item, head, query, 2u, mean);`;

/** Defines the matrix `name`, whose columns are the three notes, with a lane for each of the vector `rows`. */
function recall(scores: Scores, name: string, rows: string): string {
  const notes = upTo(4).map((lane) => `get_notes(${scores.place(`min(${rows}[${lane}], rows - 1u)`)}, 0u).xyz`);
  return `let ${name} = transpose(mat4x3f(${notes}));`;
}

/** From `score` and `d_weight` of the thread's row `r`, defines `weight`, which is after dropout, and `d_score`. */
function pullBack(scores: Scores, r: number, rows: string, keys: string, notes: string): string {
  return `${scores.hide(`score${r}`, rows, keys)}
    let soft${r} = weigh(score${r} - ${notes}[0]) * ${notes}[1];
    let weight${r} = ${scores.dropped(`soft${r}`, rows, keys)};
    let d_score${r} = soft${r} * (${scores.dropped(`d_weight${r}`, rows, keys)} - ${notes}[2]);`;
}

/** The gradient of the queries. */
export function queriesShader(form: Form): Source {
  const scores = new Scores(form);
  const { tiles } = scores;
  const store = (r: number): string =>
    tiles.forCells(
      "dq",
      r,
      form.size,
      (column, sum) => `set_dq(${scores.place(`row${r}.x`)}, ${column}, ${sum} * scale);`,
    );
  return {
    declarations: scores.declarations,
    body: `let item = group / blocks;
      let first = (blocks - 1u - group % blocks) * ${tiles.owned}u;
      ${scores.start}
      let seen = ${scores.limit(`min(first + ${tiles.owned}u, rows) - 1u`)};
      ${tiles.forRows((r, row) => `let row${r} = vec4u(first + ${row}); ${recall(scores, `notes${r}`, `row${r}`)}`)}
      ${tiles.zeros("dq", form.size)}
      for (var key = 0u; key < seen; key += ${STREAMED}u) {
        let keys = key + lanes;
        ${tiles.dots("score", scores.byRow("q", "first"), scores.byKey("k", "key"))}
        ${tiles.dots("d_weight", scores.byRow("grad", "first"), scores.byKey("v", "key"))}
        ${tiles.forRows((r) => pullBack(scores, r, `row${r}`, "keys", `notes${r}`))}
        ${tiles.mix("dq", "d_score", scores.byKey("k", "key"))}
      }
      ${tiles.forRows((r) => `if (row${r}.x < rows) { ${store(r)} }`)}`,
  };
}

/** The gradients of the keys and the values. */
export function keysShader(form: Form): Source {
  const scores = new Scores(form);
  const { tiles } = scores;
  const store = (name: string, r: number, columns: number): string =>
    tiles.forCells(name, r, columns, (column, sum) => `set_${name}(item, key${r}.x, ${column}, ${sum});`);
  return {
    declarations: scores.declarations,
    body: `let item = group / blocks;
      let first = group % blocks * ${tiles.owned}u;
      ${scores.start}
      let earliest = ${form.isCausal ? "u32(max(i32(first) + 1 - first_limit, 0)) * heads" : "0u"};
      ${tiles.forRows((r, key) => `let key${r} = vec4u(first + ${key});`)}
      ${tiles.zeros("dk", form.size)}
      ${tiles.zeros("dv", form.valueSize)}
      for (var row = earliest; row < select(0u, rows, first < end); row += ${STREAMED}u) {
        let readers = row + lanes;
        ${tiles.dots("score", scores.byKey("k", "first"), scores.byRow("q", "row"))}
        ${tiles.dots("d_weight", scores.byKey("v", "first"), scores.byRow("grad", "row"))}
        ${recall(scores, "notes", "readers")}
        ${tiles.forRows((r) => pullBack(scores, r, "readers", `key${r}`, "notes"))}
        ${tiles.mix("dv", "weight", scores.byRow("grad", "row"))}
        ${tiles.mix("dk", "d_score", scores.byRow("q", "row"))}
      }
      ${tiles.forRows((r) => `if (key${r}.x < k_shape[0]) { ${store("dk", r, form.size)} ${store("dv", r, form.valueSize)} }`)}`,
  };
}
