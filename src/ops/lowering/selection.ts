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

/** The indices at `ranks` by the sort kernel, and if `wantsGreatest`, that of each row's greatest cell. */
function placesOf(call: Call, rows: Tensor, ranks: Ranks, wantsGreatest: boolean): [Tensor, Tensor | false] {
  const few = Array.isArray(ranks) && ranks.length > 0 && ranks.length <= 2 ? ranks : undefined;
  if (few && !isOnHost(rows)) {
    // A GPU selects one rank without ordering the rest.
    const each = few.map((rank) => sorted(call, rows, -1, false, rank + 1, true).indices.narrow(-1, rank, 1));
    return [cat(each, -1), wantsGreatest && rows.argmax(-1, { keepdim: true })];
  }
  const order = sorted(call, rows, -1, false, few && !wantsGreatest ? Math.max(...few) + 1 : undefined).indices;
  const greatest = wantsGreatest && order.narrow(-1, -1, 1);
  if (few) {
    // Two cells are always one step apart, so a view picks them.
    const step = few[few.length - 1] - few[0];
    return [order.asStrided(rows.shape.with(-1, few.length), order.strides.with(-1, step), few[0]), greatest];
  }
  const wanted = Array.isArray(ranks) ? tensor(ranks, { dtype: "int32" }) : ranks;
  return [order.gather(-1, wanted.expand(rows.shape.with(-1, -1))), greatest];
}

/**
 * For each row along the last dim, the cells that a stable sort would put at `ranks`, which are the same for all rows or
 * a row for each. If `nanWins`, a row that has a NaN gives one for every rank.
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
    const [places, greatest] = placesOf(call, rows, ranks, nanWins);
    const indices = greatest ? where(rows.gather(-1, greatest).isnan(), greatest, places) : places.contiguous();
    return { values: rows.gather(-1, indices), indices };
  },
  gradient: {
    rows:
      ({ result: { indices }, shapes }) =>
      (grad) =>
        filled("backward", shapes.rows, grad.dtype, 0).scatterAdd_(-1, indices, grad),
  },
});
