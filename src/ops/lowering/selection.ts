// The cells at some ranks of a row, without sorting it where that is quicker.

import type { Tensor } from "../../core/tensor.js";
import { where } from "../comparison.js";
import { tensor } from "../creation.js";
import type { Call } from "../framework/call.js";
import { filled } from "../framework/fresh.js";
import { operation } from "../framework/operation.js";
import * as arg from "../framework/parsers.js";
import { typed, widened } from "../framework/widening.js";
import { cat } from "../joining.js";
import type { Picked } from "../ordering.js";
import { isOnHost } from "./host.js";
import { values } from "./operands.js";
import { selectOnHost } from "./quickselect.js";
import { sorted } from "./sorting.js";

type Ranks = Tensor | number[];

/** Each rank costs the host a pass over the row, so with more than these a sort is quicker. */
const MOST_SELECTED = 16;

/** Shorter rows fit the cache, where the sort kernel's radix passes are as fast as a selection, and run on all threads. */
const LEAST_SELECTED_ROW = 2 ** 16;

/** The indices at `ranks`, by the sort kernel. A GPU selects one rank without ordering the rest. */
function placesOf(call: Call, rows: Tensor, ranks: Ranks): Tensor {
  if (Array.isArray(ranks) && ranks.length > 0 && ranks.length <= 2) {
    const order = (rank: number, onlyLast: boolean): Tensor =>
      sorted(call, rows, -1, false, rank + 1, onlyLast).indices;
    const shared = isOnHost(rows) ? order(Math.max(...ranks), false) : undefined;
    return cat(
      ranks.map((rank) => (shared ?? order(rank, true)).narrow(-1, rank, 1)),
      -1,
    );
  }
  const wanted = Array.isArray(ranks) ? tensor(ranks, { dtype: "int32" }) : ranks;
  return rows.argsort().gather(-1, wanted.expand(rows.shape.with(-1, -1)));
}

/**
 * For each row along the last dim, the cells that a stable sort would put at `ranks`, which are the same for all rows or
 * a row for each. If `nanWins`, a row that has a NaN gives its first for every rank.
 */
export const atRanks: (rows: Tensor, ranks: Ranks, nanWins: boolean) => Picked = operation({
  name: "select",
  positional: { rows: arg.tensor, ranks: values as arg.Parser<Ranks>, nanWins: arg.flag },
  run({ rows, ranks, nanWins }, call): Picked {
    const isPlain = Array.isArray(ranks);
    const count = isPlain ? ranks.length : ranks.size(-1);
    const suitsHost = isOnHost(rows) && rows.dtype !== "int64" && rows.size(-1) >= LEAST_SELECTED_ROW;
    if (suitsHost && count > 0 && count <= MOST_SELECTED) {
      const [wide, shape] = [widened(rows), rows.shape.with(-1, count)];
      const [values, indices] = [call.empty(shape, wide.dtype), call.empty(shape, "int32")];
      const inputs = isPlain ? [wide] : [wide, ranks.expand(shape)];
      selectOnHost(call, [values, indices], inputs, { scalars: [+nanWins, ...(isPlain ? ranks : [])] });
      return { values: typed(values, rows.dtype), indices };
    }
    let indices = placesOf(call, rows, ranks);
    if (nanWins) {
      const greatest = rows.argmax(-1, { keepdim: true });
      indices = where(rows.gather(-1, greatest).isnan(), greatest, indices);
    }
    return { values: rows.gather(-1, indices), indices };
  },
  gradient: {
    rows:
      ({ result: { indices }, shapes }) =>
      (grad) =>
        filled("backward", shapes.rows, grad.dtype, 0).scatterAdd_(-1, indices, grad),
  },
});
