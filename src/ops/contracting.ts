// Products of tensors of any rank.

import { show } from "../core/errors.js";
import type { Tensor } from "../core/tensor.js";
import { resolveDims, upTo } from "../views/shape.js";
import { einsum } from "./einsum.js";
import { operation } from "./framework/operation.js";
import * as arg from "./framework/parsers.js";
import type { Promoted } from "./framework/types.js";
import { lengthened } from "./lowering/operands.js";

const PAIR = { x: arg.tensor, other: arg.tensor };

/**
 * The options of {@link tensordot}.
 * @category Options
 */
export interface TensordotOptions {
  /** The dims of `x` and their partners in `other`; or how many of its last dims meet the first of `other`: 2 by default. */
  readonly dims?: number | readonly [readonly number[], readonly number[]];
}

const pairs: arg.Parser<number | (readonly number[])[]> = (op, name, value) =>
  Array.isArray(value) ? value.map((list) => arg.integers(op, name, list)) : arg.atLeast(0)(op, name, value);

/**
 * The products of `x` and `other`, summed over pairs of dims. The result has the other dims of `x`, then those of `other`.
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
 * The Kronecker product: a copy of `other` times each cell of `x`, in that cell's place. The sizes multiply, dim by dim
 * from the last.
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
