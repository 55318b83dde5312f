// Keeping or replacing the cells that a mask or a triangle marks.

import { operandOf } from "../core/dispatch.js";
import type { DType } from "../core/dtypes.js";
import { show, TensorError } from "../core/errors.js";
import { elementOf } from "../core/host.js";
import { Tensor } from "../core/tensor.js";
import { memoize } from "../kernels/cache.js";
import { counter, load, scalar, select } from "../kernels/expr.js";
import type { MapProgram } from "../kernels/program.js";
import { defineProgram } from "../kernels/program.js";
import { denseLayout } from "../views/layout.js";
import { broadcastShapes } from "../views/shape.js";
import { where } from "./comparison.js";
import type { AnyOperand } from "./framework/formula.js";
import { uninitialized } from "./framework/fresh.js";
import { published } from "./framework/methods.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import { checkTogether } from "./framework/writes.js";
import { positionsOf, ranksOf, unravel, whenCounted } from "./lowering/marks.js";

const mask: arg.Parser<Tensor> = (op, name, value) => {
  const given = arg.tensor(op, name, value);
  if (given.dtype === "bool") return given;
  throw new TensorError(op, `${name} must be bool, but is ${given.dtype}; compare it, as with ne(0)`);
};

/**
 * A copy of `x` with `value` wherever `mask` is true. `value` is a plain value or a tensor of rank 0. `x` and `mask`
 * broadcast together.
 *
 * @example
 * ```ts
 * console.log(sw.maskedFill(sw.ones([2]), sw.tensor([true, false]), -Infinity).toArray()); // [-Infinity, 1]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast, `mask` is not `bool`, or `value` does not fit the dtype.
 * @category Indexing
 */
export const maskedFill: <D extends DType>(x: Tensor<D>, mask: Tensor<"bool">, value: AnyOperand) => Tensor<D> =
  operation({
    name: "maskedFill",
    positional: { x: arg.tensor, mask, value: arg.operand },
    inPlace: true,
    run({ x, mask, value }, call) {
      const options = call.target && { out: call.target };
      if (!(value instanceof Tensor)) {
        const element = elementOf(call.op, value, x.dtype);
        return where(mask, x.dtype === "bool" ? element === 1 : element, x, options);
      }
      if (value.ndim > 0) call.refuse(`the value has shape ${show(value.shape)}; give rank 0, or use where`);
      return where(mask, value.astype(x.dtype), x, options);
    },
  });

/**
 * The options of {@link tril} and {@link triu}.
 * @category Options
 */
export interface TriangleOptions {
  /** The last diagonal that is kept: 0, the default, is the main one, and those above it are positive. */
  readonly diagonal?: number | undefined;
}

/** @inline */
export type Triangle = <D extends DType>(x: Tensor<D>, options?: TriangleOptions) => Tensor<D>;

const keeping = memoize(
  (dtype: DType): MapProgram =>
    defineProgram({
      kind: "map",
      inputs: [dtype],
      outputs: [dtype],
      values: [select(counter(0).le(scalar(0, "int32")), load(0, dtype), 0)],
    }),
);

/** `side` is 1 for the triangle below the diagonal, and −1 for the one above. */
function triangle(name: "tril" | "triu", side: number): Triangle {
  return operation({
    name,
    positional: { x: arg.tensor },
    options: { diagonal: arg.optional(arg.integer, 0) },
    inPlace: true,
    repeatable: true,
    run({ x, diagonal }, call) {
      const { shape } = x.layout;
      if (shape.length < 2) call.refuse(`shape ${show(shape)} is not a matrix; give at least two dims`);
      const result = call.output(shape, x.dtype);
      const strides = shape.map((_, d) => (d === shape.length - 1 ? side : d === shape.length - 2 ? -side : 0));
      call.launch({
        program: keeping(x.dtype),
        shape,
        inputs: [operandOf(x)],
        outputs: [operandOf(result)],
        counters: [{ offset: 0, strides }],
        scalars: [Math.max(-(2 ** 31), Math.min(side * diagonal, 2 ** 31 - 1)) | 0],
      });
      return result;
    },
    gradient: {
      x:
        ({ diagonal }) =>
        (grad) =>
          grad[name]({ diagonal }),
    },
  });
}

/**
 * The lower triangle of each matrix in the last two dims, with zeros above it.
 *
 * @example
 * ```ts
 * console.log(sw.tril(sw.ones([2, 2])).toArray()); // [[1, 0], [1, 1]]
 * ```
 * @throws {@link TensorError} if `x` has fewer than two dims.
 * @category Indexing
 */
export const tril: Triangle = triangle("tril", 1);

/**
 * The upper triangle of each matrix in the last two dims, with zeros below it.
 *
 * @example
 * ```ts
 * console.log(sw.triu(sw.ones([2, 2]), { diagonal: 1 }).toArray()); // [[0, 1], [0, 0]]
 * ```
 * @throws {@link TensorError} if `x` has fewer than two dims.
 * @category Indexing
 */
export const triu: Triangle = triangle("triu", -1);

/**
 * The indices of the cells that are not zero, in row-major order, as `int32` of shape `[count, x.ndim]`. It returns a
 * promise, because the result's shape depends on the values. Later writes to `x` do not change the result.
 *
 * @example
 * ```ts
 * console.log((await sw.nonzero(sw.tensor([[0, 5], [7, 0]]))).toArray()); // [[0, 1], [1, 0]]
 * ```
 * @throws {@link TensorError} while a function is traced, as under `vmap`.
 * @category Indexing
 */
export const nonzero: (x: Tensor) => Promise<Tensor<"int32">> = published(
  { name: "nonzero", parameters: ["x"] },
  async (x: Tensor, extra?: unknown) => {
    const op = "nonzero";
    const { shape } = arg.anyTensor(op, "x", x).layout;
    arg.checkNoMore(op, extra);
    return whenCounted(
      op,
      () => [[ranksOf(x.astype("bool"))], []],
      ([ranks], [count]) => {
        const positions = positionsOf(op, ranks, count);
        const result = uninitialized(op, denseLayout([count, shape.length]), "int32", ranks.storage.device);
        for (const [dim, column] of unravel(positions, shape).entries()) result.select(1, dim).copy_(column);
        return result;
      },
    );
  },
);

/**
 * A vector of the cells of `x` where `mask` is true, in row-major order. `x` and `mask` broadcast together. It returns
 * a promise, because the result's shape depends on the values. Later writes to `x` do not change the result.
 *
 * @example
 * ```ts
 * const x = sw.tensor([3, -1, 4]);
 * console.log((await sw.maskedSelect(x, x.gt(0))).toArray()); // [3, 4]
 * ```
 * @throws {@link TensorError} if the shapes do not broadcast or `mask` is not `bool`, and while a function is traced,
 * as under `vmap`.
 * @category Indexing
 */
export const maskedSelect: <D extends DType>(x: Tensor<D>, mask: Tensor<"bool">) => Promise<Tensor<D>> = published(
  { name: "maskedSelect", parameters: ["x", "mask"], differentiable: true },
  async (x: Tensor, marks: Tensor, extra?: unknown) => {
    const op = "maskedSelect";
    checkTogether(op, arg.anyTensor(op, "x", x), mask(op, "mask", marks));
    arg.checkNoMore(op, extra);
    const shape = broadcastShapes(op, x.layout.shape, marks.layout.shape);
    return whenCounted(
      op,
      () => [[ranksOf(marks.expand(shape))], [x.expand(shape)]],
      ([ranks], [count], [values]) => values.flatten().indexSelect(0, positionsOf(op, ranks, count)),
    );
  },
);
