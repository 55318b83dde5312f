// Padding, shifting and resampling. Each is one indexed load, which a compiled function fuses with its neighbours.

import type { Complex, DType, Scalar } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import type { Tensor } from "../core/tensor.js";
import type { Shape } from "../views/shape.js";
import { replaced, resolveRealDim } from "../views/shape.js";
import { filled } from "./framework/fresh.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import type { Dims } from "./framework/types.js";
import type { Move } from "./lowering/moving.js";
import { move, prefersCopies, tiled } from "./lowering/moving.js";
import { arange } from "./ranges.js";

/** A move by `offset`, cut down to what still tells cells apart, so that counters cannot wrap into range. */
function shifted(dim: number, offset: number, from: Shape, to: Shape): Move {
  return { dim, start: Math.max(-to[dim], Math.min(0 - offset, from[dim])) };
}

/** The gradient for an input of `shape`. `again` moves a line of places as dim `dim` was moved, if it was. */
function sentBack(grad: Tensor, shape: Shape, again: (dim: number, places: () => Tensor) => Tensor | false): Tensor {
  return shape.reduce((partial, size, dim) => {
    const sources = again(dim, () => arange(size, { dtype: "int32" }));
    if (!sources) return partial;
    return filled("backward", replaced(partial.shape, dim, size), grad.dtype, 0).indexAdd_(dim, sources, partial);
  }, grad);
}

/**
 * The options of {@link pad}.
 * @category Options
 */
export interface PadOptions {
  /**
   * How the new cells are filled. `"constant"`, the default, uses `value`. `"reflect"` mirrors `x` without repeating
   * the edge, `"replicate"` repeats the edge, and `"circular"` wraps around.
   */
  readonly mode?: "constant" | "reflect" | "replicate" | "circular" | undefined;
  /** The constant; 0 by default. */
  readonly value?: Scalar | Complex | undefined;
}

/** The widths before and after `dim`, of `rank` dims. */
function widthsOf(pad: readonly number[], rank: number, dim: number): [number, number] {
  const at = 2 * (rank - 1 - dim);
  return [pad[at] ?? 0, pad[at + 1] ?? 0];
}

/**
 * `x` with cells added before and after its last dims. `pad` is `[before, after]` for the last dim, then for the one
 * before it, and so on. A negative width cuts cells off.
 *
 * @example
 * ```ts
 * console.log(sw.pad(sw.tensor([1, 2, 3]), [1, 2]).toArray()); // [0, 1, 2, 3, 0, 0]
 * console.log(sw.pad(sw.tensor([1, 2, 3]), [1, 2], { mode: "reflect" }).toArray()); // [2, 1, 2, 3, 2, 1]
 * ```
 * @throws {@link TensorError} if `pad` has an odd length or more pairs than `x` has dims, more is cut off than there
 * is, or the mode would need more than one copy of `x` on a side.
 * @category Indexing
 */
export const pad: <D extends DType>(x: Tensor<D>, pad: readonly number[], options?: PadOptions) => Tensor<D> =
  operation({
    name: "pad",
    repeatable: true,
    positional: { x: arg.tensor, pad: arg.integers },
    options: {
      mode: arg.optional(arg.oneOf("constant", "reflect", "replicate", "circular"), "constant"),
      value: arg.optional(arg.scalar),
    },
    run({ x, pad, mode, value }, call) {
      const refuse = (remedy: string): never => call.refuse(`cannot pad ${show(x.shape)} by ${show(pad)}; ${remedy}`);
      if (pad.length % 2 === 1 || pad.length > 2 * x.ndim) refuse("give two widths for each of its last dims");
      if (mode !== "constant" && value) refuse(`mode "${mode}" takes no value`);
      let source = x;
      const moves: Move[] = [];
      const shape = x.layout.shape.map((size, dim) => {
        const [before, after] = widthsOf(pad, x.ndim, dim);
        const cut = Math.max(-before, 0);
        const left = size - cut - Math.max(-after, 0);
        if (left < 0) refuse(`dim ${dim} has only ${size} cells to cut off`);
        const widest = { constant: Infinity, replicate: size && Infinity, reflect: size - 1, circular: left }[mode];
        if (Math.max(before, after) > Math.max(widest, 0))
          refuse(`in mode "${mode}", dim ${dim} can be padded by at most ${widest}`);
        // As in PyTorch, a circle closes around what is left.
        const closes = mode === "circular" && left < size;
        if (closes) source = source.narrow(dim, cut, left);
        moves.push({ dim, start: 0 - before - (closes ? cut : 0) });
        return before + size + after;
      });
      return move(call, mode, source, shape, moves, value);
    },
    gradient: {
      x:
        ({ pad, mode, shapes: { x: shape } }) =>
        (grad) =>
          mode === "constant"
            ? grad.pad(pad.map((width) => -width))
            : sentBack(grad, shape, (dim, places) => {
                const widths = widthsOf(pad, shape.length, dim);
                return widths.some(Boolean) && places().pad(widths, { mode });
              }),
    },
  });

/**
 * `x` with its cells moved `shifts` places along `dims`; those that leave at one end come back at the other. Without
 * `dims`, it rolls the flattened tensor and then restores the shape.
 *
 * @example
 * ```ts
 * console.log(sw.roll(sw.tensor([1, 2, 3]), 1).toArray()); // [3, 1, 2]
 * ```
 * @throws {@link TensorError} if a dim is out of range, or there is not one shift for each dim.
 * @category Indexing
 */
