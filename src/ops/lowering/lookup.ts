// Reading and writing the cells that several tensors of indices name together, in one kernel each.

import { operandOf } from "../../core/dispatch.js";
import type { DType } from "../../core/dtypes.js";
import { DTYPES } from "../../core/dtypes.js";
import { show } from "../../core/errors.js";
import type { Storage } from "../../core/storage.js";
import { Tensor } from "../../core/tensor.js";
import { memoize } from "../../kernels/cache.js";
import type { Expr } from "../../kernels/expr.js";
import { load, scalar, toValue } from "../../kernels/expr.js";
import type { Operand as KernelOperand } from "../../kernels/kernel.js";
import type { MapProgram, ScatterProgram } from "../../kernels/program.js";
import { defineProgram } from "../../kernels/program.js";
import { broadcastStrides } from "../../views/layout.js";
import type { Shape } from "../../views/shape.js";
import { broadcastShapes, checkLimits, countOf } from "../../views/shape.js";
import type { Call } from "../framework/call.js";
import { stepping } from "../framework/call.js";
import type { Operand } from "../framework/formula.js";
import { checkedIndex } from "./indices.js";
import { launchScatter } from "./scattering.js";

/** The first inputs hold the indices, and the first scalars are the sizes of the dims that they index. */
function placesOf(indexTypes: readonly DType[]): Expr[] {
  return indexTypes.map((type, i) => checkedIndex(load(i, type), scalar(i, "int32")));
}

const reading = memoize(
  (dtype: DType, ...indexTypes: DType[]): MapProgram =>
    defineProgram({
      kind: "map",
      inputs: [...indexTypes, dtype],
      outputs: [dtype],
      values: [load(indexTypes.length, dtype, placesOf(indexTypes))],
    }),
);

const writing = memoize(
  (dtype: DType, accumulate: boolean, fromTensor: boolean, ...indexTypes: DType[]): ScatterProgram =>
    defineProgram({
      kind: "scatter",
      inputs: fromTensor ? [...indexTypes, dtype] : indexTypes,
      outputs: [dtype],
      value: fromTensor ? load(indexTypes.length, dtype) : scalar(indexTypes.length, DTYPES[dtype].valueType),
      coordinates: placesOf(indexTypes),
      accumulate,
    }),
);

/** A loop over `x[:, …, :, i, j, …]`: the indices broadcast together, and stand for the dims of `x` from `dim` on. */
export class Lookup {
  readonly shape: Shape;
  readonly #call: Call;
  readonly #dim: number;
  /** The shape that the indices broadcast to. */
  readonly #joint: Shape;
  readonly #types: DType[];
  readonly #inputs: KernelOperand<Storage>[];
  readonly #sizes: number[];
  readonly #faults: string[];

  constructor(call: Call, { layout: { shape } }: Tensor, dim: number, indices: readonly Tensor[]) {
    const joint = indices.map(({ layout }) => layout.shape).reduce((a, b) => broadcastShapes(call.op, a, b));
    const still = shape.map(() => 0);
    this.#call = call;
    this.#dim = dim;
    this.#joint = joint;
    this.#types = indices.map(({ dtype }) => dtype);
    this.#inputs = indices.map((index) => stepping(index, this.#spliced(still, broadcastStrides(index.layout, joint))));
    this.#sizes = shape.slice(dim, dim + indices.length);
    this.#faults = [`an index is out of range for dims of sizes [${this.#sizes.join(", ")}]; use -size to size - 1`];
    this.shape = checkLimits(call.op, this.#spliced(shape, joint));
    if (this.#sizes.includes(0) && countOf(joint) > 0)
      call.refuse(`shape ${show(shape)} is empty; give an empty index`);
  }

  /** A list with an item for each dim of `x`, as one for each dim of the loop. */
  #spliced(list: readonly number[], middle: readonly number[]): number[] {
    return list.toSpliced(this.#dim, this.#types.length, ...middle);
  }

  #indexed(x: Tensor): KernelOperand<Storage> {
    const still = this.#joint.map(() => 0);
    const dims = this.#sizes.map((_, i) => this.#dim + i);
    return stepping(x, this.#spliced(x.layout.strides, still), dims);
  }

  /** The indexed cells of `x`. */
  read(x: Tensor, shape = this.shape): Tensor {
    const result = this.#call.empty(shape, x.dtype);
    this.#call.launch({
      program: reading(x.dtype, ...this.#types),
      shape,
      inputs: [...this.#inputs, this.#indexed(x)],
      outputs: [operandOf(result)],
      scalars: this.#sizes,
      faults: this.#faults,
    });
    return result;
  }

  /** Raises the fault that {@link write} would, before anything is written, by reading one cell for each index. */
  check(x: Tensor): void {
    const isJoint = (d: number): boolean => d >= this.#dim && d < this.#dim + this.#joint.length;
    this.read(
      x,
      this.shape.map((size, d) => (isJoint(d) ? size : Math.min(size, 1))),
    );
  }

  /** Stores `values`, which suit the loop and the dtype, in the indexed cells of `x`, or adds them there. */
  write(x: Tensor, values: Operand, accumulate: boolean): void {
    const { shape } = this;
    const fromTensor = values instanceof Tensor;
    launchScatter(this.#call, {
      program: writing(x.dtype, accumulate, fromTensor, ...this.#types),
      shape,
      inputs: fromTensor ? [...this.#inputs, operandOf(values, shape)] : this.#inputs,
      outputs: [this.#indexed(x)],
      scalars: fromTensor ? this.#sizes : [...this.#sizes, toValue(values, DTYPES[x.dtype].valueType)],
      faults: this.#faults,
    });
  }
}
