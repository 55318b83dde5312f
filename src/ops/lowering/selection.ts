import type { Tensor } from "../../core/tensor.js";

/** The places in each of `rows`, along the last dim, of the cells that a stable sort would put at `ranks`. */
export function placesOfRanks(rows: Tensor, ranks: Tensor): Tensor {
  return rows.argsort().gather(-1, ranks.expand([...rows.shape.slice(0, -1), -1]));
}
