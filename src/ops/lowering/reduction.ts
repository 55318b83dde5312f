// The loop of a reduction or a scan: the dims that stay, and then those that are folded.

import type { Region } from "../../core/dispatch.js";
import type { DType } from "../../core/dtypes.js";
import { isFloat } from "../../core/dtypes.js";
import { show, TensorError } from "../../core/errors.js";
import { widenedFor } from "../../core/promotion.js";
import type { Storage } from "../../core/storage.js";
import type { Tensor } from "../../core/tensor.js";
import type { Cursor, Operand } from "../../kernels/kernel.js";
import { broadcastStrides, denseStrides } from "../../views/layout.js";
import type { Shape } from "../../views/shape.js";
import { countOf, picked, resolveDim, resolveDims, upTo } from "../../views/shape.js";
import { stepping } from "../framework/call.js";

/** Some dims of a shape, which an operation folds or runs along. */
export class Reduction {
  /** The folded dims, in ascending order. */
  readonly dims: readonly number[];
  /** The dims in the order of the loop. */
  readonly order: readonly number[];
  /** The shape of the loop. */
  readonly shape: Shape;
  /** The number of cells that fold into each result. */
  readonly count: number;
  readonly #whole: Shape;
  readonly #outer: readonly number[];
  readonly #op: string;

  /** Without `dim`, every dim is folded. */
  constructor(op: string, shape: Shape, dim: unknown) {
    const named = dim === undefined ? undefined : resolveDims(op, dim, shape);
    const kept: number[] = [];
    const dims: number[] = [];
    for (let d = 0; d < shape.length; d++) (named === undefined || named.includes(d) ? dims : kept).push(d);
    this.#op = op;
    this.dims = dims;
    this.#whole = shape;
    this.#outer = kept;
    this.order = kept.concat(dims);
    this.shape = picked(shape, this.order);
    this.count = countOf(picked(shape, dims));
  }

  /** One dim, for a scan or a sort. Rank 0 counts as a line of one cell. */
  static line(op: string, shape: Shape, dim: number): Reduction {
    return new Reduction(op, shape.length === 0 ? [1] : shape, resolveDim(op, dim, shape));
  }

  /** Refuses to fold no cells, for a reduction that has no identity. */
  nonEmpty(): this {
    if (this.count > 0) return this;
    throw new TensorError(
      this.#op,
      `dims ${show(this.dims)} of shape ${show(this.#whole)} are empty; reduce over others`,
    );
  }

  /** A view of a result that broadcasts against the whole shape. */
  kept(result: Tensor): Tensor {
    return result.reshape(this.resultShape(true));
  }

  /** A view of a result that repeats it along the folded dims. */
  spread(result: Tensor): Tensor {
    return this.kept(result).expand(this.#whole);
  }

  /** The shape of a result, with or without a dim of size 1 for each that was folded. */
  resultShape(keepdim: boolean): Shape {
    return keepdim
      ? this.#whole.map((size, d) => (this.dims.includes(d) ? 1 : size))
      : picked(this.#whole, this.#outer);
  }

  /** A tensor that broadcasts to the whole shape, as an operand of the loop. */
  along(region: Region): Operand<Storage> {
    return stepping(region, picked(broadcastStrides(region.layout, this.#whole), this.order));
  }

  /** A tensor of either {@link resultShape}, as an operand of the loop. */
  result(region: Region): Operand<Storage> {
    const { strides } = region.layout;
    const steps = strides.length === this.#whole.length ? picked(strides, this.#outer) : strides.slice();
    for (let i = 0; i < this.dims.length; i++) steps.push(0);
    return stepping(region, steps);
  }

  /** A counter of each cell's row-major position among those that fold with it. */
  position(): Cursor {
    const outer = upTo(this.#outer.length).fill(0);
    return { offset: 0, strides: outer.concat(denseStrides(this.shape.slice(outer.length))) };
  }
}

/** The dtype of a sum or product of many values of `dtype`, on its way to `target` if there is one. */
export function totalType(dtype: DType, target: Tensor | undefined): DType {
  return isFloat(dtype) ? widenedFor(dtype, target?.dtype) : "int64";
}
