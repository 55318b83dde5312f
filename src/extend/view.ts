// What a routine's implementation computes on: a batch of strided arrays in one of the backend's buffers.

import type { DType } from "../core/dtypes.js";
import { show } from "../core/errors.js";
import type { Axis, Operand } from "../kernels/kernel.js";
import { NONE } from "../kernels/kernel.js";
import type { Shape } from "../views/shape.js";
import { countOf, removed, replaced } from "../views/shape.js";

/**
 * Where the cells of a {@link View} lie in its buffer, in elements. Strides may be zero or negative.
 * @category Routines
 */
export interface Placement {
  readonly offset: number;
  /** The sizes of the batch dims, of which there may be none. Their items are numbered in row-major order. */
  readonly batch: Shape;
  readonly batchStrides: readonly number[];
  /** The sizes of the core dims: the shape of one item. */
  readonly shape: Shape;
  readonly strides: readonly number[];
}

/**
 * An input, a result or scratch memory of a routine's implementation. Its methods count the core dims only, and copy
 * nothing. It is good until the implementation returns.
 * @hideconstructor
 * @category Routines
 */
export class View<B = unknown> implements Placement {
  /** The backend's own handle. */
  readonly buffer: B;
  readonly dtype: DType;
  readonly offset: number;
  readonly batch: Shape;
  readonly batchStrides: readonly number[];
  readonly shape: Shape;
  readonly strides: readonly number[];

  constructor(buffer: B, dtype: DType, { offset, batch, batchStrides, shape, strides }: Placement) {
    this.buffer = buffer;
    this.dtype = dtype;
    this.offset = offset;
    this.batch = batch;
    this.batchStrides = batchStrides;
    this.shape = shape;
    this.strides = strides;
  }

  /** How many items its batch has. */
  get items(): number {
    return countOf(this.batch);
  }

  /** With its last two dims swapped. */
  get mT(): View<B> {
    const last = this.shape.length - 1;
    this.#checkRange(last - 1, 0, 0);
    const swapped = (list: readonly number[]): number[] => list.toSpliced(-2, 2, list[last], list[last - 1]);
    return this.with({ shape: swapped(this.shape), strides: swapped(this.strides) });
  }

  /**
   * Other cells of the same buffer, as `asStrided` gives them. Nothing checks that they lie inside it.
   * @example
   * ```ts
   * import type { View } from "stridewise/extend";
   *
   * const diagonalOf = (a: View) => a.with({ shape: [a.shape[0]], strides: [a.strides[0] + a.strides[1]] });
   * ```
   */
  with(changes: Partial<Placement>): View<B> {
    const { offset = this.offset, batch = this.batch, batchStrides = this.batchStrides } = changes;
    const { shape = this.shape, strides = this.strides } = changes;
    return new View(this.buffer, this.dtype, { offset, batch, batchStrides, shape, strides });
  }

  /**
   * `length` cells from `start` on along `dim`; by default, all the rest.
   * @example
   * ```ts
   * import type { View } from "stridewise/extend";
   *
   * const trailingOf = (a: View, done: number) => a.narrow(0, done).narrow(1, done);
   * ```
   */
  narrow(dim: number, start: number, length = this.shape[dim] - start): View<B> {
    this.#checkRange(dim, start, length);
    return this.with({ offset: this.offset + start * this.strides[dim], shape: replaced(this.shape, dim, length) });
  }

  /**
   * The cells at `index` along `dim`, without that dim.
   * @example
   * ```ts
   * import type { View } from "stridewise/extend";
   *
   * const firstColumnOf = (a: View) => a.select(1, 0);
   * ```
   */
  select(dim: number, index: number): View<B> {
    const { offset, shape, strides } = this.narrow(dim, index, 1);
    return this.with({ offset, shape: removed(shape, dim), strides: removed(strides, dim) });
  }

  /**
   * One item of the batch, with no batch dims.
   * @example
   * ```ts
   * import type { View } from "stridewise/extend";
   *
   * const matricesOf = (a: View) => Array.from({ length: a.items }, (_, i) => a.item(i));
   * ```
   */
  item(index: number): View<B> {
    if (!(index >= 0 && index < this.items)) throw new RangeError(`a batch of ${this.items} has no item ${index}`);
    let { offset } = this;
    for (let d = this.batch.length - 1, rest = index; d >= 0; rest = Math.floor(rest / this.batch[d--])) {
      offset += (rest % this.batch[d]) * this.batchStrides[d];
    }
    return this.with({ offset, batch: NONE, batchStrides: NONE });
  }

  #checkRange(dim: number, start: number, length: number): void {
    if (start >= 0 && length >= 0 && start + length <= this.shape[dim]) return;
    throw new RangeError(`start ${start} and length ${length} run outside dim ${dim} of a view of ${show(this.shape)}`);
  }
}

/** Views by their names. */
export type Views<B = unknown> = Readonly<Record<string, View<B>>>;

/** `operand` of a routine's launch, whose loop is `batch`. */
export function viewOf<B>({ buffer, offset, strides, lookup }: Operand<B>, dtype: DType, batch: Shape): View<B> {
  return new View(buffer, dtype, {
    offset,
    batch,
    batchStrides: strides,
    shape: lookup.map(({ size }) => size),
    strides: lookup.map(({ stride }) => stride),
  });
}

/** `view` for generated code that finds its own cells: it has a lookup axis for each batch dim and each core dim. */
export function indexedOperand<B>(view: View<B>, loopStrides: readonly number[]): Operand<B> {
  const lookup: Axis[] = view.batch.map((size, d) => ({ size, stride: view.batchStrides[d] }));
  for (let d = 0; d < view.shape.length; d++) lookup.push({ size: view.shape[d], stride: view.strides[d] });
  return { buffer: view.buffer, offset: view.offset, strides: loopStrides, lookup };
}

/** All that generated code may depend on in `views`, for a cache's key. */
export function signatureOf(views: Views): string {
  let key = "";
  for (const name in views)
    key += `${name} ${views[name].dtype} ${views[name].batch.length} ${views[name].shape.length};`;
  return key;
}
