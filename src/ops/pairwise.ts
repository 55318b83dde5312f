// Distances between all pairs of rows. The differences of a block of pairs are fused into the sums over them, in the
// gradient too, so they are never all in memory.

import { show } from "../core/errors.js";
import { asFloat, promote } from "../core/promotion.js";
import { scope } from "../core/scope.js";
import type { Tensor } from "../core/tensor.js";
import { broadcastShapes, countOf } from "../views/shape.js";
import { ratio } from "./framework/chain.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import type { Floated } from "./framework/types.js";
import { typed } from "./framework/widening.js";
import { cat } from "./joining.js";
import { powerSlope } from "./lowering/moments.js";

const BLOCK_CELLS = 2 ** 24;
/** Along shorter rows than this, vectors run better across the rows. */
const LONG_ROW = 64;

/** From rows `a` and `b` in pairs, their distances; or from those and their gradient, the gradient for `a`. */
const ofPairs: (p: number, parts: Tensor[]) => Tensor = operation({
  name: "cdist",
  positional: { p: arg.number, parts: arg.tensors },
  fuse: true,
  run({ p, parts: [a, b, distances, grad] }) {
    const differences = a.sub(b);
    if (!grad) return differences.norm(-1, { ord: p });
    if (p === 2) return ratio(differences, distances).mul(grad).sum(-2);
    const sizes = differences.abs();
    const slopes = p === Infinity ? sizes.eq(distances) : p === 0 || p === 1 ? p : powerSlope(sizes, distances, p);
    return differences.sign().mul(slopes).mul(grad).sum(-2);
  },
});

/** {@link ofPairs} for each row of `x` with each of `other`, a block of rows at a time. */
function inBlocks(p: number, x: Tensor, other: Tensor, ...ofEachPair: Tensor[]): Tensor {
  const batch = broadcastShapes("cdist", x.shape.slice(0, -2), other.shape.slice(0, -2));
  const rows = Math.ceil(BLOCK_CELLS / (countOf([...batch, ...other.shape.slice(-2)]) + 1));
  const b = other.size(-1) < LONG_ROW ? other.transpose(-1, -2).contiguous().transpose(-1, -2) : other;
  const extras = ofEachPair.map((each) => each.unsqueeze(-1).split(rows, -3));
  const blocks = x.split(rows, -2).map((a, i) =>
    scope(() => {
      const pairs = a.unsqueeze(-2).expand([...batch, -1, b.size(-2), -1]);
      return ofPairs(p, [pairs, b.unsqueeze(-3), ...extras.map((parts) => parts[i])]);
    }),
  );
  return blocks.length > 1 ? cat(blocks, -2) : blocks[0];
}

const distancesOf: (x: Tensor, other: Tensor, p: number) => Tensor = operation({
  name: "cdist",
  positional: { x: arg.tensor, other: arg.tensor, p: arg.number },
  run: ({ x, other, p }) => inBlocks(p, x, other),
  gradient: {
    x:
      ({ x, other, p, result }) =>
      (grad) =>
        inBlocks(p, x, other, result, grad),
    other:
      ({ x, other, p, result }) =>
      (grad) =>
        inBlocks(p, other, x, result.transpose(-1, -2), grad.transpose(-1, -2)),
  },
});

/**
 * The options of {@link cdist}.
 * @category Options
 */
export interface CdistOptions {
  /** The order of the {@link norm}, from 0 to Infinity; 2 by default. */
  readonly p?: number | undefined;
}

/**
 * The distance from each row of `x` to each row of `other`, as floats. `[..., m, k]` and `[..., n, k]` give
 * `[..., m, n]`, and the leading dims broadcast. It stays accurate for rows that are large and close together.
 *
 * @example
 * ```ts
 * console.log(sw.cdist(sw.tensor([[0, 0]]), sw.tensor([[3, 4], [0, 1]])).toArray()); // [[5, 1]]
 * ```
 * @throws {@link TensorError} if a rank is below 2, the rows differ in size, or the leading dims do not broadcast.
 * @category Products
 */
export const cdist: <X extends Tensor, Y extends Tensor>(
  x: X,
  other: Y,
  options?: CdistOptions,
) => Tensor<Floated<X | Y>> = operation({
  name: "cdist",
  positional: { x: arg.tensor, other: arg.tensor },
  options: {
    p: arg.optional(
      arg.parser<number>("at least 0", (value) => typeof value === "number" && value >= 0),
      2,
    ),
  },
  fuse: ({ x, other }) => x.numel * other.numel < BLOCK_CELLS / 64,
  run({ x, other, p }, call) {
    if (x.ndim < 2 || other.ndim < 2 || x.size(-1) !== other.size(-1)) {
      call.refuse(`cannot pair the rows of ${show(x.shape)} and ${show(other.shape)}; give matrices of one width`);
    }
    const dtype = asFloat(promote(x.dtype, other.dtype));
    const wide = promote(dtype, "float32");
    return typed(distancesOf(typed(x, wide), typed(other, wide), p), dtype);
  },
});
