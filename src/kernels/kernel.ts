// A kernel is a program and the arguments of one launch. All kinds share one form: a loop over `shape`, and
// operands that each step through their buffer by one stride for each dim of that loop.

import type { Value } from "./expr.js";
import type { KernelKind, Program, Programs } from "./program.js";

/**
 * A position that moves with the loop: at cell `i` it is `offset + Σ i[d]·strides[d]`.
 * @category Kernels
 */
export interface Cursor {
  readonly offset: number;
  /** One for each dim of the kernel's shape. They may be zero or negative. */
  readonly strides: readonly number[];
}

/**
 * A dim of an operand that an expression indexes, rather than the loop.
 * @category Kernels
 */
export interface Axis {
  readonly size: number;
  readonly stride: number;
}

/**
 * A strided view of a buffer, in elements. Every cell that it can reach lies inside the buffer.
 * @category Kernels
 */
export interface Operand<B> extends Cursor {
  readonly buffer: B;
  /** One axis for each coordinate of its indexed loads or stores; usually none. */
  readonly lookup: readonly Axis[];
}

/**
 * One launch of a program. By the time that a backend sees it:
 * - Dims of size 1 are gone, and the others are merged where they can be and ordered from the largest stride to
 *   the smallest. The outer dims, and a reduction's inner dims, may be none at all.
 * - No size is 0, among lookup axes either, except an inner size of a `reduce` and the k of a `gemm`.
 * - An output may share its buffer with an input, but no cell that is written is read for another cell. Only a
 *   `map`, a `scan`, a `row` and a `gemm`'s C may read the very cell that they write.
 * @category Kernels
 */
export interface Kernel<B, P extends Program = Program> {
  readonly program: P;
  /** The outer dims, which are independent of each other, and then the inner dims. */
  readonly shape: readonly number[];
  /** How many dims are inner: 0 in `map` and `scatter`, 1 in `scan`, `sort` and `row`, 3 in `gemm`, any in `reduce`. */
  readonly inner: number;
  readonly inputs: readonly Operand<B>[];
  readonly outputs: readonly Operand<B>[];
  /** Cell indices, as cursors with no buffer, so that they survive the merging of dims. They wrap as `int32`. */
  readonly counters: readonly Cursor[];
  /** Each is already a value of the type that the program reads it as. */
  readonly scalars: readonly Value[];
}

/**
 * A kernel of one kind.
 * @category Kernels
 */
export type KernelOf<K extends KernelKind, B> = Kernel<B, Programs[K]>;

/**
 * The empty list that most kernels' lookups, counters and scalars share.
 * @category Kernels
 */
export const NONE: readonly never[] = [];
