// Binary search as one map: its steps are written out, and have no branch, so that many searches run side by side.

import { operandOf } from "../../core/dispatch.js";
import type { DType } from "../../core/dtypes.js";
import { promote } from "../../core/promotion.js";
import type { Tensor } from "../../core/tensor.js";
import { memoize } from "../../kernels/cache.js";
import { constant, load, scalar, select } from "../../kernels/expr.js";
import { defineProgram, type MapProgram } from "../../kernels/program.js";
import { type Call, stepping } from "../framework/call.js";
import { typed } from "../framework/widening.js";

/** Counts the cells of input 0 that go before input 1, from input 2 on if there is one. Scalar 0 is their number. */
const bisecting = memoize((dtype: DType, steps: number, right: boolean, hasStart: boolean): MapProgram => {
  const value = load(1, dtype);
  let count = hasStart ? load(2, "int32") : constant(0, "int32");
  for (let step = 2 ** (steps - 1); step >= 1; step /= 2) {
    const probe = count.add(step - 1);
    const cell = load(0, dtype, [probe]);
    const goesBefore = right ? cell.le(value).or(value.isNaN()) : value.le(cell).or(cell.isNaN()).not();
    count = count.add(select(goesBefore.and(probe.lt(scalar(0, "int32"))), count.like(step), 0));
  }
  const inputs: DType[] = hasStart ? [dtype, dtype, "int32"] : [dtype, dtype];
  return defineProgram({ kind: "map", inputs, outputs: ["int32"], values: [count] });
});

/**
 * For each cell of `x`, how many cells of `sorted` are less or, if `right`, no greater. NaN is greatest. `sorted` is one
 * row, or one for each row of `x`. `start` is a guess that is at most 3 too low.
 */
export function bisect(call: Call, sorted: Tensor, x: Tensor, right: boolean, start?: Tensor): Tensor {
  const joint = promote(sorted.dtype, x.dtype);
  const dtype = joint === "bool" ? "int32" : joint;
  const [rows, length, { shape }] = [typed(sorted, dtype), sorted.size(-1), x.layout];
  const last = rows.ndim - 1;
  const strides = shape.map((_, d) => (d < last ? rows.layout.strides[d] : 0));
  const result = call.empty(shape, "int32");
  if (length === 0) return result.zero_();
  call.launch({
    program: bisecting(dtype, start ? 2 : 32 - Math.clz32(length), right, start !== undefined),
    shape,
    inputs: [stepping(rows, strides, [last]), operandOf(typed(x, dtype)), ...(start ? [operandOf(start)] : [])],
    outputs: [operandOf(result)],
    scalars: [length],
  });
  return result;
}
