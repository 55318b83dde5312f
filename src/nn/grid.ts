// Reading an image or a volume at places that lie between its cells.

import type { DType } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import { promote } from "../core/promotion.js";
import type { Tensor } from "../core/tensor.js";
import { sub } from "../ops/arithmetic.js";
import { chain } from "../ops/framework/chain.js";
import { operation } from "../ops/framework/operation.js";
import * as arg from "../ops/framework/parsers.js";
import { floats, typed, widened } from "../ops/framework/widening.js";
import { countOf } from "../views/shape.js";

/**
 * The options of {@link gridSample}.
 * @category Options
 */
export interface GridSampleOptions {
  /** `"bilinear"` by default, also for volumes. `"bicubic"` is for images only. */
  readonly mode?: "bilinear" | "nearest" | "bicubic" | undefined;
  /** What lies outside: zeros by default, the nearest cell, or a mirror image. */
  readonly paddingMode?: "zeros" | "border" | "reflection" | undefined;
  /** Whether −1 and 1 are the centres of the corner cells, rather than their outer edges. */
  readonly alignCorners?: boolean | undefined;
}

type Options = Required<GridSampleOptions>;

/** For each point of the grid, one cell that it reads and that cell's share. */
interface Tap {
  readonly place: Tensor;
  readonly weight: Tensor;
}

/** Moves the places `at` into a dim of `size` cells, unless zeros lie outside. */
function inward(at: Tensor, size: number, { paddingMode, alignCorners }: Options): Tensor {
  if (paddingMode === "zeros") return at;
  const [low, span] = alignCorners ? [0, size - 1] : [-0.5, size];
  const mirrored = (): Tensor =>
    sub(
      low + span,
      at
        .sub(low)
        .remainder(2 * span)
        .sub(span)
        .abs(),
    );
  const moved = paddingMode === "reflection" && span > 0 ? mirrored() : at;
  // The edges themselves have no slope.
  return moved.where(moved.gt(0).logicalAnd(moved.lt(size - 1)), moved.detach().clamp(0, size - 1));
}

/** The weights of the four cells around a place that is `t` past the second, by Keys's kernel with a = −3/4. */
function cubicWeights(t: Tensor): Tensor[] {
  const near = (x: Tensor): Tensor => x.mul(1.25).sub(2.25).mul(x.square()).add(1);
  const rest = sub(1, t);
  const outer = t.mul(rest).mul(-0.75);
  return [outer.mul(rest), near(t), near(rest), outer.mul(t)];
}

/** The taps along one dim of `size` cells, for `coordinates` from −1 to 1. */
function tapsAlong(coordinates: Tensor, size: number, options: Options): Tap[] {
  const { mode, alignCorners } = options;
  const unit = coordinates.add(1);
  const given = alignCorners ? unit.div(2).mul(size - 1) : unit.mul(size).sub(1).div(2);
  const at = mode === "bicubic" ? given : inward(given, size, options);
  const tap = (place: Tensor, weight?: Tensor): Tap => {
    const isInside = place.ge(0).logicalAnd(place.lt(size));
    return {
      place: place.astype("int32").clamp(0, size - 1),
      weight: weight?.where(isInside, 0) ?? isInside.astype(at.dtype),
    };
  };
  if (mode === "nearest") return [tap(at.detach().round())];
  const first = at.detach().floor();
  const t = at.sub(first);
  if (mode === "bilinear") return [tap(first, sub(1, t)), tap(first.add(1), t)];
  return cubicWeights(t).map((weight, k) => tap(inward(first.add(k - 1), size, options), weight));
}

/**
 * Reads images `[batch, channels, rows, columns]` at the points of `grid`, which is `[batch, rows′, columns′, 2]`, and
 * gives `[batch, channels, rows′, columns′]`. A point is `(x, y)`, from −1 at the left and top to 1. Volumes have one
 * more dim, and points `(x, y, z)`.
 *
 * @example
 * ```ts
 * import { gridSample } from "stridewise/nn";
 *
 * const image = sw.tensor([[[[0, 2], [4, 6]]]]);
 * console.log(gridSample(image, sw.tensor([[[[0, 0], [1, -1]]]]), { alignCorners: true }).toArray()); // [[[[3, 2]]]]
 * ```
 * @throws {@link TensorError} if the shapes are not as described, or the mode does not take this rank.
 * @category Layers
 */
export const gridSample: <D extends DType>(x: Tensor<D>, grid: Tensor, options?: GridSampleOptions) => Tensor<D> =
  operation({
    name: "gridSample",
    positional: { x: floats, grid: floats },
    options: {
      mode: arg.optional(arg.oneOf("bilinear", "nearest", "bicubic"), "bilinear"),
      paddingMode: arg.optional(arg.oneOf("zeros", "border", "reflection"), "zeros"),
      alignCorners: arg.optional(arg.flag, false),
    },
    fuse: true,
    run({ x, grid, ...options }, call) {
      const [batch, channels, ...sizes] = x.shape;
      const rank = sizes.length;
      const refuse = (remedy: string): never =>
        call.refuse(`cannot read ${show(x.shape)} at a grid of ${show(grid.shape)}; ${remedy}`);
      if (rank !== 2 && (rank !== 3 || options.mode === "bicubic"))
        refuse('give x rank 4, or rank 5 without "bicubic"');
      if (grid.ndim !== x.ndim || grid.size(0) !== batch || grid.size(-1) !== rank)
        refuse(`give the grid rank ${x.ndim}, a first size of ${batch} and a last of ${rank}`);
      if (sizes.includes(0)) refuse("give x at least one cell");

      const places = grid.shape.slice(1, -1);
      const points = widened(typed(grid, promote(x.dtype, grid.dtype))).reshape([batch, 1, countOf(places), rank]);
      const corners = sizes
        .map((size, d) => tapsAlong(points.select(3, rank - 1 - d), size, options))
        .reduce((outer, inner, d) =>
          outer.flatMap((a) =>
            inner.map((b) => ({ place: b.place.add(a.place, { alpha: sizes[d] }), weight: a.weight.mul(b.weight) })),
          ),
        );
      const cells = widened(x).flatten(2);
      const shape = [batch, channels, countOf(places)];
      const terms = corners.map(({ place, weight }) => chain(weight, cells.gather(2, place.expand(shape))));
      const sum = terms.reduce((a, b) => a.add(b));
      return typed(sum, x.dtype).unflatten(2, places);
    },
  });