export const roll: <D extends DType>(x: Tensor<D>, shifts: number | readonly number[], dims?: Dims) => Tensor<D> =
  operation({
    name: "roll",
    repeatable: true,
    positional: { x: arg.tensor, shifts: arg.dims, dims: arg.optional(arg.dims, []) },
    run({ x, shifts, dims }, call) {
      const [steps, named] = [shifts, dims].map((list) => (typeof list === "number" ? [list] : list));
      if (steps.length !== (named.length || 1)) {
        call.refuse(`shifts ${show(shifts)} do not match dims ${show(dims)}; give one shift for each dim`);
      }
      const source = named.length === 0 ? x.flatten() : x;
      const { shape } = source.layout;
      const moves = shape.map((_, dim) => ({ dim, start: 0 }));
      for (const [i, step] of steps.entries()) {
        const moved = moves[resolveRealDim(call.op, named[i] ?? 0, shape)];
        const size = shape[moved.dim] || 1;
        moved.start = ((moved.start - (step % size) - size) % size) | 0;
      }
      const result = move(call, "circular", source, shape, moves);
      return source === x ? result : result.view(x.layout.shape);
    },
    gradient: {
      x:
        ({ shifts, dims }) =>
        (grad) =>
          grad.roll(typeof shifts === "number" ? -shifts : shifts.map((step) => -step), dims),
    },
  });

/**
 * The options of {@link translate}.
 * @category Options
 */
export interface TranslateOptions {
  /** The result's shape; by default that of `x`. */
  readonly shape?: Shape | undefined;
  /** The value of cells that come from outside of `x`; 0 by default. */
  readonly padding?: Scalar | undefined;
}

const finiteNumbers = arg.parser<readonly number[]>(
  "an array of finite numbers",
  (value) => Array.isArray(value) && Array.from(value).every(Number.isFinite),
);

/**
 * `x` moved by an offset along each dim: `out[i] = x[floor(i − offset)]`, and `padding` outside of `x`.
 *
 * @example
 * ```ts
 * console.log(sw.translate(sw.tensor([1, 2, 3]), [1], { shape: [5], padding: 9 }).toArray()); // [9, 1, 2, 3, 9]
 * ```
 * @throws {@link TensorError} if `offsets` or `shape` does not have one number for each dim, or `padding` does not fit.
 * @category Indexing
 */
export const translate: <D extends DType>(
  x: Tensor<D>,
  offsets: readonly number[],
  options?: TranslateOptions,
) => Tensor<D> = operation({
  name: "translate",
  repeatable: true,
  positional: { x: arg.tensor, offsets: finiteNumbers },
  options: { shape: arg.optional(arg.shape), padding: arg.optional(arg.scalar) },
  run({ x, offsets, shape = x.layout.shape, padding }, call) {
    if (offsets.length !== x.ndim || shape.length !== x.ndim) {
      call.refuse(
        `cannot move ${show(x.shape)} by ${show(offsets)} into ${show(shape)}; give ${x.ndim} numbers in each`,
      );
    }
    const moves = offsets.map((offset, dim) => shifted(dim, Math.ceil(offset), x.layout.shape, shape));
    return move(call, "constant", x, shape, moves, padding);
  },
  gradient: {
    x: ({ offsets, shapes }) => {
      const back = offsets.map((offset) => -Math.ceil(offset));
      return (grad) => grad.translate(back, { shape: shapes.x });
    },
  },
});

/**
 * Resizes `x` to `shape` by nearest-neighbour sampling. Along each dim, `out[i] = x[floor(i · oldSize / newSize)]`.
 *
 * @example
 * ```ts
 * console.log(sw.scale(sw.tensor([1, 2]), [5]).toArray()); // [1, 1, 1, 2, 2]
 * ```
 * @throws {@link TensorError} if `shape` has another rank, or asks for cells along a dim that has none.
 * @category Indexing
 */
export const scale: <D extends DType>(x: Tensor<D>, shape: Shape) => Tensor<D> = operation({
  name: "scale",
  repeatable: true,
  positional: { x: arg.tensor, shape: arg.shape },
  run({ x, shape }, call) {
    const sizes = x.layout.shape;
    if (shape.length !== sizes.length || shape.some((length, dim) => length > 0 && sizes[dim] === 0)) {
      call.refuse(`cannot scale ${show(sizes)} to ${show(shape)}; keep the rank, and keep empty dims empty`);
    }
    if (prefersCopies(shape) && shape.every((length, dim) => length % sizes[dim] === 0)) {
      return tiled(
        call,
        x,
        shape.map(() => 1),
        shape.map((length, dim) => length / sizes[dim]),
      );
    }
    const moves = shape.map((length, dim) => {
      const ratio = (BigInt(sizes[dim]) << 32n) / BigInt(length || 1);
      return { dim, start: 0, scalars: [length, Number(ratio >> 32n), Number(BigInt.asIntN(32, ratio))] };
    });
    return move(call, "scale", x, shape, moves);
  },
  gradient: {
    x:
      ({ shape, shapes }) =>
      (grad) =>
        sentBack(grad, shapes.x, (dim, places) => shape[dim] !== shapes.x[dim] && places().scale([shape[dim]])),
  },
});
