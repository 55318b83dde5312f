// Products of tensors of any rank.

import { show } from "../core/errors.js";
import type { Tensor } from "../core/tensor.js";
import { resolveDims, upTo } from "../views/shape.js";
import { einsum } from "./einsum.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import type { Promoted } from "./framework/types.js";
import { lengthened } from "./lowering/operands.js";

const PAIR = { x: arg.anyTensor, other: arg.anyTensor };

/**
 * The options of {@link tensordot}.
 * @category Options
 */
export interface TensordotOptions {
  /**
   * The dims to sum over, as one list for `x` and one for `other`. A number `n` pairs the last `n` dims of `x` with the
   * first `n` of `other`. It is 2 by default.
   */
  readonly dims?: number | readonly [readonly number[], readonly number[]] | undefined;
}

const pairs: arg.Parser<number | (readonly number[])[]> = (op, name, value) =>
  Array.isArray(value) ? value.map((list) => arg.integers(op, name, list)) : arg.atLeast(0)(op, name, value);

/**
 * Multiplies `x` by `other` and sums over pairs of their dims. The result has the remaining dims of `x`, then those of
 * `other`: by default `[a, j, k]` and `[j, k, b]` give `[a, b]`.
 *
 * @example
 * ```ts
 * console.log(sw.tensordot(sw.ones([2, 3, 4]), sw.ones([4, 5, 3]), { dims: [[1, 2], [2, 0]] }).shape); // [2, 5]
 * ```
 * @throws {@link TensorError} if a dim is out of range or repeated, or the sizes of a pair do not broadcast.
 * @category Products
 */
export const tensordot: <X extends Tensor, Y extends Tensor>(
  x: X,
  other: Y,
  options?: TensordotOptions,
) => Tensor<Promoted<X | Y>> = operation({
  name: "tensordot",
  positional: PAIR,
  options: { dims: arg.optional(pairs, 2) },
  fuse: true,
  run({ x, other, dims }, call) {
    const refuse = (): never =>
      call.refuse(`cannot sum ${show(x.shape)} and ${show(other.shape)} over ${show(dims)}; pair dims of one size`);
    if (
      typeof dims === "number"
        ? dims > Math.min(x.ndim, other.ndim)
        : dims.length !== 2 || dims[0].length !== dims[1].length
    )
      refuse();
    const lists = typeof dims === "number" ? [upTo(dims).map((d) => d - dims), upTo(dims)] : dims;
    const [own, partners] = [x, other].map(({ layout }, i) => resolveDims(call.op, lists[i], layout.shape));
    const sizes = own.map((d, i) => [x.size(d), other.size(partners[i])]);
    if (sizes.some(([a, b]) => a !== b && a !== 1 && b !== 1)) refuse();
    const letter = (label: number): string => String.fromCharCode(label + (label < 26 ? 65 : 71));
    const right = upTo(other.ndim).map((d) => letter(own[partners.indexOf(d)] ?? x.ndim + d));
    // With no output named, the letters that occur once stay, in alphabetical order.
    return einsum(`${upTo(x.ndim).map(letter).join("")},${right.join("")}`, x, other);
  },
});

/**
 * The Kronecker product, in which each cell of `x` is replaced by that cell times `other`. `[m, n]` and `[p, q]` give
 * `[m·p, n·q]`. If the ranks differ, the shapes are aligned at their last dims.
 *
 * @example
 * ```ts
 * console.log(sw.kron(sw.tensor([1, 10]), sw.tensor([1, 2])).toArray()); // [1, 2, 10, 20]
 * ```
 * @throws {@link TensorError} if the result would be too large.
 * @category Products
 */
export const kron: <X extends Tensor, Y extends Tensor>(x: X, other: Y) => Tensor<Promoted<X | Y>> = operation({
  name: "kron",
  positional: PAIR,
  fuse: true,
  run({ x, other }) {
    const [outer, inner] = [lengthened(x.shape, other.ndim), lengthened(other.shape, x.ndim)];
    const blocks = x.view(outer.flatMap((size) => [size, 1])).mul(other.view(inner.flatMap((size) => [1, size])));
    return blocks.reshape(outer.map((size, d) => size * inner[d]));
  },
});
