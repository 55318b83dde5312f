// Small steps that the operations made of others share.

import { operandOf } from "../../core/dispatch.js";
import type { DType, Scalar } from "../../core/dtypes.js";
import { isFloat } from "../../core/dtypes.js";
import { isScalar } from "../../core/host.js";
import { asFloat, promote, scalarType } from "../../core/promotion.js";
import { settings } from "../../core/settings.js";
import { Tensor } from "../../core/tensor.js";
import { memoize } from "../../kernels/cache.js";
import { load } from "../../kernels/expr.js";
import { defineProgram, type MapProgram } from "../../kernels/program.js";
import type { Shape } from "../../views/shape.js";
import { where } from "../comparison.js";
import { tensor } from "../creation.js";
import type { Call } from "../framework/call.js";
import { filled } from "../framework/fresh.js";
import * as arg from "../framework/parsers.js";
import { typed, widened } from "../framework/widening.js";
import { arange } from "../ranges.js";

/**
 * A tensor, or a plain value or array of them that stands for one.
 * @category Tensors
 */
export type Values = Tensor | Scalar | readonly Scalar[];

export const values: arg.Parser<Values> = (op, name, value) =>
  Array.isArray(value) ? Array.from(value, (item) => arg.scalar(op, name, item)) : arg.operand(op, name, value);

/** `given` as a tensor. Plain values take the dtype of what is beside them if that is a float, or else one that holds them. */
export function asTensor(op: string, given: Values, { dtype }: { dtype: DType }): Tensor {
  if (given instanceof Tensor) return given;
  for (const value of isFloat(dtype) ? [] : [given].flat()) {
    const type = value === (Number(value) | 0) ? "int32" : scalarType(value);
    dtype = promote(dtype, isFloat(type) ? settings.defaultFloat : type);
  }
  return isScalar(given) ? filled(op, [], dtype, given) : tensor(given as number[], { dtype });
}

/** `x` as floats of at least 32 bits. */
export function floated(x: Tensor): Tensor {
  return widened(typed(x, asFloat(x.dtype)));
}

/** `x − origin` as floats of `dtype`. Integers subtract first, as close timestamps would round to the same float. */
export function difference(x: Tensor, origin: Tensor, dtype: DType): Tensor {
  const exact = promote(promote(x.dtype, origin.dtype), "int32");
  const gap = typed(typed(x, exact).sub(origin), dtype);
  // Integers of opposite signs could overflow, but they do not cancel.
  return isFloat(exact) ? gap : where(x.lt(0).eq(origin.lt(0)), gap, typed(x, dtype).sub(origin));
}

/** A view of a vector as a tensor of `shape`, in which it runs along `dim`. */
export function lyingAlong(vector: Tensor, shape: Shape, dim: number): Tensor {
  return vector.reshape(shape.map((size, d) => (d === dim ? size : 1))).expand(shape);
}

/** Each cell's index along `dim` of `shape`. */
export function positions(shape: Shape, dim: number): Tensor {
  return lyingAlong(arange(shape[dim], { dtype: "int32" }), shape, dim);
}

const checking = memoize((): MapProgram => {
  const holds = load(0, "bool");
  return defineProgram({ kind: "map", inputs: ["bool"], outputs: ["bool"], values: [holds.guard(holds)] });
});

/** `x`, once the device has checked that `holds` is true throughout. Otherwise the call fails for this `reason`. */
export function assured(call: Call, x: Tensor, holds: Tensor, reason: string): Tensor {
  const { shape } = holds.layout;
  const checked = call.empty(shape, "bool");
  call.launch({
    program: checking(),
    shape,
    inputs: [operandOf(holds)],
    outputs: [operandOf(checked)],
    faults: [reason],
  });
  return where(checked, x, 0);
}

/** A power of two by which to scale floats so that no sum of `terms` overflows: 1, unless one of `x` is huge. */
export function headroom(op: string, x: Tensor, terms: number): Tensor {
  const isHuge = x.abs().gt(2 ** (x.dtype === "float64" ? 990 : 94));
  return where(isHuge.any(), 2 ** -Math.ceil(Math.log2(terms)), filled(op, [], x.dtype, 1));
}

/** `shape` with sizes of 1 before it, so that it has at least `rank` dims. */
export function lengthened(shape: Shape, rank: number): Shape {
  return shape.length < rank ? lengthened([1, ...shape], rank) : shape;
}
