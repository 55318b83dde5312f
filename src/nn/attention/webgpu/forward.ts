// The forward pass. A workgroup takes one block of rows through one split of the keys. If there are several splits, each
// has results of its own, which a second shader merges.

import type { Form, Source } from "./scores.js";
import { Scores } from "./scores.js";
import { STREAMED, THREADS } from "./tiles.js";

/** The lowest finite float32. */
const LOWEST = "-0x1.fffffep127f";

/** `out` and `stats` have the splits as their first dim. */
export function forwardShader(form: Form): Source {
  const scores = new Scores(form);
  const { tiles } = scores;
  const queries = scores.byRow("q", "first");
  const kept = tiles.keep(queries);
  // The eight threads of a row tell each other a number through `exchange`.
  const tell = (row: string, value: string): string => `exchange[${row} * 8u + across] = ${value};`;
  const told = (row: string): string[] =>
    [0, 4].map((i) => `vec4(${[0, 1, 2, 3].map((j) => `exchange[${row} * 8u + ${i + j}u]`)})`);

  const softmax = (r: number, row: string): string => `
    let raised${r} = max(greatest${r}, greatest_of(max(${told(row)})));
    let fade${r} = weigh(vec4f(greatest${r} - raised${r})).x;
    let powers${r} = weigh(score${r} - raised${r});
    let weight${r} = ${scores.dropped(`powers${r}`, `row${r}`, "keys")};
    greatest${r} = raised${r};
    total${r} = total${r} * fade${r} + sum_of(powers${r});`;
  const store = (r: number, row: string): string => {
    const place = scores.place(`row${r}.x`, "item, split");
    return `if (row${r}.x < rows) {
      let total = sum_of(${told(row).join(" + ")});
      ${tiles.forCells("out", r, form.valueSize, (column, sum) => `set_out(${place}, ${column}, ${sum} / divisor_of(total));`)}
      if (across < 2u) { set_stats(${place}, across, select(total, greatest${r}, across == 0u)); }
    }`;
  };
  return {
    declarations: `${scores.declarations}
      var<workgroup> exchange: array<f32, ${8 * tiles.owned}>;
      fn greatest_of(x: vec4f) -> f32 { return max(max(x.x, x.y), max(x.z, x.w)); }
      fn sum_of(x: vec4f) -> f32 { return (x.x + x.y) + (x.z + x.w); }`,
    body: `let splits = out_shape[0];
      let item = group / blocks / splits;
      let split = group / blocks % splits;
      // Under a causal mask the last rows take longest, so they start first.
      let first = (blocks - 1u - group % blocks) * ${tiles.owned}u;
      ${scores.start}
      let seen = ${scores.limit(`min(first + ${tiles.owned}u, rows) - 1u`)};
      let span = (seen + ${STREAMED}u * splits - 1u) / (${STREAMED}u * splits) * ${STREAMED}u;
      ${tiles.forRows((r, row) => `let row${r} = vec4u(first + ${row}); var greatest${r} = ${LOWEST}; var total${r} = 0.0;`)}
      ${tiles.zeros("out", form.valueSize)}
      ${kept ?? ""}
      for (var key = split * span; key < min(split * span + span, seen); key += ${STREAMED}u) {
        let keys = key + lanes;
        ${tiles.dots("score", kept ? undefined : queries, scores.byKey("k", "key"))}
        ${tiles.forRows((r, row) => `${scores.hide(`score${r}`, `row${r}`, "keys")} ${tell(row, `greatest_of(score${r})`)}`)}
        ${tiles.mix("out", "weight", scores.byKey("v", "key"), { before: tiles.forRows(softmax), fade: "fade" })}
      }
      ${tiles.forRows((r, row) => tell(row, `total${r}`))}
      workgroupBarrier();
      ${tiles.forRows(store)}`,
  };
}

/** A thread for each cell of `out`. The splits' results are `parts` and `known`. */
export const MERGE = `
  let cell = ${THREADS}u * group + thread;
  let column = cell % out_shape[2];
  let query = cell / out_shape[2] % out_shape[1];
  let head = cell / out_shape[2] / out_shape[1] % out_shape[0];
  let item = cell / out_shape[2] / out_shape[1] / out_shape[0];
  if (item >= out_items) { return; }
  var greatest = ${LOWEST};
  for (var split = 0u; split < parts_shape[0]; split++) {
    greatest = max(greatest, get_known(item, split, head, query, 0u));
  }
  var total = 0.0;
  var sum = 0.0;
  for (var split = 0u; split < parts_shape[0]; split++) {
    let below = get_known(item, split, head, query, 0u) - greatest;
    let weight = select(exp(below), 0.0, below < -80.0) * get_known(item, split, head, query, 1u);
    total += weight;
    sum += weight * get_parts(item, split, head, query, column);
  }
  set_out(item, head, query, column, sum / select(total, 1.0, total == 0.0));
  if (column == 0u) {
    set_stats(item, head, query, 0u, greatest);
    set_stats(item, head, query, 1u, total);
  }`;
