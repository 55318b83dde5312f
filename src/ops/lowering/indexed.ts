// The loop that gathers and scatters share.

import { keepStored } from "../../core/context.js";
import type { Region } from "../../core/dispatch.js";
import { operandOf } from "../../core/dispatch.js";
import type { DType, Scalar } from "../../core/dtypes.js";
import { DTYPES } from "../../core/dtypes.js";
import { show } from "../../core/errors.js";
import { elementOf } from "../../core/host.js";
import type { Storage } from "../../core/storage.js";
import { Tensor } from "../../core/tensor.js";
import { memoize } from "../../kernels/cache.js";
import type { Expr } from "../../kernels/expr.js";
import { load, scalar, toValue } from "../../kernels/expr.js";
import type { Operand as KernelOperand } from "../../kernels/kernel.js";
import type { MapProgram, ScatterProgram } from "../../kernels/program.js";
import { defineProgram } from "../../kernels/program.js";
import { Layout } from "../../views/layout.js";
import type { Shape } from "../../views/shape.js";
import { replaced, resolveDim } from "../../views/shape.js";
import type { Call } from "../framework/call.js";
import { stepping } from "../framework/call.js";
import type { Operand } from "../framework/formula.js";
import { scaled } from "../framework/rules.js";
import { widened } from "../framework/widening.js";
import { checkedIndex } from "./indices.js";
import { launchScatter } from "./scattering.js";

/** Input 0 holds the indices, and scalar 0 is the size of the dim that they index. */
function place(indexType: DType): Expr {
  return checkedIndex(load(0, indexType), scalar(0, "int32"));
}

const resolving = memoize(
  (indexType: DType): MapProgram =>
    defineProgram({ kind: "map", inputs: [indexType], outputs: ["int32"], values: [place(indexType)] }),
);

const reading = memoize(
  (indexType: DType, dtype: DType): MapProgram =>
    defineProgram({
      kind: "map",
      inputs: [indexType, dtype],
      outputs: [dtype],
      values: [load(1, dtype, [place(indexType)])],
    }),
);

const writing = memoize(
  (indexType: DType, dtype: DType, accumulate: boolean, from: DType | undefined): ScatterProgram =>
    defineProgram({
      kind: "scatter",
      inputs: from ? [indexType, from] : [indexType],
      outputs: [dtype],
      value: from ? load(1, from) : scalar(1, DTYPES[dtype].valueType),
      coordinates: [place(indexType)],
      accumulate,
    }),
);

/** Rank 0 counts as a line of one cell. */
export function lifted(x: Region): Region {
  return x.layout.shape.length > 0 ? x : { storage: x.storage, layout: new Layout([1], [0], x.layout.offset) };
}

/** A loop over the cells that are read or written, and the dim of `x` that the indices stand in for. */
export class IndexedLoop {
  readonly dim: number;
  readonly shape: Shape;
  readonly #call: Call;
  readonly #index: Tensor;
  readonly #indexStrides: (index: Tensor) => readonly number[];
  readonly #size: number;

  /** The index has a place for each cell of the loop or, if `slices`, for each slice across `dim`. */
  constructor(call: Call, x: Tensor, dim: number, index: Tensor, slices: boolean) {
    const whole = lifted(x).layout.shape;
    this.#call = call;
    this.#index = index;
    this.dim = resolveDim(call.op, dim, x.layout.shape);
    this.#size = whole[this.dim];
    this.shape = slices ? replaced(whole, this.dim, index.numel) : lifted(index).layout.shape;
    this.#indexStrides = (at) => {
      const { strides } = lifted(at).layout;
      return slices ? whole.map((_, d) => (d === this.dim ? strides[0] : 0)) : strides;
    };
    if (!slices) this.checkWithin("x", x, this.dim);
    else if (index.ndim > 1) call.refuse(`the index has shape ${show(index.shape)}; flatten it`);
    if (this.#size === 0 && index.numel > 0)
      call.refuse(`dim ${dim} of shape ${show(x.shape)} is empty; give an empty index`);
  }

  /** Refuses a tensor that the loop would overrun, along any dim but `free`. */
  checkWithin(name: string, x: Tensor, free?: number): void {
    const { shape } = lifted(x).layout;
    const fits = shape.length === this.shape.length && shape.every((size, d) => d === free || size >= this.shape[d]);
    if (fits || this.#index.numel === 0) return;
    this.#call.refuse(
      `an index of shape ${show(this.#index.shape)} does not fit ${name} of ${show(x.shape)}; ` +
        `it must have the same rank, and be no longer in any dim${free === undefined ? "" : ` but ${free}`}`,
    );
  }

  #indexed(x: Tensor): KernelOperand<Storage> {
    const region = lifted(x);
    return stepping(region, replaced(region.layout.strides, this.dim, 0), [this.dim]);
  }

  #faults(): string[] {
    const size = this.#size;
    return [`an index is out of range for dim ${this.dim}, of size ${size}; use ${-size} to ${size - 1}`];
  }

  /** The indexed cells of `x`, as a tensor of `shape`. */
  read(x: Tensor, shape: Shape): Tensor {
    const index = this.#index;
    const result = this.#call.empty(shape, x.dtype);
    this.#call.launch({
      program: reading(index.dtype, x.dtype),
      shape: this.shape,
      inputs: [stepping(index, this.#indexStrides(index)), this.#indexed(x)],
      outputs: [operandOf(lifted(result))],
      scalars: [this.#size],
      faults: this.#faults(),
    });
    return result;
  }

  /** The index, once a launch of its own has checked it. */
  #checkedIndex(): Tensor {
    const index = this.#index;
    const places = this.#call.empty(index.layout.shape, "int32");
    this.#call.launch({
      program: resolving(index.dtype),
      shape: index.layout.shape,
      inputs: [operandOf(index)],
      outputs: [operandOf(places)],
      scalars: [this.#size],
      faults: this.#faults(),
    });
    // Fused into the scatter, the check would come too late.
    keepStored(places.storage);
    return places;
  }

  /** `x`, with `source` stored in or added to the indexed cells, after `alpha` has multiplied it. */
  write(x: Tensor, source: Operand, accumulate: boolean, alpha?: Scalar): Tensor {
    const call = this.#call;
    const { dtype } = x;
    const fromTensor = source instanceof Tensor;
    if (fromTensor && source.dtype !== dtype) call.refuse(`cannot write ${source.dtype} to ${dtype}; use astype`);
    // A fault must leave the target as it was.
    const index = call.target && x.storage.device.synchronous ? this.#checkedIndex() : this.#index;
    const places = stepping(index, this.#indexStrides(index));
    const values = fromTensor ? [] : [toValue(elementOf(call.op, source, dtype), DTYPES[dtype].valueType)];
    const terms = fromTensor ? scaled(alpha === undefined ? source : widened(source), alpha) : undefined;
    const result = call.editable(x);
    launchScatter(call, {
      program: writing(index.dtype, dtype, accumulate, terms?.dtype),
      shape: this.shape,
      inputs: terms ? [places, operandOf(lifted(terms))] : [places],
      outputs: [this.#indexed(result)],
      scalars: [this.#size, ...values],
      faults: this.#faults(),
    });
    return result;
  }
}
